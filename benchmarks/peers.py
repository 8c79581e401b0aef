"""The commands that run DGL's two partitioners."""

import json
from dataclasses import dataclass
from pathlib import Path

from .measure import CaseError, Command, free_port

RANKS = 2
ENVIRONMENT = {"DGLBACKEND": "pytorch", "PYTHONDONTWRITEBYTECODE": "1"}


@dataclass(frozen=True)
class Dgl:
    python: Path | None
    tools: Path | None
    metis_build: Path | None

    def pipeline(self, graph: Path, assignment: Path, out: Path) -> list[Command]:
        """One process per rank, as dispatch_data.py starts them over SSH."""
        if self.python is None or self.tools is None:
            raise CaseError("needs --dgl-python and --dgl-tools")
        flags = {
            "--world-size": RANKS,
            "--input-dir": graph,
            "--schema": "metadata.json",
            "--graph-name": json.loads((graph / "metadata.json").read_text())["graph_name"],
            "--partitions-dir": assignment,
            "--num-parts": json.loads((assignment / "partition_meta.json").read_text())["num_parts"],
            "--output": out,
            "--graph-formats": "csc",
            "--process-group-timeout": 1800,
            "--log-level": "warning",
        }
        words = [self.python, self.tools / "distpartitioning" / "data_proc_pipeline.py"]
        options = [*(word for pair in flags.items() for word in pair), "--save-orig-nids", "--save-orig-eids"]
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
        shared = {**ENVIRONMENT, **group, "PYTHONPATH": str(self.tools)}
        # A rank often aborts as it exits, because the pipeline never closes its process group.
        config = out / "metadata.json"
        return [Command([*words, *options], {**shared, "RANK": str(rank)}, config) for rank in range(RANKS)]

    def partition_graph(self, graph: Path, out: Path, parts: int) -> list[Command]:
        """The whole job in one process, with METIS. It prints the cut."""
        if self.python is None or self.metis_build is None:
            raise CaseError("needs --dgl-python and --dgl-metis")
        script = Path(__file__).with_name("dgl_metis.py")
        return [
            Command(
                [self.python, "-P", script, graph, out, parts], {**ENVIRONMENT, "PYTHONPATH": str(self.metis_build)}
            )
        ]
