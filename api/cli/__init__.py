"""The command line: one module per command, each a thin shell over the function of the same name.

A command's module has ``configure(parser)``, which declares its arguments, and ``execute(arguments)``,
which receives those that were given as a dict and may return an exit status.
"""

import argparse
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from .. import __version__
from ..flows.failures import explanation, is_bad_input
from ..storage.errors import HalocutError
from ..storage.location import redact

COMMANDS = {
    "partition": "cut a graph into parts: the whole job",
    "assign": "only choose each node's part, and write that as text files",
    "verify": "check a store, and optionally compare it with its input",
    "inspect": "show each part's nodes, HALO, edges, cut and size",
    "export": "write a store in another framework's format",
    "dispatch": "chunked input to DGL's files, with the flags of dispatch_data.py",
    "fetch": "copy one part of a store to this machine",
    "generate": "write a synthetic graph of any size, in the chunked format",
}
DONE, FAILED, BAD_INPUT, INTERRUPTED, TERMINATED = 0, 1, 2, 130, 143


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which batch systems send before they end a job."""


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Within this, SIGTERM ends a command as Ctrl-C does."""

    def terminate(*_: object) -> None:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    """The parser, with only the chosen command's module loaded."""
    parser = argparse.ArgumentParser(
        prog="halocut", description="Partition graphs that are too large for memory, for GNN training."
    )
    parser.add_argument("--version", action="version", version=f"halocut {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )
        if name == chosen:
            import_module(f".{name}", __name__).configure(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = vars(build_parser(words[0] if words else None).parse_args(words))
    command = import_module(f".{arguments.pop('command')}", __name__)
    log, handler = logging.getLogger("halocut"), logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO if arguments.get("progress", True) else logging.WARNING)
    try:
        with _stopping_cleanly():
            return int(command.execute(arguments) or DONE)
    except BrokenPipeError:
        # The reader of our output left, as `head` does; keep the final flush quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except (HalocutError, OSError, MemoryError) as error:
        print(f"halocut: error: {redact(explanation(error) or str(error))}", file=sys.stderr)
        return BAD_INPUT if is_bad_input(error) else FAILED
    except KeyboardInterrupt as stop:
        print("halocut: interrupted. Run the same command again to continue.", file=sys.stderr)
        return TERMINATED if isinstance(stop, _Terminated) else INTERRUPTED
    finally:
        log.removeHandler(handler)
