"""A Dask cluster on a list of machines, started over SSH for the length of one job."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from ..storage.errors import InputError, RunError

log = logging.getLogger(__name__)
LOGIN_SECONDS = 30
# If this process is killed, the scheduler ends once it has been idle this long, and its workers with it.
IDLE_SECONDS = 900
NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


@contextmanager
def ssh_cluster(hosts: Sequence[str], ssh_port: int | None = None, python_path: str | None = None) -> Iterator[Any]:
    """A client of a scheduler on the first of `hosts`, with one worker on each.

    Logging in follows the user's SSH keys, configuration and known hosts. `python_path` is an interpreter with
    halocut on those machines; by default it has the path of this one.
    """
    try:
        import asyncssh
    except ImportError:
        raise InputError("Starting workers over SSH needs asyncssh. Run: pip install 'halocut[ssh]'") from None
    import dask.config
    from distributed import Client, SSHCluster

    login = {"connect_timeout": LOGIN_SECONDS, **({} if ssh_port is None else {"port": ssh_port})}
    log.info("Starting Dask over SSH on %s.", ", ".join(hosts))
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_encryption()))
        stack.enter_context(_without_remote_logs())
        try:
            cluster = SSHCluster(
                [hosts[0], *hosts],
                connect_options=login,
                scheduler_options={"host": hosts[0], "port": 0, "idle_timeout": IDLE_SECONDS, **NO_DASHBOARD},
                worker_options={"death_timeout": LOGIN_SECONDS, **NO_DASHBOARD},
                remote_python=python_path and shlex.quote(python_path),  # Dask puts it into a shell command as it is
            )
        except Exception as error:  # Dask raises the bare class when a remote process ends early
            reason = error.__cause__ or error
            remedy = (
                "Check that `ssh` reaches each machine without a question, and --ssh-port."
                if isinstance(reason, asyncssh.Error | OSError)
                else "Check that --python-path names an interpreter with halocut on each machine."
            )
            raise RunError(
                f"Dask could not be started over SSH on {', '.join(hosts)} ({reason or 'no answer'}). {remedy}"
            ) from None
        stack.enter_context(cluster)
        client = stack.enter_context(Client(cluster, set_as_default=False))
        try:
            client.wait_for_workers(len(hosts), timeout=LOGIN_SECONDS)
        except TimeoutError:
            raise RunError(
                f"Only {len(client.nthreads())} of the {len(hosts)} machines reached the scheduler at "
                f"{cluster.scheduler_address}. Check that they can connect to {hosts[0]}."
            ) from None
        yield client


def _encryption() -> dict[str, Any]:
    """Whoever reaches an open scheduler can run code on it. Unless TLS is configured, a new key guards this one."""
    import dask.config
    from distributed import Security

    settings: dict[str, Any] = {"distributed.comm.require-encryption": True}
    if not dask.config.get("distributed.comm.tls.ca-file", None):
        made = Security.temporary()
        settings["distributed.comm.tls.ca-file"] = made.tls_ca_file
        for role in ("client", "scheduler", "worker"):
            settings[f"distributed.comm.tls.{role}.key"] = made.tls_client_key
            settings[f"distributed.comm.tls.{role}.cert"] = made.tls_client_cert
    return settings


@contextmanager
def _without_remote_logs() -> Iterator[None]:
    """Dask repeats every line that the remote processes print as they start."""
    remote = logging.getLogger("distributed.deploy.ssh")
    level = remote.level
    remote.setLevel(logging.WARNING)
    try:
        yield
    finally:
        remote.setLevel(level)
