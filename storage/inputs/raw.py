"""Edge lists and node tables in original IDs, as options or a description file lay them out."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

import pyarrow as pa

from ..errors import InputError
from ..location import Location
from ..schema import MAX_TYPES, Outline, fingerprint
from .columns import Column, Columns, FeatureColumns, names_among, parse_features, sample_of
from .files import open_tables
from .frames import as_frame, frame_tables
from .headers import MIN_TELLING_ROWS
from .model import EdgeTable, FeatureInput, NodeTable, RawEdges, RawNodes, RawSource, check_names, presence_name
from .npy import NpyTable
from .options import InputOptions
from .roles import check_spelling, edge_columns, id_column
from .selection import Selection, select_feature, select_ids
from .sniffing import Hints
from .summary import facts_of, listing, locations_of, staging_bytes, summarise, with_features
from .tabular import Tabular

EDGES_PER_NODE = 8  # a guess, for planning only


@dataclass(frozen=True)
class TableRequest:
    data: Any  # a path, a list of paths, or a data frame
    reading: InputOptions
    id: Column | None = None
    features: Any = None
    header_remedy: str = Hints.header_remedy


@dataclass(frozen=True)
class NodesRequest:
    name: str
    table: TableRequest | None = None
    joined: Sequence[TableRequest] = ()
    masks: Mapping[str, TableRequest] = field(default_factory=dict)


@dataclass(frozen=True)
class EdgesRequest:
    source_type: str
    relation: str | None  # None if a column may have it
    destination_type: str
    table: TableRequest
    src: Column | None = None
    dst: Column | None = None
    relation_column: Column | None = None
    relation_feature: str | None = None
    time: Column | None = None
    held_out: Mapping[str, Any] = field(default_factory=dict)
    held_out_after: Mapping[str, Any] = field(default_factory=dict)


def _open(data: Any, reading: InputOptions, hints: Hints, like: Sequence[Tabular] = ()) -> list[Tabular]:
    paths = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(path, str | os.PathLike | Location) for path in paths):
        return open_tables(map(Location.of, paths), reading, hints, like=like)
    return [table for frame in paths for table in frame_tables(frame)]


def _features(
    columns: Columns, asked: Sequence[FeatureColumns], fill: float | None, default: str
) -> Iterator[FeatureInput]:
    for each in asked:
        chosen = columns.find_range(each.columns)
        if len(chosen) > 1 or not names_among(each.columns):
            name = each.name or (columns.names and len(chosen) == 1 and columns.names[chosen[0]]) or default
        else:
            name = each.name or each.columns
        yield FeatureInput(name, select_feature(name, columns.parts(*chosen), fill, each.dtype))


def _unused(columns: Columns) -> str:
    left = [columns.name(column) for column in columns.others(*columns.used)]
    return f"; not read: {listing(left).replace(', column', ',')}" if left else ""


def _origin(columns: Columns) -> str:
    if columns.model is None:
        return "no files"
    first, more = columns.tables[0], len({table.location for table in columns.tables}) - 1
    name = first.location.name if first.location else first.label
    return f"{name}{f' and {more:,} more' if more else ''} ({columns.model.layout})"


def _node_table(request: TableRequest, node_type: str, role: str, hints: Hints) -> tuple[NodeTable, str]:
    """A table in the `role` of all nodes, joined features or a mask; and a line about it."""
    asked = parse_features(request.features)
    names = names_among(request.id, *(each.columns for each in asked))
    hints = replace(hints, names=names, single=role == "mask", header_remedy=request.header_remedy)
    columns = Columns(_open(as_frame(request.data, role == "mask"), request.reading, hints))
    column = id_column(columns, request.id)
    if role == "joined" and request.features is None:
        others = columns.others(column)
        if columns.width and not others:
            raise InputError(
                f"{columns.tables[0].label} has one column, and labels are joined by ID. Give it a column of node "
                "IDs and one of values; a list of IDs alone is a --mask."
            )
        if len(others) > 1 and not columns.names:
            raise InputError(
                f"{columns.tables[0].label} has {len(others)} columns without names beside its IDs. Choose its "
                "features, as in --label-columns label=1."
            )
        asked = [FeatureColumns(None, columns.names[other] if columns.names else str(other), None) for other in others]
    if role == "mask" and request.id is None and len(columns.others(column)) > 0:
        raise InputError(
            f"{columns.tables[0].label} has {columns.width} columns, but a mask is a list of IDs. "
            "Give a table of IDs and values as --labels, or under 'tables' in a description file."
        )
    remedy = f"which is not in the table of {node_type!r} nodes. Add it there, or remove this row."
    ids = replace(select_ids("node ID", columns.parts(column), node_type, remedy), defines=role == "all")
    features = tuple(_features(columns, asked, request.reading.fill_missing, "label" if role == "joined" else "feat"))
    line = f"{_origin(columns)}, IDs in {columns.name(column)}{with_features(features)}{_unused(columns)}"
    return NodeTable(ids, features), line


def _nodes(request: NodesRequest, edges: Sequence[RawEdges]) -> tuple[RawNodes, str]:
    ends = [ids for each in edges for ids in (each.table.sources, each.table.destinations) if ids.space == request.name]
    seen = (row[c] for ids in ends for table, (c,) in ids.parts for row in sample_of(table) if c < len(row))
    hints = Hints(ids=frozenset(seen))
    checked = replace(hints, checked=request.table is not None)
    table, line = (
        _node_table(request.table, request.name, "all", hints) if request.table else (None, "the IDs that appear")
    )
    joined = [_node_table(each, request.name, "joined", checked) for each in request.joined]
    masks = tuple(
        (name, _node_table(each, request.name, "mask", checked)[0].ids) for name, each in request.masks.items()
    )
    nodes = RawNodes(request.name, table, tuple(each for each, _ in joined), masks)
    partial = [feature.name for each in nodes.joined for feature in each.features]
    names = [*(each.name for each in (table.features if table else ())), *partial, *map(presence_name, partial)]
    check_names(f"The node type {request.name!r}", "feature", [*names, *request.masks])
    lines = [
        line,
        *(f"joined with {text}" for _, text in joined),
        *([f"masks {listing(list(request.masks))}"] * bool(masks)),
    ]
    return nodes, f"{request.name}: " + "\n    ".join(lines)


def _oriented(table: Tabular, along: str | None) -> Tabular:
    """An array with one edge in each row."""
    if not isinstance(table, NpyTable):
        return table
    shape = table.array.shape
    if len(shape) != 2 or (shape == (2, 2) and along is None):
        remedy = "Say what an edge is with --edges-along." if len(shape) == 2 else "Save edges as (m, 2) or (2, m)."
        raise InputError(f"{table.label} has the shape {shape}. {remedy}")
    return table.transposed() if along == "columns" or (along is None and shape[0] == 2) else table


def _cutoff(name: str, value: Any, is_time: bool) -> float:
    """A number, or for a column of dates the microseconds since 1970."""
    try:
        if not is_time:
            number = int(value) if isinstance(value, str) and value.lstrip("-").isdecimal() else value
            if math.isfinite(number := number if isinstance(number, int) else float(number)):
                return number
            raise ValueError
        moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return (moment - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
    except (TypeError, ValueError):
        form = "dates, so give one like 2024-01-31 or 2024-01-31T12:00" if is_time else "numbers, so give a number"
        raise InputError(
            f"The cut-off of the split {name!r} is {str(value)!r}. The time column holds {form}."
        ) from None


def _edge_table(request: EdgesRequest, columns: Columns, chosen: Sequence[int | None]) -> EdgeTable:
    """The endpoints and relations in the `chosen` columns."""
    ends = []
    for role, node_type, column in zip(
        ("source", "destination"), (request.source_type, request.destination_type), chosen, strict=False
    ):
        assert column is not None
        remedy = (
            f"which is not in the table of {node_type!r} nodes. Add it there, or drop such edges with "
            "--drop-dangling. A table that covers only some nodes is given as --labels."
        )
        ids = select_ids(f"{role} node ID", columns.parts(column), node_type, remedy)
        ends.append(replace(ids, lenient=request.table.reading.drop_dangling))
    if chosen[2] is None:
        return EdgeTable(ends[0], ends[1])
    labels = select_feature("relation", columns.parts(chosen[2]), dtype="category")
    labels = replace(
        labels, what="the relation", space=f"{request.source_type}:{request.relation}:{request.destination_type}"
    )
    if request.relation_feature:
        return EdgeTable(ends[0], ends[1], features=(FeatureInput(request.relation_feature, labels),))
    remedy = "Check --relation-column, or keep one edge type with --relation-feature."
    return EdgeTable(ends[0], ends[1], replace(labels, below=MAX_TYPES, remedy=remedy, as_text=True))


def _held_out(
    request: EdgesRequest,
    data: Any,
    graph: Columns,
    chosen: Sequence[int | None],
    features: Sequence[FeatureInput],
    hints: Hints,
) -> EdgeTable:
    """Edges with the graph's columns: of the same names, or else at the same positions. Features may be absent."""
    reading = request.table.reading
    tables = [_oriented(table, reading.edges_along) for table in _open(data, reading, hints, graph.tables)]
    if shared := {table.location for table in tables} & {table.location for table in graph.tables} - {None}:
        raise InputError(
            f"{min(map(str, shared))} is held out, but is also among the graph's files, where it would leak. "
            "Name the graph's files without it."
        )
    columns = Columns(tables)
    if graph.names and columns.names and graph.names != columns.names:
        chosen = [None if each is None else columns.find(graph.names[each]) for each in chosen]
    elif columns.width not in (0, graph.width) and (list(chosen) != [0, 1, None] or columns.width != 2):
        raise InputError(
            f"{tables[0].label} has {columns.width} columns, but the graph's edges have {graph.width}. "
            "Write held-out edges with the same columns."
        )
    edges, kept = _edge_table(request, columns, chosen), []
    for asked, feature in zip(parse_features(request.table.features), features, strict=True):
        if (places := columns.like(graph, graph.find_range(asked.columns))) is not None:
            dtype = "category" if feature.values.kind == "category" else asked.dtype
            values = select_feature(feature.name, columns.parts(*places), reading.fill_missing, dtype)
            kept.append(FeatureInput(feature.name, replace(values, space=feature.values.space)))
    return replace(edges, features=(*edges.features, *kept))


def _times(request: EdgesRequest, columns: Columns) -> tuple[Selection | None, tuple[tuple[str, float], ...]]:
    if (request.time is None) != (not request.held_out_after):
        raise InputError("--held-out-after and --time-column work only together. Give both, or neither.")
    if request.time is None:
        return None, ()
    column = columns.find(request.time)
    times = replace(select_feature("time", columns.parts(column)), what="the time")
    if times.kind != "number" or times.row_shape:
        raise InputError(f"{times.files}: {columns.name(column)} is no time. Use numbers, or dates like 2024-01-31.")
    is_time = any(
        pa.types.is_timestamp(kind) or pa.types.is_date(kind)
        for table, (c,) in times.parts
        for kind in [table.types[c]]
    )
    cutoffs = [(name, _cutoff(name, value, is_time)) for name, value in request.held_out_after.items()]
    return times, tuple(sorted(cutoffs, key=lambda each: each[1]))


def _counts_line(columns: Columns) -> tuple[int, int] | None:
    """The first row of a lone file of two nameless columns, if it could give the numbers of nodes and edges."""
    sample = sample_of(columns.tables[0]) if len(columns.tables) == 1 and not columns.names else ()
    if len(sample) < MIN_TELLING_ROWS or columns.width != 2:
        return None
    numbers = [[int(value) for value in row if value.isdecimal() and len(value) < 20] for row in sample]
    if any(len(row) < 2 for row in numbers) or max(map(max, numbers[1:])) > numbers[0][0]:
        return None
    return numbers[0][0], numbers[0][1]


def _edges(request: EdgesRequest) -> tuple[RawEdges, str]:
    reading, asked = request.table.reading, parse_features(request.table.features)
    wanted = (request.src, request.dst, request.relation_column, request.time, *(each.columns for each in asked))
    hints = Hints(names=names_among(*wanted), header_remedy=request.table.header_remedy)
    columns = Columns([_oriented(table, reading.edges_along) for table in _open(request.table.data, reading, hints)])
    # Labels have the same codes in the graph and in its held-out files.
    space = f"{request.source_type}:{request.relation}:{request.destination_type}"
    features = tuple(
        replace(each, values=replace(each.values, space=f"{space}:{each.name}"))
        for each in _features(columns, asked, reading.fill_missing, "feat")
    )
    times, cutoffs = _times(request, columns)
    chosen = edge_columns(columns, request.src, request.dst, request.relation_column, sorted(columns.used))
    if request.relation_feature and chosen[2] is None:
        raise InputError("--relation-feature needs a column of relations. Name it with --relation-column.")
    table = _edge_table(request, columns, chosen)
    table = replace(table, features=table.features + features, times=times)
    held_out = tuple(
        (name, _held_out(request, data, columns, chosen, features, hints)) for name, data in request.held_out.items()
    )
    relation = None if table.relations else request.relation or "_E"
    name = f"{request.source_type}:{relation or '*'}:{request.destination_type}"
    check_names(f"The edge type {name!r}", "feature", [each.name for each in table.features])
    check_names(f"The edge type {name!r}", "split", [*request.held_out, *request.held_out_after])

    line = f"{name}: {_origin(columns)}, from {columns.name(chosen[0])} to {columns.name(chosen[1])}"
    line += "" if chosen[2] is None else f", relations in {columns.name(chosen[2])}"
    line += with_features(table.features) + _unused(columns)
    splits = [*request.held_out, *(f"{split} after {request.held_out_after[split]}" for split, _ in cutoffs)]
    line += f"; held out: {listing(splits)}" if splits else ""
    counts = _counts_line(columns) if reading.header is None else None
    return RawEdges(request.source_type, relation, request.destination_type, table, held_out, cutoffs, counts), line


def selections_of(nodes: Sequence[RawNodes], edges: Sequence[RawEdges]) -> Iterator[Selection]:
    for each in nodes:
        for table in filter(None, (each.table, *each.joined)):
            yield from (table.ids, *(feature.values for feature in table.features))
        yield from (ids for _, ids in each.masks)
    for edge in edges:
        for rows in (edge.table, *(held for _, held in edge.held_out)):
            yield from filter(None, (rows.sources, rows.destinations, rows.relations, rows.times))
            yield from (feature.values for feature in rows.features)


def ids_by_type(selections: Iterable[Selection]) -> dict[str, list[Selection]]:
    ids: dict[str, list[Selection]] = {}
    for each in selections:
        if each.kind == "id":
            ids.setdefault(each.space, []).append(each)
    return ids


def _outline(nodes: Sequence[RawNodes], edges: Sequence[RawEdges], selections: Sequence[Selection]) -> Outline:
    count = sum(each.table.sources.rows for each in edges)
    listed = sum(each.table.ids.rows for each in nodes if each.table)
    guessed = 0 if all(each.table for each in nodes) else max(min(2 * count, 1000), count // EDGES_PER_NODE)
    tables = [table for each in nodes for table in filter(None, (each.table, *each.joined))]
    node_bytes = sum(feature.values.nbytes for table in tables for feature in table.features)
    edge_bytes = sum(feature.values.nbytes for each in edges for feature in each.table.features)
    parsed, staged = staging_bytes(selections)
    # Dictionaries, and rows that are regrouped, come on top of the codes.
    return Outline(listed + guessed, count, False, len(nodes), len(edges), node_bytes, edge_bytes, parsed, 3 * staged)


def raw_source(
    name: str,
    title: str,
    node_requests: Sequence[NodesRequest],
    edge_requests: Sequence[EdgesRequest],
    *files: Location,
) -> RawSource:
    check_names(title, "node type", [each.name for each in node_requests])
    for each in node_requests:
        if ":" in each.name:
            raise InputError(
                f"The node type {each.name!r} has a colon, which separates the parts of an edge type. Rename it."
            )
    edges, edge_lines = zip(*map(_edges, edge_requests), strict=True)
    nodes, node_lines = zip(*(_nodes(each, edges) for each in node_requests), strict=True)
    selections = list(selections_of(nodes, edges))
    for ids in ids_by_type(selections).values():
        check_spelling(ids)
    masks = [[name for name, _ in each.masks] for each in nodes]
    splits = [(each.cutoffs, [name for name, _ in each.held_out]) for each in edges]
    return RawSource(
        outline=_outline(nodes, edges, selections),
        fingerprint=fingerprint(name, node_lines, edge_lines, masks, splits, facts_of(selections)),
        locations=(*files, *locations_of(selections)),
        node_types=tuple(each.name for each in nodes),
        summary=summarise(title, node_lines, edge_lines),
        name=name,
        nodes=nodes,
        edges=edges,
    )
