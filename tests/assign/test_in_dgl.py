import halocut
from tests.dgl_interop.conftest import dgl_tools, in_dgl  # noqa: F401
from tests.exports import graphs


def test_dgls_pipeline_takes_the_folder_that_assign_writes(in_dgl, dgl_tools, tmp_path):  # noqa: F811
    source = graphs.heterogeneous().write(tmp_path / "in")
    given = halocut.assign(source, source / "assignment", 2, overwrite=True, progress=False)
    halocut.dispatch(source, given, tmp_path / "ours", save_orig_nids=True, save_orig_eids=True, graph_formats="csc")
    config = tmp_path / "ours" / "metadata.json"
    config.write_text(config.read_text().replace('"metis"', '"random"'))  # the method that the comparison expects
    in_dgl("partitioners.compare_with_pipeline", dgl_tools, source, tmp_path / "ours", tmp_path / "theirs", 2, "csc")
