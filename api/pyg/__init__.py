"""Training with PyTorch Geometric: a part as ``Data`` or ``HeteroData``, and stores over the whole partition."""

from ..extras import needs

with needs("torch", "halocut.pyg"), needs("torch_geometric", "halocut.pyg"):
    from .data import to_data
    from .seeds import held_out, owned_nodes
    from .stores import PartitionFeatureStore, PartitionGraphStore, stores, temporal_sampler

__all__ = [
    "PartitionFeatureStore",
    "PartitionGraphStore",
    "held_out",
    "owned_nodes",
    "stores",
    "temporal_sampler",
    "to_data",
]
