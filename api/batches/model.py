"""A batch predicted from the stored figures alone.

The model follows expected numbers of nodes, hop by hop, for an average part. Nodes fall into classes by zone,
type and in-degree, and those of one class are taken to be alike. docs/exploring.md states its assumptions.
"""

from collections.abc import Sequence

import numpy as np

from ..storage.rows import Array
from ..storage.store import Store
from ..views.statistics import degree_bounds, degree_counts

ALL_EDGES = -1
# The zones: the part's own nodes, the remote nodes that its cut edges may come from, and all others.
HOME, NEAR, FAR = range(3)


def predict(store: Store, fanouts: Sequence[int], batch_size: int, is_seed: Array) -> tuple[float, Array]:
    """The nodes of a batch, and the remote ones of each type. `is_seed` marks the seeds' types."""
    model = _Model(store)
    fresh = np.zeros_like(model.nodes)
    fresh[HOME, is_seed] = model.nodes[HOME, is_seed]
    fresh *= batch_size / max(batch_size, fresh.sum())
    seen = fresh.copy()
    for fanout in fanouts:
        fresh = (model.nodes - seen) * model.chance_of_being_sampled(fresh, fanout)
        seen += fresh
    return float(seen.sum()), seen[NEAR:].sum(axis=(0, 2))


class _Model:
    def __init__(self, store: Store) -> None:
        manifest, per_type = store.manifest, store.node_schema.counts.sum(axis=0)
        self.source_types = np.array([each.source_type for each in manifest.edge_types], np.int64)
        self.destination_types = np.array([each.destination_type for each in manifest.edge_types], np.int64)
        edges = store.edge_schema.counts.sum(axis=0)
        unreached = np.bincount(self.destination_types, edges, len(per_type)) == 0
        shares, relative = _degree_classes(degree_counts(store), int(per_type[unreached].sum()))
        # By edge type and class: the in-degree of a node.
        self.degrees = np.outer(edges / np.maximum(1, per_type[self.destination_types]), relative)
        # By class: how often a node is an edge's source, against the mean. Out-degrees are not stored, so
        # this lies halfway between following the in-degree, as in a symmetric graph, and being unrelated to it.
        self.popularity = (1 + relative) / 2

        parts = int(np.count_nonzero(store.node_schema.counts.sum(axis=1)))
        cut_edges = sum(entry.cut_edges for entry in manifest.parts)
        halo = sum(entry.halo_layers[0] for entry in manifest.parts)
        owned = store.num_nodes / parts
        near = _near_nodes(cut_edges / parts, halo / parts, store.num_nodes - owned, shares, self.popularity)
        zones = np.array([owned, near, max(0, store.num_nodes - owned - near)]) / store.num_nodes
        self.nodes: Array = np.einsum("z,t,c->ztc", zones, per_type, shares)
        self.moves = _moves(zones, cut_edges / max(1, store.num_edges))

    def chance_of_being_sampled(self, expanded: Array, fanout: int) -> Array:
        """For a node of each class, when the `expanded` nodes each sample up to `fanout` edges of each type."""
        taken = self.degrees if fanout == ALL_EDGES else np.minimum(self.degrees, fanout)
        draws = np.zeros(self.nodes.shape[:2])
        np.add.at(draws.T, self.source_types, (expanded[:, self.destination_types] * taken).sum(axis=2).T)
        per_node = self.moves.T @ draws / np.maximum(self.nodes.sum(axis=2), 1e-9)
        chance: Array = -np.expm1(-per_node[:, :, None] * self.popularity)
        return chance


def _degree_classes(counts: Array, unreached: int) -> tuple[Array, Array]:
    """Each bin's share of the nodes and its degree over the mean, without the types that no edge goes into."""
    counts = np.concatenate([[counts[0] - unreached], counts[1:]])
    if not counts[1:].any():
        return np.ones(1), np.ones(1)
    least, most = degree_bounds(len(counts))
    shares, typical = counts / counts.sum(), np.sqrt(least.astype(float) * most)
    return shares, typical / (shares @ typical)


def _near_nodes(cut_edges: float, halo: float, remote: float, shares: Array, popularity: Array) -> float:
    """From how many nodes the sources of `cut_edges` must be drawn for `halo` of them to be distinct."""
    if not halo:
        return 0.0
    candidates = np.geomspace(halo, remote, 512)
    distinct = candidates * (-np.expm1(-np.outer(cut_edges / candidates, popularity)) @ shares)
    return float(np.interp(halo, distinct, candidates))


def _moves(zones: Array, cut: float) -> Array:
    """For the edges into each zone, the share that comes from each zone. As many leave home as enter it."""
    home, near, far = zones
    back = min(1.0, cut * home / near) if near else 0.0
    onwards = max(0.0, cut - back) * far / (near + far) if far else 0.0
    inwards = min(1.0, onwards * near / far) if far else 0.0
    return np.array([[1 - cut, cut, 0], [back, 1 - back - onwards, onwards], [0, inwards, 1 - inwards]])
