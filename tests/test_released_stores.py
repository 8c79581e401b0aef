"""A store of each format version, kept beside its input as the release wrote it, opens whole. Never remake one."""

import shutil
from pathlib import Path

import pytest

import halocut
from halocut.storage.manifest import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_store_opens_whole(version, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "stores" / f"version-{version}.zip", tmp_path)
    graph = halocut.open(tmp_path / "store")
    assert halocut.verify(graph, tmp_path / "graph.toml", progress=False).compared_with_input

    people = graph.nodes.from_original(["eve", "ann"], "person")
    assert graph.nodes.owner(people).tolist() == [1, 0]
    assert graph.nodes.look_up("place", people).tolist() == [[4.5, 5], [0.5, 1]]
    assert graph.nodes.categories("team", "person") == ["blue", "red"]
    assert graph.edges.feature("time", "person:buys:item").tolist() == [2, 2, 5, 9]
    held_out = graph.edges.held_out("test", "person:buys:item")
    assert graph.nodes.to_original([held_out.sources[0], held_out.destinations[0]]).tolist() == ["cat", 1200]
    assert held_out.features["time"].tolist() == [11] and halocut.inspect(graph).num_edges == 22
