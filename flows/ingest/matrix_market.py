"""Ingests a Matrix Market file."""

from dataclasses import replace

import numpy as np

from ...storage.inputs.dense import check_count
from ...storage.inputs.matrix_market import GENERAL, SKEW, MatrixSource
from ...storage.rows import Rows, Window
from ...storage.schema import DenseGraph, EdgeSet
from ...tasks.ingest.matrix_market import FromOne
from ..edge_forms import add_reverse_edges
from ..run import Run
from .staging import stage


def ingest_matrix(run: Run, source: MatrixSource) -> DenseGraph:
    graph, (edges,), staged = source.graph, source.graph.edges, stage(run, source.columns)
    columns = [staged[selection].rows for selection in source.columns]
    check_count(source.columns[0], len(columns[0]), edges.count, "entries", source.locations[0])
    sources, destinations = (
        Rows(
            rows.dtype, (), (Window(FromOne(piece, selection.what, nodes.count), a, b) for piece, a, b in rows.windows)
        )
        for rows, selection, nodes in zip(columns, source.columns, (graph.nodes[0], graph.nodes[-1]), strict=False)
    )
    features = tuple(replace(each, rows=columns[2]) for each in edges.features)
    graph = replace(graph, edges=(replace(edges, sources=sources, destinations=destinations, features=features),))
    if source.symmetry == GENERAL:
        return graph
    graph = add_reverse_edges(run, graph)
    return replace(graph, edges=(_negated_from(graph.edges[0], edges.count),)) if source.symmetry == SKEW else graph


def _negated_from(edges: EdgeSet, first: int) -> EdgeSet:
    def negated(rows: Rows) -> Rows:
        return Rows.join(rows.cut(0, first), rows.cut(first, len(rows)).map(np.negative, rows.dtype))

    return replace(edges, features=tuple(replace(each, rows=negated(each.rows)) for each in edges.features))
