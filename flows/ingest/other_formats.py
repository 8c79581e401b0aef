"""The sources that are not tables. Runs on tables start sooner for not importing them."""

from collections.abc import Callable
from typing import Any

from ...storage.inputs.adjacency import AdjacencySource
from ...storage.inputs.assembled import ArraySource
from ...storage.inputs.matrix_market import MatrixSource
from ...storage.inputs.ogb import OgbSource
from ...storage.inputs.stores import StoreSource
from ...storage.schema import DenseGraph
from ..run import Run
from .adjacency import ingest_adjacency
from .arrays import ingest_arrays
from .matrix_market import ingest_matrix
from .ogb import ingest_ogb
from .stores import ingest_store

INGESTERS: dict[type, Callable[[Run, Any], DenseGraph]] = {
    AdjacencySource: ingest_adjacency,
    ArraySource: ingest_arrays,
    MatrixSource: ingest_matrix,
    OgbSource: ingest_ogb,
    StoreSource: ingest_store,
}
