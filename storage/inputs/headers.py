"""Tells titles and column names from rows, and knows what people call the columns of a graph."""

import re
from collections.abc import Sequence

from ..errors import InputError
from .values import MISSING

NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII)
MAX_TITLE_LINES = 20

_ID = r"(node|vertex|entity)?(int)?(id|idx|index|name)?"
SOURCE_NAME = re.compile(rf"(src|source|from|head|subject|start|origin){_ID}")
DESTINATION_NAME = re.compile(rf"(dst|dest|destination|target|tgt|to|tail|object|end){_ID}")
RELATION_NAME = re.compile(r"(rel|relation|predicate|etype|edgetype|relationtype)(id|name)?")
ID_NAME = re.compile(r"(node|vertex|n)?id|node|vertex")
_OTHER_NAME = re.compile(
    r"(node|vertex|id|user|item)(id)?[12ab]?|[a-z]{3,}id|label|class|name|type|weight|time(stamp)?"
)
_KNOWN_NAMES = (SOURCE_NAME, DESTINATION_NAME, RELATION_NAME, ID_NAME, _OTHER_NAME)


class UnclearHeader(InputError):
    """The first row of a file may as well be a header."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def plain(name: str) -> str:
    """A column's name without case and punctuation."""
    return re.sub(r"[\W_]+", "", name.lower())


def _is_known(name: str) -> bool:
    return any(pattern.fullmatch(plain(name)) for pattern in _KNOWN_NAMES)


def _is_number(value: str) -> bool:
    return NUMBER.fullmatch(value) is not None


def _resembles(value: str, column: Sequence[str]) -> bool:
    """Whether `value` is made like the IDs in `column`: u17 among u3 and u204, or one hash or URL among others."""
    prefix = re.match(r".*?[/:]", value)
    if prefix and column and all(other.startswith(prefix[0]) for other in column):
        return True
    if not re.search(r"\d", value):
        return False
    stem = re.sub(r"\d+", "0", value)
    same_length = len(value) >= 8 and all(len(other) == len(value) for other in column)
    return same_length or any(re.sub(r"\d+", "0", other) == stem for other in column)


def _is_header(row: list[str], body: list[list[str]], numeric: bool, asked: Sequence[str]) -> bool | None:
    """Whether `row` names the columns of `body`; None if that cannot be told."""
    if numeric:
        return not any(map(_is_number, row))
    if {plain(name) for name in asked} & set(map(plain, row)):
        return True
    body = [other for other in body if other != row]
    columns = list(zip(*body, strict=True)) if body else [()] * len(row)
    values = {value for other in body for value in other}
    recurs = any(value in values and not _is_number(value) and value not in MISSING for value in row)
    known = [_is_known(value) and not _resembles(value, column) for value, column in zip(row, columns, strict=True)]
    over_numbers = [
        number for number, column in enumerate(columns)
        if any(map(_is_number, column)) and all(_is_number(value) or value in MISSING for value in column)
    ]  # fmt: skip
    # pandas numbers the columns that have no name, and leaves the name of the index empty.
    numbered = [value for value in row[1:] if _is_number(value)]
    counted = len(numbered) > 1 and numbered in ([str(n + first) for n in range(len(numbered))] for first in (0, 1))
    if counted and not recurs and (known[0] or not row[0]):
        return True
    if any(_is_number(row[number]) for number in over_numbers):
        return False
    if any(row[number] not in MISSING for number in over_numbers) and not recurs:
        return True
    if sum(known) >= min(2, len(row)):
        return None if recurs else True
    if recurs or any(map(_is_number, row)) or any(map(_resembles, row, columns)):
        return False
    return None


def count_preamble(
    rows: Sequence[list[str]], width: int, header: str | None, numeric: bool, asked: Sequence[str]
) -> tuple[int, bool]:
    """How many of the first `rows` are titles, and whether a header follows them."""
    if not rows:
        return 0, False
    titles = 0
    while titles < min(MAX_TITLE_LINES, len(rows) - 1) and _may_be_title(rows[titles], width):
        titles += 1
    first, body = rows[titles], [row for row in rows[titles + 1 :] if len(row) == width]
    if len(first) != width:
        return 0, False
    found = _is_header(first, body, numeric, asked) if header is None else header == "yes"
    if found is None:
        raise UnclearHeader("", titles)
    if found and header is None and len(body) > 1:
        # A title may have as many words as there are columns.
        for number in range(titles + 1, min(titles + 4, len(rows) - 1)):
            later = rows[number]
            if len(later) == width and later != first and sum(map(_is_known, later)) >= 2 > sum(map(_is_known, first)):
                return number, True
    # Above text with no header, a short line is as likely a broken row as a title.
    return (titles if found or _is_number(first[0]) else 0), found


def _may_be_title(row: list[str], width: int) -> bool:
    """A line of words that does not fit the table, or fills only its first cell."""
    filled = [value for value in row if value]
    if not filled or _is_number(filled[0]):
        return False
    return len(row) != width or (width > 1 and filled == row[:1]) or (width > 3 and filled == row[:2])
