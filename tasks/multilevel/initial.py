"""A first partition of the coarsest level, by METIS. It balances one weight; refinement sees to the rest."""

import numpy as np

from ...storage.rows import Array, groups_of
from .contraction import heaviest, merge
from .goal import Goal
from .graphs import NODE, PART, WEIGHT, Lists, Subgraph

# With fewer nodes per part METIS may run out of them, and it then complains on standard output.
FEWEST_NODES_PER_PART = 3
# METIS needs about 100 bytes for each entry that it is given.
MOST_ENTRIES, FEWEST_EDGES_PER_NODE = 1 << 18, 4
WEIGHT_TOTAL = 1 << 28


def _symmetric(edges: Lists, members: Array) -> Lists:
    """The edges among `members`, numbered by position and listed at both ends, as METIS requires."""
    inner = merge(edges, members, dropped=members.astype(NODE))
    places = np.searchsorted(members, inner.ids).astype(NODE)
    inner = inner._replace(ids=places).select(members[np.minimum(places, len(members) - 1)] == inner.ids)
    if len(inner.ids) > MOST_ENTRIES:
        inner = heaviest(inner, max(FEWEST_EDGES_PER_NODE, MOST_ENTRIES // len(members)))
    rows = inner.row_of_entries()
    ends, others = np.concatenate([rows, inner.ids]), np.concatenate([inner.ids, rows])
    order = np.argsort(ends, kind="stable")
    whole = np.ceil(inner.weights / max(1.0, float(inner.weights.max(initial=0)) / (1 << 20))).astype(WEIGHT)
    both = Lists.of_lengths(np.bincount(ends, minlength=len(members)), others[order], np.tile(whole, 2)[order])
    return merge(both, np.arange(len(members)))


def _metis(edges: Lists, weights: Array, parts: int, seed: int) -> Array:
    import pymetis

    weights = weights + weights.mean() / 16 + 1e-9
    for _ in range(8):  # a node that outweighs a part would leave another empty
        weights = np.minimum(weights, weights.sum() / (2 * parts))
    adjacency = pymetis.CSRAdjacency(
        np.append(edges.starts, len(edges.ids)).astype(np.int64), edges.ids.astype(np.int64)
    )
    found = pymetis.part_graph(
        parts,
        adjacency,
        vweights=np.ceil(weights * (WEIGHT_TOTAL / weights.sum())).astype(np.int64),
        eweights=edges.weights.astype(np.int64),
        recursive=True,
        options=pymetis.Options(seed=seed >> 1, ufactor=30),
    )
    return np.asarray(found.vertex_part)


def first_partition(graph: Subgraph, homes: Array, goal: Goal, trial: int) -> Array:
    """Split each home. Trials take turns in balancing the sum of a node's loads and the largest of them."""
    drawn = np.random.default_rng(goal.seed).permutation(graph.nodes)
    if goal.pinned:
        return np.where(homes == goal.parts, drawn % goal.parts, homes).astype(PART)
    weights = goal.sizes(graph.loads).astype(np.float64)
    if trial % 2 == 0:
        weights = np.bincount(graph.loads.row_of_entries(), goal.shares(graph.loads), graph.nodes).astype(np.float64)
    parts = np.empty(graph.nodes, PART)
    for home, members in groups_of(homes if len(homes) else np.zeros(graph.nodes, PART)):
        edges = _symmetric(graph.edges, members)
        if len(edges.ids) and len(members) >= FEWEST_NODES_PER_PART * goal.fanout:
            within = _metis(edges, weights[members], goal.fanout, goal.seed)
        else:
            within = np.argsort(drawn[members]) % goal.fanout
        parts[members] = home * goal.fanout + within
    return parts
