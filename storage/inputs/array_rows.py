"""NumPy, torch, Zarr and Dask arrays as `Rows`. Their libraries are never imported here."""

import sys
import uuid
from dataclasses import dataclass
from typing import Any

import numpy as np
from xxhash import xxh3_128

from ..arrays import STORABLE_DTYPES
from ..errors import InputError
from ..location import Location
from ..rows import PAGE_BYTES, Array, Piece, Rows, as_bytes
from ..schema import fingerprint


def is_instance(value: object, module: str, name: str) -> bool:
    """Nobody holds an object of a library that has not been imported."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


def is_array(value: object) -> bool:
    kinds = ("numpy", "ndarray"), ("torch", "Tensor"), ("zarr", "Array"), ("dask.array", "Array")
    return isinstance(value, Rows) or any(is_instance(value, *kind) for kind in kinds)


@dataclass(frozen=True, eq=False)
class DaskRows(Piece):
    """Reading a row computes its whole chunk, so the ingest stage computes them all once, into scratch."""

    array: Any

    def __len__(self) -> int:
        return len(self.array)

    def read(self, start: int, stop: int) -> Array:
        return np.asarray(self.array[start:stop])


@dataclass(frozen=True, eq=False)
class ZarrRows(Piece):
    """A Zarr array along one `axis`: all of it, or one `line` of a matrix."""

    array: Any
    axis: int = 0
    line: int | None = None

    def __len__(self) -> int:
        return int(self.array.shape[self.axis])

    def page_rows(self) -> int:
        return int(self.array.chunks[self.axis])

    def read(self, start: int, stop: int) -> Array:
        store = self.array.store
        if _is_local(store) and not (store.root / self.array.path).is_dir():  # Zarr would read zeros
            raise InputError(f"{store.root / self.array.path} does not exist. Put it where every worker finds it.")
        key = (slice(start, stop), Ellipsis if self.line is None else self.line)
        values = np.asarray(self.array[key[::-1] if self.axis else key])
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    def stamp(self) -> str | None:
        """What changes whenever a chunk does, if the store can tell without reading them."""
        if not _is_local(self.array.store):
            return None
        files = sorted((self.array.store.root / self.array.path).rglob("*"))
        return fingerprint(self.axis, self.line, [(file, Location.of(file).stamp()) for file in files])


def _is_local(store: object) -> bool:
    return is_instance(store, "zarr.storage", "LocalStore")


def usable_array(what: str, value: Any) -> Any:
    """`value` as a NumPy, Zarr or Dask array of known shape, or as `Rows`. Tensors are viewed, not copied."""
    try:
        if is_instance(value, "torch", "Tensor"):
            value = value.numpy(force=True)
        elif not is_array(value) or isinstance(value, np.matrix):
            value = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{what} cannot be read ({error}). Give a dense array of a dtype that NumPy has.") from None
    if is_instance(value, "numpy.ma", "MaskedArray"):
        if value.mask.any():
            raise InputError(f"{what} has masked values. Replace them with its `filled` method.")
        value = value.data
    if not value.shape or value.dtype.name not in STORABLE_DTYPES:
        raise InputError(
            f"{what} holds {value.dtype} values of shape {value.shape}. Give an array of numbers, with a row for each "
            "item. IDs that are text go in a data frame."
        )
    if is_instance(value, "zarr", "Array") and _is_local(value.store):  # workers may start in another folder
        value = sys.modules["zarr"].open_array(value.store.root.absolute(), path=value.path, mode="r")
    if np.isnan(value.shape).any():  # a Dask array that was filtered, or that came from a data frame
        value = value.copy().compute_chunk_sizes()
    return value


def rows_of(array: Any) -> Rows:
    """The rows of a `usable_array`."""
    if isinstance(array, Rows):
        return array
    if isinstance(array, np.ndarray):
        return Rows.of(array.astype(array.dtype.newbyteorder("="), copy=False))
    piece = ZarrRows(array) if is_instance(array, "zarr", "Array") else DaskRows(array)
    return Rows(array.dtype.name, array.shape[1:], [piece])


def line_of(matrix: Any, axis: int, line: int) -> Rows:
    """A column (`axis` 0) or a row (`axis` 1) of a `usable_array`."""
    if is_instance(matrix, "zarr", "Array"):
        return Rows(matrix.dtype.name, (), [ZarrRows(matrix, axis, line)])
    return rows_of(matrix[line] if axis else matrix[:, line])


def is_lazy(rows: Rows) -> bool:
    return any(isinstance(window.piece, DaskRows | ZarrRows) for window in rows.windows)


def stamp_of(rows: Rows) -> str:
    """Text that differs whenever the content does."""
    piece = rows.windows[0].piece if rows.windows else None
    if isinstance(piece, DaskRows):
        return uuid.uuid4().hex  # its name stays the same when the files behind it change
    if isinstance(piece, ZarrRows) and (stamp := piece.stamp()):
        return stamp
    digest = xxh3_128(f"{rows.dtype} {rows.shape}".encode())
    for _, values in rows.stream(rows.rows_in(PAGE_BYTES)):
        digest.update(as_bytes(values).data)
    return digest.hexdigest()
