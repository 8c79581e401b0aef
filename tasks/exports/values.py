"""Looks at feature values before they are converted."""

from ...storage.exports.streams import stream
from ...storage.rows import Rows


def largest(rows: Rows) -> int:
    return max((int(batch.max()) for batch in stream(rows)), default=0)
