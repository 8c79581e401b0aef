"""Batches sampled from the stored parts. All advance together, so that a hop reads each chunk at most once.

A node of a batch is one key: its global ID times the number of batches, plus the batch.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ..storage.part import StoredPart
from ..storage.rows import Array
from ..storage.store import Store
from .model import ALL_EDGES

SCAN_SLOTS = 1 << 20


def try_batches(
    store: Store, fanouts: Sequence[int], batch_size: int, is_seed: Array, batches: int
) -> tuple[float, Array]:
    """The mean nodes of a batch, and the mean remote ones of each type. `is_seed` marks the seeds' types."""
    random, schema = np.random.default_rng(0), store.node_schema
    # Parts get batches in proportion to their seeds, as in an epoch.
    ends = np.cumsum(schema.counts[:, is_seed].sum(axis=1))
    homes = np.searchsorted(ends, (np.arange(batches) + 0.5) * ends[-1] / batches, side="right")
    seeds = (_seeds(store, home, is_seed, batch_size, random) * batches + batch for batch, home in enumerate(homes))
    seen = fresh = _distinct(np.concatenate(list(seeds)))
    for fanout in fanouts:
        reached = _distinct(np.concatenate([seen[:0], *_hop(store, fresh, batches, fanout, random)]))
        fresh = np.setdiff1d(reached, seen, assume_unique=True)
        seen = np.concatenate([seen, fresh])
    nodes, batch = np.divmod(seen, batches)
    remote = nodes[(nodes < schema.part_bounds[homes][batch]) | (nodes >= schema.part_bounds[homes + 1][batch])]
    return len(seen) / batches, np.bincount(schema.type_of(remote), minlength=len(schema)) / batches


def _seeds(store: Store, part: int, is_seed: Array, batch_size: int, random: np.random.Generator) -> Array:
    """The seeds are of one type or of all, so their global IDs are one range."""
    first, count = store.node_schema.starts[part, is_seed][0], int(store.node_schema.counts[part, is_seed].sum())
    chosen: Array = first + random.choice(count, min(count, batch_size), replace=False)
    return chosen


def _distinct(keys: Array) -> Array:
    ordered = np.sort(keys)
    distinct: Array = ordered[np.diff(ordered, prepend=-1) > 0]
    return distinct


def _hop(store: Store, keys: Array, batches: int, fanout: int, random: np.random.Generator) -> Iterator[Array]:
    """Part by part, the keys of the sources sampled for the ascending `keys`."""
    for number, (low, high) in enumerate(pairwise(np.searchsorted(keys, store.node_schema.part_bounds * batches))):
        if low == high:
            continue
        part, (nodes, batch) = store.part(number), np.divmod(keys[low:high], batches)
        starts, stops = part.indptr[nodes - part.first_node + np.array([[0], [1]])]
        if len(store.edge_types) > 1:
            column, starts, stops = _split_by_type(part, starts, stops)
            batch = batch[column]
        degrees = stops - starts
        taken = degrees if fanout == ALL_EDGES else np.minimum(degrees, min(fanout, part.num_edges))
        run, rank = _ranks(taken)
        # Even steps from a random start give every edge the same chance, and take none twice.
        slots = starts[run] + (rank * degrees[run] + random.integers(np.maximum(1, degrees))[run]) // taken[run]
        yield _distinct(part.node_ids[part.indices[slots]] * batches + batch[run])


def _ranks(counts: Array) -> tuple[Array, Array]:
    """For groups of these sizes laid end to end: each member's group, and its rank in it."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (np.cumsum(counts) - counts)[group]


def _split_by_type(part: StoredPart, starts: Array, stops: Array) -> tuple[Array, Array, Array]:
    """Ascending columns cut where the edge type changes: each piece's column, first slot and end."""
    changes, last = [np.array([-1])], -1
    for first, types in part.edge_types.cut(0, part.num_owned_edges).stream(SCAN_SLOTS):
        slots = first + np.flatnonzero(np.diff(types, prepend=last))
        column = np.searchsorted(starts, slots, side="left") - 1
        changes.append(slots[(column >= 0) & (slots < stops[column])])
        last = types[-1]
    cuts = np.concatenate([*changes, [part.num_owned_edges + 1]])
    before = np.searchsorted(cuts, starts, side="right") - 1
    column, rank = _ranks(np.searchsorted(cuts, stops, side="left") - before)
    piece = before[column] + rank
    return column, np.maximum(cuts[piece], starts[column]), np.minimum(cuts[piece + 1], stops[column])
