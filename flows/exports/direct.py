"""From an input straight to DistDGL's folder, through a store that lasts only as long as the job."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace

from ...storage.errors import DamagedError, InputError
from ...storage.exports.destination import Destination
from ...storage.schema import fingerprint
from ...storage.store import Store
from ..engines import connect
from ..partition import Job, partition
from ..resources import Resources
from .dgl import lay_out, part_paths, rival_paths
from .dgl_options import DglChoices
from .dgl_rules import check_graph_name
from .driver import has_work, leaving_nothing_empty, scratch_folder, write_export


def partition_for_dgl(job: Job, choices: DglChoices, resources: Resources) -> None:
    """Do what is left of `job`, whose `out` and `overwrite` are those of the export."""
    folder, parts = job.out, job.method.parts or 1
    export_job = fingerprint(job.output.job, asdict(choices))
    check_graph_name(choices.graph_name)
    names = [choices.config_name, *part_paths(parts, choices.part_files)]
    if not has_work(Destination(folder), export_job, names, rival_paths(parts), job.overwrite):
        scratch_folder(folder, resources, "store").remove()
        return
    with leaving_nothing_empty(folder), _temporary(job, resources) as store_job, connect(resources) as engine:
        partition(store_job, engine, resources.progress)
        layout = lay_out(Store.open(store_job.out), choices)
        write_export(engine, layout, folder, export_job, job.overwrite, resources)


@contextmanager
def _temporary(job: Job, resources: Resources) -> Iterator[Job]:
    """`job` with a store in scratch, which an interrupted run leaves for the next to continue."""
    stores, name = scratch_folder(job.out, resources, "store"), job.output.job
    for other in set(stores.names()) - {name}:
        (stores / other).remove()
    try:
        yield replace(job, out=stores / name, overwrite=False, scratch=None)
    except (InputError, DamagedError):
        stores.remove()
        raise
    stores.remove()
