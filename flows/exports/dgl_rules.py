"""What DistDGL would crash on or misread. Its loader checks none of this, so an export refuses it."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ...storage.errors import InputError, unknown_name
from ...storage.inputs.model import split_edge_type
from ...storage.manifest import FeatureEntry, TypeEntry
from ...storage.ranges import Types
from ...storage.store import Store
from .dgl_options import GRAPH_FILE, DglChoices
from .part_columns import WIDENED

Entry = TypeVar("Entry", bound=TypeEntry)
log = logging.getLogger(__name__)
SERVED_AS = {"bool": "uint8", **WIDENED}
# Servers keep each array in shared memory, under a file name of up to 255 bytes that has ours within it.
MAX_NAME_BYTES = 230


def with_escaped_names(store: Store) -> Store:
    """The same arrays under names that ``urllib.parse.unquote`` turns back into the store's."""

    def escaped(name: str) -> str:
        return name.translate({ord(character): f"%{ord(character):02X}" for character in "%/~:"})

    def renamed(entry: Entry, *steps: str) -> Entry:
        features = tuple(replace(feature, name=escaped(feature.name)) for feature in entry.features)
        return replace(entry, name=":".join(map(escaped, steps)), features=features)

    nodes = tuple(renamed(entry, entry.name) for entry in store.manifest.node_types)
    edges = tuple(renamed(entry, *split_edge_type(store.location, entry.name)) for entry in store.manifest.edge_types)
    return Store(store.location, replace(store.manifest, node_types=nodes, edge_types=edges))


def check_graph_name(name: str) -> None:
    if not isinstance(name, str) or not name or "/" in name or "\0" in name or len(name.encode()) > MAX_NAME_BYTES - 40:
        raise InputError(
            f"DistDGL cannot use the graph name {name!r}: it names shared memory, so it must be short, "
            "not empty, and without '/'. Give another graph name."
        )


def check_type_names(node_types: Sequence[str], edge_types: Sequence[str]) -> None:
    if not edge_types:
        raise InputError("DistDGL cannot load a graph without an edge type. Partition an input that has edges.")
    relations = [split_edge_type("The graph", name)[1] for name in edge_types]
    for kind, names, reserved in (("node type", node_types, "_N"), ("relation", relations, "_E")):
        for name in names:
            if separators := sorted(set(name) & set("/~:")):
                raise InputError(
                    f"DistDGL cannot use the {kind} {name!r}, since it splits names at {separators[0]!r}. "
                    "Add --escape-names, or rename it in the input."
                )
        if reserved in names and len(names) > 1:
            raise InputError(
                f"DistDGL takes the {kind} {reserved!r} to mean all of them, and this graph has {len(names)}. "
                "Give it a name in the input, and partition again."
            )


def check_structure(store: Store, choices: DglChoices) -> None:
    for number, entry in enumerate(store.manifest.parts):
        remedy = "Partition again with fewer parts, or with --balance nodes,edges"
        if not store.node_schema.counts[number].any():
            raise InputError(f"Part {number} has no nodes, and a DistDGL server cannot start on it. {remedy}.")
        if GRAPH_FILE in choices.graph_files and not store.edge_schema.counts[number].any() and not entry.halo_edges:
            raise InputError(
                f"Part {number} has no edges, and a DistDGL server cannot start on such a graph.dgl. "
                f"{remedy}, or write GraphBolt's format."
            )


def served_features(store: Store, skipped: Iterable[str]) -> tuple[list[list[FeatureEntry]], ...]:
    """The features to export: for each node type, and for each edge type."""
    schemas: tuple[Types[TypeEntry], ...] = (store.node_schema, store.edge_schema)
    every = [(entry, feature) for schema in schemas for entry in schema.entries for feature in entry.features]
    known = dict.fromkeys(name for entry, f in every for name in (f.name, f"{entry.name}/{f.name}"))
    skipped = set(skipped)
    for name in sorted(skipped - set(known)):
        raise unknown_name("feature", name, known)
    return tuple([_features_of(schema.kind, entry, skipped) for entry in schema.entries] for schema in schemas)


def _features_of(kind: str, entry: TypeEntry, skipped: set[str]) -> list[FeatureEntry]:
    kept = []
    for feature in entry.features:
        key = f"{entry.name}/{feature.name}"
        if key in skipped or feature.name in skipped:
            continue
        if not sum(entry.counts) * math.prod(feature.row_shape):
            log.warning("The feature %r holds no values, which DistDGL cannot serve. It is left out.", key)
        elif fault := _fault(kind, entry, feature):
            raise refuse_feature(key, fault)
        else:
            kept.append(feature)
    return kept


def _fault(kind: str, entry: TypeEntry, feature: FeatureEntry) -> str | None:
    """Why DistDGL cannot serve a feature, and the remedy."""
    if separators := sorted(set(feature.name) & set("/~")):
        return f"it splits names at {separators[0]!r}. Add --escape-names, rename the feature in the input"
    if len(f"{entry.name}{feature.name}".encode()) > MAX_NAME_BYTES:
        return f"its name and its type's may have {MAX_NAME_BYTES} bytes together. Shorten them in the input"
    if np.dtype(feature.dtype).kind == "c":
        return f"it has no {feature.dtype}. Store the real and imaginary parts as floats in the input"
    if 0 in entry.counts:
        remedy = "--balance types" if kind == "node" else "an assignment that gives each part one of their destinations"
        return (
            f"part {entry.counts.index(0)} owns no {kind} of that type, and a server fails on a feature without "
            f"rows. Partition again with fewer parts or with {remedy}"
        )
    return None


def refuse_feature(key: str, fault: str) -> InputError:
    return InputError(f"DistDGL cannot serve the feature {key!r}: {fault}, or leave it out with --skip-features.")
