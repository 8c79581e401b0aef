"""A store's content in input order, to compare with what went in."""

import numpy as np


def in_input_order(graph, ids, values):
    parts = [graph.part(number) for number in range(graph.num_parts)]
    order = np.argsort(np.concatenate([np.asarray(ids(part)) for part in parts]))
    return np.concatenate([np.asarray(values(part)) for part in parts])[order]


def node_feature(graph, name, node_type=None):
    return in_input_order(graph, lambda p: p.input_node_ids(node_type), lambda p: p.node_feature(node_type, name))


def edge_feature(graph, name, edge_type=None):
    return in_input_order(graph, lambda p: p.input_edge_ids(edge_type), lambda p: p.edge_feature(edge_type, name))


def original_edges(graph, edge_type=None):
    """The (m, 2) edges of a type, in original IDs."""
    type_id = graph.edge_schema.id_of(edge_type)
    parts = [graph.part(number) for number in range(graph.num_parts)]
    original = np.concatenate([np.asarray(p.original_node_ids(t)) for p in parts for t in graph.node_types])

    def pairs(part):
        columns = np.repeat(np.arange(part.num_nodes), np.diff(np.asarray(part.indptr)))
        slots = np.flatnonzero((np.asarray(part.edge_types) == type_id) & np.asarray(part.edge_is_owned))
        return original[np.asarray(part.node_ids)[np.stack([np.asarray(part.indices), columns], axis=1)[slots]]]

    return in_input_order(graph, lambda part: part.input_edge_ids(type_id), pairs)
