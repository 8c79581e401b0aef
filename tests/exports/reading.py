"""Reads DGL's files without DGL, and without any of halocut's code."""

import json
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np

from tests.exports.checking import Loaded, check_compressed, from_sampling_graph


class Fields:
    def __init__(self, path):
        self.data, self.at = Path(path).read_bytes(), 0

    def bytes(self, count):
        self.at += count
        assert self.at <= len(self.data)
        return self.data[self.at - count : self.at]

    def words(self, count):
        return list(struct.unpack(f"<{count}Q", self.bytes(8 * count)))

    def text(self):
        return self.bytes(*self.words(1)).decode()

    def array(self):
        magic, _, _, _, dimensions, kind, bits, _ = struct.unpack("<QQiiiBBH", self.bytes(32))
        assert magic == 0xDD5E40F096B4A13F
        *shape, size = self.words(dimensions + 1)
        return np.frombuffer(self.bytes(size), f"{'iuf'[kind]}{bits // 8}").reshape(shape)

    def arrays(self):
        return {self.text(): self.array() for _ in range(*self.words(1))}


def read_tensors(path):
    fields = Fields(path)
    fields.words(2)
    tensors = fields.arrays()
    assert fields.at == len(fields.data)
    return tensors


def read_graph(path):
    """Each stored form's three arrays, the node data and the edge data."""
    fields = Fields(path)
    fields.bytes(4096 + 24 + 209 + 16)
    stored, matrices = fields.words(2)[0], {}
    for bit, form in enumerate(("coo", "csr", "csc")):
        if stored >> bit & 1:
            fields.bytes(209 + 24)
            matrices[form] = [fields.array() for _ in range(3)]
            fields.bytes(2 if form == "coo" else 1)
    fields.words(3)
    node_data = fields.arrays()
    fields.words(1)
    return matrices, node_data, fields.arrays()


def graph_structure(path):
    matrices, *data = read_graph(path)
    form, arrays = next(iter(matrices.items()))
    ends = arrays[:2]
    if form != "coo":
        pointers, indices, edges = arrays
        ends = [
            each[np.argsort(edges)] for each in (np.repeat(np.arange(len(pointers) - 1), np.diff(pointers)), indices)
        ]
        ends = ends[::-1] if form == "csc" else ends
    for form, keys in (("csr", ends), ("csc", ends[::-1])):
        if form in matrices:
            assert len(matrices[form][0]) == len(data[0]["_ID"]) + 1
            check_compressed(*matrices[form], *keys)
    return *ends, *data


class Restored:
    def __setstate__(self, state):
        self.state = state


def read_archive(path):
    """What ``torch.load`` gives, with arrays for tensors and `Restored` for other objects."""
    dtypes = {"LongStorage": "i8", "IntStorage": "i4", "ShortStorage": "i2", "CharStorage": "i1", "ByteStorage": "u1"}
    known = dtypes | {"OrderedDict": dict, "_rebuild_tensor_v2": lambda values, _, shape, *rest: values.reshape(shape)}

    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            return known.get(name, Restored)

        def persistent_load(self, storage):
            return np.frombuffer(archive.read(f"archive/data/{storage[2]}"), storage[1])

    with zipfile.ZipFile(path) as archive, archive.open("archive/data.pkl") as file:
        return Unpickler(file).load()


def read_sampling_graph(path):
    return read_archive(path).state["_c_csc_graph"].state[0]


def graphbolt_structure(path):
    state = read_sampling_graph(path)
    arrays = map(state["independent_tensors"].get, ("indptr", "indices", "type_per_edge"))
    return from_sampling_graph(*arrays, state["node_attributes"], state["edge_attributes"])


def read_export(path):
    """The config and the parts."""
    folder, config, parts = Path(path).parent, json.loads(Path(path).read_text()), []
    for number in range(config["num_parts"]):
        files = config[f"part-{number}"]
        if "part_graph" in files:
            structure = graph_structure(folder / files["part_graph"])
        else:
            structure = graphbolt_structure(folder / files["part_graph_graphbolt"])
        names = (files["node_feats"], files["edge_feats"], f"part{number}/orig_nids.dgl", f"part{number}/orig_eids.dgl")
        parts.append(Loaded(*structure, *(read_tensors(folder / name) for name in names)))
    return config, parts
