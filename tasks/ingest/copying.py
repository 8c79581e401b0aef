"""Copies rows that are costly to read into scratch."""

from ...storage.errors import InputError
from ...storage.location import Location
from ...storage.rows import Array, Rows
from ...storage.scratch import Saved, save


def copy_rows(rows: Rows, location: Location) -> Saved:
    return save(location, rows.read(0, len(rows)))


def save_chunk(values: Array, shape: tuple[int, ...], dtype: str, location: Location) -> Saved:
    """Dask takes an array's shape and dtype on trust, and casting to a wrong one would lose values."""
    if values.shape != shape or values.dtype.name != dtype:
        raise InputError(
            f"A Dask array declares a chunk of {dtype} {shape}, but computes {values.dtype} {values.shape}. "
            "Correct the dtype and chunks that it was made with."
        )
    return save(location, values)
