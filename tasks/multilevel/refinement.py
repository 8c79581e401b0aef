"""Refinement of a level that is in blocks: each task moves the nodes of one."""

from dataclasses import dataclass

import numpy as np

from ...storage.location import Location
from ...storage.rows import Array, Rows
from ...storage.scratch import Saved, save
from ..tables import Table
from .contraction import is_telling
from .exchanges import exchange
from .goal import Goal, total_loads
from .graphs import NO_LISTS, NO_PARTS, PART, SavedLists, SavedNets, SavedSubgraph
from .moves import NOISE, PinCounts, Rules, count_pins, cut_weight, memberships, sweep
from .solver import NO_COUNTS, columns_in_task, movable_nodes


@dataclass(frozen=True)
class Totals:
    """The cells of a (parts, quantities) array that are not zero."""

    cells: Array
    amounts: Array

    @classmethod
    def of(cls, totals: Array) -> "Totals":
        cells = np.flatnonzero(totals)
        return cls(cells, totals.reshape(-1)[cells])

    def add_to(self, totals: Array) -> None:
        totals.reshape(-1)[self.cells] += self.amounts


def weigh(saved: SavedLists, parts: Rows, shape: tuple[int, ...], capped_by: Goal | None) -> Totals:
    loads, known = saved.load(), np.asarray(parts)
    return Totals.of(total_loads(loads if capped_by is None else capped_by.capped(loads, known), known, shape))


def project(location: Location, clusters: Rows, coarse_parts: Table) -> Saved:
    return save(location, coarse_parts.load()[np.asarray(clusters)])


def measure_block(
    location: Location, block: SavedSubgraph, parts: Table, columns: Array | None
) -> tuple[float, float, float, Saved | None]:
    """The weight of a block's entries and of those that are cut; with `columns`, also its HALO and pin counts."""
    graph, known = block.load(), parts.load()
    weight = float(graph.edges.weights.sum(dtype=float)) if len(graph.edges.weights) else float(block.entries)
    cut = cut_weight(graph.edges, block.first, known)
    if columns is None:
        return weight, cut, 0.0, None
    counts, halo = count_pins(graph.own_nets(), known, columns)
    return weight, cut, halo, save(location, counts)


def count_cut(sources: Rows, destinations: Rows, offsets: tuple[int, int], parts: Table) -> int:
    """Counts the graph's own edges, because a hub's list of neighbours may be a sample."""
    ends = parts.take(np.asarray(sources), offsets[0]), parts.take(np.asarray(destinations), offsets[1])
    return int(np.count_nonzero(ends[0] != ends[1]))


def measure_nets(saved: SavedNets, parts: Table, goal: Goal) -> float | None:
    """The HALO of a coarse level, or None if its nets are too few to tell."""
    nets, known = saved.load(), parts.load()
    return count_pins(nets, known, columns_in_task(nets, goal, 0))[1] if is_telling(nets, len(known)) else None


def sweep_block(
    location: Location,
    block: SavedSubgraph,
    parts: Table,
    halo: tuple[Table, Array] | SavedNets | None,
    homes: Rows | None,
    totals: Array,
    rules: Rules,
    goal: Goal,
) -> tuple[Saved, Totals, float]:
    """The block's new parts, the change in all parts' loads, and the weight of the moved nodes' edges.

    `halo` is the finest level's pin counts and their columns, or a coarse level's nets.
    """
    graph, known = block.load(), parts.load()
    own, nets, counts = known[block.span].copy(), NO_LISTS, NO_COUNTS
    if isinstance(halo, SavedNets):
        sample = halo.load()
        columns = columns_in_task(sample, goal, rules.seed)
        table = count_pins(sample, known, columns)[0]
        nets, counts = memberships(sample, block.span), PinCounts(table, table, 0, columns)
    elif halo is not None:
        table = halo[0].load()
        nets, counts = graph.memberships(), PinCounts(table, table[block.span].copy(), block.first, halo[1])
    movable = movable_nodes(NO_PARTS if homes is None else np.asarray(homes, PART), goal)
    after, loads = totals.copy(), goal.capped(graph.loads, own)
    moved = sweep(graph.edges, nets, loads, block.first, known, own, movable, counts, after, rules, NOISE)
    return save(location, own), Totals.of((after - totals) / rules.sharers), moved


def exchange_block(
    location: Location, block: SavedSubgraph, parts: Rows, homes: Rows | None, totals: Array, goal: Goal, seed: int
) -> tuple[Saved, Totals]:
    """The block's new parts, and the change in all parts' loads."""
    graph, known, after = block.load(), np.array(parts), totals.copy()
    movable = movable_nodes(NO_PARTS if homes is None else np.asarray(homes, PART), goal)
    exchange(graph.edges, goal.capped(graph.loads, known[block.span]), block.first, known, movable, after, goal, seed)
    return save(location, known[block.span]), Totals.of(after - totals)
