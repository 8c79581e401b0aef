"""Trains GraphSAGE under DistDGL."""

import dgl
import torch
from dgl.nn import SAGEConv
from torch.nn import functional

from tests.exports.graphs import Input

from .partitioners import as_dgl_graph
from .servers import served

HIDDEN, EPOCHS, SEEDS = 32, 50, 3


def partition_with_dgl(source, out):
    graph = Input.read(source)
    dgl.distributed.partition_graph(as_dgl_graph(graph), graph.name, 2, out, part_method="random")


def accuracy(config, graphbolt=False):
    """On the nodes that it was not trained on, averaged over a few seeds.

    There is no dropout, whose draws would follow the order of the nodes, so runs differ by their sampling alone.
    """
    with served(config, graphbolt) as remote:
        everyone = torch.arange(remote.num_nodes())
        training, labels = remote.ndata["train_mask"][everyone].bool(), remote.ndata["label"][everyone]
        scores = []
        for seed in range(SEEDS):
            torch.manual_seed(seed)
            widths = (remote.ndata["feat"].shape[1], HIDDEN, int(labels.max()) + 1)
            layers = torch.nn.ModuleList(SAGEConv(*widths[i : i + 2], "gcn") for i in (0, 1))
            optimizer = torch.optim.Adam(layers.parameters(), lr=0.01, weight_decay=5e-4)
            for _ in range(EPOCHS):
                optimizer.zero_grad()
                outputs = predict(layers, remote, everyone[training], 10, graphbolt)
                functional.cross_entropy(outputs, labels[training]).backward()
                optimizer.step()
            with torch.no_grad():
                outputs = predict(layers, remote, everyone[~training], -1, graphbolt)
            scores.append(float((outputs.argmax(1) == labels[~training]).float().mean()))
        return sum(scores) / len(scores)


def predict(layers, remote, seeds, fanout, graphbolt):
    blocks = []
    for _ in layers:
        sample = dgl.distributed.sample_neighbors(remote, seeds, fanout, use_graphbolt=graphbolt)
        blocks.insert(0, dgl.to_block(sample, seeds))
        seeds = blocks[0].srcdata[dgl.NID]
    hidden = layers[0](blocks[0], remote.ndata["feat"][seeds].float()).relu()
    return layers[1](blocks[1], hidden)
