"""Small graphs with a known good partition, and plain measures of an assignment."""

from pathlib import Path

import numpy as np

import halocut
from halocut.storage.inputs.objects import Arrays


def communities(count=8, size=100, degree=8, between=0.05, seed=0):
    """Edges that mostly stay within communities, with scrambled IDs; and each node's community."""
    random = np.random.default_rng(seed)
    nodes = count * size
    sources = random.integers(0, nodes, nodes * degree)
    near = sources // size * size + random.integers(0, size, len(sources))
    destinations = np.where(random.random(len(sources)) < between, random.integers(0, nodes, len(sources)), near)
    names = random.permutation(nodes)
    return names[np.column_stack([sources, destinations])], np.argsort(names) // size


def read_numbers(file):
    return np.array(Path(file).read_text().split(), np.int64)


def assign(folder, edges, parts, nodes=None, features=None, **options):
    """The owners of a graph without types, and the result."""
    graph = Arrays(np.asarray(edges, np.int64).reshape(-1, 2), num_nodes=nodes, node_features=features)
    result = halocut.assign(graph, folder, parts, progress=False, overwrite=True, **options)
    return read_numbers(Path(folder) / "_N.txt"), result


def cut(edges, owners):
    return int(np.count_nonzero(owners[edges[:, 0]] != owners[edges[:, 1]]))


def halo(edges, owners):
    return len({(source, owners[end]) for source, end in edges.tolist() if owners[source] != owners[end]})


def loads(owners, parts):
    return np.bincount(owners, minlength=parts)


def is_balanced(owners, parts, imbalance=0.03):
    mean = len(owners) / parts
    return loads(owners, parts).max() <= max(mean * (1 + imbalance), np.ceil(mean))
