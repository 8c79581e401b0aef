"""Keeps the credentials that URLs can carry out of everything that is shown or stored."""

import re
from urllib.parse import unquote

# A password may hold a slash or an @, though it should have been escaped.
_USER_INFO = re.compile(r"(?<=://)([^\s@'\"/:]*(?::[^\s@'\"]*)?(?:@[^\s@'\"/]*)*)@")
_QUERY = re.compile(r"(://[^\s?'\"]*)\?([^\s'\"]*=[^\s'\"]*)")
_SHORTEST_SECRET = 4


def redact(text: str) -> str:
    """`text` without the passwords and signed queries that URLs can carry."""
    return _QUERY.sub(r"\1", _USER_INFO.sub("", text)) if "://" in text else text


def without_secrets_of(url: str, text: str) -> str:
    """Like `redact`, for a library's message about `url`, which may quote any piece of it."""
    pieces = {found[2] for found in _QUERY.finditer(url)}
    for user_info in _USER_INFO.findall(url):
        pieces |= {user_info, *user_info.split(":", 1), *re.split(r"[:/@]", user_info)}
    text = redact(text)
    for piece in sorted(pieces | set(map(unquote, pieces)), key=len, reverse=True):
        if len(piece) >= _SHORTEST_SECRET:
            text = text.replace(piece, "***")
    return text
