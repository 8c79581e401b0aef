"""``halocut.inspect``: the figures of a store, all from its manifest."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from .flows.budget import format_size
from .storage.location import PathLike
from .storage.store import Store
from .tables import counted, text_table


@dataclass(frozen=True)
class PartFigures:
    part: int
    owned_nodes: int
    halo_nodes: int
    edges: int  # owned
    halo_edges: int
    cut_edges: int
    cut: float  # the share of its edges whose source another part owns
    bytes: int


@dataclass(frozen=True)
class Report:
    graph_name: str
    method: str
    num_parts: int
    num_nodes: int
    num_edges: int
    node_types: dict[str, int]
    edge_types: dict[str, int]
    halo_nodes: int
    cut_edges: int
    cut: float
    balance: dict[str, float]  # per quantity, the largest part's share divided by the mean
    bytes: int
    structure_bytes: int
    numbering: str
    notes: tuple[str, ...]
    parts: tuple[PartFigures, ...]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def headline(self) -> str:
        return (
            f"{counted(self.num_nodes, 'node')} and {counted(self.num_edges, 'edge')} in "
            f"{counted(self.num_parts, 'part')}: cut {self.cut:.1%}, {counted(self.halo_nodes, 'HALO node')}, "
            f"{format_size(self.bytes)}"
        )

    def __repr__(self) -> str:
        header = ["part", "owned nodes", "HALO nodes", "edges", "HALO edges", "cut edges", "cut", "size"]
        rows = [
            [
                str(each.part),
                *(f"{n:,}" for n in (each.owned_nodes, each.halo_nodes, each.edges, each.halo_edges, each.cut_edges)),
                f"{each.cut:.1%}",
                format_size(each.bytes),
            ]
            for each in self.parts
        ]
        balance = ", ".join(f"{name} {ratio:.3f}" for name, ratio in self.balance.items())
        return "\n".join(
            [
                f"{self.graph_name} ({self.method} assignment): {self.headline}",
                f"balance (largest part / mean): {balance}",
                *self.notes,
                "",
                text_table(header, rows),
            ]
        )


def imbalance(loads: Sequence[int]) -> float:
    return max(loads) * len(loads) / sum(loads) if sum(loads) else 1.0


def inspect(store: PathLike | Store) -> Report:
    """Each part's owned and HALO nodes, edges, cut and size, and the balance between the parts."""
    graph = store if isinstance(store, Store) else Store.open(store)
    manifest = graph.manifest
    nodes, edges = (types.counts.sum(axis=1).tolist() for types in (graph.node_schema, graph.edge_schema))
    parts = tuple(
        PartFigures(
            part=number,
            owned_nodes=nodes[number],
            halo_nodes=sum(entry.halo_layers),
            edges=edges[number],
            halo_edges=entry.halo_edges,
            cut_edges=entry.cut_edges,
            cut=entry.cut_edges / max(1, edges[number]),
            bytes=entry.structure_bytes + entry.feature_bytes,
        )
        for number, entry in enumerate(manifest.parts)
    )
    loads = {"nodes": nodes, "edges": edges, **{each.name: each.loads for each in manifest.balance}}
    cut_edges = sum(each.cut_edges for each in parts)
    return Report(
        graph_name=manifest.graph_name,
        method=manifest.method,
        num_parts=graph.num_parts,
        num_nodes=graph.num_nodes,
        num_edges=graph.num_edges,
        node_types={entry.name: sum(entry.counts) for entry in manifest.node_types},
        edge_types={entry.name: sum(entry.counts) for entry in manifest.edge_types},
        halo_nodes=sum(each.halo_nodes for each in parts),
        cut_edges=cut_edges,
        cut=cut_edges / max(1, graph.num_edges),
        balance={name: imbalance(each) for name, each in loads.items()},
        bytes=sum(each.bytes for each in parts),
        structure_bytes=sum(entry.structure_bytes for entry in manifest.parts),
        numbering=manifest.numbering,
        notes=manifest.notes,
        parts=parts,
    )
