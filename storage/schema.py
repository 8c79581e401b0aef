"""A graph in input IDs: what every source becomes, and what partitioning starts from."""

import json
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from xxhash import xxh3_128_hexdigest

from .location import Location
from .rows import Rows

DEFAULT_NODE_TYPE = "_N"
DEFAULT_EDGE_TYPE = "_N:_E:_N"
MAX_PARTS = 65_536
MAX_TYPES = 20_000
MAX_RANGES = 1 << 22  # parts times types


def fingerprint(*facts: Any) -> str:
    """A short name for JSON-like `facts` that reveals none of them."""
    return xxh3_128_hexdigest(json.dumps(facts, sort_keys=True, default=repr).encode())[:24]


@dataclass(frozen=True)
class Feature:
    """One row per node or edge of a type, in input ID order, in one of `arrays.STORABLE_DTYPES`."""

    name: str
    rows: Rows
    categories: tuple[str, ...] = ()  # the text that each code stands for, if the values are codes


@dataclass(frozen=True)
class TextIds:
    """Strings as UTF-8: string i is ``data[offsets[i]:offsets[i + 1]]``."""

    offsets: Rows  # int64, one more than there are strings, starting at 0
    data: Rows  # uint8


@dataclass(frozen=True)
class NodeSet:
    name: str
    count: int
    features: tuple[Feature, ...] = ()
    original_ids: Rows | TextIds | None = None  # int64 or uint64 rows, or text; None if they are the input IDs


@dataclass(frozen=True)
class EdgeSet:
    """The edges of one type. Reading the endpoints gives valid input IDs or raises InputError."""

    name: str  # src:relation:dst
    source_type: int
    destination_type: int
    sources: Rows  # any integer dtype
    destinations: Rows
    features: tuple[Feature, ...] = ()
    original_ids: Rows | None = None  # int64; None if they are the input IDs
    input_ids: Rows | None = None  # None unless the rows were reordered, as by --sort-edges-by
    reverse_of: int | None = None  # the type whose edges these reverse; its own ID if they follow them
    forward_count: int | None = None  # if so: input IDs from here on are reverse edges

    @property
    def count(self) -> int:
        return len(self.sources)


@dataclass(frozen=True)
class Split:
    """Held-out edges. Each set bears the name of one of the graph's edge types."""

    name: str
    edges: tuple[EdgeSet, ...]


@dataclass(frozen=True)
class DenseGraph:
    name: str
    nodes: tuple[NodeSet, ...]
    edges: tuple[EdgeSet, ...]
    held_out: tuple[Split, ...] = ()
    notes: tuple[str, ...] = ()  # what users should be told, such as the number of edges dropped
    scratch_of_ends: tuple[Location, ...] = ()  # holds only edges' endpoints, and may go once they are all routed

    @property
    def node_offsets(self) -> list[int]:
        """Where each type starts when all nodes are counted through, type by type, and then the total."""
        return [0, *accumulate(nodes.count for nodes in self.nodes)]

    @property
    def has_reverse_edges(self) -> bool:
        return any(edges.reverse_of is not None for edges in self.edges)

    @property
    def num_nodes(self) -> int:
        return sum(nodes.count for nodes in self.nodes)

    @property
    def num_edges(self) -> int:
        return sum(edges.count for edges in self.edges)


@dataclass(frozen=True)
class Outline:
    """What is known or estimated of a source before it is read: enough to plan with."""

    nodes: int
    edges: int
    exact: bool  # whether those two are counts, and not estimates
    node_types: int = 1
    edge_types: int = 1
    node_feature_bytes: int = 0
    edge_feature_bytes: int = 0
    ingest_bytes: int = 0  # input that must be parsed into scratch before it can be read by row
    staged_bytes: int = 0  # the most scratch that doing so takes


@dataclass(frozen=True)
class Balance:
    """One quantity that an assignment balanced, and how much of it each part got."""

    name: str
    loads: tuple[int, ...]


@dataclass(frozen=True)
class Assignment:
    """The part that owns each node."""

    parts: int
    owners: tuple[Rows, ...]  # per node type, in input ID order; integers from 0 to parts - 1
    method: str
    trainers: tuple[Rows, ...] | None = None  # likewise; stored as the feature trainer_id
    balance: tuple[Balance, ...] = ()
    notes: tuple[str, ...] = ()  # what users should be told, such as a constraint that could not be met
