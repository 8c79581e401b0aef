"""An earlier store as the assignment of a graph that may have changed since."""

from dataclasses import dataclass, replace

from ...storage.errors import InputError
from ...storage.location import Location
from ...storage.manifest import TEXT
from ...storage.rows import Rows
from ...storage.schema import DenseGraph, Outline, fingerprint
from ...storage.store import Store
from ...tasks.assign_matching import NodeKeys, joined_keys
from ..budget import Budget
from ..run import Run
from ..stages import Stage
from .known import Known
from .matching import graph_keys, match, matching_stage


@dataclass(frozen=True)
class EarlierStore:
    store: Store
    parts: int
    name: str = "given"
    complete = False

    @classmethod
    def open(cls, location: Location, parts: int | None) -> "EarlierStore":
        store = Store.open(location)
        if parts is not None and parts < store.num_parts:
            raise InputError(f"--parts is {parts}, but {location} has {store.num_parts} parts. Leave --parts out.")
        return cls(store, parts or store.num_parts)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.parts, self.store.manifest.job, self.store.manifest.numbering)

    def stages(self, outline: Outline, budget: Budget) -> list[Stage]:
        return [matching_stage(outline, budget)]

    def read(self, run: Run, graph: DenseGraph) -> Known:
        store, keys, owners = self.store, [], [Rows.full(0, 0)]
        for part in map(store.part, range(store.num_parts)):
            for type_id, entry in enumerate(store.manifest.node_types):
                if count := entry.counts[part.number]:
                    ids = part.original_node_text if entry.original_ids == TEXT else part.original_node_ids
                    keys.append(NodeKeys(entry.name, ids(type_id)))
                    owners.append(Rows.full(count, part.number))
        known = match(run, store.location, graph_keys(graph), joined_keys(keys), Rows.join(*owners), self.parts)
        cut = sum(entry.cut_edges for entry in store.manifest.parts)
        return replace(known, earlier_cut=cut / max(store.num_edges, 1))
