"""The multilevel method: coarsen in blocks until one task can partition the graph, then refine on the way back."""

from dataclasses import replace

import numpy as np

from ...storage.rows import Array, Rows
from ...storage.schema import Balance, DenseGraph
from ...tasks.multilevel.goal import PRESENCE, Goal
from ...tasks.multilevel.graphs import PART
from ...tasks.multilevel.refinement import count_cut
from ...tasks.multilevel.solver import FEWEST_EDGES_PER_NODE, STALLED, solve_blocks
from ..run import Run
from .multilevel_levels import BlockedLevel, coarser_level, edge_ranges, finest_level
from .multilevel_quantities import Quantities, choose_quantities
from .multilevel_refining import PartitionedLevel, weigh
from .multilevel_settings import ENTRIES_PER_NODE, Settings

LISTED_MISSES = 5
WIDENING = 4


def _partition(run: Run, level: BlockedLevel, goal: Goal, stalled: bool = False) -> tuple[Rows, Array]:
    """Each node's part, and the prices of balance. If `stalled`, this level is hardly smaller than the last."""
    goal = goal.reseeded(level.nodes)
    if stalled and level.nodes > max(goal.coarsest_nodes, goal.capacity // FEWEST_EDGES_PER_NODE):
        goal, stalled = replace(goal, widening=WIDENING * goal.widening), False  # too large for one task
    fits = level.entries <= goal.capacity and ENTRIES_PER_NODE * level.nodes <= goal.capacity
    if len(level.blocks) == 1 or (not level.finest and (fits or stalled or level.nodes <= goal.coarsest_nodes)):
        job = (run.folder("solution"), level.blocks, level.nets, level.homes, goal)
        ((solution, prices),) = run.map("partition", solve_blocks, [job], level.task_bytes)
        parts, prices = solution.rows(), prices.copy()
        if len(level.blocks) == 1 or level.entries <= goal.capacity:
            return parts, prices
        # The task saw only the heaviest edges.
        partitioned = PartitionedLevel(run, level, goal, Rows.arange(0, level.nodes), parts)
    else:
        coarse, clusters = coarser_level(run, level, goal)
        parts, prices = _partition(run, coarse, goal, coarse.nodes > STALLED * level.nodes)
        partitioned = PartitionedLevel(run, level, goal, clusters, parts)
        run.free(coarse.folder)
    partitioned.refine(prices)
    return partitioned.parts, prices


def _misses(quantities: Quantities, goal: Goal, totals: Array, unit: str) -> list[str]:
    """What to tell users about the bounds that do not hold."""
    notes = []
    for number in np.flatnonzero(goal.excess(totals).any(axis=0)).tolist():
        name, loads, means = quantities.names[number], totals[:, number], goal.means[:, number]
        worst = int(np.argmax(loads - goal.upper[:, number]))
        if loads[worst] > goal.upper[worst, number]:
            notes.append(
                f"Could not balance {name} within --imbalance: {unit} {worst} has {loads[worst]:,.0f}, "
                f"{loads[worst] / means[worst]:.2f} times the mean; the bound is {goal.upper[worst, number]:,.0f}."
            )
        elif empty := int(np.count_nonzero(loads == 0)):
            notes.append(f"Could not give every {unit} some {name}: {empty:,} of {goal.parts:,} have none.")
    if len(notes) > LISTED_MISSES:
        notes[LISTED_MISSES:] = [f"{len(notes) - LISTED_MISSES:,} more quantities are not balanced either."]
    return notes


class Partitioner:
    """A graph's finest level, and what can be worked out on it. Nodes are counted through all types."""

    def __init__(self, run: Run, graph: DenseGraph, settings: Settings, parts: int) -> None:
        nodes, edges = graph.num_nodes, graph.num_edges
        settings.check_memory(run.budget, nodes, edges, parts)
        self.run, self.graph, self.settings, self.parts = run, graph, settings, parts
        self.quantities = choose_quantities(run, graph, settings.balance)
        self.capacity, self.kinds = 2 * settings.block_edges(edges), np.array(self.quantities.kinds)
        self.level = finest_level(run, graph, self.quantities, self.capacity, settings.task_bytes(nodes, edges))
        self.notes = list(self.quantities.notes)
        self.goal = self._goal(self._weigh(Rows.full(nodes, 0, PART), 1), parts)

    def place(self, known: Rows | None = None) -> Rows:
        """Each node's part. Nodes keep the one that is `known`, unless that is the number of parts."""
        level = replace(self.level, homes=None if known is None else known.astype(PART))
        return _partition(self.run, level, replace(self.goal, pinned=known is not None))[0]

    def balance(self, owners: Rows) -> tuple[Balance, ...]:
        """What each part got, with a note on any bound that does not hold."""
        totals = self._weigh(owners, self.parts)
        self.notes += _misses(self.quantities, self.goal, totals, "part")
        return tuple(
            Balance(name, tuple(np.rint(loads).astype(np.int64).tolist()))
            for name, kind, loads in zip(self.quantities.names, self.kinds, totals.T, strict=True)
            if kind != PRESENCE
        )

    def cut_edges(self, owners: Rows) -> int:
        table = self.run.table(owners.astype(PART))
        jobs = [(*ends, table) for _, _, ends in edge_ranges(self.graph, self.capacity // 2)]
        return sum(self.run.map("weigh", count_cut, jobs, self.level.task_bytes))

    def split(self, owners: Rows) -> Rows:
        """Each node's trainer, numbered through all parts."""
        goal = self._goal(self._weigh(owners, self.parts), self.settings.trainers)
        trainers = _partition(self.run, replace(self.level, homes=owners.astype(PART)), goal)[0]
        self.notes += _misses(self.quantities, goal, self._weigh(trainers, goal.parts), "trainer")
        return trainers

    def close(self) -> None:
        self.run.release_tables()
        self.run.free(self.level.folder)

    def _weigh(self, owners: Rows, parts: int) -> Array:
        return weigh(self.run, self.level, owners, (parts, len(self.kinds)))

    def _goal(self, totals: Array, fanout: int) -> Goal:
        wanted = self.settings
        return Goal.of(wanted.objective, wanted.seed, self.capacity, fanout, wanted.imbalance, self.kinds, totals)
