import argparse
import time
from typing import Any

from ..flows.assign.options import AssignOptions
from ..flows.layout_options import LayoutOptions
from ..flows.resources import Resources
from ..storage.inputs.options import InputOptions
from .flags import add_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="INPUT", help="the graph: a file, folder, glob or URL")
    parser.add_argument("out", metavar="OUT", help="the folder or URL to write the parts to")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result in OUT")
    parser.add_argument("--dry-run", action="store_true", help="print the plan, and write nothing")
    add_options(parser, AssignOptions, LayoutOptions, InputOptions, Resources)


def execute(arguments: dict[str, Any]) -> None:
    started = time.perf_counter()
    from ..inspecting import inspect
    from ..partitioning import plan

    dry_run = arguments.pop("dry_run", False)
    planned = plan(**arguments)
    if dry_run:
        print(planned)
        return
    graph = planned.compute()
    print(f"{graph.location}: {inspect(graph).headline}, in {time.perf_counter() - started:.1f} s")
