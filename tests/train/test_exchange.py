import csv
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import halocut

torch = pytest.importorskip("torch")
from halocut.torch import HaloExchange  # noqa: E402

EXAMPLE = Path(__file__).parents[2] / "examples" / "gcn_cora.py"


def local_nodes(part, node_type, layers):
    ids = part.node_ids[: part.layer_offsets[layers + 1 if layers else -1]]
    return ids if node_type is None else ids[part.graph.nodes.type_of(ids) == part.graph.node_types.index(node_type)]


def check_exchange(graph, rank, node_type, layers):
    """Each rank works out the whole result alone, and compares its share."""
    exchange = HaloExchange(graph.part(rank), node_type=node_type, layers=layers)
    ids = [local_nodes(graph.part(number), node_type, layers) for number in range(graph.num_parts)]
    owned = ids[rank][graph.nodes.owner(ids[rank]) == rank]
    torch.manual_seed(0)
    whole = torch.rand(graph.num_nodes, 2, 3, dtype=torch.float64, requires_grad=True)
    for values in whole.detach().bfloat16(), whole[:, 0, 0] > 0.5, (whole * 99).short()[:, :, ::2], whole[:, :0]:
        torch.testing.assert_close(exchange(values[owned]), values[ids[rank]], rtol=0, atol=0)

    def derivatives(loss, x):
        (first,) = torch.autograd.grad(loss, x, create_graph=True)
        return first, *torch.autograd.grad(first.square().sum(), x)

    expected = derivatives(sum((number + 1) * whole[each].pow(3).sum() for number, each in enumerate(ids)), whole)
    x = whole[owned].detach().requires_grad_()
    found = derivatives((rank + 1) * exchange(x).pow(3).sum(), x)
    torch.testing.assert_close(found, tuple(each[owned] for each in expected))
    exchange(x).sum().backward()  # whose gradient has strides of zero
    assert x.grad[:, 0, 0].tolist() == np.bincount(np.concatenate(ids), minlength=graph.num_nodes)[owned].tolist()
    with pytest.raises(halocut.InputError, match="one row for each"):
        exchange(torch.zeros(len(owned) + 1))


def run_rank(rank, rendezvous, typed, deep, plain):
    torch.distributed.init_process_group("gloo", rendezvous, timedelta(seconds=60), world_size=4, rank=rank)
    typed, deep, plain = map(halocut.open, (typed, deep, plain))
    for graph, node_type, layers in (typed, None, None), (deep, None, None), (deep, "user", 1), (deep, "Brand", None):
        check_exchange(graph, rank, node_type, layers)
    with pytest.raises(halocut.InputError, match=r"hold parts \[0, 1, 2, 0\]"):
        HaloExchange(typed.part(rank % 3))
    with pytest.raises(halocut.InputError, match="different partitions"):
        HaloExchange((typed if rank else plain).part(rank))
    group = torch.distributed.new_group([1, 2, 3])
    if rank:
        part = plain.part(rank - 1)
        assert HaloExchange(part, group)(torch.tensor(part.node_ids[: part.num_owned_nodes])).tolist() == list(
            part.node_ids
        )
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def test_values_and_gradients_across_four_processes(graphs, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    stores = (graphs[name][1].location.url for name in ("typed", "typed-deep", "plain"))
    torch.multiprocessing.spawn(run_rank, ((tmp_path / "rendezvous").as_uri(), *stores), nprocs=4)


def test_a_process_group_is_needed(graphs):
    with pytest.raises(halocut.InputError, match="init_process_group"):
        HaloExchange(graphs["plain"][1].part(0))


def test_the_example_matches_one_process_and_predicts_by_paper_id(tmp_path):
    random, subjects = np.random.default_rng(0), ["Theory", "Agents", "Vision"]
    papers = dict(zip(random.permutation(10_000)[:90].tolist(), random.integers(0, 3, 90).tolist(), strict=True))
    lines = [[paper, *np.eye(3, dtype=int)[label], subjects[label]] for paper, label in papers.items()]
    (tmp_path / "cora.content").write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    pairs = [(a, b) for a, b in random.choice(list(papers), (600, 2)) if papers[a] == papers[b] or a % 20 == 0]
    (tmp_path / "cora.cites").write_text("".join(f"{a}\t{b}\n" for a, b in pairs))
    command = [sys.executable, EXAMPLE, tmp_path, "--parts", "2", "--predictions", tmp_path / "predictions.csv"]
    subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    with open(tmp_path / "predictions.csv") as file:
        predicted = {int(row["paper"]): row["subject"] for row in csv.DictReader(file)}
    assert list(predicted) == list(papers)
    assert np.mean([predicted[paper] == subjects[label] for paper, label in papers.items()]) > 0.9
