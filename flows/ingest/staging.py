"""Makes selections readable by range: in place where the file allows it, and through scratch where not."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...storage.errors import InputError
from ...storage.inputs.pieces import checked_cast, checked_index, fill_blank_label
from ...storage.inputs.selection import Selection
from ...storage.inputs.tabular import Tabular
from ...storage.location import Location
from ...storage.rows import Piece, Rows, index_dtype
from ...storage.scratch import Saved
from ...tasks.ingest.numbering import Renumbered, read_labels
from ...tasks.ingest.staging import repeated_id, too_many_labels
from ..run import Run
from .frames import with_frames_computed
from .numbering import Coded, Numbering, Space, number_spaces
from .parsing import Key, Parsed, parse
from .wide import bands_of, joined_bands

IN_PLACE_SHARE = 8  # a row group is read in place if this many fit a task


@dataclass(frozen=True)
class Staged:
    rows: Rows
    largest: int = -1  # of an index that was parsed
    categories: tuple[str, ...] = ()
    numbering: Numbering | None = None  # of the space of IDs or labels
    dangling: bool = False  # whether the node table lacks some of these IDs, which then read as -1
    scratch: tuple[Location, ...] = ()  # what only `rows` reads


def stage(run: Run, selections: Sequence[Selection]) -> dict[Selection, Staged]:
    """The rows of each selection. A table that must be parsed is parsed once for all of them."""
    distinct = list(dict.fromkeys(selections))
    computed = with_frames_computed(run, distinct)
    task_bytes = run.budget.task_bytes
    bands = {each: bands_of(each, task_bytes, task_bytes // IN_PLACE_SHARE) for each in computed}
    staged = _stage(run, [each for each in computed if not bands[each]], [b for each in computed for b in bands[each]])
    for each in filter(bands.get, computed):
        staged[each] = Staged(joined_bands(each, [staged[band].rows for band in bands[each]]))
    return {given: staged[each] for given, each in zip(distinct, computed, strict=True)}


def _stage(run: Run, selections: Sequence[Selection], bands: Sequence[Selection]) -> dict[Selection, Staged]:
    # No node type has a colon in its name.
    spaces = {each: each.space or f":{n}" for n, each in enumerate(selections) if each.kind in ("id", "category")}
    always_parsed, most_bytes = {*spaces, *bands}, run.budget.task_bytes // IN_PLACE_SHARE
    in_place: dict[Key, list[Piece]] = {}
    wanted: dict[Tabular, list[tuple[Selection, tuple[int, ...]]]] = defaultdict(list)
    for each in (*selections, *bands):
        for table, columns in dict.fromkeys(each.parts):
            pieces = None if each in always_parsed else table.pieces(columns, most_bytes, each.fill)
            if pieces is None:
                wanted[table].append((each, columns))
            else:
                in_place[each, table, columns] = pieces
    parsed = parse(run, wanted, spaces)
    staged = {each: _values(each, in_place, parsed) for each in (*selections, *bands) if each not in spaces}
    if spaces:
        staged |= _keys(run, spaces, {each: [p for part in each.parts for p in parsed[each, *part]] for each in spaces})
    return staged


def _values(selection: Selection, in_place: Mapping[Key, list[Piece]], parsed: Mapping[Key, list[Parsed]]) -> Staged:
    keys = [(selection, *part) for part in selection.parts]
    chunks = [each.chunk for key in keys for each in parsed[key]]
    dtype = selection.dtype
    if selection.kind == "number" and not selection.forced:
        dtype = np.result_type(dtype, *{chunk.values.spec.dtype for chunk in chunks})
    parts = [Rows(dtype, selection.row_shape, ())]
    for key in keys:
        rows = Rows(dtype, selection.row_shape, in_place.get(key) or [each.piece for each in parsed[key]])
        if selection.kind == "number":
            rows = checked_cast(rows, selection.what, dtype, lossless=not selection.forced)
        elif key in in_place:
            rows = checked_index(rows, selection.what, selection.below, selection.remedy, selection.lenient)
        parts.append(rows)
    largest = max((chunk.largest for chunk in chunks), default=-1)
    return Staged(Rows.join(*parts), largest, scratch=tuple(chunk.values.location for chunk in chunks))


def _gather(names: Mapping[Selection, str], parsed: Mapping[Selection, list[Parsed]]) -> dict[str, Space]:
    spaces: dict[str, Space] = defaultdict(Space)
    seen: dict[Saved, Coded] = {}
    for selection, name in names.items():
        space, row = spaces[name], 0
        space.as_text |= selection.as_text
        space.has_table |= selection.defines
        for each in parsed[selection]:
            assert each.dictionary is not None
            identity = each.dictionary.keys.values
            if identity not in seen:
                seen[identity] = Coded(each.dictionary, row if selection.defines else None)
                space.coded.append(seen[identity])
            if not selection.defines:
                seen[identity].chunks.append(each.chunk.values)
            row += len(each.piece)
    return spaces


def _keys(
    run: Run, names: Mapping[Selection, str], parsed: Mapping[Selection, list[Parsed]]
) -> dict[Selection, Staged]:
    numberings, renumbered = number_spaces(run, _gather(names, parsed))
    labelled = {name: each for each, name in names.items() if each.kind == "category"}
    for name, selection in labelled.items():
        if numberings[name].count > selection.below:
            raise InputError(f"{selection.files}: {selection.what} {too_many_labels(selection)}")
    jobs = [(numberings[name].keys,) for name in labelled]
    labels = dict(zip(labelled, map(tuple, run.map("read labels", read_labels, jobs)), strict=True))

    staged = {}
    for selection, name in sorted(names.items(), key=lambda item: not item[0].defines):
        numbering = numberings[name]
        if selection.defines:
            rows = Rows(np.uint32, (), [each.piece for each in parsed[selection]])
            if numbering.repeated:
                row, key = numbering.repeated
                raise InputError(f"{rows.locate(row)}: {selection.what} {repeated_id(key)}")
            staged[selection] = Staged(Rows.arange(0, len(rows)), numbering=numbering)
        else:
            chunks = [(each, renumbered[each.chunk.values]) for each in parsed[selection]]
            staged[selection] = _numbered(selection, chunks, numbering, labels.get(name, ()))
    return staged


def _numbered(
    selection: Selection, chunks: Sequence[tuple[Parsed, Renumbered]], numbering: Numbering, labels: tuple[str, ...]
) -> Staged:
    for old, new in chunks:
        if new.first_unknown and not selection.lenient:
            row, key = new.first_unknown
            raise InputError(f"{old.piece.locate(row)}: {selection.what} is {key!r:.80}, {selection.remedy}")
    dtype = selection.dtype if selection.kind == "category" else index_dtype(numbering.count)
    rows = Rows(dtype, (), [replace(old.piece, source=new) for old, new in chunks])
    if labels[:1] == ("",):
        assert selection.fill is not None
        if not float(selection.fill).is_integer() or 0 <= selection.fill < len(labels) - 1:
            raise InputError(
                f"{selection.files}: {selection.what} has missing labels, and --fill-missing {selection.fill:g} is "
                "no free code for them. Give a negative whole number, such as -1."
            )
        rows, labels = rows.map(partial(fill_blank_label, int(selection.fill)), dtype), labels[1:]
    dangling, codes = any(new.first_unknown for _, new in chunks), (old.chunk.values.location for old, _ in chunks)
    return Staged(rows, categories=labels, numbering=numbering, dangling=dangling, scratch=tuple(codes))


def scratch_of(ends: Iterable[Selection], staged: Mapping[Selection, Staged]) -> tuple[Location, ...]:
    return tuple(location for each in ends for location in staged[each].scratch)
