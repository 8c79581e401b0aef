"""The record of a group: the length and digest of every object in its folder, kept in its ``zarr.json``."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .arrays import METADATA, ArraySpec, StoredArray, altered, damaged, digest, group_metadata
from .location import Location


@dataclass(frozen=True)
class Seal:
    """What the manifest knows of a record, and so of everything that the record lists."""

    length: int
    digest: str

    @classmethod
    def of(cls, data: bytes) -> "Seal":
        return cls(len(data), f"{digest(data):016x}")

    def read(self, location: Location) -> bytes:
        try:
            data = location.read()
        except FileNotFoundError:
            raise damaged(location, "is missing") from None
        if Seal.of(data) != self:
            raise altered(location)
        return data


def write_record(folder: Location, arrays: Iterable[StoredArray]) -> Seal:
    entries = {
        array.location.name: {
            "dtype": array.spec.dtype,
            "shape": array.spec.shape,
            "chunk_rows": array.spec.chunk_rows,
            "chunk_length": array.spec.chunk_bytes,
            "chunk_digests": [f"{each:016x}" for each in array.digests.tolist()],
            "metadata": vars(Seal.of(array.spec.metadata())),
        }
        for array in sorted(arrays, key=lambda array: array.location.name)
    }
    data = group_metadata({"arrays": entries})
    (folder / METADATA).write(data)
    return Seal.of(data)


@dataclass(frozen=True)
class Record:
    arrays: dict[str, StoredArray]
    metadata: dict[str, Seal]  # of each array's own zarr.json, which halocut does not need in order to read it


def read_record(folder: Location, seal: Seal) -> Record:
    entries = json.loads(seal.read(folder / METADATA))["attributes"]["arrays"]
    arrays = {
        name: StoredArray(
            folder / name,
            ArraySpec(entry["dtype"], tuple(entry["shape"]), entry["chunk_rows"]),
            np.frombuffer(bytes.fromhex("".join(entry["chunk_digests"])), ">u8"),
        )
        for name, entry in entries.items()
    }
    return Record(arrays, {name: Seal(**entry["metadata"]) for name, entry in entries.items()})
