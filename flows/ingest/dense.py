"""Ingests tables whose IDs are dense already."""

from collections.abc import Mapping, Sequence

from ...storage.inputs.dense import check_count, counted_selections
from ...storage.inputs.model import DenseSource, FeatureInput
from ...storage.inputs.selection import Selection
from ...storage.schema import DenseGraph, EdgeSet, Feature, NodeSet
from ..run import Run
from .staging import Staged, stage


def features_of(inputs: Sequence[FeatureInput], staged: Mapping[Selection, Staged]) -> tuple[Feature, ...]:
    return tuple(Feature(each.name, staged[each.values].rows, staged[each.values].categories) for each in inputs)


def ingest_dense(run: Run, source: DenseSource) -> DenseGraph:
    counted = list(counted_selections(source.nodes, source.edges))
    staged = stage(run, [selection for selection, _, _ in counted])
    for selection, count, items in counted:
        check_count(selection, len(staged[selection].rows), count, items, source.counts_from)
    nodes = tuple(NodeSet(each.name, each.count, features_of(each.features, staged)) for each in source.nodes)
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
    return DenseGraph(source.name, nodes, edges)
