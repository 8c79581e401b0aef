"""Partition graphs that are too large for memory, for distributed GNN training."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .storage.errors import DamagedError, HalocutError, InputError, RunError

__version__ = "0.1.0"

# Names load on first use, so that reading a store never pays for Dask or numba.
_MODULE_OF = {
    "Arrays": "storage.inputs.objects",
    "Graph": "graph",
    "Part": "part",
    "Plan": "partitioning",
    "assign": "assigning",
    "compare": "comparing",
    "dispatch": "dispatching",
    "export": "exporting",
    "fetch": "fetching",
    "generate": "generating",
    "inspect": "inspecting",
    "open": "graph",
    "partition": "partitioning",
    "partition_graph": "dgl_api",
    "plan": "partitioning",
    "verify": "verifying",
}

if TYPE_CHECKING:
    from .assigning import assign as assign
    from .comparing import compare as compare
    from .dgl_api import partition_graph as partition_graph
    from .dispatching import dispatch as dispatch
    from .exporting import export as export
    from .fetching import fetch as fetch
    from .generating import generate as generate
    from .graph import Graph as Graph
    from .graph import open as open
    from .inspecting import inspect as inspect
    from .part import Part as Part
    from .partitioning import Plan as Plan
    from .partitioning import partition as partition
    from .partitioning import plan as plan
    from .storage.inputs.objects import Arrays as Arrays
    from .verifying import verify as verify

__all__ = ["DamagedError", "HalocutError", "InputError", "RunError"]
__all__ += list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name in ("torch", "pyg"):  # not in __all__, since they need extras
        return import_module(f".{name}", __name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'halocut' has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(__all__)
