"""Servers that the tests start for themselves, each on loopback or on a test host."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
HALOCUT = [sys.executable, "-m", "halocut"]
DASK = [sys.executable, "-m", "dask"]
NO_DASHBOARD = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
ACCESS_KEY, USER_KEY, SECRET_KEY = "halocut-test-key", "halocut-test-user", "halocut-test-secret"
S3_PORTS = ("master.port", "volume.port", "filer.port", "s3.port")


def require(available, reason):
    if not available:
        if os.environ.get("HALOCUT_REQUIRE_SERVICES") == "1":
            pytest.fail(f"{reason}, and HALOCUT_REQUIRE_SERVICES is 1")
        pytest.skip(reason)


def program(name):
    folders = [f"{os.environ.get('HALOCUT_SERVICES', '')}/bin", os.environ["PATH"], "/usr/sbin", "/sbin"]
    path = shutil.which(name, path=os.pathsep.join(folders))
    require(path, f"{name} is not installed: run .ci/install-services FOLDER, and set HALOCUT_SERVICES=FOLDER")
    return path


def module(name):
    from importlib.util import find_spec

    require(find_spec(name), f"the Python package {name} is not installed")


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"nothing came of {condition.__name__} within {seconds} s"
        time.sleep(0.02)
    return found


def environment(**settings):
    """Ours, in which ``tests`` can be imported from any folder."""
    paths = [*filter(None, [os.environ.get("PYTHONPATH")]), str(REPOSITORY)]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths), **settings}


@contextmanager
def started(words, env=None, **options):
    """A process in a group of its own, which ends with the block."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "text": True, **options}
    with subprocess.Popen(
        list(map(str, words)), env=env or environment(), start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def finished(words, env=None, **options):
    words, env = list(map(str, words)), env or environment()
    return subprocess.run(words, env=env, capture_output=True, text=True, timeout=300, check=False, **options)


def succeeds(words, env=None, **options):
    done = finished(words, env, **options)
    assert done.returncode == 0, done.stderr
    return done


def s3_settings(endpoint):
    """With these, no S3 client looks anywhere else for a server or for credentials."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "*",
        "no_proxy": "*",
    }


# For its first 15 seconds the server holds uploads back, and may store them after their sender has given up.
MAKE_BUCKET = """
import os, s3fs, time
files, deadline = s3fs.S3FileSystem(use_listings_cache=False), time.monotonic() + 90
while True:
    try:
        files.makedirs("bucket", exist_ok=True)
        files.pipe({f"bucket/ready/{number}": os.urandom(1 << 14) for number in range(20)})
        break
    except Exception:
        if time.monotonic() > deadline:
            raise
        time.sleep(0.2)
"""


@contextmanager
def s3_server(folder, address="127.0.0.1", on_host=()):
    """SeaweedFS with an empty ``s3://bucket``. Yields its endpoint."""
    weed = program("weed")
    module("s3fs")
    folder.mkdir()
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET_KEY}], "actions": actions}
        for key, actions in ((ACCESS_KEY, ["Admin"]), (USER_KEY, ["Read", "Write", "List"]))
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    ports = dict(zip([*S3_PORTS, *(f"{name}.grpc" for name in S3_PORTS)], free_ports(8), strict=True))
    flags = {
        **ports,
        "dir": folder,
        "ip": address,
        "ip.bind": address,
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
        "s3.localSocket": "s3.sock",
        "filer.localSocket": "filer.sock",
        "master.telemetry": "false",
        "master.electionTimeout": "200ms",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 32,
    }
    words = [*on_host, weed, "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
    endpoint = f"http://{address}:{ports['s3.port']}"
    with open(folder / "log", "w") as log, started(words, stderr=log, cwd=folder):
        succeeds([*on_host, sys.executable, "-c", MAKE_BUCKET], environment(**s3_settings(endpoint)))
        yield endpoint


@contextmanager
def scheduler(folder, *flags, env=None):
    """A scheduler on loopback. Yields its process and its scheduler file."""
    file = folder / "scheduler.json"
    words = [*DASK, "scheduler", "--host", "127.0.0.1", "--port", 0, "--scheduler-file", file, *NO_DASHBOARD, *flags]
    with started(words, env, cwd=folder) as process:
        eventually(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        yield process, file


def address_in(file):
    return json.loads(file.read_text())["address"]


def worker_command(address, name, host="127.0.0.1", memory="2GiB"):
    limits = ["--nthreads", 1, "--memory-limit", memory, "--no-nanny"]
    return [*DASK, "worker", address, "--name", name, "--host", host, *limits, *NO_DASHBOARD]


def with_own_disk(folder, size="64m"):
    """The start of a command that finds an empty disk at `folder`, which no other process sees."""
    unshare, mount = program("unshare"), program("mount")
    words = [unshare, "--mount", "sh", "-c", f'{mount} -t tmpfs -o size={size} none "$0" && exec "$@"', folder]
    require(finished([*words, "true"]).returncode == 0, "mounting a disk needs root")
    return words


@contextmanager
def hosts(names):
    """Network namespaces on a bridge that leads nowhere else. Yields each one's address and the start of a command."""
    ip, prefix = program("ip"), f"halocut-{os.getpid()}"
    switch = f"{prefix}-switch"
    require(finished([ip, "netns", "add", switch]).returncode == 0, "making network namespaces needs root")
    with ExitStack() as stack:
        stack.callback(finished, [ip, "netns", "delete", switch])
        succeeds([ip, "-n", switch, "link", "add", "bridge0", "up", "type", "bridge"])
        made = {}
        for number, name in enumerate(names, 1):
            space, address, port = f"{prefix}-{name}", f"10.77.0.{number}", f"port{number}"
            succeeds([ip, "netns", "add", space])
            stack.callback(finished, [ip, "netns", "delete", space])
            succeeds([ip, "-n", switch, "link", "add", port, "type", "veth", "peer", "eth0", "netns", space])
            succeeds([ip, "-n", switch, "link", "set", port, "master", "bridge0", "up"])
            succeeds([ip, "-n", space, "address", "add", f"{address}/24", "dev", "eth0"])
            for device in ("eth0", "lo"):
                succeeds([ip, "-n", space, "link", "set", device, "up"])
            made[name] = address, [ip, "netns", "exec", space]
        yield made
