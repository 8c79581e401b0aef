"""Per-node tables: held once per process if they fit the budget, and paged if they do not."""

import threading
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from ..storage.rows import Array, Rows

_LOAD_BYTES = 4 << 20
_lock = threading.Lock()
_resident: OrderedDict[str, Array] = OrderedDict()


@dataclass(frozen=True)
class Table:
    """An array that many tasks look values up in. Make one with ``run.table``."""

    key: str  # differs whenever the content does
    rows: Rows
    limit_bytes: int  # for all the tables of a process together

    @property
    def fits(self) -> bool:
        return self.rows.nbytes <= self.limit_bytes

    def load(self) -> Array:
        """The whole table, shared by all the threads of this process, which must not change it."""
        with _lock:
            if self.key not in _resident:
                room = self.limit_bytes - self.rows.nbytes
                while _resident and sum(held.nbytes for held in _resident.values()) > room:
                    _resident.popitem(last=False)
                values = np.empty(self.rows.shape, self.rows.dtype)
                for start, batch in self.rows.stream(self.rows.rows_in(_LOAD_BYTES)):
                    values[start : start + len(batch)] = batch
                _resident[self.key] = values
            _resident.move_to_end(self.key)
            return _resident[self.key]

    def take(self, positions: Array, offset: int = 0) -> Array:
        """The values at valid `positions`, counted from `offset`. When paged, this needs 40 bytes for each."""
        positions = positions.astype(np.int64, copy=False)
        if self.fits:
            return np.take(self.load()[offset:], positions, axis=0, mode="clip")
        return self.rows.take(positions + offset)


def release_tables(key_prefix: str) -> None:
    with _lock:
        for key in [key for key in _resident if key.startswith(key_prefix)]:
            del _resident[key]
