"""Finds nodes again by their original IDs. A node's key is a 126-bit hash of its type's name and its ID, as text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..storage.errors import InputError
from ..storage.inputs.keys import text_array, text_buffers, text_of
from ..storage.inputs.tabular import Slice, Tabular
from ..storage.inputs.values import ArrowArray, as_text, to_arrow
from ..storage.location import Location
from ..storage.rows import Array, Piece, Rows
from ..storage.schema import TextIds
from ..storage.scratch import Saved, save
from .jit import kernel
from .shuffle import Block, Buckets, SortedRun, write_run

KEY_LIMIT = 1 << 62
IN_GRAPH = -1  # in place of a part, in the records of the graph's own nodes
TEXT_BYTES = 4 << 20


@kernel
def _absorb(offsets: Array, data: Array, hashes: Array) -> None:
    """Mix each string, and then its end, into its row of `hashes`."""
    for row in range(len(hashes)):
        left, right = hashes[row, 0], hashes[row, 1]
        for at in range(offsets[row], offsets[row + 1] + 2):
            byte = np.uint64(data[at]) if at < offsets[row + 1] else np.uint64(256)
            left = (left ^ byte) * np.uint64(0x9E3779B97F4A7C15)
            right = (right + byte + (left >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
            left, right = left ^ (left >> np.uint64(29)), right ^ (right >> np.uint64(31))
        hashes[row, 0], hashes[row, 1] = left, right


def _plain_text(column: ArrowArray) -> ArrowArray:
    return as_text(column.dictionary_decode() if pa.types.is_dictionary(column.type) else column)


def _keys(types: ArrowArray | str, ids: ArrowArray) -> Array:
    hashes = np.ones((len(ids), 2), np.uint64)
    if isinstance(types, str):
        _absorb(*text_buffers(text_of([types])), hashes[:1])
        hashes[1:] = hashes[:1].copy()
    for column in [ids] if isinstance(types, str) else [types, ids]:
        _absorb(*text_buffers(_plain_text(column)), hashes)
    hashes[:, 0] >>= np.uint64(2)
    return hashes.view(np.int64)


@dataclass(frozen=True, eq=False)
class NodeKeys(Piece):
    node_type: str
    ids: Rows | TextIds

    def __len__(self) -> int:
        return len(self.ids.offsets) - 1 if isinstance(self.ids, TextIds) else len(self.ids)

    def rows(self) -> Rows:
        return Rows(np.int64, (2,), [self])

    def read(self, start: int, stop: int) -> Array:
        if isinstance(self.ids, Rows):
            return _keys(self.node_type, to_arrow(self.ids.read(start, stop)))
        offsets = self.ids.offsets.read(start, stop + 1)
        if offsets[-1] - offsets[0] > TEXT_BYTES and stop - start > 1:
            middle = (start + stop) // 2
            return np.concatenate([self.read(start, middle), self.read(middle, stop)])
        data = self.ids.data.read(int(offsets[0]), int(offsets[-1]))
        return _keys(self.node_type, text_array(offsets - offsets[0], np.ascontiguousarray(data)))


def in_any_case(written: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """How each of the `wanted` names is `written`: exactly, or else in a letter case that no other name claims."""
    exact = set(written) & set(wanted)
    loose = {name.casefold(): name for name in written if name not in exact}
    claims = Counter(name.casefold() for name in wanted)
    others = {name: loose[folded] for name in wanted if (folded := name.casefold()) in loose and claims[folded] == 1}
    return others | {name: name for name in exact}


def _as_the_graph_spells(column: ArrowArray, types: Sequence[str]) -> ArrowArray:
    coded = _plain_text(column).dictionary_encode()
    written = coded.dictionary.cast(pa.large_string()).to_pylist()
    return text_of([next(iter(in_any_case([name], types)), name) for name in written]).take(coded.indices)


def table_keys(
    folder: Location, table: Tabular, part: Slice, node_type: int | str, id_column: int, types: Sequence[str]
) -> list[Saved]:
    """The keys of a slice's rows. `node_type` is a name, or the column that holds one of the graph's `types`."""
    columns = dict.fromkeys([id_column] if isinstance(node_type, str) else [node_type, id_column], False)
    saved = []
    for number, batch in enumerate(table.batches(part, columns, TEXT_BYTES)):
        kinds = node_type if isinstance(node_type, str) else _as_the_graph_spells(batch[node_type], types)
        saved.append(save(folder / number, _keys(kinds, batch[id_column])))
    return saved


def check_trainers(trainers: Rows, owners: Rows, per_part: int, remedy: str) -> None:
    for row in np.flatnonzero(np.asarray(trainers) // per_part != np.asarray(owners))[:1].tolist():
        raise InputError(f"{trainers.locate(row)}: trainer {trainers[row]} is not in part {owners[row]}. {remedy}")


def digest_keys(keys: Rows, first: int) -> int:
    """A share of a digest of keys and their positions. The shares of any ranges add up to the same."""
    values = np.asarray(keys).view(np.uint64)
    positions = np.arange(first, first + len(values), dtype=np.uint64)
    return int((values[:, 0] * (values[:, 1] ^ positions)).sum(dtype=np.uint64))


def list_keys(location: Location, keys: Rows, first: int, parts: Rows, buckets: Buckets) -> SortedRun:
    """Write records of (key, rest of the key, row, part)."""
    rows = np.arange(first, first + len(keys))
    return write_run(location, np.column_stack([np.asarray(keys), rows, np.asarray(parts, np.int64)]), buckets)


def match_keys(location: Location, block: Block, buckets: Buckets) -> tuple[SortedRun, int, int | None]:
    """Write (node, part) for each listed node. Also returns their number, and the first row that repeats a key."""
    records = block.read()
    records = records[np.lexsort((records[:, 2], records[:, 3] == IN_GRAPH, records[:, 1], records[:, 0]))]
    earlier, later = records[:-1], records[1:]
    same, in_graph = (earlier[:, :2] == later[:, :2]).all(axis=1), later[:, 3] == IN_GRAPH
    repeats, found = later[same & ~in_graph, 2], same & in_graph
    pairs = np.column_stack([later[found, 2], earlier[found, 3]])
    return write_run(location, pairs, buckets), len(pairs), int(repeats.min()) if len(repeats) else None


def collect_parts(location: Location, block: Block, unknown: int) -> Saved:
    owners, pairs = np.full(block.high - block.low, unknown, np.min_scalar_type(unknown)), block.read()
    if len(pairs):
        owners[pairs[:, 0] - block.low] = pairs[:, 1]
    return save(location, owners)


def joined_keys(pieces: Sequence[Piece]) -> Rows:
    return Rows(np.int64, (2,), pieces)


def largest_of(numbers: Rows) -> int:
    return int(np.asarray(numbers).max())
