"""What happens around every task on its worker."""

import threading
from collections.abc import Callable
from typing import Any

from ..storage import results
from ..storage.location import Location

# A worker may have more threads than its memory has room for tasks.
_gates: dict[int, threading.Semaphore] = {}


def call_task(
    function: Callable[..., Any], job: tuple[Any, ...], marker: Location, roots: tuple[str, ...], at_once: int
) -> Any:
    """Run a task, and only then record its result."""
    with _gates.setdefault(at_once, threading.Semaphore(at_once)):
        result = function(*job)
    marker.write(results.encode(result, roots))
    return result
