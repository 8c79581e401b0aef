"""Cutting a store again gives what cutting its input afresh gives."""

from dataclasses import replace

import numpy as np
import pytest
from distributed import Client

import halocut
from halocut import DamagedError, InputError
from halocut.storage.rows import Rows
from halocut.storage.schema import DenseGraph, EdgeSet, Feature, NodeSet, Split, TextIds
from tests.toys import partition_finely


def rich_graph(typed):
    random = np.random.default_rng(1)

    def edges(name, source, destination, count):
        ends = (Rows.of(random.integers(0, nodes[end].count, count)) for end in (source, destination))
        features = (
            Feature("time", Rows.of(random.integers(0, 9, count).astype(np.int8))),
            Feature("kind", Rows.of(random.integers(0, 2, count)), ("cheap", "dear")),
        )
        return EdgeSet(name, source, destination, *ends, features)

    names = [b"", *(f"ü{'x' * (number % 7)}{number:03}".encode() for number in random.permutation(69))]
    text = TextIds(Rows.of(np.cumsum([0, *map(len, names)])), Rows.of(np.frombuffer(b"".join(names), np.uint8)))
    features = (
        Feature("x", Rows.of(random.random((70, 3, 2)).astype(np.float16))),
        Feature("nothing", Rows.of(np.zeros((70, 0), np.float32))),
    )
    nodes = [NodeSet("user", 70, features, text)]
    sets = [edges("user:follows:user", 0, 0, 300)]
    if typed:
        huge = Rows.of(np.uint64(2**63) + random.permutation(20).astype(np.uint64))
        nodes += [NodeSet("item", 20, (), huge), NodeSet("none", 0), NodeSet("shop", 2)]
        sets += [edges("user:buys:item", 0, 1, 90), edges("item:in:shop", 1, 3, 0), edges("shop:has:item", 3, 1, 30)]
    held_out = (Split("valid", (edges("user:follows:user", 0, 0, 40),)),)
    return DenseGraph("rich", tuple(nodes), tuple(sets), held_out)


def content(graph):
    """The manifest holds the digest of each part's record, which holds those of all its arrays."""
    return replace(graph.manifest, generation="", job="")


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("options", [{}, {"undirected": True, "sort_edges_by": "time", "halo_hops": 2}])
def test_equals_cutting_afresh(typed, options, tmp_path):
    source = rich_graph(typed)
    halocut.partition(source, tmp_path / "first", 4, method="random", progress=False, **options)
    again, afresh = (
        partition_finely(each, tmp_path / name, 1 << 13, 1 << 8, 256, parts=3, method="random", seed=5, **options)
        for each, name in [(tmp_path / "first", "again"), (source, "afresh")]
    )
    assert content(again) == content(afresh)


def test_reverse_edges_stay_marked_and_the_time_order_is_not_inherited(tmp_path):
    options = {"method": "range", "progress": False}
    first = halocut.partition(rich_graph(False), tmp_path / "a", 80, undirected=True, sort_edges_by="time", **options)
    assert "made with --sort-edges-by time" in repr(halocut.plan(first, tmp_path / "b", 2, **options))
    again = halocut.partition(first, tmp_path / "b", 2, **options)
    afresh = halocut.partition(rich_graph(False), tmp_path / "c", 2, undirected=True, **options)
    assert content(again) == content(afresh)
    halocut.verify(tmp_path / "b", input=tmp_path / "a", progress=False)


def test_in_place_on_a_cluster(cluster, tmp_path):
    out, options = tmp_path / "out", {"method": "random", "progress": False}
    halocut.partition(rich_graph(True), out, 2, **options)
    with pytest.raises(InputError, match="--overwrite"):
        halocut.partition(out, out, 3, **options)
    with Client(cluster):
        again = halocut.partition(out, out, 3, overwrite=True, **options)
    assert content(again) == content(halocut.partition(rich_graph(True), tmp_path / "afresh", 3, **options))
    assert len(list(out.glob("g-*"))) == 1


def test_from_a_url(tmp_path):
    options = {"method": "random", "progress": False}
    first = halocut.partition(rich_graph(True), f"memory://{tmp_path.name}", 2, **options)
    assert content(halocut.partition(f"memory://{tmp_path.name}", tmp_path / "out", 2, **options)) == content(first)


def test_a_damaged_store_is_left_as_it_is(tmp_path):
    halocut.partition(rich_graph(False), tmp_path, 2, method="random", progress=False)
    (chunk,) = tmp_path.glob("g-*/part-1/indices/c.0")
    chunk.write_bytes(bytes(chunk.stat().st_size))
    with pytest.raises(DamagedError, match="part-1/indices"):
        halocut.partition(tmp_path, tmp_path, 3, method="random", progress=False, overwrite=True)
    assert halocut.open(tmp_path).num_parts == 2


def test_old_trainers_are_dropped(tmp_path):
    first = halocut.partition(rich_graph(False), tmp_path / "a", 2, trainers_per_part=2, progress=False)
    assert "trainer_id" in first.node_features["user"]
    again = halocut.partition(first, tmp_path / "b", 3, method="random", progress=False)
    assert again.node_features == {"user": ["x", "nothing"]}
    assert "trainer_id" in again.manifest.notes[0]
