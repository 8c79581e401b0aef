"""The ways to assign nodes to parts, behind one interface."""

from dataclasses import dataclass
from typing import Protocol

from ...storage.inputs.sources import Source
from ...storage.location import Location
from ...storage.rows import Piece, Rows
from ...storage.schema import Assignment, DenseGraph, Outline, fingerprint
from ...tasks.assign_simple import RandomOwners, RangeOwners
from ..budget import Budget
from ..run import Run
from ..stages import Stage
from .given import Given
from .options import AssignOptions


class Method(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def parts(self) -> int | None:
        """None if only reading a given assignment will tell."""

    @property
    def fingerprint(self) -> str:
        """Differs whenever the assignment of one graph may."""

    def stages(self, outline: Outline, budget: Budget) -> list[Stage]:
        """Raises InputError if the budget is known to be too small."""

    def assign(self, run: Run, graph: DenseGraph) -> Assignment: ...


@dataclass(frozen=True)
class ByInputId:
    """``random`` and ``range``, which give every part an equal share of each node type."""

    name: str
    parts: int
    seed: int

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.name, self.parts, self.seed if self.name == "random" else None)

    def stages(self, outline: Outline, budget: Budget) -> list[Stage]:
        return []

    def assign(self, run: Run, graph: DenseGraph) -> Assignment:
        def owners(type_id: int, count: int, offset: int) -> Piece:
            if self.name == "range":
                return RangeOwners(count, self.parts)
            return RandomOwners(count, self.parts, offset % self.parts, (self.seed, type_id))

        offsets = graph.node_offsets
        pieces = [owners(type_id, nodes.count, offsets[type_id]) for type_id, nodes in enumerate(graph.nodes)]
        return Assignment(self.parts, tuple(Rows("int64", (), [piece]) for piece in pieces), self.name)


def choose_method(options: AssignOptions, source: Source) -> Method:
    if options.assignment is not None:
        return Given.find(Location.of(options.assignment), options.parts)
    assert options.parts is not None
    return ByInputId(options.method or "random", options.parts, options.seed)
