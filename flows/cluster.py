"""The engine for a dask.distributed cluster."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any, cast

from distributed import KilledWorker

from ..storage.errors import RunError
from ..storage.location import Location
from ..tasks.calls import stop_run
from .access import probed
from .allocator import return_freed_memory
from .budget import MIB
from .connection import client_of
from .engines import DaskGraph, Key
from .failures import CONTINUE
from .parcels import answering, deliver, parcel, unpack
from .resources import Resources
from .workers import Admission, Workers, lost_scheduler

# The scheduler holds no more than this of a stage at once, however large the graph is.
MOST_PENDING_TASKS, MOST_PENDING_BYTES = 4096, 256 * MIB
MESSAGE_BYTES = 4 * MIB
TICK_SECONDS = 0.2
ROLL_CALL_SECONDS = 1.0
ANSWER_SECONDS = 10.0
STOPPING_SECONDS = 120.0


class Cluster:
    leeway = 1.0

    def __init__(self, client: Any, resources: Resources, is_wanted: Callable[[], bool]) -> None:
        self._client, self._is_wanted = client, is_wanted
        self._workers = Workers(client, resources)
        self.budget = self._workers.budget()
        self._workers.check_versions()
        self._admission: Admission | None = None
        self._finished: list[Any] = []

    @contextmanager
    def serving(self, run: str, reads: Sequence[Location], writes: Sequence[Location]) -> Iterator[None]:
        with probed(run, reads, writes) as access:
            self._workers.check_access(access)
            self._admission = Admission(run, self.budget.memory, access)
            try:
                yield
            except BaseException:
                self._stop(run)
                raise
            finally:
                self._finished = []
                self.on_every_worker(return_freed_memory)

    def compute(self, graph: DaskGraph, task_done: Callable[[], None]) -> list[Any]:
        unsent, results = deque(graph), {}
        pending: dict[Any, int] = {}  # each future, with the size of its task
        roll_call = time.monotonic() + ROLL_CALL_SECONDS
        try:
            while unsent or pending:
                if not self._is_wanted():
                    raise RunError("The job was cancelled. Submit it again to continue.")
                self._send(graph, unsent, pending)
                # Letting go of the last results only now keeps that message from delaying the new tasks.
                self._finished = []
                for future, answer in self._collect(pending):
                    results[future.key] = unpack(answer)
                    self._finished.append(future)
                    del pending[future]
                    task_done()
                if time.monotonic() > roll_call:
                    self._workers.listed()
                    roll_call = time.monotonic() + ROLL_CALL_SECONDS
        finally:
            if pending and self._client.status == "running":
                self._client.cancel(list(pending))
        return [results[key] for key in graph]

    def on_every_worker(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._workers.call(ANSWER_SECONDS, function, *arguments)

    def _send(self, graph: DaskGraph, unsent: deque[Key], pending: dict[Any, int]) -> None:
        assert self._admission is not None
        held = sum(pending.values())
        while unsent and len(pending) < MOST_PENDING_TASKS and held < MOST_PENDING_BYTES:
            parcels: dict[Key, bytes] = {}
            limit = held + MESSAGE_BYTES
            while unsent and held < limit and len(pending) + len(parcels) < MOST_PENDING_TASKS:
                key = unsent.popleft()
                parcels[key] = parcel(answering, self._admission.then, graph[key][0])
                held += len(parcels[key])
            if self._client.status != "running":
                raise lost_scheduler()
            futures = self._client.map(deliver, list(parcels.values()), key=list(parcels))
            pending.update(zip(futures, map(len, parcels.values()), strict=True))

    def _collect(self, pending: dict[Any, int]) -> list[tuple[Any, bytes]]:
        """The tasks that are done once all are, or a tick has passed. One request brings all their answers."""
        deadline = time.monotonic() + TICK_SECONDS
        try:
            with suppress(TimeoutError):
                for future in reversed(pending):
                    if not future.done():
                        future.exception(timeout=max(1e-3, deadline - time.monotonic()))
                    if time.monotonic() > deadline:
                        break
            done = [future for future in pending if future.done()]
            answers = self._client.sync(self._gather, done, callback_timeout=ANSWER_SECONDS) if done else []
            return list(zip(done, answers, strict=True))
        except TimeoutError:
            return []  # a worker left with its answers, which the others work out again
        except KilledWorker as error:
            stage, worker = cast(Key, error.task)[0].partition("-")[0].replace("_", " "), error.last_worker
            raise RunError(
                f"Workers keep dying in the stage {stage!r}, most recently {worker.name}. If their logs say that "
                f"memory ran out, lower --memory or raise their limit; then {CONTINUE}."
            ) from None
        except (CancelledError, OSError):
            self._workers.listed()
            raise RunError(
                "The job's tasks were cancelled, or the cluster was restarted. Run the same command again to continue."
            ) from None
        except Exception:
            self._workers.check_versions()  # a worker that joined without this halocut fails in any way
            raise

    async def _gather(self, futures: list[Any]) -> Any:
        return await self._client.gather(futures, asynchronous=True)

    def _stop(self, run: str) -> None:
        """Wait for running tasks, which Dask cannot interrupt, so that nothing writes after a failure is reported."""
        deadline = time.monotonic() + STOPPING_SECONDS
        while time.monotonic() < deadline:
            answers = self._workers.call(ANSWER_SECONDS, stop_run, run).values()
            if not any(isinstance(running, int) and running for running in answers):
                return
            time.sleep(0.05)


@contextmanager
def connect_cluster(
    resources: Resources, client: Any, is_wanted: Callable[[], bool] = lambda: True
) -> Iterator[Cluster]:
    with client_of(resources, client) as connected:
        yield Cluster(connected, resources, is_wanted)
