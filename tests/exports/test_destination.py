import io
import json
import signal
import subprocess
import sys
import uuid
import zipfile

import fsspec
import pytest

import halocut
from halocut.cli import main
from halocut.storage.exports.destination import Destination
from halocut.storage.location import Location
from tests.exports import graphs
from tests.exports.conftest import snapshot

# Ends the process as a crash would, in the middle of a file.
KILLED_AT_CALL = """
import itertools, os, signal, sys
from halocut import cli
from halocut.storage.exports import dgl_binary

calls, write_rows = itertools.count(), dgl_binary.write_rows
def write_or_die(file, rows):
    if next(calls) == int(sys.argv[1]):
        file.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    write_rows(file, rows)
dgl_binary.write_rows = write_or_die
cli.main(sys.argv[2:])
"""


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("command", "call"), [("export", 30), ("dispatch", 40)])
def test_a_killed_job_leaves_only_whole_files_and_resumes(store_of, tmp_path, command, call):
    store, out = store_of(graphs.heterogeneous()), tmp_path / "out"
    source = store.location.parent / "in"

    def words(folder):
        if command == "export":
            return ["export", store.location.url, str(folder), "--to", "dgl"]
        return ["dispatch", f"--in-dir={source}", f"--partitions-dir={source}/assignment", f"--out-dir={folder}"]

    assert main(words(tmp_path / "clean")) == 0
    clean = snapshot(tmp_path / "clean")
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_CALL, str(call), *words(out), "--workers", "1"])
    assert killed.returncode == -signal.SIGKILL
    left = {name: data for name, data in snapshot(out).items() if not name.startswith(".")}
    whole = {name: data for name, data in left.items() if not name.endswith(".partial")}
    assert 0 < len(whole) < len(left) and whole.items() <= clean.items()
    assert not any(name.endswith(".json") for name in left)
    # By then dispatch has finished one part, and so has deleted it from its temporary store.
    assert command == "export" or any(name.endswith("edge_feat.dgl") for name in whole)
    before = stamps(out)
    assert main(words(out)) == 0
    assert snapshot(out) == clean
    assert all(stamps(out)[out / name] == before[out / name] for name in whole)


def test_repeating_writes_only_what_is_missing(store_of, tmp_path):
    store, out = store_of(graphs.named()), tmp_path / "out"
    halocut.export(store, out, "dgl")
    before, files = stamps(out), snapshot(out)
    halocut.export(store, out, "dgl", workers=1)
    assert stamps(out) == before
    (out / "part1" / "graph.dgl").unlink()
    halocut.export(store, out, "dgl")
    assert snapshot(out) == files and stamps(out)[out / "part0/graph.dgl"] == before[out / "part0/graph.dgl"]
    (out / "part1" / "graph.dgl").write_bytes(b"changed by the user")
    with pytest.raises(halocut.InputError, match=r"part1/graph\.dgl.*--overwrite"):
        halocut.export(store, out, "dgl")


def test_overwriting_removes_the_old_export_and_nothing_else(store_of, tmp_path):
    out, new = tmp_path / "out", store_of(graphs.named("new"))
    halocut.export(store_of(graphs.named("old"), parts=4), out, "dgl")
    own = {"notes.txt": b"mine", "part3/model.pt": b"mine too", "part0/a.0f.partial": b"and this"}
    for name, data in own.items():
        (out / name).write_bytes(data)
    before = snapshot(out)
    with pytest.raises(halocut.InputError, match="Add --overwrite"):
        halocut.export(new, out, "graphbolt")
    assert snapshot(out) == before
    halocut.export(new, out, "graphbolt", overwrite=True)
    halocut.export(new, tmp_path / "clean", "graphbolt")
    assert snapshot(out) == snapshot(tmp_path / "clean") | own and not (out / "part2").exists()


def test_changed_features_make_a_different_export(store_of, tmp_path):
    graph = graphs.named()
    halocut.export(store_of(graph), tmp_path / "out", "dgl")
    graph.node_data["paper"]["label"][7] += 1
    with pytest.raises(halocut.InputError, match="Add --overwrite"):
        halocut.export(store_of(graph), tmp_path / "out", "dgl")


def test_a_refusal_leaves_the_old_export_whole(store_of, tmp_path):
    graph, out = graphs.named(), tmp_path / "out"
    halocut.export(store_of(graph), out, "dgl")
    before = snapshot(out)
    graph.node_data["paper"]["hash"] = graph.node_data["paper"]["label"].astype("u8") | 1 << 63
    with pytest.raises(halocut.InputError, match="does not fit int64"):
        halocut.export(store_of(graph), out, "dgl", overwrite=True)
    assert snapshot(out) == before


def test_files_of_another_partitioner_are_never_mixed_in(store_of, tmp_path):
    store, out = store_of(graphs.named()), tmp_path / "out"
    (out / "part0").mkdir(parents=True)
    (out / "part0" / "graph.dgl").write_bytes(b"DGL's")
    with pytest.raises(halocut.InputError, match="Add --overwrite"):
        halocut.export(store, out, "dgl")
    with pytest.raises(halocut.InputError, match=r"graph\.dgl is left from another partitioning"):
        halocut.export(store, out, "graphbolt", overwrite=True)
    assert snapshot(out) == {"part0/graph.dgl": b"DGL's"}
    halocut.export(store, out, "dgl", overwrite=True)
    assert len(snapshot(out)["part0/graph.dgl"]) > 4096


@pytest.mark.parametrize("text", ["{", "[]", json.dumps({"job": "", "config": "a", "sizes": {"../kept": 4}})])
def test_a_damaged_record_deletes_nothing(store_of, tmp_path, text):
    (tmp_path / "out").mkdir()
    (tmp_path / "kept").write_text("kept")
    (tmp_path / "out" / ".halocut-export.json").write_text(text)
    with pytest.raises(halocut.InputError, match="is damaged"):
        halocut.export(store_of(graphs.named()), tmp_path / "out", "dgl", overwrite=True)
    assert (tmp_path / "kept").exists()


def test_the_destination_is_a_folder_outside_the_store(store_of, tmp_path):
    store = store_of(graphs.named())
    (tmp_path / "file").write_text("")
    for destination, message in ((store.location, "within the store"), (tmp_path / "file", "is a file")):
        with pytest.raises(halocut.InputError, match=message):
            halocut.export(store, destination, "dgl", overwrite=True)


def test_a_damaged_store_gives_no_config(store_of, tmp_path):
    store = store_of(graphs.named())
    chunk = next(tmp_path.glob("graph-0/store/*/*/**/indices/c.0"))
    chunk.write_bytes(bytes(len(chunk.read_bytes())))
    with pytest.raises(halocut.DamagedError, match="indices"):
        halocut.export(store, tmp_path / "out", "dgl")
    assert not [name for name in snapshot(tmp_path / "out") if name == "named.json" or name.endswith(".partial")]


@pytest.mark.parametrize("to", ["dgl", "graphbolt"])
def test_a_url_gets_the_same_files(store_of, tmp_path, to):
    store, url = store_of(graphs.heterogeneous()), f"memory://{uuid.uuid4().hex}"
    halocut.export(store, tmp_path / "out", to)
    for _ in range(2):
        assert halocut.export(store, url, to) == f"{url}/typed.json"
    remote, local = dict(fsspec.get_mapper(url)), snapshot(tmp_path / "out")
    assert remote.keys() == local.keys()
    for name in local.keys() - {".halocut-export.json"}:
        assert content(name, remote[name]) == content(name, local[name])


def content(name, data):
    """A zip file that is written without seeking has its members' sizes in another place."""
    if not name.endswith(".pt"):
        return data
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {member: archive.read(member) for member in archive.namelist()}


def test_a_fetched_store_has_a_page_but_no_export(store_of, tmp_path):
    store = store_of(graphs.random_input("tiny", {"_N": 20}, {"_N:_E:_N": 40}, []))
    assert main(["fetch", store.location.url, str(tmp_path / "copy"), "--part", "1"]) == 0
    halocut.inspect(tmp_path / "copy", html=tmp_path / "page.html")
    assert "Small parts" in (tmp_path / "page.html").read_text("utf-8")
    with pytest.raises(halocut.InputError, match="only the parts that were fetched"):
        halocut.export(tmp_path / "copy", tmp_path / "out", "parquet")


def test_what_a_dead_worker_left_is_removed(tmp_path):
    destination = Destination(Location.of(tmp_path))
    destination.start("job", ["graph.dgl"], "config.json", overwrite=False)
    for name in ("graph.dgl", "graph.dgl.0a1b.partial", "mine.0a1b.partial"):
        (tmp_path / name).write_text("x")
    destination.publish(b"{}")
    assert set(snapshot(tmp_path)) == {".halocut-export.json", "config.json", "graph.dgl", "mine.0a1b.partial"}
    assert Destination(Location.of(tmp_path)).is_finished("job")
