"""Loads partitions with DGL's own loader, in its debug mode."""

import json
import os
from pathlib import Path

import dgl
import numpy as np
from dgl.data.utils import load_tensors

from tests.exports.checking import Loaded, check_compressed, check_parts, from_sampling_graph, identities
from tests.exports.graphs import Input


def arrays(tensors):
    return {name: tensor.numpy() for name, tensor in tensors.items()}


def structure(graph):
    if not isinstance(graph, dgl.DGLGraph):
        types = None if graph.type_per_edge is None else graph.type_per_edge.numpy()
        data = arrays(graph.node_attributes), arrays(graph.edge_attributes)
        return from_sampling_graph(graph.csc_indptr.numpy(), graph.indices.numpy(), types, *data)
    sources, destinations = (end.numpy() for end in graph.edges(order="eid"))
    return sources, destinations, arrays(graph.ndata), arrays(graph.edata)


def load(path, graphbolt=False, mappings=None):
    """The config and the parts. Original IDs come from `mappings`, as ``partition_graph`` returns them, or files."""
    os.environ["DGL_DIST_DEBUG"] = "1"
    config, parts = json.loads(Path(path).read_text()), []
    for number in range(config["num_parts"]):
        graph, node_features, edge_features, *_ = dgl.distributed.load_partition(path, number, use_graphbolt=graphbolt)
        if mappings:
            originals = [
                share(m, config[key], number) for m, key in zip(mappings, ("node_map", "edge_map"), strict=True)
            ]
        else:
            folder = Path(path).parent / f"part{number}"
            originals = [arrays(load_tensors(str(folder / name))) for name in ("orig_nids.dgl", "orig_eids.dgl")]
        parts.append(Loaded(*structure(graph), arrays(node_features), arrays(edge_features), *originals))
    return config, parts


def share(mapping, id_map, number):
    """One part's rows of a mapping."""
    mapping = mapping if isinstance(mapping, dict) else dict.fromkeys(id_map, mapping)
    shares = {}
    for key, ids in mapping.items():
        name = key if isinstance(key, str) else ":".join(key)
        shares[name] = np.split(ids.numpy(), np.cumsum([stop - start for start, stop in id_map[name]]))[number]
    return shares


def check_loaded(path, source, graphbolt=False):
    """Returns the forms that ``graph.dgl`` holds."""
    config, parts = load(path, graphbolt)
    check_parts(config, parts, Input.read(source))
    if graphbolt:
        return None
    for number, part in enumerate(parts):
        graph = dgl.load_graphs(str(Path(path).parent / f"part{number}" / "graph.dgl"))[0][0]
        forms = sorted(graph.formats()["created"])
        for form, ends in (("csr", (part.sources, part.destinations)), ("csc", (part.destinations, part.sources))):
            if form in forms:
                check_compressed(*(each.numpy() for each in graph.adj_tensors(form)), *ends)
    return forms


def contents(config, parts):
    """What each part holds, in original IDs and so whatever its order: nodes, edges, and the names of its data."""
    nodes = np.stack(identities(config["node_map"], config["ntypes"], [part.original_nodes for part in parts]), 1)
    edges = np.stack(identities(config["edge_map"], config["etypes"], [part.original_edges for part in parts]), 1)
    for part in parts:
        local = nodes[part.node_data["_ID"]]
        node_rows = np.column_stack([local, *(part.node_data[k] for k in sorted(part.node_data) if k != "_ID")])
        edge_rows = np.column_stack([edges[part.edge_data["_ID"]], local[part.sources], local[part.destinations]])
        edge_rows = np.column_stack([edge_rows, *(part.edge_data[k] for k in sorted(part.edge_data) if k != "_ID")])
        named = (part.node_data, part.edge_data, part.node_features, part.edge_features)
        kinds = [{name: (values.dtype.name, values.shape) for name, values in each.items()} for each in named]
        yield kinds, sorted(node_rows.tolist()), sorted(edge_rows.tolist())


def check_equal(ours, theirs, graph):
    """Two loaded partitions have the same config and, through original IDs, the same parts."""
    check_parts(*ours, graph)
    assert ours[0] == theirs[0], f"{ours[0]}\nis not\n{theirs[0]}"
    for mine, other in zip(contents(*ours), contents(*theirs), strict=True):
        assert mine[0] == other[0], f"{mine[0]}\nis not\n{other[0]}"
        assert mine[1] == other[1], "the nodes differ"
        assert mine[2] == other[2], "the edges differ"
