"""Columns packed side by side into records, so that the out-of-core sort moves them together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..storage.location import Location
from ..storage.rows import Array, Rows
from ..storage.scratch import Saved, save
from .shuffle import Block, Buckets, SortedRun, write_run


def record_dtype(columns: Sequence[Rows]) -> np.dtype[Any]:
    """A field per column, padded to a whole number of keys. The first column is the key: int32 or int64."""
    formats = [(column.dtype, column.row_shape) for column in columns]
    word = columns[0].dtype.itemsize
    size = -(-sum(column.row_bytes for column in columns) // word) * word
    return np.dtype({"names": [f"f{number}" for number in range(len(columns))], "formats": formats, "itemsize": size})


def unpack(records: Array, fields: np.dtype[Any]) -> list[Array]:
    """A view of each column."""
    rows = records.reshape(-1).view(fields)
    return [rows[name] for name in fields.names or ()]


def route(columns: Sequence[Rows], buckets: Buckets, location: Location, group: int, batch_rows: int) -> SortedRun:
    """Write equally long `columns` as one run."""
    fields, key = record_dtype(columns), columns[0]
    padded = fields.itemsize > sum(column.row_bytes for column in columns)
    records = (np.zeros if padded else np.empty)((len(key), fields.itemsize // key.dtype.itemsize), key.dtype)
    for column, field in zip(columns, unpack(records, fields), strict=True):
        for start, values in column.stream(batch_rows):
            field[start : start + len(values)] = values
    return write_run(location, records, buckets, group)


def key_range(keys: Rows) -> tuple[int, int]:
    values = np.asarray(keys)
    return int(values.min()), int(values.max())


def save_sorted(block: Block, fields: np.dtype[Any], folder: Location) -> list[Saved]:
    """Sort a block whose keys may be sparse, and save each column but the key."""
    records = block.read()
    records = np.take(records, np.argsort(records[:, 0], kind="stable"), axis=0)
    return [save(folder / number, column) for number, column in enumerate(unpack(records, fields)[1:])]
