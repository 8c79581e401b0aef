"""Reading a partition for training: loading a part beside DGL, opening a store, and random feature look-up.

Run it from the top of the repository, as ``python -m benchmarks.loading --work DIR --dgl-python PYTHON``.
Everything is read from the page cache. Each load runs in a fresh process, and its imports are not timed.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import halocut
from halocut.flows.budget import format_size, parse_size
from halocut.storage.arrays import CHUNK_BYTES
from halocut.tables import text_table

from .measure import Command, files_in, measure
from .peers import ENVIRONMENT

PARTS = 8
FEATURE = "feat"
BATCH_SIZES = (32, 1_024, 100_000)
WARM_BATCHES = 15
OPENING_SHARE = 0.1  # of DGL's time to load a part
TIMEOUT_SECONDS = 600

_TIMED = "import sys, time\n{}\nstart = time.perf_counter()\nkept = {}\nprint(time.perf_counter() - start)"
_TORCH = "import halocut.torch"
_PART = "halocut.torch.load_part(halocut.open(sys.argv[1]).part(0){})"
DGL, LOAD, OPEN = "DGL load_partition", "load_part", "open and summary"
# The imports, and the expression that is timed.
CALLS = {
    DGL: ("from dgl.distributed import load_partition", "load_partition(sys.argv[1], 0)"),
    LOAD: (_TORCH, _PART.format("")),
    "load_part as bfloat16": (_TORCH, _PART.format(", dtype='bfloat16'")),
    "load_part with HALO features": (_TORCH, _PART.format(", halo_features=True")),
    OPEN: ("from halocut import inspect, open", "str(inspect(sys.argv[1]))"),
}


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def build(source: Path, store: Path, chunk_bytes: int) -> float:
    """Partition with chunks of the given size, and return how long that took."""
    plan: Any = halocut.plan(source, store, assignment=source / f"assignment-{PARTS}", progress=False)
    return seconds_of(replace(plan, job=replace(plan.job, chunk_bytes=chunk_bytes)).compute)


def time_calls(store: Path, dgl_python: Path | None, repeats: int) -> dict[str, float]:
    """The median seconds of each call. They take turns, so that a busy moment does not fall on one alone."""
    places: dict[str, tuple[object, object]] = {name: (sys.executable, store) for name in CALLS if name != DGL}
    if dgl_python:
        config = halocut.export(store, store.with_name("dgl"), "dgl", graph_formats="csc", progress=False)
        places = {DGL: (dgl_python, config), **places}
    times: dict[str, list[float]] = {name: [] for name in places}
    for _ in range(repeats):
        for name, (python, path) in places.items():
            command = Command([python, "-P", "-c", _TIMED.format(*CALLS[name]), path], ENVIRONMENT)
            times[name].append(float(measure([command], TIMEOUT_SECONDS).stdout.split()[-1]))
    return {name: statistics.median(each) for name, each in times.items()}


def report_calls(seconds: dict[str, float]) -> bool:
    """Print the times, and return whether they meet the targets."""
    targets, base = {LOAD: 1.0, OPEN: OPENING_SHARE}, seconds.get(DGL)
    missed = {name for name, share in targets.items() if base and seconds[name] > share * base}
    rows = [
        [
            name,
            f"{taken * 1000:.1f}",
            f"{taken / base:.3f}" if base else "",
            f"{targets[name]:g}{', MISSED' * (name in missed)}" if base and name in targets else "",
        ]
        for name, taken in seconds.items()
    ]
    print(text_table(["part 0, with features", "ms", "/ DGL", "at most"], rows), end="\n\n")
    return not missed


def time_look_ups(open_rows: Callable[[], Any], count: int) -> list[str]:
    """For each batch size: milliseconds for the first batch after opening, and for one once all rows were touched."""
    random, cells = np.random.default_rng(0), []
    for size in BATCH_SIZES:
        rows = open_rows()
        first, *batches = random.integers(0, count, (1 + WARM_BATCHES, size))
        cold = seconds_of(partial(rows.__getitem__, first))
        rows[np.arange(0, count, 8)]
        warm = statistics.median(seconds_of(partial(rows.__getitem__, batch)) for batch in batches)
        cells += [f"{cold * 1000:.1f}", f"{warm * 1000:.2f}"]
    return cells


def feature_of(store: Path) -> Any:
    return halocut.open(store).nodes.feature(FEATURE)


def report_chunkings(source: Path, store: Path, sizes: Sequence[int]) -> None:
    feature, plain = feature_of(store), store.with_name("feature.npy")
    copy = np.lib.format.open_memmap(plain, "w+", feature.dtype, feature.shape)
    for start, values in feature.stream(1 << 16):
        copy[start : start + len(values)] = values
    copy.flush()
    probe = np.random.default_rng(1).integers(0, len(feature), BATCH_SIZES[0])
    if not np.array_equal(feature[probe], copy[probe]):
        raise SystemExit("halocut and the memory map give different rows")
    rows = [["NumPy memory map", "", "", *time_look_ups(partial(np.load, plain, mmap_mode="r"), len(feature))]]
    for size in sizes:
        other = store.with_name(f"chunks-{size}")
        written = build(source, other, size)
        os.sync()
        name = f"chunks of {format_size(size)}{' (default)' * (size == CHUNK_BYTES)}"
        look_ups = time_look_ups(partial(feature_of, other), len(feature))
        rows.append([name, f"{written:.1f}", f"{len(files_in(other)):,}", *look_ups])
        shutil.rmtree(other)
    batches = [f"{size:,} rows, {state} ms" for size in BATCH_SIZES for state in ("first", "later")]
    print(text_table(["random look-up", "partition s", "objects", *batches], rows))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.loading", description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder with 8 GiB free; it is left as it was")
    parser.add_argument("--dgl-python", type=Path, help="the interpreter of an environment with DGL 2.3")
    parser.add_argument("--graph", type=Path, help=f"a generated products-like graph with assignment-{PARTS}")
    parser.add_argument("--scale", type=float, default=1.0, help="without --graph: the share of full size to generate")
    parser.add_argument("--repeats", type=int, default=5, help="runs of each load (default: 5)")
    parser.add_argument("--chunks", default="64KiB,256KiB,1MiB,4MiB", help="the chunk sizes to compare, with commas")
    arguments = parser.parse_args()
    sizes = [parse_size("--chunks", size) for size in arguments.chunks.split(",")]
    arguments.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.work) as folder:
        source, store = arguments.graph or Path(folder, "input"), Path(folder, "store")
        if not arguments.graph:
            halocut.generate(source, preset="products-like", scale=arguments.scale, parts=PARTS, progress=False)
        build(source, store, CHUNK_BYTES)
        met = report_calls(time_calls(store, arguments.dgl_python, arguments.repeats))
        shutil.rmtree(store.with_name("dgl"), ignore_errors=True)
        report_chunkings(source, store, sizes)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
