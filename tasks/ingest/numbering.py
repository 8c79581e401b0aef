"""Merges the dictionaries of many tasks, range of keys by range, and maps their codes to input IDs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...storage.inputs.keys import KEY_TYPES, SavedKeys, text_buffers, text_of
from ...storage.inputs.recent import recall
from ...storage.inputs.values import to_arrow, to_numpy
from ...storage.location import Location
from ...storage.rows import Array, Piece, Rows, index_dtype
from ...storage.scratch import Saved, save
from .encoding import Dictionary, Encoder
from .hash_kernels import search_strings, take_codes


@dataclass(frozen=True)
class Ranged:
    """A dictionary's keys, grouped by the range that they fall in."""

    keys: SavedKeys
    codes: Saved | None  # of each key; None if that is its position
    offsets: Array  # where each range starts, and then the total


@dataclass(frozen=True)
class Share:
    """The keys that one dictionary has in one range."""

    keys: SavedKeys
    codes: Saved | None
    start: int
    stop: int
    first_row: int | None  # if the dictionary lists rows of the node table


@dataclass(frozen=True)
class Merged:
    ranks: Saved  # of each key of each share: its rank in the range, or else its row in the node table or -1
    keys: SavedKeys | None  # the distinct keys, ascending, unless there is a node table
    repeated: tuple[int, Any] | None = None  # the first row of the node table that repeats a key, and that key


@dataclass(frozen=True, eq=False)
class Renumbered(Piece):
    """A chunk of codes, read as the input IDs that they stand for."""

    codes: Saved
    ids: Saved  # by code; -1 for a key that the node table lacks
    first_unknown: tuple[int, Any] | None  # the row and key of the first such

    def __len__(self) -> int:
        return len(self.codes)

    def read(self, start: int, stop: int) -> Array:
        ids = recall((self.ids.location, self.ids.digests.tobytes()), self.ids.load)
        values = np.empty(stop - start, ids.dtype)
        take_codes(ids, self.codes.read(start, stop), values)
        return values


def convert_keys(dictionary: Dictionary, kind: str, location: Location) -> Dictionary:
    keys = dictionary.keys.read().cast(KEY_TYPES[kind])
    sample = [str(key) if kind == "text" else key for key in dictionary.sample]
    return Dictionary(SavedKeys.of(location, keys), dictionary.negative, sample)


def split_by_range(saved: SavedKeys, bounds: Sequence[Any], location: Location) -> Ranged:
    keys = saved.read()
    if saved.kind == "text":
        found: Array = np.empty(len(keys), np.uint32)
        search_strings(*text_buffers(keys), *text_buffers(text_of(bounds)), found)
    else:
        found = np.searchsorted(np.array(bounds, saved.kind), to_numpy(keys), side="right")
    # NumPy's stable sort is a radix sort on types of up to 16 bits.
    found = found.astype(np.min_scalar_type(len(bounds)))
    codes = np.argsort(found, kind="stable").astype(np.uint32)
    offsets = np.append(np.searchsorted(found[codes], np.arange(len(bounds) + 1, dtype=found.dtype)), len(keys))
    return Ranged(SavedKeys.of(location / "keys", keys.take(to_arrow(codes))), save(location / "codes", codes), offsets)


def merge_range(shares: Sequence[Share], kind: str, has_table: bool, location: Location) -> Merged:
    sizes = [share.stop - share.start for share in shares]
    text = sum(_text_bytes(share) for share in shares)
    encoder = Encoder(KEY_TYPES[kind], sum(sizes), text)
    codes = [encoder.encode(share.keys.read(share.start, share.stop)) for share in shares]
    keys = encoder.finish()
    if has_table:
        ranks, repeated = _table_rows(shares, codes, len(keys))
        distinct, fault = None, repeated and (repeated[0], keys[repeated[1]].as_py())
    else:
        order = _ascending(keys, kind)
        ranks = np.empty(len(keys), np.int32)
        ranks[order] = np.arange(len(keys), dtype=np.int32)
        distinct, fault = SavedKeys.of(location / "keys", keys.take(to_arrow(order))), None
    return Merged(
        save(location / "ranks", np.concatenate([ranks[:0], *(ranks[each] for each in codes)])), distinct, fault
    )


def _text_bytes(share: Share) -> int:
    if share.keys.data is None:
        return 0
    ends = share.keys.values
    return int(ends.read(share.stop, share.stop + 1)[0] - ends.read(share.start, share.start + 1)[0])


def _ascending(keys: Any, kind: str) -> Array:
    if kind != "text":
        return np.argsort(to_numpy(keys))
    import pyarrow.compute as pc

    return to_numpy(pc.sort_indices(keys)).view(np.int64)


def _table_rows(shares: Sequence[Share], codes: Sequence[Array], count: int) -> tuple[Array, tuple[int, int] | None]:
    """The row of the node table for each code, or -1; and the first row that repeats a code, with that code."""
    rows, repeated = np.full(count, -1, np.int64), None
    listing = [(share, each) for share, each in zip(shares, codes, strict=True) if share.first_row is not None]
    for share, each in sorted(listing, key=lambda pair: pair[0].first_row or 0):
        own = np.arange(share.start, share.stop) if share.codes is None else share.codes.read(share.start, share.stop)
        own = own.astype(np.int64) + (share.first_row or 0)
        if repeated is None and len(again := np.flatnonzero(rows[each] >= 0)):
            repeated = int(own[again[0]]), int(each[again[0]])
        rows[each] = own
    return rows.astype(index_dtype(int(rows.max(initial=0)))), repeated


def renumber(
    dictionary: SavedKeys,
    codes: Saved | None,
    ranks: Sequence[tuple[Rows, int]],
    chunks: Sequence[Saved],
    nodes: int,
    location: Location,
) -> list[Renumbered]:
    """`chunks` of codes as input IDs, given the dictionary's ranks in each range and where that range starts."""
    ids, filled = np.empty(len(dictionary), index_dtype(nodes)), 0
    for rows, first in ranks:
        places = slice(filled, filled + len(rows))
        ids[places if codes is None else codes.read(places.start, places.stop)] = np.asarray(rows, ids.dtype) + first
        filled += len(rows)
    saved, complete = save(location, ids), ids.min() >= 0
    return [Renumbered(chunk, saved, None if complete else _first_unknown(chunk, ids, dictionary)) for chunk in chunks]


def _first_unknown(chunk: Saved, ids: Array, dictionary: SavedKeys) -> tuple[int, Any] | None:
    codes = chunk.load()
    if not len(unknown := np.flatnonzero(ids[codes] < 0)):
        return None
    code = int(codes[unknown[0]])
    return int(unknown[0]), dictionary.read(code, code + 1)[0].as_py()


def read_labels(pieces: Sequence[SavedKeys]) -> list[str]:
    return [str(label) for piece in pieces for label in piece.read().to_pylist()]
