"""A store as the folder that DistDGL loads: a config, and each part's graph, features and original IDs."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ...storage.exports.dgl_binary import write_tensors
from ...storage.layout import TRAINER_FEATURE
from ...storage.manifest import FeatureEntry
from ...storage.part import StoredPart
from ...storage.rows import Rows
from ...storage.store import Store
from ...tasks.exports.by_type import write_tensor_per_type
from ...tasks.exports.files import Writer
from ..run import Run
from . import dgl_options as files
from . import dgl_rules as rules
from .dgl_graphs import graph_writers, graphbolt_writer, local_edges
from .dgl_options import DglChoices, DglOptions, listed, parse_forms
from .driver import Layout
from .graphstorm import MAPPING_FILES, id_tables, mapping_writers
from .part_columns import beyond_int64, edge_counts, original_edge_ids

log = logging.getLogger(__name__)
_CONFIG_KEYS = {
    files.NODE_FEATURES_FILE: "node_feats",
    files.EDGE_FEATURES_FILE: "edge_feats",
    files.GRAPH_FILE: "part_graph",
    files.GRAPHBOLT_FILE: "part_graph_graphbolt",
}
Tensors = dict[str, Rows]


def plan_dgl(store: Store, options: DglOptions, graphbolt: bool = False) -> Layout:
    # GraphStorm accepts fewer graph names than DGL does.
    own_name = re.sub(r"[^\w-]", "_", store.manifest.graph_name, flags=re.ASCII)[:100] or "graph"
    name = own_name if options.graph_name is None else options.graph_name
    choices = DglChoices(
        graph_name=name,
        config_name=f"{name}.json",
        graph_files=(files.GRAPHBOLT_FILE if graphbolt else files.GRAPH_FILE,),
        forms=parse_forms(options.graph_formats, graphbolt),
        skip_features=tuple(listed(options.skip_features)),
        escape_names=options.escape_names,
        store_inner_node=options.store_inner_node,
        store_inner_edge=options.store_inner_edge,
        original_node_ids=True,
        original_edge_ids=True,
        mappings=options.mappings,
    )
    return lay_out(store, choices)


def part_paths(parts: Sequence[int], names: Sequence[str]) -> list[str]:
    return [f"part{number}/{name}" for name in names for number in parts]


def rival_paths(parts: int) -> list[str]:
    """Files that DGL or GraphStorm read because they exist, whether or not the config lists them."""
    names = [files.GRAPH_FILE, files.GRAPHBOLT_FILE, files.ORIGINAL_NODES_FILE, files.ORIGINAL_EDGES_FILE]
    return [*part_paths(range(parts), names), *MAPPING_FILES]


def lay_out(store: Store, choices: DglChoices) -> Layout:
    if choices.escape_names:
        store = rules.with_escaped_names(store)
    rules.check_graph_name(choices.graph_name)
    rules.check_type_names(store.node_types, store.edge_types)
    rules.check_structure(store, choices)
    features = rules.served_features(store, choices.skip_features)
    for split in store.manifest.splits:
        log.warning("The held-out split %r is not exported, since DistDGL's files have no place for it.", split.name)
    tables = id_tables(store) if choices.mappings else {}
    return Layout(
        names=[*MAPPING_FILES * choices.mappings, *tables, *part_paths(range(store.num_parts), choices.part_files)],
        writers=lambda run: tables | _writers(run, store, choices, *features),
        config_name=choices.config_name,
        config=_config(store, choices),
        rivals=rival_paths(store.num_parts),
    )


def _config(store: Store, choices: DglChoices) -> dict[str, Any]:
    config = {
        "graph_name": choices.graph_name,
        "num_nodes": store.num_nodes,
        "num_edges": store.num_edges,
        "part_method": choices.part_method or store.manifest.method,
        "num_parts": store.num_parts,
        "halo_hops": store.manifest.halo_hops,
        "node_map": {name: ranges.tolist() for name, ranges in store.node_map.items()},
        "edge_map": {name: ranges.tolist() for name, ranges in store.edge_map.items()},
        "ntypes": {name: number for number, name in enumerate(store.node_types)},
        "etypes": {name: number for number, name in enumerate(store.edge_types)},
    }
    for number in range(store.num_parts):
        paths = {key: f"part{number}/{name}" for name, key in _CONFIG_KEYS.items() if name in choices.part_files}
        config[f"part-{number}"] = paths
    if files.GRAPHBOLT_FILE in choices.graph_files:
        config |= {"node_map_dtype": "int64", "edge_map_dtype": "int64"}
    return config


def _writers(
    run: Run,
    store: Store,
    choices: DglChoices,
    node_features: Sequence[Sequence[FeatureEntry]],
    edge_features: Sequence[Sequence[FeatureEntry]],
) -> dict[str, Writer]:
    parts = [store.part(number) for number in range(store.num_parts)]
    tensors = {
        files.NODE_FEATURES_FILE: [_features(p.node_feature, store.node_types, node_features) for p in parts],
        files.EDGE_FEATURES_FILE: [_features(p.edge_feature, store.edge_types, edge_features) for p in parts],
    }
    if choices.original_node_ids:
        tensors[files.ORIGINAL_NODES_FILE] = [_original_node_ids(part) for part in parts]
    for key, value in beyond_int64(run, (item for each in chain(*tensors.values()) for item in each.items())):
        fault = f"it has no uint64, and {value} does not fit int64. Store the feature as int64 in the input"
        raise rules.refuse_feature(key, fault)
    edges = local_edges(run, parts, choices)
    if choices.edge_trainers:
        for part, each, features in zip(parts, edges, tensors[files.EDGE_FEATURES_FILE], strict=True):
            assert each.destinations is not None
            features |= _edge_trainers(part, each.destinations)
    writers: dict[str, Sequence[Writer]] = {
        name: [partial(write_tensors, tensors=_served(each)) for each in by_part] for name, by_part in tensors.items()
    }
    if choices.original_edge_ids:
        write = partial(write_tensor_per_type, names=store.edge_types)
        by_part = [partial(write, counts=edge_counts(part), rows=original_edge_ids(part)) for part in parts]
        writers[files.ORIGINAL_EDGES_FILE] = by_part
    if files.GRAPH_FILE in choices.graph_files:
        writers[files.GRAPH_FILE] = graph_writers(run, parts, edges, choices)
    if files.GRAPHBOLT_FILE in choices.graph_files:
        writers[files.GRAPHBOLT_FILE] = [graphbolt_writer(*each, choices) for each in zip(parts, edges, strict=True)]
    ordered = [writer for name in choices.part_files for writer in writers[name]]
    mappings = mapping_writers(run, parts) if choices.mappings else {}
    return mappings | dict(zip(part_paths(range(len(parts)), choices.part_files), ordered, strict=True))


def _features(
    read: Callable[[str, str], Rows], types: Sequence[str], features: Sequence[Sequence[FeatureEntry]]
) -> Tensors:
    return {f"{name}/{f.name}": read(name, f.name) for name, kept in zip(types, features, strict=True) for f in kept}


def _served(tensors: Mapping[str, Rows]) -> Tensors:
    return {key: rows.astype(rules.SERVED_AS.get(rows.dtype.name, rows.dtype)) for key, rows in tensors.items()}


def _original_node_ids(part: StoredPart) -> Tensors:
    """A tensor cannot hold text or all of uint64, so input IDs stand in for those."""
    originals = {name: part.original_node_ids(name) for name in part.graph.node_types}
    return {name: ids if ids.dtype == np.int64 else part.input_node_ids(name) for name, ids in originals.items()}


def _edge_trainers(part: StoredPart, destinations: Rows) -> Tensors:
    """Each edge's destination's trainer. A type that some part lacks can have no features."""
    store, features = part.graph, {}
    trainers = Rows.join(*(part.node_feature(name, TRAINER_FEATURE) for name in store.node_types))
    for entry in store.manifest.edge_types:
        if all(entry.counts):
            start, stop = (store.edge_map[entry.name][part.number] - part.first_edge).tolist()
            features[f"{entry.name}/{TRAINER_FEATURE}"] = destinations.cut(start, stop).map(trainers.take, np.int64)
    return features
