"""halocut generate"""

import argparse
from typing import Any

from ..flows.generate_options import GraphOptions, OutputOptions
from ..flows.resources import Resources
from ..storage.location import redact
from .flags import add_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dest", metavar="DEST", help="a new folder or URL")
    add_options(parser, GraphOptions, OutputOptions, Resources)


def execute(arguments: dict[str, Any]) -> None:
    from ..generating import generate

    generated = generate(**arguments)
    print(f"{generated.num_nodes:,} nodes and {generated.num_edges:,} edges in {redact(generated.path)}")
    if generated.assignment:
        print(f"Planted assignment in {redact(generated.assignment)}")
