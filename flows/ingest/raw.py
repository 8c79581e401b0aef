"""Ingests edge lists and node tables in original IDs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...storage.errors import InputError
from ...storage.inputs.keys import joined_keys
from ...storage.inputs.model import EdgeTable, RawEdges, RawNodes, RawSource, check_names, presence_name
from ...storage.inputs.raw import ids_by_type, selections_of
from ...storage.inputs.selection import Selection
from ...storage.rows import Rows
from ...storage.schema import DenseGraph, EdgeSet, Feature, NodeSet, Split
from ..run import Run
from .dense import features_of
from .numbering import Numbering
from .regrouping import divide_edges, dropped_note, group_rows, place_rows
from .staging import Staged, scratch_of, stage


@dataclass(frozen=True)
class _Edges:
    """The edges of one type from one table, before any are dropped or held out by time."""

    split: str | None
    edges: EdgeSet
    times: Rows | None
    cutoffs: tuple[tuple[str, float], ...]
    dangling: bool


def _nodes(run: Run, nodes: RawNodes, numbering: Numbering | None, staged: Mapping[Selection, Staged]) -> NodeSet:
    if numbering is None:
        return NodeSet(nodes.name, 0)
    features = list(features_of(nodes.table.features, staged) if nodes.table else ())
    for table in nodes.joined:
        partial = features_of(table.features, staged)
        present, placed = place_rows(run, staged[table.ids].rows, numbering.count, [each.rows for each in partial])
        for feature, rows in zip(partial, placed, strict=True):
            features += [replace(feature, rows=rows), Feature(presence_name(feature.name), present)]
    features += [Feature(name, place_rows(run, staged[ids].rows, numbering.count, [])[0]) for name, ids in nodes.masks]
    return NodeSet(nodes.name, numbering.count, tuple(features), joined_keys(numbering.kind, numbering.keys))


def _by_type(
    run: Run,
    edges: RawEdges,
    split: str | None,
    table: EdgeTable,
    types: Sequence[str],
    staged: Mapping[Selection, Staged],
) -> list[_Edges]:
    if split is None and edges.first_row and edges.first_row[1] == len(staged[table.sources].rows) - 1:
        raise InputError(
            f"{table.sources.files} starts with {edges.first_row[0]} and {edges.first_row[1]}, which may be an edge or "
            "the numbers of nodes and edges. Say which, with --header no for an edge or --header yes for counts."
        )
    features = features_of(table.features, staged)
    ends = [staged[table.sources], staged[table.destinations]]
    columns = [each.rows for each in ends] + [each.rows for each in features]
    columns += [staged[table.times].rows] if table.times else []
    relations, groups = [edges.relation], [columns]
    if table.relations:
        relations = list(staged[table.relations].categories)
        groups = group_rows(run, staged[table.relations].rows, len(relations), columns)
    numbers = types.index(edges.source_type), types.index(edges.destination_type)
    found = []
    for relation, (sources, destinations, *rest) in zip(relations, groups, strict=True):
        name = f"{edges.source_type}:{relation}:{edges.destination_type}"
        own = tuple(replace(feature, rows=rows) for feature, rows in zip(features, rest, strict=False))
        times, cutoffs = (rest[-1], edges.cutoffs) if table.times else (None, ())
        dangling = any(each.dangling for each in ends)
        found.append(_Edges(split, EdgeSet(name, *numbers, sources, destinations, own), times, cutoffs, dangling))
    return found


def _text_note(name: str, ids: Sequence[Selection], numbering: Numbering) -> tuple[str, ...]:
    """Tell of IDs that look like numbers and turn out to be text: a stray line can do that."""
    if numbering.odd is None or any(table.dtype(c) is None for each in ids for table, (c,) in each.parts):
        return ()
    return (f"The IDs of {name!r} are kept as text, because {numbering.odd!r:.80} is not an integer in plain form.",)


def ingest_raw(run: Run, source: RawSource) -> DenseGraph:
    staged = stage(run, list(selections_of(source.nodes, source.edges)))
    ids = ids_by_type(staged)
    numberings = {name: staged[each[0]].numbering for name, each in ids.items()}
    nodes = tuple(_nodes(run, each, numberings.get(each.name), staged) for each in source.nodes)
    notes = [note for name, each in numberings.items() if each for note in _text_note(name, ids[name], each)]

    groups = [
        group
        for edges in source.edges
        for split, table in ((None, edges.table), *edges.held_out)
        for group in _by_type(run, edges, split, table, source.node_types, staged)
    ]
    check_names(source.name, "edge type", [group.edges.name for group in groups if group.split is None])
    needed = [(g.edges, g.times, [time for _, time in g.cutoffs]) for g in groups if g.dangling or g.cutoffs]
    divided = iter(divide_edges(run, needed))
    splits: dict[str | None, list[EdgeSet]] = {None: []}
    counts: dict[str | None, list[int]] = defaultdict(lambda: [0, 0])
    for group in groups:
        sets = next(divided) if group.dangling or group.cutoffs else [group.edges]
        for split, each_set in zip((group.split, *(name for name, _ in group.cutoffs)), sets, strict=True):
            splits.setdefault(split, []).append(each_set)
            counts[group.split][1] += each_set.count
        counts[group.split][0] += group.edges.count
    notes += [note for split, (before, after) in counts.items() for note in dropped_note(before, after, split)]
    held_out = tuple(Split(name, tuple(sets)) for name, sets in splits.items() if name is not None)
    ends = scratch_of((end for each in source.edges for end in (each.table.sources, each.table.destinations)), staged)
    return DenseGraph(source.name, nodes, tuple(splits[None]), held_out, tuple(notes), ends)
