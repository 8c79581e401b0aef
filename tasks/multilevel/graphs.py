"""The levels of a multilevel hierarchy: blocks of consecutive nodes, in memory and in scratch.

A level has edges, which price the cut; loads, which are balanced; and nets, which price the HALO. A net is a
node together with the destinations of its edges (its pins): it costs one HALO node for each further part that it
touches.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...storage.location import Location
from ...storage.rows import Array
from ...storage.scratch import Saved, save

NODE = np.uint32
AHEAD = 96  # how many entries of a list kernels prefetch
PART = np.uint16
WEIGHT = np.float32
signed: Any = np.int64  # a cast for kernels, where it is the type of a plain int
NO_NODES, NO_PARTS, UNWEIGHTED = np.empty(0, NODE), np.empty(0, PART), np.empty(0, WEIGHT)


class Lists(NamedTuple):
    """One list of IDs per row: ``ids[starts[row]:stops[row]]``. Without weights, every entry weighs 1."""

    starts: Array
    stops: Array
    ids: Array
    weights: Array

    @classmethod
    def packed(cls, bounds: Array, ids: Array, weights: Array = UNWEIGHTED) -> "Lists":
        """Lists that follow one another without gaps."""
        bounds = bounds.astype(NODE, copy=False)
        return cls(bounds[:-1], bounds[1:], np.ascontiguousarray(ids, NODE), np.ascontiguousarray(weights, WEIGHT))

    @classmethod
    def of_lengths(cls, lengths: Array, ids: Array, weights: Array = UNWEIGHTED) -> "Lists":
        return cls.packed(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), ids, weights)

    @classmethod
    def join(cls, pieces: list["Lists"]) -> "Lists":
        """Packed lists, end to end."""
        columns = zip(*((each.lengths, each.ids, each.weights) for each in pieces), strict=True)
        return cls.of_lengths(*map(np.concatenate, columns))

    @property
    def rows(self) -> int:
        return len(self.starts)

    @property
    def lengths(self) -> Array:
        return self.stops - self.starts

    def row_of_entries(self) -> Array:
        """The row of each entry of packed lists."""
        return np.repeat(np.arange(self.rows, dtype=NODE), self.lengths)

    def select(self, kept: Array) -> "Lists":
        """Packed, weighted lists with only the entries of the mask `kept`."""
        before = np.zeros(len(kept) + 1, NODE)
        np.cumsum(kept, out=before[1:])
        return Lists.packed(np.append(before[self.starts], before[-1]), self.ids[kept], self.weights[kept])


NO_LISTS = Lists.packed(np.zeros(1, NODE), NO_NODES)


class Nets(NamedTuple):
    pins: Lists
    weights: Array  # per net; empty if all weigh 1
    coverage: float = 1.0  # the share of the pins that sampling has kept


class Subgraph(NamedTuple):
    """The nodes from `first` on.

    On the finest level edges have no weights, and a node's list holds its distinct sources, the node itself,
    its distinct destinations, and then the repeats of parallel edges. The nets that hold the node and the pins
    of its own net are both stretches of that list: `marks` has the node's position and the end of the pins.
    """

    first: int
    edges: Lists
    loads: Lists  # of quantities, by number
    marks: Array  # (2, nodes) on the finest level, and otherwise empty

    @property
    def nodes(self) -> int:
        return self.edges.rows

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.nodes)

    @property
    def finest(self) -> bool:
        return bool(self.marks.size)

    def own_nets(self) -> Nets:
        return Nets(Lists(self.marks[0], self.marks[1], self.edges.ids, UNWEIGHTED), UNWEIGHTED)

    def memberships(self) -> Lists:
        """The nets that each node of the finest level is a pin of."""
        return Lists(self.edges.starts, self.marks[0] + NODE(1), self.edges.ids, UNWEIGHTED)


@dataclass(frozen=True)
class SavedLists:
    bounds: Saved
    ids: Saved
    weights: Saved

    @classmethod
    def of(cls, location: Location, lists: Lists) -> "SavedLists":
        bounds = np.append(lists.starts, NODE(len(lists.ids)))
        arrays = {"bounds": bounds, "ids": lists.ids, "weights": lists.weights}
        return cls(*(save(location / name, array) for name, array in arrays.items()))

    def load(self) -> Lists:
        return Lists.packed(self.bounds.load(), self.ids.load(), self.weights.load())


@dataclass(frozen=True)
class SavedNets:
    pins: SavedLists
    weights: Saved
    coverage: float

    @classmethod
    def of(cls, location: Location, nets: Nets) -> "SavedNets":
        return cls(SavedLists.of(location / "pins", nets.pins), save(location / "weights", nets.weights), nets.coverage)

    def load(self) -> Nets:
        return Nets(self.pins.load(), self.weights.load(), self.coverage)


@dataclass(frozen=True)
class SavedSubgraph:
    first: int
    edges: SavedLists
    loads: SavedLists
    marks: Saved

    @classmethod
    def of(cls, location: Location, graph: Subgraph) -> "SavedSubgraph":
        edges, loads = SavedLists.of(location / "edges", graph.edges), SavedLists.of(location / "loads", graph.loads)
        return cls(graph.first, edges, loads, save(location / "marks", graph.marks))

    @property
    def nodes(self) -> int:
        return len(self.edges.bounds) - 1

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.nodes)

    @property
    def finest(self) -> bool:
        return bool(len(self.marks))

    @property
    def entries(self) -> int:
        return len(self.edges.ids)

    def load(self) -> Subgraph:
        return Subgraph(self.first, self.edges.load(), self.loads.load(), self.marks.load())
