"""Sets of node IDs as bitmaps, which give the distinct values and the inverse mapping in linear time."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..storage.rows import Array, Rows
from .jit import kernel

_BATCH_WORDS = 1 << 14


@kernel
def _ones(word: np.uint64) -> np.int64:
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@kernel
def _mark(words: Array, ids: Array) -> None:
    for node in ids:
        words[np.uint64(node) >> np.uint64(6)] |= np.uint64(1) << (np.uint64(node) & np.uint64(63))


@kernel
def _count_before(words: Array, ranks: Array) -> None:
    total = np.int64(0)
    for i in range(len(words)):
        ranks[i] = total
        total += _ones(words[i])
    ranks[len(words)] = total


@kernel
def _list_members(words: Array, first_word: int, out: Array) -> None:
    found = 0
    for i in range(len(words)):
        word = words[i]
        while word:
            below = word - np.uint64(1)
            out[found] = (first_word + i) * 64 + _ones(below & ~word)
            found += 1
            word &= below


@kernel
def _rank_members(words: Array, ranks: Array, ids: Array, first: int, low: int, high: int, out: Array) -> None:
    for i in range(len(ids)):
        node = np.uint64(ids[i])
        word, bit = words[node >> np.uint64(6)], np.uint64(1) << (node & np.uint64(63))
        # Written without branches: whether a source is owned cannot be predicted.
        other = ids[i] - low if (ids[i] >= low) & (ids[i] < high) else out[i]
        rank = first + ranks[node >> np.uint64(6)] + _ones(word & (bit - np.uint64(1)))
        out[i] = rank if word & bit else other


def bitmap_bytes(num_nodes: int) -> int:
    """The memory of one `Bitmap`, with its ranks."""
    return 16 * (num_nodes // 64 + 1)


class Bitmap:
    """A set of IDs below `num_nodes`. Add to it first: its size and ranks are computed once."""

    def __init__(self, num_nodes: int, packed: Iterable[Rows] = ()) -> None:
        """The union of the `packed` sets."""
        self.words = np.zeros(num_nodes // 64 + 1, np.uint64)
        for rows in packed:
            for _, pairs in rows.stream(_BATCH_WORDS):
                self.words[pairs[:, 0].view(np.int64)] |= pairs[:, 1]

    def add(self, ids: Array) -> None:
        _mark(self.words, ids)

    def discard(self, packed: Rows) -> None:
        for _, pairs in packed.stream(_BATCH_WORDS):
            self.words[pairs[:, 0].view(np.int64)] &= ~pairs[:, 1]

    def pack(self) -> NDArray[np.uint64]:
        """The words that are not zero, each after its position: never much larger than the set or the bitmap."""
        filled = np.flatnonzero(self.words)
        return np.stack([filled.view(np.uint64), self.words[filled]], axis=1)

    @cached_property
    def _ranks(self) -> NDArray[np.int64]:
        ranks = np.empty(len(self.words) + 1, np.int64)
        _count_before(self.words, ranks)
        return ranks

    def __len__(self) -> int:
        return int(self._ranks[-1])

    def count_below(self, ids: Array) -> NDArray[np.int64]:
        """How many members are smaller than each of a few `ids`."""
        below = self.words[ids >> 6] & ((np.uint64(1) << (ids & 63).astype(np.uint64)) - np.uint64(1))
        ones = np.unpackbits(below.view(np.uint8)).reshape(-1, 64).sum(axis=1, dtype=np.int64)
        counts: NDArray[np.int64] = self._ranks[ids >> 6] + ones
        return counts

    def members(self) -> Iterator[tuple[int, NDArray[np.int64]]]:
        """The IDs in ascending batches, each with the number of IDs before it."""
        for start in range(0, len(self.words), _BATCH_WORDS):
            words = self.words[start : start + _BATCH_WORDS]
            before = int(self._ranks[start])
            ids = np.empty(int(self._ranks[start + len(words)]) - before, np.int64)
            _list_members(words, start, ids)
            yield before, ids

    def localise(self, ids: Array, first: int, owned: tuple[int, int], out: Array) -> None:
        """Give members their rank counted from `first`, and IDs in the range `owned` their place in it.

        `out` keeps its value for any other ID.
        """
        _rank_members(self.words, self._ranks, ids, first, *owned, out)
