"""``halocut.open``: the lazy reader."""

from functools import cached_property
from typing import Any

from .book import EdgeBook, NodeBook
from .part import Part
from .storage.location import PathLike
from .storage.ranges import TypeName
from .storage.store import Store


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

    def __repr__(self) -> str:
        size = f"{self.num_nodes:,} nodes, {self.num_edges:,} edges"
        return f"<halocut.Graph {self.name!r}: {size}, {self.num_parts} parts>"


def open(path: PathLike) -> Graph:
    """Open a finished store, at a path or URL. This needs no cluster, numba or torch."""
    return Graph.open(path)
