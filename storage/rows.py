"""Lazy arrays: rows that stay where they are stored until they are read."""

import math
import operator
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
PAGE_BYTES = 1 << 20
NARROW_LIMIT = 2**31 - 1


def index_dtype(largest: int) -> np.dtype[Any]:
    """The narrower of int32 and int64 that holds `largest`."""
    return np.dtype(np.int32 if largest <= NARROW_LIMIT else np.int64)


def as_bytes(array: Array) -> NDArray[np.uint8]:
    """The bytes of `array`, flat; a view if it is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def ranges(count: int, step: int) -> list[tuple[int, int]]:
    """[0, count) as the fewest ranges of at most `step`, of nearly equal length."""
    pieces = -(-count // max(step, 1))
    return [(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


def groups_of(labels: Array) -> Iterator[tuple[int, Array]]:
    """Each non-negative label that occurs, ascending, with its positions in order."""
    if not len(labels):
        return
    # NumPy's stable sort is a radix sort on types of up to 16 bits.
    narrow = labels.astype(np.min_scalar_type(int(labels.max())), copy=False)
    order = np.argsort(narrow, kind="stable")
    ordered = narrow[order]
    cuts = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(order)]
    for label, start, stop in zip(ordered[cuts[:-1]].tolist(), cuts, cuts[1:], strict=False):
        yield label, order[start:stop]


class Piece(ABC):
    """A known number of rows that any worker can read by range. Pieces are small and picklable."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, start: int, stop: int) -> Array:
        """Rows [start, stop). The result may be a read-only view."""

    def locate(self, row: int) -> str:
        """Where a user finds this row, for error messages."""
        return f"row {row + 1:,}"

    def page_rows(self) -> int | None:
        """The rows that are stored together, if reading fewer saves nothing."""
        return None


class Window(NamedTuple):
    piece: Piece
    start: int
    stop: int


class Rows(np.lib.mixins.NDArrayOperatorsMixin):
    """A read-only array that is read on demand. Index it like a NumPy array, or pass it to ``np.asarray``."""

    def __init__(self, dtype: DTypeLike, row_shape: Iterable[int], pieces: Iterable[Piece | Window]) -> None:
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.row_shape = tuple(row_shape)
        windows = (each if isinstance(each, Window) else Window(each, 0, len(each)) for each in pieces)
        self.windows = tuple(window for window in windows if window.stop > window.start)
        self._starts = [0, *accumulate(window.stop - window.start for window in self.windows)]

    @classmethod
    def of(cls, array: Array) -> "Rows":
        return cls(array.dtype, array.shape[1:], [InMemory(array)])

    @classmethod
    def arange(cls, start: int, stop: int) -> "Rows":
        return cls(np.int64, (), [Progression(start, 1, stop - start)])

    @classmethod
    def full(cls, count: int, value: int, dtype: DTypeLike = np.int64) -> "Rows":
        return cls(dtype, (), [Progression(value, 0, count)])

    @classmethod
    def join(cls, first: "Rows", *others: "Rows") -> "Rows":
        """The arrays end to end, with the dtype of the first."""
        return cls(first.dtype, first.row_shape, (w for rows in (first, *others) for w in rows.windows))

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.row_shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def row_bytes(self) -> int:
        return math.prod(self.row_shape) * self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return len(self) * self.row_bytes

    def __repr__(self) -> str:
        return f"<lazy array: shape {self.shape}, {self.dtype}>"

    def cut(self, start: int, stop: int) -> "Rows":
        """Rows [start, stop), still lazy and holding only the pieces they need: the form to give a task."""
        windows = []
        for window in self._windows_over(start, stop):
            if isinstance(window.piece, InMemory):
                windows.append(Window(InMemory(window.piece.read(*window[1:])), 0, window.stop - window.start))
            else:
                windows.append(window)
        return Rows(self.dtype, self.row_shape, windows)

    def astype(self, dtype: DTypeLike) -> "Rows":
        return Rows(dtype, self.row_shape, self.windows)

    def map(self, function: Callable[[Array], Array], dtype: DTypeLike) -> "Rows":
        """Rows with a picklable row-by-row `function` applied as they are read."""
        mapped = (Window(Mapped(piece, function), start, stop) for piece, start, stop in self.windows)
        return Rows(dtype, self.row_shape, mapped)

    def read(self, start: int, stop: int) -> Array:
        """Rows [start, stop). The result may be a read-only view."""
        windows = list(self._windows_over(start, stop))
        if len(windows) == 1:
            piece, first, last = windows[0]
            return piece.read(first, last).astype(self.dtype, copy=False)
        result = np.empty((stop - start, *self.row_shape), self.dtype)
        filled = 0
        for piece, first, last in windows:
            result[filled : filled + last - first] = piece.read(first, last)
            filled += last - first
        return result

    def spans(self, most_rows: int) -> list[tuple[int, int]]:
        """Ranges of at most `most_rows` that cover the array and split a piece only if it is longer."""
        spans: list[tuple[int, int]] = []
        for start, stop in zip(self._starts, self._starts[1:], strict=False):
            if spans and stop - spans[-1][0] <= most_rows:
                spans[-1] = (spans[-1][0], stop)
            else:
                spans += [(start + first, start + last) for first, last in ranges(stop - start, most_rows)]
        return spans

    def batches(self, most_rows: int) -> Iterator[tuple[int, Array]]:
        """Each span's first row number and values."""
        for start, stop in self.spans(most_rows):
            yield start, self.read(start, stop)

    def stream(self, about_rows: int) -> Iterator[tuple[int, Array]]:
        """Like `batches`, but in whole pages, so that none is read twice; a page may exceed `about_rows`."""
        for (piece, first, last), start in zip(self.windows, self._starts, strict=False):
            page = piece.page_rows() or 1
            step = max(page, about_rows // page * page)
            for low in range(first // page * page, last, step):
                values = piece.read(max(low, first), min(low + step, last))
                yield start + max(low - first, 0), values.astype(self.dtype, copy=False)

    def rows_in(self, size: int) -> int:
        """How many rows take `size` bytes; at least one."""
        return max(1, size // max(1, self.row_bytes))

    def take(self, positions: Array) -> Array:
        """The rows at flat, valid `positions`, reading each page that holds any of them once."""
        result = np.empty((len(positions), *self.row_shape), self.dtype)
        by_window: Iterable[tuple[int, Array | None]] = [(0, None)] if self.windows else []
        if len(self.windows) > 1:
            by_window = groups_of(np.searchsorted(self._starts, positions, side="right") - 1)
        for number, chosen in by_window:
            piece, first, _ = self.windows[number]
            wanted = (positions if chosen is None else positions[chosen]).astype(np.int64)
            wanted += first - self._starts[number]
            step = piece.page_rows() or self.rows_in(PAGE_BYTES)
            for page, here in groups_of(wanted // step):
                values = piece.read(page * step, min(page * step + step, len(piece)))
                result[here if chosen is None else chosen[here]] = values[wanted[here] - page * step]
        return result

    def locate(self, row: int) -> str:
        """Where a user finds this row, for error messages."""
        piece, first, _ = next(self._windows_over(row, row + 1))
        return piece.locate(first)

    def _windows_over(self, start: int, stop: int) -> Iterator[Window]:
        if not 0 <= start <= stop <= len(self):
            raise IndexError(f"rows {start} to {stop} are outside an array of {len(self)} rows")
        number = bisect_right(self._starts, start) - 1
        while start < stop:
            piece, first, _ = self.windows[number]
            shift, end = first - self._starts[number], min(stop, self._starts[number + 1])
            yield Window(piece, int(start + shift), int(end + shift))
            start, number = end, number + 1

    def __getitem__(self, key: Any) -> Any:
        first, *rest = (key or (slice(None),)) if isinstance(key, tuple) else (key,)
        if first is Ellipsis or first is None or (np.ndim(first) > 1 and np.asarray(first).dtype == bool):
            return np.asarray(self)[key]
        if isinstance(first, slice):
            start, stop, step = first.indices(len(self))
            rows = self.read(start, max(start, stop)) if step == 1 else self.take(np.arange(start, stop, step))
            return rows[(slice(None), *rest)]
        positions = self._positions(np.asarray(first))
        rows = self.take(positions.reshape(-1))
        if not rest and positions.ndim:
            return rows.reshape(positions.shape + self.row_shape)
        # Indexing the rows in the same form again leaves NumPy to combine it with the other axes.
        return rows[(np.arange(positions.size).reshape(positions.shape)[()], *rest)]

    def _positions(self, index: Array) -> Array:
        if index.dtype == bool:
            if index.shape != (len(self),):
                raise IndexError(f"a mask of shape {index.shape} does not fit an array of {len(self)} rows")
            return np.flatnonzero(index)
        if not index.size:
            return index.astype(np.int64)
        for extreme in (operator.index(index.min()), operator.index(index.max())):
            if not -len(self) <= extreme < len(self):
                raise IndexError(f"index {extreme} is outside an array of {len(self)} rows")
        positions = index.astype(np.int64)
        return np.where(positions < 0, positions + len(self), positions)

    def __iter__(self) -> Iterator[Any]:
        for _, values in self.stream(self.rows_in(PAGE_BYTES)):
            yield from values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        values = self.read(0, len(self)).astype(dtype or self.dtype, copy=False)
        return values.copy() if copy else values

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, Rows) for each in options.get("out", ())):
            return NotImplemented
        return getattr(ufunc, method)(*(np.asarray(x) if isinstance(x, Rows) else x for x in inputs), **options)

    def tolist(self) -> Any:
        return np.asarray(self).tolist()


@dataclass(frozen=True, eq=False)
class InMemory(Piece):
    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def read(self, start: int, stop: int) -> Array:
        return self.values[start:stop]


@dataclass(frozen=True)
class Progression(Piece):
    """first, first + step, first + 2 * step, ..."""

    first: int
    step: int
    count: int

    def __len__(self) -> int:
        return self.count

    def read(self, start: int, stop: int) -> Array:
        if not self.step:
            return np.full(stop - start, self.first, np.int64)
        return np.arange(self.first + start * self.step, self.first + stop * self.step, self.step, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Mapped(Piece):
    source: Piece
    function: Callable[[Array], Array]

    def __len__(self) -> int:
        return len(self.source)

    def read(self, start: int, stop: int) -> Array:
        return self.function(self.source.read(start, stop))

    def locate(self, row: int) -> str:
        return self.source.locate(row)

    def page_rows(self) -> int | None:
        return self.source.page_rows()
