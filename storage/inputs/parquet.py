"""Parquet files, read by row group where those are small and in batches where they are not."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from ..location import Location
from ..rows import Array, Piece
from .recent import recall
from .tabular import Slice, Tabular
from .values import (
    ArrowArray,
    RowFault,
    element_type,
    is_list,
    is_spark_vector,
    is_text,
    list_shape,
    numbers,
    numpy_dtype,
    whole,
)

MAGIC = b"PAR1"
STREAM_BYTES = 1 << 20
PAGE_BUFFER_BYTES = 1 << 16  # without one, Arrow reads each column into fresh memory first
_SHAPE = re.compile(rb"\s*[(\[]\s*\d{1,19}(\s*,\s*\d{1,19}){0,31}\s*,?\s*[)\]]\s*")


@lru_cache(maxsize=8)
def _footer(location: Location, stamp: str) -> Any:
    with location.open() as file:
        return pq.read_metadata(file)


@contextmanager
def _reader(location: Location, stamp: str, buffer_size: int) -> Iterator[Any]:
    """Arrow's lower-level reader, which takes columns by position: their names may repeat or hold dots."""
    try:
        with pa.OSFile(location.url) if location.is_local else location.open() as file:
            footer = _footer(location, stamp)
            yield pq.ParquetFile(file, metadata=footer, buffer_size=buffer_size, pre_buffer=False).reader
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{location} is cut off, damaged or not Parquet ({reason}). Copy or write it again.") from None


@dataclass(frozen=True)
class RowGroup(Piece):
    label: str
    location: Location
    stamp: str
    number: int
    first_row: int
    count: int
    leaves: tuple[int, ...]
    row_shape: tuple[int, ...]
    what: str
    fill: float | None

    def __len__(self) -> int:
        return self.count

    def page_rows(self) -> int:
        return self.count

    def locate(self, row: int) -> str:
        return f"{self.label}, row {self.first_row + row + 1:,}"

    def read(self, start: int, stop: int) -> Array:
        """A group is decoded whole, so each thread keeps those that it has not yet read to the end."""
        return recall(self, self._decode, keep=stop < self.count)[start:stop]

    def _decode(self) -> Array:
        with _reader(self.location, self.stamp, PAGE_BUFFER_BYTES if self.location.is_local else 0) as reader:
            table = reader.read_row_group(self.number, column_indices=list(self.leaves), use_threads=False)
        try:
            return numbers([whole(column) for column in table.columns], self.row_shape, self.fill)
        except RowFault as fault:
            raise InputError(f"{self.locate(fault.row)}: {self.what} {fault.message}") from None


@dataclass(frozen=True, eq=False)
class ParquetTable(Tabular):
    location: Location
    group_starts: tuple[int, ...]  # the first row of each row group, and then the total
    leaf_starts: tuple[int, ...]  # likewise, each column's first leaf
    shapes: tuple[tuple[int, ...], ...]  # of one row of each column
    row_bytes: tuple[int, ...]  # likewise, decoded
    declared_shape: tuple[int, ...] | None  # of a row of all columns together

    @property
    def layout(self) -> str:
        return "Parquet"

    def row_shape(self, columns: tuple[int, ...]) -> tuple[int, ...]:
        shape = self.listed_shape(columns, self.shapes)
        if self.declared_shape is None or len(columns) < len(self.types):
            return shape
        if self.rows and math.prod(self.declared_shape) != math.prod(shape):
            raise InputError(
                f"{self.label} declares rows of shape {self.declared_shape}, but has {math.prod(shape)} values in "
                "each. Correct or remove its 'shape' metadata."
            )
        return self.declared_shape

    def pieces(self, columns: tuple[int, ...], most_bytes: int, fill: float | None) -> list[Piece] | None:
        groups = self.slices(columns, 0)
        if any(group.size > most_bytes for group in groups) or any(self.dtype(c) is None for c in columns):
            return None
        what = self.column_name(columns[0]) if len(columns) == 1 else "a column"
        details = (self._leaves(columns), self.row_shape(columns), what, fill)
        bounds = enumerate(zip(self.group_starts, self.group_starts[1:], strict=False))
        return [
            RowGroup(self.label, self.location, self.stamp, n, start, stop - start, *details)
            for n, (start, stop) in bounds
        ]

    def slices(self, columns: tuple[int, ...], most_bytes: int) -> list[Slice]:
        size = sum(self.row_bytes[column] for column in columns)
        slices: list[Slice] = []
        for start, stop in zip(self.group_starts, self.group_starts[1:], strict=False):
            if slices and (stop - slices[-1].start) * size <= most_bytes:
                start = slices.pop().start
            slices.append(Slice(start, stop, (stop - start) * size))
        return slices

    def batches(self, part: Slice, columns: Mapping[int, bool], most_bytes: int) -> Iterator[dict[int, ArrowArray]]:
        groups = [number for number, start in enumerate(self.group_starts[:-1]) if part.start <= start < part.stop]
        rows = max(1, most_bytes // sum(self.row_bytes[column] for column in columns))
        leaves = list(self._leaves(tuple(columns)))
        with _reader(self.location, self.stamp, max(1 << 14, min(STREAM_BYTES, most_bytes // len(leaves)))) as reader:
            for group in groups:
                for batch in reader.iter_batches(rows, [group], column_indices=leaves, use_threads=False):
                    yield dict(zip(columns, batch.columns, strict=True))

    def _leaves(self, columns: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(leaf for c in columns for leaf in range(self.leaf_starts[c], self.leaf_starts[c + 1]))


def _count_leaves(kind: Any) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_count_leaves(kind.field(number).type) for number in range(kind.num_fields)) or 1


def _declared_shape(location: Location, schema: Any) -> tuple[int, ...] | None:
    """The shape of a row as DGL's tools record it, after that of the whole array."""
    text = (schema.metadata or {}).get(b"shape")
    if not text:
        return None
    if not _SHAPE.fullmatch(text):
        raise InputError(
            f"{location} has {text.decode(errors='replace')!r:.80} as its 'shape' metadata. Write it like (1000, 64)."
        )
    return tuple(int(length) for length in re.findall(rb"\d+", text)[1:])


def _first_shape(reader: Any, kind: Any, leaves: range) -> tuple[int, ...]:
    if not (is_list(kind) or is_spark_vector(kind)):
        return ()
    groups = range(reader.metadata.num_row_groups)
    for batch in reader.iter_batches(16, groups, column_indices=list(leaves), use_threads=False) if groups else ():
        if batch.column(0).null_count < len(batch):
            return list_shape(batch.column(0))
    return list_shape(pa.nulls(0, kind))


def _text_bytes(footer: Any, leaf: int) -> int:
    """About the size of one string. A dictionary-encoded column is larger decoded than stored."""
    if not footer.num_rows:
        return 1
    chunk = footer.row_group(0).column(leaf)
    bounds = chunk.statistics
    longest = max(len(bounds.min_raw), len(bounds.max_raw)) if bounds is not None and bounds.has_min_max else 32
    return 8 + max(longest, int(chunk.total_uncompressed_size) // max(1, int(chunk.num_values)))


def _pandas_index(schema: Any, names: tuple[str, ...]) -> int | None:
    try:
        return names.index(schema.pandas_metadata["index_columns"][0])
    except (TypeError, LookupError, ValueError):
        return None


def open_parquet(location: Location) -> ParquetTable:
    stamp = location.stamp()
    with _reader(location, stamp, PAGE_BUFFER_BYTES) as reader:
        footer, schema = reader.metadata, reader.schema_arrow
        # pandas stores an index that is not a plain range as further columns, at the end.
        fields = [field for field in schema if not re.fullmatch(r"__index_level_\d+__", field.name)]
        starts = (0, *accumulate(_count_leaves(field.type) for field in fields))
        shapes = tuple(_first_shape(reader, f.type, range(starts[n], starts[n + 1])) for n, f in enumerate(fields))
    row_bytes = []
    for field, shape, leaf in zip(fields, shapes, starts, strict=False):
        kind = element_type(field.type)
        size = _text_bytes(footer, leaf) if is_text(kind) else np.dtype(numpy_dtype(kind)).itemsize
        # Each value in a list is decoded along with two 16-bit levels.
        row_bytes.append(max(1, math.prod(shape)) * (size + 4 * bool(shape)))
    group_starts = (0, *accumulate(footer.row_group(number).num_rows for number in range(footer.num_row_groups)))
    names, types = tuple(field.name for field in fields), tuple(field.type for field in fields)
    layout = (group_starts, starts, shapes, tuple(row_bytes), _declared_shape(location, schema))
    index: dict[str, Any] = {"index": _pandas_index(schema, names), "hides_index": len(fields) < len(schema)}
    return ParquetTable(str(location), location, stamp, names, types, group_starts[-1], True, *layout, **index)
