"""Completes arrays that many tasks wrote by range (see ``storage.writer``)."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ..storage.arrays import StoredArray, Target
from ..storage.location import Location
from ..storage.rows import ranges
from ..storage.writer import Receipt, SplitChunk, join_fragments
from .budget import TASKS_PER_STAGE
from .run import Run

CHUNKS_PER_TASK = 24


def stitch(run: Run, receipts: Iterable[Receipt]) -> dict[Location, StoredArray]:
    """Store the chunks that lie in fragments, and return every array that was written, now whole."""
    digests: dict[Target, dict[int, int]] = defaultdict(dict)
    fragments: dict[Target, dict[int, list[tuple[int, Location, int, int, int]]]] = {}
    for receipt in receipts:
        whole = [digests[target] for target in receipt.targets]
        split = [fragments.setdefault(target, defaultdict(list)) for target in receipt.targets]
        for number, chunk, digest in receipt.chunks.tolist():
            whole[number][chunk] = digest
        for number, start, *where in receipt.fragments.tolist():
            split[number][start // receipt.targets[number].spec.chunk_rows].append((start, receipt.spill, *where))

    chunks = []
    for target, by_chunk in fragments.items():
        for chunk, pieces in by_chunk.items():
            pieces.sort(key=lambda piece: piece[0])
            first, stop = target.spec.chunk_range(chunk)
            joints = [first, *(piece[0] + piece[2] for piece in pieces)]
            assert joints == [*(piece[0] for piece in pieces), stop], f"{target.location} has a gap or overlap"
            chunks.append(SplitChunk(target, chunk, tuple(piece[1:] for piece in pieces)))

    batches = [chunks[a:b] for a, b in ranges(len(chunks), max(CHUNKS_PER_TASK, len(chunks) // TASKS_PER_STAGE))]
    for batch, joined in zip(batches, run.map("stitch", join_fragments, [(b,) for b in batches]), strict=True):
        for each, digest in zip(batch, joined.tolist(), strict=True):
            digests[each.target][each.number] = digest
    return {
        target.location: StoredArray(
            target.location, target.spec, np.array([found[n] for n in range(target.spec.chunks)], np.uint64)
        )
        for target, found in digests.items()
    }
