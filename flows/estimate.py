"""The cost model: a job's stages, memory and disk space, worked out before any of it runs."""

from dataclasses import dataclass, replace

from ..storage.rows import index_dtype
from ..storage.schema import Outline
from .budget import BASE_BYTES, PLAN_BYTES_PER_PART, TABLE_SHARE, TASK_SHARE, TASKS_PER_STAGE, Budget
from .columns import node_rows_per_task
from .numbering import BYTES_PER_NODE
from .partition import Job
from .stages import Stage
from .structure import IDS_PER_EDGE, IDS_PER_KEPT_EDGE, check_halo_fits, halo_bytes, is_deep

HELD_PER_STAGED_BYTE = 2


@dataclass(frozen=True)
class Estimate:
    budget: Budget
    stages: tuple[Stage, ...]
    output_bytes: int
    plan_bytes: int  # what the client knows of the arrays that tasks wrote

    @property
    def tasks(self) -> int:
        return sum(stage.tasks for stage in self.stages)

    def stage_memory(self, stage: Stage) -> int:
        """The peak of one process, with the same allowance for the allocator that the budget makes."""
        working = min(stage.tasks, self.budget.tasks_at_once(stage.task_bytes)) * stage.task_bytes + stage.table_bytes
        return min(self.budget.memory, BASE_BYTES + self.plan_bytes + int(working / (TASK_SHARE + TABLE_SHARE)))

    @property
    def peak_memory(self) -> int:
        return max(map(self.stage_memory, self.stages))

    @property
    def scratch_bytes(self) -> int:
        peak = kept = 0
        for stage in self.stages:
            peak, kept = max(peak, kept + stage.scratch_bytes), kept + stage.kept_bytes
        return peak


def estimate(job: Job, budget: Budget) -> Estimate:
    """Raises InputError if the budget is known to be too small."""
    outline, options, parts = job.source.outline, job.layout, job.method.parts or 1
    budget.check_parts_fit(parts)
    if outline.exact:
        check_halo_fits(budget, outline.nodes, options)
    directions = 1 + options.undirected
    nodes, edges, edge_bytes = outline.nodes, outline.edges * directions, outline.edge_feature_bytes * directions
    id_bytes = index_dtype(max(nodes, edges)).itemsize
    table = min(budget.table_bytes, nodes * index_dtype(nodes).itemsize)
    bitmaps = min(budget.table_bytes, budget.threads * halo_bytes(nodes, options))
    per_edge = id_bytes * (IDS_PER_KEPT_EDGE if is_deep(options) else IDS_PER_EDGE)
    routed = 3 * id_bytes * edges

    def stage(name: str, rows: int, row_bytes: int, least_tasks: int = 1, **sizes: int) -> Stage:
        most_rows = budget.rows(row_bytes, rows)
        return Stage(name, max(least_tasks, -(-rows // most_rows)), min(rows, most_rows) * row_bytes, **sizes)

    stages = []
    if outline.ingest_bytes:
        staged = {"scratch_bytes": outline.staged_bytes, "kept_bytes": outline.staged_bytes}
        # Dictionaries of raw IDs grow with the input, until they fill a task.
        task_bytes = min(budget.task_bytes, HELD_PER_STAGED_BYTE * max(outline.ingest_bytes, outline.staged_bytes))
        stages.append(replace(stage("read input", outline.ingest_bytes, 8, **staged), task_bytes=task_bytes))
    stages += job.method.stages(replace(outline, edges=edges), budget)
    if options.sort_edges_by:
        moved = routed + edge_bytes
        stages.append(stage("sort", moved + 8 * edges, 4, scratch_bytes=2 * moved + 8 * edges, kept_bytes=moved))
    stages.append(stage("number nodes", nodes, BYTES_PER_NODE, outline.node_types))
    if edge_bytes or options.undirected:
        moved = edge_bytes + (id_bytes + 8 * options.undirected) * edges
        stages.append(stage("edge features", moved, 4, table_bytes=table, scratch_bytes=moved))
    stages += [
        stage("route", edges, per_edge, outline.edge_types, table_bytes=table, scratch_bytes=routed),
        stage("halo", edges, per_edge, min(parts, TASKS_PER_STAGE), table_bytes=bitmaps, scratch_bytes=routed),
        stage("build", max(nodes, edges), per_edge, table_bytes=bitmaps, scratch_bytes=routed * (1 + is_deep(options))),
    ]
    if is_deep(options):
        stages.append(stage("deepen halo", edges, per_edge, parts, table_bytes=bitmaps, scratch_bytes=3 * routed))
    if outline.node_feature_bytes:
        stages.append(_node_features(outline, budget, parts * job.chunk_bytes))
    stages.append(Stage("publish", min(TASKS_PER_STAGE, -(-parts // 16)), 0))

    structure = 3 * id_bytes * nodes + (2 * id_bytes + (id_bytes + 1) * (outline.edge_types > 1)) * edges
    output_bytes = structure + outline.node_feature_bytes + edge_bytes
    return Estimate(budget, tuple(stages), output_bytes, parts * PLAN_BYTES_PER_PART)


def _node_features(outline: Outline, budget: Budget, all_chunks: int) -> Stage:
    total = outline.node_feature_bytes
    rows = node_rows_per_task(budget, outline.nodes, -(-total // max(1, outline.nodes)), all_chunks)
    tasks, held = max(1, -(-outline.nodes // rows)), min(total, max(budget.rows(1, total), 2 * all_chunks))
    # Without room for a chunk of every part, all rows go through scratch.
    split = total if 2 * all_chunks > budget.task_bytes else min(total, tasks * all_chunks)
    return Stage("node features", tasks, min(held, budget.task_bytes), scratch_bytes=split)
