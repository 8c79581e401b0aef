import numpy as np
import pytest

import halocut
from halocut import batches
from halocut.batches import trial
from tests.explore.conftest import ring
from tests.explore.sampling import Sampler
from tests.toys import partition_toy, random_toy


def figures(estimate):
    return [estimate.nodes, estimate.remote_nodes, estimate.remote_bytes]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """One graph with skewed degrees, cut along its communities and at random."""
    folder = tmp_path_factory.mktemp("planted")
    made = halocut.generate(folder / "in", nodes=20_000, edges=160_000, communities=8, parts=4, progress=False)
    return [
        halocut.partition(made.path, folder / "good", assignment=made.assignment, progress=False),
        halocut.partition(made.path, folder / "random", 4, method="random", progress=False),
    ]


@pytest.mark.parametrize("fanouts", [[5], [10, 5], [5, 3, -1]])
def test_estimates_agree_with_actual_sampling(planted, fanouts):
    for graph in planted:
        actual = Sampler(graph).mean_batch(fanouts, 128)
        assert figures(graph.estimate_batch(fanouts, 128, sample=True)) == pytest.approx(actual, rel=0.05)
        assert figures(graph.estimate_batch(fanouts, 128, sample=False)) == pytest.approx(actual, rel=0.3)


@pytest.mark.parametrize("seed_type", [None, "item"])
def test_fanouts_count_per_edge_type(tmp_path, monkeypatch, seed_type):
    monkeypatch.setattr(trial, "SCAN_SLOTS", 1)
    edges = {"user:likes:item": 9000, "item:like:item": 2000, "item:shown:user": 6000, "user:knows:user": 20_000}
    graph = partition_toy(random_toy(1, {"user": 3000, "item": 1000}, edges), tmp_path, halo_hops=2)
    actual = Sampler(graph).mean_batch([3, 2], 40, seed_type, batches=90)
    for sample, tolerance in ((True, 0.04), (False, 0.15)):
        estimate = graph.estimate_batch([3, 2], 40, seed_type=seed_type, sample=sample)
        assert figures(estimate) == pytest.approx(actual, rel=tolerance)


def test_columns_split_into_runs_of_one_type(graph):
    part = graph.part(0)
    indptr, types = np.asarray(part.indptr), np.asarray(part.edge_types)
    nodes = np.sort(np.random.default_rng(0).integers(0, part.num_owned_nodes, 30))
    pieces = zip(*trial._split_by_type(part, indptr[nodes], indptr[nodes + 1]), strict=True)
    columns = [np.arange(indptr[node], indptr[node + 1]) for node in nodes]
    assert [(n, list(range(start, stop))) for n, start, stop in pieces if stop > start] == [
        (n, slots[types[slots] == each].tolist()) for n, slots in enumerate(columns) for each in np.unique(types[slots])
    ]


def test_a_whole_part_with_all_its_edges_fetches_its_halo(planted, tmp_path):
    assert figures(partition_toy(ring(), tmp_path).estimate_batch([-1, -1], 100)) == [6, 2, 2]
    halo = halocut.inspect(planted[0]).halo_nodes / 4
    assert planted[0].estimate_batch([-1], 10**6).remote_nodes == pytest.approx(halo, rel=0.001)
    assert planted[0].estimate_batch([-1], 10**6, sample=False).remote_nodes == pytest.approx(halo, rel=0.01)


def test_large_graphs_get_the_model(graph, monkeypatch):
    assert graph.estimate_batch([2]).sampled_batches > 0
    monkeypatch.setattr(batches, "MOST_SAMPLED_EDGES", graph.num_edges - 1)
    assert graph.estimate_batch([2]) == graph.estimate_batch([2], sample=False)
    assert "Batches are modelled" in repr(halocut.compare([graph]))


def test_compare(planted):
    comparison = halocut.compare([planted[0], planted[1].location.url], [5, 5], 64, features=["feat"])
    frame = comparison.to_frame()
    assert frame.index.tolist() == ["good", "random"]
    assert frame["cut"].tolist() == [halocut.inspect(each).cut for each in planted]
    assert (frame["remote_bytes"] == frame["remote_nodes"] * 16 * 4).all()
    assert 0 < 2 * comparison["good"].remote_bytes < comparison["random"].remote_bytes
    assert f"{comparison['good'].cut:.1%}" in comparison.plot("cut").svg


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fanouts": 10}, "a number for each"),
        ({"fanouts": "15,10"}, "a number for each"),
        ({"fanouts": []}, "a number for each"),
        ({"fanouts": [5, -2]}, "fan-out is -2"),
        ({"batch_size": 0}, "batch_size is 0"),
        ({"features": ["feet"]}, "Choose from 'feat'"),
        ({"seed_type": "users"}, "Choose from 'user'"),
        ({"partitions": "one/path"}, "Give a list"),
        ({"partitions": []}, "Give a list"),
    ],
)
def test_compare_refuses(graph, arguments, message):
    with pytest.raises(halocut.InputError, match=message):
        halocut.compare(**{"partitions": [graph], **arguments})
