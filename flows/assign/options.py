"""Options that decide which part owns each node."""

from dataclasses import dataclass

from ...storage.errors import InputError
from ...storage.location import PathLike
from ...storage.options import option, whole_number
from ...storage.schema import MAX_PARTS


@dataclass(frozen=True)
class AssignOptions:
    """Assignment."""

    parts: int | None = option(None, "number of parts", type=int, metavar="K")
    method: str | None = option(None, "how to choose each node's part (default: random)", choices=("random", "range"))
    assignment: PathLike | None = option(
        None, "folder with each node's part, as <node type>.txt; it also gives the number of parts", metavar="DIR"
    )
    seed: int = option(0, "seed of the method", type=int, metavar="N")

    def __post_init__(self) -> None:
        if self.parts is not None:
            object.__setattr__(self, "parts", whole_number("--parts", self.parts, 1, MAX_PARTS))
        elif self.assignment is None:
            raise InputError("The number of parts is not given. Add --parts K, or --assignment DIR.")
        if self.assignment is not None and self.method is not None:
            raise InputError("--assignment and --method both choose each node's part. Leave one of them out.")
        object.__setattr__(self, "seed", whole_number("--seed", self.seed, 0, 2**63 - 1))
