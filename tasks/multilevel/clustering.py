"""Size-limited label propagation. A cluster is named after a node, and no cluster's size exceeds 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...storage.location import Location
from ...storage.rows import Array, Rows
from ...storage.scratch import Saved, save
from ..intrinsics import prefetch
from ..jit import kernel
from ..tables import Table
from .adjacency import hash_slots
from .goal import Goal
from .graphs import AHEAD, NO_PARTS, NODE, PART, Lists, SavedLists, SavedSubgraph, Subgraph, signed

ROUNDS = 4
# Clustering has settled when a round moves less than this share of the nodes.
SETTLED = 0.05
NO_FAVOURITE = 0xFFFFFFFF


@kernel
def _choose(
    edges: Lists,
    first: int,
    labels: Array,
    own: Array,
    sizes: Array,
    filled: Array,
    homes: Array,
    favourites: Array,
    slots: Array,
    salt: int,
) -> int:
    """Give each node, in `own`, the label of the cluster with room that it is joined to most; count the changes.

    `favourites` gets the best cluster regardless of room. If the block is the whole graph, `own` is `labels`
    and the clusters' sizes in `filled` are kept current; otherwise both are shared and only read.
    """
    rows, whole, weighted = np.uint64(len(own)), len(own) == len(labels), len(edges.weights) > 0
    seen, places = np.empty(len(slots) // 2, np.uint32), np.empty(len(slots) // 2, np.uint32)
    ties = np.empty(len(slots) // 2, np.float32)
    changed, last = 0, len(edges.ids) - 1
    for row in range(len(own)):
        start, count = signed(edges.starts[row]), signed(edges.stops[row]) - signed(edges.starts[row])
        current, agreeing = own[row], 0
        for i in range(count):
            prefetch(labels, edges.ids[np.uint64(min(start + i + AHEAD, last))])
            neighbour = edges.ids[np.uint64(start + i)]
            local = np.uint64(signed(neighbour) - first)
            inside, outside = own[min(local, rows - np.uint64(1))], labels[neighbour]
            seen[i] = inside if local < rows else outside
            agreeing += seen[i] == current
        favourites[row] = NO_FAVOURITE
        if not weighted and 2 * agreeing > count:
            continue
        bits, found = 10, 0
        while (1 << bits) < 2 * count:
            bits += 1
        for i in range(count):
            label = seen[i]
            slot = np.uint64(np.uint32(label * 0x9E3779B1) >> (32 - bits))
            while slots[slot] and seen[np.uint64(slots[slot] - 1)] != label:
                slot = np.uint64((signed(slot) + 1) & ((1 << bits) - 1))
            weight = edges.weights[np.uint64(start + i)] if weighted else np.float32(1)
            if slots[slot]:
                ties[np.uint64(slots[slot] - 1)] += weight
            else:
                seen[np.uint64(found)], ties[np.uint64(found)], places[np.uint64(found)] = label, weight, slot
                found += 1
                slots[slot] = found
                prefetch(filled, label)
        best, best_tie, favourite_tie = current, 0.0, 0.0
        for i in range(found):
            slots[places[i]] = 0
            label = seen[i]
            # Equal ties go the same way at every node, which lets clusters form in few rounds.
            tie = ties[i] * (1 + np.uint32((label ^ salt) * 0x85EBCA6B) * 1e-16)
            if label == current:
                tie = (ties[i] - (not weighted)) * (1 + 1e-6)  # the finest level lists the node itself
                if tie > best_tie:
                    best, best_tie = label, tie
            elif tie > best_tie and (not len(homes) or homes[label] == homes[first + row]):
                if tie > favourite_tie:
                    favourites[row], favourite_tie = label, tie
                if filled[label] + sizes[row] <= 1:
                    best, best_tie = label, tie
        if best != current:
            own[row] = best
            changed += 1
            if whole:
                filled[current] -= sizes[row]
                filled[best] += sizes[row]
    return changed


@kernel
def _admit(wanted: Array, sizes: Array, labels: Array, filled: Array) -> int:
    """Grant, in order, the wishes for clusters that still have room; count them."""
    granted = 0
    for row in range(len(wanted)):
        old, new = labels[row], wanted[row]
        # Refusing an emptied cluster stops two nodes from merely swapping their labels.
        if new != old and filled[new] > 0 and filled[new] + sizes[row] <= 1:
            filled[old] -= sizes[row]
            filled[new] += sizes[row]
            labels[row] = new
            granted += 1
    return granted


@kernel
def _pair_loners(labels: Array, members: Array, filled: Array, favourites: Array, homes: Array, open_: Array) -> None:
    """Join lone nodes that have the same favourite, or none, such as the leaves of a hub whose cluster is full."""
    for node in range(len(labels)):
        label = labels[node]
        if members[label] == 1:
            key = signed(favourites[node])
            if key == NO_FAVOURITE:
                key = len(labels) + (signed(homes[node]) if len(homes) else 0)
            if open_[key] != NO_FAVOURITE and filled[open_[key]] + filled[label] <= 1:
                labels[node], members[label] = open_[key], 0
                filled[open_[key]] += filled[label]
            else:
                open_[key] = label


@kernel
def _count_members(labels: Array, members: Array) -> None:
    for label in labels:
        members[label] = min(members[label] + 1, 2)


def _number(labels: Array, filled: Array, favourites: Array, homes: Array) -> tuple[Array, int, Array]:
    """Each node's cluster, numbered without gaps; the number of clusters; and their homes."""
    members = np.zeros(len(labels), np.uint8)
    _count_members(labels, members)
    if 2 * np.count_nonzero(members) > len(labels):
        open_clusters = np.full(len(labels) + np.iinfo(PART).max + 1, NO_FAVOURITE, NODE)
        _pair_loners(labels, members, filled, favourites, homes, open_clusters)
        del open_clusters
    used = members > 0
    numbers = np.cumsum(used, dtype=NODE, out=favourites)
    numbers -= NODE(1)
    return numbers[labels], int(np.count_nonzero(used)), homes[used] if len(homes) else homes


def _slots(edges: Lists) -> Array:
    return hash_slots(int(edges.lengths.max()))


def cluster(graph: Subgraph, homes: Array, goal: Goal) -> tuple[Array, int, Array]:
    """Cluster a whole graph in memory. Returns each node's cluster, the number of clusters, and their homes."""
    sizes, slots = goal.sizes(graph.loads), _slots(graph.edges)
    labels, filled, favourites = np.arange(graph.nodes, dtype=NODE), sizes.copy(), np.empty(graph.nodes, NODE)
    for number in range(ROUNDS):
        salt = goal.reseeded(number).seed
        if _choose(graph.edges, 0, labels, labels, sizes, filled, homes, favourites, slots, salt) < SETTLED * len(
            sizes
        ):
            break
    return _number(labels, filled, favourites, homes)


@dataclass(frozen=True)
class Wishes:
    """What the nodes of one block would like to join."""

    first: int
    labels: Saved
    favourites: Saved
    sizes: Saved


@dataclass(frozen=True)
class Clusters:
    """The state between two waves of blocks."""

    labels: Saved
    filled: Saved
    moved: int


def load_homes(homes: Table | None) -> Array:
    return NO_PARTS if homes is None else homes.load()


def measure_sizes(location: Location, loads: SavedLists, goal: Goal) -> Saved:
    return save(location, goal.sizes(loads.load()))


def wish(
    location: Location, block: SavedSubgraph, sizes: Saved, labels: Table, filled: Table, homes: Table | None, salt: int
) -> Wishes:
    edges, known = block.edges.load(), labels.load()
    own, favourites = known[block.span].copy(), np.empty(block.nodes, NODE)
    fill = filled.load().copy() if len(own) == len(known) else filled.load()
    _choose(edges, block.first, known, own, sizes.load(), fill, load_homes(homes), favourites, _slots(edges), salt)
    return Wishes(block.first, save(location / "labels", own), save(location / "favourites", favourites), sizes)


def grant(location: Location, old_labels: Rows, old_filled: Rows, wishes: Sequence[Wishes]) -> Clusters:
    """Apply one wave's wishes in the order of their nodes, so that no cluster overflows."""
    labels, filled, moved = np.asarray(old_labels), np.asarray(old_filled), 0
    for each in wishes:
        moved += _admit(each.labels.load(), each.sizes.load(), labels[each.first :], filled)
    return Clusters(save(location / "labels", labels), save(location / "filled", filled), moved)


def number_clusters(
    location: Location, state: Clusters, favourites: Rows, homes: Rows | None
) -> tuple[Saved, int, Saved]:
    known_homes = NO_PARTS if homes is None else np.asarray(homes)
    clusters, count, new_homes = _number(state.labels.load(), state.filled.load(), np.asarray(favourites), known_homes)
    return save(location / "clusters", clusters), count, save(location / "homes", new_homes)
