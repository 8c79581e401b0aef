"""A file or folder, on a local disk or at any fsspec URL."""

import errno
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .redaction import redact as redact
from .remote import Remote

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"

_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "Last-Modified")
_REMOVAL_ATTEMPTS = 5
_REQUESTS_AT_ONCE = 16
Answer = TypeVar("Answer")


@dataclass(frozen=True, repr=False)
class Location:
    """An absolute path or a URL. It means the same on every worker, and prints without credentials."""

    url: str

    @classmethod
    def of(cls, path: "PathLike | Location") -> "Location":
        if isinstance(path, Location):
            return path
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"{path!r} is not a path or URL. Give one as a string or a pathlib.Path.")
        text = os.fspath(path).removeprefix("file://")
        return cls(text.rstrip("/") if "://" in text else os.path.abspath(os.path.expanduser(text)))

    def __truediv__(self, name: str | int) -> "Location":
        path, query = self._path_and_query()
        return Location(f"{path.rstrip('/')}/{name}{query}")

    def __repr__(self) -> str:
        return redact(self.url)

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        path, query = self._path_and_query()
        return Location((path.rpartition("/")[0] or "/") + query)

    def holds(self, other: "Location") -> bool:
        """Whether `other` is this file or folder, or lies within it. Local links are followed."""
        outer, inner = (os.path.realpath(each.url) if each.is_local else str(each) for each in (self, other))
        return f"{inner}/".startswith(f"{outer.rstrip('/')}/")

    def filesystem(self) -> tuple[Any, str]:
        """The fsspec file system and the path within it."""
        remote = Remote(self.url)
        return remote.once(lambda: remote.place)

    def exists(self) -> bool:
        return os.path.exists(self.url) if self.is_local else bool(self._call("exists"))

    def is_folder(self) -> bool:
        return os.path.isdir(self.url) if self.is_local else bool(self._call("isdir"))

    def size(self) -> int:
        return os.path.getsize(self.url) if self.is_local else int(self._call("size"))

    def stamp(self) -> str:
        """Text that changes whenever the file does."""
        if self.is_local:
            status = os.stat(self.url)
            return f"{status.st_size} {status.st_mtime_ns}"
        return _stamp_of(self._call("info"))

    def stamps(self) -> dict[str, str]:
        """A stamp for every file within this folder, at any depth, by its path from here."""
        path = self.filesystem()[1]
        return {name[len(path) + 1 :]: _stamp_of(info) for name, info in self._call("find", detail=True).items()}

    def names(self) -> list[str]:
        """The names directly inside this folder, sorted; none if it does not exist."""
        try:
            return sorted(os.listdir(self.url)) if self.is_local else Remote(self.url).names()
        except FileNotFoundError:
            return []

    def sizes(self) -> dict[str, int]:
        """The size of each file directly inside this folder, by name; none if it does not exist."""
        try:
            if self.is_local:
                with os.scandir(self.url) as entries:
                    return {entry.name: size for entry in entries if (size := _size_of(entry)) is not None}
            listed = self._call("ls", detail=True)
        except FileNotFoundError:
            return {}
        return {info["name"].rpartition("/")[2]: info["size"] for info in listed if info["type"] == "file"}

    def open(self) -> BinaryIO:
        return open(self.url, "rb") if self.is_local else Remote(self.url).open()

    def read(self) -> bytes:
        if not self.is_local:
            return bytes(self._call("cat_file"))
        with open(self.url, "rb") as file:
            return file.read()

    def read_into(self, buffer: NDArray[np.uint8], offset: int = 0) -> int:
        """Fill `buffer` from `offset` on. Returns the bytes read, which are fewer if the file ends first."""
        if not len(buffer):
            return 0
        if self.is_local:
            with open(self.url, "rb") as file:
                file.seek(offset)
                return file.readinto(buffer.data)
        data = Remote(self.url).read_range(offset, len(buffer))
        buffer[: len(data)] = np.frombuffer(data, np.uint8)
        return len(data)

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        """A file to stream into. It appears under its name only once it is whole."""
        if not self.is_local:
            with Remote(self.url).create() as file:
                yield file
            return
        # An object store shows an upload all at once; on a disk, a rename does the same.
        partial = f"{self.url}.{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}"
        if not os.path.isdir(self.parent.url):
            os.makedirs(self.parent.url, exist_ok=True)
        try:
            with open(partial, "wb") as local_file:
                yield local_file
            os.replace(partial, self.url)
        except BaseException as error:
            with suppress(OSError):
                os.remove(partial)
            if isinstance(error, OSError) and error.errno and error.filename in (None, partial):
                error.filename = self.url
            raise

    def write(self, data: bytes | NDArray[np.uint8]) -> None:
        if not self.is_local:
            Remote(self.url).write(bytes(data))
            return
        with self.create() as file:
            file.write(memoryview(cast(bytes, data)))

    def remove(self) -> None:
        """Delete this file, or this folder with all that it holds. Absence is no error."""
        with suppress(FileNotFoundError):
            if not self.is_local:
                Remote(self.url).remove()
            elif os.path.isdir(self.url) and not os.path.islink(self.url):
                _remove_tree(self.url)
            else:
                os.remove(self.url)

    def remove_if_empty(self) -> None:
        """Object stores have no empty folders to remove."""
        if self.is_local:
            with suppress(OSError):
                os.rmdir(self.url)

    def _path_and_query(self) -> tuple[str, str]:
        """A web address keeps its signature at the end, whatever is joined to its path."""
        if not self.url.startswith("http"):
            return self.url, ""
        path, mark, query = self.url.partition("?")
        return path, mark + query

    def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        return Remote(self.url).call(method, *arguments, **options)


def for_each(request: Callable[[Location], Answer], locations: Sequence[Location]) -> list[Answer]:
    """A small request for each location, several at once if they cross a network."""
    if len(locations) < 2 or all(location.is_local for location in locations):
        return list(map(request, locations))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(request, locations))


def _stamp_of(info: dict[str, Any]) -> str:
    """Only the best evidence: an upload that is repeated changes an object's time, but not its tag."""
    return f"{info.get('size')} {next((info[key] for key in _VERSION_KEYS if info.get(key)), '')}"


def _size_of(entry: os.DirEntry[str]) -> int | None:
    try:
        return entry.stat().st_size if entry.is_file() else None
    except FileNotFoundError:
        return None


def _remove_tree(path: str) -> None:
    """The last tasks of a killed run may still be adding and renaming files here."""
    for attempts_left in reversed(range(_REMOVAL_ATTEMPTS)):
        try:
            shutil.rmtree(path)
            return
        except OSError as error:
            if not attempts_left or error.errno not in (errno.ENOENT, errno.ENOTEMPTY) or not os.path.exists(path):
                raise
