"""Works out which columns hold the IDs, the endpoints and the relations, and stops where that cannot be told."""

import re
from collections.abc import Sequence

import pyarrow as pa

from ..errors import InputError
from .columns import INDEX_NAMES, Column, Columns, sample_of, shown
from .headers import (
    ATTRIBUTE_NAME,
    DESTINATION_NAME,
    ID_NAME,
    LABEL_NAME,
    MIN_TELLING_ROWS,
    RELATION_NAME,
    SOURCE_NAME,
    ends_in_id,
    first_word,
    plain,
)
from .npy import NpyTable
from .selection import Selection
from .tabular import Tabular
from .values import is_text

MAX_NAMELESS_COLUMNS = 6  # more suggest a matrix, or a row of sources above one of destinations
_WHOLE_FLOAT = re.compile(r"-?\d+(\.0+|(\.\d+)?[eE]\+\d+)")
_ROW_NAME = re.compile(rf"{ID_NAME.pattern}|index|idx|row(id|num|number)")
_END_NAMES = SOURCE_NAME, DESTINATION_NAME


def _is_id_type(table: Tabular, column: int) -> bool:
    return bool(pa.types.is_integer(table.types[column]) or is_text(table.types[column]))


def id_column(columns: Columns, asked: Column | None) -> int:
    """The column of a node table's IDs: named so, or pandas' index, or the first that is no label."""
    model = columns.model
    if asked is not None or model is None:
        return columns.find(asked or 0)
    if (named := columns.matching(ID_NAME)) is not None:
        return named
    if model.index is not None:
        return model.index
    filled = [column for column in columns.others() if model.types[column] != pa.null()] or [0]
    if not (names := columns.names):
        return filled[0]
    first, *rest = [column for column in filled if not LABEL_NAME.fullmatch(plain(names[column]))] or filled
    if ends_in_id(names[first]) or plain(names[first]) in ("user", "item"):
        return first
    indexed = first > 0 and names[0] in INDEX_NAMES and model.types[0] != pa.null()
    if indexed and (len(filled) == 1 or not _is_id_type(model, first)):
        return 0
    if indexed or (model.hides_index and len(filled) > 1) or any(ends_in_id(names[column]) for column in rest):
        index = " If they are pandas' index, call it id." * (indexed or model.hides_index)
        raise InputError(
            f"{model.label} has {shown(model)}, and it is unclear which holds the node IDs. "
            f"Choose it with --node-id, or with id in a description.{index}"
        )
    return first


def check_spelling(ids: Sequence[Selection]) -> None:
    """Refuse a column that has 7.0 for the IDs that another has as 7, since each node would become two."""
    found = {}
    for table, (column,) in (part for each in ids for part in each.parts):
        values = [row[column] for row in sample_of(table) if column < len(row)]
        if len(values) > 1 and all(map(_WHOLE_FLOAT.fullmatch, values)):
            found["floats"] = f"{table.label} has IDs like {values[0]} in {table.column_name(column)}"
        elif pa.types.is_integer(table.types[column]):
            found["integers"] = f"{table.column_name(column)} of {table.label}"
    if len(found) == 2:
        raise InputError(
            f"{found['floats']}, which do not match the integers in {found['integers']}. Write all as integers."
        )


def edge_columns(
    columns: Columns,
    source: Column | None,
    destination: Column | None,
    relation: Column | None,
    reserved: Sequence[int],
) -> tuple[int, int, int | None]:
    """The columns of sources, destinations and relations. Those that are `reserved` were asked for otherwise."""
    model = columns.model
    if model is None or not columns.width:
        return 0, 1, None
    given = [None if each is None else columns.find(each) for each in (source, destination)]
    if given[0] is not None and given[0] == given[1]:
        raise InputError(f"{model.label}: {columns.name(given[0])} is named as both endpoints. Choose two columns.")
    kind = columns.find(relation) if relation not in (None, "none") else None
    if relation is None and (named := columns.matching(RELATION_NAME)) not in (*given, *reserved):
        kind = named
    found = _named_ends(columns)
    for end, candidates in enumerate(found):
        if given[end] is None and len(candidates) == 1 and (named := candidates[0]) not in (*given, *reserved, kind):
            # A column called "target" or "end" may hold a label or a time, so one such name alone must be early.
            given[end] = named if len(found[1 - end]) == 1 or named in columns.others(kind)[:2] else None
    free, needed = columns.others(*given, *reserved, kind), given.count(None)
    if len(likely := _without_attributes(columns, free)) >= needed:
        free = likely
    triple = _is_triple(model, free[:3]) if needed == 2 < len(free) else False
    if (
        triple is None
        or (source is None is destination and _may_be_a_span(columns, given))
        or (0 < needed < len(free) and (all(found) or (needed == 2 and not triple and _is_doubtful(columns, free))))
    ):
        raise InputError(
            f"{model.label} has {shown(model)} ({model.layout}), and it is unclear which are the endpoints. Choose "
            "them with --src-column and --dst-column, and a column of edge types with --relation-column."
        )
    if triple and kind is None:
        return free[0], free[2], None if relation == "none" else free[1]
    if len(free) < needed:
        raise InputError(
            f"{model.label} has too few columns for edges: {shown(model)} ({model.layout}). "
            "Give it a column of sources and one of destinations, or name its delimiter with --delimiter."
        )
    first, second = (free.pop(0) if each is None else each for each in given)
    return first, second, kind


def _named_ends(columns: Columns) -> list[list[int]]:
    """For each endpoint, the columns that are called so, or else its half of pairs like from_user and to_user."""
    names = [re.sub(r"\(.*\)$", "", name) for name in columns.names or ()]  # Neo4j writes :START_ID(Person)
    exact = [[n for n, name in enumerate(names) if pattern.fullmatch(plain(name))] for pattern in _END_NAMES]
    if any(exact):
        return exact
    sources, destinations = (
        {
            plain(name).removeprefix(word): n
            for n, name in enumerate(names)
            if pattern.fullmatch(word := first_word(name))
        }
        for pattern in _END_NAMES
    )
    pairs = [rest for rest in sources if rest in destinations and not ATTRIBUTE_NAME.fullmatch(rest)]
    return [[side[rest] for rest in pairs] for side in (sources, destinations)]


def _may_be_a_span(columns: Columns, ends: Sequence[int | None]) -> bool:
    """Whether endpoints that were found by their names may be a start and an end time, after the true ones."""
    if not columns.names or ends[0] is None or ends[1] is None:
        return False
    before = [column for column in _without_attributes(columns, columns.others()) if column < ends[0]]
    name = columns.names[ends[0]]
    return len(before) >= 2 and first_word(name) in ("start", "from") and not re.search(r"(?i)id|node|addr|user", name)


def _without_attributes(columns: Columns, free: Sequence[int]) -> list[int]:
    return [column for column in free if not (columns.names and ATTRIBUTE_NAME.fullmatch(plain(columns.names[column])))]


def _is_doubtful(columns: Columns, free: Sequence[int]) -> bool:
    """Whether anything speaks against the first two of three or more columns being the endpoints."""
    model = columns.model
    assert model is not None
    if _is_id_type(model, free[0]) != _is_id_type(model, free[1]):
        return True
    if columns.names:
        if _ROW_NAME.fullmatch(plain(columns.names[free[0]])):
            return True
        stems = [re.sub(r"(?i)[\W_]?\d$|[\W_][ab]$", "", columns.names[column]) for column in free[:3]]
        if stems[0] != stems[1] == stems[2] and not ends_in_id(columns.names[free[0]]):
            return True
    elif len(free) > (2 if isinstance(model, NpyTable) else MAX_NAMELESS_COLUMNS):
        return True
    return _starts_with_row_numbers(model, free[:3])


def _starts_with_row_numbers(table: Tabular, free: Sequence[int]) -> bool:
    """Whether the first of three columns counts the rows, and the other two could be IDs of one kind."""
    sample = sample_of(table)
    if len(sample) < MIN_TELLING_ROWS or free[-1] >= len(sample[0]):
        return False
    first, second, third = ([row[column] for row in sample] for column in free)
    if not any(first == [str(start + row) for row in range(len(first))] for start in (0, 1)):
        return False
    if not all(value.isdecimal() for value in (*second, *third)):
        return bool(set(second) & set(third))
    # A path or a ring counts its rows too, and repeats no destination.
    repeats = len(set(second)) < len(second) and third != first
    low, high = sorted(max(map(int, values)) for values in (second, third))
    return repeats and 2 * low >= high


def _is_triple(table: Tabular, free: Sequence[int]) -> bool | None:
    """Whether three columns are head, relation and tail, and not two endpoints and something else; None if unclear."""
    if table.names and "".join(plain(table.names[column]) for column in free) in ("hrt", "spo"):
        return True
    first, middle, last = (table.types[column] for column in free)
    if not (is_text(last) if is_text(first) else pa.types.is_integer(last)):
        return False
    if not (sample := sample_of(table)) or free[-1] >= len(sample[0]):
        return None if is_text(middle) else False
    heads, relations, tails = ({row[column] for row in sample} for column in free)
    if not is_text(middle):
        if is_text(first) or middle != pa.int64() or 4 * len(relations) > min(len(heads), len(tails)):
            return False
        largest = [max((int(v) for v in values if v.isdecimal()), default=0) for values in (heads, relations, tails)]
        return None if 4 * largest[1] < largest[2] < 4 * largest[0] < 16 * largest[2] else False
    if heads & relations and not heads & tails:
        return False
    if not relations & (heads | tails):
        if len(relations) <= len(tails) and (is_text(last) or len(relations) < len(tails) / 2) and heads & tails:
            return True
        if 2 * len(relations) <= min(len(tails), len(heads)) and is_text(last):
            return True
        if 2 * len(tails) <= len(relations):
            return False
    return None
