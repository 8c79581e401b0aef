"""Counting sorts over records: rows of integers whose first column is the key."""

import numpy as np

from ..storage.rows import Array
from .jit import kernel


@kernel
def find_buckets(records: Array, firsts: Array, guide: Array, shift: int, found: Array, counts: Array) -> None:
    """Find each record's bucket, and count them. `guide` holds the bucket of every 2**shift-th key."""
    low, last = firsts[0], len(firsts) - 1
    for i in range(len(records)):
        key = np.int64(records[i, 0])
        bucket = np.uint64(guide[np.uint64(key - low) >> np.uint64(shift)])
        while bucket < np.uint64(last) and key >= firsts[bucket + np.uint64(1)]:
            bucket += np.uint64(1)
        found[i] = bucket
        counts[bucket] += 1


@kernel
def scatter(records: Array, buckets: Array, cursors: Array, out: Array) -> None:
    """Move each record to its bucket's cursor in `out`, which keeps their order within a bucket."""
    width = records.shape[1]
    for i in range(len(records)):
        slot = np.uint64(cursors[buckets[i]])
        cursors[buckets[i]] += 1
        if width == 3:  # edges; unrolled, this runs twice as fast
            out[slot, 0], out[slot, 1], out[slot, 2] = records[i, 0], records[i, 1], records[i, 2]
        else:
            for column in range(width):
                out[slot, column] = records[i, column]


@kernel
def sort_by_key(
    records: Array, extent_stops: Array, bucket_stops: Array, low: int, starts: Array, order: Array
) -> None:
    """Fill `order` with the stable order by key, and zeroed `starts` with where key low + i begins in it.

    The records are extents end to end, each sorted by bucket. Going bucket by bucket through all extents
    keeps the writes within the cache.
    """
    for i in range(len(records)):
        starts[np.uint64(records[i, 0] - low + 1)] += 1
    total = 0
    for key in range(1, len(starts)):  # starts[key + 1] is the cursor of key, and so ends as the next start
        count = starts[key]
        starts[key] = total
        total += count
    positions = np.zeros(len(extent_stops), np.int64)
    for extent in range(1, len(extent_stops)):
        positions[extent] = extent_stops[extent - 1]
    for bucket_stop in bucket_stops:
        for extent in range(len(extent_stops)):
            i, stop = positions[extent], extent_stops[extent]
            while i < stop and records[np.uint64(i), 0] < bucket_stop:
                cursor = np.uint64(records[np.uint64(i), 0] - low + 1)
                order[np.uint64(starts[cursor])] = i
                starts[cursor] += 1
                i += 1
            positions[extent] = i
