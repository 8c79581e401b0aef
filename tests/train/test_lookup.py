"""What training needs that takes no torch: feature look-up and the exchange plan."""

import os
import pickle
import shutil
import subprocess
import sys

import fsspec
import numpy as np
import pytest

import halocut
from halocut import lookup


def test_look_up_by_every_kind_of_id(any_graph):
    toy, graph = any_graph
    for book, data in (graph.nodes, toy.node_data), (graph.edges, toy.edge_data):
        for kind, features in data.items():
            for name, values in features.items():
                originals = np.random.default_rng(0).integers(0, len(values), (7, 5))
                global_ids = book.from_original(originals, kind)
                for found in (
                    book.look_up(name, originals, kind, by="original"),
                    book.look_up(name, global_ids),
                    book.look_up(name, book.to_per_type(global_ids)[1], kind, by="per-type"),
                ):
                    np.testing.assert_array_equal(found, values[originals], strict=True)
                np.testing.assert_array_equal(book.look_up(name, int(global_ids[0, 0])), values[originals[0, 0]])
                assert book.look_up(name, []).shape == (0, *values.shape[1:])


def test_look_up_by_text_id(timed):
    rows, graph = timed
    kept = [number for number, row in enumerate(rows) if row[2] < 80]
    assert graph.edges.look_up("time", kept, by="original").tolist() == [rows[number][2] for number in kept]


def test_look_up_refuses_wrong_ids(graphs):
    _, graph = graphs["typed"]
    user, item = graph.nodes.from_original(0, "user"), graph.nodes.from_original(0, "item")
    with pytest.raises(halocut.InputError, match=f"ID {item} is of type 'item', not 'user'"):
        graph.nodes.look_up("feat", [user, item])
    with pytest.raises(halocut.InputError, match="no global node ID -1"):
        graph.nodes.look_up("feat", [-1])
    with pytest.raises(halocut.InputError, match="no per-type ID of 'user' -1"):
        graph.nodes.look_up("feat", [-1], "user", by="per-type")
    with pytest.raises(halocut.InputError, match="no kind of ID 'local'"):
        graph.nodes.look_up("feat", [0], by="local")


@pytest.mark.parametrize("damage", [os.remove, lambda path: path.write_bytes(b""), "flip"])
def test_only_needed_chunks_are_read_and_those_are_checked(graphs, tmp_path, damage):
    toy, intact = graphs["plain"]
    shutil.copytree(intact.location.url, tmp_path / "copy")
    (chunk,) = (tmp_path / "copy").glob("g-*/part-0/nodes-0-feature-0/c.0.*")
    if damage == "flip":
        chunk.write_bytes(bytes([chunk.read_bytes()[0] ^ 1]) + chunk.read_bytes()[1:])
    else:
        damage(chunk)
    graph, others = halocut.open(tmp_path / "copy"), np.arange(6, 60)
    expected = toy.node_data["_N"]["feat"][graph.nodes.to_original(others)]
    np.testing.assert_array_equal(graph.nodes.look_up("feat", others), expected)
    for _ in range(2):
        with pytest.raises(halocut.DamagedError, match=chunk.name):
            graph.nodes.look_up("feat", [0])


def test_look_up_holds_no_files_and_few_maps(graphs, monkeypatch):
    psutil = pytest.importorskip("psutil")
    monkeypatch.setattr(lookup, "MAX_MAPS", 2)
    toy, graph = graphs["plain"][0], halocut.open(graphs["plain"][1].location.url)
    feature, ids, before = graph.nodes.feature("feat"), np.arange(60), psutil.Process().num_fds()
    expected = toy.node_data["_N"]["feat"][np.asarray(graph.nodes.input_ids())]
    for rows in feature, feature, pickle.loads(pickle.dumps(feature)):
        np.testing.assert_array_equal(rows[ids], expected)
    assert psutil.Process().num_fds() <= before
    assert len(graph.nodes.maps._maps) == 2


def test_look_up_at_a_url(graphs):
    toy, local = graphs["plain"]
    memory = fsspec.filesystem("memory")
    memory.put(local.location.url, "/look-up", recursive=True)
    try:
        found = halocut.open("memory://look-up").nodes.look_up("feat", [59, 3, 3, 17], by="original")
    finally:
        memory.rm("/look-up", recursive=True)
    np.testing.assert_array_equal(found, toy.node_data["_N"]["feat"][[59, 3, 3, 17]])


def test_halo_feature(graphs):
    toy, graph = graphs["typed-deep"]
    part = graph.part(0)
    halo = np.asarray(part.halo_node_ids)
    users = graph.nodes.to_original(halo[graph.nodes.type_of(halo) == 0])
    assert len(users)
    np.testing.assert_array_equal(part.halo_feature("user", "feat"), toy.node_data["user"]["feat"][users])


@pytest.mark.parametrize("layers", [None, 1])
def test_following_the_plans_fills_every_halo(any_graph, layers):
    _, graph = any_graph
    for node_type in [None, *graph.node_types]:
        parts, ids = [graph.part(number) for number in range(graph.num_parts)], []
        for part in parts:
            local = part.node_ids[: part.layer_offsets[layers + 1 if layers else -1]]
            wanted = node_type and graph.node_types.index(node_type)
            ids.append(local if node_type is None else local[graph.nodes.type_of(local) == wanted])
        plans = [part.exchange_plan(node_type, layers) for part in parts]
        for plan, expected in zip(plans, ids, strict=True):
            filled = np.full(plan.num_rows, -1)
            filled[: plan.num_owned_rows] = expected[: plan.num_owned_rows]
            for owner, rows in plan.receive.items():
                filled[rows] = ids[owner][: plans[owner].num_owned_rows][plans[owner].send[plan.part]]
            np.testing.assert_array_equal(filled, expected)
            assert set(plan.send) == {other.part for other in plans if plan.part in other.receive}


def test_scipy_matrix(graphs):
    pytest.importorskip("scipy")
    toy, graph = graphs["plain"]
    part, expected = graph.part(1), np.zeros((60, 60))
    for source, destination in toy.edges["_N:_E:_N"]:
        expected[source, destination] += toy.owners["_N"][destination] == 1
    originals = graph.nodes.to_original(part.node_ids)
    np.testing.assert_array_equal(part.to_scipy().toarray(), expected[np.ix_(originals, originals)])


def run_python(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


def test_reading_imports_no_torch(graphs):
    script = """import sys, halocut
part = halocut.open(sys.argv[1]).part(0)
part.exchange_plan(), part.halo_feature(None, "feat")
print("torch" in sys.modules)"""
    assert run_python(script, graphs["plain"][1].location.url).stdout == "False\n"


@pytest.mark.parametrize("module", ["torch", "pyg"])
def test_a_missing_extra_is_named(module):
    result = run_python(f"import sys; sys.modules['torch'] = None; import halocut.{module}")
    assert f"halocut.{module} needs torch, which is not installed. Run: pip install torch" in result.stderr
