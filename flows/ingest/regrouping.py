"""Reorders the rows of several arrays together, out of core."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...storage.errors import InputError
from ...storage.inputs.keys import joined_keys
from ...storage.location import Location
from ...storage.rows import Piece, Rows, index_dtype
from ...storage.schema import EdgeSet, TextIds
from ...tasks.ingest import regrouping as tasks
from ...tasks.ingest.regrouping import Packing
from ...tasks.shuffle import Block
from ..run import Run
from ..shuffle import dense_buckets, form_blocks

COPIES = 4  # of a record, while it is read, packed and sorted
ROW_BYTES = 24  # for its bucket, its place in the order, and the like


def _like(columns: Sequence[Rows], pieces: Sequence[Sequence[Piece]]) -> list[Rows]:
    """Arrays like `columns`, from the pieces that each task saved of all of them."""
    return [Rows(each.dtype, each.row_shape, [saved[n] for saved in pieces]) for n, each in enumerate(columns)]


def _blocks(run: Run, keys: Rows, count: int, columns: Sequence[Rows], folder: Location) -> tuple[Packing, list[Block]]:
    packing = Packing.of(index_dtype(count), columns)
    most = run.budget.rows(COPIES * packing.record_bytes + ROW_BYTES, len(keys))
    buckets = dense_buckets(count, len(keys), most)
    jobs = [
        (keys.cut(*span), [each.cut(*span) for each in columns], packing, buckets, folder / number)
        for number, span in enumerate(keys.spans(most))
    ]
    return packing, form_blocks(run, folder, buckets, run.map("sort rows", tasks.write_records, jobs), most, most)


def group_rows(run: Run, keys: Rows, count: int, columns: Sequence[Rows]) -> list[list[Rows]]:
    """For each key from 0 to before `count`, the rows of each array that have it, in their order."""
    if count <= 1 or not len(keys):
        return [list(columns)] * count
    runs, folder = run.folder("runs"), run.folder("grouped")
    packing, blocks = _blocks(run, keys, count, columns, runs)
    results = run.map("group rows", tasks.sort_block, [(block, packing, folder / n) for n, block in enumerate(blocks)])
    run.free(runs)
    sizes = np.zeros(count + 1, np.int64)
    for block, (_, counts) in zip(blocks, results, strict=True):
        sizes[block.low + 1 : block.high + 1] += counts
    ordered, starts = _like(columns, [saved for saved, _ in results]), np.cumsum(sizes).tolist()
    return [[each.cut(start, stop) for each in ordered] for start, stop in pairwise(starts)]


def place_rows(run: Run, places: Rows, count: int, columns: Sequence[Rows]) -> tuple[Rows, list[Rows]]:
    """Whether each of `count` nodes is among `places`, and the arrays with each row at its place.

    Other rows hold -1 in a signed integer with no further axis, as a label has, and otherwise 0.
    """
    if not count:
        return Rows(bool, (), ()), list(columns)
    runs, folder = run.folder("runs"), run.folder("placed")
    packing, blocks = _blocks(run, places, count, [Rows.arange(0, len(places)), *columns], runs)
    fills = [-1 if each.dtype.kind == "i" and not each.row_shape else 0 for each in columns]
    jobs = [(block, packing, fills, folder / n) for n, block in enumerate(blocks) if not block.continues]
    results = run.map("join rows", tasks.place_block, jobs)
    run.free(runs)
    repeats = [row for _, row, _ in results if row is not None]
    if repeats and not columns and sum(keys for _, _, keys in results) <= 2 < len(places) >= count - 2:
        raise InputError(
            f"{places.locate(min(repeats))}: the mask repeats one or two values, as flags for every node would. "
            "List the IDs of the nodes that are in it."
        )
    if repeats and columns:
        raise InputError(
            f"{places.locate(min(repeats))}: the node ID is that of an earlier row. Give each node one row."
        )
    present, *placed = _like([Rows(bool, (), ()), *columns], [saved for saved, _, _ in results])
    return present, placed


def place_ids(run: Run, places: Rows, ids: Rows | TextIds) -> Rows | TextIds:
    """Original IDs, each at its place. Every place must occur once."""
    spans = places.spans(run.budget.rows(2 * ROW_BYTES))
    offsets = ids.offsets if isinstance(ids, TextIds) else Rows.full(len(places) + 1, 0)
    surveys = run.map("check IDs", tasks.survey_ids, [(places.cut(a, b), a, offsets.cut(a, b + 1)) for a, b in spans])
    if all(in_order for in_order, _ in surveys):
        return ids
    if isinstance(ids, Rows):
        return place_rows(run, places, len(places), [ids])[1][0]
    width = max(longest for _, longest in surveys)
    folder, most = run.folder("ids"), run.budget.rows(COPIES * width + ROW_BYTES)
    pieces = [tasks.PaddedText(offsets.cut(a, b + 1), ids.data, width) for a, b in places.spans(most)]
    (padded,) = place_rows(run, places, len(places), [Rows(np.uint8, (width,), pieces)])[1]
    jobs = [(padded.cut(*span), folder / number) for number, span in enumerate(padded.spans(most))]
    return joined_keys("text", run.map("unpad IDs", tasks.unpad_text, jobs))


def divide_edges(run: Run, edges: Sequence[tuple[EdgeSet, Rows | None, Sequence[float]]]) -> list[list[EdgeSet]]:
    """For each set with its times and ascending cut-offs: its edges up to the first cut-off, then after each.

    Edges with an unknown endpoint are dropped. The others keep their row number as their original ID.
    """
    folder, jobs, owners, arrays = run.folder("divided"), [], [], []  # type: ignore[var-annotated]
    for number, (each, times, cutoffs) in enumerate(edges):
        columns = [each.sources, each.destinations, Rows.arange(0, each.count), *(one.rows for one in each.features)]
        arrays.append(columns)
        for span in each.sources.spans(run.budget.rows(3 * max(one.row_bytes for one in columns) + 2 * ROW_BYTES)):
            cut_times = None if times is None else times.cut(*span)
            jobs.append(([one.cut(*span) for one in columns], cut_times, cutoffs, folder / len(jobs)))
            owners.append(number)
    pieces = defaultdict(list)
    for number, result in zip(owners, run.map("divide edges", tasks.divide_edges, jobs), strict=True):
        for label, saved in result.items():
            pieces[number, label].append(saved)
    return [
        [_with_columns(each, _like(arrays[number], pieces[number, label])) for label in range(len(cutoffs) + 1)]
        for number, (each, _, cutoffs) in enumerate(edges)
    ]


def _with_columns(edges: EdgeSet, columns: Sequence[Rows]) -> EdgeSet:
    sources, destinations, rows, *values = columns
    features = tuple(replace(each, rows=one) for each, one in zip(edges.features, values, strict=True))
    original_ids = None if len(rows) == edges.count else rows
    return replace(edges, sources=sources, destinations=destinations, features=features, original_ids=original_ids)


def dropped_note(before: int, after: int, split: str | None = None) -> tuple[str, ...]:
    edges = "edges" if split is None else f"edges of the split {split!r}"
    return (f"Dropped {before - after:,} of {before:,} {edges}, for an unknown endpoint.",) * (after < before)
