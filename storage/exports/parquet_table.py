"""Lazy columns as one Parquet file."""

import math
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from ..rows import Array, Rows, ranges

ROW_GROUP_BYTES = 8 << 20
TEXT_ROW_BYTES = 256  # a generous guess, to size row groups with


def _values_per_row(dtype: np.dtype[Any], row_shape: tuple[int, ...]) -> int | None:
    """The length of the list that each row becomes, or None if it is a plain value."""
    if dtype.kind == "c":
        return 2 * math.prod(row_shape)
    return math.prod(row_shape) if row_shape else None


def write_table(file: BinaryIO, columns: Mapping[str, Rows]) -> None:
    """Rows with several values become flat lists, and a complex number its real and imaginary parts."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def table(start: int, stop: int) -> Any:
        return pa.table({name: _arrow_column(rows.read(start, stop)) for name, rows in columns.items()})

    row_bytes = sum(TEXT_ROW_BYTES if rows.dtype.hasobject else rows.row_bytes for rows in columns.values())
    count = len(next(iter(columns.values())))
    with pq.ParquetWriter(file, table(0, 0).schema, use_dictionary=False) as writer:
        for span in ranges(count, ROW_GROUP_BYTES // row_bytes):
            writer.write_table(table(*span))


def _arrow_column(values: Array) -> Any:
    import pyarrow as pa

    if values.dtype.hasobject:
        return pa.array(values, pa.string())
    width, flat = _values_per_row(values.dtype, values.shape[1:]), np.ascontiguousarray(values).reshape(-1)
    items = pa.array(flat.view(flat.real.dtype))
    if width == 0:  # Parquet has no fixed-size list of nothing
        return pa.ListArray.from_arrays(np.zeros(len(values) + 1, np.int32), items)
    return items if width is None else pa.FixedSizeListArray.from_arrays(items, width)
