"""Neighbour sampling, done for real on a store's parts. It shares no code with the estimate."""

import numpy as np


class Sampler:
    def __init__(self, graph):
        self.graph, self.relations = graph, []
        parts = [graph.part(number) for number in range(graph.num_parts)]
        sources = np.concatenate([np.asarray(part.node_ids)[np.asarray(part.indices)] for part in parts])
        destinations = np.concatenate([np.repeat(np.asarray(part.node_ids), np.diff(part.indptr)) for part in parts])
        types = np.concatenate([np.where(part.edge_is_owned, part.edge_types, -1) for part in parts])
        for type_id in range(len(graph.edge_types)):
            starts = np.searchsorted(destinations[types == type_id], np.arange(graph.num_nodes + 1))
            self.relations.append((starts, sources[types == type_id]))
        everyone = np.arange(graph.num_nodes)
        self.owners, self.types = graph.nodes.owner(everyone), graph.nodes.type_of(everyone)
        sizes = [
            sum(graph.nodes.feature(name, node_type).row_bytes for name in names)
            for node_type, names in graph.node_features.items()
        ]
        self.bytes = np.array(sizes)[self.types]

    def neighbours(self, nodes, fanout, random):
        for starts, sources in self.relations:
            degrees = starts[nodes + 1] - starts[nodes]
            column = np.repeat(np.arange(len(nodes)), degrees)
            rank = np.arange(len(column)) - np.repeat(np.cumsum(degrees) - degrees, degrees)
            shuffled = (starts[nodes][column] + rank)[np.argsort(column + random.random(len(column)))]
            yield sources[shuffled if fanout == -1 else shuffled[rank < fanout]]

    def mean_batch(self, fanouts, batch_size, seed_type=None, batches=32):
        """The mean nodes, remote nodes and remote bytes of batches from each part in turn."""
        random, found = np.random.default_rng(0), []
        is_seed = True if seed_type is None else self.types == self.graph.node_types.index(seed_type)
        for batch in range(max(batches, self.graph.num_parts)):
            is_owned = self.owners == batch % self.graph.num_parts
            fresh = random.permutation(np.flatnonzero(is_owned & is_seed))[:batch_size]
            seen = set(fresh.tolist())
            for fanout in fanouts:
                reached = set(np.concatenate(list(self.neighbours(fresh, fanout, random))).tolist()) - seen
                fresh, seen = np.array(sorted(reached), np.int64), seen | reached
            nodes = np.array(list(seen), np.int64)
            remote = nodes[~is_owned[nodes]]
            found.append((len(nodes), len(remote), self.bytes[remote].sum()))
        return np.mean(found, axis=0)
