"""Checks every stored object against its recorded length and digest."""

from collections.abc import Sequence

from ...storage.arrays import METADATA, StoredArray, damaged
from ...storage.errors import DamagedError
from ...storage.location import Location
from ...storage.records import Seal, read_record


def check_objects(groups: Sequence[tuple[Location, Seal]]) -> tuple[int, list[str]]:
    """The number of objects in these groups, and what is wrong with any of them."""
    count, problems = 0, []
    for folder, seal in groups:
        try:
            record = read_record(folder, seal)
        except DamagedError as error:
            problems.append(str(error))
            continue
        for name, array in record.arrays.items():
            for number in (None, *range(array.spec.chunks)):
                try:
                    if number is None:
                        record.metadata[name].read(array.location / METADATA)
                    else:
                        _check_chunk(array, number)
                except DamagedError as error:
                    problems.append(str(error))
        count += 1 + sum(1 + array.spec.chunks for array in record.arrays.values())
    return count, problems


def _check_chunk(array: StoredArray, number: int) -> None:
    array.read(*array.spec.chunk_range(number))
    chunk = array.location / array.spec.chunk_name(number)
    if chunk.size() != array.spec.chunk_bytes:
        raise damaged(chunk, "is longer than what was written")
