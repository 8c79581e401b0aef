import shutil

import pytest

import halocut
from halocut import DamagedError, InputError
from tests.cluster.jobs import halocut_command, tree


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


def test_fetching_again_adds_parts_and_mends_damage(store, tmp_path):
    copy = tmp_path / "copy"
    halocut.fetch(store, copy, 0)
    chunk, kept = next(copy.glob("g-*/part-0/indices/c.0")), next(copy.glob("g-*/part-0/indptr/c.0"))
    chunk.write_bytes(b"damaged")
    written = kept.stat().st_mtime_ns
    halocut.fetch(store, copy, [2, 0, 1])
    assert kept.stat().st_mtime_ns == written
    assert tree(copy).items() <= tree(store).items()
    assert {name for name in tree(store) if "part-" in name} <= tree(copy).keys()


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
