import shutil
import sys
from collections import Counter

import numpy as np
import pytest

import halocut
from halocut import explaining
from tests.explore.conftest import ring
from tests.reference import Toy
from tests.toys import partition_toy


def owner(toy, node):
    return toy.owners[node[0]][node[1]]


def test_traffic_counts_halo_nodes_and_cut_edges_by_pair(toy, graph, edges):
    cut = [(owner(toy, d), owner(toy, s), s) for s, d in edges if owner(toy, s) != owner(toy, d)]
    frame = graph.stats.traffic().set_index(["part", "owner"])
    assert frame["cut_edges"].to_dict() == Counter(each[:2] for each in cut)
    assert frame["halo_nodes"].to_dict() == Counter(each[:2] for each in set(cut))
    assert graph.stats.parts()["halo_nodes"].to_dict() == Counter(each[0] for each in set(cut))


@pytest.mark.parametrize("part", [None, 1])
def test_degrees_fall_into_the_bins_that_the_frame_names(toy, graph, edges, part):
    degrees = Counter(destination for _, destination in edges)
    nodes = [(name, n) for name, count in toy.nodes.items() for n in range(count)]
    found = [degrees[node] for node in nodes if part in (None, owner(toy, node))]
    frame = graph.stats.degrees(part)
    assert frame["nodes"].tolist() == [sum(low <= each <= high for each in found) for low, high, _ in frame.values]
    assert frame["nodes"].sum() == len(found)


def test_types_features_and_balance(toy, graph, edges):
    assert graph.stats.node_types()["item"].to_dict() == Counter(toy.owners["item"])
    assert graph.stats.edge_types().sum().to_dict() == {name: len(pairs) for name, pairs in toy.edges.items()}
    assert graph.stats.balance()["edges"].to_dict() == Counter(owner(toy, destination) for _, destination in edges)
    assert graph.stats.features().set_index("feature")["bytes"].to_dict() == {
        "feat": 480,
        "train_mask": 40,
        "time": 150,
    }


def test_statistics_and_plots_read_no_part(graph, tmp_path):
    shutil.copytree(graph.location.url, tmp_path / "bare", ignore=shutil.ignore_patterns("part-*"))
    bare = halocut.open(tmp_path / "bare")
    with pytest.raises(halocut.DamagedError):
        np.asarray(bare.part(0).indices)
    for name in ("parts", "balance", "traffic", "degrees", "node_types", "edge_types", "features"):
        assert getattr(bare.stats, name)().equals(getattr(graph.stats, name)())
    for name in ("balance", "halo", "cut", "traffic", "degrees"):
        assert getattr(bare.plot, name)() == getattr(graph.plot, name)()
    assert bare._repr_html_() == graph._repr_html_()
    assert bare.part(0)._repr_html_() == graph.part(0)._repr_html_()
    assert bare.estimate_batch([3], sample=False) == graph.estimate_batch([3], sample=False)


def test_without_pandas_the_message_names_the_extra(graph, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="`notebook` extra"):
        graph.stats.parts()


@pytest.mark.parametrize("hops", [1, 2])
def test_a_ring_shows_owned_and_halo_nodes_apart(tmp_path, hops):
    graph = partition_toy(ring(), tmp_path, halo_hops=hops)
    assert graph.stats.parts()[["owned_nodes", "halo_nodes"]].values.tolist() == [[4, hops]] * 3
    assert f"part 2: 4 owned, {hops} HALO" in graph.plot.halo().svg
    assert sum(np.sum(graph.part(number).node_feature("n", "mask")) for number in range(3)) == 12


def test_in_a_complete_graph_all_other_nodes_are_halo(tmp_path):
    pairs = [(s, d) for s in range(20) for d in range(20) if s != d]
    graph = partition_toy(Toy({"n": 20}, {"n:e:n": pairs}, {"n": [n % 4 for n in range(20)]}, 4), tmp_path)
    assert graph.stats.parts()[["owned_nodes", "halo_nodes"]].values.tolist() == [[5, 15]] * 4
    assert "3.00 HALO nodes for each owned node" in graph.plot.halo().svg


@pytest.mark.parametrize("options", [{}, {"halo_hops": 2, "halo_out_edges": True}])
def test_explain_finds_every_node_in_every_part_that_holds_it(toy, edges, tmp_path, monkeypatch, options):
    monkeypatch.setattr(explaining, "BATCH_ROWS", 4)
    graph = partition_toy(toy, tmp_path, **options)
    held = [graph.part(number).node_ids.tolist() for number in range(toy.parts)]
    for node in ((name, n) for name, count in toy.nodes.items() for n in range(count)):
        found = graph.explain(node[1], node[0])
        assert (found.node_type, found.original_id, found.input_id, found.owner) == (*node, node[1], owner(toy, node))
        assert found.in_degree == sum(destination == node for _, destination in edges)
        assert graph.nodes.from_per_type(found.per_type_id, node[0]) == found.global_id
        places = {part: ids.index(found.global_id) for part, ids in enumerate(held) if found.global_id in ids}
        assert {found.owner: found.local_id, **{each.part: each.local_id for each in found.halo}} == places
        first_layer = {owner(toy, d) for s, d in edges if s == node} - {found.owner}
        assert {each.part for each in found.halo if each.layer == 1} == first_layer


def test_explain_names_the_layer(tmp_path):
    graph = partition_toy(ring(), tmp_path, halo_hops=2, halo_out_edges=True)
    roles = {node: [(each.part, each.role) for each in graph.explain(node).halo] for node in range(4)}
    assert roles == {0: [(2, "HALO, out-neighbours")], 1: [], 2: [(1, "HALO, 2 hops")], 3: [(1, "HALO, 1 hop")]}
    assert graph.explain(global_id=3) == graph.explain(3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "takes one node"),
        ({"original_id": 1, "global_id": 1}, "takes one node"),
        ({"global_id": [1, 2]}, "takes one node"),
        ({"original_id": 1}, "3 node types"),
        ({"original_id": 40, "node_type": "user"}, "no 'user' node 40"),
        ({"global_id": -1}, "no global node ID -1"),
    ],
)
def test_explain_refuses(graph, arguments, message):
    with pytest.raises(halocut.InputError, match=message):
        graph.explain(**arguments)
