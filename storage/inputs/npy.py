"""NumPy's .npy files, read by range."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import STORABLE_DTYPES
from ..errors import InputError
from ..location import Location
from ..rows import PAGE_BYTES, Array, Piece, as_bytes, ranges
from .tabular import Slice, Tabular
from .values import ArrowArray, to_arrow

MAGIC = b"\x93NUMPY"


@dataclass(frozen=True)
class NpyArray(Piece):
    """An array that lies in a file from `offset` on."""

    location: Location
    offset: int
    dtype: str  # with its byte order
    shape: tuple[int, ...]
    fortran: bool
    columns: tuple[int, ...] | None = None  # of a matrix, if not all are wanted; a single one gives flat rows

    def __len__(self) -> int:
        return self.shape[0]

    def locate(self, row: int) -> str:
        return f"{self.location}, row {row + 1:,}"

    def read(self, start: int, stop: int) -> Array:
        width, count = math.prod(self.shape[1:]), stop - start
        wanted = range(width) if self.columns is None else self.columns
        if self.fortran:
            stored = np.empty((len(wanted), count), self.dtype)
            for column, line in zip(wanted, stored, strict=True):
                self._fill(line, column * len(self) + start)
            values = (stored if self.columns else stored.reshape(*self.shape[:0:-1], count)).T
        elif self.columns is None:
            values = self._fill(np.empty((count, *self.shape[1:]), self.dtype), start * width)
        else:
            values = np.empty((count, len(wanted)), self.dtype)
            step = max(1, PAGE_BYTES * (1 if self.location.is_local else 8) // (width * values.itemsize))
            page = np.empty((min(step, count), width), self.dtype)
            chosen = slice(wanted[0], wanted[0] + 1) if len(wanted) == 1 else list(wanted)
            for first, last in ranges(count, step):
                values[first:last] = self._fill(page[: last - first], (start + first) * width)[:, chosen]
        if self.columns and len(self.columns) == 1:
            values = values[:, 0]
        return np.ascontiguousarray(values, values.dtype.newbyteorder("="))

    def _fill(self, values: Array, first: int) -> Array:
        if self.location.read_into(as_bytes(values), self.offset + first * values.itemsize) != values.nbytes:
            raise InputError(f"{self.location} was cut off while it was being read. Run again once it is complete.")
        return values


@dataclass(frozen=True, eq=False)
class NpyTable(Tabular):
    """A matrix has a column for each of its own; any other array is one column."""

    array: NpyArray

    @property
    def layout(self) -> str:
        return f"NumPy array of shape {self.array.shape}"

    def transposed(self) -> "NpyTable":
        return _table(replace(self.array, shape=self.array.shape[::-1], fortran=not self.array.fortran), self.stamp)

    def dtype(self, column: int) -> np.dtype[Any] | None:
        dtype = np.dtype(self.array.dtype).newbyteorder("=")
        return dtype if dtype.name in STORABLE_DTYPES else None

    def row_shape(self, columns: tuple[int, ...]) -> tuple[int, ...]:
        return self.array.shape[1:] if self._is_all(columns) else super().row_shape(columns)

    def pieces(self, columns: tuple[int, ...], most_bytes: int, fill: float | None) -> list[Piece] | None:
        if self.dtype(0) is None:
            return None
        return [self.array if self._is_all(columns) else replace(self.array, columns=columns)]

    def slices(self, columns: tuple[int, ...], most_bytes: int) -> list[Slice]:
        size = len(columns) * np.dtype(self.array.dtype).itemsize
        return [Slice(start, stop, (stop - start) * size) for start, stop in ranges(self.rows, most_bytes // size)]

    def batches(self, part: Slice, columns: Mapping[int, bool], most_bytes: int) -> Iterator[dict[int, ArrowArray]]:
        matrix = len(self.array.shape) == 2
        array = replace(self.array, columns=tuple(columns)) if matrix else self.array
        for start, stop in ranges(part.stop - part.start, most_bytes * (part.stop - part.start) // part.size):
            values = array.read(part.start + start, part.start + stop).reshape(stop - start, -1)
            convert = to_arrow if self.dtype(0) is not None else lambda text: pa.array(text.tolist())
            yield {column: convert(values[:, number]) for number, column in enumerate(columns)}

    def _is_all(self, columns: tuple[int, ...]) -> bool:
        return columns == tuple(range(len(self.types)))


def _table(array: NpyArray, stamp: str) -> NpyTable:
    dtype = np.dtype(array.dtype).newbyteorder("=")
    kind = pa.string() if dtype.kind in "US" else pa.null() if dtype.kind == "c" else pa.from_numpy_dtype(dtype)
    width = array.shape[1] if len(array.shape) == 2 else 1
    return NpyTable(str(array.location), array.location, stamp, None, (kind,) * width, len(array), True, array)


def open_npy(location: Location) -> NpyTable:
    with location.open() as file:
        try:
            major, _ = np.lib.format.read_magic(file)
            read_header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
            shape, fortran, dtype = read_header(file)
        except Exception as error:  # NumPy lets the errors of Python's own tokenizer through
            raise InputError(f"{location} is not a whole .npy file ({error}). Write it with numpy.save.") from None
        offset = file.tell()
    if not shape or min(shape) < 0 or (dtype.name not in STORABLE_DTYPES and dtype.kind not in "US"):
        raise InputError(
            f"{location} holds {dtype} values of shape {shape}. Save an array of numbers, with one row for each item."
        )
    needed, size = offset + math.prod(shape) * dtype.itemsize, location.size()
    if size < needed:
        raise InputError(
            f"{location} is cut off: an array of shape {shape} takes {needed:,} bytes, and it has {size:,}. "
            "Copy or write it again."
        )
    return _table(NpyArray(location, offset, dtype.str, shape, fortran), location.stamp())
