"""PyG's own loaders over the stores. ``test_pyg.py`` runs these where torch-sparse or pyg-lib is installed."""

from collections import Counter

import numpy as np
import pytest
import torch
from torch_geometric.loader import LinkLoader, LinkNeighborLoader, NeighborLoader, NodeLoader

from halocut.pyg import held_out, owned_nodes, stores, temporal_sampler, to_data


@pytest.mark.parametrize(("fanout", "workers"), [(-1, 0), (2, 1)])
def test_neighbours_without_types(graphs, fanout, workers):
    toy, graph = graphs["plain"]
    pairs, seen = toy.edges["_N:_E:_N"], []
    degrees = Counter(destination for _, destination in pairs)
    data = stores(graph, node_features={"x": "feat"}, dtype="float32")
    seeds = owned_nodes(graph.part(1), mask="train_mask")
    for batch in NeighborLoader(data, [fanout] * 2, input_nodes=seeds, batch_size=4, num_workers=workers):
        nodes, edges = graph.nodes.input_ids()[batch.n_id.numpy()], graph.edges.input_ids()[batch.e_id.numpy()]
        np.testing.assert_array_equal(batch.x, toy.node_data["_N"]["feat"][nodes].astype(np.float32), strict=True)
        assert nodes[batch.edge_index.numpy()].T.tolist() == [list(pairs[edge]) for edge in edges]
        assert len(set(edges)) == len(edges)
        for row, node in enumerate(nodes[: batch.batch_size]):
            assert (batch.edge_index[1] == row).sum() == (degrees[node] if fanout < 0 else min(fanout, degrees[node]))
            seen.append(node)
    assert seen == graph.nodes.input_ids()[seeds.numpy()].tolist() != []


@pytest.mark.parametrize("name", ["typed", "typed-deep"])
def test_neighbours_with_types(graphs, name):
    toy, graph = graphs[name]
    data, found = stores(graph, node_features=["feat", "price"]), set()
    for batch in NeighborLoader(data, [-1] * 3, input_nodes="Brand", batch_size=1):
        nodes = {kind: graph.nodes.input_ids(kind)[batch[kind].n_id.numpy()] for kind in toy.nodes}
        np.testing.assert_array_equal(batch["user"].feat, toy.node_data["user"]["feat"][nodes["user"]])
        np.testing.assert_array_equal(batch["item"].price, toy.node_data["item"]["price"][nodes["item"]])
        for key, edges in batch.edge_items():
            ids = graph.edges.input_ids(key)[edges.e_id.numpy()]
            ends = nodes[key[0]][edges.edge_index[0].numpy()], nodes[key[2]][edges.edge_index[1].numpy()]
            assert len(ids) and list(zip(*ends, strict=True)) == [toy.edges[":".join(key)][each] for each in ids]
        found.update(graph.edges.input_ids("item:of:Brand")[batch["item", "of", "Brand"].e_id.numpy()].tolist())
    assert found == set(range(25))


def test_neighbours_within_one_part(graphs):
    toy, graph = graphs["plain-deep"]
    data, pairs = to_data(graph.part(0)), toy.edges["_N:_E:_N"]
    (batch,) = NeighborLoader(data, [-1, -1], input_nodes=data.owned, batch_size=100)
    first = {node for node, owner in enumerate(toy.owners["_N"]) if owner == 0}
    reached = first | {source for source, destination in pairs if destination in first}
    expected = [number for number, (_, destination) in enumerate(pairs) if destination in reached]
    assert sorted(graph.edges.to_original(batch.edge_global_id)) == expected


def named_edges(graph, nodes, edge_index):
    return [tuple(pair) for pair in graph.nodes.original_ids()[nodes.n_id[edge_index].numpy()].T]


@pytest.mark.parametrize("before", [None, 40])
def test_links_show_no_held_out_or_later_edge(timed, before):
    rows, graph = timed
    time_of, labels, shown = {(s, d): time for s, d, time in rows}, set(), set()
    features, topology = stores(graph, time="time" if before else None, before=before)
    seeds = None, held_out(graph, "test")
    for batch in LinkNeighborLoader((features, topology), [-1, -1], edge_label_index=seeds, batch_size=8):
        edges = named_edges(graph, batch, batch.edge_index)
        assert features.get_tensor((None, None), "time", batch.e_id).tolist() == [time_of[edge] for edge in edges]
        shown.update(edges)
        labels.update(named_edges(graph, batch, batch.edge_label_index))
    assert labels == {edge for edge, time in time_of.items() if time >= 80}
    assert shown == {edge for edge, time in time_of.items() if time < (before or 80)}


def test_sampling_by_time_needs_time_order(graphs):
    with pytest.raises(ValueError, match="sorted"):
        NeighborLoader(stores(graphs["plain"][1]), [2], input_nodes=torch.arange(3), time_attr="year")


@pytest.mark.parametrize("hetero", [False, True])
@pytest.mark.parametrize("name", ["plain", "timed"])  # sorted in memory, and in the store
def test_temporal_links_show_the_past_and_nothing_else(graphs, timed, name, hetero):
    graph = timed[1] if name == "timed" else graphs[name][1]
    data = stores(graph, time="time", hetero=hetero)
    sources, destinations, _ = stores(graph)[1].coo()
    times, key = torch.tensor(graph.edges.feature("time").tolist()), ("_N", "_E", "_N") if hetero else None
    seeds = {"edge_label_index": (key, torch.stack([sources, destinations])), "edge_label_time": times - 1}
    if hetero:
        loader = LinkLoader(data, temporal_sampler(data, [-1]), **seeds)
    else:
        loader = LinkNeighborLoader(data, [-1], time_attr="edge_time", **seeds)
    for edge, batch in enumerate(loader):
        into = [destinations == sources[edge], destinations == destinations[edge]]
        expected = torch.cat([torch.nonzero(each & (times < times[edge])).flatten() for each in into])
        assert sorted((batch[key] if hetero else batch).e_id.tolist()) == sorted(expected.tolist())


@pytest.mark.parametrize("hetero", [False, True])
def test_temporal_neighbours_are_no_younger_than_their_seed(graphs, hetero):
    toy, graph = graphs["plain"]
    features, topology = stores(graph, time="year", hetero=hetero)
    years, seeds = toy.node_data["_N"]["year"], "_N" if hetero else torch.arange(60)
    loader = NeighborLoader((features, topology), [-1], input_nodes=seeds, time_attr=features.time_attr)
    for seed, batch in zip(graph.nodes.input_ids(), loader, strict=True):
        edges = graph.edges.input_ids()[(batch["_N", "_E", "_N"] if hetero else batch).e_id.numpy()]
        pairs = enumerate(toy.edges["_N:_E:_N"])
        assert sorted(edges) == [number for number, (s, d) in pairs if d == seed and years[s] <= years[seed]]


def test_temporal_sampling_where_one_type_of_several_has_times(graphs):
    toy, graph = graphs["typed"]
    data, name = stores(graph, time="time", node_features=[]), "user:likes:item"
    seeds = {"input_nodes": "Brand", "input_time": torch.tensor([9, 9]), "batch_size": 2}
    (batch,) = NodeLoader(data, temporal_sampler(data, [-1, -1]), **seeds)
    edges = graph.edges.input_ids(name)[batch["user", "likes", "item"].e_id.numpy()]
    past = np.flatnonzero(toy.edge_data[name]["time"] <= 9)
    items = [item for item, _ in set(toy.edges["item:of:Brand"])]  # once for each seed that reaches it
    assert sorted(edges) == sorted(edge for item in items for edge in past if toy.edges[name][edge][1] == item)
