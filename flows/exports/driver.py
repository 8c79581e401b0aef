"""Writes the files that a format has laid out, and last the one that readers start from."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ...storage.exports.destination import Destination, remove_if_empty
from ...storage.location import Location
from ...storage.schema import fingerprint
from ...tasks.exports.files import Writer, write_files
from ..engines import Engine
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


def scratch_folder(folder: Location, resources: Resources, purpose: str) -> Location:
    """Where a job that writes to `folder` keeps what is temporary."""
    if resources.scratch is None:
        return folder / f".halocut-{purpose}"
    return Location.of(resources.scratch) / f"halocut-{purpose}-{fingerprint(str(folder))}"


@contextmanager
def leaving_nothing_empty(folder: Location) -> Iterator[None]:
    """Scratch creates `folder` before the checks that need data, and a refusal should not leave it behind."""
    existed = folder.exists()
    try:
        yield
    finally:
        if not existed:
            remove_if_empty(folder)


def write_export(
    engine: Engine, layout: Layout, folder: Location, job: str, overwrite: bool, resources: Resources
) -> None:
    """`job` must differ whenever the content of any file does."""
    destination, scratch = Destination(folder), scratch_folder(folder, resources, "scratch")
    if not has_work(destination, job, [layout.config_name, *layout.names], layout.rivals, overwrite):
        return
    scratch.remove()  # a killed export resumes from its finished files, not from here
    with leaving_nothing_empty(folder), running(engine, scratch, resources.progress) as run:
        writers = layout.writers(run)
        kept = destination.claim(job, layout.names, layout.config_name, overwrite)
        names = [name for name in layout.names if name not in kept]
        shares = [names[first::MAX_TASKS] for first in range(min(MAX_TASKS, len(names)))]
        jobs = [([(folder / name, writers[name]) for name in share],) for share in shares]
        sizes: dict[str, int] = {}
        for share, written in zip(shares, run.map("write files", write_files, jobs), strict=True):
            sizes.update(zip(share, written, strict=True))
    destination.publish(sizes, json.dumps(layout.config, indent=4).encode())


def has_work(destination: Destination, job: str, names: Sequence[str], rivals: Sequence[str], overwrite: bool) -> bool:
    """False if the job is done already. Raises InputError if it may not write there."""
    destination.check(job, set(names), rivals, overwrite)
    if overwrite or not destination.is_finished(job):
        return True
    log.info("%s is up to date.", destination.folder)
    return False
