"""Writes an export's files."""

from collections.abc import Callable, Sequence
from typing import BinaryIO

from ...storage.location import Location

# Streams one file's content in little memory. It travels to workers, so it must be picklable.
Writer = Callable[[BinaryIO], None]


def write_files(files: Sequence[tuple[Location, Writer]], spent: Location | None) -> None:
    """Write those of `files` that no earlier attempt did, and then delete the folder that they were made from."""
    for location, writer in files:
        if not location.exists():
            with location.create() as file:
                writer(file)
    if spent is not None:
        spent.remove()
