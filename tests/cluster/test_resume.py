"""What a rerun keeps, what it notices, and what it never deletes."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import halocut
from halocut import DamagedError, InputError, RunError
from halocut.flows import claims, engines, run
from tests import reference
from tests.cluster import services
from tests.cluster.jobs import HARMS, arrays, at_stages, commands, flip, halocut_command, tree
from tests.cluster.stops import interrupted_at, on_reaching, stages_of


@pytest.fixture
def own(given, tmp_path):
    """Like `given`, with a copy of the input that the test may change, and an output."""
    source = Path(shutil.copytree(given["source"], tmp_path / "in"))
    return {**given, "source": source, "assignment": source / "assignment", "out": tmp_path / "out"}


def change_edges(source):
    np.save(source / "0-0.npy", np.load(source / "0-0.npy")[::-1])


def change_assignment(source):
    (source / "assignment" / "Brand.txt").write_text("2\n2\n")


def test_a_rerun_does_only_what_is_left(own, graphs):
    everything = stages_of(**{**own, "out": own["out"].with_name("other")})
    interrupted_at("build", **own)
    with pytest.raises(InputError, match="unfinished"):
        halocut.open(own["out"])
    assert stages_of(**own) == everything[everything.index("build") :]
    assert arrays(own["out"]) == arrays(graphs / "store")
    assert stages_of(**own) == []


def test_a_moved_output_continues(own, graphs, tmp_path):
    interrupted_at("build", **own)
    own["out"] = own["out"].rename(tmp_path / "moved")
    assert stages_of(**own)[0] == "build"
    assert arrays(own["out"]) == arrays(graphs / "store")


def test_an_output_that_was_half_deleted_blocks_nothing(own, graphs):
    interrupted_at("build", **own)
    (own["out"] / "zarr.json").unlink()
    halocut.partition(**own)
    assert arrays(own["out"]) == arrays(graphs / "store")


def test_the_default_budget_may_shrink_between_runs(own, monkeypatch):
    monkeypatch.setattr(engines, "_available_memory", lambda: 16 << 30)
    interrupted_at("build", **own)
    monkeypatch.setattr(engines, "_available_memory", lambda: 13 << 30)
    assert stages_of(**own)[0] == "build"


@pytest.mark.parametrize(("memory", "continues"), [("4GiB", True), ("600MiB", False)])
def test_another_budget_is_never_exceeded(memory, continues, own, graphs, caplog):
    interrupted_at("build", **own, memory="1GiB")
    assert ("route" not in stages_of(**own, memory=memory)) == continues
    assert ("Starting over" not in caplog.text) == continues
    assert arrays(own["out"]) == arrays(graphs / "store")


def test_the_work_of_another_version_is_not_used(own, graphs, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(run, "code_version", lambda: "0123456789")
        interrupted_at("build", **own)
    (next(own["out"].glob("g-*")) / "array-of-that-version").write_text("")
    assert "route" in stages_of(**own)
    assert arrays(own["out"]) == arrays(graphs / "store")


@pytest.mark.parametrize("change", [change_edges, change_assignment])
def test_input_that_changes_between_runs_is_read_anew(change, own, graphs, tmp_path):
    interrupted_at("node features", **own)
    change(own["source"])
    halocut.partition(**own)
    halocut.partition(**{**own, "out": tmp_path / "fresh"})
    assert tree(own["out"]) == tree(tmp_path / "fresh") and arrays(own["out"]) != arrays(graphs / "store")


def test_options_that_change_between_runs_are_not_mixed(own, toy):
    interrupted_at("node features", **own)
    assert reference.contents(halocut.partition(**own, undirected=True)) == reference.partition(toy, undirected=True)


@pytest.mark.parametrize("stage", ["route", "publish"])
@pytest.mark.parametrize(
    "change",
    [change_edges, change_assignment, lambda s: (s / "0-0.npy").unlink(), lambda s: os.truncate(s / "0-0.npy", 200)],
)
def test_input_that_changes_during_a_run_publishes_nothing(change, stage, own):
    with on_reaching(stage, lambda: change(own["source"])), pytest.raises(InputError, match="since the job was plan"):
        halocut.partition(**own)
    assert not own["out"].exists()


def test_input_that_changes_after_planning_is_noticed(own):
    plan = halocut.plan(**own)
    change_edges(own["source"])
    with pytest.raises(InputError, match=r"0-0\.npy has changed"):
        plan.compute()


def test_the_old_result_stays_readable_until_the_new_one_is_whole(own, toy):
    halocut.partition(**own)
    old, checked = reference.partition(toy), []

    def read_old(stage):
        assert reference.contents(halocut.open(own["out"])) == old
        checked.append(stage)

    interrupted_at("build", **own, overwrite=True, undirected=True)
    assert stages_of(**own) == []  # nor does repeating the old command touch the new work
    with at_stages(read_old):
        graph = halocut.partition(**own, overwrite=True, undirected=True)
    assert checked[0] == "build" and checked[-1] == "publish"
    assert reference.contents(graph) == reference.partition(toy, undirected=True) and arrays(own["out"])


def test_scratch_is_freed_as_the_run_goes(own, tmp_path):
    def held(stage):
        sizes[stage] = sum(path.stat().st_size for path in (tmp_path / "fast").rglob("c.*"))

    sizes = {}
    with at_stages(held):
        halocut.partition(**own, scratch=tmp_path / "fast")
    assert sizes["publish"] < sizes["build"] / 4
    assert not os.listdir(tmp_path / "fast") and arrays(own["out"])


@pytest.mark.parametrize("scratch", ["in", ".", "out", "out/scratch"])
def test_scratch_may_lie_among_the_users_files(scratch, own, tmp_path):
    halocut.partition(**own)
    for name in ("out/notes.txt", "out/scratch/notes.txt", "out/model.partial", "out/g-mine/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    before = {name: data for name, data in tree(tmp_path).items() if data == b"mine" or name.startswith("in/")}
    interrupted_at("build", **own, scratch=tmp_path / scratch, overwrite=True)
    halocut.partition(**own, scratch=tmp_path / scratch, overwrite=True)
    halocut.partition(**own, overwrite=True)
    assert before.items() <= tree(tmp_path).items()


def test_input_within_what_would_be_deleted_is_refused(own):
    halocut.partition(**own)
    source = own["source"].rename(next(own["out"].glob("g-*")) / "in")
    before = tree(own["out"])
    with pytest.raises(InputError, match="would delete"):
        halocut.partition(source, own["out"], parts=2, method="range", overwrite=True)
    assert tree(own["out"]) == before


def test_the_output_may_not_be_the_input_or_hold_it(own, tmp_path):
    before = tree(tmp_path)
    for out in (own["source"], tmp_path):
        with pytest.raises(InputError, match="not halocut's"):
            halocut.partition(**{**own, "out": out}, overwrite=True)
    with pytest.raises(InputError, match="is a file"):
        halocut.partition(**own, scratch=own["source"] / "metadata.json")
    assert tree(tmp_path) == before


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("files", ["scratch/**/c.*", "scratch/**/finished/*", "g-*/**/c.*"])
def test_damage_between_runs_costs_only_time(harm, files, own, graphs):
    interrupted_at("build", **own)
    harmed = list(own["out"].glob(files))
    assert harmed
    for path in harmed:
        harm(path)
    halocut.partition(**own)
    assert arrays(own["out"]) == arrays(graphs / "store")


def test_damage_during_a_run_names_the_right_remedy(own, graphs):
    def harm():
        for path in own["out"].glob("scratch/**/c.*"):
            flip(path)

    with on_reaching("build", harm), pytest.raises(DamagedError, match="run the same command again") as caught:
        halocut.partition(**own)
    assert "--overwrite" not in str(caught.value) and "Restore" not in str(caught.value)
    halocut.partition(**own)
    assert arrays(own["out"]) == arrays(graphs / "store")


def test_a_second_run_on_a_disk_is_turned_away(own, graphs):
    def second():
        with pytest.raises(RunError, match="Another run is writing"):
            halocut.partition(**own, undirected=True)

    with on_reaching("build", second):
        halocut.partition(**own)
    assert arrays(own["out"]) == arrays(graphs / "store")


def test_racing_runs_without_locks_leave_a_whole_store(own, toy, monkeypatch):
    monkeypatch.setattr(claims, "_lock", lambda _: True)
    halocut.partition(**own)
    right, unforeseen = [reference.partition(toy, undirected=flag) for flag in (False, True)], []

    def race(undirected):
        try:
            halocut.partition(**own, overwrite=True, undirected=undirected)
        except (RunError, DamagedError):
            pass
        except Exception as error:
            unforeseen.append(error)

    for delay in np.linspace(0, 0.25, 10):
        runs = [threading.Timer(delay * number, race, [number == 1]) for number in range(3)]
        for each in runs:
            each.start()
        for each in runs:
            each.join()
        assert not unforeseen and reference.contents(halocut.open(own["out"])) in right


def test_running_out_of_memory_is_one_message(own, graphs, capsys):
    words = "partition", own["source"], own["out"], "--assignment", own["assignment"], "--no-progress"
    with on_reaching("build", lambda: np.empty(1 << 60, np.uint8)):
        assert halocut_command(*words) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "memory ran out" in line and "--memory" in line
    assert stages_of(**own)[0] == "build" and arrays(own["out"]) == arrays(graphs / "store")


SLOW_BUILD = """
import sys, time
from tests.cluster.jobs import halocut_command
from tests.cluster.stops import on_reaching
with on_reaching("build", lambda: (print(flush=True), time.sleep(60))):
    sys.exit(halocut_command(*sys.argv[1:]))
"""


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_signals_end_in_one_message(sent, status, own, graphs, cluster):
    flags = ["--assignment", own["assignment"], "--no-progress", "--scheduler", cluster.scheduler_address]
    words = [sys.executable, "-c", SLOW_BUILD, "partition", own["source"], own["out"], *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with services.started(words, preexec_fn=lambda: signal.signal(sent, signal.SIG_DFL), **pipes) as process:
        process.stdout.readline()
        process.send_signal(sent)
        assert process.communicate(timeout=30)[1] == "halocut: interrupted. Run the same command again to continue.\n"
        assert process.returncode == status
    assert stages_of(**own)[0] == "build" and arrays(own["out"]) == arrays(graphs / "store")


# Each run finds a little more room than the last, until one has enough.
GROWING_DISK = """
import itertools, os, shutil, subprocess, sys
from tests.cluster.jobs import halocut_command
disk, copy, *words = sys.argv[1:]
for pages in itertools.count(1):
    subprocess.run(["mount", "-o", f"remount,size={pages ** 2 * 4}k", disk], check=True)
    if not (status := halocut_command(*words)):
        break
    assert status == 1 and pages < 100
shutil.copytree(disk, copy)
"""


@pytest.mark.parametrize("name", ["given", "export"])
def test_a_full_disk_ends_in_one_message_and_a_rerun_continues(name, graphs, clean, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = [sys.executable, "-c", GROWING_DISK, disk, tmp_path / "copy"]
    done = services.succeeds([*services.with_own_disk(disk), *script, *commands(graphs, disk)[name]])
    lines = done.stderr.splitlines()
    assert len(lines) > 3
    assert all(line.startswith(f"halocut: error: The disk is full: {disk}/{name}") for line in lines), lines
    assert tree(tmp_path / "copy" / name) == clean[name].files
