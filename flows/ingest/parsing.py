"""Plans the tasks that parse tables, and collects what they staged."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...storage.inputs.pieces import Traced
from ...storage.inputs.selection import Selection
from ...storage.inputs.tabular import SplitInQuotes, Tabular
from ...tasks.ingest.encoding import Dictionary
from ...tasks.ingest.staging import Chunk, Work, stage_slices
from ..budget import TABLE_SHARE, TASK_SHARE, Budget
from ..run import Run

MIN_TASK_INPUT = 4 << 20
MAX_TASK_INPUT = 256 << 20
TASKS = 32  # for an input that is large enough
# Each task's dictionary must be merged with the others, so tasks that encode IDs are few and large.
ENCODING_TASKS_PER_THREAD = 2
MAX_ENCODING_TASK_INPUT = 1 << 30
SLICES_PER_TASK = 4

Key = tuple[Selection, Tabular, tuple[int, ...]]
Wanted = Mapping[Tabular, Sequence[tuple[Selection, tuple[int, ...]]]]


@dataclass(frozen=True)
class Parsed:
    piece: Traced
    chunk: Chunk
    dictionary: Dictionary | None


def _task_input(total: int, budget: Budget, encodes: bool) -> int:
    """How many bytes of input one task should take."""
    least = min(MIN_TASK_INPUT, budget.task_bytes)
    if not encodes:
        return min(max(total // TASKS, least), MAX_TASK_INPUT)
    # A plan may depend on the sizes in a budget only, but those tell how many threads share it.
    threads = max(1, round(budget.table_bytes / TABLE_SHARE * TASK_SHARE / budget.task_bytes))
    return min(max(total // (ENCODING_TASKS_PER_THREAD * threads), least), MAX_ENCODING_TASK_INPUT)


def _plan(wanted: Wanted, spaces: Mapping[Selection, str], budget: Budget, split_text: bool) -> list[list[Work]]:
    """The works of each task: large tables in slices, and small ones together."""
    used = {table: tuple({c: None for _, columns in each for c in columns}) for table, each in wanted.items()}
    total = sum(part.size for table in wanted for part in table.slices(used[table], 1 << 62))
    encodes = any(selection.kind == "id" for each in wanted.values() for selection, _ in each)
    size = _task_input(total, budget, encodes)
    tasks: dict[int, list[Work]] = defaultdict(list)
    done = 0
    for table, each in wanted.items():
        light = tuple((replace(one, parts=(), space=spaces.get(one, "")), columns) for one, columns in each)
        slice_bytes = size // (SLICES_PER_TASK if encodes else 1) if split_text or table.typed else 1 << 62
        for part in table.slices(used[table], slice_bytes):
            weight = max(part.size, MIN_TASK_INPUT // 256)  # opening a file takes time too
            tasks[(done + weight // 2) // size].append(Work(table, part, light))
            done += weight
    return list(tasks.values())


def parse(
    run: Run, wanted: Wanted, spaces: Mapping[Selection, str], split_text: bool = True
) -> dict[Key, list[Parsed]]:
    """The staged chunks of each wanted part of a selection, in row order."""
    tasks, folder = _plan(wanted, spaces, run.budget, split_text), run.folder("input")
    jobs = [(works, folder / number, run.budget.task_bytes) for number, works in enumerate(tasks)]
    try:
        results = run.map("read input", stage_slices, jobs)
    except SplitInQuotes:
        return parse(run, wanted, spaces, split_text=False)
    found: dict[Key, list[Parsed]] = defaultdict(list)
    for works, (by_work, dictionaries) in zip(tasks, results, strict=True):
        for work, by_selection in zip(works, by_work, strict=True):
            for (selection, columns), chunks in zip(wanted[work.table], by_selection, strict=True):
                first = 0
                for chunk in chunks:
                    piece = Traced(chunk.values, work.table.locator(), work.part, first)
                    found[selection, work.table, columns].append(
                        Parsed(piece, chunk, dictionaries.get(chunk.dictionary))
                    )
                    first += len(piece)
    return found
