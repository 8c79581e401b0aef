"""From an input straight to DistDGL's folder, through a store that lasts only as long as the job."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import TypeVar

from ...storage.errors import DamagedError, InputError
from ...storage.exports.destination import Destination
from ...storage.location import Location
from ...storage.schema import fingerprint
from ...storage.store import Store
from ..engines import connect
from ..partition import Job, partition
from ..resources import Resources
from .dgl import lay_out, part_paths, rival_paths
from .dgl_options import DglChoices
from .dgl_rules import check_graph_name
from .driver import has_work, owning, scratch_folder, write_export

Result = TypeVar("Result")


def partition_for_dgl(
    job: Job, choices: DglChoices, resources: Resources, read: Callable[[Store], Result] | None = None
) -> Result | None:
    """Do what is left of `job`, whose `out` and `overwrite` are the export's. Returns ``read(store)``."""
    folder, parts = job.out, job.method.parts or 1
    export_job = fingerprint(job.output.job, asdict(choices))
    check_graph_name(choices.graph_name)
    names = [choices.config_name, *part_paths(parts, choices.part_files)]
    stores = scratch_folder(folder, resources, "store")
    with owning(folder) as claim:
        if not has_work(Destination(folder), export_job, names, rival_paths(parts), job.overwrite) and not read:
            stores.remove()
            return None
        with _temporary(stores, job.output.job) as location, connect(resources) as engine:
            partition(replace(job, out=location, overwrite=False, scratch=None), engine, resources.progress)
            store = Store.open(location)
            write_export(engine, claim, store, lay_out(store, choices), export_job, job.overwrite, resources)
            return read(store) if read else None


@contextmanager
def _temporary(stores: Location, name: str) -> Iterator[Location]:
    """A place for a store, which an interrupted run leaves for the next to continue."""
    for other in set(stores.names()) - {name}:
        (stores / other).remove()
    try:
        yield stores / name
    except (InputError, DamagedError):
        stores.remove()
        raise
    stores.remove()
