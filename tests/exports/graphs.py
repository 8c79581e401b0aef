"""Small input graphs in the chunked format. DGL's interpreter imports this too, so it needs NumPy alone."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass
class Input:
    name: str
    nodes: dict  # node type: count
    edges: dict  # edge type: (sources, destinations)
    node_data: dict = field(default_factory=dict)  # node type: {name: values}
    edge_data: dict = field(default_factory=dict)

    @property
    def homogeneous(self):
        return len(self.nodes) == len(self.edges) == 1

    def write(self, folder, owners=None, parts=2):
        """Write the graph in two chunks, and `owners` (random by default) to ``folder/assignment``."""
        folder = Path(folder)
        (folder / "assignment").mkdir(parents=True)
        numbers = iter(range(1 << 30))

        def files(values, suffix, save):
            names = [f"{next(numbers)}.{suffix}" for _ in range(2)]
            for name, chunk in zip(names, np.array_split(values, 2), strict=True):
                save(folder / name, chunk)
            return names

        def features(data):
            return {
                kind: {k: {"format": {"name": "numpy"}, "data": files(v, "npy", np.save)} for k, v in named.items()}
                for kind, named in data.items()
            }

        def edge_files(ends):
            names = files(np.stack(ends, 1), "csv", lambda path, chunk: np.savetxt(path, chunk, "%d"))
            return {"format": {"name": "csv", "delimiter": " "}, "data": names}

        metadata = {
            "graph_name": self.name,
            "node_type": list(self.nodes),
            "num_nodes_per_type": list(self.nodes.values()),
            "edge_type": list(self.edges),
            "num_edges_per_type": [len(sources) for sources, _ in self.edges.values()],
            "edges": {name: edge_files(ends) for name, ends in self.edges.items()},
            "node_data": features(self.node_data),
            "edge_data": features(self.edge_data),
        }
        (folder / "metadata.json").write_text(json.dumps(metadata))
        random = np.random.default_rng(1)
        for name, count in self.nodes.items():
            given = random.permutation(count) % parts if owners is None else owners[name]
            np.savetxt(folder / "assignment" / f"{name}.txt", given, "%d")
        meta = {"version": "1.0.0", "num_parts": parts, "algo_name": "random"}
        (folder / "assignment" / "partition_meta.json").write_text(json.dumps(meta))
        return folder

    @classmethod
    def read(cls, folder):
        folder = Path(folder)
        metadata = json.loads((folder / "metadata.json").read_text())

        def ends(entry):
            lines = [line for name in entry["data"] for line in (folder / name).read_text().splitlines()]
            return tuple(np.array([line.split() for line in lines], np.int64).reshape(-1, 2).T.copy())

        def features(data):
            return {
                kind: {k: np.concatenate([np.load(folder / name) for name in v["data"]]) for k, v in named.items()}
                for kind, named in data.items()
            }

        return cls(
            metadata["graph_name"],
            dict(zip(metadata["node_type"], metadata["num_nodes_per_type"], strict=True)),
            {name: ends(metadata["edges"][name]) for name in metadata["edge_type"]},
            features(metadata["node_data"]),
            features(metadata["edge_data"]),
        )


def random_input(name, nodes, edge_counts, featured):
    """Self-loops and parallel edges occur, and the last three nodes of every type are isolated."""
    random = np.random.default_rng(0)
    graph = Input(name, dict(nodes), {})
    for edge_type, count in edge_counts.items():
        source, _, destination = edge_type.split(":")
        graph.edges[edge_type] = tuple(random.integers(0, nodes[end] - 3, count) for end in (source, destination))
    for kind in featured:
        data, count = (graph.node_data, nodes[kind]) if kind in nodes else (graph.edge_data, edge_counts[kind])
        data[kind] = {
            "feat": random.random((count, 3), np.float32),
            "label": random.integers(0, 1 << 40, count),
            "mask": random.random(count) < 0.5,
        }
    return graph


def homogeneous(name="plain", edges=900):
    return random_input(name, {"_N": 200}, {"_N:_E:_N": edges}, ["_N", "_N:_E:_N"])


def named(name="named"):
    return random_input(name, {"paper": 200}, {"paper:cites:paper": 900}, ["paper"])


def heterogeneous(name="typed", scale=1):
    """Types are not in name order, two relations share a name, and three relations end in one node type."""
    nodes = {"user": 120 * scale, "item": 80 * scale, "Brand": 20 * scale}
    edges = {"user:likes:item": 400, "Brand:makes:item": 150, "user:likes:user": 300, "item:like:item": 200}
    edges = {edge_type: count * scale for edge_type, count in edges.items()}
    return random_input(name, nodes, edges, ["user", "item", "user:likes:item", "user:likes:user"])


def with_rare_types(name="rare"):
    """Types without features that one part lacks, or all of them."""
    nodes = {"user": 100, "country": 4, "item": 60}
    edges = {"user:in:country": 1, "user:buys:item": 400, "user:bans:item": 0, "item:shown:user": 300}
    graph = random_input(name, nodes, edges, ["user", "user:buys:item"])
    graph.nodes["country"] = 1
    return graph
