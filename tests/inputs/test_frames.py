import numpy as np
import pytest
from distributed import Client

import halocut
from halocut.storage.errors import InputError
from halocut.storage.inputs import frames
from halocut.storage.inputs.options import InputOptions
from halocut.storage.inputs.sources import describe

from .ingesting import features_of, ids_of, pairs_of, read
from .reading_back import original_edges

pd = pytest.importorskip("pandas")
dd = pytest.importorskip("dask.dataframe")


@pytest.fixture
def edges(monkeypatch):
    monkeypatch.setattr(frames, "FRAME_BYTES", 4096)
    numbers = np.arange(500)
    names = pd.Series([f"u{n % 50}" for n in numbers])
    return pd.DataFrame({"src": names, "dst": names[::-1].astype("category").values, "w": np.float32(numbers)})


@pytest.mark.parametrize("lazy", [False, True])
def test_frames_of_edges_and_nodes(small_run, edges, lazy):
    nodes = pd.DataFrame({"age": np.arange(50, dtype=np.int8)}, index=pd.Index([f"u{n}" for n in range(50)], name="id"))
    given = [dd.from_pandas(each, npartitions=3, sort=False) if lazy else each for each in (edges, nodes)]
    graph = read(small_run, given[0], edge_features=["w"], nodes=given[1], node_features="age")
    assert pairs_of(graph) == list(zip(edges.src, edges.dst, strict=True))
    assert ids_of(graph.nodes[0]) == list(nodes.index)
    assert features_of(graph.edges[0])["w"].tobytes() == edges.w.values.tobytes()
    assert features_of(graph.nodes[0])["age"].tobytes() == nodes.age.values.tobytes()


def test_vectors_nan_and_columns_of_anything(small_run):
    frame = pd.DataFrame(
        {"a": [1, 2], "b": [2, 1], "v": list(np.eye(2, dtype="f4")), "x": [np.nan, 1], "junk": [{}, 3]}
    )
    found = features_of(read(small_run, {"edges": {"n:e:n": {"file": frame, "features": ["v", "x"]}}}).edges[0])
    assert found["v"].tobytes() == np.eye(2, dtype="f4").tobytes() and np.isnan(found["x"][0])


def test_a_null_is_named_by_its_row(small_run, edges):
    edges.loc[400, "src"] = None
    with pytest.raises(InputError, match="the data frame, row 401: source node ID has no value"):
        read(small_run, edges)


def test_the_fingerprint_follows_the_columns_in_use(edges):
    first = describe(edges, InputOptions()).fingerprint
    assert describe(edges.assign(w=edges.w + 1), InputOptions()).fingerprint == first
    edges.loc[499, "src"] = "u48"
    assert describe(edges, InputOptions()).fingerprint != first


@pytest.mark.parametrize("lazy", [False, True])
def test_frames_on_a_cluster(cluster, tmp_path, edges, lazy):
    with Client(cluster):
        source = dd.from_pandas(edges, npartitions=3).persist() if lazy else edges
        graph = halocut.partition(source, tmp_path / "out", parts=2, method="random", edge_features="w")
    assert original_edges(graph).tolist() == edges[["src", "dst"]].values.tolist()
