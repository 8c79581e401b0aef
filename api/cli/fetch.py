import argparse
from typing import Any


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="the output of `halocut partition`: a folder or URL")
    parser.add_argument("destination", metavar="DEST", help="the folder to copy into")
    parser.add_argument(
        "--part", required=True, type=int, action="append", metavar="N", help="the part to copy; may be repeated"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace parts of another partition in DEST")


def execute(arguments: dict[str, Any]) -> None:
    from ..fetching import fetch

    graph, parts = fetch(**arguments), sorted(set(arguments["part"]))
    print(f"{graph.location}: part{'s' * (len(parts) > 1)} {', '.join(map(str, parts))} of {graph.num_parts}")
