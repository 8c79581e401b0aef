"""Run a suite of benchmarks: whole commands, side by side with their peers."""

import argparse
import shutil
import signal
import sys
from fnmatch import fnmatch
from pathlib import Path
from subprocess import SubprocessError
from tempfile import TemporaryDirectory

from .cases import GIB, Case, Suite
from .measure import CaseError
from .peers import Dgl
from .report import Report
from .runner import Runner
from .suites import SUITES


def absolute(text: str) -> Path:
    return Path(text).absolute()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suite", choices=SUITES)
    add("cases", nargs="*", metavar="CASE", help="names or patterns; the cases that they are compared with run too")
    add("--skip", nargs="+", default=[], metavar="CASE", help="names or patterns to leave out")
    add("--list", action="store_true", help="show the chosen cases and stop")
    add("--work", type=absolute, metavar="DIR", help="folder for the data while it runs, and for the reports")
    add("--scale", type=float, default=1.0, help="multiply the size of every generated workload")
    add("--repeats", type=int, default=3, help="most runs of a quick command (default: 3)")
    add("--timeout", type=float, default=3600, metavar="SECONDS", help="for each command (default: 3600)")
    add("--peers", choices=("none", "main", "all"), default="main", help="which of DGL's runs to make (default: main)")
    add("--dgl-python", type=absolute, metavar="FILE", help="the interpreter of an environment with DGL 2.3")
    add("--dgl-tools", type=absolute, metavar="DIR", help="the tools folder of DGL's repository at v2.3.0")
    add("--dgl-metis", type=absolute, metavar="DIR", help="a folder with DGL 1.1.3 installed in it")
    add("--cora", type=absolute, metavar="DIR", help="Cora in the chunked format")
    return parser


def choose(suite: Suite, patterns: list[str], skipped: list[str], peers: str) -> list[Case]:
    """The chosen cases, each after those that it needs."""

    def matches(case: Case, among: list[str]) -> bool:
        return any(fnmatch(case.name, pattern) for pattern in among)

    def wanted(case: Case) -> bool:
        left_out = (peers == "none" and case.is_peer) or (peers == "main" and case.on_request)
        return not left_out and not matches(case, skipped)

    def with_needs(cases: list[Case]) -> list[Case]:
        kept = filter(wanted, cases)
        return list(dict.fromkeys(each for case in kept for each in (*with_needs(case.needs()), case)))

    everything = with_needs(suite.cases)
    for pattern in patterns:
        if not any(matches(case, [pattern]) for case in everything):
            raise CaseError(f"no case is named {pattern!r}; --list shows them")
    return with_needs([case for case in everything if matches(case, patterns or ["*"])])


def run_cases(cases: list[Case], suite: Suite, runner: Runner, report: Report, stem: Path) -> None:
    for position, case in enumerate(cases, 1):
        print(f"[{position}/{len(cases)}] {case.name}: ", end="", file=sys.stderr, flush=True)
        try:
            got = report.figures[case] = runner.run(case, suite.seconds_per_case)
            print(f"{got.seconds:.2f} s, {got.peak_bytes >> 20:,} MiB", file=sys.stderr)
        except (CaseError, OSError, SubprocessError, ValueError, KeyError) as error:
            report.errors[case] = str(error) if isinstance(error, CaseError) else repr(error)
            print(f"FAILED, {report.errors[case]}", file=sys.stderr)
        runner.keep_only_for(cases[position:])
        # After every case, so that an interrupted suite keeps its figures.
        stem.with_suffix(".md").write_text(report.markdown())
        stem.with_suffix(".json").write_text(report.json())


def main(argv: list[str] | None = None) -> int:
    parser = build_parser()
    arguments = parser.parse_intermixed_args(argv)
    suite, work = SUITES[arguments.suite](), arguments.work
    try:
        cases = choose(suite, arguments.cases, arguments.skip, arguments.peers)
    except CaseError as error:
        parser.error(str(error))
    if arguments.list:
        print("\n".join(f"{case.name:24}{case.workload.name:44}{case.command}" for case in cases))
        return 0
    if work is None:
        parser.error("give a folder with --work")
    work.mkdir(parents=True, exist_ok=True)
    needed = max((case.workload.disk_bytes(arguments.scale) for case in cases), default=0)
    if needed > shutil.disk_usage(work).free:
        parser.error(f"these cases need {needed / GIB:.0f} GiB free in {work}; use --scale, --skip or another disk")
    dgl = Dgl(arguments.dgl_python, arguments.dgl_tools, arguments.dgl_metis)
    report = Report(arguments.suite, arguments.scale)
    with TemporaryDirectory(prefix="data-", dir=work) as data:
        settings = arguments.scale, arguments.repeats, arguments.timeout
        runner = Runner(Path(data), work / "kernels", dgl, {"cora": arguments.cora}, *settings)
        run_cases(cases, suite, runner, report, work / arguments.suite)
    print(report.markdown())
    return 0 if report.passed else 1


if __name__ == "__main__":
    # Unwind as on Ctrl-C, so that commands are stopped and data is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
