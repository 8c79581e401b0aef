"""A store as the folder that PyG's ``LocalGraphStore`` and ``LocalFeatureStore`` load. Its IDs are input IDs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ...storage.errors import InputError
from ...storage.exports.parquet_table import write_table
from ...storage.exports.streams import added, columns_of_slots, repeated
from ...storage.exports.torch_archive import save_torch
from ...storage.inputs.model import split_edge_type
from ...storage.manifest import SAME_AS_INPUT
from ...storage.part import StoredPart
from ...storage.rows import Rows, index_dtype
from ...storage.store import Store
from ...tasks.exports.by_type import save_pyg_graph
from ...tasks.exports.files import Writer
from ...tasks.tables import Table
from ..run import Run
from .driver import Layout
from .edge_order import by_local_id
from .part_columns import (
    WIDENED,
    beyond_int64,
    edge_counts,
    global_node_table,
    input_edge_ids,
    is_homogeneous,
    owners_of,
)

GRAPH_FILE, NODE_FEATURES_FILE, EDGE_FEATURES_FILE = "graph.pt", "node_feats.pt", "edge_feats.pt"
HELD_OUT_FILE = "held_out.pt"
MAX_STEP_BYTES = 230  # of a file's name, with room for the suffix that it has while it is written


def plan_pyg(store: Store, _options: object) -> Layout:
    typed = not is_homogeneous(store)
    totals = store.node_schema.counts.sum(axis=0).tolist()
    files = [GRAPH_FILE, NODE_FEATURES_FILE, EDGE_FEATURES_FILE, *[HELD_OUT_FILE] * bool(store.manifest.splits)]
    part_files = [f"part_{number}/{name}" for number in range(store.num_parts) for name in files]
    map_files, id_tables = _map_files(store), _id_tables(store)
    return Layout(
        names=[*map_files, *part_files, *id_tables],
        writers=lambda run: id_tables | _torch_writers(run, store, map_files),
        config_name="META.json",
        config={
            "num_parts": store.num_parts,
            "node_types": store.node_types if typed else None,
            "edge_types": _triples(store) if typed else None,
            "node_offset": [0, *accumulate(totals[:-1])] if typed else None,
            "is_hetero": typed,
            "is_sorted": True,
        },
    )


def _triples(store: Store) -> list[tuple[str, str, str]]:
    return [split_edge_type(store.location, name) for name in store.edge_types]


def _map_files(store: Store) -> list[str]:
    """The file of owners for each node type, and then for each edge type."""
    if is_homogeneous(store):
        return ["node_map.pt", "edge_map.pt"]
    paths = [f"node_map/{name}.pt" for name in store.node_types]
    paths += [f"edge_map/{'__'.join(triple)}.pt" for triple in _triples(store)]
    uses = Counter(paths)
    for name, path in zip([*store.node_types, *store.edge_types], paths, strict=True):
        odd = any(step in ("", ".", "..") or len(step.encode()) > MAX_STEP_BYTES for step in path.split("/"))
        if odd or uses[path] > 1 or "\0" in path:
            raise InputError(
                f"PyG would look for the type {name!r} at {path!r}, which is not a file of its own within the export. "
                "Rename the type in the input, or train through halocut.pyg.stores, which needs no export."
            )
    return paths


def _id_tables(store: Store) -> dict[str, Writer]:
    """For the node types whose original IDs are not their input IDs."""
    types = [n for n, entry in enumerate(store.manifest.node_types) if entry.original_ids != SAME_AS_INPUT]
    return {
        f"part_{part.number}/original_ids-{n}.parquet": partial(
            write_table, columns={"input_id": part.input_node_ids(n), "original_id": part.original_node_ids(n)}
        )
        for part in map(store.part, range(store.num_parts))
        for n in types
    }


def _torch_writers(run: Run, store: Store, map_files: Sequence[str]) -> dict[str, Writer]:
    parts = [store.part(number) for number in range(store.num_parts)]
    by_type = (part.input_node_ids(type_id) for part in parts for type_id in range(len(store.node_types)))
    input_ids = run.table(Rows.join(*by_type).astype(index_dtype(store.num_nodes)))
    widen, triples, contents = _Widener([]), _triples(store), {}
    for part in parts:
        contents[f"part_{part.number}/{NODE_FEATURES_FILE}"] = _node_features(part, widen)
        contents[f"part_{part.number}/{EDGE_FEATURES_FILE}"] = _edge_features(part, triples, widen)
        contents[f"part_{part.number}/{HELD_OUT_FILE}"] = _held_out(part, input_ids, widen)
    widen.check(run)
    node_owners = [owners_of(store, store.global_node_ids(name)) for name in store.node_types]
    contents.update(zip(map_files, [*node_owners, *_edge_owners(run, parts)], strict=True))
    writers: dict[str, Writer] = {name: partial(save_torch, value=content) for name, content in contents.items()}
    return writers | _graph_writers(run, parts, input_ids)


@dataclass(frozen=True)
class _Widener:
    """Gives features a dtype that can be saved, and remembers them to check that their values fit it."""

    seen: list[tuple[str, Rows]]

    def __call__(self, features: Mapping[str, Rows]) -> dict[str, Rows]:
        self.seen.extend(features.items())
        return {name: rows.astype(WIDENED.get(rows.dtype.name, rows.dtype)) for name, rows in features.items()}

    def check(self, run: Run) -> None:
        for name, value in beyond_int64(run, self.seen):
            raise InputError(
                f"The feature {name!r} holds {value}, and PyG's files have no type wider than int64. "
                "Store it as int64 in the input, or export --to parquet."
            )


def _by_type(store: Store, names: Sequence[Any], contents: Sequence[Any]) -> Any:
    """A type whose content is None is left out, since PyG fails on features without rows."""
    if is_homogeneous(store):
        return contents[0]
    return {name: content for name, content in zip(names, contents, strict=True) if content is not None}


def _node_features(part: StoredPart, widen: _Widener) -> Any:
    store, contents = part.graph, []
    for entry in store.manifest.node_types:
        ids = part.input_node_ids(entry.name)
        features = widen({each.name: part.node_feature(entry.name, each.name) for each in entry.features})
        contents.append({"global_id": ids, "feats": features} if len(ids) else None)
    return _by_type(store, store.node_types, contents)


def _edge_features(part: StoredPart, triples: Sequence[Any], widen: _Widener) -> Any:
    store, contents = part.graph, []
    for entry in store.manifest.edge_types:
        content: dict[str, Any] | None = None
        if entry.features and entry.counts[part.number]:
            features = widen({each.name: part.edge_feature(entry.name, each.name) for each in entry.features})
            content = {"global_id": part.input_edge_ids(entry.name), "feats": features}
            if store.manifest.sort_edges_by in features:
                content["edge_time"] = features[store.manifest.sort_edges_by]
        contents.append(content)
    return _by_type(store, triples, contents)


def _held_out(part: StoredPart, input_ids: Table, widen: _Widener) -> dict[str, Any]:
    store, splits = part.graph, {}
    for split in store.manifest.splits:
        contents = [
            {
                "row": edges.sources.map(input_ids.take, np.int64),
                "col": edges.destinations.map(input_ids.take, np.int64),
                "edge_id": edges.original_ids,
                "feats": widen(edges.features),
            }
            for edges in (part.held_out(split.name, name) for name in store.edge_types)
        ]
        splits[split.name] = _by_type(store, _triples(store), contents)
    return splits


def _edge_ends(run: Run, parts: Sequence[StoredPart], input_ids: Table) -> list[list[Rows]]:
    """Each part's sources and destinations as input IDs, with its owned edges first and by type."""
    columns = []
    for part in parts:
        global_ids, dtype = global_node_table(run, part), input_ids.rows.dtype
        ends = part.indices, columns_of_slots(part.indptr, part.num_edges)
        columns.append([rows.map(global_ids.take, dtype).map(input_ids.take, dtype) for rows in ends])
    # A paged table is read once per batch, and the batches of this stage are larger than a writer's.
    return by_local_id(run, parts, columns) if len(parts[0].graph.edge_types) > 1 or not input_ids.fits else columns


def _graph_writers(run: Run, parts: Sequence[StoredPart], input_ids: Table) -> dict[str, Writer]:
    store, writers = parts[0].graph, dict[str, Writer]()
    totals, keys = store.node_schema.counts.sum(axis=0).tolist(), [None] if is_homogeneous(store) else _triples(store)
    ends = ((totals[entry.source_type], totals[entry.destination_type]) for entry in store.manifest.edge_types)
    save = partial(save_pyg_graph, sizes=dict(zip(keys, ends, strict=True)))
    for part, (row, col) in zip(parts, _edge_ends(run, parts, input_ids), strict=True):
        columns = {"edge_id": input_edge_ids(part), "row": row.astype(np.int64), "col": col.astype(np.int64)}
        writers[f"part_{part.number}/{GRAPH_FILE}"] = partial(save, counts=edge_counts(part), columns=columns)
    return writers


def _edge_owners(run: Run, parts: Sequence[StoredPart]) -> list[Rows]:
    """The owner of each edge by input ID, for each type. All types share one sort, each with its own range of keys."""
    from ..sorting import sort_rows  # which loads numba

    store = parts[0].graph
    if not store.edge_types:
        return []
    firsts = [0, *accumulate(sum(entry.counts) for entry in store.manifest.edge_types)]
    shifts = np.array(firsts[:-1])
    keys = Rows.join(*(added(input_edge_ids(part), repeated(shifts, edge_counts(part))) for part in parts))
    owners = Rows.join(*(Rows.full(part.num_owned_edges, part.number, np.int32) for part in parts))
    (ordered,) = sort_rows(run, keys, [owners])
    return [ordered.cut(*span).astype(np.int64) for span in pairwise(firsts)]
