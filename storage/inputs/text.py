"""Delimited text, parsed by Arrow one block of lines at a time."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ..errors import InputError
from ..rows import ranges
from .streams import TextStream
from .tabular import Slice, Tabular
from .values import ArrowArray, ArrowType, is_list, whole

_DELIMITER_NAMES = {b" ": "whitespace", b"\t": "tabs", b",": "commas"}
_BLOCK_BYTES = 1 << 19  # stays in the cache while it is parsed
CELL_ERROR = r"N/A|(?:DIV/0|REF|VALUE|NUM|NULL)!|NAME\?"  # after a #, these are a spreadsheet's values, not comments
_QUOTED = rb'"(?:[^"]++|"")*+"'


class UnclearComment(Exception):
    """A line starts like a comment and reads like a row."""


@dataclass(frozen=True)
class Dialect:
    delimiter: bytes  # a space stands for any run of spaces and tabs
    newline: bytes
    width: int
    comments: bytes  # the characters that start a comment line
    sure_of_comments: bool  # False if a value in the first column may start with one of them too
    header: bytes = b""  # the header line, which files that were joined together repeat

    def parse(self, data: bytes, types: Mapping[int, ArrowType]) -> Any:
        names = [str(column) for column in range(self.width)]
        wanted = {str(column): kind for column, kind in types.items()}
        return csv.read_csv(
            pa.BufferReader(data or b"\n"),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 2, column_names=names),
            csv.ParseOptions(delimiter=self.delimiter.decode(), quote_char='"' if b'"' in data else False),
            csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), null_values=[]),
        )

    def parse_plain(self, data: bytes, types: Mapping[int, ArrowType]) -> Any:
        """As `parse`, but only if every integer is written in the one way that gives it back as it was."""
        codes = np.frombuffer(b"\n" + data, np.uint8)
        digits = codes - ord("0") < 10
        padded = (codes[1:-1] == ord("0")) & digits[2:] & ~digits[:-2] & (codes[:-2] != ord("."))
        if (
            padded.any()
            or (b"-" in data and re.search(rb"-0(?!\.)", data))
            or data.translate(None, b"0123456789.-\r\n" + self.delimiter)
        ):
            raise pa.ArrowInvalid
        return self.parse(data, types)

    def parse_text(self, data: bytes, columns: Mapping[int, Any]) -> Any:
        return self.parse(self.tidy(data), dict.fromkeys(columns, pa.large_binary()))

    def has_comments(self, data: bytes) -> bool:
        return any(mark in data for mark in self.comments)

    def tidy(self, data: bytes) -> bytes:
        """Without what Arrow does not know: comments, padding, rows of empty cells and repeated headers."""
        if self.has_comments(data):
            data = self._outside_quotes(
                rb"(?<![^\r\n])[ \t]*[" + re.escape(self.comments) + rb"](?!%b)[^\r\n]*" % CELL_ERROR.encode(),
                data,
                self._comment,
            )
        if self.header and self.header in data:
            data = self._outside_quotes(
                rb"(?<![^\r\n])(?:\xef\xbb\xbf)?" + re.escape(self.header) + rb"(?![^\r\n])", data
            )
        if b" " in data or (b"\t" in data and self.delimiter != b"\t"):
            data = self._trim(data)
        codes = np.frombuffer(data, np.uint8)
        if (
            data.startswith(self.delimiter)
            or ((codes[:-1] == self.newline[0]) & (codes[1:] == self.delimiter[0])).any()
        ):
            data = self._outside_quotes(rb"(?<![^\r\n])" + re.escape(self.delimiter) + rb"+(?![^\r\n])", data)
        return data

    def _comment(self, line: bytes) -> bytes:
        if not self.sure_of_comments and reads_like_a_row(line, self.delimiter, self.width):
            raise UnclearComment
        return b""

    def _outside_quotes(self, pattern: bytes, data: bytes, replace: Callable[[bytes], bytes] = lambda _: b"") -> bytes:
        if b'"' not in data:
            return re.sub(pattern, lambda match: replace(match[0]), data)
        quoted = rb"((?<![^\r\n \t" + re.escape(self.delimiter) + rb"])" + _QUOTED + rb")|"
        return re.sub(quoted + pattern, lambda match: match[1] or replace(match[0]), data)

    def _trim(self, data: bytes) -> bytes:
        """Drop the blanks around values, and leave one space where blanks are the delimiter."""
        spaced = self.delimiter == b" "
        codes = np.frombuffer(b"\n" + data + b"\n", np.uint8)
        blank = (codes == 32) | ((codes == 9) & (self.delimiter != b"\t"))
        edge = (codes == 10) | (codes == 13) | (codes == self.delimiter[0])
        if not ((blank[1:] & edge[:-1]).any() or (blank[:-1] & edge[1:]).any() or (spaced and b"\t" in data)):
            return data
        if b'"' in data:
            blanks = b" " if self.delimiter == b"\t" else b" \t"
            inside = rb"[^\r\n" + re.escape(self.delimiter) + blanks + rb"]"
            if spaced:
                data = self._outside_quotes(rb"[ \t]+", data, lambda _: b" ")
                inside = rb"[^\r\n]"
            around = rb"(?<!%b)(?<![%b])[%b]++|[%b]++(?!%b)" % (inside, blanks, blanks, blanks, inside)
            return self._outside_quotes(around, data)
        changes = np.flatnonzero(blank[1:] != blank[:-1]) + 1
        starts, stops = changes[::2], changes[1::2]
        inner = ~(edge[starts - 1] | edge[stops])
        keep = ~blank
        if spaced:
            keep[starts[inner]] = True
            return bytes(codes[keep]).replace(b"\t", b" ")
        keep[blank] = np.repeat(inner, stops - starts)
        return bytes(codes[keep])


def reads_like_a_row(line: bytes, delimiter: bytes, width: int) -> bool:
    """Whether a line that starts with a comment character could be a row whose first value is, say, a hashtag."""
    fields = line.split(None if delimiter == b" " else delimiter)
    return len(fields) == width and re.match(rb"\s*\S[^\s#%]", fields[0]) is not None


@dataclass(frozen=True, eq=False)
class TextTable(Tabular):
    stream: TextStream
    dialect: Dialect
    start: int  # where the rows begin
    size: int  # of the text; an estimate if it is compressed
    sample: tuple[tuple[str, ...], ...] = ()  # the first columns of the first rows

    typed: ClassVar[bool] = False

    @property
    def layout(self) -> str:
        delimiter = _DELIMITER_NAMES.get(self.dialect.delimiter, repr(self.dialect.delimiter.decode()))
        return f"text separated by {delimiter}, {'with a' if self.names else 'no'} header"

    def row_shape(self, columns: tuple[int, ...]) -> tuple[int, ...]:
        return self.listed_shape(columns, [(kind.list_size,) if is_list(kind) else () for kind in self.types])

    def slices(self, columns: tuple[int, ...], most_bytes: int) -> list[Slice]:
        """Slices are by byte, and hold the lines that start in them. A stop of -1 is the end of the file."""
        length = max(1, self.size - self.start)
        bounds = ranges(length, most_bytes if self.stream.can_seek else length)
        return [Slice(self.start + a, self.start + b if b < length else -1, b - a) for a, b in bounds]

    def batches(self, part: Slice, columns: Mapping[int, bool], most_bytes: int) -> Iterator[dict[int, ArrowArray]]:
        attempts = self._attempts(columns)
        most_bytes = min(most_bytes, max(_BLOCK_BYTES, 4096 * len(columns)))
        for offset, data in self._blocks(part, most_bytes):
            try:
                table = self._parse(data, attempts, columns)
            except (pa.ArrowInvalid, UnclearComment):
                raise self._bad_line(offset, data) from None
            if table.num_rows:
                yield {column: whole(values) for column, values in zip(columns, table.columns, strict=True)}

    def may_start_in_quotes(self, part: Slice) -> bool:
        if part.start == self.start:
            return False
        stop = self.stream.line_start(part.start, self.dialect.newline)
        return self.stream.count(b'"', stop, self.start) % 2 == 1

    def locator(self) -> Tabular:
        return replace(self, sample=())

    def locate(self, part: Slice, row: int) -> str:
        for offset, data in self._blocks(part, _BLOCK_BYTES):
            if row < (count := self._count_rows(data)):
                return self._find_line(offset, data, lambda rows, row=row: rows > row)[0]  # type: ignore[misc]
            row -= count
        return self.label

    def _blocks(self, part: Slice, size: int) -> Iterator[tuple[int, bytes]]:
        newline = self.dialect.newline
        start = self.stream.line_start(part.start, newline) if part.start > self.start else part.start
        stop = None if part.stop < 0 else self.stream.line_start(part.stop, newline)
        return self.stream.blocks(start, stop, size, newline, self.dialect.delimiter)

    def _parse(self, data: bytes, attempts: list[Callable[[bytes], Any]], columns: Mapping[int, bool]) -> Any:
        """Numbers by the first of `attempts` that works, or else text for a closer look."""
        if not ((b"x" in data or b"X" in data) and re.search(rb"0[xX]", data)):  # Arrow reads 0x10 as 16
            while attempts:
                with suppress(pa.ArrowInvalid):
                    return attempts[0](data)
                del attempts[0]  # later blocks are likely to fail it too
        return self.dialect.parse_text(data, columns)

    def _attempts(self, columns: Mapping[int, bool]) -> list[Callable[[bytes], Any]]:
        """Ways to have Arrow parse the numbers at once, the quickest first."""
        numeric = {c: self.types[c] for c in columns if columns[c] and _is_number(self.types[c])}
        types = {column: numeric.get(column, pa.large_binary()) for column in columns}
        attempts: list[Callable[[bytes], Any]] = []
        keys = [column for column in columns if not columns[column]]
        if len(numeric) == self.dialect.width:  # then whatever needs tidying fails to be a number
            attempts += [partial(self.dialect.parse, types=each) for each in (_narrow(types), types)]
        elif keys and all(self.types[column] == pa.int64() for column in keys):  # integers hash faster than text
            plain = types | dict.fromkeys(keys, pa.int64())
            attempts += [partial(self.dialect.parse_plain, types=each) for each in (_narrow(plain), plain)]
        return attempts + [lambda data: self.dialect.parse(self.dialect.tidy(data), types)] * bool(numeric)

    def _count_rows(self, data: bytes) -> int:
        """The rows in `data`, or more than any table has if it has a bad line."""
        try:
            return int(self.dialect.parse_text(data, {0: False}).num_rows)
        except (pa.ArrowInvalid, UnclearComment):
            return 1 << 63

    def _find_line(self, offset: int, data: bytes, reached: Callable[[int], bool]) -> tuple[str, bytes]:
        """The place and text of the line with which the count of rows is first `reached`."""
        newline = self.dialect.newline
        lines = data.split(newline)
        # A line within a quoted value cannot end a row.
        inside = {
            n
            for match in re.finditer(_QUOTED, data)
            if newline in match[0]
            for n in range(data.count(newline, 0, match.start()), data.count(newline, 0, match.end()))
        }
        ends = [number for number in range(len(lines)) if number not in inside]
        found = bisect_left(
            ends, True, key=lambda end: reached(self._count_rows(newline.join(lines[: end + 1]) + newline))
        )
        number = ends[found - 1] + 1 if found else 0
        line = self.stream.count(newline, offset) + number + 1
        return f"{self.label}, line {line:,}", lines[min(number, len(lines) - 1)].strip()

    def _bad_line(self, offset: int, data: bytes) -> InputError:
        place, line = self._find_line(offset, data, lambda rows: rows == 1 << 63)
        shown = repr(line.decode(errors="replace")[:80])
        if line[:1] and line[:1] in self.dialect.comments:
            return unclear_comment(place, shown)
        return InputError(
            f"{place}: {shown} does not have the {self.dialect.width} column{'s' * (self.dialect.width > 1)} of the "
            f"other rows ({self.layout}). Correct or remove the line; if the file is cut off, copy it again."
        )


def unclear_comment(place: str, shown: str) -> InputError:
    return InputError(
        f"{place}: {shown} may be a comment or a row. Say which, with --comments '#%' or --comments none."
    )


def _narrow(types: Mapping[int, ArrowType]) -> dict[int, ArrowType]:
    return {column: pa.uint32() if kind == pa.int64() else kind for column, kind in types.items()}


def _is_number(kind: ArrowType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))
