"""What a partition is, written naively with lists and sets. It shares no code with halocut."""

from dataclasses import dataclass, field

import numpy as np


@dataclass
class Toy:
    """A small graph in memory, with its assignment."""

    nodes: dict  # type: count
    edges: dict  # "src:relation:dst": [(source, destination), ...]
    owners: dict  # type: [part, ...]
    parts: int
    node_data: dict = field(default_factory=dict)  # type: {name: array}
    edge_data: dict = field(default_factory=dict)


def with_reverse_edges(toy):
    """Each edge type's (source, destination, original ID), and the type that its features come from."""
    edges = {name: ([(s, d, row) for row, (s, d) in enumerate(pairs)], name) for name, pairs in toy.edges.items()}
    for name, (forward, _) in list(edges.items()):
        reverse = [(d, s, row) for s, d, row in forward]
        source, relation, destination = name.split(":")
        if len(toy.nodes) == len(toy.edges) == 1:
            forward += [edge for edge in reverse if edge[0] != edge[1]]
        else:
            edges[f"{destination}:{relation}-rev:{source}"] = reverse, name
    return edges


def partition(toy, halo_hops=1, halo_out_edges=False, undirected=False, sort_edges_by=None):
    """A dict of plain lists for each part."""
    node_types = list(toy.nodes)
    nodes = sorted((part, t, i) for t, name in enumerate(node_types) for i, part in enumerate(toy.owners[name]))
    global_id = {(node_types[t], i): number for number, (_, t, i) in enumerate(nodes)}
    typed = {name: ([(s, d, row) for row, (s, d) in enumerate(pairs)], name) for name, pairs in toy.edges.items()}
    if undirected:
        typed = with_reverse_edges(toy)

    edges = []
    for t, (name, (rows, origin)) in enumerate(typed.items()):
        source_type, _, destination_type = name.split(":")
        times = toy.edge_data.get(origin, {}).get(sort_edges_by)
        for input_id, (s, d, original) in enumerate(rows):
            source, destination = global_id[source_type, s], global_id[destination_type, d]
            time = 0 if times is None else times[original]
            edges.append((nodes[destination][0], t, destination, time, input_id, original, source))
    edges = [
        {"id": n, "part": e[0], "type": e[1], "to": e[2], "input": e[4], "original": e[5], "from": e[6]}
        for n, e in enumerate(sorted(edges))
    ]

    parts = []
    for part in range(toy.parts):
        layers = [[number for number, node in enumerate(nodes) if node[0] == part]]
        for _ in range(halo_hops):
            layers.append(sorted({e["from"] for e in edges if e["to"] in layers[-1]}.difference(*layers)))
        inner = set().union(*layers[:-1])
        leaving = [e for e in edges if halo_out_edges and e["from"] in layers[0]]
        if halo_out_edges:
            layers.append(sorted({e["to"] for e in leaving}.difference(*layers)))
        local = [node for layer in layers for node in layer]
        stored = [e for e in edges if e["to"] in inner or e in leaving]
        columns = [[e for e in stored if e["to"] == node] for node in local]
        slots = [e for column in columns for e in column]
        result = {
            "node_ids": local,
            "node_types": [nodes[node][1] for node in local],
            "layer_offsets": np.cumsum([0, *map(len, layers)]).tolist(),
            "indptr": np.cumsum([0, *map(len, columns)]).tolist(),
            "indices": [local.index(e["from"]) for e in slots],
            "edge_ids": [e["id"] for e in slots],
            "edge_types": [e["type"] for e in slots],
        }
        for t, name in enumerate(node_types):
            rows = result["nodes", name] = [i for p, node_type, i in nodes if (p, node_type) == (part, t)]
            for feature, values in toy.node_data.get(name, {}).items():
                result["nodes", name, feature] = described(values[rows])
        for t, (name, (_, origin)) in enumerate(typed.items()):
            owned = [e for e in edges if (e["part"], e["type"]) == (part, t)]
            rows = result["edges", name] = [e["original"] for e in owned]
            result["input edges", name] = [e["input"] for e in owned]
            for feature, values in toy.edge_data.get(origin, {}).items():
                result["edges", name, feature] = described(values[rows])
        parts.append(result)
    return parts


def described(array):
    array = np.asarray(array)
    return array.dtype.name, array.shape, array.tobytes()


def contents(graph):
    """An opened store in the form that `partition` returns."""
    parts = []
    for part in map(graph.part, range(graph.num_parts)):
        arrays = "node_ids", "node_types", "indptr", "indices", "edge_ids", "edge_types"
        result = {name: np.asarray(getattr(part, name)).tolist() for name in arrays}
        result["layer_offsets"] = part.layer_offsets
        for name, features in graph.node_features.items():
            result["nodes", name] = part.original_node_ids(name).tolist()
            result |= {("nodes", name, each): described(part.node_feature(name, each)) for each in features}
        for name, features in graph.edge_features.items():
            result["edges", name] = part.original_edge_ids(name).tolist()
            result["input edges", name] = part.input_edge_ids(name).tolist()
            result |= {("edges", name, each): described(part.edge_feature(name, each)) for each in features}
        parts.append(result)
    return parts
