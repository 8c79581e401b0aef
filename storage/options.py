"""Options, declared once as fields of frozen dataclasses, for both Python and the command line."""

import operator
from collections.abc import Mapping
from dataclasses import field, fields
from typing import Any, TypeVar

from .errors import InputError, unknown_name

Group = TypeVar("Group")


def option(default: Any, help: str, **flag: Any) -> Any:
    """A field that is also a flag. `flag` goes to argparse: type, metavar, choices, action."""
    return field(default=default, metadata={"help": help, **flag})


def refuse_unknown(options: Mapping[str, Any], *groups: Any) -> None:
    known = [each.name for group in groups for each in fields(group)]
    for name in options:
        if name not in known:
            raise unknown_name("option", name, known)


def pick(group: type[Group], options: Mapping[str, Any]) -> Group:
    """Make `group` from those of the keyword `options` that are its fields."""
    chosen = {}
    for each in fields(group):  # type: ignore[arg-type]
        if each.name in options:
            value = chosen[each.name] = options[each.name]
            if isinstance(each.default, bool) and value not in (True, False):
                raise InputError(f"{each.name} is {value!r}. Give True or False.")
            choices = each.metadata.get("choices")
            if choices and value != each.default and value not in choices:
                raise unknown_name(f"--{each.name.replace('_', '-')}", value, choices)
    return group(**chosen)


def whole_number(flag: str, value: Any, low: int, high: int | None = None) -> int:
    """`value` as an int from `low` to `high`, or an error that names the flag."""
    if hasattr(value, "__index__") and not isinstance(value, bool):
        number = operator.index(value)
        if number >= low and (high is None or number <= high):
            return number
    allowed = f"of at least {low}" if high is None else f"from {low} to {high:,}"
    raise InputError(f"{flag} is {value!r}. Give a whole number {allowed}.")
