import shutil

import pytest

import halocut
from halocut import DamagedError, InputError
from tests.cluster.jobs import arrays, halocut_command, tree


@pytest.fixture
def store(graphs, tmp_path):
    return shutil.copytree(graphs / "store", tmp_path / "store")


def test_one_part_is_enough_to_load_it(store, tmp_path, capsys):
    assert halocut_command("fetch", store, tmp_path / "copy", "--part", 1) == 0
    assert capsys.readouterr().out == f"{tmp_path / 'copy'}: part 1 of 3\n"
    whole, fetched = halocut.open(store).part(1), halocut.open(tmp_path / "copy").part(1)
    expected = [whole.indices.tolist(), whole.node_ids.tolist(), whole.node_feature("user", "feat").tolist()]
    shutil.rmtree(store)
    assert [
        fetched.indices.tolist(),
        fetched.node_ids.tolist(),
        fetched.node_feature("user", "feat").tolist(),
    ] == expected
    assert [path.name for path in (tmp_path / "copy").glob("g-*/part-*")] == ["part-1"]


def test_the_figures_of_the_whole_graph_come_along(store, tmp_path):
    whole, copy = halocut.open(store), halocut.fetch(store, tmp_path / "copy", 1)
    assert halocut.inspect(copy) == halocut.inspect(whole) and copy._repr_html_() == whole._repr_html_()
    assert copy.stats.traffic().equals(whole.stats.traffic()) and copy.stats.degrees().equals(whole.stats.degrees())
    pages = [tmp_path / "whole.html", tmp_path / "copy.html"]
    for graph, page in zip((store, tmp_path / "copy"), pages, strict=True):
        assert halocut_command("inspect", graph, "--html", page) == 0
    assert pages[0].read_text() == pages[1].read_text()


@pytest.mark.parametrize(
    ("touch", "said"),
    [
        (lambda graph: graph.part(0).indices, r"Part 0 was not fetched.*--part 0"),
        (lambda graph: graph.part(1).halo_feature("user", "feat"), r"Part [02] was not fetched"),
        (lambda graph: graph.nodes.from_input([0], "user"), "only the parts that were fetched"),
        (lambda graph: halocut.export(graph, graph.location.parent.url + "/dgl", "dgl"), "fetched"),
        (lambda graph: halocut.fetch(graph, graph.location.parent.url + "/again", 2), "Part 2 was not fetched"),
    ],
)
def test_what_was_not_fetched_is_called_that(touch, said, store, tmp_path):
    with pytest.raises(InputError, match=said):
        touch(halocut.fetch(store, tmp_path / "copy", 1))


def test_a_part_that_a_whole_store_lacks_is_damage(store):
    halocut.fetch(shutil.copytree(store, store.with_name("origin")), store, 1)
    shutil.rmtree(next(store.glob("g-*/part-0")))
    with pytest.raises(DamagedError, match="is missing"):
        halocut.open(store).part(0).indices.tolist()


def test_a_fetched_part_does_not_pass_for_the_finished_job(store, given, tmp_path):
    halocut.fetch(store, tmp_path / "copy", 1)
    with pytest.raises(InputError, match=r"were fetched\. Add --overwrite"):
        halocut.partition(out=tmp_path / "copy", **given)
    halocut.partition(out=tmp_path / "copy", overwrite=True, **given)
    assert arrays(tmp_path / "copy") == arrays(store)


def test_fetching_again_adds_parts_and_mends_damage(store, tmp_path):
    copy = tmp_path / "copy"
    halocut.fetch(store, copy, 0)
    chunk, kept = next(copy.glob("g-*/part-0/indices/c.0")), next(copy.glob("g-*/part-0/indptr/c.0"))
    chunk.write_bytes(b"damaged")
    written = kept.stat().st_mtime_ns
    halocut.fetch(store, copy, [2, 0, 1])
    assert kept.stat().st_mtime_ns == written
    assert tree(copy) == tree(store)


def test_damage_in_the_store_is_not_copied(store, tmp_path):
    chunk = next(store.glob("g-*/part-2/indices/c.0"))
    chunk.write_bytes(chunk.read_bytes()[::-1])
    with pytest.raises(DamagedError, match=r"part-2/indices/c\.0"):
        halocut.fetch(store, tmp_path / "copy", 2)
    assert not (tmp_path / "copy" / "manifest.json").exists()


def test_another_partition_needs_overwrite(store, given, tmp_path):
    other = halocut.partition(given["source"], tmp_path / "other", parts=2, method="range", progress=False)
    halocut.fetch(store, tmp_path / "copy", 0)
    with pytest.raises(InputError, match="--overwrite"):
        halocut.fetch(other, tmp_path / "copy", 0)
    assert halocut.fetch(other, tmp_path / "copy", 0, overwrite=True).num_parts == 2
    assert len(list((tmp_path / "copy").glob("g-*"))) == 1


@pytest.mark.parametrize(
    ("destination", "part", "said"),
    [
        ("copy", 3, "no part 3"),
        ("copy", -1, "whole number"),
        ("copy", [], "No part"),
        ("store/inside", 0, "within the store"),
        (".", 0, "not halocut's"),
    ],
)
def test_wrong_requests_change_nothing(destination, part, said, store, tmp_path):
    before = tree(tmp_path)
    with pytest.raises(InputError, match=said):
        halocut.fetch(store, tmp_path / destination, part, overwrite=True)
    assert tree(tmp_path) == before
