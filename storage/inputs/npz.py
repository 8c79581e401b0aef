"""The arrays in NumPy's .npz archives."""

import math
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from ..arrays import STORABLE_DTYPES
from ..errors import InputError
from ..location import Location
from ..rows import Array, Piece, Rows
from .npy import NpyArray

_ENTRY_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the two fields that precede the content


@dataclass(frozen=True)
class Member(Piece):
    """An array in an archive. A `compressed` one can be read once it is unpacked, and `array` points there."""

    archive: Location
    name: str
    compressed: bool
    array: NpyArray

    def __len__(self) -> int:
        return len(self.array)

    def read(self, start: int, stop: int) -> Array:
        assert not self.compressed
        return self.array.read(start, stop)

    def locate(self, row: int) -> str:
        return f"{self.archive}, {self.name}, row {row + 1:,}"

    def rows(self) -> Rows:
        return Rows(np.dtype(self.array.dtype).name, self.array.shape[1:], [self])

    def line(self, number: int) -> Rows:
        """One row of a matrix."""
        array = replace(self.array, shape=self.array.shape[::-1], fortran=not self.array.fortran, columns=(number,))
        return Rows(np.dtype(array.dtype).name, (), [replace(self, array=array)])


@contextmanager
def open_archive(location: Location) -> Iterator[zipfile.ZipFile]:
    try:
        with location.open() as file, zipfile.ZipFile(file) as archive:
            yield archive
    except FileNotFoundError:
        raise InputError(f"{location} does not exist. Copy the whole data set.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{location} is cut off or damaged ({error}). Copy it again.") from None


def members_of(location: Location) -> dict[str, Member]:
    with open_archive(location) as archive:
        return {entry.filename.removesuffix(".npy"): _member(location, archive, entry) for entry in archive.infolist()}


def _read_header(origin: str, file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    npy = np.lib.format
    try:
        return (npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0)(file)
    except (ValueError, SyntaxError, TokenError) as error:
        raise InputError(f"{origin} is not a NumPy array ({error}). Write the archive with numpy.savez.") from None


def _member(location: Location, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Member:
    with archive.open(entry) as file:
        shape, fortran, dtype = _read_header(f"{location}, {entry.filename}", file)
        offset = file.tell()
    whole = offset + math.prod(shape) * dtype.itemsize <= entry.file_size
    if not (shape and min(shape) >= 0 and whole and dtype.name in STORABLE_DTYPES):
        raise InputError(
            f"{location}, {entry.filename} declares {dtype} values of shape {shape} in {entry.file_size:,} bytes. "
            "Save an array of numbers, with one row for each item."
        )
    compressed = entry.compress_type != zipfile.ZIP_STORED
    if not compressed:
        header = np.zeros(_ENTRY_HEADER.size, np.uint8)
        location.read_into(header, entry.header_offset)
        offset += entry.header_offset + len(header) + sum(_ENTRY_HEADER.unpack(header.tobytes()))
    return Member(location, entry.filename, compressed, NpyArray(location, offset, dtype.str, shape, fortran))


def first_values(member: Member, count: int) -> list[int]:
    with open_archive(member.archive) as archive, archive.open(member.name) as file:
        _read_header(member.locate(0), file)
        dtype = np.dtype(member.array.dtype)
        return list(np.frombuffer(file.read(min(count, len(member)) * dtype.itemsize), dtype).tolist())
