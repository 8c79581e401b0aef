"""One part, as users see it."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .exchange_plan import ExchangePlan, plan_exchange
from .extras import needs
from .lookup import LookupRows
from .storage.exports.streams import columns_of_slots
from .storage.part import StoredPart
from .storage.ranges import TypeName
from .storage.rows import Array, Rows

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

    @property
    def destinations(self) -> Rows:
        """The local ID of each edge's destination, in CSC order: with `indices`, the edges as pairs."""
        return columns_of_slots(self.indptr, self.num_edges)

    def node_feature(self, node_type: TypeName, name: str) -> Rows:
        return LookupRows(super().node_feature(node_type, name), self.graph.nodes.maps)

    def edge_feature(self, edge_type: TypeName, name: str) -> Rows:
        return LookupRows(super().edge_feature(edge_type, name), self.graph.edges.maps)

    def halo_ids_of_type(self, node_type: TypeName = None) -> Array:
        """The global IDs of the HALO nodes of a type, in local order."""
        halo, types = np.asarray(self.halo_node_ids), self.graph.node_schema
        return np.compress(types.type_of(halo) == types.id_of(node_type), halo)

    def halo_feature(self, node_type: TypeName, name: str) -> Array:
        """One row per HALO node of a type, in local order, read from the parts that own them."""
        type_id = self.graph.node_schema.id_of(node_type)
        return np.asarray(self.graph.nodes.look_up(name, self.halo_ids_of_type(type_id), type_id))

    def exchange_plan(self, node_type: TypeName = None, layers: int | None = None) -> ExchangePlan:
        """What this part sends to and receives from each other part. This reads every part's HALO IDs.

        Rows are local IDs or, given a `node_type`, positions among the local nodes of that type. `layers` limits
        the plan to the first HALO layers.
        """
        return plan_exchange(self, node_type, layers)

    def to_scipy(self) -> Any:
        """A ``scipy.sparse.csc_array`` over local IDs, with a 1 at [source, destination] for each edge."""
        with needs("scipy", "Part.to_scipy"):
            from scipy.sparse import csc_array

        arrays = np.ones(self.num_edges, np.float32), np.asarray(self.indices), np.asarray(self.indptr)
        return csc_array(arrays, shape=(self.num_nodes, self.num_nodes))

    def _repr_html_(self) -> str:
        from .views.notebook import part_html

        return part_html(self)

    def __repr__(self) -> str:
        return (
            f"<halocut.Part {self.number}: {self.num_owned_nodes:,} owned and {self.num_halo_nodes:,} HALO nodes, "
            f"{self.num_edges:,} edges>"
        )
