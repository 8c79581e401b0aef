"""The manifest: the one object whose writing makes a store complete."""

import json
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

from .arrays import METADATA, altered
from .errors import InputError, unknown_name
from .layout import MANIFEST
from .location import Location
from .records import Seal
from .schema import Balance, fingerprint

FORMAT_VERSION = 1
# How a type's original IDs are kept: not at all, since they are the input IDs; as text; or else in this dtype.
SAME_AS_INPUT, TEXT = "input", "text"


@dataclass(frozen=True)
class FeatureEntry:
    name: str
    dtype: str
    row_shape: tuple[int, ...]
    categories: tuple[str, ...]


@dataclass(frozen=True)
class TypeEntry:
    name: str
    counts: tuple[int, ...]  # per part
    original_ids: str
    features: tuple[FeatureEntry, ...]

    def feature_number(self, name: str) -> int:
        names = [feature.name for feature in self.features]
        if name not in names:
            raise unknown_name(f"{self.name!r} feature", name, names)
        return names.index(name)


@dataclass(frozen=True)
class EdgeTypeEntry(TypeEntry):
    source_type: int
    destination_type: int
    reverse_of: int | None  # the type whose edges these reverse; its own ID if they follow them
    forward_count: int | None  # if so: input IDs from here on are reverse edges


@dataclass(frozen=True)
class SplitEntry:
    name: str
    edge_types: tuple[EdgeTypeEntry, ...]


@dataclass(frozen=True)
class PartEntry:
    record: Seal
    halo_layers: tuple[int, ...]  # nodes in each
    halo_edges: int
    cut_edges: int  # owned edges whose source another part owns
    structure_bytes: int
    feature_bytes: int


@dataclass(frozen=True)
class Manifest:
    generation: str
    job: str  # a fingerprint of the input and of the options that shape the result
    numbering: str  # a fingerprint of which node and edge each global ID stands for
    graph_name: str
    method: str
    halo_hops: int
    halo_out_edges: bool
    undirected: bool
    sort_edges_by: str | None
    node_types: tuple[TypeEntry, ...]
    edge_types: tuple[EdgeTypeEntry, ...]
    splits: tuple[SplitEntry, ...]
    record: Seal
    parts: tuple[PartEntry, ...]
    balance: tuple[Balance, ...]
    notes: tuple[str, ...]

    def write(self, store: Location) -> None:
        content = {"format": "halocut", "version": FORMAT_VERSION, **asdict(self)}
        (store / MANIFEST).write(json.dumps({**content, "digest": fingerprint(content)}).encode())

    @classmethod
    def read(cls, store: Location) -> "Manifest":
        location = store / MANIFEST
        try:
            content = json.loads(location.read())
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            raise _not_a_store(store) from None
        except (ValueError, RecursionError):
            content = None
        if not isinstance(content, dict) or content.pop("digest", None) != fingerprint(content):
            if not is_halocut_folder(store):
                raise _not_a_store(store)
            raise altered(location)
        if content["version"] > FORMAT_VERSION:
            raise InputError(
                f"{store} has format version {content['version']}, and this halocut reads up to {FORMAT_VERSION}. "
                "Upgrade halocut."
            )
        manifest: Manifest = _from_json(cls, content)
        return manifest


_hints = cache(get_type_hints)


def _from_json(kind: Any, value: Any) -> Any:
    if get_origin(kind) is tuple:
        item = get_args(kind)[0]
        return tuple(_from_json(item, each) for each in value) if is_dataclass(item) else tuple(value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{each.name: _from_json(_hints(kind)[each.name], value[each.name]) for each in fields(kind)})
    return value


def is_halocut_folder(folder: Location) -> bool:
    """Whether halocut made this folder, finished or not."""
    try:
        return "halocut" in json.loads((folder / METADATA).read())["attributes"]
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, KeyError, TypeError):
        return False


def _not_a_store(store: Location) -> InputError:
    if is_halocut_folder(store):
        return InputError(f"{store} is unfinished: it has no {MANIFEST}. Run the same partition command again.")
    fault = "is not a halocut store" if store.exists() else "does not exist"
    return InputError(f"{store} {fault}. Give the output folder of `halocut partition`.")
