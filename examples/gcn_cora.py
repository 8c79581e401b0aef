"""Train a GCN on Cora with one process per part, and check it against the same model in a single process.

    python examples/gcn_cora.py FOLDER --parts 2 4 --predictions predictions.csv

FOLDER holds cora.cites and cora.content, as LINQS distributes them (Sen et al., 2008). The processes talk through gloo,
on loopback. Each reads its own part only, and gets its HALO nodes' activations from their owners in every layer.
"""

import argparse
import csv
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from torch.multiprocessing.spawn import spawn

import halocut
from halocut.torch import HaloExchange, load_part

HIDDEN = 16
TRAINING_SHARE = 5  # every paper whose ID is a multiple of this
TOLERANCE = 1e-4  # relative to the largest value
Propagate = Callable[[Tensor], Tensor]
warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


class GCN(torch.nn.Module):
    def __init__(self, words: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = torch.nn.Linear(words, HIDDEN), torch.nn.Linear(HIDDEN, classes)

    def forward(self, x: Tensor, propagate: Propagate) -> Tensor:
        return propagate(self.second(propagate(self.first(x)).relu()))


@dataclass
class Papers:
    """The papers that one process trains on."""

    ids: np.ndarray
    words: Tensor
    labels: Tensor
    classes: int
    propagate: Propagate


def train(papers: Papers, epochs: int, add_up: Callable[[Tensor], object]) -> tuple[Tensor, Tensor]:
    """The final outputs, and the first step's gradients. `add_up` sums a tensor over all processes, in place."""
    torch.manual_seed(0)
    model = GCN(papers.words.shape[1], papers.classes)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.9, weight_decay=5e-4)
    training = torch.from_numpy(papers.ids % TRAINING_SHARE == 0)
    add_up(total := training.sum())
    for epoch in range(epochs):
        optimizer.zero_grad()
        outputs = model(papers.words, papers.propagate)
        loss = torch.nn.functional.cross_entropy(outputs[training], papers.labels[training], reduction="sum")
        (loss / total).backward()
        gradients = [weights.grad for weights in model.parameters() if weights.grad is not None]
        for gradient in gradients:
            add_up(gradient)
        if epoch == 0:
            first_gradients = torch.cat([gradient.flatten() for gradient in gradients])
        optimizer.step()
    with torch.no_grad():
        return model(papers.words, papers.propagate), first_gradients


def train_part(rank: int, work: Path, epochs: int) -> None:
    """What each process runs."""
    graph = halocut.open(work / "store")
    torch.set_num_threads(1)
    dist.init_process_group("gloo", (work / "rendezvous").as_uri(), rank=rank, world_size=graph.num_parts)
    part = graph.part(rank)
    tensors, exchange = load_part(part, dtype=torch.float32), HaloExchange(part)
    adjacency = tensors.adjacency()
    scale = (tensors.indptr.diff()[: part.num_owned_nodes, None] + 1).rsqrt()

    def propagate(x: Tensor) -> Tensor:
        scaled = scale * x
        return scale * (adjacency @ exchange(scaled) + scaled)

    (features,) = tensors.node_features.values()
    classes = len(graph.nodes.categories("subject"))
    ids = np.asarray(part.original_node_ids())
    papers = Papers(ids, features["words"], features["subject"].long(), classes, propagate)
    torch.save(train(papers, epochs, dist.all_reduce), work / f"result-{rank}.pt")
    dist.destroy_process_group()


def train_in_parts(data: Path, work: Path, parts: int, words: int, epochs: int) -> tuple[halocut.Graph, Tensor, Tensor]:
    """The partition, the outputs in the order of cora.content, and the first gradients."""
    graph = halocut.partition(
        data / "cora.cites",
        work / "store",
        parts=parts,
        nodes=data / "cora.content",
        node_features=f"words=1..{words}:float32,subject={words + 1}",
        undirected=True,
        progress=False,
    )
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    spawn(train_part, (work, epochs), nprocs=parts)
    results = [torch.load(work / f"result-{rank}.pt", weights_only=True) for rank in range(parts)]
    outputs = graph.to_input_order([each.numpy() for each, _ in results])
    return graph, torch.from_numpy(outputs), results[0][1]


def read_whole(data: Path) -> Papers:
    """All papers, read without halocut."""
    table = np.loadtxt(data / "cora.content", str)
    ids, (subjects, labels) = table[:, 0].astype(np.int64), np.unique(table[:, -1], return_inverse=True)
    row_of = {paper: row for row, paper in enumerate(ids.tolist())}
    matrix = torch.eye(len(ids))
    for cited, citing in np.loadtxt(data / "cora.cites", np.int64).tolist():
        for pair in {(cited, citing), (citing, cited)}:
            matrix[row_of[pair[0]], row_of[pair[1]]] += 1
    scale = matrix.sum(1).rsqrt()
    normalised = (scale[:, None] * matrix * scale).to_sparse()
    words = torch.from_numpy(table[:, 1:-1].astype(np.float32))
    return Papers(ids, words, torch.from_numpy(labels), len(subjects), normalised.mm)


def difference(values: Tensor, expected: Tensor) -> float:
    return float((values - expected).abs().max() / expected.abs().max())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="FOLDER", help="the folder with cora.cites and cora.content")
    parser.add_argument("--parts", type=int, nargs="+", default=[2, 4], help="numbers of processes (default: 2 4)")
    parser.add_argument("--epochs", type=int, default=50, help="at least 1 (default: 50)")
    parser.add_argument("--predictions", type=Path, metavar="FILE", help="write each paper's predicted subject here")
    arguments = parser.parse_args()
    if arguments.epochs < 1 or not all((arguments.data / name).is_file() for name in ("cora.cites", "cora.content")):
        parser.error("give a folder with cora.cites and cora.content, and at least 1 epoch")

    whole = read_whole(arguments.data)
    expected_outputs, expected_gradients = train(whole, arguments.epochs, add_up=lambda tensor: None)
    unseen, worst = torch.from_numpy(whole.ids % TRAINING_SHARE != 0), []
    for parts in arguments.parts:
        with tempfile.TemporaryDirectory() as work:
            words = whole.words.shape[1]
            graph, outputs, gradients = train_in_parts(arguments.data, Path(work), parts, words, arguments.epochs)
            paper_ids, names = graph.nodes.original_ids_in_input_order(), graph.nodes.categories("subject")
        accuracy = (outputs.argmax(1) == whole.labels)[unseen].float().mean()
        worst += [difference(outputs, expected_outputs), difference(gradients, expected_gradients)]
        print(
            f"{parts} processes: accuracy {accuracy:.1%} on unseen papers; "
            f"outputs differ from one process's by {worst[-2]:.1e}, and gradients by {worst[-1]:.1e}"
        )
    if arguments.predictions:
        with arguments.predictions.open("w", newline="") as file:
            predicted = (names[label] for label in outputs.argmax(1).tolist())
            csv.writer(file).writerows([("paper", "subject"), *zip(paper_ids.tolist(), predicted, strict=True)])
    return 0 if all(each <= TOLERANCE for each in worst) else 1


if __name__ == "__main__":
    sys.exit(main())
