"""Ingests METIS graph files and WebGraph's adjacency text."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np

from ...storage.errors import InputError
from ...storage.inputs.adjacency import AdjacencySource
from ...storage.rows import Rows, index_dtype, ranges
from ...storage.schema import DenseGraph, Feature
from ...tasks.ingest import adjacency
from ..budget import TASKS_PER_STAGE
from ..run import Run

SLICE_BYTES = 8 << 20


def _slices(source: AdjacencySource, task_bytes: int) -> list[tuple[int, int | None]]:
    first = source.text.start
    if not source.text.stream.can_seek:
        return [(first, None)]
    size = max(min(SLICE_BYTES, task_bytes), source.size // TASKS_PER_STAGE)
    return [(first + start, first + stop) for start, stop in ranges(source.size - first, size)]


def _check_counts(source: AdjacencySource, scanned: Sequence[adjacency.Scanned], edges: int) -> None:
    location, nodes = source.text.stream.location, source.text.form.nodes
    firsts = [0, *accumulate(each.lines for each in scanned)]
    filled = [first + each.filled_lines for first, each in zip(firsts, scanned, strict=False) if each.filled_lines]
    needed = max(filled, default=0)
    if not needed <= nodes <= firsts[-1]:
        raise InputError(
            f"{location} declares {nodes:,} nodes, but has lines for {needed if needed > nodes else firsts[-1]:,}. "
            "Give each node one line, which is blank only if it has no neighbours; if the file is cut off, copy it "
            "again. If this is an edge list, add --input-format edges."
        )
    if source.edge_count not in (None, edges):
        raise InputError(
            f"{location} declares {(source.edge_count or 0) // 2:,} edges, but its lines list {edges:,} neighbours, "
            "not twice as many. Correct the count, and list each edge at both of its nodes."
        )


def ingest_adjacency(run: Run, source: AdjacencySource) -> DenseGraph:
    folder, budget = run.folder("input"), run.budget.task_bytes
    jobs = [(source.text, *span, folder / span[0], min(budget // 8, 32 << 20)) for span in _slices(source, budget)]
    scanned = run.map("read input", adjacency.scan_slice, jobs)
    (nodes,), (edges,) = source.graph.nodes, source.graph.edges
    dtype = index_dtype(nodes.count)

    def column(row: int, like: Rows) -> Rows:
        return Rows(like.dtype, like.row_shape, (saved for each in scanned for saved in each.columns[row]))

    def filled(features: Sequence[Feature], **rows: int) -> tuple[Feature, ...]:
        return tuple(replace(each, rows=column(rows[each.name], each.rows)) for each in features)

    none = Rows(dtype, (), [])
    destinations = column(adjacency.DESTINATIONS, none)
    _check_counts(source, scanned, len(destinations))
    sources = (
        Rows(dtype, (), each.columns[adjacency.SOURCES]).map(partial(np.add, first), dtype)
        for first, each in zip(accumulate((each.lines for each in scanned), initial=0), scanned, strict=False)
    )
    nodes = replace(nodes, features=filled(nodes.features, size=adjacency.NODE_SIZES, weight=adjacency.NODE_WEIGHTS))
    features = filled(edges.features, weight=adjacency.EDGE_WEIGHTS)
    edges = replace(edges, sources=Rows.join(none, *sources), destinations=destinations, features=features)
    return replace(source.graph, nodes=(nodes,), edges=(edges,))
