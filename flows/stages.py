"""A stage as a plan shows it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    """Estimates, made before any input is read."""

    name: str
    tasks: int
    task_bytes: int  # the memory of one task
    table_bytes: int = 0  # the memory that the tasks of a process share
    scratch_bytes: int = 0  # the most scratch that the stage itself holds
    kept_bytes: int = 0  # how much of that stays until the end of the run
