"""Command-line flags made from option groups, so that each option is declared once."""

import argparse
from dataclasses import fields
from typing import Any


def add_options(parser: argparse.ArgumentParser, *groups: Any) -> None:
    """Add a flag for each field of the groups (see ``storage.options``), titled by their docstrings."""
    for group in groups:
        section = parser.add_argument_group(group.__doc__.splitlines()[0].rstrip("."))
        for field in fields(group):
            if "help" not in field.metadata:
                continue
            settings = dict(field.metadata)
            settings["help"] = settings["help"].replace("%", "%%")
            if isinstance(field.default, bool):
                settings["action"] = argparse.BooleanOptionalAction if field.default else "store_true"
            elif field.default not in (None, ()):
                settings["help"] += f" (default: {field.default})"
            section.add_argument("--" + field.name.replace("_", "-"), **settings)
