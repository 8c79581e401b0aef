"""A finished store as the input of another run."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..layout import TRAINER_FEATURE
from ..manifest import EdgeTypeEntry, FeatureEntry, Manifest, TypeEntry
from ..schema import DenseGraph, EdgeSet, Feature, NodeSet, Split
from ..store import Store
from .assembled import arrays_of, refuse_options, source_facts, unread
from .model import Source
from .options import InputOptions

_TRAINERS = FeatureEntry(TRAINER_FEATURE, "int64", (), ())


@dataclass(frozen=True, kw_only=True)
class StoreSource(Source):
    store: Store
    graph: DenseGraph  # with every array still `unread`


def _features(entry: TypeEntry, kept: Sequence[FeatureEntry]) -> tuple[Feature, ...]:
    return tuple(Feature(f.name, unread(sum(entry.counts), f.dtype, f.row_shape), f.categories) for f in kept)


def _edge_set(entry: EdgeTypeEntry) -> EdgeSet:
    ends = entry.source_type, entry.destination_type, unread(sum(entry.counts)), unread(sum(entry.counts))
    features = _features(entry, entry.features)
    return EdgeSet(entry.name, *ends, features, reverse_of=entry.reverse_of, forward_count=entry.forward_count)


def _graph(manifest: Manifest) -> DenseGraph:
    # Trainers belong to the old parts.
    trained = all(entry.features[-1:] == (_TRAINERS,) for entry in manifest.node_types)
    nodes = tuple(
        NodeSet(entry.name, sum(entry.counts), _features(entry, entry.features[: -1 if trained else None]))
        for entry in manifest.node_types
    )
    splits = tuple(Split(split.name, tuple(map(_edge_set, split.edge_types))) for split in manifest.splits)
    notes = (f"The feature {TRAINER_FEATURE!r} refers to the old parts, and was not carried over.",) * trained
    return DenseGraph(manifest.graph_name, nodes, tuple(map(_edge_set, manifest.edge_types)), splits, notes)


def _title(store: Store) -> str:
    manifest = store.manifest
    flags = {
        f"--halo-hops {manifest.halo_hops}": manifest.halo_hops != 1,
        "--halo-out-edges": manifest.halo_out_edges,
        f"--sort-edges-by {manifest.sort_edges_by}": manifest.sort_edges_by is not None,
    }
    given = " ".join(flag for flag, used in flags.items() if used)
    advice = given and f", made with {given}, which holds again only if you repeat it"
    return f"{store.location}: a halocut store in {store.num_parts} parts{advice}"


def describe_store(store: Store, options: InputOptions) -> StoreSource:
    refuse_options(options, "a halocut store")
    manifest, graph = store.manifest, _graph(store.manifest)
    stamp = manifest.job, manifest.record, [part.record for part in manifest.parts]
    staged = 2 * sum(rows.nbytes for rows in arrays_of(graph))  # as routed, and as sorted
    facts = source_facts(_title(store), graph, stamp, [store.location], staged)
    return StoreSource(store=Store(store.location, manifest), graph=graph, **facts)
