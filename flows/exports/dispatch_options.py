"""The flags of DGL's ``dispatch_data.py``."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...storage.location import PathLike
from ...storage.options import option

LOG_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")


@dataclass(frozen=True)
class DispatchOptions:
    """What to write."""

    metadata_filename: str = option("metadata.json", "the file in --in-dir that describes the graph", metavar="NAME")
    save_orig_nids: bool = option(False, "write each part's original node IDs")
    save_orig_eids: bool = option(False, "write each part's original edge IDs")
    graph_formats: str | Iterable[str] | None = option(
        None, "any of coo, csc and csr, with commas (default: coo)", metavar="LIST"
    )
    use_graphbolt: bool = option(False, "write GraphBolt's graph in place of graph.dgl")
    store_eids: bool = option(False, "GraphBolt: store global edge IDs, which halocut always does")
    store_inner_node: bool = option(False, "GraphBolt: store which nodes are owned")
    store_inner_edge: bool = option(False, "GraphBolt: store which edges are owned")
    skip_features: str | Iterable[str] = option(
        (), "features to leave out, as NAME or TYPE/NAME, with commas", metavar="LIST"
    )
    escape_names: bool = option(False, "percent-encode the / ~ : and % in names, which DistDGL would split at")
    log_level: str = option("INFO", "above INFO, progress is not shown", choices=LOG_LEVELS)


@dataclass(frozen=True)
class HostOptions:
    """Where to run."""

    ip_config: PathLike | None = option(None, "the machines, one per line (default: this one)", metavar="FILE")
    python_path: str | None = option(None, "Python on the other machines (default: this one's path)", metavar="PATH")
    ssh_port: int | None = option(None, "their SSH port (default: 22)", type=int, metavar="PORT")
    master_port: int | None = option(None, "has no effect: halocut picks free ports", type=int, metavar="PORT")
    process_group_timeout: int | None = option(
        None, "has no effect: no step has a time limit", type=int, metavar="SECONDS"
    )
