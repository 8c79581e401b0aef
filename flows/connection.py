"""Reaching a scheduler, by its address or its file, with Dask's own configuration."""

import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import dask.config
from dask.utils import parse_timedelta
from distributed import Client

from ..storage.errors import InputError, RunError
from ..storage.location import redact
from .resources import Resources

log = logging.getLogger(__name__)
QUIET_SECONDS = 2.0
LONGEST_SECONDS = 1e7


def connect_seconds(resources: Resources) -> float:
    seconds = resources.connect_timeout or parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    return min(float(seconds), LONGEST_SECONDS)


def check_client(client: Any) -> None:
    if not isinstance(client, Client):
        raise InputError(f"client is a {type(client).__name__}. Give a distributed.Client, such as Client(cluster).")
    if client.asynchronous:
        raise InputError("halocut needs a blocking client. Open a Client without asynchronous=True, and pass that.")
    if client.status != "running":
        raise InputError(f"The Dask client is {client.status}. Open a new one.")


@contextmanager
def client_of(resources: Resources, client: Any) -> Iterator[Any]:
    """The caller's `client`, or else one for ``--scheduler`` that closes with the block."""
    if client is not None:
        check_client(client)
        yield client
        return
    assert resources.scheduler is not None
    given, seconds = os.fspath(resources.scheduler), connect_seconds(resources)
    is_file = "://" not in given and (":" not in given and ("/" in given or given.endswith(".json")))
    address = _address_in(os.path.expanduser(given), seconds) if is_file or os.path.isfile(given) else given
    client = _connect(address, seconds)
    try:
        yield client
    finally:
        with suppress(OSError):
            client.close(timeout=QUIET_SECONDS)


def _address_in(path: str, seconds: float) -> str:
    """A scheduler that is starting has not written its file yet, or only the beginning."""
    deadline = time.monotonic() + seconds
    if not os.path.exists(path):
        log.info("Waiting up to %g s for the scheduler file %s.", seconds, path)
    while True:
        try:
            with open(path, "rb") as file:
                return str(json.load(file)["address"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            if time.monotonic() < deadline and isinstance(error, FileNotFoundError | json.JSONDecodeError):
                time.sleep(0.1)
            elif isinstance(error, FileNotFoundError):
                raise RunError(
                    f"No scheduler wrote {path} within {seconds:g} s. Check --scheduler, or raise --connect-timeout."
                ) from None
            else:
                raise InputError(
                    f"{path} is not a readable Dask scheduler file. Give the one that "
                    "`dask scheduler --scheduler-file` writes, or an address such as tcp://host:8786."
                ) from None


def _connect(address: str, seconds: float) -> Any:
    shown = redact(address)
    if shown != address:
        raise InputError(f"--scheduler {shown} takes no password. Dask authenticates by TLS, in its configuration.")
    try:
        return Client(address, timeout=seconds, set_as_default=False, name="halocut")
    except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
        if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
            cause = error.__cause__ or error
            raise RunError(
                f"No Dask scheduler answered at {shown} within {seconds:g} s ({cause}). Check --scheduler and "
                "Dask's TLS settings, or raise --connect-timeout."
            ) from None
        raise InputError(
            f"--scheduler {shown} cannot be used ({error}). Give an address such as tcp://host:8786, or a scheduler "
            "file. A tls:// address needs certificates under distributed.comm.tls in Dask's configuration."
        ) from None
