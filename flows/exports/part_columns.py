"""Lazy columns and checks that several formats share."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ...storage.exports.streams import repeated
from ...storage.layout import INPUT_EDGE_IDS
from ...storage.manifest import SAME_AS_INPUT
from ...storage.part import StoredPart
from ...storage.rows import Array, Rows, index_dtype
from ...storage.store import Store
from ...tasks.exports.values import largest
from ...tasks.tables import Table
from ..run import Run

# Neither DGL's servers nor torch's classic archive have these dtypes. See `beyond_int64` for uint64.
WIDENED = {"uint16": "int32", "uint32": "int64", "uint64": "int64"}


def is_homogeneous(store: Store) -> bool:
    return len(store.node_types) == len(store.edge_types) == 1


def global_node_table(run: Run, part: StoredPart) -> Table:
    """From a part's local IDs to global ones."""
    return run.table(part.node_ids.astype(index_dtype(part.graph.num_nodes)))


def owners_of(store: Store, global_node_ids: Rows) -> Rows:
    search: Callable[..., Any] = np.searchsorted
    return global_node_ids.map(partial(search, store.node_schema.part_bounds[1:], side="right"), np.int64)


def edge_counts(part: StoredPart) -> Array:
    """The owned edges of each type."""
    counts: Array = part.graph.edge_schema.counts[part.number]
    return counts


def owned_edge_types(part: StoredPart) -> Rows:
    """The type ID of each owned edge. Like the next two columns, it spans all types, in global ID order."""
    return repeated(np.arange(len(part.graph.edge_types), dtype=np.int32), edge_counts(part))


def input_edge_ids(part: StoredPart) -> Rows:
    return part.stored(INPUT_EDGE_IDS)


def original_edge_ids(part: StoredPart) -> Rows:
    if all(entry.original_ids == SAME_AS_INPUT for entry in part.graph.manifest.edge_types):
        return input_edge_ids(part)
    return Rows.join(*map(part.original_edge_ids, part.graph.edge_types))


def beyond_int64(run: Run, features: Iterable[tuple[str, Rows]]) -> Iterator[tuple[str, int]]:
    """The name and the largest value of each uint64 feature that int64 cannot hold."""
    unsigned = [(name, rows) for name, rows in features if rows.dtype == np.uint64 and rows.size]
    values = run.map("check ranges", largest, [(rows,) for _, rows in unsigned])
    return ((name, value) for (name, _), value in zip(unsigned, values, strict=True) if value >= 2**63)
