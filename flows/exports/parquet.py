"""A store as Parquet files, one folder per part, for trainers that read neither Zarr nor DGL's formats."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ...storage.exports.parquet_table import write_table
from ...storage.exports.streams import columns_of_slots, shifted
from ...storage.manifest import TypeEntry
from ...storage.part import StoredPart
from ...storage.rows import Rows, index_dtype
from ...storage.store import Store
from ...tasks.exports.by_type import write_table_range
from ...tasks.exports.files import Writer
from ..run import Run
from .driver import Layout
from .edge_order import by_local_id
from .part_columns import edge_counts, global_node_table, original_edge_ids, owners_of

FORMAT_VERSION = 1
HALO_FILE, HALO_EDGES_FILE = "halo.parquet", "halo-edges.parquet"
END_COLUMNS = ("source", "destination", "local_source", "local_destination")
OWN_COLUMNS = frozenset(["global_id", "local_id", "original_id", "is_reverse", *END_COLUMNS])
Columns = dict[str, Rows]


def plan_parquet(store: Store, _options: object) -> Layout:
    config = _config(store)
    described = [*config["node_types"], *config["edge_types"], *(e for each in config["splits"].values() for e in each)]
    files = [*(each["file"] for each in described), HALO_FILE, *[HALO_EDGES_FILE] * _has_halo_edges(store)]
    return Layout(
        names=[f"{folder}/{name}" for folder in config["parts"] for name in files],
        writers=partial(_writers, store=store),
        config_name="shards.json",
        config=config,
    )


def _folder(part: int) -> str:
    return f"part-{part:05}"


def _file(kind: str, type_id: int, split: int | None = None) -> str:
    """Paths hold numbers, never users' names."""
    return f"{kind}s-{type_id}.parquet" if split is None else f"split-{split}-{kind}s-{type_id}.parquet"


def _has_halo_edges(store: Store) -> bool:
    return any(part.halo_edges for part in store.manifest.parts)


def _column_names(entry: TypeEntry) -> dict[str, str]:
    """Each feature's column has its name, unless one of ours has that."""
    names = {feature.name: feature.name for feature in entry.features}
    for name in sorted(OWN_COLUMNS & set(names)):
        while names[name] in names:
            names[name] = f"feature_{names[name]}"
    return names


def _config(store: Store) -> dict[str, Any]:
    def describe(entry: TypeEntry, file: str) -> dict[str, Any]:
        columns = _column_names(entry)
        features = {
            f.name: {"column": columns[f.name], "dtype": f.dtype, "row_shape": f.row_shape, "categories": f.categories}
            for f in entry.features
        }
        return {"name": entry.name, "file": file, "counts": entry.counts, "features": features}

    manifest, edge_type_id = store.manifest, store.edge_schema.id_of
    return {
        "format": "halocut-parquet",
        "version": FORMAT_VERSION,
        "graph_name": manifest.graph_name,
        "numbering": manifest.numbering,
        "parts": [_folder(number) for number in range(store.num_parts)],
        "node_types": [describe(entry, _file("node", n)) for n, entry in enumerate(manifest.node_types)],
        "edge_types": [describe(entry, _file("edge", n)) for n, entry in enumerate(manifest.edge_types)],
        "node_map": {name: ranges.tolist() for name, ranges in store.node_map.items()},
        "edge_map": {name: ranges.tolist() for name, ranges in store.edge_map.items()},
        "splits": {
            split.name: [describe(entry, _file("edge", edge_type_id(entry.name), n)) for entry in split.edge_types]
            for n, split in enumerate(manifest.splits)
        },
    }


def _writers(run: Run, store: Store) -> dict[str, Writer]:
    parts = [store.part(number) for number in range(store.num_parts)]
    ends = [_ends_by_slot(run, part) for part in parts]
    if len(store.edge_types) > 1:
        ends = by_local_id(run, parts, ends)
    writers: dict[str, Writer] = {}
    for part, its_ends in zip(parts, ends, strict=True):
        named = {name: rows.astype(np.int64) for name, rows in zip(END_COLUMNS, its_ends, strict=True)}
        tables = (*_node_tables(part), _halo_edge_table(part, named), *_held_out_tables(part))
        files: dict[str, Writer] = {name: partial(write_table, columns=columns) for name, columns in tables}
        writers |= {f"{_folder(part.number)}/{name}": w for name, w in (*files.items(), *_edge_writers(part, named))}
    return writers


def _ends_by_slot(run: Run, part: StoredPart) -> list[Rows]:
    """`END_COLUMNS`, in the narrowest dtypes since they may pass through scratch."""
    table, narrow = global_node_table(run, part), index_dtype(part.num_nodes)
    sources, destinations = part.indices, columns_of_slots(part.indptr, part.num_edges)
    # An owned edge's destination is owned, so its global ID needs no table.
    owned, halo = destinations.cut(0, part.num_owned_edges), destinations.cut(part.num_owned_edges, part.num_edges)
    global_destinations = Rows.join(shifted(owned, part.first_node), halo.map(table.take, np.int64))
    global_ends = sources.map(table.take, table.rows.dtype), global_destinations.astype(table.rows.dtype)
    return [*global_ends, sources.astype(narrow), destinations.astype(narrow)]


def _feature_columns(entry: TypeEntry, features: Mapping[str, Rows]) -> Columns:
    return {column: features[name] for name, column in _column_names(entry).items()}


def _node_tables(part: StoredPart) -> Iterator[tuple[str, Columns]]:
    store = part.graph
    for type_id, entry in enumerate(store.manifest.node_types):
        global_ids = Rows.arange(*store.node_map[entry.name][part.number].tolist())
        ids = {"global_id": global_ids, "local_id": shifted(global_ids, -part.first_node)}
        ids["original_id"] = part.original_node_ids(type_id)
        features = {feature.name: part.node_feature(type_id, feature.name) for feature in entry.features}
        yield _file("node", type_id), ids | _feature_columns(entry, features)
    halo, layers = part.halo_node_ids, enumerate(part.entry.halo_layers, 1)
    columns = {
        "global_id": halo,
        "local_id": Rows.arange(part.num_owned_nodes, part.num_nodes),
        "type": part.node_types.cut(part.num_owned_nodes, part.num_nodes).astype(np.int32),
        "owner": owners_of(store, halo).astype(np.int32),
        "layer": Rows.join(*(Rows.full(count, layer, np.int32) for layer, count in layers)),
    }
    yield HALO_FILE, columns


def _edge_writers(part: StoredPart, ends: Columns) -> Iterator[tuple[str, Writer]]:
    manifest, global_ids = part.graph.manifest, Rows.arange(part.first_edge, part.first_edge + part.num_owned_edges)
    shared = {"global_id": global_ids, **ends, "original_id": original_edge_ids(part)}
    for type_id, (start, stop) in enumerate(pairwise([0, *accumulate(edge_counts(part).tolist())])):
        entry = manifest.edge_types[type_id]
        own = {"is_reverse": part.edge_is_reverse(type_id)} if manifest.undirected else {}
        own |= _feature_columns(entry, {each.name: part.edge_feature(type_id, each.name) for each in entry.features})
        yield _file("edge", type_id), partial(write_table_range, shared=shared, start=start, stop=stop, own=own)


def _halo_edge_table(part: StoredPart, ends: Columns) -> tuple[str, Columns]:
    every = {"global_id": part.edge_ids, **ends, "type": part.edge_types.astype(np.int32)}
    return HALO_EDGES_FILE, {name: rows.cut(part.num_owned_edges, part.num_edges) for name, rows in every.items()}


def _held_out_tables(part: StoredPart) -> Iterator[tuple[str, Columns]]:
    for number, split in enumerate(part.graph.manifest.splits):
        for entry in split.edge_types:
            edges = part.held_out(split.name, entry.name)
            ids = {"source": edges.sources, "destination": edges.destinations, "original_id": edges.original_ids}
            file = _file("edge", part.graph.edge_schema.id_of(entry.name), number)
            yield file, ids | _feature_columns(entry, edges.features)
