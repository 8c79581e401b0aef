"""Makes selections readable by range: in place where the file allows it, and through scratch where not."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...storage.inputs.pieces import Traced, checked_cast, checked_index
from ...storage.inputs.selection import Selection
from ...storage.inputs.tabular import SplitInQuotes, Tabular
from ...storage.rows import Piece, Rows
from ...tasks.ingest.staging import Chunk, Work, stage_slices
from ..run import Run

MIN_SLICE_BYTES = 4 << 20
MAX_SLICE_BYTES = 256 << 20
SLICES = 32  # an input is cut into at least this many, if it is large enough
IN_PLACE_SHARE = 8  # a row group is read in place if this many fit a task

Wanted = dict[Tabular, list[tuple[Selection, tuple[int, ...]]]]
Chunks = dict[tuple[Selection, Tabular, tuple[int, ...]], list[tuple[Piece, Chunk]]]


@dataclass(frozen=True)
class Staged:
    rows: Rows
    largest: int = -1  # of an index that was parsed
    categories: tuple[str, ...] = ()


def _plan(wanted: Wanted, task_bytes: int, split_text: bool) -> list[list[Work]]:
    """The works of each task: large tables in slices, and small ones together."""
    used = {table: tuple({c: None for _, columns in each for c in columns}) for table, each in wanted.items()}
    total = sum(part.size for table in wanted for part in table.slices(used[table], 1 << 62))
    size = min(max(total // SLICES, min(MIN_SLICE_BYTES, task_bytes)), MAX_SLICE_BYTES)
    tasks: list[list[Work]] = []
    room = 0
    for table, each in wanted.items():
        light = tuple((replace(selection, parts=()), columns) for selection, columns in each)
        for part in table.slices(used[table], size if split_text or table.typed else 1 << 62):
            if part.size > room:
                tasks.append([])
                room = size
            tasks[-1].append(Work(table, part, light))
            room -= max(part.size, size // 64)
    return tasks


def _parse(run: Run, wanted: Wanted, split_text: bool = True) -> Chunks:
    tasks, folder = _plan(wanted, run.budget.task_bytes, split_text), run.folder("input")
    jobs = [(works, folder / number, run.budget.task_bytes) for number, works in enumerate(tasks)]
    try:
        results = run.map("read input", stage_slices, jobs)
    except SplitInQuotes:
        run.free(folder)
        return _parse(run, wanted, split_text=False)
    found: Chunks = defaultdict(list)
    for works, result in zip(tasks, results, strict=True):
        for work, by_selection in zip(works, result, strict=True):
            for (selection, columns), chunks in zip(wanted[work.table], by_selection, strict=True):
                first = 0
                for chunk in chunks:
                    found[selection, work.table, columns].append(
                        (Traced(chunk.values, work.table, work.part, first), chunk)
                    )
                    first += len(chunk.values)
    return found


def stage(run: Run, selections: Sequence[Selection]) -> dict[Selection, Staged]:
    """The rows of each selection. A table that must be parsed is parsed once for all of them."""
    in_place: dict[tuple[Selection, Tabular, tuple[int, ...]], list[Piece]] = {}
    wanted: Wanted = defaultdict(list)
    for selection in dict.fromkeys(selections):
        for table, columns in dict.fromkeys(selection.parts):
            pieces = table.pieces(columns, run.budget.task_bytes // IN_PLACE_SHARE, selection.fill)
            if pieces is None:
                wanted[table].append((selection, columns))
            else:
                in_place[selection, table, columns] = pieces
    parsed = _parse(run, wanted)

    staged = {}
    for selection in selections:
        keys = [(selection, *part) for part in selection.parts]
        chunks = [chunk for key in keys for _, chunk in parsed[key]]
        dtype = selection.dtype
        if selection.kind == "number" and not selection.forced:
            dtype = np.result_type(dtype, *{chunk.values.spec.dtype for chunk in chunks})
        parts = [Rows(dtype, selection.row_shape, ())]
        for key in keys:
            rows = Rows(dtype, selection.row_shape, in_place.get(key) or [piece for piece, _ in parsed[key]])
            if selection.kind == "index" and key in in_place:
                rows = checked_index(rows, selection.what, selection.below, selection.remedy)
            elif selection.kind == "number":
                rows = checked_cast(rows, selection.what, dtype, lossless=not selection.forced)
            parts.append(rows)
        staged[selection] = Staged(Rows.join(*parts), max((chunk.largest for chunk in chunks), default=-1))
    return staged
