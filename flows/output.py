"""The output folder: what may be written there, and what may be deleted."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ..storage import layout
from ..storage.arrays import METADATA, group_metadata
from ..storage.errors import DamagedError, InputError
from ..storage.location import PARTIAL_SUFFIX, Location
from ..storage.manifest import Manifest, is_halocut_folder
from ..storage.schema import fingerprint


@dataclass(frozen=True)
class Output:
    store: Location
    job: str  # the fingerprint of what is to be written
    overwrite: bool = False
    scratch_parent: Location | None = None

    @property
    def scratch(self) -> Location:
        """A folder that only runs on this output use."""
        if self.scratch_parent is None:
            return self.store / layout.SCRATCH
        return self.scratch_parent / f"halocut-{fingerprint(str(self.store))}"

    def published(self) -> Manifest | None:
        """What the folder holds now. Raises InputError unless this job may write there."""
        if self.store.exists() and not self.store.is_folder():
            raise InputError(f"{self.store} is a file. Give a new or empty folder as the output.")
        names = [name for name in self.store.names() if not name.endswith(PARTIAL_SUFFIX)]
        try:
            manifest = Manifest.read(self.store)
        except (InputError, DamagedError) as error:
            if names and not is_halocut_folder(self.store):
                raise InputError(
                    f"{self.store} holds files that are not halocut's, such as {names[0]!r}, and halocut never "
                    "deletes those. Give a new or empty folder as the output."
                ) from None
            if layout.MANIFEST in names and not self.overwrite:
                raise InputError(str(error)) from None
            return None
        if manifest.job != self.job and not self.overwrite:
            raise InputError(
                f"{self.store} already holds a partition made from other input or options. "
                "Add --overwrite to replace it, or give another output folder."
            )
        return manifest

    @contextmanager
    def new_generation(self, current: Manifest | None) -> Iterator[Location]:
        """The folder to write arrays into: beside the published ones, and the same one on a rerun."""
        name = f"g-{fingerprint(self.job, current.generation if current else None)}"
        existed = self.store.exists()
        try:
            (self.store / METADATA).write(group_metadata({"halocut": {"manifest": layout.MANIFEST}}))
        except OSError as error:
            raise InputError(f"{self.store} cannot be written ({error.strerror}). Give another folder.") from None
        # Records of finished tasks are worth nothing without the arrays that those tasks wrote.
        resumed = name in self.store.names()
        self.tidy(keep=[name, current.generation] if current else [name], keep_scratch=name if resumed else None)
        (self.store / name / METADATA).write(group_metadata())
        try:
            yield self.store / name
        except (InputError, DamagedError):
            with suppress(OSError):
                self._discard(name, existed)
            raise

    def publish(self, manifest: Manifest) -> None:
        manifest.write(self.store)

    def tidy(self, keep: list[str], keep_scratch: str | None = None) -> None:
        """Delete what halocut wrote here, but for the generations to `keep` and the scratch of one."""
        if keep_scratch is None:
            self.scratch.remove()
        for name in set(self.scratch.names()) - {keep_scratch}:
            (self.scratch / name).remove()
        for name in self.store.names():
            half_written = name.startswith((layout.MANIFEST, METADATA)) and name.endswith(PARTIAL_SUFFIX)
            if half_written or (layout.GENERATION_NAME.fullmatch(name) and name not in keep):
                (self.store / name).remove()

    def _discard(self, generation: str, folder_existed: bool) -> None:
        """Undo a run that cannot be continued."""
        self.scratch.remove()
        (self.store / generation).remove()
        if self.store.names() == [METADATA]:
            (self.store / METADATA if folder_existed else self.store).remove()
