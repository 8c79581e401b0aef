"""How to read the input."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from ..errors import InputError
from ..options import option, whole_number

# What a description file says for each of its tables, and a format with its own schema has no use for.
SCHEMA_OPTIONS = (
    *("src_column", "dst_column", "relation_column", "relation_feature", "edge_features", "src_type", "dst_type"),
    *("edges_along", "nodes", "node_id", "node_features", "labels", "label_columns", "mask"),
    *("held_out", "held_out_after", "time_column", "node_header", "node_delimiter"),
)


@dataclass(frozen=True)
class InputOptions:
    """Reading the input."""

    input_format: str | None = option(
        None,
        "how to read a file whose name and first line do not tell (default: recognised)",
        choices=("edges", "matrix-market", "metis", "webgraph"),
    )
    src_column: int | str | None = option(
        None, "the column of source IDs, by name or position from 0", metavar="COLUMN"
    )
    dst_column: int | str | None = option(None, "the column of destination IDs", metavar="COLUMN")
    relation_column: int | str | None = option(
        None, "the column that names each edge's type, or none (default: recognised)", metavar="COLUMN"
    )
    relation_feature: str | None = option(
        None, "keep one edge type, and store the relation as this integer feature", metavar="NAME"
    )
    edge_features: Any = option(
        None, "columns to store with the edges: [NAME=]COLUMN[..LAST][:DTYPE],...", action="append", metavar="LIST"
    )
    src_type: str | None = option(None, "the node type of the sources, if the graph is bipartite", metavar="NAME")
    dst_type: str | None = option(None, "the node type of the destinations", metavar="NAME")
    edges_along: str | None = option(
        None, "what an edge is in an array of shape (2, 2) (default: by the shape)", choices=("rows", "columns")
    )
    nodes: Any = option(None, "a table with one row for every node", action="append", metavar="FILE")
    node_id: int | str | None = option(None, "the column of IDs in node tables (default: recognised)", metavar="COLUMN")
    node_features: Any = option(
        None, "columns of --nodes to store, as in --edge-features", action="append", metavar="LIST"
    )
    node_header: str | None = option(None, "as --header, for node tables and masks", metavar="yes|no")
    node_delimiter: str | None = option(None, "as --delimiter, for node tables and masks", metavar="CHAR")
    labels: Any = option(
        None,
        "a table that may cover only some nodes; each feature gets a mask has_NAME",
        action="append",
        metavar="FILE",
    )
    label_columns: Any = option(
        None, "columns of --labels to store (default: all but the IDs)", action="append", metavar="LIST"
    )
    mask: Any = option(None, "a node mask from a list of IDs; may be repeated", action="append", metavar="NAME=FILE")
    held_out: Any = option(
        None, "edges to keep out of the graph; may be repeated", action="append", metavar="NAME=FILE"
    )
    held_out_after: Any = option(
        None, "hold out the edges after a time; may be repeated", action="append", metavar="NAME=TIME"
    )
    time_column: int | str | None = option(None, "the column that --held-out-after looks at", metavar="COLUMN")
    drop_dangling: bool = option(False, "drop edges with an unknown endpoint, and their features, instead of stopping")
    delimiter: str | None = option(
        None, "what separates columns in text: one character, tab or space (default: recognised)", metavar="CHAR"
    )
    header: str | None = option(
        None, "whether text files start with column names (default: recognised)", metavar="yes|no"
    )
    comments: str | None = option(
        None, "the characters that start a comment line, or none (default: # and %)", metavar="CHARS"
    )
    skip_lines: int = option(0, "lines to skip at the top of each text file", type=int, metavar="N")
    encoding: str = option("utf-8", "the encoding of text files", metavar="NAME")
    fill_missing: float | None = option(
        None, "store this number where a feature has no value, instead of stopping", type=float, metavar="NUMBER"
    )
    float_dtype: str | None = option(
        None, "cast every float feature, refusing overflow", choices=("float16", "float32", "float64")
    )

    def __post_init__(self) -> None:
        whole_number("--skip-lines", self.skip_lines, 0)
        for name in ("header", "node_header"):
            if isinstance(value := getattr(self, name), bool):
                object.__setattr__(self, name, "yes" if value else "no")
            elif value not in (None, "yes", "no"):
                raise InputError(f"--{name.replace('_', '-')} is {value!r}. Give yes or no.")
        if not isinstance(self.fill_missing, Real | None):
            raise InputError(f"--fill-missing is {self.fill_missing!r}. Give a number.")

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """Fail if any of the options `names` is set, since it would have no effect."""
        for name in names:
            if (value := getattr(self, name)) is not None and value is not False:
                raise InputError(f"--{name.replace('_', '-')} does not apply {reason}.")
