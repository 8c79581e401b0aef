"""The one interface through which rows and columns are read, whatever holds them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..location import Location
from ..rows import Piece
from .values import ArrowArray, ArrowType, element_type, numpy_dtype


class Slice(NamedTuple):
    """A stretch of a table that one task can read alone, in units of the table's choosing."""

    start: int
    stop: int
    size: int  # about how many bytes it decodes to


class SplitInQuotes(Exception):
    """A slice of text seems to start or end within a quoted value, so the file must be read in one go."""


@dataclass(frozen=True, eq=False)
class Tabular(ABC):
    """A file or an object in memory with rows and columns. It is picklable, and holds no open file."""

    label: str  # what messages call it
    location: Location | None
    stamp: str  # changes whenever the content does
    names: tuple[str, ...] | None  # None if columns have positions only
    types: tuple[ArrowType, ...]  # for text, as its first rows suggest
    rows: int
    exact: bool  # whether `rows` is a count, and not an estimate
    index: int | None = field(default=None, kw_only=True)  # the column that was pandas' index
    hides_index: bool = field(default=False, kw_only=True)  # whether pandas has a nameless one beside the columns

    typed: ClassVar[bool] = True  # whether `types` hold for every row

    @property
    def is_empty(self) -> bool:
        return self.exact and not self.rows

    @property
    def layout(self) -> str:
        """How it is understood, in a few words."""
        return "table"

    @property
    def filled_columns(self) -> tuple[int, ...]:
        """All columns, apart from the one that a delimiter at the end of each line makes."""
        trailing = not self.typed and len(self.types) > 1 and self.types[-1] == pa.null() != self.types[0]
        return tuple(range(len(self.types) - trailing))

    def column_name(self, column: int) -> str:
        return f"column {self.names[column]!r}" if self.names else f"column {column}"

    def dtype(self, column: int) -> np.dtype[Any] | None:
        """The dtype of a column's numbers, if it has any."""
        return numpy_dtype(element_type(self.types[column]))

    def row_shape(self, columns: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of the values that `columns` hold in one row."""
        return (len(columns),) if len(columns) != 1 else ()

    def listed_shape(self, columns: tuple[int, ...], shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
        """The same, in a table whose columns may hold lists of the given `shapes`."""
        if len(columns) > 1 and (lists := [column for column in columns if shapes[column]]):
            raise InputError(
                f"{self.label}: {self.column_name(lists[0])} holds lists, so it cannot share a feature with other "
                "columns. Make it a feature of its own."
            )
        return shapes[columns[0]] if len(columns) == 1 else (len(columns),)

    def stamp_of(self, columns: tuple[int, ...]) -> str:
        """Text that changes whenever these columns do."""
        return self.stamp

    def pieces(self, columns: tuple[int, ...], most_bytes: int, fill: float | None) -> list[Piece] | None:
        """Numeric `columns` as pieces that are read in place, if that takes at most `most_bytes` at a time."""
        return None

    @abstractmethod
    def slices(self, columns: tuple[int, ...], most_bytes: int) -> list[Slice]:
        """Slices that cover the table in order, each of about `most_bytes` where it can be split."""

    @abstractmethod
    def batches(self, part: Slice, columns: Mapping[int, bool], most_bytes: int) -> Iterator[dict[int, ArrowArray]]:
        """The `columns` of a slice, a few rows at a time. Text is parsed in those marked True, which hold numbers.

        In the others, it may come as integers where that loses nothing.
        """

    def may_start_in_quotes(self, part: Slice) -> bool:
        """Whether a fault in a slice may come from where it was cut. This can read all that comes before it."""
        return False

    def locator(self) -> "Tabular":
        """This table as far as `locate` needs it, without any rows that it holds in memory."""
        return self

    def locate(self, part: Slice, row: int) -> str:
        """Where a user finds a row of a slice."""
        return f"{self.label}, row {part.start + row + 1:,}"
