"""The whole process stays within ``--memory`` on graphs that would not fit it."""

import os
import subprocess
import sys

import numpy as np
import pytest

import halocut

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak resident size as Linux reports it")
BUDGET_MIB = 448


def peak_mib(*words):
    # A new interpreter starts the command, since a child's peak begins at its parent's size.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-m", "halocut", *map(os.fspath, words), "--memory", f"{BUDGET_MIB}MiB"]
    return int(subprocess.check_output([sys.executable, "-c", script, *command])) / 1024


@pytest.mark.parametrize(
    "shape",
    [
        {"nodes": 1_000_000, "edges": 24_000_000, "hub_share": 0.5, "feature_width": 128},
        {"nodes": 40_000_000, "edges": 1000, "feature_width": 0},
    ],
    ids=["half of the edges into one node", "more nodes than the table has room for"],
)
def test_partition_and_verify_stay_within_the_budget(tmp_path, shape):
    source = halocut.generate(tmp_path / "in", edge_format="parquet", progress=False, **shape).path
    assert peak_mib("partition", str(source), tmp_path / "out", "--parts", "2", "--method", "random") <= BUDGET_MIB
    assert peak_mib("verify", tmp_path / "out", "--input", str(source)) <= BUDGET_MIB


def test_too_many_parts_for_the_budget_are_refused_with_one_that_does(tmp_path):
    job = {"source": np.array([[0, 1], [1, 2], [2, 0]]), "out": tmp_path / "out", "parts": 10_000, "method": "range"}
    with pytest.raises(halocut.InputError, match="10,000 parts need a larger budget") as refusal:
        halocut.plan(**job, memory="400MiB")
    assert halocut.plan(**job, memory=str(refusal.value).rstrip(".").split()[-1]).estimate.peak_memory > 400 << 20
