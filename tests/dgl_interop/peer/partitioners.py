"""Runs DGL's two partitioners, and compares halocut's output with theirs."""

import inspect
import os
import signal
import subprocess
import sys
from pathlib import Path

import dgl
import numpy as np
import torch

import halocut
from tests.exports.checking import check_parts
from tests.exports.graphs import Input

from .loading import check_equal, load, share
from .servers import free_port


def as_dgl_graph(graph):
    edges = {tuple(name.split(":")): tuple(map(torch.from_numpy, ends)) for name, ends in graph.edges.items()}
    result = dgl.heterograph(edges, graph.nodes)
    for name, features in graph.node_data.items():
        result.nodes[name].data.update({key: torch.from_numpy(values) for key, values in features.items()})
    for name, features in graph.edge_data.items():
        data = result.edges[tuple(name.split(":"))].data
        data.update({key: torch.from_numpy(values) for key, values in features.items()})
    return result


def visible_files(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("[!.]*"))


def compare_with_pipeline(tools, source, ours, theirs, parts, forms):
    graph = Input.read(source)
    command = [sys.executable, f"{tools}/distpartitioning/data_proc_pipeline.py", "--world-size", "2"]
    command += ["--input-dir", source, "--partitions-dir", f"{source}/assignment", "--output", theirs]
    command += ["--graph-name", graph.name, "--schema", "metadata.json", "--num-parts", str(parts)]
    command += ["--save-orig-nids", "--save-orig-eids", "--graph-formats", forms, "--process-group-timeout", "60"]
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
    ranks = [subprocess.Popen(command, env=os.environ | group | {"RANK": str(rank)}) for rank in (0, 1)]
    # A rank that has written everything sometimes aborts while its threads shut down.
    assert {rank.wait() for rank in ranks} <= {0, -signal.SIGABRT}
    assert visible_files(ours) == visible_files(theirs)
    config, their_parts = load(f"{theirs}/metadata.json")
    config["part_method"] = "random"  # the pipeline says "metis" whatever it was given
    check_equal(load(f"{ours}/metadata.json"), (config, their_parts), graph)


def compare_with_partition_graph(source, folder, parts, **options):
    """DGL's function is given the assignment that halocut's chose."""
    graph = Input.read(source)
    g, options = as_dgl_graph(graph), options | {"part_method": "random", "return_mapping": True}
    mappings = halocut.partition_graph(g, graph.name, parts, f"{folder}/ours", **options)
    ours = load(f"{folder}/ours/{graph.name}.json", mappings=mappings)
    owners = {name: np.empty(count, np.int64) for name, count in graph.nodes.items()}
    for number in range(parts):
        for name, ids in share(mappings[0], ours[0]["node_map"], number).items():
            owners[name][ids] = number
    chosen = torch.from_numpy(np.concatenate([owners[name] for name in g.ntypes]))
    dgl.distributed.partition.random_choice = lambda *_: chosen
    del os.environ["DGL_DIST_DEBUG"]  # under which DGL would write more attributes
    expected = dgl.distributed.partition_graph(g, graph.name, parts, f"{folder}/theirs", **options)
    assert list(map(outline, mappings)) == list(map(outline, expected))
    assert visible_files(f"{folder}/ours") == visible_files(f"{folder}/theirs")
    for graphbolt in {False, options.get("use_graphbolt", False)}:
        ours = load(f"{folder}/ours/{graph.name}.json", graphbolt, mappings)
        check_equal(ours, load(f"{folder}/theirs/{graph.name}.json", graphbolt, expected), graph)


def outline(mapping):
    if isinstance(mapping, dict):
        return [(key, outline(ids)) for key, ids in mapping.items()]
    return type(mapping), mapping.dtype, mapping.shape


def signatures():
    functions = (halocut.partition_graph, dgl.distributed.partition_graph)
    return [[(p.name, repr(p.default)) for p in inspect.signature(f).parameters.values()] for f in functions]


def partition_by_metis(source, out, parts, balance_by=None, **options):
    """Checks the parts. Returns each part's owned node features, and its number of owned edges."""
    graph = Input.read(source)
    g = as_dgl_graph(graph)
    if balance_by:
        options["balance_ntypes"] = g.ndata[balance_by]
    before = str(g.ndata), str(g.edata)
    mappings = halocut.partition_graph(g, graph.name, parts, out, return_mapping=True, **options)
    again = halocut.partition_graph(g, graph.name, parts, out, return_mapping=True, **options)
    assert str(again) == str(mappings) and (str(g.ndata), str(g.edata)) == before
    config, loaded = load(f"{out}/{graph.name}.json", mappings=mappings)
    found = [{name: values.tolist() for name, values in part.node_features.items()} for part in loaded]
    if options.get("num_trainers_per_machine", 1) > 1:
        for part in loaded:
            of_nodes = np.concatenate([part.node_features.pop(f"{name}/trainer_id") for name in config["ntypes"]])
            of_edges = np.concatenate([part.edge_features.pop(f"{name}/trainer_id") for name in config["etypes"]])
            assert of_nodes.dtype == of_edges.dtype == np.int64
            assert np.array_equal(of_edges, of_nodes[part.destinations[part.edge_data["inner_edge"] == 1]])
    check_parts(config, loaded, graph)
    return found, [int(part.edge_data["inner_edge"].sum()) for part in loaded]


def partition_odd_tensors(out):
    """Returns the dtype of each node feature."""
    g = dgl.graph(([0, 1, 2], [1, 2, 0]), idtype=torch.int32).formats("csc")
    g.ndata["half"] = torch.tensor([1.5, -3e38, 2**-100], dtype=torch.bfloat16)
    g.ndata["learnt"] = torch.ones(2, 3, requires_grad=True).T * 2
    g.ndata[dgl.NID] = torch.arange(3)
    assert halocut.partition_graph(g, "odd", 1, out) is None
    features = dgl.distributed.load_partition(f"{out}/odd.json", 0)[1]
    assert torch.equal(features["_N/half"], g.ndata["half"].float())
    assert torch.equal(features["_N/learnt"], g.ndata["learnt"])
    return {name: str(values.dtype) for name, values in features.items()}
