"""A Dask cluster on loopback, started with Dask's own commands."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .measure import Command, free_port, started

WORKER_MEMORY = "2GiB"
START_SECONDS = 60
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
WAIT = "import sys, distributed; distributed.Client(sys.argv[1]).wait_for_workers(int(sys.argv[2]))"


@contextmanager
def local_cluster(workers: int, environment: dict[str, str]) -> Iterator[tuple[str, list[int]]]:
    """Yields the scheduler's address and the process IDs, once every worker of one thread has joined."""
    port, dask = free_port(), [sys.executable, "-P", "-m", "dask"]
    address = f"tcp://127.0.0.1:{port}"
    scheduler = [*dask, "scheduler", "--port", port, *LOOPBACK]
    worker = [*dask, "worker", address, "--nthreads", 1, "--memory-limit", WORKER_MEMORY, *LOOPBACK]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        commands = [Command(words, environment) for words in (scheduler, *[worker] * workers)]
        pids = [stack.enter_context(started(command, **quiet)).pid for command in commands]
        wait = [sys.executable, "-c", WAIT, address, str(workers)]
        subprocess.run(wait, check=True, timeout=START_SECONDS, capture_output=True)
        yield address, pids
