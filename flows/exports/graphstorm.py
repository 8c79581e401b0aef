"""The files with which GraphStorm puts its results back into the input's order and IDs."""

from functools import partial
from typing import Any

from ...storage.errors import InputError
from ...storage.exports.id_table import write_id_table
from ...storage.exports.torch_archive import save_torch
from ...storage.manifest import SAME_AS_INPUT
from ...storage.rows import Rows
from ...storage.store import Store
from ...tasks.exports.files import Writer
from .dgl_graphs import is_homogeneous

MAPPING_FILES = ("node_mapping.pt", "edge_mapping.pt")


def id_mappings(store: Store) -> tuple[Any, Any]:
    """The input ID of each per-type ID, for nodes and for edges: bare `Rows` if homogeneous, or else a dict."""
    parts = [store.part(number) for number in range(store.num_parts)]
    nodes = {name: Rows.join(*(part.input_node_ids(name) for part in parts)) for name in store.node_types}
    edges = {tuple(name.split(":")): Rows.join(*(p.input_edge_ids(name) for p in parts)) for name in store.edge_types}
    return (nodes.popitem()[1], edges.popitem()[1]) if is_homogeneous(store) else (nodes, edges)


def mapping_writers(store: Store) -> dict[str, Writer]:
    mappings = zip(MAPPING_FILES, id_mappings(store), strict=True)
    writers: dict[str, Writer] = {name: partial(save_torch, value=mapping) for name, mapping in mappings}
    if all(entry.original_ids == SAME_AS_INPUT for entry in store.manifest.node_types):
        return writers
    for name in {"", ".", ".."} & set(store.node_types):
        raise InputError(f"The node type {name!r} cannot name a folder. Rename it in the input, or add --no-mappings.")
    for part in map(store.part, range(store.num_parts)):
        for name in store.node_types:
            table = partial(write_id_table, raw=part.original_node_ids(name), input_ids=part.input_node_ids(name))
            writers[f"raw_id_mappings/{name}/part-{part.number:05}.parquet"] = table
    return writers
