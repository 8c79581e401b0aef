"""``export --to pyg`` and ``--to parquet``, read back by PyG and by pyarrow."""

import json
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq
import pytest

import halocut
from halocut.flows.budget import Budget
from halocut.flows.engines import Threads
from tests.toys import partition_toy, random_toy

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


def export_finely(graph, folder, to):
    """With many tasks, and with tables that must be paged."""
    engine = Threads(Budget(1 << 30, 2, task_bytes=1 << 12, table_bytes=64))
    with patch("halocut.exporting.connect", return_value=nullcontext(engine)):
        halocut.export(graph, folder, to, progress=False)


def load_pyg(folder, number):
    distributed = pytest.importorskip("torch_geometric.distributed")
    kinds = distributed.LocalGraphStore, distributed.LocalFeatureStore
    return [kind.from_partition(str(folder), number) for kind in kinds]


def test_pyg_loads_the_export(any_graph, tmp_path):
    toy, graph = any_graph
    export_finely(graph, tmp_path, "pyg")
    typed = len(toy.nodes) > 1
    for number in range(toy.parts):
        topology, features = load_pyg(tmp_path, number)
        for name, owners in toy.owners.items():
            assert (topology.node_pb[name] if typed else topology.node_pb).tolist() == owners
            owned = np.flatnonzero(np.array(owners) == number)[::-1].copy()
            for feature, values in toy.node_data.get(name, {}).items() if len(owned) else ():
                found = features.get_tensor_from_global_id(name if typed else None, feature, owned.tolist())
                np.testing.assert_array_equal(found, values[owned])
        for name, pairs in toy.edges.items():
            key = tuple(name.split(":"))
            owners = [toy.owners[key[2]][destination] for _, destination in pairs]
            assert (topology.edge_pb[key] if typed else topology.edge_pb).tolist() == owners
            attr = {"edge_type": key if typed else None, "layout": "coo", "size": tuple(map(toy.nodes.get, key[::2]))}
            ids, (rows, columns) = topology.get_edge_id(**attr).tolist(), topology.get_edge_index(**attr)
            assert sorted(ids) == [edge for edge, owner in enumerate(owners) if owner == number]
            assert list(zip(rows.tolist(), columns.tolist(), strict=True)) == [pairs[edge] for edge in ids]
            assert columns.tolist() == sorted(columns.tolist())
            for feature, values in toy.edge_data.get(name, {}).items() if ids else ():
                found = features.get_tensor_from_global_id(key if typed else (None, None), feature, ids)
                np.testing.assert_array_equal(found, values[ids])


def test_pyg_export_keeps_raw_ids_times_and_held_out_edges(timed, tmp_path):
    torch = pytest.importorskip("torch")
    rows, graph = timed
    assert halocut.export(graph, tmp_path, "pyg") == str(tmp_path / "META.json")
    table = pq.read_table(sorted(map(str, tmp_path.glob("part_*/original_ids-0.parquet")))).to_pydict()
    names, kept, held = dict(zip(table["input_id"], table["original_id"], strict=True)), [], []

    def named(sources, destinations, times):
        return [(names[s], names[d], t) for s, d, t in torch.stack([sources, destinations, times.long()]).T.tolist()]

    for number in range(3):
        topology, features = load_pyg(tmp_path, number)
        kept += named(*topology.coo()[:2], features.get_tensor((None, None), "edge_time"))
        test = torch.load(tmp_path / f"part_{number}" / "held_out.pt", weights_only=True)["test"]
        held += named(test["row"], test["col"], test["feats"]["time"])
    assert sorted(kept) == sorted(row for row in rows if row[2] < 80)
    assert sorted(held) == sorted(row for row in rows if row[2] >= 80)


def test_pyg_export_takes_slashes_in_relations(tmp_path):
    toy = random_toy(edges={"user:/film/genre:item": 30})
    halocut.export(partition_toy(toy, tmp_path), tmp_path / "pyg", "pyg")
    assert len(load_pyg(tmp_path / "pyg", 0)[0].edge_pb["user", "/film/genre", "item"]) == 30


@pytest.mark.parametrize("fault", ["name", "value"])
def test_what_pyg_cannot_hold_is_refused(tmp_path, fault):
    toy = random_toy(edges={"user:a/../b:item" if fault == "name" else "user:likes:item": 30})
    toy.node_data["item"] = {"hash": np.full(25, 2**63, np.uint64)}
    with pytest.raises(halocut.InputError, match="not a file of its own" if fault == "name" else f"holds {2**63}"):
        halocut.export(partition_toy(toy, tmp_path), tmp_path / "pyg", "pyg")
    assert not (tmp_path / "pyg").exists()


def read_feature(table, description):
    values = np.array(table[description["column"]], np.empty(0, description["dtype"]).real.dtype)
    return values.reshape(-1).view(description["dtype"]).reshape(len(values), *description["row_shape"])


def read(path):
    table = pq.read_table(path)
    return {name: table[name].to_numpy().tolist() for name in table.column_names}


def test_parquet_shards_hold_the_input(any_graph, tmp_path):
    toy, graph = any_graph
    export_finely(graph, tmp_path, "parquet")
    config = json.loads((tmp_path / "shards.json").read_text())
    originals, seen = {}, {name: [] for name in [*toy.nodes, *toy.edges]}
    for kind, data in ("node_types", toy.node_data), ("edge_types", toy.edge_data):
        for number, folder in enumerate(config["parts"]):
            local = graph.part(number).node_ids.tolist()
            for entry in config[kind]:
                table, name = read(tmp_path / folder / entry["file"]), entry["name"]
                seen[name] += table["original_id"]
                for feature, values in data.get(name, {}).items():
                    found = read_feature(table, entry["features"][feature])
                    np.testing.assert_array_equal(found, values[table["original_id"]], strict=True)
                if kind == "node_types":
                    originals.update(zip(table["global_id"], table["original_id"], strict=True))
                    assert [local[each] for each in table["local_id"]] == table["global_id"]
                    assert all(toy.owners[name][each] == number for each in table["original_id"])
                    continue
                pairs = [
                    (originals[s], originals[d]) for s, d in zip(table["source"], table["destination"], strict=True)
                ]
                assert pairs == [toy.edges[name][each] for each in table["original_id"]]
                for end in "source", "destination":
                    assert [local[each] for each in table[f"local_{end}"]] == table[end]
    counts = toy.nodes | {name: len(pairs) for name, pairs in toy.edges.items()}
    assert {name: sorted(ids) for name, ids in seen.items()} == {name: list(range(n)) for name, n in counts.items()}


@pytest.mark.parametrize("name", ["plain-deep", "typed-deep"])
def test_parquet_shards_describe_the_halo(graphs, tmp_path, name):
    toy, graph = graphs[name]
    halocut.export(graph, tmp_path, "parquet")
    part, halo = graph.part(1), read(tmp_path / "part-00001" / "halo.parquet")
    assert halo["global_id"] == part.node_ids[halo["local_id"]].tolist() == part.halo_node_ids.tolist()
    nodes = zip(halo["type"], graph.nodes.to_original(halo["global_id"]), strict=True)
    assert halo["owner"] == [toy.owners[graph.node_types[kind]][node] for kind, node in nodes]
    assert halo["layer"] == (np.searchsorted(part.layer_offsets, halo["local_id"], "right") - 1).tolist()
    edges = read(tmp_path / "part-00001" / "halo-edges.parquet")
    rows = zip(edges["type"], graph.edges.to_original(edges["global_id"]), strict=True)
    ends = graph.nodes.to_original(np.array([edges["source"], edges["destination"]])).T.tolist()
    assert len(ends) == part.num_halo_edges > 0
    assert ends == [list(toy.edges[graph.edge_types[kind]][row]) for kind, row in rows]


def test_parquet_shards_keep_raw_ids_and_held_out_edges(timed, tmp_path):
    rows, graph = timed
    config = json.loads(Path(halocut.export(graph, tmp_path, "parquet")).read_text())

    def whole(file):
        return read([str(tmp_path / folder / file) for folder in config["parts"]])

    names, held = whole("nodes-0.parquet")["original_id"], whole(config["splits"]["test"][0]["file"])
    found = [(names[s], names[d], t) for s, d, t in zip(held["source"], held["destination"], held["time"], strict=True)]
    assert found == [rows[each] for each in held["original_id"]]
    assert sorted(found) == sorted(row for row in rows if row[2] >= 80)


def test_a_feature_named_like_a_column_keeps_its_values(tmp_path):
    toy = random_toy(nodes={"_N": 5}, edges={"_N:_E:_N": 4}, parts=1)
    toy.node_data = {"_N": {"global_id": np.arange(5) + 10, "feature_global_id": np.arange(5) + 20}}
    config = json.loads(Path(halocut.export(partition_toy(toy, tmp_path), tmp_path / "shards", "parquet")).read_text())
    table, features = read(tmp_path / "shards/part-00000/nodes-0.parquet"), config["node_types"][0]["features"]
    assert table["global_id"] == list(range(5))
    for name, values in toy.node_data["_N"].items():
        assert table[features[name]["column"]] == values.tolist()


@pytest.mark.parametrize("to", ["pyg", "parquet"])
def test_a_cluster_writes_the_same_files(graphs, tmp_path, cluster, to):
    _, graph = graphs["typed-deep"]
    halocut.export(graph, tmp_path / "threads", to)
    halocut.export(graph, tmp_path / "cluster", to, scheduler=cluster.scheduler_address)
    files = [path.relative_to(tmp_path / "threads") for path in (tmp_path / "threads").glob("*/*")]
    assert len(files) > 12
    for file in files:
        assert (tmp_path / "threads" / file).read_bytes() == (tmp_path / "cluster" / file).read_bytes()
