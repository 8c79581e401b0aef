"""Whatever is killed, and whenever, the job ends in the same files as a clean run."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest
from distributed import Client

from halocut import DamagedError
from halocut.flows.engines import Threads
from halocut.flows.run import stage_key
from halocut.storage.location import Location
from halocut.tasks.publishing import seal_groups
from tests.cluster import services
from tests.cluster.jobs import commands, halocut_command, small_tasks, tree

JOBS = ["given", "multilevel", "export"]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the processes to kill are forked")


@contextmanager
def parent_of_victims(graphs):
    words = [sys.executable, "-m", "tests.cluster.victims", graphs]
    with services.started(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process


def ask(parent, *request):
    print(json.dumps(list(map(str, request))), file=parent.stdin, flush=True)


@pytest.fixture(scope="module")
def kill(graphs, clean):
    """Runs a command until it survives, and returns how often it was killed."""
    with parent_of_victims(graphs) as parent:

        def run(role, ledger, *words):
            ledger.mkdir(exist_ok=True)
            ask(parent, role, ledger, *words)
            lines = []
            while (line := parent.stdout.readline()) and not line.startswith("status"):
                lines.append(line)
            assert line == "status 0\n"
            return int(lines[-1])

        yield run


def test_the_jobs_cover_every_stage(clean):
    stages = {stage for each in clean.values() for stage in each.stages}
    assert {"number nodes", "route", "halo", "build", "publish", "write files"} <= stages
    assert {"node features", "edge features", "string IDs", "sort", "split hubs", "stitch"} <= stages
    assert set(clean["multilevel"].stages) - set(clean["given"].stages) > {"string IDs"}


@pytest.mark.parametrize(
    ("name", "where"), [*((job, "threads") for job in JOBS), ("given", "cluster"), ("export", "cluster")]
)
def test_the_client_is_killed_in_every_stage(name, where, kill, graphs, clean, cluster, tmp_path):
    flags = ["--scheduler", cluster.scheduler_address] if where == "cluster" else []
    kill("clients", tmp_path / "ledger", *commands(graphs, tmp_path)[name], *flags)
    assert set(os.listdir(tmp_path / "ledger")) == set(map(stage_key, clean[name].stages))
    assert tree(tmp_path / name) == clean[name].files


@pytest.mark.parametrize("name", ["given", "export"])
def test_the_client_is_killed_after_ever_more_changes(name, kill, graphs, clean, tmp_path):
    assert kill("impatient", tmp_path / "ledger", *commands(graphs, tmp_path)[name]) > 10
    assert tree(tmp_path / name) == clean[name].files


@pytest.fixture(scope="module")
def dying_cluster(graphs, clean, tmp_path_factory):
    """The address of a cluster whose two workers die in each stage that the ledger does not list."""
    folder = tmp_path_factory.mktemp("dying")
    (folder / "ledger").mkdir()
    with services.scheduler(folder) as (_, file), parent_of_victims(graphs) as one, parent_of_victims(graphs) as two:
        for parent in (one, two):
            ask(parent, "workers", folder / "ledger", services.address_in(file))
        with Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield file, folder / "ledger"


@pytest.mark.parametrize("name", JOBS)
def test_a_worker_is_killed_in_every_stage(name, dying_cluster, graphs, clean, tmp_path):
    file, ledger = dying_cluster
    for entry in ledger.iterdir():
        entry.unlink()
    with small_tasks():
        assert halocut_command(*commands(graphs, tmp_path)[name], "--scheduler", file) == 0
    assert set(os.listdir(ledger)) == set(map(stage_key, clean[name].stages))
    assert tree(tmp_path / name) == clean[name].files


@pytest.mark.parametrize("name", JOBS)
def test_every_task_runs_twice(name, graphs, clean, tmp_path, monkeypatch):
    """Both copies run at once, and a third comes a stage late, as from a worker that was thought dead."""
    compute, earlier = Threads.compute, []

    def repeating(engine, graph, task_done):
        for (task,) in earlier:
            with suppress(DamagedError):  # what it reads may be freed by now
                task()
        earlier[:] = graph.values()
        doubled = {(f"{key[0]}{copy}", key[1]): task for key, task in graph.items() for copy in "ab"}
        return compute(engine, doubled, task_done)[1::2]

    monkeypatch.setattr(Threads, "compute", repeating)
    with small_tasks():
        assert halocut_command(*commands(graphs, tmp_path)[name]) == 0
    assert tree(tmp_path / name) == clean[name].files


def test_a_copy_of_the_last_task_may_tidy_while_it_writes(tmp_path, monkeypatch):
    groups, rename, seals = [(Location.of(tmp_path), [])], os.replace, []

    def overtaken(*paths):
        monkeypatch.setattr(os, "replace", rename)
        seals.extend(seal_groups(groups))
        rename(*paths)

    monkeypatch.setattr(os, "replace", overtaken)
    assert seal_groups(groups) == seals and os.listdir(tmp_path) == ["zarr.json"]
