"""Which halocut this is. Two that differ may split work or write scratch differently, so they never share any."""

from functools import cache
from pathlib import Path

from xxhash import xxh3_64

from ..storage import location
from ..tasks import calls


@cache
def code_version() -> str:
    """A digest of the code that plans and runs tasks, since a checkout changes while its release number stays."""
    digest = xxh3_64()
    for member in (__file__, calls.__file__, location.__file__):
        for file in sorted(Path(member).parent.rglob("*.py")):
            if not any(step.startswith(".") for step in file.parts[-2:]):  # editors' lock files and checkpoints
                digest.update(file.read_bytes())
    return digest.hexdigest()[:10]
