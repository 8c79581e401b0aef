"""Lazy arrays as streams, and the lazy arrays that exports derive from a CSC."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import IO

import numpy as np

from ..rows import Array, Piece, Rows, Window, as_bytes

BATCH_BYTES = 2 << 20  # stays in the cache from reading to writing
SEARCHED_ROWS = 1 << 18


def stream(rows: Rows) -> Iterator[Array]:
    """All rows in order, in small batches that read no stored chunk twice."""
    return (values for _, values in rows.stream(rows.rows_in(BATCH_BYTES)))


def write_rows(file: IO[bytes], rows: Rows) -> None:
    for batch in stream(rows):
        file.write(as_bytes(batch).data)


class _ReadAhead(Piece):
    """Answers short reads from the batch that it read last."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._first, self._held = rows, 0, rows.read(0, 0)

    def __len__(self) -> int:
        return len(self._rows)

    def read(self, start: int, stop: int) -> Array:
        if not self._first <= start <= stop <= self._first + len(self._held):
            end = max(stop, min(len(self), start + self._rows.rows_in(BATCH_BYTES)))
            self._first, self._held = start, self._rows.read(start, end)
        return self._held[start - self._first : stop - self._first]


def split(rows: Rows, counts: Array) -> Iterator[Rows]:
    """Consecutive ranges of `rows`, for one task to read in order. Short ones share their reads."""
    ahead, short = _ReadAhead(rows), rows.rows_in(BATCH_BYTES)
    for start, stop in pairwise([0, *accumulate(counts.tolist())]):
        if stop - start < short:
            yield Rows(rows.dtype, rows.row_shape, [Window(ahead, start, stop)])
        else:
            yield rows.cut(start, stop)


@dataclass(frozen=True, eq=False)
class _Repeats(Piece):
    values: Array
    bounds: Array

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def read(self, start: int, stop: int) -> Array:
        return np.repeat(self.values, np.diff(self.bounds.clip(start, stop)))


def repeated(values: Array, counts: Array) -> Rows:
    """A lazy ``np.repeat``."""
    return Rows(values.dtype, (), [_Repeats(values, np.concatenate([[0], np.cumsum(counts)]))])


@dataclass(frozen=True, eq=False)
class _Sum(Piece):
    first: Rows
    second: Rows

    def __len__(self) -> int:
        return len(self.first)

    def read(self, start: int, stop: int) -> Array:
        return np.add(self.first.read(start, stop), self.second.read(start, stop), dtype=np.int64)


def added(first: Rows, second: Rows) -> Rows:
    return Rows(np.int64, (), [_Sum(first, second)])


@dataclass(frozen=True, eq=False)
class _Ranks(Piece):
    """Row i counts the values of `ascending` that are at most ``first + i``."""

    ascending: Rows
    first: int
    count: int

    def __len__(self) -> int:
        return self.count

    def read(self, start: int, stop: int) -> Array:
        low, high = self.first + start, self.first + stop
        counts = np.zeros(stop - start, np.int64)
        skipped = self._surely_below(low)
        for values in stream(self.ascending.cut(skipped, len(self.ascending))):
            values = values.astype(np.int64, copy=False)
            below, within = np.searchsorted(values, [low, high])
            skipped += int(below)
            counts += np.bincount(values[below:within] - low, minlength=len(counts))
            if within < len(values):
                break
        counts[:1] += skipped
        return np.cumsum(counts, out=counts)

    def _surely_below(self, value: int) -> int:
        """A position that only smaller values precede, close to the last such."""
        low, high = 0, len(self.ascending)
        while high - low > SEARCHED_ROWS:
            middle = (low + high) // 2
            low, high = (middle, high) if int(self.ascending[middle]) < value else (low, middle)
        return low


def columns_of_slots(indptr: Rows, slots: int) -> Rows:
    """The column that each slot of a CSC lies in: the local ID of the edge's destination."""
    return Rows(np.int64, (), [_Ranks(indptr.cut(1, len(indptr)), 0, slots)])


def pointers_into(keys: Rows, low: int, high: int) -> Rows:
    """Where each key from `low` to `high`, inclusive, starts in the ascending `keys`."""
    return Rows(np.int64, (), [_Ranks(keys, low - 1, high - low + 1)])


@dataclass(frozen=True)
class _Shift:
    amount: int

    def __call__(self, values: Array) -> Array:
        return np.add(values, self.amount, dtype=np.int64)


def shifted(rows: Rows, amount: int) -> Rows:
    return rows.map(_Shift(int(amount)), np.int64)
