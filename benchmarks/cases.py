"""What a benchmark case is: a command, its workload, and the targets that its figures should meet."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from halocut.flows.generate_options import GraphOptions

GIB = 1 << 30
# Generous figures for a workload, its scratch space and its output together.
DISK_PER_EDGE, DISK_PER_NODE, FEATURE_COPIES = 44, 40, 3


@dataclass(frozen=True)
class Workload:
    """A generated graph. Without options, it is the graph that the flag of its name points to."""

    name: str
    options: GraphOptions | None = None
    parts: int = 8

    def but(self, name: str, parts: int | None = None, **changes: Any) -> "Workload":
        assert self.options is not None
        return Workload(name, replace(self.options, **changes), parts or self.parts)

    def scaled(self, scale: float) -> GraphOptions:
        assert self.options is not None
        return replace(self.options, scale=self.options.scale * scale)

    def disk_bytes(self, scale: float) -> int:
        if self.options is None:
            return 0
        shape = self.scaled(scale).shape()
        nodes, edges = sum(shape.nodes.values()), sum(shape.edges.values())
        cells = shape.nodes[shape.featured] * shape.feature_width + edges * self.options.edge_feature_width
        return edges * DISK_PER_EDGE + nodes * DISK_PER_NODE + 4 * cells * FEATURE_COPIES


@dataclass(frozen=True)
class Figures:
    seconds: float  # the median of `all_seconds`
    all_seconds: list[float]
    cores: float  # CPU time over wall time
    peak_bytes: int  # the largest of all runs
    output_bytes: int
    structure_bytes: int  # the output without DGL's feature files
    edges: int | None
    floor_seconds: float | None
    predicted_bytes: int | None
    cut: float | None
    compiled: bool  # whether the time includes compiling kernels


@dataclass(frozen=True)
class Target:
    """A bound on a figure, or on its ratio to the figure of another case."""

    what: str
    figure: Callable[[Figures], float | None]
    limit: float
    other: "Case | None" = None
    at_least: bool = False
    unit: str = "x"


@dataclass(frozen=True, eq=False)
class Case:
    """One row of a report.

    `command` starts with ``halocut``, with ``python`` (a call in python_calls.py), or is ``dgl-pipeline`` or
    ``dgl-metis``. Its words may be {graph}, {assignment}, {parts}, {out} and {store}.
    """

    name: str
    workload: Workload
    command: str
    memory_gib: int | None = None  # passed as --memory, and a target too
    peer: "Case | None" = None
    store: "Case | None" = None  # the case whose output this one reads
    targets: tuple[Target, ...] = ()
    cluster_workers: int = 0
    first_run: bool = False  # with no kernel compiled yet
    with_cut: bool = False
    on_request: bool = False  # a peer that runs only with --peers all

    @property
    def is_peer(self) -> bool:
        return self.command.startswith("dgl-")

    @property
    def predict(self) -> bool:
        """Whether ``--dry-run`` predicts this case's peak. On a cluster it predicts that of one worker."""
        return self.command.startswith("halocut partition") and not self.cluster_workers

    def all_targets(self) -> list[Target]:
        targets = list(self.targets)
        if self.memory_gib:
            targets.append(Target("peak memory", lambda got: got.peak_bytes / GIB, self.memory_gib, unit=" GiB"))
        if self.predict:
            targets.append(Target("peak over predicted", lambda got: got.peak_bytes / (got.predicted_bytes or 1), 1))
        return targets

    def needs(self) -> list["Case"]:
        others = [self.store, self.peer, *(target.other for target in self.targets)]
        return [other for other in others if other is not None]


@dataclass(frozen=True)
class Suite:
    cases: list[Case]
    seconds_per_case: float  # a command is repeated only within this time


def faster(times: float, other: Case) -> Target:
    return Target("speed", lambda got: 1 / got.seconds, times, other, at_least=True)


def time_within(times: float, other: Case) -> Target:
    return Target("time", lambda got: got.seconds, times, other)


def time_per_edge_within(times: float, other: Case) -> Target:
    return Target("time per edge", lambda got: got.edges and got.seconds / got.edges, times, other)


def structure_within(times: float, other: Case) -> Target:
    return Target("structure size", lambda got: got.structure_bytes, times, other)


def cut_within(percent: float) -> Target:
    return Target("cut", lambda got: got.cut and 100 * got.cut, percent, unit="%")


def cores_in_use(cores: float) -> Target:
    return Target("cores in use", lambda got: got.cores, cores, at_least=True, unit="")
