"""Has Dask compute a lazy data frame once, into Parquet files in scratch."""

from collections.abc import Sequence
from dataclasses import replace

from ...storage.inputs.frames import LazyFrame
from ...storage.inputs.selection import Part, Selection
from ...storage.inputs.tabular import Tabular
from ...tasks.ingest.frames import write_partition
from ..run import Run


def with_frames_computed(run: Run, selections: Sequence[Selection]) -> list[Selection]:
    """The selections, with the files that a lazy frame was written to in its place."""
    used: dict[LazyFrame, set[int]] = {}
    for table, columns in (part for each in selections for part in each.parts):
        if isinstance(table, LazyFrame):
            used.setdefault(table, set()).update(columns)
    if not used:
        return list(selections)
    from dask.base import compute
    from dask.delayed import delayed

    written: dict[Tabular, Sequence[Tabular]] = {}
    for table, wanted in used.items():
        folder = run.folder("frame")
        partitions = table.frame.to_delayed()
        writes = [
            delayed(write_partition)(each, sorted(wanted), number, folder) for number, each in enumerate(partitions)
        ]
        written[table] = compute(*writes, num_workers=run.budget.threads)

    def parts(table: Tabular, columns: tuple[int, ...]) -> list[Part]:
        if not isinstance(table, LazyFrame):
            return [(table, columns)]
        places = tuple(map(sorted(used[table]).index, columns))
        return [(file, places) for file in written[table] if not file.is_empty]

    return [replace(each, parts=tuple(new for part in each.parts for new in parts(*part))) for each in selections]
