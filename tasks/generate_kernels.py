"""Synthetic graphs as pure functions of a key and a row number, so that any range can be made alone.

Before its ID is scrambled, a node has a *rank*: rank % communities is its community, and
rank // communities its place there. Early places get the most edges.
"""

import numpy as np
from numpy.typing import NDArray

from .jit import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_ROUNDS = (_FIRST, _SECOND, _GOLDEN, _FIRST)
_ROUNDS_UNDONE = tuple(np.uint64(pow(int(odd), -1, 1 << 64)) for odd in reversed(_ROUNDS))


@kernel
def _random_bits(key: np.uint64, counter: int) -> np.uint64:
    """SplitMix64. Distinct counters give distinct results."""
    bits = key + np.uint64(counter) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


@kernel
def _uniform(key: np.uint64, counter: int) -> float:
    return float(np.int64(_random_bits(key, counter) >> np.uint64(11))) * 2.0**-53


@kernel
def _skewed_rank(draw: float, community: int, nodes: int, communities: int) -> int:
    size = nodes // communities + (community < nodes % communities)
    return community + communities * int(draw * draw * size)


@kernel
def draw_edges(
    key: np.uint64,
    start: int,
    stop: int,
    nodes: tuple[int, int],
    communities: int,
    between: float,
    hub_share: float,
) -> NDArray[np.int64]:
    """The ranks of the sources (first row) and destinations (second row) of a range of edges."""
    ends = np.empty((2, stop - start), np.int64)
    for row in range(stop - start):
        counter = 6 * (start + row)
        to_hub = hub_share > 0 and _uniform(key, counter) < hub_share
        home = origin = int(_uniform(key, counter + 1) * communities)
        if _uniform(key, counter + 2) < between:
            origin = (home + 1 + int(_uniform(key, counter + 3) * (communities - 1))) % communities
        ends[0, row] = _skewed_rank(_uniform(key, counter + 4), origin, nodes[0], communities)
        ends[1, row] = 0 if to_hub else _skewed_rank(_uniform(key, counter + 5), home, nodes[1], communities)
    return ends


@kernel
def permute(values: NDArray[np.int64], key: np.uint64, count: int, inverse: bool) -> None:
    """Apply a permutation of 0 to count - 1 in place: from ranks to input IDs, or back if `inverse`."""
    bits = 1
    while 1 << bits < count:
        bits += 1
    mask, shift = np.uint64((1 << bits) - 1), np.uint64((bits + 1) // 2)
    # Every step permutes the numbers of that many bits; those that land past the count go round again.
    pending = np.empty(1024, np.int64)
    for first in range(0, len(values), len(pending)):
        left = min(len(pending), len(values) - first)
        for slot in range(left):
            pending[slot] = first + slot
        while left:
            again = 0
            for slot in range(left):
                row = pending[slot]
                value = np.uint64(values[row])
                if inverse:
                    for undo in _ROUNDS_UNDONE:
                        value = ((value ^ (value >> shift)) * undo - key) & mask
                else:
                    for odd in _ROUNDS:
                        value = (value + key) * odd & mask
                        value ^= value >> shift
                values[row] = value
                pending[again] = row
                again += values[row] >= count
            left = again


@kernel
def noise(key: np.uint64, start: int, stop: int, width: int) -> NDArray[np.float32]:
    """A range of rows of numbers between -1 and 1."""
    values = np.empty((stop - start) * width, np.float32)
    for cell in range(len(values)):
        values[cell] = 2 * _uniform(key, start * width + cell) - 1
    return values.reshape(stop - start, width)


@kernel
def spread(ids: NDArray[np.int64], key: np.uint64) -> None:
    """Replace dense IDs by non-negative ones of 63 bits, in place. Distinct IDs stay distinct."""
    mask = np.uint64((1 << 63) - 1)
    for row in range(len(ids)):
        value = (np.uint64(ids[row]) + key) * _FIRST & mask
        ids[row] = (value ^ (value >> np.uint64(31))) * _SECOND & mask
