"""Sources whose tables hold dense IDs, and whose counts are declared."""

from collections.abc import Iterator, Sequence

from ..errors import InputError
from ..location import Location
from ..schema import Outline, fingerprint
from .model import DenseEdges, DenseNodes, DenseSource
from .selection import Selection
from .summary import facts_of, locations_of, staging_bytes, summarise, with_features


def counted_selections(
    nodes: Sequence[DenseNodes], edges: Sequence[DenseEdges]
) -> Iterator[tuple[Selection, int, str]]:
    """Every selection, with the number of rows that it must have, and of what."""
    for each in nodes:
        for selection in (*(feature.values for feature in each.features), *(each.id_map or ())):
            yield selection, each.count, f"{each.name!r} nodes"
    for edge in edges:
        for selection in (edge.sources, edge.destinations, *(feature.values for feature in edge.features)):
            yield selection, edge.count, f"{edge.name!r} edges"


def check_count(selection: Selection, found: int, declared: int, items: str, counts_from: object) -> None:
    if found != declared:
        content = selection.what if selection.kind != "index" else "IDs"
        raise InputError(
            f"{counts_from} declares {declared:,} {items}, but there are {found:,} rows of {content} in "
            f"{selection.files}. Correct the count, or look for a file that is missing, cut off or listed twice."
        )


def dense_source(
    name: str, format_name: str, counts_from: Location, nodes: Sequence[DenseNodes], edges: Sequence[DenseEdges]
) -> DenseSource:
    """The source for these tables, once the row counts that are known up front have been checked."""
    selections = []
    for selection, count, items in counted_selections(nodes, edges):
        if selection.exact:
            check_count(selection, selection.rows, count, items, counts_from)
        selections.append(selection)
    outline = Outline(
        sum(each.count for each in nodes),
        sum(each.count for each in edges),
        True,
        len(nodes),
        len(edges),
        sum(feature.values.nbytes for each in nodes for feature in each.features),
        sum(feature.values.nbytes for each in edges for feature in each.features),
        *staging_bytes(selections),
    )
    node_lines, edge_lines = (
        [f"{each.name}: {each.count:,}{with_features(each.features)}" for each in group] for group in (nodes, edges)
    )
    return DenseSource(
        outline=outline,
        fingerprint=fingerprint(name, node_lines, edge_lines, facts_of(selections)),
        locations=(counts_from, *locations_of(selections)),
        node_types=tuple(each.name for each in nodes),
        summary=summarise(f"{counts_from}: {format_name}", node_lines, edge_lines),
        name=name,
        counts_from=str(counts_from),
        nodes=tuple(nodes),
        edges=tuple(edges),
    )
