"""Reorders the edges of parts out of core: from CSC slots to DGL's local edge IDs, and from those to CSR.

DGL's local ID of an owned edge is its global ID less the part's first, so owned edges go by type and then by
slot. A HALO edge's local ID is its slot.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from ...storage.exports.dgl_binary import Compressed, Coordinate
from ...storage.exports.streams import pointers_into, shifted
from ...storage.part import StoredPart
from ...storage.rows import Array, Rows, Window, index_dtype, ranges
from ...storage.scratch import Saved
from ...tasks.exports.edge_order import save_by_type
from ..run import Run

_BYTES_PER_SLOT = 48


def by_local_id(run: Run, parts: Sequence[StoredPart], columns: Sequence[Sequence[Rows]]) -> list[list[Rows]]:
    """Each part's `columns`, which are by slot, in the order of local edge IDs."""
    types = [part.edge_types.cut(0, part.num_owned_edges) for part in parts]
    owned = by_type(run, len(parts[0].graph.edge_types), types, columns)
    return [
        [Rows.join(first, rows.cut(len(first), len(rows))) for first, rows in zip(grouped, given, strict=True)]
        for grouped, given in zip(owned, columns, strict=True)
    ]


def by_type(run: Run, num_types: int, types: Sequence[Rows], columns: Sequence[Sequence[Rows]]) -> list[list[Rows]]:
    """For each array of `types`: the rows of its `columns` that it covers, in the stable order of their types."""
    folder, step = run.folder("by-type"), run.budget.rows(_BYTES_PER_SLOT)
    spans = [ranges(len(each), step) for each in types]
    jobs = [
        (folder / f"{number}-{span[0]}", each.cut(*span), num_types, [rows.cut(*span) for rows in columns[number]])
        for number, each in enumerate(types)
        for span in spans[number]
    ]
    results = iter(run.map("group by type", save_by_type, jobs))
    return [_merged([next(results) for _ in each], given) for each, given in zip(spans, columns, strict=True)]


def _merged(runs: Sequence[tuple[Array, list[Saved]]], columns: Sequence[Rows]) -> list[Rows]:
    if len(runs) < 2:
        return [Rows(rows.dtype, (), (saved[column] for _, saved in runs)) for column, rows in enumerate(columns)]
    counts = np.array([each for each, _ in runs])
    stops = counts.cumsum(axis=1)
    windows = [(runs[n][1], int(stops[n, t] - counts[n, t]), int(stops[n, t])) for t, n in np.argwhere(counts.T)]
    return [
        Rows(rows.dtype, (), (Window(saved[column], start, stop) for saved, start, stop in windows))
        for column, rows in enumerate(columns)
    ]


def by_source(run: Run, parts: Sequence[StoredPart], matrices: Sequence[Coordinate]) -> list[Compressed]:
    """Each part's CSR. A row lists its edges by local ID, and so its owned ones by type."""
    from ..sorting import sort_rows  # only this form needs numba, which is slow to load

    # All parts share one sort, each with its own range of keys.
    nodes = [0, *accumulate(part.num_nodes for part in parts)]
    edges = [0, *accumulate(part.num_edges for part in parts)]
    keys = Rows.join(*(shifted(matrix.sources, first) for matrix, first in zip(matrices, nodes, strict=False)))
    destinations = Rows.join(*(matrix.destinations.astype(np.int64) for matrix in matrices))
    local_ids = Rows.join(*(Rows.arange(0, part.num_edges) for part in parts))
    narrow = index_dtype(max(nodes[-1], *(part.num_edges for part in parts)))
    columns = sort_rows(run, keys.astype(narrow), [rows.astype(narrow) for rows in (keys, destinations, local_ids)])
    result = []
    for key_range, edge_range in zip(pairwise(nodes), pairwise(edges), strict=True):
        sources, *others = (rows.cut(*edge_range) for rows in columns)
        result.append(Compressed(pointers_into(sources, *key_range), *others))
    return result
