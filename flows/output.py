"""The output folder: what may be written there, and what may be deleted."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ..storage import layout
from ..storage.arrays import METADATA, group_metadata
from ..storage.errors import DamagedError, HalocutError, InputError
from ..storage.location import PARTIAL_SUFFIX, Location
from ..storage.manifest import Manifest, is_halocut_folder
from ..storage.records import read_record
from ..storage.remote import RequestError
from ..storage.schema import fingerprint
from ..storage.store import FETCHED
from .claims import OWNER, Claim, OtherRunError, claimed
from .engines import Engine
from .failures import LostWorkError, explained, is_disk_full
from .run import Run, resumable_budget, running
from .watched import Watched

log = logging.getLogger(__name__)
# Writes a generation's arrays into the given folder, and describes them.
Build = Callable[[Run, Location], Manifest]

# Before a run checks its claim for the last time and publishes, it leaves a notice that keeps its generation
# from being deleted. So a run that takes over either stops it or spares its arrays, whichever comes first.
NOTICE = "publishing-"
NOTICE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Output:
    store: Location
    job: str  # the fingerprint of what is to be written
    overwrite: bool = False
    scratch_parent: Location | None = None
    inputs: Watched = Watched()

    @property
    def scratch(self) -> Location:
        """A folder that only runs on this output use, with a folder for each unfinished generation."""
        if self.scratch_parent is None:
            return self.store / layout.SCRATCH
        return self.scratch_parent / f"halocut-{fingerprint(str(self.store))}"

    def published(self) -> Manifest | None:
        """What the folder holds now. Raises InputError unless this job may write there."""
        if self.store.exists() and not self.store.is_folder():
            raise InputError(f"{self.store} is a file. Give a new or empty folder as the output.")
        names = [name for name in self.store.names() if name != OWNER and not _is_half_written(name)]
        try:
            manifest: Manifest | None = Manifest.read(self.store)
        except (InputError, DamagedError) as error:
            foreign = [] if is_halocut_folder(self.store) else [n for n in names if not self._is_ours(n)]
            if foreign:
                raise InputError(
                    f"{self.store} holds files that are not halocut's, such as {foreign[0]!r}, and halocut never "
                    "deletes those. Give a new or empty folder as the output."
                ) from None
            if layout.MANIFEST in names and not self.overwrite:
                raise InputError(str(error)) from None
            manifest = None
        self._check_overlap(names)
        if manifest and manifest.job != self.job and not self.overwrite:
            raise InputError(
                f"{self.store} already holds a partition made from other input or options. "
                "Add --overwrite to replace it, or give another output folder."
            )
        if manifest and not self.overwrite and (self.store / manifest.generation / FETCHED).exists():
            raise InputError(
                f"{self.store} holds parts that were fetched. Add --overwrite to replace them, or give another folder."
            )
        return manifest

    def write(self, engine: Engine, show_progress: bool, build: Build) -> dict[str, float]:
        """Do what is left of the job. Returns the seconds that each stage took: none, if it was already done."""
        with explained():
            self.inputs.check()
            current = self.published()
            if current and not self.overwrite:
                read_record(self.store / current.generation, current.record)  # a manifest alone is no result
                self._finish_tidying(current)
                return {}
            with self.claimed() as claim:
                current = self.published()
                if current and not self.overwrite:
                    return {}
                name = f"g-{fingerprint(self.job, current.generation if current else None)}"
                if self._can_resume(engine, name):
                    try:
                        return self._generate(claim, name, engine, show_progress, build, resume=True)
                    except LostWorkError:
                        log.warning("What the earlier run left in %s is damaged. Starting over.", self.store)
                return self._generate(claim, name, engine, show_progress, build, resume=False)

    def _can_resume(self, engine: Engine, name: str) -> bool:
        # Records of finished tasks are worth nothing without the arrays that those tasks wrote, and the reverse.
        budget = resumable_budget(engine, self.scratch / name)
        if budget and (self.store / name / METADATA).exists():
            log.info("Continuing the unfinished run in %s.", self.store)
            return True
        if not budget and (self.scratch / name).names():
            log.warning("Starting over: the unfinished run had more memory per task, or another halocut version.")
        return False

    def _generate(
        self, claim: Claim, name: str, engine: Engine, show_progress: bool, build: Build, resume: bool
    ) -> dict[str, float]:
        """Write the generation `name` beside the published one, and publish it."""
        folder, inputs = self.store / name, self.inputs.locations
        self.sweep(claim, keep=name if resume else None)
        (folder / METADATA).write(group_metadata())
        try:
            with running(engine, self.scratch / name, show_progress, inputs, True, [folder], claim.check) as run:
                try:
                    manifest = build(run, folder)
                except Exception:
                    with suppress(OSError):
                        self.inputs.check()  # a file that changes while it is read causes all kinds of errors
                    raise
                self.inputs.check()
                self.commit(claim, manifest)
                with suppress(OtherRunError):
                    self.sweep(claim, keep=name)
        except (InputError, DamagedError):
            with suppress(OSError, OtherRunError):
                self.sweep(claim)
            raise
        self.scratch.remove_if_empty()
        for note in manifest.notes:
            log.warning("%s", note)
        return dict(run.progress.seconds)

    def commit(self, claim: Claim, manifest: Manifest) -> None:
        """Publish a generation whose arrays are all there."""
        notice = self.store / f"{NOTICE}{manifest.generation}"
        notice.write(str(time.time()).encode())
        try:
            claim.check()
        except OtherRunError:
            notice.remove()
            raise
        manifest.write(self.store)
        notice.remove()

    @contextmanager
    def claimed(self) -> Iterator[Claim]:
        """The folder, marked as halocut's, for this run alone."""
        existed, claim = self.store.exists(), None
        try:
            with claimed(self.store) as claim:
                (self.store / METADATA).write(group_metadata({"halocut": {"manifest": layout.MANIFEST}}))
                try:
                    yield claim
                except (InputError, DamagedError):
                    with suppress(OSError):
                        if set(self.store.names()) == {METADATA, OWNER} and claim.is_held():
                            (self.store / METADATA).remove()
                    raise
        except OSError as error:
            if claim or is_disk_full(error) or isinstance(error, RequestError):
                raise
            raise InputError(f"{self.store} cannot be written ({error.strerror}). Give another folder.") from None
        finally:
            if not existed:
                self.store.remove_if_empty()

    def sweep(self, claim: Claim, keep: str | None = None) -> None:
        """Delete what halocut wrote here, but for the published generation, and `keep` with its scratch."""
        # Listing before the check keeps everything that a newer run makes off the list.
        names, scratch_names = self.store.names(), self.scratch.names()
        claim.check()
        noticed = {name.removeprefix(NOTICE) for name in self.store.names() if self._is_fresh_notice(name)}
        published = self._published_generation()
        doomed = [self.scratch / name for name in _generations(scratch_names) - {keep}]
        doomed += [self.store / name for name in _generations(names) - {keep, published, *noticed}]
        doomed += [self.store / name for name in names if _is_half_written(name)]
        notices = _generations([name.removeprefix(NOTICE) for name in names if name.startswith(NOTICE)])
        doomed += [self.store / f"{NOTICE}{name}" for name in notices if name == published or name not in noticed]
        for location in doomed:
            claim.check()
            location.remove()
        self.scratch.remove_if_empty()

    def _finish_tidying(self, current: Manifest) -> None:
        """Delete what a run left that was killed after publishing, but nothing of a later run with --overwrite."""
        names = set(self.store.names())
        alone = _generations(list(names)) == {current.generation}
        if (alone and OWNER in names) or (self.scratch / current.generation).names():
            with suppress(OSError, OtherRunError), claimed(self.store, patience=0) as claim:
                self.sweep(claim)

    def _is_ours(self, name: str) -> bool:
        """These outlast the folder's mark if deleting is cut short, and on servers that list emptied folders."""
        inside = (self.store / name).names() if name == layout.SCRATCH and (self.store / name).is_folder() else [name]
        return len(_generations(inside)) == len(inside)

    def _published_generation(self) -> str | None:
        try:
            return Manifest.read(self.store).generation
        except HalocutError:
            return None

    def _is_fresh_notice(self, name: str) -> bool:
        if not (name.startswith(NOTICE) and layout.GENERATION_NAME.fullmatch(name.removeprefix(NOTICE))):
            return False
        try:
            return time.time() - float((self.store / name).read()) < NOTICE_SECONDS
        except (FileNotFoundError, ValueError):
            return False

    def _check_overlap(self, names: list[str]) -> None:
        """Generations are the only folders that a run deletes, so nothing of the user's may be in one."""
        if self.scratch_parent and self.scratch_parent.exists() and not self.scratch_parent.is_folder():
            raise InputError(f"--scratch {self.scratch_parent} is a file. Give a folder.")
        folders = [self.store / name for name in _generations(names)]
        folders += [self.scratch / name for name in _generations(self.scratch.names())]
        for folder in folders:
            for location in filter(None, (*self.inputs.locations, self.scratch_parent)):
                if folder.holds(location):
                    raise InputError(f"{location} lies in {folder}, which this job would delete. Move it elsewhere.")


def _generations(names: list[str]) -> set[str]:
    return set(filter(layout.GENERATION_NAME.fullmatch, names))


def _is_half_written(name: str) -> bool:
    return name.startswith((layout.MANIFEST, METADATA, NOTICE, OWNER)) and name.endswith(PARTIAL_SUFFIX)
