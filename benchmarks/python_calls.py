"""halocut's Python interface, one use per command, so that each is timed in a process of its own."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import halocut

BATCHES, BATCH_ROWS = 100, 1000


def partition(graph: str, out: str, assignment: str, _flag: str, memory: str) -> None:
    halocut.partition(graph, out, assignment=assignment, memory=memory)


def partition_arrays(graph: str, out: str, parts: str) -> None:
    edges = np.concatenate([np.load(path) for path in sorted(Path(graph).glob("*.npy"))])
    halocut.partition(edges, out, parts=int(parts), method="random")


def open_store(store: str) -> None:
    print(halocut.open(store))


def read_parts(store: str) -> None:
    graph = halocut.open(store)
    for part in map(graph.part, range(graph.num_parts)):
        for array in (part.indptr, part.indices, part.node_ids, part.edge_ids, part.node_feature("_N", "feat")):
            np.asarray(array)


def look_ups(store: str) -> None:
    """Batches of random nodes from all parts: their global IDs, owners and features, and back to original IDs."""
    nodes, random = halocut.open(store).nodes, np.random.default_rng(0)
    for original_ids in random.integers(nodes.count(), size=(BATCHES, BATCH_ROWS)):
        global_ids = nodes.from_original(original_ids)
        nodes.owner(global_ids)
        nodes.look_up("feat", global_ids)
        nodes.to_original(global_ids)


if __name__ == "__main__":
    CALLS: dict[str, Callable[..., None]] = {
        "partition": partition,
        "arrays": partition_arrays,
        "open": open_store,
        "read": read_parts,
        "look-ups": look_ups,
    }
    CALLS[sys.argv[1]](*sys.argv[2:])
