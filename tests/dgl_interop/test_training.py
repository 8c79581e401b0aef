import numpy as np
import pytest

import halocut
from tests.exports.graphs import Input


def planted():
    """Features say little about a node's class, and its neighbours' features much more."""
    random = np.random.default_rng(0)
    labels = random.permutation(900) % 3
    sources, destinations = random.integers(0, 900, (2, 30_000))
    kept = (labels[sources] == labels[destinations]) | (random.random(30_000) < 0.05)
    features = (np.eye(3, 8)[labels] + random.normal(0, 1.2, (900, 8))).astype(np.float32)
    data = {"feat": features, "label": labels, "train_mask": np.arange(900) < 200}
    return Input("planted", {"_N": 900}, {"_N:_E:_N": (sources[kept], destinations[kept])}, {"_N": data})


def cora(shared_data):
    graph = Input.read(shared_data / "chunked" / "cora")
    ((name, (citing, cited)),) = graph.edges.items()
    graph.edges[name] = np.concatenate([citing, cited]), np.concatenate([cited, citing])
    return graph


@pytest.mark.parametrize("dataset", ["planted", "cora"])
def test_graphsage_learns_as_well_as_from_dgls_partitions(in_dgl, tmp_path, graph_name, request, dataset):
    graph = planted() if dataset == "planted" else cora(request.getfixturevalue("shared_data"))
    graph.name = graph_name
    source = graph.write(tmp_path / "in")
    in_dgl("training.partition_with_dgl", source, tmp_path / "theirs")
    theirs = in_dgl("training.accuracy", tmp_path / "theirs" / f"{graph_name}.json")
    assert theirs > 0.7, "the model must learn, for the comparison to mean anything"
    store = halocut.partition(source, tmp_path / "store", parts=2)
    for to in ("dgl", "graphbolt"):
        ours = in_dgl("training.accuracy", halocut.export(store, tmp_path / to, to), to == "graphbolt")
        print(f"{dataset}: {ours:.3f} from --to {to}, {theirs:.3f} from DGL's partitions")
        assert ours > theirs - 0.025
