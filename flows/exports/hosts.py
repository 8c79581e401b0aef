"""The machines that ``dispatch --ip-config`` names."""

import ipaddress
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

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
    remote = not all(map(is_this_machine, hosts))
    reasons = dict.fromkeys([] if remote else ["python_path", "ssh_port"], "--ip-config names no other machine")
    reasons["master_port"] = "halocut picks free ports itself"
    reasons["process_group_timeout"] = "halocut's tasks wait for each other without a time limit"
    for name, reason in reasons.items():
        if getattr(options, name) is not None:
            log.warning("--%s has no effect, since %s.", name.replace("_", "-"), reason)
    if not remote:
        yield resources
        return
    if resources.scheduler or resources.client or resources.workers:
        raise InputError("--ip-config starts a cluster on other machines. Leave out --scheduler and --workers.")
    from ..ssh import ssh_cluster

    with ssh_cluster(hosts, options.ssh_port, options.python_path) as client:
        yield replace(resources, client=client)
