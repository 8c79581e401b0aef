"""``halocut.open``: the lazy reader."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .book import EdgeBook, NodeBook
from .part import Part
from .storage.errors import InputError
from .storage.location import PathLike
from .storage.ranges import TypeName
from .storage.store import Store

if TYPE_CHECKING:
    from .batches import BatchEstimate
    from .explaining import Explanation
    from .views.plots import Plots
    from .views.statistics import Statistics


class Graph(Store):
    """A partitioned graph. Opening it reads the manifest and nothing else."""

    def part(self, number: int) -> Part:
        return Part(self, self.part_number(number))

    @cached_property
    def nodes(self) -> NodeBook:
        """The partition book for nodes."""
        return NodeBook(self, self.node_schema)

    @cached_property
    def edges(self) -> EdgeBook:
        """The partition book for edges."""
        return EdgeBook(self, self.edge_schema)

    @property
    def name(self) -> str:
        return self.manifest.graph_name

    @property
    def numbering(self) -> str:
        """A fingerprint of which node and edge each global ID stands for. Save it beside results."""
        return self.manifest.numbering

    @property
    def node_features(self) -> dict[str, list[str]]:
        """The feature names of each node type."""
        return {entry.name: [each.name for each in entry.features] for entry in self.manifest.node_types}

    @property
    def edge_features(self) -> dict[str, list[str]]:
        """The feature names of each edge type."""
        return {entry.name: [each.name for each in entry.features] for entry in self.manifest.edge_types}

    @property
    def splits(self) -> list[str]:
        """The names of the held-out splits."""
        return [split.name for split in self.manifest.splits]

    def to_input_order(self, values: Any, node_type: TypeName = None) -> Any:
        """Put per-node results back in input order: see `Book.to_input_order`."""
        return self.nodes.to_input_order(values, node_type)

    @property
    def stats(self) -> "Statistics":
        """The stored figures as data frames, such as ``graph.stats.parts()``."""
        from .views.statistics import Statistics

        return Statistics(self)

    @property
    def plot(self) -> "Plots":
        """Pictures of the partition, such as ``graph.plot.traffic()``."""
        from .views.plots import Plots

        return Plots(self)

    def explain(
        self, original_id: int | str | None = None, node_type: TypeName = None, *, global_id: int | None = None
    ) -> "Explanation":
        """One node's IDs, its owner, and the parts where it is HALO. Name it by original ID, or by `global_id`."""
        from .explaining import explain

        given = [each for each in (original_id, global_id) if each is not None]
        if len(given) != 1 or np.ndim(given[0]):
            raise InputError("explain takes one node. Give either its original ID, or global_id=.")
        found = self.nodes.from_original(given[0], node_type) if global_id is None else self.nodes.checked(global_id)
        return explain(self, int(found))

    def estimate_batch(
        self,
        fanouts: Iterable[int],
        batch_size: int = 1024,
        *,
        seed_type: TypeName = None,
        features: Iterable[str] | None = None,
        sample: bool | None = None,
    ) -> "BatchEstimate":
        """The nodes of a neighbour-sampled training batch, and how many nodes and feature bytes are remote.

        `fanouts` has the in-edges sampled per node and edge type at each hop, from the seeds outwards; -1 takes
        all. Seeds are a part's own nodes, of `seed_type` or of any type. `features` names the node features that
        training reads; by default all. `sample` chooses between sampling batches from the stored parts and a
        model that reads none of them; by default, graphs of up to 100 million edges are sampled.
        """
        from .batches import estimate_batch

        return estimate_batch(self, fanouts, batch_size, seed_type, features, sample)

    def _repr_html_(self) -> str:
        from .views.notebook import graph_html

        return graph_html(self)

    def __repr__(self) -> str:
        size = f"{self.num_nodes:,} nodes, {self.num_edges:,} edges"
        return f"<halocut.Graph {self.name!r}: {size}, {self.num_parts} parts>"


def open(path: PathLike) -> Graph:
    """Open a finished store, at a path or URL. This needs no cluster, numba or torch."""
    return Graph.open(path)
