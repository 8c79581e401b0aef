"""Small graphs on disk, and partitioning them with tasks and chunks small enough to split everything."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

import halocut
from halocut.flows.budget import Budget
from halocut.flows.engines import Threads
from halocut.flows.partition import partition
from tests.reference import Toy


def write_toy(toy, folder, files=2):
    """Write `toy` in the chunked format, with its assignment in ``folder / "assignment"``. Returns `folder`."""
    folder = Path(folder)
    (folder / "assignment").mkdir(parents=True)
    written = []

    def leaf(array):
        names = [f"{len(written)}-{number}.npy" for number in range(files)]
        written.append(names)
        for name, piece in zip(names, np.array_split(array, files), strict=True):
            np.save(folder / name, piece)
        return {"format": {"name": "numpy"}, "data": names}

    def leaves(data):
        return {kind: {name: leaf(values) for name, values in features.items()} for kind, features in data.items()}

    metadata = {
        "graph_name": "toy",
        "node_type": list(toy.nodes),
        "num_nodes_per_type": list(toy.nodes.values()),
        "edge_type": list(toy.edges),
        "num_edges_per_type": [len(pairs) for pairs in toy.edges.values()],
        "edges": {name: leaf(np.array(pairs, np.int64).reshape(-1, 2)) for name, pairs in toy.edges.items()},
        "node_data": leaves(toy.node_data),
        "edge_data": leaves(toy.edge_data),
    }
    (folder / "metadata.json").write_text(json.dumps(metadata))
    for name, owners in toy.owners.items():
        (folder / "assignment" / f"{name}.txt").write_text("".join(f"{part}\n" for part in owners))
    meta = {"version": "1.0.0", "num_parts": toy.parts, "algo_name": "random"}
    (folder / "assignment" / "partition_meta.json").write_text(json.dumps(meta))
    return folder


def random_toy(seed=0, nodes=None, edges=None, parts=3, hub_share=0.0):
    """A graph with features of awkward dtypes. `nodes` and `edges` map type names to counts."""
    random = np.random.default_rng(seed)
    nodes = nodes or {"user": 40, "item": 25, "Brand": 2}
    edges = edges or {"user:likes:item": 150, "user:likes:user": 90, "item:of:Brand": 25}
    pairs = {}
    for name, count in edges.items():
        sources, destinations = (random.integers(0, nodes[end], count) for end in name.split(":")[::2])
        destinations[random.random(count) < hub_share] = 0
        pairs[name] = list(zip(sources.tolist(), destinations.tolist(), strict=True))
    node_type, edge_type = next(iter(nodes)), next(iter(edges))
    return Toy(
        nodes,
        pairs,
        {name: random.integers(0, parts, count).tolist() for name, count in nodes.items()},
        parts,
        {
            node_type: {
                "feat": random.random((nodes[node_type], 2, 3)).astype(np.float16),
                "train_mask": random.random(nodes[node_type]) < 0.5,
            }
        },
        {edge_type: {"time": random.integers(0, 20, edges[edge_type]).astype(np.int8)}},
    )


def partition_finely(source, out, task_bytes=1 << 12, table_bytes=1 << 16, chunk_bytes=64, **options):
    """``halocut.partition`` with a budget far below what the options allow."""
    job = replace(halocut.plan(source, out, **options).job, chunk_bytes=chunk_bytes)
    partition(job, Threads(Budget(1 << 30, 2, task_bytes, table_bytes)), show_progress=False)
    return halocut.open(out)


def partition_toy(toy, folder, **options):
    """Write `toy` under `folder`, partition it by its own assignment into ``folder / "out"``, and open that."""
    source = write_toy(toy, Path(folder) / "in")
    return halocut.partition(source, Path(folder) / "out", assignment=source / "assignment", progress=False, **options)
