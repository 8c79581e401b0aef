"""PyG's objects and stores. Its samplers need a compiled package, so ``samplers.py`` runs in other interpreters."""

import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest

import halocut

pytest.importorskip("torch_geometric")
from torch_geometric.data import Data, HeteroData

from halocut.pyg import held_out, owned_nodes, stores, to_data


def triple(name):
    return tuple(name.split(":"))


@pytest.mark.parametrize("hetero", [None, True])
def test_a_part_as_data(any_graph, hetero):
    toy, graph = any_graph
    for part in map(graph.part, range(graph.num_parts)):
        data, typed = to_data(part, hetero=hetero), hetero or len(toy.nodes) > 1
        assert isinstance(data, HeteroData if typed else Data)
        assert (data.num_nodes, data.num_edges) == (part.num_nodes, part.num_edges)
        originals = {}
        for name in toy.nodes:
            nodes = data[name] if typed else data
            ids = originals[name] = graph.nodes.to_original(nodes.global_id)
            assert nodes.owned.tolist() == [toy.owners[name][each] == part.number for each in ids]
            for feature, values in toy.node_data.get(name, {}).items():
                np.testing.assert_array_equal(nodes[feature].numpy(), values[ids], strict=True)
        for name, pairs in toy.edges.items():
            edges = data[triple(name)] if typed else data
            ids = graph.edges.to_original(edges.edge_global_id)
            ends = (
                originals[kind][rows.numpy()] for kind, rows in zip(triple(name)[::2], edges.edge_index, strict=True)
            )
            assert list(zip(*ends, strict=True)) == [pairs[each] for each in ids]
            for feature, values in toy.edge_data.get(name, {}).items():
                np.testing.assert_array_equal(edges[feature if typed else f"edge_{feature}"], values[ids])


def test_attribute_names(graphs):
    part = graphs["plain"][1].part(0)
    data = to_data(part, node_features={"x": "feat"}, edge_features={"edge_attr": "time"}, dtype="float32")
    assert set(data.keys()) == {"x", "edge_attr", "edge_index", "num_nodes", "global_id", "owned", "edge_global_id"}
    for clash in {"node_features": {"owned": "feat"}}, {"edge_features": {"index": "time"}}:
        with pytest.raises(halocut.InputError, match="cannot be the PyG attribute"):
            to_data(part, **clash)
    with pytest.raises(halocut.InputError, match="heterogeneous"):
        to_data(graphs["typed"][1].part(0), hetero=False)


@pytest.mark.parametrize("options", [{}, {"time": "time"}, {"time": "time", "before": 9}])
def test_the_stores_hold_the_input(any_graph, options):
    toy, graph = any_graph
    features, topology = pickle.loads(pickle.dumps(stores(graph, hetero=True, **options)))
    for name, columns in toy.node_data.items():
        for feature, values in columns.items():
            expected = values[np.asarray(graph.nodes.input_ids(name))]
            np.testing.assert_array_equal(features.get_tensor(name, feature, None), expected)
            np.testing.assert_array_equal(features[name, feature, [1, 0]], expected[[1, 0]])
            assert features.get_tensor_size(name, feature) == values.shape
    rows, columns, edge_ids = topology.coo()
    for name, pairs in toy.edges.items():
        key, times = triple(name), toy.edge_data.get(name, {}).get("time")
        ids = np.arange(len(pairs)) if edge_ids[key] is None else edge_ids[key].numpy()
        originals = graph.edges.original_ids(name)[ids]
        ends = graph.nodes.input_ids(key[0])[rows[key].numpy()], graph.nodes.input_ids(key[2])[columns[key].numpy()]
        assert list(zip(*ends, strict=True)) == [pairs[each] for each in originals]
        kept = np.arange(len(pairs)) if times is None else np.flatnonzero(times < options.get("before", 99))
        assert sorted(originals) == kept.tolist()
        assert topology.get_edge_index(key, "coo")[1].tolist() == columns[key].tolist()
        if options and times is not None:
            assert features.get_tensor(key, "time", ids.tolist()).tolist() == times[originals].tolist()
            (offered,) = (attr for attr in features.get_all_tensor_attrs() if attr.group_name == key)
            offered.index = None
            in_order = list(zip(columns[key].tolist(), features.get_tensor(offered).tolist(), strict=True))
            assert in_order == sorted(zip(columns[key].tolist(), times[originals].tolist(), strict=True))


def test_node_times_order_and_limit_the_neighbours(graphs):
    toy, graph = graphs["plain"]
    features, topology = stores(graph, time="year", before=2007)
    years = toy.node_data["_N"]["year"]
    rows, columns, _ = topology.coo()
    sources, destinations = (graph.nodes.input_ids()[each.numpy()] for each in (rows, columns))
    expected = [pair for pair in toy.edges["_N:_E:_N"] if years[list(pair)].max() < 2007]
    assert sorted(zip(sources, destinations, strict=True)) == sorted(expected)
    order = list(zip(columns.tolist(), years[sources], strict=True))
    assert order == sorted(order) and features.time_attr == "time"


def test_seeds(graphs, timed):
    toy, graph = graphs["typed"]
    chosen = graph.nodes.input_ids("user")[owned_nodes(graph.part(1), "user", mask="train_mask").numpy()]
    expected = toy.node_data["user"]["train_mask"] & (np.array(toy.owners["user"]) == 1)
    assert chosen.tolist() == np.flatnonzero(expected).tolist()
    assert len(owned_nodes(graph.part(1), "item")) == toy.owners["item"].count(1)
    rows, graph = timed
    pairs = graph.nodes.original_ids()[held_out(graph, "test").numpy()].T.tolist()
    assert sorted(pairs) == sorted([source, destination] for source, destination, time in rows if time >= 80)
    assert sum(held_out(graph.part(number), "test").shape[1] for number in range(3)) == len(pairs)


def test_misuse_is_refused(graphs):
    _, graph = graphs["plain"]
    for options, message in [
        ({"before": 3}, "needs time="),
        ({"time": "tim"}, "no feature 'tim'"),
        ({"time": "feat"}, "one number per row"),
        ({"node_features": {"n_id": "feat"}}, "cannot be the PyG attribute 'n_id'"),
    ]:
        with pytest.raises(halocut.InputError, match=message):
            stores(graph, **options)
    with pytest.raises(halocut.InputError, match="read-only"):
        stores(graph)[0].put_tensor(np.zeros(60), None, "x", None)
    with pytest.raises(halocut.InputError, match="one value per node"):
        owned_nodes(graph.part(0), mask="feat")


@pytest.mark.parametrize(
    ("variable", "package", "selection"),
    [("HALOCUT_DGL_PYTHON", "torch-sparse", "not temporal"), ("HALOCUT_PYG_LIB_PYTHON", "pyg-lib", "test")],
)
def test_samplers(variable, package, selection):
    python = os.environ.get(variable)
    if not python:
        pytest.skip(f"no sampler: set {variable} to an interpreter with halocut, pytest, PyG and {package}")
    folder = Path(__file__).parent
    command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--confcutdir", folder, "-k", selection]
    result = subprocess.run([*command, folder / "samplers.py"], cwd=folder.parents[1], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
