"""Recognises the files and folders that declare their own graph: stores, OGB, Matrix Market, METIS and WebGraph."""

import re
from contextlib import suppress

from ..errors import InputError
from ..location import Location
from ..manifest import is_halocut_folder
from ..store import Store
from .adjacency import describe_metis, describe_webgraph
from .first_lines import FirstLines
from .matrix_market import BANNER, describe_matrix
from .model import Source
from .ogb import describe_ogb
from .options import InputOptions
from .stores import describe_store

_SUFFIXES = {"mtx": "matrix-market", "graph": "metis", "metis": "metis", "graph-txt": "webgraph"}
_SUFFIX = re.compile(r".*?\.([^.]*)(\.(gz|bz2|zst|lz4))?")


def _format_of(location: Location) -> str | None:
    with suppress(InputError):  # whoever reads the file says what is wrong with it
        if BANNER.match(FirstLines.of(location, 64).data):
            return "matrix-market"
    match = _SUFFIX.fullmatch(location.name.lower())
    return _SUFFIXES.get(match[1]) if match else None


def describe_other(location: Location, options: InputOptions) -> Source | None:
    """The source at `location`, if it is in one of these formats."""
    kind = options.input_format
    if kind is None and location.is_folder():
        if is_halocut_folder(location):
            return describe_store(Store.open(location), options)
        return describe_ogb(location, options)
    if kind is None and location.exists():
        kind = _format_of(location)
    if kind == "matrix-market":
        return describe_matrix(FirstLines.of(location), options)
    if kind == "metis":
        return describe_metis(location, options)
    return describe_webgraph(location, options) if kind == "webgraph" else None
