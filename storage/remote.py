"""Requests to fsspec file systems: repeated when they fail, with errors that show no credentials."""

import errno
import glob
import io
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, BinaryIO, TypeVar, cast

from .errors import InputError
from .redaction import redact, without_secrets_of

Answer = TypeVar("Answer")

# These come on top of the retries of the store's own client, which gives up within seconds.
RETRY_PAUSES = (0.1, 1.0, 4.0)
READ_AHEAD_BYTES = 1 << 18
# S3 allows 10,000 pieces to an object, so this limits one to 156 GiB.
UPLOAD_BYTES = 16 << 20

_LASTING: dict[type[Exception], int] = {
    FileNotFoundError: errno.ENOENT,
    PermissionError: errno.EACCES,
    IsADirectoryError: errno.EISDIR,
    NotADirectoryError: errno.ENOTDIR,
    NotImplementedError: errno.ENOTSUP,
}
_LASTING_BY_NAME = {
    "NoCredentialsError": errno.EACCES,
    "PartialCredentialsError": errno.EACCES,
    "ProfileNotFound": errno.EACCES,
    "ParamValidationError": errno.EINVAL,
}
_LASTING_BY_STATUS = {401: errno.EACCES, 403: errno.EACCES, 416: errno.EINVAL}


class RequestError(OSError):
    """A request failed for a reason that may pass, such as a dropped connection."""


class Remote:
    """The file or folder at one URL."""

    def __init__(self, url: str) -> None:
        self._url = url

    @cached_property
    def place(self) -> tuple[Any, str]:
        """The fsspec file system and the path within it."""
        from fsspec.core import url_to_fs

        try:
            # Other machines write here too, so a cached listing would be stale.
            return cast(tuple[Any, str], url_to_fs(self._url, use_listings_cache=False))
        except (ImportError, ValueError) as error:
            reason = without_secrets_of(self._url, str(error))
        raise InputError(f"{redact(self._url)} cannot be reached: {reason}")

    def once(self, action: Callable[..., Answer], *arguments: Any, **options: Any) -> Answer:
        """The result of `action`. Whatever the file system raises becomes an OSError with a number."""
        try:
            return action(*arguments, **options)
        except InputError:
            raise
        except Exception as error:
            if isinstance(error, MemoryError):
                raise
            failure = self._translated(error)
        raise failure  # outside the handler, so that no traceback leads to the library's own words

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        return self._repeated(lambda filesystem, path: getattr(filesystem, method)(path, *arguments, **options))

    def names(self) -> list[str]:
        found = [entry.rstrip("/") for entry in self.call("ls", detail=False)]
        return sorted({entry.rpartition("/")[2] for entry in found if entry != self.place[1]})

    def read_range(self, offset: int, length: int) -> bytes:
        """Fewer than `length` bytes only if the file ends first."""
        if self._url.startswith("http"):
            # A server that ignores ranges sends the whole file, which can be told only from a range within it.
            length = min(length, self.call("size") - offset)
        try:
            data: bytes = self.call("cat_file", start=offset, end=offset + length) if length > 0 else b""
        except OSError as error:
            if error.errno == errno.EINVAL and offset >= self.call("size"):
                return b""
            raise
        if len(data) > max(length, 0):
            raise InputError(f"The server of {redact(self._url)} does not serve byte ranges. Download the files first.")
        return data

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Download(self, int(self.call("size"))), READ_AHEAD_BYTES)

    def write(self, data: bytes) -> None:
        self._make_parent()
        self.call("pipe_file", data)

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        self._make_parent()
        file = self.call("open", "wb", block_size=UPLOAD_BYTES)
        try:
            yield cast(BinaryIO, _Upload(self, file))
            self.once(file.close)
        except BaseException:
            with suppress(Exception):
                file.discard()
                file.closed = True  # or else collecting it would upload the cut-off content
            raise

    def remove(self) -> None:
        if not glob.has_magic(self._url):
            self.call("rm", recursive=True)
            return
        # rm would take the name for a pattern, and delete other folders that match it.
        for found in self.call("find"):
            self._repeated(lambda filesystem, _, found=found: filesystem.rm_file(found))

    def _make_parent(self) -> None:
        """Object stores, whose clients are asynchronous, have no folders; SFTP and HDFS do."""
        if not self._repeated(lambda filesystem, _: filesystem.async_impl):
            self._repeated(lambda filesystem, path: filesystem.makedirs(path.rpartition("/")[0], exist_ok=True))

    def _repeated(self, request: Callable[..., Any]) -> Any:
        for pause in RETRY_PAUSES:
            with suppress(RequestError):
                return self.once(lambda: request(*self.place))
            time.sleep(pause)
        return self.once(lambda: request(*self.place))

    def _translated(self, error: Exception) -> OSError:
        number = next((number for kind, number in _LASTING.items() if isinstance(error, kind)), None)
        number = number or _LASTING_BY_NAME.get(type(error).__name__)
        number = number or _LASTING_BY_STATUS.get(getattr(error, "status", 0))
        if isinstance(error, OSError) and error.errno in (errno.EINVAL, errno.ENOSPC, errno.EDQUOT):
            number = error.errno
        said = without_secrets_of(self._url, getattr(error, "strerror", None) or str(error) or type(error).__name__)
        said = " ".join(said.split())
        if number is None:
            return RequestError(errno.EIO, said, redact(self._url))
        return OSError(number, os.strerror(number) if number == errno.ENOENT else said, redact(self._url))


class _Download(io.RawIOBase):
    """fsspec's own files read 50 MB ahead, and do not survive a failed request."""

    def __init__(self, remote: Remote, size: int) -> None:
        self._remote, self._size, self._position = remote, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._take(self._size)

    def _take(self, most: int) -> bytes:
        length = min(most, self._size - self._position)
        data = self._remote.read_range(self._position, length) if length > 0 else b""
        self._position += len(data)
        return data


class _Upload(io.RawIOBase):
    """Closing it completes nothing: only the end of `Remote.create` does."""

    def __init__(self, remote: Remote, file: Any) -> None:
        self._remote, self._file = remote, file

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return int(self._file.tell())

    def write(self, data: Any) -> int:
        return int(self._remote.once(self._file.write, data))
