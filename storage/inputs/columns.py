"""Finds the columns that users name, and those that they need not."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..arrays import STORABLE_DTYPES
from ..errors import InputError, unknown_name
from .headers import DESTINATION_NAME, ID_NAME, RELATION_NAME, SOURCE_NAME, plain
from .selection import Part, Selection
from .tabular import Tabular
from .text import TextTable
from .values import is_text

Column = int | str
_POSITION = re.compile(r"-?[0-9]{1,9}")
_WHOLE_FLOAT = re.compile(r"-?\d+(\.0+|(\.\d+)?[eE]\+\d+)")
_INDEX_NAMES = ("", "Unnamed: 0")  # pandas' index, as it writes it and reads it back


@dataclass(frozen=True)
class FeatureColumns:
    """A feature as users ask for it: ``[NAME=]COLUMN[..LAST][:DTYPE]``."""

    name: str | None
    columns: str
    dtype: str | None

    @classmethod
    def parse(cls, text: str) -> "FeatureColumns":
        name, _, columns = text.strip().rpartition("=")
        rest, _, dtype = columns.rpartition(":")
        if rest and dtype in (*STORABLE_DTYPES, "category"):
            return cls(name or None, rest, dtype)
        return cls(name or None, columns, None)


def parse_features(given: Any) -> list[FeatureColumns]:
    """Features from text with commas, a list, or a mapping from names to columns."""
    if isinstance(given, Mapping):
        given = [f"{name}={columns}" for name, columns in given.items()]
    elif not isinstance(given, list | tuple):
        given = [] if given is None else next(csv.reader([str(given)]), [])
    return [FeatureColumns.parse(str(each)) for each in given]


def names_among(*asked: Column | None) -> tuple[str, ...]:
    """The names that `asked` needs a header for."""
    ends = (end for each in asked if isinstance(each, str) and each != "none" for end in each.split(".."))
    return tuple(end for end in ends if not _POSITION.fullmatch(end))


def sample_of(table: Tabular) -> tuple[tuple[str, ...], ...]:
    return table.sample if isinstance(table, TextTable) else ()


class Columns:
    """The columns of the files that make up one table. Positions are those of the file that tells the most."""

    def __init__(self, tables: Sequence[Tabular]) -> None:
        self.tables = tables
        self.model = max(
            tables, key=lambda table: (not table.is_empty, table.names is not None, len(sample_of(table))), default=None
        )
        self.width = len(self.model.types) if self.model else 0
        self.names = self.model.names if self.model else None
        self.used: set[int] = set()

    def find(self, column: Column) -> int:
        """By exact name, else by position, else by name in any case."""
        if self.model is None or not self.width:
            return 0
        names, text = self.names or (), str(column)
        found = [n for n, name in enumerate(names) if name == column]
        if not found and _POSITION.fullmatch(text):
            if not -self.width <= int(text) < self.width:
                raise InputError(
                    f"{self.model.label} has no column {text}: it has {self.width} ({self.model.layout}), "
                    "counted from 0. Choose one of those, or check the delimiter."
                )
            return int(text) % self.width
        found = found or [n for n, name in enumerate(names) if name.lower() == text.lower()]
        if len(found) > 1:
            raise InputError(f"{self.model.label} has {text!r} as columns {found}. Choose one by its position.")
        if not names:
            raise InputError(f"{self.model.label} has no header, so no column {text!r}. Choose it by position, from 0.")
        if not found:
            raise InputError(f"{self.model.label}: {unknown_name('column', text, names)}")
        return found[0]

    def find_range(self, text: str) -> tuple[int, ...]:
        if ".." not in text or text in (self.names or ()):
            return (self.find(text),)
        first, _, last = text.partition("..")
        start, stop = self.find(first or 0), self.find(last or -1)
        if stop < start:
            raise InputError(
                f"The columns {text!r} are from position {start} back to {stop}. Name the first one first."
            )
        return tuple(range(start, stop + 1))

    def matching(self, pattern: re.Pattern[str]) -> int | None:
        found = [n for n, name in enumerate(self.names or ()) if pattern.fullmatch(plain(name))]
        return found[0] if len(found) == 1 else None

    def others(self, *taken: int | None) -> list[int]:
        """The columns not `taken`, apart from a nameless index and those with neither a name nor values."""
        if self.model is None:
            return []
        names, kinds = self.names or ("",) * self.width, self.model.types
        idle = {n for n in range(self.width) if not names[n] and kinds[n] == pa.null()}
        if self.names and names[0] in _INDEX_NAMES and self.width > 1:
            idle.add(0)
        return [column for column in range(self.width) if column not in idle and column not in taken]

    def name(self, column: int) -> str:
        return self.model.column_name(column) if self.model and self.width else "no column"

    def parts(self, *columns: int) -> list[Part]:
        """Where each file has these columns: under the same names if it has names, or else at the same positions."""
        self.used.update(columns)
        return [
            (table, self._in(table, columns))
            for table in self.tables
            if not table.is_empty or (table is self.model and self.width)
        ]

    def _in(self, table: Tabular, columns: tuple[int, ...]) -> tuple[int, ...]:
        assert self.model is not None
        if table.names and self.names and table.names != self.names:
            places = {plain(name): number for number, name in enumerate(table.names)}
            wanted = [plain(self.names[column]) for column in columns]
            if len(places) == len(table.names) and all(name in places for name in wanted):
                return tuple(places[name] for name in wanted)
        elif len(table.types) == self.width:
            return columns
        raise InputError(
            f"{table.label} has other columns than {self.model.label}: {_shown(table)}, not {_shown(self.model)}. "
            "Name only files of one table, with a glob if their folder holds others."
        )


def _shown(table: Tabular) -> str:
    return repr(", ".join(table.names)[:80]) if table.names else f"{len(table.types)} without names"


def id_column(columns: Columns, asked: Column | None) -> int:
    if asked is not None:
        return columns.find(asked)
    if (named := columns.matching(ID_NAME)) is not None:
        return named
    kinds = columns.model.types if columns.model else ()
    return next((column for column, kind in enumerate(kinds) if kind != pa.null()), 0)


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
    kind = columns.find(relation) if relation not in (None, "none") else None
    if relation is None and (named := columns.matching(RELATION_NAME)) not in (*given, *reserved):
        kind = named
    for end, pattern in enumerate((SOURCE_NAME, DESTINATION_NAME)):
        if given[end] is None and (named := columns.matching(pattern)) not in (*given, *reserved, kind):
            # A column called "target" or "end" may hold a label or a time, so one such name alone must be early.
            both = columns.matching((DESTINATION_NAME, SOURCE_NAME)[end]) is not None
            given[end] = named if both or named in columns.others(kind)[:2] else None
    free = columns.others(*given, *reserved, kind)
    if given == [None, None] and len(free) > 2:
        if columns.matching(ID_NAME) == free[0] or (triple := _is_triple(model, free)) is None:
            raise InputError(
                f"{model.label} has the columns {_shown(model)}, and it is unclear which are the endpoints. Choose "
                "them with --src-column and --dst-column, and a column of edge types with --relation-column."
            )
        if triple and kind is None:
            return free[0], free[2], None if relation == "none" else free[1]
    if len(free) < given.count(None):
        raise InputError(
            f"{model.label} has too few columns for edges: {_shown(model)} ({model.layout}). "
            "Give it a column of sources and one of destinations, or name its delimiter with --delimiter."
        )
    first, second = (free.pop(0) if each is None else each for each in given)
    return first, second, kind


def _is_triple(table: Tabular, free: Sequence[int]) -> bool | None:
    """Whether three columns are head, relation and tail, and not two endpoints and something else; None if unclear."""
    if len(free) != 3:
        return False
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
