"""HALO beyond one hop: further layers, the edges into them, and the edges out of a part.

Edges here are rows of four: destination, source and edge as global IDs, and the edge's type.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..storage import layout
from ..storage.location import Location
from ..storage.rows import Array, Rows, groups_of, index_dtype, ranges
from ..storage.scratch import Saved, save
from ..storage.writer import Receipt, range_writer
from .bitmaps import Bitmap
from .structure import Layer, Parts, write_layer

DESTINATION, SOURCE, EDGE_ID, EDGE_TYPE = range(4)
# Each part's edges among those that a task saved: part, array, start, stop.
Shares = list[tuple[int, Saved, int, int]]


def _save_by_part(edges: Iterator[tuple[int, Array]], most_rows: int, folder: Location) -> Shares:
    """Save the edges of many parts in a few arrays of bounded size."""
    shares: Shares = []
    held: dict[int, Array] = {}

    def flush() -> None:
        saved, start = save(folder / len(shares), np.concatenate(list(held.values()))), 0
        for part, rows in held.items():
            shares.append((part, saved, start, start + len(rows)))
            start += len(rows)
        held.clear()

    held_rows = 0
    for part, rows in edges:
        if held and held_rows + len(rows) > most_rows:
            flush()
            held_rows = 0
        if len(rows):
            held[part] = rows
            held_rows += len(rows)
    if held:
        flush()
    return shares


def collect_in_edges(saved: Saved, wanted: dict[int, Rows], folder: Location) -> Shares:
    """For each part, the edges of one block whose destinations are among its `wanted` nodes."""
    edges = saved.load()
    low = int(edges[0, DESTINATION])
    starts = np.concatenate([[0], np.cumsum(np.bincount(edges[:, DESTINATION] - low))])

    def edges_into(nodes: Rows) -> Array:
        columns = np.asarray(nodes) - low
        columns = columns[(columns >= 0) & (columns < len(starts) - 1)]
        degrees = starts[columns + 1] - starts[columns]
        slots = np.repeat(starts[columns] - (np.cumsum(degrees) - degrees), degrees)
        slots += np.arange(len(slots))
        return np.take(edges, slots, axis=0)

    return _save_by_part(((part, edges_into(nodes)) for part, nodes in wanted.items()), len(edges) // 2, folder)


def collect_out_edges(saved: Saved, parts: Parts, folder: Location) -> Shares:
    """For each part, the edges of one block that lead from its nodes to another part's."""
    edges = saved.load()
    owners = parts.as_buckets.find(np.ascontiguousarray(edges[:, SOURCE : SOURCE + 1]))[0]
    cut = owners != parts.as_buckets.find(edges)[0]
    edges = edges[cut]
    by_owner = ((part, np.take(edges, positions, axis=0)) for part, positions in groups_of(owners[cut]))
    return _save_by_part(by_owner, len(owners) // 2, folder)


def add_layer(
    part: int, parts: Parts, earlier: Sequence[Layer], edges: Rows, end: int, batch_rows: int, folder: Location
) -> tuple[Layer, Receipt]:
    """Store as a part's next layer the nodes at one `end` of `edges` that it does not have yet."""
    low, high = parts.nodes(part)
    nodes = Bitmap(parts.num_nodes)
    for _, batch in edges.batches(batch_rows):
        ids = batch[:, end]
        nodes.add(ids[(ids < low) | (ids >= high)])
    for layer in earlier:
        nodes.discard(layer.packed)
    with range_writer(folder / "spill") as writer:
        return write_layer(writer, parts, part, len(earlier) + 1, nodes, folder), writer.receipt()


class _LocalIds:
    def __init__(self, part: int, parts: Parts, layers: Sequence[Layer]) -> None:
        self._owned = parts.nodes(part)
        self._bitmaps = [layer.bitmap(parts.num_nodes) if layer.size else None for layer in layers]
        self.offsets = np.cumsum([0, self._owned[1] - self._owned[0], *(layer.size for layer in layers)]).tolist()

    def of(self, global_ids: Array) -> Array:
        ids = np.ascontiguousarray(global_ids)
        local = np.empty_like(ids)
        for first, bitmap in zip(self.offsets[1:], self._bitmaps, strict=False):
            if bitmap is not None:
                bitmap.localise(ids, first, self._owned, local)
        return local


def write_halo_edges(
    part: int, parts: Parts, layers: Sequence[Layer], in_edges: Rows, out_edges: Rows, batch_rows: int, spill: Location
) -> tuple[int, Receipt]:
    """Write the columns of a part's HALO nodes, and return the number of their edges.

    `in_edges` are the whole columns of the inner layers, in order. Of `out_edges`, those into the last two
    layers are not among them.
    """
    local = _LocalIds(part, parts, layers)
    owned, *_, total = local.offsets[1:]

    def edges_into(layer: int) -> Iterator[tuple[Array, Array]]:
        for _, batch in out_edges.batches(batch_rows):
            columns = local.of(batch[:, DESTINATION])
            inside = (columns >= local.offsets[layer]) & (columns < local.offsets[layer + 1])
            if inside.any():
                yield columns[inside], batch[inside]

    def in_order() -> Iterator[tuple[Array, Array]]:
        yield from ((local.of(batch[:, DESTINATION]), batch) for _, batch in in_edges.batches(batch_rows))
        for layer in outer_layers:
            yield from edges_into(layer)

    outer_layers = [len(layers) - 1, len(layers)] if len(out_edges) else []
    count = len(in_edges) + sum(len(columns) for layer in outer_layers for columns, _ in edges_into(layer))
    first_slot, generation = parts.num_edges(part), parts.generation
    ends = generation.target(part, layout.HALO_INDPTR, index_dtype(first_slot + count), (total - owned,))
    indices = generation.target(part, layout.HALO_INDICES, index_dtype(total), (count,))
    edge_ids = generation.target(part, layout.HALO_EDGE_IDS, index_dtype(int(parts.edge_bounds[-1])), (count,))
    edge_types = generation.target(part, layout.HALO_EDGE_TYPES, parts.type_dtype, (count,))
    slot, column = 0, owned
    with range_writer(spill) as writer:

        def end_columns(stop: int, columns: Array) -> None:
            """Columns before `stop` are complete once the edges with these sorted `columns` are written."""
            for low, high in ranges(stop - column, batch_rows):
                within = np.searchsorted(columns, np.arange(column + low, column + high), side="right")
                writer.write(ends, column + low - owned, first_slot + slot + within)

        for columns, edges in in_order():
            writer.write(indices, slot, local.of(edges[:, SOURCE]))
            writer.write(edge_ids, slot, edges[:, EDGE_ID])
            if parts.edge_types > 1:
                writer.write(edge_types, slot, edges[:, EDGE_TYPE])
            end_columns(int(columns[-1]), columns)
            slot, column = slot + len(edges), int(columns[-1])
        if count:
            end_columns(total, np.empty(0, np.int64))
        return count, writer.receipt()


def count_nodes_below(layers: Sequence[Layer], num_nodes: int, ids: Array) -> list[Array]:
    """For each layer, how many of its nodes are smaller than each of `ids`."""
    return [layer.bitmap(num_nodes).count_below(ids) for layer in layers]
