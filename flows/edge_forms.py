"""``--undirected`` and ``--sort-edges-by``: both rewrite the graph's edge sets before they are routed."""

from dataclasses import replace

from ..storage.errors import InputError, unknown_name
from ..storage.rows import Rows, index_dtype
from ..storage.schema import DenseGraph, EdgeSet, Feature
from ..tasks.edge_forms import SortKeys, Without, find_self_loops
from .run import Run
from .sorting import sort_rows


def add_reverse_edges(run: Run, graph: DenseGraph) -> DenseGraph:
    if graph.has_reverse_edges:
        return graph
    if len(graph.nodes) == len(graph.edges) == 1:
        return replace(graph, edges=(_followed_by_reverse(run, graph.edges[0]),))
    taken = {edges.name for edges in graph.edges}
    reverse_sets = []
    for type_id, edges in enumerate(graph.edges):
        source, destination = graph.nodes[edges.source_type].name, graph.nodes[edges.destination_type].name
        name = f"{destination}:{edges.name[len(source) + 1 : -len(destination) - 1]}-rev:{source}"
        if name in taken:
            raise InputError(f"The graph already has the edge type {name!r}. Leave out --undirected, or rename it.")
        ends = edges.destination_type, edges.source_type, edges.destinations, edges.sources
        reverse_sets.append(EdgeSet(name, *ends, edges.features, edges.original_ids, reverse_of=type_id))
    return replace(graph, edges=(*graph.edges, *reverse_sets))


def _followed_by_reverse(run: Run, edges: EdgeSet) -> EdgeSet:
    folder, spans = run.folder("loops"), edges.sources.spans(run.budget.rows(64, edges.count))
    jobs = [(edges.sources.cut(*span), edges.destinations.cut(*span), folder / span[0]) for span in spans]
    loops = run.map("find self-loops", find_self_loops, jobs)

    def both(forward: Rows, reverse: Rows) -> Rows:
        pieces = (
            Rows(reverse.dtype, reverse.row_shape, [Without(reverse.cut(*span), skipped)])
            if len(skipped)
            else reverse.cut(*span)
            for span, skipped in zip(spans, loops, strict=True)
        )
        return Rows.join(forward, *pieces)

    sources, destinations = edges.sources.astype("int64"), edges.destinations.astype("int64")
    original_ids = Rows.arange(0, edges.count) if edges.original_ids is None else edges.original_ids
    return replace(
        edges,
        sources=both(sources, destinations),
        destinations=both(destinations, sources),
        features=tuple(replace(each, rows=both(each.rows, each.rows)) for each in edges.features),
        original_ids=both(original_ids, original_ids),
        reverse_of=0,
        forward_count=edges.count,
    )


def check_sort_feature(graph: DenseGraph, name: str) -> None:
    found = [(edges, each) for edges in graph.edges for each in edges.features if each.name == name]
    if not found:
        known = dict.fromkeys(each.name for edges in graph.edges for each in edges.features)
        unknown = unknown_name("edge feature to sort by", name, known)
        raise InputError(f"{unknown} A column of an edge list becomes a feature with --edge-features.")
    for edges, feature in found:
        if feature.rows.size != edges.count or feature.rows.dtype.kind == "c":
            raise InputError(
                f"--sort-edges-by {name!r} has {feature.rows.dtype} rows of shape {feature.rows.row_shape} on "
                f"{edges.name!r}. Choose a feature with one real number per edge."
            )


def sort_edges(run: Run, graph: DenseGraph, name: str) -> DenseGraph:
    """Put each type that has the feature in its order. Routing is stable, so every column then is in it too."""

    def in_order(edges: EdgeSet) -> EdgeSet:
        feature = next((each for each in edges.features if each.name == name), None)
        if feature is None:
            return edges
        narrow = index_dtype(max(graph.num_nodes, edges.count))
        ids = [rows.astype(narrow) for rows in (edges.sources, edges.destinations, Rows.arange(0, edges.count))]
        original = [] if edges.original_ids is None else [edges.original_ids]
        keys = Rows("int64", (), (SortKeys(feature.rows.cut(*span)) for span in feature.rows.spans(1 << 20)))
        sources, destinations, input_ids, *rest = sort_rows(
            run, keys, [*ids, *(f.rows for f in edges.features), *original]
        )
        return replace(
            edges,
            sources=sources,
            destinations=destinations,
            input_ids=input_ids,
            features=tuple(Feature(f.name, rows, f.categories) for f, rows in zip(edges.features, rest, strict=False)),
            original_ids=rest[-1] if original else None,
        )

    return replace(graph, edges=tuple(map(in_order, graph.edges)))
