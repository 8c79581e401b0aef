import numpy as np
import pytest

from tests.reference import Toy
from tests.toys import partition_toy, random_toy


def ring(nodes=12, parts=3):
    edges = [(node, (node + 1) % nodes) for node in range(nodes)]
    owners = [node * parts // nodes for node in range(nodes)]
    return Toy({"n": nodes}, {"n:next:n": edges}, {"n": owners}, parts, {"n": {"mask": np.ones(nodes, bool)}})


@pytest.fixture(scope="session")
def toy():
    return random_toy(hub_share=0.1)


@pytest.fixture(scope="session")
def graph(toy, tmp_path_factory):
    return partition_toy(toy, tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def edges(toy):
    """The toy's edges as pairs of nodes, and a node as (type, input ID)."""
    return [
        ((name.split(":")[0], source), (name.split(":")[2], destination))
        for name, pairs in toy.edges.items()
        for source, destination in pairs
    ]
