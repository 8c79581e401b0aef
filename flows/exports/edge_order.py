"""Reorders the edges of parts out of core: from CSC slots to DGL's local edge IDs, and from those to CSR.

DGL's local ID of an owned edge is its global ID less the part's first, so owned edges go by type and then by
slot. A HALO edge's local ID is its slot.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from ...storage.exports.dgl_binary import Compressed, Coordinate
from ...storage.exports.streams import pointers_into, shifted
from ...storage.part import StoredPart
from ...storage.rows import Rows, Window, index_dtype, ranges
from ...tasks.exports.edge_order import save_by_type
from ..run import Run

_BYTES_PER_SLOT = 48


def by_local_id(run: Run, parts: Sequence[StoredPart], columns: Sequence[Sequence[Rows]]) -> list[list[Rows]]:
    """Each part's `columns`, which are by slot, in the order of local edge IDs."""
    folder = run.folder("by-type")
    step = run.budget.rows(_BYTES_PER_SLOT)
    spans = [(number, *span) for number, part in enumerate(parts) for span in ranges(part.num_owned_edges, step)]
    jobs = [
        (folder / job, parts[number].edge_types.cut(start, stop), [rows.cut(start, stop) for rows in columns[number]])
        for job, (number, start, stop) in enumerate(spans)
    ]
    windows: list[dict[int, list[list[Window]]]] = [defaultdict(list) for _ in parts]
    for (number, _, _), (counts, saved) in zip(spans, run.map("group by type", save_by_type, jobs), strict=True):
        for edge_type, (start, stop) in zip(counts, pairwise([0, *accumulate(counts.values())]), strict=True):
            windows[number][edge_type].append([Window(piece, start, stop) for piece in saved])
    return [
        [
            Rows.join(
                Rows(rows.dtype, (), (each[column] for edge_type in sorted(by_type) for each in by_type[edge_type])),
                rows.cut(part.num_owned_edges, part.num_edges),
            )
            for column, rows in enumerate(given)
        ]
        for part, given, by_type in zip(parts, columns, windows, strict=True)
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
