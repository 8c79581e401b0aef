"""The names inside a store. Paths hold type and feature numbers, never users' names."""

import re
from dataclasses import dataclass
from typing import Any

from numpy.typing import DTypeLike

from .arrays import CHUNK_BYTES, ArraySpec, Target
from .location import Location

MANIFEST = "manifest.json"
SCRATCH = "scratch"
TRAINER_FEATURE = "trainer_id"
GENERATION_NAME = re.compile(r"g-[0-9a-f]{24}")

# Arrays of the whole graph
GLOBAL_NODE_IDS = "global_node_ids"
TRAFFIC = "traffic"
IN_DEGREES = "in_degrees"

# Arrays of a part
INDPTR = "indptr"
INDICES = "indices"
EDGE_TYPES = "edge_types"
EDGE_RANKS = "edge_ranks"
INPUT_NODE_IDS = "input_node_ids"
INPUT_EDGE_IDS = "input_edge_ids"
HALO_INDPTR = "halo_indptr"
HALO_INDICES = "halo_indices"
HALO_EDGE_IDS = "halo_edge_ids"
HALO_EDGE_TYPES = "halo_edge_types"


def part_folder(generation: Location, part: int) -> Location:
    return generation / f"part-{part}"


def halo_nodes(layer: int) -> str:
    """Layers count from 1. The remaining out-neighbours, if stored, are the last one."""
    return f"halo_nodes-{layer}"


def node_column(type_id: int, column: str | int) -> str:
    """`column` is a feature's number, or one of the names below."""
    return f"nodes-{type_id}-{_column_name(column)}"


def edge_column(type_id: int, column: str | int, split: int | None = None) -> str:
    return f"{'edges' if split is None else f'split-{split}'}-{type_id}-{_column_name(column)}"


def _column_name(column: str | int) -> str:
    return column if isinstance(column, str) else f"feature-{column}"


ORIGINAL_IDS = "original_ids"
TEXT_OFFSETS = "original_offsets"
TEXT_DATA = "original_text"
SOURCES = "sources"
DESTINATIONS = "destinations"


@dataclass(frozen=True)
class Generation:
    """The folder that one run writes its arrays into."""

    folder: Location
    chunk_bytes: int = CHUNK_BYTES

    def target(self, part: int | None, name: str, dtype: DTypeLike, shape: tuple[Any, ...]) -> Target:
        """An array of a part, or of the whole graph."""
        folder = self.folder if part is None else part_folder(self.folder, part)
        return Target(folder / name, ArraySpec.of(dtype, shape, self.chunk_bytes))


def is_feature(array_name: str) -> bool:
    return "-feature-" in array_name
