"""Processes that are killed, with SIGKILL, at chosen moments. Run as ``python -m tests.cluster.victims``.

Each is forked from one parent that has loaded everything, so that hundreds of them cost little time.
"""

import itertools
import json
import os
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

from halocut.flows.run import stage_key
from tests.cluster.jobs import at_stages, commands, halocut_command, small_tasks


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def forked(function, *arguments):
    """The exit status of a child that calls `function`; negative if it was killed."""
    if not (child := os.fork()):
        try:
            os._exit(function(*arguments) or 0)
        except BaseException:
            traceback.print_exc()
            os._exit(70)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def is_first_time(ledger, stage):
    with suppress(FileExistsError):
        (Path(ledger) / stage_key(stage)).touch(exist_ok=False)
        return True
    return False


def before_each_change(action):
    """Calls `action` whenever this process is about to complete or delete a file."""
    sys.addaudithook(lambda event, _: action() if event in ("os.rename", "os.remove", "os.rmdir") else None)


def until_done(attempt):
    """Repeat a command for as long as it is killed, and print how often that was."""
    for kills in itertools.count():
        if (status := forked(attempt, kills)) != -signal.SIGKILL:
            print(kills)
            return status


def clients(ledger, *words):
    """Kill the command once in every stage, when a task of it has ended."""

    def attempt(_):
        with at_stages(after_task=lambda stage: is_first_time(ledger, stage) and die()):
            return halocut_command(*words)

    return until_done(attempt)


def impatient_clients(ledger, *words):
    """Kill the command after a few changes to files each time: within tasks, between them, and while it tidies."""

    def attempt(kills):
        changes, allowed = itertools.count(), kills % 8 + 10 * (kills // 8) ** 2
        before_each_change(lambda: next(changes) >= allowed and die())
        return halocut_command(*words)

    return until_done(attempt)


def workers(ledger, address):
    """Keep one worker going, which dies once in every stage: in the midst of a task, with a file half written."""
    import asyncio

    from distributed import Worker
    from distributed.worker import thread_state

    def maybe_die():
        key = getattr(thread_state, "key", None)
        if isinstance(key, tuple) and is_first_time(ledger, key[0].partition("-")[0]):
            die()

    async def serve():
        options = {"nthreads": 1, "memory_limit": "2GiB", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        async with Worker(address, **options) as worker:
            before_each_change(maybe_die)
            await worker.finished()

    while forked(lambda: asyncio.run(serve())) == -signal.SIGKILL:
        pass


def main():
    """Reads one request a line, and answers each with a line."""
    import distributed  # noqa: F401

    with small_tasks():
        with tempfile.TemporaryDirectory() as folder:
            for words in commands(Path(sys.argv[1]), Path(folder)).values():
                halocut_command(*words)
        for line in sys.stdin:
            role, *arguments = json.loads(line)
            status = {"clients": clients, "impatient": impatient_clients, "workers": workers}[role](*arguments)
            print(f"status {status}", flush=True)


if __name__ == "__main__":
    main()
