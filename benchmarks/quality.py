"""Cut and HALO of halocut's assignments against those of METIS, on public graphs with shuffled IDs.

Needs `gpmetis`. Its results are kept in the work folder; with a new folder, times are side by side. METIS's time
is that of the whole command on a file that is symmetrised already, and halocut's that of `halocut.assign` on
arrays. The exit status is 1 if the five targeted graphs miss a target.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import halocut

from .public_graphs import OTHERS, TARGETED, Graph, Integers, load

IMBALANCE = 0.03
METIS_SEEDS = (1, 2, 3)
LEAST_BLOCKS = 8


@dataclass(frozen=True)
class Score:
    cut: int
    halo: int
    nodes: float  # the largest part's, over the most that the imbalance allows
    edges: float
    seconds: float

    @classmethod
    def of(cls, graph: Graph, parts: int, owners: Integers, seconds: float) -> "Score":
        sources, homes = graph.edges[:, 0], owners[graph.edges[:, 1]]
        crossing = owners[sources] != homes
        halo = np.count_nonzero(np.bincount(sources[crossing] * parts + homes[crossing]))
        return cls(int(crossing.sum()), int(halo), _fill(owners, parts), _fill(homes, parts), seconds)

    def is_balanced(self, by_edges: bool) -> bool:
        return self.nodes <= 1 and (self.edges <= 1 or not by_edges)


def _fill(owners: Integers, parts: int) -> float:
    return float(np.bincount(owners).max() / np.ceil(len(owners) / parts * (1 + IMBALANCE)))


@dataclass(frozen=True)
class Setting:
    against: str  # another setting, or METIS
    options: dict[str, Any]
    halo_target: float | None = None
    cut_target: float | None = None

    @property
    def by_edges(self) -> bool:
        return "balance" not in self.options


METIS_BOTH, METIS_NODES = "METIS, nodes and edges", "METIS, nodes"
SETTINGS = {
    "default": Setting(METIS_BOTH, {}, 0.85, 1.0),
    "halo": Setting(METIS_NODES, {"objective": "halo", "balance": "nodes"}, halo_target=0.75),
    "cut": Setting(METIS_NODES, {"objective": "cut", "balance": "nodes"}, cut_target=0.95),
    "one-block": Setting(METIS_BOTH, {}),
    "blocks": Setting("one-block", {}, 1.05, 1.05),
    "random": Setting(METIS_BOTH, {"method": "random"}),
}


def _write_for_metis(graph: Graph, file: Path, by_edges: bool) -> None:
    """The graph symmetrised and weighted by multiplicity. Nodes weigh 1, and with `by_edges` their in-degree too."""
    edges = graph.edges[graph.edges[:, 0] != graph.edges[:, 1]]
    pairs, weights = np.unique(np.concatenate([edges, edges[:, ::-1]]) @ [graph.nodes, 1], return_counts=True)
    entries = np.column_stack([pairs % graph.nodes + 1, weights])
    lists = np.split(entries, np.searchsorted(pairs, np.arange(1, graph.nodes) * graph.nodes))
    lines = [f"{graph.nodes} {len(pairs) // 2} 011 {1 + by_edges}"]
    for degree, listed in zip(np.bincount(graph.edges[:, 1], minlength=graph.nodes), lists, strict=True):
        lines.append(" ".join(map(str, [1, degree][: 1 + by_edges] + listed.ravel().tolist())))
    file.write_text("\n".join(lines) + "\n")


def run_metis(graph: Graph, parts: int, by_edges: bool, work: Path) -> Score:
    """The run with the median HALO of three."""
    kept, file = work / f"{graph.name}-{parts}-{1 + by_edges}.json", work / "metis.graph"
    if not kept.exists():
        _write_for_metis(graph, file, by_edges)
        scores = []
        for seed in METIS_SEEDS:
            started, flags = time.perf_counter(), [f"-seed={seed}", f"-ufactor={round(1000 * IMBALANCE)}"]
            subprocess.run(["gpmetis", *flags, file, str(parts)], check=True, capture_output=True)
            seconds = time.perf_counter() - started
            scores.append(Score.of(graph, parts, np.loadtxt(f"{file}.part.{parts}", np.int64), seconds))
        kept.write_text(json.dumps(asdict(sorted(scores, key=lambda score: score.halo)[len(scores) // 2])))
    return Score(**json.loads(kept.read_text()))


def run_halocut(graph: Graph, parts: int, name: str, seed: int, work: Path) -> Score:
    options = dict(SETTINGS[name].options, seed=seed)
    if name in ("one-block", "blocks"):
        options["block_size"] = len(graph.edges) // LEAST_BLOCKS if name == "blocks" else 8 * len(graph.edges)
    started = time.perf_counter()
    halocut.assign(graph.edges, work / "assigned", parts, overwrite=True, progress=False, **options)
    seconds = time.perf_counter() - started
    return Score.of(graph, parts, np.loadtxt(work / "assigned" / "_N.txt", np.int64), seconds)


Scores = dict[str, dict[str, Score]]  # by case, and then by setting or METIS


def _row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def _table(*headings: str) -> None:
    print(f"\n{_row(*headings)}\n{'|---' * len(headings)}|", flush=True)


def score_graph(graph: Graph, parts: int, names: Sequence[str], seed: int, work: Path) -> dict[str, Score]:
    """Print and return the scores of the settings `names`, and of all that they are compared with."""
    scores = {name: run_metis(graph, parts, name == METIS_BOTH, work) for name in (METIS_BOTH, METIS_NODES)}
    for name, setting in SETTINGS.items():
        if name in names or any(SETTINGS[other].against == name for other in names):
            own, peer = scores.setdefault(name, run_halocut(graph, parts, name, seed, work)), scores[setting.against]
            halo, cut = (f"{a:,} ({a / max(b, 1):.2f}x)" for a, b in ((own.halo, peer.halo), (own.cut, peer.cut)))
            fills = (max(each.nodes, each.edges * setting.by_edges) for each in (own, peer))
            held = " / ".join("yes" if fill <= 1 else f"{fill - 1:.2%} over" for fill in fills)
            print(_row(graph.name, parts, name, halo, cut, held, f"{own.seconds:.2f} / {peer.seconds:.2f}"), flush=True)
    return scores


def summarise(scores: Scores, names: Sequence[str], judged: bool) -> bool:
    """Print each setting's geometric means with the worst case. Returns False if `judged` and a target is missed."""
    _table("Setting", "Against", "HALO", "worst", "Cut", "worst", "Time", "Balanced, own / other", "Target")
    met = True
    for name in names:
        setting, cells, verdicts = SETTINGS[name], [], []
        pairs = {case: (each[name], each[setting.against]) for case, each in scores.items()}
        for measure, target in (("halo", setting.halo_target), ("cut", setting.cut_target)):
            ratios = {case: (getattr(a, measure) or 1) / (getattr(b, measure) or 1) for case, (a, b) in pairs.items()}
            mean, worst = geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
            cells += [f"{mean:.3f}x", f"{ratios[worst]:.2f}x {worst}"]
            if judged and target is not None:
                verdicts.append(f"{measure} {target}x {'met' if mean <= target else 'MISSED'}")
                met &= mean <= target
        seconds = geometric_mean(own.seconds / other.seconds for own, other in pairs.values())
        held = [sum(pair[side].is_balanced(setting.by_edges) for pair in pairs.values()) for side in (0, 1)]
        balanced = f"{held[0]} / {held[1]} of {len(pairs)}"
        print(_row(name, setting.against, *cells, f"{seconds:.1f}x", balanced, ", ".join(verdicts)))
    return met


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the graphs; see public_graphs.py")
    parser.add_argument("--work", type=Path, required=True, help="a folder for shuffled graphs and METIS's results")
    parser.add_argument("--graphs", nargs="+", choices=[*TARGETED, *OTHERS], default=[*TARGETED, *OTHERS])
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=[*SETTINGS])
    parser.add_argument("--parts", nargs="+", type=int, default=[8, 32])
    parser.add_argument("--seed", type=int, default=0, help="halocut's seed")
    wanted = parser.parse_args(arguments)
    if shutil.which("gpmetis") is None:
        parser.error("gpmetis is not on the PATH. Install METIS: Debian's package is called metis.")
    for name in wanted.graphs:
        if not (path := wanted.data / (TARGETED | OTHERS)[name][0]).exists():
            parser.error(f"{path} is missing. Put it there, or leave {name} out of --graphs.")
    wanted.work.mkdir(parents=True, exist_ok=True)
    warming = np.random.default_rng(0).integers(0, 2000, (8000, 2))
    run_halocut(Graph("loads the kernels", 2000, warming), 2, "blocks", 0, wanted.work)
    met = True
    for group in (TARGETED, OTHERS):
        scores: Scores = {}
        if names := [name for name in group if name in wanted.graphs]:
            _table("Graph", "Parts", "Setting", "HALO", "Cut", "Balanced, own / other", "Seconds, own / other")
            for graph in (load(name, wanted.data, wanted.work) for name in names):
                for parts in wanted.parts:
                    scores[f"{graph.name}/{parts}"] = score_graph(
                        graph, parts, wanted.settings, wanted.seed, wanted.work
                    )
            met &= summarise(scores, wanted.settings, judged=names == [*TARGETED] and wanted.parts == [8, 32])
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
