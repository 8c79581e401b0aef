"""The errors that users see. Each message names the file, the value and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches

LISTED_NAMES = 12


class HalocutError(Exception):
    """Base of every error that halocut raises on purpose."""


class InputError(HalocutError, ValueError):
    """The input or the options are wrong (exit status 2)."""


class DamagedError(HalocutError):
    """Stored data is missing or differs from what was written (exit status 1)."""


class RunError(HalocutError):
    """The run failed for a reason outside its input, such as a full disk (exit status 1)."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest ones first."""
    names = list(known)
    if not names:
        return InputError(f"There is no {what} {name!r}, nor any other.")
    nearest = get_close_matches(str(name), names)
    shown = [*nearest, *(other for other in names if other not in nearest)][:LISTED_NAMES]
    more = f" and {len(names) - len(shown)} more" if len(names) > len(shown) else ""
    return InputError(f"There is no {what} {name!r}. Choose from {', '.join(map(repr, shown))}{more}.")
