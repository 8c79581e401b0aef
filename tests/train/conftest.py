import numpy as np
import pytest

from tests.toys import partition_finely, random_toy, write_toy


def build(toy, folder, **options):
    source = write_toy(toy, folder / "in")
    return toy, partition_finely(source, folder / "out", assignment=source / "assignment", **options)


def typed_toy():
    """Part 3 is empty, and most parts have no Brand."""
    toy, random = random_toy(), np.random.default_rng(1)
    toy.parts = 4
    toy.node_data["item"] = {
        "price": random.random(25),
        "stock": random.integers(0, 2**16, (25, 2)).astype(np.uint16),
        "phase": (random.random(25) + 1j).astype(np.complex64),
        "nothing": np.empty((25, 0), np.float32),
    }
    toy.node_data["Brand"] = {"known": np.array([True, False])}
    return toy


def plain_toy():
    toy = random_toy(2, {"_N": 60}, {"_N:_E:_N": 400})
    toy.node_data["_N"]["year"] = np.random.default_rng(3).integers(2000, 2010, 60)
    return toy


GRAPHS = {
    "plain": (plain_toy, {}),
    "typed": (typed_toy, {}),
    "plain-deep": (lambda: random_toy(4, {"_N": 60}, {"_N:_E:_N": 90}), {"halo_hops": 2, "halo_out_edges": True}),
    "typed-deep": (typed_toy, {"halo_hops": 2, "sort_edges_by": "time"}),
}


@pytest.fixture(scope="session")
def graphs(tmp_path_factory):
    """By name, a toy and its partition, in chunks of a few rows."""
    return {name: build(make(), tmp_path_factory.mktemp(name), **options) for name, (make, options) in GRAPHS.items()}


@pytest.fixture(params=GRAPHS)
def any_graph(request, graphs):
    return graphs[request.param]


@pytest.fixture(scope="session")
def timed(tmp_path_factory):
    """Distinct edges between named nodes, as (source, destination, time), those from time 80 on held out."""
    import halocut

    folder, random = tmp_path_factory.mktemp("timed"), np.random.default_rng(5)
    pairs = random.permutation(30 * 30)[:300].tolist()
    rows = [(f"n{pair // 30}", f"n{pair % 30}", int(random.integers(0, 100))) for pair in pairs]
    (folder / "edges.csv").write_text("src,dst,time\n" + "".join(f"{s},{d},{t}\n" for s, d, t in rows))
    options = {"edge_features": "time", "time_column": "time", "held_out_after": ["test=79"], "sort_edges_by": "time"}
    return rows, halocut.partition(folder / "edges.csv", folder / "out", parts=3, method="random", **options)
