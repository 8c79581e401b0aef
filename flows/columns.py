"""The features stage: node rows by range, and edge rows routed like their edges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..storage import layout
from ..storage.arrays import StoredArray
from ..storage.errors import InputError
from ..storage.location import Location
from ..storage.rows import Rows
from ..storage.schema import DenseGraph, EdgeSet, NodeSet, TextIds
from ..storage.writer import Receipt
from ..tasks.columns import HELD_BATCHES, TypeShares, count_text, place_edge_rows, place_node_rows, place_text
from ..tasks.routing import record_dtype
from .budget import MIB, Budget, format_size, least_memory
from .numbering import BYTES_PER_NODE, Numbering, Relabel, bounds_of
from .run import Run
from .shuffle import dense_buckets, form_blocks
from .sorting import records_per_task, route_all, route_jobs
from .stitch import stitch
from .structure import counts_per_part

# A batch is held as read and as gathered, and the writer holds a few.
BATCH_COPIES = HELD_BATCHES + 3
# The chunks at both ends of a task's rows are written twice, so a task should fill several in each part.
CHUNKS_PER_PART, FEWEST_TASKS = 8, 4


def check_rows_fit(budget: Budget, graph: DenseGraph) -> None:
    """Rows are never split, so the widest one must fit a task."""
    members: list[NodeSet | EdgeSet] = [*graph.nodes, *graph.edges]
    for each in members:
        row_bytes = sum(feature.rows.row_bytes for feature in each.features)
        if row_bytes * BATCH_COPIES > budget.task_bytes:
            memory = least_memory(budget.threads, row_bytes * BATCH_COPIES) // MIB
            raise InputError(
                f"One row of the features of {each.name!r} takes {format_size(row_bytes)}, which is too much for "
                f"this budget. Raise --memory to {memory}MiB."
            )


def node_rows_per_task(budget: Budget, nodes: int, row_bytes: int, chunk_bytes_of_all_parts: int) -> int:
    """Rows pass through a task in batches, so it holds only their IDs all at once."""
    usual = budget.rows(max(BYTES_PER_NODE, row_bytes), nodes)
    filling = CHUNKS_PER_PART * chunk_bytes_of_all_parts // max(1, row_bytes)
    return max(usual, min(filling, -(-nodes // FEWEST_TASKS), budget.rows(BYTES_PER_NODE, nodes)))


def place_node_columns(run: Run, graph: DenseGraph, numbering: Numbering) -> list[StoredArray]:
    folder, batch_bytes = run.folder("node-features"), run.budget.task_bytes // BATCH_COPIES
    starts = bounds_of(numbering.counts)[:-1].reshape(numbering.counts.shape)
    all_chunks = len(starts) * numbering.generation.chunk_bytes
    jobs: list[tuple[object, ...]] = []
    receipts = []
    for type_id, nodes in enumerate(graph.nodes):
        shares = TypeShares(numbering.generation, type_id, starts[:, type_id], numbering.counts[:, type_id])
        global_ids = numbering.global_ids_of(type_id)
        columns: dict[str | int, Rows] = {number: feature.rows for number, feature in enumerate(nodes.features)}
        if isinstance(nodes.original_ids, Rows):
            columns[layout.ORIGINAL_IDS] = nodes.original_ids
        elif nodes.original_ids is not None:
            receipts += _place_text(run, nodes.original_ids, global_ids, shares, batch_bytes, folder / f"{type_id}")
        for column, values in columns.items():
            for span in values.spans(node_rows_per_task(run.budget, nodes.count, values.row_bytes, all_chunks)):
                spill = folder / f"spill-{len(jobs)}"
                jobs.append((values.cut(*span), global_ids.cut(*span), shares, column, batch_bytes, spill))
    arrays = stitch(run, receipts + run.map("node features", place_node_rows, jobs))
    run.free(folder)
    return list(arrays.values())


def _place_text(
    run: Run, text: TextIds, global_ids: Rows, shares: TypeShares, batch_bytes: int, folder: Location
) -> list[Receipt]:
    pieces = [
        (text.offsets.cut(start, stop + 1), global_ids.cut(start, stop))
        for start, stop in global_ids.spans(run.budget.rows(3 * BYTES_PER_NODE, len(global_ids)))
    ]
    counts = np.array(run.map("string IDs", count_text, [(*piece, shares) for piece in pieces]), np.int64)
    cursors, totals = np.cumsum(counts, axis=0) - counts, counts.sum(axis=0)
    jobs = [
        (TextIds(offsets, text.data), ids, shares, cursors[number], totals, batch_bytes, folder / number)
        for number, (offsets, ids) in enumerate(pieces)
    ]
    return run.map("string IDs", place_text, jobs)


@dataclass(frozen=True)
class _EdgeColumns:
    """Columns of one edge type, to be stored under `names`. The first, not stored, is the destination."""

    split: int | None
    names: list[str]
    columns: list[Rows]


def _edge_columns(graph: DenseGraph, relabel: Relabel) -> Iterator[_EdgeColumns]:
    type_ids = {edges.name: type_id for type_id, edges in enumerate(graph.edges)}
    sets: list[tuple[int | None, EdgeSet]] = [(None, edges) for edges in graph.edges]
    sets += [(number, edges) for number, split in enumerate(graph.held_out) for edges in split.edges]
    for split, edges in sets:
        destinations = relabel(edges.destinations, edges.destination_type)
        columns: dict[str | int, Rows] = {n: each.rows for n, each in enumerate(edges.features) if each.rows.row_bytes}
        if split is not None:
            columns[layout.SOURCES] = relabel(edges.sources, edges.source_type)
            columns[layout.DESTINATIONS] = destinations
            columns[layout.ORIGINAL_IDS] = Rows.arange(0, edges.count)
        if edges.original_ids is not None:
            columns[layout.ORIGINAL_IDS] = edges.original_ids
        if columns or split is not None:
            names = [layout.edge_column(type_ids[edges.name], column, split) for column in columns]
            yield _EdgeColumns(split, names, [destinations, *columns.values()])


def place_edge_columns(
    run: Run, graph: DenseGraph, numbering: Numbering
) -> tuple[list[StoredArray], Sequence[NDArray[np.int64]]]:
    """Store edge features, original edge IDs and held-out edges. Also returns each held-out set's rows per part."""
    routed, folder, part_bounds = run.folder("routed-features"), run.folder("edge-features"), numbering.part_bounds
    with numbering.relabelling(run) as relabel:
        sets = list(_edge_columns(graph, relabel))
        limits = [records_per_task(run.budget, each.columns) for each in sets]
        buckets = [
            dense_buckets(graph.num_nodes, len(each.columns[0]), limit, part_bounds, run.budget.rows(32))
            for each, limit in zip(sets, limits, strict=True)
        ]
        paged = not relabel.table.fits
        jobs = [route_jobs(each.columns, buckets[n], routed, limits[n], n, paged) for n, each in enumerate(sets)]
        runs = route_all(run, "route edge features", jobs)

    counts = [counts_per_part(runs[n], buckets[n], part_bounds) for n in range(len(sets))]
    placing = [
        (block, record_dtype(each.columns), each.names, bounds_of(counts[n]), numbering.generation)
        for n, each in enumerate(sets)
        for block in form_blocks(run, routed / f"set-{n}", buckets[n], runs[n], limits[n], run.budget.rows(32))
        if block.count
    ]
    receipts = run.map("edge features", place_edge_rows, [(*job, folder / n) for n, job in enumerate(placing)])
    run.free(routed)
    arrays = stitch(run, receipts)
    run.free(folder)
    return list(arrays.values()), [counts[n] for n, each in enumerate(sets) if each.split is not None]
