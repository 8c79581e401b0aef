"""Packages that only some features need."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(package: str, feature: str) -> Iterator[None]:
    """Wraps the import of `package`, to say what to install if it is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        message = f"{feature} needs {package}, which is not installed. Run: pip install {package}"
        raise ModuleNotFoundError(message, name=package) from None
