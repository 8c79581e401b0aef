"""From blocks of routed edges to each part's HALO set and CSC."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..storage import layout
from ..storage.location import Location
from ..storage.rows import Array, Rows, index_dtype
from ..storage.scratch import Saved, save
from ..storage.writer import RangeWriter, Receipt, range_writer
from .bitmaps import Bitmap
from .shuffle import Block, Buckets
from .structure_kernels import count_degrees, count_types, gather, gather_edges, group_by_type, select_remote_sources

DEGREE_BINS = 48


@dataclass(frozen=True)
class Parts:
    """Where each part's global IDs start, and then their totals."""

    generation: layout.Generation
    node_bounds: NDArray[np.int64]
    edge_bounds: NDArray[np.int64]
    edge_types: int

    def __len__(self) -> int:
        return len(self.node_bounds) - 1

    @property
    def num_nodes(self) -> int:
        return int(self.node_bounds[-1])

    @property
    def type_dtype(self) -> DTypeLike:
        return np.min_scalar_type(max(0, self.edge_types - 1))

    @cached_property
    def as_buckets(self) -> Buckets:
        return Buckets(self.node_bounds[:-1], self.num_nodes)

    def nodes(self, part: int) -> tuple[int, int]:
        return int(self.node_bounds[part]), int(self.node_bounds[part + 1])

    def num_edges(self, part: int) -> int:
        return int(self.edge_bounds[part + 1] - self.edge_bounds[part])

    def within(self, block: Block) -> Iterator[tuple[int, int, int]]:
        """Each part that owns some of the block's columns, with their range counted from the block's first."""
        first = int(np.searchsorted(self.node_bounds, block.low, side="right")) - 1
        for part in range(first, min(len(self), int(np.searchsorted(self.node_bounds, block.high)))):
            low, high = self.nodes(part)
            if low < high:
                yield part, max(low, block.low) - block.low, min(high, block.high) - block.low


def count_by_owner(part: int, counts: Array) -> NDArray[np.int64]:
    """Rows of (part, owner, count) for the counts that are not zero."""
    owners = np.flatnonzero(counts)
    return np.stack([np.full(len(owners), part), owners, counts[owners]], axis=1)


@dataclass(frozen=True)
class PackedSets:
    """One packed `Bitmap` for each of some parts, end to end in scratch."""

    saved: Saved
    ranges: tuple[tuple[int, int, int], ...]  # part, start, stop

    @classmethod
    def save(cls, location: Location, sets: dict[int, Array]) -> "PackedSets":
        stops = np.cumsum([len(packed) for packed in sets.values()], dtype=np.int64).tolist()
        joined = np.concatenate([np.empty((0, 2), np.uint64), *sets.values()])
        return cls(save(location, joined), tuple(zip(sets, [0, *stops], stops, strict=False)))

    def by_part(self) -> Iterator[tuple[int, Rows]]:
        rows = self.saved.rows()
        return ((part, rows.cut(start, stop)) for part, start, stop in self.ranges)


def find_remote_sources(block: Block, parts: Parts, location: Location) -> tuple[PackedSets, Saved]:
    """For each part in the block: the distinct sources that it does not own, and its cut edges by their owner."""
    records, within = block.read(), list(parts.within(block))
    by_part = [records]
    if len(within) > 1:
        records, offsets = Buckets(np.array([low for _, low, _ in within]) + block.low, block.high).group(records)
        by_part = np.split(records, offsets[1:-1])
    sets, cut_edges = {}, [np.empty((0, 3), np.int64)]
    for (part, _, _), edges in zip(within, by_part, strict=True):
        remote = np.empty(len(edges), edges.dtype)
        remote = remote[: select_remote_sources(edges, *parts.nodes(part), remote)]
        if len(remote):
            distinct = Bitmap(parts.num_nodes)
            distinct.add(remote)
            sets[part] = distinct.pack()
            cut_edges.append(count_by_owner(part, parts.as_buckets.find(remote.reshape(-1, 1))[1]))
    return PackedSets.save(location / "sets", sets), save(location / "cut", np.concatenate(cut_edges))


@dataclass(frozen=True)
class Layer:
    """One layer of a part's HALO."""

    size: int
    packed: Rows

    def bitmap(self, num_nodes: int) -> Bitmap:
        return Bitmap(num_nodes, [self.packed])


def write_layer(writer: RangeWriter, parts: Parts, part: int, number: int, nodes: Bitmap, folder: Location) -> Layer:
    target = parts.generation.target(part, layout.halo_nodes(number), index_dtype(parts.num_nodes), (len(nodes),))
    for start, ids in nodes.members():
        writer.write(target, start, ids)
    return Layer(len(nodes), save(folder / f"{part}-{number}", nodes.pack()).rows())


@dataclass(frozen=True)
class UnitedHalos:
    layers: dict[int, Layer]
    cut_edges: dict[int, int]
    traffic: Saved  # part, owner, HALO nodes, cut edges
    receipt: Receipt


def unite_halos(sets: dict[int, list[Rows]], cuts: Sequence[Saved], parts: Parts, folder: Location) -> UnitedHalos:
    """Store the first HALO layer of some consecutive parts. `cuts` are those of the blocks with their edges."""
    layers, by_owner = {}, []
    with range_writer(folder / "spill") as writer:
        for part, packed in sets.items():
            halo = Bitmap(parts.num_nodes, packed)
            layers[part] = write_layer(writer, parts, part, 1, halo, folder)
            by_owner.append(count_by_owner(part, np.diff(halo.count_below(parts.node_bounds))))
        receipt = writer.receipt()

    # A part has HALO nodes of an owner exactly when it has cut edges from it, so the rows are the same pairs.
    nodes = np.concatenate(by_owner)
    traffic = np.column_stack([nodes, np.zeros(len(nodes), np.int64)])
    pairs = nodes[:, 0] * len(parts) + nodes[:, 1]
    for saved in cuts:
        cut = saved.load()
        cut = cut[slice(*np.searchsorted(cut[:, 0], [min(sets), max(sets) + 1]))]
        traffic[np.searchsorted(pairs, cut[:, 0] * len(parts) + cut[:, 1]), 3] += cut[:, 2]
    totals = np.add.reduceat(traffic[:, 3], np.searchsorted(traffic[:, 0], list(sets))).tolist()
    return UnitedHalos(layers, dict(zip(sets, totals, strict=True)), save(folder / "traffic", traffic), receipt)


@dataclass(frozen=True)
class BuiltBlock:
    receipt: Receipt
    in_degrees: tuple[tuple[int, Array], ...]  # per part, its columns by the bit length of their degree
    edges: Saved | None  # in CSC order: destination, source and edge as global IDs, and the edge's type


def build_block(
    block: Block, parts: Parts, halos: dict[int, Layer], next_ranks: Sequence[Array], folder: Location, keep_edges: bool
) -> BuiltBlock:
    """Write a block's share of the CSC of each part in it.

    `next_ranks` has, for each of those parts, the place among its edges of the block's first edge of each type.
    """
    records = block.read()
    order, starts = block.sort(records)
    sources, input_ids = np.empty((2, len(order)), records.dtype)
    gather_edges(records, order, sources, input_ids)
    types = None
    if parts.edge_types > 1:
        types = np.empty(len(order), np.uint16)
        gather(block.groups().astype(np.uint16, copy=False), order, types)
    del records, order
    kept = np.zeros((len(sources) * keep_edges, 4), sources.dtype)
    in_degrees = []
    with range_writer(folder / "spill") as writer:
        for (part, low, high), first_ranks in zip(parts.within(block), next_ranks, strict=True):
            slots = slice(int(starts[low]), int(starts[high]))
            piece = _PartWriter(writer, parts, part, block.start + slots.start - int(parts.edge_bounds[part]))
            if not block.continues:
                piece.write_columns(block.low + low, starts[low : high + 1])
                in_degrees.append((part, _degree_counts(block, starts[low : high + 1])))
            if slots.start == slots.stop:
                continue
            piece.write_sources(sources[slots], halos.get(part))
            ranks = piece.write_edges(input_ids[slots], None if types is None else types[slots], first_ranks)
            if keep_edges:
                kept[slots, 0] = np.repeat(np.arange(low, high) + block.low, np.diff(starts[low : high + 1]))
                kept[slots, 1], kept[slots, 2] = sources[slots], np.asarray(ranks) + parts.edge_bounds[part]
                kept[slots, 3] = 0 if types is None else types[slots]
        return BuiltBlock(writer.receipt(), tuple(in_degrees), save(folder / "edges", kept) if keep_edges else None)


def _degree_counts(block: Block, starts: Array) -> Array:
    counts = np.zeros(DEGREE_BINS, np.int64)
    count_degrees(np.array([0, block.split_key_count]) if block.split_key_count else starts, counts)
    return counts


@dataclass(frozen=True)
class _PartWriter:
    """Writes the consecutive slots of one part that one block holds."""

    writer: RangeWriter
    parts: Parts
    part: int
    first_slot: int

    def _write(self, name: str, dtype: DTypeLike, start: int, values: Array) -> None:
        target = self.parts.generation.target(self.part, name, dtype, (self.parts.num_edges(self.part),))
        self.writer.write(target, start, values)

    def write_columns(self, first_node: int, starts: Array) -> None:
        (low, high), edges = self.parts.nodes(self.part), self.parts.num_edges(self.part)
        target = self.parts.generation.target(self.part, layout.INDPTR, index_dtype(edges), (high - low + 1,))
        self.writer.write(target, first_node - low, starts[:-1] + (self.first_slot - starts[0]))
        if first_node + len(starts) - 1 == high:
            self.writer.write(target, high - low, np.array([edges]))

    def write_sources(self, sources: Array, halo: Layer | None) -> None:
        low, high = self.parts.nodes(self.part)
        if halo is None:
            local = sources - low
        else:
            local = np.empty_like(sources)
            halo.bitmap(self.parts.num_nodes).localise(sources, high - low, (low, high), local)
        self._write(layout.INDICES, index_dtype(high - low + (halo.size if halo else 0)), self.first_slot, local)

    def write_edges(self, input_ids: Array, types: Array | None, first_ranks: Array) -> Array | Rows:
        """Write the input IDs in global ID order, and return each slot's place in that order."""
        if types is None:
            self._write(layout.INPUT_EDGE_IDS, input_ids.dtype, self.first_slot, input_ids)
            return Rows.arange(self.first_slot, self.first_slot + len(input_ids))
        counts = np.zeros(self.parts.edge_types, np.int64)
        count_types(types, counts)
        places = np.cumsum(counts) - counts
        shifts = first_ranks - places
        ranks, grouped = np.empty((2, len(types)), input_ids.dtype)
        group_by_type(types, input_ids, places.copy(), shifts, ranks, grouped)
        # Types that lie end to end in the part, as they do if the block holds all of it, are written at once.
        firsts = np.flatnonzero(np.diff(shifts, prepend=shifts[0] - 1))
        for first, stop in zip(firsts, [*places[firsts[1:]], len(grouped)], strict=True):
            self._write(layout.INPUT_EDGE_IDS, grouped.dtype, first_ranks[first], grouped[places[first] : stop])
        self._write(layout.EDGE_RANKS, index_dtype(self.parts.num_edges(self.part)), self.first_slot, ranks)
        self._write(layout.EDGE_TYPES, self.parts.type_dtype, self.first_slot, types)
        return ranks
