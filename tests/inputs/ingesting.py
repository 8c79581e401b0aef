"""Ingests a source on a tiny budget, and gives back plain Python values to compare."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from halocut.flows.ingest import ingest
from halocut.storage.inputs.options import InputOptions
from halocut.storage.inputs.sources import describe
from halocut.storage.schema import TextIds


def read(run, source, **options):
    return ingest(run, describe(source, InputOptions(**options)))


def ids_of(nodes):
    ids = nodes.original_ids
    if not isinstance(ids, TextIds):
        return list(range(nodes.count)) if ids is None else ids.tolist()
    offsets, data = ids.offsets.tolist(), np.asarray(ids.data).tobytes()
    return [data[offsets[n] : offsets[n + 1]].decode() for n in range(nodes.count)]


def pairs_of(graph, edges=None):
    """One set's edges, by default the first, in original IDs and input order."""
    edges = edges or graph.edges[0]
    sources, destinations = ids_of(graph.nodes[edges.source_type]), ids_of(graph.nodes[edges.destination_type])
    return [
        (sources[s], destinations[d]) for s, d in zip(edges.sources.tolist(), edges.destinations.tolist(), strict=True)
    ]


def features_of(items):
    return {feature.name: np.asarray(feature.rows) for feature in items.features}


def write(path, content):
    """Text or bytes as they are, an array as .npy, and columns as Parquet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        np.save(path, content)
    elif isinstance(content, dict | pa.Table):
        pq.write_table(pa.table(content), path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def leaf(*paths, **format):
    name = {".npy": "numpy", ".csv": "csv"}.get(paths[0].suffix, "parquet")
    return {"format": {"name": name, **format}, "data": [str(path) for path in paths]}


def chunked(folder, nodes, count, edges, node_data=None, edge_data=None, **more):
    """Metadata for one node type and one edge type."""
    document = {
        "graph_name": "g",
        "node_type": ["n"],
        "num_nodes_per_type": [nodes],
        "edge_type": ["n:e:n"],
        "num_edges_per_type": [count],
        "edges": {"n:e:n": edges},
        "node_data": {"n": node_data or {}},
        "edge_data": {"n:e:n": edge_data or {}},
    }
    document = {key: value for key, value in (document | more).items() if value is not None}
    return write(folder / "metadata.json", json.dumps(document))
