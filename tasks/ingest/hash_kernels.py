"""Hash tables that give each distinct integer or string the next free code.

A table is an (n, 2) array of uint64 with linear probing, and the second word of a free slot is 0. It is far larger
than the cache, so the kernels ask for the slots of a whole window of keys before they look at the first.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..intrinsics import prefetch, word_at
from ..jit import kernel

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]
Offsets = NDArray[np.int64]

WINDOW = 64
LENGTH_BITS = 24
_ONE, _EIGHT, _HALF = np.uint64(1), np.uint64(8), np.uint64(32)
_LOW_HALF, _LENGTH_SHIFT, _LENGTH_MASK = np.uint64(2**32 - 1), np.uint64(LENGTH_BITS), np.uint64(2**LENGTH_BITS - 1)
_ODD, _OTHER_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)


@kernel
def _mix(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> _HALF)) * _ODD
    word = (word ^ (word >> _HALF)) * _OTHER_ODD
    return word ^ (word >> _HALF)


@kernel
def _home(hashed: np.uint64, slots: np.uint64) -> np.uint64:
    return ((hashed & _LOW_HALF) * slots) >> _HALF


@kernel
def encode_integers(keys: Words, table: Words, known: Words, count: int, codes: NDArray[np.uint32]) -> int:
    """Fill `codes`, and append new keys to the `count` that are `known`. Slots hold a key and its code + 1."""
    slots, homes = np.uint64(len(table)), np.empty(WINDOW, np.uint64)
    for first in range(0, len(keys), WINDOW):
        window = keys[first : first + WINDOW]
        for number in range(len(window)):
            homes[number] = _home(_mix(window[number]), slots)
            prefetch(table, homes[number] << _ONE)
        for number in range(len(window)):
            key, slot = window[number], homes[number]
            while table[slot, 1] and table[slot, 0] != key:
                slot = slot + _ONE if slot + _ONE < slots else np.uint64(0)
            if not table[slot, 1]:
                known[count] = key
                count += 1
                table[slot, 0], table[slot, 1] = key, count
            codes[first + number] = table[slot, 1] - _ONE
    return count


@kernel
def encode_strings(
    offsets: Offsets, data: Bytes, table: Words, ends: Offsets, known: Bytes, count: int, codes: NDArray[np.uint32]
) -> int:
    """Likewise for strings. Slots hold a string's start and length, and half of its hash with its code + 1."""
    slots, hashes = np.uint64(len(table)), np.empty(WINDOW, np.uint64)
    for first in range(0, len(offsets) - 1, WINDOW):
        bounds = offsets[first : first + WINDOW + 1]
        for number in range(len(bounds) - 1):
            start, stop = np.uint64(bounds[number]), np.uint64(bounds[number + 1])
            hashed = (stop - start) * _ODD
            if stop - start >= _EIGHT:
                while start + _EIGHT < stop:
                    hashed, start = _mix(hashed ^ word_at(data, start)), start + _EIGHT
                hashed ^= word_at(data, stop - _EIGHT)
            else:
                for place in range(start, stop):
                    hashed = ((hashed << _EIGHT) | (hashed >> np.uint64(56))) ^ data[place]
            hashes[number] = _mix(hashed)
            prefetch(table, _home(hashes[number], slots) << _ONE)
        for number in range(len(bounds) - 1):
            slot = _home(hashes[number], slots)
            while table[slot, 1] and (table[slot, 1] ^ hashes[number]) >> _HALF:
                slot = slot + _ONE if slot + _ONE < slots else np.uint64(0)
            prefetch(known, table[slot, 0] >> _LENGTH_SHIFT)
        for number in range(len(bounds) - 1):
            start, length = np.uint64(bounds[number]), np.uint64(bounds[number + 1] - bounds[number])
            slot = _home(hashes[number], slots)
            while table[slot, 1]:
                if not (table[slot, 1] ^ hashes[number]) >> _HALF and table[slot, 0] & _LENGTH_MASK == length:
                    other, done, difference = table[slot, 0] >> _LENGTH_SHIFT, np.uint64(0), np.uint64(0)
                    if length >= _EIGHT:
                        difference = word_at(data, start + length - _EIGHT) ^ word_at(known, other + length - _EIGHT)
                        while done + _EIGHT < length:
                            difference |= word_at(data, start + done) ^ word_at(known, other + done)
                            done += _EIGHT
                    else:
                        for place in range(length):
                            difference |= data[start + place] ^ known[other + place]
                    if not difference:
                        break
                slot = slot + _ONE if slot + _ONE < slots else np.uint64(0)
            if not table[slot, 1]:
                other = np.uint64(ends[count])
                for place in range(length):
                    known[other + place] = data[start + place]
                count += 1
                ends[count] = other + length
                table[slot, 0] = other << _LENGTH_SHIFT | length
                table[slot, 1] = hashes[number] & ~_LOW_HALF | np.uint64(count)
            codes[first + number] = (table[slot, 1] & _LOW_HALF) - _ONE
    return count


@kernel
def search_strings(
    offsets: Offsets, data: Bytes, bound_offsets: Offsets, bounds: Bytes, found: NDArray[np.uint32]
) -> None:
    """For each string, how many of the ascending `bounds` are at most that string, bytewise."""
    for number in range(len(found)):
        start, length = offsets[number], offsets[number + 1] - offsets[number]
        low, high = 0, len(bound_offsets) - 1
        while low < high:
            middle = (low + high) >> 1
            other, other_length = bound_offsets[middle], bound_offsets[middle + 1] - bound_offsets[middle]
            same, shorter = 0, min(length, other_length)
            while same < shorter and data[start + same] == bounds[other + same]:
                same += 1
            if length < other_length if same == shorter else data[start + same] < bounds[other + same]:
                high = middle
            else:
                low = middle + 1
        found[number] = low


@kernel
def take_codes(values: NDArray[Any], codes: NDArray[np.uint32], taken: NDArray[Any]) -> None:
    """``values[codes]``, without the copy of `codes` as int64 that NumPy makes first."""
    for number in range(len(codes)):
        taken[number] = values[codes[number]]
