"""The partition book: translations between the kinds of ID, for nodes or for edges."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from .lookup import ChunkMaps, LookupRows
from .storage.errors import InputError, unknown_name
from .storage.manifest import SAME_AS_INPUT, TypeEntry
from .storage.part import HeldOutEdges, StoredPart
from .storage.ranges import TypeName, Types
from .storage.rows import Array, Piece, Rows, groups_of
from .storage.store import Store

SCAN_ROWS = 1 << 20
ID_KINDS = ("global", "original", "per-type")


def whole_numbers(ids: ArrayLike, rule: str) -> Array:
    """`ids` as an array of integers, which are Python's if no dtype holds them all. Nothing is rounded."""
    values = np.asarray(ids)
    if values.dtype.kind in "iu":
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    values = np.asarray(ids, object)
    for value in values.flat:
        if isinstance(value, bool) or not isinstance(value, int | np.integer):
            raise InputError(f"{rule}, but {reprlib.repr(value)} was given. Give one, or an array or list of them.")
    return values


def checked_ids(ids: ArrayLike, count: int, what: str) -> Array:
    """`ids` as int64, in the same shape, if they all lie in [0, count)."""
    values = whole_numbers(ids, f"A {what} is a whole number")
    for extreme in (int(values.min()), int(values.max())) if values.size else ():
        if not 0 <= extreme < count:
            allowed = f"They run from 0 to {count - 1}" if count else "The graph has none"
            raise InputError(f"There is no {what} {extreme}. {allowed}.")
    return values.astype(np.int64)


class _Deferred(Piece):
    """A part's rows. Nothing of the part is opened until they are read."""

    def __init__(self, count: int, open_rows: Callable[[], LookupRows]) -> None:
        self._count, self._open_rows = count, open_rows

    def __len__(self) -> int:
        return self._count

    @cached_property
    def rows(self) -> LookupRows:
        return self._open_rows()

    def read(self, start: int, stop: int) -> Array:
        return self.rows.read(start, stop)

    def page_rows(self) -> int | None:
        return self.rows.windows[0].piece.page_rows() if self.rows.windows else None


class _AcrossParts(Rows):
    """Every part's rows, end to end."""

    def take(self, positions: Array) -> Array:
        result = np.empty((len(positions), *self.row_shape), self.dtype)
        for number, places in groups_of(np.searchsorted(self._starts, positions, side="right") - 1):
            piece = cast(_Deferred, self.windows[number].piece)
            piece.rows.take_into(result, places, positions[places] - self._starts[number])
        return result


class Book:
    """Every method takes one ID or an array of them, and returns the same shape.

    A type may be left out if the graph has only one.
    """

    def __init__(self, store: Store, types: Types[TypeEntry]) -> None:
        self._store, self._types = store, types
        self._parts: dict[int, StoredPart] = {}
        self.maps = ChunkMaps()

    def __len__(self) -> int:
        return int(self._types.bounds[-1])

    def count(self, type: TypeName = None) -> int:
        return int(self._types.counts[:, self._types.id_of(type)].sum())

    def owner(self, global_ids: ArrayLike) -> Any:
        """The part that owns each."""
        return np.searchsorted(self._types.part_bounds, self.checked(global_ids), side="right") - 1

    def type_of(self, global_ids: ArrayLike) -> Any:
        """The type ID of each."""
        return self._types.type_of(self.checked(global_ids))

    def to_per_type(self, global_ids: ArrayLike) -> tuple[Any, Any]:
        """The type ID and the per-type ID of each."""
        ids = self.checked(global_ids)
        ranges = np.searchsorted(self._types.bounds, ids, side="right") - 1
        shifts = (self._per_type_starts - self._types.starts).reshape(-1)
        return ranges % len(self._types), ids + shifts[ranges]

    def from_per_type(self, per_type_ids: ArrayLike, type: TypeName = None) -> Any:
        """The global ID of each."""
        type_id = self._types.id_of(type)
        ids = self._checked_per_type(per_type_ids, type_id)
        starts = self._per_type_starts[:, type_id]
        parts = np.searchsorted(starts, ids, side="right") - 1
        return ids - starts[parts] + self._types.starts[parts, type_id]

    def owned_by(self, part: int, type: TypeName = None) -> range:
        """The per-type IDs that a part owns."""
        place = self._store.part_number(part), self._types.id_of(type)
        start = int(self._per_type_starts[place])
        return range(start, start + int(self._types.counts[place]))

    def input_ids(self, type: TypeName = None) -> Rows:
        """The input ID of every member of a type, by per-type ID. Lazy."""
        return self._across_parts(f"input_{self._types.kind}_ids", type, np.int64, ())

    def original_ids(self, type: TypeName = None) -> Rows:
        """The original ID of every member of a type, by per-type ID. Lazy."""
        form = self._types.entries[self._types.id_of(type)].original_ids
        dtype = {"input": np.int64, "text": object}.get(form, form)
        return self._across_parts(f"original_{self._types.kind}_ids", type, dtype, ())

    def feature(self, name: str, type: TypeName = None) -> Rows:
        """A feature of every member of a type, by per-type ID. Lazy."""
        entry = self._types.entries[self._types.id_of(type)]
        feature = entry.features[entry.feature_number(name)]
        return self._across_parts(f"{self._types.kind}_feature", type, feature.dtype, feature.row_shape, name)

    def look_up(self, name: str, ids: ArrayLike, type: TypeName = None, *, by: str = "global") -> Any:
        """A feature of each, whichever part owns it. Only the chunks that hold these rows are read.

        `by` says what kind the IDs are: "global", "original" or "per-type". Global IDs must be of one type, which
        then need not be named.
        """
        if by not in ID_KINDS:
            raise unknown_name("kind of ID", by, ID_KINDS)
        if by == "per-type":
            return self.feature(name, type)[self._checked_per_type(ids, self._types.id_of(type))]
        global_ids = self.checked(self.from_original(ids, type) if by == "original" else ids)
        types, per_type_ids = self.to_per_type(global_ids)
        type_id = self._types.id_of(self._implied_type(name, np.ravel(types)) if type is None else type)
        for place in np.flatnonzero(types != type_id)[:1]:
            found, wanted = self._types.names[np.ravel(types)[place]], self._types.names[type_id]
            raise InputError(
                f"Global {self._types.kind} ID {global_ids.flat[place]} is of type {found!r}, not {wanted!r}. "
                "Look up one type at a time."
            )
        return self.feature(name, type_id)[per_type_ids]

    def _implied_type(self, feature: str, types: Array) -> TypeName:
        if len(types):
            return int(types[0])
        return next((e.name for e in self._types.entries if any(f.name == feature for f in e.features)), None)

    def categories(self, name: str, type: TypeName = None) -> list[str]:
        """The text that each code of a categorical feature stands for."""
        entry = self._types.entries[self._types.id_of(type)]
        return list(entry.features[entry.feature_number(name)].categories)

    def to_original(self, global_ids: ArrayLike) -> Any:
        """The original ID of each, within its own type."""
        types, per_type_ids = (np.asarray(each) for each in self.to_per_type(global_ids))
        found = [
            (positions, self.original_ids(type_id)[per_type_ids.reshape(-1)[positions]])
            for type_id, positions in groups_of(types.reshape(-1))
        ]
        dtypes = {values.dtype for _, values in found} or {np.dtype(np.int64)}
        originals = np.empty(types.size, dtypes.pop() if len(dtypes) == 1 else object)
        for positions, values in found:
            originals[positions] = values
        return originals.reshape(types.shape)[()]

    def from_original(self, original_ids: ArrayLike, type: TypeName = None) -> Any:
        """The global ID of each. Unless they are dense node IDs this scans the type's IDs, so ask for many at once."""
        type_id = self._types.id_of(type)
        return self.from_per_type(self._search(original_ids, type_id, self._not_searched(type_id)), type_id)

    def to_input_order(self, values: ArrayLike | Sequence[ArrayLike], type: TypeName = None, out: Any = None) -> Any:
        """Put results, such as embeddings, back in input order.

        `values` has a row for each per-type ID, or is a list with each part's rows. `out` is an array to fill, such
        as a memory map.
        """
        type_id = self._types.id_of(type)
        input_ids, arrays = self.input_ids(type_id), self._result_arrays(values, type_id)
        filled = [each for each in arrays if len(each)] or arrays
        if len(row_shapes := {each.shape[1:] for each in filled}) > 1:
            raise InputError(f"The parts' rows have the shapes {sorted(row_shapes)}. Give them all one shape.")
        shape, dtype = (len(input_ids), *row_shapes.pop()), np.result_type(*(each.dtype for each in filled))
        if out is None:
            out = np.empty(shape, dtype)
        elif out.shape != shape or not np.can_cast(dtype, out.dtype, "same_kind"):
            raise InputError(f"out holds {out.dtype} in the shape {out.shape}. Give one for {dtype} in {shape}.")
        elif isinstance(out, np.ndarray):  # rows must not be overwritten before they are read
            arrays = [a.copy() if isinstance(a, np.ndarray) and np.may_share_memory(a, out) else a for a in arrays]
        first = 0
        for array in arrays:
            step = max(1, (SCAN_ROWS << 4) * len(array) // max(1, array.nbytes))
            for start, ids in input_ids.cut(first, first + len(array)).batches(step):
                out[ids] = array[start : start + len(ids)]
            first += len(array)
        return out

    def _result_arrays(self, values: Any, type_id: int) -> list[Any]:
        """`values` as arrays that, end to end, have a row for each per-type ID."""
        counts = self._types.counts[:, type_id].tolist()
        members = f"{self._types.kind}s of {self._types.names[type_id]!r}"
        pieces = [values]
        if isinstance(values, list | tuple) and len(values) == len(counts) and all(map(np.ndim, values)):
            wrong = [part for part, count in enumerate(counts) if len(values[part]) != count]
            if not wrong:
                pieces = list(values)
            elif len(values) != sum(counts) or len(set(map(len, values))) > 1:  # nor is it a list of rows
                raise InputError(
                    f"{len(values[wrong[0]]):,} rows were given for part {wrong[0]}, which owns {counts[wrong[0]]:,} "
                    f"{members}. Give the parts in order, each without its HALO rows."
                )
        elif isinstance(values, list | tuple) and len(values) != sum(counts):
            raise InputError(
                f"A list of {len(values):,} was given for the {sum(counts):,} {members} in {len(counts):,} parts. "
                "Give a row for each per-type ID, or an array for each part, even an empty one."
            )
        arrays: list[Any] = [each if isinstance(each, Rows) else np.asarray(each) for each in pieces]
        if not arrays[0].ndim or sum(map(len, arrays)) != sum(counts):
            given = f"{len(values):,} rows were" if arrays[0].ndim else f"{reprlib.repr(values)} was"
            raise InputError(
                f"{given} given for the {sum(counts):,} {members}. "
                "Give one row per per-type ID, or a list of each part's owned rows."
            )
        return arrays

    @cached_property
    def _per_type_starts(self) -> Array:
        return np.subtract(np.cumsum(self._types.counts, axis=0), self._types.counts)

    def checked(self, ids: ArrayLike) -> Array:
        """`ids` as int64, if they are all global IDs."""
        return checked_ids(ids, len(self), f"global {self._types.kind} ID")

    def _checked_per_type(self, ids: ArrayLike, type_id: int) -> Array:
        return checked_ids(ids, self.count(type_id), f"per-type ID of {self._types.names[type_id]!r}")

    def _part(self, number: int) -> StoredPart:
        if number not in self._parts:
            self._parts[number] = StoredPart(self._store, number)
        return self._parts[number]

    def _across_parts(self, method: str, type: TypeName, dtype: Any, row_shape: Iterable[int], *name: str) -> Rows:
        type_id = self._types.id_of(type)
        counts = enumerate(self._types.counts[:, type_id].tolist())
        pieces = (_Deferred(count, partial(self._open, part, method, type_id, *name)) for part, count in counts)
        return _AcrossParts(dtype, row_shape, pieces)

    def _open(self, part: int, method: str, *arguments: Any) -> LookupRows:
        return LookupRows(getattr(self._part(part), method)(*arguments), self.maps)

    def _not_searched(self, type_id: int) -> Rows | None:
        """Which members look-up by original ID skips, if any."""
        return None

    def _search(self, original_ids: ArrayLike, type_id: int, skipped: Rows | None) -> Array:
        """The per-type ID that has each original ID, or an error for the first that none has."""
        import pyarrow as pa
        import pyarrow.compute as pc

        stored = self.original_ids(type_id)
        name = self._types.names[type_id]
        if stored.dtype == object:
            given, kind = np.asarray(original_ids, object), pa.large_string()
        else:
            given = whole_numbers(original_ids, f"The original IDs of {name!r} are integers")
            kind = pa.from_numpy_dtype(stored.dtype)
        try:
            wanted = pa.array(given.reshape(-1), kind).dictionary_encode()
        except (pa.ArrowException, OverflowError):
            expected = "strings" if stored.dtype == object else f"integers that fit {stored.dtype}"
            raise InputError(f"The original IDs of {name!r} are {expected}. Give them in that form.") from None
        found = np.full(len(wanted.dictionary), -1, np.int64)
        for start, values in stored.batches(max(SCAN_ROWS, len(found))) if len(found) else ():
            which = pc.index_in(pa.array(values, kind), value_set=wanted.dictionary).fill_null(-1).to_numpy()
            matches = which >= 0
            if skipped is not None:
                matches &= ~skipped.read(start, start + len(values))
            found[which[matches]] = start + np.flatnonzero(matches)
        if wanted.null_count or (found < 0).any():
            missing = None if wanted.null_count else wanted.dictionary[int(np.argmin(found))].as_py()
            raise InputError(f"No {self._types.kind} of {name!r} has the original ID {missing!r}.")
        return np.reshape(found[wanted.indices.to_numpy()], given.shape)


class NodeBook(Book):
    def from_input(self, input_ids: ArrayLike, type: TypeName = None) -> Any:
        """The global ID of each."""
        table = LookupRows(self._store.global_node_ids(type), self.maps)
        return table[checked_ids(input_ids, len(table), f"{self._types.names[self._types.id_of(type)]!r} node")]

    def from_original(self, original_ids: ArrayLike, type: TypeName = None) -> Any:
        if self._types.entries[self._types.id_of(type)].original_ids == SAME_AS_INPUT:
            return self.from_input(original_ids, type)
        return super().from_original(original_ids, type)

    def original_ids_in_input_order(self, type: TypeName = None) -> Array:
        """The original ID of each row that `to_input_order` returns."""
        return np.asarray(self.to_input_order(self.original_ids(type), type))


class EdgeBook(Book):
    def is_reverse(self, type: TypeName = None) -> Rows:
        """Whether each edge of a type was added by ``--undirected``, by per-type ID. Lazy."""
        return self._across_parts("edge_is_reverse", type, bool, ())

    def held_out(self, split: str, type: TypeName = None) -> HeldOutEdges:
        """All the edges of a held-out split and type, part after part. Lazy."""
        shares = [self._part(number).held_out(split, type) for number in range(self._store.num_parts)]
        return HeldOutEdges(
            sources=Rows.join(*(share.sources for share in shares)),
            destinations=Rows.join(*(share.destinations for share in shares)),
            original_ids=Rows.join(*(share.original_ids for share in shares)),
            features={name: Rows.join(*(share.features[name] for share in shares)) for name in shares[0].features},
        )

    def reverse(self, global_ids: ArrayLike) -> Any:
        """The global ID of each edge's counterpart under ``--undirected``. A self-loop without one gives itself."""
        if not self._store.manifest.undirected:
            raise InputError(f"{self._store.location} has no reverse edges. Partition with --undirected.")
        ids, entries = self.checked(global_ids), self._store.manifest.edge_types
        types, per_type_ids = self.to_per_type(ids.reshape(-1))
        counterpart = {entry.reverse_of: n for n, entry in enumerate(entries) if entry.reverse_of is not None}
        result = ids.reshape(-1).copy()
        for type_id, positions in groups_of(types):
            originals, other = self.original_ids(type_id)[per_type_ids[positions]], entries[type_id].reverse_of
            if other != type_id:
                result[positions] = self.from_original(originals, counterpart[type_id] if other is None else other)
                continue
            # Both directions share one type and their original IDs: the two IDs of a pair add up to a known sum.
            forward = self.from_original(originals, type_id)
            backward = self._reverse_edges_of(originals, forward, type_id)
            result[positions] = forward + backward - result[positions]
        return result.reshape(ids.shape)[()]

    def _reverse_edges_of(self, originals: Array, forward: Array, type_id: int) -> Array:
        wanted, inverse = np.unique(originals, return_inverse=True)
        found, is_reverse = np.full(len(wanted), -1, np.int64), self.is_reverse(type_id)
        for start, values in self.original_ids(type_id).batches(SCAN_ROWS):
            matches = np.flatnonzero(np.isin(values, wanted) & is_reverse.read(start, start + len(values)))
            found[np.searchsorted(wanted, values[matches])] = self.from_per_type(start + matches, type_id)
        return np.where(found[inverse] < 0, forward, found[inverse])

    def _not_searched(self, type_id: int) -> Rows | None:
        return self.is_reverse(type_id) if self._store.manifest.edge_types[type_id].reverse_of == type_id else None
