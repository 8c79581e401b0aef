"""From one memory limit to the sizes that tasks work in."""

import re
from dataclasses import dataclass

from ..storage.errors import InputError

MIB = 1 << 20
# The interpreter with NumPy, numba, pyarrow and Dask loaded, and the compiler at work on a first run.
BASE_BYTES = 320 * MIB
MIN_TASK_BYTES = 32 * MIB
# Shares of what is left. The rest covers the plan, and memory that the allocator has not yet given back.
TASK_SHARE, TABLE_SHARE = 0.5, 0.3
# Larger tasks are no faster, but a large graph gets them so that its tasks stay few.
COMFORTABLE_BYTES = 96 * MIB
TASKS_PER_STAGE = 128
# The client keeps the names and digests of every part's arrays until it publishes them.
PLAN_BYTES_PER_PART = 24 << 10

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?")


def parse_size(flag: str, size: int | float | str) -> int:
    """Bytes from a number, or from text such as ``2GiB`` or ``500 MB``."""
    match = _SIZE.fullmatch(str(size).strip().lower())
    if match is None:
        raise InputError(f"{flag} is {size!r}, which is not a size. Write it like 2GiB or 1500MB.")
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))


def format_size(size: float) -> str:
    power = min(5, max(0, (int(size).bit_length() - 1) // 10))
    return f"{size / 1024**power:.1f} {'KMGTP'[power - 1]}iB" if power else f"{int(size)} B"


def least_memory(threads: int = 1, task_bytes: int = MIN_TASK_BYTES, table_bytes: int = 0) -> int:
    """The smallest limit that leaves this much for tasks and for tables, in whole MiB."""
    needed = max(threads * _round_up(task_bytes) / TASK_SHARE, _round_up(table_bytes) / TABLE_SHARE)
    return -(-(BASE_BYTES + int(needed) + 1) // MIB) * MIB


def _round_down(size: float) -> int:
    """To three significant bits, so that a slightly different limit gives the same tasks."""
    spare = max(0, int(size).bit_length() - 3)
    return int(size) >> spare << spare


def _round_up(size: int) -> int:
    spare = max(0, size.bit_length() - 3)
    return -(-size >> spare) << spare


@dataclass(frozen=True)
class Budget:
    """The memory of one process. How work is split may depend on the last two fields only."""

    memory: int
    threads: int
    task_bytes: int  # for each running task
    table_bytes: int  # for the per-node tables that its tasks share

    @classmethod
    def of(cls, memory: int, threads: int) -> "Budget":
        """The budget for up to `threads` tasks at once: fewer, if each would get too little."""
        if memory < least_memory():
            raise InputError(
                f"A memory budget of {format_size(memory)} is too small: the interpreter and one task need "
                f"{least_memory() // MIB} MiB. Raise --memory to at least {least_memory() // MIB}MiB."
            )
        free = memory - BASE_BYTES
        threads = min(threads, int(free * TASK_SHARE) // MIN_TASK_BYTES)
        return cls(memory, threads, _round_down(free * TASK_SHARE / threads), _round_down(free * TABLE_SHARE))

    def rows(self, row_bytes: int, total_rows: int = 0) -> int:
        """How many of `total_rows` a task should hold at once, if each takes `row_bytes` of working memory."""
        row_bytes = max(1, row_bytes)
        wanted = max(COMFORTABLE_BYTES // row_bytes, -(-total_rows // TASKS_PER_STAGE))
        return max(1, min(self.task_bytes // row_bytes, wanted, (1 << 31) - 1))

    def tasks_at_once(self, task_bytes: int) -> int:
        """How many tasks may run in one process if each needs `task_bytes`."""
        return max(1, min(self.threads, self.threads * self.task_bytes // max(1, task_bytes)))

    def check_parts_fit(self, parts: int) -> None:
        if (needed := BASE_BYTES + 2 * parts * PLAN_BYTES_PER_PART) > self.memory:
            raise InputError(f"{parts:,} parts need a larger budget. Raise --memory to {-(-needed // MIB)}MiB.")
