"""From a clustering to the next coarser level: its edges and loads, and a bounded sample of its nets."""

from collections.abc import Sequence

import numpy as np

from ...storage.location import Location
from ...storage.rows import Array, ranges
from ..intrinsics import prefetch
from ..jit import kernel
from ..shuffle import Block, Buckets, SortedRun, write_run
from ..tables import Table
from .adjacency import hash_slots
from .goal import Goal
from .graphs import NO_NODES, NODE, WEIGHT, Lists, Nets, SavedNets, SavedSubgraph, Subgraph, signed

# More pins than this per node add time, but no longer change the decisions.
PINS_PER_NODE = 256
# A sample with fewer pins than this per node is more noise than guidance.
FEWEST_PINS_PER_NODE = 8
OVERSAMPLING = 8


@kernel
def _look_up(names: Array, ids: Array, found: Array) -> None:
    for at in range(len(ids)):
        found[at] = names[ids[at]]


def renamed(lists: Lists, names: Array) -> Lists:
    """`lists` with each ID replaced by its entry in `names`."""
    ids = np.empty_like(lists.ids)
    _look_up(names, lists.ids, ids)
    return lists._replace(ids=ids)


@kernel
def _merge(lists: Lists, order: Array, groups: Array, dropped: Array, slots: Array, out: Lists) -> None:
    weighted, filled = len(lists.weights) > 0, 0
    for group in range(len(groups) - 1):
        count, bits = 0, 10
        for at in range(groups[group], groups[group + 1]):
            count += signed(lists.stops[order[at]]) - signed(lists.starts[order[at]])
        while (1 << bits) < min(2 * count, len(slots)):
            bits += 1
        known = filled  # a slot holds a position plus one, so those of earlier groups read as free
        unwanted = signed(dropped[group]) if len(dropped) else -1
        for at in range(groups[group], groups[group + 1]):
            prefetch(lists.ids, lists.starts[order[min(at + 4, len(order) - 1)]])
            for entry in range(lists.starts[order[at]], lists.stops[order[at]]):
                name = lists.ids[entry]
                if name == unwanted:
                    continue
                slot = np.uint64(np.uint32(name * 0x9E3779B1) >> (32 - bits))
                while slots[slot] > known and out.ids[np.uint64(slots[slot] - 1)] != name:
                    slot = np.uint64((signed(slot) + 1) & ((1 << bits) - 1))
                weight = lists.weights[entry] if weighted else np.float32(1)
                if slots[slot] > known:
                    out.weights[np.uint64(slots[slot] - 1)] += weight
                else:
                    out.ids[np.uint64(filled)], out.weights[np.uint64(filled)] = name, weight
                    filled += 1
                    slots[slot] = filled
        out.stops[group] = filled


def merge(lists: Lists, order: Array, groups: Array | None = None, dropped: Array = NO_NODES) -> Lists:
    """One list for each group of rows, in which the weights of equal IDs are summed.

    Group g is the rows ``order[groups[g]:groups[g + 1]]``, by default one row, and omits the ID ``dropped[g]``.
    """
    groups = np.arange(len(order) + 1) if groups is None else groups
    before = np.concatenate([[0], np.cumsum(lists.lengths[order], dtype=np.int64)])[groups]
    bounds = np.zeros(len(groups), NODE)
    out = Lists.packed(bounds, np.empty(before[-1], NODE), np.empty(before[-1], WEIGHT))
    _merge(lists, order, groups, dropped, hash_slots(int(np.diff(before).max(initial=0))), out)
    return Lists.packed(bounds, out.ids[: bounds[-1]], out.weights[: bounds[-1]])


def contract(graph: Subgraph, own: Array) -> tuple[Array, Lists, Lists]:
    """The clusters among `own`, with their edges and loads, for a block whose edges lead to clusters already."""
    order = np.argsort(own, kind="stable")
    groups = np.concatenate([[0], np.flatnonzero(np.diff(own[order])) + 1, [len(own)]])
    present = own[order[groups[:-1]]]
    return present, merge(graph.edges, order, groups, present), merge(graph.loads, order, groups)


def onto_clusters(graph: Subgraph, clusters: Array) -> Subgraph:
    return graph._replace(edges=renamed(graph.edges, clusters))


@kernel
def _signatures(pins: Lists, signatures: Array) -> None:
    """A hash of each list that does not depend on its order."""
    for net in range(len(signatures)):
        total = np.uint64(0)
        for at in range(pins.starts[net], pins.stops[net]):
            mixed = (np.uint64(pins.ids[at]) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
            total += mixed ^ (mixed >> np.uint64(32))
        signatures[net] = total


def contract_nets(nets: Nets, clusters: Array | None, most_pins: int, seed: int) -> Nets:
    """The distinct nets over `clusters` that can be cut, sampled down to `most_pins` without bias in their weight."""
    pins = merge(nets.pins if clusters is None else renamed(nets.pins, clusters), np.arange(nets.pins.rows))
    signatures, lengths = np.empty(pins.rows, np.uint64), pins.lengths
    _signatures(pins, signatures)
    cuttable = np.flatnonzero(lengths > 1)
    _, firsts, copies = np.unique(signatures[cuttable], return_index=True, return_inverse=True)
    weights = np.bincount(copies, nets.weights[cuttable] if len(nets.weights) else None).astype(np.float64)
    kept, coverage = cuttable[firsts], nets.coverage
    if (all_pins := int(lengths[kept].sum())) > most_pins:
        # Priority sampling: heavy nets always stay, and light ones stand in for those that go.
        priorities = weights / (1 - np.random.default_rng(seed).random(len(kept)))
        order = np.argsort(-priorities, kind="stable")
        count = int(np.searchsorted(np.cumsum(lengths[kept[order]]), most_pins, side="right"))
        kept, weights = kept[order[:count]], np.maximum(weights[order[:count]], priorities[order[count]])
        coverage *= most_pins / all_pins
    pins = merge(pins, kept)
    return Nets(Lists.packed(np.append(pins.starts, len(pins.ids)), pins.ids), weights.astype(WEIGHT), coverage)


def most_pins(nodes: int, goal: Goal) -> int:
    return min(goal.capacity, PINS_PER_NODE * nodes)


def is_telling(nets: Nets, nodes: int) -> bool:
    """Whether a level's sample of nets is large enough to steer by."""
    return nets.coverage > 0.5 or len(nets.pins.ids) >= FEWEST_PINS_PER_NODE * nodes


def heaviest(edges: Lists, per_node: int) -> Lists:
    """At most `per_node` edges of each node, the heaviest."""
    if int(edges.lengths.max(initial=0)) <= per_node:
        return edges
    rows = edges.row_of_entries()
    order = np.lexsort((-edges.weights, rows))
    kept = np.zeros(len(rows), bool)
    kept[order[np.arange(len(rows), dtype=NODE) - edges.starts[rows] < per_node]] = True
    return edges.select(kept)


def _some_nets(graph: Subgraph, wanted_pins: int, seed: int) -> Nets:
    """A block's nets; or a random share of them, if nearly all would be dropped after contracting them."""
    nets = graph.own_nets()
    share = OVERSAMPLING * wanted_pins / int(nets.pins.lengths.sum())
    if share >= 1:
        return nets
    kept = np.random.default_rng(seed + 1).random(graph.nodes) < share
    pins = nets.pins._replace(starts=nets.pins.starts[kept], stops=nets.pins.stops[kept])
    return Nets(pins, np.full(pins.rows, 1 / share, WEIGHT), share)


def contract_block(
    location: Location, block: SavedSubgraph, clusters: Table, buckets: Buckets, capacity: int, pins: int, seed: int
) -> tuple[list[SortedRun], SavedNets | None]:
    """Write a block's share of the next level as records of (cluster, neighbour or ~quantity, weight).

    With `pins`, also that many of the nets of its nodes.
    """
    graph, nets = onto_clusters(block.load(), clusters.load()), None
    if pins:
        nets = SavedNets.of(location / "nets", contract_nets(_some_nets(graph, pins, seed), None, pins, seed))
    present, edges, loads = contract(graph, clusters.load()[block.span])
    del graph
    runs = []
    for name, lists in (("edges", edges), ("loads", loads)):
        records = np.empty((len(lists.ids), 3), np.int32)
        records[:, 0], records[:, 2] = np.repeat(present, lists.lengths), lists.weights.view(np.int32)
        records[:, 1] = lists.ids.view(np.int32) if lists is edges else ~lists.ids.view(np.int32)
        for start, stop in ranges(len(records), capacity):
            runs.append(write_run(location / f"{name}-{start}", records[start:stop], buckets))
    return runs, nets


def build_coarse(location: Location, pieces: Sequence[Block]) -> SavedSubgraph:
    """Store the block of a coarse level whose records are `pieces`: several only if they are of one node."""
    merged = None
    for piece in pieces:
        records = piece.read()
        order, starts = piece.sort(records)
        lists = Lists.packed(starts, records[:, 1][order].view(NODE), records[:, 2][order].view(WEIGHT))
        del records, order
        if merged is None:
            merged = merge(lists, np.arange(lists.rows))
        else:
            merged = merge(Lists.join([merged, lists]), np.arange(2), np.array([0, 2]))
    assert merged is not None
    is_load = merged.ids.view(np.int32) < 0
    loads = merged.select(is_load)
    graph = Subgraph(pieces[0].low, merged.select(~is_load), loads._replace(ids=~loads.ids), NO_NODES)
    return SavedSubgraph.of(location, graph)


def gather_nets(
    location: Location, shares: Sequence[SavedNets], clusters: Table | None, pins: int, seed: int
) -> SavedNets:
    """Store one level's nets: the blocks' `shares` of them, or those of the finer level over `clusters`."""
    loaded = [share.load() for share in shares]
    weights = np.concatenate([each.weights for each in loaded])
    nets = Nets(Lists.join([each.pins for each in loaded]), weights, float(np.mean([s.coverage for s in shares])))
    del loaded
    return SavedNets.of(location, contract_nets(nets, None if clusters is None else clusters.load(), pins, seed))
