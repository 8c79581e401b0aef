"""The folder that an export writes to: which of its files are ours, and which of those are finished.

A record names the job and its files before any of them is written, and gains their sizes once all are. A file
appears only when it is whole, so one that the record names and that exists needs no second writing.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ..errors import InputError
from ..location import PARTIAL_SUFFIX, Location

RECORD = ".halocut-export.json"
_PARTIAL = re.compile(rf"\.[0-9a-f]+{re.escape(PARTIAL_SUFFIX)}$")


@dataclass(frozen=True)
class Record:
    job: str
    config: str  # the file that readers start from, which is written last
    sizes: Mapping[str, int | None]  # of every file, the config included; None until the export is finished


class Destination:
    def __init__(self, folder: Location) -> None:
        if folder.is_local and folder.exists() and not folder.is_folder():
            raise InputError(f"{folder} is a file. Give a folder to export to.")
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

    def claim(self, job: str, names: Collection[str], config: str, overwrite: bool) -> set[str]:
        """Make the folder this job's, and return the files that are there already."""
        old = self.record
        kept = self._whole(old) - {config} if old and old.job == job and not overwrite else set()
        # Configs go first, so that readers never find one whose files are changing.
        self._remove([config, *([old.config] if old else [])])
        self._remove({*names, *(old.sizes if old else ())} - kept)
        self._write_record(Record(job, config, dict.fromkeys([*names, config])))
        return kept

    def publish(self, sizes: Mapping[str, int], config_text: bytes) -> None:
        """Finish, given the sizes of the files that were just written."""
        assert self.record is not None
        known = {**sizes, self.record.config: len(config_text)}
        every = {name: known[name] if name in known else (self.folder / name).size() for name in self.record.sizes}
        self._write_record(Record(self.record.job, self.record.config, every))
        (self.folder / self.record.config).write(config_text)

    def _whole(self, record: Record) -> set[str]:
        found = self._existing(record.sizes)
        return {name for name in found if record.sizes[name] in (None, (self.folder / name).size())}

    def _listed(self, names: Iterable[str]) -> Iterable[tuple[str, str]]:
        """Each file that is one of `names` or an unfinished copy of one, with that name. Lists each folder once."""
        by_folder = defaultdict(set)
        for name in names:
            by_folder[name.rpartition("/")[0]].add(name)
        for folder, wanted in by_folder.items():
            for entry in (self.folder / folder if folder else self.folder).names():
                path = f"{folder}/{entry}" if folder else entry
                if (name := _PARTIAL.sub("", path)) in wanted:
                    yield path, name

    def _existing(self, names: Iterable[str]) -> list[str]:
        return [path for path, name in self._listed(names) if path == name]

    def _remove(self, names: Iterable[str]) -> None:
        for path, _ in list(self._listed(names)):
            if self.folder.is_local and (self.folder / path).is_folder():
                raise InputError(f"{self.folder / path} is a folder, where the export has a file. Move it away.")
            (self.folder / path).remove()
            while path := path.rpartition("/")[0]:
                remove_if_empty(self.folder / path)

    def _read_record(self) -> Record | None:
        try:
            record = Record(**json.loads((self.folder / RECORD).read()))
            # The record decides what gets deleted, so it must not reach outside the folder.
            steps = {step for name in (record.config, *record.sizes.keys()) for step in name.split("/")}
            if not steps & {"", ".", ".."}:
                return record
        except FileNotFoundError:
            return None
        except (ValueError, TypeError, AttributeError):
            pass
        raise InputError(f"{self.folder / RECORD} is damaged. Delete it, and export again with --overwrite.")

    def _write_record(self, record: Record) -> None:
        (self.folder / RECORD).write(json.dumps(vars(record)).encode())
        self.record = record


def remove_if_empty(folder: Location) -> None:
    """Object stores have no empty folders to remove."""
    if folder.is_local:
        with suppress(OSError):
            os.rmdir(folder.url)
