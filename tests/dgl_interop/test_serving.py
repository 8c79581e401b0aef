import numpy as np
import pytest

import halocut
from tests.exports import graphs


def exported(graph, folder, to, partitioning=None, **options):
    source = graph.write(folder / "in")
    store = halocut.partition(source, folder / "store", assignment=source / "assignment", **(partitioning or {}))
    return halocut.export(store, folder / "out", to, **options), source


@pytest.mark.parametrize("make", [graphs.homogeneous, graphs.named, graphs.heterogeneous, graphs.with_rare_types])
@pytest.mark.parametrize(("to", "forms"), [("dgl", "coo"), ("dgl", "csc"), ("graphbolt", "coo")])
def test_two_servers_answer_as_the_input_graph_would(in_dgl, tmp_path, graph_name, make, to, forms):
    config, source = exported(make(graph_name), tmp_path, to, graph_formats=forms)
    in_dgl("loading.check_loaded", config, source, to == "graphbolt")
    in_dgl("serving.check_served", config, source, to == "graphbolt")


@pytest.mark.parametrize("make", [graphs.homogeneous, graphs.heterogeneous])
@pytest.mark.parametrize(("to", "forms"), [("dgl", "coo,csc,csr"), ("dgl", "csr"), ("graphbolt", "coo")])
def test_halo_edges_are_served_but_never_sampled(in_dgl, tmp_path, graph_name, make, to, forms):
    graph, halo = make(graph_name), {"halo_hops": 2, "halo_out_edges": True}
    config, source = exported(graph, tmp_path, to, halo, graph_formats=forms, store_inner_edge=True)
    stored = in_dgl("loading.check_loaded", config, source, to == "graphbolt")
    assert to == "graphbolt" or stored == forms.split(",")
    in_dgl("serving.check_served", config, source, to == "graphbolt", out_degrees=to == "dgl" and graph.homogeneous)


def test_every_dtype_is_served_without_loss(in_dgl, tmp_path, graph_name):
    graph = graphs.named(graph_name)
    for dtype in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"):
        largest = min(np.iinfo(dtype).max, 2**63 - 1)
        graph.node_data["paper"][dtype] = np.array([largest - row % 100 for row in range(200)], dtype)
    for dtype in ("f2", "f4", "f8"):
        graph.node_data["paper"][dtype] = np.arange(1200).astype(dtype).reshape(200, 3, 2) / 7
    in_dgl("serving.check_served", *exported(graph, tmp_path, "dgl"), False)


def test_graphbolt_serves_a_part_without_edges(in_dgl, tmp_path, graph_name):
    graph = graphs.named(graph_name)
    source = graph.write(tmp_path / "in", owners={"paper": np.arange(200) >= 197})
    options = {"use_graphbolt": True, "save_orig_nids": True, "save_orig_eids": True}
    config = halocut.dispatch(source, source / "assignment", tmp_path / "out", **options)
    in_dgl("serving.check_served", config, source, True)
