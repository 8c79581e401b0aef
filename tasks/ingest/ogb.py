"""Unpacks OGB's archives, and makes masks of its lists of IDs."""

import shutil

import numpy as np

from ...storage.inputs.npz import open_archive
from ...storage.location import Location
from ...storage.rows import PAGE_BYTES, Rows
from ...storage.scratch import Saved, save


def unpack_member(archive: Location, name: str, target: Location) -> None:
    with open_archive(archive) as opened, opened.open(name) as packed, target.create() as file:
        shutil.copyfileobj(packed, file, PAGE_BYTES)


def save_mask(ids: Rows, start: int, stop: int, location: Location) -> Saved:
    """Whether each node from `start` to before `stop` is among `ids`."""
    mask = np.zeros(stop - start, bool)
    for _, values in ids.stream(PAGE_BYTES // 8):
        mask[values[(values >= start) & (values < stop)] - start] = True
    return save(location, mask)
