"""Files that hold arrays for each type. A part's columns are split only here, so that plans stay small."""

from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

from ...storage.exports.dgl_binary import write_tensors
from ...storage.exports.parquet_table import write_table
from ...storage.exports.streams import split
from ...storage.exports.torch_archive import save_torch
from ...storage.rows import Array, Rows


def write_tensor_per_type(file: BinaryIO, names: Sequence[str], counts: Array, rows: Rows) -> None:
    write_tensors(file, dict(zip(names, split(rows, counts), strict=True)))


def save_pyg_graph(
    file: BinaryIO, sizes: Mapping[Any, tuple[int, int]], counts: Array, columns: Mapping[str, Rows]
) -> None:
    """`sizes` has the node counts at both ends of each edge type, under None if the graph is homogeneous."""
    graphs: dict[Any, dict[str, Any]] = {key: {"size": size} for key, size in sizes.items()}
    for name, rows in columns.items():
        for graph, share in zip(graphs.values(), split(rows, counts), strict=True):
            graph[name] = share
    save_torch(file, graphs.get(None, graphs))


def write_table_range(
    file: BinaryIO, shared: Mapping[str, Rows], start: int, stop: int, own: Mapping[str, Rows]
) -> None:
    """A range of the columns that all types share, and then one type's own."""
    write_table(file, {**{name: rows.cut(start, stop) for name, rows in shared.items()}, **own})
