"""GraphBolt's ``FusedCSCSamplingGraph``, as ``torch.save`` stores it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from ..rows import Rows
from .torch_archive import Instance, save_torch

_STATE_VERSION = 6199


@dataclass(frozen=True)
class SamplingGraph:
    indptr: Rows
    indices: Rows
    node_attributes: Mapping[str, Rows]
    edge_attributes: Mapping[str, Rows]
    type_per_edge: Rows | None  # None on a homogeneous graph
    node_types: Sequence[str]
    edge_types: Sequence[str]


def write_sampling_graph(file: BinaryIO, graph: SamplingGraph) -> None:
    tensors = {"version_number": np.array([_STATE_VERSION], np.int64), "indptr": graph.indptr, "indices": graph.indices}
    state: dict[str, Any] = {
        "independent_tensors": tensors,
        "node_attributes": graph.node_attributes,
        "edge_attributes": graph.edge_attributes,
    }
    if graph.type_per_edge is not None:
        tensors["type_per_edge"] = graph.type_per_edge
        for key, names in (("node_type_to_id", graph.node_types), ("edge_type_to_id", graph.edge_types)):
            state[key] = {name: np.array(number, np.int64) for number, name in enumerate(names)}
    compiled = Instance("torch", "ScriptObject", (state, "__torch__.torch.classes.graphbolt.FusedCSCSamplingGraph"))
    module = "dgl.graphbolt.impl.fused_csc_sampling_graph"
    save_torch(file, Instance(module, "FusedCSCSamplingGraph", {"_c_csc_graph": compiled}))
