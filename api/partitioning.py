"""``halocut.partition`` and ``halocut.plan``."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from .flows import partition as flow
from .flows.assign.methods import choose_method
from .flows.assign.options import AssignOptions
from .flows.budget import MIB, format_size
from .flows.engines import Engine, connect
from .flows.estimate import Estimate, estimate
from .flows.layout_options import LayoutOptions
from .flows.resources import Resources
from .flows.watched import Watched
from .graph import Graph
from .storage.inputs.options import InputOptions
from .storage.inputs.sources import describe
from .storage.location import Location, PathLike
from .storage.options import pick, refuse_unknown
from .tables import counted, text_table
from .views.plan import draw_stages
from .views.svg import Drawing

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Plan:
    """A job that has not started. Print it, draw it, compute it, or submit it to a cluster."""

    job: flow.Job
    resources: Resources
    estimate: Estimate

    def compute(self, client: Any = None) -> Graph:
        """Run the job, or what an earlier run left of it, and open the result."""
        with connect(self._on(client)) as engine:
            return _partition(self.job, engine, self.resources.progress)

    def submit(self, client: Any = None) -> Any:
        """Start the job on a cluster, and return at once with a ``distributed.Future`` of the opened result."""
        from .flows.submission import submit

        return submit(self._on(client), "partition", _partition, self.job)

    def visualize(self, filename: PathLike | None = None) -> Drawing:
        """The stages as a picture, which a notebook shows. With a `filename`, it is also saved as SVG."""
        drawing = draw_stages(self.estimate)
        if filename is not None:
            drawing.save(filename)
        return drawing

    def stage_table(self) -> tuple[list[str], list[list[str]]]:
        """The header and the rows of the table of stages."""
        memory = self.estimate.stage_memory
        rows = [
            [stage.name, f"{stage.tasks:,}", format_size(memory(stage)), format_size(stage.scratch_bytes)]
            for stage in self.estimate.stages
        ]
        return ["stage", "tasks", "memory", "scratch"], rows

    def _repr_html_(self) -> str:
        from .views.notebook import plan_html

        return plan_html(self)

    def __repr__(self) -> str:
        job, budget = self.job, self.estimate.budget
        parts = counted(job.method.parts, "part") if job.method.parts else "as many parts as it names"
        return "\n".join(
            [
                job.source.summary,
                f"output: {job.out}, by the {job.method.name} assignment, in {parts}",
                f"budget: {format_size(budget.memory)} and {counted(budget.threads, 'thread')} per process",
                "",
                text_table(*self.stage_table()),
                "",
                f"predicted peak memory: {-(-self.estimate.peak_memory // MIB)} MiB",
                f"predicted scratch space: {format_size(self.estimate.scratch_bytes)}",
                f"predicted output size: {format_size(self.estimate.output_bytes)}",
            ]
        )

    def _on(self, client: Any) -> Resources:
        return self.resources if client is None else replace(self.resources, client=client, workers=None)


def _partition(job: flow.Job, engine: Engine, show_progress: bool) -> Graph:
    seconds = flow.partition(job, engine, show_progress)
    if show_progress:
        timed = ", ".join(f"{stage} {spent:.1f} s" for stage, spent in seconds.items() if spent >= 0.05)
        log.info("%s", (f"stages: {timed}" if timed else "done") if seconds else "Already done: nothing was written.")
    return Graph.open(job.out)


def plan(source: Any, out: PathLike, parts: int | None = None, *, overwrite: bool = False, **options: Any) -> Plan:
    """Check the input and the options, and plan the job without writing anything. See `partition`."""
    options["parts"] = parts
    refuse_unknown(options, AssignOptions, LayoutOptions, InputOptions, Resources)
    assign, layout, resources = pick(AssignOptions, options), pick(LayoutOptions, options), pick(Resources, options)
    reading = pick(InputOptions, options)
    described = describe(source, reading)
    scratch = None if resources.scratch is None else Location.of(resources.scratch)
    method = choose_method(assign, described, reading.encoding)
    inputs = Watched.of(described.locations, assign.assignment)
    job = flow.Job(described, method, layout, Location.of(out), overwrite, scratch, inputs=inputs)
    job.output.published()
    with connect(resources) as engine:
        return Plan(job, resources, estimate(job, engine.budget))


def partition(source: Any, out: PathLike, parts: int | None = None, **options: Any) -> Graph:
    """Cut the graph `source` into `parts`, store them in the folder or URL `out`, and open the result.

    The `options` are the flags of ``halocut partition``, with underscores: ``method="random"``,
    ``assignment="dir"``, ``memory="2GiB"``, ``halo_hops=2``, ``overwrite=True``, and so on. The work runs on the
    active ``distributed.Client``, or on ``client=``, and otherwise on local threads.
    """
    return plan(source, out, parts, **options).compute()
