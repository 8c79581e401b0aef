"""Figures against their targets, as Markdown tables and as JSON."""

import json
import platform
from dataclasses import asdict, dataclass, field
from typing import Any

import psutil
from dask.system import CPU_COUNT

from .cases import GIB, Case, Figures, Target

COLUMNS = ("Case", "Workload", "Time", "Runs", "Cores", "Peak memory", "Faster than peer", "Time / floor", "Output")
OPTIONAL_COLUMNS = ("Predicted memory", "Cut")


@dataclass(frozen=True)
class Verdict:
    case: str
    what: str
    target: str
    measured: str
    result: str  # pass, FAIL or not measured


@dataclass
class Report:
    suite: str
    scale: float
    figures: dict[Case, Figures] = field(default_factory=dict)
    errors: dict[Case, str] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return not self.errors and all(verdict.result != "FAIL" for verdict in self.verdicts())

    def verdicts(self) -> list[Verdict]:
        cases = (*self.figures, *self.errors)
        return [self._verdict(case, target) for case in cases for target in case.all_targets()]

    def markdown(self) -> str:
        machine = ", ".join(f"{name} {value}" for name, value in _machine().items())
        caution = "" if self.scale == 1 else f" **Workloads are scaled by {self.scale:g}; targets are for full size.**"
        rows = [self._row(case) for case in self.figures]
        columns = [*COLUMNS, *(name for name in OPTIONAL_COLUMNS if any(row[name] for row in rows))]
        verdicts = [list(asdict(verdict).values()) for verdict in self.verdicts()]
        sections = [
            f"## {self.suite}",
            f"Machine: {machine}.{caution}",
            _table(columns, [[row[name] for name in columns] for row in rows]),
            _table(["Case", "Figure", "Target", "Measured", "Result"], verdicts),
            _table(["Case", "Failed with"], [[case.name, error] for case, error in self.errors.items()]),
        ]
        return "\n\n".join(filter(None, sections)) + "\n"

    def json(self) -> str:
        cases = {
            case.name: {"workload": case.workload.name, "command": case.command, **asdict(got), **self._ratios(case)}
            for case, got in self.figures.items()
        }
        document = {
            "suite": self.suite,
            "scale": self.scale,
            "machine": _machine(),
            "cases": cases,
            "targets": [asdict(verdict) for verdict in self.verdicts()],
            "errors": {case.name: error for case, error in self.errors.items()},
        }
        return json.dumps(document, indent=1) + "\n"

    def _ratios(self, case: Case) -> dict[str, float | None]:
        got = self.figures[case]
        peer = self.figures.get(case.peer) if case.peer else None
        return {
            "faster_than_peer": peer.seconds / got.seconds if peer else None,
            "time_over_floor": got.seconds / got.floor_seconds if got.floor_seconds else None,
        }

    def _row(self, case: Case) -> dict[str, str]:
        got = self.figures[case]
        cells = [
            case.name,
            case.workload.name,
            f"{got.seconds:.2f} s" + " with compiling" * got.compiled,
            str(len(got.all_seconds)),
            f"{got.cores:.1f}",
            _size(got.peak_bytes),
            *("" if ratio is None else f"{ratio:,.1f}x" for ratio in self._ratios(case).values()),
            _size(got.output_bytes),
            _size(got.predicted_bytes),
            "" if got.cut is None else f"{got.cut:.2%}",
        ]
        return dict(zip((*COLUMNS, *OPTIONAL_COLUMNS), cells, strict=True))

    def _verdict(self, case: Case, target: Target) -> Verdict:
        what = f"{target.what} against {target.other.name}" if target.other else target.what
        bound = f"at {'least' if target.at_least else 'most'} {target.limit:g}{target.unit}"
        own = target.figure(self.figures[case]) if case in self.figures else None
        base: float | None = 1.0
        if target.other:
            base = target.figure(self.figures[target.other]) if target.other in self.figures else None
        if own is None or not base:
            return Verdict(case.name, what, bound, "", "not measured")
        value = own / base
        met = value >= target.limit if target.at_least else value <= target.limit
        return Verdict(case.name, what, bound, f"{value:.2f}{target.unit}", "pass" if met else "FAIL")


def _machine() -> dict[str, Any]:
    memory = f"{psutil.virtual_memory().total / GIB:.0f} GiB"
    return {"cores": CPU_COUNT, "memory": memory, "Python": platform.python_version()}


def _size(size: int | None) -> str:
    return f"{size / (1 << 20):,.{0 if size >= 10 << 20 else 1}f} MiB" if size else ""


def _table(columns: list[str], rows: list[list[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows] if rows else []
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)
