"""What ``torch.save`` writes, without torch: a zip file of one pickle and each tensor's raw bytes."""

import math
import pickle
import struct
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from ..rows import Rows
from .streams import write_rows

STORAGE_CLASSES = {
    "bool": "BoolStorage",
    "int8": "CharStorage",
    "uint8": "ByteStorage",
    "int16": "ShortStorage",
    "int32": "IntStorage",
    "int64": "LongStorage",
    "float16": "HalfStorage",
    "float32": "FloatStorage",
    "float64": "DoubleStorage",
    "complex64": "ComplexFloatStorage",
    "complex128": "ComplexDoubleStorage",
}
_ALIGNMENT = 64  # of payloads, so that torch.load(mmap=True) gives aligned tensors
_HEADER_BYTES = 30 + 20 + 4  # a member's header, its ZIP64 field, and the start of the padding field


@dataclass(frozen=True)
class Instance:
    """An object of a class that only the reader has, restored from its `state`."""

    module: str
    name: str
    state: Any


def save_torch(file: BinaryIO, value: Any) -> None:
    """Stream `value` into `file`, for ``torch.load`` to read.

    It is made of None, bool, int, str, tuples, lists, dicts and `Instance`s. `Rows` and NumPy arrays in one of
    `STORAGE_CLASSES` become tensors.
    """
    payloads: list[Rows] = []
    pickled = pickle.PROTO + b"\x02" + _pickled(value, payloads) + pickle.STOP
    texts = {"data.pkl": pickled, "byteorder": b"little", "version": b"3\n"}
    members = {name: Rows.of(np.frombuffer(text, np.uint8)) for name, text in texts.items()}
    members |= {f"data/{key}": rows for key, rows in enumerate(payloads)}
    with zipfile.ZipFile(file, "w") as archive:
        for name, rows in members.items():
            member = zipfile.ZipInfo(f"archive/{name}")
            padding = -(file.tell() + _HEADER_BYTES + len(member.filename)) % _ALIGNMENT
            member.extra = struct.pack("<2sH", b"FB", padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as content:
                write_rows(content, rows)


def _global(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _tuple(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def _pickled(value: Any, payloads: list[Rows]) -> bytes:
    """The opcodes that build `value`. Its tensors' bytes are left to the caller, in `payloads`."""
    match value:
        case None:
            return pickle.NONE
        case bool():
            return pickle.NEWTRUE if value else pickle.NEWFALSE
        case int():
            return pickle.LONG1 + struct.pack("<Bq", 8, value)
        case str():
            return pickle.BINUNICODE + struct.pack("<I", len(value.encode())) + value.encode()
        case tuple():
            return _tuple(*(_pickled(item, payloads) for item in value))
        case list():
            items = b"".join(_pickled(item, payloads) for item in value)
            return pickle.EMPTY_LIST + pickle.MARK + items + pickle.APPENDS
        case Mapping():
            items = b"".join(_pickled(item, payloads) for pair in value.items() for item in pair)
            return pickle.EMPTY_DICT + pickle.MARK + items + pickle.SETITEMS
        case Instance(module, name, state):
            return _global(module, name) + pickle.EMPTY_TUPLE + pickle.NEWOBJ + _pickled(state, payloads) + pickle.BUILD
        case np.ndarray():
            return _tensor(Rows.of(value.reshape(-1)), value.shape, payloads)
        case Rows():
            return _tensor(value, value.shape, payloads)
    raise TypeError(f"a torch archive cannot hold a {type(value).__name__}")


def _tensor(rows: Rows, shape: tuple[int, ...], payloads: list[Rows]) -> bytes:
    def plain(*values: Any) -> list[bytes]:
        return [_pickled(value, payloads) for value in values]

    shape = tuple(map(int, shape))
    strides = tuple(math.prod(max(1, length) for length in shape[axis + 1 :]) for axis in range(len(shape)))
    kind = _global("torch", STORAGE_CLASSES[rows.dtype.name])
    storage = _tuple(*plain("storage"), kind, *plain(str(len(payloads)), "cpu", math.prod(shape))) + pickle.BINPERSID
    payloads.append(rows)
    hooks = _global("collections", "OrderedDict") + pickle.EMPTY_TUPLE + pickle.REDUCE
    arguments = _tuple(storage, *plain(0, shape, strides, False), hooks)
    return _global("torch._utils", "_rebuild_tensor_v2") + arguments + pickle.REDUCE
