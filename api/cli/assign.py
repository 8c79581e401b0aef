import argparse
import time
from typing import Any

from ..flows.assign.options import AssignOptions
from ..flows.resources import Resources
from ..storage.inputs.options import InputOptions
from .flags import add_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="INPUT", help="the graph: a file, folder, glob or URL")
    parser.add_argument("out", metavar="DIR", help="the folder or URL for <node type>.txt and partition_meta.json")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier assignment in DIR")
    parser.add_argument("--undirected", action="store_true", help="assign as if the reverse of every edge were added")
    add_options(parser, AssignOptions, InputOptions, Resources)


def execute(arguments: dict[str, Any]) -> None:
    started = time.perf_counter()
    from ..assigning import assign
    from ..tables import counted

    result = assign(**arguments)
    print(f"{result.location}: {counted(result.num_parts, 'part')}, in {time.perf_counter() - started:.1f} s")
    for name, loads in result.balance.items():
        if total := sum(loads):
            excess = max(loads) * len(loads) / total - 1
            print(f"  {name}: {min(loads):,} to {max(loads):,} per part, at most {excess:.1%} above the mean")
