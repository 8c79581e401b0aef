"""Finds the columns that users name, in each of the files of a table."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..arrays import STORABLE_DTYPES
from ..errors import InputError, unknown_name
from .headers import plain
from .selection import Part
from .tabular import Tabular
from .text import TextTable

Column = int | str
_POSITION = re.compile(r"-?[0-9]{1,9}")
INDEX_NAMES = ("", "Unnamed: 0")  # pandas' index, as it writes it and reads it back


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
    """Features from text with commas, a list of such, or a mapping from names to columns."""
    if isinstance(given, Mapping):
        given = [f"{name}={columns}" for name, columns in given.items()]
    else:
        texts = [] if given is None else given if isinstance(given, list | tuple) else [given]
        given = [each for text in texts for each in next(csv.reader([" ".join(str(text).splitlines())]), [])]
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

    def like(self, other: "Columns", columns: Sequence[int]) -> list[int] | None:
        """Where these files have the `columns` of `other`: under the same names, or else at the same positions."""
        if not (self.names and other.names) or self.names == other.names:
            return list(columns) if self.width == other.width else None
        wanted = [other.names[column] for column in columns]
        present = {name.lower() for name in self.names}
        return [self.find(name) for name in wanted] if all(name.lower() in present for name in wanted) else None

    def matching(self, pattern: re.Pattern[str]) -> int | None:
        found = [n for n, name in enumerate(self.names or ()) if pattern.fullmatch(plain(name))]
        return found[0] if len(found) == 1 else None

    def others(self, *taken: int | None) -> list[int]:
        """The columns not `taken`, apart from a nameless index and those with neither a name nor values."""
        if self.model is None:
            return []
        names, kinds = self.names or ("",) * self.width, self.model.types
        idle = {n for n in range(self.width) if not names[n] and kinds[n] == pa.null()}
        if self.names and names[0] in INDEX_NAMES and self.width > 1:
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
            f"{table.label} has other columns than {self.model.label}: {shown(table)}, not {shown(self.model)}. "
            "Name only files of one table, with a glob if their folder holds others."
        )


def shown(table: Tabular) -> str:
    count = len(table.types)
    return (
        f"the columns {', '.join(table.names)[:80]!r}"
        if table.names
        else f"{count} nameless column{'s' * (count != 1)}"
    )
