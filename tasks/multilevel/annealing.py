"""Refinement of one level: the prices of each sweep, whether the level is in memory or in blocks.

Bounds start soft, so that heavy nodes can trade places, and each part learns a price for each quantity (an
augmented Lagrangian). Noise and a smoothed HALO, both fading, carry nodes across plateaus. Repair sweeps
then harden the bounds, and exchanges see to what is left.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from ...storage.rows import Array
from .goal import Goal
from .graphs import PART, WEIGHT
from .moves import SATURATED, Rules

FIRST_STIFFNESS, LAST_STIFFNESS = 1.0, 30.0
FIRST_DISCOUNT, LAST_DISCOUNT = 0.6, 0.1
COLD_SWEEPS = 2
# A part's worth of a quantity costs at most this many times the whole objective, even if its bound cannot hold.
HIGHEST_PRICE = 2.0
MARGIN = 0.1
# The most, in parts, by which the prices of a coarser level shift a bound.
FIRST_SHIFT = 0.15
# Annealing turns cold, and then ends, after a sweep whose moves involve fewer edges than this share of the cut.
FROZEN = 0.02
# Below this share, not even the cold sweep could gain anything of note.
STILL = 0.004
REPAIR_SWEEPS, REPAIR_GROWTH, REPAIR_KNEE, PATIENCE = 32, 4.0, 0.01, 4
HIGHEST_STIFFNESS = 1e15
# A repair has stalled if it leaves more than this share of the excess.
PROGRESS = 0.9
EXCHANGE_ROUNDS = 16
COARSE_SLACK = 0.001
FINE_HEAT, COARSE_HEAT = 0.35, 0.1
# A level gets as many sweeps as visit this many entries, within these bounds.
EFFORT, FEWEST_SWEEPS, MOST_SWEEPS = 200_000_000, 4, 32
# The HALO is priced with one byte per net and part, up to this size; beyond it parts share columns.
COUNT_TABLE_BYTES, FEWEST_COLUMNS = 96 << 20, 8


class Cost(NamedTuple):
    cut: float
    halo: float | None  # None if the level does not know its nets

    def blended(self, goal: Goal) -> float:
        share = 0.0 if self.halo is None else goal.halo_share
        return float((self.cut + 1) ** (1 - share) * ((self.halo or 0) + 1) ** share)


class State(NamedTuple):
    """A partition that a level keeps under `name`."""

    rank: tuple[float, ...]
    name: str
    prices: Array


class Level(Protocol):
    totals: Array

    def cost(self) -> Cost:
        """The cost now, or a few sweeps ago."""

    def measure(self) -> Cost:
        """The cost now."""

    def sweep(self, rules: Rules) -> float:
        """Move nodes, and weigh their edges."""

    def exchange(self, seed: int) -> None:
        """Move and swap nodes, one at a time, to meet the bounds."""

    def keep(self, name: str) -> None:
        """Remember the partition, in place of any other of this name."""

    def restore(self, name: str) -> None: ...


def rank(totals: Array, cost: Cost, goal: Goal, slack: float) -> tuple[float, ...]:
    """Orders partitions of a level: the better balanced first, and then the cheaper."""
    absent, counts, edges = (0, 0, 0) if slack else goal.misses(totals)
    excess = float(np.maximum(goal.excess(totals) - slack, 0).sum())
    return absent, counts, edges > 0, round(excess / goal.parts, 2), cost.blended(goal)


@dataclass(frozen=True)
class Schedule:
    sweeps: int
    heat: float
    stiffness: float
    slack: float  # how far outside their bounds loads may end, in parts, because finer levels follow

    @classmethod
    def of(cls, entries: int, finest: bool) -> "Schedule":
        sweeps = min(max(EFFORT // max(entries, 1), FEWEST_SWEEPS), MOST_SWEEPS)
        return (
            cls(sweeps, FINE_HEAT, FIRST_STIFFNESS, 0.0)
            if finest
            else cls(max(sweeps // 2, FEWEST_SWEEPS), COARSE_HEAT, FIRST_STIFFNESS, COARSE_SLACK)
        )


def count_columns(nets: int, parts: int, table_bytes: int = COUNT_TABLE_BYTES) -> int:
    return min(parts, max(FEWEST_COLUMNS, table_bytes // max(nets, 1)))


def draw_columns(width: int, parts: int, seed: int) -> Array:
    """Each part's column in the table of pin counts. Those that must share one differ from seed to seed."""
    return (np.random.default_rng(seed).permutation(parts) % width).astype(PART)


def _prices(cost: Cost, goal: Goal) -> tuple[float, float]:
    """Prices of a cut edge and of a HALO node at which the partition costs 1."""
    share = 0.0 if cost.halo is None else goal.halo_share
    return (1 - share) / max(cost.cut, 1.0), share / max(cost.halo or 0.0, 1.0)


def _discounts(ratio: float) -> Array:
    powers = np.cumprod(np.append(1.0, np.full(SATURATED, ratio)))
    return np.where(powers > 1e-9, powers, 0).astype(WEIGHT)  # denormal numbers are slow


class Annealer:
    """Improves a level and brings its loads within bounds, if that is possible.

    `prices` is what a unit above the upper and below the lower bounds costs, in (2, parts, quantities). It is
    updated in place, for the next finer level to start from.
    """

    def __init__(self, level: Level, goal: Goal, prices: Array, edge_weight: float) -> None:
        self.level, self.goal, self.prices, self.edge_weight = level, goal, prices, edge_weight
        self.scales, self.seeds = goal.scales, np.random.default_rng(goal.seed)
        self.recent: Cost | None = None  # the cost before the last sweep, unless repairs have followed

    def run(self, schedule: Schedule) -> None:
        """Anneal. If that does harm, start again without heat, and take the best of the three partitions."""
        level, goal, incoming = self.level, self.goal, self.level.cost()
        states = [self._keep("incoming", incoming, schedule)]
        was_balanced = goal.excess(level.totals).max(initial=0) <= schedule.slack
        self._anneal(schedule)
        # A measurement takes a pass over the level, so a recent one does unless repairs may have spoilt it.
        if not schedule.sweeps or (self.recent or level.measure()).blended(goal) <= incoming.blended(goal):
            return
        states.append(self._keep("heated", level.measure(), schedule))
        self._restore(states[0])
        self._anneal(replace(schedule, sweeps=COLD_SWEEPS, heat=0.0))
        states.append(self._keep("cold", level.measure(), schedule))
        self._restore(min(states if was_balanced else states[1:]))

    def _keep(self, name: str, cost: Cost, schedule: Schedule) -> State:
        self.level.keep(name)
        return State(rank(self.level.totals, cost, self.goal, schedule.slack), name, self.prices.copy())

    def _restore(self, state: State) -> None:
        self.level.restore(state.name)
        self.prices[:] = state.prices

    def _anneal(self, schedule: Schedule) -> None:
        goal, warm = self.goal, max(schedule.sweeps - COLD_SWEEPS, 1)
        # Loads swing about a priced bound, so aim a little inside it.
        upper = goal.upper - np.floor(MARGIN * np.nan_to_num(goal.upper - goal.means, posinf=0))
        # High prices on soft bounds would drive out far more than they should, and tear clusters apart for good.
        first = max(schedule.stiffness, float(self.prices.max(initial=0)) / FIRST_SHIFT)
        last = max(LAST_STIFFNESS, 4 * first)
        frozen = False
        for number in range(schedule.sweeps):
            progress = 1.0 if frozen else min(number / warm, 1.0)
            stiffness = first * (last / first) ** progress
            discount = FIRST_DISCOUNT + (LAST_DISCOUNT - FIRST_DISCOUNT) * progress if progress < 1 else 0.0
            self.recent = self.level.cost()
            cut = self.recent.cut
            moved = self._sweep(upper, stiffness, schedule.heat * (1 - progress), discount)
            beyond = np.stack([self.level.totals - upper, goal.lower - self.level.totals])
            np.clip(self.prices + stiffness * beyond / self.scales, 0, HIGHEST_PRICE * goal.parts, out=self.prices)
            if moved < (FROZEN if progress == 1 else STILL) * cut:
                break
            frozen |= moved < FROZEN * cut
        self._repair(last, schedule)
        if not schedule.slack:
            self._exchange()

    def _repair(self, stiffness: float, schedule: Schedule) -> None:
        """Harden the bounds until they hold or nothing helps any more. Sweeps that did not help are undone."""
        goal, level = self.goal, self.level
        excess = goal.excess(level.totals)
        stalls, least = 0, excess.sum()
        for _ in range(REPAIR_SWEEPS):
            if excess.max(initial=0) <= schedule.slack:
                return
            if stalls > PATIENCE:
                break
            if not stalls:
                level.keep("repaired")
            stiffness = min(stiffness * REPAIR_GROWTH ** (1 + bool(stalls)), HIGHEST_STIFFNESS)
            self._sweep(goal.upper, stiffness, knee=REPAIR_KNEE)
            self.recent = None
            excess = goal.excess(level.totals)
            stalls, least = (stalls + 1, least) if excess.sum() > PROGRESS * least else (0, excess.sum())
        if stalls:
            level.restore("repaired")

    def _exchange(self) -> None:
        misses = self.goal.misses(self.level.totals)
        for _ in range(EXCHANGE_ROUNDS):
            if not any(misses):
                break
            self.level.exchange(int(self.seeds.integers(1 << 62)))
            self.recent = None
            before, misses = misses, self.goal.misses(self.level.totals)
            if misses[:2] == before[:2] and misses[2] >= PROGRESS * before[2]:
                break

    def _sweep(
        self, upper: Array, stiffness: float, heat: float = 0.0, discount: float = 0.0, knee: float = 0.0
    ) -> float:
        cost, shifts = self.level.cost(), self.prices / stiffness * self.scales
        rules = Rules(
            *_prices(cost, self.goal),
            _discounts(max(discount, 0.01)),
            heat * self.edge_weight**0.5 / max(cost.cut, 1.0),
            upper - shifts[0],
            self.goal.lower + shifts[1],
            stiffness / (2 * self.goal.parts * self.scales**2),
            knee * self.scales,
            self.goal.fanout,
            int(self.seeds.integers(1 << 62)),
        )
        return self.level.sweep(rules)
