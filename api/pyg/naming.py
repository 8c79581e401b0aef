"""What PyG calls types and attributes."""

from collections.abc import Iterable

from ..storage.errors import InputError
from ..storage.inputs.model import split_edge_type
from ..storage.store import Store

EdgeType = tuple[str, str, str]
# Attributes that PyG's objects or loaders give a meaning of their own.
RESERVED = frozenset(
    ["edge_index", "num_nodes", "num_edges", "n_id", "e_id", "input_id", "batch", "batch_size", "ptr", "seed_time"]
)


def is_hetero(graph: Store, hetero: bool | None) -> bool:
    several = not len(graph.node_types) == len(graph.edge_types) == 1
    if several and hetero is False:
        raise InputError("This graph has several types, so PyG must see it as heterogeneous. Leave out hetero=False.")
    return several or bool(hetero)


def edge_triples(graph: Store) -> list[EdgeType]:
    return [split_edge_type(graph.location, name) for name in graph.edge_types]


def check_attributes(kind: str, names: Iterable[str], taken: Iterable[str] = ()) -> None:
    for name in sorted(set(names) & RESERVED.union(taken)):
        raise InputError(
            f"A {kind} feature cannot be the PyG attribute {name!r}, which means something else. "
            f"Give it another name with {kind}_features={{'new name': 'stored name'}}, or leave it out."
        )
