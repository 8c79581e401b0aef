"""Runs cases: generates their workloads, times their commands, and removes what no later case needs."""

import json
import re
import shutil
import statistics
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .cases import GIB, Case, Figures, Workload
from .cluster import local_cluster
from .measure import CaseError, Command, Measured, files_in, floor_seconds, measure, size_of
from .peers import Dgl

HALOCUT = (sys.executable, "-P", "-m", "halocut")
PROGRAMS = {"halocut": HALOCUT, "python": (sys.executable, "-P", Path(__file__).with_name("python_calls.py"))}
# A run that compiled kernels is done again, unless it is so long that this hardly counts.
LONG_SECONDS = 120


@dataclass
class Runner:
    folder: Path
    kernels: Path
    dgl: Dgl
    given_graphs: dict[str, Path | None]
    scale: float
    repeats: int
    timeout: float
    _generated: dict[Workload, Path] = field(default_factory=dict)
    _outputs: dict[Case, Path] = field(default_factory=dict)

    def run(self, case: Case, seconds_per_case: float) -> Figures:
        if case.store and case.store not in self._outputs:
            raise CaseError(f"needs the output of {case.store.name}")
        paths, out = self._inputs(case), self.folder / case.name
        try:
            predicted = self._predicted_bytes(case, paths, out) if case.predict else None
            runs, compiled = self._timed_runs(case, paths, out, seconds_per_case)
            files = files_in(out)
            seconds = statistics.median(run.seconds for run in runs)
            figures = Figures(
                seconds=seconds,
                all_seconds=[run.seconds for run in runs],
                cores=statistics.median(run.cpu_seconds / run.seconds for run in runs),
                peak_bytes=max(run.private_bytes if case.is_peer else run.peak_bytes for run in runs),
                output_bytes=size_of(*files),
                structure_bytes=size_of(*(file for file in files if not file.name.endswith("_feat.dgl"))),
                edges=sum(case.workload.scaled(self.scale).shape().edges.values()) if case.workload.options else None,
                floor_seconds=self._floor(case, paths, size_of(*files)),
                predicted_bytes=predicted,
                cut=self._cut(case, runs[-1], out),
                compiled=compiled,
            )
        except BaseException:
            shutil.rmtree(out, ignore_errors=True)
            raise
        self._outputs[case] = out
        return figures

    def keep_only_for(self, later: Sequence[Case]) -> None:
        for case in set(self._outputs) - {case.store for case in later}:
            shutil.rmtree(self._outputs.pop(case), ignore_errors=True)
        for workload in set(self._generated) - {case.workload for case in later}:
            shutil.rmtree(self._generated.pop(workload), ignore_errors=True)

    def _inputs(self, case: Case) -> dict[str, Path]:
        workload = case.workload
        if workload.options is None:
            graph = self.given_graphs[workload.name]
            if graph is None:
                raise CaseError(f"needs --{workload.name}")
            return {"graph": graph}
        graph = self._generated.get(workload) or self._generate(workload)
        return {
            "graph": graph / "edges" if workload.options.edge_list else graph,
            "assignment": graph / f"assignment-{workload.parts}",
            **({"store": self._outputs[case.store]} if case.store else {}),
        }

    def _generate(self, workload: Workload) -> Path:
        needed, free = workload.disk_bytes(self.scale), shutil.disk_usage(self.folder).free
        if needed > free:
            raise CaseError(f"needs {needed / GIB:.0f} GiB of disk, and {free / GIB:.0f} GiB are free")
        graph = self.folder / f"graph-{hash(workload):x}"
        options = {**asdict(workload.scaled(self.scale)), "parts": workload.parts}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value is not None]
        self._halocut("generate", graph, *flags)
        self._generated[workload] = graph
        return graph

    def _commands(self, case: Case, paths: dict[str, Path], out: Path, *flags: str) -> list[Command]:
        if case.command == "dgl-pipeline":
            return self.dgl.pipeline(paths["graph"], paths["assignment"], out)
        if case.command == "dgl-metis":
            return self.dgl.partition_graph(paths["graph"], out, case.workload.parts)
        program, *words = (word.format(out=out, parts=case.workload.parts, **paths) for word in case.command.split())
        memory = ["--memory", f"{case.memory_gib}GiB"] if case.memory_gib else []
        return [Command([*PROGRAMS[program], *words, *memory, *flags], self._environment(case.first_run))]

    def _timed_runs(self, case: Case, paths: dict[str, Path], out: Path, seconds: float) -> tuple[list[Measured], bool]:
        """The runs that count, and whether they include compiling."""
        with ExitStack() as stack:
            flags: list[str] = []
            servers: list[int] = []
            if case.cluster_workers:
                address, servers = stack.enter_context(local_cluster(case.cluster_workers, self._environment()))
                flags = ["--scheduler", address]
                self._warm_up_workers(out, flags)

            def once() -> tuple[Measured, bool]:
                for leftover in (out, self.folder / "no-kernels"):
                    shutil.rmtree(leftover, ignore_errors=True)
                before = self._last_compiled()
                run = measure(self._commands(case, paths, out, *flags), self.timeout, servers)
                return run, case.first_run or self._last_compiled() != before

            first, compiled = once()
            if compiled and not case.first_run and first.seconds < LONG_SECONDS:
                first, compiled = once()
            repeats = 1 if case.first_run else min(self.repeats, int(seconds / first.seconds))
            return [first, *(once()[0] for _ in range(repeats - 1))], compiled

    def _warm_up_workers(self, out: Path, flags: list[str]) -> None:
        """A standing cluster has imported halocut already."""
        sample = self.folder / "warm-up"
        self._halocut("generate", sample)
        self._halocut("partition", sample, out, "--assignment", sample / "assignment-8", *flags)

    def _predicted_bytes(self, case: Case, paths: dict[str, Path], out: Path) -> int:
        printed = measure(self._commands(case, paths, out, "--dry-run"), self.timeout).stdout
        found = re.search(r"predicted peak memory: ([\d,]+) MiB", printed)
        if found is None:
            raise CaseError("--dry-run predicts no peak memory")
        return int(found[1].replace(",", "")) << 20

    def _cut(self, case: Case, run: Measured, out: Path) -> float | None:
        if case.command == "dgl-metis":
            return float(json.loads(run.stdout.splitlines()[-1])["cut"])
        return float(json.loads(self._halocut("inspect", out, "--json"))["cut"]) if case.with_cut else None

    def _floor(self, case: Case, paths: dict[str, Path], output_bytes: int) -> float | None:
        """Only for commands that go through all of their input."""
        if not output_bytes and " verify " not in case.command:
            return None
        inputs = [path for name, path in paths.items() if case.is_peer or f"{{{name}}}" in case.command]
        # The first pass also pays for memory that the page cache has not used before.
        return min(floor_seconds(inputs, output_bytes, self.folder) for _ in range(2))

    def _halocut(self, *words: object) -> str:
        return measure([Command([*HALOCUT, *words], self._environment())], self.timeout).stdout

    def _environment(self, first_run: bool = False) -> dict[str, str]:
        return {"NUMBA_CACHE_DIR": str(self.folder / "no-kernels" if first_run else self.kernels)}

    def _last_compiled(self) -> int:
        return max((file.stat().st_mtime_ns for file in files_in(self.kernels)), default=0)
