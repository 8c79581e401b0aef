"""``halocut.inspect``: the figures of a store, all from its manifest."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from .flows.budget import format_size
from .storage.errors import InputError
from .storage.location import Location, PathLike
from .storage.store import Store
from .tables import counted, text_table
from .views.statistics import loads, over_mean, records_frame

if TYPE_CHECKING:
    from pandas import DataFrame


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

    def to_frame(self) -> "DataFrame":
        """A row per part."""
        return records_frame(self.parts)

    @property
    def headline(self) -> str:
        return (
            f"{counted(self.num_nodes, 'node')} and {counted(self.num_edges, 'edge')} in "
            f"{counted(self.num_parts, 'part')}: cut {self.cut:.1%}, {counted(self.halo_nodes, 'HALO node')}, "
            f"{format_size(self.bytes)}"
        )

    def part_table(self) -> tuple[list[str], list[list[str]]]:
        """The header and the rows of the table of parts."""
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
        return header, rows

    def _repr_html_(self) -> str:
        from .views.notebook import report_html

        return report_html(self)

    def __repr__(self) -> str:
        balance = ", ".join(f"{name} {ratio:.3f}" for name, ratio in self.balance.items())
        return "\n".join(
            [
                f"{self.graph_name} ({self.method} assignment): {self.headline}",
                f"balance (largest part / mean): {balance}",
                *self.notes,
                "",
                text_table(*self.part_table()),
            ]
        )


def inspect(store: PathLike | Store, html: PathLike | None = None) -> Report:
    """Each part's owned and HALO nodes, edges, cut and size, and the balance between the parts.

    With `html`, it also writes these figures and their plots to that file, as one self-contained page.
    """
    graph = store if isinstance(store, Store) else Store.open(store)
    report = _report(graph)
    if html is not None:
        _write_page(graph, report, Location.of(html))
    return report


def _write_page(graph: Store, report: Report, file: Location) -> None:
    from .views.page import page

    # The ending also keeps a slip of the hand from replacing the manifest or an input file.
    if not file.name.lower().endswith((".html", ".htm")) or file.is_folder():
        raise InputError(f"The page cannot be written to {file}. Give --html a file name that ends with .html.")
    file.write(page(graph, report).encode())


def _report(graph: Store) -> Report:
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
        balance={name: float(over_mean(each).max()) for name, each in loads(graph).items()},
        bytes=sum(each.bytes for each in parts),
        structure_bytes=sum(entry.structure_bytes for entry in manifest.parts),
        numbering=manifest.numbering,
        notes=manifest.notes,
        parts=parts,
    )
