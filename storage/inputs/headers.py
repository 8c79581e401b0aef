"""Tells titles and column names from rows, and knows what people call the columns of a graph."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import InputError
from .values import MISSING

# Possessive, or a long run of digits would take quadratic time to fail.
NUMBER = re.compile(r"[+-]?((\d++\.?\d*+|\.\d++)(e[+-]?\d++)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII)
MAX_TITLE_LINES = 20
MIN_TELLING_ROWS = 8

_ID = r"(node|vertex|entity)?(int)?(id|idx|index|name)?"
SOURCE_NAME = re.compile(rf"(src|source|from|head|subject|start|origin|sender){_ID}")
DESTINATION_NAME = re.compile(rf"(dst|dest|destination|target|tgt|to|tail|object|end|receiver|recipient){_ID}")
RELATION_NAME = re.compile(r"(rel|relation|predicate|etype|edgetype|relationtype)(id|name)?")
ID_NAME = re.compile(r"(node|vertex|n)?id|node|vertex")
LABEL_NAME = re.compile(r"(label|class|category|target)(id)?|y|split")
# What an edge has beside its endpoints.
ATTRIBUTE_NAME = re.compile(r"edge(id|idx|index)?|eid|weight|rating|time(stamp)?|ts|date(time)?|year|type")
_OTHER_NAME = re.compile(
    r"(node|vertex|id|user|item)(id)?[12ab]?|label|class|name|type|weight|time(stamp)?|c(ol(umn)?)?[0-9]"
)
_NUMBERED_ENDS = re.compile(r"(node|vertex|id|user)1,\1(2)")
_KNOWN_NAMES = (SOURCE_NAME, DESTINATION_NAME, RELATION_NAME, ID_NAME, _OTHER_NAME)


@dataclass(frozen=True)
class Hints:
    """What the caller knows of a text file beyond the user's options."""

    delimiter: str | None = None  # as a metadata file declares it
    numeric: bool = False  # whether every value is a number
    names: tuple[str, ...] = ()  # columns that were asked for by name
    ids: frozenset[str] = frozenset()  # some of the IDs that other files have
    checked: bool = False  # whether its IDs must be in a node table, so that a header cannot pass for a row
    single: bool = False  # whether one column is likely, so that spaces may be part of its values
    brief: bool = False  # whether files like it were looked at closely already
    header_remedy: str = "--header yes or --header no"


class UnclearHeader(InputError):
    """The first row of a file may as well be a header."""


def plain(name: str) -> str:
    """A column's name without case and punctuation."""
    return re.sub(r"[\W_]+", "", name.lower())


def first_word(name: str) -> str:
    """Of a name like from_address or srcIp, in lower case."""
    return next(iter(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)), "").lower()


def ends_in_id(name: str) -> bool:
    return re.search(r"[_. ](id|Id|ID)$|[a-z]I[dD]$", name) is not None


def names_endpoints(row: Sequence[str]) -> bool:
    return all(any(end.fullmatch(plain(value)) for value in row) for end in (SOURCE_NAME, DESTINATION_NAME))


def _is_known(name: str) -> bool:
    return ends_in_id(name) or any(pattern.fullmatch(plain(name)) for pattern in _KNOWN_NAMES)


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


def _numbers_columns(row: list[str], ids: set[str]) -> bool | None:
    """Whether `row` is the header that pandas gives columns without names: 0, 1 and on. `ids` are the values below."""
    if len(row) < 2 or row != [str(number) for number in range(len(row))] or not ids:
        return False
    if not any(map(_is_number, ids)):
        return True
    return False if any(value.isdecimal() and len(value) < 3 for value in ids) else None


def _is_header(row: list[str], body: list[list[str]], hints: Hints) -> bool | None:
    """Whether `row` names the columns of `body`; None if that cannot be told."""
    if hints.numeric:
        return not any(_is_number(value) or value.lower() in ("true", "false") for value in row)
    if {plain(name) for name in hints.names} & set(map(plain, row)):
        return True
    body = [other for other in body if other != row]
    if (numbered := _numbers_columns(row, {value for other in body for value in other[:2]})) is not False:
        return numbered
    columns = list(zip(*body, strict=True)) if body else [()] * len(row)
    values = {value for other in body for value in other} | hints.ids
    recurs = any(value in values and not _is_number(value) and value not in MISSING for value in row)
    known = [_is_known(value) and not _resembles(value, column) for value, column in zip(row, columns, strict=True)]
    # pandas leaves the name of its index empty.
    names_ids = ID_NAME.fullmatch(plain(row[0])) or (not row[0] and len(row) > 2 and any(columns[0]))
    over_numbers = [
        value
        for value, column in zip(row, columns, strict=True)
        if any(map(_is_number, column)) and all(_is_number(each) or each in MISSING for each in column)
    ]
    if not recurs and (names_ids or names_endpoints(row)):
        return True
    if any(map(_is_number, over_numbers)):
        # "Links,2024" above many numbers is as likely a title as an edge.
        stray = over_numbers[0] == row[0] and row[0][:1].isalpha() and row[0] not in MISSING and not _is_number(row[0])
        return None if stray and not recurs and len(body) >= MIN_TELLING_ROWS else False
    if any(value not in MISSING for value in over_numbers) and not recurs:
        return True
    if sum(known) >= min(2, len(row)):
        return None if recurs else True
    if not recurs and _NUMBERED_ENDS.fullmatch(",".join(map(plain, row))):
        return None  # node1,node2 above node7,node9
    if recurs or any(map(_is_number, row)) or any(map(_resembles, row, columns)):
        return False
    return False if hints.checked else None


def count_preamble(rows: Sequence[list[str]], width: int, header: str | None, hints: Hints) -> tuple[int, bool | None]:
    """How many of the first `rows` are titles, and whether a header follows them; None if that cannot be told."""

    def is_header(number: int) -> bool | None:
        return _is_header(rows[number], [row for row in rows[number + 1 :] if len(row) == width], hints)

    titles = 0
    while titles < min(MAX_TITLE_LINES, len(rows) - 1) and _may_be_title(rows[titles], width):
        titles += 1
    if not rows or len(rows[titles]) != width:
        return 0, False
    found = is_header(titles) if header is None else header == "yes"
    if found is not False and sum(map(_is_known, rows[titles])) < 2:
        # A title may have as many words as there are columns.
        for number in range(titles + 1, min(titles + 4, len(rows) - 1)):
            if len(rows[number]) == width and sum(map(_is_known, rows[number])) >= 2 and is_header(number):
                return number, True
    # Above text with no header, a short line is as likely a broken row as a title.
    return (titles if found is not False or _is_number(rows[titles][0]) else 0), found


def _may_be_title(row: list[str], width: int) -> bool:
    """A line of words that does not fit the table, or fills only its first cells."""
    filled = [value for value in row if value]
    if not filled or _is_number(filled[0]):
        return False
    if len(row) == width and len(filled) == 1 and ID_NAME.fullmatch(plain(filled[0])):
        return False
    return len(row) != width or (width > 1 and filled == row[:1]) or (width > 3 and filled == row[:2])
