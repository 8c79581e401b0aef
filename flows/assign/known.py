"""What is known of an assignment before the multilevel method adds to it."""

from dataclasses import dataclass
from itertools import pairwise

from ...storage.rows import Rows
from ...storage.schema import DenseGraph


@dataclass(frozen=True)
class Known:
    """Nodes are counted through all types. The owner of one that has none yet is the number of parts."""

    parts: int
    owners: Rows
    trainers: Rows | None = None
    unknown: int = 0
    gone: int | None = None  # if nodes were matched by ID: those listed that the graph lacks
    earlier_cut: float | None = None  # the share of cut edges in the store that the owners come from

    def drift(self, graph: DenseGraph, cut_edges: int | None) -> tuple[str, ...]:
        """A note on how far the graph has moved from what the assignment was made for."""
        if not (self.earlier_cut is not None or (self.gone is not None and (self.gone or self.unknown))):
            return ()
        note = (
            f"Drift: {graph.num_nodes - self.unknown:,} nodes kept their part, {self.unknown:,} new ones were placed, "
            f"and {self.gone:,} are gone."
        )
        if self.earlier_cut is not None and cut_edges is not None:
            note += f" Cut edges went from {self.earlier_cut:.1%} to {cut_edges / max(graph.num_edges, 1):.1%}."
        return (note,)


def by_type(graph: DenseGraph, rows: Rows) -> tuple[Rows, ...]:
    return tuple(rows.cut(first, stop) for first, stop in pairwise(graph.node_offsets))
