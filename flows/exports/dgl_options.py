"""What users can choose about an export for DistDGL."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

from ...storage.errors import InputError, unknown_name
from ...storage.exports.dgl_binary import FORMS
from ...storage.options import option

log = logging.getLogger(__name__)
GRAPH_FILE, GRAPHBOLT_FILE = "graph.dgl", "fused_csc_sampling_graph.pt"
NODE_FEATURES_FILE, EDGE_FEATURES_FILE = "node_feat.dgl", "edge_feat.dgl"
ORIGINAL_NODES_FILE, ORIGINAL_EDGES_FILE = "orig_nids.dgl", "orig_eids.dgl"


@dataclass(frozen=True)
class DglOptions:
    """With --to dgl or graphbolt."""

    graph_name: str | None = option(
        None, "the name to give DistGraph; the config is NAME.json (default: the graph's own)", metavar="NAME"
    )
    graph_formats: str | Iterable[str] = option(
        "coo",
        "any of coo, csc and csr, with commas. GraphBolt is always CSC, and coo adds what find_edges needs",
        metavar="LIST",
    )
    skip_features: str | Iterable[str] = option(
        (), "features to leave out, as NAME or TYPE/NAME, with commas", metavar="LIST"
    )
    escape_names: bool = option(False, "percent-encode the / ~ : and % in names, which DistDGL would split at")
    mappings: bool = option(True, "write GraphStorm's node_mapping.pt, edge_mapping.pt and raw_id_mappings")
    store_inner_node: bool = option(False, "GraphBolt: store which nodes are owned, as graph.dgl always does")
    store_inner_edge: bool = option(False, "GraphBolt: store which edges are owned, as graph.dgl always does")


@dataclass(frozen=True)
class DglChoices:
    """Everything that shapes the files. ``export`` and DGL's two partitioners each fill it in their own way."""

    graph_name: str
    config_name: str
    graph_files: tuple[str, ...]  # of GRAPH_FILE and GRAPHBOLT_FILE
    forms: tuple[str, ...]
    skip_features: tuple[str, ...] = ()
    escape_names: bool = False
    store_inner_node: bool = False
    store_inner_edge: bool = False
    original_node_ids: bool = False
    original_edge_ids: bool = False
    mappings: bool = False
    part_method: str | None = None  # if not the store's
    always_typed: bool = False  # graph.dgl has _TYPE on a homogeneous graph too
    node_owners: bool = False  # graph.dgl has part_id
    edge_trainers: bool = False  # an edge has the trainer_id of its destination

    @property
    def part_files(self) -> list[str]:
        optional = {ORIGINAL_NODES_FILE: self.original_node_ids, ORIGINAL_EDGES_FILE: self.original_edge_ids}
        return [*self.graph_files, NODE_FEATURES_FILE, EDGE_FEATURES_FILE, *(k for k, on in optional.items() if on)]


def listed(items: str | Iterable[str]) -> list[str]:
    return [item.strip() for item in items.split(",") if item.strip()] if isinstance(items, str) else list(items)


def parse_forms(graph_formats: str | Iterable[str], graphbolt: bool) -> tuple[str, ...]:
    given = [str(form).lower() for form in listed(graph_formats)]
    for form in given:
        if form not in FORMS:
            raise unknown_name("graph format", form, FORMS)
    if not given:
        raise InputError("--graph-formats is empty. Give any of coo, csc and csr, with commas.")
    if graphbolt and "csr" in given:
        log.warning("GraphBolt's graph has no CSR form, so csr in the graph formats adds nothing to it.")
    return tuple(form for form in FORMS if form in given)
