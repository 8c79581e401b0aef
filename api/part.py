"""One part, as users see it."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .storage.part import StoredPart

if TYPE_CHECKING:
    from .graph import Graph


class Part(StoredPart):
    """A part's own nodes, the edges into them as a CSC matrix, their features, and its HALO."""

    graph: "Graph"

    def local_ids(self, global_ids: ArrayLike) -> Any:
        """The local ID of each node, or -1 if this part neither owns it nor has it as HALO."""
        ids = self.graph.nodes.checked(global_ids)
        owned = (ids >= self.first_node) & (ids < self.first_node + self.num_owned_nodes)
        local = np.where(owned, ids - self.first_node, -1)
        for start, stop in zip(self.layer_offsets[1:], self.layer_offsets[2:], strict=False):
            if start < stop and (local < 0).any():
                layer = self.node_ids[start:stop]
                places = np.minimum(np.searchsorted(layer, ids), len(layer) - 1)
                local = np.where(layer[places] == ids, start + places, local)
        return local[()]

    def _repr_html_(self) -> str:
        from .views.notebook import part_html

        return part_html(self)

    def __repr__(self) -> str:
        return (
            f"<halocut.Part {self.number}: {self.num_owned_nodes:,} owned and {self.num_halo_nodes:,} HALO nodes, "
            f"{self.num_edges:,} edges>"
        )
