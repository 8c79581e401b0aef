"""Lazy arrays as streams, and the lazy arrays that exports derive from a CSC."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from ..rows import Array, Piece, Rows, as_bytes

BATCH_BYTES = 2 << 20  # stays in the cache from reading to writing
SEARCHED_ROWS = 1 << 18


def stream(rows: Rows) -> Iterator[Array]:
    """All rows in order, in small batches that read no stored chunk twice."""
    return (values for _, values in rows.stream(rows.rows_in(BATCH_BYTES)))


def write_rows(file: IO[bytes], rows: Rows) -> None:
    for batch in stream(rows):
        file.write(as_bytes(batch).data)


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
