"""The top of a text file whose first lines declare its counts."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import InputError
from ..location import Location
from .streams import TextStream, newline_of

MAX_HEAD_BYTES = 1 << 20
_COUNT = re.compile(r"[0-9]{1,18}")


class Line(NamedTuple):
    number: int
    stop: int  # where the next one starts
    text: str


@dataclass(frozen=True)
class FirstLines:
    stream: TextStream
    data: bytes

    @classmethod
    def of(cls, location: Location, size: int = MAX_HEAD_BYTES) -> "FirstLines":
        stream = TextStream.of(location)
        with stream.open() as file:
            return cls(stream, file.read(size))

    @property
    def newline(self) -> bytes:
        return newline_of(self.data)

    def __iter__(self) -> Iterator[Line]:
        """The lines that are not blank."""
        stop = 0
        for number, line in enumerate(self.data.split(self.newline), 1):
            stop += len(line) + 1
            text = line.removeprefix(codecs.BOM_UTF8).decode(errors="replace").strip()
            if text and (stop <= len(self.data) or len(self.data) < MAX_HEAD_BYTES):
                yield Line(number, min(stop, len(self.data)), text)

    def counts(self, least: int, most: int, expected: str) -> tuple[Line, list[int]]:
        """The first line that is not a comment, and its whole numbers."""
        line = next((line for line in self if not line.text.startswith("%")), None)
        if line is None:
            raise InputError(f"{self.stream.location} has only comments in its first MiB, if any. {expected}")
        words = line.text.split()
        if not (least <= len(words) <= most and all(map(_COUNT.fullmatch, words))):
            raise InputError(f"{self.stream.location}, line {line.number:,} is {line.text[:60]!r}. {expected}")
        return line, list(map(int, words))
