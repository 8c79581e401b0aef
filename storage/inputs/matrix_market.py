"""Matrix Market's coordinate format. The entry in row i and column j is an edge from i to j."""

import re
from dataclasses import dataclass, replace

from ..errors import InputError
from ..rows import Rows, index_dtype
from ..schema import DenseGraph, EdgeSet, Feature, NodeSet
from .assembled import refuse_options, source_facts, stem_of, unread
from .first_lines import FirstLines
from .model import Source, split_edge_type
from .objects import MATRIX_VALUES, matrix_edge_type
from .options import InputOptions
from .selection import Selection, select_feature, select_index
from .sniffing import Hints, open_text

BANNER = re.compile(rb"(\xef\xbb\xbf)?\s*%+ ?MatrixMarket\s", re.IGNORECASE)
GENERAL, SKEW = "general", "skew-symmetric"
_KIND = re.compile(
    r".*matrixmarket\s+matrix\s+coordinate\s+(pattern|integer|real|double)\s+(general|(?:skew-)?symmetric)"
)


@dataclass(frozen=True, kw_only=True)
class MatrixSource(Source):
    graph: DenseGraph  # with the file's entries as `unread` edges
    columns: tuple[Selection, ...]  # rows, columns, and the values if there are any
    symmetry: str


def _kind(head: FirstLines) -> tuple[str, str]:
    banner = next((line.text for line in head), "")
    if not (match := _KIND.fullmatch(banner.lower())):
        raise InputError(
            f"{head.stream.location} starts with {banner[:80]!r}. Give a file that starts with '%%MatrixMarket matrix "
            "coordinate', then pattern, integer or real, then general, symmetric or skew-symmetric; "
            "or read it with --input-format edges."
        )
    return match[1], match[2]


def describe_matrix(head: FirstLines, options: InputOptions) -> MatrixSource:
    refuse_options(options, "a Matrix Market file", "input_format")
    location, (field, symmetry) = head.stream.location, _kind(head)
    line, (height, width, count) = head.counts(3, 3, "It must give the numbers of rows, columns and entries.")
    if symmetry != GENERAL and height != width:
        raise InputError(f"{location} is {symmetry}, but has {height:,} rows and {width:,} columns. Correct either.")
    body = replace(options, delimiter=" ", header="no", comments="%", skip_lines=line.number)
    table = open_text(location, body, Hints(numeric=True))
    if not table.is_empty and len(table.types) != (needed := 2 + (field != "pattern")):
        raise InputError(
            f"{location} has {len(table.types)} values in a line, where a {field} matrix has {needed}, separated by "
            "spaces. Correct its first line, or its entries."
        )
    # The bounds that the file declares are checked as the IDs are made to count from 0.
    below = (1 << 8 * index_dtype(max(height, width)).itemsize - 1) - 1
    columns = [
        select_index(f"the {side}", [(table, (number,))], below + 1, "Correct the line.")
        for number, side in enumerate(("row", "column"))
    ]
    dtype = "int64" if field == "integer" else "float64"
    columns += [] if field == "pattern" else [select_feature(MATRIX_VALUES, [(table, (2,))], None, dtype)]

    name = matrix_edge_type(height, width)
    sides = dict(zip(split_edge_type(location, name)[::2], (height, width), strict=True))
    nodes = tuple(NodeSet(side, size, original_ids=Rows.arange(1, size + 1)) for side, size in sides.items())
    features = tuple(Feature(MATRIX_VALUES, unread(count, dtype)) for _ in columns[2:])
    edges = EdgeSet(name, 0, len(nodes) - 1, unread(count), unread(count), features)
    graph = DenseGraph(stem_of(location), nodes, (edges,))
    direction = "from row to column" if symmetry == GENERAL else "and the reverse of each that is not a self-loop"
    title = f"{location}: a {symmetry} Matrix Market file; IDs from 1; edges {direction}"
    facts = source_facts(title, graph, (location.name, table.stamp), [location], sum(c.nbytes for c in columns))
    if symmetry != GENERAL:
        facts["outline"] = replace(facts["outline"], edges=2 * count, exact=False)
    return MatrixSource(graph=graph, columns=tuple(columns), symmetry=symmetry, **facts)
