"""Tallies of nodes, edges and features, as the input has them and as the store has them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...storage.rows import Array, Rows
from ..tables import Table
from .tally import Hashes, Subject, Tally, hash_rows

NODE, EDGE = "node", "edge"
ENDPOINTS, ORIGINAL_ID, INPUT_ID, GLOBAL_ID = "endpoints", "original ID", "input ID", "global ID"
# Stands for the input ID of a reverse edge that follows the forward ones, which no row of the input gives.
REVERSED = -1


def with_reversed_marked(input_ids: Rows, forward_count: int | None) -> Rows:
    return input_ids if forward_count is None else input_ids.map(partial(_mark_reversed, forward_count), np.int64)


def _mark_reversed(forward_count: int, input_ids: Array) -> Array:
    return np.where(input_ids < forward_count, input_ids, REVERSED)


def feature_aspect(name: str) -> str:
    return f"feature {name!r}"


def held_out_kind(split: str) -> str:
    return f"held-out ({split}) edge"


def aligned(values: Rows, batch_bytes: int, *ids: Rows) -> Iterator[tuple[Array, ...]]:
    """Batches of `values`, each followed by the same rows of `ids`."""
    for low, high in values.spans(max(1, batch_bytes // 16)):
        held = [each.read(low, high) for each in ids]
        for start, batch in values.cut(low, high).stream(max(1, batch_bytes // max(64, values.row_bytes))):
            yield batch, *(each[start : start + len(batch)] for each in held)


def tally_columns(tally: Tally, kind: str, name: str, columns: Mapping[str, Rows], size: int, *ids: Rows) -> None:
    """Tally each column's rows under `ids`, of which the first is the key."""
    for aspect, values in columns.items():
        for batch, *keys in aligned(values, size, *ids):
            tally.add((kind, name, aspect), *keys, hash_rows(batch))


def tally_nodes(name: str, columns: Mapping[str, Rows], input_ids: Rows, batch_bytes: int) -> dict[Subject, Hashes]:
    tally = Tally()
    tally_columns(tally, NODE, name, columns, batch_bytes, input_ids)
    return tally.sums


def tally_input_ids(name: str, input_ids: Rows, batch_bytes: int) -> dict[Subject, Hashes]:
    tally = Tally()
    for (batch,) in aligned(input_ids, batch_bytes):
        tally.add((EDGE, name, INPUT_ID), batch)
    return tally.sums


@dataclass(frozen=True)
class InputEdges:
    """A range of the input's edges of one type."""

    kind: str
    name: str
    sources: Rows
    destinations: Rows
    node_offsets: tuple[int, int]  # of the two ends' types in the table of global IDs
    original_ids: Rows
    input_ids: Rows
    features: Mapping[str, Rows]
    reverse_name: str | None  # the type that must hold their reverse edges


def tally_input_edges(edges: InputEdges, global_ids: Table, batch_bytes: int) -> dict[Subject, Hashes]:
    tally = Tally()
    originals, input_ids = np.asarray(edges.original_ids), np.asarray(edges.input_ids)
    sources = global_ids.take(np.asarray(edges.sources), edges.node_offsets[0])
    destinations = global_ids.take(np.asarray(edges.destinations), edges.node_offsets[1])
    not_loops = sources != destinations

    def add(aspect: str, rows: slice, forward: tuple[Array, ...], backward: tuple[Array, ...]) -> None:
        tally.add((edges.kind, edges.name, aspect), originals[rows], input_ids[rows], *forward)
        if edges.reverse_name == edges.name:
            kept = not_loops[rows]
            marks = np.full(int(kept.sum()), REVERSED, np.int64)
            tally.add((EDGE, edges.name, aspect), originals[rows][kept], marks, *(each[kept] for each in backward))
        elif edges.reverse_name is not None:
            tally.add((EDGE, edges.reverse_name, aspect), originals[rows], input_ids[rows], *backward)

    step = max(1, batch_bytes // 64)
    for rows in (slice(start, start + step) for start in range(0, len(sources), step)):
        add(ENDPOINTS, rows, (sources[rows], destinations[rows]), (destinations[rows], sources[rows]))
    for aspect, values in edges.features.items():
        for start, batch in values.stream(min(step, values.rows_in(batch_bytes))):
            hashes = (hash_rows(batch),)
            add(aspect, slice(start, start + len(batch)), hashes, hashes)
    return tally.sums
