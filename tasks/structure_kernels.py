"""Kernels over edge records, whose columns are the destination, the source and the input edge ID."""

import numpy as np

from ..storage.rows import Array
from .jit import kernel


@kernel
def select_remote_sources(records: Array, low: int, high: int, out: Array) -> int:
    """Put the sources outside [low, high) at the start of `out`, and return how many they are."""
    found = 0
    for i in range(len(records)):
        source = records[i, 1]
        out[np.uint64(found)] = source
        found += (source < low) | (source >= high)
    return found


@kernel
def gather_edges(records: Array, order: Array, sources: Array, input_ids: Array) -> None:
    for slot in range(len(order)):
        sources[slot], input_ids[slot] = records[order[slot], 1], records[order[slot], 2]


@kernel
def gather(values: Array, order: Array, out: Array) -> None:
    """``np.take`` and ``np.bincount`` would first widen every index to 64 bits."""
    for slot in range(len(order)):
        out[slot] = values[order[slot]]


@kernel
def count_types(types: Array, counts: Array) -> None:
    for slot in range(len(types)):
        counts[types[slot]] += 1


@kernel
def group_by_type(types: Array, input_ids: Array, cursors: Array, shifts: Array, ranks: Array, grouped: Array) -> None:
    """Move each slot's input ID to its type's cursor in `grouped`, and give the slot that place plus its shift."""
    for slot in range(len(types)):
        place = cursors[types[slot]]
        cursors[types[slot]] += 1
        grouped[np.uint64(place)] = input_ids[slot]
        ranks[slot] = place + shifts[types[slot]]


@kernel
def count_degrees(starts: Array, counts: Array) -> None:
    """Count columns by the bit length of their degree."""
    for column in range(len(starts) - 1):
        degree, bits = starts[column + 1] - starts[column], 0
        while degree:
            degree >>= 1
            bits += 1
        counts[bits] += 1
