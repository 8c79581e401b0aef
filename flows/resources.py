"""Where a job runs, and with how much."""

from dataclasses import dataclass
from typing import Any

from ..storage.location import PathLike
from ..storage.options import option, whole_number


@dataclass(frozen=True)
class Resources:
    """Resources. None of them changes the result."""

    memory: int | str | None = option(
        None, "peak memory of one machine, such as 2GiB (default: half of what is available)", metavar="SIZE"
    )
    workers: int | None = option(None, "local threads (default: one per core)", type=int, metavar="N")
    scheduler: str | None = option(None, "run on the Dask cluster with this address", metavar="ADDRESS")
    scratch: PathLike | None = option(
        None, "folder or URL for temporary arrays (default: inside the output)", metavar="URL"
    )
    progress: bool = option(True, "show progress on standard error")
    client: Any = None  # a distributed.Client; by default the active one, if there is one

    def __post_init__(self) -> None:
        if self.workers is not None:
            whole_number("--workers", self.workers, 1)
