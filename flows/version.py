"""Which halocut this is. Two that differ may split work or write scratch differently, so they never share any."""

from functools import cache
from pathlib import Path

from xxhash import xxh3_64

from .. import __version__, flows, storage, tasks


@cache
def code_version() -> str:
    """The release, and a digest of the code that plans and runs tasks: a checkout changes between releases."""
    digest = xxh3_64()
    for layer in (flows, tasks, storage):
        for file in sorted(Path(layer.__path__[0]).rglob("*.py")):
            if not any(step.startswith(".") for step in file.parts[-2:]):  # editors' lock files and checkpoints
                digest.update(file.read_bytes())
    return f"{__version__}+{digest.hexdigest()[:10]}"
