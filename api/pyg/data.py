"""A part as PyG's in-memory graph."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from ..part import Part
from ..torch.features import FloatDtype, Selection
from ..torch.loading import positions_by_type
from ..torch.tensors import PartTensors, load_part
from .naming import check_attributes, edge_triples, is_hetero

Attributes = dict[str, Any]


def to_data(
    part: Part,
    *,
    node_features: Selection = None,
    edge_features: Selection = None,
    dtype: FloatDtype = None,
    hetero: bool | None = None,
) -> Any:
    """A part with its HALO, as ``Data`` or, if it has several types or `hetero` is set, as ``HeteroData``.

    Nodes are in local order within their type, and have ``global_id`` and the mask ``owned``. Edges have
    ``edge_global_id``. HALO nodes and edges get their features from the parts that own them. The other options are
    those of `halocut.torch.load_part`: ``node_features={"x": "feat", "y": "label"}`` gives PyG's usual names.
    """
    tensors = load_part(part, node_features=node_features, edge_features=edge_features, dtype=dtype, halo_features=True)
    if is_hetero(part.graph, hetero):
        return _hetero_data(part, tensors)
    (of_nodes,), (of_edges,) = tensors.node_features.values(), tensors.edge_features.values()
    nodes = _node_attributes(tensors.node_ids, tensors.num_owned_nodes, of_nodes)
    # Nodes and edges share one set of names here, and PyG tells them apart by this prefix.
    prefixed = {name if name.startswith("edge_") else f"edge_{name}": rows for name, rows in of_edges.items()}
    check_attributes("edge", [f"edge_{name}" for name in of_edges if not name.startswith("edge_")], of_edges)
    edges = _edge_attributes(tensors.edge_index(), tensors.edge_ids, prefixed)
    check_attributes("node", of_nodes, edges)
    return Data.from_dict(nodes | edges)


def _hetero_data(part: Part, tensors: PartTensors) -> Any:
    graph, data = part.graph, HeteroData()
    rank_in_type = torch.empty(tensors.num_nodes, dtype=torch.int64)
    owned_counts = graph.node_schema.counts[part.number].tolist()
    by_type = _positions(tensors.node_types, len(graph.node_types))
    for name, local_ids, owned in zip(graph.node_types, by_type, owned_counts, strict=True):
        rank_in_type[local_ids] = torch.arange(len(local_ids))
        data[name].update(_node_attributes(tensors.node_ids[local_ids], owned, tensors.node_features[name]))
    ends, by_type = tensors.edge_index(), _positions(tensors.edge_types, len(graph.edge_types))
    for name, triple, slots in zip(graph.edge_types, edge_triples(graph), by_type, strict=True):
        features = tensors.edge_features[name]
        data[triple].update(_edge_attributes(rank_in_type[ends[:, slots]], tensors.edge_ids[slots], features))
    return data


def _positions(type_ids: Tensor, types: int) -> list[Tensor]:
    return [torch.from_numpy(each) for each in positions_by_type(type_ids.numpy(), types)]


def _node_attributes(global_ids: Tensor, owned: int, features: dict[str, Tensor]) -> Attributes:
    own = {"num_nodes": len(global_ids), "global_id": global_ids, "owned": torch.arange(len(global_ids)) < owned}
    check_attributes("node", features, own)
    return own | features


def _edge_attributes(edge_index: Tensor, global_ids: Tensor, features: dict[str, Tensor]) -> Attributes:
    own = {"edge_index": edge_index, "edge_global_id": global_ids}
    check_attributes("edge", features, own)
    return own | features
