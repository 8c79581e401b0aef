"""These tests have real DGL check what halocut writes. DGL lives in another interpreter, in ``peer/``."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def in_dgl():
    """``in_dgl("module.function", *arguments)`` calls a function of ``peer/`` and returns its result."""
    python = os.environ.get("HALOCUT_DGL_PYTHON")
    if not python:
        pytest.skip("no DGL: run .ci/install-dgl FOLDER and set HALOCUT_DGL_PYTHON to FOLDER/bin/python")
    environment = os.environ | {"DGLBACKEND": "pytorch", "OMP_NUM_THREADS": "1"}
    command = [python, "-m", "tests.dgl_interop.peer"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment, **pipes) as process:

        def call(function, *arguments, **options):
            print(json.dumps([function, arguments, options], default=str), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline() or '{"error": "DGL\'s interpreter has ended"}')
            if "error" in answer:
                pytest.fail(answer["error"], pytrace=False)
            return answer["result"]

        yield call


@pytest.fixture(scope="session")
def dgl_tools(in_dgl):
    """The ``tools`` folder of DGL's repository, whose distributed pipeline is in no package."""
    checkout = os.environ.get("HALOCUT_DGL_TOOLS")
    if not checkout:
        pytest.skip("no checkout of DGL: set HALOCUT_DGL_TOOLS to one at the tag v2.3.0")
    return Path(checkout) / "tools" if (Path(checkout) / "tools").is_dir() else Path(checkout)


@pytest.fixture
def graph_name():
    """Servers put the name into shared memory, which all processes of a machine have in common."""
    return f"test{uuid.uuid4().hex[:12]}"
