"""`verify` fails for every kind of fault, also those whose digests are in order."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import halocut
from halocut.flows import verify as flow
from halocut.flows.budget import Budget
from halocut.flows.engines import Threads
from halocut.flows.run import running
from halocut.storage.arrays import Target
from halocut.storage.location import Location
from halocut.storage.records import write_record
from halocut.tasks.publishing import store_array
from tests import reference
from tests.toys import partition_finely, partition_toy, random_toy, write_toy

DEEP = {"halo_hops": 2, "halo_out_edges": True}


def sparse_toy():
    return random_toy(0, {"user": 90, "item": 60}, {"user:likes:user": 160, "user:buys:item": 70, "item:ad:user": 50})


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    partition_toy(sparse_toy(), folder, **DEEP)
    return folder


@pytest.fixture
def copy(built, tmp_path):
    return shutil.copytree(built / "out", tmp_path / "out")


def forge(store, name, change):
    """Change an array of part 1 as a faulty builder would: with its digests in order."""
    graph = halocut.open(store)
    arrays = dict(graph.part(1).record.arrays)
    values = np.array(arrays[name].rows())
    before = values.copy()
    change(values)
    assert values.tobytes() != before.tobytes()
    arrays[name] = store_array(Target(arrays[name].location, arrays[name].spec), values)
    parts = list(graph.manifest.parts)
    parts[1] = replace(parts[1], record=write_record(graph.part(1).folder, arrays.values()))
    replace(graph.manifest, parts=tuple(parts)).write(graph.location)


def swap(values):
    values[[0, -1]] = values[[-1, 0]]


def bump(values):
    values[len(values) // 2] += 1


def repeat(values):
    values[1] = values[0]


@pytest.mark.parametrize("change", [swap, bump])
@pytest.mark.parametrize(
    "name",
    [
        *("indptr", "indices", "edge_ranks", "input_node_ids", "input_edge_ids", "halo_nodes-1", "halo_nodes-2"),
        *("halo_nodes-3", "halo_indptr", "halo_indices", "halo_edge_ids", "nodes-0-feature-0", "edges-0-feature-0"),
    ],
)
def test_any_wrong_array_is_found(built, copy, name, change):
    forge(copy, name, change)
    with pytest.raises(halocut.DamagedError, match="failed verification"):
        halocut.verify(copy, built / "in", progress=False)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("indptr", swap),
        ("edge_types", bump),
        ("edge_ranks", repeat),
        ("input_node_ids", repeat),
        ("input_edge_ids", repeat),
        ("halo_nodes-1", repeat),
        ("halo_edge_ids", bump),
        ("halo_edge_types", bump),
        ("indices", lambda values: values.fill(0)),
        ("indices", lambda values: values.fill(-1)),
    ],
)
def test_broken_invariants_are_found_without_the_input(copy, name, change):
    forge(copy, name, change)
    with pytest.raises(halocut.DamagedError, match="failed verification"):
        halocut.verify(copy, progress=False)


def test_a_changed_input_row_is_named(built, tmp_path):
    toy = sparse_toy()
    source, destination = toy.edges["user:buys:item"][37]
    toy.edges["user:buys:item"][37] = (source + 1) % 90, destination
    toy.node_data["user"]["feat"][71, 1, 2] *= -1
    with pytest.raises(halocut.DamagedError) as raised:
        halocut.verify(built / "out", write_toy(toy, tmp_path), progress=False)
    assert "'user:buys:item' with original ID 37 differs in its endpoints" in str(raised.value)
    assert "'user' with input ID 71 differs in its feature 'feat'" in str(raised.value)


def test_another_dtype_or_count_is_named(built, tmp_path):
    toy = sparse_toy()
    toy.edges["item:ad:user"].pop()
    toy.node_data["user"]["train_mask"] = toy.node_data["user"]["train_mask"].astype(np.uint8)
    with pytest.raises(halocut.DamagedError, match=r"(?s)bool rows.*uint8 rows.*has 50 of 'item:ad:user'.*has 49"):
        halocut.verify(built / "out", write_toy(toy, tmp_path), progress=False)


def test_small_batches_find_nothing_in_a_sound_store(tmp_path):
    source = write_toy(random_toy(hub_share=0.4), tmp_path / "in")
    graph = partition_finely(source, tmp_path / "out", parts=3, method="random", sort_edges_by="time", **DEEP)
    with running(Threads(Budget(1 << 30, 2, 1 << 11, 64)), Location.of(tmp_path / "scratch"), False) as run:
        findings = flow.verify(run, graph, None)
    assert findings.problems == [] and findings.objects == sum(p.is_file() for p in (tmp_path / "out").rglob("*")) - 2


def damage(path, how):
    data = path.read_bytes()
    if how == "delete":
        path.unlink()
    else:
        middle = len(data) // 2
        flipped = data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
        path.write_bytes({"truncate": data[:-1], "empty": b"", "flip": flipped, "extend": data + b"\0"}[how])
    return data


@pytest.mark.parametrize("how", ["delete", "truncate", "empty", "flip", "extend"])
def test_damage_to_any_object_is_caught_by_verify_and_on_read(copy, how):
    (generation,) = copy.glob("g-*")
    paths = [path for path in (generation / "part-0").rglob("*") if path.is_file()]
    for path in [*paths, *generation.glob("*/c.*"), generation / "zarr.json"]:
        data = damage(path, how)
        with pytest.raises(halocut.DamagedError, match=path.parent.name):
            halocut.verify(copy, progress=False)
        if path in paths and path.name != "zarr.json" and how != "extend":
            with pytest.raises(halocut.DamagedError, match=path.name):
                reference.contents(halocut.open(copy))
        path.write_bytes(data)
    assert halocut.verify(copy, progress=False).parts == 3


def test_a_chunk_copied_over_another_is_caught(tmp_path):
    graph = partition_finely(write_toy(random_toy(), tmp_path / "in"), tmp_path / "out", parts=1, method="range")
    (indices,) = (tmp_path / "out").glob("g-*/part-0/indices")
    shutil.copy(indices / "c.0", indices / "c.1")
    with pytest.raises(halocut.DamagedError, match=r"c\.1"):
        np.asarray(graph.part(0).indices)


@pytest.mark.parametrize("name", ["cora", "ldbc", "cnr-2000"])
def test_real_graphs_partition_and_verify(shared_data, tmp_path, name):
    source = shared_data / "chunked" / name
    graph = halocut.partition(source, tmp_path, parts=5, method="random", progress=False)
    assert halocut.verify(graph, source, progress=False).compared_with_input
