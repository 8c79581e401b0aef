"""Whether a worker reaches the same files as the client, which writes a probe for it to find."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ..storage.errors import HalocutError
from ..storage.location import Location, for_each
from .failures import is_disk_full

PROBE = ".halocut-probe"
MOST_INPUTS_TRIED = 16
_SHARE = "Put it on storage that every worker shares, such as an s3:// URL, and give each worker the credentials."


@dataclass(frozen=True)
class Access:
    inputs: tuple[tuple[Location, int | None], ...]  # with the size of each that is a file
    probes: tuple[Location, ...]

    def fault(self) -> str | None:
        """What this process cannot do, as the rest of a sentence about it."""
        for location, size in self.inputs:
            try:
                if (found := _extent(location)) != size:
                    return f"finds another {location} than the client ({found} bytes, not {size}). {_SHARE}"
                if size:
                    with location.open() as file:
                        file.read(1)
            except (OSError, HalocutError) as error:
                return f"cannot read {location} ({_reason(error)}). {_SHARE}"
        for probe in self.probes:
            try:
                probe.read()
            except (OSError, HalocutError) as error:
                return f"does not see what the client wrote to {probe.parent} ({_reason(error)}). {_SHARE}"
            try:
                answer = probe.parent / f"{PROBE}-{uuid.uuid4().hex}"
                answer.write(b"")
                answer.remove()
            except OSError as error:
                remedy = "Free some space." if is_disk_full(error) else "Give it the permission."
                return f"cannot write to {probe.parent} ({_reason(error)}). {remedy}"
        return None


@contextmanager
def probed(run: str, reads: Sequence[Location], writes: Sequence[Location]) -> Iterator[Access]:
    """The probes stay for the whole run, for workers that join later."""
    sample = [each for each in reads[:: -(-len(reads) // MOST_INPUTS_TRIED) or 1] if each.exists()]
    probes = tuple(folder / f"{PROBE}-{run}" for folder in writes)
    try:
        for probe in probes:
            probe.write(b"")
        yield Access(tuple(zip(sample, for_each(_extent, sample), strict=True)), probes)
    finally:
        with suppress(OSError):
            for_each(Location.remove, probes)


def remove_probes(folder: Location) -> None:
    """Those of a run that was killed."""
    for_each(Location.remove, [folder / name for name in folder.names() if name.startswith(PROBE)])


def _extent(location: Location) -> int | None:
    return None if location.is_folder() else location.size()


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
