"""Damage to what tests/test_verify.py does not read: string IDs, arrays of the whole graph, and mapped chunks."""

import shutil

import numpy as np
import pytest

import halocut
from halocut import DamagedError
from tests.cluster.jobs import HARMS

READS = {
    "multilevel": {
        "part-1/nodes-0-original_text": lambda graph: graph.part(1).original_node_ids().tolist(),
        "part-1/nodes-0-original_offsets": lambda graph: graph.part(1).original_node_ids().tolist(),
        "part-1/edges-0-original_ids": lambda graph: graph.part(1).original_edge_ids().tolist(),
        "global_node_ids": lambda graph: graph.nodes.from_input(np.array([7, 3])),
        "traffic": lambda graph: graph.plot.traffic(),
        "in_degrees": lambda graph: graph.plot.degrees(),
    },
    "given": {
        "part-1/nodes-0-feature-0": lambda graph: graph.part(1).node_feature("user", "feat")[np.array([7, 3])],
    },
}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize(("name", "array"), [(name, array) for name in READS for array in READS[name]])
def test_damage_is_caught_on_read_and_by_verify(name, array, harm, clean, tmp_path):
    store = shutil.copytree(clean[name].folder, tmp_path / "store")
    (chunk,) = store.glob(f"g-*/{array}/c.*")
    harm(chunk)
    for use in (READS[name][array], lambda graph: halocut.verify(graph, progress=False)):
        with pytest.raises(DamagedError, match=f"{array}/{chunk.name}"):
            use(halocut.open(store))
