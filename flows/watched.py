"""The input's files as they were when the job was planned."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..storage.errors import InputError
from ..storage.layout import MANIFEST
from ..storage.location import Location, PathLike, for_each
from ..storage.schema import fingerprint

_ZARR_NAMES = {"zarr.json", ".zarray", ".zgroup"}


@dataclass(frozen=True)
class Watched:
    locations: tuple[Location, ...] = ()
    stamps: tuple[str | None, ...] = ()

    @classmethod
    def of(cls, locations: Iterable[Location], assignment: PathLike | None = None) -> "Watched":
        """The source's `locations`, and the files of ``--assignment``."""
        given = [] if assignment is None else [Location.of(assignment)]
        if given and given[0].is_folder():
            given += [given[0] / name for name in given[0].names() if name.endswith(".txt")]
        unique = tuple(dict.fromkeys([*locations, *given]))
        return cls(unique, tuple(for_each(_stamp, unique)))

    def check(self) -> None:
        """Raises InputError if any file has changed."""
        for location, then, now in zip(self.locations, self.stamps, for_each(_stamp, self.locations), strict=True):
            if now != then:
                raise InputError(
                    f"{location} {'has changed' if now else 'is gone'} since the job was planned, so nothing was "
                    "published. Start the job again once the input is complete."
                )


def _stamp(location: Location) -> str | None:
    try:
        if not location.is_folder():
            return location.stamp()
        names = set(location.names())
        if MANIFEST in names:
            return (location / MANIFEST).stamp()
        # Any other folder than Zarr's may hold logs and results beside the input.
        return fingerprint(location.stamps()) if names & _ZARR_NAMES else "folder"
    except FileNotFoundError:
        return None
