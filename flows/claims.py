"""One run at a time in a folder, without anything that a killed run could leave locked.

On a disk, the kernel's lock turns a second run away. An object store cannot tell a live run from a dead one, so
there the newer run takes the folder over, and the older one stops before it next deletes or publishes anything.
"""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ..storage.errors import RunError
from ..storage.location import PARTIAL_SUFFIX, Location

HIDDEN = ".halocut-"
OWNER = f"{HIDDEN}run"
# A run that was just cancelled needs a moment to let go.
PATIENCE_SECONDS = 3.0


class OtherRunError(RunError):
    """Another run has the folder."""


@dataclass(frozen=True)
class Claim:
    folder: Location
    token: bytes

    def is_held(self) -> bool:
        try:
            return (self.folder / OWNER).read() == self.token
        except FileNotFoundError:
            return False

    def check(self) -> None:
        if not self.is_held():
            raise OtherRunError(
                f"A newer run has taken over {self.folder}, or the folder was deleted, so this run stopped. "
                "Wait for the other run, or give each run its own folder."
            )


@contextmanager
def claimed(folder: Location, patience: float = PATIENCE_SECONDS) -> Iterator[Claim]:
    """The right to write in `folder`, which is created if need be. Raises OtherRunError if it cannot be had."""
    claim = Claim(folder, uuid.uuid4().hex.encode())
    with _locked(folder, patience):
        for name in folder.names() if folder.is_local else ():
            if name.startswith(HIDDEN) and name.endswith(PARTIAL_SUFFIX):
                (folder / name).remove()
        (folder / OWNER).write(claim.token)
        try:
            yield claim
        finally:
            with suppress(OSError):
                if claim.is_held():
                    (folder / OWNER).remove()


@contextmanager
def _locked(folder: Location, patience: float) -> Iterator[None]:
    if not folder.is_local or os.name != "posix":
        yield
        return
    os.makedirs(folder.url, exist_ok=True)
    descriptor, deadline = os.open(folder.url, os.O_RDONLY), time.monotonic() + patience
    try:
        while not _lock(descriptor):
            if time.monotonic() >= deadline:
                raise OtherRunError(f"Another run is writing to {folder}. Wait for it to end, or give another folder.")
            time.sleep(0.05)
        yield
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> bool:
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # a network file system without locks is treated like an object store
    return True
