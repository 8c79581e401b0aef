"""Recognises what kind of source the user gave."""

import os
from dataclasses import replace
from typing import Any

from ..errors import InputError
from ..location import Location
from ..schema import fingerprint
from .chunked import METADATA_NAMES, describe_chunked, read_json
from .model import Source
from .objects import describe_arrays
from .options import InputOptions

__all__ = ["Source", "describe"]


def describe(source: Any, options: InputOptions) -> Source:
    """What `source` holds, as far as its metadata, headers and first rows tell."""
    is_path = isinstance(source, str | os.PathLike | Location)
    found = _describe_path(Location.of(source), options) if is_path else _describe_object(source, options)
    return replace(found, fingerprint=fingerprint(found.fingerprint, options), float_dtype=options.float_dtype)


def _describe_path(location: Location, options: InputOptions) -> Source:
    if location.is_folder():
        location = next((location / name for name in METADATA_NAMES if (location / name).exists()), location)
    if not location.exists():
        raise InputError(f"{location} does not exist. Check the path.")
    if location.name.lower().endswith(".json"):
        return describe_chunked(location, read_json(location), options)
    raise InputError(f"{location} has no metadata.json. Give a graph in DGL's chunked format.")


def _describe_object(source: Any, options: InputOptions) -> Source:
    if arrays := describe_arrays(source, options):
        return arrays
    raise InputError(f"A {type(source).__name__} cannot be read as a graph. Give a path or a URL.")
