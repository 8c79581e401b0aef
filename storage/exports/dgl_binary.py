"""DGL's own binary files: named tensors, and a graph with one node type and one edge type.

Both are packed little-endian fields whose sizes follow from shapes, so they are written front to back.
"""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from ..rows import Rows
from .streams import write_rows

_ARRAY, _TENSOR_FILE, _GRAPH_FILE = 0xDD5E40F096B4A13F, 0xDD5A9FBE3FA2443F, 0xDD2E4FF046B4A13F
_COMPRESSED, _COORDINATE = 0xDD6CD31205DFF127, 0xDD61FFD305DFF127
_SCHEMA, _HETEROGRAPH, _RELATION = 0xDD3C5FFE20046ABF, 0xDD589FBE35224ABF, 0xDD2E60F0F6B4A127
_HEADER_BYTES = 4096
_GRAPH_OFFSET = _HEADER_BYTES + 16
_KINDS = {"i": 0, "u": 1, "f": 2}

FORMS = ("coo", "csr", "csc")  # in the order of the file, and of the bits that say which it holds


@dataclass(frozen=True)
class Coordinate:
    """A matrix as the two ends of each edge, by local edge ID."""

    sources: Rows
    destinations: Rows


@dataclass(frozen=True)
class Compressed:
    """A matrix as CSR or CSC."""

    pointers: Rows
    indices: Rows
    edges: Rows  # the local edge ID of each slot


@dataclass(frozen=True)
class GraphFile:
    nodes: int
    index_dtype: str
    matrices: Mapping[str, Coordinate | Compressed]  # by form
    node_data: Mapping[str, Rows]
    edge_data: Mapping[str, Rows]  # by local edge ID, whatever the forms


def write_tensors(file: BinaryIO, tensors: Mapping[str, Rows]) -> None:
    """What ``dgl.data.utils.load_tensors`` reads."""
    _words(file, _TENSOR_FILE, len(tensors))
    _named_arrays(file, tensors)


def write_graph(file: BinaryIO, graph: GraphFile) -> None:
    """What ``dgl.load_graphs`` reads."""
    file.write(struct.pack("<4Q", _GRAPH_FILE, 2, 2, 1).ljust(_HEADER_BYTES, b"\0"))  # version, kind, graphs
    _words(file, _GRAPH_OFFSET, 0, _HETEROGRAPH)  # the 0 counts labels
    _schema(file)
    stored = sum(1 << bit for bit, form in enumerate(FORMS) if form in graph.matrices)
    _words(file, 1, _RELATION, 1 << 32 | stored, 1 << 32 | 0b111)
    for form in FORMS:
        if form in graph.matrices:
            _schema(file)
            _matrix(file, graph.matrices[form], graph.nodes, graph.index_dtype)
    _words(file, 1, graph.nodes)
    for data in (graph.node_data, graph.edge_data):
        _words(file, 1)
        _named_arrays(file, data)
    for type_name in ("_N", "_E"):
        _words(file, 1)
        _text(file, type_name)
    _words(file, 16, 1, _GRAPH_OFFSET, 16)  # the index of graphs, between two copies of its size


def _words(file: BinaryIO, *values: int) -> None:
    file.write(struct.pack(f"<{len(values)}Q", *values))


def _text(file: BinaryIO, text: str) -> None:
    _words(file, len(text.encode()))
    file.write(text.encode())


def _array(file: BinaryIO, rows: Rows) -> None:
    on_cpu, element = (1, 0), (_KINDS[rows.dtype.kind], 8 * rows.dtype.itemsize, 1)
    file.write(struct.pack("<QQiiiBBH", _ARRAY, 0, *on_cpu, rows.ndim, *element))
    _words(file, *rows.shape, rows.nbytes)
    write_rows(file, rows)


def _named_arrays(file: BinaryIO, arrays: Mapping[str, Rows]) -> None:
    _words(file, len(arrays))
    for name, rows in arrays.items():
        _text(file, name)
        _array(file, rows)


def _matrix(file: BinaryIO, matrix: Coordinate | Compressed, nodes: int, dtype: str) -> None:
    if isinstance(matrix, Coordinate):
        magic, arrays, sorted_flags = _COORDINATE, (matrix.sources, matrix.destinations, Rows.arange(0, 0)), 2
    else:
        magic, arrays, sorted_flags = _COMPRESSED, (matrix.pointers, matrix.indices, matrix.edges), 1
    _words(file, magic, nodes, nodes)
    for rows in arrays:
        _array(file, rows.astype(dtype))
    file.write(bytes(sorted_flags))


def _schema(file: BinaryIO) -> None:
    """The graph of types: one node type, with one relation to itself."""
    _words(file, _SCHEMA)
    zero = Rows.full(1, 0, np.int64)
    _matrix(file, Compressed(Rows.arange(0, 2), zero, zero), 1, "int64")
