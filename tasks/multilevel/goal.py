"""What a partition should achieve: the objective, and the bounds on every part's loads."""

from dataclasses import dataclass, replace

import numpy as np

from ...storage.rows import Array
from .graphs import WEIGHT, Lists

# How much a relative change of the HALO counts, against the same relative change of the cut.
HALO_SHARES = {"cut": 0.0, "both": 0.55, "halo": 1.0}
# A part may fall short of the mean by this many times the imbalance. Upper limits alone would let it run empty.
SHORTFALL = 5
# A group with fewer members per part is weighed as if it had this many, or each of them would outweigh the cut.
SMALLEST_SCALE = 32
CLUSTERS_PER_PART = 32
COARSEST_NODES_PER_PART = 2 * CLUSTERS_PER_PART
# Classes may ask for one cluster for this many of the entries that a task holds.
ENTRIES_PER_CLASS_CLUSTER = 64

# Kinds of quantity: nodes, which can always be spread evenly; edges, which come in lumps; and those of which
# each part needs just one.
COUNT, LUMPY, PRESENCE = range(3)


@dataclass(frozen=True)
class Goal:
    """Split each home into `fanout` parts. Arrays are by part and quantity.

    Without homes the whole graph is one. If `pinned`, a node's home is instead the part that it must stay in,
    or `parts` for a node that is free.
    """

    objective: str
    seed: int
    capacity: int  # the list entries that one task may hold
    fanout: int
    pinned: bool
    kinds: Array
    means: Array
    upper: Array
    lower: Array
    widening: float = 1.0  # clusters may be this many times their usual size

    @classmethod
    def of(
        cls, objective: str, seed: int, capacity: int, fanout: int, imbalance: float, kinds: Array, totals: Array
    ) -> "Goal":
        """The goal for homes that hold `totals` of each quantity."""
        means = np.repeat(totals / fanout, fanout, axis=0)
        upper = np.where(kinds == PRESENCE, np.inf, upper_limit(means, imbalance))
        lower = np.where(kinds == COUNT, np.floor(means * (1 - SHORTFALL * imbalance)), 0)
        return cls(objective, seed, capacity, fanout, False, kinds, means, upper, np.maximum(lower, means >= 1))

    def reseeded(self, *path: int) -> "Goal":
        return replace(self, seed=int(np.random.SeedSequence([self.seed, *path]).generate_state(1)[0]))

    @property
    def parts(self) -> int:
        return len(self.means)

    @property
    def halo_share(self) -> float:
        return HALO_SHARES[self.objective]

    @property
    def scales(self) -> Array:
        """The amount of each quantity that counts as one part's worth."""
        return np.where(self.kinds == PRESENCE, SMALLEST_SCALE, np.maximum(self.means.mean(axis=0), SMALLEST_SCALE))

    @property
    def coarsest_nodes(self) -> int:
        return COARSEST_NODES_PER_PART * self.parts

    def shares(self, loads: Lists) -> Array:
        """Each entry of `loads` as a share of one part.

        Every class asks for clusters of its own. If one task could not hold them all, classes count for less.
        """
        factors, classes = np.where(self.kinds == PRESENCE, 0, 1 / self.scales), self.kinds == COUNT
        classes[0] = False  # all nodes
        asked = CLUSTERS_PER_PART * (self.means.sum(axis=0) * factors)[classes].sum()
        allowed = max(self.coarsest_nodes, self.capacity / ENTRIES_PER_CLASS_CLUSTER)
        factors[classes] *= allowed / max(asked, allowed)
        return np.asarray(factors.astype(WEIGHT)[loads.ids] * loads.weights)

    def sizes(self, loads: Lists) -> Array:
        """Each node's largest share of a part, in units of the largest cluster."""
        largest = np.maximum.reduceat(np.append(self.shares(loads), WEIGHT(0)), loads.starts)
        sizes = largest * (loads.lengths > 0) * WEIGHT(CLUSTERS_PER_PART / self.widening)
        # A node without loads still takes room, or clusters of such nodes would grow without end.
        return np.asarray(np.maximum(sizes, WEIGHT(1e-9)))

    def capped(self, loads: Lists, parts: Array) -> Lists:
        """`loads`, with a hub that outweighs its part counted as just filling it.

        A bound that cannot hold would get the highest price, and that would make all the other bounds rigid too.
        """
        least = np.where(self.kinds == LUMPY, self.upper.min(axis=0), np.inf)
        if loads.weights.max(initial=0) <= least.min():
            return loads
        heavy, weights = np.flatnonzero(loads.weights > least[loads.ids]), loads.weights.copy()
        holders = parts[np.searchsorted(loads.stops, heavy, side="right")]
        weights[heavy] = np.minimum(weights[heavy], self.upper[holders, loads.ids[heavy]])
        return loads._replace(weights=weights)

    def excess(self, totals: Array) -> Array:
        """How far each load is outside its bounds, in parts."""
        return np.asarray(np.maximum(np.maximum(totals - self.upper, self.lower - totals), 0) / self.scales)

    def misses(self, totals: Array) -> tuple[int, float, float]:
        """What users were promised and lack, gravest first: absent quantities, and excess nodes and edges."""
        over, lumpy = np.maximum(totals - self.upper, 0).sum(axis=0), self.kinds == LUMPY
        absent = (self.lower >= 1) & (totals < 1)
        return int(np.count_nonzero(absent)), float(over[~lumpy].sum()), float(over[lumpy].sum())


def upper_limit(means: Array, imbalance: float) -> Array:
    """The most that a part may hold: within `imbalance` of the mean, or the mean rounded up if that is more."""
    return np.asarray(np.maximum(np.floor(means * (1 + imbalance) + 1e-9), np.ceil(means)))


def total_loads(loads: Lists, parts: Array, shape: tuple[int, ...]) -> Array:
    """The sum of each quantity in each part."""
    cells = np.repeat(parts.astype(np.int64) * shape[1], loads.lengths) + loads.ids
    return np.bincount(cells, loads.weights, shape[0] * shape[1]).astype(np.float64).reshape(shape)
