"""Threads and a cluster of processes give the same arrays, however the cluster is reached."""

import json
import platform
import resource
from dataclasses import replace

import numpy as np
import pytest
from distributed import Client, Future, LocalCluster, get_task_stream

import halocut
from halocut.flows import cluster as cluster_engine
from halocut.flows.budget import Budget
from halocut.flows.engines import Threads, connect
from halocut.flows.partition import partition
from halocut.flows.resources import Resources
from halocut.flows.run import running
from halocut.storage.location import Location
from tests import reference
from tests.cluster.jobs import arrays, commands, halocut_command, small_tasks, tree
from tests.cluster.services import LOOPBACK


def ran_on(client):
    """The tasks that the workers have run so far."""
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("way", ["active", "argument", "compute", "address", "file", "command", "submit"])
def test_each_way_to_a_cluster(way, graphs, given, cluster, client, toy, tmp_path):
    out, before = tmp_path / "out", ran_on(client)
    if way == "active":
        with Client(cluster):
            halocut.partition(out=out, **given)
    elif way == "argument":
        halocut.partition(out=out, client=client, **given)
    elif way == "compute":
        halocut.plan(out=out, **given).compute(client)
    elif way == "address":
        halocut.partition(out=out, scheduler=cluster.scheduler_address, **given)
    elif way == "file":
        (tmp_path / "scheduler.json").write_text(json.dumps({"address": cluster.scheduler_address}))
        halocut.partition(out=out, scheduler=tmp_path / "scheduler.json", **given)
    elif way == "command":
        flags = "--assignment", given["assignment"], "--scheduler", cluster.scheduler_address
        assert halocut_command("partition", given["source"], out, *flags) == 0
    else:
        future = halocut.plan(out=out, **given).submit(client)
        assert isinstance(future, Future) and future.result().num_parts == toy.parts
    assert ran_on(client) > before + 5
    assert tree(out) == tree(graphs / "store")
    assert reference.contents(halocut.open(out)) == reference.partition(toy)


def test_workers_asks_for_threads_beside_an_active_client(given, cluster, tmp_path):
    with Client(cluster) as client:
        before = ran_on(client)
        halocut.partition(out=tmp_path / "out", workers=2, **given)
        assert ran_on(client) == before


@pytest.mark.parametrize(("task_bytes", "table_bytes"), [(1 << 14, 1 << 10), (1 << 16, 1 << 16), (1 << 26, 1 << 26)])
def test_budgets_change_nothing(task_bytes, table_bytes, given, client, toy, tmp_path):
    options = {"halo_hops": 2, "undirected": True}
    job = replace(halocut.plan(out=tmp_path / "cluster", **given, **options).job, chunk_bytes=512)
    with connect(Resources(client=client)) as engine:
        engine.budget = replace(engine.budget, task_bytes=task_bytes, table_bytes=table_bytes)
        partition(job, engine, False)
    partition(replace(job, out=job.out.parent / "threads"), Threads(Budget(1 << 30, 5, 1 << 15, 1 << 12)), False)
    assert tree(tmp_path / "cluster") == tree(tmp_path / "threads")
    assert halocut.verify(tmp_path / "cluster", given["source"], progress=False)


@pytest.mark.parametrize("name", ["multilevel", "export"])
def test_other_jobs_agree_too(name, graphs, clean, cluster, tmp_path):
    assert halocut_command(*commands(graphs, tmp_path)[name], "--scheduler", cluster.scheduler_address) == 0
    assert tree(tmp_path / name) == clean[name].files


def test_worker_counts_change_nothing(graphs, given, tmp_path):
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, memory_limit="1GiB", **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
        small_tasks(),
    ):
        for count in (1, 3):
            cluster.scale(count)
            client.wait_for_workers(count)
            halocut.partition(out=tmp_path / f"processes-{count}", client=client, **given)
            halocut.partition(out=tmp_path / f"threads-{count}", workers=count, **given)
            for kind in ("processes", "threads"):
                assert arrays(tmp_path / f"{kind}-{count}") == arrays(graphs / "store")


def test_stages_have_readable_names(given, client, tmp_path):
    with get_task_stream(client) as stream:
        halocut.partition(out=tmp_path / "out", client=client, **given)
    prefixes = client.run_on_scheduler(lambda dask_scheduler: set(dask_scheduler.task_prefixes))
    assert {"route", "halo", "build", "node_features", "publish"} <= prefixes
    assert stream.data and not any(str(tmp_path) in str(task["key"]) for task in stream.data)


def test_a_large_stage_reaches_the_scheduler_in_portions(graphs, given, client, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_engine, "MOST_PENDING_TASKS", 2)
    portions, send = [], client.map
    monkeypatch.setattr(client, "map", lambda f, tasks, **rest: portions.append(len(tasks)) or send(f, tasks, **rest))
    with small_tasks():
        halocut.partition(out=tmp_path / "out", client=client, **given)
    assert max(portions) == 2 and arrays(tmp_path / "out") == arrays(graphs / "store")


def page_faults_of_arrays():
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for _ in range(200):
        np.ones(1 << 20, np.uint8)
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Dask tunes only glibc's allocator")
def test_workers_reuse_freed_memory_during_a_run(client, tmp_path):
    with connect(Resources(client=client)) as engine, running(engine, Location.of(tmp_path / "scratch"), False) as run:
        (faults,) = run.map("allocate", page_faults_of_arrays, [()])
    assert faults < 10 * (1 << 20) // resource.getpagesize()
