import gc
import multiprocessing
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

import halocut
from tests.toys import partition_toy, random_toy

torch = pytest.importorskip("torch")
from halocut.torch import attach, edge_features, load_part, node_features, share  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
STRUCTURE = ["indptr", "indices", "node_ids", "node_types", "edge_ids", "edge_types"]


def check(tensors, toy, part, halo):
    graph = part.graph
    for name in STRUCTURE:
        np.testing.assert_array_equal(getattr(tensors, name).numpy(), np.asarray(getattr(part, name)), strict=True)
    for book, names, data, ids, owned, loaded in (
        (graph.nodes, graph.node_types, toy.node_data, part.node_ids, part.num_owned_nodes, tensors.node_features),
        (graph.edges, graph.edge_types, toy.edge_data, part.edge_ids, part.num_owned_edges, tensors.edge_features),
    ):
        ids = ids[: None if halo else owned]
        for type_id, kind in enumerate(names):
            originals = book.to_original(ids[book.type_of(ids) == type_id])
            assert set(loaded[kind]) == set(data.get(kind, ()))
            for name, tensor in loaded[kind].items():
                np.testing.assert_array_equal(tensor.numpy(), data[kind][name][originals], strict=True)


@pytest.mark.parametrize("halo", [False, True])
def test_loaded_and_shared_parts_hold_the_input(any_graph, halo):
    toy, graph = any_graph
    for part in map(graph.part, range(graph.num_parts)):
        check(load_part(part, halo_features=halo), toy, part, halo)
        with share(part, halo_features=halo) as shared:
            attached = attach(shared.name)
        check(attached, toy, part, halo)


def test_one_folder_is_enough(graphs, tmp_path):
    toy, graph = graphs["typed"]
    shutil.copytree(graph.location.url, tmp_path / "copy", ignore=shutil.ignore_patterns("part-[023]", "global_*"))
    check(load_part(halocut.open(tmp_path / "copy").part(1)), toy, graph.part(1), halo=False)


@pytest.mark.parametrize("dtype", [torch.float16, "bfloat16", torch.float32, np.float64])
def test_casting(graphs, dtype):
    toy, graph = graphs["typed"]
    ids = np.asarray(graph.part(0).original_node_ids("item"))
    loaded = load_part(graph.part(0), dtype=dtype).node_features
    wanted = {"bfloat16": torch.bfloat16, np.float64: torch.float64}.get(dtype, dtype)
    expected = torch.from_numpy(toy.node_data["item"]["price"][ids]).to(wanted)
    with share(graph.part(0), dtype=dtype) as shared:
        attached = attach(shared.name).node_features["item"]["price"]
    looked_up = node_features(graph, "price", torch.from_numpy(ids), "item", by="original", dtype=dtype)
    for found in loaded["item"]["price"], attached, looked_up:
        torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert (loaded["user"]["train_mask"].dtype, loaded["item"]["phase"].dtype) == (torch.bool, torch.complex64)
    assert edge_features(graph, "time", [0], "user:likes:item", by="original", dtype=dtype).dtype == wanted


def test_casts_that_lose_values_are_refused(graphs, tmp_path):
    toy = random_toy(nodes={"_N": 3}, edges={"_N:_E:_N": 2}, parts=1)
    toy.node_data = {"_N": {"size": np.array([np.nan, np.inf, 1e6], np.float32)}}
    graph = partition_toy(toy, tmp_path)
    assert node_features(graph, "size", [0, 1], dtype="float16")[1] == np.inf
    with pytest.raises(halocut.InputError, match=r"'size' holds 1e\+06, which overflows torch.float16"):
        load_part(graph.part(0), dtype="float16")
    with pytest.raises(halocut.InputError, match="no float dtype 'int8'"):
        load_part(graph.part(0), dtype=torch.int8)
    with pytest.raises(halocut.InputError, match="'phase' is complex"):
        node_features(graphs["typed"][1], "phase", [0], "item", by="original", dtype="float32")


def test_choosing_features(graphs):
    part = graphs["typed"][1].part(0)
    tensors = load_part(part, node_features={"x": "feat"}, edge_features=[])
    assert {kind: list(each) for kind, each in tensors.node_features.items()} == {
        "user": ["x"],
        "item": [],
        "Brand": [],
    }
    assert not any(tensors.edge_features.values())
    with pytest.raises(halocut.InputError, match=r"no node feature 'faet'\. Choose from 'feat'"):
        load_part(part, node_features="faet")


@pytest.mark.parametrize("halo_rows", [False, True])
def test_adjacency_sums_over_in_edges(any_graph, halo_rows):
    _, graph = any_graph
    for part in map(graph.part, range(graph.num_parts)):
        tensors = load_part(part)
        sources, destinations = tensors.edge_index()
        assert destinations.tolist() == part.destinations.tolist()
        weights = torch.rand(part.num_edges, requires_grad=True)
        dense = torch.zeros(part.num_nodes, part.num_nodes).index_put((destinations, sources), weights, accumulate=True)
        dense = dense[: None if halo_rows else part.num_owned_nodes]
        matrix = tensors.adjacency(weights, halo_rows=halo_rows)
        arrays = matrix.crow_indices(), matrix.col_indices(), matrix.values().detach()
        torch.testing.assert_close(
            torch.sparse_csr_tensor(*arrays, matrix.shape, check_invariants=True).to_dense(), dense
        )
        if part.num_edges:
            x = torch.rand(part.num_nodes, 3, requires_grad=True)
            found, expected = (torch.autograd.grad((m @ x).square().sum(), [x, weights]) for m in (matrix, dense))
            torch.testing.assert_close(found, expected)


def is_shared(name):
    return os.path.exists(f"/dev/shm/halocut-{name}")


def test_another_process_attaches_and_leaves_the_part_as_it_was(graphs):
    part, name = graphs["plain"][1].part(0), f"test-{os.getpid()}"
    script = """import sys, halocut.torch
mask = halocut.torch.attach(sys.argv[1], timeout=60).node_features["_N"]["train_mask"]
print(mask.dtype, mask.tolist())
mask.logical_not_()"""
    mask = part.node_feature(None, "train_mask").tolist()
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, name], **streams) as trainer, share(part, name):
        assert trainer.communicate()[0] == f"torch.bool {mask}\n"
        assert attach(name).node_features["_N"]["train_mask"].tolist() == mask
        with pytest.raises(halocut.InputError, match="already shared"):
            share(part, name)
        assert is_shared(name)
    assert not is_shared(name)
    with pytest.raises(halocut.InputError, match="No part is shared"):
        attach(name, timeout=0.1)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_only_the_owner_removes_the_name(graphs):
    shared = share(graphs["plain"][1].part(0))
    child, name = multiprocessing.get_context("fork").Process(target=shared.close), shared.name
    child.start()
    child.join()
    assert is_shared(name)
    del shared, child
    gc.collect()
    assert not is_shared(name)


def test_nothing_is_left_after_a_kill(graphs):
    script = """import sys, halocut, halocut.torch
shared = halocut.torch.share(halocut.open(sys.argv[1]).part(0))
print(shared.name, flush=True)
input()"""
    command = [sys.executable, "-c", script, graphs["plain"][1].location.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        name = owner.stdout.readline().strip()
        assert is_shared(name)
        owner.kill()
    deadline = time.monotonic() + 20
    while is_shared(name) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_shared(name)


def test_nothing_is_left_after_a_failure(graphs, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    part, name = graphs["plain"][1].part(0), f"test-{os.getpid()}"
    monkeypatch.setattr(os, "posix_fallocate", full)
    with pytest.raises(halocut.RunError, match="--shm-size"):
        share(part, name)
    assert not is_shared(name)
    with pytest.raises(halocut.InputError, match="cannot name a shared part"):
        share(part, "a/b")
