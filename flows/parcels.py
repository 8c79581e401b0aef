"""Calls that travel to workers as plain bytes.

The scheduler then needs no halocut and unpacks nothing, and neither its dashboard nor a log can show the
credentials in a task's arguments.
"""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from distributed.protocol.pickle import dumps

from .failures import FORESEEN

# What a worker applies to a parcel in order to make the call.
deliver = pickle.loads


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def parcel(function: Callable[..., Any], *arguments: Any) -> bytes:
    return bytes(dumps(_Call(function, arguments)))


def answering(function: Callable[..., Any], *arguments: Any) -> bytes:
    """The outcome of a call, for `unpack`. A foreseen error is one too, or each worker would log its traceback."""
    try:
        return bytes(dumps((function(*arguments), None)))
    except FORESEEN as error:
        return bytes(dumps((None, MemoryError() if isinstance(error, MemoryError) else error)))


def unpack(answer: bytes) -> Any:
    """Only what this client's own tasks returned is ever unpickled."""
    result, error = pickle.loads(answer)
    if error is not None:
        raise error
    return result
