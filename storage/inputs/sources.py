"""Recognises what kind of source the user gave."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..errors import InputError
from ..location import Location
from ..schema import fingerprint
from .chunked import METADATA_NAMES, describe_chunked, read_json
from .description import describe_edge_list, describe_tables, read_description
from .frames import is_frame
from .model import Source
from .options import SCHEMA_OPTIONS, InputOptions

__all__ = ["Source", "describe"]


def describe(source: Any, options: InputOptions) -> Source:
    """What `source` holds, as far as its metadata, headers and first rows tell."""
    found = _describe_path(Location.of(source), options) if _is_path(source) else _describe_object(source, options)
    # The other options name files and columns, and a source's own fingerprint covers what those hold.
    settings = {name: value for name, value in vars(options).items() if name not in SCHEMA_OPTIONS}
    return replace(found, fingerprint=fingerprint(found.fingerprint, settings), float_dtype=options.float_dtype)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | Location)


def _describe_path(location: Location, options: InputOptions) -> Source:
    if location.is_folder():
        location = next((location / name for name in METADATA_NAMES if (location / name).exists()), location)
    suffix = location.name.lower().rpartition(".")[2]
    if suffix in ("yaml", "yml"):
        raise InputError(f"{location} is YAML, which halocut does not read. Write a description in TOML or JSON.")
    if suffix not in ("json", "toml") or not location.exists() or location.is_folder():
        from .other_formats import describe_other

        return describe_other(location, options) or describe_edge_list(location, options)
    document = read_description(location) if suffix == "toml" else read_json(location)
    if not isinstance(document, dict):
        raise InputError(f"{location} does not hold a JSON object. Give DGL's metadata.json, or a description.")
    if document.keys() & {"node_type", "edge_type", "graph_name"}:
        return describe_chunked(location, document, options)
    return describe_tables(document, location, options)


def _describe_object(source: Any, options: InputOptions) -> Source:
    if isinstance(source, Mapping) and "edges" in source:
        return describe_tables(source, None, options)
    if is_frame(source) or (isinstance(source, list | tuple) and source and all(map(_is_path, source))):
        return describe_edge_list(source, options)
    from .objects import describe_other_object

    if other := describe_other_object(source, options):
        return other
    raise InputError(f"A {type(source).__name__} cannot be read as a graph. Give a path, an array or a data frame.")
