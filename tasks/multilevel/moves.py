"""The kernels of refinement: what a partition costs, and one sweep of moves that make it cheaper."""

from typing import NamedTuple

import numpy as np

from ...storage.rows import Array
from ..intrinsics import prefetch
from ..jit import kernel
from .graphs import AHEAD, NODE, WEIGHT, Lists, Nets, signed

# A node weighs its three most connected other parts, the emptiest part, and a random one.
NEAR, CANDIDATES = 3, 5
SATURATED = 255
NOISE = (-np.random.default_rng(0).gumbel(size=(1 << 12) + CANDIDATES + 1)).astype(WEIGHT)


class Rules(NamedTuple):
    """The prices of one sweep. A load that is x outside its bounds costs ``stiffness * x * (x + knee)``."""

    cut_price: float
    halo_price: float
    discounts: Array  # the share of a HALO node that a pin pays, by the pins of its net already in that part
    heat: float  # the scale of the random part of each cost
    upper: Array
    lower: Array
    stiffness: Array
    knees: Array
    fanout: int  # nodes move only within their run of this many parts
    seed: int
    sharers: float = 1.0  # the tasks that move nodes at the same time; each acts as if all did as it does


class PinCounts(NamedTuple):
    """How many pins each net has in each part. Parts may share a column, which keeps the table narrow.

    The rows from `first` on are in `own`, which a sweep keeps current. The others are in `shared`, and only read.
    """

    shared: Array
    own: Array
    first: int
    columns: Array


@kernel
def cut_weight(edges: Lists, first: int, parts: Array) -> float:
    """The weight of this block's entries that lead to another part."""
    total = 0.0
    for row in range(len(edges.starts)):
        part, crossing = parts[first + row], 0
        if len(edges.weights):
            for at in range(edges.starts[row], edges.stops[row]):
                total += edges.weights[at] * (parts[edges.ids[at]] != part)
        else:
            for at in range(edges.starts[row], edges.stops[row]):
                crossing += parts[edges.ids[at]] != part
        total += crossing
    return total


@kernel
def _count_pins(pins: Lists, weights: Array, parts: Array, columns: Array, counts: Array) -> float:
    halo, last = 0.0, len(pins.ids) - 1
    for net in range(len(pins.starts)):
        touched = 0
        for at in range(signed(pins.starts[net]), signed(pins.stops[net])):
            prefetch(parts, pins.ids[np.uint64(min(at + AHEAD, last))])
            column = columns[parts[pins.ids[np.uint64(at)]]]
            count = counts[net, column]
            touched += count == 0
            counts[net, column] = count + (count < SATURATED)
        halo += (touched - 1) * (weights[net] if len(weights) else 1.0)
    return halo


def count_pins(nets: Nets, parts: Array, columns: Array) -> tuple[Array, float]:
    """The pins of each net in each column of parts, and the HALO that this implies."""
    counts = np.zeros((nets.pins.rows, int(columns.max()) + 1), np.uint8)
    return counts, _count_pins(nets.pins, nets.weights, parts, columns, counts)


@kernel
def _transpose(pins: Lists, weights: Array, first: int, out: Lists) -> None:
    for net in range(len(pins.starts)):
        for at in range(pins.starts[net], pins.stops[net]):
            row = signed(pins.ids[at]) - first
            if 0 <= row < len(out.stops):
                out.ids[out.stops[row]], out.weights[out.stops[row]] = net, weights[net]
                out.stops[row] += 1


def memberships(nets: Nets, span: slice) -> Lists:
    """The nets of a coarse level that each node of `span` is a pin of."""
    inside = nets.pins.ids[(nets.pins.ids >= span.start) & (nets.pins.ids < span.stop)]
    lengths = np.bincount(inside - NODE(span.start), minlength=span.stop - span.start)
    starts = (np.cumsum(lengths) - lengths).astype(NODE)
    out = Lists(starts, starts.copy(), np.empty(len(inside), NODE), np.empty(len(inside), WEIGHT))
    _transpose(nets.pins, nets.weights, span.start, out)
    return out


@kernel
def _penalty_change(load: float, change: float, upper: float, lower: float, knee: float) -> float:
    over, over_after = max(load - upper, 0.0), max(load + change - upper, 0.0)
    under, under_after = max(lower - load, 0.0), max(lower - load - change, 0.0)
    return (over_after - over) * (over_after + over + knee) + (under_after - under) * (under_after + under + knee)


@kernel
def sweep(
    edges: Lists,
    nets: Lists,
    loads: Lists,
    first: int,
    parts: Array,
    own: Array,
    movable: Array,
    counts: PinCounts,
    totals: Array,
    rules: Rules,
    noise: Array,
) -> float:
    """Move each `movable` node of a block, in `own`, to its cheapest part; and keep `totals` current.

    Returns the weight of the edges of the nodes that moved.

    If the block is the whole graph, `own` is `parts`. This is one function because numba counts references to
    every array that a call passes, which would double the time.
    """
    rows, weighted, fanout = np.uint64(len(own)), len(edges.weights) > 0, rules.fanout
    upper, lower, knees, stiffness, sharers = rules.upper, rules.lower, rules.knees, rules.stiffness, rules.sharers
    shared_counts, own_counts, columns, discounts = counts.shared, counts.own, counts.columns, rules.discounts
    ties, touched = np.zeros(len(totals), np.float32), np.empty(len(totals) + 1, np.uint16)
    foreign, foreign_weights = np.empty(257, np.uint16), np.ones(257, np.float32)
    emptiest = np.full((len(totals) // fanout, totals.shape[1]), -1, np.int64)
    options, costs = np.empty(CANDIDATES, np.int64), np.empty(CANDIDATES, np.float64)
    state, moved, last = np.uint64(rules.seed), 0.0, len(edges.ids) - 1
    short = False  # whether some part wants more of something
    for part in range(len(totals)):
        for q in range(totals.shape[1]):
            short |= totals[part, q] < lower[part, q]
    for row in range(len(own)):
        if len(movable) and not movable[row]:
            continue
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        draw, part = signed(state >> np.uint64(52)), signed(own[row])
        home = signed(np.uint32(part) // np.uint32(fanout))

        # The weight of the edges to the node's own part, and to each other one.
        stay, away, found = 0.0 if weighted else -1.0, 0.0, 0  # the finest level lists the node itself
        for start in range(signed(edges.starts[row]), signed(edges.stops[row]), 256):
            stop, others = min(start + 256, signed(edges.stops[row])), 0
            for at in range(start, stop):
                prefetch(parts, edges.ids[np.uint64(min(at + AHEAD, last))])
                neighbour = edges.ids[np.uint64(at)]
                local = np.uint64(signed(neighbour) - first)
                inside, outside = own[min(local, rows - np.uint64(1))], parts[neighbour]
                other = inside if local < rows else outside
                foreign[np.uint64(others)] = other
                if weighted:
                    foreign_weights[np.uint64(others)] = edges.weights[np.uint64(at)]
                    stay += edges.weights[np.uint64(at)] * (other == part)
                others += other != part
            if not weighted:
                stay += stop - start - others
            for i in range(others):
                touched[np.uint64(found)] = foreign[i]
                found += ties[foreign[i]] == 0
                ties[foreign[i]] += foreign_weights[i]
                away += foreign_weights[i]

        # What leaving can gain at most. Most nodes need no closer look.
        first_load, last_load, leave = signed(loads.starts[row]), signed(loads.stops[row]), 0.0
        for at in range(first_load, last_load):
            q, amount = loads.ids[at], loads.weights[at] * sharers
            leave += stiffness[q] * _penalty_change(totals[part, q], -amount, upper[part, q], lower[part, q], knees[q])
        first_net = last_net = 0
        if len(nets.starts):
            first_net, last_net = signed(nets.starts[row]), signed(nets.stops[row])
        hope = 0.0
        if found and last_net > first_net:
            # On the finest level, a net whose source is in the node's own part leaves pins behind there.
            lone = min(last_net - first_net, away + 1 + (last_net - first_net) * discounts[2])
            hope = np.inf if len(nets.weights) else rules.halo_price * lone
        # Only borders are heated: where degrees are low, the inside of a part would melt.
        heat, luck = rules.heat * np.sqrt(stay) * (found > 0), noise[draw + 1]
        for i in range(1, CANDIDATES):
            luck = min(luck, noise[draw + i + 1])
        if not short and leave / sharers + rules.cut_price * (stay - away) + heat * (luck - noise[draw]) >= hope:
            for i in range(found):
                ties[touched[i]] = 0
            continue
        for at in range(first_net, min(last_net, first_net + AHEAD)):
            prefetch(shared_counts, signed(nets.ids[np.uint64(at)]) * shared_counts.shape[1])

        for i in range(CANDIDATES):
            options[i], costs[i] = part, 0.0
        for i in range(found):
            other, place = signed(touched[i]), NEAR
            tie = ties[other] * (1.5 + 0.03 * noise[(draw + other) & 0xFFF])  # so that near misses get their turn
            if tie > costs[NEAR - 1] and 0 <= other - home * fanout < fanout:
                while place and tie > costs[place - 1]:
                    place -= 1
                    options[place + 1], costs[place + 1] = options[place], costs[place]
                options[place], costs[place] = other, tie
        options[NEAR] = options[NEAR + 1] = home * fanout + ((signed(state >> np.uint64(32)) & 0xFFFFF) * fanout >> 20)
        if last_load > first_load:
            quantity = loads.ids[first_load + ((draw & 0xFF) * (last_load - first_load) >> 8)]
            if emptiest[home, quantity] < 0:
                lightest = home * fanout
                for other in range(home * fanout, (home + 1) * fanout):
                    if totals[other, quantity] < totals[lightest, quantity]:
                        lightest = other
                emptiest[home, quantity] = lightest
            options[NEAR] = emptiest[home, quantity]

        # Each option's cost in cut and balance, against staying.
        cheapest = np.inf
        for i in range(CANDIDATES):
            to, enter = options[i], 0.0
            costs[i] = np.inf
            if to != part:
                for at in range(first_load, last_load):
                    q, amount = loads.ids[at], loads.weights[at] * sharers
                    enter += stiffness[q] * _penalty_change(totals[to, q], amount, upper[to, q], lower[to, q], knees[q])
                costs[i] = (leave + enter) / sharers + rules.cut_price * (stay - ties[to])
                costs[i] += heat * (noise[draw + i + 1] - noise[draw])
                cheapest = min(cheapest, costs[i])
        for i in range(found):
            ties[touched[i]] = 0
        if cheapest >= hope:
            continue

        if last_net > first_net:
            here = columns[part]
            c0, c1, c2 = columns[options[0]], columns[options[1]], columns[options[2]]
            c3, c4 = columns[options[3]], columns[options[4]]
            paid = p0 = p1 = p2 = p3 = p4 = np.float32(0)
            for at in range(first_net, last_net):
                net = np.uint64(nets.ids[np.uint64(at)])
                weight = nets.weights[np.uint64(at)] if len(nets.weights) else np.float32(1)
                local = np.uint64(signed(net) - counts.first)
                if local < np.uint64(len(own_counts)):
                    n, n0, n1 = own_counts[local, here], own_counts[local, c0], own_counts[local, c1]
                    n2, n3, n4 = own_counts[local, c2], own_counts[local, c3], own_counts[local, c4]
                else:
                    n, n0, n1 = shared_counts[net, here], shared_counts[net, c0], shared_counts[net, c1]
                    n2, n3, n4 = shared_counts[net, c2], shared_counts[net, c3], shared_counts[net, c4]
                paid += weight * discounts[np.uint8(n - 1)]
                p0, p1, p2 = p0 + weight * discounts[n0], p1 + weight * discounts[n1], p2 + weight * discounts[n2]
                p3, p4 = p3 + weight * discounts[n3], p4 + weight * discounts[n4]
            for i, due in enumerate((p0, p1, p2, p3, p4)):
                if columns[options[i]] != here:
                    costs[i] += rules.halo_price * (due - paid)

        to, cheapest = part, 0.0
        for i in range(CANDIDATES):
            if costs[i] < cheapest:
                to, cheapest = options[i], costs[i]
        if to == part:
            continue
        own[row] = to
        moved += stay + away
        for at in range(first_load, last_load):
            q, amount = loads.ids[at], loads.weights[at] * sharers
            totals[part, q] -= amount
            totals[to, q] += amount
            if emptiest[home, q] == to:
                emptiest[home, q] = -1
        for at in range(first_net, last_net):
            local = np.uint64(signed(nets.ids[at]) - counts.first)
            if local < np.uint64(len(own_counts)):
                own_counts[local, columns[part]] -= 0 < own_counts[local, columns[part]] < SATURATED
                own_counts[local, columns[to]] += own_counts[local, columns[to]] < SATURATED
    return moved
