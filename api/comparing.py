"""``halocut.compare``: several partitions side by side."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from os import PathLike as OsPath
from typing import TYPE_CHECKING

from .batches import checked_fanouts, estimate_batch
from .flows.budget import format_size
from .inspecting import inspect
from .storage.errors import InputError, unknown_name
from .storage.location import PathLike
from .storage.ranges import TypeName
from .storage.store import Store
from .tables import text_table
from .views import charts
from .views.markup import card, table, tag
from .views.statistics import records_frame
from .views.svg import Drawing, drawing

if TYPE_CHECKING:
    from pandas import DataFrame

_count, _ratio = "{:,.0f}".format, "{:.3f}".format
# Each figure's title, and how it is written.
FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "parts": ("parts", _count),
    "nodes": ("nodes", _count),
    "edges": ("edges", _count),
    "cut": ("cut", "{:.1%}".format),
    "halo_nodes": ("HALO nodes", _count),
    "most_halo_nodes": ("most HALO nodes in a part", _count),
    "node_balance": ("node balance", _ratio),
    "edge_balance": ("edge balance", _ratio),
    "bytes": ("size", format_size),
    "batch_nodes": ("nodes per batch", _count),
    "remote_nodes": ("remote nodes per batch", _count),
    "remote_bytes": ("remote feature bytes per batch", format_size),
}


@dataclass(frozen=True)
class Candidate:
    name: str
    method: str
    parts: int
    nodes: int
    edges: int
    cut: float
    halo_nodes: int
    most_halo_nodes: int
    node_balance: float
    edge_balance: float
    bytes: int
    batch_nodes: float
    remote_nodes: float
    remote_bytes: float
    sampled_batches: int


@dataclass(frozen=True, repr=False)
class Comparison:
    candidates: tuple[Candidate, ...]
    fanouts: tuple[int, ...]
    batch_size: int

    def __getitem__(self, name: str) -> Candidate:
        for each in self.candidates:
            if each.name == name:
                return each
        raise unknown_name("compared partition", name, (each.name for each in self.candidates))

    def to_frame(self) -> "DataFrame":
        """A row per partition."""
        return records_frame(self.candidates)

    def plot(self, figure: str = "remote_bytes") -> Drawing:
        """A bar per partition, for a figure named as in `to_frame`."""
        if figure not in FIGURES:
            raise unknown_name("figure", figure, FIGURES)
        title, show = FIGURES[figure]
        shapes = charts.bars({each.name: getattr(each, figure) for each in self.candidates}, show)
        subtitle = self._batches if title.endswith("per batch") else ""
        return drawing(title[0].upper() + title[1:], subtitle, charts.rows_height(len(self.candidates)), shapes)

    @property
    def _batches(self) -> str:
        ways = " or ".join(sorted({"sampled" if each.sampled_batches else "modelled" for each in self.candidates}))
        return f"Batches are {ways}, with up to {self.batch_size:,} seeds and fan-outs {list(self.fanouts)}."

    def _table(self) -> tuple[list[str], list[list[str]]]:
        rows = [[title, *(show(getattr(c, key)) for c in self.candidates)] for key, (title, show) in FIGURES.items()]
        return ["", *(c.name for c in self.candidates)], [["assignment", *(c.method for c in self.candidates)], *rows]

    def __repr__(self) -> str:
        return f"{text_table(*self._table())}\n{self._batches}"

    def _repr_html_(self) -> str:
        return card("Partitions side by side", table(*self._table()), tag("p", self._batches))


def compare(
    partitions: Mapping[str, PathLike | Store] | Iterable[PathLike | Store],
    fanouts: Iterable[int] = (15, 10, 5),
    batch_size: int = 1024,
    *,
    seed_type: TypeName = None,
    features: Iterable[str] | None = None,
    sample: bool | None = None,
) -> Comparison:
    """The cut, HALO, balance and size of each partition, and what a training batch would fetch from other parts.

    `partitions` is a list of graphs or paths, or a dict that names them. For the rest see `Graph.estimate_batch`.
    """
    hops = checked_fanouts(fanouts)
    chosen = features if features is None or isinstance(features, str) else list(features)
    candidates = []
    for name, store in _named(partitions).items():
        report, batch = inspect(store), estimate_batch(store, hops, batch_size, seed_type, chosen, sample)
        candidates.append(
            Candidate(
                name=name,
                method=report.method,
                parts=report.num_parts,
                nodes=report.num_nodes,
                edges=report.num_edges,
                cut=report.cut,
                halo_nodes=report.halo_nodes,
                most_halo_nodes=max(part.halo_nodes for part in report.parts),
                node_balance=report.balance["nodes"],
                edge_balance=report.balance["edges"],
                bytes=report.bytes,
                batch_nodes=batch.nodes,
                remote_nodes=batch.remote_nodes,
                remote_bytes=batch.remote_bytes,
                sampled_batches=batch.sampled_batches,
            )
        )
    return Comparison(tuple(candidates), tuple(hops), batch_size)


def _named(partitions: Mapping[str, PathLike | Store] | Iterable[PathLike | Store]) -> dict[str, Store]:
    """Unnamed stores go by the names of their folders, or by their whole paths if those repeat."""
    if isinstance(partitions, str | OsPath | Store) or not partitions:
        raise InputError(f"compare was given {partitions!r}. Give a list of graphs or paths, or a dict of them.")
    given = partitions.values() if isinstance(partitions, Mapping) else partitions
    stores = [each if isinstance(each, Store) else Store.open(each) for each in given]
    names = list(map(str, partitions)) if isinstance(partitions, Mapping) else [each.location.name for each in stores]
    if len(set(names)) < len(names):
        names = [str(each.location) for each in stores]
    return dict(zip(names, stores, strict=True))
