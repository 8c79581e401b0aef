"""A cluster's workers: waiting for them, checking them, and the budget that suits them all."""

import asyncio
import logging
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from distributed import get_worker

from ..storage.errors import InputError, RunError
from .access import Access
from .allocator import reuse_freed_memory
from .budget import MIB, Budget, format_size, least_memory, parse_size
from .failures import CONTINUE
from .parcels import deliver, parcel
from .resources import Resources
from .version import code_version

log = logging.getLogger(__name__)
# Dask pauses a worker at 80% of its limit.
WORKER_SHARE = 0.7
UNLIMITED_WORKER_BYTES = 4 << 30
POLL_SECONDS = 0.2
SILENT_SECONDS = 1.0
CHECK_SECONDS = 120.0

_admitted: set[tuple[str, str]] = set()  # in a worker's process: its address, and each run that it is fit for


class Workers:
    def __init__(self, client: Any, resources: Resources) -> None:
        self._client, self._resources = client, resources
        self._absent_since: float | None = None
        self._told = False

    def listed(self) -> dict[str, dict[str, Any]]:
        """Those that take tasks, by address. Raises RunError if the scheduler is gone, or none came for too long."""
        with suppress(OSError):
            if self._client.status == "running":
                identity = self._client.sync(self._identity, callback_timeout=CHECK_SECONDS)
                found = {at: each for at, each in identity["workers"].items() if each["status"] == "running"}
                self._note(bool(found))
                return found
        raise lost_scheduler()

    async def _identity(self) -> Any:
        # Newer schedulers list five workers unless asked for all; older ones know no such argument.
        identity = await self._client.scheduler.identity()
        if identity.get("n_workers", 0) > len(identity["workers"]):
            return await self._client.scheduler.identity(n_workers=-1)
        return identity

    def wait(self) -> dict[str, dict[str, Any]]:
        if found := self.listed():
            return found
        # An adaptive cluster starts workers only while a task waits for one.
        waiting = self._client.submit(int, key=f"halocut_waiting_for_workers-{uuid.uuid4().hex}")
        try:
            while not (found := self.listed()):
                time.sleep(POLL_SECONDS)
        finally:
            waiting.release()
        return found

    def budget(self) -> Budget:
        """The budget that suits every worker. ``--memory`` is shared by the workers of a machine."""
        workers, given = self.wait(), self._resources.memory
        workers_on = Counter(worker["host"] for worker in workers.values())
        limits = []
        for address, worker in workers.items():
            limit = _usable(worker["memory_limit"])
            if given is not None:
                share = parse_size("--memory", given) // workers_on[worker["host"]]
                limit = min(limit, share) if worker["memory_limit"] else share
            if limit < least_memory():
                raise InputError(
                    f"{_title(address, worker['name'])} has {format_size(limit)} to work in, and needs "
                    f"{least_memory() // MIB} MiB. Raise --memory, or the worker's memory limit, of which "
                    f"{WORKER_SHARE:.0%} is used."
                )
            limits.append(limit)
        return Budget.of(min(limits), max(worker["nthreads"] for worker in workers.values()))

    def call(self, seconds: float, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        """Each worker's result or error, by address; nothing if they take longer than `seconds`."""
        if self._client.status == "running":
            with suppress(OSError):
                call = asyncio.to_thread, deliver, parcel(function, *arguments)
                answers: dict[str, Any] = self._client.sync(self._run, *call, callback_timeout=seconds)
                return answers
        return {}

    async def _run(self, *call: Any) -> Any:
        return await self._client.run(*call, on_error="return")

    def check_versions(self) -> None:
        for address, version in self.call(CHECK_SECONDS, code_version).items():
            # A worker that cannot be reached is leaving, and a failure elsewhere is no halocut of this version.
            if not isinstance(version, OSError) and version != code_version():
                raise RunError(f"{self._title(address)} {_wrong_version(version, code_version())}")

    def check_access(self, access: Access) -> None:
        for address, fault in self.call(CHECK_SECONDS, access.fault).items():
            if isinstance(fault, str):
                raise RunError(f"{self._title(address)} {fault}")

    def _title(self, address: str) -> str:
        return _title(address, self.listed().get(address, {}).get("name", address))

    def _note(self, present: bool) -> None:
        if present:
            self._absent_since, self._told = None, False
            return
        self._absent_since = self._absent_since or time.monotonic()
        waited, most = time.monotonic() - self._absent_since, self._resources.worker_timeout
        if waited > most:
            raise RunError(
                f"The cluster has had no worker that takes tasks for {most:g} s. Start some, or raise "
                f"--worker-timeout; then {CONTINUE}."
            )
        if waited > SILENT_SECONDS and not self._told:
            self._told = True
            log.warning("The cluster has no worker that takes tasks. Waiting up to %g s for one.", most)


@dataclass(frozen=True)
class Admission:
    """The same checks for a worker that joins later, which makes them before its first task."""

    run: str
    memory: int
    access: Access
    version: str = field(default_factory=code_version)

    def then(self, task: Callable[[], Any]) -> Any:
        worker = get_worker()
        if (worker.address, self.run) not in _admitted:
            if fault := self._fault(worker.memory_manager.memory_limit):
                raise RunError(f"{_title(worker.address, worker.name)} {fault}")
            _admitted.add((worker.address, self.run))
        reuse_freed_memory()
        return task()

    def _fault(self, memory_limit: int | None) -> str | None:
        if code_version() != self.version:
            return _wrong_version(code_version(), self.version)
        if memory_limit and _usable(memory_limit) < self.memory:
            return (
                f"joined with {format_size(_usable(memory_limit))} to work in, and the tasks are sized for "
                f"{format_size(self.memory)}. Retire it or raise its memory limit; then {CONTINUE}."
            )
        return self.access.fault()


def lost_scheduler() -> RunError:
    return RunError(f"The connection to the Dask scheduler was lost. Once a cluster is up, {CONTINUE}.")


def _usable(memory_limit: int | None) -> int:
    return int(WORKER_SHARE * (memory_limit or UNLIMITED_WORKER_BYTES))


def _title(address: str, name: object) -> str:
    return f"Worker {address}" if name in (address, None) else f"Worker {name} ({address})"


def _wrong_version(found: object, wanted: str) -> str:
    has = f"has halocut build {found}" if isinstance(found, str) else f"cannot load halocut ({found})"
    return f"{has}, and the client has build {wanted}. Install the same halocut on both, and restart the worker."
