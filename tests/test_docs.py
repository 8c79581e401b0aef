"""The examples in the manual run as they stand, each page in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import halocut
from halocut.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Blocks marked `python` and `bash` run. Those that need a cluster or the reader's own files are marked `py` or `sh`.
EXAMPLE = re.compile(r"^```(python|bash)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FLAG = re.compile(r"--(?:no-)?([a-z][a-z-]*[a-z])")


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda p: p.name)
def test_examples_run(page, tmp_path):
    steps = [
        code if language == "python" else f"__import__('subprocess').run(['bash', '-euc', {code!r}], check=True)"
        for language, code in EXAMPLE.findall(page.read_text())
    ]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, "-c", "\n".join(steps)]
    done = subprocess.run(command, cwd=tmp_path, env={**os.environ, "PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert not [target for target in targets if not (page.parent / target).exists()]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_in_the_manual(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    pages = ["command-line.md", *["dgl.md"] * (command in ("export", "dispatch"))]
    documented = set(FLAG.findall("".join((ROOT / "docs" / page).read_text() for page in pages)))
    assert set(FLAG.findall(capsys.readouterr().out)) - documented <= {"help"}


def test_every_public_name_is_in_the_manual():
    reference = (ROOT / "docs" / "python.md").read_text()
    assert [name for name in halocut.__all__ if not re.search(rf"`{name}\b", reference)] == []
