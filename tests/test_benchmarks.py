import json
import os
import sys

import pytest

from benchmarks.__main__ import choose, main
from benchmarks.cases import Case, Figures, faster, time_within
from benchmarks.measure import CaseError, Command, measure
from benchmarks.report import Report
from benchmarks.suites import SAMPLE, SUITES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")


def python(code, *arguments):
    return Command([sys.executable, "-c", code, *arguments])


def test_memory_is_summed_over_processes_and_counts_mapped_pages(tmp_path):
    (tmp_path / "file").write_bytes(b"x" * (64 << 20))
    code = """
import mmap, os, sys, time
child = os.fork()
with open(sys.argv[1]) as file:
    mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
mapped[::4096]
time.sleep(1)
child and os.wait()
"""
    measured = measure([python(code, tmp_path / "file")], timeout=60)
    assert measured.peak_bytes > 128 << 20
    assert 0 < measured.private_bytes < 64 << 20


def test_failures_and_endless_commands_are_errors():
    with pytest.raises(CaseError, match="exit status 1: broken"):
        measure([python("raise SystemExit('broken')")], timeout=60)
    with pytest.raises(CaseError, match="no end"):
        measure([python("import time; time.sleep(60)")], timeout=0.2)


def test_targets_pass_fail_or_stay_unmeasured():
    peer, absent = Case("peer", SAMPLE, "dgl-pipeline"), Case("absent", SAMPLE, "dgl-metis")
    targets = faster(10, peer), faster(20, peer), time_within(0.05, peer), faster(1, absent)
    ours = Case("ours", SAMPLE, "halocut partition", memory_gib=1, targets=targets)
    report = Report("suite", 1)
    for case, seconds in ((peer, 30), (ours, 2)):
        report.figures[case] = Figures(seconds, [seconds], 1, 900 << 20, 0, 0, None, None, 800 << 20, None, False)
    results = [verdict.result for verdict in report.verdicts()]
    assert results == ["pass", "FAIL", "FAIL", "not measured", "pass", "FAIL"]
    assert not report.passed


@pytest.mark.parametrize("name", SUITES)
def test_cases_have_distinct_names_and_follow_those_they_need(name):
    cases = choose(SUITES[name](), [], [], "all")
    assert len({case.name for case in cases}) == len(cases)
    assert all(set(case.needs()) <= set(cases[:position]) for position, case in enumerate(cases))


def test_a_suite_goes_on_after_a_failure_and_removes_its_data(tmp_path):
    assert main(["interfaces", "cli", "inspect", "--work", str(tmp_path), "--scale", "0.001", "--repeats", "1"]) == 1
    report = json.loads((tmp_path / "interfaces.json").read_text())
    assert report["errors"] == {"cli-dgl": "needs --dgl-python and --dgl-tools"}
    assert list(report["cases"]) == ["cli", "inspect"] and report["cases"]["cli"]["output_bytes"] > 0
    assert sorted(os.listdir(tmp_path)) == ["interfaces.json", "interfaces.md", "kernels"]
