"""Wall time, CPU time and peak memory of whole commands, with all the processes that they start."""

import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

import psutil

SAMPLE_SECONDS = 0.2
COPY_BYTES = 4 << 20


class CaseError(Exception):
    """A case has no figures, for the reason given."""


@dataclass(frozen=True)
class Command:
    words: Sequence[object]
    environment: Mapping[str, str] = field(default_factory=dict)
    # A file that the command writes last. Once it is there, a crash while exiting is no failure.
    last_output: Path | None = None


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    # Each process's own high-water mark, mapped pages included, summed: never below the true peak.
    peak_bytes: int
    # The largest sample of resident minus shared memory: never above the true peak. Peers are given this one.
    private_bytes: int
    stdout: str


@contextmanager
def started(command: Command, **streams: object) -> Iterator["subprocess.Popen[bytes]"]:
    """The command, running in a process group of its own that ends with the block."""
    process = subprocess.Popen(  # type: ignore[call-overload]
        [str(word) for word in command.words],
        env={**os.environ, **command.environment},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        **streams,
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Sampler(threading.Thread):
    def __init__(self, pids: Sequence[int]) -> None:
        super().__init__(daemon=True)
        self._roots = [psutil.Process(pid) for pid in pids]
        self.stopped = threading.Event()
        self.peak_bytes = self.private_bytes = 0

    def run(self) -> None:
        while not self.stopped.wait(SAMPLE_SECONDS):
            self.sample()

    def sample(self) -> None:
        peak = private = 0
        for root in self._roots:
            with suppress(psutil.Error):
                for process in (root, *root.children(recursive=True)):
                    sizes = _memory_status(process.pid)
                    peak += sizes.get("VmHWM", 0)
                    private += sizes.get("RssAnon", 0)
        self.peak_bytes, self.private_bytes = max(self.peak_bytes, peak), max(self.private_bytes, private)


def _memory_status(pid: int) -> dict[str, int]:
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {line.partition(":")[0]: int(line.split()[1]) * 1024 for line in lines if line.endswith(" kB")}


def _cpu_seconds(pids: Sequence[int]) -> float:
    parents = [psutil.Process(pid) for pid in pids]
    return float(sum(sum(each.cpu_times()[:2]) for top in parents for each in (top, *top.children(recursive=True))))


def measure(commands: Sequence[Command], timeout: float, servers: Sequence[int] = ()) -> Measured:
    """Run the commands together. `servers` are running processes whose memory and CPU time count too."""
    os.sync()  # or the last command's writes would be charged to this one
    with ExitStack() as stack:
        stdout, stderr = (stack.enter_context(TemporaryFile("w+", errors="replace")) for _ in range(2))
        cpu_seconds, largest, start = -_cpu_seconds(servers), 0, time.perf_counter()
        processes = [stack.enter_context(started(command, stdout=stdout, stderr=stderr)) for command in commands]
        sampler = Sampler([*servers, *(process.pid for process in processes)])
        sampler.start()
        stack.callback(sampler.stopped.set)
        for command, process in zip(commands, processes, strict=True):
            # The timer lets the wait block, and so end exactly when the command does.
            timer = threading.Timer(start + timeout - time.perf_counter(), os.killpg, (process.pid, signal.SIGKILL))
            timer.start()
            stack.callback(timer.cancel)
            _, status, usage = os.wait4(process.pid, 0)
            timer.cancel()
            process.returncode, seconds = os.waitstatus_to_exitcode(status), time.perf_counter() - start
            if process.returncode and not (command.last_output and command.last_output.exists()):
                stderr.seek(0)
                last_line = stderr.read().strip().rpartition("\n")[2]
                reason = f"no end after {timeout:g} s" if seconds >= timeout else f"exit status {process.returncode}"
                raise CaseError(f"{reason}: {last_line}")
            cpu_seconds += usage.ru_utime + usage.ru_stime
            largest = max(largest, usage.ru_maxrss * 1024)
        sampler.sample()
        stdout.seek(0)
        cpu_seconds += _cpu_seconds(servers)
        return Measured(seconds, cpu_seconds, max(sampler.peak_bytes, largest), sampler.private_bytes, stdout.read())


def files_in(path: Path) -> list[Path]:
    return [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]


def size_of(*paths: Path) -> int:
    return sum(file.stat().st_size for path in paths for file in files_in(path))


def floor_seconds(inputs: Sequence[Path], output_bytes: int, folder: Path) -> float:
    """The time that one thread takes to read the inputs and to write as many bytes as the output has."""
    files = {file for path in inputs for file in files_in(path)}
    buffer, target = memoryview(bytearray(os.urandom(COPY_BYTES))), folder / "floor"
    start = time.perf_counter()
    for file in files:
        with file.open("rb", buffering=0) as reader:
            while reader.readinto(buffer):
                pass
    with target.open("wb") as writer:
        for offset in range(0, output_bytes, COPY_BYTES):
            writer.write(buffer[: output_bytes - offset])
    seconds = time.perf_counter() - start
    target.unlink()
    return seconds


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
