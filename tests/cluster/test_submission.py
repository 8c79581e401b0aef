"""Reaching a cluster, checking its workers, and what happens when it changes or fails."""

import asyncio
import operator
import os
import shutil
import subprocess
import time
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from distributed import Client, LocalCluster, Security

import halocut
from halocut import InputError, RunError
from halocut.flows import claims, workers
from halocut.flows.engines import connect
from halocut.flows.partition import partition
from halocut.flows.resources import Resources
from halocut.flows.run import running
from halocut.flows.submission import submit
from halocut.storage.location import Location
from tests.cluster import services
from tests.cluster.jobs import arrays, at_stages, halocut_command
from tests.cluster.services import LOOPBACK
from tests.cluster.stops import on_reaching, stages_of
from tests.cluster.victims import die, is_first_time


@pytest.fixture
def job(given, tmp_path):
    return {**given, "out": tmp_path / "out"}


@pytest.fixture(scope="module")
def idle_scheduler(tmp_path_factory):
    with (
        services.scheduler(tmp_path_factory.mktemp("scheduler")) as (_, file),
        Client(scheduler_file=str(file), set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def join(idle_scheduler, tmp_path):
    """Starts a worker of `idle_scheduler` in a folder of its own, and waits until it has joined."""

    def running_workers(dask_scheduler):
        return [worker.name for worker in dask_scheduler.running]

    with ExitStack() as stack:

        def start(name, before=(), env=None, **limits):
            home = tmp_path / f"home-{name}"
            home.mkdir()
            words = [*before, *services.worker_command(idle_scheduler.scheduler.address, name, **limits)]
            process = stack.enter_context(services.started(words, env, cwd=home, stderr=subprocess.DEVNULL))
            services.eventually(lambda: name in idle_scheduler.run_on_scheduler(running_workers))
            return process

        yield start
    services.eventually(lambda: not idle_scheduler.nthreads())


def test_connecting_is_tried_for_the_time_given(job, tmp_path):
    for scheduler in (f"tcp://127.0.0.1:{services.free_ports(1)[0]}", tmp_path / "never.json"):
        with pytest.raises(RunError, match=r"within 0\.3 s.*--connect-timeout"):
            halocut.partition(**job, scheduler=scheduler, connect_timeout=0.3)
    assert not job["out"].exists()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"scheduler": "ftp://127.0.0.1:1"}, "cannot be used"),
        ({"scheduler": "tcp://127.0.0.1:port"}, "cannot be used"),
        ({"scheduler": "tls://127.0.0.1:1"}, "certificates"),
        ({"scheduler": "tcp://me:hunter2@127.0.0.1:1"}, "takes no password"),
        ({"scheduler": __file__, "connect_timeout": 0.1}, "not a readable Dask scheduler file"),
        ({"scheduler": ""}, "--scheduler is empty"),
        ({"scheduler": "tcp://127.0.0.1:1", "workers": 2}, "Leave one of them out"),
        ({"connect_timeout": 0}, "seconds above 0"),
        ({"worker_timeout": "soon"}, "seconds above 0"),
        ({"client": "tcp://127.0.0.1:1"}, "Give a distributed.Client"),
    ],
)
def test_wrong_options_are_refused(options, said, job):
    with pytest.raises(InputError, match=said) as caught:
        halocut.partition(**job, **options)
    assert "hunter2" not in str(caught.value)


def test_clients_that_cannot_serve_are_refused(job, cluster):
    plan = halocut.plan(**job)
    with pytest.raises(InputError, match=r"needs a distributed\.Client"):
        plan.submit()
    with Client(cluster, set_as_default=False) as closed:
        pass
    with pytest.raises(InputError, match="closed"):
        plan.compute(closed)

    async def asynchronously():
        async with Client(cluster.scheduler_address, asynchronous=True, set_as_default=False) as client:
            for start in (plan.compute, plan.submit):
                with pytest.raises(InputError, match="blocking client"):
                    start(client)

    asyncio.run(asynchronously())


def test_a_blocking_client_works_inside_an_event_loop(job, cluster):
    """As in a notebook."""

    async def cell():
        return halocut.partition(**job, scheduler=cluster.scheduler_address)

    assert asyncio.run(cell()).num_parts == 3


def test_a_late_cluster_with_tls_from_dasks_configuration(job, graphs, tmp_path):
    services.module("cryptography")
    made = Security.temporary()
    (tmp_path / "cert.pem").write_text(made.tls_ca_file)
    (tmp_path / "key.pem").write_text(made.tls_client_key)
    tls = {"CA_FILE": "cert"} | {
        f"{r}__{k.upper()}": k for r in ("CLIENT", "SCHEDULER", "WORKER") for k in ("cert", "key")
    }
    settings = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": f"{tmp_path}/{file}.pem" for name, file in tls.items()}
    env = services.environment(**settings, DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION="True")
    flags = ["--assignment", job["assignment"], "--scheduler", "scheduler.json", "--connect-timeout", 90]
    words = [*services.HALOCUT, "partition", job["source"], "out", *flags]
    with services.started(words, env, cwd=tmp_path, stderr=subprocess.PIPE) as command:
        assert "Waiting up to 90 s for the scheduler file" in command.stderr.readline()
        with services.scheduler(tmp_path, "--protocol", "tls", env=env) as (_, file):
            assert services.address_in(file).startswith("tls://")
            assert "no worker" in command.stderr.readline()
            with services.started([*services.worker_command(services.address_in(file), "a"), "--protocol", "tls"], env):
                command.communicate(timeout=120)
    assert command.returncode == 0 and arrays(job["out"]) == arrays(graphs / "store")


def test_waiting_for_workers_has_an_end(job, idle_scheduler, caplog, monkeypatch):
    monkeypatch.setattr(workers, "SILENT_SECONDS", -1)
    with pytest.raises(RunError, match=r"no worker .* 0\.3 s.*--worker-timeout"):
        halocut.partition(**job, client=idle_scheduler, worker_timeout=0.3)
    assert "Waiting up to 0.3 s" in caplog.text


def test_an_adaptive_cluster_starts_workers(job):
    with LocalCluster(n_workers=0, threads_per_worker=1, **LOOPBACK) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=50)
        with Client(cluster, set_as_default=False) as client:
            assert halocut.partition(**job, client=client, worker_timeout=60).num_parts == 3


def test_workers_join_and_leave(job, graphs, idle_scheduler, join):
    first = join("first")
    with on_reaching("halo", first.kill), pytest.raises(RunError, match="no worker"):
        halocut.partition(**job, client=idle_scheduler, worker_timeout=0.5)

    def replace_worker():
        join("third")
        idle_scheduler.retire_workers(names=["second"])

    join("second")
    with on_reaching("build", replace_worker):
        assert stages_of(**job, client=idle_scheduler)[0] == "halo"
    assert arrays(job["out"]) == arrays(graphs / "store")


def another_halocut(folder, broken=False):
    """The environment of a process that finds a changed copy of halocut first."""
    package = folder / "halocut"
    shutil.copytree(Path(halocut.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for layer in (halocut.flows, halocut.tasks, halocut.storage):
        target = package / layer.__name__.rpartition(".")[2]
        shutil.copytree(layer.__path__[0], target, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    with open(package / ("__init__.py" if broken else "tasks/calls.py"), "a") as file:
        file.write("raise ImportError('not installed')\n" if broken else "# changed\n")
    # An editable install maps each layer by itself, but only after the import path has been searched.
    return services.environment(PYTHONPATH=str(folder))


@pytest.mark.parametrize(("broken", "said"), [(False, "has halocut build"), (True, "cannot load halocut")])
def test_a_worker_with_another_halocut_is_named(broken, said, job, idle_scheduler, join, tmp_path):
    good = join("good")

    def swap():
        join("odd", env=another_halocut(tmp_path / "other", broken))
        good.kill()

    with on_reaching("route", swap), pytest.raises(RunError, match=rf"Worker odd \(tcp.* {said}"):
        halocut.partition(**job, client=idle_scheduler)
    with pytest.raises(RunError, match=rf"Worker odd \(tcp.* {said}"):
        halocut.partition(**{**job, "out": tmp_path / "new"}, client=idle_scheduler)
    assert not (tmp_path / "new").exists()


def test_a_worker_that_cannot_reach_the_files_is_named(job, idle_scheduler, join, tmp_path):
    private, locked = tmp_path / "private", tmp_path / "locked"
    locked.mkdir()
    source = Path(shutil.copytree(job["source"], private / "in"))
    read_only = ["sh", "-c", 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"', locked]
    join("apart", before=[*services.with_own_disk(private), *read_only])
    cases = [
        ({"source": source}, f"cannot read {source}/"),
        ({"out": private / "out"}, f"does not see what the client wrote to {private}/out"),
        ({"scratch": private}, f"does not see what the client wrote to {private}/halocut-"),
        ({"out": locked / "out"}, f"cannot write to {locked}/out"),
    ]
    for changed, said in cases:
        with pytest.raises(RunError, match=rf"Worker apart \(tcp.* {said}"):
            halocut.partition(**{**job, **changed}, client=idle_scheduler)
    assert idle_scheduler.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] == 0


def test_a_worker_with_too_little_memory_is_named(job, idle_scheduler, join):
    large = join("large")
    with (
        on_reaching("route", lambda: (join("small", memory="500MiB"), large.kill())),
        pytest.raises(RunError, match=r"Worker small .* joined with 350\.0 MiB"),
    ):
        halocut.partition(**job, client=idle_scheduler)
    with pytest.raises(InputError, match=r"Worker small .* has 350\.0 MiB"):
        halocut.partition(**job, client=idle_scheduler)


@contextmanager
def run_on(client, scratch):
    with connect(Resources(client=client)) as engine, running(engine, Location.of(scratch), False) as run:
        yield run


def test_workers_that_keep_dying_are_reported(tmp_path):
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, scheduler_kwargs={"allowed_failures": 0}, **LOOPBACK) as dying,
        Client(dying, set_as_default=False) as client,
        pytest.raises(RunError, match=r"keep dying in the stage 'heavy work'.*lower --memory"),
        run_on(client, tmp_path / "scratch") as run,
    ):
        run.map("heavy work", os._exit, [(137,)])


def test_a_lost_scheduler_is_one_message(job, graphs, tmp_path, capsys):
    with (
        services.scheduler(tmp_path) as (scheduler, file),
        services.started(services.worker_command(services.address_in(file), "a")),
        on_reaching("build", lambda: (scheduler.kill(), scheduler.wait())),
    ):
        flags = "--assignment", job["assignment"], "--scheduler", file, "--no-progress", "--memory", "1GiB"
        assert halocut_command("partition", job["source"], job["out"], *flags) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "connection to the Dask scheduler was lost" in line
    assert stages_of(**job, memory="2GiB", workers=1)[0] == "build" and arrays(job["out"]) == arrays(graphs / "store")


def slow_task(file, seconds):
    file.with_name("started").touch()
    time.sleep(seconds)
    file.touch()


def failing_task(folder):
    services.eventually((folder / "started").exists)
    raise InputError("This task fails.")


def test_a_slow_task_is_waited_for_and_none_outlives_a_failure(client, tmp_path):
    with run_on(client, tmp_path / "scratch") as run:
        run.map("slow", slow_task, [(tmp_path / f"first-{n}", 1.5 * (n == 1)) for n in range(4)])
    assert len(list(tmp_path.glob("first-*"))) == 4
    (tmp_path / "started").unlink()
    with pytest.raises(InputError, match="This task fails"), run_on(client, tmp_path / "scratch") as run:
        run.map("slow", operator.call, [(slow_task, tmp_path / "late", 1.0), (failing_task, tmp_path)])
    assert (tmp_path / "late").exists() and not (tmp_path / "scratch").exists()


def endless_flow(folder, engine, _):
    with claims.claimed(Location.of(folder)), running(engine, Location.of(folder / "scratch"), False) as run:
        run.map("slow", slow_task, [(folder / f"task-{number}", 0.1) for number in range(2000)])


def test_cancelling_the_future_stops_the_work(client, tmp_path):
    future = submit(Resources(client=client), "partition", endless_flow, tmp_path)
    services.eventually(lambda: list(tmp_path.glob("task-*")))
    assert not future.done()
    future.cancel()
    with claims.claimed(Location.of(tmp_path), patience=30):
        done = set(tmp_path.glob("task-*"))
    services.eventually(lambda: not any(client.processing().values()))
    assert set(tmp_path.glob("task-*")) == done and len(done) < 1000
    with pytest.raises(CancelledError):
        future.result()


def dying_flow(job, engine, _):
    with at_stages(lambda stage: stage == "build" and is_first_time(job.out.parent.url, stage) and die()):
        return partition(job, engine, False)


def test_a_submitted_job_outlives_the_worker_that_drives_it(job, graphs, idle_scheduler, join):
    first = join("first")
    future = submit(Resources(client=idle_scheduler), "partition", dying_flow, halocut.plan(**job).job)
    first.wait(120)
    join("second")
    assert next(iter(future.result(timeout=120))) == "build" and arrays(job["out"]) == arrays(graphs / "store")


def test_a_submitted_job_raises_its_error(job, client):
    plan = halocut.plan(**job)
    job["out"].write_text("taken meanwhile")
    with pytest.raises(InputError, match="is a file"):
        plan.submit(client).result()
