"""The whole graph's structure as one CSC per edge type, in per-type IDs."""

from dataclasses import dataclass

import numpy as np

from ..graph import Graph
from ..storage.rows import Array, groups_of


@dataclass(frozen=True, eq=False)
class Csc:
    sources: Array
    pointers: Array
    edge_ids: Array | None = None  # the per-type ID of each slot; None if that is its position

    def select(self, slots: Array, pointers: Array) -> "Csc":
        return Csc(self.sources[slots], pointers, slots if self.edge_ids is None else self.edge_ids[slots])

    def keep(self, kept: Array) -> "Csc":
        """The slots for which `kept` is true."""
        slots = np.flatnonzero(kept)
        return self.select(slots, np.searchsorted(slots, self.pointers))

    def sorted_by(self, keys: Array) -> "Csc":
        """Each column's slots in the stable order of their `keys`."""
        columns = np.repeat(np.arange(len(self.pointers) - 1), np.diff(self.pointers))
        return self.select(np.lexsort((keys, columns)), self.pointers)

    def by_slot(self, values: Array) -> Array:
        """`values`, which are by per-type edge ID, in the order of the slots."""
        return values if self.edge_ids is None else values[self.edge_ids]


def read_topology(graph: Graph) -> list[Csc]:
    """Per-type IDs follow the parts, so each part's edges of a type are the next slots of that type's CSC."""
    entries = graph.manifest.edge_types
    sources = [np.empty(sum(entry.counts), np.int64) for entry in entries]
    pointers = [np.zeros(graph.nodes.count(entry.destination_type) + 1, np.int64) for entry in entries]
    for part in map(graph.part, range(graph.num_parts)):
        _, per_type_ids = graph.nodes.to_per_type(np.asarray(part.node_ids))
        owned = 0, part.num_owned_edges
        local_sources = part.indices.read(*owned)
        degrees = np.diff(part.indptr.read(0, part.num_owned_nodes + 1))
        destinations = np.repeat(per_type_ids[: part.num_owned_nodes], degrees)
        by_type = groups_of(part.edge_types.read(*owned)) if len(entries) > 1 else [(0, slice(None))][: len(entries)]
        for type_id, slots in by_type:
            edges = graph.edges.owned_by(part.number, type_id)
            nodes = graph.nodes.owned_by(part.number, entries[type_id].destination_type)
            sources[type_id][edges.start : edges.stop] = per_type_ids[local_sources[slots]]
            counts = np.bincount(destinations[slots] - nodes.start, minlength=len(nodes))
            pointers[type_id][nodes.start + 1 : nodes.stop + 1] = counts
    return [Csc(each, np.cumsum(counts, out=counts)) for each, counts in zip(sources, pointers, strict=True)]
