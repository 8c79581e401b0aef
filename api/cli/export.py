import argparse
from typing import Any

from ..exporting import export
from ..flows.exports.formats import FORMATS, OPTION_GROUPS
from ..flows.resources import Resources
from ..storage.location import redact
from .flags import add_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="OUT", help="the output folder of halocut partition")
    parser.add_argument("destination", metavar="DEST", help="the folder or URL to write to")
    parser.add_argument("--to", required=True, choices=list(FORMATS), help="the format")
    parser.add_argument("--overwrite", action="store_true", help="replace another export in DEST")
    add_options(parser, *OPTION_GROUPS, Resources)


def execute(arguments: dict[str, Any]) -> None:
    print(redact(export(**arguments)))
