"""The bytes of a text file: decompressed, as UTF-8, and in blocks of whole lines."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..errors import InputError
from ..location import Location
from .tabular import SplitInQuotes

MAX_LINE_BYTES = 4 << 20
_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"\x28\xb5\x2f\xfd": "zstd", rb"BZh\d1AY": "bz2", rb"\x04\x22\x4d\x18": "lz4"}


def newline_of(data: bytes) -> bytes:
    return b"\r" if b"\r" in data and b"\n" not in data else b"\n"


def first_bytes(location: Location) -> bytes:
    """Enough to tell a file's format and compression."""
    try:
        with location.open() as file:
            return bytes(file.read(8))
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{location} cannot be read ({error.strerror}). Check the path and its permissions.") from None


@dataclass(frozen=True)
class TextStream:
    location: Location
    compression: str | None
    encoding: str = "utf-8"

    @classmethod
    def of(cls, location: Location, encoding: str = "utf-8") -> "TextStream":
        head = first_bytes(location)
        return cls(
            location, next((name for magic, name in _COMPRESSIONS.items() if re.match(magic, head)), None), encoding
        )

    @property
    def can_seek(self) -> bool:
        return self.compression is None and self.encoding == "utf-8"

    @contextmanager
    def open(self, start: int = 0) -> Iterator[Any]:
        """A binary file at `start`, which counts decoded bytes."""
        try:
            with ExitStack() as stack:
                file: Any = stack.enter_context(self.location.open())
                if self.can_seek:
                    file.seek(start)
                else:
                    file = stack.enter_context(pa.input_stream(file, compression=self.compression))
                    file = pa.transcoding_input_stream(file, self.encoding, "utf-8")
                    file.read(start)
                yield file
        except UnicodeError as error:
            raise InputError(f"{self.location} is not {self.encoding} ({error}). Correct --encoding.") from None
        except OSError as error:
            if error.errno or not self.compression:
                raise
            raise InputError(f"{self.location} is cut off or damaged ({error}). Copy or compress it again.") from None

    def too_long(self, offset: int) -> InputError:
        return InputError(
            f"{self.location} has a line of more than {MAX_LINE_BYTES >> 20} MiB, which is the limit, near byte "
            f"{offset:,}. Look there for a quote that is never closed; store very wide rows as Parquet or .npy."
        )

    def line_start(self, offset: int, newline: bytes) -> int:
        """The first place from `offset` on where a line starts or the file ends."""
        with self.open(offset - 1) as file:
            position = offset - 1
            while data := file.read(1 << 14):
                if (found := data.find(newline)) >= 0:
                    return int(position + found + 1)
                position += len(data)
                if position - offset > MAX_LINE_BYTES:
                    raise self.too_long(offset)
            return position

    def count(self, character: bytes, stop: int, start: int = 0) -> int:
        count = 0
        with self.open(start) as file:
            while start < stop and (data := file.read(min(stop - start, 1 << 22))):
                count, start = count + data.count(character), start + len(data)
        return count

    def blocks(
        self, start: int, stop: int | None, size: int, newline: bytes, delimiter: bytes
    ) -> Iterator[tuple[int, bytes]]:
        """The offset and bytes of blocks of about `size`, none of which ends within a line or a quoted value."""
        with self.open(start) as file:
            rest = b""
            while fresh := file.read(size if stop is None else min(size, stop - start - len(rest))):
                data = rest + fresh
                end = data.rfind(newline) + 1
                while (opened := _open_quote(data, end, delimiter)) is not None:
                    end = data.rfind(newline, 0, opened) + 1
                if len(data) - end > MAX_LINE_BYTES:
                    raise self.too_long(start + end)
                if end:
                    yield start, data[:end]
                start, rest = start + end, data[end:]
        if _open_quote(rest, len(rest), delimiter) is not None:
            if stop is not None:
                raise SplitInQuotes
            line = self.count(newline, start) + 1
            raise InputError(f"{self.location}, line {line:,}: a quote is never closed. Close or remove it.")
        if rest:
            yield start, rest + newline


def _open_quote(data: bytes, end: int, delimiter: bytes) -> int | None:
    """Where a quoted value starts that is still open at `end`."""
    if data.find(b'"', 0, end) < 0 or data.count(b'"', 0, end) % 2 == 0:
        return None
    # A quote within a value or a comment is an ordinary character, so an odd count proves nothing yet.
    quoted = rb"(?m)^[#%].*|(?<![^\r\n" + re.escape(delimiter) + rb'])"(?:[^"]++|"")*+("?)'
    return next((match.start() for match in re.compile(quoted).finditer(data, 0, end) if match[1] == b""), None)
