"""What the multilevel method is asked for, and the memory and scratch space that this takes."""

from dataclasses import dataclass

from ...storage.errors import InputError
from ...storage.schema import MAX_PARTS, Outline
from ...tasks.multilevel.annealing import count_columns
from ...tasks.multilevel.goal import COARSEST_NODES_PER_PART
from ...tasks.multilevel.solver import FEWEST_EDGES_PER_NODE
from ..budget import MIB, Budget, format_size, least_memory
from ..stages import Stage

MOST_NODES = (1 << 31) - 1
# By default a large graph has about this many blocks, of edges within these bounds.
USUAL_BLOCKS, SMALLEST_USUAL_BLOCK, LARGEST_USUAL_BLOCK = 256, 1 << 20, 1 << 24
ENTRIES_PER_NODE = 4  # a node takes as much of a block's memory as this many entries
TASK_BYTES_PER_ENTRY = 40
SOLVER_BYTES_PER_ENTRY = 100  # most of it for METIS
CLUSTERING_BYTES_PER_NODE = 20
CLUSTER_TABLE_BYTES_PER_NODE = 10  # its label, the size of the cluster of that name, and its home
STORED_BYTES_PER_NODE = 48


@dataclass(frozen=True)
class Settings:
    objective: str
    balance: tuple[str, ...] | None  # None for the default
    imbalance: float
    seed: int
    block_size: int | None
    trainers: int

    def block_edges(self, edges: int) -> int:
        return self.block_size or min(max(edges // USUAL_BLOCKS, SMALLEST_USUAL_BLOCK), LARGEST_USUAL_BLOCK)

    def task_bytes(self, nodes: int, edges: int) -> int:
        """The memory of a task that works on one block."""
        return TASK_BYTES_PER_ENTRY * min(2 * self.block_edges(edges), 2 * edges + ENTRIES_PER_NODE * nodes)

    def solver_bytes(self, nodes: int, edges: int, parts: int) -> int:
        """The memory of the task that partitions the coarsest level. With very many parts that exceeds a block."""
        coarsest = min(nodes, COARSEST_NODES_PER_PART * parts * self.trainers)
        entries = min(2 * edges, FEWEST_EDGES_PER_NODE * coarsest) + ENTRIES_PER_NODE * coarsest
        return max(self.task_bytes(nodes, edges), SOLVER_BYTES_PER_ENTRY * entries)

    def table_bytes(self, nodes: int, parts: int) -> int:
        counts = 0 if self.objective == "cut" else count_columns(nodes, parts * self.trainers)
        return nodes * max(CLUSTER_TABLE_BYTES_PER_NODE, 2 + counts)

    def check_memory(self, budget: Budget, nodes: int, edges: int, parts: int) -> None:
        """Refuse what does not fit. Smaller blocks would, but the assignment must not depend on the budget."""
        # Trainers are split by the multilevel method, whatever makes the parts.
        other = "use --method random" + (" without --trainers-per-part" if self.trainers > 1 else "")
        if nodes > MOST_NODES:
            raise InputError(f"The multilevel method takes at most {MOST_NODES:,} nodes, not {nodes:,}; {other}.")
        if parts * self.trainers >= MAX_PARTS:
            raise InputError(
                f"The multilevel method makes fewer than {MAX_PARTS:,} parts or trainers in all, not "
                f"{parts * self.trainers:,}. Lower --parts or --trainers-per-part."
            )
        block_bytes, serial_bytes = self.task_bytes(nodes, edges), CLUSTERING_BYTES_PER_NODE * nodes
        task_bytes, table_bytes = (
            max(self.solver_bytes(nodes, edges, parts), serial_bytes),
            self.table_bytes(nodes, parts),
        )
        needed = least_memory(1, task_bytes, table_bytes)
        if needed > budget.memory:
            smaller = ", lower --block-size," if block_bytes >= max(task_bytes, 2 * table_bytes) else ","
            raise InputError(
                f"A memory budget of {format_size(budget.memory)} is too small to assign {nodes:,} nodes and "
                f"{edges:,} edges by the multilevel method. Raise --memory to {needed // MIB}MiB{smaller} "
                f"or {other}."
            )

    def stages(self, outline: Outline, parts: int) -> list[Stage]:
        nodes, edges = outline.nodes, outline.edges
        blocks = max(1, -(-max(2 * edges, ENTRIES_PER_NODE * nodes) // (2 * self.block_edges(edges))))
        task_bytes, finest = self.task_bytes(nodes, edges), 8 * edges + STORED_BYTES_PER_NODE * nodes
        neighbours = Stage("list neighbours", 2 * blocks, task_bytes // 2, scratch_bytes=finest + 16 * edges)
        solving = Stage(
            "partition", 1, self.solver_bytes(nodes, edges, parts), scratch_bytes=finest, kept_bytes=2 * nodes
        )
        if blocks == 1:
            return [neighbours, solving]
        tables, serial = self.table_bytes(nodes, parts), max(task_bytes, CLUSTERING_BYTES_PER_NODE * nodes)
        # Without clusters to find, a coarser level has as many entries, each as a record and then in a block.
        coarsening = Stage("coarsen", 8 * blocks, serial, CLUSTER_TABLE_BYTES_PER_NODE * nodes, finest + 40 * edges)
        return [neighbours, coarsening, solving, Stage("refine", 10 * blocks, task_bytes, tables, finest + tables)]
