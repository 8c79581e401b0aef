"""Ingests graphs that are given as arrays."""

import math
from typing import Any

from ...storage.inputs.array_rows import DaskRows, ZarrRows
from ...storage.inputs.assembled import (
    ArraySource,
    arrays_of,
    largest_id,
    map_rows,
    with_checked_endpoints,
    with_counts,
)
from ...storage.location import Location
from ...storage.rows import Rows, ranges
from ...storage.schema import DenseGraph
from ...tasks.ingest.copying import copy_rows, save_chunk
from ..run import Run
from .staging import IN_PLACE_SHARE

DECODED_COPIES = 3  # a Zarr chunk is held as stored, as decoded, and as returned


def ingest_arrays(run: Run, source: ArraySource) -> DenseGraph:
    def largest(arrays: list[Rows]) -> int:
        jobs = [(rows.cut(*span),) for rows in arrays for span in rows.spans(run.budget.rows(8, len(rows)))]
        return max(run.map("read input", largest_id, jobs), default=-1)

    computed = _compute_dask_arrays(run, arrays_of(source.graph))
    graph = map_rows(source.graph, lambda rows: _without_large_chunks(run, computed.get(id(rows), rows)))
    return with_checked_endpoints(with_counts(graph, largest))


def _compute_dask_arrays(run: Run, arrays: list[Rows]) -> dict[int, Rows]:
    """By `id`, a copy of each array that is Dask's. They are computed together, so that shared work is done once."""
    lazy = [(rows, piece) for rows in arrays for piece, _, _ in rows.windows if isinstance(piece, DaskRows)]
    if not lazy:
        return {}
    from dask.base import compute

    folder = run.folder("dask")
    saving = [_saving(piece.array, folder / number, run.budget.task_bytes) for number, (_, piece) in enumerate(lazy)]
    saved = compute(*saving, num_workers=run.budget.threads)
    return {id(rows): Rows(rows.dtype, rows.row_shape, each) for (rows, _), each in zip(lazy, saved, strict=True)}


def _saving(array: Any, folder: Location, task_bytes: int) -> list[Any]:
    from dask.delayed import delayed

    if array.npartitions > array.numblocks[0]:
        whole_rows = ("auto", *[-1] * (array.ndim - 1))
        array = array.rechunk(whole_rows, block_size_limit=task_bytes // IN_PLACE_SHARE)
    # Optimising each array alone would fuse away the tasks that they share.
    chunks = zip(array.to_delayed(optimize_graph=False).flat, array.chunks[0], strict=True)
    return [
        delayed(save_chunk)(chunk, (length, *array.shape[1:]), array.dtype.name, folder / number)
        for number, (chunk, length) in enumerate(chunks)
    ]


def _without_large_chunks(run: Run, rows: Rows) -> Rows:
    """A Zarr chunk is decoded whole. Small ones are read in place; large ones are copied by tasks with the room."""
    piece = rows.windows[0].piece if rows.windows else None
    if not isinstance(piece, ZarrRows):
        return rows
    page = piece.page_rows()
    if page * (piece.array.nbytes // len(piece)) <= run.budget.task_bytes // IN_PLACE_SHARE:
        return rows
    # Rows may span many tall chunks. A task then takes only some of each chunk's rows.
    chunk_bytes = math.prod(piece.array.chunks) * rows.dtype.itemsize
    most_bytes, folder = max(run.budget.task_bytes, DECODED_COPIES * chunk_bytes), run.folder("zarr")
    jobs = [
        (rows.cut(first + start, first + stop), folder / (first + start))
        for first in range(0, len(rows), page)
        for start, stop in ranges(min(page, len(rows) - first), rows.rows_in(most_bytes // DECODED_COPIES))
    ]
    return Rows(rows.dtype, rows.row_shape, run.map("read input", copy_rows, jobs, most_bytes))
