"""Two DistDGL servers and a client, all on loopback."""

import json
import os
import socket
import tempfile
import time
import uuid
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import dgl
import psutil
from dgl.distributed import kvstore, rpc_client, rpc_server

# Both sides wait for seconds between attempts to connect, which would be most of a test's time.
rpc_client.time = rpc_server.time = SimpleNamespace(sleep=lambda seconds: time.sleep(seconds / 15))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def act_as_machine(prefix):
    """Features go into shared memory under their bare names, which would collide on one machine."""
    create = dgl._ffi.ndarray.empty_shared_mem
    kvstore.empty_shared_mem = lambda name, *arguments: create(prefix + name, *arguments)


def serve(number, prefix, ip_config, config, graphbolt):
    act_as_machine(f"{prefix}-{number}-")
    options = {"disable_shared_mem": number > 0, "graph_format": ["csc", "coo"], "use_graphbolt": graphbolt}
    dgl.distributed.DistGraphServer(number, ip_config, 1, 1, config, **options).start()


def wait_until_listening(server):
    while not any(each.status == psutil.CONN_LISTEN for each in psutil.Process(server.pid).net_connections()):
        assert server.is_alive(), "a server failed to start"
        time.sleep(0.02)


@contextmanager
def served(config, graphbolt):
    """The ``DistGraph`` of a client beside the first server. A process can do this once."""
    os.environ.update(DGL_DIST_MODE="distributed", DGL_NUM_SERVER="1", DGL_NUM_SAMPLER="0")
    name, prefix = json.loads(Path(config).read_text())["graph_name"], uuid.uuid4().hex[:12]
    with tempfile.NamedTemporaryFile("w") as ip_config:
        print(f"127.0.0.1 {free_port()}\n127.0.0.1 {free_port()}", file=ip_config, flush=True)
        fork = get_context("fork")
        servers = [fork.Process(target=serve, args=(n, prefix, ip_config.name, config, graphbolt)) for n in (0, 1)]
        for server in servers:
            server.start()
        try:
            for server in servers:
                wait_until_listening(server)
            act_as_machine(f"{prefix}-0-")
            # DGL's own looks for a free port on every interface.
            rpc_client.get_local_usable_addr = lambda _: f"127.0.0.1:{free_port()}"
            dgl.distributed.initialize(ip_config.name, use_graphbolt=graphbolt)
            yield dgl.distributed.DistGraph(name, part_config=config)
        finally:
            for server in servers:
                server.kill()
                server.join()
            remove_shared_memory(name, prefix, *(f"KMP_REGISTERED_LIB_{server.pid}_" for server in servers))


def remove_shared_memory(*marks):
    """What DGL and OpenMP leave behind when a process is killed."""
    for mark in marks:
        for leftover in Path("/dev/shm").glob(f"*{mark}*"):
            leftover.unlink(missing_ok=True)
