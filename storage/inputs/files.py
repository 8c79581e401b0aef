"""From a path, folder, glob or URL to the tables that it names."""

import glob
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

from ..errors import InputError
from ..location import Location
from ..manifest import is_halocut_folder
from . import npy, parquet
from .headers import UnclearHeader
from .options import InputOptions
from .sniffing import Hints, open_text
from .streams import first_bytes
from .tabular import Tabular

MAX_FOLDER_DEPTH = 16
CLOSELY_SAMPLED_FILES = 8
_REMOTE_THREADS = 16
# What Spark, Hadoop, editors and publishers leave beside the data.
_SIDE_FILE = re.compile(r"[._].*|.*(\.crc|\.md|~|_\$folder\$)|(readme|licen[cs]e)(\..*)?", re.IGNORECASE)
_PACKED = re.compile(r"(.*)\.(gz|bz2|zst|lz4)")


def resolve(folder: Location, path: str) -> Location:
    """`path` as a metadata file in `folder` means it."""
    if "://" in path or path.startswith(("/", "~")):
        return Location.of(path)
    for step in path.split("/"):
        folder = (
            folder if step in ("", ".") else folder.parent if step == ".." and not folder.is_local else folder / step
        )
    return folder


def _natural(location: Location) -> list[str | int]:
    """Orders part-10 after part-9."""
    return [int(piece) if odd % 2 else piece for odd, piece in enumerate(re.split(r"([0-9]+)", location.url))]


def _matches(pattern: Location) -> list[Location]:
    if pattern.is_local:
        return [Location(path) for path in glob.glob(pattern.url, recursive=True)]
    filesystem, path = pattern.filesystem()
    prefix = pattern.url.removesuffix(path)
    return [Location(prefix + found) for found in filesystem.glob(path)]


def expand(location: Location, depth: int = 0) -> list[Location]:
    """The data files that a file, folder or glob stands for, in natural order."""
    if location.is_folder():
        if depth and is_halocut_folder(location):  # the output of an earlier run, among its input
            return []
        found = [location / name for name in location.names()]
    elif location.exists():
        return [location]
    elif not (glob.has_magic(location.url) and (found := _matches(location))):
        raise InputError(f"{location} does not exist. Check the path.")
    if depth > MAX_FOLDER_DEPTH:
        raise InputError(f"{location} lies more than {MAX_FOLDER_DEPTH} folders deep. Name the files with a glob.")
    kept = sorted((each for each in found if not _SIDE_FILE.fullmatch(each.name)), key=_natural)
    urls = {each.url for each in kept}
    for each in kept:
        if (packed := _PACKED.fullmatch(each.url)) and packed[1] in urls:
            raise InputError(f"{each} lies beside its unpacked copy, so its rows would count twice. Name one of them.")
    files = [file for each in kept for file in expand(each, depth + 1)]
    if not files and not depth and not any(each.name == "_SUCCESS" for each in found):
        raise InputError(f"{location} holds no data files. Check the path.")
    return files


def open_table(location: Location, options: InputOptions, hints: Hints, kind: str | None = None) -> Tabular:
    """A file as a table. Its `kind` (csv, numpy or parquet) follows from its first bytes unless it is given."""
    head = first_bytes(location)
    suffix = location.name.lower().rpartition(".")[2]
    if head.startswith(npy.MAGIC) or kind == "numpy" or (kind is None and suffix == "npy"):
        return npy.open_npy(location)
    if head.startswith(parquet.MAGIC + b"\x15") or kind == "parquet" or (kind is None and suffix in ("parquet", "pq")):
        return parquet.open_parquet(location)
    return open_text(location, options, hints)


def open_tables(
    locations: Iterable[Location],
    options: InputOptions,
    hints: Hints,
    kind: str | None = None,
    like: Sequence[Tabular] = (),
) -> list[Tabular]:
    """The tables in files, folders and globs, in order. Those that they are `like` settle doubts about a header."""

    def attempt(number: int, file: Location) -> Tabular | UnclearHeader:
        try:
            return open_table(file, options, replace(hints, brief=number >= CLOSELY_SAMPLED_FILES), kind)
        except UnclearHeader as unclear:
            return unclear

    files = [file for location in locations for file in expand(location)]
    if all(file.is_local for file in files):
        opened = list(map(attempt, count(), files))
    else:
        with ThreadPoolExecutor(_REMOTE_THREADS) as pool:
            opened = list(pool.map(attempt, count(), files))
    clear = [table for table in (*opened, *like) if isinstance(table, Tabular) and table.types]
    return [
        table if isinstance(table, Tabular) else _like_the_others(file, table, clear, options, hints)
        for file, table in zip(files, opened, strict=True)
    ]


def _like_the_others(
    file: Location, unclear: UnclearHeader, others: Sequence[Tabular], options: InputOptions, hints: Hints
) -> Tabular:
    """A file's first row is a header if it is that of the other files."""
    if not others:
        raise InputError(str(unclear))
    headed = open_text(file, replace(options, header="yes"), hints)
    if any(headed.names == other.names for other in others):
        return headed
    if all(other.names for other in others[:2]) and len(others) > 1:
        raise InputError(str(unclear))
    return open_text(file, replace(options, header="no"), hints)
