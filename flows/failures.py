"""Failures of the machine or the network, as one message that says how to go on."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from ..storage.errors import DamagedError, HalocutError, InputError, RunError
from ..storage.location import redact
from ..storage.remote import RequestError

CONTINUE = "run the same command again to continue"
# What a run can end in through no fault of halocut's.
FORESEEN = (HalocutError, OSError, MemoryError)


class LostWorkError(DamagedError):
    """What the run itself had written is missing or damaged."""


def lost_work(error: DamagedError) -> LostWorkError:
    """`error` with another last sentence: unfinished work has no copy to restore, and needs no --overwrite."""
    return LostWorkError(
        f"{str(error).rpartition('. ')[0]}. It was unfinished work, which has been discarded. Check the disk, and "
        "that nothing else deletes files there; then run the same command again."
    )


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_bad_input(error: BaseException) -> bool:
    return isinstance(error, InputError | NotADirectoryError)


def explanation(error: BaseException) -> str | None:
    """The message for a failure whose own says too little."""
    if isinstance(error, MemoryError):
        return f"The memory ran out. Free some, or lower --memory or the number of threads; then {CONTINUE}."
    if not isinstance(error, OSError) or isinstance(error, BrokenPipeError) or not error.strerror:
        return None
    where = redact(str(error.filename or "a file of this run"))
    if is_disk_full(error):
        return f"The disk is full: {where} could not be written. Free some space, then {CONTINUE}."
    if isinstance(error, NotADirectoryError):
        return f"The path {where} needs a folder where there is a file. Give another path."
    if isinstance(error, RequestError):
        return f"Requests for {where} keep failing ({error.strerror}). Once the store answers, {CONTINUE}."
    return f"{where} could not be read or written ({error.strerror}). Correct that, then {CONTINUE}."


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError) as error:
        if message := explanation(error):
            raise (InputError if is_bad_input(error) else RunError)(message) from error
        raise
