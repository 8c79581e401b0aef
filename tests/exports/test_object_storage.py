import halocut
from tests.cluster.conftest import s3, s3_endpoint, url, use_s3  # noqa: F401
from tests.exports import graphs
from tests.exports.checking import check_parts
from tests.exports.reading import read_export


def test_dispatch_from_and_to_s3(tmp_path, s3, url):  # noqa: F811
    graph = graphs.heterogeneous()
    s3.put(str(graph.write(tmp_path / "in")), f"{url}/in", recursive=True)
    folders, ids = (f"{url}/in", f"{url}/in/assignment", f"{url}/out"), {"save_orig_nids": True, "save_orig_eids": True}
    halocut.dispatch(*folders, **ids)
    halocut.dispatch(*folders, **ids, use_graphbolt=True, overwrite=True)
    halocut.dispatch(*folders, **ids, use_graphbolt=True)
    names = {path.partition("/out/")[2] for path in s3.find(f"{url}/out")}
    files = ["fused_csc_sampling_graph.pt", "node_feat.dgl", "edge_feat.dgl", "orig_nids.dgl", "orig_eids.dgl"]
    assert names == {".halocut-export.json", "metadata.json", *(f"part{n}/{name}" for n in (0, 1) for name in files)}
    s3.get(f"{url}/out/", str(tmp_path / "out"), recursive=True)
    check_parts(*read_export(tmp_path / "out" / "metadata.json"), graph)
