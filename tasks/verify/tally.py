"""Compares two streams of keyed rows, in any order and in constant memory, by adding up their hashes.

Equal sums of 64-bit hashes mean equal rows, but for a chance of about 2**-64. A second sum, weighted by the
key, tells which row differs when only one of its bucket does.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from ...storage.rows import Array, as_bytes

BUCKETS = 64
LARGEST_KEY = 1 << 44
Hashes = NDArray[np.uint64]
# What is compared: the kind of row, the name of its type, and its aspect, such as a feature.
Subject = tuple[str, str, str]


def combine(*columns: Array) -> Hashes:
    """A hash of each row of integer `columns`."""
    state = np.full(len(columns[0]), 0x9E3779B97F4A7C15, np.uint64)
    for column in columns:
        state += column.view(np.uint64) if column.dtype == np.int64 else column.astype(np.uint64, copy=False)
        state *= np.uint64(0xBF58476D1CE4E5B9)
        state ^= state >> np.uint64(29)
        state *= np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(32)
    return state


@lru_cache(maxsize=16)
def _multipliers(count: int) -> Hashes:
    return combine(np.arange(count, dtype=np.int64)) | np.uint64(1)


def hash_rows(values: Array) -> Hashes:
    """A hash of the bytes of each row, or of each string."""
    if values.dtype == object:
        return np.fromiter((xxh3_64_intdigest(text.encode()) for text in values), np.uint64, len(values))
    row_bytes = values.nbytes // max(1, len(values))
    width = next(width for width in (4, 2, 1) if row_bytes % width == 0)
    words = as_bytes(values).view(f"u{width}").reshape(len(values), row_bytes // width)
    hashes: Hashes = np.einsum("ij,j->i", words, _multipliers(words.shape[1]), dtype=np.uint64)
    return hashes


class Tally:
    def __init__(self, others: Iterable[dict[Subject, Hashes]] = ()) -> None:
        self.sums: dict[Subject, Hashes] = {}
        for subject, sums in (item for other in others for item in other.items()):
            self._of(subject)[:] += sums

    def add(self, subject: Subject, keys: Array, *columns: Array) -> None:
        keys = keys.astype(np.int64, copy=False)
        hashes, buckets, sums = combine(keys, *columns), keys & (BUCKETS - 1), self._of(subject)
        np.add.at(sums[0], buckets, hashes)
        np.add.at(sums[1], buckets, hashes * keys.view(np.uint64))

    def differences(self, other: "Tally") -> dict[Subject, int | None]:
        """Each subject whose rows differ, with the key of one such row, or None if they are too many to tell."""
        found = {}
        for subject in sorted(self.sums.keys() | other.sums.keys()):
            plain, weighted = (self._of(subject) - other._of(subject)).tolist()
            if any(plain) or any(weighted):
                keys = map(_lone_key, range(BUCKETS), plain, weighted)
                found[subject] = min((key for key in keys if key is not None), default=None)
        return found

    def _of(self, subject: Subject) -> Hashes:
        return self.sums.setdefault(subject, np.zeros((2, BUCKETS), np.uint64))


def _lone_key(bucket: int, plain: int, weighted: int) -> int | None:
    """The solution of plain * key = weighted (mod 2**64), if it is a plausible key of this bucket."""
    if not plain:
        return None
    power = plain & -plain
    modulus = (1 << 64) // power
    key = weighted // power * pow(plain // power, -1, modulus) % modulus
    return key if key < LARGEST_KEY and key % BUCKETS == bucket else None
