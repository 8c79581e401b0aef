"""Runs a stage's Dask graph: on local threads, or on a distributed cluster."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from ..storage.errors import InputError
from ..storage.location import Location
from .budget import Budget, parse_size
from .resources import Resources

Key = tuple[str, int]
DaskGraph = Mapping[Key, tuple[Callable[[], Any]]]
# The default budget is half of the available memory, which is never the same on a rerun.
DEFAULT_LEEWAY = 1.6


class Engine(Protocol):
    @property
    def budget(self) -> Budget: ...

    @property
    def leeway(self) -> float:
        """The factor by which an unfinished run's budget may exceed this one, and the run still continue."""

    def serving(self, run: str, reads: Sequence[Location], writes: Sequence[Location]) -> AbstractContextManager[None]:
        """The span of a run: workers are checked at its start, and none of its tasks is running at its end."""

    def compute(self, graph: DaskGraph, task_done: Callable[[], None]) -> list[Any]:
        """The result of every task, in the graph's order."""

    def on_every_worker(self, function: Callable[..., Any], *arguments: Any) -> None: ...


@dataclass(frozen=True)
class Threads:
    budget: Budget
    leeway: float = 1.0

    @contextmanager
    def serving(self, run: str, reads: Sequence[Location], writes: Sequence[Location]) -> Iterator[None]:
        """Threads see what the client sees, and each stage waits for its own."""
        yield

    def compute(self, graph: DaskGraph, task_done: Callable[[], None]) -> list[Any]:
        from dask.threaded import get

        callbacks = [(None, None, None, lambda *_: task_done(), None)]
        # Leaving the pool waits for running tasks, so that nothing writes after a failure is reported.
        with ThreadPoolExecutor(self.budget.threads, "halocut") as pool:
            return list(get(graph, list(graph), pool=pool, callbacks=callbacks))

    def on_every_worker(self, function: Callable[..., Any], *arguments: Any) -> None:
        function(*arguments)


def active_client(resources: Resources) -> Any:
    """The client that the caller passed or has open, unless the options ask for something else."""
    if resources.client is not None or resources.scheduler or "distributed" not in sys.modules:
        return resources.client
    from distributed import default_client

    try:
        return default_client() if resources.workers is None else None
    except ValueError:
        return None


def local_budget(resources: Resources) -> Budget:
    from dask.system import CPU_COUNT

    given = resources.memory
    memory = _available_memory() // 2 if given is None else parse_size("--memory", given)
    return Budget.of(memory, resources.workers or CPU_COUNT)


def _available_memory() -> int:
    import psutil

    available = int(psutil.virtual_memory().available)
    # A container's limit is not part of what the kernel reports as available.
    for limit_file in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        try:
            with open(limit_file) as file:
                available = min(available, int(file.read()))
        except (OSError, ValueError):
            continue
    return available


@contextmanager
def connect(resources: Resources) -> Iterator[Engine]:
    client = active_client(resources)
    if client is None and not resources.scheduler:
        yield Threads(local_budget(resources), DEFAULT_LEEWAY if resources.memory is None else 1.0)
        return
    if resources.workers is not None:
        raise InputError("--workers sets local threads, and a cluster brings its own. Leave one of them out.")
    from .cluster import connect_cluster

    with connect_cluster(resources, client) as cluster:
        yield cluster
