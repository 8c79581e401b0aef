"""``halocut.assign``."""

import logging
from dataclasses import dataclass
from typing import Any

from .flows.assign.methods import choose_method
from .flows.assign.options import AssignOptions
from .flows.assign.writing import AssignJob, write_assignment
from .flows.engines import connect
from .flows.resources import Resources
from .storage.inputs.options import InputOptions
from .storage.inputs.sources import describe
from .storage.location import Location, PathLike
from .storage.options import pick, refuse_unknown

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assigned:
    """A folder with each node's part. It is path-like, so it can be passed as ``assignment=``."""

    location: Location
    num_parts: int
    balance: dict[str, tuple[int, ...]]  # how much of each balanced quantity each part got
    notes: tuple[str, ...]  # such as a bound that could not be met

    def __fspath__(self) -> str:
        return self.location.url


def assign(
    source: Any,
    out: PathLike,
    parts: int | None = None,
    *,
    undirected: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Assigned:
    """Choose a part for each node of `source`, and write that to the folder `out` as DGL's pipeline reads it.

    The `options` are those of `partition` for the assignment, the input and the resources. With `undirected`,
    the choice is made for the graph with the reverse of every edge added.
    """
    options["parts"] = parts
    refuse_unknown(options, AssignOptions, InputOptions, Resources)
    wanted, resources = pick(AssignOptions, options), pick(Resources, options)
    reading = pick(InputOptions, options)
    described = describe(source, reading)
    method = choose_method(wanted, described, reading.encoding)
    scratch = None if resources.scratch is None else Location.of(resources.scratch)
    job = AssignJob(described, method, undirected, Location.of(out), overwrite, scratch)
    job.finished()
    with connect(resources) as engine:
        job.method.stages(described.outline, engine.budget)
        meta = write_assignment(job, engine, resources.progress)
    assert meta.provenance is not None
    for note in meta.provenance.notes:
        log.warning("%s", note)
    balance = {each.name: each.loads for each in meta.provenance.balance}
    return Assigned(job.out, meta.parts, balance, meta.provenance.notes)
