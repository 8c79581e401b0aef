"""The way down: the finest level in blocks, and coarser ones by clustering and contraction."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...storage.location import Location
from ...storage.rows import Rows
from ...storage.schema import DenseGraph
from ...storage.scratch import Saved
from ...tasks.multilevel import clustering, contraction
from ...tasks.multilevel.adjacency import build_finest, list_both_ends
from ...tasks.multilevel.goal import Goal
from ...tasks.multilevel.graphs import NODE, SavedNets, SavedSubgraph
from ...tasks.shuffle import Block, Buckets, SortedRun
from ..run import Run
from ..shuffle import dense_buckets, form_blocks
from .multilevel_quantities import Quantities
from .multilevel_settings import CLUSTERING_BYTES_PER_NODE, ENTRIES_PER_NODE

# Blocks take turns in this many waves. Those of one wave run at once, and see what earlier waves did.
WAVES = 4
MOST_ROUNDS = 8


@dataclass(frozen=True)
class BlockedLevel:
    folder: Location
    blocks: list[SavedSubgraph]
    task_bytes: int
    nets: SavedNets | None = None  # of a coarse level
    homes: Rows | None = None

    @property
    def nodes(self) -> int:
        return self.blocks[-1].first + self.blocks[-1].nodes

    @property
    def entries(self) -> int:
        return sum(block.entries for block in self.blocks)

    @property
    def finest(self) -> bool:
        return self.blocks[0].finest

    def waves(self) -> list[range]:
        return [range(first, len(self.blocks), WAVES) for first in range(min(WAVES, len(self.blocks)))]


def joined(pieces: list[Saved]) -> Rows:
    return Rows.join(*(piece.rows() for piece in pieces))


def _sorted_blocks(run: Run, folder: Location, buckets: Buckets, runs: list[SortedRun], most: int) -> list[list[Block]]:
    """Each block's pieces: one, unless it is a single node with more than `most` records."""
    blocks: list[list[Block]] = []
    for block in form_blocks(run, folder, buckets, runs, most, most // ENTRIES_PER_NODE):
        if block.continues:
            blocks[-1].append(block)
        else:
            blocks.append([block])
    return blocks


def edge_ranges(graph: DenseGraph, most: int) -> Iterator[tuple[int, int, tuple[Rows, Rows, tuple[int, int]]]]:
    """Each range's edge type and first edge; and its sources, destinations, and where their node types start."""
    offsets = graph.node_offsets
    for number, edges in enumerate(graph.edges):
        firsts = offsets[edges.source_type], offsets[edges.destination_type]
        for span in edges.sources.spans(most):
            yield number, span[0], (edges.sources.cut(*span), edges.destinations.cut(*span), firsts)


def finest_level(run: Run, graph: DenseGraph, quantities: Quantities, capacity: int, task_bytes: int) -> BlockedLevel:
    """Both ends of every edge, sorted by node into blocks of at most `capacity` entries."""
    records, folder = run.folder("ends"), run.folder("finest")
    buckets = dense_buckets(graph.num_nodes, 2 * graph.num_edges, capacity // ENTRIES_PER_NODE)
    ranges = edge_ranges(graph, capacity // 2)
    jobs = [(records / f"{number}-{start}", *ends, buckets, number) for number, start, ends in ranges]
    runs = run.map("list neighbours", list_both_ends, jobs, task_bytes)
    builds = []
    for pieces in _sorted_blocks(run, records, buckets, runs, capacity):
        low, high = pieces[0].low, pieces[0].high
        counted = [each.between(low, high) for each in quantities.of_nodes if each.first < high and each.stop > low]
        builds.append((folder / str(low), pieces, capacity, counted, quantities.in_degrees, quantities.presence))
    blocks = run.map("sort neighbours", build_finest, builds, task_bytes)
    run.map("sort neighbours", Location.remove, [job[:1] for job in jobs])  # so large that one thread takes long
    run.free(records)
    return BlockedLevel(folder, blocks, task_bytes)


def find_clusters(run: Run, level: BlockedLevel, goal: Goal, folder: Location) -> tuple[Rows, int, Rows | None]:
    """Each node's cluster, the number of clusters, and their homes, stored in `folder`."""
    work, blocks = run.folder("clustering"), level.blocks
    jobs = [(work / f"sizes-{block.first}", block.loads, goal) for block in blocks]
    sizes = run.map("cluster", clustering.measure_sizes, jobs, level.task_bytes)
    labels, filled, favourites = Rows.arange(0, level.nodes).astype(NODE), joined(sizes), list(sizes)
    homes = None if level.homes is None else run.table(level.homes)
    serial_bytes = CLUSTERING_BYTES_PER_NODE * level.nodes
    stale: list[Location] = []
    for number in range(MOST_ROUNDS):
        moved, salt = 0, goal.reseeded(number).seed
        for wave in level.waves():
            wished, granted = work / f"wishes-{number}-{wave.start}", work / f"state-{number}-{wave.start}"
            tables = run.table(labels), run.table(filled), homes
            asks = [(wished / str(i), blocks[i], sizes[i], *tables, salt) for i in wave]
            wishes = run.map("cluster", clustering.wish, asks, level.task_bytes)
            run.release_tables()
            (state,) = run.map("cluster", clustering.grant, [(granted, labels, filled, wishes)], serial_bytes)
            labels, filled, moved = state.labels.rows(), state.filled.rows(), moved + state.moved
            favourites[wave.start :: WAVES] = [each.favourites for each in wishes]
            run.free(*stale)
            stale = [granted]
        if moved < clustering.SETTLED * level.nodes:
            break
    numbering = (folder, state, joined(favourites), level.homes)
    ((clusters, count, coarse_homes),) = run.map("cluster", clustering.number_clusters, [numbering], serial_bytes)
    run.free(work)
    return clusters.rows(), count, None if homes is None else coarse_homes.rows()


def coarser_level(run: Run, level: BlockedLevel, goal: Goal) -> tuple[BlockedLevel, Rows]:
    """The next level, and the node of it that each node of `level` belongs to."""
    folder, records = run.folder("level"), run.folder("contraction")
    clusters, count, homes = find_clusters(run, level, goal, folder)
    table, pins = run.table(clusters), contraction.most_pins(count, goal)
    buckets = dense_buckets(count, level.entries, goal.capacity // ENTRIES_PER_NODE)
    # Blocks find many of the same nets, so together they may hand in more than the level keeps.
    share = -(-goal.capacity // len(level.blocks)) if level.finest and goal.halo_share else 0
    jobs = [
        (records / str(block.first), block, table, buckets, goal.capacity, share, goal.reseeded(block.first).seed)
        for block in level.blocks
    ]
    written = run.map("contract", contraction.contract_block, jobs, level.task_bytes)
    nets, shares = None, [level.nets] if level.nets else [each for _, each in written if each]
    if shares:
        gathering = (folder / "nets", shares, None if level.finest else table, pins, goal.seed)
        (nets,) = run.map("contract", contraction.gather_nets, [gathering], level.task_bytes)
    run.release_tables()
    blocks = _sorted_blocks(run, records, buckets, [each for runs, _ in written for each in runs], goal.capacity)
    builds = [(folder / str(pieces[0].low), pieces) for pieces in blocks]
    coarse = run.map("contract", contraction.build_coarse, builds, level.task_bytes)
    run.free(records)
    return BlockedLevel(folder, coarse, level.task_bytes, nets, homes), clusters
