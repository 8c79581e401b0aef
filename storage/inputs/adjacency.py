"""Text in which line i lists the neighbours of node i: METIS graph files, and WebGraph's adjacency text."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ..errors import InputError
from ..location import Location
from ..rows import Rows
from ..schema import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE, DenseGraph, EdgeSet, Feature, NodeSet
from .assembled import refuse_options, source_facts, stem_of, unread
from .first_lines import FirstLines
from .model import Source
from .options import InputOptions
from .sniffing import COMPRESSION_RATIO
from .streams import TextStream

MAX_NODE_WEIGHTS = 1024
_OTHERWISE = "If this is an edge list, add --input-format edges."


class LineForm(NamedTuple):
    """A line holds `sizes` and `weights` numbers about its node, then neighbours, each with a weight if `weighted`."""

    nodes: int
    first_id: int
    sizes: int = 0
    weights: int = 0
    weighted: int = 0


@dataclass(frozen=True)
class AdjacencyText:
    stream: TextStream
    newline: bytes
    start: int  # where the line of the first node starts
    form: LineForm


@dataclass(frozen=True, kw_only=True)
class AdjacencySource(Source):
    graph: DenseGraph  # with `unread` edges and features
    text: AdjacencyText
    size: int  # of the file
    edge_count: int | None  # if the file declares it


def _source(title: str, text: AdjacencyText, edge_count: int | None) -> AdjacencySource:
    location, form = text.stream.location, text.form
    size = location.size()
    estimate = size * (COMPRESSION_RATIO if text.stream.compression else 1) // (len(str(form.nodes)) + 1)
    ends = unread(estimate if edge_count is None else edge_count, "int32")
    shapes = {"size": form.sizes, "weight": form.weights}
    features = tuple(Feature(name, unread(form.nodes, "int64", (n,) * (n > 1))) for name, n in shapes.items() if n)
    original_ids = Rows.arange(1, form.nodes + 1) if form.first_id else None
    weights = (Feature("weight", ends.astype("int64")),) * form.weighted
    graph = DenseGraph(
        stem_of(location),
        (NodeSet(DEFAULT_NODE_TYPE, form.nodes, features, original_ids),),
        (EdgeSet(DEFAULT_EDGE_TYPE, 0, 0, ends, ends, weights),),
    )
    staged = 2 * ends.nbytes + sum(each.rows.nbytes for each in (*features, *weights))
    stamp = location.name, location.stamp()
    facts = source_facts(f"{location}: {title}", graph, stamp, [location], staged, counted=edge_count is not None)
    facts["outline"] = replace(facts["outline"], ingest_bytes=size)
    return AdjacencySource(graph=graph, text=text, size=size, edge_count=edge_count, **facts)


def describe_metis(location: Location, options: InputOptions) -> AdjacencySource:
    refuse_options(options, "a METIS graph file", "input_format")
    head = FirstLines.of(location)
    line, counts = head.counts(2, 4, f"A METIS graph file starts with: nodes edges [fmt [ncon]]. {_OTHERWISE}")
    nodes, edges, flags, constraints = [*counts, 0, 0][:4]
    sizes, weights, weighted = flags // 100, flags // 10 % 10, flags % 10
    if max(sizes, weights, weighted) > 1 or constraints > weights * MAX_NODE_WEIGHTS:
        raise InputError(
            f"{location}, line {line.number:,} is {line.text!r}. Its third number must be up to three digits of 0 or "
            f"1; a fourth needs a middle digit of 1, and counts up to {MAX_NODE_WEIGHTS:,} node weights. {_OTHERWISE}"
        )
    form = LineForm(nodes, 1, sizes, constraints or weights, weighted)
    title = "a METIS graph file; IDs from 1; every edge in both directions"
    return _source(title, AdjacencyText(head.stream, head.newline, line.stop, form), 2 * edges)


def describe_webgraph(location: Location, options: InputOptions) -> AdjacencySource:
    refuse_options(options, "WebGraph's adjacency text", "input_format")
    head = FirstLines.of(location)
    line, (nodes,) = head.counts(1, 1, f"WebGraph's adjacency text starts with the number of nodes. {_OTHERWISE}")
    title = "WebGraph's adjacency text; edges from each line's node to those that it lists"
    return _source(title, AdjacencyText(head.stream, head.newline, line.stop, LineForm(nodes, 0)), None)
