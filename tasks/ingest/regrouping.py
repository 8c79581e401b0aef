"""Moves rows of several arrays together: by a key that each row has, or by a label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from ...storage.errors import InputError
from ...storage.inputs.keys import SavedKeys, text_array
from ...storage.location import Location
from ...storage.rows import Array, Piece, Rows, groups_of
from ...storage.scratch import Saved, save
from ..shuffle import Block, Buckets, SortedRun, write_run

PADDING = 0xFF  # a byte that UTF-8 never has


@dataclass(frozen=True)
class Packing:
    """How a key and one row of each array lie in a record of the out-of-core sort."""

    word: str
    dtypes: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, word: np.dtype[Any], columns: Sequence[Rows]) -> "Packing":
        return cls(word.name, tuple(each.dtype.name for each in columns), tuple(each.row_shape for each in columns))

    @property
    def offsets(self) -> list[int]:
        sizes = (
            np.dtype(dtype).itemsize * math.prod(shape) for dtype, shape in zip(self.dtypes, self.shapes, strict=True)
        )
        return list(accumulate(sizes, initial=np.dtype(self.word).itemsize))

    @property
    def record_bytes(self) -> int:
        offsets = self.offsets
        return -(-offsets[-1] // offsets[0]) * offsets[0]

    def field(self, records: Array, number: int) -> Array:
        """A view of one array's rows."""
        start, stop = self.offsets[number : number + 2]
        return (
            records.view(np.uint8)[:, start:stop].view(self.dtypes[number]).reshape(len(records), *self.shapes[number])
        )


def write_records(
    keys: Rows, columns: Sequence[Rows], packing: Packing, buckets: Buckets, location: Location
) -> SortedRun:
    records = np.zeros((len(keys), packing.record_bytes), np.uint8).view(packing.word)
    records[:, 0] = np.asarray(keys)
    for number, column in enumerate(columns):
        if column.row_bytes:
            packing.field(records, number)[...] = np.asarray(column)
    return write_run(location, records, buckets)


def sort_block(block: Block, packing: Packing, folder: Location) -> tuple[list[Saved], Array]:
    """Each array's rows by key, and the number of rows of each key."""
    records = block.read()
    order, starts = block.sort(records)
    records = np.take(records, order, axis=0)
    return [save(folder / n, packing.field(records, n)) for n in range(len(packing.dtypes))], np.diff(starts)


def place_block(
    block: Block, packing: Packing, fills: Sequence[int], folder: Location
) -> tuple[list[Saved], int | None, int]:
    """Whether each key has a row, and each array with a row for each key.

    Then the first row that repeats a key, and the number of keys with a row. The first array holds row numbers, and
    is left out.
    """
    records = block.read()
    places, rows = records[:, 0] - block.low, packing.field(records, 0)
    present = np.zeros(block.high - block.low, bool)
    present[places] = True
    repeated = None
    if present.sum() < max(len(records), block.split_key_count):
        order, starts = block.sort(records)
        seconds = starts[:-1][np.diff(starts) > 1] + 1
        repeated = int(rows[order[seconds]].min() if len(seconds) else rows[0])
    saved = [save(folder / 0, present)]
    for number, fill in enumerate(fills, 1):
        values = np.full((len(present), *packing.shapes[number]), fill, packing.dtypes[number])
        values[places] = packing.field(records, number)
        saved.append(save(folder / number, values))
    return saved, repeated, int(present.sum())


def divide_edges(
    columns: Sequence[Rows], times: Rows | None, cutoffs: Sequence[float], folder: Location
) -> dict[int, list[Saved]]:
    """The rows of each array, by how many of the ascending `cutoffs` their time is after.

    The first two arrays are endpoints. Rows where either is negative are dropped.
    """
    labels = np.zeros(len(columns[0]), np.int32)
    if times is not None:
        values = np.asarray(times)
        if values.dtype.kind == "f":
            values = values.astype(np.float64)
            if (missing := np.isnan(values)).any():
                raise InputError(
                    f"{times.locate(int(missing.argmax()))}: the time is NaN. Fill it in, or remove the row."
                )
        for cutoff in cutoffs:
            labels += values > (cutoff if values.dtype.kind == "f" else math.floor(cutoff))
    for ends in columns[:2]:
        labels[np.asarray(ends) < 0] = len(cutoffs) + 1
    groups = {label: rows for label, rows in groups_of(labels) if label <= len(cutoffs)}
    saved: dict[int, list[Saved]] = {label: [] for label in groups}
    for number, column in enumerate(columns):
        values = np.asarray(column)
        for label, rows in groups.items():
            saved[label].append(save(folder / f"{label}-{number}", values[rows]))
    return saved


def survey_ids(places: Rows, first: int, offsets: Rows) -> tuple[bool, int]:
    """Whether `places` count up from `first`, and the length of the longest string."""
    in_order = np.array_equal(np.asarray(places), np.arange(first, first + len(places)))
    return in_order, int(np.diff(np.asarray(offsets)).max())


@dataclass(frozen=True, eq=False)
class PaddedText(Piece):
    """Strings as rows of one `width`, so that they can be moved like numbers."""

    offsets: Rows
    data: Rows
    width: int

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def read(self, start: int, stop: int) -> Array:
        offsets = self.offsets.read(start, stop + 1)
        padded = np.full((stop - start, self.width), PADDING, np.uint8)
        padded[np.arange(self.width) < np.diff(offsets)[:, None]] = self.data.read(int(offsets[0]), int(offsets[-1]))
        return padded


def unpad_text(rows: Rows, location: Location) -> SavedKeys:
    padded = np.asarray(rows)
    used = padded != PADDING
    return SavedKeys.of(location, text_array(np.append(0, np.cumsum(used.sum(axis=1))), padded[used]))
