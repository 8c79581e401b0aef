"""A Dask cluster on a list of machines, started over SSH for the length of one job."""

import asyncio
import logging
import shlex
import sys
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import dask.config
from distributed import Client, Security, SSHCluster

from ..storage.errors import InputError, RunError

log = logging.getLogger(__name__)
LOGIN_SECONDS = 30
LOGINS_AT_ONCE = 32
# If this process is killed, the scheduler ends once it has been idle this long, and its workers with it.
IDLE_SECONDS = 900
SERVER = {"protocol": "tls", "dashboard": False, "dashboard_address": "127.0.0.1:0"}


@dataclass(frozen=True)
class _Machines:
    hosts: Sequence[str]
    login: dict[str, Any]

    def run(self, command: str, remedy: str, text: str = "") -> None:
        """Give `text` to a shell command on every machine. Raises RunError for the first on which that fails."""
        import asyncssh

        async def on(host: str) -> None:
            try:
                async with asyncssh.connect(host, **self.login) as connection:
                    done = await connection.run(command, input=text)
            except (asyncssh.Error, OSError) as error:
                raise RunError(
                    f"Logging in to {host} failed ({str(error) or 'no answer'}). Check --ip-config and --ssh-port, "
                    "and that `ssh` reaches the machine without a question."
                ) from None
            if done.exit_status != 0:
                said = str(done.stderr).strip().rpartition("\n")[2]
                raise RunError(f"Dask cannot be started on {host} ({said}). {remedy}")

        with ThreadPoolExecutor(LOGINS_AT_ONCE) as pool:
            for each in [pool.submit(asyncio.run, on(host)) for host in self.hosts]:
                each.result()


@contextmanager
def ssh_cluster(hosts: Sequence[str], ssh_port: int | None = None, python_path: str | None = None) -> Iterator[Any]:
    """A client of a scheduler on the first of `hosts`, with one worker on each.

    Logging in follows the user's SSH keys, configuration and known hosts. `python_path` is an interpreter with
    halocut on those machines; by default it has the path of this one.
    """
    if not (find_spec("asyncssh") and find_spec("cryptography")):
        raise InputError("Starting workers over SSH needs asyncssh. Run: pip install asyncssh")
    machines = _Machines(hosts, {"connect_timeout": LOGIN_SECONDS, **({} if ssh_port is None else {"port": ssh_port})})
    python = shlex.quote(python_path or sys.executable)  # Dask puts it into a shell command as it is
    log.info("Starting Dask over SSH on %s.", ", ".join(hosts))
    machines.run(f"{python} -c 'import halocut'", "Give --python-path an interpreter with halocut on every machine.")
    with ExitStack() as stack:
        security = stack.enter_context(_encryption(machines))
        printed = stack.enter_context(_remote_lines())
        try:
            cluster = SSHCluster(
                [hosts[0], *hosts],
                connect_options=machines.login,
                scheduler_options={"host": hosts[0], "port": 0, "idle_timeout": IDLE_SECONDS, **SERVER},
                worker_options={"death_timeout": LOGIN_SECONDS, **SERVER},
                remote_python=python,
                security=security,
            )
            stack.enter_context(cluster)
            client = stack.enter_context(Client(cluster, set_as_default=False))
            client.wait_for_workers(len(hosts), timeout=LOGIN_SECONDS)
        except Exception as error:  # Dask raises the bare class when a remote process ends early
            reason = ": ".join([str(error.__cause__ or error), *printed[-1:]])
            raise RunError(
                f"Dask could not be started on {', '.join(hosts)} ({reason}). Check that "
                f"{hosts[0]} is that machine's own address, and that the others and this one can reach its ports."
            ) from None
        yield client


@contextmanager
def _encryption(machines: _Machines) -> Iterator[Any]:
    """Whoever reaches an open scheduler can run code on it. Unless TLS is configured, a new key guards this one.

    Dask hands its configuration over on a command line, which other users can see. So the key travels as a file.
    """
    with dask.config.set({"distributed.comm.require-encryption": True}):
        if dask.config.get("distributed.comm.tls.ca-file", None):
            yield Security()
            return
        made, file = Security.temporary(), f".halocut-{uuid.uuid4().hex}.pem"
        uses = [
            "ca-file",
            *(f"{role}.{kind}" for role in ("client", "scheduler", "worker") for kind in ("cert", "key")),
        ]
        try:
            secret = made.tls_client_key + made.tls_client_cert
            machines.run(f"umask 077 && cat >{file}", "Make the home folder writable, or configure TLS.", secret)
            with dask.config.set({f"distributed.comm.tls.{use}": file for use in uses}):
                yield made
        finally:
            with suppress(RunError):  # the key opens nothing once the cluster is gone
                machines.run(f"rm -f {file}", "")


@contextmanager
def _remote_lines() -> Iterator[list[str]]:
    """What the remote processes print as they start, which Dask would repeat in full."""
    remote = logging.getLogger("distributed.deploy.ssh")
    lines: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        lines.append(record.getMessage())
        return False

    remote.addFilter(keep)
    try:
        yield lines
    finally:
        remote.removeFilter(keep)
