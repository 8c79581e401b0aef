"""Ingests tables whose IDs are dense already."""

from collections.abc import Mapping, Sequence

from ...storage.inputs.dense import check_count, counted_selections
from ...storage.inputs.keys import joined_keys
from ...storage.inputs.model import DenseNodes, DenseSource, FeatureInput
from ...storage.inputs.selection import Selection
from ...storage.rows import Rows
from ...storage.schema import DenseGraph, EdgeSet, Feature, NodeSet, TextIds
from ..run import Run
from .regrouping import divide_edges, dropped_note, place_ids
from .staging import Staged, scratch_of, stage


def features_of(inputs: Sequence[FeatureInput], staged: Mapping[Selection, Staged]) -> tuple[Feature, ...]:
    return tuple(Feature(each.name, staged[each.values].rows, staged[each.values].categories) for each in inputs)


def _original_ids(run: Run, nodes: DenseNodes, staged: Mapping[Selection, Staged]) -> Rows | TextIds | None:
    if nodes.id_map is None:
        return None
    raw, dense = (staged[each] for each in nodes.id_map)
    assert raw.numbering is not None
    return place_ids(run, dense.rows, joined_keys(raw.numbering.kind, raw.numbering.keys))


def ingest_dense(run: Run, source: DenseSource) -> DenseGraph:
    counted = list(counted_selections(source.nodes, source.edges))
    staged = stage(run, [selection for selection, _, _ in counted])
    for selection, count, items in counted:
        check_count(selection, len(staged[selection].rows), count, items, source.counts_from)
    nodes = tuple(
        NodeSet(each.name, each.count, features_of(each.features, staged), _original_ids(run, each, staged))
        for each in source.nodes
    )
    edges = tuple(
        EdgeSet(
            each.name,
            each.source_type,
            each.destination_type,
            staged[each.sources].rows,
            staged[each.destinations].rows,
            features_of(each.features, staged),
        )
        for each in source.edges
    )
    ends = scratch_of((end for each in source.edges for end in (each.sources, each.destinations)), staged)
    if not any(each.sources.lenient for each in source.edges):
        return DenseGraph(source.name, nodes, edges, scratch_of_ends=ends)
    kept = tuple(sets[0] for sets in divide_edges(run, [(each, None, ()) for each in edges]))
    notes = dropped_note(sum(each.count for each in edges), sum(each.count for each in kept))
    return DenseGraph(source.name, nodes, kept, notes=notes, scratch_of_ends=ends)
