"""The two ways to lay out a graph of tables: options for one edge list, and a description for any number."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any

from ..errors import InputError, unknown_name
from ..location import Location
from ..schema import DEFAULT_NODE_TYPE
from .files import resolve
from .model import RawSource, check_names, split_edge_type
from .options import SCHEMA_OPTIONS, InputOptions
from .raw import EdgesRequest, NodesRequest, TableRequest, raw_source

MAX_DESCRIPTION_BYTES = 16 << 20

_HEADER_REMEDY = "header = true or header = false beside its file in the description"
_COLUMN = ((int, str), "a name or a position")
_TEXT = ((str,), "text")
_TABLE = ((Mapping,), "a table of names and values")
_FILES = ((object,), "")
_FEATURES = ((str, list, tuple, Mapping), "a list of columns, or a table of names and columns")
_READING = {
    "delimiter": _TEXT,
    "header": ((bool,), "true or false"),
    "comments": _TEXT,
    "skip_lines": ((int,), "a whole number"),
    "encoding": _TEXT,
    "fill_missing": ((int, float), "a number"),
}
_GRAPH_KEYS = {"name": _TEXT, "nodes": _TABLE, "edges": _TABLE, **_READING}
_MASK_KEYS = {"file": _FILES, "id": _COLUMN, **_READING}
_TABLE_KEYS = {**_MASK_KEYS, "features": _FEATURES}
_NODE_KEYS = {**_TABLE_KEYS, "tables": ((list, tuple), "a list of tables"), "masks": _TABLE}
_EDGE_KEYS = {
    **{"file": _FILES, "src": _COLUMN, "dst": _COLUMN, "features": _FEATURES, "relation": _COLUMN},
    **{"relation_feature": _TEXT, "time": _COLUMN, "held_out": _TABLE, "held_out_after": _TABLE, **_READING},
}


def _pairs(flag: str, given: Any) -> dict[str, Any]:
    """A mapping, or a flag's NAME=VALUE texts."""
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    pairs = [str(each).partition("=") for each in (given if isinstance(given, list | tuple) else [given])]
    for name, _, value in pairs:
        if not value:
            raise InputError(f"{flag} is {name!r}, without a name. Write it like {flag} test={name}.")
    check_names(flag, "name", [name for name, _, _ in pairs])
    return {name: value for name, _, value in pairs}


def _graph_name(location: Location) -> str:
    return re.split(r"[.*?\[]", location.name)[0] or "graph"


def describe_edge_list(data: Any, options: InputOptions) -> RawSource:
    """Files or a data frame of edges, with what the options add."""
    if (options.src_type is None) != (options.dst_type is None):
        raise InputError("--src-type and --dst-type work only together. Give both, the same if there is one type.")
    source, destination = options.src_type or DEFAULT_NODE_TYPE, options.dst_type or DEFAULT_NODE_TYPE
    if source != destination:
        options.refuse(("nodes", "labels", "mask"), "to two node types. Write a description file instead")
    if options.nodes is None:
        options.refuse(["node_features", *(["node_id"] * (options.labels is None))], "without --nodes. Give that too")
    if options.labels is None:
        options.refuse(["label_columns"], "without --labels. Give that too")
    if options.nodes is None and options.labels is None and options.mask is None:
        options.refuse(["node_header", "node_delimiter"], "without --nodes, --labels or --mask. Leave it out")
    reading = replace(options, header=options.node_header, delimiter=options.node_delimiter, skip_lines=0)
    table = partial(TableRequest, reading=reading, header_remedy="--node-header yes or --node-header no")
    nodes = NodesRequest(
        source,
        None if options.nodes is None else table(options.nodes, id=options.node_id, features=options.node_features),
        [] if options.labels is None else [table(options.labels, id=options.node_id, features=options.label_columns)],
        {name: table(file) for name, file in _pairs("--mask", options.mask).items()},
    )
    edges = EdgesRequest(
        source,
        None,
        destination,
        TableRequest(data, options, features=options.edge_features),
        options.src_column,
        options.dst_column,
        options.relation_column,
        options.relation_feature,
        options.time_column,
        _pairs("--held-out", options.held_out),
        _pairs("--held-out-after", options.held_out_after),
    )
    name, title = (_graph_name(data), f"{data}: edge list") if isinstance(data, Location) else ("graph", "Edge list")
    return raw_source(name, title, [nodes, *([NodesRequest(destination)] * (source != destination))], [edges])


def read_description(location: Location) -> Any:
    if location.size() > MAX_DESCRIPTION_BYTES:
        raise InputError(f"{location} is over {MAX_DESCRIPTION_BYTES >> 20} MiB, the limit. Name its files with globs.")
    try:
        return tomllib.loads(location.read().decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{location} is not valid TOML ({error}). Correct it.") from None


@dataclass(frozen=True)
class _Section:
    """One validated table of a description."""

    where: str
    values: Mapping[str, Any]
    folder: Location | None
    reading: InputOptions

    def check(self, keys: Mapping[str, tuple[tuple[type, ...], str]]) -> "_Section":
        if not isinstance(self.values, Mapping):
            raise InputError(f'{self.where} is {self.values!r:.60}. Give {_TABLE[1]}, such as file = "data.csv".')
        for key, value in self.values.items():
            if key not in keys:
                raise InputError(f"{self.where}: {unknown_name('key', key, keys)}")
            kinds, wanted = keys[key]
            if not isinstance(value, kinds) or (isinstance(value, bool) and bool not in kinds):
                raise InputError(f"{self.where}: {key} is {value!r:.60}. Give {wanted or 'a path'}.")
        return replace(self, reading=replace(self.reading, **{k: v for k, v in self.values.items() if k in _READING}))

    def child(self, name: str, values: Any, keys: Mapping[str, tuple[tuple[type, ...], str]]) -> "_Section":
        return replace(self, where=f"{self.where} > {name}", values=values).check(keys)

    def files(self, given: Any) -> Any:
        each = given if isinstance(given, list | tuple) else [given]
        if any(
            isinstance(one, int | float | date | Mapping | list | None) or (isinstance(one, str) and not one)
            for one in each
        ):
            raise InputError(f"{self.where} has {given!r:.60} as its file. Give a path, a glob or a list of them.")
        return [resolve(self.folder, os.fspath(one)) if self.folder else one for one in each]

    def table(self) -> TableRequest:
        return TableRequest(
            self.files(self.values.get("file")),
            self.reading,
            self.values.get("id"),
            self.values.get("features"),
            _HEADER_REMEDY,
        )

    def mask(self, name: str, given: Any) -> TableRequest:
        return self.child(name, given if isinstance(given, Mapping) else {"file": given}, _MASK_KEYS).table()

    def nodes(self, name: str) -> NodesRequest:
        values = self.values
        table = self.table() if values.keys() & {"file", "id", "features"} else None
        joined = [self.child("tables", each, _TABLE_KEYS).table() for each in values.get("tables", ())]
        masks = {mask: self.mask(mask, given) for mask, given in values.get("masks", {}).items()}
        return NodesRequest(name, table, joined, masks)

    def edges(self, name: str) -> EdgesRequest:
        values = self.values
        source, relation, destination = split_edge_type(self.where, name)
        from_column = relation == "*"
        if "relation" in values and not from_column and "relation_feature" not in values:
            raise InputError(f'{self.where} takes its relations from a column. Name it "{source}:*:{destination}".')
        return EdgesRequest(
            source,
            None if from_column else relation,
            destination,
            self.table(),
            values.get("src"),
            values.get("dst"),
            values.get("relation", None if from_column or "relation_feature" in values else "none"),
            values.get("relation_feature"),
            values.get("time"),
            {split: self.files(file) for split, file in values.get("held_out", {}).items()},
            values.get("held_out_after", {}),
        )


def describe_tables(document: Any, location: Location | None, options: InputOptions) -> RawSource:
    """The graph of a description, whose paths start from the folder of its `location` if it has one."""
    where = str(location or "The description")
    options.refuse(SCHEMA_OPTIONS, "to a description. Say it there, for the table that it is about")
    graph = _Section(where, document, location.parent if location else None, options).check(_GRAPH_KEYS)
    if not document.get("edges"):
        raise InputError(f'{where} has no edges. Add a table like [edges."user:buys:item"] with their file.')
    check_names(where, "edge type", document["edges"])
    nodes = {
        name: graph.child(f"nodes > {name}", each, _NODE_KEYS).nodes(name)
        for name, each in document.get("nodes", {}).items()
    }
    edges = [graph.child(f"edges > {name}", each, _EDGE_KEYS).edges(name) for name, each in document["edges"].items()]
    for name in (name for each in edges for name in (each.source_type, each.destination_type)):
        if name not in nodes and "nodes" in document:
            raise InputError(f"{where}: {unknown_name('node type', name, nodes)} An empty [nodes.{name}] adds one.")
        nodes.setdefault(name, NodesRequest(name))
    name = document.get("name") or (_graph_name(location) if location else "graph")
    return raw_source(
        name, f"{where}: tables" if location else "Tables", list(nodes.values()), edges, *filter(None, [location])
    )
