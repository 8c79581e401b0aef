"""Compares what a ``DistGraph`` answers with the input graph."""

import json
from pathlib import Path

import dgl
import numpy as np
import torch
from dgl.data.utils import load_tensors
from numpy.testing import assert_array_equal

from tests.exports.graphs import Input

from .servers import served


def original_ids(config, file_name):
    """By type: the original ID of each per-type ID."""
    parts = range(json.loads(Path(config).read_text())["num_parts"])
    files = [load_tensors(str(Path(config).parent / f"part{number}" / file_name)) for number in parts]
    return {name: torch.cat([each[name] for each in files]).numpy() for name in files[0]}


def check_served(config, source, graphbolt, out_degrees=False):
    graph = Input.read(source)
    with served(config, graphbolt) as remote:
        nodes, edges = original_ids(config, "orig_nids.dgl"), original_ids(config, "orig_eids.dgl")
        check_features(remote, graph, nodes, edges)
        check_find_edges(remote, graph, nodes, edges)
        seeds = {name: torch.arange(count) for name, count in graph.nodes.items()}
        for fanouts in (dict.fromkeys(graph.edges, -1), {name: 1 + i % 3 for i, name in enumerate(graph.edges)}):
            if graph.homogeneous:
                arguments = (*seeds.values(), *fanouts.values())
                sample = dgl.distributed.sample_neighbors(remote, *arguments, use_graphbolt=graphbolt)
            else:
                arguments = (seeds, {tuple(name.split(":")): fanout for name, fanout in fanouts.items()})
                sample = dgl.distributed.sample_etype_neighbors(remote, *arguments, use_graphbolt=graphbolt)
            check_sample(sample, fanouts, graph, nodes, edges)
        if out_degrees:
            ((sources, _),), (ids,) = graph.edges.values(), nodes.values()
            assert_array_equal(remote.out_degrees(), np.bincount(sources, minlength=len(ids))[ids])


def check_features(remote, graph, nodes, edges):
    for name, count in graph.nodes.items():
        assert remote.num_nodes(name) == count
        for feature, values in graph.node_data.get(name, {}).items():
            assert_array_equal(remote.nodes[name].data[feature][torch.arange(count)], values[nodes[name]])
    for name, ids in edges.items():
        triple = tuple(name.split(":"))
        assert remote.num_edges(triple) == len(graph.edges[name][0])
        for feature, values in graph.edge_data.get(name, {}).items():
            assert_array_equal(remote.edges[triple].data[feature][torch.arange(len(ids))], values[ids])


def check_ends(ends, per_type_edges, name, graph, nodes, edges):
    for found, given, node_type in zip(ends, graph.edges[name], name.split(":")[::2], strict=True):
        assert_array_equal(nodes[node_type][found.numpy()], given[edges[name][per_type_edges.numpy()]])


def check_find_edges(remote, graph, nodes, edges):
    for name, ids in edges.items():
        if len(ids):
            asked = torch.randperm(len(ids))
            check_ends(remote.find_edges(asked, tuple(name.split(":"))), asked, name, graph, nodes, edges)


def check_sample(sample, fanouts, graph, nodes, edges):
    """Sampled edges are real and distinct, and each node gets its fan-out of each type, or all that it has."""
    for name, fanout in fanouts.items():
        triple = None if graph.homogeneous else tuple(name.split(":"))
        destination_ids = nodes[name.split(":")[2]]
        ends = sample.edges(etype=triple)
        degrees = np.bincount(graph.edges[name][1], minlength=len(destination_ids))[destination_ids]
        expected = degrees if fanout < 0 else np.minimum(degrees, fanout)
        assert_array_equal(np.bincount(ends[1].numpy(), minlength=len(degrees)), expected)
        if len(ends[0]):
            ids = sample.edata[dgl.EID] if triple is None else sample.edges[triple].data[dgl.EID]
            assert len(ids.unique()) == len(ids)
            check_ends(ends, ids, name, graph, nodes, edges)
