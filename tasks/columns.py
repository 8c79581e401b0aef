"""Moves features and original IDs into the parts that own their rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..storage import layout
from ..storage.arrays import Target
from ..storage.location import Location
from ..storage.rows import Array, Rows, groups_of
from ..storage.schema import TextIds
from ..storage.writer import Receipt, range_writer
from .routing import unpack
from .shuffle import Block

# Small batches stay in the cache; with many parts they grow, so that each part gets a fair piece of each.
BATCH_BYTES, BATCH_BYTES_PER_PART = 2 << 20, 64 << 10
# Rows are written once if the writer has room for a chunk of every part, and twice otherwise.
HELD_BATCHES = 3


@dataclass(frozen=True)
class TypeShares:
    """How the nodes of one type are shared out among the parts."""

    generation: layout.Generation
    type_id: int
    starts: NDArray[np.int64]  # the first global ID in each part
    counts: NDArray[np.int64]

    def split(self, global_ids: Array) -> Iterator[tuple[int, int, Array]]:
        """For consecutive input IDs: each part that owns some, the row there of the first, and their positions."""
        for part, positions in groups_of(np.searchsorted(self.starts + self.counts, global_ids, side="right")):
            yield part, int(global_ids[positions[0]] - self.starts[part]), positions

    def target(self, part: int, column: str | int, dtype: Any, shape: tuple[Any, ...]) -> Target:
        return self.generation.target(part, layout.node_column(self.type_id, column), dtype, shape)


def place_node_rows(
    values: Rows, global_ids: Rows, shares: TypeShares, column: str | int, most_bytes: int, spill: Location
) -> Receipt:
    """Nodes keep their input order within a part, so a range of input rows is a range of rows in each part."""
    ids = np.asarray(global_ids)
    target = cache(lambda part: shares.target(part, column, values.dtype, (shares.counts[part], *values.row_shape)))
    batch_bytes = min(most_bytes, max(BATCH_BYTES, BATCH_BYTES_PER_PART * len(shares.counts)))
    with range_writer(spill, HELD_BATCHES * most_bytes) as writer:
        for start, batch in values.stream(values.rows_in(batch_bytes)):
            for part, row, positions in shares.split(ids[start : start + len(batch)]):
                writer.write(target(part), row, np.take(batch, positions, axis=0))
        return writer.receipt()


def count_text(offsets: Rows, global_ids: Rows, shares: TypeShares) -> NDArray[np.int64]:
    """How many bytes of these strings go to each part."""
    lengths, counts = np.diff(np.asarray(offsets)), np.zeros(len(shares.counts), np.int64)
    for part, _, positions in shares.split(np.asarray(global_ids)):
        counts[part] = lengths[positions].sum()
    return counts


def place_text(
    text: TextIds, global_ids: Rows, shares: TypeShares, cursors: Array, totals: Array, most_bytes: int, spill: Location
) -> Receipt:
    """Write a range of string IDs, going on in each part from the byte in `cursors`, of `totals`."""
    import pyarrow as pa

    offsets, ids, cursors = np.asarray(text.offsets), np.asarray(global_ids), cursors.copy()
    start = 0
    with range_writer(spill) as writer:
        while start < len(ids):
            stop = max(start + 1, int(np.searchsorted(offsets, offsets[start] + most_bytes, side="right")) - 1)
            ends = offsets[start : stop + 1] - offsets[start]
            data = text.data.read(int(offsets[start]), int(offsets[stop]))
            strings = pa.Array.from_buffers(pa.large_binary(), stop - start, [None, *map(pa.py_buffer, (ends, data))])
            for part, row, positions in shares.split(ids[start:stop]):
                _, taken_ends, taken_data = strings.take(positions).buffers()
                ends = np.frombuffer(taken_ends, np.int64, len(positions) + 1)
                first = int(row > 0)  # the offset before a part's first string is written only once
                ends_target = shares.target(part, layout.TEXT_OFFSETS, np.int64, (shares.counts[part] + 1,))
                writer.write(ends_target, row + first, ends[first:] + cursors[part])
                data_target = shares.target(part, layout.TEXT_DATA, np.uint8, (totals[part],))
                writer.write(data_target, cursors[part], np.frombuffer(taken_data or b"", np.uint8, ends[-1]))
                cursors[part] += ends[-1]
            start = stop
        return writer.receipt()


def place_edge_rows(
    block: Block,
    fields: np.dtype[Any],
    names: Sequence[str],
    bounds: Array,
    generation: layout.Generation,
    spill: Location,
) -> Receipt:
    """Sort a block of one type's edge rows by destination. Part i has the rows from ``bounds[i]`` of that order."""
    records = block.read()
    columns = unpack(np.take(records, block.sort(records)[0], axis=0), fields)[1:]
    del records
    start, stop = block.start, block.start + block.count
    with range_writer(spill) as writer:
        for part in np.flatnonzero((bounds[:-1] < stop) & (bounds[1:] > start)).tolist():
            low, high = bounds[part : part + 2].tolist()
            for name, column in zip(names, columns, strict=True):
                target = generation.target(part, name, column.dtype, (high - low, *column.shape[1:]))
                writer.write(target, max(0, start - low), column[max(0, low - start) : high - start])
        return writer.receipt()
