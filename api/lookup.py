"""Random look-up of rows, at about the speed of a memory map."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .storage.arrays import StoredArray, altered, damaged, digest
from .storage.rows import Array, Rows, groups_of

# Linux allows a process 65,530 maps. Chunks beyond this many are mapped anew for each look-up.
MAX_MAPS = 16_384
REMOTE_READS = 16  # at once


class ChunkMaps:
    """The local chunks that look-ups have touched. Each is checked once, and then read through the page cache."""

    def __init__(self) -> None:
        self._maps: dict[tuple[str, int], Array] = {}
        self._checked: set[tuple[str, int]] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return ChunkMaps, ()

    def chunk(self, array: StoredArray, number: int) -> Array:
        key = array.location.url, number
        values = self._maps.get(key)
        if values is None:
            values = _map_chunk(array, number, check=key not in self._checked)
            self._checked.add(key)
            if len(self._maps) < MAX_MAPS:
                self._maps[key] = values
        return values


def _map_chunk(array: StoredArray, number: int, check: bool) -> Array:
    import pyarrow as pa  # whose maps, unlike Python's, hold no file descriptor

    spec, location = array.spec, array.location / array.spec.chunk_name(number)
    try:
        with pa.memory_map(location.url) as file:
            data = np.frombuffer(file.read_buffer(spec.chunk_bytes), np.uint8)
    except FileNotFoundError:
        raise damaged(location, "is missing") from None
    if len(data) < spec.chunk_bytes or (check and digest(data) != int(array.digests[number])):
        raise altered(location)
    return data.view(spec.dtype).reshape(spec.chunk_rows, *spec.shape[1:])


class LookupRows(Rows):
    """The same rows, quicker to index by an array of positions."""

    def __init__(self, rows: Rows, maps: ChunkMaps) -> None:
        super().__init__(rows.dtype, rows.row_shape, rows.windows)
        self._maps = maps

    def take(self, positions: Array) -> Array:
        result = np.empty((len(positions), *self.row_shape), self.dtype)
        self.take_into(result, np.arange(len(positions)), positions)
        return result

    def take_into(self, out: Array, places: Array, positions: Array) -> None:
        """``out[places] = self[positions]``, without a copy in between."""
        if len(self.windows) != 1 or not isinstance(array := self.windows[0].piece, StoredArray):
            out[places] = super().take(positions)
            return
        numbers, rows = np.divmod(positions.astype(np.int64) + self.windows[0].start, array.spec.chunk_rows)
        if array.location.is_local:
            for number, here in groups_of(numbers):
                out[places[here]] = self._maps.chunk(array, number).take(rows[here], axis=0)
            return

        def fetch(group: tuple[int, Array]) -> None:
            number, here = group
            out[places[here]] = array.read(*array.spec.chunk_range(number))[rows[here]]

        in_threads(fetch, groups_of(numbers), REMOTE_READS)


def in_threads(function: Callable[[Any], None], items: Iterable[Any], threads: int) -> None:
    """For reads that wait or copy, and so release the interpreter's lock."""
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(function, items))
