"""The machines that ``dispatch --ip-config`` names."""

import ipaddress
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...storage.errors import InputError
from ...storage.location import Location
from ..resources import Resources
from .dispatch_options import HostOptions

log = logging.getLogger(__name__)


def read_hosts(ip_config: Location) -> list[str]:
    """Each machine once. A line is an address, and perhaps a port that only DistDGL's servers use."""
    try:
        lines = ip_config.read().decode("utf-8-sig").splitlines()
    except (OSError, ValueError) as error:
        raise InputError(f"--ip-config {ip_config} cannot be read ({error}). Give a text file of addresses.") from None
    hosts = [words[0] for line in lines if (words := line.partition("#")[0].split())]
    if not hosts:
        raise InputError(f"--ip-config {ip_config} names no machine. Write one address per line, or leave it out.")
    return list(dict.fromkeys(hosts))


def is_this_machine(host: str) -> bool:
    import psutil

    with suppress(ValueError):
        if ipaddress.ip_address(host).is_loopback:
            return True
    own = {address.address for addresses in psutil.net_if_addrs().values() for address in addresses}
    return host.lower() in {"localhost", socket.gethostname().lower(), *own}


@contextmanager
def on_hosts(options: HostOptions, resources: Resources) -> Iterator[Resources]:
    """`resources`, on the machines that `options` name. Flags that have no effect there are explained."""
    hosts = [] if options.ip_config is None else read_hosts(Location.of(options.ip_config))
    if options.process_group_timeout is not None:
        log.warning("--process-group-timeout has no meaning here: tasks wait for each other without a time limit.")
    if not all(map(is_this_machine, hosts)):
        raise InputError("--ip-config names other machines. Start a Dask cluster on them, and give --scheduler.")
    for name in ("python_path", "ssh_port", "master_port"):
        if getattr(options, name) is not None:
            log.warning("--%s is not needed, since --ip-config names no other machine.", name.replace("_", "-"))
    yield resources
