"""Compares parts in DGL's layout with the input graph. Both interpreters use it, each with its own loader."""

from dataclasses import dataclass

import numpy as np
from numpy.testing import assert_array_equal


@dataclass
class Loaded:
    """One part as NumPy arrays. Edge arrays are by local edge ID."""

    sources: np.ndarray
    destinations: np.ndarray
    node_data: dict
    edge_data: dict
    node_features: dict
    edge_features: dict
    original_nodes: dict
    original_edges: dict


def identities(id_map, type_ids, originals):
    """For each global ID, its type's ID and its original ID."""
    total = max(ranges[-1][1] for ranges in id_map.values())
    types, ids = np.full(total, -1), np.full(total, -1)
    for name, ranges in id_map.items():
        for (start, stop), original in zip(ranges, originals, strict=True):
            assert len(original[name]) == stop - start
            types[start:stop], ids[start:stop] = type_ids[name], original[name]
    assert (types >= 0).all()
    return types, ids


def check_parts(config, parts, graph):
    """Every node and edge is owned once, with the right ends, features and place; HALO copies agree with it."""
    nodes = identities(config["node_map"], config["ntypes"], [part.original_nodes for part in parts])
    edges = identities(config["edge_map"], config["etypes"], [part.original_edges for part in parts])
    assert (config["num_nodes"], config["num_edges"]) == (len(nodes[0]), len(edges[0]))
    for name, count in graph.nodes.items():
        assert_array_equal(np.sort(nodes[1][nodes[0] == config["ntypes"][name]]), np.arange(count))
    for name, (sources, _) in graph.edges.items():
        assert_array_equal(np.sort(edges[1][edges[0] == config["etypes"][name]]), np.arange(len(sources)))
    for number, part in enumerate(parts):
        owned_nodes = _check_ids(part.node_data, "inner_node", config["node_map"], number, nodes[0])
        owned_edges = _check_ids(part.edge_data, "inner_edge", config["edge_map"], number, edges[0])
        assert (part.destinations[:owned_edges] < owned_nodes).all()
        assert (part.destinations[owned_edges:] >= owned_nodes).all()
        for name, ends in graph.edges.items():
            chosen = edges[0][part.edge_data["_ID"]] == config["etypes"][name]
            rows = edges[1][part.edge_data["_ID"][chosen]]
            for local, given, kind in zip((part.sources, part.destinations), ends, name.split(":")[::2], strict=True):
                found = part.node_data["_ID"][local[chosen]]
                assert (nodes[0][found] == config["ntypes"][kind]).all()
                assert_array_equal(nodes[1][found], given[rows])
        _check_features(part.node_features, part.original_nodes, graph.node_data)
        _check_features(part.edge_features, part.original_edges, graph.edge_data)


def _check_ids(data, inner, id_map, number, types):
    """Owned items come first, and their local ID is their global ID less the part's first. Returns their count."""
    start, stop = min(r[number][0] for r in id_map.values()), max(r[number][1] for r in id_map.values())
    ids = data["_ID"]
    assert ids.dtype == np.int64 and len(np.unique(ids)) == len(ids)
    assert_array_equal(ids[: stop - start], np.arange(start, stop))
    if inner in data:
        assert data[inner].dtype == np.uint8
        assert_array_equal(data[inner], (start <= ids) & (ids < stop))
    if "_TYPE" in data:
        assert_array_equal(data["_TYPE"], types[ids])
    return stop - start


def _check_features(found, originals, given):
    expected = {f"{kind}/{k}": v[originals[kind]] for kind, named in given.items() for k, v in named.items()}
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        assert found[key].shape == values.shape
        assert_array_equal(found[key], values)


def check_compressed(pointers, indices, edges, keys, others):
    """A CSR or CSC holds the edges (`keys`, `others`), and lists those of each key by ascending local ID."""
    order = np.argsort(keys, kind="stable")
    assert_array_equal(pointers, np.searchsorted(keys[order], np.arange(len(pointers))))
    assert_array_equal(edges, order)
    assert_array_equal(indices, others[order])


def from_sampling_graph(indptr, indices, type_per_edge, node_data, edge_data):
    """A GraphBolt graph's sources, destinations, node data and edge data, as `Loaded` has them."""
    edge_data = dict(edge_data)
    assert len(indptr) == len(node_data["_ID"]) + 1
    columns = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
    if type_per_edge is not None:
        assert (np.diff(type_per_edge)[np.diff(columns) == 0] >= 0).all(), "a column's types do not ascend"
        edge_data["_TYPE"] = type_per_edge
    slots = edge_data.pop("_dgl2gb_eid")
    assert_array_equal(np.sort(slots), np.arange(len(indices)))
    assert_array_equal(edge_data.pop("_gb_dst_id"), columns)
    return indices[slots], columns[slots], node_data, {name: values[slots] for name, values in edge_data.items()}
