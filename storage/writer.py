"""Lets tasks write any row ranges of shared arrays while each chunk still has exactly one writer.

A task stores the chunks that its range covers whole. What is left at either end goes to its own spill
file as fragments, and `join_fragments` later makes those into the remaining chunks.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from .arrays import Target, altered, digest, read_exactly
from .location import Location
from .rows import Array, as_bytes, ranges

# Rows that wait for the rest of their chunk are spilled once a task holds this much of them, by default.
HELD_BYTES = 12 << 20


@dataclass(frozen=True)
class Receipt:
    """What one task wrote. Entries name their array by its position in `targets`."""

    spill: Location
    targets: tuple[Target, ...]
    chunks: NDArray[np.uint64]  # target, chunk, digest
    fragments: NDArray[np.uint64]  # target, first row, rows, offset in the spill file, digest


@dataclass
class _Held:
    start: int
    stop: int
    pieces: list[NDArray[np.uint8]] = field(default_factory=list)


class RangeWriter:
    def __init__(self, spill: Location, files: ExitStack, most_held: int) -> None:
        self._spill, self._files, self._most_held = spill, files, most_held
        self._spill_file: BinaryIO | None = None
        self._spilled_bytes = self._held_bytes = 0
        self._numbers: dict[Target, int] = {}
        self._held: dict[int, _Held] = {}
        self._chunks: list[tuple[int, int, int]] = []
        self._fragments: list[tuple[int, int, int, int, int]] = []

    def write(self, target: Target, start: int, values: Array) -> None:
        """Write `values` from row `start` on. Writes that continue one another share chunks."""
        spec = target.spec
        start = int(start)
        stop = start + len(values)
        assert 0 <= start <= stop <= spec.shape[0] and values.shape[1:] == spec.shape[1:]
        if not values.size:
            return
        number = self._numbers.setdefault(target, len(self._numbers))
        if number in self._held and self._held[number].stop != start:
            self._spill_held(number)
        data = as_bytes(values.astype(spec.dtype, copy=False))
        while start < stop:
            chunk = start // spec.chunk_rows
            chunk_start, chunk_stop = spec.chunk_range(chunk)
            end = min(stop, chunk_stop)
            piece, data = data[: (end - start) * spec.row_bytes], data[(end - start) * spec.row_bytes :]
            held = self._held.setdefault(number, _Held(start, start))
            held.stop = end
            held.pieces.append(piece if end == chunk_stop else piece.copy())
            self._held_bytes += len(piece)
            if (held.start, end) == (chunk_start, chunk_stop):
                self._chunks.append((number, chunk, target.write_chunk(chunk, self._release(number))))
            elif end == chunk_stop:
                self._spill_held(number)
            start = end
        if self._held_bytes > self._most_held:
            self._spill_all()

    def receipt(self) -> Receipt:
        """Finish, and say what was written."""
        self._spill_all()
        chunks = np.array(self._chunks, np.uint64).reshape(-1, 3)
        fragments = np.array(self._fragments, np.uint64).reshape(-1, 5)
        return Receipt(self._spill, tuple(self._numbers), chunks, fragments)

    def _release(self, number: int) -> NDArray[np.uint8]:
        pieces = self._held.pop(number).pieces
        data = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        self._held_bytes -= len(data)
        return data

    def _spill_held(self, number: int) -> None:
        held = self._held[number]
        data = self._release(number)
        if self._spill_file is None:
            self._spill_file = self._files.enter_context(self._spill.create())
        self._spill_file.write(data.data)
        self._fragments.append((number, held.start, held.stop - held.start, self._spilled_bytes, digest(data)))
        self._spilled_bytes += len(data)

    def _spill_all(self) -> None:
        for number in list(self._held):
            self._spill_held(number)


@contextmanager
def range_writer(spill: Location, most_held: int = HELD_BYTES) -> Iterator[RangeWriter]:
    """A writer for one task, which returns ``writer.receipt()`` from inside the block."""
    with ExitStack() as files:
        yield RangeWriter(spill, files, most_held)


_Wanted = tuple[int, int, NDArray[np.uint8]]  # a fragment's offset and digest, and its place in a chunk


@dataclass(frozen=True)
class SplitChunk:
    """A chunk that lies in spill files, as fragments in row order."""

    target: Target
    number: int
    fragments: tuple[tuple[Location, int, int, int], ...]  # spill file, rows, offset, digest


def join_fragments(chunks: Sequence[SplitChunk]) -> NDArray[np.uint64]:
    """Store each chunk, and return their digests."""
    digests = []
    largest = max(chunk.target.spec.chunk_bytes for chunk in chunks)
    for start, stop in ranges(len(chunks), HELD_BYTES // largest):
        contents = [np.zeros(chunk.target.spec.chunk_bytes, np.uint8) for chunk in chunks[start:stop]]
        wanted: dict[Location, list[_Wanted]] = defaultdict(list)
        for chunk, content in zip(chunks[start:stop], contents, strict=True):
            filled = 0
            for spill, rows, offset, expected in chunk.fragments:
                size = rows * chunk.target.spec.row_bytes
                wanted[spill].append((offset, expected, content[filled : filled + size]))
                filled += size
        for spill, fragments in wanted.items():
            _read_fragments(spill, sorted(fragments, key=lambda fragment: fragment[0]))
        digests += [c.target.write_chunk(c.number, data) for c, data in zip(chunks[start:stop], contents, strict=True)]
    return np.array(digests, np.uint64)


def _read_fragments(spill: Location, fragments: Sequence[_Wanted]) -> None:
    """Neighbouring parts' fragments lie end to end, and are read at once."""
    ends = [offset + len(place) for offset, _, place in fragments]
    firsts = [i for i, (offset, *_) in enumerate(fragments) if i == 0 or offset != ends[i - 1]]
    for first, stop in pairwise([*firsts, len(fragments)]):
        base = fragments[first][0]
        data = read_exactly(spill, np.empty(ends[stop - 1] - base, np.uint8), base)
        for offset, expected, place in fragments[first:stop]:
            place[:] = data[offset - base : offset - base + len(place)]
            if digest(place) != expected:
                raise altered(spill)
