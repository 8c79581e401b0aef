"""From an input straight to DistDGL's folder, through a store that lasts only as long as the job."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import TypeVar

from ...storage.errors import DamagedError, InputError
from ...storage.exports.destination import Destination
from ...storage.layout import MANIFEST
from ...storage.location import Location
from ...storage.manifest import is_halocut_folder
from ...storage.schema import fingerprint
from ...storage.store import Store
from ..engines import connect
from ..partition import Job, partition
from ..resources import Resources
from .dgl import lay_out, part_paths, rival_paths
from .dgl_options import DglChoices
from .dgl_rules import check_graph_name
from .driver import Layout, has_work, owning, scratch_folder, write_export

Result = TypeVar("Result")


def partition_for_dgl(
    job: Job, choices: DglChoices, resources: Resources, read: Callable[[Store], Result] | None = None
) -> Result | None:
    """Do what is left of `job`, whose `out` and `overwrite` are the export's. Returns ``read(store)``."""
    folder, parts = job.out, job.method.parts or 1
    export_job = fingerprint(job.output.job, asdict(choices))
    check_graph_name(choices.graph_name)
    names = [choices.config_name, *part_paths(range(parts), choices.part_files)]
    stores = scratch_folder(folder, resources, "store")
    with owning(folder) as claim:
        destination = Destination(folder)
        # A record also names the numbering, which is not known yet. Files of two numberings must never be mixed.
        recorded = destination.record.job if destination.record else ""
        assumed = recorded if recorded.startswith(export_job) else export_job
        if not has_work(destination, assumed, names, rival_paths(parts), job.overwrite) and not read:
            stores.remove()
            return None
        with _temporary(stores, job.output.job) as location, connect(resources) as engine:
            partition(replace(job, out=location, overwrite=False, scratch=None), engine, resources.progress)
            store = Store.open(location)
            layout, result = lay_out(store, choices), read(store) if read else None
            if store.num_parts >= engine.budget.threads:
                layout = _spending(store, layout, choices)
            write_export(engine, claim, store, layout, export_job + store.manifest.numbering, job.overwrite, resources)
            return result


def _spending(store: Store, layout: Layout, choices: DglChoices) -> Layout:
    """`layout` with one task per part, which then deletes it, so that disk and page cache never hold both whole."""
    (store.location / MANIFEST).remove()  # a rerun must not trust what is left
    parts = map(store.part, range(store.num_parts))
    return replace(layout, spends={part.folder: part_paths([part.number], choices.part_files) for part in parts})


@contextmanager
def _temporary(stores: Location, name: str) -> Iterator[Location]:
    """A place for a store, which an interrupted run leaves for the next to continue."""
    for other in stores.names():
        if other != name or not is_halocut_folder(stores / name):  # as when its removal was interrupted
            (stores / other).remove()
    try:
        yield stores / name
    except (InputError, DamagedError):
        stores.remove()
        raise
    stores.remove()
