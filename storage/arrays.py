"""Zarr 3 arrays whose every chunk is checked against a digest when it is read.

Chunks are uncompressed and split the first axis only. They are read and written here rather than through
zarr-python, which reads a missing chunk as zeros and spends milliseconds on each small array.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from xxhash import xxh3_64_intdigest

from .errors import DamagedError
from .location import Location
from .rows import Array, Piece, Rows, as_bytes

CHUNK_BYTES = 1 << 20
METADATA = "zarr.json"
STORABLE_DTYPES = frozenset(
    ["bool", "float16", "float32", "float64", "complex64", "complex128"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
)


def digest(data: bytes | NDArray[np.uint8]) -> int:
    return xxh3_64_intdigest(data)  # type: ignore[arg-type]


def group_metadata(attributes: Mapping[str, Any] | None = None) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes or {}}).encode()


@dataclass(frozen=True)
class ArraySpec:
    dtype: str
    shape: tuple[int, ...]
    chunk_rows: int

    @classmethod
    def of(cls, dtype: DTypeLike, shape: tuple[int, ...], chunk_bytes: int = CHUNK_BYTES) -> "ArraySpec":
        """Chunks of about `chunk_bytes`, evened out because Zarr pads the last one to full size."""
        rows, row_bytes = int(shape[0]), math.prod(shape[1:]) * np.dtype(dtype).itemsize
        chunks = max(1, -(-rows // max(1, chunk_bytes // max(1, row_bytes))))
        return cls(np.dtype(dtype).name, (rows, *map(int, shape[1:])), max(1, -(-rows // chunks)))

    @cached_property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * np.dtype(self.dtype).itemsize

    @property
    def chunk_bytes(self) -> int:
        return self.chunk_rows * self.row_bytes

    @property
    def chunks(self) -> int:
        return -(-self.shape[0] // self.chunk_rows) if self.row_bytes else 0

    def chunk_range(self, number: int) -> tuple[int, int]:
        return number * self.chunk_rows, min((number + 1) * self.chunk_rows, self.shape[0])

    def chunk_name(self, number: int) -> str:
        return f"c.{number}" + ".0" * (len(self.shape) - 1)

    def metadata(self) -> bytes:
        """The array's ``zarr.json``."""
        chunk_shape = [self.chunk_rows, *(max(1, length) for length in self.shape[1:])]
        fill_value = {"b": False, "f": 0.0, "c": [0.0, 0.0]}.get(np.dtype(self.dtype).kind, 0)
        document = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": fill_value,
            "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
        }
        return json.dumps(document).encode()


@dataclass(frozen=True)
class Target:
    """An array that is yet to be written."""

    location: Location
    spec: ArraySpec

    def write_chunk(self, number: int, data: NDArray[np.uint8]) -> int:
        """Store one whole chunk and return its digest. Whoever writes the first also writes the metadata."""
        if len(data) < self.spec.chunk_bytes:
            data = np.concatenate([data, np.zeros(self.spec.chunk_bytes - len(data), np.uint8)])
        (self.location / self.spec.chunk_name(number)).write(data)
        if number == 0:
            (self.location / METADATA).write(self.spec.metadata())
        return digest(data)


def damaged(location: Location, fault: str) -> DamagedError:
    return DamagedError(f"{location} {fault}. Restore it from a copy, or partition again with --overwrite.")


def altered(location: Location) -> DamagedError:
    return damaged(location, "is damaged: its content differs from what was written")


def read_exactly(location: Location, buffer: NDArray[np.uint8], offset: int) -> NDArray[np.uint8]:
    try:
        if location.read_into(buffer, offset) != len(buffer):
            raise damaged(location, f"is cut off before byte {offset + len(buffer):,}")
    except FileNotFoundError:
        raise damaged(location, "is missing") from None
    return buffer


@dataclass(frozen=True, eq=False)
class StoredArray(Piece):
    location: Location
    spec: ArraySpec
    digests: NDArray[np.uint64]

    def __len__(self) -> int:
        return self.spec.shape[0]

    def page_rows(self) -> int:
        return self.spec.chunk_rows

    def rows(self) -> Rows:
        return Rows(self.spec.dtype, self.spec.shape[1:], [self])

    def read(self, start: int, stop: int) -> Array:
        spec = self.spec
        if start == stop or not spec.chunks:
            return np.empty((stop - start, *spec.shape[1:]), spec.dtype)
        numbers = range(start // spec.chunk_rows, -(-stop // spec.chunk_rows))
        chunks = np.empty((len(numbers), spec.chunk_rows, *spec.shape[1:]), spec.dtype)
        for number, chunk in zip(numbers, chunks, strict=True):
            location = self.location / spec.chunk_name(number)
            if digest(read_exactly(location, as_bytes(chunk), 0)) != int(self.digests[number]):
                raise altered(location)
        skipped = numbers.start * spec.chunk_rows
        return chunks.reshape(-1, *spec.shape[1:])[start - skipped : stop - skipped]
