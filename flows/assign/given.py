"""An assignment that the user brings in files: by position, by original ID, or as METIS and ParMETIS write it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from ...storage.assignment import META, TRAINERS, UNFINISHED, Meta, file_name
from ...storage.errors import LISTED_NAMES, InputError
from ...storage.inputs.files import open_tables
from ...storage.inputs.headers import plain
from ...storage.inputs.options import InputOptions
from ...storage.inputs.selection import select_index
from ...storage.inputs.sniffing import Hints
from ...storage.inputs.tabular import Tabular
from ...storage.location import Location
from ...storage.manifest import is_halocut_folder
from ...storage.rows import Rows
from ...storage.schema import MAX_PARTS, DenseGraph, Outline, fingerprint
from ...tasks.assign_matching import NodeKeys, check_trainers, in_any_case, joined_keys, largest_of
from ..budget import Budget
from ..ingest.staging import stage
from ..run import Run
from ..stages import Stage
from .earlier import EarlierStore
from .known import Known
from .matching import graph_keys, match, matching_stage, node_digests, table_keys

# In order of preference. The empty one is a folder of files.
SUFFIXES = (".txt", *(kind + packed for kind in (".csv", ".tsv") for packed in ("", ".gz")), ".parquet", ".npy", "")
PART_NAME = re.compile(r"(part|partition|owner|assignment|block|shard|cluster|machine)s?(id|idx|index|number|no)?")
TYPE_NAME = re.compile(r"(n|node)?type")
ID_NAME = re.compile(r"(orig|original)?(node|vertex|n)?id|node|vertex")
METIS_NAME = re.compile(r".*[._]part\.([1-9]\d{0,4})")


@dataclass(frozen=True)
class Listing:
    """A table of parts. Without an ID column, its rows are nodes in input order."""

    table: Tabular
    part_column: int
    id_column: int | None
    node_type: str | int | None  # a name, or the column that holds it; None if nodes are counted through all types

    @classmethod
    def of(cls, table: Tabular, node_type: str | None, node_types: Sequence[str]) -> "Listing":
        """Find the columns by their names, or else by their number. `node_type` is what the file's name says."""
        width, names = len(table.types), [plain(name) for name in table.names or ()]
        if names and not any(map(PART_NAME.fullmatch, names)):
            found = ", ".join(map(repr, (table.names or ())[:LISTED_NAMES]))
            raise InputError(
                f"{table.label} has no column 'part', only {found}. Add one, or rename the one with parts."
            )
        if width <= 1:
            return cls(table, 0, None, node_type)
        numeric = all(map(pa.types.is_integer, table.types))
        if not names and numeric and node_type is None and (width == 3 or (width == 2 and len(node_types) > 1)):
            return cls(table, 1, 0, None)  # ParMETIS: node, part, and perhaps the type's number

        def named(pattern: re.Pattern[str]) -> int | None:
            return next((column for column, name in enumerate(names) if pattern.fullmatch(name)), None)

        part, kind, node = named(PART_NAME), named(TYPE_NAME), named(ID_NAME)
        if not names and width == 3 and node_type is None:
            kind = 0
        others = [column for column in range(width) if column not in (part, kind, node)]
        if len(others) == (node is None) + (part is None):
            node, part = others[0] if node is None else node, others[-1] if part is None else part
        if node is None or part is None:
            raise InputError(
                f"{table.label} has {width} columns. Write one part number on each line, "
                "or name the columns with the original ID and the part 'id' and 'part'."
            )
        if names and not names[node]:
            raise InputError(
                f"{table.label} has a column without a name, which may hold original IDs or row numbers. "
                "Name it 'id', or remove it."
            )
        own_type = node_type or (node_types[0] if len(node_types) == 1 else kind)
        if own_type is None:
            raise InputError(
                f"{table.label} does not say which of the {len(node_types)} node types its IDs belong to. "
                "Add a column 'type', or give a folder with a table for each type, named after it."
            )
        return cls(table, part, node, own_type)

    @property
    def by_original_id(self) -> bool:
        return self.id_column is not None and self.node_type is not None


def _read_numbers(run: Run, columns: Sequence[tuple[Tabular, int]], below: int, what: str) -> tuple[list[Rows], int]:
    """The numbers in a column of each table, and the largest of all."""
    selections = [select_index(what, [(table, (column,))], below, "Correct it.") for table, column in columns]
    staged = stage(run, selections)
    found = [staged[each].rows for each in selections]
    largest = max((staged[each].largest for each in selections), default=-1)
    if below == MAX_PARTS:  # tables that are read in place have not been looked at yet
        typed = [rows for rows, (table, _) in zip(found, columns, strict=True) if table.typed]
        jobs = [(rows.cut(*span),) for rows in typed for span in rows.spans(run.budget.rows(32, len(rows)))]
        largest = max([largest, *run.map("read assignment", largest_of, jobs)])
    return found, largest


def _joined(pieces: Sequence[Rows]) -> Rows:
    return Rows.join(Rows.full(0, 0, "int32"), *pieces)


@dataclass(frozen=True)
class Given:
    location: Location
    listings: tuple[Listing, ...]
    parts: int | None
    meta: Meta | None = None
    trainers: tuple[Tabular, ...] = ()
    name: str = "given"

    @property
    def fingerprint(self) -> str:
        stamps = [(each.node_type, each.table.stamp) for each in self.listings]
        return fingerprint(self.parts, stamps, [table.stamp for table in self.trainers])

    @property
    def complete(self) -> bool:
        return not any(each.by_original_id for each in self.listings)

    def stages(self, outline: Outline, budget: Budget) -> list[Stage]:
        rows = budget.rows(32, outline.nodes)
        tasks, size = max(outline.node_types, -(-outline.nodes // rows)), 2 * outline.nodes
        reading = Stage("read assignment", tasks, 32 * min(rows, outline.nodes), scratch_bytes=size, kept_bytes=size)
        keyed = any(each.id_column is not None for each in self.listings)
        return [reading, matching_stage(outline, budget)] if keyed else [reading]

    def read(self, run: Run, graph: DenseGraph) -> Known:
        columns = [(each.table, each.part_column) for each in self.listings]
        listed, largest = _read_numbers(run, columns, self.parts or MAX_PARTS, "part number")
        parts, owners = self.parts or max(largest, 0) + 1, _joined(listed)
        keyed = [each for each in self.listings if each.id_column is not None]
        if not keyed:
            self._check_rows(run, graph, listed)
            return Known(parts, owners, self._read_trainers(run, owners, parts))
        if plain_files := [each.table for each in self.listings if each.id_column is None and not each.table.is_empty]:
            raise InputError(
                f"{keyed[0].table.label} has a column of IDs, but {plain_files[0].label} has none. Write them alike."
            )
        types = [nodes.name for nodes in graph.nodes]
        keys = [
            table_keys(run, each.table, "" if each.node_type is None else each.node_type, each.id_column or 0, types)
            for each in keyed
        ]
        wanted = NodeKeys("", Rows.arange(0, graph.num_nodes)).rows() if self.complete else graph_keys(graph)
        known = match(run, self.location, wanted, Rows.join(joined_keys([]), *keys), owners, parts)
        if self.complete and (known.unknown or known.gone):
            raise InputError(
                f"{self.location} reads as the output of ParMETIS, but lacks {known.unknown:,} of the nodes 0 to "
                f"{graph.num_nodes - 1:,} and has {known.gone:,} others. Give the file that was made for this graph, "
                "or for original IDs add the header type,id,part."
            )
        return known

    def _check_rows(self, run: Run, graph: DenseGraph, listed: Sequence[Rows]) -> None:
        """Refuse files that were made for other nodes."""
        counts: dict[object, int] = {}
        for each, rows in zip(self.listings, listed, strict=True):
            counts[each.node_type] = counts.get(each.node_type, 0) + len(rows)
        expected = {None: graph.num_nodes} if None in counts else {nodes.name: nodes.count for nodes in graph.nodes}
        remedy = "If the graph has changed, give the earlier store or a table of original ID and part instead."
        for name, count in expected.items():
            nodes = f"{count:,} nodes" if name is None else f"{count:,} {name!r} nodes"
            if count and name not in counts:
                raise InputError(
                    f"{self.location} has no {name}.txt. Add it, with the part of each of the {nodes} "
                    "on a line of its own."
                )
            if counts.get(name, 0) != count:
                label = next(each.table.label for each in self.listings if each.node_type == name)
                raise InputError(
                    f"{label} has {counts[name]:,} rows, but the graph has {nodes}. "
                    f"Give one part number per node, in input order. {remedy}"
                )
        if self.meta and self.meta.provenance:
            for name, digest in node_digests(run, graph).items():
                if self.meta.provenance.node_digests.get(name, digest) != digest:
                    raise InputError(
                        f"{self.location} was made for other {name!r} nodes, or for another order of them, "
                        f"so its lines would give nodes the wrong parts. Assign again. {remedy}"
                    )

    @property
    def trainers_per_part(self) -> int:
        return self.meta.provenance.trainers_per_part if self.trainers and self.meta and self.meta.provenance else 1

    def _read_trainers(self, run: Run, owners: Rows, parts: int) -> Rows | None:
        if (each := self.trainers_per_part) == 1:
            return None
        trainers = _joined(_read_numbers(run, [(table, 0) for table in self.trainers], parts * each, "trainer")[0])
        remedy = f"Assign again, or delete {self.location / TRAINERS}."
        if len(trainers) != len(owners):
            raise InputError(f"{len(trainers):,} trainers are listed for {len(owners):,} nodes. {remedy}")
        spans = owners.spans(run.budget.rows(32, len(owners)))
        jobs = [(trainers.cut(*span), owners.cut(*span), each, remedy) for span in spans]
        run.map("read assignment", check_trainers, jobs)
        return trainers


def _open(location: Location, encoding: str = "utf-8") -> list[Tabular]:
    remedy = "a first line that names the columns, such as id,part"  # --header is about the graph
    return open_tables([location], InputOptions(encoding=encoding), Hints(names=("id", "part"), header_remedy=remedy))


def _in_folder(folder: Location, parts: int | None, node_types: Sequence[str], encoding: str) -> Given | None:
    """A folder with a file for each node type; None if it holds something else."""
    names, meta = set(folder.names()), Meta.read(folder)
    if UNFINISHED in names:
        raise InputError(f"{folder} is unfinished. Run the same `halocut assign` command again.")
    spelled = in_any_case(sorted(names), [kind + end for kind in node_types for end in SUFFIXES])
    files = {
        kind: next((spelled[kind + end] for end in SUFFIXES if kind + end in spelled), None) for kind in node_types
    }
    if names and not (meta or any(files.values()) or any(name.endswith(".txt") for name in names)):
        return None
    if meta and parts not in (None, meta.parts):
        raise InputError(f"--parts is {parts}, but {folder / META} says {meta.parts}. Leave --parts out.")
    tables = [(table, kind) for kind, name in files.items() if name for table in _open(folder / name, encoding)]
    listings = tuple(Listing.of(table, kind, node_types) for table, kind in tables)
    given = Given(folder, listings, meta.parts if meta else parts, meta)
    if meta and meta.provenance and TRAINERS in names and meta.provenance.trainers_per_part > 1:
        listed = [folder / TRAINERS / file_name(kind) for kind, name in files.items() if name]
        return replace(given, trainers=tuple(table for file in listed for table in _open(file)))
    return given


def find_given(location: Location, parts: int | None, node_types: Sequence[str], encoding: str) -> Given | EarlierStore:
    if [location.name] == [f"{kind}.txt" for kind in node_types] and (location.parent / META).exists():
        location = location.parent  # which knows the number of parts, and the nodes that the file was made for
    if location.is_folder():
        if is_halocut_folder(location):
            return EarlierStore.open(location, parts)
        if given := _in_folder(location, parts, node_types, encoding):
            return given
    if parts is None and (named := METIS_NAME.fullmatch(location.name)):
        parts = min(int(named[1]), MAX_PARTS)
    return Given(location, tuple(Listing.of(table, None, node_types) for table in _open(location, encoding)), parts)
