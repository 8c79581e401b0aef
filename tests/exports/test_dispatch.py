import json

import numpy as np
import pytest

import halocut
from halocut.cli import main
from tests.exports import graphs
from tests.exports.checking import check_parts
from tests.exports.conftest import snapshot
from tests.exports.reading import read_export, read_graph, read_sampling_graph

ORIGINAL_IDS = ["--save-orig-nids", "--save-orig-eids"]


def dispatch(source, out, *flags):
    folders = [f"--in-dir={source}", f"--partitions-dir={source}/assignment", f"--out-dir={out}"]
    return main(["dispatch", *folders, *map(str, flags)])


def test_the_default_folder_is_that_of_dgls_pipeline(tmp_path, capsys):
    source, out = graphs.named().write(tmp_path / "in"), tmp_path / "out"
    assert dispatch(source, out) == 0
    assert capsys.readouterr().out == f"{out}/metadata.json\n"
    files = [f"part{n}/{name}.dgl" for n in (0, 1) for name in ("edge_feat", "graph", "node_feat")]
    assert sorted(snapshot(out)) == [".halocut-export.json", "metadata.json", *files]
    matrices, node_data, edge_data = read_graph(out / "part0" / "graph.dgl")
    assert (list(matrices), set(node_data), set(edge_data)) == (
        ["coo"],
        {"_ID", "_TYPE", "inner_node"},
        {"_ID", "_TYPE", "inner_edge"},
    )
    config = json.loads((out / "metadata.json").read_text())
    assert (config["graph_name"], config["part_method"], config["halo_hops"]) == ("named", "random", 1)


@pytest.mark.parametrize("make", [graphs.named, graphs.heterogeneous, graphs.with_rare_types])
@pytest.mark.parametrize("flags", [["--graph-formats", "csc,csr"], ["--use-graphbolt"]], ids=["dgl", "graphbolt"])
def test_the_parts_hold_the_input_graph(tmp_path, make, flags):
    graph = make()
    assert dispatch(graph.write(tmp_path / "in", parts=3), tmp_path / "out", *ORIGINAL_IDS, *flags) == 0
    config, parts = read_export(tmp_path / "out" / "metadata.json")
    check_parts(config, parts, graph)
    assert list(config["ntypes"]) == list(graph.nodes) and list(config["etypes"]) == list(graph.edges)
    for name in graph.nodes:
        owners = np.loadtxt(tmp_path / "in" / "assignment" / f"{name}.txt", ndmin=1)
        for number, part in enumerate(parts):
            assert part.original_nodes[name].tolist() == np.flatnonzero(owners == number).tolist()


def test_graphbolts_flags_choose_its_attributes(tmp_path):
    source = graphs.named().write(tmp_path / "in")
    cases = {
        "--store-eids": ({"_ID"}, {"_ID"}),
        "--store-inner-node": ({"_ID", "inner_node"}, {"_ID"}),
        "--store-inner-edge": ({"_ID"}, {"_ID", "inner_edge"}),
    }
    for flag, expected in cases.items():
        assert dispatch(source, tmp_path / flag, "--use-graphbolt", "--graph-formats=csc", flag) == 0
        state = read_sampling_graph(tmp_path / flag / "part0" / "fused_csc_sampling_graph.pt")
        assert (set(state["node_attributes"]), set(state["edge_attributes"])) == expected
        assert not (tmp_path / flag / "part0" / "graph.dgl").exists()


def test_flags_without_effect_are_explained(tmp_path, capsys):
    source = graphs.named().write(tmp_path / "in")
    (tmp_path / "ip.txt").write_text("127.0.0.1 30050\r\n\r\nlocalhost\r\n127.0.0.2\r\n")
    flags = ["--ssh-port=22", "--master-port=12345", "--python-path=python", "--process-group-timeout=60"]
    flags += ["--store-eids", "--store-inner-node", "--store-inner-edge"]
    assert dispatch(source, tmp_path / "out", "--ip-config", tmp_path / "ip.txt", "--log-level=WARNING", *flags) == 0
    explained = [line.split()[0] for line in capsys.readouterr().err.splitlines()]
    assert sorted(explained) == sorted(flag.partition("=")[0] for flag in flags)
    assert dispatch(source, tmp_path / "bolt", "--use-graphbolt", "--graph-formats=csr") == 0
    assert "no CSR form" in capsys.readouterr().err
    assert dispatch(source, tmp_path / "quiet", "--log-level=ERROR", *flags) == 0
    assert not capsys.readouterr().err


def test_another_metadata_file_and_scratch(tmp_path):
    graph = graphs.named()
    source = graph.write(tmp_path / "in")
    (source / "metadata.json").rename(source / "other.json")
    assert dispatch(source, tmp_path / "out") == 2
    flags = ["--metadata-filename=other.json", "--scratch", tmp_path / "scratch", *ORIGINAL_IDS]
    assert dispatch(source, tmp_path / "out", *flags) == 0
    check_parts(*read_export(tmp_path / "out" / "metadata.json"), graph)
    assert not list((tmp_path / "scratch").iterdir())


def test_repeating_does_nothing_and_a_change_needs_overwrite(tmp_path, capsys):
    source, out = graphs.named().write(tmp_path / "in"), tmp_path / "out"
    assert dispatch(source, out, *ORIGINAL_IDS) == 0
    before = snapshot(out)
    capsys.readouterr()
    assert dispatch(source, out, *ORIGINAL_IDS) == 0
    assert capsys.readouterr().err == f"{out} is up to date.\n"
    np.savetxt(source / "assignment" / "paper.txt", np.arange(200) % 2, "%d")
    assert dispatch(source, out, *ORIGINAL_IDS) == 2 and snapshot(out) == before
    assert dispatch(source, out, "--overwrite") == 0
    assert set(snapshot(out)) == {name for name in before if "orig" not in name}


def test_the_inputs_metadata_is_never_replaced(tmp_path):
    source = graphs.named().write(tmp_path / "in")
    (tmp_path / "link").symlink_to(source)
    for out in (source, tmp_path / "link"):
        with pytest.raises(halocut.InputError, match="is the input's folder"):
            halocut.dispatch(source, source / "assignment", out, overwrite=True)


def test_a_half_removed_temporary_store_blocks_no_rerun(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    source, out = graphs.named().write(tmp_path / "in"), tmp_path / "out"
    with monkeypatch.context() as patched:
        patched.setattr("halocut.flows.exports.direct.write_export", interrupt)
        assert dispatch(source, out) == 130
    (marker,) = out.glob(".halocut-store/*/zarr.json")
    marker.unlink()
    (marker.parent / "manifest.json").unlink(missing_ok=True)
    assert dispatch(source, out) == 0 and not (out / ".halocut-store").exists()


def test_a_cluster_writes_the_same_files(tmp_path, cluster):
    from distributed import Client

    source = graphs.heterogeneous().write(tmp_path / "in", parts=3)
    halocut.dispatch(source, source / "assignment", tmp_path / "local", use_graphbolt=True)
    with Client(cluster):
        halocut.dispatch(source, source / "assignment", tmp_path / "cluster", use_graphbolt=True)
    assert snapshot(tmp_path / "cluster") == snapshot(tmp_path / "local")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("metadata.json", "[]", "metadata.json"),
        ("metadata.json", "{}", "metadata.json"),
        ("assignment/paper.txt", "0\n1\n", "paper.txt"),
        ("assignment/partition_meta.json", "{", "partition_meta.json"),
        ("ip.txt", "\n# nobody\n", "names no machine"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, capsys, name, text, message):
    source = graphs.named().write(tmp_path / "in")
    (source / "ip.txt").write_text("127.0.0.1\n")
    (source / name).write_text(text)
    assert dispatch(source, tmp_path / "out", "--ip-config", source / "ip.txt") == 2
    assert message in capsys.readouterr().err.splitlines()[-1] and not (tmp_path / "out").exists()
