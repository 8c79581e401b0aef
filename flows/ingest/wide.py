"""Splits a feature of very many Parquet columns into bands that are staged one after the other.

Arrow holds a dictionary and a page of every column that it streams, however few rows are asked for.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...storage.inputs.parquet import ParquetTable
from ...storage.inputs.pieces import SideBySide
from ...storage.inputs.selection import Selection
from ...storage.rows import Rows, ranges

OPEN_COLUMN_BYTES = 6 << 20
LEAST_COLUMNS = 4
PIECE_BYTES = 64 << 20


def bands_of(selection: Selection, task_bytes: int, in_place_bytes: int) -> list[Selection]:
    """The bands of a selection's columns; none if it can be staged whole."""
    most, parts = max(LEAST_COLUMNS, task_bytes // OPEN_COLUMN_BYTES), selection.parts
    widths = {len(columns) for _, columns in parts}
    if len(widths) != 1 or max(widths) <= most or not all(isinstance(table, ParquetTable) for table, _ in parts):
        return []
    if all(table.pieces(columns, in_place_bytes, selection.fill) is not None for table, columns in parts):
        return []
    # Each band gets its own copy of a table, or they would be parsed together again.
    return [
        replace(selection, row_shape=(b - a,), parts=tuple((replace(table), columns[a:b]) for table, columns in parts))
        for a, b in ranges(max(widths), most)
    ]


def joined_bands(selection: Selection, bands: Sequence[Rows]) -> Rows:
    dtype = np.result_type(*(each.dtype for each in bands))
    spans = bands[0].spans(max(1, PIECE_BYTES // sum(each.row_bytes for each in bands)))
    pieces = (SideBySide(tuple(each.cut(*span) for each in bands), selection.row_shape) for span in spans)
    return Rows(dtype, selection.row_shape, pieces)
