import json

import numpy as np
import pyarrow as pa
import pytest

import halocut
from halocut.cli import main
from halocut.storage.errors import InputError
from halocut.storage.inputs.options import InputOptions
from halocut.storage.inputs.sources import describe

from .ingesting import features_of, ids_of, pairs_of, read, write


@pytest.fixture
def edges(tmp_path):
    return write(tmp_path / "edges.csv", "src,dst\n0,1\n1,3\n3,4\n")


def test_the_original_id_is_the_value_and_input_ids_follow_the_rows(small_run, tmp_path, edges):
    for number, ids in enumerate([[3, 0, 4], [1, 2]]):
        write(
            tmp_path / "nodes" / f"{number}.parquet",
            {"x": [10 * each for each in ids], "id": ids, "v": [[each, 0.5] for each in ids]},
        )
    graph = read(small_run, edges, nodes=tmp_path / "nodes", node_features="x,v")
    assert ids_of(graph.nodes[0]) == [3, 0, 4, 1, 2]
    assert pairs_of(graph) == [(0, 1), (1, 3), (3, 4)]
    found = features_of(graph.nodes[0])
    assert found["x"].tolist() == [30, 0, 40, 10, 20] and found["v"][:, 0].tolist() == [3, 0, 4, 1, 2]


def test_ranges_labels_and_columns_that_are_not_decoded(small_run, tmp_path, edges):
    rows = [b"id,name,a,b,c,kind,ok"] + [b'%d,"\xe9, x",%d,1,2.5,%b,True' % (n, n, b"ba"[n % 2 :]) for n in range(5)]
    file = write(tmp_path / "n.csv", b"\n".join(rows))
    nodes = read(small_run, edges, nodes=file, node_features="x=A..c:float32,label=kind,ok").nodes[0]
    found = features_of(nodes)
    assert found["x"].dtype == np.float32 and found["x"].tolist() == [[n, 1, 2.5] for n in range(5)]
    assert (found["label"].tolist(), nodes.features[1].categories) == ([1, 0, 1, 0, 1], ("a", "ba"))
    assert found["ok"].dtype == bool
    with pytest.raises(InputError, match=r"n\.csv, line 2: feature 'name' .* not UTF-8.*--encoding"):
        read(small_run, edges, nodes=file, node_features="name")


@pytest.mark.parametrize("plain_rows", [0, 5000], ids=["from the start", "only later"])
def test_quoted_values_may_span_lines_and_slices(small_run, tmp_path, edges, plain_rows):
    notes = ["plain"] * plain_rows + ['"one\n# two, ""2""\n\n7,three,nine\n"'] * 6000
    file = write(tmp_path / "n.csv", "id,note,x\n" + "".join(f"{n},{note},{-n}\n" for n, note in enumerate(notes)))
    nodes = read(small_run, edges, nodes=file, node_features="x").nodes[0]
    assert ids_of(nodes) == list(range(len(notes)))
    assert (-features_of(nodes)["x"]).tolist() == list(range(len(notes)))


@pytest.mark.parametrize("form", [int, "n{}".format], ids=["integers", "text"])
def test_tables_far_beyond_the_budget_are_joined_by_id(small_run, tmp_path, form):
    random = np.random.default_rng(7)
    order, labelled, masked = random.permutation(5000), random.permutation(5000)[:3000], random.integers(0, 5000, 4000)
    pairs = [(form(a), form(b)) for a, b in random.integers(0, 5000, (3000, 2))]
    edges = write(tmp_path / "e.csv", "".join(f"{a},{b}\n" for a, b in pairs))
    nodes = write(tmp_path / "n.csv", "id,x\n" + "".join(f"{form(n)},{n}\n" for n in order))
    for number, part in enumerate(np.array_split(labelled, 12)):
        columns = {
            "id": list(map(form, part)),
            "label": part % 7,
            "v": pa.array([[n, 1, 2] for n in part], pa.list_(pa.int16())),
        }
        write(tmp_path / "labels" / f"part-{number}.parquet", columns)
    mask = write(tmp_path / "train.txt", "".join(f"{form(n)}\n" for n in [*masked, *[masked[0]] * 3000]))
    graph = read(small_run, edges, nodes=nodes, node_features="x", labels=tmp_path / "labels", mask={"train": mask})
    found, present = features_of(graph.nodes[0]), np.isin(order, labelled)
    assert pairs_of(graph) == pairs and ids_of(graph.nodes[0]) == list(map(form, order))
    assert np.array_equal(found["x"], order) and np.array_equal(found["has_label"], present)
    assert np.array_equal(found["label"], np.where(present, order % 7, -1))
    assert np.array_equal(found["v"][:, 0], order * present)
    assert np.array_equal(found["train"], np.isin(order, masked))


def test_labels_without_a_node_table_may_add_nodes(small_run, tmp_path, edges):
    nodes = read(small_run, edges, labels=write(tmp_path / "l.txt", "9 cat\n1 ant\n")).nodes[0]
    assert ids_of(nodes) == [0, 1, 3, 4, 9] and nodes.features[0].categories == ("ant", "cat")
    assert {name: values.tolist() for name, values in features_of(nodes).items()} == {
        "label": [-1, 0, -1, -1, 1],
        "has_label": [False, True, False, False, True],
    }


@pytest.mark.parametrize("label", ["3", "cat"])
def test_a_missing_label_is_an_error_or_an_explicit_fill(small_run, tmp_path, edges, label):
    file = write(tmp_path / "n.csv", f"id,y\n0,{label}\n1,\n3,{label}\n4,{label}\n")
    with pytest.raises(InputError, match=r"n\.csv, line 3: feature 'y' has no value.*--fill-missing"):
        read(small_run, edges, nodes=file, node_features="y")
    graph, code = read(small_run, edges, nodes=file, node_features="y", fill_missing=-1.0), 3 * label.isdigit()
    assert features_of(graph.nodes[0])["y"].tolist() == [code, -1, code, code]


@pytest.mark.parametrize("between", [0, 9000])
@pytest.mark.parametrize("option", ["nodes", "labels"])
def test_a_repeated_node_is_named(small_run, tmp_path, edges, between, option):
    ids = [0, 1, 3, 4, *range(10, 10 + between), 1]
    file = write(tmp_path / "n.csv", "id,y\n" + "".join(f"{each},0\n" for each in ids))
    with pytest.raises(InputError, match=rf"n\.csv, line {len(ids) + 1:,}: .*node ID .*earlier row"):
        read(small_run, edges, **{option: file})


@pytest.mark.parametrize("bad", [[1, 4], list(range(6))])
def test_dangling_edges_are_an_error_or_dropped_with_their_features(small_run, tmp_path, bad):
    nodes = write(tmp_path / "n.csv", "0\n1\n2\n3\n4\n")
    edges = write(tmp_path / "e.csv", "".join(f"{n % 5},{99 if n in bad else 2},{n},{n}\n" for n in range(6)))
    with pytest.raises(InputError, match=rf"e\.csv, line {bad[0] + 1}: destination node ID is 99, .*--drop-dangling"):
        read(small_run, edges, nodes=nodes)
    graph, kept = (
        read(small_run, edges, nodes=nodes, edge_features="w=2..3", drop_dangling=True),
        [n for n in range(6) if n not in bad],
    )
    assert pairs_of(graph) == [(n % 5, 2) for n in kept] and graph.edges[0].original_ids.tolist() == kept
    assert features_of(graph.edges[0])["w"].tolist() == [[n, n] for n in kept]
    assert graph.notes == (f"Dropped {len(bad)} of 6 edges, for an unknown endpoint.",)


DESCRIPTION = """
name = "shop"
[nodes.user]
file = "users.csv"
features = ["age"]
masks = { train_mask = "train.txt" }
[nodes.item]
tables = [{ file = "kinds.csv", features = { label = "kind" }, delimiter = ";" }]
[edges."user:buys:item"]
file = ["buys.csv"]
src = "buyer"
dst = 0
time = "day"
held_out_after = { test = 2024-06-30 }
[edges."user:*:user"]
file = "ties*.csv"
relation = "how"
"""


@pytest.fixture
def shop(tmp_path):
    write(tmp_path / "users.csv", "id,age\nbo,30\nal,41\n")
    write(tmp_path / "train.txt", "al\n")
    write(tmp_path / "kinds.csv", "id;kind\n8;toy, small\n")
    write(tmp_path / "buys.csv", "thing,buyer,day\n8,al,2024-01-01\n5,bo,2024-07-01\n")
    write(tmp_path / "ties.csv", "a,b,how\nal,bo,rdf:likes\nbo,al,../fears\n")
    return tmp_path / "shop.toml"


def test_a_description_covers_several_types(small_run, shop):
    graph = read(small_run, write(shop, DESCRIPTION))
    assert graph.name == "shop"
    assert [(each.name, ids_of(each)) for each in graph.nodes] == [("user", ["bo", "al"]), ("item", [5, 8])]
    assert [{name: values.tolist() for name, values in features_of(each).items()} for each in graph.nodes] == [
        {"age": [30, 41], "train_mask": [False, True]},
        {"label": [-1, 0], "has_label": [False, True]},
    ]
    assert [(each.name, pairs_of(graph, each)) for each in (*graph.edges, *graph.held_out[0].edges)] == [
        ("user:buys:item", [("al", 8)]),
        ("user:../fears:user", [("bo", "al")]),
        ("user:rdf:likes:user", [("al", "bo")]),
        ("user:buys:item", [("bo", 5)]),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("features = [", "featurs = [", "nodes > user: There is no key 'featurs'. Choose from 'features'"),
        ("dst = 0", "dst = 0.5", "dst is 0.5. Give a name or a position"),
        ("user:buys:item", "user:buys:itme", "There is no node type 'itme'"),
        ("user:buys:item", "buys", "source:relation:destination"),
        ('file = ["buys.csv"]', "", "as its file"),
        ("users.csv", "people.csv", r"people\.csv does not exist"),
        ("2024-06-30", "17", "holds dates"),
        ("train_mask", "age", "the feature 'age' twice"),
        ("[nodes.item]", "[nodes.item", "not valid TOML"),
    ],
)
def test_a_description_is_validated(shop, old, new, message):
    with pytest.raises(InputError, match=message):
        describe(write(shop, DESCRIPTION.replace(old, new)), InputOptions())


def test_a_description_may_be_json_and_takes_no_schema_options(small_run, tmp_path, edges):
    file = write(tmp_path / "graph.json", json.dumps({"edges": {"a:to:a": {"file": "edges.csv"}}}))
    assert pairs_of(read(small_run, file)) == [(0, 1), (1, 3), (3, 4)]
    with pytest.raises(InputError, match="--src-column does not apply"):
        read(small_run, file, src_column=0)


def test_labels_with_nulls_and_a_mask_in_shuffled_spark_files(small_run, tmp_path):
    random, labels = np.random.default_rng(5), [None if n % 12 == 0 else n % 7 for n in range(120)]
    for number, ids in enumerate(np.split(random.permutation(120), 12)):
        write(tmp_path / "nodes" / f"part-{number}.parquet", {"id": ids, "label": [labels[n] for n in ids]})
    for number, ids in enumerate(np.split(random.permutation(120), 3)):
        write(tmp_path / "mask" / f"part-{number}.parquet", {"train": (ids % 3 == 0).astype(np.int8), "id": ids})
    edges = write(tmp_path / "e.csv", "0,119\n")
    options = {"nodes": tmp_path / "nodes", "node_features": "label", "labels": tmp_path / "mask"}
    with pytest.raises(InputError, match=r"part-\d+\.parquet, row \d+: .* has no value"):
        features_of(read(small_run, edges, **options).nodes[0])
    (nodes,) = read(small_run, edges, fill_missing=-1, **options).nodes
    found, ids = features_of(nodes), ids_of(nodes)
    assert found["label"].tolist() == [-1 if labels[n] is None else labels[n] for n in ids]
    assert found["train"].tolist() == [n % 3 == 0 for n in ids]


def test_repeated_flags_add_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "e.csv", "src,dst,a,b,c\n1,2,3,4,5\n")
    write(tmp_path / "m.csv", "id,y\n1,7\n")
    write(tmp_path / "n.csv", "id,y\n2,8\n")
    flags = "--parts 1 --method random --edge-features a,b --edge-features c --labels m.csv --labels n.csv"
    assert main(["partition", "e.csv", "out", *flags.split()]) == 0
    graph = halocut.open("out")
    assert graph.edge_features == {"_N:_E:_N": ["a", "b", "c"]}
    assert graph.nodes.feature("y").tolist() == [7, 8]
