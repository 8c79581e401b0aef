"""Parses slices of tables into scratch arrays. IDs and labels become codes into the task's own dictionaries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from ...storage.errors import InputError
from ...storage.inputs.keys import checked_keys
from ...storage.inputs.selection import Selection
from ...storage.inputs.tabular import Slice, SplitInQuotes, Tabular
from ...storage.inputs.values import (
    FILL_REMEDY,
    ROW_REMEDY,
    ArrowArray,
    RowFault,
    cast_exactly,
    check_index,
    numbers,
    whole_numbers,
)
from ...storage.location import Location
from ...storage.rows import Array
from ...storage.scratch import Saved, save
from .encoding import Dictionary, Encoder

BATCH_BYTES = 2 << 20  # larger batches fall out of the cache and parse no faster
CHUNK_BYTES = 8 << 20
ENCODER_SHARE = 0.7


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
    largest: int  # of an index
    dictionary: int  # of codes: its number within the task


@dataclass
class _Spool:
    """Gathers batches, so that scratch holds few and large arrays."""

    selection: Selection
    names: Iterator[Location]
    most_bytes: int
    held: list[Array] = field(default_factory=list)
    held_bytes: int = 0
    dictionary: int = -1
    chunks: list[Chunk] = field(default_factory=list)

    def add(self, values: Array, dictionary: int = -1) -> None:
        if self.held and (self.held[0].dtype, self.dictionary) != (values.dtype, dictionary):
            self.flush()
        self.held.append(values)
        self.held_bytes, self.dictionary = self.held_bytes + values.nbytes, dictionary
        if self.held_bytes >= self.most_bytes:
            self.flush()

    def flush(self) -> None:
        if self.held:
            values = self.held[0] if len(self.held) == 1 else np.concatenate(self.held)
            largest = int(values.max()) if self.selection.kind == "index" else -1
            self.chunks.append(Chunk(save(next(self.names), values), largest, self.dictionary))
            self.held, self.held_bytes = [], 0


@dataclass
class _Encoders:
    """One encoder for each space of keys in use. One that is full is saved, and another takes its place."""

    names: Iterator[Location]
    most_bytes: int
    parsed: bool = False
    shares: dict[tuple[str, bool], int] = field(default_factory=dict)
    active: dict[tuple[str, bool], tuple[int, Encoder]] = field(default_factory=dict)
    saved: dict[int, Dictionary] = field(default_factory=dict)

    def prepare(self, work: Work) -> None:
        """Share the memory among the spaces of `work`. Encoders go on from the last work if those are the same."""
        weights = {(each.space, each.defines): 8 if each.kind == "id" else 1 for each, _ in work.wanted if each.space}
        shares = {key: self.most_bytes * weight // sum(weights.values()) for key, weight in weights.items()}
        if (shares, not work.table.typed) != (self.shares, self.parsed) or any(defines for _, defines in shares):
            self.save_all()
        self.shares, self.parsed = shares, not work.table.typed

    def encode(self, selection: Selection, keys: ArrowArray) -> tuple[Array, int]:
        space = selection.space, selection.defines
        if space in self.active and not self.active[space][1].fits(keys):
            self._save(space)
        if space not in self.active:
            self.active[space] = len(self.saved) + len(self.active), Encoder.within(self.shares[space], keys)
        number, encoder = self.active[space]
        before, codes = encoder.count, encoder.encode(keys)
        if selection.defines and encoder.count - before < len(keys):
            row = int(np.argmax(codes != np.arange(before, before + len(keys))))
            raise RowFault(row, repeated_id(keys[row].as_py()))
        if selection.kind == "category" and encoder.count > selection.below:
            raise RowFault(int(np.argmax(codes >= selection.below)), too_many_labels(selection))
        return codes, number

    def save_all(self) -> None:
        for space in list(self.active):
            self._save(space)

    def _save(self, space: tuple[str, bool]) -> None:
        number, encoder = self.active.pop(space)
        self.saved[number] = Dictionary.of(next(self.names), encoder.finish(), self.parsed)


def repeated_id(key: object) -> str:
    return f"is {key!r:.80}, as in an earlier row. Give each node one row."


def too_many_labels(selection: Selection) -> str:
    return f"has more than {selection.below:,} distinct values, which is the limit. {selection.remedy}"


def _convert(selection: Selection, columns: Sequence[ArrowArray]) -> Array:
    if selection.kind == "index":
        values = check_index(whole_numbers(columns[0]), selection.below, selection.remedy, selection.lenient)
        return values.astype(np.int16 if selection.below < 1 << 15 else selection.dtype)
    values = numbers(columns, selection.row_shape, selection.fill)
    return cast_exactly(values, selection.dtype) if selection.forced else values


def _keys(selection: Selection, table: Tabular, column: int, values: ArrowArray) -> ArrowArray:
    remedy = FILL_REMEDY if selection.kind == "category" and selection.space.startswith(":") else ROW_REMEDY
    return checked_keys(values, not table.typed, table.dtype(column) is not None, selection.fill is not None, remedy)


def _stage(work: Work, encoders: _Encoders, task_bytes: int) -> list[list[Chunk]]:
    table, row = work.table, 0
    chunk_bytes = min(CHUNK_BYTES, task_bytes // 16 // len(work.wanted))
    spools = [_Spool(selection, encoders.names, chunk_bytes) for selection, _ in work.wanted]
    numeric = {column: True for _, columns in work.wanted for column in columns}
    numeric.update({columns[0]: False for selection, columns in work.wanted if selection.space})
    encoders.prepare(work)
    for batch in table.batches(work.part, numeric, min(BATCH_BYTES, task_bytes // 32)):
        for spool, (selection, columns) in zip(spools, work.wanted, strict=True):
            try:
                if selection.space:
                    spool.add(*encoders.encode(selection, _keys(selection, table, columns[0], batch[columns[0]])))
                else:
                    spool.add(_convert(selection, [batch[column] for column in columns]))
            except RowFault as fault:
                place = table.locate(work.part, row + fault.row)
                raise InputError(f"{place}: {selection.what} {fault.message}") from None
        row += len(next(iter(batch.values())))
    for spool in spools:
        spool.flush()
    return [spool.chunks for spool in spools]


def stage_slices(
    works: Sequence[Work], folder: Location, task_bytes: int
) -> tuple[list[list[list[Chunk]]], dict[int, Dictionary]]:
    """The chunks of each selection of each work, and the dictionaries that their codes refer to."""
    encoders = _Encoders((folder / number for number in count()), int(task_bytes * ENCODER_SHARE))
    staged = []
    for work in works:
        try:
            staged.append(_stage(work, encoders, task_bytes))
        except InputError:
            if work.table.may_start_in_quotes(work.part):
                raise SplitInQuotes from None
            raise
    encoders.save_all()
    return staged, encoders.saved
