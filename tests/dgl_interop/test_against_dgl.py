import numpy as np
import pytest

import halocut
from tests.exports import graphs


@pytest.mark.parametrize(("make", "parts", "forms"), [(graphs.named, 2, "coo"), (graphs.heterogeneous, 4, "csc")])
def test_dispatch_writes_what_the_pipeline_writes(in_dgl, dgl_tools, tmp_path, make, parts, forms):
    source = make().write(tmp_path / "in", parts=parts)
    options = {"save_orig_nids": True, "save_orig_eids": True, "graph_formats": forms}
    halocut.dispatch(source, source / "assignment", tmp_path / "ours", **options)
    folders = (source, tmp_path / "ours", tmp_path / "theirs")
    in_dgl("partitioners.compare_with_pipeline", dgl_tools, *folders, parts, forms)


def test_partition_graph_has_the_signature_of_dgls(in_dgl):
    ours, theirs = in_dgl("partitioners.signatures")
    assert ours == theirs


def sparse_homogeneous():
    """Few enough edges that every further hop adds some."""
    return graphs.homogeneous(edges=260)


@pytest.mark.parametrize("make", [sparse_homogeneous, graphs.heterogeneous])
@pytest.mark.parametrize("hops", [1, 2, 3])
def test_partition_graph_writes_what_dgls_writes(in_dgl, tmp_path, make, hops):
    source = make().write(tmp_path / "in")
    in_dgl("partitioners.compare_with_partition_graph", source, tmp_path, 4, num_hops=hops)


@pytest.mark.parametrize("make", [graphs.named, graphs.heterogeneous])
def test_partition_graph_writes_graphbolt_as_dgls_does(in_dgl, tmp_path, make):
    options = {"use_graphbolt": True, "store_inner_node": True, "store_inner_edge": True}
    options["graph_formats"] = ["coo", "csc"]
    in_dgl("partitioners.compare_with_partition_graph", make().write(tmp_path / "in"), tmp_path, 2, **options)


@pytest.mark.parametrize("make", [graphs.homogeneous, graphs.heterogeneous])
def test_partition_graph_with_one_part(in_dgl, tmp_path, make):
    in_dgl("partitioners.compare_with_partition_graph", make().write(tmp_path / "in"), tmp_path, 1)


def lopsided():
    """Two communities of 200 nodes. The first has three quarters of the edges, and all of class 1."""
    random = np.random.default_rng(0)
    ends = np.concatenate([random.integers(0, 200, (2, 3000)), random.integers(200, 400, (2, 1000))], axis=1)
    return graphs.Input("two", {"_N": 400}, {"_N:_E:_N": tuple(ends)}, {"_N": {"class": np.arange(400) < 100}})


def test_partition_graph_balances_what_it_is_asked_to(in_dgl, tmp_path):
    source = lopsided().write(tmp_path / "in")
    features, edges = in_dgl("partitioners.partition_by_metis", source, tmp_path / "plain", 2)
    assert sorted(edges) == [1000, 3000] and sorted(sum(part["_N/class"]) for part in features) == [0, 100]
    options = {"balance_by": "class", "balance_edges": True, "objtype": "vol"}
    features, edges = in_dgl("partitioners.partition_by_metis", source, tmp_path / "balanced", 2, **options)
    assert max(edges) <= 2000 * 1.03
    for part in features:
        assert (np.bincount(part["_N/class"]) <= np.ceil(np.array([150, 50]) * 1.03)).all()


@pytest.mark.parametrize(("make", "parts"), [(graphs.homogeneous, 1), (graphs.heterogeneous, 2)])
def test_partition_graph_splits_parts_among_trainers(in_dgl, tmp_path, make, parts):
    graph, options = make(), {"balance_by": "mask", "num_trainers_per_machine": 3}
    source = graph.write(tmp_path / "in")
    features, _ = in_dgl("partitioners.partition_by_metis", source, tmp_path / "out", parts, **options)
    for number, part in enumerate(features):
        trainers = {trainer for name in graph.nodes for trainer in part[f"{name}/trainer_id"]}
        assert trainers == set(range(3 * number, 3 * number + 3))


def test_partition_graph_takes_any_tensor(in_dgl, tmp_path):
    dtypes = in_dgl("partitioners.partition_odd_tensors", tmp_path / "out")
    assert dtypes == {"_N/half": "torch.float32", "_N/learnt": "torch.float32"}
