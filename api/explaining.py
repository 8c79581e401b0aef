"""One node under each of its IDs, and the parts that hold it."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .storage.part import StoredPart
from .storage.store import Store
from .tables import text_table
from .views.markup import card, facts, table
from .views.notebook import layer_name

if TYPE_CHECKING:
    from .graph import Graph

BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Appearance:
    """A node's place in one part."""

    part: int
    local_id: int
    layer: int  # 0 where it is owned
    role: str


@dataclass(frozen=True, repr=False)
class Explanation:
    node_type: str
    original_id: int | str
    input_id: int
    global_id: int
    per_type_id: int
    owner: int
    local_id: int  # in its owner
    in_degree: int
    halo: tuple[Appearance, ...]  # in the other parts

    def _facts(self) -> dict[str, str]:
        return {
            "type": self.node_type,
            "original ID": repr(self.original_id),
            "input ID": str(self.input_id),
            "global ID": str(self.global_id),
            "per-type ID": str(self.per_type_id),
            "in-degree": f"{self.in_degree:,}",
        }

    def _places(self) -> tuple[list[str], list[list[str]]]:
        rows = [[each.role, str(each.part), str(each.local_id)] for each in self.halo]
        return ["held as", "part", "local ID"], [["owned", str(self.owner), str(self.local_id)], *rows]

    def __repr__(self) -> str:
        return (
            ", ".join(f"{name} {value}" for name, value in self._facts().items()) + f"\n{text_table(*self._places())}"
        )

    def _repr_html_(self) -> str:
        return card(f"Node {self.original_id!r}", facts(self._facts()), table(*self._places()))


def explain(graph: "Graph", global_id: int) -> Explanation:
    owner = graph.part(int(graph.nodes.owner(global_id)))
    type_id, per_type_id = map(int, graph.nodes.to_per_type(global_id))
    local_id = global_id - owner.first_node
    start, stop = owner.indptr[local_id : local_id + 2].tolist()
    found = (_find_in_halo(graph.part(number), global_id) for number in _possible_holders(graph, owner.number))
    return Explanation(
        node_type=graph.node_types[type_id],
        original_id=graph.nodes.original_ids(type_id)[[per_type_id]].tolist()[0],
        input_id=int(graph.nodes.input_ids(type_id)[per_type_id]),
        global_id=global_id,
        per_type_id=per_type_id,
        owner=owner.number,
        local_id=local_id,
        in_degree=stop - start,
        halo=tuple(each for each in found if each),
    )


def _possible_holders(store: Store, owner: int) -> Iterable[int]:
    """The stored traffic tells which parts need anything of the owner, but only for the first layer."""
    if store.manifest.halo_hops > 1 or store.manifest.halo_out_edges:
        return range(store.num_parts)
    return [part for _, rows in store.traffic_rows().stream(BATCH_ROWS) for part in rows[rows[:, 1] == owner, 0]]


def _find_in_halo(part: StoredPart, global_id: int) -> Appearance | None:
    """Layers are sorted, so a search reads a few chunks of each, however large it is."""
    ids, offsets = part.node_ids, part.layer_offsets
    for layer in range(1, len(offsets) - 1):
        start, stop = offsets[layer : layer + 2]
        start += BATCH_ROWS * bisect_right(range(start + BATCH_ROWS, stop, BATCH_ROWS), global_id, key=ids.__getitem__)
        for place in np.flatnonzero(ids[start : min(stop, start + BATCH_ROWS)] == global_id).tolist():
            return Appearance(part.number, start + place, layer, layer_name(part.graph, layer))
    return None
