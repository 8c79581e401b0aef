import itertools
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import halocut
from halocut.flows.assign import multilevel
from halocut.flows.assign.methods import choose_method
from halocut.flows.assign.options import AssignOptions
from halocut.flows.budget import Budget, parse_size
from halocut.flows.run import Run
from halocut.storage.inputs.objects import Arrays
from halocut.storage.schema import Outline

from .graphs import assign, communities, cut, halo, is_balanced, loads, read_numbers

BLOCKS = pytest.mark.parametrize("block_size", [None, 700], ids=["one block", "many blocks"])


@BLOCKS
@pytest.mark.parametrize("objective", ["both", "halo", "cut"])
def test_planted_communities_are_found(tmp_path, objective, block_size):
    edges, planted = communities(count=16)
    owners, result = assign(tmp_path, edges, 4, objective=objective, block_size=block_size)
    assert cut(edges, owners) <= 1.1 * cut(edges, planted % 4)
    assert halo(edges, owners) <= 1.1 * halo(edges, planted % 4)
    assert is_balanced(owners, 4) and is_balanced(owners[edges[:, 1]], 4) and not result.notes
    assert result.balance == {"nodes": tuple(loads(owners, 4)), "edges": tuple(loads(owners[edges[:, 1]], 4))}


def test_each_objective_wins_on_its_own_measure(tmp_path):
    random = np.random.default_rng(0)
    edges = (2000 * random.random((12_000, 2)) ** [3, 1]).astype(np.int64)
    for_halo, for_cut = (assign(tmp_path, edges, 4, objective=name)[0] for name in ("halo", "cut"))
    assert halo(edges, for_halo) < 0.95 * halo(edges, for_cut)
    assert cut(edges, for_cut) < 0.95 * cut(edges, for_halo)


def test_only_the_seed_and_the_block_size_matter(tmp_path, cluster):
    from distributed import Client

    edges = communities(count=4, size=80, between=0.3)[0]
    edges[::2, 1] = 7  # a hub that no block holds
    first = assign(tmp_path, edges, 2, block_size=500, workers=1)[0]
    assert (assign(tmp_path, edges, 2, block_size=500, workers=3, memory="600MiB")[0] == first).all()
    with Client(cluster):
        assert (assign(tmp_path, edges, 2, block_size=500)[0] == first).all()
    for number, piece in enumerate(np.array_split(edges, 7)):
        np.savetxt(tmp_path / f"edges-{number}.csv", piece, "%d", ",")
    halocut.assign(tmp_path / "edges-*.csv", tmp_path / "files", 2, block_size=500, progress=False)
    assert (read_numbers(tmp_path / "files" / "_N.txt") == first).all()
    assert (assign(tmp_path, edges, 2, block_size=500, seed=1)[0] != first).any()


@pytest.mark.parametrize("stages_before", [3, 9, 30, 52, 53, 54, 55, 56])
def test_an_interrupted_run_continues_to_the_same_result(tmp_path, monkeypatch, stages_before):
    edges = communities(count=4, size=80, between=0.3)[0]
    expected, stages, real_map = assign(tmp_path / "a", edges, 2, block_size=700)[0], itertools.count(), Run.map

    def interrupting(*arguments):
        if next(stages) == stages_before:
            raise KeyboardInterrupt
        return real_map(*arguments)

    monkeypatch.setattr(Run, "map", interrupting)
    with pytest.raises(KeyboardInterrupt):
        assign(tmp_path / "b", edges, 2, block_size=700)
    assert (assign(tmp_path / "b", edges, 2, block_size=700)[0] == expected).all()
    assert sorted(path.name for path in (tmp_path / "b").iterdir()) == ["_N.txt", "partition_meta.json"]


def test_direction_loops_repeats_and_isolated_nodes_survive(tmp_path):
    edges = np.array([(node, node + 1) for node in range(49)] + [(3, 3), (7, 8)])
    graph = Arrays(edges, num_nodes=55)
    store = halocut.partition(graph, tmp_path / "out", 4, progress=False)
    halocut.verify(tmp_path / "out", graph, progress=False)
    assert store.manifest.method == "multilevel"
    assert sum(part.cut_edges for part in store.manifest.parts) <= 5
    assert max(store.part(number).num_owned_nodes for number in range(4)) == 14


@settings(max_examples=40)
@given(
    nodes=st.integers(1, 60),
    pairs=st.lists(st.tuples(st.integers(0, 59), st.integers(0, 59)), max_size=80),
    parts=st.integers(1, 9),
    objective=st.sampled_from(["both", "halo", "cut"]),
    block_size=st.sampled_from([None, None, None, 40]),
)
def test_any_graph_gets_even_parts(tmp_path_factory, capfd, nodes, pairs, parts, objective, block_size):
    edges = np.array(pairs, np.int64).reshape(-1, 2) % nodes
    folder = tmp_path_factory.mktemp("any")
    owners, result = assign(folder, edges, parts, nodes, objective=objective, block_size=block_size)
    assert len(owners) == nodes and owners.max() < parts and is_balanced(owners, parts)
    assert loads(owners, parts).min() >= (nodes >= parts)
    assert is_balanced(owners[edges[:, 1]], parts) != any("balance edges" in note for note in result.notes)
    assert not capfd.readouterr().out


@BLOCKS
@pytest.mark.parametrize("shape", ["edgeless", "pairs", "star"])
def test_graphs_that_resist_clustering(tmp_path, shape, block_size):
    nodes = np.arange(3000)
    edges = {"edgeless": nodes[:0], "pairs": nodes, "star": np.column_stack([0 * nodes, nodes])}[shape].reshape(-1, 2)
    owners, result = assign(tmp_path, edges, 3, 3000, block_size=block_size)
    assert is_balanced(owners, 3) and not result.notes
    assert halo(edges, owners) == (2 if shape == "star" else 0)


@pytest.mark.parametrize("block_size", [None, 1500], ids=["one block", "many blocks"])
@pytest.mark.parametrize(("shape", "most_cut"), [("path", 30), ("tree", 40), ("pairs", 0)])
def test_refinement_does_not_melt_graphs_of_low_degree(tmp_path, shape, most_cut, block_size):
    random, nodes = np.random.default_rng(0), np.arange(1, 4000)
    parents = (random.random(len(nodes)) * nodes).astype(int) if shape == "tree" else nodes - 1
    edges = random.permutation(4000)[np.column_stack([parents, nodes])[:: 2 if shape == "pairs" else 1]]
    owners, result = assign(tmp_path, edges, 8, block_size=block_size)
    assert cut(edges, owners) <= most_cut and not result.notes


def test_annealing_that_does_harm_is_undone(tmp_path, monkeypatch):
    monkeypatch.setattr("halocut.tasks.multilevel.annealing.FINE_HEAT", 1e4)
    monkeypatch.setattr("halocut.tasks.multilevel.annealing.MOST_SWEEPS", 4)
    edges, planted = communities(count=16)
    for block_size in (None, 3000):
        assert cut(edges, assign(tmp_path, edges, 4, block_size=block_size)[0]) <= 1.1 * cut(edges, planted % 4)


@pytest.mark.parametrize("block_size", [None, 5000])
@pytest.mark.parametrize("imbalance", [0.006, 0])
def test_tight_bounds_hold_at_a_fair_price(tmp_path, imbalance, block_size):
    edges, planted = communities(count=16, size=200)
    owners, result = assign(tmp_path, edges, 8, imbalance=imbalance, block_size=block_size)
    assert is_balanced(owners, 8, imbalance) and is_balanced(owners[edges[:, 1]], 8, imbalance) and not result.notes
    assert cut(edges, owners) < 2 * cut(edges, planted % 8)


@pytest.mark.parametrize("classes", [2, 500], ids=["widened clusters", "many small classes"])
def test_no_task_solves_a_level_larger_than_planned(tmp_path, monkeypatch, classes):
    edges, solved, real_solve = communities(count=60, degree=3)[0], [], multilevel.solve_blocks

    def solve(location, blocks, *rest):
        solved.append(sum(block.nodes for block in blocks))
        return real_solve(location, blocks, *rest)

    monkeypatch.setattr(multilevel, "solve_blocks", solve)
    if classes == 2:
        monkeypatch.setattr("halocut.tasks.multilevel.goal.CLUSTERS_PER_PART", 10_000)
    labels = np.arange(6000) % classes
    owners, _ = assign(tmp_path, edges, 2, 6000, {"label": labels}, balance="nodes,label", block_size=2000)
    assert max(solved) <= 1000 and all(is_balanced(owners[labels == label], 2) for label in range(classes))


@pytest.mark.parametrize("block_size", [None, 600])
@pytest.mark.parametrize("seed", range(3))
def test_types_with_hardly_a_member_to_spare_reach_every_part(tmp_path, seed, block_size):
    random = np.random.default_rng(seed)
    many, few = (random.random((2500, 2)) ** 3 * [300, 17]).astype(int), random.integers(0, 300, (20, 2))
    few[:, 1] = np.arange(20)
    graph = Arrays(
        {"a:to:b": many, "a:rare:a": few},
        node_features={"a": {"x": np.zeros(300)}, "b": {"x": np.zeros(17)}},
        edge_features={"a:rare:a": {"w": np.zeros(20)}},
    )
    halocut.assign(graph, tmp_path, 16, balance="edges", block_size=block_size, progress=False)
    assert len(set(read_numbers(tmp_path / "b.txt"))) == len(set(read_numbers(tmp_path / "a.txt")[:20])) == 16


@BLOCKS
def test_new_nodes_are_even_although_edges_cannot_be(tmp_path, block_size):
    star = np.column_stack([np.zeros(2999, int), np.arange(1, 3000)])
    (tmp_path / "known.csv").write_text("id,part\n0,1\n5,3\n")
    options = {"assignment": tmp_path / "known.csv", "block_size": block_size}
    owners, result = assign(tmp_path / "out", np.concatenate([star, star[:, ::-1]]), 4, **options)
    assert owners[[0, 5]].tolist() == [1, 3] and is_balanced(owners, 4)
    assert result.notes[-1].endswith("times the mean; the bound is 1,544.")


def test_drift_counts_every_edge_of_a_hub(tmp_path):
    star = np.column_stack([np.arange(1, 3000), np.zeros(2999, int)])
    halocut.partition(Arrays(star), tmp_path / "store", 4, method="range", progress=False)
    _, result = assign(tmp_path / "out", star, 4, assignment=tmp_path / "store", block_size=500)
    assert result.notes[0].endswith("Cut edges went from 75.0% to 75.0%.")


@pytest.mark.parametrize("parts", [1, 8])
def test_one_part_and_more_parts_than_nodes(tmp_path, parts):
    graph = Arrays({"a:to:b": np.array([[0, 0], [1, 1], [2, 2], [2, 3]])}, num_nodes={"a": 3, "b": 4})
    store = halocut.partition(graph, tmp_path / "out", parts, progress=False)
    halocut.verify(tmp_path / "out", graph, progress=False)
    assert sorted(store.part(number).num_owned_nodes for number in range(parts)) == {1: [7], 8: [0] + [1] * 7}[parts]


def test_both_sides_of_a_bipartite_graph_are_even(tmp_path):
    edges, planted = communities()
    halocut.assign(Arrays({"user:buys:item": edges}), tmp_path, 4, progress=False)
    users, items = read_numbers(tmp_path / "user.txt"), read_numbers(tmp_path / "item.txt")
    assert is_balanced(users, 4) and is_balanced(items, 4) and is_balanced(items[edges[:, 1]], 4)
    assert np.count_nonzero(users[edges[:, 0]] != items[edges[:, 1]]) <= 1.1 * cut(edges, planted % 4)


def test_1024_parts(tmp_path):
    edges, planted = communities(count=1024, size=12, degree=5)
    owners, _ = assign(tmp_path, edges, 1024, balance="nodes")
    assert (loads(owners, 1024) == 12).all()
    assert cut(edges, owners) < 2 * cut(edges, planted)


@pytest.mark.parametrize("trained", [40, 0, 20])
def test_masks_that_are_full_empty_or_complementary(tmp_path, trained):
    nodes = np.arange(40)
    masks = {"train_mask": nodes < trained, "val_mask": (nodes >= trained) & (nodes % 2 == 0)}
    masks["test_mask"] = (nodes >= trained) & (nodes % 2 == 1)
    features = {name: mask.astype(np.int8) for name, mask in masks.items()}
    owners, result = assign(tmp_path, np.column_stack([nodes, np.roll(nodes, 1)]), 4, 40, features, balance=[*masks])
    assert set(result.balance) == {name for name, mask in masks.items() if mask.any()}
    assert all(is_balanced(owners[mask], 4) for mask in masks.values()) and not result.notes


@pytest.mark.parametrize("block_size", [None, 5000])
def test_training_nodes_are_spread_by_default(tmp_path, block_size):
    cliques = [(100 * c + a, 100 * c + b) for c in range(4) for a, b in itertools.permutations(range(100), 2)]
    edges = np.array(cliques + [(100 * c, (100 * c + 100) % 400) for c in range(4)])
    mask = np.arange(400) < 40
    owners, result = assign(tmp_path, edges, 4, 400, {"train_mask": mask}, block_size=block_size)
    assert loads(owners[mask], 4).tolist() == [10] * 4 == list(result.balance["train_mask"])
    assert is_balanced(owners, 4) and cut(edges, owners) < 0.3 * len(edges)


def test_each_class_of_a_label_is_spread(tmp_path):
    edges, planted = communities()
    labels = np.where(planted < 3, planted, np.nan)
    owners, result = assign(tmp_path, edges, 4, features={"label": labels}, balance="nodes, label")
    assert list(result.balance) == ["nodes", "label = 0", "label = 1", "label = 2"]
    assert all(loads(owners[planted == label], 4).max() == 25 for label in range(3))


@pytest.mark.parametrize("block_size", [None, 30_000])
def test_edges_are_even_although_hubs_receive_most(tmp_path, block_size):
    random = np.random.default_rng(0)
    many, few = random.integers(0, 10_000, (200_000, 2)), random.integers(0, 10_000, (2000, 2))
    many[:160_000, 1] %= 100
    graph = Arrays({"n:many:n": many, "n:few:n": few}, num_nodes={"n": 10_000})
    result = halocut.assign(graph, tmp_path, 4, block_size=block_size, progress=False)
    owners = read_numbers(tmp_path / "n.txt")
    assert is_balanced(owners[np.concatenate([many, few])[:, 1]], 4) and is_balanced(owners, 4) and not result.notes


@BLOCKS
def test_a_hub_that_outweighs_a_part_is_reported(tmp_path, caplog, block_size):
    edges = communities()[0]
    edges = np.concatenate([edges, edges * [1, 0]])
    owners, result = assign(tmp_path, edges, 4, block_size=block_size)
    assert is_balanced(owners, 4)
    assert result.balance["edges"] == tuple(loads(owners[edges[:, 1]], 4))
    assert max(result.balance["edges"]) < 0.6 * len(edges)
    assert cut(edges[:6400], owners) < 0.5 * 6400
    assert f"Could not balance edges within --imbalance: part {owners[0]} has" in caplog.text


@BLOCKS
@pytest.mark.parametrize("balance", [None, "nodes"])
def test_every_part_gets_each_type_that_has_features(tmp_path, balance, block_size):
    edges, planted = communities()
    close = np.flatnonzero(planted == 0)[:12]
    graph = Arrays(
        {"a:knows:a": edges, "b:in:a": np.column_stack([np.arange(12) % 5, close]), "a:rare:a": close.reshape(-1, 2)},
        node_features={"a": {"x": np.zeros(800)}, "b": {"x": np.zeros(5)}},
        edge_features={"a:rare:a": {"w": np.zeros(6)}},
    )
    result = halocut.assign(graph, tmp_path, 4, balance=balance, block_size=block_size, progress=False)
    owners, small = read_numbers(tmp_path / "a.txt"), read_numbers(tmp_path / "b.txt")
    assert set(small) == set(owners[close[1::2]]) == {0, 1, 2, 3} and not result.notes


@BLOCKS
@pytest.mark.parametrize("method", ["multilevel", "range"])
def test_trainers_split_each_part(tmp_path, method, block_size):
    edges, planted = communities(count=6, size=150)
    edges = np.argsort(np.argsort(planted, kind="stable"))[edges]
    options = {"method": method, "trainers_per_part": 3, "block_size": block_size, "balance": "nodes"}
    owners, result = assign(tmp_path / "a", edges, 2, **options)
    trainers = read_numbers(tmp_path / "a" / "trainer_id" / "_N.txt")
    assert (trainers // 3 == owners).all()
    assert all(is_balanced(trainers[owners == part] % 3, 3) for part in range(2))
    assert cut(edges, trainers) <= 1.05 * cut(edges, np.arange(900) // 150)
    part = halocut.partition(edges, tmp_path / "out", assignment=result, progress=False).part(1)
    assert (np.asarray(part.node_feature("_N", "trainer_id")) == trainers[owners == 1]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"balance": "node"}, "no --balance keyword or node feature 'node'. Choose from 'nodes'"),
        ({"balance": "wide"}, r"wide has rows of shape \(2,\)"),
        ({"balance": "real"}, "real holds 0.5, which is not a whole number"),
        ({"balance": ","}, "--balance is ','"),
        ({"imbalance": 3}, "Give a fraction"),
        ({"imbalance": float("nan")}, "Give a fraction"),
        ({"objective": "volume"}, "no --objective 'volume'"),
        ({"trainers_per_part": 0}, "--trainers-per-part is 0"),
        ({"trainers_per_part": 40_000}, "fewer than 65,536"),
        ({"method": "random", "trainers_per_part": 40_000}, r"Lower --parts or --trainers-per-part\.$"),
        ({"method": "random", "balance": "edges"}, "--balance steers the multilevel method, not --method random"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(halocut.InputError, match=message):
        assign(tmp_path / "out", [(0, 1)], 2, features={"wide": np.zeros((2, 2)), "real": np.full(2, 0.5)}, **options)
    assert not (tmp_path / "out").exists()


def test_a_budget_that_is_too_small_is_refused_with_one_that_is_enough():
    method, huge = choose_method(AssignOptions(parts=8), None), Outline(200_000_000, 1000, exact=True)
    with pytest.raises(halocut.InputError, match="too small to assign 200,000,000 nodes") as refusal:
        method.stages(huge, Budget.of(768 << 20, 2))
    enough = parse_size("", re.search(r"--memory to (\w+)", str(refusal.value))[1])
    assert method.stages(huge, Budget.of(enough, 7))
    assert method.stages(replace(huge, nodes=40_000_000, edges=10**9), Budget.of(4 << 30, 2))
