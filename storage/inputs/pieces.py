"""Pieces that check or convert another piece's values, and say where a bad one came from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..rows import Array, InMemory, Piece, Rows, Window, index_dtype, ranges
from .tabular import Slice, Tabular
from .values import RowFault, cast_exactly, check_index

_SENT_BYTES = 4 << 20


@dataclass(frozen=True, eq=False)
class _Wrapper(Piece):
    source: Piece

    def __len__(self) -> int:
        return len(self.source)

    def read(self, start: int, stop: int) -> Array:
        return self.source.read(start, stop)

    def locate(self, row: int) -> str:
        return self.source.locate(row)

    def page_rows(self) -> int | None:
        return self.source.page_rows()


@dataclass(frozen=True, eq=False)
class Traced(_Wrapper):
    """Staged rows of a slice of a table, from row `first` of that slice on."""

    table: Tabular
    part: Slice
    first: int

    def locate(self, row: int) -> str:
        return self.table.locate(self.part, self.first + row)


@dataclass(frozen=True, eq=False)
class _Held(_Wrapper):
    first: int

    def locate(self, row: int) -> str:
        return self.source.locate(self.first + row)


@dataclass(frozen=True, eq=False)
class _Index(_Wrapper):
    what: str
    below: int
    remedy: str
    lenient: bool

    def read(self, start: int, stop: int) -> Array:
        try:
            return check_index(self.source.read(start, stop), self.below, self.remedy, self.lenient)
        except RowFault as fault:
            raise InputError(f"{self.locate(start + fault.row)}: {self.what} {fault.message}") from None


@dataclass(frozen=True, eq=False)
class _Cast(_Wrapper):
    what: str
    dtype: str
    lossless: bool

    def read(self, start: int, stop: int) -> Array:
        try:
            return cast_exactly(self.source.read(start, stop), np.dtype(self.dtype), self.lossless)
        except RowFault as fault:
            raise InputError(f"{self.locate(start + fault.row)}: {self.what} {fault.message}") from None


@dataclass(frozen=True, eq=False)
class SideBySide(Piece):
    """Matrices of the same length, as one."""

    bands: tuple[Rows, ...]
    row_shape: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.bands[0])

    def read(self, start: int, stop: int) -> Array:
        return np.hstack([each.read(start, stop) for each in self.bands]).reshape(stop - start, *self.row_shape)

    def locate(self, row: int) -> str:
        return self.bands[0].locate(row)


def _wrapped(rows: Rows, wrap: Callable[[Piece], Piece]) -> Iterator[Piece | Window]:
    for piece, start, stop in rows.windows:
        if isinstance(piece, InMemory):
            # A task is sent the whole of each wrapped piece that it reads from.
            for first, last in ranges(stop - start, _SENT_BYTES // max(1, rows.row_bytes)):
                yield wrap(_Held(InMemory(piece.read(start + first, start + last)), start + first))
        else:
            yield Window(wrap(piece), start, stop)


def checked_index(rows: Rows, what: str, below: int, remedy: str, lenient: bool = False) -> Rows:
    """`rows` as narrow integers. Reading one that is not from 0 to before `below` fails, or if `lenient` gives -1."""
    return Rows(index_dtype(below - 1), (), _wrapped(rows, lambda piece: _Index(piece, what, below, remedy, lenient)))


def checked_cast(rows: Rows, what: str, dtype: np.dtype[Any], lossless: bool = False) -> Rows:
    """`rows` as `dtype`. Reading a value that does not fit raises InputError."""
    return Rows(dtype, rows.row_shape, _wrapped(rows, lambda piece: _Cast(piece, what, dtype.name, lossless)))


def fill_blank_label(fill: int, codes: Array) -> Array:
    """Codes of labels, without the empty label that sorts first."""
    return np.where(codes == 0, fill, codes.astype(np.int64) - 1)
