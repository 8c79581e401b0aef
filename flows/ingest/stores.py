"""Ingests a finished store: every array is sorted back into input order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from numpy.typing import DTypeLike

from ...storage import layout
from ...storage.exports.streams import columns_of_slots, shifted
from ...storage.inputs.stores import StoreSource
from ...storage.manifest import SAME_AS_INPUT, TEXT, TypeEntry
from ...storage.part import StoredPart
from ...storage.rows import Rows, index_dtype
from ...storage.schema import DenseGraph, EdgeSet, Feature, NodeSet, Split, TextIds
from ...storage.scratch import Saved
from ...tasks.ingest.stores import Slots, gather_text, save_input_edges, save_input_ids
from ...tasks.tables import Table
from ..run import Run
from ..sorting import sort_rows

BYTES_PER_ROW = 96  # while IDs are looked up in a paged table
TEXT_COPIES = 8


def ingest_store(run: Run, source: StoreSource) -> DenseGraph:
    store, graph = source.store, source.graph
    parts = [store.part(number) for number in range(store.num_parts)]
    by_global_id = Rows.join(*(part.stored(layout.INPUT_NODE_IDS, index_dtype(graph.num_nodes)) for part in parts))
    reader = _Reader(run, parts, run.table(by_global_id))
    ends = reader.endpoints([edges.count for edges in graph.edges])
    held_out = tuple(
        Split(split.name, tuple(map(reader.held_out, [split.name] * len(split.edges), split.edges, entry.edge_types)))
        for split, entry in zip(graph.held_out, store.manifest.splits, strict=True)
    )
    run.release_tables()
    return replace(
        graph,
        nodes=tuple(map(reader.nodes, graph.nodes, store.manifest.node_types)),
        edges=tuple(map(reader.edges, graph.edges, store.manifest.edge_types, ends)),
        held_out=held_out,
    )


def _joined(dtype: DTypeLike, saved: Iterable[Saved]) -> Rows:
    return Rows(dtype, (), saved)


@dataclass(frozen=True)
class _Reader:
    run: Run
    parts: Sequence[StoredPart]
    input_ids: Table  # of the nodes, by global ID

    def across(self, array: Callable[[StoredPart], Rows]) -> Rows:
        return Rows.join(*map(array, self.parts))

    def in_order(
        self, keys: Rows, features: Sequence[Feature], stored: Callable[[StoredPart, str], Rows], *others: Rows
    ) -> tuple[tuple[Feature, ...], list[Rows]]:
        """The `features` and the `others`, sorted by `keys`."""
        columns = [Rows.join(*(stored(part, each.name) for part in self.parts)) for each in features] + list(others)
        moved = [column for column in columns if column.row_bytes]
        done = iter(sort_rows(self.run, keys, moved) if moved else ())
        columns = [next(done) if column.row_bytes else column for column in columns]
        ordered = tuple(replace(each, rows=rows) for each, rows in zip(features, columns, strict=False))
        return ordered, columns[len(features) :]

    def nodes(self, nodes: NodeSet, entry: TypeEntry) -> NodeSet:
        keys, name = self.across(lambda part: part.input_node_ids(nodes.name)), nodes.name
        integers = [] if entry.original_ids in (SAME_AS_INPUT, TEXT) else [lambda part: part.original_node_ids(name)]
        features, ids = self.in_order(
            keys, nodes.features, lambda part, feature: part.node_feature(name, feature), *map(self.across, integers)
        )
        original_ids = self.text(keys, name) if entry.original_ids == TEXT else ids[0] if ids else None
        return replace(nodes, features=features, original_ids=original_ids)

    def text(self, keys: Rows, name: str) -> TextIds:
        run, folder = self.run, self.run.folder("text")
        texts = [part.original_node_text(part.graph.node_schema.id_of(name)) for part in self.parts]
        data, bounds = Rows.join(*(text.data for text in texts)), np.cumsum([0, *(len(text.data) for text in texts)])
        offsets = [shifted(text.offsets, first) for text, first in zip(texts, bounds, strict=False)]
        limits = [Rows.join(*(each.cut(last, len(each) - 1 + last) for each in offsets)) for last in (0, 1)]
        starts, stops = sort_rows(run, keys, limits)
        jobs = [
            (starts.cut(*span), stops.cut(*span), data, bounds, run.budget.task_bytes // TEXT_COPIES, folder / span[0])
            for span in starts.spans(run.budget.rows(2 * BYTES_PER_ROW, len(keys)))
        ]
        batches = [batch for result in run.map("read input", gather_text, jobs) for batch in result]
        firsts = accumulate((len(text) for _, text in batches), initial=0)
        ends = (shifted(each.rows(), first) for (each, _), first in zip(batches, firsts, strict=False))
        return TextIds(Rows.join(Rows.full(1, 0), *ends), _joined(np.uint8, (text for _, text in batches)))

    def endpoints(self, counts: Sequence[int]) -> list[tuple[Rows, Rows]]:
        """The sources and destinations of each edge type."""
        run, starts = self.run, np.cumsum([0, *counts])
        folder, key_dtype = run.folder("edges"), index_dtype(int(starts[-1])).name
        jobs: list[tuple[object, ...]] = []
        for part in self.parts:
            node_ids = run.table(part.node_ids.astype(index_dtype(part.graph.num_nodes)))
            indices, ranks = part.indices.cut(0, part.num_owned_edges), shifted(part.edge_ids, -part.first_edge)
            columns = indices, columns_of_slots(part.indptr, len(indices)), ranks, part.edge_types
            for span in indices.spans(run.budget.rows(BYTES_PER_ROW, int(starts[-1]))):
                sources, destinations, edge_ids, types = (column.cut(*span) for column in columns)
                slots = Slots(sources, destinations, edge_ids, types, part.stored(layout.INPUT_EDGE_IDS), node_ids)
                jobs.append((slots, self.input_ids, starts, key_dtype, folder / len(jobs)))
        saved = run.map("read input", save_input_edges, jobs)
        ends = [_joined(self.input_ids.rows.dtype, (each[end] for each in saved)) for end in (1, 2)]
        sources, destinations = sort_rows(run, _joined(key_dtype, (each[0] for each in saved)), ends)
        run.free(folder)
        spans = zip(starts.tolist(), starts[1:].tolist(), strict=False)
        return [(sources.cut(*span), destinations.cut(*span)) for span in spans]

    def edges(self, edges: EdgeSet, entry: TypeEntry, ends: tuple[Rows, Rows]) -> EdgeSet:
        keys, name = self.across(lambda part: part.input_edge_ids(edges.name)), edges.name
        own_ids = [] if entry.original_ids == SAME_AS_INPUT else [self.across(lambda p: p.original_edge_ids(name))]
        features, ids = self.in_order(
            keys, edges.features, lambda part, feature: part.edge_feature(name, feature), *own_ids
        )
        return replace(
            edges, sources=ends[0], destinations=ends[1], features=features, original_ids=ids[0] if ids else None
        )

    def held_out(self, split: str, edges: EdgeSet, entry: TypeEntry) -> EdgeSet:
        shares = [part.held_out(split, edges.name) for part in self.parts]
        keys = Rows.join(*(share.original_ids for share in shares))
        ends = Rows.join(*(share.sources for share in shares)), Rows.join(*(share.destinations for share in shares))
        features, (sources, destinations, ids) = self.in_order(
            keys, edges.features, lambda part, feature: shares[part.number].features[feature], *ends, keys
        )
        return replace(
            edges,
            sources=self.as_input_ids(sources),
            destinations=self.as_input_ids(destinations),
            features=features,
            original_ids=None if entry.original_ids == SAME_AS_INPUT else ids,
        )

    def as_input_ids(self, global_ids: Rows) -> Rows:
        folder, spans = self.run.folder("ids"), global_ids.spans(self.run.budget.rows(BYTES_PER_ROW, len(global_ids)))
        jobs = [(global_ids.cut(*span), self.input_ids, folder / span[0]) for span in spans]
        return _joined(self.input_ids.rows.dtype, self.run.map("read input", save_input_ids, jobs))
