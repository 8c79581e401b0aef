"""Checks one part against the definition of a partition, in a single pass over its edges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...storage.errors import DamagedError
from ...storage.location import Location
from ...storage.part import StoredPart
from ...storage.rows import Array, Rows, groups_of, ranges
from ...storage.scratch import Saved, save
from ...storage.store import Store
from . import rows as named
from .tally import Hashes, Subject, Tally, combine


class Violation(DamagedError):
    """A broken invariant, which ends the checks of its part."""


def require(holds: object, fault: str) -> None:
    if not (holds.all() if isinstance(holds, np.ndarray) else holds):
        raise Violation(fault)


@dataclass(frozen=True)
class Slots:
    """Consecutive CSC slots, with what follows from them."""

    start: int
    columns: Array  # local IDs
    indices: Array
    sources: Array  # global IDs
    destinations: Array
    edge_ids: Array
    types: Array

    def hashes(self) -> Hashes:
        return combine(self.edge_ids, self.types, self.sources, self.destinations)


@dataclass(frozen=True)
class PartFacts:
    """What the checks of HALO edges need to know of a part, as sums of `Slots.hashes`."""

    columns: tuple[Saved, ...]  # per owned node, of its in-edges
    inner_halo: int  # of the edges into HALO nodes that have all of theirs
    leaving: int  # of the HALO edges out of owned nodes


class Seen:
    """A bit for each of some numbers."""

    def __init__(self, count: int) -> None:
        self._bits = np.zeros(count // 8 + 1, np.uint8)

    def has(self, numbers: Array) -> Array:
        return np.asarray(self._bits[numbers >> 3] & (1 << (numbers & 7)), bool)

    def add(self, numbers: Array) -> None:
        # Of writes to one byte only the last counts, so repeat with the numbers that were lost.
        while len(numbers := numbers[~self.has(numbers)]):
            self._bits[numbers >> 3] |= (1 << (numbers & 7)).astype(np.uint8)


class PartCheck:
    def __init__(self, part: StoredPart, tally: Tally, task_bytes: int, with_input: bool) -> None:
        self.part, self.store, self.tally, self.with_input = part, part.graph, tally, with_input
        self.manifest, self.offsets = self.store.manifest, part.layer_offsets
        self.batch_bytes = min(task_bytes // 8, 16 << 20)
        self.step = max(1, self.batch_bytes // 64)
        self.node_ids: Rows | Array = part.node_ids
        if 8 * part.num_nodes <= task_bytes // 2:
            self.node_ids = np.asarray(part.node_ids)
        self.reached = Seen(part.num_nodes)
        ends = [(entry.source_type, entry.destination_type) for entry in self.manifest.edge_types]
        self.end_types = np.array(ends, np.int64).reshape(-1, 2)

    def run(self, cut_hashes: Hashes, folder: Location) -> PartFacts:
        """Adds to `cut_hashes` the hash of each cut edge, under the owner of its source."""
        self._check_lengths()
        self._check_nodes()
        columns = self._check_owned_edges(cut_hashes, folder)
        facts = PartFacts(columns, *self._check_halo_edges())
        for low, high in ranges(self.part.num_halo_nodes, self.step):
            halo = np.arange(low, high) + self.part.num_owned_nodes
            require(self.reached.has(halo), "a HALO node is not at the end of any edge that would put it there")
        self._check_edge_rows()
        self._check_held_out()
        return facts

    def _check_lengths(self) -> None:
        part, indptr = self.part, self.part.indptr
        require(len(part.node_ids) == len(indptr) - 1 == part.num_nodes, "indptr or node_ids has the wrong length")
        for name in ("indices", "edge_ids", "edge_types"):
            require(len(getattr(part, name)) == part.num_edges, f"{name} does not have one entry per edge")
        ends = indptr[[0, part.num_owned_nodes, part.num_nodes]].tolist()
        require(ends == [0, part.num_owned_edges, part.num_edges], "indptr does not run from 0 to the edge count")
        require(len(self.offsets) == 2 + self.manifest.halo_hops + self.manifest.halo_out_edges, "layers are missing")

    def _check_nodes(self) -> None:
        part, schema = self.part, self.store.node_schema
        for type_id, entry in enumerate(schema.entries):
            input_ids, first = part.input_node_ids(type_id), int(schema.starts[part.number, type_id])
            self._check_ascending(input_ids, f"the {entry.name!r} nodes are not in input order")
            columns = {named.feature_aspect(f.name): part.node_feature(type_id, f.name) for f in entry.features}
            columns[named.ORIGINAL_ID] = part.original_node_ids(type_id)
            for aspect, values in columns.items():
                require(len(values) == len(input_ids), f"the {aspect} of {entry.name!r} has the wrong length")
            columns = {
                **(columns if self.with_input else {}),
                named.GLOBAL_ID: Rows.arange(first, first + len(input_ids)),
            }
            named.tally_columns(self.tally, named.NODE, entry.name, columns, self.batch_bytes, input_ids)
        known = Seen(self.store.num_nodes if len(self.offsets) > 3 else 0)
        for start, stop in zip(self.offsets[1:], self.offsets[2:], strict=False):
            layer = part.node_ids.cut(start, stop)
            self._check_ascending(layer, "the HALO nodes of a layer do not ascend")
            for _, ids in layer.batches(self.step):
                require((ids >= 0) & (ids < self.store.num_nodes), "a HALO node does not exist")
                require(self._owner(ids) != part.number, "a HALO node is also owned")
                if len(self.offsets) > 3:
                    require(~known.has(ids), "a HALO node is in two layers")
                    known.add(ids)

    def _check_ascending(self, values: Rows, fault: str, least_step: int = 1) -> None:
        for start, stop in ranges(len(values), self.step):
            require(np.diff(values.read(max(0, start - 1), stop)) >= least_step, fault)

    def _owner(self, global_ids: Array) -> Array:
        return np.searchsorted(self.store.node_schema.part_bounds, global_ids, side="right") - 1

    def _slots(self, first_column: int, stop_column: int) -> Iterator[Slots]:
        """The edges into a bounded range of columns, in batches. Each but the first repeats the last slot before it."""
        part, starts = self.part, self.part.indptr.read(first_column, stop_column + 1)
        require((np.diff(starts) >= 0) & (starts[:-1] >= 0) & (starts[1:] <= part.num_edges), "indptr does not ascend")
        for low, high in ranges(int(starts[-1] - starts[0]), self.step):
            start, stop = int(starts[0]) + max(0, low - 1), int(starts[0]) + high
            columns = np.repeat(np.arange(first_column, stop_column), np.diff(np.clip(starts, start, stop)))
            indices, edge_ids, types = (a.read(start, stop) for a in (part.indices, part.edge_ids, part.edge_types))
            require((indices >= 0) & (indices < part.num_nodes), "an entry of indices is not a local ID")
            require((edge_ids >= 0) & (edge_ids < self.store.num_edges), "an edge ID does not exist")
            require((np.diff(edge_ids) > 0) | (np.diff(columns) > 0), "the edges of a column do not ascend by ID")
            batch = Slots(start, columns, indices, self.node_ids[indices], self.node_ids[columns], edge_ids, types)
            if len(self.end_types) > 1:
                require(self.store.edge_schema.type_of(edge_ids) == types, "an edge's ID and type disagree")
            if len(self.store.node_schema) > 1:
                for end, ids in enumerate((batch.sources, batch.destinations)):
                    fits = self.store.node_schema.type_of(ids) == self.end_types[types, end]
                    require(fits, "an edge joins nodes of other types than its own type says")
            if first_column < part.num_owned_nodes:
                self._check_input_order(batch)
            yield Slots(start + 1, *(each[1:] for each in list(vars(batch).values())[1:])) if low else batch

    def _by_type(self, batch: Slots) -> Iterator[tuple[int, Array | slice, Array]]:
        """For owned edges: each type, its positions in the batch, and their rows among the part's edges of it."""
        schema = self.store.edge_schema
        groups = groups_of(batch.types) if len(schema) > 1 else [(0, slice(None))]
        for type_id, positions in groups:
            rows = batch.edge_ids[positions] - schema.starts[self.part.number, type_id]
            inside = rows[0] >= 0 and rows[-1] < schema.counts[self.part.number, type_id]
            require(inside and (np.diff(rows) == 1).all(), "the edges of a type are not numbered by destination")
            yield type_id, positions, rows

    def _check_input_order(self, batch: Slots) -> None:
        by = self.manifest.sort_edges_by
        for type_id, positions, rows in self._by_type(batch):
            span = int(rows[0]), int(rows[-1]) + 1
            ordered = np.diff(self.part.input_edge_ids(type_id).read(*span)) > 0
            if any(feature.name == by for feature in self.manifest.edge_types[type_id].features):
                times = self.part.edge_feature(type_id, str(by)).read(*span).reshape(-1)
                before, after = times[:-1], times[1:]
                unknown_before, unknown_after = before != before, after != after
                later = (before < after) | (unknown_after & ~unknown_before)
                ordered = later | (ordered & ((before == after) | (unknown_before & unknown_after)))
            require(ordered | (np.diff(batch.columns[positions]) > 0), "the edges into a node are out of order")

    def _check_owned_edges(self, cut_hashes: Hashes, folder: Location) -> tuple[Saved, ...]:
        part, saved, cut = self.part, [], 0
        next_rows = np.zeros(len(self.end_types), np.int64)
        for low, high in ranges(part.num_owned_nodes, self.step):
            column_hashes = np.zeros(high - low, np.uint64)
            for batch in self._slots(low, high):
                remote = batch.indices >= part.num_owned_nodes
                cut += int(remote.sum())
                self._reach(batch.indices[remote], 1)
                for type_id, positions, rows in self._by_type(batch):
                    require(rows[0] == next_rows[type_id], "the edges of a type are not numbered by destination")
                    next_rows[type_id] += len(rows)
                    if self.with_input:
                        ids = (each.read(int(rows[0]), int(rows[-1]) + 1) for each in self._edge_keys(type_id))
                        subject = named.EDGE, self.store.edge_types[type_id], named.ENDPOINTS
                        self.tally.add(subject, *ids, batch.sources[positions], batch.destinations[positions])
                if len(self.offsets) > 3:
                    hashes = batch.hashes()
                    np.add.at(column_hashes, batch.columns - low, hashes)
                    np.add.at(cut_hashes, self._owner(batch.sources[remote]), hashes[remote])
            if self.manifest.halo_hops > 1:
                saved.append(save(folder / low, column_hashes))
        require(cut == part.entry.cut_edges, f"it has {cut:,} cut edges, and the manifest says otherwise")
        return tuple(saved)

    def _reach(self, local_ids: Array, layer: int) -> None:
        """Note that these nodes are at most `layer` hops from the part."""
        require(local_ids < self.offsets[layer + 1], "a HALO node is in a later layer than its edges put it")
        self.reached.add(local_ids[local_ids >= self.offsets[layer]])

    def _check_halo_edges(self) -> tuple[int, int]:
        inner = leaving = 0
        hops, owned = self.manifest.halo_hops, self.part.num_owned_nodes
        for layer, (first, stop) in enumerate(zip(self.offsets[1:], self.offsets[2:], strict=False), start=1):
            for low, high in ranges(stop - first, self.step):
                for batch in self._slots(first + low, first + high):
                    hashes = batch.hashes()
                    leaving += int(hashes[batch.indices < owned].sum())
                    if layer < hops:
                        inner += int(hashes.sum())
                        self._reach(batch.indices, layer + 1)
                        continue
                    require(self.manifest.halo_out_edges & (batch.indices < owned), "it has a HALO edge too many")
                    if layer > hops:
                        self.reached.add(batch.columns)
        return inner % 2**64, leaving % 2**64

    def _edge_keys(self, type_id: int) -> tuple[Rows, Rows]:
        input_ids, forward = self.part.input_edge_ids(type_id), self.manifest.edge_types[type_id].forward_count
        return self.part.original_edge_ids(type_id), named.with_reversed_marked(input_ids, forward)

    def _check_edge_rows(self) -> None:
        for type_id, entry in enumerate(self.manifest.edge_types):
            if not (count := entry.counts[self.part.number]):
                continue
            for (batch,) in named.aligned(self.part.input_edge_ids(type_id), self.batch_bytes):
                self.tally.add((named.EDGE, entry.name, named.INPUT_ID), batch)
            columns = {named.feature_aspect(f.name): self.part.edge_feature(type_id, f.name) for f in entry.features}
            keys = self._edge_keys(type_id)
            require(all(len(each) == count for each in (*keys, *columns.values())), f"{entry.name!r} lacks rows")
            if self.with_input:
                named.tally_columns(self.tally, named.EDGE, entry.name, columns, self.batch_bytes, *keys)

    def _check_held_out(self) -> None:
        for split, entry in [(each, entry) for each in self.manifest.splits for entry in each.edge_types]:
            edges, count = self.part.held_out(split.name, entry.name), entry.counts[self.part.number]
            columns = {named.feature_aspect(name): values for name, values in edges.features.items()}
            arrays = edges.sources, edges.destinations, edges.original_ids, *columns.values()
            require(all(len(each) == count for each in arrays), f"the split {split.name!r} lacks rows")
            self._check_ascending(edges.destinations, f"the split {split.name!r} is not ordered by destination", 0)
            kind, zeros = named.held_out_kind(split.name), Rows.full(count, 0)
            for sources, destinations, *ids in named.aligned(edges.sources, self.batch_bytes, *arrays[1:3], zeros):
                require(self._owner(destinations) == self.part.number, "a held-out edge is in the wrong part")
                if self.with_input:
                    self.tally.add((kind, entry.name, named.ENDPOINTS), *ids, sources, destinations)
            if self.with_input:
                named.tally_columns(self.tally, kind, entry.name, columns, self.batch_bytes, edges.original_ids, zeros)


@dataclass(frozen=True)
class Checked:
    problems: list[str]
    sums: dict[Subject, Hashes]
    cut_hashes: Hashes
    facts: list[PartFacts]


def check_parts(store: Store, numbers: Sequence[int], task_bytes: int, with_input: bool, folder: Location) -> Checked:
    tally, cut_hashes = Tally(), np.zeros(store.num_parts, np.uint64)
    problems, facts = [], []
    for number in numbers:
        part = StoredPart(store, number)
        try:
            facts.append(PartCheck(part, tally, task_bytes, with_input).run(cut_hashes, folder / number))
        except Violation as violation:
            problems.append(f"{part.folder}: {violation}.")
    return Checked(problems, tally.sums, cut_hashes, facts)


def inner_halo_hashes(store: Store, numbers: Sequence[int], column_hashes: Rows, step: int) -> list[int]:
    """For each part, the sum over its inner HALO nodes of the hashes of their edges, as their owners have them."""
    sums = []
    for number in numbers:
        part = StoredPart(store, number)
        inner = part.node_ids.cut(part.num_owned_nodes, part.layer_offsets[store.manifest.halo_hops])
        sums.append(sum(int(column_hashes.take(ids).sum()) for _, ids in inner.batches(step)) % 2**64)
    return sums
