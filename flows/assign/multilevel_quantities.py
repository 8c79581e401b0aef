"""From `--balance` to the numbered quantities that the multilevel partitioner spreads over the parts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...storage.errors import InputError, unknown_name
from ...storage.rows import Array
from ...storage.schema import DenseGraph, Feature, NodeSet
from ...tasks.multilevel.adjacency import NOT_COUNTED, NodeQuantity, distinct_values
from ...tasks.multilevel.goal import COUNT, LUMPY, PRESENCE
from ..run import Run

KEYWORDS = ("nodes", "edges", "types")
TRAIN_MASK = "train_mask"
MOST_CLASSES = 1024
MOST_QUANTITIES = 1 << 16
SCANNED_ROWS = 1 << 20


@dataclass
class Quantities:
    presence: Array  # per edge type, the quantity that nodes with such an edge count towards
    in_degrees: int = NOT_COUNTED
    of_nodes: list[NodeQuantity] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    kinds: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, kind: int, *names: str) -> int:
        """Add quantities, and return the number of the first."""
        self.names += names
        self.kinds += [kind] * len(names)
        if len(self.names) > MOST_QUANTITIES:
            raise InputError(f"--balance names more than {MOST_QUANTITIES:,} groups of nodes. Name fewer.")
        return len(self.names) - len(names)


def _classes(run: Run, feature: Feature) -> Array | str:
    """The values whose nodes are to be spread, or the reason why the feature has none."""
    rows = feature.rows
    if rows.size != len(rows) or rows.dtype.kind == "c":
        return f"has rows of shape {rows.row_shape} and type {rows.dtype}, not one real number per node"
    jobs = [(rows.cut(*span), MOST_CLASSES) for span in rows.spans(SCANNED_ROWS)]
    values = np.unique(np.concatenate([np.empty(0, rows.dtype), *run.map("find classes", distinct_values, jobs)]))
    if rows.dtype.kind == "f" and len(odd := values[~np.isfinite(values) | (values != np.floor(values))]):
        return f"holds {odd[0]}, which is not a whole number"
    if len(values) > MOST_CLASSES:
        return f"has more than {MOST_CLASSES:,} distinct values"
    is_mask = not feature.categories and values.max(initial=0) <= 1
    return values[values == 1] if is_mask else values


def _add_feature(run: Run, found: Quantities, nodes: NodeSet, first: int, feature: Feature, label: str) -> str | None:
    """Balance a mask's set nodes, or each class of a label. Returns the reason if that is impossible."""
    classes = _classes(run, feature)
    if isinstance(classes, str):
        return classes
    if len(classes):
        texts = [feature.categories[int(value)] if feature.categories else int(value) for value in classes]
        names = [label] if texts == [1] else [f"{label} = {text}" for text in texts]
        found.of_nodes.append(NodeQuantity(found.add(COUNT, *names), first, first + nodes.count, feature.rows, classes))
    return None


def check_balance(graph: DenseGraph, balance: Sequence[str] | None) -> None:
    known = [*KEYWORDS, *dict.fromkeys(feature.name for nodes in graph.nodes for feature in nodes.features)]
    for name in balance or ():
        if name not in known:
            raise unknown_name("--balance keyword or node feature", name, known)


def choose_quantities(run: Run, graph: DenseGraph, balance: Sequence[str] | None) -> Quantities:
    """The quantities for `balance`, by default all that matter to training, and those that every part needs one of."""
    wanted = (*KEYWORDS, TRAIN_MASK) if balance is None else balance
    found = Quantities(np.full(len(graph.edges), NOT_COUNTED))
    typed = sum(nodes.count > 0 for nodes in graph.nodes) > 1
    by_nodes = "nodes" in wanted or ("types" in wanted and not typed)
    found.of_nodes.append(NodeQuantity(found.add(COUNT if by_nodes else PRESENCE, "nodes"), 0, graph.num_nodes))
    if "edges" in wanted:
        found.in_degrees = found.add(LUMPY, "edges")
    for nodes, first in zip(graph.nodes, graph.node_offsets, strict=False):
        if typed and nodes.count and ("types" in wanted or nodes.features):
            quantity = found.add(COUNT if "types" in wanted else PRESENCE, f"{nodes.name} nodes")
            found.of_nodes.append(NodeQuantity(quantity, first, first + nodes.count))
        for feature in nodes.features:
            label = f"{feature.name} of {nodes.name}" if typed else feature.name
            if feature.name in wanted and feature.name not in KEYWORDS:
                reason = _add_feature(run, found, nodes, first, feature, label)
                if reason and balance is not None:
                    raise InputError(f"--balance: {label} {reason}. Name a mask, or a feature of class numbers.")
                if reason:
                    found.notes.append(f"{label} is not balanced: it {reason}.")
    for number, edges in enumerate(graph.edges):
        if edges.features and edges.count and not ("edges" in wanted and edges.count == graph.num_edges):
            found.presence[number] = found.add(PRESENCE, f"{edges.name} edges")
    return found
