"""The raw folders of the Open Graph Benchmark: CSV or binary, with or without types."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..errors import InputError
from ..location import Location
from ..schema import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE, DenseGraph, EdgeSet, Feature, NodeSet, fingerprint
from .assembled import ArraySource, check_graph, refuse_options, source_facts
from .dense import dense_source
from .first_lines import FirstLines
from .model import DenseEdges, DenseNodes, DenseSource, FeatureInput, Source, check_names, split_edge_type
from .npz import Member, first_values, members_of
from .options import InputOptions
from .selection import Selection, select_feature, select_index
from .sniffing import Hints, open_text
from .summary import facts_of, listing
from .tabular import Tabular

FORMAT = "an OGB raw folder"
MASKS = {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}
_MARKS = ("num-node-list", "num-node-dict", "data.npz", "edge_index_dict.npz")
_CSV = re.compile(r"\.csv(\.gz)?$", re.IGNORECASE)
_FEATURE = re.compile(r"(?:(node|edge)[-_]|(?=species$))(?!index)(.+?)(?:_dict)?")
_JOINT = "___"  # between the three names of an edge type


@dataclass(frozen=True)
class Mask:
    node_type: int
    name: str
    ids: Selection


@dataclass(frozen=True, kw_only=True)
class OgbSource(Source):
    graph: DenseSource | ArraySource
    masks: tuple[Mask, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Folder:
    location: Location
    options: InputOptions

    @cached_property
    def files(self) -> dict[str, str]:
        """Each name in the folder, by what it is without .csv or .csv.gz."""
        return {_CSV.sub("", name): name for name in self.location.names()}

    def __getitem__(self, name: str) -> Location:
        if name not in self.files:
            raise InputError(f"{self.location} has no {name!r}, which {FORMAT} needs there. Copy the whole data set.")
        return self.location / self.files[name]

    def inside(self, *names: str) -> "_Folder | None":
        """Type names are looked up in the listing, and never made into paths."""
        if names[0] not in self.files or not self[names[0]].is_folder():
            return None
        folder = _Folder(self[names[0]], self.options)
        return folder.inside(*names[1:]) if names[1:] else folder

    def cells(self, name: str) -> list[list[str]]:
        return list(csv.reader((line.text for line in FirstLines.of(self[name])), skipinitialspace=True))

    def table(self, name: str) -> Tabular:
        return open_text(self[name], replace(self.options, header="no"), Hints(numeric=True))

    def count(self, name: str) -> int:
        return _only_count(self[name], [cell for row in self.cells(name) for cell in row])

    def features(self, item: str) -> tuple[FeatureInput, ...]:
        """As OGB's own loader has them: int64 or float32, with NaN where a float is missing."""
        features = []
        for file, name in _feature_names(self.files, item).items():
            if _CSV.search(self.files[file]):
                table = self.table(file)
                parts, fill = [(table, table.filled_columns)], self.options.fill_missing
                values = select_feature(name, parts, fill)
                if values.dtype.kind == "f":
                    dtype = self.options.float_dtype or "float32"
                    values = select_feature(name, parts, math.nan if fill is None else fill, dtype)
                features.append(FeatureInput(name, values))
        return tuple(features)

    def edges(self, name: str, counts: Mapping[str, int]) -> DenseEdges:
        table, ends = self.table("edge"), _ends(self.location, name, counts)
        if len(table.filled_columns) != 2 and not table.is_empty:
            raise InputError(f"{table.label} has {len(table.types)} columns. Write two IDs and a comma in each line.")
        sources, destinations = (
            _ids(f"{role} node ID", table, column, end, counts)
            for column, (role, end) in enumerate(zip(("source", "destination"), ends, strict=True))
        )
        source, destination = map(list(counts).index, ends)
        count = self.count("num-edge-list")
        return DenseEdges(name, source, destination, count, sources, destinations, self.features("edge"))


def _feature_names(files: Iterable[str], item: str) -> dict[str, str]:
    """node-feat is the node feature 'feat', and edge_year the edge feature 'year'."""
    matches = filter(None, map(_FEATURE.fullmatch, files))
    return {match[0]: match[2] for match in matches if (match[1] or "node") == item}


def _only_count(origin: object, values: Sequence[object]) -> int:
    if len(values) > 1:
        raise InputError(f"{origin} lists several graphs, and halocut cuts one. Give a node or link data set.")
    if not values or not re.fullmatch(r"[0-9]{1,18}", str(values[0])):
        raise InputError(f"{origin} holds {values!r:.60}. It must hold a count of 0 or more.")
    return int(str(values[0]))


def _ends(origin: object, name: str, counts: Mapping[str, int]) -> tuple[str, ...]:
    ends = split_edge_type(origin, name)[::2]
    for end in ends:
        if end not in counts:
            raise InputError(f"{origin}: the edge type {name!r} refers to {end!r} nodes, which have no count. Add it.")
    return ends


def _ids(what: str, table: Tabular, column: int, node_type: str, counts: Mapping[str, int]) -> Selection:
    remedy = f"Correct the ID, or the count of {counts[node_type]:,} {node_type!r} nodes."
    return select_index(what, [(table, (column,))], counts[node_type], remedy)


def _csv_graph(raw: _Folder, name: str) -> tuple[DenseSource, dict[str, int]]:
    if "num-node-list" in raw.files:
        counts = {DEFAULT_NODE_TYPE: raw.count("num-node-list")}
        nodes = [DenseNodes(DEFAULT_NODE_TYPE, counts[DEFAULT_NODE_TYPE], raw.features("node"))]
        edges = [raw.edges(DEFAULT_EDGE_TYPE, counts)]
    else:
        names, *rows = raw.cells("num-node-dict") or [[]]
        check_names(raw["num-node-dict"], "node type", names)
        counts = {n: _only_count(raw["num-node-dict"], [r[i] for r in rows if r[i:]]) for i, n in enumerate(names)}
        nodes, edges = [], []
        for node_type, count in counts.items():
            folders = filter(None, (raw.inside(kind, node_type) for kind in ("node-feat", "node-label")))
            nodes.append(DenseNodes(node_type, count, tuple(f for each in folders for f in each.features("node"))))
        relations = _Folder(raw.location / "relations", raw.options)
        for triple in raw.cells("triplet-type-list"):
            edges.append(_Folder(relations[_JOINT.join(triple)], raw.options).edges(":".join(triple), counts))
        check_names(raw["triplet-type-list"], "edge type", (each.name for each in edges))
    for group in (nodes, edges):
        for members in group:
            check_names(raw.location, f"{members.name!r} feature", (each.name for each in members.features))
    return dense_source(name, FORMAT, raw.location, nodes, edges), counts


def _binary_arrays(raw: _Folder) -> dict[str, dict[str, Member]]:
    """By what they hold, such as edge_index or node_feat, and then by type."""
    archives = {name.removesuffix(".npz"): members_of(raw[name]) for name in raw.files if name.endswith(".npz")}
    if "data" not in archives:
        return {
            name.removesuffix("_dict"): {key.replace(_JOINT, ":"): each for key, each in members.items()}
            for name, members in archives.items()
        }
    return {
        name.removesuffix("_list"): {DEFAULT_EDGE_TYPE if "edge" in name[:8] else DEFAULT_NODE_TYPE: member}
        for name, member in (archives["data"] | archives.get("node-label", {})).items()
    }


def _binary_graph(raw: _Folder, name: str) -> tuple[ArraySource, dict[str, int]]:
    arrays = _binary_arrays(raw)
    for needed in {"num_nodes", "edge_index"} - arrays.keys():
        raise InputError(f"{raw.location} has no {needed} arrays, which {FORMAT} needs. Copy the whole data set.")
    counts = {key: _only_count(each.archive, first_values(each, 2)) for key, each in arrays["num_nodes"].items()}

    def features(item: str, key: str) -> tuple[Feature, ...]:
        names = _feature_names(arrays, item).items()
        return tuple(Feature(name, arrays[file][key].rows()) for file, name in names if key in arrays[file])

    edges = []
    for key, index in arrays["edge_index"].items():
        if index.array.shape[:-1] != (2,):
            raise InputError(f"{index.archive}, {index.name} has the shape {index.array.shape}. Save it as (2, m).")
        source, destination = map(list(counts).index, _ends(index.archive, key, counts))
        edges.append(EdgeSet(key, source, destination, index.line(0), index.line(1), features("edge", key)))
    nodes = tuple(NodeSet(key, count, features("node", key)) for key, count in counts.items())
    graph = DenseGraph(name, nodes, tuple(edges))
    check_graph(raw.location, graph)
    members = [member for by_type in arrays.values() for member in by_type.values()]
    stamps = sorted((file.name, file.stamp()) for file in {member.archive for member in members})
    packed = sum(member.rows().nbytes for member in members if member.compressed)
    facts = source_facts(f"{raw.location}: {FORMAT}", graph, (name, stamps), [raw.location], packed)
    return ArraySource(graph=graph, **facts), counts


def _splits(root: _Folder, counts: Mapping[str, int]) -> tuple[list[Mask], list[str]]:
    """The node masks, and the split files that are pickles."""
    splits = root.inside("split")
    schemes = [folder for name in splits.files if (folder := splits.inside(name))] if splits else []
    masks, pickles = [], []
    for scheme in schemes:
        prefix = f"{scheme.location.name}_" * (len(schemes) > 1)
        pickles += [f"split/{scheme.location.name}/{name}" for name in scheme.files if name.endswith(".pt")]
        for type_id, node_type in enumerate(counts):
            if folder := (scheme if node_type == DEFAULT_NODE_TYPE else scheme.inside(node_type)):
                masks += [
                    Mask(type_id, prefix + name, _ids("node ID", folder.table(file), 0, node_type, counts))
                    for file, name in MASKS.items()
                    if file in folder.files
                ]
    return masks, pickles


def describe_ogb(location: Location, options: InputOptions) -> OgbSource | None:
    """The source for a data set's folder, or for its raw folder; None if `location` is neither."""
    given = _Folder(location, options)
    raw = given.inside("raw") or given
    if not any(mark in raw.files for mark in _MARKS):
        return None
    refuse_options(options, FORMAT, "fill_missing")
    root = _Folder(raw.location.parent, options) if raw.location.name == "raw" else raw
    is_csv = any(mark in raw.files for mark in _MARKS[:2])
    graph, counts = (_csv_graph if is_csv else _binary_graph)(raw, root.location.name)
    masks, pickles = _splits(root, counts)
    lines = [f"masks {listing(list(dict.fromkeys(mask.name for mask in masks)))}"] * bool(masks)
    lines += ["edges are read as they are stored: where OGB's loader adds inverse edges, add --undirected"]
    return OgbSource(
        outline=graph.outline,
        fingerprint=fingerprint(graph.fingerprint, [mask.name for mask in masks], facts_of(m.ids for m in masks)),
        locations=(*graph.locations, root.location),
        node_types=graph.node_types,
        summary="\n  ".join([graph.summary, *lines]),
        graph=graph,
        masks=tuple(masks),
        notes=(f"Pickles can run code, so these splits were not read: {listing(pickles)}.",) * bool(pickles),
    )
