"""pandas and Dask data frames, and Arrow tables. Neither pandas nor Dask is imported unless the caller has."""

import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128

from ..errors import InputError
from ..rows import ranges
from .array_rows import is_instance
from .tabular import Slice, Tabular
from .values import ArrowArray, element_type, is_text, list_shape, whole

FRAME_BYTES = 8 << 20  # a task is sent the whole of each table that it reads
SAMPLE_ROWS = 256
LAZY_PARTITION_ROWS = 1 << 20  # a guess, for planning only


def is_frame(value: Any) -> bool:
    return isinstance(value, pa.Table) or any(
        is_instance(value, name, "DataFrame") for name in ("pandas", "dask.dataframe")
    )


def arrow_column(frame: Any, column: int, label: str) -> ArrowArray:
    if isinstance(frame, pa.Table):
        return whole(frame.column(column))
    series = frame.iloc[:, column]
    try:
        # NaN is a value in a float column, and stands for a missing one in any other.
        values = pa.array(series, from_pandas=str(series.dtype) not in ("float16", "float32", "float64"))
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"{label}: column {series.name!r} cannot be read ({error}). Give it one type.") from None
    return whole(values) if isinstance(values, pa.ChunkedArray) else values


@dataclass(frozen=True, eq=False)
class FrameTable(Tabular):
    """Rows of a frame in memory, from row `first` on."""

    frame: Any
    first: int
    shapes: tuple[tuple[int, ...], ...]
    row_bytes: tuple[int, ...]

    @property
    def layout(self) -> str:
        return "in memory"

    def stamp_of(self, columns: tuple[int, ...]) -> str:
        hasher = xxh3_128()
        for column in columns:
            values = arrow_column(self.frame, column, self.label)
            values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
            hasher.update(str(values.type).encode())
            hasher.update(pa.record_batch([values], names=["values"]).serialize())
        return hasher.hexdigest()

    def row_shape(self, columns: tuple[int, ...]) -> tuple[int, ...]:
        return self.listed_shape(columns, self.shapes)

    def slices(self, columns: tuple[int, ...], most_bytes: int) -> list[Slice]:
        return [Slice(self.first, self.first + self.rows, self.rows * sum(self.row_bytes[c] for c in columns))]

    def batches(self, part: Slice, columns: Mapping[int, bool], most_bytes: int) -> Iterator[dict[int, ArrowArray]]:
        values = {column: arrow_column(self.frame, column, self.label) for column in columns}
        for start, stop in ranges(self.rows, most_bytes * self.rows // part.size):
            yield {column: each[start:stop] for column, each in values.items()}

    def locator(self) -> Tabular:
        return replace(self, frame=None)


@dataclass(frozen=True, eq=False)
class LazyFrame(FrameTable):
    """A Dask data frame. ``flows.ingest`` has Dask write it to scratch, and reads it from there."""

    def stamp_of(self, columns: tuple[int, ...]) -> str:
        return self.stamp


def _describe(sample: Any, label: str) -> tuple[Any, ...]:
    """The names, types, row shapes and row sizes of the columns."""
    names = tuple(map(str, sample.column_names if isinstance(sample, pa.Table) else sample.columns))
    types, shapes, sizes = [], [], []
    for column in range(len(names)):
        try:
            values = arrow_column(sample, column, label)
        except InputError:  # reported if the column is used
            values = pa.nulls(0, pa.string())
        types.append(values.type)
        shapes.append(list_shape(values))
        sizes.append(max(8 * is_text(element_type(values.type)), values.nbytes // max(1, len(values)), 1))
    return names, tuple(types), tuple(shapes), tuple(sizes)


def as_frame(data: Any, is_mask: bool) -> Any:
    """A mask's sequence of IDs, or a Series of values by ID, as a frame. Anything else stays as it is."""
    if is_instance(data, "pandas", "Series") and not is_mask:
        return data.rename("label" if data.name is None else data.name).rename_axis("id").reset_index()
    numbers = isinstance(data, list | tuple | range) and all(isinstance(each, Integral) for each in data)
    if is_mask and (numbers or (hasattr(data, "__array__") and getattr(data, "ndim", 0) == 1)):
        return pa.table({"id": pa.array(np.asarray(data).tolist(), None if len(data) else pa.int64())})
    return data


def frame_tables(frame: Any) -> list[Tabular]:
    if not is_frame(frame):
        raise InputError(f"A {type(frame).__name__} cannot be read as a table. Give a path or a data frame.")
    label = "the data frame"
    arrow = isinstance(frame, pa.Table)
    levels = [] if arrow else getattr(frame.index, "names", [frame.index.name])
    index: dict[str, Any] = {}
    if any(name is not None and name not in frame.columns for name in levels):
        frame, index = frame.reset_index(), {"index": 0}  # a named index often holds the IDs
    elif levels == [None] and is_instance(frame, "pandas", "DataFrame"):
        index = {"hides_index": not np.array_equal(frame.index, np.arange(len(frame)))}
    if is_instance(frame, "dask.dataframe", "DataFrame"):
        heads = (
            frame.partitions[number].head(SAMPLE_ROWS, npartitions=-1, compute=False).compute()
            for number in range(frame.npartitions)
        )
        names, types, shapes, sizes = _describe(next((head for head in heads if len(head)), frame._meta), label)
        # What a lazy frame holds is unknown until it is computed, so no earlier result may pass for this one's.
        rows = frame.npartitions * LAZY_PARTITION_ROWS
        return [LazyFrame(label, None, uuid.uuid4().hex, names, types, rows, False, frame, 0, shapes, sizes, **index)]
    rows_of = frame if arrow else frame.iloc
    names, types, shapes, sizes = _describe(rows_of[:SAMPLE_ROWS], label)
    tables: list[Tabular] = []
    for start, stop in ranges(len(frame), FRAME_BYTES // max(1, sum(sizes))) or [(0, 0)]:
        content = rows_of[start:stop], start, shapes, sizes
        tables.append(FrameTable(label, None, "", names, types, stop - start, True, *content, **index))
    return tables
