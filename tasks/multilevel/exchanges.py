"""The last resort of balance: cheap moves and swaps, one at a time, each of which brings loads nearer their bounds."""

from typing import NamedTuple

import numpy as np

from ...storage.rows import Array
from ..jit import kernel
from .goal import LUMPY, Goal
from .graphs import Lists, signed

# Each exchange is the cheapest of this many that help, among at most this many drawn.
CHOICES, DRAWS = 96, 4096
# A missing type outweighs any excess, and counts of nodes, which can always be even, outweigh edges.
COUNT_LEAD, PRESENCE_LEAD = 1e4, 1e8
SWAPS = 0.75  # the share of the draws that are swaps, and not moves
ROUNDING = 1e-14  # or a swap and its reverse could both seem to help
NOBODY = -1


class Bounds(NamedTuple):
    """By part and quantity. Of the lower bounds only the need for one member is left: users ask for the upper ones."""

    upper: Array
    needed: Array
    leads: Array  # by quantity
    scales: Array

    @classmethod
    def of(cls, goal: Goal) -> "Bounds":
        return cls(goal.upper, goal.lower >= 1, np.where(goal.kinds == LUMPY, 1.0, COUNT_LEAD), goal.scales)


@kernel
def _growth(edges: Lists, row: int, first: int, parts: Array, to: int) -> float:
    """How much the cut grows if a node goes to the part `to`; or, for NOBODY, at least."""
    growth, part = 0.0, parts[first + row]
    for at in range(edges.starts[row], edges.stops[row]):
        if edges.ids[at] != first + row:
            other, weight = parts[edges.ids[at]], edges.weights[at] if len(edges.weights) else 1.0
            growth += weight if other == part else -weight * ((other == to) | (to == NOBODY))
    return growth


@kernel
def _least_growths(edges: Lists, first: int, parts: Array, growths: Array) -> None:
    for row in range(len(growths)):
        growths[row] = _growth(edges, row, first, parts, signed(NOBODY))


@kernel
def _uniform(state: Array) -> float:
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(state[0] >> np.uint64(11)) / (1 << 53)


@kernel
def _draw(holders: Lists, cell: int, own: Array, part: int, luck: float) -> int:
    """A node of a list, about as likely one of its first ten as of the next hundred, or NOBODY.

    Nodes that have left `part` are struck off on the way.
    """
    starts, rows, stop = holders.starts, holders.ids, signed(holders.stops[cell])
    for start in range(signed(starts[cell]), stop):
        at = min(start + signed(4 * (1 + (stop - start) / 4) ** luck - 4), stop - 1)
        if own[rows[at]] == part:
            return int(signed(rows[at]))
        while at > start:  # closing the gap by halves keeps the order roughly, and takes no time
            nearer = (start + at) // 2
            rows[at], at = rows[nearer], nearer
        starts[cell] += 1
    return NOBODY


@kernel
def _fault(load: float, upper: float, needed: bool, lead: float, scale: float) -> float:
    over = max(load - upper, 0.0) / scale
    return lead * over * (1 + over) + PRESENCE_LEAD * (needed and load < 1)


@kernel
def _relief(loads: Lists, swap: tuple[int, int, int, int], totals: Array, bounds: Bounds, change: Array) -> float:
    """How much nearer their bounds a swap brings two parts. `change` is all zeros, before and after."""
    giver, taker, given, returned = swap
    upper, needed, leads, scales = bounds
    for row, sign in ((given, 1), (returned, -1)):
        if row != NOBODY:
            for at in range(loads.starts[row], loads.stops[row]):
                change[loads.ids[at]] += sign * loads.weights[at]
    relief, weight = 0.0, 0.0
    for row in (given, returned):
        if row != NOBODY:
            for at in range(loads.starts[row], loads.stops[row]):
                q = loads.ids[at]
                for part, amount in ((giver, -change[q]), (taker, change[q])):
                    limits = upper[part, q], needed[part, q], leads[q], scales[q]
                    step = _fault(totals[part, q], *limits) - _fault(totals[part, q] + amount, *limits)
                    relief, weight = relief + step, weight + abs(step)
                change[q] = 0
    return relief if relief > ROUNDING * weight else 0.0


@kernel
def _exchange(
    edges: Lists,
    loads: Lists,
    first: int,
    parts: Array,
    holders: Lists,
    least: Array,
    totals: Array,
    bounds: Bounds,
    missed: Array,
    fanout: int,
    state: Array,
) -> None:
    """`holders` lists the nodes of each quantity and part, those with the `least` growth of the cut first."""
    count, quantities = totals.shape
    own, change = parts[first:], np.zeros(quantities)
    for missing in missed:
        part, q = missing // quantities, missing % quantities
        while True:
            absent = bounds.needed[part, q] and totals[part, q] < 1
            if not absent and totals[part, q] <= bounds.upper[part, q]:
                break
            best, cheapest, choices = (0, 0, 0, 0), np.inf, 0
            for _ in range(DRAWS):
                other = part - part % fanout + signed(_uniform(state) * fanout)
                giver, taker = (other, part) if absent else (part, other)
                given, returned = _draw(holders, q * count + giver, own, giver, _uniform(state)), signed(NOBODY)
                if choices == CHOICES or (given == NOBODY and not absent):
                    break
                if given == NOBODY or giver == taker:
                    continue
                if _uniform(state) < SWAPS:  # for a partner that has some quantity in common
                    start, stop = signed(loads.starts[given]), signed(loads.stops[given])
                    shared = signed(loads.ids[start + signed(_uniform(state) * (stop - start))])
                    returned = _draw(holders, shared * count + taker, own, taker, _uniform(state))
                relief = _relief(loads, (giver, taker, given, returned), totals, bounds, change)
                if not relief:
                    continue
                choices += 1
                if max(least[given] + (least[returned] if returned != NOBODY else 0), 0) + 0.5 < cheapest * relief:
                    growth = _growth(edges, given, first, parts, taker)
                    if returned != NOBODY:
                        own[given] = taker
                        growth += _growth(edges, returned, first, parts, giver)
                        own[given] = giver
                    price = (max(growth, 0) + 0.5) / relief
                    if price < cheapest:
                        best, cheapest = (giver, taker, given, returned), price
            if not choices:
                break
            giver, taker, given, returned = best
            for row, source, to in ((given, giver, taker), (returned, taker, giver)):
                if row != NOBODY:
                    own[row] = to
                    for at in range(loads.starts[row], loads.stops[row]):
                        totals[source, loads.ids[at]] -= loads.weights[at]
                        totals[to, loads.ids[at]] += loads.weights[at]


def exchange(
    edges: Lists, loads: Lists, first: int, parts: Array, movable: Array, totals: Array, goal: Goal, seed: int
) -> None:
    """Exchange a block's `movable` nodes, in `parts`, until no bound is missed or nothing helps. Updates `totals`."""
    least = np.empty(edges.rows, np.float32)
    _least_growths(edges, first, parts, least)
    rows, quantities = loads.row_of_entries(), loads.ids
    if len(movable):
        rows, quantities = rows[movable[rows]], quantities[movable[rows]]
    cells = quantities.astype(np.int64) * goal.parts + parts[first:][rows]
    holders = Lists.of_lengths(np.bincount(cells, minlength=totals.size), rows[np.lexsort((least[rows], cells))])
    holders = holders._replace(starts=holders.starts.copy())
    bounds = Bounds.of(goal)
    held = np.bincount(quantities, minlength=totals.shape[1]) > 0
    missed = np.flatnonzero(((totals > goal.upper) | (bounds.needed & (totals < 1))) & held)
    state = np.full(1, seed, np.uint64)
    _exchange(edges, loads, first, parts, holders, least, totals, bounds, missed, goal.fanout, state)
