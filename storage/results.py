"""Task results as bytes, so that a rerun can skip finished tasks. Nothing is pickled.

A result is made of None, numbers, text, bytes, lists, tuples, dicts, NumPy arrays, `Rows`, and this
package's dataclasses.
"""

from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import msgpack
import numpy as np

from .arrays import digest
from .location import Location
from .rows import Rows, Window

_PACKAGE = __name__.partition(".")[0]
_TUPLE, _ARRAY, _ROWS, _LOCATION, _RECORD = range(5)


class SecretError(Exception):
    """A result points to a URL with credentials, outside all the roots, and so must not be stored."""


def _relative(location: Location, roots: tuple[str, ...]) -> list[Any]:
    """The number of the first root that holds `location`, if any does, and the rest of its path."""
    for number, root in enumerate(roots):
        if f"{location.url}/".startswith(f"{root}/"):
            return [number, location.url[len(root) :]]
    if str(location) != location.url:
        raise SecretError(str(location))
    return [None, location.url]


def encode(result: Any, roots: tuple[str, ...] = ()) -> bytes:
    """`result` as bytes. Locations under `roots` are kept relative to them, and so hold no credentials."""

    def pack(value: Any) -> bytes:
        return bytes(msgpack.packb(value, default=extension, strict_types=True))

    def extension(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, tuple):
            return msgpack.ExtType(_TUPLE, pack(list(value)))
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return msgpack.ExtType(_ARRAY, pack([value.dtype.str, list(value.shape), value.tobytes()]))
        if isinstance(value, Rows):
            return msgpack.ExtType(_ROWS, pack([value.dtype.str, value.row_shape, value.windows]))
        if isinstance(value, Location):
            return msgpack.ExtType(_LOCATION, pack(_relative(value, roots)))
        if is_dataclass(value):
            kind, values = type(value), [getattr(value, each.name) for each in fields(value)]
            return msgpack.ExtType(_RECORD, pack([kind.__module__, kind.__name__, values]))
        raise TypeError(f"a task result cannot hold a {type(value).__name__}")

    body = pack(result)
    return digest(body).to_bytes(8, "little") + body


def decode(data: bytes, roots: tuple[str, ...] = ()) -> Any:
    """The result that `encode` was given. Raises ValueError if `data` is damaged."""

    def unpack(packed: bytes) -> Any:
        return msgpack.unpackb(packed, ext_hook=extension, strict_map_key=False)

    def extension(code: int, packed: bytes) -> Any:
        items = unpack(packed)
        if code == _TUPLE:
            return tuple(items)
        if code == _ARRAY:
            return np.frombuffer(items[2], items[0]).reshape(items[1]).copy()
        if code == _ROWS:
            return Rows(items[0], items[1], (Window(*window) for window in items[2]))
        if code == _LOCATION:
            return Location(("" if items[0] is None else roots[items[0]]) + items[1])
        module, name, values = items
        kind = getattr(import_module(module), name) if module.startswith(f"{_PACKAGE}.") else None
        if not (isinstance(kind, type) and is_dataclass(kind)):
            raise ValueError(f"{module}.{name} is not a result type")
        return kind(**{each.name: value for each, value in zip(fields(kind), values, strict=True)})

    if digest(data[8:]).to_bytes(8, "little") != data[:8]:
        raise ValueError("the recorded result is damaged")
    return unpack(data[8:])
