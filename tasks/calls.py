"""What happens around every task on its worker."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from ..storage import results
from ..storage.errors import RunError
from ..storage.location import Location
from ..storage.remote import RequestError

# An upload that breaks off cannot be continued, but its task can start again.
ATTEMPTS = 2

_changed = threading.Condition()
_running: Counter[str] = Counter()  # by run
_stopped: set[str] = set()


@dataclass(frozen=True)
class Setting:
    """What the tasks of a stage share."""

    run: str
    roots: tuple[str, ...]
    at_once: int  # a worker may have more threads than its memory has room for tasks


def call_task(function: Callable[..., Any], job: tuple[Any, ...], marker: Location, setting: Setting) -> Any:
    """Run a task, and only then record its result."""
    with _turn(setting):
        result = _attempt(function, job)
        with suppress(results.SecretError):  # a rerun then repeats the task, which only read input
            marker.write(results.encode(result, setting.roots))
    return result


def stop_run(run: str) -> int:
    """Start no more of a run's tasks in this process. Returns how many are still running."""
    with _changed:
        _stopped.add(run)
        _changed.notify_all()
        return _running[run]


def _attempt(function: Callable[..., Any], job: tuple[Any, ...]) -> Any:
    for _ in range(ATTEMPTS - 1):
        with suppress(RequestError):
            return function(*job)
    return function(*job)


@contextmanager
def _turn(setting: Setting) -> Iterator[None]:
    """Tasks of other runs count too: they share the memory, and may be what a killed run left running."""
    with _changed:
        _changed.wait_for(lambda: setting.run in _stopped or _running.total() < setting.at_once)
        if setting.run in _stopped:
            raise RunError("The run was stopped.")
        _running[setting.run] += 1
    try:
        yield
    finally:
        with _changed:
            _running.subtract([setting.run])
            if not _running[setting.run]:
                del _running[setting.run]
            _changed.notify_all()
