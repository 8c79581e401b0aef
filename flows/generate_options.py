"""What synthetic graph to make: the options, the presets, and the node and edge types that follow from them."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from numbers import Real

from ..storage.errors import InputError
from ..storage.options import option, whole_number

MAX_COUNT = 1 << 48
MAX_FILES, MAX_EDGE_TYPES, MAX_WIDTH, MAX_PARTS = 10_000, 10_000, 1 << 20, 1 << 20


@dataclass(frozen=True)
class Shape:
    nodes: dict[str, int]
    edges: dict[str, int]
    featured: str  # the node type with features and labels
    feature_width: int
    edge_format: str
    files: int = 8
    communities: int = 512


PRESETS = {
    "sample": Shape({"_N": 20_000}, {"_N:_E:_N": 200_000}, "_N", 16, "csv", files=2, communities=64),
    "products-like": Shape({"_N": 2_400_000}, {"_N:_E:_N": 64_000_000}, "_N", 100, "parquet"),
    "mag-like": Shape(
        {"author": 1_100_000, "paper": 740_000, "institution": 9_000},
        {
            "author:writes:paper": 7_200_000,
            "paper:cites:paper": 12_800_000,
            "author:affiliated_with:institution": 1_000_000,
        },
        "paper",
        128,
        "csv",
    ),
}


@dataclass(frozen=True)
class GraphOptions:
    """The graph. What is not given comes from the preset."""

    preset: str = option("sample", "the graph to start from", choices=tuple(PRESETS))
    scale: float = option(1.0, "multiply the numbers of nodes and edges", type=float, metavar="FACTOR")
    nodes: int | None = option(None, "nodes of all types together", type=int, metavar="N")
    edges: int | None = option(None, "edges of all types together", type=int, metavar="N")
    edge_types: int | None = option(None, "split the edges into this many types", type=int, metavar="N")
    communities: int | None = option(None, "planted communities", type=int, metavar="N")
    between: float = option(0.15, "share of edges between communities", type=float, metavar="SHARE")
    hub_share: float = option(0.0, "share of edges that go into one node", type=float, metavar="SHARE")
    feature_width: int | None = option(
        None, "float32 features per node; 0 leaves out the labels too", type=int, metavar="N"
    )
    edge_feature_width: int = option(0, "float32 features per edge", type=int, metavar="N")
    files: int | None = option(None, "files per array", type=int, metavar="N")
    edge_format: str | None = option(None, "format of the edge files", choices=("csv", "parquet", "numpy"))
    edge_list: str | None = option(
        None,
        "write only the edges, as a plain list in DEST/edges, with IDs of this form",
        choices=("dense", "sparse", "string"),
    )
    seed: int = option(0, "the same seed gives the same graph", type=int, metavar="N")

    def __post_init__(self) -> None:
        limits = {
            "nodes": (1, MAX_COUNT),
            "edges": (0, MAX_COUNT),
            "edge_types": (1, MAX_EDGE_TYPES),
            "communities": (1, MAX_COUNT),
            "feature_width": (0, MAX_WIDTH),
            "edge_feature_width": (0, MAX_WIDTH),
            "files": (1, MAX_FILES),
            "seed": (0, None),
        }
        for name, (low, high) in limits.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, whole_number(_flag(name), getattr(self, name), low, high))
        for name, most in (("scale", 1_000_000), ("between", 1), ("hub_share", 1)):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) <= most:
                raise InputError(f"{_flag(name)} is {value!r}. Give a number from 0 to {most:,}.")
            object.__setattr__(self, name, float(value))
        self._refuse_conflicts()

    def _refuse_conflicts(self) -> None:
        if len(PRESETS[self.preset].nodes) > 1 and (self.edge_types or self.edge_list):
            flag = "--edge-types" if self.edge_types else "--edge-list"
            raise InputError(f"{flag} needs one node type, and {self.preset} has several. Choose another --preset.")
        if self.edge_list and (self.feature_width or self.edge_feature_width):
            raise InputError("--edge-list writes no features. Leave out either it or the feature widths.")
        if self.edge_list and self.edge_format == "numpy" and (self.edge_list != "dense" or (self.edge_types or 1) > 1):
            raise InputError(
                "An edge list in NumPy files has dense IDs and one type. Use --edge-format parquet or csv."
            )

    def shape(self) -> Shape:
        preset = PRESETS[self.preset]
        nodes = {name: max(1, count) for name, count in _resized(preset.nodes, self.nodes, self.scale).items()}
        edges = _resized(preset.edges, self.edges, self.scale)
        if max(*nodes.values(), *edges.values()) > MAX_COUNT:
            raise InputError(f"--scale is {self.scale:g}, which gives over {MAX_COUNT:,} nodes or edges. Lower it.")
        if self.edge_types and self.edge_types > 1:
            relations = {f"node:relation{number}:node": 1 for number in range(self.edge_types)}
            nodes, edges = {"node": sum(nodes.values())}, _resized(relations, sum(edges.values()), 1)
            preset = replace(preset, featured="node")
        return Shape(
            nodes,
            edges,
            preset.featured,
            preset.feature_width if self.feature_width is None else self.feature_width,
            self.edge_format or preset.edge_format,
            self.files or preset.files,
            min(self.communities or preset.communities, *nodes.values()),
        )


@dataclass(frozen=True)
class OutputOptions:
    """The output."""

    parts: int = option(8, "write the planted assignment for K parts to DEST/assignment-K", type=int, metavar="K")
    overwrite: bool = option(False, "replace a graph that was generated in DEST before")

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", whole_number("--parts", self.parts, 1, MAX_PARTS))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _resized(counts: dict[str, int], total: int | None, scale: float) -> dict[str, int]:
    """Counts in the same proportions that add up to `total` times `scale`."""
    before = sum(counts.values())
    after = math.floor((before if total is None else total) * scale + 0.5)
    bounds = (bound * after // before for bound in accumulate(counts.values(), initial=0))
    return {name: stop - start for name, (start, stop) in zip(counts, pairwise(bounds), strict=True)}
