"""An assignment as DGL's pipeline reads it: ``<node type>.txt`` with a part on each line, and one JSON file."""

import json
from dataclasses import asdict, dataclass

from .errors import InputError
from .location import Location
from .options import whole_number
from .rows import Rows
from .schema import MAX_PARTS, Balance

META = "partition_meta.json"
TRAINERS = "trainer_id"  # a folder with the same files, which hold each node's trainer
UNFINISHED = "halocut-unfinished"  # a file that exists while the others are being written
WRITTEN_ROWS = 1 << 20


@dataclass(frozen=True)
class Provenance:
    """What halocut adds to the JSON file. DGL ignores it."""

    job: str
    method: str
    node_digests: dict[str, str]  # of the original IDs behind each type's rows
    trainers_per_part: int
    balance: tuple[Balance, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Meta:
    parts: int
    provenance: Provenance | None  # None if another program wrote the folder

    def write(self, folder: Location) -> None:
        assert self.provenance is not None
        # DGL knows only these two names.
        name = "random" if self.provenance.method in ("random", "range") else "metis"
        content = {"version": "1.0.0", "num_parts": self.parts, "algo_name": name, "halocut": asdict(self.provenance)}
        (folder / META).write(json.dumps(content).encode())

    @classmethod
    def read(cls, folder: Location) -> "Meta | None":
        if not (folder / META).exists():
            return None
        try:
            content = json.loads((folder / META).read())
            parts, own = content["num_parts"], content.get("halocut")
            if own is not None:
                balance = tuple(Balance(each["name"], tuple(each["loads"])) for each in own["balance"])
                facts = own["job"], own["method"], dict(own["node_digests"]), int(own["trainers_per_part"])
                own = Provenance(*facts, balance, tuple(own["notes"]))
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(f'{folder / META} is not JSON with a "num_parts". Correct it, or delete it.') from None
        return cls(whole_number(f"num_parts in {folder / META}", parts, 1, MAX_PARTS), own)


def file_name(node_type: str) -> str:
    if any(character in node_type for character in "/\\\0") or len(node_type.encode()) > 200:
        raise InputError(f"The node type {node_type!r} cannot name a file. Rename it, or use `halocut partition`.")
    return f"{node_type}.txt"


def write_numbers(location: Location, numbers: Rows) -> None:
    """One number on each line."""
    import pyarrow as pa
    from pyarrow import csv

    from .inputs.values import to_arrow

    with location.create() as file:
        for _, values in numbers.batches(WRITTEN_ROWS):
            text = pa.BufferOutputStream()
            csv.write_csv(pa.Table.from_arrays([to_arrow(values)], [""]), text, csv.WriteOptions(include_header=False))
            file.write(text.getvalue())
