"""Each part's structure, as ``graph.dgl`` or as GraphBolt's graph."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...storage.exports.dgl_binary import Compressed, Coordinate, GraphFile, write_graph
from ...storage.exports.graphbolt import SamplingGraph, write_sampling_graph
from ...storage.exports.streams import columns_of_slots, shifted
from ...storage.part import StoredPart
from ...storage.rows import Rows, index_dtype
from ...tasks.exports.files import Writer
from ..run import Run
from .dgl_options import GRAPH_FILE, GRAPHBOLT_FILE, DglChoices
from .edge_order import by_local_id, by_source
from .part_columns import is_homogeneous, owned_edge_types, owners_of

ID, TYPE = "_ID", "_TYPE"


@dataclass(frozen=True)
class LocalEdges:
    """A part's edges by local edge ID. What no file needs is absent."""

    sources: Rows | None = None
    destinations: Rows | None = None
    slots: Rows | None = None


def local_edges(run: Run, parts: Sequence[StoredPart], choices: DglChoices) -> list[LocalEdges]:
    needs_ends = GRAPH_FILE in choices.graph_files and choices.forms != ("csc",)
    needed = {
        "sources": needs_ends,
        "destinations": needs_ends or choices.edge_trainers,
        "slots": GRAPHBOLT_FILE in choices.graph_files and "coo" in choices.forms,
    }
    names = [name for name, wanted in needed.items() if wanted]
    columns = [[_by_slot(part)[name] for name in names] for part in parts]
    if names and len(parts[0].graph.edge_types) > 1:
        columns = by_local_id(run, parts, columns)
    return [LocalEdges(**dict(zip(names, each, strict=True))) for each in columns]


def _by_slot(part: StoredPart) -> dict[str, Rows]:
    node_dtype = index_dtype(part.num_nodes + 1)
    return {
        "sources": part.indices.astype(node_dtype),
        "destinations": columns_of_slots(part.indptr, part.num_edges).astype(node_dtype),
        "slots": Rows.arange(0, part.num_edges).astype(index_dtype(part.num_edges + 1)),
    }


def graph_writers(
    run: Run, parts: Sequence[StoredPart], edges: Sequence[LocalEdges], choices: DglChoices
) -> list[Writer]:
    matrices: list[dict[str, Coordinate | Compressed]] = [{} for _ in parts]
    ends = [
        Coordinate(e.sources, e.destinations) for e in edges if e.sources is not None and e.destinations is not None
    ]
    makers: dict[str, Callable[[], Iterable[Coordinate | Compressed]]] = {
        "coo": lambda: ends,
        "csr": lambda: by_source(run, parts, ends),
        "csc": lambda: map(_csc, parts),
    }
    for form in choices.forms:
        for held, matrix in zip(matrices, makers[form](), strict=True):
            held[form] = matrix
    return [partial(write_graph, graph=_graph_file(*each, choices)) for each in zip(parts, matrices, strict=True)]


def _csc(part: StoredPart) -> Compressed:
    owned = part.num_owned_edges
    if len(part.graph.edge_types) == 1:
        return Compressed(part.indptr, part.indices, Rows.arange(0, part.num_edges))
    local_ids = Rows.join(shifted(part.edge_ids.cut(0, owned), -part.first_edge), Rows.arange(owned, part.num_edges))
    return Compressed(part.indptr, part.indices, local_ids)


def _graph_file(part: StoredPart, matrices: dict[str, Coordinate | Compressed], choices: DglChoices) -> GraphFile:
    store, owned = part.graph, part.num_owned_edges
    halo = (owned, part.num_edges)
    node_data = {ID: part.node_ids, "inner_node": part.node_is_owned.astype(np.uint8)}
    edge_data = {
        ID: Rows.join(Rows.arange(part.first_edge, part.first_edge + owned), part.edge_ids.cut(*halo)),
        "inner_edge": part.edge_is_owned.astype(np.uint8),
    }
    if choices.always_typed or not is_homogeneous(store):
        node_data[TYPE] = part.node_types.astype(np.int32)
        edge_data[TYPE] = Rows.join(owned_edge_types(part), part.edge_types.cut(*halo))
    if choices.node_owners:
        node_data["part_id"] = owners_of(store, part.node_ids)
    dtype = index_dtype(max(part.num_nodes, part.num_edges) + 1)
    return GraphFile(part.num_nodes, dtype.name, matrices, node_data, edge_data)


def graphbolt_writer(part: StoredPart, edges: LocalEdges, choices: DglChoices) -> Writer:
    store, by_slot = part.graph, _by_slot(part)
    node_attributes, edge_attributes = {ID: part.node_ids}, {ID: part.edge_ids}
    if choices.store_inner_node:
        node_attributes["inner_node"] = part.node_is_owned.astype(np.uint8)
    if choices.store_inner_edge:
        edge_attributes["inner_edge"] = part.edge_is_owned.astype(np.uint8)
    if edges.slots is not None:
        edge_attributes |= {"_dgl2gb_eid": edges.slots, "_gb_dst_id": by_slot["destinations"]}
    types = part.edge_types.astype(np.min_scalar_type(-len(store.edge_types) - 1))
    graph = SamplingGraph(
        indptr=part.indptr.astype(by_slot["slots"].dtype),
        indices=by_slot["sources"],
        node_attributes=node_attributes,
        edge_attributes=edge_attributes,
        type_per_edge=None if is_homogeneous(store) else types,
        node_types=store.node_types,
        edge_types=store.edge_types,
    )
    return partial(write_sampling_graph, graph=graph)
