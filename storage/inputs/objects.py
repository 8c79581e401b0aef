"""Graphs that are Python objects: arrays of edges, SciPy's sparse matrices, PyG's data and opened stores."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from ..errors import InputError, unknown_name
from ..options import whole_number
from ..rows import Rows
from ..schema import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE, DenseGraph, EdgeSet, Feature, NodeSet
from ..store import Store
from .array_rows import is_array, is_instance, line_of, rows_of, usable_array
from .assembled import UNCOUNTED, array_source, refuse_options
from .model import Source, split_edge_type
from .options import InputOptions
from .stores import describe_store

MATRIX_VALUES = "weight"
MATRIX_SIDES = "row", "column"


@dataclass(frozen=True, eq=False)
class Arrays:
    """A graph as NumPy, torch, Dask or Zarr arrays. Node IDs are row numbers, from 0.

    `edges` is an array of shape (m, 2) or (2, m), a pair (sources, destinations), or a SciPy sparse matrix. The
    features map names to arrays. Without `num_nodes`, the node features give the count, or else the largest ID.

    For a graph with types, `edges` is a dict by ``"source:relation:destination"``, and each other argument a dict
    by node type or edge type.
    """

    edges: Any
    _: KW_ONLY
    num_nodes: int | Mapping[str, int] | None = None
    node_features: Mapping[str, Any] | None = None
    edge_features: Mapping[Any, Any] | None = None
    name: str = "graph"


def matrix_edge_type(rows: int, columns: int) -> str:
    return DEFAULT_EDGE_TYPE if rows == columns else ":_E:".join(MATRIX_SIDES)


def _is_matrix(value: object) -> bool:
    return is_instance(value, "scipy.sparse", "spmatrix") or is_instance(value, "scipy.sparse", "sparray")


def _type_name(key: Any) -> str:
    return ":".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _endpoints(name: str, edges: Any) -> tuple[Rows, Rows]:
    what = "The edge array" if name == DEFAULT_EDGE_TYPE else f"The edge array of {name!r}"
    if isinstance(edges, tuple) and len(edges) == 2:
        return rows_of(usable_array(what, edges[0])), rows_of(usable_array(what, edges[1]))
    array = usable_array(what, edges)
    if array.shape == (0,):
        return rows_of(array), rows_of(array)
    if len(array.shape) != 2 or 2 not in array.shape:
        raise InputError(f"{what} has the shape {array.shape}. Give (m, 2), (2, m), or a pair (sources, destinations).")
    if array.shape == (2, 2) and array[0, 1] != array[1, 0]:
        raise InputError(
            f"{what} has the shape (2, 2), so its rows or its columns may be the edges. "
            "Give a pair (sources, destinations)."
        )
    axis = int(array.shape[1] != 2)
    return line_of(array, axis, 0), line_of(array, axis, 1)


def _mapping(what: str, value: Any, keys: str) -> Mapping[Any, Any]:
    if not (value is None or isinstance(value, Mapping)):
        raise InputError(f"{what} is a {type(value).__name__}. Give a dict by {keys}.")
    return value or {}


def _features(type_name: str, arrays: Any) -> tuple[Feature, ...]:
    named = _mapping(f"What holds the features of {type_name!r}", arrays, "feature name")
    return tuple(
        Feature(name, rows_of(usable_array(f"The feature {name!r} of {type_name!r}", array)))
        for name, array in named.items()
    )


def _with_types(given: Arrays) -> Arrays:
    """The form for a graph with types."""
    if isinstance(given.edges, Mapping):
        return given
    name = matrix_edge_type(given.edges.shape[0], given.edges.shape[-1]) if _is_matrix(given.edges) else None
    given = replace(given, edges={name or DEFAULT_EDGE_TYPE: given.edges})
    given = replace(given, edge_features=dict.fromkeys(given.edges, given.edge_features))
    if DEFAULT_EDGE_TYPE not in given.edges:
        return given
    count: Any = None if given.num_nodes is None else {DEFAULT_NODE_TYPE: given.num_nodes}
    return replace(given, num_nodes=count, node_features={DEFAULT_NODE_TYPE: given.node_features})


def graph_of(given: Arrays) -> DenseGraph:
    given = _with_types(given)
    arrays = {_type_name(key): value for key, value in given.edges.items()}
    edge_features = {_type_name(k): v for k, v in _mapping("edge_features", given.edge_features, "edge type").items()}
    for name in edge_features.keys() - arrays.keys():
        raise unknown_name("edge type", name, arrays)
    declared = _mapping("num_nodes", given.num_nodes, "node type")
    counts = {name: whole_number("num_nodes", count, 0, 1 << 62) for name, count in declared.items()}
    node_features = _mapping("node_features", given.node_features, "node type")
    ends = {name: split_edge_type("The graph", name)[::2] for name in arrays}
    names = list(dict.fromkeys([*counts, *node_features, *(end for pair in ends.values() for end in pair)]))

    edges = []
    for name, value in arrays.items():
        features = _features(name, edge_features.get(name))
        if _is_matrix(value):
            if value.ndim != 2:
                raise InputError(f"The sparse array has the shape {value.shape}. Give a matrix.")
            for end, length in zip(ends[name], value.shape, strict=True):
                counts.setdefault(end, length)
            entries = value.tocoo()
            value, features = (entries.row, entries.col), (*_features(name, {MATRIX_VALUES: entries.data}), *features)
        source, destination = map(names.index, ends[name])
        edges.append(EdgeSet(name, source, destination, *_endpoints(name, value), features))
    nodes = []
    for name in names:
        features = _features(name, node_features.get(name))
        nodes.append(NodeSet(name, counts.get(name, len(features[0].rows) if features else UNCOUNTED), features))
    return DenseGraph(given.name, tuple(nodes), tuple(edges))


def _graph_of_pyg(data: Any) -> DenseGraph:
    """Attributes with a row for each node or edge become features, as PyG itself tells them apart."""
    typed = hasattr(data, "node_types")
    node_stores = dict(data.node_items()) if typed else {DEFAULT_NODE_TYPE: data.stores[0]}
    edge_stores = dict(data.edge_items()) if typed else {DEFAULT_EDGE_TYPE: data.stores[0]}
    used = {(id(store), key) for store in data.stores for key in ("num_nodes", "edge_index")}

    def features(store: Any, test: str) -> dict[str, Any]:
        # PyG stacks attributes like edge_label_index along their last axis: their rows are not items.
        keys = [key for key, value in store.items() if is_array(value) and (id(store), key) not in used]
        keys = [key for key in keys if getattr(store, test)(key) and _stacks_by_row(data, store, key)]
        used.update((id(store), key) for key in keys)
        return {key: store[key] for key in keys}

    edges = {}
    for key, store in edge_stores.items():
        if store.get("edge_index") is None:
            raise InputError(f"The PyG graph has no edge_index for {_type_name(key)!r}. Give its edges as one.")
        index = usable_array(f"The edge_index of {_type_name(key)!r}", store.edge_index)
        edges[key] = (index[0], index[1]) if len(index) == 2 else index
    counts = {key: store.num_nodes for key, store in node_stores.items()}
    given = Arrays(
        edges,
        num_nodes={key: count for key, count in counts.items() if count is not None},
        node_features={key: features(store, "is_node_attr") for key, store in node_stores.items()},
        edge_features={key: features(store, "is_edge_attr") for key, store in edge_stores.items()},
    )
    left = list(dict.fromkeys(key for store in data.stores for key in store if (id(store), key) not in used))
    note = f"These attributes are not arrays with a row for each node or edge, and were left out: {', '.join(left)}."
    return replace(graph_of(given), notes=(note,) if left else ())


def _stacks_by_row(data: Any, store: Any, key: str) -> bool:
    return np.ndim(store[key]) == 1 or bool(data.__cat_dim__(key, store[key], store) == 0)


def describe_other_object(source: Any, options: InputOptions) -> Source | None:
    """The source for `source`, if it is one of the objects that this module knows."""
    if isinstance(source, Store):
        return describe_store(source, options)
    if isinstance(source, DenseGraph):
        kind, graph = "a graph in memory", source
    elif any(is_instance(source, "torch_geometric.data", name) for name in ("Data", "HeteroData")):
        kind, graph = "a PyG graph", _graph_of_pyg(source)
    elif _is_matrix(source):
        kind, graph = "a sparse matrix, with edges from row to column", graph_of(Arrays(source))
    elif isinstance(source, Arrays) or is_array(source[0] if isinstance(source, tuple) and source else source):
        kind, graph = "arrays of dense IDs", graph_of(source if isinstance(source, Arrays) else Arrays(source))
    else:
        return None
    refuse_options(options, kind)
    return array_source(kind, graph)
