"""The publish stage: a record for each part, and the manifest that describes them all."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..storage import layout
from ..storage.arrays import StoredArray
from ..storage.location import Location
from ..storage.manifest import (
    SAME_AS_INPUT,
    TEXT,
    EdgeTypeEntry,
    FeatureEntry,
    Manifest,
    PartEntry,
    SplitEntry,
    TypeEntry,
)
from ..storage.records import Seal
from ..storage.rows import Array, Rows, ranges
from ..storage.schema import Assignment, DenseGraph, EdgeSet, NodeSet, fingerprint
from ..tasks.publishing import seal_groups, store_array
from .budget import TASKS_PER_STAGE
from .layout_options import LayoutOptions
from .numbering import Numbering
from .run import Run
from .structure import Structure

_NUMBERING_ARRAYS = (
    layout.GLOBAL_NODE_IDS,
    layout.INPUT_EDGE_IDS,
    layout.ORIGINAL_IDS,
    layout.TEXT_OFFSETS,
    layout.TEXT_DATA,
)


def describe_store(
    run: Run,
    job: str,
    graph: DenseGraph,
    assignment: Assignment,
    options: LayoutOptions,
    numbering: Numbering,
    structure: Structure,
    columns: Sequence[StoredArray],
    held_out_counts: Sequence[NDArray[np.int64]],
) -> Manifest:
    """Record every array, and return the manifest whose writing will publish them."""
    generation = numbering.generation
    arrays = [*numbering.arrays, *structure.arrays, *columns, *_store_degrees(run, generation, structure)]
    by_folder: dict[Location, list[StoredArray]] = defaultdict(list)
    for array in arrays:
        by_folder[array.location.parent].append(array)
    folders = [generation.folder, *(layout.part_folder(generation.folder, part) for part in range(assignment.parts))]
    groups = [(folder, by_folder[folder]) for folder in folders]
    batches = ranges(len(groups), max(16, len(groups) // TASKS_PER_STAGE))
    seals = [seal for batch in run.map("publish", seal_groups, [(groups[a:b],) for a, b in batches]) for seal in batch]

    node_types = tuple(TypeEntry(*_type_facts(n, numbering.counts[:, t])) for t, n in enumerate(graph.nodes))
    edge_types = tuple(_edge_entry(edges, structure.edge_counts[:, t]) for t, edges in enumerate(graph.edges))
    counts = iter(held_out_counts)
    return Manifest(
        generation=generation.folder.name,
        job=job,
        numbering=_numbering_fingerprint([*node_types, *edge_types], groups),
        graph_name=graph.name,
        method=assignment.method,
        halo_hops=options.halo_hops,
        halo_out_edges=bool(options.halo_out_edges),
        undirected=graph.has_reverse_edges,
        sort_edges_by=options.sort_edges_by,
        node_types=node_types,
        edge_types=edge_types,
        splits=tuple(SplitEntry(s.name, tuple(_edge_entry(e, next(counts)) for e in s.edges)) for s in graph.held_out),
        record=seals[0],
        parts=tuple(
            _part_entry(part, seals[part + 1], groups[part + 1][1], structure) for part in range(assignment.parts)
        ),
        balance=assignment.balance,
        notes=(*graph.notes, *assignment.notes),
    )


def _store_degrees(run: Run, generation: layout.Generation, structure: Structure) -> list[StoredArray]:
    bins = int(np.flatnonzero(structure.in_degrees.any(axis=0)).max(initial=0)) + 1
    counts = structure.in_degrees[:, :bins]
    target = generation.target(None, layout.IN_DEGREES, np.int64, counts.shape)
    return run.map("publish", store_array, [(target, counts)])


def _type_facts(
    members: NodeSet | EdgeSet, counts: Array
) -> tuple[str, tuple[int, ...], str, tuple[FeatureEntry, ...]]:
    ids = members.original_ids
    form = SAME_AS_INPUT if ids is None else ids.dtype.name if isinstance(ids, Rows) else TEXT
    features = tuple(
        FeatureEntry(each.name, each.rows.dtype.name, tuple(map(int, each.rows.row_shape)), each.categories)
        for each in members.features
    )
    return members.name, tuple(counts.tolist()), form, features


def _edge_entry(edges: EdgeSet, counts: Array) -> EdgeTypeEntry:
    ends = edges.source_type, edges.destination_type
    return EdgeTypeEntry(*_type_facts(edges, counts), *ends, edges.reverse_of, edges.forward_count)


def _part_entry(part: int, seal: Seal, arrays: Sequence[StoredArray], structure: Structure) -> PartEntry:
    sizes, cut = [0, 0], structure.cut_edges.get(part, 0)
    for array in arrays:
        sizes[layout.is_feature(array.location.name)] += array.spec.chunks * array.spec.chunk_bytes
    return PartEntry(seal, tuple(structure.halo_layers[part]), structure.halo_edges[part], cut, *sizes)


def _numbering_fingerprint(types: Sequence[TypeEntry], groups: Sequence[tuple[Location, Sequence[StoredArray]]]) -> str:
    digests = [
        {
            array.location.name: array.digests.tolist()
            for array in arrays
            if array.location.name.endswith(_NUMBERING_ARRAYS) and not array.location.name.startswith("split")
        }
        for _, arrays in groups
    ]
    return fingerprint([(entry.name, entry.counts) for entry in types], digests)
