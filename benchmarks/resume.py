"""Kill a job when 80% of a clean run's time has passed, and time the rerun. The target is 40% of the clean run."""

import argparse
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from halocut.flows.generate_options import GraphOptions

from .cases import GIB, Workload
from .measure import CaseError, Command, measure, started
from .runner import HALOCUT

KILL_AT, TARGET = 0.8, 0.4
TIMEOUT_SECONDS = 3600
EDGES_PER_NODE, FEATURE_WIDTH, PARTS = 25, 16, 8


def halocut(*words: object) -> float:
    return measure([Command([*HALOCUT, *words])], TIMEOUT_SECONDS).seconds


def generate(graph: Path, edges: int) -> None:
    shape = {"nodes": edges // EDGES_PER_NODE, "edges": edges, "feature_width": FEATURE_WIDTH}
    needed = Workload("resume", GraphOptions("products-like", **shape)).disk_bytes(1)  # type: ignore[arg-type]
    if needed > shutil.disk_usage(graph.parent).free:
        raise CaseError(f"this needs {needed / GIB:.0f} GiB of disk in {graph.parent}")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in shape.items()]
    halocut("generate", graph, "--preset", "products-like", "--parts", PARTS, *flags)


def job(graph: Path, out: Path, method: str) -> list[object]:
    how = ["--assignment", graph / f"assignment-{PARTS}"] if method == "given" else ["--parts", PARTS]
    return ["partition", graph, out, *how, "--memory", "2GiB"]


def trial(words: list[object], out: Path) -> tuple[float, float]:
    """The seconds of a clean run, and of the rerun after a kill."""
    clean, manifest = halocut(*words), (out / "manifest.json").read_bytes()
    shutil.rmtree(out)
    os.sync()
    with started(Command([*HALOCUT, *words]), stderr=subprocess.DEVNULL) as victim, suppress(subprocess.TimeoutExpired):
        victim.wait(KILL_AT * clean)
    if (out / "manifest.json").exists():
        raise CaseError("the job was done before the kill, so the machine's speed varies too much")
    rerun = halocut(*words)
    # The manifest holds a digest of every object, and verify compares them.
    if (out / "manifest.json").read_bytes() != manifest:
        raise CaseError("the rerun's result differs from the clean run's")
    halocut("verify", out)
    shutil.rmtree(out)
    return clean, rerun


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.resume", description=__doc__)
    parser.add_argument("--work", type=Path, required=True, metavar="DIR", help="folder for the data while it runs")
    parser.add_argument("--edges", type=int, default=256_000_000, help="(default: 256 million)")
    parser.add_argument("--method", choices=("given", "multilevel"), default="given", help="(default: given)")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=given.work) as name:
        graph, out = Path(name) / "graph", Path(name) / "out"
        try:
            generate(graph, given.edges)
            # Compiles the kernels, and leaves the page cache as the timed runs will find it.
            halocut(*job(graph, out, given.method))
            shutil.rmtree(out)
            clean, rerun = trial(job(graph, out, given.method), out)
        except CaseError as error:
            sys.exit(f"error: {error}")
    met = rerun <= TARGET * clean
    print(f"{given.edges:,} edges, {given.method}: clean run {clean:.1f} s, rerun {rerun:.1f} s")
    print(f"The rerun took {rerun / clean:.0%} of the clean run: target {'met' if met else 'MISSED'}.")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
