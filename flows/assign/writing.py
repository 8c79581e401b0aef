"""The job of ``halocut assign``: only the assignment, as a folder of text files."""

from dataclasses import dataclass

from ...storage.assignment import META, TRAINERS, UNFINISHED, Meta, Provenance, file_name, write_numbers
from ...storage.errors import InputError
from ...storage.inputs.sources import Source
from ...storage.location import PARTIAL_SUFFIX, Location
from ...storage.schema import fingerprint
from ..edge_forms import add_reverse_edges
from ..engines import Engine
from ..ingest import ingest
from ..run import Run, running
from .matching import node_digests
from .methods import Method


@dataclass(frozen=True)
class AssignJob:
    source: Source
    method: Method
    undirected: bool
    out: Location
    overwrite: bool
    scratch: Location | None

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.source.fingerprint, self.method.fingerprint, self.undirected)

    @property
    def files(self) -> list[str]:
        return [file_name(node_type) for node_type in self.source.node_types]

    def finished(self) -> Meta | None:
        """The result of this very job, if the folder holds it. Raises InputError unless the job may write there."""
        if self.out.exists() and not self.out.is_folder():
            raise InputError(f"{self.out} is a file. Give a new or empty folder for the assignment.")
        names, own = set(self.out.names()), {META, TRAINERS, *self.files}
        if self.overwrite or not names & own or (UNFINISHED in names and META not in names):
            return None
        meta = Meta.read(self.out)
        if meta is None or meta.provenance is None or meta.provenance.job != self.fingerprint:
            raise InputError(
                f"{self.out} already holds {min(names & own)!r}, which was not made from this input and these "
                "options. Add --overwrite to replace it, or give another folder."
            )
        return meta if UNFINISHED not in names and names >= set(self.files) else None


def write_assignment(job: AssignJob, engine: Engine, show_progress: bool) -> Meta:
    """Do what is left of the job."""
    if (meta := job.finished()) is not None:
        return meta
    home = job.out / ".halocut-scratch" if job.scratch is None else job.scratch / f"halocut-{fingerprint(str(job.out))}"
    for other in set(home.names()) - {job.fingerprint}:
        (home / other).remove()
    existed, roots = job.out.exists(), (job.out, *job.source.locations)
    try:
        with running(engine, home / job.fingerprint, show_progress, roots, resumable=True) as run:
            run.progress.say(job.source.summary)
            meta = _write(run, job)
    except InputError:
        (home if existed else job.out).remove()
        home.remove()
        raise
    home.remove()
    (job.out / UNFINISHED).remove()
    return meta


def _write(run: Run, job: AssignJob) -> Meta:
    graph = ingest(run, job.source)
    assignment = job.method.assign(run, add_reverse_edges(run, graph) if job.undirected else graph)
    facts = node_digests(run, graph), job.method.trainers_per_part, assignment.balance, assignment.notes
    meta = Meta(assignment.parts, Provenance(job.fingerprint, assignment.method, *facts))

    # Until the last file is whole, the folder must not pass for an assignment.
    (job.out / UNFINISHED).write(b"")
    (job.out / META).remove()
    jobs = [(job.out / name, rows) for name, rows in zip(job.files, assignment.owners, strict=True)]
    if assignment.trainers is not None:
        jobs += [(job.out / TRAINERS / name, rows) for name, rows in zip(job.files, assignment.trainers, strict=True)]
    elif (job.out / TRAINERS).is_folder() and set((job.out / TRAINERS).names()) <= set(job.files):
        (job.out / TRAINERS).remove()
    run.map("write assignment", write_numbers, jobs)
    for name in job.out.names():
        if name.endswith(PARTIAL_SUFFIX) and name.startswith((META, *job.files)):
            (job.out / name).remove()
    meta.write(job.out)
    return meta
