"""The engine for a dask.distributed cluster."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from distributed import Client, as_completed

from ..storage.errors import InputError, RunError
from ..storage.location import redact
from .budget import MIB, Budget, format_size, least_memory, parse_size
from .engines import DaskGraph
from .resources import Resources

# Dask pauses a worker at 80% of its limit.
WORKER_SHARE = 0.7
UNLIMITED_WORKER_BYTES = 4 << 30


@dataclass(frozen=True)
class Cluster:
    budget: Budget
    client: Any

    def compute(self, graph: DaskGraph, task_done: Callable[[], None]) -> list[Any]:
        futures = self.client.get(dict(graph), list(graph), sync=False)
        results = {}
        try:
            for future, result in as_completed(futures, loop=self.client.loop, with_results=True):
                results[future.key] = result
                task_done()
        finally:
            self.client.cancel(futures)
        return [results[key] for key in graph]

    def on_every_worker(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.client.run(function, *arguments, on_error="ignore")


def cluster_budget(client: Any, resources: Resources) -> Budget:
    """The budget that suits every worker. ``--memory`` is shared by the workers of a machine."""
    client.wait_for_workers(1)
    workers = client.sync(client.scheduler.identity, n_workers=-1)["workers"]
    workers_on = Counter(worker["host"] for worker in workers.values())
    limits = []
    for worker in workers.values():
        limit = int(WORKER_SHARE * (worker["memory_limit"] or UNLIMITED_WORKER_BYTES))
        if resources.memory is not None:
            limit = min(limit, parse_size("--memory", resources.memory) // workers_on[worker["host"]])
        if limit < least_memory():
            raise InputError(
                f"Worker {worker['name']} has {format_size(limit)} to work in, and needs {least_memory() // MIB} "
                f"MiB. Raise --memory, or the worker's memory limit, of which {WORKER_SHARE:.0%} is used."
            )
        limits.append(limit)
    return Budget.of(min(limits), max(worker["nthreads"] for worker in workers.values()))


@contextmanager
def connect_cluster(resources: Resources, client: Any) -> Iterator[Cluster]:
    with ExitStack() as stack:
        if client is None:
            try:
                client = stack.enter_context(Client(resources.scheduler, set_as_default=False))
            except OSError:
                address = redact(str(resources.scheduler))
                raise RunError(f"No Dask scheduler answers at {address}. Check --scheduler.") from None
        yield Cluster(cluster_budget(client, resources), client)
