"""Options that decide which part owns each node."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real

from ...storage.errors import InputError
from ...storage.location import PathLike
from ...storage.options import option, whole_number
from ...storage.schema import MAX_PARTS

SMALLEST_BLOCK, LARGEST_BLOCK = 16, 1 << 28
# These steer the multilevel method, which also places new nodes and splits parts among trainers.
STEERING = ("objective", "balance", "imbalance", "block_size")


@dataclass(frozen=True)
class AssignOptions:
    """Assignment."""

    parts: int | None = option(None, "number of parts", type=int, metavar="K")
    method: str | None = option(
        None, "how to choose each node's part (default: multilevel)", choices=("multilevel", "random", "range")
    )
    assignment: PathLike | None = option(
        None,
        "take each node's part, and the number of parts, from a folder of <node type>.txt, a METIS or ParMETIS "
        "file, a table of original ID and part, or an earlier store",
        metavar="PATH",
    )
    objective: str | None = option(
        None, "minimise HALO nodes, cut edges, or both (default: both)", choices=("both", "halo", "cut")
    )
    balance: str | Sequence[str] | None = option(
        None,
        "what to spread evenly, separated by commas: nodes, edges, types, and node features that are masks or "
        "classes (default: nodes,edges,types, and train_mask if there is one)",
        metavar="LIST",
    )
    imbalance: float | None = option(
        None, "how far a part may exceed the mean, as a fraction (default: 0.03)", type=float, metavar="X"
    )
    trainers_per_part: int = option(1, "split each part again, into the node feature trainer_id", type=int, metavar="N")
    block_size: int | None = option(
        None, "edges that one task of the multilevel method holds (default: by the graph's size)", type=int, metavar="N"
    )
    seed: int = option(0, "seed of the method", type=int, metavar="N")

    def __post_init__(self) -> None:
        if self.parts is None and self.assignment is None:
            raise InputError("The number of parts is not given. Add --parts K, or --assignment PATH.")
        if self.assignment is not None and self.method is not None:
            raise InputError("--assignment and --method both choose each node's part. Leave one of them out.")
        for name, low, high in (
            ("parts", 1, MAX_PARTS),
            ("block_size", SMALLEST_BLOCK, LARGEST_BLOCK),
            ("trainers_per_part", 1, MAX_PARTS),
            ("seed", 0, 2**63 - 1),
        ):
            if (value := getattr(self, name)) is not None or name in ("trainers_per_part", "seed"):
                object.__setattr__(self, name, whole_number(_flag(name), value, low, high))
        if self.imbalance is not None and not (isinstance(self.imbalance, Real) and 0 <= self.imbalance <= 1):
            raise InputError(f"--imbalance is {self.imbalance!r}. Give a fraction from 0 to 1, such as 0.03 for 3%.")
        if self.balance is not None:
            object.__setattr__(self, "balance", _names(self.balance))
        if self.method in ("random", "range"):
            self.refuse_steering(f"--method {self.method}")

    def refuse_steering(self, chooser: str) -> None:
        """Raise InputError for an option that would have no effect, because `chooser` decides everything."""
        for name in STEERING:
            if getattr(self, name) is not None and self.trainers_per_part == 1:
                raise InputError(f"{_flag(name)} steers the multilevel method, not {chooser}. Leave one of them out.")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _names(balance: object) -> tuple[str, ...]:
    names = [name.strip() for name in balance.split(",")] if isinstance(balance, str) else balance
    listed = list(names) if isinstance(names, Iterable) else []
    if not any(listed) or not all(isinstance(name, str) for name in listed):
        raise InputError(f"--balance is {balance!r}. Give names separated by commas, such as nodes,edges.")
    return tuple(sorted(set(filter(None, listed))))
