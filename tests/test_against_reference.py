"""The stored arrays equal the naive reference's, whatever the graph, the options and the sizes of tasks."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import halocut
from tests import reference
from tests.toys import partition_finely, random_toy, write_toy

DTYPES = ["bool", "int8", "uint16", "int64", "float16", "float32", "complex64"]


@st.composite
def features(draw, count):
    found = {}
    for name in draw(st.sets(st.sampled_from(["a", "b/c"]))):
        dtype, shape = np.dtype(draw(st.sampled_from(DTYPES))), draw(st.sampled_from([(), (1,), (3,), (2, 2), (0,)]))
        random = np.random.default_rng(draw(st.integers(0, 9)))
        size = count * int(np.prod(shape)) * dtype.itemsize
        found[name] = (
            random.integers(0, 2 if dtype.kind == "b" else 256, size, np.uint8).view(dtype).reshape(count, *shape)
        )
    return found


@st.composite
def toys(draw):
    names = draw(st.permutations(["user", "item", "Brand"]))[: draw(st.integers(1, 3))]
    nodes = {name: draw(st.sampled_from([0, 1, 3, 12, 70])) for name in names}
    parts = draw(st.sampled_from([1, 2, 3, 7]))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    edges = {}
    for relation in range(draw(st.sampled_from([0, 1, 1, 2, 4]))):
        ends = [draw(st.sampled_from(names)) for _ in range(2)]
        count = draw(st.sampled_from([0, 2, 25, 90])) if all(nodes[end] for end in ends) else 0
        skew = draw(st.sampled_from([1, 6]))
        columns = [(random.random(count) ** skew * nodes[end]).astype(int).tolist() for end in ends]
        edges[f"{ends[0]}:r{relation % 3}:{ends[1]}"] = list(zip(*columns, strict=True))
    edge_data = {name: draw(features(len(pairs))) for name, pairs in edges.items()}
    for name in list(edges)[:2]:
        times = random.integers(-3, 4, len(edges[name])) * draw(st.sampled_from([1, 2**60, 0.25]))
        edge_data[name]["time"] = times
    owners = {name: random.integers(0, parts, count).tolist() for name, count in nodes.items()}
    return reference.Toy(nodes, edges, owners, parts, {n: draw(features(c)) for n, c in nodes.items()}, edge_data)


LAYOUTS = st.fixed_dictionaries(
    {
        "halo_hops": st.sampled_from([1, 1, 2, 3]),
        "halo_out_edges": st.booleans(),
        "undirected": st.booleans(),
        "sort_edges_by": st.sampled_from([None, "time"]),
    }
)
SIZES = st.fixed_dictionaries(
    {
        "task_bytes": st.sampled_from([1 << 10, 1 << 12, 1 << 24]),
        "table_bytes": st.sampled_from([270, 1 << 20]),
        "chunk_bytes": st.sampled_from([48, 1 << 20]),
    }
)


@settings(max_examples=80)
@given(toys(), LAYOUTS, SIZES, st.integers(1, 3))
def test_random_heterogeneous_graphs(toy, layout, sizes, files):
    if not toy.edges:
        layout["sort_edges_by"] = None
    with tempfile.TemporaryDirectory() as folder:
        source = write_toy(toy, Path(folder) / "in", files)
        graph = partition_finely(source, Path(folder) / "out", assignment=source / "assignment", **layout, **sizes)
        assert reference.contents(graph) == reference.partition(toy, **layout)
        halocut.verify(graph, source, progress=False)


@pytest.mark.parametrize("edge_types", [1, 3])
@pytest.mark.parametrize("layout", [{}, {"halo_hops": 2, "halo_out_edges": True, "sort_edges_by": "time"}])
def test_a_hub_splits_over_many_blocks(tmp_path, edge_types, layout):
    toy = random_toy(1, {"n": 60}, {f"n:r{t}:n": 200 for t in range(edge_types)}, hub_share=0.7)
    source = write_toy(toy, tmp_path / "in")
    graph = partition_finely(source, tmp_path / "out", 1 << 11, assignment=source / "assignment", **layout)
    assert reference.contents(graph) == reference.partition(toy, **layout)
    degrees = np.concatenate([np.diff(graph.part(p).indptr[: graph.part(p).num_owned_nodes + 1]) for p in range(3)])
    expected = np.bincount([int(degree).bit_length() for degree in degrees])
    assert np.array_equal(np.asarray(graph.in_degree_counts()).sum(axis=0), expected)


def test_the_64_bit_path_gives_the_same_arrays(tmp_path, monkeypatch):
    monkeypatch.setattr("halocut.storage.rows.NARROW_LIMIT", 20)
    toy, layout = random_toy(2, hub_share=0.3), {"halo_hops": 2, "halo_out_edges": True, "undirected": True}
    source = write_toy(toy, tmp_path / "in")
    graph = partition_finely(source, tmp_path / "out", assignment=source / "assignment", **layout)
    assert graph.part(0).record.arrays["indices"].spec.dtype == "int64"
    assert reference.contents(graph) == reference.partition(toy, **layout)


def test_traffic_counts_halo_nodes_and_cut_edges_by_owner(tmp_path):
    source = write_toy(random_toy(3, parts=5), tmp_path / "in")
    graph = partition_finely(source, tmp_path / "out", assignment=source / "assignment")
    expected = []
    for part in map(graph.part, range(5)):
        halo = graph.nodes.owner(part.halo_node_ids)
        sources = graph.nodes.owner(part.node_ids[np.asarray(part.indices)])
        expected += [[part.number, o, (halo == o).sum(), (sources == o).sum()] for o in np.unique(halo)]
    assert graph.traffic_rows().tolist() == expected
    assert halocut.inspect(graph).cut_edges == sum(row[3] for row in expected)
