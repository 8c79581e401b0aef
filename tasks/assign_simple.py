"""Assignments that follow from a node's input ID alone, and so need no storage."""

from dataclasses import dataclass

import numpy as np

from ..storage.rows import Array, Piece
from .jit import kernel


@kernel
def _shuffle(ids: Array, count: int, half_bits: int, keys: Array) -> None:
    """Map `ids` through a seeded permutation of [0, count): a Feistel network, repeated until it lands inside."""
    half = np.uint64(half_bits)
    mask = (np.uint64(1) << half) - np.uint64(1)
    for i in range(len(ids)):
        value = np.uint64(ids[i])
        while True:
            left, right = value >> half, value & mask
            for key in keys:
                mixed = (right + key) * np.uint64(0x9E3779B97F4A7C15)
                mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
                left, right = right, left ^ ((mixed >> np.uint64(32)) & mask)
            value = (left << half) | right
            if value < np.uint64(count):
                break
        ids[i] = value


@dataclass(frozen=True)
class RandomOwners(Piece):
    """A type's nodes, shuffled and dealt out in turn from `first_part` on: random, and as even as can be."""

    count: int
    parts: int
    first_part: int
    seed: tuple[int, int]

    def __len__(self) -> int:
        return self.count

    def read(self, start: int, stop: int) -> Array:
        ids = np.arange(start, stop, dtype=np.int64)
        keys = np.random.SeedSequence(self.seed).generate_state(4, np.uint64)
        _shuffle(ids, self.count, (self.count.bit_length() + 1) // 2, keys)
        return (ids + self.first_part) % self.parts


@dataclass(frozen=True)
class RangeOwners(Piece):
    """A type's nodes in consecutive ranges of nearly equal length."""

    count: int
    parts: int

    def __len__(self) -> int:
        return self.count

    def read(self, start: int, stop: int) -> Array:
        return np.arange(start, stop, dtype=np.int64) * self.parts // self.count
