"""The route, halo and build stages: from edges in input order to each part's CSC."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..storage import layout
from ..storage.arrays import StoredArray
from ..storage.errors import InputError
from ..storage.location import Location
from ..storage.rows import Array, Rows, index_dtype, ranges
from ..storage.schema import DenseGraph
from ..storage.writer import Receipt
from ..tasks.bitmaps import bitmap_bytes
from ..tasks.publishing import store_range
from ..tasks.shuffle import Block, Buckets, SortedRun
from ..tasks.structure import DEGREE_BINS, Layer, Parts, UnitedHalos, build_block, find_remote_sources, unite_halos
from .budget import MIB, TASKS_PER_STAGE, Budget, least_memory
from .deep_halo import deepen_halo
from .layout_options import LayoutOptions
from .numbering import Numbering, bounds_of
from .run import Run
from .shuffle import dense_buckets, form_blocks
from .sorting import route_all, route_jobs
from .stitch import stitch

# Working memory per edge of a block, in IDs: its record, order, outputs, and one column of the CSC.
IDS_PER_EDGE, IDS_PER_KEPT_EDGE = 16, 24
# Likewise in bytes, per pair of a part and an owner of its HALO nodes.
BYTES_PER_PAIR = 128


@dataclass(frozen=True)
class Structure:
    edge_counts: NDArray[np.int64]  # (parts, edge types)
    halo_layers: list[list[int]]  # per part, the nodes in each layer
    halo_edges: list[int]
    cut_edges: dict[int, int]  # of each part that has any
    in_degrees: NDArray[np.int64]
    arrays: list[StoredArray]


def is_deep(options: LayoutOptions) -> bool:
    return options.halo_hops > 1 or options.halo_out_edges


def edges_per_block(budget: Budget, nodes: int, edges: int, options: LayoutOptions) -> int:
    ids = IDS_PER_KEPT_EDGE if is_deep(options) else IDS_PER_EDGE
    return budget.rows(ids * index_dtype(max(nodes, edges)).itemsize, edges)


def halo_bytes(nodes: int, options: LayoutOptions) -> int:
    """The bitmaps that one task holds: one per layer, or one with its packed form."""
    return bitmap_bytes(nodes) * max(3, options.halo_hops + options.halo_out_edges)


def check_halo_fits(budget: Budget, nodes: int, options: LayoutOptions) -> None:
    if (needed := halo_bytes(nodes, options)) > budget.table_bytes:
        memory = least_memory(table_bytes=needed) // MIB
        raise InputError(f"The HALO sets of {nodes:,} nodes need a larger budget. Raise --memory to {memory}MiB.")


def counts_per_part(runs: Sequence[SortedRun], buckets: Buckets, part_bounds: Array) -> NDArray[np.int64]:
    """How many of the runs' records each part owns. No bucket may span two parts."""
    cuts = np.searchsorted(buckets.firsts, part_bounds)
    return sum((np.diff(each.offsets[cuts]) for each in runs), np.zeros(len(cuts) - 1, np.int64))


def build_structure(run: Run, graph: DenseGraph, numbering: Numbering, options: LayoutOptions) -> Structure:
    routed, folder = run.folder("routed"), run.folder("structure")
    blocks, edge_counts = _route_edges(run, graph, numbering, options, routed)
    parts = Parts(numbering.generation, numbering.part_bounds, bounds_of(edge_counts.sum(axis=1)), len(graph.edges))
    # Bitmaps take the room of the table of global IDs, which is gone by now.
    share = run.budget.table_bytes // run.budget.threads
    task_bytes = run.budget.task_bytes + max(0, halo_bytes(graph.num_nodes, options) - share)
    united = _find_halos(run, blocks, parts, folder / "halo", task_bytes)
    halos = {part: layer for each in united for part, layer in each.layers.items()}
    cut_edges = {part: count for each in united for part, count in each.cut_edges.items()}
    halo_arrays = list(stitch(run, (each.receipt for each in united)).values())
    traffic = _store_traffic(run, united, parts, folder / "halo")

    jobs: list[tuple[object, ...]] = []
    for block, next_ranks in zip(blocks, _next_ranks(blocks, parts, edge_counts), strict=True):
        own_halos = {part: halos[part] for part, *_ in parts.within(block) if part in halos}
        jobs.append((block, parts, own_halos, next_ranks, folder / len(jobs), is_deep(options)))
    built = run.map("build", build_block, jobs, task_bytes)
    run.free(routed)
    arrays = [*halo_arrays, *stitch(run, [*traffic, *(each.receipt for each in built)]).values()]
    in_degrees = np.zeros((len(parts), DEGREE_BINS), np.int64)
    for part, counts in (pair for each in built for pair in each.in_degrees):
        in_degrees[part] += counts

    nothing = Layer(0, Rows(np.uint64, (2,), []))
    layers, halo_edges = [[halos.get(part, nothing)] for part in range(len(parts))], [0] * len(parts)
    if is_deep(options):
        kept = [(block, each.edges) for block, each in zip(blocks, built, strict=True) if each.edges]
        layers, halo_edges, deep_arrays = deepen_halo(run, parts, kept, layers, halo_arrays, options, task_bytes)
        arrays += deep_arrays
    run.free(folder)
    sizes = [[layer.size for layer in part_layers] for part_layers in layers]
    return Structure(edge_counts, sizes, halo_edges, cut_edges, in_degrees, arrays)


def _route_edges(
    run: Run, graph: DenseGraph, numbering: Numbering, options: LayoutOptions, folder: Location
) -> tuple[list[Block], NDArray[np.int64]]:
    """Blocks of (destination, source, input edge ID), and the edges of each part and type."""
    most_edges = edges_per_block(run.budget, graph.num_nodes, graph.num_edges, options)
    dtype, part_bounds = index_dtype(max(graph.num_nodes, graph.num_edges)), numbering.part_bounds
    buckets = dense_buckets(graph.num_nodes, graph.num_edges, most_edges, part_bounds)
    with numbering.relabelling(run) as relabel:
        jobs = []
        for type_id, edges in enumerate(graph.edges):
            columns = [
                relabel(edges.destinations, edges.destination_type).astype(dtype),
                relabel(edges.sources, edges.source_type).astype(dtype),
                (Rows.arange(0, edges.count) if edges.input_ids is None else edges.input_ids).astype(dtype),
            ]
            jobs.append(route_jobs(columns, buckets, folder, most_edges, type_id, not relabel.table.fits))
        runs = route_all(run, "route", jobs)
    run.free(*graph.scratch_of_ends)
    counts = np.array([counts_per_part(each, buckets, part_bounds) for each in runs], np.int64)
    flat = [each for type_runs in runs for each in type_runs]
    blocks = form_blocks(run, folder, buckets, flat, most_edges, most_edges) if graph.num_nodes else []
    return blocks, counts.reshape(len(runs), len(part_bounds) - 1).T


def _find_halos(
    run: Run, blocks: Sequence[Block], parts: Parts, folder: Location, task_bytes: int
) -> list[UnitedHalos]:
    """The first HALO layer of each part that has one, and the traffic between parts."""
    jobs = [(block, parts, folder / f"block-{block.start}") for block in blocks if block.count]
    found = run.map("halo", find_remote_sources, jobs, task_bytes)
    sets: dict[int, dict[int, Rows]] = defaultdict(dict)  # by part, and then by block
    for number, (packed_sets, _) in enumerate(found):
        for part, packed in packed_sets.by_part():
            sets[part][number] = packed
    members, unions = list(sets), []
    most_parts = min(-(-len(members) // TASKS_PER_STAGE), run.budget.rows(BYTES_PER_PAIR * len(parts)))
    for start, stop in ranges(len(members), most_parts):
        batch = {part: list(sets[part].values()) for part in members[start:stop]}
        cuts = [found[number][1] for number in sorted({number for part in batch for number in sets[part]})]
        unions.append((batch, cuts, parts, folder / f"union-{members[start]}"))
    return run.map("halo", unite_halos, unions, task_bytes)


def _store_traffic(run: Run, united: Sequence[UnitedHalos], parts: Parts, folder: Location) -> list[Receipt]:
    """With thousands of parts, the pairs of them are too many to gather."""
    traffic = Rows(np.int64, (4,), [each.traffic for each in united])
    target = parts.generation.target(None, layout.TRAFFIC, np.int64, traffic.shape)
    spans = traffic.spans(run.budget.rows(BYTES_PER_PAIR))
    return run.map("halo", store_range, [(target, a, traffic.cut(a, b), folder / f"traffic-{a}") for a, b in spans])


def _next_ranks(blocks: Sequence[Block], parts: Parts, edge_counts: Array) -> Iterator[list[Array]]:
    """Per block and part in it: the place among that part's edges of the block's first edge of each type."""
    type_starts = np.cumsum(edge_counts, axis=1) - edge_counts
    in_earlier_parts = np.cumsum(edge_counts, axis=0) - edge_counts
    in_earlier_blocks = np.zeros(parts.edge_types, np.int64)
    for block in blocks:
        yield [
            type_starts[part] + np.maximum(0, in_earlier_blocks - in_earlier_parts[part])
            for part, *_ in parts.within(block)
        ]
        np.add.at(in_earlier_blocks, block.extents[:, 3], block.extents[:, 1])
