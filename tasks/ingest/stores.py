"""Reads a store's edges and string IDs back into input IDs."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...storage.location import Location
from ...storage.rows import Array, Rows, groups_of
from ...storage.scratch import Saved, save
from ..tables import Table


@dataclass(frozen=True)
class Slots:
    """Consecutive CSC slots of one part's owned edges."""

    sources: Rows  # local IDs
    destinations: Rows
    edge_ids: Rows  # global IDs, less the part's first
    types: Rows
    input_edge_ids: Rows  # of all the part's owned edges
    node_ids: Table  # the global ID of each local node


def save_input_edges(
    slots: Slots, input_ids: Table, type_starts: Array, key_dtype: str, folder: Location
) -> list[Saved]:
    """Each slot's place among all input edges, counted type by type, and the input IDs of its two ends."""
    keys = slots.input_edge_ids.take(np.asarray(slots.edge_ids)) + type_starts[np.asarray(slots.types)]
    saved = [save(folder / "keys", keys.astype(key_dtype))]
    del keys
    for name, local_ids in (("sources", slots.sources), ("destinations", slots.destinations)):
        saved.append(save(folder / name, input_ids.take(slots.node_ids.take(np.asarray(local_ids)))))
    return saved


def save_input_ids(global_ids: Rows, input_ids: Table, location: Location) -> Saved:
    return save(location, input_ids.take(np.asarray(global_ids)))


def gather_text(
    starts: Rows, stops: Rows, data: Rows, part_bounds: Array, most_bytes: int, folder: Location
) -> list[tuple[Saved, Saved]]:
    """The strings of consecutive input IDs, which lie in `data` part by part: their ends and bytes, in batches."""
    first, last = np.asarray(starts), np.asarray(stops)
    offsets, saved, low = np.concatenate([[0], np.cumsum(last - first)]), [], 0
    while low < len(first):
        high = max(low + 1, int(np.searchsorted(offsets, offsets[low] + most_bytes, side="right")) - 1)
        text = _gathered(first[low:high], last[low:high], data, part_bounds)
        ends = offsets[low + 1 : high + 1] - offsets[low]
        saved.append((save(folder / f"ends-{low}", ends), save(folder / f"text-{low}", text)))
        low = high
    return saved


def _gathered(starts: Array, stops: Array, data: Rows, part_bounds: Array) -> Array:
    """Nodes keep their input order within a part, so each part's share is one range of bytes."""
    filled = stops > starts
    starts, stops = starts[filled], stops[filled]
    if not len(starts):
        return np.empty(0, np.uint8)
    shares = [positions for _, positions in groups_of(np.searchsorted(part_bounds, starts, side="right"))]
    text = np.concatenate([data.read(int(starts[share[0]]), int(stops[share[-1]])) for share in shares])
    by_part = np.concatenate(shares)
    offsets, order = np.concatenate([[0], np.cumsum((stops - starts)[by_part])]), np.empty_like(by_part)
    order[by_part] = np.arange(len(by_part))
    strings = pa.Array.from_buffers(pa.large_binary(), len(order), [None, *map(pa.py_buffer, (offsets, text))])
    return np.frombuffer(strings.take(order).buffers()[2], np.uint8, len(text))
