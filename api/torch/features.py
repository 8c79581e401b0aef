"""Features as tensors: choosing them, looking them up, and casting them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..book import Book
from ..graph import Graph
from ..storage.errors import InputError, unknown_name
from ..storage.manifest import FeatureEntry, TypeEntry
from ..storage.ranges import TypeName
from ..storage.rows import Array

FLOAT_DTYPES = {
    "float16": torch.float16,
    "bfloat16": torch.bfloat16,
    "float32": torch.float32,
    "float64": torch.float64,
}
FloatDtype = torch.dtype | str | None
# None for all features; their names; or a mapping from the name to give each to the name that it is stored under.
Selection = str | Iterable[str] | Mapping[str, str] | None


def node_features(
    graph: Graph, name: str, ids: Any, node_type: TypeName = None, *, by: str = "global", dtype: FloatDtype = None
) -> Tensor:
    """A feature of any nodes, with a row per ID. Only the chunks that hold those rows are read.

    `by` says what kind the IDs are: "global", "original" or "per-type". `dtype` is a float type to cast to.
    """
    return _look_up(graph.nodes, name, ids, node_type, by, dtype)


def edge_features(
    graph: Graph, name: str, ids: Any, edge_type: TypeName = None, *, by: str = "global", dtype: FloatDtype = None
) -> Tensor:
    """Like `node_features`, for edges."""
    return _look_up(graph.edges, name, ids, edge_type, by, dtype)


def _look_up(book: Book, name: str, ids: Any, type: TypeName, by: str, dtype: FloatDtype) -> Tensor:
    target = float_dtype(dtype)
    values = book.look_up(name, ids.cpu().numpy() if isinstance(ids, Tensor) else ids, type, by=by)
    return cast(as_tensor(np.asarray(values)), target, name)


def float_dtype(dtype: FloatDtype) -> torch.dtype | None:
    if dtype is None:
        return None
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
    if name not in FLOAT_DTYPES:
        raise unknown_name("float dtype", name, FLOAT_DTYPES)
    return FLOAT_DTYPES[name]


def torch_dtype(name: str) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def loaded_dtype(feature: FeatureEntry, floats: torch.dtype | None) -> torch.dtype:
    """Where several features are read at once, only the floats are cast, so that labels and masks stay usable."""
    stored = torch_dtype(feature.dtype)
    return floats if floats is not None and stored.is_floating_point else stored


def as_tensor(array: Array) -> Tensor:
    """A tensor on the same memory, unless that is read-only."""
    return torch.from_numpy(array if array.flags.writeable else array.copy())


def cast(values: Tensor, dtype: torch.dtype | None, name: str) -> Tensor:
    """`values` of the feature `name` as `dtype`, unless that would lose more than precision."""
    if dtype is None or dtype == values.dtype:
        return values
    if values.is_complex():
        raise InputError(f"The feature {name!r} is complex, and cannot be cast to {dtype}. Leave out dtype.")
    result = values.to(dtype)
    if result.numel() and not all(extreme.isfinite() for extreme in result.aminmax()):
        for value in values.double()[result.isinf() & values.double().isfinite()][:1].tolist():
            raise InputError(f"The feature {name!r} holds {value:g}, which overflows {dtype}. Choose a wider dtype.")
    return result


def select_features(kind: str, entries: Sequence[TypeEntry], selection: Selection) -> list[dict[str, FeatureEntry]]:
    """For each type, those of the chosen features that it has, under the names that they are to get."""
    stored = [{feature.name: feature for feature in entry.features} for entry in entries]
    if selection is None:
        return stored
    if not isinstance(selection, Mapping):
        selection = {name: name for name in ([selection] if isinstance(selection, str) else selection)}
    known = dict.fromkeys(name for features in stored for name in features)
    for name in selection.values():
        if name not in known:
            raise unknown_name(f"{kind} feature", name, known)
    return [{new: features[name] for new, name in selection.items() if name in features} for features in stored]
