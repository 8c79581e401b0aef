"""The ways to assign nodes to parts, behind one interface."""

from dataclasses import asdict, dataclass
from typing import Protocol

from ...storage.inputs.sources import Source
from ...storage.location import Location
from ...storage.rows import Piece, Rows
from ...storage.schema import Assignment, DenseGraph, Outline, fingerprint
from ...tasks.assign_simple import RandomOwners, RangeOwners
from ..budget import Budget
from ..run import Run
from ..stages import Stage
from .given import Given, find_given
from .known import Known, by_type
from .multilevel import Partitioner
from .multilevel_quantities import check_balance
from .multilevel_settings import Settings
from .options import AssignOptions

DEFAULT_OBJECTIVE, DEFAULT_IMBALANCE = "both", 0.03


class Origin(Protocol):
    """Where the parts of nodes come from, if not from the multilevel method."""

    @property
    def name(self) -> str: ...

    @property
    def parts(self) -> int | None:
        """None if only reading a given assignment will tell."""

    @property
    def fingerprint(self) -> str:
        """Differs whenever the assignment of one graph may."""

    @property
    def complete(self) -> bool:
        """Whether it is sure to have a part for every node."""

    def stages(self, outline: Outline, budget: Budget) -> list[Stage]: ...

    def read(self, run: Run, graph: DenseGraph) -> Known: ...


@dataclass(frozen=True)
class ByInputId:
    """``random`` and ``range``, which give every part an equal share of each node type."""

    name: str
    parts: int
    seed: int
    complete = True

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.name, self.parts, self.seed if self.name == "random" else None)

    def stages(self, outline: Outline, budget: Budget) -> list[Stage]:
        return []

    def read(self, run: Run, graph: DenseGraph) -> Known:
        def owners(type_id: int, count: int, offset: int) -> Piece:
            if self.name == "range":
                return RangeOwners(count, self.parts)
            return RandomOwners(count, self.parts, offset % self.parts, (self.seed, type_id))

        offsets = graph.node_offsets
        pieces = [owners(type_id, nodes.count, offsets[type_id]) for type_id, nodes in enumerate(graph.nodes)]
        return Known(self.parts, Rows("int64", (), pieces))


@dataclass(frozen=True)
class Method:
    """Takes what `origin` knows, and leaves the other nodes, and the trainers, to the multilevel method."""

    origin: Origin | None
    parts: int | None  # None if only reading a given assignment will tell
    settings: Settings

    @property
    def name(self) -> str:
        return "multilevel" if self.origin is None else self.origin.name

    @property
    def fingerprint(self) -> str:
        """Differs whenever the assignment of one graph may."""
        origin = self.parts if self.origin is None else self.origin.fingerprint
        return fingerprint(origin, asdict(self.settings) if self._may_partition else None)

    @property
    def trainers_per_part(self) -> int:
        brought = self.origin.trainers_per_part if isinstance(self.origin, Given) else 1
        return self.settings.trainers if self.settings.trainers > 1 else brought

    @property
    def _may_partition(self) -> bool:
        open_nodes = self.parts != 1 and (self.origin is None or not self.origin.complete)
        return open_nodes or self.settings.trainers > 1

    def stages(self, outline: Outline, budget: Budget) -> list[Stage]:
        """Raises InputError if the budget is known to be too small."""
        stages = [] if self.origin is None else self.origin.stages(outline, budget)
        if not self._may_partition:
            return stages
        if outline.exact and (self.origin is None or self.settings.trainers > 1):  # a table may list every node
            self.settings.check_memory(budget, outline.nodes, outline.edges, self.parts or 1)
        return stages + self.settings.stages(outline, self.parts or 1)

    def assign(self, run: Run, graph: DenseGraph) -> Assignment:
        check_balance(graph, self.settings.balance)
        if self.origin is None:
            assert self.parts is not None
            known = Known(self.parts, Rows.full(graph.num_nodes, self.parts), unknown=graph.num_nodes)
        else:
            known = self.origin.read(run, graph)
        parts, owners, trainers, splits = known.parts, known.owners, known.trainers, self.settings.trainers > 1
        if parts == 1:
            owners = Rows.full(graph.num_nodes, 0)
        placing = known.unknown > 0 and parts > 1
        if not graph.num_nodes or not (placing or splits or known.earlier_cut is not None):
            trainers = owners if splits else trainers
            by_trainer = None if trainers is None else by_type(graph, trainers)
            return Assignment(parts, by_type(graph, owners), self.name, by_trainer, notes=known.drift(graph, None))

        partitioner = Partitioner(run, graph, self.settings, parts)
        if placing:
            owners = partitioner.place(None if known.unknown == graph.num_nodes else owners)
        balance = partitioner.balance(owners) if placing or known.earlier_cut is not None else ()
        drift = known.drift(graph, None if known.earlier_cut is None else partitioner.cut_edges(owners))
        if splits:
            trainers = partitioner.split(owners)
        partitioner.close()
        by_trainer = None if trainers is None else by_type(graph, trainers)
        return Assignment(parts, by_type(graph, owners), self.name, by_trainer, balance, (*drift, *partitioner.notes))


def choose_method(options: AssignOptions, source: Source, encoding: str = "utf-8") -> Method:
    origin: Origin | None = None
    if options.assignment is not None:
        origin = find_given(Location.of(options.assignment), options.parts, source.node_types, encoding)
        if origin.complete:
            options.refuse_steering("an --assignment that lists every node")
    elif options.method in ("random", "range"):
        assert options.parts is not None
        origin = ByInputId(options.method, options.parts, options.seed)
    settings = Settings(
        options.objective or DEFAULT_OBJECTIVE,
        None if options.balance is None else tuple(options.balance),
        DEFAULT_IMBALANCE if options.imbalance is None else float(options.imbalance),
        options.seed,
        options.block_size,
        options.trainers_per_part,
    )
    return Method(origin, options.parts if origin is None else origin.parts, settings)
