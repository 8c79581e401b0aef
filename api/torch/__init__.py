"""Training on parts with PyTorch: tensors, feature look-up, shared memory and the HALO exchange."""

from ..extras import needs

with needs("torch", "halocut.torch"):
    from .exchange import HaloExchange
    from .features import edge_features, node_features
    from .shared import SharedPart, attach, share
    from .tensors import PartTensors, load_part

__all__ = [
    "HaloExchange",
    "PartTensors",
    "SharedPart",
    "attach",
    "edge_features",
    "load_part",
    "node_features",
    "share",
]
