"""GraphStorm's table of raw node IDs."""

from typing import BinaryIO

from ..rows import Rows, ranges

BATCH_ROWS = 1 << 15  # of strings, which may be long


def write_id_table(file: BinaryIO, raw: Rows, input_ids: Rows) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    raw_type = pa.string() if raw.dtype.hasobject else pa.from_numpy_dtype(raw.dtype)
    schema = pa.schema({"orig": raw_type, "new": pa.int64()})
    with pq.ParquetWriter(file, schema, use_dictionary=False) as writer:
        for span in ranges(len(input_ids), BATCH_ROWS):
            writer.write_table(pa.table([raw.read(*span), input_ids.read(*span)], schema=schema))
