"""The worker's side of a stable out-of-core sort by integer key.

Records are a C-contiguous (n, width) array of int32 or int64, with the key in column 0. Tasks write them as
runs, sorted by bucket; ``flows.shuffle`` forms blocks of bounded size from the runs' counts; and tasks read
a block back, as one extent of each run.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..storage.arrays import altered, read_exactly
from ..storage.location import Location
from ..storage.rows import Array, as_bytes, index_dtype
from ..storage.scratch import write_whole
from .sort_kernels import find_buckets, scatter, sort_by_key


@dataclass(frozen=True)
class Buckets:
    """Consecutive key ranges: bucket i starts at ``firsts[i]``, and the last one ends before `high`."""

    firsts: NDArray[np.int64]
    high: int

    @classmethod
    def even(cls, low: int, high: int, most: int, cuts: Array | None = None) -> "Buckets":
        """At most `most` buckets, each a power of two wide, and then split further at `cuts`."""
        width = 1 << (max(1, -(-(high - low) // most)) - 1).bit_length()
        firsts = np.array(range(low, max(high, low + 1), width), np.int64)
        if cuts is not None:
            firsts = np.union1d(firsts, cuts[(cuts > low) & (cuts < high)]).astype(np.int64)
        return cls(firsts, high)

    def __len__(self) -> int:
        return len(self.firsts)

    @property
    def low(self) -> int:
        return int(self.firsts[0])

    def between(self, start: int, stop: int) -> "Buckets":
        return Buckets(self.firsts[start:stop], int(self.firsts[stop]) if stop < len(self) else self.high)

    @cached_property
    def _guide(self) -> tuple[NDArray[np.uint32], int]:
        cells = Buckets.even(self.low, self.high, 2 * len(self)).firsts
        shift = (int(cells[1]) - self.low).bit_length() - 1 if len(cells) > 1 else 63
        return (np.searchsorted(self.firsts, cells, side="right") - 1).astype(np.uint32), shift

    def find(self, records: Array) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        """The bucket of each record, and the number of records in each bucket."""
        guide, shift = self._guide
        found, counts = np.empty(len(records), np.uint32), np.zeros(len(self), np.int64)
        find_buckets(records, self.firsts, guide, shift, found, counts)
        return found, counts

    def group(self, records: Array) -> tuple[Array, NDArray[np.int64]]:
        """A copy of `records` in the stable order of their buckets; where each bucket starts, and then the total."""
        found, counts = self.find(records)
        offsets, ordered = np.concatenate([[0], np.cumsum(counts)]), np.empty_like(records)
        scatter(records, found, offsets[:-1].copy(), ordered)
        return ordered, offsets


@dataclass(frozen=True)
class SortedRun:
    chunk: Location
    dtype: str
    width: int
    group: int  # a label that stays with the records, such as their edge type
    offsets: Array  # where each bucket starts, and then the total
    sums: NDArray[np.uint32]  # the sum of all words before each offset, which checks any range of buckets


def _word_sums(records: Array, offsets: Array) -> NDArray[np.uint32]:
    """The wrapped sum of the 32-bit words before each of the ascending record `offsets`."""
    words = records.reshape(-1).view(np.uint32)
    sums = np.zeros(len(offsets), np.uint32)
    filled = np.flatnonzero(np.diff(offsets))
    if len(filled):
        starts = offsets[filled].astype(np.int64) * (len(words) // len(records))
        sums[filled + 1] = np.add.reduceat(words, starts, dtype=np.uint32)
    return np.cumsum(sums, dtype=np.uint32)


def write_run(location: Location, records: Array, buckets: Buckets, group: int = 0) -> SortedRun:
    """Store `records` sorted by bucket. This needs their size again, and 4 bytes for each."""
    ordered, offsets = buckets.group(records)
    chunk = location / write_whole(location, ordered).chunk_name(0)
    narrow_offsets = offsets.astype(index_dtype(len(records)))
    return SortedRun(chunk, records.dtype.name, records.shape[1], group, narrow_offsets, _word_sums(ordered, offsets))


@dataclass(frozen=True)
class Block:
    """All the records with keys from `low` to before `high`, or some of those of one very frequent key."""

    buckets: Buckets
    dtype: str
    width: int
    chunks: tuple[Location, ...]
    extents: NDArray[np.int64]  # per chunk: first record, records, sum of words, group
    start: int = 0  # the records in all earlier blocks
    split_key_count: int = 0  # if the key is split over several blocks: its records in all of them
    continues: bool = False  # whether an earlier block has records of the same key

    @property
    def low(self) -> int:
        return self.buckets.low

    @property
    def high(self) -> int:
        return self.buckets.high

    @property
    def count(self) -> int:
        return int(self.extents[:, 1].sum())

    def read(self) -> Array:
        """The records, unsorted. Those of one key are in the order of their runs, and as written within each."""
        records = np.empty((self.count, self.width), self.dtype)
        offsets = np.concatenate([[0], np.cumsum(self.extents[:, 1])])
        record_bytes = self.width * records.itemsize
        for chunk, first, start, stop in zip(self.chunks, self.extents[:, 0], offsets, offsets[1:], strict=False):
            read_exactly(chunk, as_bytes(records[start:stop]), int(first) * record_bytes)
        wrong = np.flatnonzero(np.diff(_word_sums(records, offsets)) != self.extents[:, 2])
        if len(wrong):
            raise altered(self.chunks[wrong[0]])
        return records

    def groups(self) -> Array:
        """The group of each record that `read` returns."""
        groups = self.extents[:, 3]
        return np.repeat(groups.astype(np.min_scalar_type(groups.max(initial=0))), self.extents[:, 1])

    def sort(self, records: Array) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        """For dense keys: the stable order of `records` by key, and where each key starts in it, then the total."""
        order = np.empty(len(records), np.uint32)
        starts = np.zeros(self.high - self.low + 1, np.int64)
        bucket_stops = np.append(self.buckets.firsts[1:], self.high)
        sort_by_key(records, np.cumsum(self.extents[:, 1]), bucket_stops, self.low, starts, order)
        return order, starts


def rebucket(block: Block, buckets: Buckets, location: Location) -> SortedRun:
    """Write a block, whose records are all of one group, as a run with finer buckets."""
    return write_run(location, block.read(), buckets, int(block.extents[0, 3]))
