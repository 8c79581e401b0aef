"""The way up: refinement of a level in blocks, wave by wave."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from ...storage.rows import Array, Rows
from ...storage.scratch import Saved
from ...tasks.multilevel import refinement
from ...tasks.multilevel.annealing import Annealer, Cost, Schedule, count_columns, draw_columns
from ...tasks.multilevel.goal import Goal
from ...tasks.multilevel.graphs import SavedNets
from ...tasks.multilevel.moves import Rules
from ...tasks.tables import Table
from ..run import Run
from .multilevel_levels import BlockedLevel, joined

# A level is measured again once moves have involved more edges than this share of its cut.
STALE = 0.01


def weigh(run: Run, level: BlockedLevel, parts: Rows, shape: tuple[int, ...], capped_by: Goal | None = None) -> Array:
    """The sum of each quantity in each part."""
    totals = np.zeros(shape)
    jobs = [(block.loads, parts.cut(block.first, block.span.stop), shape, capped_by) for block in level.blocks]
    for each in run.map("weigh", refinement.weigh, jobs, level.task_bytes):
        each.add_to(totals)
    return totals


class PartitionedLevel:
    """A level in blocks, and its partition, which starts as that of the next coarser level."""

    def __init__(self, run: Run, level: BlockedLevel, goal: Goal, clusters: Rows, coarse_parts: Rows) -> None:
        self.run, self.level, self.goal = run, level, goal
        self.folder, self.steps = run.folder("parts"), 0
        table = run.table(coarse_parts)
        jobs = [(self.folder / str(b.first), clusters.cut(b.first, b.span.stop), table) for b in level.blocks]
        self.pieces = run.map("refine", refinement.project, jobs, level.task_bytes)
        self.totals = weigh(run, level, self.parts, goal.means.shape, goal)
        self.counts_folder = self.folder / "no-counts"
        self.known: Cost | None = None
        self.kept: dict[str, tuple[list[Saved], Array]] = {}
        self.moved_since = 0.0
        self.halo: tuple[Table, Array] | SavedNets | None = None
        self.table_bytes = self.parts.nbytes

    @property
    def parts(self) -> Rows:
        return joined(self.pieces)

    def refine(self, prices: Array) -> None:
        self.cost()
        schedule = Schedule.of(self.level.entries, self.level.finest)
        Annealer(self, self.goal, prices, self.edge_weight).run(schedule)
        self.run.free(self.counts_folder)
        kept, self.kept = self.kept, {}
        self._drop([piece for pieces, _ in kept.values() for piece in pieces])

    def measure(self) -> Cost:
        if self.moved_since:
            self.known = None
        return self.cost()

    def cost(self) -> Cost:
        """Measure the partition if it has changed much, and with it prepare what moves need to price the HALO."""
        if self.known is not None:
            return self.known
        run, level, goal = self.run, self.level, self.goal
        self.moved_since = 0.0
        run.release_tables()
        run.free(self.counts_folder)
        self.counts_folder = self.folder / f"counts-{self.steps}"
        parts, columns, halo = run.table(self.parts), None, None
        if level.finest and goal.halo_share:
            columns = draw_columns(count_columns(level.nodes, goal.parts), goal.parts, goal.seed + self.steps)
        jobs = [(self.counts_folder / str(block.first), block, parts, columns) for block in level.blocks]
        measured = run.map("refine", refinement.measure_block, jobs, level.task_bytes)
        weights, cuts, halos, counts = zip(*measured, strict=True)
        if columns is not None:
            table = joined(list(counts))
            self.table_bytes = self.parts.nbytes + table.nbytes
            halo, self.halo = sum(halos), (self._table(table), columns)
        elif level.nets is not None:
            (halo,) = run.map("refine", refinement.measure_nets, [(level.nets, parts, goal)], level.task_bytes)
            self.halo = None if halo is None else level.nets
        self.edge_weight, self.known = sum(weights) / max(level.entries, 1), Cost(sum(cuts) / 2, halo)
        return self.known

    def sweep(self, rules: Rules) -> float:
        blocks, moved = self.level.blocks, 0.0
        for wave in self.level.waves():
            self.steps += 1
            parts, jobs = self._table(self.parts), []
            for i in wave:
                own_rules = rules._replace(seed=rules.seed + i, sharers=float(len(wave)))
                location = self.folder / f"{self.steps}-{i}"
                jobs.append((location, blocks[i], parts, self.halo, self._homes(i), self.totals, own_rules, self.goal))
            results = self.run.map("refine", refinement.sweep_block, jobs, self.level.task_bytes)
            self._apply(wave, [result[:2] for result in results])
            moved += sum(result[2] for result in results)
        self.moved_since += moved
        if self.moved_since > STALE * self.cost().cut:
            self.known = None
        return moved

    def exchange(self, seed: int) -> None:
        """Blocks take turns, so that each sees the true loads."""
        task_bytes = self.level.task_bytes + 2 * self.parts.nbytes
        for i, block in enumerate(self.level.blocks):
            self.steps += 1
            location = self.folder / f"{self.steps}-{i}"
            job = (location, block, self.parts, self._homes(i), self.totals, self.goal, seed + i)
            self._apply([i], self.run.map("refine", refinement.exchange_block, [job], task_bytes))
            if not any(self.goal.misses(self.totals)):
                break
        self.known = None

    def keep(self, name: str) -> None:
        earlier = self.kept[name][0] if name in self.kept else []
        self.kept[name] = list(self.pieces), self.totals
        self._drop(earlier)

    def restore(self, name: str) -> None:
        abandoned, (pieces, self.totals) = self.pieces, self.kept[name]
        self.pieces, self.known = list(pieces), None
        self.steps += 1
        self._drop(abandoned)

    def _homes(self, number: int) -> Rows | None:
        """The parts that the nodes of a block must stay in, if any must."""
        block, homes = self.level.blocks[number], self.level.homes
        return homes.cut(block.first, block.span.stop) if self.goal.pinned and homes is not None else None

    def _apply(self, numbers: Sequence[int], results: Sequence[tuple[Saved, refinement.Totals]]) -> None:
        replaced, self.totals = [self.pieces[i] for i in numbers], self.totals.copy()
        for i, (piece, change) in zip(numbers, results, strict=True):
            self.pieces[i] = piece
            change.add_to(self.totals)
        self._drop(replaced)

    def _drop(self, pieces: list[Saved]) -> None:
        """Delete those of `pieces` that are neither in use nor kept."""
        held = chain(self.pieces, *(kept for kept, _ in self.kept.values()))
        self.run.free(*{piece.location for piece in pieces} - {piece.location for piece in held})

    def _table(self, rows: Rows) -> Table:
        """A table that leaves no room for the parts of earlier waves, so that workers drop those."""
        return replace(self.run.table(rows), limit_bytes=self.table_bytes)
