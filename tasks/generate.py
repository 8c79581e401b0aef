"""Tasks that each write one file of a synthetic graph, a batch at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from ..storage.arrays import digest
from ..storage.location import Location
from . import generate_kernels as kernels

# Also the size of a Parquet row group, so it must not depend on the budget.
BATCH_ROWS = 1 << 20
BATCH_CELLS = 1 << 21
TASK_BYTES = 96 << 20
CLASSES = 16


@dataclass(frozen=True)
class Nodes:
    name: str
    count: int
    communities: int
    seed: int

    @property
    def key(self) -> np.uint64:
        return _key(self.seed, self.name)

    def ranks(self, rows: range) -> NDArray[np.int64]:
        ids = np.arange(rows.start, rows.stop, dtype=np.int64)
        kernels.permute(ids, self.key, self.count, True)
        return ids

    def labels(self, rows: range) -> NDArray[np.int64]:
        return self.ranks(rows) % self.communities % CLASSES

    def features(self, width: int, rows: range) -> NDArray[np.float32]:
        """Noise with a hint of the label, so that a model has something to learn."""
        values = kernels.noise(_key(self.seed, f"{self.name} features"), rows.start, rows.stop, width)
        values[np.arange(len(rows)), self.labels(rows) % width] += 1
        return values

    def owners(self, parts: int, rows: range) -> NDArray[np.int64]:
        """The community modulo `parts`. Where there are more parts than communities, each is dealt to several."""
        place, community = np.divmod(self.ranks(rows), self.communities)
        if parts <= self.communities:
            return np.asarray(community % parts)
        shares = -((community - parts) // self.communities)
        return np.asarray(community + self.communities * (place % shares))


@dataclass(frozen=True)
class Edges:
    source: Nodes
    relation: str
    destination: Nodes
    count: int
    between: float
    hub_share: float

    @property
    def name(self) -> str:
        return f"{self.source.name}:{self.relation}:{self.destination.name}"

    def ends(self, rows: range) -> NDArray[np.int64]:
        """Input IDs: sources in the first row, destinations in the second."""
        source, destination = self.source, self.destination
        key, counts = _key(source.seed, self.name), (source.count, destination.count)
        ends = kernels.draw_edges(key, rows.start, rows.stop, counts, source.communities, self.between, self.hub_share)
        for ranks, nodes in zip(ends, (source, destination), strict=True):
            kernels.permute(ranks, nodes.key, nodes.count, False)
        return ends

    def features(self, width: int, rows: range) -> NDArray[np.float32]:
        return kernels.noise(_key(self.source.seed, f"{self.name} features"), rows.start, rows.stop, width)

    def table(self, ids: str, with_relation: bool, rows: range) -> pa.Table:
        columns = {
            name: self._original_ids(end, ids) for name, end in zip(("src", "dst"), self.ends(rows), strict=True)
        }
        if with_relation:
            columns["relation"] = pa.repeat(self.relation, len(rows))
        return pa.table(columns)

    def _original_ids(self, input_ids: NDArray[np.int64], form: str) -> pa.Array:
        if form == "sparse":
            kernels.spread(input_ids, self.source.key)
        # Unlike pa.array, this does not import pandas.
        column = pa.Array.from_buffers(pa.int64(), len(input_ids), [None, pa.py_buffer(input_ids)])
        if form == "string":
            return pyarrow.compute.binary_join_element_wise("user", column.cast(pa.string()), "-")
        return column


def _key(seed: int, stream: str) -> np.uint64:
    return np.uint64(digest(f"{seed} {stream}".encode()))


def _batches(rows: range, size: int) -> Iterator[range]:
    """At least one, so that an empty file gets its header too."""
    return (rows[first : first + size] for first in range(0, max(1, len(rows)), size))


def write_npy(location: Location, rows: range, make: Callable[[range], NDArray[Any]]) -> None:
    empty = make(rows[:0])
    header = {**np.lib.format.header_data_from_array_1_0(empty), "shape": (len(rows), *empty.shape[1:])}
    with location.create() as file:
        np.lib.format.write_array_header_1_0(file, header)
        for batch in _batches(rows, max(1, BATCH_CELLS // max((2, *empty.shape[1:])))):
            file.write(make(batch).reshape(-1).view(np.uint8).data)


def write_edge_array(location: Location, rows: range, edges: Edges) -> None:
    write_npy(location, rows, lambda batch: np.ascontiguousarray(edges.ends(batch).T))


def write_parquet(location: Location, rows: range, make: Callable[[range], pa.Table]) -> None:
    writer = partial(pyarrow.parquet.ParquetWriter, use_dictionary=["relation"])
    with location.create() as file, writer(file, make(rows[:0]).schema) as parquet:
        for batch in _batches(rows, BATCH_ROWS):
            parquet.write_table(make(batch))


def write_csv(location: Location, rows: range, make: Callable[[range], pa.Table], with_header: bool) -> None:
    """Commas under a header, or else spaces, which are all that DGL's pipeline reads."""
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter="," if with_header else " ", quoting_style="none", batch_size=1 << 14
    )
    with location.create() as file:
        if with_header:
            file.write(f"{','.join(make(rows[:0]).column_names)}\n".encode())
        for batch in _batches(rows, BATCH_ROWS // 4):
            pyarrow.csv.write_csv(make(batch), file, options)


def write_assignment(location: Location, nodes: Nodes, parts: int) -> None:
    write_csv(location, range(nodes.count), lambda rows: pa.table({"part": nodes.owners(parts, rows)}), False)


def write_file(location: Location, write: Callable[[Location], None]) -> None:
    write(location)
