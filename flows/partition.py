"""The whole job, stage by stage."""

from dataclasses import asdict, dataclass, replace

from ..storage.arrays import CHUNK_BYTES
from ..storage.errors import InputError
from ..storage.inputs.sources import Source
from ..storage.layout import TRAINER_FEATURE, Generation
from ..storage.location import Location
from ..storage.manifest import FORMAT_VERSION, Manifest
from ..storage.schema import MAX_RANGES, Assignment, DenseGraph, Feature, fingerprint
from .assign.methods import Method
from .columns import check_rows_fit, place_edge_columns, place_node_columns
from .edge_forms import add_reverse_edges, check_sort_feature, sort_edges
from .engines import Engine
from .ingest import ingest
from .layout_options import LayoutOptions
from .numbering import number
from .output import Output
from .publish import describe_store
from .run import Run
from .structure import build_structure, check_halo_fits
from .watched import Watched


@dataclass(frozen=True)
class Job:
    """What to partition, how, and where to."""

    source: Source
    method: Method
    layout: LayoutOptions
    out: Location
    overwrite: bool = False
    scratch: Location | None = None
    chunk_bytes: int = CHUNK_BYTES
    inputs: Watched = Watched()

    @property
    def output(self) -> Output:
        facts = self.source.fingerprint, self.method.fingerprint, asdict(self.layout), self.chunk_bytes
        return Output(self.out, fingerprint(FORMAT_VERSION, *facts), self.overwrite, self.scratch, self.inputs)


def partition(job: Job, engine: Engine, show_progress: bool) -> dict[str, float]:
    """Do what is left of the job. Returns the seconds that each stage took: none, if it was already done."""

    def build(run: Run, folder: Location) -> Manifest:
        run.progress.say(job.source.summary)
        return _build(run, job, Generation(folder, job.chunk_bytes))

    return job.output.write(engine, show_progress, build)


def _build(run: Run, job: Job, generation: Generation) -> Manifest:
    graph, options = ingest(run, job.source), job.layout
    check_halo_fits(run.budget, graph.num_nodes, options)
    check_rows_fit(run.budget, graph)
    if options.sort_edges_by is not None:
        check_sort_feature(graph, options.sort_edges_by)
    if options.undirected:
        graph = add_reverse_edges(run, graph)
    assignment = job.method.assign(run, graph)
    run.release_tables()
    run.budget.check_parts_fit(assignment.parts)
    _check_ranges(graph, assignment.parts)
    graph = _with_trainers(graph, assignment)
    if options.sort_edges_by is not None:
        graph = sort_edges(run, graph, options.sort_edges_by)

    numbering = number(run, graph, assignment, generation)
    edge_columns, held_out_counts = place_edge_columns(run, graph, numbering)
    structure = build_structure(run, graph, numbering, options)  # the last to read the edges
    columns = edge_columns + place_node_columns(run, graph, numbering)
    facts = numbering, structure, columns, held_out_counts
    return describe_store(run, job.output.job, graph, assignment, options, *facts)


def _check_ranges(graph: DenseGraph, parts: int) -> None:
    types = len(graph.nodes) + len(graph.edges)
    if types * parts > MAX_RANGES:
        raise InputError(
            f"{parts:,} parts of {types:,} types make more than the {MAX_RANGES:,} ID ranges that a store can "
            "list. Use fewer parts, or keep the relation as an edge feature."
        )


def _with_trainers(graph: DenseGraph, assignment: Assignment) -> DenseGraph:
    if assignment.trainers is None:
        return graph
    with_feature = []
    for nodes, trainers in zip(graph.nodes, assignment.trainers, strict=True):
        if any(feature.name == TRAINER_FEATURE for feature in nodes.features):
            raise InputError(f"{nodes.name!r} already has a feature {TRAINER_FEATURE!r}. Rename it or leave it out.")
        feature = Feature(TRAINER_FEATURE, trainers.astype("int64"))
        with_feature.append(replace(nodes, features=(*nodes.features, feature)))
    return replace(graph, nodes=tuple(with_feature))
