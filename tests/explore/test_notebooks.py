import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
# What each notebook's text promises of its outputs.
EXPECTED = {
    "1-first-partition": ["predicted peak memory", "20,000 nodes and 200,000 edges in 4 parts", "<progress", "<svg"],
    "2-ids-and-halo": ["4 owned and 1 HALO nodes", "4 owned and 2 HALO nodes", "HALO, 1 hop", "owned: 12 HALO: 6"],
    "3-comparing-methods": ["http://127.0.0.1:", "<progress", "remote feature bytes per batch", "times as much"],
}


def execute(notebook, folder):
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook_runs(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit notebooks without their outputs"
    outputs = execute(notebook, tmp_path)
    shown = "\n".join(text for output in outputs for text in [output.get("text", ""), *output.get("data", {}).values()])
    assert [text for text in EXPECTED[path.stem] if text not in shown] == []
    assert "Traceback" not in shown
    assert not list(tmp_path.iterdir())


def test_progress_is_one_output_that_ends_where_the_run_did(tmp_path):
    code = """if True:
        from contextlib import suppress
        from halocut.flows.progress import Progress

        for visible in (True, False):
            progress = Progress(visible)
            progress.say("<b>graph</b>")
            for _ in range(2):
                with progress.stage("route", tasks=3, done=1) as task_done:
                    task_done(), task_done()
            with suppress(OSError), progress.stage("build", tasks=5, done=0) as task_done:
                task_done()
                raise OSError
    """
    (output,) = execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), tmp_path)
    html = output.data["text/html"]
    assert re.findall(r'value="(\d+)" max="(\d+)"', html) == [("6", "6"), ("1", "5")]
    assert "&lt;b&gt;graph" in html
    assert [line.endswith("stopped") for line in output.data["text/plain"].splitlines()] == [False, False, True]
