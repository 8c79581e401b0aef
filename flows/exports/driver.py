"""Writes the files that a format has laid out, and last the one that readers start from."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ...storage.errors import InputError
from ...storage.exports.destination import Destination
from ...storage.location import Location
from ...storage.schema import fingerprint
from ...storage.store import Store
from ...tasks.exports.files import Writer, write_files
from ..claims import Claim, claimed
from ..engines import Engine
from ..failures import explained
from ..resources import Resources
from ..run import Run, running

log = logging.getLogger(__name__)
MAX_TASKS = 1024


@dataclass(frozen=True)
class Layout:
    """What an export consists of. Names are relative to its folder, with ``/`` between their steps."""

    names: Sequence[str]
    # Gives a writer for each name. It may run stages first, and may refuse: nothing has been replaced by then.
    writers: Callable[[Run], Mapping[str, Writer]]
    config_name: str
    config: Mapping[str, Any]  # written as JSON
    rivals: Sequence[str] = ()  # other files that readers would take for part of the export
    # Temporary folders, each with the only files that are made from it. It is deleted as soon as they are written.
    spends: Mapping[Location, Sequence[str]] = field(default_factory=dict)


def scratch_folder(folder: Location, resources: Resources, purpose: str) -> Location:
    """Where a job that writes to `folder` keeps what is temporary."""
    if resources.scratch is None:
        return folder / f".halocut-{purpose}"
    return Location.of(resources.scratch) / f"halocut-{purpose}-{fingerprint(str(folder))}"


@contextmanager
def owning(folder: Location) -> Iterator[Claim]:
    """The sole right to write in `folder`. If that is new and stays empty, as after a refusal, it is removed again."""
    existed = folder.exists()
    if existed and not folder.is_folder():
        raise InputError(f"{folder} is a file. Give a folder to export to.")
    try:
        with explained(), claimed(folder) as claim:
            yield claim
    finally:
        if not existed:
            folder.remove_if_empty()


def write_export(
    engine: Engine, claim: Claim, store: Store, layout: Layout, job: str, overwrite: bool, resources: Resources
) -> None:
    """Write the files of `layout` into the claimed folder. `job` must differ whenever the content of any does."""
    folder = claim.folder
    destination, scratch = Destination(folder), scratch_folder(folder, resources, "scratch")
    if not has_work(destination, job, [layout.config_name, *layout.names], layout.rivals, overwrite):
        return
    scratch.remove()  # a killed export resumes from its finished files, not from here
    with running(engine, scratch, resources.progress, [store.location], writes=[folder], guard=claim.check) as run:
        writers = layout.writers(run)
        claim.check()
        destination.start(job, layout.names, layout.config_name, overwrite)
        jobs = [([(folder / name, writers[name]) for name in names], spent) for spent, names in _shares(layout)]
        run.map("write files", write_files, jobs)
    claim.check()
    destination.publish(json.dumps(layout.config, indent=4).encode())


def _shares(layout: Layout) -> list[tuple[Location | None, Sequence[str]]]:
    """Each task's files, after the folder that it may delete."""
    shared_out = {name for names in layout.spends.values() for name in names}
    others = [name for name in layout.names if name not in shared_out]
    return [*layout.spends.items(), *((None, others[first::MAX_TASKS]) for first in range(min(MAX_TASKS, len(others))))]


def has_work(destination: Destination, job: str, names: Sequence[str], rivals: Sequence[str], overwrite: bool) -> bool:
    """False if the job is done already. Raises InputError if it may not write there."""
    destination.check(job, set(names), rivals, overwrite)
    if overwrite or not destination.is_finished(job):
        return True
    log.info("%s is up to date.", destination.folder)
    return False
