import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from distributed import Client

import halocut
from halocut.cli import main
from halocut.flows.generate_options import GraphOptions
from halocut.tasks import generate as tasks
from halocut.tasks.generate_kernels import permute

SMALL = {"nodes": 3000, "edges": 40_000, "progress": False}


def make(folder, **options):
    halocut.generate(folder, **{**SMALL, **options})
    return json.loads((folder / "metadata.json").read_text())


def read(folder, entry):
    def one(path):
        if path.suffix == ".parquet":
            return np.column_stack([column.to_numpy() for column in pyarrow.parquet.read_table(path).columns])
        return np.load(path) if path.suffix == ".npy" else np.loadtxt(path, np.int64, delimiter=" ", ndmin=2)

    return np.concatenate([one(folder / name) for name in entry["data"]])


def edges_of(folder, **options):
    (entry,) = make(folder, **options)["edges"].values()
    return read(folder, entry)


def owners(folder, parts, ntype="_N"):
    return np.loadtxt(folder / f"assignment-{parts}" / f"{ntype}.txt", np.int64)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("count", [1, 2, 3, 1024, 1025, 5000])
def test_scrambling_is_a_permutation_with_an_inverse(count):
    values = np.arange(count)
    permute(values, np.uint64(2**63 + 5), count, False)
    assert np.array_equal(np.sort(values), np.arange(count))
    permute(values, np.uint64(2**63 + 5), count, True)
    assert np.array_equal(values, np.arange(count))


def test_ids_and_rows_past_32_bits():
    nodes = tasks.Nodes("_N", 3 << 33, 512, 0)
    ends = tasks.Edges(nodes, "_E", nodes, 1 << 40, 0.0, 0.0).ends(range(1 << 39, (1 << 39) + 100))
    assert ends.min() >= 0 and 1 << 34 < ends.max() < nodes.count
    communities = [[nodes.ranks(range(node, node + 1))[0] % 512 for node in end] for end in ends]
    assert communities[0] == communities[1]


def test_communities_are_planted_degrees_skewed_and_ids_scrambled(tmp_path):
    sources, destinations = edges_of(tmp_path, communities=8, between=0.25).T
    owner = owners(tmp_path, 8)
    assert np.bincount(owner).tolist() == [375] * 8
    assert np.mean(owner[sources] != owner[destinations]) == pytest.approx(0.25, abs=0.01)
    degrees = np.bincount(destinations)
    assert degrees.max() > 10 * degrees.mean()
    for step in (1, 8):
        assert np.mean(owner[step:] == owner[:-step]) == pytest.approx(1 / 8, abs=0.04)


def test_a_hub_gets_its_share(tmp_path):
    assert np.bincount(edges_of(tmp_path, hub_share=0.5)[:, 1]).max() == pytest.approx(20_000, rel=0.03)


def test_more_parts_than_communities_leaves_none_empty(tmp_path):
    make(tmp_path, communities=4, parts=10)
    assert np.bincount(owners(tmp_path, 10), minlength=10).min() >= 250


@pytest.mark.parametrize("edge_format", ["csv", "parquet", "numpy"])
def test_the_graph_depends_on_neither_files_format_nor_batches(tmp_path, monkeypatch, edge_format):
    def arrays(folder, **options):
        metadata = make(folder, edge_feature_width=3, **options)
        groups = metadata["edges"], metadata["node_data"]["_N"], metadata["edge_data"]["_N:_E:_N"]
        return [read(folder, entry) for group in groups for entry in group.values()]

    expected = arrays(tmp_path / "a")
    assert [array.shape for array in expected] == [(40_000, 2), (3000, 16), (3000,), (40_000, 3)]
    monkeypatch.setattr(tasks, "BATCH_ROWS", 999)
    monkeypatch.setattr(tasks, "BATCH_CELLS", 999)
    for got, wanted in zip(arrays(tmp_path / "b", files=7, edge_format=edge_format), expected, strict=True):
        assert got.dtype == wanted.dtype and np.array_equal(got, wanted)


def test_only_the_seed_changes_the_files(tmp_path, cluster):
    make(tmp_path / "one", workers=1, memory="400MiB")
    with Client(cluster):
        make(tmp_path / "cluster")
    assert contents(tmp_path / "one") == contents(tmp_path / "cluster")
    assert not np.array_equal(edges_of(tmp_path / "one"), edges_of(tmp_path / "other", seed=1))


def test_presets_have_their_sizes():
    products, mag = (GraphOptions(preset).shape() for preset in ("products-like", "mag-like"))
    assert (products.nodes, products.edges) == ({"_N": 2_400_000}, {"_N:_E:_N": 64_000_000})
    assert list(mag.edges.values()) == [7_200_000, 12_800_000, 1_000_000]
    assert list(GraphOptions("mag-like", scale=0.01).shape().nodes.values()) == [11_000, 7400, 90]


@pytest.mark.parametrize("options", [{"preset": "mag-like"}, {"edge_types": 12}])
def test_counts_and_ids_agree_with_the_metadata(tmp_path, options):
    metadata = make(tmp_path, **options)
    nodes = dict(zip(metadata["node_type"], metadata["num_nodes_per_type"], strict=True))
    assert (sum(nodes.values()), sum(metadata["num_edges_per_type"])) == (3000, 40_000)
    for etype, count in zip(metadata["edge_type"], metadata["num_edges_per_type"], strict=True):
        ends = read(tmp_path, metadata["edges"][etype])
        assert len(ends) == count
        for end, ntype in zip(ends.T, etype.split(":")[::2], strict=True):
            assert end.min() >= 0 and end.max() < nodes[ntype] == len(owners(tmp_path, 8, ntype))


@pytest.mark.parametrize("edge_format", ["csv", "parquet", "numpy"])
def test_one_node_and_no_edges(tmp_path, edge_format):
    metadata = make(tmp_path, nodes=1, edges=0, edge_format=edge_format, edge_feature_width=2)
    assert metadata["num_edges_per_type"] == [0]
    assert read(tmp_path, metadata["edge_data"]["_N:_E:_N"]["feat"]).shape == (0, 2)


@pytest.mark.parametrize(("ids", "kind"), [("dense", pa.int64()), ("sparse", pa.int64()), ("string", pa.string())])
def test_an_edge_list_is_the_same_graph(tmp_path, ids, kind):
    dense = edges_of(tmp_path / "chunked").T.ravel().tolist()
    halocut.generate(tmp_path / "list", **SMALL, edge_list=ids, files=1)
    (path,) = (tmp_path / "list" / "edges").iterdir()
    table = pyarrow.csv.read_csv(path)
    assert table.schema == pa.schema({"src": kind, "dst": kind})
    original = table["src"].to_pylist() + table["dst"].to_pylist()
    assert len(set(zip(dense, original, strict=True))) == len(set(dense)) == len(set(original))
    assert (original == dense) == (ids == "dense")


def test_a_rerun_writes_only_what_is_missing(tmp_path):
    make(tmp_path)
    before = contents(tmp_path)
    lost, kept = sorted((tmp_path / "edges").iterdir())
    written = kept.stat().st_mtime_ns
    lost.rename(f"{lost}.0123456789ab.partial")
    make(tmp_path)
    assert contents(tmp_path) == before and kept.stat().st_mtime_ns == written


def test_overwriting_is_asked_for_and_keeps_the_users_files(tmp_path):
    folder = tmp_path / "graph"
    make(folder, parts=3, files=5)
    (folder / "edges" / "notes.txt").write_text("mine")
    with pytest.raises(halocut.InputError, match="--overwrite"):
        make(folder, seed=1)
    make(folder, seed=1, overwrite=True)
    (folder / "edges" / "notes.txt").unlink()
    make(tmp_path / "fresh", seed=1)
    assert contents(folder) == contents(tmp_path / "fresh")


@pytest.mark.parametrize("name", ["metadata.json", "generated.json"])
def test_other_folders_and_files_are_never_touched(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for dest in (tmp_path, tmp_path / name):
        with pytest.raises(halocut.InputError, match="no generated graph"):
            make(dest, overwrite=True)
    assert list(contents(tmp_path).values()) == [b"{}"]


@pytest.mark.parametrize(
    "flags",
    [
        "--nodes 0",
        "--scale nan",
        "--hub-share 2",
        "--parts 0",
        "--memory 1MiB",
        "--edge-types 2 --preset mag-like",
        "--edge-list string --feature-width 4",
    ],
)
def test_bad_options_are_named_and_leave_nothing(tmp_path, capsys, flags):
    assert main(["generate", str(tmp_path / "graph"), *flags.split()]) == 2
    assert flags.split()[0] in capsys.readouterr().err
    assert not (tmp_path / "graph").exists()
