"""A graph that is put together from arrays: its checks, and what it says about itself."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from numpy.typing import DTypeLike

from ..arrays import STORABLE_DTYPES
from ..errors import InputError
from ..location import Location
from ..rows import PAGE_BYTES, Progression, Rows
from ..schema import DenseGraph, EdgeSet, Feature, NodeSet, Outline, TextIds, fingerprint
from .array_rows import is_lazy, stamp_of
from .model import Source, check_names
from .options import InputOptions
from .pieces import checked_index
from .summary import listing, summarise

UNCOUNTED = -1  # as a node count: one more than the largest ID in the edges
# More nodes than this for each edge, beyond the first few million, means that the IDs are not row numbers.
MAX_NODES_PER_EDGE, SURE_NODES = 100, 1 << 24


@dataclass(frozen=True, kw_only=True)
class ArraySource(Source):
    """A graph whose endpoints are not yet checked, and whose arrays may be Dask's or Zarr's."""

    graph: DenseGraph


def refuse_options(options: InputOptions, kind: str, *used: str) -> None:
    """No option is ignored: refuse those that mean nothing for this `kind` of source."""
    for each in fields(options):
        if each.name not in (*used, "float_dtype") and getattr(options, each.name) != each.default:
            raise InputError(f"--{each.name.replace('_', '-')} does not apply to {kind}. Leave it out.")


def unread(count: int, dtype: DTypeLike = "int64", row_shape: tuple[int, ...] = ()) -> Rows:
    """Stands for an array of which only the shape and dtype are known until it is ingested."""
    return Rows(dtype, row_shape, [Progression(0, 0, count)])


def stem_of(location: Location) -> str:
    return location.name.partition(".")[0] or "graph"


def edge_sets(graph: DenseGraph) -> list[EdgeSet]:
    return [*graph.edges, *(edges for split in graph.held_out for edges in split.edges)]


def map_edge_sets(graph: DenseGraph, change: Callable[[EdgeSet], EdgeSet]) -> DenseGraph:
    held_out = tuple(replace(split, edges=tuple(map(change, split.edges))) for split in graph.held_out)
    return replace(graph, edges=tuple(map(change, graph.edges)), held_out=held_out)


def map_rows(value: Any, change: Callable[[Rows], Any]) -> Any:
    """A graph, or any part of one, with `change` applied to each of its arrays."""
    if isinstance(value, Rows):
        return change(value)
    if isinstance(value, tuple):
        return tuple(map_rows(each, change) for each in value)
    if hasattr(value, "__dataclass_fields__"):
        return replace(value, **{each.name: map_rows(getattr(value, each.name), change) for each in fields(value)})
    return value


def arrays_of(graph: DenseGraph) -> list[Rows]:
    found: list[Rows] = []
    map_rows(graph, found.append)
    return found


def endpoints_of(graph: DenseGraph, node_type: int) -> Iterator[Rows]:
    for edges in edge_sets(graph):
        ends = (edges.source_type, edges.sources), (edges.destination_type, edges.destinations)
        yield from (rows for end_type, rows in ends if end_type == node_type)


def largest_id(rows: Rows) -> int:
    checked = checked_index(rows, "node ID", (1 << 63) - 1, "Number the nodes from 0, or give a data frame.")
    return max((int(values.max()) for _, values in checked.stream(rows.rows_in(PAGE_BYTES))), default=-1)


def with_counts(graph: DenseGraph, largest: Callable[[list[Rows]], int]) -> DenseGraph:
    """Count the node types that are `UNCOUNTED`."""

    def counted(type_id: int, nodes: NodeSet) -> NodeSet:
        if nodes.count != UNCOUNTED:
            return nodes
        count = largest(list(endpoints_of(graph, type_id))) + 1
        if count > SURE_NODES + MAX_NODES_PER_EDGE * graph.num_edges:
            raise InputError(
                f"The edges hold the {nodes.name!r} ID {count - 1:,}, and IDs in arrays are row numbers. If there are "
                "that many nodes, give num_nodes in halocut.Arrays; if the IDs are sparse, give a data frame."
            )
        return replace(nodes, count=count)

    return replace(graph, nodes=tuple(counted(*each) for each in enumerate(graph.nodes)))


def with_checked_endpoints(graph: DenseGraph) -> DenseGraph:
    def checked(edges: EdgeSet, rows: Rows, role: str, type_id: int) -> Rows:
        nodes = graph.nodes[type_id]
        remedy = f"Correct the ID, or the count of {nodes.count:,} {nodes.name!r} nodes."
        return checked_index(rows, f"the {role} of a {edges.name!r} edge", nodes.count, remedy)

    return map_edge_sets(
        graph,
        lambda edges: replace(
            edges,
            sources=checked(edges, edges.sources, "source", edges.source_type),
            destinations=checked(edges, edges.destinations, "destination", edges.destination_type),
        ),
    )


def check_members(origin: object, members: NodeSet | EdgeSet) -> None:
    """Every feature, and the original IDs, must have one row for each node or edge."""
    check_names(origin, f"{members.name!r} feature", (each.name for each in members.features))
    lengths = {f"feature {each.name!r}": len(each.rows) for each in members.features}
    if (ids := members.original_ids) is not None:
        lengths["original IDs"] = len(ids.offsets) - 1 if isinstance(ids, TextIds) else len(ids)
    for what, length in lengths.items():
        if length != members.count:
            items = "nodes" if isinstance(members, NodeSet) else "edges"
            raise InputError(
                f"{origin} has {members.count:,} {members.name!r} {items}, but {length:,} rows of their {what}. "
                "Give one row for each."
            )
    for each in members.features:
        if each.rows.dtype.name not in STORABLE_DTYPES:
            raise InputError(f"{origin} has the feature {each.name!r} as {each.rows.dtype}. Give it as numbers.")


def _check_edges(origin: object, edges: EdgeSet, nodes: Sequence[NodeSet]) -> None:
    names = {number: each.name for number, each in enumerate(nodes)}
    source, destination = names.get(edges.source_type), names.get(edges.destination_type)
    if not (edges.name.startswith(f"{source}:") and edges.name.endswith(f":{destination}")):
        raise InputError(
            f"{origin} has the edge type {edges.name!r} from {source!r} to {destination!r} nodes. "
            "Name it source:relation:destination."
        )
    if edges.sources.shape != edges.destinations.shape or edges.sources.ndim != 1:
        raise InputError(
            f"{origin} has {edges.name!r} sources of shape {edges.sources.shape} and destinations of shape "
            f"{edges.destinations.shape}. Give two flat arrays of the same length."
        )


def check_graph(origin: object, graph: DenseGraph) -> None:
    check_names(origin, "node type", (each.name for each in graph.nodes))
    check_names(origin, "edge type", (each.name for each in graph.edges))
    check_names(origin, "held-out split", (each.name for each in graph.held_out))
    for nodes in graph.nodes:
        check_members(origin, nodes)
    for edges in edge_sets(graph):
        _check_edges(origin, edges, graph.nodes)
        check_members(origin, edges)


def _line(members: NodeSet | EdgeSet, counted: bool) -> str:
    def form(feature: Feature) -> str:
        shape = list(feature.rows.row_shape) or ""
        return f"{feature.name} ({'category' if feature.categories else f'{feature.rows.dtype}{shape}'})"

    count = "up to the largest ID" if members.count == UNCOUNTED else f"{'' if counted else 'about '}{members.count:,}"
    features = listing([form(each) for each in members.features])
    return f"{members.name}: {count}{features and '; features '}{features}"


def source_facts(
    title: str,
    graph: DenseGraph,
    stamp: object,
    locations: Sequence[Location] = (),
    staged_bytes: int = 0,
    counted: bool = True,
) -> dict[str, Any]:
    """The fields of a `Source` for `graph`, of which only names, shapes and dtypes are looked at."""
    counts = [graph.num_edges // 8 if each.count == UNCOUNTED else each.count for each in graph.nodes]
    groups: list[Sequence[NodeSet | EdgeSet]] = [graph.nodes, graph.edges]
    node_bytes, edge_bytes = (sum(f.rows.nbytes for each in group for f in each.features) for group in groups)
    exact = counted and all(each.count != UNCOUNTED for each in graph.nodes)
    sizes = len(graph.nodes), len(graph.edges), node_bytes, edge_bytes, staged_bytes, staged_bytes
    splits = [f"held out {each.name}: {sum(edges.count for edges in each.edges):,}" for each in graph.held_out]
    return {
        "outline": Outline(sum(counts), graph.num_edges, exact, *sizes),
        "fingerprint": fingerprint(stamp),
        "locations": tuple(locations),
        "node_types": tuple(each.name for each in graph.nodes),
        "summary": summarise(
            title, [_line(n, True) for n in graph.nodes], [_line(e, counted) for e in graph.edges], *splits
        ),
    }


def array_source(title: str, graph: DenseGraph) -> ArraySource:
    """The source for a graph in memory, or of Dask and Zarr arrays."""
    check_graph("The graph", graph)
    lazy = [rows for rows in arrays_of(graph) if is_lazy(rows)]
    if not lazy:
        graph = with_counts(graph, lambda arrays: max(map(largest_id, arrays), default=-1))
    stamp = repr(map_rows(graph, stamp_of))
    return ArraySource(graph=graph, **source_facts(title, graph, stamp, (), sum(rows.nbytes for rows in lazy)))
