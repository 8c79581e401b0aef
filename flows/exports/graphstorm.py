"""The files with which GraphStorm puts its results back into the input's order and IDs."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ...storage.errors import InputError
from ...storage.exports.id_table import write_id_table
from ...storage.exports.torch_archive import save_torch
from ...storage.manifest import SAME_AS_INPUT
from ...storage.part import StoredPart
from ...storage.rows import Rows, index_dtype
from ...storage.store import Store
from ...tasks.exports.files import Writer
from ..run import Run
from .edge_order import by_type
from .part_columns import input_edge_ids, is_homogeneous, owned_edge_types

MAPPING_FILES = ("node_mapping.pt", "edge_mapping.pt")


def as_mappings(store: Store, nodes: Sequence[Any], edges: Sequence[Any]) -> tuple[Any, Any]:
    """A value for each node type and each edge type, in the form that DGL's ``partition_graph`` returns."""
    if is_homogeneous(store):
        return nodes[0], edges[0]
    triples = (tuple(name.split(":")) for name in store.edge_types)
    return dict(zip(store.node_types, nodes, strict=True)), dict(zip(triples, edges, strict=True))


def mapping_writers(run: Run, parts: Sequence[StoredPart]) -> dict[str, Writer]:
    """The input ID of each per-type ID, for nodes and for edges."""
    store = parts[0].graph
    nodes = [Rows.join(*(part.input_node_ids(name) for part in parts)) for name in store.node_types]
    ids = Rows.join(*map(input_edge_ids, parts)).astype(index_dtype(store.num_edges))
    if len(store.edge_types) > 1:
        ((ids,),) = by_type(run, len(store.edge_types), [Rows.join(*map(owned_edge_types, parts))], [[ids]])
    bounds = [0, *accumulate(store.edge_schema.counts.sum(axis=0).tolist())]
    mappings = as_mappings(store, nodes, [ids.cut(*span).astype(np.int64) for span in pairwise(bounds)])
    return {name: partial(save_torch, value=each) for name, each in zip(MAPPING_FILES, mappings, strict=True)}


def id_tables(store: Store) -> dict[str, Writer]:
    """Original beside input IDs, if those differ for any node type."""
    writers: dict[str, Writer] = {}
    if all(entry.original_ids == SAME_AS_INPUT for entry in store.manifest.node_types):
        return writers
    for name in {"", ".", ".."} & set(store.node_types):
        raise InputError(f"The node type {name!r} cannot name a folder. Rename it in the input, or add --no-mappings.")
    for part in map(store.part, range(store.num_parts)):
        for name in store.node_types:
            table = partial(write_id_table, raw=part.original_node_ids(name), input_ids=part.input_node_ids(name))
            writers[f"raw_id_mappings/{name}/part-{part.number:05}.parquet"] = table
    return writers
