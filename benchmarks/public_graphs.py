"""The public graphs that assignments are judged on, as edges between dense, shuffled IDs."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Graph:
    name: str
    nodes: int
    edges: Integers  # rows of source and destination


def _pairs(file: Path, delimiter: str | None = None, skiprows: int = 0) -> Integers:
    return np.loadtxt(file, np.int64, ("#", "%"), delimiter, skiprows=skiprows, ndmin=2)


def _adjacency(lines: list[str], first_id: int) -> Integers:
    """The edges of a file that has a header, and then a line of neighbours for each node."""
    pairs = [(node, int(other)) for node, line in enumerate(lines[1:], first_id) for other in line.split()]
    return np.array(pairs, np.int64)


def _triples(file: Path) -> Integers:
    ends = np.array([line.split("\t")[::2] for line in file.read_text().splitlines()])
    return np.unique(ends, return_inverse=True)[1].reshape(-1, 2)


def _symmetric_matrix(file: Path) -> Integers:
    entries = np.array([line.split() for line in file.read_text().splitlines() if line[0] != "%"][1:], np.int64)
    return np.concatenate([entries, entries[entries[:, 0] != entries[:, 1], ::-1]])


def _ldbc(folder: Path) -> Integers:
    """All relations as one, with the node type folded into each ID."""
    types: dict[str, int] = {}
    pieces = []
    for file in sorted(folder.glob("*/*_*_*_0_0.csv")):
        numbers = [types.setdefault(name, len(types)) for name in file.name.split("_")[0:3:2]]
        pieces.append(np.loadtxt(file, np.int64, delimiter="|", skiprows=1, usecols=(0, 1)) * 16 + numbers)
    return np.concatenate(pieces)


def _web_crawl(file: Path) -> Integers:
    return _adjacency(gzip.decompress(file.read_bytes()).decode().splitlines(), 0)


Reader = tuple[str, Callable[[Path], Integers]]
# The targets name these.
TARGETED: dict[str, Reader] = {
    "cnr-2000": ("law-cnr-2000/cnr-2000.graph-txt.gz", _web_crawl),
    "epinions": ("snap-epinions/soc-Epinions1.txt.gz", _pairs),
    "astroph": ("snap-ca-astroph/ca-AstroPh.txt", _pairs),
    "facebook": ("musae-facebook/facebook_edges.csv", lambda file: _pairs(file, ",", 1)),
    "fb15k-237": ("fb15k-237/train.txt", _triples),
}
OTHERS: dict[str, Reader] = {
    "cora": ("cora/cora.cites", lambda file: _pairs(file)[:, ::-1]),
    "grqc": ("matrix-market/ca-GrQc.mtx", _symmetric_matrix),
    "4elt": ("walshaw-metis/4elt.graph", lambda file: _adjacency(file.read_text().splitlines(), 1)),
    "ddi": ("ogbl-ddi/raw/edge.csv.gz", lambda file: _pairs(file, ",")),
    "ldbc": ("ldbc-snb-csv", _ldbc),
}


def load(name: str, data: Path, work: Path) -> Graph:
    """The graph `name` from the folder `data`. Its shuffled edges are kept in `work`."""
    kept = work / f"{name}.npy"
    if not kept.exists():
        path, read = (TARGETED | OTHERS)[name]
        ids, dense = np.unique(read(data / path), return_inverse=True)
        np.save(kept, np.random.default_rng(0).permutation(len(ids))[dense.reshape(-1, 2)])
    edges = np.load(kept)
    return Graph(name, int(edges.max()) + 1, edges)
