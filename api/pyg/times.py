"""The feature that temporal sampling goes by."""

from dataclasses import dataclass

import numpy as np

from ..book import Book
from ..graph import Graph
from ..storage.errors import InputError, unknown_name
from ..storage.rows import Array
from .topology import Csc


@dataclass(frozen=True, eq=False)
class Times:
    name: str
    on_edges: bool
    values: dict[int, Array]  # for each type that has the feature, by per-type ID

    @classmethod
    def read(cls, graph: Graph, name: str) -> "Times":
        nodes, edges = (
            [type_id for type_id, names in enumerate(features.values()) if name in names]
            for features in (graph.node_features, graph.edge_features)
        )
        if not nodes and not edges:
            every = [*graph.edge_features.values(), *graph.node_features.values()]
            raise unknown_name("feature", name, dict.fromkeys(each for names in every for each in names))
        book = graph.edges if edges else graph.nodes
        return cls(name, bool(edges), {type_id: _read_times(book, name, type_id) for type_id in edges or nodes})

    def arrange(self, graph: Graph, type_id: int, csc: Csc, before: float | None) -> Csc:
        """An edge type's CSC with each column in time order, and with nothing from the time `before` on."""
        entry = graph.manifest.edge_types[type_id]
        if before is not None and not self.on_edges and entry.destination_type in self.values:
            csc = csc.keep(np.repeat(self.values[entry.destination_type] < before, np.diff(csc.pointers)))
        if (type_id if self.on_edges else entry.source_type) not in self.values:
            return csc

        def slot_times() -> Array:
            return csc.by_slot(self.values[type_id]) if self.on_edges else self.values[entry.source_type][csc.sources]

        if before is not None:
            csc = csc.keep(slot_times() < before)
        return csc if self.on_edges and graph.manifest.sort_edges_by == self.name else csc.sorted_by(slot_times())


def _read_times(book: Book, name: str, type_id: int) -> Array:
    feature = book.feature(name, type_id)
    if feature.size != len(feature) or feature.dtype.kind not in "iuf":
        raise InputError(
            f"The feature {name!r} has rows of shape {feature.row_shape} in {feature.dtype}. "
            "A time is one number per row: choose another feature."
        )
    return np.asarray(feature).reshape(-1)


def whole_times(values: Array, name: str) -> Array:
    """PyG's temporal sampler takes int64 only, and rounding could let the future in."""
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    for value in values[whole != values][:1].tolist():
        raise InputError(
            f"The feature {name!r} holds {value}, and PyG samples by int64 times only. "
            "Store the times in a finer unit, as integers."
        )
    return whole
