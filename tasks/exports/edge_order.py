"""Regroups CSC slots by edge type."""

from collections.abc import Sequence

import numpy as np

from ...storage.location import Location
from ...storage.rows import Rows, groups_of
from ...storage.scratch import Saved, save


def save_by_type(folder: Location, types: Rows, columns: Sequence[Rows]) -> tuple[dict[int, int], list[Saved]]:
    """Store each column in the stable order of `types`. Also returns the count of each type, in that order."""
    groups = dict(groups_of(np.asarray(types)))
    order = np.concatenate(list(groups.values()))
    counts = {edge_type: len(positions) for edge_type, positions in groups.items()}
    del groups
    return counts, [save(folder / number, np.asarray(rows)[order]) for number, rows in enumerate(columns)]
