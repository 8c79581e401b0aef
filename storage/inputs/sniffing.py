"""Works out, from the start of a text file, its delimiter, where its rows begin, and its header."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from ..errors import InputError
from ..location import Location
from .headers import NUMBER, Hints, UnclearHeader, count_preamble, names_endpoints, plain
from .options import InputOptions
from .streams import MAX_LINE_BYTES, TextStream, newline_of
from .text import CELL_ERROR, Dialect, TextTable, reads_like_a_row, unclear_comment
from .values import MISSING, TIME_TYPES, VECTOR_ENDS, VECTOR_SEPARATOR, ArrowType

__all__ = ["Hints", "open_text", "parse_delimiter"]

SAMPLE_BYTES = 1 << 15
BRIEF_BYTES = 1 << 10
SAMPLE_COLUMNS = 4
SAMPLE_LINES = 1000
SAMPLE_CELLS = 30_000
COMPRESSION_RATIO = 4  # a guess, for planning only
DELIMITERS = "\t|;, "  # of two that fit equally well, the first is less likely to be part of a value
_FORMATTED_NUMBER = re.compile(r"[-+(\u2212]?[$€£]?\s?\d[\d\s.,'/:]*[%$€£)-]?")
_COMMA_NUMBER = re.compile(r"-?\d+,\d+(,\d{3})*")
_WORDY_DATE = re.compile(r"(?i)(\d\d?[- ][a-z]{3,9}[- ]|[a-z]{3,9} \d\d?, )\d{4}( [\d:]+( [ap]m)?)?")
_VECTOR = re.compile(
    rf"\[\s*{NUMBER.pattern}([,;\s]+{NUMBER.pattern})*\s*\]|{NUMBER.pattern}(; ?{NUMBER.pattern})+", re.I
)
_NUMBER_FORMS = NUMBER, _FORMATTED_NUMBER, _WORDY_DATE
# JSON, XML, Pajek, GML, DOT, printed tuples, and a pointer of Git LFS.
_NO_TABLE = re.compile(
    r"""\s*([\[{]\s*(["'\[{]|$)|<(\?xml|graphml|gexf|!doctype|html)|\*vertices|(di)?graph\b[^,]*[\[{]$|[(\[][^()\[\]]*,"""
    r"""[^()\[\]]*[)\]],?$|version https://git-lfs)""",
    re.IGNORECASE,
)
_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d(:\d\d(:\d\d(\.\d+)?)?)?(Z| UTC|[+-]\d\d:?(\d\d)?)?)?")


class _Line(NamedTuple):
    number: int
    start: int
    stop: int
    text: str


def parse_delimiter(origin: object, text: object) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}.get(str(text).lower(), text)
    if not isinstance(delimiter, str) or len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise InputError(f"{origin} gives {text!r} as the delimiter. Give one ASCII character, tab or space.")
    return delimiter


def _read_sample(stream: TextStream, size: int, skipped: int, comments: bytes) -> tuple[bytes, bool]:
    """Whole lines from the start, enough to hold some rows, and whether they are all there is."""
    while True:
        with stream.open() as file:
            data = file.read(size)
        if b"\0" in data or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError(
                f"{stream.location} is not {stream.encoding} text, Parquet or .npy. If it is an archive, unpack it; "
                "if it is text in another encoding, name that, as in --encoding utf-16."
            )
        if len(data) < size:
            return data, True
        *lines, last = data.splitlines(keepends=True)
        if len(last) > MAX_LINE_BYTES:
            raise stream.too_long(len(data) - len(last))
        rows = sum(line.lstrip()[:1] not in comments for line in lines[skipped:])
        if rows >= 16 or (rows >= 2 and size > MAX_LINE_BYTES):
            return data[: -len(last)], False
        size *= 4


def _lines(data: bytes, skipped: int) -> list[_Line]:
    """The lines that are not blank."""
    lines, start = [], len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    for number, line in enumerate(data[start:].splitlines(keepends=True), 1):
        if number > skipped and line.strip(b" \t\r\n,;|"):
            lines.append(_Line(number, start, start + len(line), line.rstrip(b"\r\n").decode(errors="surrogateescape")))
        start += len(line)
    return lines


def _is_comment(line: _Line, comments: str) -> bool:
    text = line.text.lstrip(" \t")
    return text[0] in comments and not re.match(CELL_ERROR, text[1:])


def _split(lines: Sequence[_Line], delimiter: str) -> list[tuple[_Line, list[str]]]:
    """Each row's first line and values."""
    texts = (line.text.replace("\t", " ").strip() if delimiter == " " else line.text for line in lines)
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
    rows: list[tuple[_Line, list[str]]] = []
    used = cells = 0
    while used < len(lines) and (cells < SAMPLE_CELLS or len(rows) < 16):
        try:
            fields = next(reader)
        except csv.Error:  # a value beyond the csv module's limit, which Arrow does not share
            fields = lines[used].text.split(delimiter)
        rows.append((lines[used], [field.strip() for field in fields]))
        used, cells = reader.line_num, cells + len(fields)
    return rows


def _width(rows: Sequence[tuple[_Line, list[str]]]) -> tuple[int, int]:
    """The most common number of values in a row, and how many rows have it. Titles come first, so later rows win."""
    return Counter(len(fields) for _, fields in reversed(rows)).most_common(1)[0]


def _recognise_delimiter(lines: Sequence[_Line], hints: Hints) -> str:
    scores = {}
    for delimiter in DELIMITERS.rstrip(" " if hints.single else ""):
        if any(delimiter in line.text for line in lines):
            rows = _split(lines, delimiter)
            width, fitting = _width(rows)
            if (
                delimiter == "\t"
                and width > 1
                and any(" " in f and all(map(NUMBER.fullmatch, f.split())) for _, row in rows for f in row[:2])
            ):
                continue
            if width > 1:
                forms = (NUMBER,) if delimiter in ", " else (NUMBER, _COMMA_NUMBER)
                numbers = sum(any(form.fullmatch(fields[0]) for form in forms) for _, fields in rows)
                scores[delimiter] = (fitting / len(rows), numbers > len(rows) / 2)
    best = max(scores, key=lambda delimiter: scores[delimiter], default=",")
    # A title or one bad line may happen to have as many words as the rows have values.
    if best == " " and not scores[best][1]:
        return next((other for other in scores if scores[other][0] >= 0.5), best)
    return best


def _column_type(values: Sequence[str]) -> ArrowType:
    present = [value for value in values if value not in MISSING]
    if not present:
        return pa.null()
    if all(map(_TIME.fullmatch, present)):
        return TIME_TYPES[0]
    if all(map(_VECTOR.fullmatch, present)):
        values = re.split(VECTOR_SEPARATOR, present[0].strip(VECTOR_ENDS))
        return pa.list_(_column_type(values), len(values))
    # A stray word among numbers, or 1.234,5, is a fault to report, and no reason to read them all as labels.
    numbers = [value for value in present if any(form.fullmatch(value) for form in _NUMBER_FORMS)]
    if len(numbers) > len(present) / 2:
        return pa.int64() if all(value.lstrip("+-").isdigit() for value in numbers) else pa.float64()
    return pa.bool_() if all(value.lower() in ("true", "false") for value in present) else pa.string()


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name.removesuffix("-sig")
    except LookupError:
        raise InputError(f"--encoding is {name!r}, which is unknown. Name one like utf-8, utf-16 or cp1252.") from None


def _find_rows(
    location: Location, lines: list[_Line], options: InputOptions, hints: Hints
) -> tuple[str, int, list[tuple[_Line, list[str]]], bool]:
    """The delimiter, the width, the first rows below any titles, and whether those start with a header."""
    delimiter = hints.delimiter or (options.delimiter and parse_delimiter("--delimiter", options.delimiter))
    if lines and not delimiter and _NO_TABLE.match(lines[0].text[:200]):
        raise InputError(
            f"{location}, line {lines[0].number} is {lines[0].text[:60]!r}, which is no row of a table. Convert the "
            "file to CSV or Parquet; if it is a table after all, name its delimiter with --delimiter."
        )
    if lines and (declared := re.fullmatch(r"sep=(.)", lines[0].text)):  # as Excel reads and writes
        delimiter, lines = delimiter or parse_delimiter(location, declared[1]), lines[1:]
    delimiter = delimiter or _recognise_delimiter(lines[:100], hints)
    rows = _split(lines[:SAMPLE_LINES], delimiter)
    width = _width(rows)[0] if rows else 0
    titles, has_header = count_preamble([fields for _, fields in rows], width, options.header, hints)
    if has_header is None:
        line = rows[titles][0]
        raise UnclearHeader(
            f"{location}, line {line.number}: {line.text[:80]!r} may be a header or a row. "
            f"Say which, with {hints.header_remedy}."
        )
    return delimiter, width, rows[titles:], has_header


def _commented_names(line: _Line, delimiter: str, width: int, comments: str, hints: Hints) -> tuple[str, ...] | None:
    """The header in a comment just above the rows, as SNAP and ``numpy.savetxt`` write it."""
    names = _split([line._replace(text=line.text.lstrip(comments + " \t") or "-")], delimiter)[0][1]
    asked = set(map(plain, hints.names)) & set(map(plain, names))
    return tuple(names) if len(names) == width and (asked or names_endpoints(names)) else None


def open_text(location: Location, options: InputOptions, hints: Hints) -> TextTable:
    stream = TextStream.of(location, _encoding(options.encoding))
    comments = {None: "#%", "none": ""}.get(options.comments, options.comments or "")
    brief = hints.numeric or hints.brief
    data, complete = _read_sample(stream, BRIEF_BYTES if brief else SAMPLE_BYTES, options.skip_lines, comments.encode())
    lines = _lines(data, options.skip_lines)
    remarks = [line for line in lines if _is_comment(line, comments)]
    lines = [line for line in lines if not _is_comment(line, comments)]
    delimiter, width, rows, has_header = _find_rows(location, lines, options, hints)
    body = [fields for _, fields in rows[has_header:] if len(fields) == width]
    types = tuple(_column_type(column) for column in zip(*body, strict=True)) if body else (pa.null(),) * width
    if hints.numeric:
        types = tuple(pa.int64() if kind == pa.string() else kind for kind in types)
    sure = options.comments is not None or hints.numeric or (bool(body) and types[0] != pa.string())
    names = tuple(rows[0][1]) if has_header else None
    above = [line for line in remarks if rows and line.number < rows[0][0].number]
    if above and not has_header and options.header is None and not hints.numeric:
        names = _commented_names(above[-1], delimiter, width, comments, hints)
    for line in () if sure else remarks:
        if reads_like_a_row(_bytes(line), delimiter.encode(), width or len(_split([line], delimiter)[0][1])):
            raise unclear_comment(f"{location}, line {line.number}", repr(line.text[:80]))

    # A later line like a header of numbers, such as pandas' 0,1, is a row.
    header = _bytes(rows[0][0]) if has_header and not all(map(NUMBER.fullmatch, rows[0][1])) else b""
    start = rows[has_header][0].start if rows[has_header:] else len(data)
    size = max(len(data), 0 if complete else location.size() * (COMPRESSION_RATIO if stream.compression else 1))
    return TextTable(
        label=str(location),
        location=location,
        stamp=location.stamp(),
        names=names,
        types=types,
        rows=sum(line.start >= start for line in lines) * (size - start) // max(1, len(data) - start),
        exact=complete and not rows[has_header:],
        stream=stream,
        dialect=Dialect(delimiter.encode(), newline_of(data), width, comments.encode(), sure, header),
        start=start,
        size=size,
        sample=() if brief else tuple(tuple(row[:SAMPLE_COLUMNS]) for row in body),
    )


def _bytes(line: _Line) -> bytes:
    return line.text.encode(errors="surrogateescape")
