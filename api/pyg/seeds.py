"""What to sample from, in the per-type IDs that the stores use."""

import numpy as np
import torch
from torch import Tensor

from ..graph import Graph
from ..part import Part
from ..storage.errors import InputError
from ..storage.ranges import TypeName


def owned_nodes(part: Part, node_type: TypeName = None, mask: str | None = None) -> Tensor:
    """A loader's ``input_nodes``: the part's nodes of a type, or those whose feature `mask` is not zero."""
    owned = part.graph.nodes.owned_by(part.number, node_type)
    if mask is None:
        return torch.arange(owned.start, owned.stop)
    flags = part.node_feature(node_type, mask)
    if flags.size != len(flags):
        raise InputError(f"The feature {mask!r} has rows of shape {flags.row_shape}. A mask has one value per node.")
    return torch.from_numpy(owned.start + np.flatnonzero(np.asarray(flags)))


def held_out(source: Graph | Part, split: str, edge_type: TypeName = None) -> Tensor:
    """A loader's ``edge_label_index``: the held-out edges of a whole graph, or those into one part's nodes."""
    if isinstance(source, Part):
        graph, edges = source.graph, source.held_out(split, edge_type)
    else:
        graph, edges = source, source.edges.held_out(split, edge_type)
    return torch.from_numpy(graph.nodes.to_per_type(np.stack([edges.sources, edges.destinations]))[1])
