import argparse
import json
from typing import Any

from ..inspecting import inspect


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="OUT", help="the output of `halocut partition`")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument("--html", metavar="FILE", help="also write one self-contained page, with plots")


def execute(arguments: dict[str, Any]) -> None:
    report = inspect(arguments["store"], arguments.get("html"))
    print(json.dumps(report.to_dict(), indent=2) if "json" in arguments else report)
