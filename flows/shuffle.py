"""The planning side of the out-of-core sort: from the counts of runs to blocks of bounded size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..storage.location import Location
from ..storage.rows import Array
from ..tasks.shuffle import Block, Buckets, SortedRun, rebucket
from .run import Run

MAX_BUCKETS = 4096  # more would make the counting sort miss the cache at every write
BUCKET_RECORDS = 1 << 17  # a bucket of this many sorts within the cache


def dense_buckets(
    keys: int, records: int, block_records: int, cuts: Array | None = None, block_keys: int | None = None
) -> Buckets:
    """Buckets for `records` with keys from 0 to before `keys`, none wider than a block.

    Unless `block_keys` is given, a block spans at most as many keys as it holds records.
    """
    by_records = min(MAX_BUCKETS, 1 + 2 * records // max(1, min(BUCKET_RECORDS, block_records // 4)))
    return Buckets.even(0, keys, max(by_records, 2 * keys // (block_keys or block_records) + 1), cuts)


@dataclass(frozen=True)
class _Level:
    """Runs that share their buckets."""

    buckets: Buckets
    runs: Sequence[SortedRun]
    offsets: Array  # (runs, buckets + 1)
    sums: Array

    @classmethod
    def of(cls, buckets: Buckets, runs: Sequence[SortedRun]) -> "_Level":
        shape = (len(runs), len(buckets) + 1)
        offsets = np.array([run.offsets for run in runs]).reshape(shape)
        return cls(buckets, runs, offsets, np.array([run.sums for run in runs], np.uint32).reshape(shape))

    def block(self, start: int, stop: int) -> Block:
        counts = self.offsets[:, stop] - self.offsets[:, start]
        used = np.flatnonzero(counts)
        runs = [self.runs[number] for number in used.tolist()]
        sums = self.sums[used, stop] - self.sums[used, start]
        columns = [self.offsets[used, start], counts[used], sums, [run.group for run in runs]]
        dtype, width = (self.runs[0].dtype, self.runs[0].width) if self.runs else ("int32", 1)
        extents = np.array(columns, np.int64).T
        return Block(self.buckets.between(start, stop), dtype, width, tuple(run.chunk for run in runs), extents)

    def blocks(self, most_records: int, most_keys: int | None) -> Iterator[Block]:
        """Consecutive buckets, as many as the limits allow and at least one."""
        totals = self.offsets.sum(axis=0, dtype=np.int64)
        start = 0
        while start < len(self.buckets):
            stop = int(np.searchsorted(totals, totals[start] + most_records, side="right")) - 1
            if most_keys is not None and (high := int(self.buckets.firsts[start]) + most_keys) < self.buckets.high:
                stop = min(stop, int(np.searchsorted(self.buckets.firsts, high, side="right")) - 1)
            stop = max(stop, start + 1)
            yield self.block(start, stop)
            start = stop


def _by_extents(block: Block, most_records: int) -> Iterator[Block]:
    """Split a block into consecutive extents of one group each."""
    first = held = 0
    groups = block.extents[:, 3].tolist()
    for number, count in enumerate(block.extents[:, 1].tolist()):
        if number > first and (held + count > most_records or groups[number] != groups[first]):
            yield replace(block, chunks=block.chunks[first:number], extents=block.extents[first:number])
            first, held = number, 0
        held += count
    yield replace(block, chunks=block.chunks[first:], extents=block.extents[first:])


def form_blocks(
    run: Run,
    folder: Location,
    buckets: Buckets,
    runs: Sequence[SortedRun],
    most_records: int,
    most_keys: int | None = None,
) -> list[Block]:
    """Blocks that cover every key in order, each with at most `most_records`, which no run may exceed.

    A bucket that is too full is sorted again into finer ones, under `folder`, until it fits or holds one key.
    The records of such a key are split in the order of their runs.
    """
    blocks = list(_Level.of(buckets, runs).blocks(most_records, most_keys))
    depth = 0
    while crowded := [i for i, b in enumerate(blocks) if b.count > most_records and b.high - b.low > 1]:
        depth += 1
        finer = {i: Buckets.even(blocks[i].low, blocks[i].high, MAX_BUCKETS) for i in crowded}
        pieces = [(i, piece) for i in crowded for piece in _by_extents(blocks[i], most_records)]
        jobs = [(piece, finer[i], folder / f"finer-{depth}-{n}") for n, (i, piece) in enumerate(pieces)]
        finer_runs: dict[int, list[SortedRun]] = {i: [] for i in crowded}
        for (i, _), written in zip(pieces, run.map("split hubs", rebucket, jobs), strict=True):
            finer_runs[i].append(written)
        for i in reversed(crowded):
            blocks[i : i + 1] = _Level.of(finer[i], finer_runs[i]).blocks(most_records, most_keys)

    placed, start = [], 0
    for block in blocks:
        split = block.count > most_records
        for number, piece in enumerate(_by_extents(block, most_records) if split else [block]):
            placed.append(replace(piece, start=start, split_key_count=block.count * split, continues=number > 0))
            start += piece.count
    return placed
