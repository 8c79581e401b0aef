"""Graphs given as Python objects: arrays, sparse matrices and PyG's data."""

import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client
from numpy.testing import assert_array_equal

import halocut
from halocut import Arrays, InputError
from halocut.storage.rows import Rows
from halocut.storage.schema import DenseGraph, EdgeSet, NodeSet
from tests.inputs.reading_back import edge_feature, node_feature, original_edges
from tests.toys import partition_finely

RANDOM = np.random.default_rng(0)
EDGES = np.concatenate([RANDOM.integers(0, 50, (299, 2)), [[49, 0]]])
FEATURES = RANDOM.random((60, 4, 2)).astype(np.float16)
TIMES = np.arange(300, dtype=np.int16)


def cut(source, folder, **options):
    return halocut.partition(source, folder / "out", 3, method="random", progress=False, **options)


def as_zarr(array, folder, chunks):
    return zarr.create_array(folder, data=array, chunks=chunks)


def as_tensor(array):
    return pytest.importorskip("torch").from_numpy(array)


FORMS = {
    "rows": lambda _: EDGES,
    "columns": lambda _: np.ascontiguousarray(EDGES.T),
    "pair": lambda _: (EDGES[:, 0].astype(np.uint8), EDGES[:, 1].astype(">i4")),
    "whole floats": lambda _: EDGES.astype(float),
    "lists": lambda _: Arrays(EDGES.tolist()),
    "torch": lambda _: as_tensor(EDGES).T,
    "dask rows": lambda _: da.from_array(EDGES, (70, 1)),
    "dask columns": lambda _: da.from_array(EDGES.T, (2, 70)),
    "dask of unknown length": lambda _: (array := da.from_array(EDGES, (70, 2)))[array[:, 0] >= 0],
    "zarr rows": lambda folder: as_zarr(EDGES, folder, (7, 2)),
    "zarr columns in one chunk": lambda folder: as_zarr(EDGES.T, folder, (2, 300)),
}


@pytest.mark.parametrize("form", FORMS)
def test_edge_arrays(form, tmp_path):
    graph = partition_finely(FORMS[form](tmp_path / "in"), tmp_path / "out", parts=3, method="random")
    assert graph.num_nodes == 50
    assert_array_equal(original_edges(graph), EDGES)


def lazy_arrays(folder, persist=False):
    features = da.from_array(FEATURES, (25, 3, 1))
    return Arrays(
        as_zarr(EDGES, folder / "edges", (64, 2)),
        node_features={"x": features.persist() if persist else features},
        edge_features={"time": da.ones(300, dtype=np.int16, chunks=70).cumsum(0, dtype=np.int16) - 1},
    )


def check_features(graph):
    assert graph.num_nodes == 60
    assert_array_equal(original_edges(graph), EDGES)
    assert_array_equal(node_feature(graph, "x"), FEATURES, strict=True)
    assert_array_equal(edge_feature(graph, "time"), TIMES, strict=True)


def test_features_beside_the_edges(tmp_path):
    check_features(cut(Arrays(EDGES, node_features={"x": FEATURES}, edge_features={"time": TIMES}), tmp_path))
    check_features(cut(lazy_arrays(tmp_path), tmp_path, overwrite=True))


def test_lazy_arrays_on_a_cluster(cluster, tmp_path):
    with Client(cluster) as client:
        source = lazy_arrays(tmp_path, persist=True)
        check_features(cut(source, tmp_path))
        future = halocut.plan(source, tmp_path / "later", 2, method="random").submit(client)
        check_features(future.result(timeout=60))


def test_zarr_features_in_tall_chunks(tmp_path):
    values = RANDOM.random((60, 20))
    source = Arrays(EDGES, node_features={"x": as_zarr(values, tmp_path / "in", (45, 2))})
    assert_array_equal(node_feature(partition_finely(source, tmp_path / "out", parts=2, method="range"), "x"), values)


def test_a_zarr_array_that_is_elsewhere_is_not_read_as_zeros(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = as_zarr(EDGES, "in", (64, 2))
    first, second = (halocut.plan(source, name, 2, method="range", progress=False) for name in "ab")
    monkeypatch.chdir(tmp_path.parent)
    assert_array_equal(original_edges(first.compute()), EDGES)
    (tmp_path / "in").rename(tmp_path / "moved")
    with pytest.raises(InputError, match="every worker"):
        second.compute()


def test_each_dask_chunk_is_computed_once_and_not_while_planning(tmp_path):
    computed = []

    def noting(chunk):
        computed.append(len(chunk))
        return chunk

    edges = da.from_array(EDGES, (100, 2)).map_blocks(noting, meta=EDGES[:0])
    plan = halocut.plan(edges, tmp_path / "out", 3, method="random", progress=False)
    assert computed == []
    plan.compute()
    assert computed == [100] * 3


def test_changed_content_is_never_taken_for_done(tmp_path):
    stored, held = as_zarr(EDGES, tmp_path / "in", (64, 2)), EDGES.copy()
    for name, source, array in [("a", held, held), ("b", stored, stored), ("c", da.from_zarr(stored), stored)]:
        first = cut(source, tmp_path / name)
        if name != "c":
            assert cut(source, tmp_path / name).manifest.generation == first.manifest.generation
        array[5, 0] = (array[5, 0] + 1) % 50
        with pytest.raises(InputError, match="other input"):
            cut(source, tmp_path / name)


def test_types(tmp_path):
    source = Arrays(
        {("user", "likes", "item"): EDGES, "item:in:shop": ([0, 1], [3, 3])},
        num_nodes={"item": 70, "alone": 2},
        node_features={"user": {"x": FEATURES}},
        edge_features={"user:likes:item": {"time": TIMES}},
    )
    graph = cut(source, tmp_path)
    counts = dict(zip(graph.node_types, graph.node_schema.counts.sum(axis=0), strict=True))
    assert list(counts.items()) == [("item", 70), ("alone", 2), ("user", 60), ("shop", 4)]
    assert_array_equal(original_edges(graph, "user:likes:item"), EDGES)
    assert_array_equal(original_edges(graph, "item:in:shop"), [[0, 3], [1, 3]])
    assert_array_equal(edge_feature(graph, "time", "user:likes:item"), TIMES)


def test_a_dense_graph(tmp_path):
    edges = EdgeSet("n:to:n", 0, 0, Rows.of(EDGES[:, 0]), Rows.of(EDGES[:, 1]))
    nodes = NodeSet("n", 50, original_ids=Rows.arange(100, 150))
    assert_array_equal(original_edges(cut(DenseGraph("g", (nodes,), (edges,)), tmp_path)), EDGES + 100)


@pytest.mark.parametrize("form", ["coo_matrix", "csr_array", "csc_array", "lil_matrix"])
@pytest.mark.parametrize(("shape", "edge_type"), [((9, 9), "_N:_E:_N"), ((5, 8), "row:_E:column")])
def test_sparse_matrices(form, shape, edge_type, tmp_path):
    dense = np.zeros(shape, np.float32)
    dense[[0, 0, 3, 4], [1, 6, 3, 0]] = 1.5, -2, 3, 4
    graph = cut(getattr(pytest.importorskip("scipy.sparse"), form)(dense), tmp_path)
    assert graph.edge_types == [edge_type]
    assert graph.num_nodes == sum(set(shape))
    back = np.zeros(shape, np.float32)
    back[tuple(original_edges(graph).T)] = edge_feature(graph, "weight")
    assert_array_equal(back, dense)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pyg(tmp_path):
    pyg = pytest.importorskip("torch_geometric.data")
    x, index, time = as_tensor(FEATURES).requires_grad_(), as_tensor(EDGES).T, as_tensor(TIMES)
    graph = cut(pyg.Data(x, index, time=time, edge_label_index=index, title="toy"), tmp_path)
    check_features(graph)
    assert graph.manifest.notes[0].endswith("left out: edge_label_index, title.")

    data = pyg.HeteroData()
    data["user"].x, data["item"].num_nodes = x, 55
    data["user", "likes", "item"].update({"edge_index": index, "time": time})
    data["item", "near", "item"].edge_index = pytest.importorskip("torch_geometric").EdgeIndex([[0, 1], [2, 3]])
    graph = cut(data, tmp_path, overwrite=True)
    assert (graph.node_types, graph.num_nodes, graph.manifest.notes) == (["user", "item"], 115, ())
    assert_array_equal(original_edges(graph, "item:near:item"), [[0, 2], [1, 3]])
    assert_array_equal(node_feature(graph, "x", "user"), FEATURES)
    assert_array_equal(edge_feature(graph, "time", "user:likes:item"), TIMES)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.array([[0, 1], [2, 3]]), "its rows or its columns"),
        (np.zeros((4, 3), int), r"shape \(4, 3\)"),
        (np.array([["a", "b"]]), "data frame"),
        (np.array([[0, 1], [1, 2], [-1, 2]]), "row 3: node ID is -1"),
        (np.array([[0, 1.5]]), "1.5, which is not an exact whole number"),
        (np.array([[0, 2**40]]), "1,099,511,627,776.*data frame"),
        (np.ma.masked_equal([[0, 1]], 1), "masked"),
        ((EDGES[:, 0], EDGES[:5, 1]), "same length"),
        (Arrays(EDGES, num_nodes=49), "is 49, outside 0 to 48"),
        (Arrays(EDGES, num_nodes=50, node_features={"x": FEATURES}), "50 '_N' nodes, but 60 rows of their feature 'x'"),
        (Arrays(EDGES, node_features=FEATURES), "dict by feature name"),
        (Arrays({"a:b:a": EDGES}, edge_features={"a:c:a": {}}), "no edge type 'a:c:a'"),
        (da.from_array(EDGES).map_blocks(lambda chunk: chunk / 2, dtype=int), "computes float64"),
    ],
)
def test_bad_arrays(source, message, tmp_path):
    with pytest.raises(InputError, match=message):
        cut(source, tmp_path)
    assert not (tmp_path / "out").exists()


def test_options_for_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="--delimiter does not apply"):
        cut(EDGES, tmp_path, delimiter=",")


def test_recognising_imports_no_optional_library(tmp_path):
    code = (
        "import sys, numpy, halocut; halocut.plan(numpy.array([[0, 1]]), 'out', 1, method='random');"
        "print({'torch', 'torch_geometric', 'scipy.sparse'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "set()\n"
