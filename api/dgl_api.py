"""``halocut.partition_graph``: DGL's function of that name, with its arguments, its result and its files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .flows.assign.methods import choose_method
from .flows.assign.options import AssignOptions
from .flows.exports.dgl_options import GRAPH_FILE, GRAPHBOLT_FILE, DglChoices, listed, parse_forms
from .flows.exports.dgl_rules import check_type_names
from .flows.exports.direct import partition_for_dgl
from .flows.exports.graphstorm import as_mappings
from .flows.layout_options import LayoutOptions
from .flows.partition import Job
from .flows.resources import Resources
from .graph import Graph
from .storage.errors import InputError, unknown_name
from .storage.inputs.array_rows import usable_array
from .storage.inputs.options import InputOptions
from .storage.inputs.sources import describe
from .storage.layout import TRAINER_FEATURE
from .storage.location import Location, PathLike
from .storage.options import pick, refuse_unknown, whole_number
from .storage.rows import Array, Rows
from .storage.schema import DenseGraph, EdgeSet, Feature, NodeSet
from .storage.store import Store

METHODS = ("metis", "random")
OBJECTIVES = {"cut": "cut", "vol": "halo"}
CLASSES_FEATURE = "balance_ntypes"
# DGL up to 2.4 writes graph.dgl beside GraphBolt's graph. Later versions refuse to load a part that has both.
LAST_WITH_BOTH_FILES = (2, 4)


@dataclass(frozen=True)
class _Keywords:
    """What ``**kwargs`` may hold, besides `Resources`."""

    store_eids: bool = True  # they always are, since DGL's debug mode and masked sampling need them
    store_inner_node: bool = False
    store_inner_edge: bool = False
    n_jobs: int | None = None
    seed: int = 0
    overwrite: bool = False
    skip_features: str | tuple[str, ...] = ()
    escape_names: bool = False


def partition_graph(
    g: Any,
    graph_name: str,
    num_parts: int,
    out_path: PathLike,
    num_hops: int = 1,
    part_method: str = "metis",
    balance_ntypes: Any = None,
    balance_edges: bool = False,
    return_mapping: bool = False,
    num_trainers_per_machine: int = 1,
    objtype: str = "cut",
    graph_formats: str | list[str] | None = None,
    use_graphbolt: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any] | None:
    """Partition the ``DGLGraph`` `g` into `out_path`, as ``dgl.distributed.partition_graph`` does.

    ``part_method="metis"`` selects halocut's multilevel method. Besides DGL's own, `kwargs` may hold ``seed``,
    ``overwrite``, ``skip_features``, ``escape_names``, and resources such as ``memory`` and ``client``.
    `g` is not changed.
    """
    refuse_unknown(kwargs, _Keywords, Resources)
    keywords = pick(_Keywords, kwargs)
    resources = pick(Resources, {"workers": keywords.n_jobs} | kwargs)
    for what, value, known in (("part_method", part_method, METHODS), ("objtype", objtype, OBJECTIVES)):
        if value not in known:
            raise unknown_name(what, value, known)
    trainers = whole_number("num_trainers_per_machine", num_trainers_per_machine, 1)
    assign = AssignOptions(parts=num_parts, method="random", seed=keywords.seed)
    if part_method == "metis" or (num_parts == 1 and trainers > 1):
        balance = [
            "nodes",
            "types",
            *["edges"] * bool(balance_edges),
            *[CLASSES_FEATURE] * (balance_ntypes is not None),
        ]
        objective = OBJECTIVES[objtype]
        assign = replace(assign, method="multilevel", balance=balance, objective=objective, trainers_per_part=trainers)
    else:
        balance_ntypes, trainers = None, 1
    graph = _dense_graph(g, graph_name, balance_ntypes, trainers > 1)
    if not keywords.escape_names:
        check_type_names([nodes.name for nodes in graph.nodes], [edges.name for edges in graph.edges])
    choices = DglChoices(
        graph_name=graph_name,
        config_name=f"{graph_name}.json",
        graph_files=_graph_files(use_graphbolt),
        forms=parse_forms(graph_formats or "coo", use_graphbolt),
        skip_features=(*listed(keywords.skip_features), *[CLASSES_FEATURE] * (balance_ntypes is not None)),
        escape_names=keywords.escape_names,
        store_inner_node=keywords.store_inner_node,
        store_inner_edge=keywords.store_inner_edge,
        part_method=part_method,
        always_typed=num_parts == 1,
        node_owners=num_parts > 1,
        edge_trainers=trainers > 1,
    )
    source, layout = describe(graph, InputOptions()), LayoutOptions(halo_hops=num_hops, halo_out_edges=True)
    job = Job(source, choose_method(assign, source), layout, Location.of(out_path), keywords.overwrite)
    return partition_for_dgl(job, choices, resources, _mappings if return_mapping else None)


def _graph_files(use_graphbolt: bool) -> tuple[str, ...]:
    import dgl

    if not use_graphbolt:
        return (GRAPH_FILE,)
    version = tuple(map(int, re.findall(r"\d+", dgl.__version__)[:2]))
    return (GRAPH_FILE, GRAPHBOLT_FILE) if version <= LAST_WITH_BOTH_FILES else (GRAPHBOLT_FILE,)


def _dense_graph(g: Any, name: str, balance_ntypes: Any, new_trainers: bool) -> DenseGraph:
    """`g` without copying its tensors."""
    if not hasattr(g, "canonical_etypes"):
        raise InputError(f"partition_graph takes a DGLGraph, not a {type(g).__name__}. Use halocut.partition.")
    unwanted = {"_ID", *[TRAINER_FEATURE] * new_trainers}

    def features(data: Mapping[str, Any], inner: str) -> tuple[Feature, ...]:
        return tuple(
            Feature(key, Rows.of(_array(f"The feature {key!r}", data[key])))
            for key in data
            if key not in (*unwanted, inner)
        )

    g, classes, nodes, edges = g.formats("coo"), _classes(g, balance_ntypes), [], []
    for node_type in g.ntypes:
        own = features(g.nodes[node_type].data, "inner_node")
        nodes.append(NodeSet(node_type, g.num_nodes(node_type), own + classes.get(node_type, ())))
    for triple in g.canonical_etypes:
        types = g.get_ntype_id(triple[0]), g.get_ntype_id(triple[2])
        sources, destinations = (Rows.of(_array("An edge list", end)) for end in g.edges(etype=triple, order="eid"))
        own = features(g.edges[triple].data, "inner_edge")
        edges.append(EdgeSet(":".join(triple), *types, sources, destinations, own))
    return DenseGraph(name, tuple(nodes), tuple(edges))


def _classes(g: Any, balance_ntypes: Any) -> dict[str, tuple[Feature, ...]]:
    """`balance_ntypes` as a feature of each node type that it covers."""
    if balance_ntypes is None:
        return {}
    if not isinstance(balance_ntypes, Mapping):
        counts = [g.num_nodes(node_type) for node_type in g.ntypes]
        balance_ntypes = dict(
            zip(g.ntypes, np.split(_array(CLASSES_FEATURE, balance_ntypes), np.cumsum(counts)[:-1]), strict=True)
        )
    features: dict[str, tuple[Feature, ...]] = {}
    for node_type, labels in balance_ntypes.items():
        if node_type not in g.ntypes:
            raise unknown_name("node type", node_type, g.ntypes)
        values, codes = np.unique(_array(CLASSES_FEATURE, labels), return_inverse=True)
        if codes.size != g.num_nodes(node_type):
            raise InputError(
                f"balance_ntypes has {codes.size:,} values for the {g.num_nodes(node_type):,} {node_type!r} nodes. "
                "Give one per node, in a dict by node type if there are several."
            )
        # Named classes are all balanced, whereas of a mask only the set nodes are.
        features[node_type] = (Feature(CLASSES_FEATURE, Rows.of(codes.reshape(-1)), tuple(map(str, values))),)
    return features


def _array(what: str, tensor: Any) -> Array:
    import torch

    # NumPy and DistDGL's servers lack bfloat16, and float32 holds all its values.
    is_bfloat = isinstance(tensor, torch.Tensor) and tensor.dtype == torch.bfloat16
    values: Array = usable_array(what, tensor.float() if is_bfloat else tensor)
    return values


def _mappings(store: Store) -> tuple[Any, Any]:
    import torch

    graph = Graph(store.location, store.manifest)
    books = (graph.nodes, graph.node_types), (graph.edges, graph.edge_types)
    return as_mappings(store, *([torch.from_numpy(np.array(b.input_ids(n))) for n in names] for b, names in books))
