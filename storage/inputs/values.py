"""From Arrow columns to checked NumPy arrays."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..rows import Array

ArrowArray = Any
ArrowType = Any

MISSING = ("", "NA", "N/A", "n/a", "NULL", "null", "None", "\\N", "#N/A")
TIME_TYPES = (pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("ns"), pa.timestamp("ns", "UTC"))
VECTOR_ENDS, VECTOR_SEPARATOR = "[] \r\n", r"[,;\s]+"
NUMBER_TYPES = (pa.int64(), pa.uint64(), pa.float64(), pa.bool_(), *TIME_TYPES)
_NUMBER_REMEDY = "Write numbers like -1234.5 and dates like 2024-01-31, or ask for labels with COLUMN:category."
ROW_REMEDY = "Fill it in, or remove the row."
FILL_REMEDY = "Fill it in, or give --fill-missing a number to store there."


class RowFault(Exception):
    """A bad value in a batch. Whoever knows where the batch came from makes it an InputError."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(row, message)
        self.row, self.message = row, message


def is_text(kind: ArrowType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return str(kind) in ("string", "large_string", "string_view", "binary", "large_binary", "binary_view")


def is_whole(kind: ArrowType) -> bool:
    """Databases export their integer keys as decimals without a fraction."""
    return bool(pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and not kind.scale))


def is_list(kind: ArrowType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_spark_vector(kind: ArrowType) -> bool:
    return bool(pa.types.is_struct(kind)) and [field.name for field in kind] == ["type", "size", "indices", "values"]


def element_type(kind: ArrowType) -> ArrowType:
    if is_spark_vector(kind):
        return element_type(kind.field("values").type)
    return element_type(kind.value_type) if is_list(kind) or pa.types.is_dictionary(kind) else kind


def numpy_dtype(kind: ArrowType) -> np.dtype[Any] | None:
    """The dtype that stores values of a scalar type. Times become microseconds since 1970."""
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_null(kind):
        return np.dtype(np.int64)
    if pa.types.is_decimal(kind):
        return np.dtype(np.float64 if kind.scale else np.int64)
    if pa.types.is_boolean(kind):
        return np.dtype(bool)
    if pa.types.is_floating(kind):
        return np.dtype(f"f{kind.bit_width // 8}")
    return np.dtype(str(kind)) if pa.types.is_integer(kind) else None


def to_arrow(values: Array) -> ArrowArray:
    """A flat numeric array. ``pa.array`` would import pandas, which takes longer than most inputs."""
    if values.dtype == bool:
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def to_numpy(column: ArrowArray) -> Array:
    """A view of a numeric column, with any values where it has nulls. Arrow's own would import pandas."""
    if pa.types.is_boolean(column.type):
        return to_numpy(column.cast(pa.uint8())).view(bool)
    dtype = numpy_dtype(column.type)
    assert dtype is not None
    if not len(column):
        return np.empty(0, dtype)
    return np.frombuffer(column.buffers()[1], dtype, len(column), column.offset * dtype.itemsize)


def whole(column: ArrowArray) -> ArrowArray:
    """A chunked column as one array, copied only if it has several chunks."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def first_true(mask: Array) -> int:
    return int(np.argmax(mask))


def try_cast(column: ArrowArray, kind: ArrowType) -> ArrowArray | None:
    try:
        return column.cast(kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def first_uncastable(column: ArrowArray, kind: ArrowType) -> int:
    return bisect_left(range(len(column)), True, key=lambda row: try_cast(column[: row + 1], kind) is None)


def checked_numbers(column: ArrowArray, kind: ArrowType) -> ArrowArray:
    if (cast := try_cast(column, kind)) is None:
        row = first_uncastable(column, kind)
        raise RowFault(row, f"is {column[row]}, which does not fit {kind}. Store the column as text or as floats.")
    return cast


def as_text(column: ArrowArray) -> ArrowArray:
    """Any scalar column as valid UTF-8."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if (text := try_cast(column, pa.large_string())) is None:
        row = first_uncastable(column, pa.large_string())
        raise RowFault(row, f"is {column[row].as_py()!r:.80}, which is not UTF-8. Name the encoding with --encoding.")
    return text


def _present_text(column: ArrowArray) -> ArrowArray:
    """Trimmed text, with a null for each way to write a missing value."""
    import pyarrow.compute as pc

    text = pc.utf8_trim_whitespace(as_text(column))
    return pc.if_else(pc.is_in(text, pa.array(MISSING, text.type)), pa.scalar(None, text.type), text)


def _split_vectors(column: ArrowArray) -> ArrowArray:
    """Text like [1, 2] or 1;2 as lists of text."""
    import pyarrow.compute as pc

    return pc.split_pattern_regex(pc.utf8_trim(_present_text(column), VECTOR_ENDS), VECTOR_SEPARATOR)


def parse_numbers(column: ArrowArray, remedy: str) -> ArrowArray:
    """Text as the first type that all of it fits."""
    import pyarrow.compute as pc

    # Arrow reads 0x10 as an integer, and +1 as a float only.
    text = pc.replace_substring_regex(_present_text(column), r"^\+(\d)|^(-?0[xX])", r"\1\2\2")
    text = pc.replace_substring(text, " UTC", "Z")
    for kind in NUMBER_TYPES:
        if (parsed := try_cast(text, kind)) is not None:
            return parsed
    row = min(max(first_uncastable(text, kind) for kind in NUMBER_TYPES), len(text) - 1)
    raise RowFault(row, f"is {as_text(column)[row].as_py()!r:.80}, which is not a number. {remedy}")


def list_shape(column: ArrowArray) -> tuple[int, ...]:
    """The shape of the first row that is not null."""
    if is_spark_vector(column.type):
        first = next((row for row in column.to_pylist() if row), None)
        return (0 if first is None else len(first["values"]) if first["type"] else first["size"],)
    if not is_list(column.type):
        return ()
    first = column.drop_null()[:1].flatten()
    return (getattr(column.type, "list_size", len(first)), *list_shape(first))


def _scalars(column: ArrowArray, fill: float | None, remedy: str) -> Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if is_text(column.type):
        column = parse_numbers(column, "Write it as an integer." if remedy == ROW_REMEDY else _NUMBER_REMEDY)
        if column.null_count and fill is not None and fill % 1 != 0 and pa.types.is_integer(column.type):
            column = try_cast(column, pa.float64()) or column  # text has no dtype that NaN or a fraction must fit
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("us", getattr(column.type, "tz", None)), safe=False)
    elif pa.types.is_decimal(column.type) or pa.types.is_null(column.type):
        column = checked_numbers(column, pa.from_numpy_dtype(numpy_dtype(column.type)))
    values = to_numpy(column)
    if not column.null_count:
        return values
    missing = to_numpy(column.is_null())
    if fill is None:
        raise RowFault(first_true(missing), f"has no value. {remedy}")
    return np.where(missing, _filler(fill, values.dtype, missing), values)


def _filler(fill: float | None, dtype: np.dtype[Any], missing: Array) -> Array:
    try:
        return cast_exactly(np.array([fill]), dtype)
    except RowFault:
        message = f"has no value, and {fill:g} does not fit its {dtype}. Fill it with one that does."
        raise RowFault(first_true(missing), message) from None


def _spark_vectors(column: ArrowArray, width: int, fill: float | None) -> Array:
    """Spark ML's vectors, which are dense or sparse row by row."""
    kinds, sizes, indices, values = column.flatten()
    missing = to_numpy(column.is_null())
    if missing.any() and fill is None:
        raise RowFault(first_true(missing), f"has no value. {FILL_REMEDY}")
    sparse = (to_numpy(kinds) == 0) & ~missing
    counts = to_numpy(values.value_lengths().fill_null(0))
    _check_lengths(np.where(sparse, to_numpy(sizes), counts), width, missing)
    rows = np.repeat(np.arange(len(column)), counts)
    positions = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    positions[sparse[rows]] = to_numpy(indices.filter(to_arrow(sparse)).flatten())
    dense = np.zeros((len(column), width))
    dense[rows, positions] = to_numpy(values.flatten())
    dense[missing] = fill or 0
    return dense.reshape(-1)


def _check_lengths(lengths: Array, width: int, missing: Array) -> None:
    ragged = (lengths != width) & ~missing
    if ragged.any():
        row = first_true(ragged)
        raise RowFault(row, f"has {lengths[row]} values, where other rows have {width}. Pad all rows to one length.")


def _flat(column: ArrowArray, width: int, fill: float | None, remedy: str) -> Array:
    """All values of a column whose rows must have `width` each."""
    if is_spark_vector(column.type):
        return _spark_vectors(column, width, fill)
    if not is_list(column.type):
        return _scalars(column, fill, remedy)
    missing = to_numpy(column.is_null())
    if column.null_count and fill is None:
        raise RowFault(first_true(missing), f"has no value. {remedy}")
    inner = column.flatten()
    inner_width = math.prod(list_shape(inner)) if len(inner) else 1
    length = width // max(1, inner_width)
    _check_lengths(to_numpy(column.value_lengths()), length, missing)
    try:
        values = _flat(inner, inner_width, fill, remedy)
    except RowFault as fault:
        raise RowFault(int(np.flatnonzero(~missing)[fault.row // length]), fault.message) from None
    if not column.null_count:
        return values
    filled = np.full((len(column), width), _filler(fill, values.dtype, missing)[0])
    filled[~missing] = values.reshape(len(column) - column.null_count, width)
    return filled.reshape(-1)


def numbers(columns: Sequence[ArrowArray], row_shape: tuple[int, ...], fill: float | None = None) -> Array:
    """One column of numbers or lists, or several of numbers, as rows of `row_shape`."""
    if len(columns) == 1:
        column = _split_vectors(columns[0]) if row_shape and is_text(columns[0].type) else columns[0]
        return _flat(column, math.prod(row_shape), fill, FILL_REMEDY).reshape(len(columns[0]), *row_shape)
    flat = [_scalars(column, fill, FILL_REMEDY) for column in columns]
    dtype = np.result_type(*{values.dtype for values in flat})
    stacked = np.stack([cast_exactly(values, dtype, lossless=True) for values in flat])
    return np.ascontiguousarray(stacked.T).reshape(len(columns[0]), *row_shape)


def whole_numbers(column: ArrowArray) -> Array:
    return _scalars(column, None, ROW_REMEDY)


def cast_exactly(values: Array, dtype: np.dtype[Any], lossless: bool = False) -> Array:
    """`values` as `dtype`, with no overflow. Only a float is rounded, and if `lossless` no integer becomes one so."""
    if values.dtype == dtype:
        return values
    with np.errstate(all="ignore"):
        cast = values.astype(dtype)
        if dtype.kind not in "fc":
            wrong = (cast != values) | ((cast < 0) != (values < 0))
        elif lossless and values.dtype.kind in "iu":
            wrong = cast.astype(values.dtype) != values
        else:
            wrong = np.isinf(cast)
            if wrong.any():
                wrong &= ~np.isinf(values)
    if wrong.any():
        place = first_true(wrong.reshape(-1))
        row = place // (values.size // len(values))
        raise RowFault(row, f"is {values.flat[place]}, which does not fit {dtype}. Choose a wider type, or rescale it.")
    return cast


def check_index(values: Array, below: int, remedy: str, lenient: bool = False) -> Array:
    """`values` as integers, if all are whole and from 0 to before `below`. If `lenient`, others become -1."""
    if values.dtype.kind not in "iu":
        wrong = ~(np.abs(values) <= 2 ** (np.finfo(values.dtype).nmant + 1)) if values.dtype.kind == "f" else None
        if wrong is None or (wrong := wrong | (values != np.floor(values))).any():
            row = 0 if wrong is None else first_true(wrong)
            raise RowFault(row, f"is {values[row]}, which is not an exact whole number. Write it as an integer.")
        values = values.astype(np.int64)
    # Seen as unsigned, negative numbers are large, so one pass finds both faults.
    limit = min(below, int(np.iinfo(values.dtype).max) + 1)
    unsigned = values.view(f"u{values.itemsize}")
    if len(values) and int(unsigned.max()) >= limit:
        if lenient:
            return np.where(unsigned >= limit, -1, values.astype(np.int64))
        row = first_true(unsigned >= limit)
        allowed = f"outside 0 to {below - 1:,}" if below else "but there are none to refer to"
        raise RowFault(row, f"is {values[row]}, {allowed}. {remedy}")
    return values
