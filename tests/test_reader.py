"""``halocut.open``: lazy arrays, the partition book, and the stored format."""

import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import halocut
from halocut.storage.location import Location
from halocut.storage.rows import InMemory, Rows
from tests import reference
from tests.toys import partition_finely, partition_toy, random_toy, write_toy

TOY = random_toy(parts=4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    partition_finely(write_toy(TOY, folder / "in"), folder / "out", assignment=folder / "in" / "assignment")
    return folder


@pytest.fixture
def graph(folder):
    return halocut.open(folder / "out")


VALUES = np.arange(60).reshape(10, 3, 2)
LAZY = Rows(VALUES.dtype, (3, 2), [InMemory(VALUES[:3]), InMemory(VALUES[3:3]), InMemory(VALUES[3:])])


@given(
    arrays.basic_indices(VALUES.shape, allow_newaxis=True)
    | arrays.integer_array_indices(VALUES.shape)
    | arrays.arrays(bool, 10)
    | st.lists(st.integers(-10, 9))
)
def test_lazy_arrays_index_like_numpy(key):
    assert np.shape(LAZY[key]) == np.shape(VALUES[key]) and np.array_equal(LAZY[key], VALUES[key])


@pytest.mark.parametrize("key", [10, -11, [0, 10], np.zeros(3, bool), np.array([2**63], np.uint64)])
def test_an_index_outside_is_refused(key):
    with pytest.raises(IndexError):
        LAZY[key]


def test_ranges_are_contiguous_by_part_then_type(graph):
    for ranges, total in ((graph.node_map, graph.num_nodes), (graph.edge_map, graph.num_edges)):
        flat = np.stack(list(ranges.values()), axis=1).reshape(-1, 2)
        assert flat[0, 0] == 0 and flat[-1, 1] == total and np.array_equal(flat[1:, 0], flat[:-1, 1])
    assert graph.node_types == ["user", "item", "Brand"] and graph.edge_types == list(TOY.edges)
    assert (np.diff(graph.node_map["Brand"]) == 0).any()


def test_the_book_translates_every_kind_of_node_id(graph):
    for type_id, (name, owners) in enumerate(TOY.owners.items()):
        originals = np.arange(len(owners))
        ids = graph.nodes.from_original(originals, name)
        assert graph.nodes.owner(ids).tolist() == owners and (graph.nodes.type_of(ids) == type_id).all()
        assert np.array_equal(graph.nodes.to_original(ids), originals)
        types, per_type = graph.nodes.to_per_type(ids)
        assert (types == type_id).all() and np.array_equal(per_type, np.argsort(np.argsort(ids)))
        assert np.array_equal(graph.nodes.from_per_type(per_type, name), ids)
        assert np.array_equal(graph.nodes.original_ids(name)[per_type], originals)
    assert graph.nodes.to_original(graph.nodes.from_original(7, "item")) == 7


def test_the_book_translates_edge_ids(graph):
    for name, pairs in TOY.edges.items():
        ids = graph.edges.from_original(np.arange(len(pairs)), name)
        assert graph.edges.owner(ids).tolist() == [TOY.owners[name.split(":")[2]][to] for _, to in pairs]
        assert graph.edges.to_original(ids).tolist() == list(range(len(pairs)))


def test_one_call_puts_results_back_in_input_order(graph):
    expected = TOY.node_data["user"]["feat"]
    by_part = [np.asarray(graph.part(p).node_feature("user", "feat")) for p in range(4)]
    for values in (by_part, np.concatenate(by_part), graph.nodes.feature("feat", "user")):
        assert reference.described(graph.to_input_order(values, "user")) == reference.described(expected)
    times = graph.edges.to_input_order(graph.edges.feature("time", "user:likes:item"), ("user", "likes", "item"))
    assert np.array_equal(times, TOY.edge_data["user:likes:item"]["time"])


@pytest.mark.parametrize("name", [0, np.array(0), ["user", "likes", "item"]])
def test_a_type_is_named_by_any_integer_or_its_three_names(graph, name):
    assert graph.edges.count(name) == len(TOY.edges["user:likes:item"])


def user_rows(graph, widths=(2, 2, 2, 2)):
    return [np.zeros((len(graph.nodes.owned_by(part, "user")), width)) for part, width in enumerate(widths)]


def test_results_can_be_reordered_in_place(graph):
    values = np.array(graph.nodes.input_ids("user"))
    by_part = np.split(values, [graph.nodes.owned_by(part, "user").start for part in (1, 2, 3)])
    assert graph.nodes.to_input_order(by_part, "user", out=values).tolist() == list(range(40))


@pytest.mark.parametrize("dtype", [object, ">i8", "u1", "u8"])
def test_ids_may_have_any_integer_dtype(graph, dtype):
    for book, name in ((graph.nodes, "user"), (graph.edges, "user:likes:item")):
        ids = book.from_original(np.array([7, 2], dtype), name)
        assert book.to_original(ids.astype(dtype)).tolist() == [7, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda graph: graph.part(4), "no part 4"),
        (lambda graph: graph.part(-1), "no part -1"),
        (lambda graph: graph.nodes.owner([-1]), "no global node ID -1"),
        (lambda graph: graph.nodes.owner(1.5), "whole number"),
        (lambda graph: graph.nodes.from_original(40, "user"), "40"),
        (lambda graph: graph.edges.from_original(150, "user:likes:item"), "original ID 150"),
        (lambda graph: graph.nodes.original_ids(), "3 node types"),
        (lambda graph: graph.part(0).node_feature("usr", "feat"), "Choose from 'user'"),
        (lambda graph: graph.part(0).node_feature("user", "fet"), "Choose from 'feat'"),
        (lambda graph: graph.to_input_order(np.zeros(39), "user"), "39 rows"),
        (lambda graph: graph.nodes.count(np.array([0, 1])), "no node type"),
        (lambda graph: graph.nodes.owner([1, None]), "but None was"),
        (lambda graph: graph.nodes.owner({1, 2}), "array or list"),
        (lambda graph: graph.nodes.owner(2**70), f"no global node ID {2**70}"),
        (lambda graph: graph.edges.from_original([2, 1.5], "user:likes:item"), "but 1.5 was"),
        (lambda graph: graph.edges.from_original(np.array([True]), "user:likes:item"), "but True was"),
        (lambda graph: graph.to_input_order(iter([]), "user"), "a list of each part's"),
        (lambda graph: graph.to_input_order(user_rows(graph)[:3], "user"), "A list of 3 .* 4 parts"),
        (lambda graph: graph.to_input_order([*user_rows(graph)[:3], np.zeros((41, 2))], "user"), "41 rows .* part 3"),
        (lambda graph: graph.to_input_order(user_rows(graph, (2, 2, 1, 2)), "user"), "one shape"),
        (lambda graph: graph.nodes.to_input_order(np.zeros(40), "user", out=np.zeros(41)), r"float64 in \(40,\)"),
        (lambda graph: graph.nodes.to_input_order(np.zeros(40), "user", out=np.zeros(40, int)), "out holds int64"),
    ],
)
def test_wrong_requests_say_what_is_wrong(graph, call, message):
    with pytest.raises(halocut.InputError, match=message):
        call(graph)


@pytest.mark.parametrize("edges", [{"n:r:n": 80}, {"n:r:n": 40, "n:s:n": 30}])
def test_forward_and_reverse_edges_map_to_each_other(tmp_path, edges):
    graph = partition_toy(random_toy(0, {"n": 9}, edges), tmp_path, undirected=True)
    ends = np.empty((graph.num_edges, 2), np.int64)
    for part in map(graph.part, range(3)):
        ids = np.asarray(part.node_ids)
        ends[part.edge_ids] = np.stack([ids[part.indices], np.repeat(ids, np.diff(part.indptr))], axis=1)
    every = np.arange(graph.num_edges)
    other = graph.edges.reverse(every)
    assert np.array_equal(ends[other], ends[:, ::-1]) and np.array_equal(other[other], every)
    assert np.array_equal(graph.edges.to_original(other), graph.edges.to_original(every))
    forward = graph.edges.to_per_type(graph.edges.from_original(np.arange(40), "n:r:n"))[1]
    assert not graph.edges.is_reverse("n:r:n")[forward].any()


def test_zarr_reads_every_array(folder, graph):
    root = zarr.open_group(folder / "out", mode="r")[graph.manifest.generation]
    for part in map(graph.part, range(4)):
        found = dict(root[part.folder.name].arrays())
        assert found.keys() == part.record.arrays.keys()
        for name, array in found.items():
            assert reference.described(array[...]) == reference.described(part.record.arrays[name].rows())
    assert np.array_equal(root["global_node_ids"][:40], graph.global_node_ids("user"))


def test_the_manifest_and_one_folder_load_a_part_anywhere(folder, graph, tmp_path):
    manifest = json.loads((folder / "out" / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest, sort_keys=True, indent=1))
    shutil.copytree(graph.part(2).folder.url, tmp_path / graph.manifest.generation / "part-2")
    moved = halocut.open(tmp_path)
    assert moved.node_types == graph.node_types
    for read in (lambda p: p.indices, lambda p: p.node_ids, lambda p: p.edge_ids, lambda p: p.node_feature(0, "feat")):
        assert np.array_equal(read(moved.part(2)), read(graph.part(2)))
    assert not any(str(folder) in path.read_text() for path in (folder / "out").rglob("*.json"))


def test_only_the_chunks_asked_for_are_read(folder, graph, tmp_path):
    copy = shutil.copytree(folder / "out", tmp_path / "out")
    for chunk in copy.rglob("c.*"):
        if not chunk.match("part-1/nodes-0-feature-0/c.0.0.0"):
            chunk.unlink()
    feature, whole = halocut.open(copy).part(1).node_feature("user", "feat"), graph.part(1).node_feature("user", "feat")
    assert np.array_equal(feature[[1, 0, 1]], whole[[1, 0, 1]]) and np.array_equal(feature[:2], whole[:2])
    with pytest.raises(halocut.DamagedError, match="is missing"):
        feature[-1]


def test_an_edited_or_newer_manifest_is_refused(folder, tmp_path, monkeypatch):
    copy = shutil.copytree(folder / "out", tmp_path / "out")
    manifest = halocut.open(copy).manifest
    (copy / "manifest.json").write_text((copy / "manifest.json").read_text().replace("float16", "float32"))
    with pytest.raises(halocut.DamagedError, match=r"manifest\.json"):
        halocut.open(copy)
    with monkeypatch.context() as later:
        later.setattr("halocut.storage.manifest.FORMAT_VERSION", 2)
        manifest.write(Location.of(copy))
    with pytest.raises(halocut.InputError, match="Upgrade halocut"):
        halocut.open(copy)


def test_the_numbering_fingerprint_follows_the_numbering_alone(folder, graph, tmp_path):
    other = random_toy(parts=4)
    other.node_data = {}
    assert partition_toy(other, tmp_path / "same").numbering == partition_toy(TOY, tmp_path / "toy").numbering
    owners = other.owners["user"]
    first = next(row for row, part in enumerate(owners) if part != owners[0])
    owners[0], owners[first] = owners[first], owners[0]
    assert partition_toy(other, tmp_path / "other").numbering != halocut.open(tmp_path / "toy" / "out").numbering


def test_lazy_arrays_can_be_sent_to_other_processes(graph):
    for rows in (graph.part(0).node_ids, graph.part(0).edge_ids, graph.nodes.feature("feat", "user")):
        assert np.array_equal(pickle.loads(pickle.dumps(rows)), rows)


def test_reading_loads_no_heavy_library(folder):
    script = (
        "import sys, numpy, halocut; part = halocut.open(sys.argv[1]).part(0); numpy.asarray(part.indices);"
        "print(sorted({'numba', 'dask', 'distributed', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, folder / "out"], text=True).strip() == "[]"
