"""What a neighbour-sampled training batch fetches from other parts."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..storage.errors import InputError, unknown_name
from ..storage.options import whole_number
from ..storage.ranges import TypeName
from ..storage.rows import Array
from ..storage.store import Store
from ..views.statistics import row_bytes
from .model import ALL_EDGES, predict
from .trial import try_batches

MOST_HOPS = 100
# Sampling reads up to the whole structure for each hop, so larger graphs get the model unless it is asked for.
MOST_SAMPLED_EDGES = 100_000_000
LEAST_BATCHES, MOST_BATCHES, NODES_TO_SAMPLE = 8, 256, 1_000_000


@dataclass(frozen=True)
class BatchEstimate:
    """Means for one batch. A node counts once, however often it is reached."""

    nodes: float
    remote_nodes: float
    remote_bytes: float
    sampled_batches: int  # 0 if the figures come from the model


def estimate_batch(
    store: Store,
    fanouts: Iterable[int],
    batch_size: int,
    seed_type: TypeName,
    features: Iterable[str] | None,
    sample: bool | None,
) -> BatchEstimate:
    hops, batch_size = checked_fanouts(fanouts), whole_number("batch_size", batch_size, 1)
    sizes, is_seed = _bytes_per_node(store, features), np.ones(len(store.node_types), bool)
    if seed_type is not None:
        is_seed = np.arange(len(is_seed)) == store.node_schema.id_of(seed_type)
    if not store.node_schema.counts[:, is_seed].any():
        return BatchEstimate(0.0, 0.0, 0.0, 0)
    batches, (nodes, remote) = 0, predict(store, hops, batch_size, is_seed)
    if sample or (sample is None and store.num_edges <= MOST_SAMPLED_EDGES):
        batches = int(np.clip(NODES_TO_SAMPLE // nodes, LEAST_BATCHES, MOST_BATCHES))
        nodes, remote = try_batches(store, hops, batch_size, is_seed, batches)
    return BatchEstimate(nodes, float(remote.sum()), float(remote @ sizes), batches)


def checked_fanouts(fanouts: Iterable[int]) -> list[int]:
    hops = list(fanouts) if isinstance(fanouts, Iterable) and not isinstance(fanouts, str) else []
    if not 1 <= len(hops) <= MOST_HOPS:
        raise InputError(f"fanouts is {fanouts!r}. Give a number for each of 1 to {MOST_HOPS} hops, such as [15, 10].")
    return [whole_number("A fan-out", each, ALL_EDGES) for each in hops]


def _bytes_per_node(store: Store, features: Iterable[str] | None) -> Array:
    """For each node type, the size of one row of each chosen feature."""
    entries = store.manifest.node_types
    known = list(dict.fromkeys(feature.name for entry in entries for feature in entry.features))
    chosen = known if features is None else [features] if isinstance(features, str) else list(features)
    for name in chosen:
        if name not in known:
            raise unknown_name("node feature", name, known)
    return np.array([sum(row_bytes(each) for each in entry.features if each.name in chosen) for entry in entries])
