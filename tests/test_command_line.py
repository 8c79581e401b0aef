"""Exit statuses, messages, and what happens to the output folder."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import halocut
from halocut.cli import COMMANDS, main
from tests import reference
from tests.toys import random_toy, write_toy

TOY = random_toy()


@pytest.fixture
def source(tmp_path):
    return write_toy(TOY, tmp_path / "in")


@pytest.fixture
def run(capsys, source, tmp_path):
    """Runs ``halocut partition`` on the toy, or another command; returns the status and both outputs."""

    def run(*words, command=("partition", source, tmp_path / "out")):
        return main([str(word) for word in (*command, *words)]), *capsys.readouterr()

    return run


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def test_partition_verify_and_inspect(run, source, tmp_path):
    status, out, err = run("--assignment", source / "assignment")
    assert status == 0 and "67 nodes and 265 edges in 3 parts" in out and "route" in err
    assert reference.contents(halocut.open(tmp_path / "out")) == reference.partition(TOY)
    assert run("--input", source, command=("verify", tmp_path / "out"))[0] == 0
    status, out, _ = run("--json", command=("inspect", tmp_path / "out"))
    expected = reference.partition(TOY)
    assert [part["halo_nodes"] for part in json.loads(out)["parts"]] == [
        np.diff(p["layer_offsets"])[1] for p in expected
    ]
    assert sorted(path.name[:2] for path in (tmp_path / "out").iterdir()) == ["g-", "ma", "za"]
    next((tmp_path / "out").glob("g-*/part-0/indices/c.0")).unlink()
    status, _, err = run(command=("verify", tmp_path / "out"))
    assert status == 1 and "indices/c.0 is missing" in err


def test_a_dry_run_writes_nothing(run, tmp_path):
    status, out, _ = run("--parts", 4, "--dry-run", "--memory", "1GiB")
    assert status == 0 and "predicted peak memory" in out and "route" in out and not (tmp_path / "out").exists()


def test_a_plan_is_lazy_and_can_be_drawn(source, tmp_path):
    plan = halocut.plan(source, tmp_path / "out", parts=2, method="range", progress=False)
    plan.visualize(tmp_path / "plan.svg")
    assert "build" in (tmp_path / "plan.svg").read_text() and not (tmp_path / "out").exists()
    assert plan.compute().num_parts == 2


def edit_assignment(text):
    return lambda source: (source / "assignment" / "item.txt").write_text(text)


def edit_edges(row, column, value):
    def edit(source):
        path = source / json.loads((source / "metadata.json").read_text())["edges"]["user:likes:item"]["data"][1]
        pairs = np.load(path)
        pairs[row, column] = value
        np.save(path, pairs)

    return edit


def edit_metadata(**changes):
    def edit(source):
        (source / "metadata.json").write_text(json.dumps(json.loads((source / "metadata.json").read_text()) | changes))

    return edit


@pytest.mark.parametrize(
    ("edit", "words", "expected"),
    [
        (edit_edges(4, 1, 25), [], ["0-1.npy", "25"]),
        (edit_edges(4, 0, -1), [], ["0-1.npy", "-1"]),
        (edit_metadata(num_edges_per_type=[151, 90, 25]), [], ["151", "150"]),
        (edit_metadata(num_nodes_per_type=[41, 25, 2]), [], ["41", "40"]),
        (edit_assignment("0\n" * 24), [], ["item.txt", "24", "25"]),
        (edit_assignment("0\n" * 26), [], ["item.txt", "26", "25"]),
        (edit_assignment("0\n" * 24 + "3\n"), [], ["item.txt", "25", "3"]),
        (edit_assignment("0\n-1\n" + "0\n" * 23), [], ["item.txt", "-1"]),
        (lambda source: (source / "assignment" / "item.txt").unlink(), [], ["item.txt"]),
        (lambda source: (source / "0-0.npy").unlink(), [], ["0-0.npy"]),
        (lambda source: (source / "0-0.npy").write_bytes((source / "0-0.npy").read_bytes()[:-5]), [], ["0-0.npy"]),
        (lambda source: (source / "metadata.json").write_text("{"), [], ["metadata.json"]),
        (None, ["--memory", "100MB"], ["--memory", "MiB"]),
        (None, ["--memory", "lots"], ["--memory", "lots"]),
        (None, ["--parts", 2], ["--parts", "partition_meta.json"]),
        (None, ["--workers", 0], ["--workers"]),
        (None, ["--halo-hops", 0], ["--halo-hops"]),
        (None, ["--sort-edges-by", "tim"], ["'tim'", "'time'"]),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(run, source, tmp_path, edit, words, expected):
    if edit:
        edit(source)
    status, out, err = run("--assignment", source / "assignment", "--no-progress", *words)
    (message,) = [line for line in err.splitlines() if not line.startswith("Compiling")]
    assert status == 2 and not out and all(word in message for word in expected), message
    assert not (tmp_path / "out").exists()


def test_without_partition_meta_the_largest_number_gives_the_parts(run, source, tmp_path):
    (source / "assignment" / "partition_meta.json").unlink()
    assert run("--assignment", source / "assignment")[0] == 0
    assert reference.contents(halocut.open(tmp_path / "out")) == reference.partition(TOY)


def test_repeating_does_no_work_and_another_result_needs_overwrite(run, tmp_path):
    out, words = tmp_path / "out", ("--method", "random", "--parts")
    assert run(*words, 2)[0] == 0
    (out / "notes.txt").write_text("mine")
    before = snapshot(out)
    assert run(*words, 2, "--memory", "700MiB")[0] == 0 and snapshot(out) == before
    for changed in ([3], [2, "--seed", 1], [2, "--undirected"]):
        status, _, err = run(*words, *changed)
        assert status == 2 and "--overwrite" in err and snapshot(out) == before
    assert run(*words, 3, "--overwrite")[0] == 0 and halocut.open(out).num_parts == 3
    assert len(list(out.glob("g-*"))) == 1 and (out / "notes.txt").read_text() == "mine"


def test_bad_input_does_not_cost_the_old_result(run, source, tmp_path):
    run("--assignment", source / "assignment")
    edit_edges(0, 0, 999)(source)
    assert run("--assignment", source / "assignment", "--overwrite")[0] == 2
    assert reference.contents(halocut.open(tmp_path / "out")) == reference.partition(TOY)


@pytest.mark.parametrize("name", ["thesis.txt", "manifest.json", "zarr.json", "scratch"])
def test_a_folder_that_is_not_ours_is_never_touched(run, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("{}")
    before = snapshot(tmp_path / "out")
    status, _, err = run("--parts", 2, "--overwrite")
    assert status == 2 and name in err and snapshot(tmp_path / "out") == before


def test_an_unfinished_output_does_not_open_and_is_continued(run, source, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as failing:
        failing.setattr("halocut.flows.partition.place_node_columns", interrupt)
        assert run("--assignment", source / "assignment")[0] == 130
    with pytest.raises(halocut.InputError, match="unfinished"):
        halocut.open(tmp_path / "out")
    status, _, err = run("--assignment", source / "assignment")
    assert status == 0 and "node features" in err and "route" not in err
    assert reference.contents(halocut.open(tmp_path / "out")) == reference.partition(TOY)


def test_a_misspelt_option_is_refused(source, tmp_path):
    with pytest.raises(halocut.InputError, match=r"'halo_hop'\. Choose from 'halo_hops'"):
        halocut.partition(source, tmp_path / "out", parts=2, halo_hop=2)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_loads_neither_numba_nor_distributed(command):
    script = (
        "import sys, contextlib; from halocut.cli import main\n"
        "with contextlib.suppress(SystemExit): main([*sys.argv[1].split(), '--help'])\n"
        "print(sorted({'numba', 'distributed'} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, command], text=True)
    assert output.startswith("usage: halocut") and output.endswith("[]\n")


def test_a_path_that_leads_through_a_file_is_bad_input(run, source):
    below_file = source / "metadata.json" / "x"
    for status, _, err in (
        run("--parts", 2, command=("partition", source, below_file)),
        run("--parts", 2, "--scratch", below_file),
    ):
        assert status == 2 and "metadata.json/x" in err and "where there is a file" in err


def test_a_store_without_its_arrays_is_not_already_done(run, tmp_path):
    flags = "--parts", 2, "--method", "range"
    run(*flags)
    shutil.rmtree(halocut.open(tmp_path / "out").generation.url)
    status, _, err = run(*flags)
    assert status == 1 and "is missing" in err and "--overwrite" in err
    assert run(*flags, "--overwrite")[0] == run(command=("verify", tmp_path / "out"))[0] == 0


def test_a_switch_is_true_or_false(source, tmp_path):
    with pytest.raises(halocut.InputError, match="halo_out_edges is 'no'"):
        halocut.plan(source, tmp_path / "out", 2, halo_out_edges="no")
