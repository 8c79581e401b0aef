"""The first stage of every flow: from a described source to a graph in input IDs."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from ...storage.inputs.model import DenseSource, RawSource, Source
from ...storage.inputs.pieces import checked_cast
from ...storage.schema import DenseGraph, EdgeSet, NodeSet
from ..run import Run
from .dense import ingest_dense
from .raw import ingest_raw

Items = TypeVar("Items", NodeSet, EdgeSet)


def ingest(run: Run, source: Source) -> DenseGraph:
    """The graph, with every array readable by range in bounded memory."""
    graph = _read(run, source)
    if (dtype := source.float_dtype) is None:
        return graph
    return replace(
        graph,
        nodes=tuple(_cast_floats(each, dtype) for each in graph.nodes),
        edges=tuple(_cast_floats(each, dtype) for each in graph.edges),
        held_out=tuple(
            replace(split, edges=tuple(_cast_floats(each, dtype) for each in split.edges)) for split in graph.held_out
        ),
    )


def _read(run: Run, source: Source) -> DenseGraph:
    if isinstance(source, DenseSource):
        return ingest_dense(run, source)
    if isinstance(source, RawSource):
        return ingest_raw(run, source)
    from .other_formats import INGESTERS

    return INGESTERS[type(source)](run, source)


def _cast_floats(items: Items, dtype: str) -> Items:
    features = tuple(
        replace(each, rows=checked_cast(each.rows, f"feature {each.name!r} of {items.name!r}", np.dtype(dtype)))
        if each.rows.dtype.kind == "f"
        else each
        for each in items.features
    )
    return replace(items, features=features)
