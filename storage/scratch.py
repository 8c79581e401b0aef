"""Arrays that one task leaves in scratch for later ones: a Zarr array of one chunk, read by range."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .arrays import METADATA, ArraySpec, altered, digest, read_exactly
from .location import Location
from .rows import Array, Piece, Rows, as_bytes

CHECKED_BYTES = 1 << 17


def write_whole(location: Location, array: Array) -> ArraySpec:
    """Store `array` as a single chunk. An empty array leaves nothing behind."""
    spec = ArraySpec(array.dtype.name, array.shape, max(1, len(array)))
    if array.size:
        (location / spec.chunk_name(0)).write(as_bytes(array))
        (location / METADATA).write(spec.metadata())
    return spec


def _page_digests(data: NDArray[np.uint8]) -> NDArray[np.uint64]:
    pages = range(0, len(data), CHECKED_BYTES)
    return np.array([digest(data[start : start + CHECKED_BYTES]) for start in pages], np.uint64)


def save(location: Location, array: Array) -> "Saved":
    array = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    return Saved(location, write_whole(location, array), _page_digests(as_bytes(array)))


@dataclass(frozen=True, eq=False)
class Saved(Piece):
    """What `save` wrote. It has a digest per page, so that reading a range checks only that much."""

    location: Location
    spec: ArraySpec
    digests: NDArray[np.uint64]

    def __len__(self) -> int:
        return self.spec.shape[0]

    def rows(self) -> Rows:
        return Rows(self.spec.dtype, self.spec.shape[1:], [self])

    def load(self) -> Array:
        return self.read(0, len(self))

    def read(self, start: int, stop: int) -> Array:
        shape = (stop - start, *self.spec.shape[1:])
        low, high = start * self.spec.row_bytes, stop * self.spec.row_bytes
        if low == high:
            return np.empty(shape, self.spec.dtype)
        first, last = low // CHECKED_BYTES, -(-high // CHECKED_BYTES)
        offset, chunk = first * CHECKED_BYTES, self.location / self.spec.chunk_name(0)
        pages = np.empty(min(last * CHECKED_BYTES, self.spec.chunk_bytes) - offset, np.uint8)
        if not np.array_equal(_page_digests(read_exactly(chunk, pages, offset)), self.digests[first:last]):
            raise altered(chunk)
        return pages[low - offset : high - offset].view(self.spec.dtype).reshape(shape)
