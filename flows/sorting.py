"""Sorting rows out of core."""

from collections.abc import Sequence

from ..storage.location import Location
from ..storage.rows import Rows
from ..tasks.routing import key_range, record_dtype, route, save_sorted
from ..tasks.shuffle import Buckets, SortedRun
from .budget import Budget
from .run import Run
from .shuffle import MAX_BUCKETS, form_blocks

CACHED_BYTES = 1 << 20
RouteJob = tuple[list[Rows], Buckets, Location, int, int]


def records_per_task(budget: Budget, columns: Sequence[Rows]) -> int:
    """Sorting holds the records twice, and beside them their order and one column on its way in or out."""
    return budget.rows(3 * record_dtype(columns).itemsize + 32, len(columns[0]))


def route_jobs(
    columns: Sequence[Rows], buckets: Buckets, folder: Location, most_rows: int, group: int = 0, paged: bool = False
) -> list[RouteJob]:
    """Jobs for `route`. Columns that look values up in a `paged` table are read in few, large batches."""
    batch_rows = most_rows // 2 if paged else CACHED_BYTES // max(column.row_bytes for column in columns)
    return [
        ([column.cut(start, stop) for column in columns], buckets, folder / f"{group}-{start}", group, batch_rows)
        for start, stop in columns[0].spans(most_rows)
    ]


def route_all(run: Run, stage: str, job_lists: Sequence[Sequence[RouteJob]]) -> list[list[SortedRun]]:
    """Run several lists of jobs as one stage."""
    runs = iter(run.map(stage, route, (job for jobs in job_lists for job in jobs)))
    return [[next(runs) for _ in jobs] for jobs in job_lists]


def sort_rows(run: Run, keys: Rows, columns: Sequence[Rows]) -> list[Rows]:
    """`columns` in scratch, in the stable order of their integer `keys`."""
    if not len(keys):
        return list(columns)
    packed = [keys.astype("int64"), *columns]
    most_rows, runs_folder, folder = records_per_task(run.budget, packed), run.folder("runs"), run.folder("sorted")
    lows, highs = zip(*run.map("sort", key_range, [(keys.cut(*span),) for span in keys.spans(most_rows)]), strict=True)
    buckets = Buckets.even(min(lows), max(highs) + 1, min(MAX_BUCKETS, 2 + 16 * len(keys) // most_rows))
    runs = run.map("sort", route, route_jobs(packed, buckets, runs_folder, most_rows))
    blocks = [block for block in form_blocks(run, runs_folder, buckets, runs, most_rows) if block.count]
    saved = run.map("sort", save_sorted, [(block, record_dtype(packed), folder / block.start) for block in blocks])
    run.free(runs_folder)
    return [Rows(column.dtype, column.row_shape, (each[i] for each in saved)) for i, column in enumerate(columns)]
