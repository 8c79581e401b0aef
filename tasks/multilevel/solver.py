"""The whole multilevel scheme for a graph that fits one task, with METIS for its coarsest level."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...storage.location import Location
from ...storage.rows import Array, Rows
from ...storage.scratch import Saved, save
from .annealing import Annealer, Cost, Schedule, count_columns, draw_columns, rank
from .clustering import cluster
from .contraction import contract, contract_nets, heaviest, is_telling, most_pins, onto_clusters
from .exchanges import exchange
from .goal import Goal, total_loads
from .graphs import NO_LISTS, NO_NODES, NO_PARTS, PART, Lists, Nets, SavedNets, SavedSubgraph, Subgraph
from .initial import first_partition
from .moves import NOISE, PinCounts, Rules, count_pins, cut_weight, memberships, sweep

# Coarsening ends at a level that keeps more than this share of the nodes.
STALLED = 0.9
FEWEST_EDGES_PER_NODE = 8
# The coarsest level is partitioned as often as visits this many entries, at these heats in turn.
TRIAL_EFFORT, MOST_TRIALS, TRIAL_SWEEPS, TRIAL_HEATS = 60_000_000, 12, 40, (0.25, 3.0, 1.0, 6.0)
# In one task, the table of pin counts may take this many bytes for each entry of its capacity.
COUNT_BYTES_PER_ENTRY = 8
SWEEPS_PER_COUNT = 4
TRIAL_STIFFNESS = 3.0
NO_COUNTS = PinCounts(np.empty((0, 0), np.uint8), np.empty((0, 0), np.uint8), 0, NO_PARTS)


def movable_nodes(homes: Array, goal: Goal) -> Array:
    """The mask that `sweep` takes: empty if all nodes may move."""
    return np.asarray(homes == goal.parts) if goal.pinned else np.empty(0, bool)


def columns_in_task(nets: Nets, goal: Goal, seed: int) -> Array:
    table_bytes = COUNT_BYTES_PER_ENTRY * max(goal.capacity, 1 << 20)
    return draw_columns(count_columns(nets.pins.rows, goal.parts, table_bytes), goal.parts, seed)


class WholeLevel:
    """A level in memory, and its partition."""

    def __init__(self, graph: Subgraph, nets: Nets | None, homes: Array, goal: Goal) -> None:
        self.graph, self.goal, self.movable = graph, goal, movable_nodes(homes, goal)
        self.nets = nets if nets is not None and (graph.finest or is_telling(nets, graph.nodes)) else None
        self.memberships = NO_LISTS
        if self.nets is not None:
            self.memberships = graph.memberships() if graph.finest else memberships(self.nets, graph.span)
        self.entries = len(graph.edges.ids) + len(graph.loads.ids) + (0 if graph.finest else len(self.memberships.ids))

    def refine(self, parts: Array, prices: Array, schedule: Schedule, trial: int = 0) -> None:
        """Improve `parts` and `prices` in place."""
        self.parts, self.loads, self.sweeps = parts, self.goal.capped(self.graph.loads, parts), 0
        self.totals = total_loads(self.loads, parts, self.goal.means.shape)
        self.known: Cost | None = None
        self.kept: dict[str, tuple[Array, Array]] = {}
        weights = self.graph.edges.weights
        edge_weight = float(weights.mean(dtype=float)) if len(weights) else 1.0
        Annealer(self, self.goal.reseeded(trial), prices, edge_weight).run(schedule)

    def measure(self) -> Cost:
        self.counts, halo = NO_COUNTS, None
        if self.nets is not None:
            columns = columns_in_task(self.nets, self.goal, self.goal.seed + self.sweeps)
            table, halo = count_pins(self.nets, self.parts, columns)
            self.counts = PinCounts(table, table, 0, columns)
        return Cost(cut_weight(self.graph.edges, 0, self.parts) / 2, halo)

    def cost(self) -> Cost:
        if self.known is None:
            self.known = self.measure()
        return self.known

    def sweep(self, rules: Rules) -> float:
        self.sweeps += 1
        if self.sweeps % SWEEPS_PER_COUNT == 0:
            self.known = None
        lists = self.graph.edges, self.memberships, self.loads
        return sweep(*lists, 0, self.parts, self.parts, self.movable, self.counts, self.totals, rules, NOISE)

    def exchange(self, seed: int) -> None:
        exchange(self.graph.edges, self.loads, 0, self.parts, self.movable, self.totals, self.goal, seed)
        self.known = None

    def keep(self, name: str) -> None:
        self.kept[name] = self.parts.copy(), self.totals.copy()

    def restore(self, name: str) -> None:
        self.parts[:], self.totals[:] = self.kept[name]
        self.known = None


def _best_trial(level: WholeLevel, homes: Array) -> tuple[Array, Array]:
    schedule = replace(Schedule.of(level.entries, level.graph.finest), stiffness=TRIAL_STIFFNESS)
    sweeps = min(TRIAL_SWEEPS, max(schedule.sweeps, TRIAL_EFFORT // max(level.entries, 1)))
    ranked = []
    for trial in range(min(max(TRIAL_EFFORT // (TRIAL_SWEEPS * max(level.entries, 1)), 1), MOST_TRIALS)):
        parts = first_partition(level.graph, homes, level.goal.reseeded(trial), trial)
        # Prices follow the cost, which can be far higher once all bounds hold: so make them hold first.
        prices = np.zeros((2, *level.goal.means.shape))
        level.refine(parts, prices, replace(schedule, sweeps=0), trial)
        level.refine(parts, prices, replace(schedule, sweeps=sweeps, heat=TRIAL_HEATS[trial % len(TRIAL_HEATS)]), trial)
        ranked.append((rank(level.totals, level.measure(), level.goal, schedule.slack), trial, parts, prices))
    return min(ranked)[2:]


def solve(graph: Subgraph, nets: Nets | None, homes: Array, goal: Goal) -> tuple[Array, Array]:
    """Each node's part, and the prices that keep the parts in balance."""
    goal = goal.reseeded(graph.nodes)
    if graph.nodes > goal.coarsest_nodes:
        clusters, count, coarse_homes = cluster(graph, homes, goal)
        if count <= STALLED * graph.nodes:
            coarse = Subgraph(0, *contract(onto_clusters(graph, clusters), clusters)[1:], NO_NODES)
            coarse_nets = None if nets is None else contract_nets(nets, clusters, most_pins(count, goal), goal.seed)
            parts, prices = solve(coarse, coarse_nets, coarse_homes, goal)
            parts = parts[clusters]
            del coarse, coarse_nets
            level = WholeLevel(graph, nets, homes, goal)
            level.refine(parts, prices, Schedule.of(level.entries, graph.finest))
            return parts, prices
    return _best_trial(WholeLevel(graph, nets, homes, goal), homes)


def solve_blocks(
    location: Location, blocks: Sequence[SavedSubgraph], nets: SavedNets | None, homes: Rows | None, goal: Goal
) -> tuple[Saved, Array]:
    """Partition the finest level if it is one block, or a coarse level, with only its heaviest edges if need be."""
    if blocks[0].finest:
        (graph,) = (block.load() for block in blocks)
        known_nets = graph.own_nets() if goal.halo_share else None
    else:
        per_node = nodes = blocks[-1].span.stop
        if sum(block.entries for block in blocks) > goal.capacity:
            per_node = max(FEWEST_EDGES_PER_NODE, goal.capacity // nodes)
        edges = Lists.join([heaviest(block.edges.load(), per_node) for block in blocks])
        graph = Subgraph(0, edges, Lists.join([block.loads.load() for block in blocks]), NO_NODES)
        known_nets = None if nets is None else nets.load()
    parts, prices = solve(graph, known_nets, NO_PARTS if homes is None else np.asarray(homes, PART), goal)
    return save(location, parts), prices
