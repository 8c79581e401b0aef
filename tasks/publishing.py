"""The last tasks of a run: checking that every object is there, and recording it."""

from collections.abc import Sequence

import numpy as np

from ..storage.arrays import METADATA, StoredArray, Target, damaged
from ..storage.location import Location
from ..storage.records import Seal, write_record
from ..storage.rows import Array, as_bytes


def store_array(target: Target, values: Array) -> StoredArray:
    chunks = (values[slice(*target.spec.chunk_range(number))] for number in range(target.spec.chunks))
    digests = [target.write_chunk(number, as_bytes(chunk)) for number, chunk in enumerate(chunks)]
    return StoredArray(target.location, target.spec, np.array(digests, np.uint64))


def seal_groups(groups: Sequence[tuple[Location, Sequence[StoredArray]]]) -> list[Seal]:
    """Write each folder's record. An object that vanished since an earlier run wrote it is an error."""
    for _, arrays in groups:
        for array in arrays:
            expected = {METADATA, *map(array.spec.chunk_name, range(array.spec.chunks))}
            found = set(array.location.names())
            for name in sorted(expected - found):
                raise damaged(array.location / name, "is missing")
            for name in found - expected:  # left half-written by a process that was killed
                (array.location / name).remove()
    return [write_record(folder, arrays) for folder, arrays in groups]
