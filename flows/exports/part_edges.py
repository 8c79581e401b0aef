"""A part's edges as pairs of nodes, type by type."""

from ...storage.part import StoredPart
from ...storage.rows import Rows, index_dtype
from ...tasks.tables import Table
from ..run import Run


def global_node_table(run: Run, part: StoredPart) -> Table:
    """From a part's local IDs to global ones."""
    return run.table(part.node_ids.astype(index_dtype(part.graph.num_nodes)))


def of_edge_type(part: StoredPart, type_id: int, column: Rows) -> Rows:
    """One type's owned edges, from a `column` that ``by_local_id`` has ordered."""
    types = part.graph.edge_schema
    start = int(types.starts[part.number, type_id]) - part.first_edge
    return column.cut(start, start + int(types.counts[part.number, type_id]))
