"""One run of a flow: its stages as Dask graphs, its scratch space, and its record of finished tasks.

A flow is a plain function that calls `Run.map` stage after stage and plans each from the results of the
last. A rerun calls it again and gets the recorded results at once, so a flow must make the same calls for the
same input and budget, and must read scratch only inside tasks.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from ..storage import results
from ..storage.location import Location
from ..storage.rows import Rows
from ..tasks.calls import call_task
from ..tasks.tables import Table, release_tables
from .budget import Budget
from .engines import Engine
from .progress import Progress

Result = TypeVar("Result")
_FINISHED = "finished"


class Run:
    def __init__(
        self,
        engine: Engine,
        budget: Budget,
        scratch: Location,
        progress: Progress,
        roots: Iterable[Location] = (),
    ) -> None:
        self.budget = budget
        self.progress = progress
        self._engine, self._scratch = engine, scratch
        self._roots = tuple(root.url for root in (scratch, *roots))
        self._finished = set((scratch / _FINISHED).names())
        self._token = uuid.uuid4().hex
        self._steps = 0

    def map(
        self,
        stage: str,
        function: Callable[..., Result],
        jobs: Iterable[tuple[Any, ...]],
        task_bytes: int | None = None,
    ) -> list[Result]:
        """Run ``function(*job)`` for each job as a Dask task, and return the results (see ``storage.results``).

        Tasks may run twice. Give `task_bytes` if they need more than the budget's: fewer then run at once.
        """
        step, jobs = self._next_step(), list(jobs)
        markers = [self._scratch / _FINISHED / f"{step}-{number}" for number in range(len(jobs))]
        done: dict[int, Result] = {}
        for number, marker in enumerate(markers):
            if f"{step}-{number}" in self._finished:
                with suppress(ValueError):  # a damaged record only means running the task again
                    done[number] = results.decode(marker.read(), self._roots)
        at_once = self.budget.tasks_at_once(task_bytes or self.budget.task_bytes)
        name = f"{stage.replace(' ', '_')}-{self._token}{step:06x}"
        graph = {
            (name, number): (partial(call_task, function, job, markers[number], self._roots, at_once),)
            for number, job in enumerate(jobs)
            if number not in done
        }
        if graph:
            with self.progress.stage(stage, len(jobs), len(done)) as task_done:
                done.update(zip((key[1] for key in graph), self._engine.compute(graph, task_done), strict=True))
        return [done[number] for number in range(len(jobs))]

    def folder(self, name: str) -> Location:
        """A new folder in scratch; the same one on a rerun."""
        return self._scratch / f"{self._next_step()}-{name}"

    def free(self, *folders: Location) -> None:
        """Delete scratch that no later stage reads."""
        for folder in folders:
            folder.remove()

    def table(self, rows: Rows) -> Table:
        """`rows` as a table that each process loads at most once, and drops when newer ones need the room."""
        return Table(f"{self._token}-{self._next_step()}", rows, self.budget.table_bytes)

    def release_tables(self) -> None:
        self._engine.on_every_worker(release_tables, self._token)

    def _next_step(self) -> int:
        self._steps += 1
        return self._steps


def _resumable_budget(budget: Budget, names: Iterable[str]) -> Budget:
    """Tasks that were sized for a smaller budget fit this one too, so an earlier run's work is kept."""
    for name in names:
        with suppress(ValueError):
            task_bytes, table_bytes = map(int, name.split("-"))
            if task_bytes <= budget.task_bytes and table_bytes <= budget.table_bytes:
                return replace(budget, task_bytes=task_bytes, table_bytes=table_bytes)
    return budget


@contextmanager
def running(
    engine: Engine,
    scratch: Location,
    show_progress: bool,
    roots: Iterable[Location] = (),
    resumable: bool = False,
) -> Iterator[Run]:
    """A run that has the folder `scratch` to itself, and deletes it at the end.

    If it is `resumable`, a failure leaves the folder for the next run, so its name must differ whenever the
    job does. `roots` are the folders, besides scratch, that task results may point into.
    """
    budget = _resumable_budget(engine.budget, scratch.names())
    sizing = f"{budget.task_bytes}-{budget.table_bytes}"
    for other in set(scratch.names()) - {sizing}:
        (scratch / other).remove()
    run = Run(engine, budget, scratch / sizing, Progress(show_progress), roots)
    try:
        yield run
    except BaseException:
        if not resumable:
            with suppress(OSError):
                scratch.remove()
        raise
    finally:
        run.release_tables()
    scratch.remove()
