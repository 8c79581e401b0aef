"""The last tasks of a run: checking that every object is there, and recording it."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..storage.arrays import METADATA, StoredArray, Target, damaged
from ..storage.location import PARTIAL_SUFFIX, Location
from ..storage.records import Seal, write_record
from ..storage.rows import Array, Rows, as_bytes
from ..storage.writer import Receipt, range_writer


def store_array(target: Target, values: Array) -> StoredArray:
    chunks = (values[slice(*target.spec.chunk_range(number))] for number in range(target.spec.chunks))
    digests = [target.write_chunk(number, as_bytes(chunk)) for number, chunk in enumerate(chunks)]
    return StoredArray(target.location, target.spec, np.array(digests, np.uint64))


def store_range(target: Target, start: int, values: Rows, spill: Location) -> Receipt:
    with range_writer(spill) as writer:
        writer.write(target, start, np.asarray(values))
        return writer.receipt()


def seal_groups(groups: Sequence[tuple[Location, Sequence[StoredArray]]]) -> list[Seal]:
    """Write each folder's record. An object that was lost or emptied since an earlier run wrote it is an error."""
    for _, arrays in groups:
        for array in arrays:
            found = array.location.sizes()
            expected = dict.fromkeys(map(array.spec.chunk_name, range(array.spec.chunks)), array.spec.chunk_bytes)
            for name, size in {METADATA: len(array.spec.metadata()), **expected}.items():
                if found.pop(name, None) != size:
                    raise damaged(array.location / name, "is missing or cut off")
            _remove_half_written(array.location, found)
    return [_record(folder, arrays) for folder, arrays in groups]


def _record(folder: Location, arrays: Sequence[StoredArray]) -> Seal:
    _remove_half_written(folder, folder.names())
    try:
        return write_record(folder, arrays)
    except FileNotFoundError:  # a second copy of this task took the file for a dead one's, as it does only once
        return write_record(folder, arrays)


def _remove_half_written(folder: Location, names: Iterable[str]) -> None:
    """Delete what a killed process was writing."""
    for name in names:
        if name.endswith(PARTIAL_SUFFIX):
            (folder / name).remove()
