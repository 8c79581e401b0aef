"""Matrix Market, METIS graph files and WebGraph's adjacency text."""

import gzip
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halocut
from halocut import InputError
from halocut.flows.ingest import ingest
from tests.inputs.reading_back import edge_feature, node_feature, original_edges
from tests.toys import partition_finely

BANNER = "%%MatrixMarket matrix coordinate "


def write(folder, name, text):
    data = text.encode()
    (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return folder / name


def cut(path, folder, **options):
    return halocut.partition(path, folder / "out", 3, method="random", progress=False, **options)


def neighbours(lines, first):
    return [(node, int(word)) for node, line in enumerate(lines, first) for word in line.split()]


RESAVED = {
    "as it is": lambda text: text,
    "CRLF and a BOM": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs and padding": lambda text: text.replace(" ", " \t").replace("\n", " \n"),
    "no last line break": lambda text: text[:-1],
    "blank lines at the end": lambda text: text + "\n\n",
}


@pytest.mark.parametrize("resave", RESAVED)
@pytest.mark.parametrize(
    ("name", "text", "edges"),
    [
        ("a.MTX", BANNER + "Pattern General\n% note\n\n4 4 2\n4 1\n% note\n2 2\n", [[4, 1], [2, 2]]),
        ("a.graph", "% note\n4 2\n4\n\n% note\n4\n1 3\n", [[1, 4], [3, 4], [4, 1], [4, 3]]),
        ("a.graph-txt.gz", "4\n\n0 3 3\n\n3\n", [[1, 0], [1, 3], [1, 3], [3, 3]]),
    ],
)
def test_resaved_files(name, text, edges, resave, tmp_path):
    graph = cut(write(tmp_path, name, RESAVED[resave](text)), tmp_path)
    assert graph.num_nodes == 4
    assert original_edges(graph).tolist() == edges


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_matrices_as_scipy_writes_them(symmetry, dtype, tmp_path):
    io, sparse = pytest.importorskip("scipy.io"), pytest.importorskip("scipy.sparse")
    random = np.random.default_rng(0)
    dense = (random.normal(0, 1e3, (60, 60)) * (random.random((60, 60)) < 0.2)).astype(dtype)
    dense = {"general": dense[:45], "symmetric": dense + dense.T, "skew-symmetric": dense - dense.T}[symmetry]
    io.mmwrite(tmp_path / "a.mtx", sparse.coo_array(dense), symmetry=symmetry)
    graph = partition_finely(tmp_path / "a.mtx", tmp_path / "out", 1 << 13, chunk_bytes=1024, parts=2, method="range")
    back = np.zeros_like(dense)
    back[tuple(original_edges(graph).T - 1)] = edge_feature(graph, "weight")
    assert_array_equal(back, dense)
    assert (graph.num_edges, edge_feature(graph, "weight").dtype) == (np.count_nonzero(dense), dtype)
    assert graph.node_types == (["row", "column"] if symmetry == "general" else ["_N"])


def test_a_symmetric_matrix_is_not_reversed_twice(tmp_path):
    path = write(tmp_path, "matrix.txt.gz", BANNER + "pattern symmetric\n3 3 2\n2 2\n3 1\n")
    assert original_edges(cut(path, tmp_path, undirected=True)).tolist() == [[2, 2], [3, 1], [1, 3]]
    halocut.verify(tmp_path / "out", input=path, progress=False)


@pytest.mark.parametrize(
    ("name", "text", "nodes"),
    [("a.mtx", BANNER + "real symmetric\n3 3 0\n", 3), ("a.graph", "2 0\n\n\n", 2), ("a.graph-txt", "1\n\n", 1)],
)
def test_no_edges(name, text, nodes, tmp_path):
    graph = cut(write(tmp_path, name, text), tmp_path)
    assert (graph.num_nodes, graph.num_edges) == (nodes, 0)


@pytest.mark.parametrize("name", ["a.metis", "a.graph.gz"])
def test_metis_weights_in_slices_shorter_than_a_line(name, tmp_path):
    count = 1500
    lines = [f"{n} {2 * n} {3 * n} {4 * n} " + ("" if n == 700 else f"700 {n}") for n in range(1, count + 1)]
    lines[699] += " ".join(f"{n} {n}" for n in range(1, count + 1) if n != 700)
    path = write(tmp_path, name, f"{count} {count - 1} 111 3\n" + "\n".join(lines))
    graph = partition_finely(path, tmp_path / "out", 1 << 12, chunk_bytes=4096, parts=2, method="range")
    expected = [(n, int(word)) for n, line in enumerate(lines, 1) for word in line.split()[4::2]]
    assert_array_equal(original_edges(graph), expected)
    assert edge_feature(graph, "weight").tolist() == [sum(edge) - 700 for edge in expected]
    assert_array_equal(node_feature(graph, "size"), np.arange(1, count + 1))
    assert_array_equal(node_feature(graph, "weight"), np.outer(np.arange(1, count + 1), [2, 3, 4]))


@pytest.mark.parametrize("task_bytes", [128, 131])
def test_slices_may_end_anywhere(task_bytes, small_run, tmp_path):
    random = np.random.default_rng(task_bytes)
    lines = [" ".join(map(str, random.integers(0, 400, random.choice([0, 0, 1, 2, 90])))) for _ in range(400)]
    text = "".join(line + ("\n% 1\n" if len(line) == 3 else "\n") for line in lines)
    path = write(tmp_path, "a.graph-txt", "400\n" + text)
    small_run.budget = replace(small_run.budget, task_bytes=8 * task_bytes)
    (edges,) = ingest(small_run, halocut.plan(path, tmp_path / "out", 2).job.source).edges
    assert list(zip(edges.sources.tolist(), edges.destinations.tolist(), strict=True)) == neighbours(lines, 0)


def test_the_format_can_be_named(tmp_path):
    path = write(tmp_path, "a.graph", "2 1\n2\n1\n").rename(tmp_path / "a.txt")
    assert original_edges(cut(path, tmp_path, input_format="metis")).tolist() == [[1, 2], [2, 1]]
    path = write(tmp_path, "b.graph", "5 6\n6 7\n")
    assert original_edges(cut(path, tmp_path, input_format="edges", overwrite=True)).tolist() == [[5, 6], [6, 7]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.mtx", "1 2\n", "starts with '1 2'"),
        ("a.mtx", "%%MatrixMarket matrix array real general\n1 1\n1\n", "coordinate"),
        ("a.mtx", BANNER + "real general\n3 3\n", "line 2 is '3 3'"),
        ("a.mtx", BANNER + "real symmetric\n3 4 0\n", "3 rows and 4 columns"),
        ("a.mtx", BANNER + "real general\n3 3 1\n1 2\n", "2 values in a line"),
        ("a.mtx", BANNER + "pattern general\n3 3 2\n1 2\n", "declares 2 entries"),
        ("a.mtx", BANNER + "pattern general\n3 3 2\n1 2\n% note\n0 1\n", "line 5: the row is 0, outside 1 to 3"),
        ("a.mtx", BANNER + "pattern general\n9 3 2\n1 2\n1 4\n", "line 4: the column is 4, outside 1 to 3"),
        ("a.mtx", BANNER + "integer general\n3 3 2\n1 2 3\n1 2 x\n", "line 4: .* is 'x'"),
        ("a.graph", "a b\n", "line 1 is 'a b'.*--input-format edges"),
        ("a.graph", "2 1 2\n", "three digits"),
        ("a.graph", "2 1\n% note\n2\n0\n", "line 4: the node ID 0 is outside 1 to 2"),
        ("a.graph", "2 1 1\n2 10.5\n1 10.5\n", "line 2: '10.5' is not a whole number"),
        ("a.graph", "2 1 1\n2 1\n1\n", "line 3 lacks a weight"),
        ("a.graph", "2 1\n2\n\n1\n", "declares 2 nodes, but has lines for 3"),
        ("a.graph", "2 2\n2\n1\n", "declares 2 edges, but its lines list 2 neighbours"),
        ("a.graph-txt.gz", "3\n1\n2\n", "declares 3 nodes, but has lines for 2"),
        ("a.graph-txt", "1\n18446744073709551616\n", "'18446744073709551616' is not"),
    ],
)
def test_bad_files(name, text, message, tmp_path):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        cut(write(tmp_path, name, text), tmp_path)


def test_public_matrix(shared_data, tmp_path):
    path = shared_data / "matrix-market" / "ca-GrQc.mtx"
    entries = np.loadtxt(path, int, "%", usecols=(0, 1))[1:]
    expected = np.concatenate([entries, entries[entries[:, 0] != entries[:, 1], ::-1]])
    assert_array_equal(original_edges(cut(path, tmp_path)), expected)


def test_public_metis_graph(shared_data, tmp_path):
    path = shared_data / "walshaw-metis" / "4elt.graph"
    assert_array_equal(original_edges(cut(path, tmp_path)), neighbours(path.read_text().splitlines()[1:], 1))


def test_public_web_graph(shared_data, tmp_path):
    path = shared_data / "law-cnr-2000" / "cnr-2000.graph-txt.gz"
    lines = [line.split() for line in gzip.decompress(path.read_bytes()).splitlines()[1:]]
    edges = original_edges(cut(path, tmp_path))
    assert_array_equal(edges[:, 0], np.repeat(np.arange(len(lines)), list(map(len, lines))))
    assert edges[:, 1].tolist() == [int(word) for line in lines for word in line]
