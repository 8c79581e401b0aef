"""One run of a flow: its stages as Dask graphs, its scratch space, and its record of finished tasks.

A flow is a plain function that calls `Run.map` stage after stage and plans each from the results of the
last. A rerun calls it again and gets the recorded results at once, so a flow must make the same calls for the
same input and budget, and must read scratch only inside tasks.
"""

import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from ..storage import results
from ..storage.errors import DamagedError
from ..storage.location import Location, for_each
from ..storage.rows import Rows
from ..tasks.calls import Setting, call_task
from ..tasks.tables import Table, release_tables
from .access import remove_probes
from .budget import Budget
from .claims import OtherRunError
from .engines import Engine
from .failures import explained, lost_work
from .progress import Progress
from .version import code_version

Result = TypeVar("Result")
# Raises OtherRunError if the run may no longer write.
Guard = Callable[[], None]

_FINISHED = "finished"
_SIZING = re.compile(r"(\d+)-(\d+)-(.+)")
# Every task carries the roots, so many input files are listed by their folders.
_MOST_ROOTS = 32


class Run:
    def __init__(
        self,
        engine: Engine,
        budget: Budget,
        scratch: Location,
        progress: Progress,
        roots: Iterable[Location] = (),
        guard: Guard = lambda: None,
    ) -> None:
        self.budget = budget
        self.progress = progress
        self.token = uuid.uuid4().hex
        self._engine, self._scratch, self._guard = engine, scratch, guard
        self._roots = tuple(root.url for root in (scratch, *roots))
        self._finished = set((scratch / _FINISHED).names())
        self._steps = 0
        self._has_tables = False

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
        step, jobs, records = self._next_step(), list(jobs), self._scratch / _FINISHED
        markers = [records / f"{step}-{number}" for number in range(len(jobs))]
        done: dict[int, Result] = self._recorded(step, markers)
        setting = Setting(self.token, self._roots, self.budget.tasks_at_once(task_bytes or self.budget.task_bytes))
        name = f"{stage_key(stage)}-{self.token}{step:06x}"
        graph = {
            (name, number): (partial(call_task, function, job, markers[number], setting),)
            for number, job in enumerate(jobs)
            if number not in done
        }
        if graph:
            self._guard()
            with self.progress.stage(stage, len(jobs), len(done)) as task_done:
                done.update(zip((key[1] for key in graph), self._engine.compute(graph, task_done), strict=True))
        return [done[number] for number in range(len(jobs))]

    def folder(self, name: str) -> Location:
        """A new folder in scratch; the same one on a rerun."""
        return self._scratch / f"{self._next_step()}-{name}"

    def free(self, *folders: Location) -> None:
        """Delete scratch that no later stage reads."""
        self._guard()
        for_each(Location.remove, folders)

    def table(self, rows: Rows) -> Table:
        """`rows` as a table that each process loads at most once, and drops when newer ones need the room."""
        self._has_tables = True
        return Table(f"{self.token}-{self._next_step()}", rows, self.budget.table_bytes)

    def release_tables(self) -> None:
        if self._has_tables:
            self._engine.on_every_worker(release_tables, self.token)

    def _recorded(self, step: int, markers: Sequence[Location]) -> dict[int, Any]:
        numbers = [number for number in range(len(markers)) if f"{step}-{number}" in self._finished]
        done = {}
        for number, record in zip(numbers, for_each(_read_record, [markers[n] for n in numbers]), strict=True):
            with suppress(ValueError):  # a damaged record only means running the task again
                done[number] = results.decode(record, self._roots)
        return done

    def _next_step(self) -> int:
        self._steps += 1
        return self._steps


def stage_key(stage: str) -> str:
    """The dashboard shows what comes before the first hyphen of a task's key."""
    return re.sub("[ -]", "_", stage)


def _read_record(marker: Location) -> bytes:
    try:
        return marker.read()
    except FileNotFoundError:
        return b""


def _sizing(budget: Budget) -> str:
    """The name of the folder for work that was split for this budget by this code."""
    return f"{budget.task_bytes}-{budget.table_bytes}-{code_version()}"


def resumable_budget(engine: Engine, scratch: Location) -> Budget | None:
    """The budget under which the work that is left in `scratch` goes on, if there is any that can."""
    budget = engine.budget
    for found in filter(None, map(_SIZING.fullmatch, scratch.names())):
        task_bytes, table_bytes = int(found[1]), int(found[2])
        fits = max(task_bytes / budget.task_bytes, table_bytes / max(1, budget.table_bytes)) <= engine.leeway
        if fits and found[3] == code_version():
            threads = max(budget.threads, budget.threads * budget.task_bytes // task_bytes)
            return replace(budget, threads=threads, task_bytes=task_bytes, table_bytes=table_bytes)
    return None


def _few(roots: Sequence[Location]) -> list[Location]:
    if len(roots) <= _MOST_ROOTS:
        return list(roots)
    return list(dict.fromkeys([roots[0], *(root.parent for root in roots[1:])]))


@contextmanager
def running(
    engine: Engine,
    scratch: Location,
    show_progress: bool,
    roots: Iterable[Location] = (),
    resumable: bool = False,
    writes: Sequence[Location] = (),
    guard: Guard = lambda: None,
) -> Iterator[Run]:
    """A run that has the folder `scratch` to itself, and deletes it at the end.

    If it is `resumable`, a failure leaves the folder for the next run, so its name must differ whenever the
    job does. Tasks read `roots`, and write to scratch and to the folders in `writes`; workers are checked for
    both. `guard` is called before each stage and each deletion.
    """
    with explained():
        roots, budget = list(roots), resumable_budget(engine, scratch) or engine.budget
        folder = scratch / _sizing(budget)
        for other in set(scratch.names()) - {folder.name}:
            (scratch / other).remove()
        for written in writes:
            remove_probes(written)
        run = Run(engine, budget, folder, Progress(show_progress), [*writes, *_few(roots)], guard)
        try:
            with engine.serving(run.token, roots, [folder, *writes]):
                try:
                    yield run
                finally:
                    run.release_tables()
        except BaseException as error:
            lost = isinstance(error, DamagedError) and str(error).startswith(
                tuple(f"{each}/" for each in (scratch, *writes))
            )
            with suppress(OSError):
                guard()  # whatever went wrong, another run's taking over explains it
                if lost or not (resumable or isinstance(error, OtherRunError)):
                    scratch.remove()
            if lost and isinstance(error, DamagedError):
                raise lost_work(error) from None
            raise
        scratch.remove()
