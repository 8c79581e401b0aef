"""``dispatch --ip-config``, from one test host to the SSH servers of two others."""

import base64
import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from tests.cluster import services
from tests.cluster.jobs import halocut_command, tree

PORT = 2222
# The server sees an account list of its own, so logins land in a home folder that the test made.
PRIVATE = 'mount --bind "$0" /etc/passwd && mount -t tmpfs -o size=1m none /run && mkdir /run/sshd && exec "$@"'


def write_keys(folder, addresses):
    import asyncssh

    host, user = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    (folder / ".ssh").mkdir()
    for key, file in ((host, folder / "host_key"), (user, folder / ".ssh" / "id_ed25519")):
        file.touch(0o600)
        key.write_private_key(file)
    user.write_public_key(folder / "authorized_keys")
    (folder / ".ssh" / "config").write_text("User tester\n")
    public = host.export_public_key().decode()
    (folder / ".ssh" / "known_hosts").write_text("".join(f"[{address}]:{PORT} {public}" for address in addresses))


def sshd_command(keys, home, address):
    home.mkdir()
    accounts = keys / f"passwd-{home.name}"
    accounts.write_text(f"tester:*:0:0::{home}:/bin/sh\nsshd:*:100:65534::/run/sshd:/bin/false\n")
    options = {
        "ListenAddress": f"{address}:{PORT}",
        "HostKey": keys / "host_key",
        "AuthorizedKeysFile": keys / "authorized_keys",
        "SetEnv": f"PYTHONPATH={services.environment()['PYTHONPATH']}",
        **dict.fromkeys(["StrictModes", "PasswordAuthentication", "KbdInteractiveAuthentication"], "no"),
        "PidFile": "none",
    }
    server = [services.program("sshd"), "-D", "-e", "-f", os.devnull, *(f"-o{n}={v}" for n, v in options.items())]
    return [services.program("unshare"), "--mount", "sh", "-c", PRIVATE, accounts, *server]


@dataclass
class Site:
    folder: Path
    hosts: dict
    source: Path

    def words(self, out):
        return ["dispatch", "--in-dir", self.source, "--partitions-dir", self.source / "assignment", "--out-dir", out]

    def command(self, out, names, *flags):
        listed = out.with_name("ip_config.txt")
        listed.write_text("".join(f"{self.hosts[name][0]} 30050\n" for name in names))
        words = [*services.HALOCUT, *self.words(out), "--ip-config", listed, "--ssh-port", PORT, *flags]
        return [*self.hosts["client"][1], *words], services.environment(HOME=str(self.folder), SSH_AUTH_SOCK="")

    def pythons(self, name):
        """The command lines of the Python processes on a host."""
        ip, *_, space = self.hosts[name][1]
        pids = set(map(int, services.succeeds([ip, "netns", "pids", space]).stdout.split()))
        found = (each.info["cmdline"] for each in psutil.process_iter(["cmdline"]) if each.pid in pids)
        return [words for words in found if words and words[0] == sys.executable]


@pytest.fixture(scope="module")
def site(graphs, tmp_path_factory):
    services.module("asyncssh")
    folder = tmp_path_factory.mktemp("ssh")
    with ExitStack() as stack:
        hosts = stack.enter_context(services.hosts(["client", "one", "two", "stranger", "off"]))
        write_keys(folder, [hosts["one"][0], hosts["two"][0]])
        for name in ("one", "two", "stranger"):
            address, on_host = hosts[name]
            log = stack.enter_context(open(folder / f"{name}.log", "w"))
            stack.enter_context(services.started([*on_host, *sshd_command(folder, folder / name, address)], stderr=log))
            services.eventually(lambda log=log: "listening" in Path(log.name).read_text())
        yield Site(folder, hosts, graphs / "chunked")


def test_two_machines_write_what_one_does(site, tmp_path):
    # This interpreter notes how it was called, and its name needs quoting.
    python, calls = tmp_path / "my $python", tmp_path / "calls"
    python.write_text(
        f'#!/bin/sh\necho "$HOME $* $DASK_INTERNAL_INHERIT_CONFIG" >>{calls}\nexec {sys.executable} "$@"\n'
    )
    python.chmod(0o755)
    words, env = site.command(tmp_path / "many", ["one", "two", "one"], "--python-path", python)
    with services.started(words, env, stderr=subprocess.PIPE) as process:
        (key,) = services.eventually(lambda: list((site.folder / "two").glob("*.pem")) or process.poll() is not None)
        assert key.stat().st_mode & 0o077 == 0
        said = process.communicate(timeout=240)[1]
    assert process.returncode == 0 and "Traceback" not in said, said
    assert halocut_command(*site.words(tmp_path / "one")) == 0
    assert tree(tmp_path / "many") == tree(tmp_path / "one")

    started = [line.split() for line in calls.read_text().splitlines() if "dask_spec" in line]
    assert sorted(Path(line[0]).name for line in started) == ["one", "one", "two"]
    assert sum(word.startswith(f"tls://{site.hosts['one'][0]}:") for line in started for word in line) == 2
    assert not any(b"PRIVATE KEY" in base64.urlsafe_b64decode(line[-1]) for line in started)
    assert not list(site.folder.glob("*/*.pem"))
    services.eventually(lambda: not site.pythons("one") and not site.pythons("two"))


@pytest.mark.parametrize(
    ("name", "flags", "said"),
    [
        ("off", [], "Logging in to {} failed"),
        ("stranger", [], "Logging in to {} failed (Host key is not trusted"),
        ("one", ["--python-path", "/no/python"], "cannot be started on {} ("),
    ],
)
def test_a_machine_that_cannot_serve_is_named(name, flags, said, site, tmp_path):
    done = services.finished(*site.command(tmp_path / "out", ["one", name], "--no-progress", *flags))
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and said.format(site.hosts[name][0]) in line
    assert not (tmp_path / "out").exists()
