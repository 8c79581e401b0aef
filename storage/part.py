"""One part of a store. It reads nothing but the manifest and its own folder."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from . import layout
from .errors import DamagedError, InputError, unknown_name
from .manifest import SAME_AS_INPUT, TEXT, FeatureEntry, TypeEntry
from .ranges import TypeName, Types
from .records import Record, read_record
from .rows import Array, Piece, Progression, Rows
from .schema import TextIds

if TYPE_CHECKING:
    from .store import Store


@dataclass(frozen=True)
class HeldOutEdges:
    """A part's share of one split and edge type: the edges into its nodes, by destination, then input order."""

    sources: Rows  # global node IDs
    destinations: Rows
    original_ids: Rows
    features: dict[str, Rows]


class StoredPart:
    """Every array is lazy, and every ID comes as int64 whatever narrower type it is stored in."""

    def __init__(self, store: "Store", number: int) -> None:
        self.graph, self.number = store, number
        self.folder = layout.part_folder(store.generation, number)
        self.entry = store.manifest.parts[number]
        self._nodes, self._edges = store.node_schema, store.edge_schema
        self.first_node, node_stop = self._nodes.part_bounds[number : number + 2].tolist()
        self.first_edge, edge_stop = self._edges.part_bounds[number : number + 2].tolist()
        self.num_owned_nodes: int = node_stop - self.first_node
        self.num_owned_edges: int = edge_stop - self.first_edge
        # Local IDs from layer_offsets[i] to layer_offsets[i + 1] are layer i; layer 0 is the owned nodes.
        self.layer_offsets = [0, *accumulate([self.num_owned_nodes, *self.entry.halo_layers])]
        self.num_nodes = self.layer_offsets[-1]
        self.num_halo_nodes = self.num_nodes - self.num_owned_nodes
        self.num_halo_edges = self.entry.halo_edges
        self.num_edges = self.num_owned_edges + self.num_halo_edges

    @cached_property
    def record(self) -> Record:
        try:
            return read_record(self.folder, self.entry.record)
        except DamagedError:
            if self.graph.has_part(self.number):
                raise
        raise InputError(
            f"Part {self.number} was not fetched into {self.graph.location}. Use the store that the other parts came "
            f"from, or add it with `halocut fetch STORE {self.graph.location} --part {self.number}`."
        )

    def stored(self, name: str, dtype: DTypeLike = np.int64, row_shape: tuple[int, ...] = (), rows: int = 0) -> Rows:
        """The array of that name. One without any bytes is not stored, and has the given shape."""
        if name in self.record.arrays:
            return self.record.arrays[name].rows().astype(dtype)
        empty = np.empty((rows, *row_shape), dtype)
        assert not empty.size, f"{self.folder} lists no {name}"
        return Rows.of(empty)

    @property
    def indptr(self) -> Rows:
        """Where each local node's in-edges start in `indices`, and then their total."""
        owned = self.stored(layout.INDPTR) if self.num_owned_nodes else Rows.full(1, 0)
        if self.num_halo_edges:
            return Rows.join(owned, self.stored(layout.HALO_INDPTR))
        return Rows.join(owned, Rows.full(self.num_halo_nodes, self.num_owned_edges))

    @property
    def indices(self) -> Rows:
        """The local ID of each edge's source, in CSC order."""
        return Rows.join(self.stored(layout.INDICES), self.stored(layout.HALO_INDICES))

    @property
    def node_ids(self) -> Rows:
        """The global ID of each local node."""
        return Rows.join(Rows.arange(self.first_node, self.first_node + self.num_owned_nodes), self.halo_node_ids)

    @property
    def halo_node_ids(self) -> Rows:
        """The global IDs of the HALO nodes: layer by layer, ascending in each."""
        layers = range(1, len(self.entry.halo_layers) + 1)
        return Rows.join(*(self.stored(layout.halo_nodes(layer)) for layer in layers))

    @property
    def node_types(self) -> Rows:
        """The type ID of each local node."""
        counts = self._nodes.counts[self.number].tolist()
        owned = Rows(np.int64, (), (Progression(type_id, 0, count) for type_id, count in enumerate(counts)))
        return Rows.join(owned, self.halo_node_ids.map(self._nodes.type_of, np.int64))

    @property
    def node_is_owned(self) -> Rows:
        return Rows.join(Rows.full(self.num_owned_nodes, 1, bool), Rows.full(self.num_halo_nodes, 0))

    @property
    def edge_ids(self) -> Rows:
        """The global ID of each CSC slot."""
        if len(self._edges) > 1:
            owned = self.stored(layout.EDGE_RANKS).map(partial(np.add, self.first_edge, dtype=np.int64), np.int64)
        else:
            owned = Rows.arange(self.first_edge, self.first_edge + self.num_owned_edges)
        return Rows.join(owned, self.stored(layout.HALO_EDGE_IDS))

    @property
    def edge_types(self) -> Rows:
        """The type ID of each CSC slot."""
        if len(self._edges) > 1:
            return Rows.join(self.stored(layout.EDGE_TYPES), self.stored(layout.HALO_EDGE_TYPES))
        return Rows.full(self.num_edges, 0)

    @property
    def edge_is_owned(self) -> Rows:
        return Rows.join(Rows.full(self.num_owned_edges, 1, bool), Rows.full(self.num_halo_edges, 0))

    def input_node_ids(self, node_type: TypeName = None) -> Rows:
        """The input ID of each owned node of a type, in global ID order."""
        return self.stored(layout.INPUT_NODE_IDS).cut(*self._owned_range(self._nodes, node_type))

    def input_edge_ids(self, edge_type: TypeName = None) -> Rows:
        """The input ID of each owned edge of a type, in global ID order."""
        return self.stored(layout.INPUT_EDGE_IDS).cut(*self._owned_range(self._edges, edge_type))

    def original_node_ids(self, node_type: TypeName = None) -> Rows:
        """The original ID of each owned node of a type: integers, or Python strings."""
        type_id = self._nodes.id_of(node_type)
        form = self._nodes.entries[type_id].original_ids
        if form == SAME_AS_INPUT:
            return self.input_node_ids(type_id)
        if form == TEXT:
            return Rows(object, (), [DecodedText(self.original_node_text(type_id))])
        return self.stored(layout.node_column(type_id, layout.ORIGINAL_IDS), form)

    def original_node_text(self, type_id: int) -> TextIds:
        """String IDs as they are stored, undecoded."""
        offsets = self.stored(layout.node_column(type_id, layout.TEXT_OFFSETS))
        data = self.stored(layout.node_column(type_id, layout.TEXT_DATA), np.uint8)
        return TextIds(offsets if len(offsets) else Rows.full(1, 0), data)

    def original_edge_ids(self, edge_type: TypeName = None) -> Rows:
        """The row in the input of each owned edge of a type. A reverse edge has its forward edge's."""
        type_id = self._edges.id_of(edge_type)
        if self._edges.entries[type_id].original_ids == SAME_AS_INPUT:
            return self.input_edge_ids(type_id)
        return self.stored(layout.edge_column(type_id, layout.ORIGINAL_IDS))

    def edge_is_reverse(self, edge_type: TypeName = None) -> Rows:
        """Whether each owned edge of a type was added by ``--undirected``."""
        entry, input_ids = self._edges.entries[self._edges.id_of(edge_type)], self.input_edge_ids(edge_type)
        if entry.forward_count is None:
            return Rows.full(len(input_ids), entry.reverse_of is not None, bool)
        return input_ids.map(partial(np.less_equal, np.int64(entry.forward_count)), bool)

    def node_feature(self, node_type: TypeName, name: str) -> Rows:
        """One row per owned node of a type, in global ID order."""
        type_id = self._nodes.id_of(node_type)
        entry = self._nodes.entries[type_id]
        number = entry.feature_number(name)
        return self._feature(layout.node_column(type_id, number), entry, entry.features[number])

    def edge_feature(self, edge_type: TypeName, name: str) -> Rows:
        """One row per owned edge of a type, in global ID order."""
        type_id = self._edges.id_of(edge_type)
        entry = self._edges.entries[type_id]
        number = entry.feature_number(name)
        return self._feature(layout.edge_column(type_id, number), entry, entry.features[number])

    def held_out(self, split: str, edge_type: TypeName = None) -> HeldOutEdges:
        """This part's edges of a held-out split."""
        names = [entry.name for entry in self.graph.manifest.splits]
        if split not in names:
            raise unknown_name("held-out split", split, names)
        entries = self.graph.manifest.splits[names.index(split)].edge_types
        type_id = self._edges.id_of(edge_type)
        entry = next((each for each in entries if each.name == self._edges.names[type_id]), None)
        column = partial(layout.edge_column, type_id, split=names.index(split))
        features = enumerate(entry.features) if entry else ()
        return HeldOutEdges(
            sources=self.stored(column(layout.SOURCES)),
            destinations=self.stored(column(layout.DESTINATIONS)),
            original_ids=self.stored(column(layout.ORIGINAL_IDS)),
            features={each.name: self._feature(column(n), entry, each) for n, each in features if entry},
        )

    def _feature(self, name: str, entry: TypeEntry, feature: FeatureEntry) -> Rows:
        return self.stored(name, feature.dtype, feature.row_shape, entry.counts[self.number])

    def _owned_range(self, types: Types[TypeEntry], name: TypeName) -> tuple[int, int]:
        type_id = types.id_of(name)
        start = int(types.starts[self.number, type_id] - types.part_bounds[self.number])
        return start, start + int(types.counts[self.number, type_id])


@dataclass(frozen=True, eq=False)
class DecodedText(Piece):
    text: TextIds

    def __len__(self) -> int:
        return len(self.text.offsets) - 1

    def page_rows(self) -> int:
        return 1 << 14

    def read(self, start: int, stop: int) -> Array:
        import pyarrow as pa

        offsets = self.text.offsets.read(start, stop + 1)
        data = self.text.data.read(int(offsets[0]), int(offsets[-1]))
        strings = pa.LargeStringArray.from_buffers(stop - start, pa.py_buffer(offsets - offsets[0]), pa.py_buffer(data))
        decoded: Array = strings.to_numpy(zero_copy_only=False)
        return decoded
