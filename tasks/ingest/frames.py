"""Writes one partition of a lazy data frame to scratch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...storage.inputs.frames import arrow_column
from ...storage.inputs.parquet import open_parquet
from ...storage.inputs.tabular import Tabular
from ...storage.location import Location

ROW_GROUP_BYTES = 4 << 20


def write_partition(frame: Any, columns: Sequence[int], number: int, folder: Location) -> Tabular:
    label = f"partition {number} of the data frame"
    names = [str(frame.columns[column]) for column in columns]
    table = pa.table([arrow_column(frame, column, label) for column in columns], names=names)
    rows = max(1, ROW_GROUP_BYTES * len(table) // max(1, table.nbytes))
    with (folder / number).create() as file:
        pq.write_table(table, file, row_group_size=rows, use_dictionary=False, compression="none")
    return replace(open_parquet(folder / number), label=label)
