"""PyG's ``FeatureStore`` and ``GraphStore`` over a whole partition. Nodes and edges go by their per-type IDs."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import EdgeAttr, EdgeLayout, FeatureStore, GraphStore, TensorAttr
from torch_geometric.sampler import NeighborSampler

from ..graph import Graph
from ..storage.errors import InputError, unknown_name
from ..storage.rows import Array, Rows
from ..torch.features import FloatDtype, Selection, as_tensor, cast, float_dtype, loaded_dtype, select_features
from .naming import check_attributes, edge_triples, is_hetero
from .times import Times, whole_times
from .topology import Csc, read_topology

# The group of a homogeneous graph's edge features, as in PyG's own stores.
HOMOGENEOUS_EDGES = (None, None)
Stores = tuple["PartitionFeatureStore", "PartitionGraphStore"]


def stores(
    graph: Graph,
    *,
    node_features: Selection = None,
    dtype: FloatDtype = None,
    time: str | None = None,
    before: float | None = None,
    hetero: bool | None = None,
) -> Stores:
    """The pair that ``NeighborLoader`` and ``LinkNeighborLoader`` take as their data. It has no held-out edge.

    The structure is read into memory, and each batch's `node_features` from the store; `dtype` casts the floats.
    `time` names an edge feature, or else a node feature, to order neighbours by, for `temporal_sampler`.
    `before` leaves out every edge from that time on, for any sampler.
    """
    if before is not None and time is None:
        raise InputError("before= needs time=, the name of the feature that holds the times.")
    typed = is_hetero(graph, hetero)
    features = PartitionFeatureStore(graph, typed, node_features, float_dtype(dtype))
    times = None if time is None else Times.read(graph, time)
    matrices = read_topology(graph)
    if times is not None:
        for type_id, csc in enumerate(matrices):
            matrices[type_id] = times.arrange(graph, type_id, csc, before)
        features.offer_times(times, matrices)
    return features, PartitionGraphStore(graph, typed, matrices, in_time_order=times is not None)


def temporal_sampler(data: Stores, num_neighbors: Any, **options: Any) -> Any:
    """PyG's ``NeighborSampler`` by the stores' time, for ``LinkLoader`` or ``NodeLoader``. It needs pyg-lib."""
    if data[0].time_attr is None:
        raise InputError("These stores have no time. Make them with stores(graph, time=FEATURE).")
    sampler = NeighborSampler(data, num_neighbors, time_attr=data[0].time_attr, **options)
    if isinstance(sampler.edge_time, dict):
        # Given stores, PyG 2.8 keys typed edges' times by triple, and pyg-lib then fails for want of joined names.
        sampler.edge_time = {sampler.to_rel_type.get(key, key): times for key, times in sampler.edge_time.items()}
    return sampler


def _refuse_change() -> NoReturn:
    raise InputError("A partition's stores are read-only. Add to each batch with the loader's transform instead.")


class _SamplerTime(TensorAttr):  # type: ignore[misc]
    """The times as the sampler reads them: whole, as int64, and for edges in the order of the CSC's slots."""


class PartitionFeatureStore(FeatureStore):  # type: ignore[misc]
    """Reads features on demand. Loaders fetch those of nodes; get those of edges with a batch's ``e_id``."""

    def __init__(self, graph: Graph, typed: bool, node_features: Selection, floats: torch.dtype | None) -> None:
        super().__init__()
        self.time_attr: str | None = None
        self._node_groups: Sequence[Any] = graph.node_types if typed else [None]
        self._edge_groups: Sequence[Any] = edge_triples(graph) if typed else [HOMOGENEOUS_EDGES]
        self._columns: dict[tuple[Any, str], tuple[Rows, torch.dtype | None]] = {}
        self._time_names: set[str] = set()
        self._times: dict[Any, Array] = {}
        of_nodes = select_features("node", graph.manifest.node_types, node_features)
        of_edges = select_features("edge", graph.manifest.edge_types, None)
        check_attributes("node", (name for features in of_nodes for name in features))
        for book, groups, chosen in (
            (graph.nodes, self._node_groups, of_nodes),
            (graph.edges, self._edge_groups, of_edges),
        ):
            for type_id, (group, features) in enumerate(zip(groups, chosen, strict=True)):
                for name, feature in features.items():
                    self._columns[group, name] = book.feature(feature.name, type_id), loaded_dtype(feature, floats)
        # PyG learns the node types, and their sizes, from their attributes, so each needs one.
        for type_id, group in enumerate(self._node_groups):
            self._columns[group, "n_id"] = Rows.arange(0, graph.nodes.count(type_id)), None

    def offer_times(self, times: Times, matrices: Sequence[Csc]) -> None:
        # Without types, PyG takes the attribute "time" to be of nodes, and any other to be of edges.
        untyped = "edge_time" if times.on_edges else "time"
        self.time_attr = untyped if self._node_groups == [None] else times.name
        for type_id, values in times.values.items():
            group = (self._edge_groups if times.on_edges else self._node_groups)[type_id]
            self._times[group] = matrices[type_id].by_slot(values) if times.on_edges else values
        # No other attribute may pass for the time, since neighbours are in no other order.
        self._time_names = {self.time_attr, times.name}
        taken = self._time_names if times.on_edges else self._time_names - {times.name}
        check_attributes("node", taken & {name for _, name in self._node_columns()}, taken)

    def get_all_tensor_attrs(self) -> list[Any]:
        """New objects each time, since loaders write their index into them."""
        fetched = [TensorAttr(*key) for key in self._node_columns() if key[1] not in self._time_names]
        return [*fetched, *(_SamplerTime(group, self.time_attr) for group in self._times)]

    def _node_columns(self) -> list[tuple[Any, str]]:
        return [key for key in self._columns if not isinstance(key[0], tuple)]

    def _get_tensor(self, attr: Any) -> Tensor | None:
        index = attr.index.cpu().numpy() if isinstance(attr.index, Tensor) else attr.index
        if isinstance(attr, _SamplerTime):
            times = self._times[attr.group_name]
            if index is None:
                return as_tensor(whole_times(times, attr.attr_name))
            # A homogeneous loader indexes every attribute by node, also this one when it is of edges.
            return None if isinstance(attr.group_name, tuple) else as_tensor(times[index])
        rows, dtype = self._column(attr)
        return cast(as_tensor(np.asarray(rows if index is None else rows[index])), dtype, attr.attr_name)

    def _get_tensor_size(self, attr: Any) -> tuple[int, ...]:
        return self._times[attr.group_name].shape if isinstance(attr, _SamplerTime) else self._column(attr)[0].shape

    def _column(self, attr: Any) -> tuple[Rows, torch.dtype | None]:
        if (attr.group_name, attr.attr_name) not in self._columns:
            known = [name for group, name in self._columns if group == attr.group_name]
            raise KeyError(str(unknown_name(f"{attr.group_name!r} feature", attr.attr_name, known)))
        return self._columns[attr.group_name, attr.attr_name]

    def _put_tensor(self, tensor: Any, attr: Any) -> bool:
        _refuse_change()

    def _remove_tensor(self, attr: Any) -> bool:
        _refuse_change()


class PartitionGraphStore(GraphStore):  # type: ignore[misc]
    """Holds each edge type as a CSC."""

    def __init__(self, graph: Graph, typed: bool, matrices: Sequence[Csc], in_time_order: bool) -> None:
        super().__init__()
        edge_types: Sequence[Any] = edge_triples(graph) if typed else [None]
        ends = ((entry.source_type, entry.destination_type) for entry in graph.manifest.edge_types)
        self._sizes = dict(zip(edge_types, (tuple(map(graph.nodes.count, pair)) for pair in ends), strict=True))
        self._matrices = dict(zip(edge_types, matrices, strict=True))
        self._in_time_order = in_time_order

    def get_all_edge_attrs(self) -> list[Any]:
        attrs = [EdgeAttr(edge_type, EdgeLayout.CSC, size=size) for edge_type, size in self._sizes.items()]
        for attr in attrs:
            # PyG assumes that a CSC is in time order, and would then sample the future without a word.
            attr.is_sorted = self._in_time_order
        return attrs

    def _get_edge_index(self, edge_attr: Any) -> tuple[Tensor, Tensor] | None:
        if edge_attr.edge_type not in self._matrices:
            return None
        if edge_attr.layout != EdgeLayout.CSC:
            stored = EdgeAttr(edge_attr.edge_type, EdgeLayout.CSC, size=self._sizes[edge_attr.edge_type])
            row, column, _ = self._edge_to_layout(stored, edge_attr.layout)
            return row, column
        csc = self._matrices[edge_attr.edge_type]
        return as_tensor(csc.sources), as_tensor(csc.pointers)

    def _edge_to_layout(self, attr: Any, layout: Any, store: bool = False) -> tuple[Tensor, Tensor, Tensor | None]:
        """Loaders turn slots into ``e_id`` with the last result, so it gives per-type IDs."""
        row, column, order = super()._edge_to_layout(attr, layout, store)
        edge_ids = self._matrices[attr.edge_type].edge_ids
        if edge_ids is None:
            return row, column, order
        return row, column, as_tensor(edge_ids) if order is None else as_tensor(edge_ids)[order]

    def _put_edge_index(self, edge_index: Any, edge_attr: Any) -> bool:
        _refuse_change()

    def _remove_edge_index(self, edge_attr: Any) -> bool:
        _refuse_change()
