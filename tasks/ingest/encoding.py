"""Replaces keys by codes into a dictionary of the distinct ones, within a set amount of memory."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...storage.inputs.keys import SavedKeys, as_integers, first_odd, text_array, text_buffers
from ...storage.inputs.values import ArrowArray, is_text, to_arrow, to_numpy
from ...storage.location import Location
from .hash_kernels import encode_integers, encode_strings

MAX_LOAD = 0.7
KEY_BYTES = int(16 / MAX_LOAD) + 9  # a slot, and the key or its offset
MAX_KEYS = 1 << 28
SAMPLED_KEYS = 256
_REFILLED_KEYS = 1 << 16


class Encoder:
    """Gives each distinct key of one Arrow type the next code, from 0 on."""

    def __init__(self, kind: pa.DataType, most_keys: int, most_text: int, expected_keys: int = 0) -> None:
        self.kind, self.count = kind, 0
        self._most_keys = most_keys
        # Memory counts only once it is written to, so these need not grow.
        self._known = np.empty(most_keys + 1, np.int64)
        self._known[0] = 0
        self._text = np.empty(most_text, np.uint8) if is_text(kind) else None
        self._table = np.zeros((int(expected_keys / MAX_LOAD) + 1, 2), np.uint64)

    @classmethod
    def within(cls, most_bytes: int, first: ArrowArray) -> "Encoder":
        """An encoder for keys like the `first`, which fit it in any case."""
        size = text_size(first)
        keys = min(MAX_KEYS, max(len(first), most_bytes * len(first) // (KEY_BYTES * len(first) + size)))
        return cls(first.type, keys, max(size, min(most_bytes - keys * KEY_BYTES, 4 * keys * size // len(first))))

    def fits(self, keys: ArrowArray) -> bool:
        if keys.type != self.kind or self.count + len(keys) > self._most_keys:
            return False
        return self._text is None or int(self._known[self.count]) + text_size(keys) <= len(self._text)

    def encode(self, keys: ArrowArray) -> NDArray[np.uint32]:
        if self.count + len(keys) >= MAX_LOAD * len(self._table):
            self._grow(min(self._most_keys, 4 * (self.count + len(keys))))
        return self._insert(keys)

    def keys(self) -> ArrowArray:
        """The distinct keys, by code."""
        if self._text is None:
            return to_arrow(self._known[: self.count]).view(self.kind)
        return text_array(self._known[: self.count + 1], self._text[: self._known[self.count]])

    def finish(self) -> ArrowArray:
        """The distinct keys, once the table has made room for working on them."""
        del self._table
        return self.keys()

    def _grow(self, keys: int) -> None:
        if (slots := int(keys / MAX_LOAD) + 2) > len(self._table):
            known, self.count = self.finish(), 0
            self._table = np.zeros((slots, 2), np.uint64)
            for start in range(0, len(known), _REFILLED_KEYS):
                self._insert(known[start : start + _REFILLED_KEYS])

    def _insert(self, keys: ArrowArray) -> NDArray[np.uint32]:
        codes = np.empty(len(keys), np.uint32)
        if self._text is None:
            words = to_numpy(keys).view(np.uint64)
            words.flags.writeable = False  # one form of array, so one compilation
            self.count = encode_integers(words, self._table, self._known.view(np.uint64), self.count, codes)
        else:
            self.count = encode_strings(*text_buffers(keys), self._table, self._known, self._text, self.count, codes)
        return codes


def text_size(keys: ArrowArray) -> int:
    if not is_text(keys.type):
        return 0
    offsets, _ = text_buffers(keys)
    return int(offsets[-1] - offsets[0])


@dataclass(frozen=True)
class Dictionary:
    """Distinct keys in scratch, by code."""

    keys: SavedKeys
    negative: bool  # whether any is
    sample: list[int | str]
    odd: str | None = None  # a string that was parsed from text and is no integer

    @classmethod
    def of(cls, location: Location, keys: ArrowArray, parsed: bool = False) -> "Dictionary":
        """Strings that were `parsed` from text become integers if they can. Unsigned ones stay so only if they must."""
        odd = None
        if parsed and (integers := as_integers(keys)) is not None:
            keys = integers
        elif parsed:
            odd = first_odd(keys[:64]) or first_odd(keys)
        negative = not is_text(keys.type) and bool(to_numpy(keys).view(np.int64).min() < 0)
        if keys.type == pa.uint64():
            keys, negative = keys if negative else keys.view(pa.int64()), False
        chosen = np.random.default_rng(len(keys)).integers(len(keys), size=min(len(keys), SAMPLED_KEYS))
        return cls(SavedKeys.of(location, keys), negative, [keys[number].as_py() for number in chosen.tolist()], odd)
