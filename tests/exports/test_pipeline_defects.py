"""Inputs on which DGL's distributed pipeline crashes or writes something wrong, each given to ``dispatch``."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import halocut
from halocut.storage.exports.streams import added, columns_of_slots, shifted
from halocut.storage.rows import Rows
from tests.exports import graphs
from tests.exports.checking import check_parts
from tests.exports.reading import read_export, read_sampling_graph

# In `graphs.named`, the last three nodes are isolated.
ISOLATED_APART = {"paper": np.arange(200) >= 197}


@pytest.fixture
def dispatch(tmp_path):
    """Writes GraphBolt's format, checks it against the input, and returns the config, the parts and their graphs."""

    def run(graph, owners=None, edit=lambda source, metadata: None):
        source = graph.write(tmp_path / "in", owners)
        metadata = json.loads((source / "metadata.json").read_text())
        edit(source, metadata)
        (source / "metadata.json").write_text(json.dumps(metadata))
        options = {"use_graphbolt": True, "save_orig_nids": True, "save_orig_eids": True}
        config, parts = read_export(halocut.dispatch(source, source / "assignment", tmp_path / "out", **options))
        check_parts(config, parts, graph)
        return config, parts, [read_sampling_graph(path) for path in sorted(tmp_path.glob("out/*/*.pt"))]

    return run


def test_types_ascend_within_each_column(dispatch):
    for state in dispatch(graphs.heterogeneous())[2]:
        arrays = state["independent_tensors"]
        columns = [column.tolist() for column in np.split(arrays["type_per_edge"], arrays["indptr"][1:-1])]
        assert any(len(set(column)) == 3 for column in columns)
        assert columns == list(map(sorted, columns))


def test_one_edge_type_between_two_node_types(dispatch):
    _, _, states = dispatch(graphs.random_input("two", {"a": 20, "b": 20}, {"a:to:b": 60}, []))
    assert [state["edge_type_to_id"] for state in states] == [{"a:to:b": 0}] * 2


def test_a_trailing_isolated_node_has_a_column(dispatch):
    graph = graphs.Input("tail", {"n": 6}, {"n:e:n": (np.array([0, 3]), np.array([1, 4]))})
    _, _, states = dispatch(graph, {"n": np.arange(6) // 3})
    assert [state["independent_tensors"]["indptr"].tolist() for state in states] == [[0, 0, 1, 1]] * 2


def test_what_find_edges_needs_is_written(dispatch):
    for state in dispatch(graphs.heterogeneous())[2]:
        assert {"_dgl2gb_eid", "_gb_dst_id"} <= set(state["edge_attributes"])


def test_indices_and_types_are_narrow(dispatch):
    for state in dispatch(graphs.heterogeneous())[2]:
        dtypes = [state["independent_tensors"][name].dtype.name for name in ("indptr", "indices", "type_per_edge")]
        assert dtypes == ["int32", "int32", "int8"]


def test_a_homogeneous_graph_keeps_its_names_and_its_edge_ids(dispatch):
    config, _, states = dispatch(graphs.named())
    assert (config["ntypes"], config["etypes"]) == ({"paper": 0}, {"paper:cites:paper": 0})
    assert np.concatenate([state["edge_attributes"]["_ID"] for state in states]).tolist() == list(range(900))


def test_a_part_without_edges_is_written(dispatch):
    assert [len(part.sources) for part in dispatch(graphs.named(), ISOLATED_APART)[1]] == [900, 0]


def test_a_part_without_nodes_is_refused(dispatch):
    with pytest.raises(halocut.InputError, match="Part 1 has no nodes"):
        dispatch(graphs.named(), {"paper": np.zeros(200)})


def test_ids_never_pass_through_floats():
    """No graph here can have such IDs, so this tries the functions that derive them."""
    odd = 2**53 + 1
    ids = Rows.of(np.array([0, 2], np.uint32))
    assert shifted(ids, odd).tolist() == added(ids, Rows.full(2, odd)).tolist() == [odd, odd + 2]
    slots = columns_of_slots(Rows.of(np.array([0, odd, odd + 1, odd + 2])), odd + 2)
    assert slots.read(odd - 1, odd + 2).tolist() == [0, 1, 2]


def test_the_method_is_the_assignments(dispatch):
    assert dispatch(graphs.named())[0]["part_method"] == "random"


def test_the_order_within_a_type_is_fixed(dispatch):
    graph = graphs.heterogeneous()
    for part in dispatch(graph)[1]:
        for ids in part.original_nodes.values():
            assert ids.tolist() == sorted(ids)
        for name, ids in part.original_edges.items():
            assert ids.tolist() == sorted(ids, key=lambda edge: (graph.edges[name][1][edge], edge))


def test_features_of_a_type_that_a_part_lacks_are_refused(dispatch, tmp_path):
    owners = {"user": np.arange(120) % 2, "item": np.zeros(80), "Brand": np.ones(20)}
    with pytest.raises(halocut.InputError, match="'item/feat': part 1 owns no node"):
        dispatch(graphs.heterogeneous(), owners)
    assert not (tmp_path / "out").exists()


def test_a_parquet_shape_is_never_run(dispatch, tmp_path):
    def edit(source, metadata):
        shape = f"open({str(tmp_path / 'trap')!r}, 'w') and (200,)"
        pq.write_table(pa.table({"x": np.arange(200)}, metadata={"shape": shape}), source / "x.parquet")
        metadata["node_data"]["paper"]["x"] = {"format": {"name": "parquet"}, "data": ["x.parquet"]}

    with pytest.raises(halocut.InputError, match="'shape' metadata"):
        dispatch(graphs.named(), edit=edit)
    assert not (tmp_path / "trap").exists()


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_the_declared_delimiter_is_used(dispatch, delimiter):
    def edit(source, metadata):
        edges = metadata["edges"]["paper:cites:paper"]
        edges["format"]["delimiter"] = delimiter
        for file in map(source.joinpath, edges["data"]):
            file.write_text(file.read_text().replace(" ", delimiter))

    assert dispatch(graphs.named(), edit=edit)[0]["num_edges"] == 900
