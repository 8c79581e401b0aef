"""What `describe` finds out about a source, and `ingest` works from."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import InputError
from ..location import Location
from ..schema import MAX_TYPES, Outline
from .selection import Selection


@dataclass(frozen=True, kw_only=True)
class Source:
    """The base of every kind of source. ``flows.ingest`` has one function for each subclass."""

    outline: Outline
    fingerprint: str  # of the content; `describe` adds the options
    locations: tuple[Location, ...]
    node_types: tuple[str, ...]
    summary: str
    float_dtype: str | None = None  # set by `describe`


@dataclass(frozen=True)
class FeatureInput:
    name: str
    values: Selection


@dataclass(frozen=True)
class DenseNodes:
    name: str
    count: int
    features: tuple[FeatureInput, ...] = ()
    id_map: tuple[Selection, Selection] | None = None  # original IDs, and the input ID of each


@dataclass(frozen=True)
class DenseEdges:
    name: str
    source_type: int
    destination_type: int
    count: int
    sources: Selection
    destinations: Selection
    features: tuple[FeatureInput, ...] = ()


@dataclass(frozen=True, kw_only=True)
class DenseSource(Source):
    """Tables whose IDs are dense already, and whose row counts are declared."""

    name: str
    counts_from: str  # the file that declares the counts
    nodes: tuple[DenseNodes, ...]
    edges: tuple[DenseEdges, ...]


@dataclass(frozen=True)
class NodeTable:
    ids: Selection
    features: tuple[FeatureInput, ...] = ()


@dataclass(frozen=True)
class RawNodes:
    name: str
    table: NodeTable | None  # lists every node, in input order
    joined: tuple[NodeTable, ...] = ()  # each covers any of the nodes
    masks: tuple[tuple[str, Selection], ...] = ()


@dataclass(frozen=True)
class EdgeTable:
    sources: Selection
    destinations: Selection
    relations: Selection | None = None  # labels that name the edge type of each row
    features: tuple[FeatureInput, ...] = ()
    times: Selection | None = None


@dataclass(frozen=True)
class RawEdges:
    source_type: str
    relation: str | None  # None if a column has it
    destination_type: str
    table: EdgeTable
    held_out: tuple[tuple[str, EdgeTable], ...] = ()
    cutoffs: tuple[tuple[str, float], ...] = ()  # ascending: the split of the edges after each time
    first_row: tuple[int, int] | None = None  # if it could be a line of counts, which only the number of rows tells


@dataclass(frozen=True, kw_only=True)
class RawSource(Source):
    """Edge lists and node tables in original IDs."""

    name: str
    nodes: tuple[RawNodes, ...]
    edges: tuple[RawEdges, ...]


def presence_name(feature: str) -> str:
    """The mask of the nodes that a joined table has this feature for."""
    return f"has_{feature}"


def check_names(origin: object, what: str, names: Iterable[object]) -> None:
    """Refuse names that repeat, are not text, or are too many."""
    seen = set()
    for name in names:
        if not isinstance(name, str) or not name:
            raise InputError(f"{origin} has {name!r} as the name of a {what}. Give a name as non-empty text.")
        if name in seen:
            raise InputError(f"{origin} has the {what} {name!r} twice. Give each its own name.")
        seen.add(name)
        if len(seen) > MAX_TYPES:
            raise InputError(f"{origin} has more than {MAX_TYPES:,} {what}s, which is the limit. Merge some.")


def split_edge_type(origin: object, name: str) -> tuple[str, str, str]:
    """Source type, relation and destination type. Only the relation may hold colons."""
    source, _, rest = name.partition(":")
    relation, _, destination = rest.rpartition(":")
    if not (source and relation and destination):
        raise InputError(f"{origin} has the edge type {name!r}. Write it as source:relation:destination.")
    return source, relation, destination
