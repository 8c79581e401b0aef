"""Where a job runs, and with how much."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from ..storage.errors import InputError
from ..storage.location import PathLike
from ..storage.options import option, whole_number


@dataclass(frozen=True)
class Resources:
    """Resources. None of them changes the result."""

    memory: int | str | None = option(
        None, "peak memory of one machine, such as 2GiB (default: half of what is available)", metavar="SIZE"
    )
    workers: int | None = option(None, "local threads (default: one per core)", type=int, metavar="N")
    scheduler: PathLike | None = option(
        None, "run on the Dask cluster with this address or scheduler file", metavar="ADDRESS"
    )
    connect_timeout: float | None = option(
        None, "keep trying to reach the scheduler this long (default: Dask's, 30)", type=float, metavar="SECONDS"
    )
    worker_timeout: float = option(
        600, "stop when the cluster has had no worker for this long", type=float, metavar="SECONDS"
    )
    scratch: PathLike | None = option(
        None, "folder or URL for temporary arrays (default: inside the output)", metavar="URL"
    )
    progress: bool = option(True, "show progress on standard error")
    client: Any = None  # a distributed.Client; by default the active one, if there is one

    def __post_init__(self) -> None:
        if self.workers is not None:
            whole_number("--workers", self.workers, 1)
        if self.scheduler is not None and not self.scheduler:
            raise InputError("--scheduler is empty. Give an address such as tcp://host:8786, or a scheduler file.")
        if self.connect_timeout is not None:
            _check_seconds("--connect-timeout", self.connect_timeout)
        _check_seconds("--worker-timeout", self.worker_timeout)


def _check_seconds(flag: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) > 0:
        raise InputError(f"{flag} is {value!r}. Give a number of seconds above 0.")
