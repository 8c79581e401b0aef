"""The raw folders of the Open Graph Benchmark."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halocut
from halocut import InputError
from tests.inputs.reading_back import edge_feature, node_feature, original_edges

EDGES = np.array([[0, 1], [3, 1], [2, 2]])
FEATURES = np.arange(10, dtype=np.float32).reshape(5, 2) / 10
PLAIN = {
    "raw/edge": "0,1\n3,1\n2,2\n",
    "raw/num-node-list": "5\n",
    "raw/num-edge-list": "3\n",
    "raw/node-feat": "0.0,0.1\n0.2,0.3\n0.4,0.5\n0.6,0.7\n0.8,0.9\n",
    "raw/node-label": '1.0\n""\n0.0\nnan\n2.0\n',
    "raw/species": "7\n7\n8\n8\n9\n",
    "raw/edge_year": "2001\n2002\n2003\n",
}
SPLIT = {"split/time/train": "4\n0\n", "split/time/valid": "2\n", "split/time/test": ""}
TYPED = {
    "raw/num-node-dict": "paper,author\n5,4\n",
    "raw/triplet-type-list": "author,writes,paper\npaper,cites,paper\n",
    "raw/relations/author___writes___paper/edge": "0,1\n3,1\n2,2\n",
    "raw/relations/author___writes___paper/num-edge-list": "3\n",
    "raw/relations/author___writes___paper/edge_year": "2001\n2002\n2003\n",
    "raw/relations/paper___cites___paper/edge": "4,0\n",
    "raw/relations/paper___cites___paper/num-edge-list": "1\n",
    "raw/node-feat/paper/node-feat": PLAIN["raw/node-feat"],
    "raw/node-label/paper/node-label": "1\n2\n3\n4\n5\n",
    "raw/nodetype-has-label": "author,paper\nFalse,True\n",
    "split/time/nodetype-has-split": "author,paper\nFalse,True\n",
    "split/time/paper/train": "4\n0\n",
}


def write(folder, files):
    for name, text in files.items():
        path = folder / "in" / f"{name}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()))
    (folder / "in" / "raw").mkdir(parents=True, exist_ok=True)
    return folder / "in"


def cut(path, folder):
    return halocut.partition(path, folder / "out", 2, method="random", progress=False)


def check(graph, node_type=None, edge_type=None):
    assert_array_equal(original_edges(graph, edge_type), EDGES)
    assert_array_equal(node_feature(graph, "feat", node_type), FEATURES, strict=True)
    assert edge_feature(graph, "year", edge_type).tolist() == [2001, 2002, 2003]
    assert node_feature(graph, "train_mask", node_type).tolist() == [True, False, False, False, True]


@pytest.mark.parametrize("inside", ["", "raw"])
def test_csv(inside, tmp_path):
    graph = cut(write(tmp_path, PLAIN | SPLIT) / inside, tmp_path)
    check(graph)
    assert_array_equal(node_feature(graph, "label"), np.float32([1, np.nan, 0, np.nan, 2]), strict=True)
    assert node_feature(graph, "species").tolist() == [7, 7, 8, 8, 9]
    assert [node_feature(graph, name).sum() for name in ("val_mask", "test_mask")] == [1, 0]


def test_csv_with_types(tmp_path):
    graph = cut(write(tmp_path, TYPED), tmp_path)
    check(graph, "paper", "author:writes:paper")
    assert graph.node_features == {"paper": ["feat", "label", "train_mask"], "author": []}
    assert original_edges(graph, "paper:cites:paper").tolist() == [[4, 0]]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_binary(save, order, tmp_path):
    raw = write(tmp_path, SPLIT) / "raw"
    arrays = {"edge_index": EDGES.T.copy(order), "node_feat": FEATURES.copy(order), "edge_year": [2001, 2002, 2003]}
    save(raw / "data.npz", num_nodes_list=[5], num_edges_list=[3], **arrays)
    save(raw / "node-label.npz", node_label=FEATURES[:, :1])
    graph = cut(raw.parent, tmp_path)
    check(graph)
    assert_array_equal(node_feature(graph, "label"), FEATURES[:, :1], strict=True)


def write_binary_with_types(folder, edges=EDGES):
    raw, writes = write(folder, {"split/time/paper/train": "4\n0\n"}) / "raw", "author___writes___paper"
    archives = {
        "num_nodes_dict": {"author": [4], "paper": [5]},
        "num_edges_dict": {writes: [3]},
        "edge_index_dict": {writes: edges.T},
        "node_feat_dict": {"paper": FEATURES},
        "edge_year": {writes: [2001, 2002, 2003]},
        "node-label": {"author": [1, 2, 3, 4]},
    }
    for name, arrays in archives.items():
        np.savez_compressed(raw / name, **arrays)
    return raw


def test_binary_with_types(tmp_path):
    raw = write_binary_with_types(tmp_path)
    (raw.parent / "split" / "time" / "split_dict.pt").write_bytes(b"never opened")
    graph = cut(raw.parent, tmp_path)
    check(graph, "paper", "author:writes:paper")
    assert node_feature(graph, "label", "author").tolist() == [1, 2, 3, 4]
    assert "split/time/split_dict.pt" in graph.manifest.notes[0]


def test_bad_archives(tmp_path):
    raw = write_binary_with_types(tmp_path, EDGES + 1)
    with pytest.raises(InputError, match=r"edge_index_dict.npz, author___writes___paper.npy, row 2: .* is 4"):
        cut(raw, tmp_path)
    np.savez(raw / "node_names", paper=np.array([{}] * 5))
    with pytest.raises(InputError, match=r"node_names.npz, paper.npy declares object values"):
        cut(raw, tmp_path)
    (raw / "node_names.npz").write_bytes((raw / "edge_year.npz").read_bytes()[:-30])
    with pytest.raises(InputError, match=r"node_names.npz is cut off"):
        cut(raw, tmp_path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (PLAIN | {"raw/num-node-list": "2\n3\n"}, "several graphs"),
        (PLAIN | {"raw/num-edge-list": "4\n"}, "declares 4 '_N:_E:_N' edges"),
        (PLAIN | {"raw/edge": "0,1\n3,1\n2,5\n"}, "edge.csv.gz, line 3: destination node ID is 5"),
        (PLAIN | {"split/time/train": "0\n9\n"}, "train.csv.gz, line 2: node ID is 9"),
        ({"raw/num-node-list": "5\n"}, "has no 'edge'"),
        (TYPED | {"raw/triplet-type-list": "../..,writes,paper\n"}, "relations has no"),
        (TYPED | {"raw/num-node-dict": "paper\n5\n"}, "'author' nodes, which have no count"),
    ],
)
def test_bad_folders(files, message, tmp_path):
    with pytest.raises(InputError, match=message):
        cut(write(tmp_path, files), tmp_path)


def test_public_folder(shared_data, tmp_path):
    graph = cut(shared_data / "ogbl-ddi", tmp_path)
    assert (graph.name, graph.num_nodes) == ("ogbl-ddi", 4267)
    expected = np.loadtxt(shared_data / "ogbl-ddi" / "raw" / "edge.csv.gz", int, delimiter=",")
    assert_array_equal(original_edges(graph), expected)
