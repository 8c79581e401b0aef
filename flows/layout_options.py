"""Options that change what each part holds."""

from dataclasses import dataclass

from ..storage.options import option, whole_number

MAX_HALO_HOPS = 32


@dataclass(frozen=True)
class LayoutOptions:
    """What each part holds."""

    halo_hops: int = option(1, "layers of in-neighbours to keep as HALO nodes", type=int, metavar="N")
    halo_out_edges: bool = option(False, "also keep the edges out of owned nodes, and the nodes they lead to")
    undirected: bool = option(False, "add the reverse of every edge")
    sort_edges_by: str | None = option(
        None, "order each node's in-edges by this edge feature, such as a time", metavar="FEATURE"
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "halo_hops", whole_number("--halo-hops", self.halo_hops, 1, MAX_HALO_HOPS))
