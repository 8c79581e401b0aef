"""Plan graphs that are too large to try, from their counts alone, and measure what they ask of a Dask scheduler."""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from distributed import Client

from halocut import InputError, RunError
from halocut.flows.assign.methods import choose_method
from halocut.flows.assign.options import AssignOptions
from halocut.flows.budget import Budget, format_size, parse_size
from halocut.flows.cluster import connect_cluster
from halocut.flows.estimate import Estimate, estimate
from halocut.flows.layout_options import LayoutOptions
from halocut.flows.partition import Job
from halocut.flows.resources import Resources
from halocut.flows.run import running
from halocut.flows.workers import WORKER_SHARE
from halocut.storage.inputs.model import Source
from halocut.storage.location import Location
from halocut.storage.schema import Outline
from halocut.tables import text_table
from halocut.tasks.shuffle import Block, Buckets

from .cluster import local_cluster

PAPERS, MAG_PAPERS = 111_059_956, 121_751_666
# The Open Graph Benchmark's counts, with 128 float32 and 768 float16 features to a paper. The last is made up.
GRAPHS = {
    "papers100M": Outline(PAPERS, 1_615_685_872, True, node_feature_bytes=PAPERS * 128 * 4),
    "MAG240M": Outline(
        MAG_PAPERS + 122_383_112 + 25_721,
        1_297_748_926 + 386_022_720 + 44_592_586,
        True,
        node_types=3,
        edge_types=3,
        node_feature_bytes=MAG_PAPERS * 768 * 2,
    ),
    "100 billion edges": Outline(10**9, 10**11, True, node_feature_bytes=10**9 * 128 * 2),
}
RUNS = Location(
    "s3://bucket/graphs/output/scratch/g-0123456789abcdef01234567/1073741824-1073741824-0123456789/9-routed"
)


@dataclass(frozen=True)
class Load:
    tasks: int  # the most that the scheduler held
    grown_bytes: int
    total_bytes: int


def plan(outline: Outline, method: str, parts: int, budget: Budget) -> Estimate:
    source = Source(outline=outline, fingerprint="", locations=(), node_types=(), summary="")
    chosen = choose_method(AssignOptions(parts=parts, method=method), source)
    return estimate(Job(source, chosen, LayoutOptions(), RUNS), budget)


def scheduler_load(tasks: int, runs: int) -> Load:
    """Send a real scheduler a stage whose tasks each name a piece of every one of `runs`, as build's do.

    Those are the largest tasks. The only worker is kept busy, so that they pile up as far as halocut lets them.
    """
    chunks = tuple(RUNS / f"0-{number}" / "c.0.0" for number in range(runs))
    block = Block(Buckets.even(0, 1, 1), "int64", 3, chunks, np.random.default_rng(0).integers(1 << 32, size=(runs, 4)))
    with local_cluster(1, {}) as (address, pids), Client(address) as client, tempfile.TemporaryDirectory() as folder:
        scheduler = psutil.Process(pids[0])
        busy = client.submit(time.sleep, 3600)

        def held(dask_scheduler: Any) -> int:
            return len(dask_scheduler.tasks) - 1

        def is_filling() -> bool:
            samples.append((client.run_on_scheduler(held), scheduler.memory_info().rss))
            return not 0 < samples[-1][0] == len(client.futures) - 1

        samples: list[tuple[int, int]] = []
        try:
            with (
                connect_cluster(Resources(), client, is_filling) as engine,
                running(engine, Location.of(Path(folder) / "scratch"), False) as run,
            ):
                run.map("build", bool, [(block,)] * tasks)
        except RunError:
            if not samples or not samples[-1][0] or busy.done():
                raise
    return Load(samples[-1][0], samples[-1][1] - samples[0][1], samples[-1][1])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.planning", description=__doc__)
    parser.add_argument("--worker-memory", default="64GiB", metavar="SIZE", help="each worker's limit (default: 64GiB)")
    parser.add_argument("--threads", type=int, default=8, help="of each worker (default: 8)")
    parser.add_argument("--parts", type=int, default=64, help="(default: 64)")
    given = parser.parse_args()
    budget = Budget.of(int(WORKER_SHARE * parse_size("--worker-memory", given.worker_memory)), given.threads)

    plans, loads = [], []
    for name, outline in GRAPHS.items():
        for method in ("random", "multilevel"):
            try:
                found = plan(outline, method, given.parts, budget)
            except InputError as refusal:
                print(f"{name}, {method}: {refusal}\n")
                continue
            sizes = map(format_size, (found.peak_memory, found.scratch_bytes, found.output_bytes))
            plans.append([name, method, f"{found.tasks:,}", *sizes])
            if method == "random":
                tasks = {stage.name: stage.tasks for stage in found.stages}
                load = scheduler_load(tasks["build"], tasks["route"])
                sizes = map(format_size, (load.grown_bytes / load.tasks, load.total_bytes))
                loads.append([name, f"{tasks['build']:,}", f"{load.tasks:,}", *sizes])
    print(f"Calculated for {given.parts} parts, on workers of {given.worker_memory} and {given.threads} threads:")
    print(text_table(["graph", "method", "tasks", "memory per worker", "scratch", "output"], plans))
    print("\nMeasured on a scheduler, with tasks of the size of build's:")
    print(text_table(["graph", "tasks in the stage", "held at once", "memory per task", "scheduler in all"], loads))


if __name__ == "__main__":
    main()
