"""Parses slices of tables into scratch arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from ...storage.errors import InputError
from ...storage.inputs.selection import Selection
from ...storage.inputs.tabular import Slice, Tabular
from ...storage.inputs.values import ArrowArray, RowFault, cast_exactly, check_index, numbers, whole_numbers
from ...storage.location import Location
from ...storage.rows import Array
from ...storage.scratch import Saved, save

BATCH_BYTES = 2 << 20  # larger batches fall out of the cache and parse no faster


@dataclass(frozen=True)
class Work:
    """A slice, and the columns to take from it for each selection, which comes without its own list of tables."""

    table: Tabular
    part: Slice
    wanted: tuple[tuple[Selection, tuple[int, ...]], ...]


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of one selection."""

    values: Saved
    largest: int = -1  # of an index


@dataclass
class _Spool:
    """Gathers batches, so that scratch holds few and large arrays."""

    selection: Selection
    names: Iterator[Location]
    most_bytes: int
    held: list[Array] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)

    def add(self, values: Array) -> None:
        if self.held and self.held[0].dtype != values.dtype:
            self.flush()
        self.held.append(values)
        if sum(each.nbytes for each in self.held) >= self.most_bytes:
            self.flush()

    def flush(self) -> None:
        if self.held:
            values = self.held[0] if len(self.held) == 1 else np.concatenate(self.held)
            largest = int(values.max()) if self.selection.kind == "index" else -1
            self.chunks.append(Chunk(save(next(self.names), values), largest))
            self.held = []


def _convert(selection: Selection, columns: Sequence[ArrowArray]) -> Array:
    if selection.kind == "index":
        values = check_index(whole_numbers(columns[0]), selection.below, selection.remedy)
        return values.astype(np.min_scalar_type(selection.below) if selection.below < 1 << 16 else selection.dtype)
    values = numbers(columns, selection.row_shape, selection.fill)
    return cast_exactly(values, selection.dtype) if selection.forced else values


def stage_slices(works: Sequence[Work], folder: Location, task_bytes: int) -> list[list[list[Chunk]]]:
    """The chunks of each selection of each work."""
    names = (folder / number for number in count())
    staged = []
    for work in works:
        spools = [_Spool(selection, names, task_bytes // 16 // len(work.wanted)) for selection, _ in work.wanted]
        numeric = {column: True for _, columns in work.wanted for column in columns}
        row = 0
        for batch in work.table.batches(work.part, numeric, min(BATCH_BYTES, task_bytes // 32)):
            for spool, (selection, columns) in zip(spools, work.wanted, strict=True):
                try:
                    spool.add(_convert(selection, [batch[column] for column in columns]))
                except RowFault as fault:
                    place = work.table.locate(work.part, row + fault.row)
                    raise InputError(f"{place}: {selection.what} {fault.message}") from None
            row += len(next(iter(batch.values())))
        for spool in spools:
            spool.flush()
        staged.append([spool.chunks for spool in spools])
    return staged
