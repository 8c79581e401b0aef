"""A finished store, read lazily."""

import operator
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from . import layout
from .arrays import METADATA
from .errors import InputError
from .location import Location, PathLike
from .manifest import Manifest
from .part import StoredPart
from .ranges import TypeName, Types
from .records import Record, read_record
from .rows import Rows

# A generation holds a file of this name while it is a copy of only some parts.
FETCHED = "fetched"


class Store:
    def __init__(self, location: Location, manifest: Manifest) -> None:
        self.location, self.manifest = location, manifest
        self.generation = location / manifest.generation
        self.num_parts = len(manifest.parts)
        self.node_schema = Types("node", manifest.node_types, self.num_parts)
        self.edge_schema = Types("edge", manifest.edge_types, self.num_parts)
        self.node_types, self.edge_types = list(self.node_schema.names), list(self.edge_schema.names)
        self.num_nodes, self.num_edges = int(self.node_schema.bounds[-1]), int(self.edge_schema.bounds[-1])

    @classmethod
    def open(cls, path: PathLike | Location) -> Self:
        location = Location.of(path)
        return cls(location, Manifest.read(location))

    @cached_property
    def node_map(self) -> dict[str, NDArray[np.int64]]:
        """For each node type, each part's range [start, end) of global IDs."""
        return self.node_schema.ranges()

    @cached_property
    def edge_map(self) -> dict[str, NDArray[np.int64]]:
        """For each edge type, each part's range [start, end) of global IDs."""
        return self.edge_schema.ranges()

    def part(self, number: int) -> StoredPart:
        return StoredPart(self, self.part_number(number))

    def part_number(self, number: int) -> int:
        if not 0 <= operator.index(number) < self.num_parts:
            raise InputError(f"{self.location} has no part {number}. Its parts are 0 to {self.num_parts - 1}.")
        return int(number)

    @property
    def is_whole(self) -> bool:
        """False for a copy of some parts, made by ``halocut fetch``."""
        return not (self.generation / FETCHED).exists()

    def has_part(self, number: int) -> bool:
        return self.is_whole or (layout.part_folder(self.generation, number) / METADATA).exists()

    def check_whole(self, purpose: str) -> None:
        if not self.is_whole:
            raise InputError(
                f"{self.location} holds only the parts that were fetched, and {purpose} needs all of them. "
                "Use the store that they came from, or add the others with `halocut fetch`."
            )

    @cached_property
    def record(self) -> Record:
        return read_record(self.generation, self.manifest.record)

    def global_node_ids(self, node_type: TypeName = None) -> Rows:
        """The global ID of each node of a type, in input order."""
        self.check_whole("going from input or original IDs to global IDs")
        type_id, totals = self.node_schema.id_of(node_type), self.node_schema.counts.sum(axis=0)
        start = int(totals[:type_id].sum())
        return self._array(layout.GLOBAL_NODE_IDS, ()).cut(start, start + int(totals[type_id]))

    def traffic_rows(self) -> Rows:
        """For each pair with any traffic: a part, another part, and the first one's HALO nodes and cut edges from it.

        Only the first HALO layer counts.
        """
        return self._array(layout.TRAFFIC, (4,))

    def in_degree_counts(self) -> Rows:
        """Per part, how many owned nodes have in-degree 0, 1, 2 to 3, 4 to 7, and so on."""
        return self._array(layout.IN_DEGREES, (0,))

    def _array(self, name: str, row_shape: tuple[int, ...]) -> Rows:
        stored = self.record.arrays.get(name)
        return stored.rows().astype(np.int64) if stored else Rows(np.int64, row_shape, [])
