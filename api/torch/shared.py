"""A part in shared memory, so that several trainers on one machine hold it once.

The segment starts with the length of a JSON header, which is written last. The header and the arrays follow.
"""

import json
import os
import re
import time
import uuid
import weakref
from contextlib import suppress
from itertools import accumulate
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..part import Part
from ..storage.errors import InputError, RunError
from ..storage.rows import Array
from .features import FloatDtype, Selection, torch_dtype
from .loading import Key, Source, describe, fill, sources_of, tensor_on
from .tensors import PartTensors

FOLDER = Path("/dev/shm")
_PREFIX = "halocut-"
_NAME = re.compile(r"[\w.-]{1,200}", re.ASCII)
_LENGTH_BYTES, _ALIGNMENT = 8, 64
_POLL_SECONDS = 0.05


class SharedPart:
    """Owns the name. `close` removes it, and so does this object's or this process's end."""

    def __init__(self, name: str, segment: SharedMemory) -> None:
        self.name = name
        self._remove = weakref.finalize(self, _remove, segment, os.getpid())

    def close(self) -> None:
        """Tensors that are already attached stay valid, and the memory is freed with the last of them."""
        self._remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<halocut.torch.SharedPart {self.name!r}>"


def _remove(segment: SharedMemory, creator: int) -> None:
    if os.getpid() == creator:  # a forked trainer inherits the object, but not the duty
        with suppress(FileNotFoundError):
            segment.unlink()


def share(
    part: Part,
    name: str | None = None,
    *,
    node_features: Selection = None,
    edge_features: Selection = None,
    dtype: FloatDtype = None,
    halo_features: bool = False,
) -> SharedPart:
    """Read a part into shared memory, for any process of this user to `attach`. The options are `load_part`'s."""
    name = uuid.uuid4().hex if name is None else name
    path, facts = _path_of(name), describe(part)
    sources = sources_of(part, node_features, edge_features, dtype, halo_features)
    arrays = [[key, str(s.dtype).removeprefix("torch."), s.rows.shape, s.nbytes] for key, s in sources.items()]
    header = json.dumps({"facts": facts, "arrays": arrays}).encode()
    offsets = _offsets(len(header), [source.nbytes for source in sources.values()])
    try:
        # Python's resource tracker removes the segment even if this process is killed.
        segment = SharedMemory(path.name, create=True, size=offsets[-1])
    except FileExistsError:
        raise InputError(f"A part is already shared as {name!r}. Choose another name, or remove {path}.") from None
    segment.close()
    shared = SharedPart(name, segment)
    try:
        _write(path, part, sources, header, offsets)
    except BaseException:
        shared.close()
        raise
    return shared


def _write(path: Path, part: Part, sources: dict[Key, Source], header: bytes, offsets: list[int]) -> None:
    with path.open("r+b", buffering=0) as file:
        try:
            os.posix_fallocate(file.fileno(), 0, offsets[-1])  # or else a lack of room would end in SIGBUS
        except OSError as error:
            raise RunError(
                f"{FOLDER} has no room for the {offsets[-1]:,} bytes of part {part.number} ({error.strerror}). "
                "Enlarge it (in Docker, with --shm-size), or share fewer features."
            ) from None
        memory = np.asarray(np.memmap(file, np.uint8, "r+"))
        places = zip(sources.items(), offsets, strict=False)
        fill(part, sources, {key: memory[offset : offset + source.nbytes] for (key, source), offset in places})
        os.pwrite(file.fileno(), header, _LENGTH_BYTES)
        os.pwrite(file.fileno(), len(header).to_bytes(_LENGTH_BYTES, "little"), 0)


def attach(name: str, timeout: float = 0) -> PartTensors:
    """The part that `share` put under `name`, waiting up to `timeout` seconds for it. Nothing is copied.

    A change to one of these tensors stays within this process.
    """
    path, deadline = _path_of(name), time.monotonic() + timeout
    while (memory := _map_if_complete(path)) is None:
        if time.monotonic() >= deadline:
            raise InputError(
                f"No part is shared as {name!r} on this machine. Keep what share() returns open while others "
                "attach, and give attach() a timeout if it may start first."
            )
        time.sleep(_POLL_SECONDS)
    length = int.from_bytes(memory[:_LENGTH_BYTES].tobytes(), "little")
    header: dict[str, Any] = json.loads(memory[_LENGTH_BYTES : _LENGTH_BYTES + length].tobytes())
    offsets = _offsets(length, [size for *_, size in header["arrays"]])
    loaded = {
        tuple(key): tensor_on(memory[offset : offset + size], torch_dtype(dtype), tuple(shape))
        for (key, dtype, shape, size), offset in zip(header["arrays"], offsets, strict=False)
    }
    return PartTensors(**header["facts"], loaded=loaded)


def _map_if_complete(path: Path) -> Array | None:
    # Not through SharedMemory: before Python 3.13, each process that opens one also removes it at its end.
    with suppress(FileNotFoundError), path.open("rb") as file:
        if any(file.read(_LENGTH_BYTES)):
            return np.asarray(np.memmap(file, np.uint8, "c"))
    return None


def _offsets(header_bytes: int, sizes: list[int]) -> list[int]:
    """Where each array starts, and then the segment's size."""
    return list(accumulate(-(-size // _ALIGNMENT) * _ALIGNMENT for size in [_LENGTH_BYTES + header_bytes, *sizes]))


def _path_of(name: str) -> Path:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a shared part. Use up to 200 letters, digits, '.', '_' and '-'.")
    if not FOLDER.is_dir():
        raise RunError(f"Sharing a part needs Linux's {FOLDER}. Call load_part in each process instead.")
    return FOLDER / f"{_PREFIX}{name}"
