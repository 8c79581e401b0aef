"""A part in memory, as torch tensors."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ..part import Part
from ..storage.errors import InputError
from .features import FloatDtype, Selection
from .loading import Key, describe, fill, sources_of, tensor_on

Features = dict[str, dict[str, Tensor]]


@dataclass(frozen=True, eq=False, repr=False)
class PartTensors:
    """The arrays of a `halocut.Part`, under the same names. Every ID is int64."""

    number: int
    layer_offsets: list[int]
    num_owned_edges: int
    first_edge: int
    node_type_names: list[str]
    edge_type_names: list[str]
    loaded: dict[Key, Tensor]

    @property
    def num_nodes(self) -> int:
        return self.layer_offsets[-1]

    @property
    def num_owned_nodes(self) -> int:
        return self.layer_offsets[1]

    @property
    def num_edges(self) -> int:
        return len(self.indices)

    @property
    def indptr(self) -> Tensor:
        """Where each local node's in-edges start in `indices`, and then their total."""
        return self.loaded["indptr",]

    @property
    def indices(self) -> Tensor:
        """The local ID of each edge's source, in CSC order."""
        return self.loaded["indices",]

    @property
    def node_ids(self) -> Tensor:
        """The global ID of each local node."""
        return self.loaded["node_ids",]

    @cached_property
    def node_types(self) -> Tensor:
        """The type ID of each local node."""
        return self._or_zeros("node_types", self.num_nodes)

    @cached_property
    def edge_types(self) -> Tensor:
        """The type ID of each CSC slot."""
        return self._or_zeros("edge_types", self.num_edges)

    @cached_property
    def edge_ids(self) -> Tensor:
        """The global ID of each CSC slot."""
        stored = self.loaded.get(("edge_ids",))
        return torch.arange(self.first_edge, self.first_edge + self.num_edges) if stored is None else stored

    @cached_property
    def node_features(self) -> Features:
        """By type and name. Row i belongs to the i-th local node of that type."""
        return self._features("node", self.node_type_names)

    @cached_property
    def edge_features(self) -> Features:
        """By type and name. Row i belongs to the i-th CSC slot of that type."""
        return self._features("edge", self.edge_type_names)

    def edge_index(self) -> Tensor:
        """The local IDs of each slot's source and destination, as a new tensor of shape (2, edges)."""
        return torch.stack([self.indices, torch.repeat_interleave(self.indptr.diff(), output_size=self.num_edges)])

    def adjacency(self, weights: Tensor | None = None, *, halo_rows: bool = False) -> Tensor:
        """A sparse CSR matrix with a row per owned node and a column per local node.

        ``adjacency @ x`` sums `x` over each node's in-edges. `weights` has one value per CSC slot, and parallel
        edges add up. With `halo_rows`, HALO nodes have rows too, and the matrix is square.
        """
        weights = torch.ones(self.num_edges) if weights is None else weights
        if weights.shape != (self.num_edges,):
            raise InputError(f"weights has shape {tuple(weights.shape)}. Give one for each of {self.num_edges} edges.")
        rows, edges = (self.num_nodes, self.num_edges) if halo_rows else (self.num_owned_nodes, self.num_owned_edges)
        # torch requires each row's columns to ascend without repeats, which edges in input order do not.
        keys = torch.repeat_interleave(self.indptr[: rows + 1].diff(), output_size=edges)
        keys, entries = torch.unique(keys.mul_(self.num_nodes).add_(self.indices[:edges]), return_inverse=True)
        values = weights.new_zeros(len(keys)).index_add(0, entries.to(weights.device), weights[:edges])
        pointers = torch.searchsorted(keys, torch.arange(rows + 1) * self.num_nodes)
        columns = keys.remainder_(max(1, self.num_nodes))
        size = rows, self.num_nodes
        return torch.sparse_csr_tensor(pointers, columns, values, size, device=values.device, check_invariants=False)

    def _or_zeros(self, name: str, count: int) -> Tensor:
        stored = self.loaded.get((name,))
        return torch.zeros(count, dtype=torch.int64) if stored is None else stored

    def _features(self, kind: str, type_names: list[str]) -> Features:
        features: Features = {name: {} for name in type_names}
        for key, tensor in self.loaded.items():
            if key[0] == kind:
                features[key[1]][key[2]] = tensor
        return features

    def __repr__(self) -> str:
        halo = self.num_nodes - self.num_owned_nodes
        return (
            f"<halocut.torch.PartTensors {self.number}: {self.num_owned_nodes:,} owned and {halo:,} HALO nodes, "
            f"{self.num_edges:,} edges>"
        )


def load_part(
    part: Part,
    *,
    node_features: Selection = None,
    edge_features: Selection = None,
    dtype: FloatDtype = None,
    halo_features: bool = False,
) -> PartTensors:
    """Read a part into memory.

    `node_features` and `edge_features` name those to read (default: all), or map new names to them. `dtype` casts
    the float ones as they are read. With `halo_features`, HALO nodes and edges get their rows too, from the parts
    that own them; without it, nothing but this part's folder is read.
    """
    facts, sources = describe(part), sources_of(part, node_features, edge_features, dtype, halo_features)
    # NumPy would ask for huge pages, which are several times slower to get in a VM that hands free memory back.
    buffers = {key: torch.empty(source.nbytes, dtype=torch.uint8).numpy() for key, source in sources.items()}
    fill(part, sources, buffers)
    loaded = {key: tensor_on(buffers[key], source.dtype, source.rows.shape) for key, source in sources.items()}
    return PartTensors(**facts, loaded=loaded)
