"""Graphs of the kinds that have broken other partitioners."""

import json

import numpy as np
import pytest

import halocut
from halocut.storage.rows import Rows, index_dtype
from halocut.tasks.bitmaps import Bitmap
from tests import reference
from tests.reference import Toy
from tests.toys import partition_toy, random_toy, write_toy

RING = [(node, (node + 1) % 12) for node in range(12)]
BITS = {
    "half": np.array([[np.nan, np.inf, -0.0, 6e-8] * 2] * 10, np.float16),
    "signalling": np.arange(0x7FA00001, 0x7FA0000B, dtype=np.uint32).view(np.float32),
    "tiny": np.arange(-5, 5, dtype=np.int8),
    "flag": np.arange(10) % 3 == 0,
    "large": 2**53 + 1 + np.arange(10),
    "cube": np.arange(60, dtype=np.float32).reshape(10, 2, 3),
}
CASES = {
    "self-loops and parallel edges": Toy(
        {"n": 6},
        {"n:r:n": [(0, 0), (0, 0), (1, 2), (1, 2), (1, 2), (2, 1), (4, 5)]},
        {"n": [0, 1, 0, 1, 0, 1]},
        2,
        edge_data={"n:r:n": {"tag": np.arange(7)}},
    ),
    "a part of isolated nodes": Toy(
        {"n": 10}, {"n:r:n": [(0, 6), (6, 3)]}, {"n": [0] * 7 + [1] * 3}, 2, {"n": {"x": np.ones((10, 4), "f4")}}
    ),
    "a type absent from some parts": random_toy(0, {"user": 100, "country": 2}, {"user:in:country": 1}, parts=4),
    "an edge type without edges": random_toy(0, {"n": 5}, {"n:r1:n": 5, "n:r2:n": 0}, parts=2),
    "a node type without nodes": Toy({"a": 0, "b": 2}, {"b:r:b": [(0, 1)], "a:r:b": []}, {"a": [], "b": [1, 0]}, 2),
    "an empty last part": Toy(
        {"n": 8},
        {"n:r:n": [(0, 7)]},
        {"n": [0] * 4 + [1] * 4},
        3,
        {"n": {"x": np.ones((8, 16), "f2"), "m": np.ones(8, bool)}},
    ),
    "a shared relation name": random_toy(0, {"a": 4, "b": 3}, {"a:likes:a": 4, "a:likes:b": 3}, parts=2),
    "one part": random_toy(parts=1),
    "more parts than nodes": random_toy(0, {"a": 3, "b": 4}, {"a:r:b": 4}, parts=8),
    "awkward bits": Toy({"n": 10}, {"n:r:n": [*RING[:9], (9, 0)]}, {"n": [1, 0] * 5}, 2, {"n": BITS}, {"n:r:n": BITS}),
}


@pytest.mark.parametrize("name", CASES)
def test_the_parts_equal_the_reference(tmp_path, name):
    graph = partition_toy(CASES[name], tmp_path)
    assert reference.contents(graph) == reference.partition(CASES[name])
    halocut.verify(graph, tmp_path / "in", progress=False)


def triples(graph):
    """Each (source, destination) in original IDs, by edge type and original edge ID."""
    found = {}
    for part in map(graph.part, range(graph.num_parts)):
        nodes = graph.nodes.to_original(part.node_ids)
        ends = zip(nodes[part.indices].tolist(), np.repeat(nodes, np.diff(part.indptr)).tolist(), strict=True)
        found.update(
            zip(
                zip(part.edge_types.tolist(), graph.edges.to_original(part.edge_ids).tolist(), strict=True),
                ends,
                strict=True,
            )
        )
    return found


@pytest.mark.parametrize(("files", "parts", "workers"), [(1, 8, 1), (37, 3, 2), (5, 4, 5)])
def test_every_edge_comes_back_whatever_the_files_parts_and_workers(tmp_path, files, parts, workers):
    toy = random_toy(0, {"n": 1000}, {"n:r:n": 20_000})
    source = write_toy(toy, tmp_path / "in", files)
    graph = halocut.partition(source, tmp_path / "out", parts, method="random", workers=workers, progress=False)
    assert triples(graph) == {(0, row): pair for row, pair in enumerate(toy.edges["n:r:n"])}


def test_narrow_ids_are_widened_before_offsets_are_added(tmp_path):
    toy = random_toy(0, {"a": 200, "b": 200}, {"b:r:b": 70_000})
    source = write_toy(toy, tmp_path / "in")
    for name in json.loads((source / "metadata.json").read_text())["edges"]["b:r:b"]["data"]:
        np.save(source / name, np.load(source / name).astype(np.uint8))
    graph = halocut.partition(source, tmp_path / "out", 1, method="range", progress=False)
    assert graph.part(0).indptr[-1] == 70_000
    assert triples(graph) == {(0, row): pair for row, pair in enumerate(toy.edges["b:r:b"])}


@pytest.mark.parametrize("edge", [2**31 - 1, 2**31, 2**32])
def test_ids_and_offsets_stay_right_at_the_limits_of_32_bits(edge):
    assert np.iinfo(index_dtype(edge)).max >= edge
    rows = Rows.join(Rows.arange(0, edge), Rows.full(2, -1))
    assert rows[edge - 2 : edge + 1].tolist() == rows[[edge - 2, edge - 1, edge]].tolist() == [edge - 2, edge - 1, -1]
    ids = np.array([edge + 1, 3, edge - 1, edge, 8])
    halo = Bitmap(edge + 2)
    halo.add(ids[:4])
    local = np.empty_like(ids)
    halo.localise(ids, edge, (5, 10), local)
    assert local.tolist() == [edge + 3, edge, edge + 1, edge + 2, 3]


def test_edges_live_with_their_destination_unless_out_edges_are_kept(tmp_path):
    star = Toy({"n": 10}, {"n:r:n": [(0, leaf) for leaf in range(1, 10)]}, {"n": [0] + [1] * 9}, 2)
    assert partition_toy(star, tmp_path / "in-edges").part(0).num_edges == 0
    centre = partition_toy(star, tmp_path / "out-edges", halo_out_edges=True).part(0)
    assert centre.indices.tolist() == [0] * 9 and not np.asarray(centre.edge_is_owned).any()


@pytest.mark.parametrize("hops", [1, 2])
def test_halo_nodes_are_counted_apart_and_have_no_features(tmp_path, hops):
    ring = Toy({"n": 12}, {"n:r:n": RING}, {"n": [0] * 4 + [1] * 4 + [2] * 4}, 3, {"n": {"mask": np.ones(12, bool)}})
    graph = partition_toy(ring, tmp_path, halo_hops=hops)
    assert [(part.owned_nodes, part.halo_nodes) for part in halocut.inspect(graph).parts] == [(4, hops)] * 3
    assert np.sum(np.asarray(graph.nodes.feature("mask"))) == 12


def test_random_is_seeded_and_even_and_range_is_consecutive(tmp_path):
    source = write_toy(random_toy(0, {"a": 103, "b": 50}, {"a:r:b": 10}), tmp_path / "in")

    def owners(name, **options):
        graph = halocut.partition(source, tmp_path / name, 4, progress=False, **options)
        return graph.nodes.owner(graph.global_node_ids("a"))

    first = owners("first", method="random", seed=1)
    assert np.array_equal(first, owners("again", method="random", seed=1, workers=1))
    assert 0.5 < np.mean(first != owners("other", method="random", seed=2)) < 0.95
    assert sorted(np.bincount(first)) == [25, 26, 26, 26]
    ranged = owners("range", method="range")
    assert (np.diff(ranged) >= 0).all() and sorted(np.bincount(ranged)) == [25, 26, 26, 26]
