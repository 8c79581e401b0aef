import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import halocut
from halocut.flows.budget import Budget
from halocut.flows.engines import Threads
from halocut.flows.exports.dgl_options import DglOptions
from halocut.flows.exports.driver import owning, write_export
from halocut.flows.exports.formats import FORMATS
from halocut.flows.resources import Resources
from halocut.storage.location import Location
from tests.exports import graphs
from tests.exports.checking import check_parts
from tests.exports.conftest import snapshot
from tests.exports.reading import read_archive, read_export, read_graph, read_sampling_graph, read_tensors

GRAPHS = [graphs.homogeneous, graphs.named, graphs.heterogeneous, graphs.with_rare_types]


@pytest.mark.parametrize("make", GRAPHS)
@pytest.mark.parametrize("halo", [{}, {"halo_hops": 2, "halo_out_edges": True}], ids=["one hop", "more HALO"])
def test_every_form_holds_the_input_graph(store_of, tmp_path, make, halo):
    graph = make()
    store = store_of(graph, parts=3, **halo)
    for forms in ("coo", "csc", "csr", "coo,csr,csc"):
        config, parts = read_export(halocut.export(store, tmp_path / forms, "dgl", graph_formats=forms))
        check_parts(config, parts, graph)
        assert list(read_graph(tmp_path / forms / "part1" / "graph.dgl")[0]) == forms.split(",")
        assert ("_TYPE" in parts[0].edge_data) != graph.homogeneous
        assert [len(part.sources) for part in parts] == [store.part(number).num_edges for number in range(3)]
    options = {"store_inner_node": True, "store_inner_edge": True}
    check_parts(*read_export(halocut.export(store, tmp_path / "graphbolt", "graphbolt", **options)), graph)


@pytest.mark.parametrize(("to", "forms"), [("dgl", "coo,csc,csr"), ("graphbolt", "coo")])
def test_the_files_depend_on_neither_budget_nor_engine(store_of, tmp_path, cluster, to, forms):
    from distributed import Client

    graph = graphs.heterogeneous(scale=12)
    store = store_of(graph, parts=3, halo_out_edges=True)
    check_parts(*read_export(halocut.export(store, tmp_path / "plain", to, graph_formats=forms)), graph)
    with Client(cluster) as client:
        halocut.export(store, tmp_path / "cluster", to, graph_formats=forms, client=client)
    tiny = Threads(Budget(1 << 30, 2, task_bytes=1 << 16, table_bytes=1 << 20))
    layout = FORMATS[to].plan(store, DglOptions(graph_formats=forms))
    with owning(Location.of(tmp_path / "tiny")) as claim:
        write_export(tiny, claim, store, layout, "job", False, Resources())
    plain, *others = (snapshot(tmp_path / name) for name in ("plain", "cluster", "tiny"))
    for other in others:
        assert {name for name in plain | other if plain.get(name) != other.get(name)} <= {".halocut-export.json"}


def test_indices_are_narrow_and_global_ids_are_not(store_of, tmp_path):
    store = store_of(graphs.heterogeneous())
    halocut.export(store, tmp_path / "dgl", "dgl", graph_formats="coo,csc,csr")
    matrices, node_data, edge_data = read_graph(tmp_path / "dgl" / "part0" / "graph.dgl")
    assert {array.dtype.name for arrays in matrices.values() for array in arrays} == {"int32"}
    assert node_data["_ID"].dtype == edge_data["_ID"].dtype == np.int64
    halocut.export(store, tmp_path / "graphbolt", "graphbolt", graph_formats="csc")
    state = read_sampling_graph(tmp_path / "graphbolt" / "part0" / "fused_csc_sampling_graph.pt")
    assert list(state["node_attributes"]) == list(state["edge_attributes"]) == ["_ID"]
    assert state["node_type_to_id"] == {"user": 0, "item": 1, "Brand": 2}


def test_more_edge_types_than_int8_counts(store_of, tmp_path):
    graph = graphs.random_input("many", {"entity": 40}, {f"entity:r{n}:entity": 3 for n in range(130)}, [])
    check_parts(*read_export(halocut.export(store_of(graph), tmp_path / "out", "graphbolt")), graph)


def test_dtypes_that_servers_lack_are_widened(store_of, tmp_path):
    graph = graphs.named()
    largest = {"bool": 1, "uint16": 2**16 - 1, "uint32": 2**32 - 1, "uint64": 2**63 - 1, "float16": 2048}
    graph.node_data["paper"] = {dtype: np.full((200, 2), value, dtype) for dtype, value in largest.items()}
    config, parts = read_export(halocut.export(store_of(graph), tmp_path / "out", "dgl"))
    check_parts(config, parts, graph)
    served = [values.dtype.name for values in parts[0].node_features.values()]
    assert served == ["uint8", "int32", "int64", "int64", "float16"]


@pytest.mark.parametrize("make", [graphs.named, graphs.heterogeneous])
def test_graphstorms_mappings_give_the_input_id_of_each_per_type_id(store_of, tmp_path, make):
    graph = make()
    _, parts = read_export(halocut.export(store_of(graph, parts=3), tmp_path / "out", "dgl"))
    nodes, edges = (read_archive(tmp_path / "out" / f"{kind}_mapping.pt") for kind in ("node", "edge"))
    for name in graph.nodes:
        expected = np.concatenate([part.original_nodes[name] for part in parts])
        assert_array_equal(nodes if graph.homogeneous else nodes[name], expected)
    for name in graph.edges:
        expected = np.concatenate([part.original_edges[name] for part in parts])
        assert_array_equal(edges if graph.homogeneous else edges[tuple(name.split(":"))], expected)
    assert not (tmp_path / "out" / "raw_id_mappings").exists()


@pytest.mark.parametrize("ids", [["007", "7", "u9", "é"], [5, 2**40, 2**62, 2**62 + 1]], ids=["text", "sparse"])
def test_raw_ids_are_kept_for_graphstorm(tmp_path, ids):
    ring = list(zip(ids, [*ids[1:], ids[0]], strict=True))
    (tmp_path / "my ring.csv").write_text("src,dst\n" + "".join(f"{a},{b}\n" for a, b in ring), encoding="utf-8")
    store = halocut.partition(tmp_path / "my ring.csv", tmp_path / "store", parts=2, method="random")
    path = Path(halocut.export(store, tmp_path / "out", "dgl"))
    assert path.name == "my_ring.json"
    table = pq.read_table(path.parent / "raw_id_mappings" / "_N").to_pydict()
    raw = dict(zip(table["new"], table["orig"], strict=True))
    input_ids = read_archive(path.parent / "node_mapping.pt")
    by_global_id, parts = np.array([raw[each] for each in input_ids], object), read_export(path)[1]
    found = [by_global_id[p.node_data["_ID"][np.stack([p.sources, p.destinations], 1)]].tolist() for p in parts]
    assert sorted(tuple(edge) for edges in found for edge in edges) == sorted(ring)
    originals = np.concatenate([part.original_nodes["_N"] for part in parts])
    assert originals.tolist() == (input_ids if isinstance(ids[0], str) else by_global_id).tolist()


def test_a_reverse_edge_has_its_forward_edges_original_id_and_its_own_input_id(store_of, tmp_path):
    graph = graphs.Input("path", {"_N": 4}, {"_N:_E:_N": (np.array([0, 1, 2]), np.array([1, 2, 3]))})
    _, parts = read_export(halocut.export(store_of(graph, undirected=True), tmp_path / "out", "dgl"))
    assert sorted(np.concatenate([part.original_edges["_N:_E:_N"] for part in parts])) == [0, 0, 1, 1, 2, 2]
    assert sorted(read_archive(tmp_path / "out" / "edge_mapping.pt")) == list(range(6))


def with_feature(name, values):
    graph = graphs.named()
    graph.node_data["paper"][name] = values
    return graph


def typed(node_types, *edge_types):
    return graphs.random_input("typed", dict.fromkeys(node_types, 20), dict.fromkeys(edge_types, 50), [])


LAST_THREE = {"paper": np.arange(200) >= 197}
REFUSALS = {
    "complex": (with_feature("z", np.ones(200, "c8")), None, "'paper/z': it has no complex64.*--skip-features"),
    "uint64": (with_feature("u", np.arange(200, dtype="u8") << 56), None, "'paper/u'.* does not fit int64"),
    "slash": (with_feature("a/b", np.ones(200)), None, "'paper/a/b': it splits names at '/'.*--escape-names"),
    "tilde": (with_feature("a~b", np.ones(200)), None, "splits names at '~'"),
    "long": (with_feature("x" * 240, np.ones(200)), None, "230 bytes"),
    "relation": (typed("a", "a:/film/genre:a"), None, "relation '/film/genre'.*--escape-names"),
    "node type": (typed(["a~b"], "a~b:r:a~b"), None, "node type 'a~b'"),
    "_N": (typed(["_N", "b"], "_N:r:b"), None, "'_N' to mean all"),
    "_E": (typed("ab", "a:_E:b", "b:r:a"), None, "'_E' to mean all"),
    "no nodes": (graphs.named(), {"paper": np.zeros(200)}, "Part 1 has no nodes.*fewer parts"),
    "no edges": (graphs.named(), LAST_THREE, "Part 1 has no edges.*GraphBolt"),
    "absent type": (
        graphs.heterogeneous(),
        {"user": np.arange(120) % 2, "item": np.zeros(80), "Brand": np.ones(20)},
        "'item/feat': part 1 owns no node of that type.*--balance types",
    ),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_what_distdgl_cannot_serve_is_refused_before_any_writing(store_of, tmp_path, case):
    graph, owners, message = REFUSALS[case]
    store = store_of(graph, owners)
    with pytest.raises(halocut.InputError, match=message):
        halocut.export(store, tmp_path / "out", "dgl")
    assert not (tmp_path / "out").exists()


def test_graphbolt_takes_a_part_without_edges_unless_edges_have_features(store_of, tmp_path):
    graph = graphs.homogeneous()
    store = store_of(graph, {"_N": LAST_THREE["paper"]})
    with pytest.raises(halocut.InputError, match="'_N:_E:_N/feat': part 1 owns no edge"):
        halocut.export(store, tmp_path / "out", "graphbolt")
    skipped = [f"_N:_E:_N/{name}" for name in graph.edge_data.pop("_N:_E:_N")]
    check_parts(*read_export(halocut.export(store, tmp_path / "out", "graphbolt", skip_features=skipped)), graph)


def test_features_are_left_out_by_name_or_for_having_no_values(store_of, tmp_path, caplog):
    graph = graphs.with_rare_types()
    graph.edge_data["user:bans:item"] = {"when": np.empty(0, np.int64)}
    store = store_of(graph)
    _, (part, _) = read_export(halocut.export(store, tmp_path / "out", "dgl", skip_features="mask, user/feat"))
    assert list(part.node_features | part.edge_features) == [
        "user/label",
        "user:buys:item/feat",
        "user:buys:item/label",
    ]
    assert "'user:bans:item/when' holds no values" in caplog.text
    with pytest.raises(halocut.InputError, match=r"no feature 'masc'\. Choose from 'mask'"):
        halocut.export(store, tmp_path / "other", "dgl", skip_features="masc")


def test_escaped_names_can_be_turned_back(store_of, tmp_path):
    graph = typed(["a~"], "a~:/film/100%:a~")
    graph.node_data["a~"] = {"x/y": np.ones(20)}
    config = json.loads(Path(halocut.export(store_of(graph), tmp_path / "out", "dgl", escape_names=True)).read_text())
    assert list(config["etypes"]) == ["a%7E:%2Ffilm%2F100%25:a%7E"] and unquote(*config["etypes"]) in graph.edges
    assert list(read_tensors(tmp_path / "out" / "part0" / "node_feat.dgl")) == ["a%7E/x%2Fy"]


@pytest.mark.parametrize(
    ("to", "options", "message"),
    [
        ("dlg", {}, "no export format 'dlg'. Choose from 'dgl'"),
        ("dgl", {"graph_formats": "coo,cs"}, "no graph format 'cs'"),
        ("dgl", {"graph_formats": ""}, "is empty"),
        ("dgl", {"graph_name": "../up"}, "graph name '../up'"),
        ("dgl", {"graph_format": "csc"}, "Choose from 'graph_formats'"),
    ],
)
def test_bad_options_are_named(store_of, tmp_path, to, options, message):
    with pytest.raises(halocut.InputError, match=message):
        halocut.export(store_of(graphs.named()), tmp_path / "out", to, **options)


def test_the_command_imports_neither_dgl_nor_torch(store_of, tmp_path):
    graph = graphs.heterogeneous()
    script = "import sys, halocut.cli; sys.exit(halocut.cli.main() or bool({'torch', 'dgl'} & set(sys.modules)))"
    words = ["export", store_of(graph).location.url, tmp_path / "out", "--to", "graphbolt", "--graph-name", "shop"]
    done = subprocess.run([sys.executable, "-c", script, *words, "--no-mappings"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"{tmp_path}/out/shop.json\n"), done.stderr
    check_parts(*read_export(tmp_path / "out" / "shop.json"), graph)
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == ["part0", "part1", "shop.json"]


@pytest.mark.parametrize("to", ["dgl", "graphbolt", "pyg"])
def test_more_edge_types_take_no_more_reads(store_of, tmp_path, monkeypatch, to):
    reads, read_into = [], Location.read_into
    monkeypatch.setattr(Location, "read_into", lambda *arguments: reads.append(1) or read_into(*arguments))

    def reads_with(types):
        edges = {f"entity:r{n}:entity": 1200 // types for n in range(types)}
        store = store_of(graphs.random_input("many", {"entity": 80}, edges, []), parts=8)
        reads.clear()
        halocut.export(store, tmp_path / str(types), to)
        return len(reads)

    # Each type may have a file, or an array for the whole graph, but no read for each part.
    assert reads_with(30) <= reads_with(2) + 30
