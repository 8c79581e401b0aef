"""Writes an export's files."""

from collections.abc import Callable, Sequence
from typing import BinaryIO

from ...storage.location import Location

# Streams one file's content in little memory. It travels to workers, so it must be picklable.
Writer = Callable[[BinaryIO], None]


def write_files(files: Sequence[tuple[Location, Writer]]) -> None:
    for location, writer in files:
        with location.create() as file:
            writer(file)
