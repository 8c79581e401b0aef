"""What ``--undirected`` and ``--sort-edges-by`` do to rows."""

from dataclasses import dataclass

import numpy as np

from ..storage.location import Location
from ..storage.rows import PAGE_BYTES, Array, Piece, Rows
from ..storage.scratch import Saved, save

_SIGN = np.int64(-(2**63))


def find_self_loops(sources: Rows, destinations: Rows, location: Location) -> Saved:
    return save(location, np.flatnonzero(np.asarray(sources, np.int64) == np.asarray(destinations, np.int64)))


@dataclass(frozen=True, eq=False)
class Without(Piece):
    """Rows, less those at some ascending positions."""

    source: Rows
    skipped: Saved

    def __len__(self) -> int:
        return len(self.source) - len(self.skipped)

    def read(self, start: int, stop: int) -> Array:
        skipped = self.skipped.load()
        kept_before = skipped - np.arange(len(skipped))
        low, high = (row + int(np.searchsorted(kept_before, row, side="right")) for row in (start, stop - 1))
        kept = np.ones(high + 1 - low, bool)
        kept[skipped[(skipped >= low) & (skipped <= high)] - low] = False
        batches = self.source.cut(low, high + 1).stream(self.source.rows_in(PAGE_BYTES))
        return np.concatenate([values[kept[first : first + len(values)]] for first, values in batches])


def sort_keys(values: Array) -> Array:
    """int64 keys in the order of the scalar `values`. The two zeros are equal, and NaN comes last."""
    values = values.reshape(-1)
    if values.dtype.kind == "f":
        bits = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).view(np.int64)
        return np.where(bits < 0, ~bits ^ _SIGN, bits)
    if values.dtype == np.uint64:
        return values.view(np.int64) ^ _SIGN
    return values.astype(np.int64)


@dataclass(frozen=True, eq=False)
class SortKeys(Piece):
    source: Rows

    def __len__(self) -> int:
        return len(self.source)

    def read(self, start: int, stop: int) -> Array:
        return sort_keys(self.source.read(start, stop))
