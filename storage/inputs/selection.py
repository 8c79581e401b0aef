"""Columns of one or more tables that are to become one array."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..rows import index_dtype
from .tabular import Tabular
from .values import element_type, is_text, is_whole

MAX_CATEGORIES = 100_000

Kind = Literal["index", "number", "category", "id"]
Part = tuple[Tabular, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Selection:
    """Make one with `select_index`, `select_feature` or `select_ids`."""

    what: str  # for messages, such as "source node ID" or "feature 'age'"
    kind: Kind
    parts: tuple[Part, ...]  # in row order, without the empty tables
    dtype: np.dtype[Any]  # text may turn out to need a wider one, unless it is `forced`
    row_shape: tuple[int, ...] = ()
    forced: bool = False
    below: int = 0  # what an index must be less than, or how many labels there may be
    remedy: str = ""  # for going past that, or for an ID that the node table lacks
    lenient: bool = False  # whether such an index or ID reads as -1 instead
    space: str = ""  # the node type of IDs; labels share their codes if they share this
    defines: bool = False  # whether these are the IDs of the node table
    as_text: bool = False  # whether labels that are integers are ordered as text
    fill: float | None = None  # for missing values

    @property
    def rows(self) -> int:
        return sum(table.rows for table, _ in self.parts)

    @property
    def exact(self) -> bool:
        return all(table.exact for table, _ in self.parts)

    @property
    def nbytes(self) -> int:
        return self.rows * math.prod(self.row_shape) * self.dtype.itemsize

    @property
    def files(self) -> str:
        labels = [table.label for table, _ in self.parts]
        return f"{labels[0]} and {len(labels) - 1:,} more" if len(labels) > 2 else " and ".join(labels) or "no file"

    def __str__(self) -> str:
        shape = f"[{', '.join(map(str, self.row_shape))}]" if self.row_shape else ""
        return "category" if self.kind == "category" else f"{self.dtype}{shape}"


def _filled(parts: Iterable[Part]) -> tuple[Part, ...]:
    return tuple(part for part in parts if not part[0].is_empty)


def _scalars(what: str, parts: Iterable[Part], floats: bool) -> tuple[Part, ...]:
    filled = _filled(parts)
    for table, (column,) in filled:
        kind = table.types[column]
        whole = is_whole(kind) or (floats and pa.types.is_floating(kind))
        if not (whole or is_text(kind) or not table.typed):
            raise InputError(
                f"{table.label}: {table.column_name(column)} holds {kind} values, which cannot be a {what}. "
                "Store IDs as integers or text, or choose another column."
            )
    return filled


def select_index(what: str, parts: Iterable[Part], below: int, remedy: str) -> Selection:
    """One column per table, of whole numbers from 0 to before `below`."""
    dtype = index_dtype(below - 1)
    return Selection(what, "index", _scalars(what, parts, floats=True), dtype, below=below, remedy=remedy)


def select_ids(what: str, parts: Iterable[Part], space: str, remedy: str = "") -> Selection:
    """One column per table, of original IDs of the node type `space`."""
    return Selection(what, "id", _scalars(what, parts, floats=False), np.dtype(np.int32), remedy=remedy, space=space)


def select_feature(name: str, parts: Iterable[Part], fill: float | None = None, dtype: str | None = None) -> Selection:
    """Numbers, or categories if the one column holds text. `dtype` overrules the tables: NumPy's name, or category."""
    what, given = f"feature {name!r}", list(parts)
    filled = _filled(given)
    # An empty table may still say what its rows would be.
    telling = filled or tuple(part for part in given if part[0].typed)[:1]
    texts = [(table, c) for table, columns in telling for c in columns if is_text(element_type(table.types[c]))]
    if dtype == "category" or (texts and dtype is None):
        for table, columns in telling:
            if len(columns) > 1 or (table.typed and table.row_shape(columns)):
                place = f"{texts[0][0].label}, {texts[0][0].column_name(texts[0][1])}" if texts else table.label
                raise InputError(
                    f"{place} holds labels, but {what} has several values in each row. "
                    "Choose numeric columns, or one column of labels."
                )
        remedy = "Store it as numbers, or leave it out."
        return Selection(what, "category", filled, np.dtype(np.int64), below=MAX_CATEGORIES, remedy=remedy, fill=fill)
    if not telling:
        return Selection(what, "number", (), np.dtype(dtype or np.float32))
    first, shape = telling[0][0], telling[0][0].row_shape(telling[0][1])
    dtypes = [np.dtype(dtype) if dtype else _common_dtype(what, part) for part in telling]
    for (table, columns), found in zip(telling, dtypes, strict=True):
        if table.row_shape(columns) != shape or (found != dtypes[0] and table.typed and first.typed):
            raise InputError(
                f"{table.label} has {what} as {found} rows of shape {table.row_shape(columns)}, but {first.label} "
                f"has {dtypes[0]} rows of shape {shape}. Write all files of a feature alike."
            )
    return Selection(what, "number", filled, np.result_type(*set(dtypes)), shape, dtype is not None, fill=fill)


def _common_dtype(what: str, part: Part) -> np.dtype[Any]:
    table, columns = part
    dtypes = set()
    for column in columns or (0,):
        if (dtype := table.dtype(column)) is None:
            raise InputError(
                f"{table.label}: {table.column_name(column)} holds {table.types[column]} values, which {what} "
                "cannot store. Use numbers, times, text labels or lists of numbers."
            )
        dtypes.add(dtype)
    return np.result_type(*dtypes)
