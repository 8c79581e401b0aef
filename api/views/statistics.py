"""A store's figures as columns and as data frames. All were stored when it was built, so no part is read."""

import math
from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from ..extras import needs
from ..storage.manifest import FeatureEntry, TypeEntry
from ..storage.ranges import Types
from ..storage.rows import Array
from ..storage.store import Store

if TYPE_CHECKING:
    from pandas import DataFrame

TRAFFIC_COLUMNS = ("part", "owner", "halo_nodes", "cut_edges")


def data_frame(columns: Mapping[str, Any], index: Any = None, index_name: str | None = None) -> "DataFrame":
    with needs("pandas", "A data frame (halocut's `notebook` extra)"):
        import pandas
    return pandas.DataFrame(columns, index=index).rename_axis(index_name)


def records_frame(records: Any) -> "DataFrame":
    """A row for each dataclass, indexed by its first field."""
    key, *names = (field.name for field in fields(records[0]))
    columns = {name: [getattr(each, name) for each in records] for name in names}
    return data_frame(columns, [getattr(each, key) for each in records], key)


def loads(store: Store) -> dict[str, Array]:
    """How much each part has of nodes, of edges, and of whatever else the assignment balanced."""
    return {
        "nodes": store.node_schema.counts.sum(axis=1),
        "edges": store.edge_schema.counts.sum(axis=1),
        **{each.name: np.array(each.loads) for each in store.manifest.balance},
    }


def over_mean(values: Array) -> Array:
    return values / values.mean() if values.any() else np.ones(len(values))


def degree_counts(store: Store, part: int | None = None) -> Array:
    """How many nodes of the graph, or of a part, have in-degree 0, 1, 2 to 3, 4 to 7, and so on."""
    stored = store.in_degree_counts()
    counts: Array = np.asarray(stored).sum(axis=0) if part is None else stored[store.part_number(part)]
    return counts


def degree_bounds(bins: int) -> tuple[Array, Array]:
    """The least and the greatest in-degree in each bin."""
    powers = 1 << np.arange(bins, dtype=np.int64)
    return powers // 2, powers - 1


def row_bytes(feature: FeatureEntry) -> int:
    return math.prod(feature.row_shape) * np.dtype(feature.dtype).itemsize


def feature_columns(store: Store) -> dict[str, list[Any]]:
    found = [
        (types.kind, entry, feature)
        for types in (store.node_schema, store.edge_schema)
        for entry in types.entries
        for feature in entry.features
    ]
    return {
        "kind": [kind for kind, _, _ in found],
        "type": [entry.name for _, entry, _ in found],
        "feature": [feature.name for *_, feature in found],
        "dtype": [feature.dtype for *_, feature in found],
        "row_shape": [feature.row_shape for *_, feature in found],
        "bytes": [sum(entry.counts) * row_bytes(feature) for _, entry, feature in found],
    }


class Statistics:
    """``graph.stats``: each method returns a pandas data frame."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __repr__(self) -> str:
        return "<data frames: parts(), balance(), traffic(), degrees(), node_types(), edge_types(), features()>"

    def parts(self) -> "DataFrame":
        """A row per part: its owned and HALO nodes, its edges, its cut and its size."""
        from ..inspecting import inspect

        return inspect(self._store).to_frame()

    def balance(self) -> "DataFrame":
        """A row per part, and a column for nodes, edges and each other balanced quantity."""
        return data_frame(loads(self._store), index_name="part")

    def traffic(self) -> "DataFrame":
        """A row per pair with any traffic: the first-layer HALO nodes and the cut edges `part` has from `owner`."""
        return data_frame(dict(zip(TRAFFIC_COLUMNS, np.asarray(self._store.traffic_rows()).T, strict=True)))

    def degrees(self, part: int | None = None) -> "DataFrame":
        """How many nodes of the graph, or of one part, have an in-degree from `least` to `most`."""
        counts = degree_counts(self._store, part)
        least, most = degree_bounds(len(counts))
        return data_frame({"least": least, "most": most, "nodes": counts})

    def node_types(self) -> "DataFrame":
        """A row per part, with its owned nodes of each type."""
        return _by_type(self._store.node_schema)

    def edge_types(self) -> "DataFrame":
        """A row per part, with its owned edges of each type."""
        return _by_type(self._store.edge_schema)

    def features(self) -> "DataFrame":
        """A row per feature: what it belongs to, its dtype, the shape of a row, and its size."""
        return data_frame(feature_columns(self._store))


def _by_type(types: Types[TypeEntry]) -> "DataFrame":
    return data_frame(dict(zip(types.names, types.counts.T, strict=True)), range(len(types.counts)), "part")
