"""The folder that an export writes to: which of its files are ours, and which of those are finished.

A record names the job and its files before any of them is written, and gains their sizes once all are. A file
appears only when it is whole, so one that the record names and that exists needs no second writing.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from ..errors import InputError, RunError
from ..location import PARTIAL_SUFFIX, Location, for_each

RECORD = ".halocut-export.json"
_PARTIAL = re.compile(rf"\.[0-9a-f]+{re.escape(PARTIAL_SUFFIX)}$")


@dataclass(frozen=True)
class Record:
    job: str
    config: str  # the file that readers start from, which is written last
    sizes: Mapping[str, int | None]  # of every file, the config included; None until the export is finished


class Destination:
    def __init__(self, folder: Location) -> None:
        self.folder = folder
        self.record = self._read_record()

    def is_finished(self, job: str) -> bool:
        record = self.record
        return record is not None and record.job == job and len(self._whole(record)) == len(record.sizes)

    def check(self, job: str, names: Collection[str], rivals: Iterable[str], overwrite: bool) -> None:
        """Refuse to replace anything without `overwrite`, or to write beside files that would mislead readers."""
        ours = self.record.sizes if self.record else {}
        for name in self._existing(name for name in rivals if name not in ours and name not in names):
            raise InputError(
                f"{self.folder / name} is left from another partitioning, and would be read as part of this one. "
                "Move it away, or export to another folder."
            )
        if overwrite:
            return
        resumable = self._whole(self.record) if self.record and self.record.job == job else set()
        for name in self._existing(name for name in (*ours, *names) if name not in resumable):
            raise InputError(
                f"{self.folder} already holds {name}, which is not what this export writes. "
                "Add --overwrite to replace it, or export to another folder."
            )

    def start(self, job: str, names: Collection[str], config: str, overwrite: bool) -> None:
        """Make the folder this job's: from here on, any of `names` that exists is finished."""
        old = self.record
        kept = self._whole(old) - {config} if old and old.job == job and not overwrite else set()
        # Configs go first, so that readers never find one whose files are changing.
        self._remove([config, *([old.config] if old else [])])
        self._remove({*names, *(old.sizes if old else ())} - kept)
        self._write_record(Record(job, config, dict.fromkeys([*names, config])))

    def publish(self, config_text: bytes) -> None:
        assert self.record is not None
        sizes = self._listed(self.record.sizes) | {self.record.config: len(config_text)}
        for path in list(filter(_PARTIAL.search, sizes)):  # left by a worker that died
            (self.folder / path).remove()
            del sizes[path]
        for name in self.record.sizes.keys() - sizes.keys():
            raise RunError(f"{self.folder / name} was written, but is not there. Run the same command again.")
        self._write_record(Record(self.record.job, self.record.config, sizes))
        (self.folder / self.record.config).write(config_text)

    def _whole(self, record: Record) -> set[str]:
        return {name for name, size in self._existing(record.sizes).items() if record.sizes[name] in (None, size)}

    def _listed(self, names: Iterable[str]) -> dict[str, int]:
        """The size of each file that is one of `names`, or an unfinished copy of one. Lists each folder once."""
        wanted = set(names)
        prefixes = sorted({name[: name.rfind("/") + 1] for name in wanted})
        folders = [self.folder / prefix[:-1] if prefix else self.folder for prefix in prefixes]
        listings = zip(prefixes, for_each(Location.sizes, folders), strict=True)
        sizes = {prefix + entry: size for prefix, listing in listings for entry, size in sorted(listing.items())}
        return {path: size for path, size in sizes.items() if _PARTIAL.sub("", path) in wanted}

    def _existing(self, names: Iterable[str]) -> dict[str, int]:
        return {path: size for path, size in self._listed(names).items() if not _PARTIAL.search(path)}

    def _remove(self, names: Iterable[str]) -> None:
        paths = self._listed(names)
        for_each(Location.remove, [self.folder / path for path in paths])
        for path in paths:
            while path := path.rpartition("/")[0]:
                (self.folder / path).remove_if_empty()

    def _read_record(self) -> Record | None:
        try:
            record = Record(**json.loads((self.folder / RECORD).read()))
            # The record decides what gets deleted, so it must not reach outside the folder.
            steps = {step for name in (record.config, *record.sizes.keys()) for step in name.split("/")}
            if isinstance(record.job, str) and not steps & {"", ".", ".."}:
                return record
        except FileNotFoundError:
            return None
        except (ValueError, TypeError, AttributeError):
            pass
        raise InputError(f"{self.folder / RECORD} is damaged. Delete it, and export again with --overwrite.")

    def _write_record(self, record: Record) -> None:
        (self.folder / RECORD).write(json.dumps(vars(record)).encode())
        self.record = record
