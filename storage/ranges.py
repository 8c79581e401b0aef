"""Types, and the range of global IDs that each has in each part."""

import operator
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from .errors import InputError, unknown_name
from .manifest import TypeEntry

Entry = TypeVar("Entry", bound=TypeEntry, covariant=True)
# A type's name, its ID, an edge type's (source, relation, destination), or None where there is only one type.
TypeName = str | int | tuple[str, str, str] | None


class Types(Generic[Entry]):
    """The node types or the edge types of a store, and their ranges of global IDs."""

    def __init__(self, kind: str, entries: Sequence[Entry], parts: int) -> None:
        self.kind, self.entries = kind, entries
        self.names = [entry.name for entry in entries]
        self._ids = {name: type_id for type_id, name in enumerate(self.names)}
        self.counts: NDArray[np.int64] = np.array([e.counts for e in entries], np.int64).reshape(-1, parts).T
        # Where each (part, type) starts, by part and then by type, and then the total.
        self.bounds: NDArray[np.int64] = np.concatenate([[0], np.cumsum(self.counts, dtype=np.int64)])
        self.part_bounds: NDArray[np.int64] = np.concatenate([[0], np.cumsum(self.counts.sum(axis=1))])
        self.starts = self.bounds[:-1].reshape(self.counts.shape)

    def __len__(self) -> int:
        return len(self.names)

    def id_of(self, name: TypeName) -> int:
        if name is None:
            if len(self) != 1:
                raise InputError(f"This graph has {len(self)} {self.kind} types. Say which one you mean.")
            return 0
        with suppress(TypeError):
            if 0 <= (number := operator.index(name)) < len(self):  # type: ignore[arg-type]
                return number
        text = ":".join(map(str, name)) if isinstance(name, tuple | list) else name
        if not isinstance(text, str) or text not in self._ids:
            raise unknown_name(f"{self.kind} type", text, self.names)
        return self._ids[text]

    def ranges(self) -> dict[str, NDArray[np.int64]]:
        both = np.stack([self.starts, self.starts + self.counts], axis=2)
        return {name: both[:, type_id].copy() for type_id, name in enumerate(self.names)}

    def type_of(self, global_ids: NDArray[Any]) -> NDArray[np.int64]:
        return (np.searchsorted(self.bounds, global_ids, side="right") - 1) % max(1, len(self))
