"""The number stage: counts per part, gathered into contiguous ranges, and then each node's global ID."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..storage import layout
from ..storage.arrays import StoredArray
from ..storage.rows import Rows, index_dtype
from ..storage.schema import Assignment, DenseGraph
from ..tasks.numbering import count_owned, number_nodes
from ..tasks.tables import Table
from .run import Run
from .stitch import stitch

BYTES_PER_NODE = 48


def bounds_of(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where each of consecutive ranges of these lengths starts, and then the total."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


@dataclass(frozen=True)
class Numbering:
    generation: layout.Generation
    counts: NDArray[np.int64]  # (parts, node types)
    type_offsets: list[int]
    global_ids: Rows  # of all nodes: type by type, in input order
    arrays: list[StoredArray]

    @property
    def part_bounds(self) -> NDArray[np.int64]:
        return bounds_of(self.counts.sum(axis=1))

    def global_ids_of(self, type_id: int) -> Rows:
        return self.global_ids.cut(*self.type_offsets[type_id : type_id + 2])

    @contextmanager
    def relabelling(self, run: Run) -> Iterator["Relabel"]:
        """The table of global IDs, which workers drop when the block ends."""
        yield Relabel(run.table(self.global_ids), self.type_offsets)
        run.release_tables()


@dataclass(frozen=True)
class Relabel:
    table: Table
    type_offsets: list[int]

    def __call__(self, input_ids: Rows, type_id: int) -> Rows:
        """The global IDs of `input_ids`, looked up as they are read."""
        return input_ids.map(partial(self.table.take, offset=self.type_offsets[type_id]), self.table.rows.dtype)


def number(run: Run, graph: DenseGraph, assignment: Assignment, generation: layout.Generation) -> Numbering:
    most_rows, parts, offsets = run.budget.rows(BYTES_PER_NODE, graph.num_nodes), assignment.parts, graph.node_offsets
    pieces = [
        (type_id, start, owners.cut(start, stop))
        for type_id, owners in enumerate(assignment.owners)
        for start, stop in owners.spans(most_rows)
    ]
    owned = run.map("count nodes", count_owned, [(owners, parts) for *_, owners in pieces])
    counts = np.zeros((parts, len(graph.nodes)), np.int64)
    for (type_id, *_), piece_counts in zip(pieces, owned, strict=True):
        counts[:, type_id] += piece_counts

    cursors, part_bounds = bounds_of(counts)[:-1].reshape(counts.shape), bounds_of(counts.sum(axis=1))
    target = generation.target(None, layout.GLOBAL_NODE_IDS, index_dtype(graph.num_nodes), (graph.num_nodes,))
    folder = run.folder("number")
    jobs: list[tuple[object, ...]] = []
    for (type_id, start, owners), piece_counts in zip(pieces, owned, strict=True):
        place = start, offsets[type_id], cursors[:, type_id].copy(), part_bounds
        jobs.append((owners, *place, target, generation, folder / len(jobs)))
        cursors[:, type_id] += piece_counts
    arrays = stitch(run, run.map("number nodes", number_nodes, jobs))
    run.free(folder)
    global_ids = Rows(target.spec.dtype, (), [arrays[target.location]] if arrays else [])
    return Numbering(generation, counts, offsets, global_ids, list(arrays.values()))
