"""Text files with one integer on each line, such as assignments."""

from collections.abc import Sequence

import numpy as np

from ...storage.errors import InputError
from ...storage.inputs.options import InputOptions
from ...storage.inputs.selection import select_index
from ...storage.inputs.sniffing import Hints, open_text
from ...storage.location import Location
from ...storage.rows import Rows
from ..run import Run
from .staging import stage


def stage_integer_files(run: Run, files: Sequence[Location], below: int, what: str) -> list[tuple[Rows, int]]:
    """Each file's integers, which must be from 0 to before `below`, and the largest of them or -1."""
    selections = []
    for file in files:
        if not file.exists():
            raise InputError(f"{file} does not exist. Write it, with one {what} on each line.")
        table = open_text(file, InputOptions(), Hints(numeric=True))
        if len(table.types) > 1:
            raise InputError(f"{file} has {len(table.types)} columns. Write one {what} on each line.")
        selections.append(select_index(what, [(table, (0,))], below, "Correct the line."))
    staged = stage(run, selections)
    narrow = []
    for each in map(staged.__getitem__, selections):
        dtype = np.min_scalar_type(max(0, each.largest)) if each.largest < 1 << 16 else each.rows.dtype
        narrow.append((each.rows.astype(dtype), each.largest))
    return narrow
