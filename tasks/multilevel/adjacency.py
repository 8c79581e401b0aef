"""The finest level: every node's neighbours in both directions, and its loads. All node types count through."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...storage.location import Location
from ...storage.rows import Array, Rows
from ..jit import kernel
from ..shuffle import Block, Buckets, SortedRun, write_run
from .graphs import NODE, WEIGHT, Lists, SavedSubgraph, Subgraph

NOT_COUNTED = -1


@dataclass(frozen=True)
class NodeQuantity:
    """Nodes from `first` to before `stop` count towards `quantity`.

    With `values`, a node whose value is ``classes[i]`` counts towards ``quantity + i``, and others not at all.
    """

    quantity: int
    first: int
    stop: int
    values: Rows | None = None
    classes: Array | None = None

    def between(self, low: int, high: int) -> "NodeQuantity":
        first, stop = max(low, self.first), min(high, self.stop)
        values = None if self.values is None else self.values.cut(first - self.first, stop - self.first)
        return NodeQuantity(self.quantity, first, stop, values, self.classes)

    def members(self) -> tuple[Array, Array]:
        """The nodes that count, and the quantity of each."""
        if self.values is None or self.classes is None:
            return np.arange(self.first, self.stop), np.full(self.stop - self.first, self.quantity)
        values = np.asarray(self.values).reshape(-1)
        found = np.minimum(np.searchsorted(self.classes, values), len(self.classes) - 1)
        rows = np.flatnonzero(self.classes[found] == values)
        return rows + self.first, found[rows] + self.quantity


def distinct_values(values: Rows, most: int) -> Array:
    """The distinct values that are neither negative nor NaN; of more than `most`, only enough to show it."""
    flat = np.asarray(values).reshape(-1)
    return np.unique(flat[flat >= 0])[: most + 1]


def list_both_ends(
    location: Location, sources: Rows, destinations: Rows, offsets: tuple[int, int], buckets: Buckets, edge_type: int
) -> SortedRun:
    """Write each edge as (destination, source) and as (source, ~destination)."""
    records = np.empty((2, len(sources), 2), np.int32)
    np.add(np.asarray(destinations), offsets[1], out=records[0, :, 0], dtype=np.int32, casting="unsafe")
    np.add(np.asarray(sources), offsets[0], out=records[0, :, 1], dtype=np.int32, casting="unsafe")
    records[1, :, 0] = records[0, :, 1]
    np.invert(records[0, :, 0], out=records[1, :, 1])
    return write_run(location, records.reshape(-1, 2), buckets, edge_type)


@kernel
def _lay_out(
    others: Array, starts: Array, first: int, ids: Array, bounds: Array, marks: Array, in_degrees: Array, slots: Array
) -> None:
    """Arrange each node's records (see `Subgraph`), leaving out self-loops. `slots` is a zeroed hash table."""
    repeats = np.empty(len(slots) // 2, np.int32)
    sides = np.empty(len(slots) // 2 + 1, np.int32)
    filled = 0
    for row in range(len(starts) - 1):
        node, count = first + row, starts[row + 1] - starts[row]
        bits = 10
        while (1 << bits) < 2 * count:
            bits += 1
        sources, back, repeated = 0, count, 0
        for at in range(starts[row], starts[row + 1]):  # sources to the front and destinations to the back
            other = others[np.uint64(at)]
            sides[np.uint64(sources)] = other
            sides[np.uint64(back - 1)] = other
            sources += other >= 0
            back -= other < 0
        in_degrees[row] = sources
        for side in range(2):
            if side:
                marks[0, row] = filled
                ids[filled] = node
                filled += 1
            known = filled  # a slot holds a position plus one, so those of earlier lists read as free
            for at in range(sources * side, count if side else sources):
                other = sides[np.uint64(count - 1 - at + sources if side else at)] ^ -side
                slot = np.uint64(np.uint32(other * 0x9E3779B1) >> (32 - bits))
                while slots[slot] > known and ids[np.uint64(slots[slot] - 1)] != other:
                    slot = np.uint64((np.int64(slot) + 1) & ((1 << bits) - 1))
                if slots[slot] > known:
                    repeats[repeated] = other
                    repeated += 1
                elif other != node:
                    ids[np.uint64(filled)] = other
                    filled += 1
                    slots[slot] = filled
        marks[1, row] = filled
        for at in range(repeated):
            ids[filled + at] = repeats[at]
        filled += repeated
        bounds[row + 1] = filled


def hash_slots(most_keys: int) -> Array:
    """A zeroed hash table with room for any list of up to `most_keys`."""
    return np.zeros(max(1 << 10, 1 << (2 * most_keys).bit_length()), NODE)


def _edges(block: Block, others: Array, starts: Array) -> tuple[Lists, Array, Array]:
    nodes = block.high - block.low
    ids, bounds = np.empty(len(others) + nodes, NODE), np.zeros(nodes + 1, NODE)
    marks, in_degrees = np.empty((2, nodes), NODE), np.empty(nodes, np.int64)
    _lay_out(others, starts, block.low, ids, bounds, marks, in_degrees, hash_slots(int(np.diff(starts).max())))
    return Lists.packed(bounds, ids[: bounds[-1]]), marks, in_degrees


def _types_received(block: Block, records: Array, order: Array | slice, presence: Array) -> Array:
    """Each pair of a node and the quantity of a type of edge into it, as one number: node * 2**16 + quantity."""
    if not (presence[block.extents[:, 3]] != NOT_COUNTED).any():
        return np.empty(0, np.int64)
    types = block.groups()[order]
    counted = (records[:, 1] >= 0)[order] & (presence != NOT_COUNTED)[types]
    nodes, types = records[:, 0][order][counted], types[counted]
    first = np.ones(len(nodes), bool)  # a node's records are in the order of their types
    first[1:] = (nodes[1:] != nodes[:-1]) | (types[1:] != types[:-1])
    return np.asarray((nodes[first].astype(np.int64) << 16) + presence[types[first]])


def _read_block(block: Block, presence: Array) -> tuple[Lists, Array, Array, Array]:
    records = block.read()
    order, starts = block.sort(records)
    received = _types_received(block, records, order, presence)
    others = _second_column(records, order)
    del records, order
    return *_edges(block, others, starts), received


@kernel
def _second_column(records: Array, order: Array) -> Array:
    values = np.empty(len(order), np.int32)
    for i in range(len(order)):
        values[i] = records[order[i], 1]
    return values


def _read_hub(pieces: Sequence[Block], capacity: int, presence: Array) -> tuple[Lists, Array, Array, Array]:
    """A node with more edges than a block holds is steered by a sample of them. Its neighbours see them all."""
    stride, samples, received, seen = 2 * -(-pieces[0].split_key_count // capacity), [], [], [0, 0]
    for piece in pieces:
        records = piece.read()
        # Counting each direction through all pieces makes the sample independent of where they were cut.
        for side, ends in enumerate((records[:, 1][records[:, 1] >= 0], records[:, 1][records[:, 1] < 0])):
            samples.append(ends[-seen[side] % stride :: stride].copy())
            seen[side] += len(ends)
        received.append(_types_received(piece, records, slice(None), presence))
    others = np.concatenate(samples)
    edges, marks, _ = _edges(pieces[0], others, np.array([0, len(others)], np.int64))
    return edges, marks, np.array([seen[0]]), np.unique(np.concatenate(received))


def build_finest(
    location: Location,
    pieces: Sequence[Block],
    capacity: int,
    counted: Sequence[NodeQuantity],
    edges_quantity: int,
    presence: Array,
) -> SavedSubgraph:
    """Store the block of the finest level whose records are `pieces`.

    In-degrees count towards `edges_quantity`, and a node with an edge of type t towards ``presence[t]``.
    """
    first = pieces[0].low
    read = _read_block(pieces[0], presence) if len(pieces) == 1 else _read_hub(pieces, capacity, presence)
    edges, marks, in_degrees, received = read
    members = [(received >> 16, received & 0xFFFF), *(each.members() for each in counted)]
    columns = [(nodes, quantities, np.ones(len(nodes), WEIGHT)) for nodes, quantities in members]
    while edges_quantity != NOT_COUNTED and len(rows := np.flatnonzero(in_degrees)):
        # A degree that float32 rounds gets a second entry with the remainder, so that sums stay exact.
        amounts = in_degrees[rows].astype(WEIGHT)
        columns.append((rows + first, np.full(len(rows), edges_quantity), amounts))
        in_degrees[rows] -= amounts.astype(np.int64)
    nodes, quantities, amounts = map(np.concatenate, zip(*columns, strict=True))
    order = np.argsort(nodes, kind="stable")
    loads = Lists.of_lengths(np.bincount(nodes - first, minlength=edges.rows), quantities[order], amounts[order])
    return SavedSubgraph.of(location, Subgraph(first, edges, loads, marks))
