"""Small jobs that pass through every stage, and what their results are compared by."""

import json
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from unittest.mock import patch
from zipfile import ZipFile

from halocut.cli import main
from halocut.flows import budget
from halocut.flows.progress import Progress
from halocut.storage.exports.destination import RECORD


def halocut_command(*words):
    return main([*map(str, words)])


def tree(folder):
    """Every file's content, and every empty folder."""
    folder = Path(folder)
    paths = [path for path in folder.rglob("*") if path.is_file() or not any(path.iterdir())]
    return {str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None for path in paths}


def arrays(store):
    """The files of a store's generation, after checking that nothing else is left beside it."""
    generation = json.loads((Path(store) / "manifest.json").read_text())["generation"]
    assert {path.name for path in Path(store).iterdir()} == {"manifest.json", "zarr.json", generation}
    return tree(Path(store) / generation)


def exported(files):
    """What readers see in an export. An archive that was streamed to a URL has other headers than one on a disk."""

    def members(data):
        with ZipFile(BytesIO(data)) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    return {n: members(data) if n.endswith(".pt") else data for n, data in files.items() if n != RECORD}


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


def truncate(path):
    path.write_bytes(path.read_bytes()[:-1])


HARMS = [flip, truncate, Path.unlink]


@contextmanager
def small_tasks():
    """Splits the stages of a small graph into several tasks each."""
    with patch.object(budget, "COMFORTABLE_BYTES", 1 << 12), patch.object(budget, "TASKS_PER_STAGE", 3):
        yield


@contextmanager
def at_stages(at_start=lambda stage: None, after_task=lambda stage: None):
    """Calls these in the client, as each stage that has work to do starts and as each of its tasks ends."""
    stage_of = Progress.stage

    @contextmanager
    def stage(self, name, *arguments):
        at_start(name)
        with stage_of(self, name, *arguments) as task_done:
            yield lambda: (task_done(), after_task(name))

    with patch.object(Progress, "stage", stage):
        yield


def commands(graphs, folder):
    """By name, the commands that write ``folder / name``. `graphs` is the folder of that fixture."""
    chunked, listed = graphs / "chunked", graphs / "listed" / "edges"
    given = ["--assignment", chunked / "assignment", "--sort-edges-by", "time", "--halo-hops", 2]
    multilevel = ["--parts", 3, "--block-size", 4096, "--undirected"]
    words = {
        "given": ["partition", chunked, folder / "given", *given],
        "multilevel": ["partition", listed, folder / "multilevel", *multilevel],
        "export": ["export", graphs / "store", folder / "export", "--to", "dgl"],
    }
    return {name: [*map(str, each), "--no-progress"] for name, each in words.items()}
