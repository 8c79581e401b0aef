"""A file or folder, on a local disk or at any fsspec URL."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"

_USER_INFO = re.compile(r"(?<=://)[^\s@'\"/:]*(:[^\s@'\"]*)?@")
_QUERY = re.compile(r"(://[^\s?'\"]*)\?[^\s'\"]*=[^\s'\"]*")
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "created")


def redact(text: str) -> str:
    """`text` without the passwords and signed queries that URLs can carry."""
    return _QUERY.sub(r"\1", _USER_INFO.sub("", text))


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
        return Location(f"{self.url}/{name}")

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
        return Location(self.url.rpartition("/")[0] or "/")

    def filesystem(self) -> tuple[Any, str]:
        """The fsspec file system and the path within it."""
        from fsspec.core import url_to_fs

        try:
            # Other machines write here too, so a cached listing would be stale.
            return cast(tuple[Any, str], url_to_fs(self.url, use_listings_cache=False))
        except (ImportError, ValueError) as error:
            raise InputError(f"{self} cannot be reached: {redact(str(error))}") from None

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
        info = self._call("info")
        return " ".join(str(info[key]) for key in ("size", *_VERSION_KEYS) if key in info)

    def names(self) -> list[str]:
        """The names directly inside this folder, sorted; none if it does not exist."""
        try:
            if self.is_local:
                return sorted(os.listdir(self.url))
            filesystem, path = self.filesystem()
            found = (entry.rstrip("/") for entry in filesystem.ls(path, detail=False))
            return sorted(entry.rpartition("/")[2] for entry in found if entry != path)
        except FileNotFoundError:
            return []

    def open(self) -> BinaryIO:
        return open(self.url, "rb") if self.is_local else cast(BinaryIO, self._call("open", "rb"))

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
        data = self._call("cat_file", start=offset, end=offset + len(buffer))
        buffer[: len(data)] = np.frombuffer(data, np.uint8)
        return len(data)

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        """A file to stream into. It appears under its name only once it is whole."""
        if not self.is_local:
            file = self._call("open", "wb")
            try:
                yield file
            except BaseException:
                file.discard()
                file.closed = True  # or else collecting it would upload the cut-off content
                raise
            file.close()
            return
        # An object store shows an upload all at once; on a disk, a rename does the same.
        partial = f"{self.url}.{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}"
        if not os.path.isdir(self.parent.url):
            os.makedirs(self.parent.url, exist_ok=True)
        try:
            with open(partial, "wb") as local_file:
                yield local_file
            os.replace(partial, self.url)
        except BaseException:
            with suppress(OSError):
                os.remove(partial)
            raise

    def write(self, data: bytes | NDArray[np.uint8]) -> None:
        if not self.is_local:
            self._call("pipe_file", bytes(data))
            return
        with self.create() as file:
            file.write(memoryview(cast(bytes, data)))

    def remove(self) -> None:
        """Delete this file, or this folder with all that it holds. Absence is no error."""
        with suppress(FileNotFoundError):
            if not self.is_local:
                self._call("rm", recursive=True)
            elif os.path.isdir(self.url) and not os.path.islink(self.url):
                shutil.rmtree(self.url)
            else:
                os.remove(self.url)

    def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        filesystem, path = self.filesystem()
        return getattr(filesystem, method)(path, *arguments, **options)
