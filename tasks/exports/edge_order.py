"""Regroups rows by edge type."""

from collections.abc import Sequence

import numpy as np

from ...storage.location import Location
from ...storage.rows import Array, Rows
from ...storage.scratch import Saved, save


def save_by_type(folder: Location, types: Rows, num_types: int, columns: Sequence[Rows]) -> tuple[Array, list[Saved]]:
    """Store each column in the stable order of `types`. Also returns the count of each type."""
    narrow = np.asarray(types.astype(np.min_scalar_type(num_types)))  # up to 16 bits, NumPy sorts by radix
    counts, order = np.bincount(narrow, minlength=num_types), np.argsort(narrow, kind="stable")
    return counts, [save(folder / number, np.asarray(rows)[order]) for number, rows in enumerate(columns)]
