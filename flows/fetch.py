"""Copies parts of a store, object by object, checking each."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from ..storage import layout
from ..storage.arrays import METADATA
from ..storage.errors import DamagedError, InputError
from ..storage.location import PARTIAL_SUFFIX, Location, for_each
from ..storage.manifest import Manifest
from ..storage.records import Record, Seal
from ..storage.store import FETCHED, Store
from .failures import explained
from .output import Output


def fetch_parts(store: Store, folder: Location, parts: Sequence[int], overwrite: bool) -> None:
    """A part's record follows its arrays, and the manifest comes last, so a killed fetch shows nothing half done."""
    if store.location.holds(folder):
        raise InputError(f"{folder} is within the store that is to be fetched from. Give a folder outside it.")
    manifest, output = store.manifest, Output(folder, store.manifest.job, overwrite=True)
    copy, wanted = Store(folder, manifest), [store.part(number) for number in parts]
    with explained():
        records = [part.record for part in wanted]
        _check_replaceable(output, manifest, overwrite)
        with output.claimed() as claim:
            _check_replaceable(output, manifest, overwrite)
            if output.published() != manifest:
                (copy.generation / FETCHED).write(b"")
            for part, record in zip(wanted, records, strict=True):
                target = copy.part(part.number).folder
                _copy_arrays(record, record.arrays, target)
                _copy({part.folder / METADATA: (target / METADATA, part.entry.record)})
            # The table of global IDs grows with the whole graph, so it comes only with the last part.
            whole = store.is_whole and all(map(copy.has_part, range(store.num_parts)))
            shared = [name for name in store.record.arrays if whole or name != layout.GLOBAL_NODE_IDS]
            _copy_arrays(store.record, shared, copy.generation)
            _copy({store.generation / METADATA: (copy.generation / METADATA, manifest.record)})
            if whole:
                (copy.generation / FETCHED).remove()
            output.commit(claim, manifest)
            output.sweep(claim)


def _check_replaceable(output: Output, manifest: Manifest, overwrite: bool) -> None:
    if output.published() not in (None, manifest) and not overwrite:
        raise InputError(
            f"{output.store} already holds another partition. Add --overwrite to replace it, or give another folder."
        )


def _copy_arrays(record: Record, names: Iterable[str], folder: Location) -> None:
    objects: dict[Location, tuple[Location, Seal]] = {}
    for name in names:
        array, seals = record.arrays[name], {METADATA: record.metadata[name]}
        for chunk, digest in enumerate(array.digests.tolist()):
            seals[array.spec.chunk_name(chunk)] = Seal(array.spec.chunk_bytes, f"{digest:016x}")
        objects |= {array.location / each: (folder / name / each, seal) for each, seal in seals.items()}
        for left in (folder / name).names():
            if left.endswith(PARTIAL_SUFFIX):
                (folder / name / left).remove()
    _copy(objects)


def _copy(objects: dict[Location, tuple[Location, Seal]]) -> None:
    """`objects` has, for each origin, where its copy goes and what it must hold."""

    def copy_one(origin: Location) -> None:
        copy, seal = objects[origin]
        with suppress(DamagedError):
            seal.read(copy)
            return
        copy.write(seal.read(origin))

    for_each(copy_one, list(objects))
