import argparse
from typing import Any

from ..flows.resources import Resources
from ..storage.inputs.options import InputOptions
from .flags import add_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="OUT", help="the output of `halocut partition`")
    parser.add_argument("--input", metavar="INPUT", help="also compare every edge and feature row with this source")
    add_options(parser, InputOptions, Resources)


def execute(arguments: dict[str, Any]) -> None:
    from ..verifying import verify

    print(verify(**arguments))
