"""Parses adjacency text. Arrow has no reader for ragged lines, and a hub's line may exceed any buffer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...storage.errors import InputError
from ...storage.inputs.adjacency import AdjacencyText
from ...storage.location import Location
from ...storage.rows import Array, index_dtype
from ...storage.scratch import Saved, save
from ..jit import kernel

BLOCK_BYTES = 1 << 17
MAX_DIGITS = 18
# What the scanner carries from block to block.
LINES, FILLED_LINES, POSITION, VALUE, DIGITS, IN_COMMENT = range(6)
# The rows of its output.
SOURCES, DESTINATIONS, EDGE_WEIGHTS, NODE_SIZES, NODE_WEIGHTS = range(5)
FINE, NOT_A_NUMBER, NOT_A_NODE, INCOMPLETE = range(4)


@kernel
def scan(data: Array, newline: int, form: Array, state: Array, out: Array, filled: Array) -> tuple[int, int]:
    """Append the numbers in `data` to the rows of `out`. Returns what is wrong, and at which byte."""
    nodes, first_id, sizes, weighted = form[0], form[1], form[2], form[4]
    lead = sizes + form[3]
    lines, position, value, digits = state[LINES], state[POSITION], state[VALUE], state[DIGITS]
    in_comment, edges = state[IN_COMMENT], 0
    for place in range(len(data)):
        byte = np.int64(data[place])
        if in_comment:
            in_comment = int(byte != newline)
        elif 48 <= byte <= 57 and digits < MAX_DIGITS:
            value, digits = value * 10 + byte - 48, digits + 1
        elif byte == 37 and position == digits == 0:  # %
            in_comment = 1
        elif byte != 32 and byte != 9 and byte != 10 and byte != 13:
            return NOT_A_NUMBER, place
        else:
            if digits:
                if position < lead or (position - lead) & weighted:
                    row = NODE_SIZES if position < sizes else NODE_WEIGHTS if position < lead else EDGE_WEIGHTS
                    out[row, filled[row]] = value
                    filled[row] += 1
                elif first_id <= value < first_id + nodes:
                    out[SOURCES, edges], out[DESTINATIONS, edges] = lines, value - first_id
                    edges += 1
                else:
                    state[VALUE] = value
                    return NOT_A_NODE, place
                position, value, digits = position + 1, 0, 0
            # Where nodes have weights, a blank line cannot be a node.
            if byte == newline and (position or not lead):
                if position < lead or (position - lead) & weighted:
                    return INCOMPLETE, place
                lines += 1
                state[FILLED_LINES] = lines if position else state[FILLED_LINES]
                position = 0
    state[LINES], state[POSITION], state[VALUE], state[DIGITS] = lines, position, value, digits
    state[IN_COMMENT], filled[SOURCES], filled[DESTINATIONS] = in_comment, edges, edges
    return FINE, 0


@dataclass(frozen=True)
class Scanned:
    lines: int
    filled_lines: int  # up to the last that is not blank
    columns: list[list[Saved]]  # as the scanner's rows; sources count from the slice's first line


def _blocks(text: AdjacencyText, start: int, stop: int | None, size: int) -> Iterator[tuple[int, bytes]]:
    """The offsets and bytes of the lines that start from `start` to before `stop`."""
    inside = start > text.start  # a line that an earlier slice reads, if only its line break
    offset, last = start - inside, text.newline
    with text.stream.open(offset) as file:
        while data := file.read(size):
            end = -1 if stop is None else data.find(text.newline, max(0, stop - 1 - offset))
            first = (data.find(text.newline) + 1 or None) if inside else 0
            if first is not None:
                inside, last = False, data[-1:]
                yield offset + first, data[first : end + 1 or None]
            offset += len(data)
            if end >= 0 or (inside and stop is not None and offset >= stop):
                return
    if last != text.newline:
        yield offset, text.newline


def _fault(text: AdjacencyText, kind: int, offset: int, value: int) -> InputError:
    form = text.form
    place = f"{text.stream.location}, line {text.stream.count(text.newline, offset) + 1:,}"
    if kind == NOT_A_NODE:
        allowed = f"{form.first_id} to {form.first_id + form.nodes - 1:,}"
        return InputError(f"{place}: the node ID {value} is outside {allowed}. Correct it, or the count at the top.")
    if kind == INCOMPLETE:
        return InputError(f"{place} lacks a weight or size that the file's first line promises. Correct either.")
    with text.stream.open(max(0, offset - MAX_DIGITS)) as file:
        before, after = file.read(min(offset, MAX_DIGITS)), file.read(40)
    word = before[len(before.rstrip(b"0123456789")) :] + (after.split() or [after[:1]])[0]
    return InputError(
        f"{place}: {word.decode(errors='replace')!r} is not a whole number of 0 or more, with up to {MAX_DIGITS} "
        "digits. Correct it, and separate numbers with spaces."
    )


def scan_slice(text: AdjacencyText, start: int, stop: int | None, folder: Location, most_bytes: int) -> Scanned:
    """Parse the lines that start from byte `start` to before `stop`, holding about `most_bytes` of the result."""
    size = min(BLOCK_BYTES, most_bytes // 16)
    form, state, out = np.array(text.form, np.int64), np.zeros(6, np.int64), np.empty((5, size // 2 + 1), np.int64)
    dtypes = [index_dtype(text.form.nodes)] * 2 + [out.dtype] * 3
    shapes: list[tuple[int, ...]] = [()] * 4 + [(text.form.weights,) * (text.form.weights > 1)]
    held: list[list[Array]] = [[np.empty(0, dtype)] for dtype in dtypes]
    saved: list[list[Saved]] = [[] for _ in dtypes]

    def flush() -> None:
        for row, shape in enumerate(shapes):
            values = np.concatenate(held[row])
            whole = len(values) - len(values) % max(shape, default=1)
            held[row] = [values[whole:].copy()]
            if whole:
                saved[row].append(save(folder / f"{row}-{len(saved[row])}", values[:whole].reshape(-1, *shape)))

    held_bytes = 0
    for offset, data in _blocks(text, start, stop, size):
        filled = np.zeros(len(out), np.int64)
        kind, place = scan(np.frombuffer(data, np.uint8), text.newline[0], form, state, out, filled)
        if kind != FINE:
            raise _fault(text, kind, offset + place, int(state[VALUE]))
        for row in np.flatnonzero(filled):
            held[row].append(out[row, : filled[row]].astype(dtypes[row]))
            held_bytes += held[row][-1].nbytes
        if held_bytes >= most_bytes:
            flush()
            held_bytes = 0
    flush()
    return Scanned(int(state[LINES]), int(state[FILLED_LINES]), saved)
