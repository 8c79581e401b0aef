"""Which tensors a part has, and reading each straight into the memory that will hold it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..book import Book
from ..lookup import REMOTE_READS, in_threads
from ..part import Part
from ..storage.errors import InputError
from ..storage.ranges import Types
from ..storage.rows import Array, Piece, Rows, as_bytes, groups_of
from .features import FloatDtype, Selection, as_tensor, cast, float_dtype, loaded_dtype, select_features

BATCH_BYTES = 1 << 20  # stays in the cache from reading to casting
LOOKED_UP_BYTES = 16 << 20
# A structure array's name, or "node" or "edge", then the type's name and the feature's.
Key = tuple[str, ...]


@dataclass(frozen=True)
class Source:
    rows: Rows
    dtype: torch.dtype = torch.int64

    @property
    def nbytes(self) -> int:
        return self.rows.size * self.dtype.itemsize


@dataclass(frozen=True, eq=False)
class _LookedUp(Piece):
    """The rows of `feature` at `positions`."""

    feature: Rows
    positions: Array

    def __len__(self) -> int:
        return len(self.positions)

    def read(self, start: int, stop: int) -> Array:
        return self.feature.take(self.positions[start:stop])

    def page_rows(self) -> int:
        return self.feature.rows_in(LOOKED_UP_BYTES)


def describe(part: Part) -> dict[str, Any]:
    """What `PartTensors` holds besides tensors, in a form that JSON keeps."""
    if not isinstance(part, Part):
        raise InputError(f"A {type(part).__name__} is not a part. Give halocut.open(path).part(number).")
    return {
        "number": part.number,
        "layer_offsets": part.layer_offsets,
        "num_owned_edges": part.num_owned_edges,
        "first_edge": part.first_edge,
        "node_type_names": part.graph.node_types,
        "edge_type_names": part.graph.edge_types,
    }


def sources_of(
    part: Part, node_features: Selection, edge_features: Selection, dtype: FloatDtype, halo_features: bool
) -> dict[Key, Source]:
    graph, floats = part.graph, float_dtype(dtype)
    names = ["indptr", "indices", "node_ids"]
    # With a single type these follow from the counts, and `PartTensors` makes them only if asked.
    names += ["node_types"] * (len(graph.node_types) > 1)
    names += ["edge_types"] * (len(graph.edge_types) > 1)
    names += ["edge_ids"] * (len(graph.edge_types) > 1 or part.num_halo_edges > 0)
    sources: dict[Key, Source] = {(name,): Source(getattr(part, name)) for name in names}
    kinds = (
        (graph.nodes, graph.node_schema, node_features, part.node_feature, part.halo_node_ids),
        (graph.edges, graph.edge_schema, edge_features, part.edge_feature, _halo_edge_ids(part)),
    )
    for book, types, selection, read_owned, halo_ids in kinds:
        chosen = select_features(types.kind, types.entries, selection)
        halo = _by_type(book, types, halo_ids) if halo_features and any(chosen) else None
        for type_id, features in enumerate(chosen):
            for name, feature in features.items():
                rows = read_owned(type_id, feature.name)
                if halo is not None:
                    others = _LookedUp(book.feature(feature.name, type_id), halo[type_id])
                    rows = Rows(rows.dtype, rows.row_shape, [*rows.windows, others])
                sources[types.kind, types.names[type_id], name] = Source(rows, loaded_dtype(feature, floats))
    return sources


def _halo_edge_ids(part: Part) -> Rows:
    return part.edge_ids.cut(part.num_owned_edges, part.num_edges)


def _by_type(book: Book, types: Types[Any], global_ids: Rows) -> list[Array]:
    type_ids, per_type_ids = book.to_per_type(np.asarray(global_ids))
    return [per_type_ids[positions] for positions in positions_by_type(type_ids, len(types))]


def positions_by_type(type_ids: Array, types: int) -> list[Array]:
    groups = dict(groups_of(type_ids))
    return [groups.get(type_id, np.empty(0, np.int64)) for type_id in range(types)]


def tensor_on(buffer: Array, dtype: torch.dtype, shape: tuple[int, ...]) -> Tensor:
    """The bytes in `buffer`, which it keeps alive, as a tensor."""
    return torch.from_numpy(buffer).view(dtype).view(shape) if len(buffer) else torch.empty(shape, dtype=dtype)


def fill(part: Part, sources: dict[Key, Source], buffers: dict[Key, Array]) -> None:
    """Read each source into its buffer of bytes, a batch at a time, on as many threads as torch uses."""

    def copy(job: tuple[Key, int, int]) -> None:
        key, start, stop = job
        source = sources[key]
        values, row_bytes = source.rows.read(start, stop), source.nbytes // len(source.rows)
        if source.dtype.is_floating_point:
            values = as_bytes(cast(as_tensor(values), source.dtype, key[-1]).contiguous().view(torch.uint8).numpy())
        buffers[key][start * row_bytes : stop * row_bytes] = as_bytes(values)

    jobs = [(key, *span) for key, source in sources.items() if source.nbytes for span in _batches(source.rows)]
    in_threads(copy, jobs, torch.get_num_threads() if part.folder.is_local else REMOTE_READS)


def _batches(rows: Rows) -> Iterator[tuple[int, int]]:
    """Ranges of whole pages, so that no chunk is read twice."""
    offset = 0
    for piece, first, last in rows.windows:
        page = piece.page_rows() or 1
        step = max(1, rows.rows_in(BATCH_BYTES) // page) * page
        for low in range(first - first % page, last, step):
            yield offset + max(low, first) - first, offset + min(low + step, last) - first
        offset += last - first
