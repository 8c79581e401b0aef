"""Lazy columns that the PyG and Parquet exports share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...storage.part import StoredPart
from ...storage.rows import Rows, index_dtype
from ...storage.store import Store
from ...tasks.tables import Table
from ..run import Run


def global_node_table(run: Run, part: StoredPart) -> Table:
    """From a part's local IDs to global ones."""
    return run.table(part.node_ids.astype(index_dtype(part.graph.num_nodes)))


def owners_of(store: Store, global_node_ids: Rows) -> Rows:
    search: Callable[..., Any] = np.searchsorted
    return global_node_ids.map(partial(search, store.node_schema.part_bounds[1:], side="right"), np.int64)


def of_edge_type(part: StoredPart, type_id: int, column: Rows) -> Rows:
    """One type's owned edges, from a `column` that ``by_local_id`` has ordered."""
    types = part.graph.edge_schema
    start = int(types.starts[part.number, type_id]) - part.first_edge
    return column.cut(start, start + int(types.counts[part.number, type_id]))
