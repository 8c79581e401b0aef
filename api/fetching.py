"""``halocut.fetch``: one part of a store, on the machine that trains on it."""

from collections.abc import Iterable

from .flows.fetch import fetch_parts
from .graph import Graph
from .storage.errors import InputError
from .storage.location import Location, PathLike
from .storage.options import whole_number
from .storage.store import Store


def fetch(
    store: PathLike | Store, destination: PathLike, part: int | Iterable[int], *, overwrite: bool = False
) -> Graph:
    """Copy the manifest and one `part`, or several, into the folder `destination`, and open that.

    Every object is checked against its digest. Fetching again copies only what is missing or damaged, and other
    parts of the same store may be added to the folder later.
    """
    opened, folder = store if isinstance(store, Store) else Store.open(store), Location.of(destination)
    wanted = list(part) if isinstance(part, Iterable) and not isinstance(part, str) else [part]
    if not wanted:
        raise InputError("No part is named. Give --part with the number of one.")
    numbers = sorted({opened.part_number(whole_number("--part", each, 0)) for each in wanted})
    fetch_parts(opened, folder, numbers, overwrite)
    return Graph.open(folder)
