"""An assignment that the user brings: ``<node type>.txt``, with or without ``partition_meta.json``."""

import json
from dataclasses import dataclass

from ...storage.errors import InputError
from ...storage.location import Location
from ...storage.options import whole_number
from ...storage.rows import Rows
from ...storage.schema import MAX_PARTS, DenseGraph, Outline, fingerprint
from ..budget import Budget
from ..ingest.integers import stage_integer_files
from ..run import Run
from ..stages import Stage
from .known import Known

META = "partition_meta.json"


@dataclass(frozen=True)
class Given:
    folder: Location
    files: dict[str, Location]  # by node type
    parts: int | None
    fingerprint: str
    name: str = "given"
    complete = True

    @classmethod
    def find(cls, folder: Location, parts: int | None) -> "Given":
        if not folder.is_folder():
            raise InputError(f"--assignment {folder} is not a folder. Give the folder that holds <node type>.txt.")
        names = folder.names()
        if META in names:
            recorded = _recorded_parts(folder / META)
            if parts not in (None, recorded):
                raise InputError(f"--parts is {parts}, but {folder / META} says {recorded}. Leave --parts out.")
            parts = recorded
        files = {name.removesuffix(".txt"): folder / name for name in names if name.endswith(".txt")}
        return cls(folder, files, parts, fingerprint(parts, {name: file.stamp() for name, file in files.items()}))

    def stages(self, outline: Outline, budget: Budget) -> list[Stage]:
        rows = budget.rows(32, outline.nodes)
        tasks, size = max(outline.node_types, -(-outline.nodes // rows)), 2 * outline.nodes
        return [Stage("read assignment", tasks, 32 * min(rows, outline.nodes), scratch_bytes=size, kept_bytes=size)]

    def read(self, run: Run, graph: DenseGraph) -> Known:
        for nodes in graph.nodes:
            if nodes.count and nodes.name not in self.files:
                raise InputError(
                    f"{self.folder} has no {nodes.name}.txt. Add it, with the part of each of the {nodes.count:,} "
                    f"{nodes.name!r} nodes on a line of its own."
                )
        listed = [nodes for nodes in graph.nodes if nodes.name in self.files]
        files = [self.files[nodes.name] for nodes in listed]
        staged = stage_integer_files(run, files, self.parts or MAX_PARTS, "part number")
        owners = {}
        for nodes, file, (rows, _) in zip(listed, files, staged, strict=True):
            if len(rows) != nodes.count:
                raise InputError(
                    f"{file} has {len(rows):,} rows, but the graph has {nodes.count:,} {nodes.name!r} nodes. "
                    "Give one part number per node, in input order."
                )
            owners[nodes.name] = rows
        parts = self.parts or max([0, *(largest for _, largest in staged)]) + 1
        return Known(parts, Rows.join(Rows.full(0, 0, "int32"), *owners.values()))


def find_given(location: Location, parts: int | None, node_types: tuple[str, ...]) -> Given:
    return Given.find(location, parts)


def _recorded_parts(meta: Location) -> int:
    try:
        value = json.loads(meta.read())["num_parts"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f'{meta} is not JSON with a "num_parts". Correct it, or delete it.') from None
    return whole_number(f"num_parts in {meta}", value, 1, MAX_PARTS)
