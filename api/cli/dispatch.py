import argparse
import logging
from typing import Any

from ..flows.exports.dispatch_options import DispatchOptions, HostOptions
from ..flows.resources import Resources
from ..storage.location import redact
from .flags import add_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--in-dir", required=True, metavar="DIR", help="the graph, in DGL's chunked format")
    parser.add_argument("--partitions-dir", required=True, metavar="DIR", help="each node's part, as <node type>.txt")
    parser.add_argument("--out-dir", required=True, metavar="DIR", help="where to write the partitions")
    parser.add_argument("--overwrite", action="store_true", help="replace other partitions in --out-dir")
    add_options(parser, DispatchOptions, HostOptions, Resources)


def execute(arguments: dict[str, Any]) -> None:
    from ..dispatching import dispatch

    if "log_level" in arguments:
        logging.getLogger("halocut").setLevel(arguments["log_level"])
    print(redact(dispatch(**arguments)))
