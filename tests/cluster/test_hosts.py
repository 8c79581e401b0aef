"""A cluster of machines that share no disk: a scheduler, three workers and an S3 server, each on a test host."""

import json
import subprocess
import sys
from contextlib import ExitStack

from tests.cluster import services
from tests.cluster.jobs import arrays, exported, halocut_command, tree

WORKERS = ["worker1", "worker2", "worker3"]
COPY = "import s3fs, sys; getattr(s3fs.S3FileSystem(), sys.argv[1])(*sys.argv[2:], recursive=True)"
WAIT = "import distributed, sys; distributed.Client(sys.argv[1], timeout=90).wait_for_workers(3, timeout=90)"
REPORT = """
import distributed, json, os, sys
def report(dask_worker):
    return dask_worker.ip, dask_worker.state.executed_count, os.path.exists(sys_path)
sys_path = sys.argv[2]
print(json.dumps(list(distributed.Client(sys.argv[1]).run(report).values())))
"""


def test_three_machines_and_s3_give_the_result_of_one(graphs, clean, tmp_path):
    with ExitStack() as stack:
        hosts = stack.enter_context(services.hosts(["s3", "scheduler", "client", *WORKERS]))
        endpoint = stack.enter_context(services.s3_server(tmp_path / "s3", *hosts["s3"]))
        env = services.environment(**services.s3_settings(endpoint))
        address = f"tcp://{hosts['scheduler'][0]}:8786"

        def start(name, words):
            # Each machine's own empty disk hides all of the tests' files: input, output, and the server's.
            on_host = [*hosts[name][1], *services.with_own_disk(tmp_path.parent)]
            stack.enter_context(services.started([*on_host, *words], env, stderr=subprocess.DEVNULL))

        def on_client(*words):
            return services.succeeds([*hosts["client"][1], *words], env, cwd=tmp_path).stdout

        start("scheduler", [*services.DASK, "scheduler", "--host", hosts["scheduler"][0], *services.NO_DASHBOARD])
        for name in WORKERS:
            start(name, services.worker_command(address, name, hosts[name][0]))
        on_client(sys.executable, "-c", COPY, "put", graphs / "listed" / "edges", "s3://bucket/edges")
        on_client(sys.executable, "-c", WAIT, address)

        options = ["--parts", 3, "--block-size", 4096, "--undirected", "--scheduler", address]
        partition = [*services.HALOCUT, "partition", "s3://bucket/edges"]
        unshared = services.finished([*hosts["client"][1], *partition, tmp_path / "local", *options], env)
        assert unshared.returncode == 1 and "Worker worker" in unshared.stderr and "does not see" in unshared.stderr

        on_client(*partition, "s3://bucket/out", *options, "--scratch", "s3://bucket/scratch")
        on_client(*services.HALOCUT, "export", "s3://bucket/out", "s3://bucket/dgl", "--to", "dgl", *options[-2:])
        on_client(*services.HALOCUT, "fetch", "s3://bucket/out", "fetched", "--part", 2)
        on_client(sys.executable, "-c", COPY, "get", "s3://bucket/", "bucket/")
        reports = json.loads(on_client(sys.executable, "-c", REPORT, address, graphs))

    assert sorted(ip for ip, tasks, sees_ours in reports if tasks and not sees_ours) == [hosts[n][0] for n in WORKERS]
    for folder in sorted((tmp_path / "bucket").rglob("*/"), reverse=True):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()  # the server goes on listing emptied folders for a while
    expected = arrays(clean["multilevel"].folder)
    assert arrays(tmp_path / "bucket" / "out") == expected and not (tmp_path / "bucket" / "scratch").exists()
    fetched = {n: d for n, d in expected.items() if not n.startswith(("part-0/", "part-1/", "global_node_ids/"))}
    assert arrays(tmp_path / "fetched") == {**fetched, "fetched": b""}
    assert halocut_command("export", clean["multilevel"].folder, tmp_path / "dgl", "--to", "dgl") == 0
    assert exported(tree(tmp_path / "bucket" / "dgl")) == exported(tree(tmp_path / "dgl"))
