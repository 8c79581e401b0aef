"""DGL's whole job on a chunked graph: load it, run partition_graph with METIS, and print the cut.

Runs in DGL's environment: python dgl_metis.py GRAPH OUT PARTS
"""

import json
import sys
from pathlib import Path
from typing import Any

import dgl
import numpy as np
import pyarrow.csv
import pyarrow.parquet
import torch
from numpy.typing import NDArray


def read_edges(folder: Path, entry: dict[str, Any]) -> tuple[NDArray[Any], ...]:
    paths = [folder / name for name in entry["data"]]
    if entry["format"]["name"] == "parquet":
        tables = [pyarrow.parquet.read_table(path) for path in paths]
    else:
        names = pyarrow.csv.ReadOptions(column_names=["src", "dst"])
        parsing = pyarrow.csv.ParseOptions(delimiter=entry["format"]["delimiter"])
        tables = [pyarrow.csv.read_csv(path, names, parsing) for path in paths]
    return tuple(np.concatenate([table[column].to_numpy() for table in tables]) for column in (0, 1))


def read_graph(folder: Path) -> Any:
    metadata = json.loads((folder / "metadata.json").read_text())
    edges = {
        tuple(etype.split(":")): tuple(map(torch.from_numpy, read_edges(folder, entry)))
        for etype, entry in metadata["edges"].items()
    }
    counts = dict(zip(metadata["node_type"], metadata["num_nodes_per_type"], strict=True))
    if len(edges) == len(counts) == 1:
        graph = dgl.graph(*edges.values(), num_nodes=sum(counts.values()))
    else:
        graph = dgl.heterograph(edges, counts)
    for ntype, features in metadata["node_data"].items():
        data = graph.ndata if graph.is_homogeneous else graph.nodes[ntype].data
        for name, entry in features.items():
            values = np.concatenate([np.load(folder / file) for file in entry["data"]])
            data[name] = torch.from_numpy(values.view(np.uint8) if values.dtype == bool else values)
    return graph


def cut(graph: Any, input_ids: Any, config: dict[str, Any]) -> float:
    """The share of edges whose ends are in different parts."""
    owners = {}
    for ntype, ranges in config["node_map"].items():
        owners[ntype] = np.empty(graph.num_nodes(ntype), np.int16)
        ids = input_ids[ntype] if isinstance(input_ids, dict) else input_ids
        owners[ntype][ids.numpy()] = np.repeat(np.arange(len(ranges)), np.diff(ranges).ravel())
    crossing = 0
    for etype in graph.canonical_etypes:
        sources, destinations = (end.numpy() for end in graph.edges(etype=etype))
        crossing += int(np.count_nonzero(owners[etype[0]][sources] != owners[etype[2]][destinations]))
    return float(crossing / graph.num_edges())


def main(folder: str, out: str, parts: str) -> None:
    graph = read_graph(Path(folder))
    input_ids, _ = dgl.distributed.partition_graph(
        graph, "graph", int(parts), out, part_method="metis", return_mapping=True, graph_formats=["csc"]
    )
    print(json.dumps({"cut": cut(graph, input_ids, json.loads(Path(out, "graph.json").read_text()))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
