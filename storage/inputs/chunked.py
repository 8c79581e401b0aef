"""DGL's chunked graph format, and GSProcessing's output, which extends it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import InputError
from ..location import Location
from .columns import Columns
from .dense import dense_source
from .files import open_tables, resolve
from .model import DenseEdges, DenseNodes, DenseSource, FeatureInput, check_names, split_edge_type
from .npy import NpyTable
from .options import SCHEMA_OPTIONS, InputOptions
from .selection import Selection, select_feature, select_ids, select_index
from .sniffing import Hints, parse_delimiter
from .tabular import Tabular

METADATA_NAMES = ("updated_row_counts_metadata.json", "metadata.json")
FORMATS = ("csv", "numpy", "parquet")
_KINDS: dict[type, str] = {list: "a list", dict: "an object", str: "text"}


def read_json(location: Location) -> Any:
    try:
        return json.loads(location.read())
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{location} is not valid JSON ({error}). Correct it; if it is cut off, copy it again."
        ) from None


@dataclass
class _Metadata:
    location: Location
    document: dict[str, Any]
    options: InputOptions
    opened: dict[str, list[Tabular]] = field(default_factory=dict)  # reverse edge types name the same files again

    def get(self, kind: type, *path: str, optional: bool = False) -> Any:
        value: Any = self.document
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        if value is None and optional:
            return kind()
        if not isinstance(value, kind):
            found = "is missing" if value is None else f"is {json.dumps(value):.60}"
            raise InputError(f"{self.location}: {' > '.join(path)} {found}. It must be {_KINDS[kind]}.")
        return value

    def names(self, item: str) -> list[str]:
        names: list[str] = self.get(list, f"{item}_type")
        check_names(self.location, f"{item} type", names)
        for key in (f"{item}_data", *(["edges"] if item == "edge" else [])):
            if unlisted := self.get(dict, key, optional=True).keys() - set(names):
                raise InputError(
                    f"{self.location}: {key} has {min(unlisted)!r}, which {item}_type does not list. "
                    "Correct its name, or add it there."
                )
        return names

    def counts(self, item: str, names: Sequence[str]) -> list[int]:
        keys = [key for key in (f"num_{item}s_per_type", f"num_{item}s_per_chunk") if key in self.document]
        totals = []
        for key in keys or [f"num_{item}s_per_type"]:
            entries = [entry if isinstance(entry, list) else [entry] for entry in self.get(list, key)]
            valid = all(type(count) is int and 0 <= count < 1 << 62 for entry in entries for count in entry)
            if len(entries) != len(names) or not valid:
                raise InputError(
                    f"{self.location}: {key} is {json.dumps(self.document[key]):.80}. "
                    f"Give counts of 0 or more for each of the {len(names)} {item} types."
                )
            totals.append([sum(entry) for entry in entries])
        for name, first, last in zip(names, totals[0], totals[-1], strict=True):
            if first != last:
                raise InputError(
                    f"{self.location}: {keys[0]} gives {name!r} {first:,} {item}s, but {keys[1]} gives it {last:,}. "
                    "Correct or remove one of them."
                )
        return totals[0]

    def tables(self, *path: str, numeric: bool) -> list[Tabular]:
        kind, files = self.get(str, *path, "format", "name").lower(), self.get(list, *path, "data")
        where = f"{self.location}: {' > '.join(path)}"
        if kind not in FORMATS:
            raise InputError(f"{where} has the format {kind!r}. Use one of {', '.join(FORMATS)}.")
        if not all(isinstance(file, str) and file for file in files):
            raise InputError(f"{where} has the data {json.dumps(files):.80}. Give a list of paths.")
        declared = self.get(dict, *path, "format").get("delimiter")
        hints = Hints(parse_delimiter(where, declared) if declared and kind == "csv" else None, numeric)
        key = repr((kind, hints, files))
        if key not in self.opened:
            locations = [resolve(self.location.parent, file) for file in files]
            self.opened[key] = open_tables(locations, self.options, hints, kind)
        return self.opened[key]

    def features(self, key: str, type_name: str) -> tuple[FeatureInput, ...]:
        features = []
        for name in self.get(dict, key, type_name, optional=True):
            tables = self.tables(key, type_name, name, numeric=True)
            parts = [(table, table.filled_columns) for table in tables]
            features.append(FeatureInput(name, select_feature(name, parts, self.options.fill_missing)))
        return tuple(features)

    def id_map(self, node_type: str, count: int) -> tuple[Selection, Selection] | None:
        """GSProcessing's table of the raw ID, `orig`, of each input ID, `new`."""
        if node_type not in self.get(dict, "raw_id_mappings", optional=True):
            return None
        columns = Columns(self.tables("raw_id_mappings", node_type, numeric=False))
        raw = select_ids("raw node ID", columns.parts(columns.find("orig")), node_type)
        dense = select_index("new node ID", columns.parts(columns.find("new")), count, "Correct the ID or the count.")
        return replace(raw, defines=True), dense

    def edges(self, name: str, count: int, nodes: dict[str, tuple[int, int]]) -> DenseEdges:
        listed = count or name in self.get(dict, "edges", optional=True)
        tables = [_two_columns(table) for table in self.tables("edges", name, numeric=True)] if listed else []
        source, _, destination = split_edge_type(self.location, name)
        ends = []
        for column, (role, node_type) in enumerate([("source", source), ("destination", destination)]):
            if node_type not in nodes:
                raise InputError(
                    f"{self.location}: the edge type {name!r} refers to {node_type!r}, which node_type does not "
                    "list. Correct its name, or add it there."
                )
            below = nodes[node_type][1]
            remedy = f"Correct the ID, or the count of {below:,} {node_type!r} nodes in {self.location.name}."
            ids = select_index(f"{role} node ID", [(table, (column,)) for table in tables], below, remedy)
            ends.append(replace(ids, lenient=self.options.drop_dangling))
        features = self.features("edge_data", name)
        return DenseEdges(name, nodes[source][0], nodes[destination][0], count, ends[0], ends[1], features)


def _two_columns(table: Tabular) -> Tabular:
    if isinstance(table, NpyTable) and len(table.array.shape) == 2 and table.rows == 2 != len(table.types):
        table = table.transposed()
    if len(table.types) < 2 and not table.is_empty:
        raise InputError(
            f"{table.label} has one column ({table.layout}), and edges need two. Check the file and its delimiter."
        )
    return table


def describe_chunked(location: Location, document: dict[str, Any], options: InputOptions) -> DenseSource:
    options.refuse(SCHEMA_OPTIONS, f"to {location}, which names its own columns and features. Leave it out")
    metadata = _Metadata(location, document, options)
    node_names, edge_names = metadata.names("node"), metadata.names("edge")
    nodes = [
        DenseNodes(name, count, metadata.features("node_data", name), metadata.id_map(name, count))
        for name, count in zip(node_names, metadata.counts("node", node_names), strict=True)
    ]
    known = {each.name: (number, each.count) for number, each in enumerate(nodes)}
    counts = metadata.counts("edge", edge_names)
    edges = [metadata.edges(name, count, known) for name, count in zip(edge_names, counts, strict=True)]
    name = metadata.get(str, "graph_name", optional=True) or "graph"
    return dense_source(name, "DGL's chunked format", location, nodes, edges)
