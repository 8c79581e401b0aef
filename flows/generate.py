"""Writes a synthetic graph: one task per file, and the metadata last."""

import json
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from ..storage.errors import InputError
from ..storage.location import PARTIAL_SUFFIX, Location
from ..storage.options import pick
from ..tasks import generate as tasks
from .engines import connect
from .generate_options import GraphOptions, OutputOptions, Shape
from .resources import Resources
from .run import running

# Written first. It marks the folder as a generated one, and says which files belong to it.
RECORD = "generated.json"
METADATA, ASSIGNMENT_METADATA = "metadata.json", "partition_meta.json"
SUFFIXES = {"csv": "csv", "parquet": "parquet", "numpy": "npy"}

Writer = Callable[[Location], None]


@dataclass(frozen=True)
class Generated:
    """What was written. `path` is the input for `partition`, and `assignment` the planted parts."""

    path: str
    assignment: str | None
    num_nodes: int
    num_edges: int


@dataclass
class Files:
    """The files of a graph, by path within its folder."""

    shape: Shape
    writers: dict[str, Writer] = field(default_factory=dict)

    def add(self, stem: str, file_format: str, count: int, write: Callable[..., None]) -> dict[str, Any]:
        """Add an array of `count` rows, and return its entry for the metadata. No file is needlessly empty."""
        files = max(1, min(self.shape.files, count))
        paths = [f"{stem}-{number:0{len(str(files - 1))}}.{SUFFIXES[file_format]}" for number in range(files)]
        for number, path in enumerate(paths):
            self.writers[path] = partial(write, rows=range(count * number // files, count * (number + 1) // files))
        details = {"delimiter": " "} if file_format == "csv" else {}
        return {"format": {"name": file_format, **details}, "data": paths}

    def add_array(self, stem: str, count: int, make: Callable[..., Any]) -> dict[str, Any]:
        return self.add(stem, "numpy", count, partial(tasks.write_npy, make=make))

    def add_edges(self, stem: str, edges: tasks.Edges, edge_list: str | None) -> dict[str, Any]:
        make = partial(edges.table, edge_list or "dense", bool(edge_list) and len(self.shape.edges) > 1)
        writers: dict[str, Callable[..., None]] = {
            "csv": partial(tasks.write_csv, make=make, with_header=bool(edge_list)),
            "parquet": partial(tasks.write_parquet, make=make),
            "numpy": partial(tasks.write_edge_array, edges=edges),
        }
        return self.add(stem, self.shape.edge_format, edges.count, writers[self.shape.edge_format])


def _node_types(options: GraphOptions) -> dict[str, tasks.Nodes]:
    shape = options.shape()
    return {name: tasks.Nodes(name, count, shape.communities, options.seed) for name, count in shape.nodes.items()}


def _plan_graph(options: GraphOptions) -> tuple[dict[str, Writer], dict[str, Any]]:
    """The writer of each file, and the chunked format's metadata."""
    shape, nodes = options.shape(), _node_types(options)
    files = Files(shape)
    metadata: dict[str, Any] = {
        "graph_name": options.preset.replace("-", "_"),
        "node_type": list(shape.nodes),
        "num_nodes_per_type": list(shape.nodes.values()),
        "edge_type": list(shape.edges),
        "num_edges_per_type": list(shape.edges.values()),
        "edges": {},
        "node_data": {},
        "edge_data": {},
    }
    for number, (name, count) in enumerate(shape.edges.items()):
        source, relation, destination = name.split(":")
        edges = tasks.Edges(nodes[source], relation, nodes[destination], count, options.between, options.hub_share)
        stem = f"type{number:0{len(str(len(shape.edges) - 1))}}"
        metadata["edges"][name] = files.add_edges(f"edges/{stem}", edges, options.edge_list)
        if options.edge_feature_width:
            make = partial(edges.features, options.edge_feature_width)
            metadata["edge_data"][name] = {"feat": files.add_array(f"edge_data/{stem}-feat", count, make)}
    if shape.feature_width and not options.edge_list:
        featured = nodes[shape.featured]
        metadata["node_data"][featured.name] = {
            "feat": files.add_array("node_data/feat", featured.count, partial(featured.features, shape.feature_width)),
            "label": files.add_array("node_data/label", featured.count, featured.labels),
        }
    return files.writers, metadata


def _recorded_options(folder: Location) -> GraphOptions | None:
    """The options of the graph in `folder`, or None if the folder is free."""
    if not folder.exists() or (folder.is_folder() and all(name.endswith(PARTIAL_SUFFIX) for name in folder.names())):
        return None
    try:
        return pick(GraphOptions, json.loads((folder / RECORD).read())["halocut generate"])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} exists, and holds no generated graph. Choose a new or empty folder.") from None


def _remove_graph(folder: Location, options: GraphOptions) -> None:
    """Delete the generated files and nothing else: users keep their results beside them."""
    paths = [METADATA, *_plan_graph(options)[0]]
    for name in folder.names():
        if name.startswith("assignment-") and name.removeprefix("assignment-").isdigit():
            paths += [f"{name}/{ASSIGNMENT_METADATA}", *(f"{name}/{ntype}.txt" for ntype in _node_types(options))]
    for path in paths:
        (folder / path).remove()
    for name in {path.partition("/")[0] for path in paths}:
        if not (folder / name).names():
            (folder / name).remove()


def _claim(folder: Location, options: GraphOptions, overwrite: bool) -> None:
    earlier = _recorded_options(folder)
    if earlier is not None and overwrite:
        _remove_graph(folder, earlier)
    elif earlier is not None and earlier != options:
        raise InputError(f"{folder} holds a graph generated with other options. Add --overwrite to replace it.")
    if earlier != options:
        (folder / RECORD).write(_json({"halocut generate": asdict(options)}))


def _missing(folder: Location, writers: dict[str, Writer]) -> list[tuple[Location, Writer]]:
    """The files that are still to write. One that has its name is whole; what a killed run left is removed."""
    present = set()
    for subfolder in {path.partition("/")[0] for path in writers}:
        for path in (f"{subfolder}/{name}" for name in (folder / subfolder).names()):
            if path.endswith(PARTIAL_SUFFIX) and path.rsplit(".", 2)[0] in writers:
                (folder / path).remove()
            present.add(path)
    return [(folder / path, write) for path, write in writers.items() if path not in present]


def _json(document: dict[str, Any]) -> bytes:
    return f"{json.dumps(document, indent=1)}\n".encode()


def generate_graph(folder: Location, options: GraphOptions, output: OutputOptions, resources: Resources) -> Generated:
    writers, metadata = _plan_graph(options)
    assignment, documents = f"assignment-{output.parts}", {}
    if not options.edge_list:
        for name, nodes in _node_types(options).items():
            writers[f"{assignment}/{name}.txt"] = partial(tasks.write_assignment, nodes=nodes, parts=output.parts)
        planted = {"algo_name": "planted", "num_parts": output.parts, "version": "1.0.0"}
        documents = {f"{assignment}/{ASSIGNMENT_METADATA}": planted, METADATA: metadata}
    scratch = (
        Location.of(resources.scratch) / f"generate-{uuid.uuid4().hex}" if resources.scratch else folder / ".scratch"
    )
    with connect(resources) as engine:
        _claim(folder, options, output.overwrite)
        scratch.remove()
        with running(engine, scratch, resources.progress) as run:
            run.map("generate", tasks.write_file, _missing(folder, writers), tasks.TASK_BYTES)
    for path, document in documents.items():
        if not (folder / path).exists():
            (folder / path).write(_json(document))
    counts = sum(metadata["num_nodes_per_type"]), sum(metadata["num_edges_per_type"])
    if options.edge_list:
        return Generated((folder / "edges").url, None, *counts)
    return Generated(folder.url, (folder / assignment).url, *counts)
