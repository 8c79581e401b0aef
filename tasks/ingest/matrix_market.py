"""Node IDs that count from 1."""

from dataclasses import dataclass

from ...storage.errors import InputError
from ...storage.inputs.values import first_true
from ...storage.rows import Array, Piece


@dataclass(frozen=True, eq=False)
class FromOne(Piece):
    """Numbers from 1 to `count`, as input IDs."""

    source: Piece
    what: str
    count: int

    def __len__(self) -> int:
        return len(self.source)

    def read(self, start: int, stop: int) -> Array:
        values = self.source.read(start, stop)
        if len(values) and (values.min() < 1 or values.max() > self.count):
            row = first_true((values < 1) | (values > self.count))
            raise InputError(
                f"{self.source.locate(start + row)}: {self.what} is {values[row]}, outside 1 to {self.count:,}. "
                "Correct it, or the size at the top of the file."
            )
        return values - 1
