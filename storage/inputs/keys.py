"""Original IDs and labels as Arrow arrays of int64, uint64 or large strings, in memory and in scratch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from ..location import Location
from ..rows import Array, Rows
from ..schema import TextIds
from ..scratch import Saved, save
from .values import (
    MISSING,
    ArrowArray,
    RowFault,
    as_text,
    checked_numbers,
    first_true,
    is_text,
    is_whole,
    to_numpy,
    try_cast,
)

MAX_KEY_BYTES = 1 << 16
_NO_NUMBERS = (*MISSING, "nan", "NaN", "inf", "-", "?", "#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!")
_STRAY = r"(?i)^(src|dst|from|to|node|(\w+[_ ])?id|(grand )?total|sum|[-=:]+|\d+\s+[#%].*)$"
KEY_TYPES = {"int64": pa.int64(), "uint64": pa.uint64(), "text": pa.large_string()}


def text_buffers(text: ArrowArray) -> tuple[Array, Array]:
    """Read-only offsets into, and bytes of, an array of large strings."""
    _, offsets, data = text.buffers()
    buffers = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset), np.frombuffer(data or b"", np.uint8)
    for each in buffers:
        each.flags.writeable = False
    return buffers


def text_array(offsets: Array, data: Array) -> ArrowArray:
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def text_of(strings: Sequence[str]) -> ArrowArray:
    encoded = [string.encode() for string in strings]
    return text_array(np.cumsum([0, *map(len, encoded)], dtype=np.int64), np.frombuffer(b"".join(encoded), np.uint8))


def checked_keys(column: ArrowArray, parsed: bool, among_numbers: bool, blank_ok: bool, remedy: str) -> ArrowArray:
    """A column as keys. If it was `parsed` from text, what stands for a missing or a broken value is refused too."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.null_count:
        if not blank_ok:
            raise RowFault(first_true(to_numpy(column.is_null())), f"has no value. {remedy}")
        column = as_text(column).fill_null("")
    if is_whole(column.type):
        return column if column.type in KEY_TYPES.values() else checked_numbers(column, pa.int64())
    text = as_text(column)
    offsets, data = text_buffers(text)
    lengths, data = np.diff(offsets), data[offsets[0] : offsets[-1]]
    if lengths.max() > MAX_KEY_BYTES:
        raise RowFault(int(lengths.argmax()), f"is longer than {MAX_KEY_BYTES >> 10} KiB, the limit. Shorten it.")
    if not blank_ok and not lengths.all():
        raise RowFault(int(lengths.argmin()), f"has no value. {remedy}")
    if parsed and len(data) and data.min() <= 10 and (data == 10).any():
        row = int(np.searchsorted(offsets, offsets[0] + first_true(data == 10), side="right")) - 1
        raise RowFault(row, "runs over several lines. Close or remove the quote that starts it.")
    if parsed and not among_numbers and (data == ord("\\")).any():
        import pyarrow.compute as pc

        if (missing := to_numpy(pc.is_in(text, text_of(["\\N"])))).any():
            raise RowFault(first_true(missing), "is \\N, as databases write a missing value. Fill it in, or remove it.")
    if parsed and among_numbers and not blank_ok and (data.max() > ord("9") or data.min() < ord("0")):
        import pyarrow.compute as pc

        if (missing := to_numpy(pc.is_in(text, text_of(_NO_NUMBERS)))).any():
            row = first_true(missing)
            raise RowFault(row, f"is {text[row].as_py()!r}, so it has no value. {remedy}")
        if (stray := to_numpy(pc.match_substring_regex(text, _STRAY))).any():
            row = first_true(stray)
            raise RowFault(
                row, f"is {text[row].as_py()!r:.80} among numbers, as in a heading, a total or a remark. Remove that."
            )
    return text


def as_integers(text: ArrowArray) -> ArrowArray | None:
    """Strings as integers, if each is just how its integer is written."""
    for kind in (pa.int64(), pa.uint64()):
        # Arrow takes long to fail on many strings, so a few go first.
        integers = None if try_cast(text[:64], kind) is None else try_cast(text, kind)
        if integers is not None and integers.cast(text.type).equals(text):
            return integers
    return None


def first_odd(text: ArrowArray) -> str | None:
    """The first string that is not an integer in plain form."""
    import pyarrow.compute as pc

    odd = ~to_numpy(pc.match_substring_regex(text, "^(0|-?[1-9][0-9]*)$"))
    return str(text[first_true(odd)]) if odd.any() else None


@dataclass(frozen=True)
class SavedKeys:
    values: Saved  # integers, or the offsets of strings from 0 on
    data: Saved | None

    @classmethod
    def of(cls, location: Location, keys: ArrowArray) -> "SavedKeys":
        if not is_text(keys.type):
            return cls(save(location, to_numpy(keys)), None)
        offsets, data = text_buffers(keys)
        return cls(
            save(location / "ends", offsets - offsets[0]), save(location / "text", data[offsets[0] : offsets[-1]])
        )

    def __len__(self) -> int:
        return len(self.values) - (self.data is not None)

    @property
    def kind(self) -> str:
        return self.values.spec.dtype if self.data is None else "text"

    def read(self, start: int = 0, stop: int | None = None) -> ArrowArray:
        stop = len(self) if stop is None else stop
        if self.data is None:
            values = self.values.read(start, stop)
            return pa.Array.from_buffers(KEY_TYPES[self.kind], len(values), [None, pa.py_buffer(values)])
        offsets = self.values.read(start, stop + 1)
        return text_array(offsets - offsets[0], self.data.read(int(offsets[0]), int(offsets[-1])))


def joined_keys(kind: str, pieces: Sequence[SavedKeys]) -> Rows | TextIds:
    """Keys of one kind, end to end."""
    if kind != "text":
        return Rows(kind, (), [piece.values for piece in pieces])
    offsets, data, size = [Rows.full(1, 0)], [], 0
    for piece in pieces:
        assert piece.data is not None
        offsets.append(piece.values.rows().cut(1, len(piece) + 1).map(partial(np.add, size), np.int64))
        data.append(piece.data)
        size += len(piece.data)
    return TextIds(Rows.join(*offsets), Rows(np.uint8, (), data))
