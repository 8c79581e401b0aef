import gzip

import fsspec
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import halocut
from halocut.storage.errors import InputError
from halocut.storage.inputs.options import InputOptions
from halocut.storage.inputs.sources import describe

from .ingesting import features_of, ids_of, pairs_of, read, write

NUMBERS = [(10, 20), (20, 35), (35, 10), (7, 20), (10, 7)]
WORDS = [("ann", "bob"), ("bob", "cy"), ("cy", "ann"), ("dée", "bob"), ("ann", "dée")]


def text(pattern, edges):
    return "".join(pattern.format(*edge) for edge in edges)


FORMS = {
    "commas": ("", "{},{}\n"),
    "tabs": ("", "{}\t{}\n"),
    "spaces": ("", "{} {}\n"),
    "aligned": ("", " {:>5} \t {:<5}\n"),
    "spaces after commas": ("src, dst\n", "{}, {}\n"),
    "semicolons": ("Source;Target\r\n", "{};{}\r\n"),
    "bars": ("from|to\n", "{}|{}\n"),
    "quotes": ('"src","dst"\n', '"{}","{}"\n'),
    "padded quotes": ("", '"{}" , "{}"\n'),
    "quotes and spaces": ("", '"{}"  "{}"\n'),
    "byte order mark": ("\ufeffSRC,DST\n", "{},{}\n"),
    "old line ends": ("src,dst\r", "{},{}\r"),
    "blank rows": ("\n\nsrc,dst\n\n", "{},{}\n  \n,\n"),
    "comments": ('# a "graph\n% Nodes: 4\n# FromNodeId\tToNodeId\n', "{}\t{}\n# and so on\n"),
    "title": ("Exported links\n\nsource,target\n", "{},{}\n"),
    "title of two words": ("Exported links\nsource target\n", "{} {}\n"),
    "title in a cell": ("Links,\n,\nsource,target\n", "{},{}\n"),
    "separator line": ("sep=;\nsource;target\n", "{};{}\n"),
    "columns swapped": ("dst,src\n", "{1},{0}\n"),
    "index column": (",src,dst\n", "9,{},{}\n"),
    "trailing delimiter": ("", "{},{},\n"),
    "empty column": ("src,,dst\n", "{},,{}\n"),
    "empty first column": ("", ",{},{}\n"),
    "third column": ("", "{},{},0.5\n"),
    "networkx": ("", "{} {} {{}}\n"),
    "repeated header": ("", "src,dst\n{},{}\n"),
}


@pytest.mark.parametrize("edges", [NUMBERS, WORDS], ids=["numbers", "words"])
@pytest.mark.parametrize("form", FORMS)
def test_ordinary_variations_give_the_same_edges(small_run, tmp_path, form, edges):
    head, pattern = FORMS[form]
    graph = read(small_run, write(tmp_path / "e.txt", head + text(pattern, edges)))
    assert pairs_of(graph) == edges
    assert ids_of(graph.nodes[0]) == sorted({end for edge in edges for end in edge})


@pytest.mark.parametrize("codec", ["gzip", "zstd", "bz2"])
def test_compressed_text(small_run, tmp_path, codec):
    with pa.output_stream(tmp_path / "e.data", compression=codec) as file:
        file.write(("src,dst\n" + text("{},{}\n", WORDS * 3000)).encode())
    assert pairs_of(read(small_run, tmp_path / "e.data")) == WORDS * 3000


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_must_be_named(small_run, tmp_path, encoding):
    file = write(tmp_path / "e.csv", ("src,dst\n" + text("{},{}\n", WORDS)).encode(encoding))
    assert pairs_of(read(small_run, file, encoding=encoding)) == WORDS
    with pytest.raises(InputError, match="--encoding"):
        read(small_run, file)


def test_folders_globs_lists_and_urls(small_run, tmp_path):
    edges = [(n, n + 1) for n in range(12)]
    files = [write(tmp_path / "e" / f"part-{n}.csv", f"src,dst\n{n},{n + 1}\n") for n in range(11)]
    files.append(write(tmp_path / "e" / "part-11.csv.gz", gzip.compress(b"DST,SRC\n12,11\n")))
    write(tmp_path / "e" / "part-12.csv", "")
    write(tmp_path / "e" / "_SUCCESS", "")
    memory = fsspec.filesystem("memory")
    memory.put(str(tmp_path / "e"), f"/{tmp_path.name}", recursive=True)
    for source in (
        tmp_path / "e",
        tmp_path / "e" / "part-*",
        files,
        f"memory://{tmp_path.name}",
        f"memory://{tmp_path.name}/p*",
    ):
        assert pairs_of(read(small_run, source)) == edges
    memory.rm(f"/{tmp_path.name}", recursive=True)
    write(tmp_path / "e" / "nodes.csv", "id,age\n1,30\n")
    with pytest.raises(InputError, match="has other columns than"):
        read(small_run, tmp_path / "e")


def test_arrays_and_parquet(small_run, tmp_path):
    array = np.array(NUMBERS)
    for name, content in [
        ("a.npy", array),
        ("b.npy", array.T),
        ("c.parquet", {"to": array[:, 1], "from": array[:, 0]}),
    ]:
        assert pairs_of(read(small_run, write(tmp_path / name, content))) == NUMBERS
    assert pairs_of(read(small_run, write(tmp_path / "d.npy", np.array(WORDS)))) == WORDS
    square = write(tmp_path / "square.npy", np.array([[10, 20], [21, 35]]))
    assert pairs_of(read(small_run, square, edges_along="columns")) == [(10, 21), (20, 35)]
    with pytest.raises(InputError, match="--edges-along"):
        read(small_run, square)


@pytest.mark.parametrize(
    ("content", "option", "answers"),
    [
        ("gene1,gene2\nTP53,BRCA1\n", "header", {"yes": 1, "no": 2}),
        ("0,1\n5001,7002\n", "header", {"yes": 1, "no": 2}),
        ("ann,bob\ncy,dee\n", "header", {"yes": 1, "no": 2}),
        ("source,target\ntarget,aim\n", "header", {"yes": 1, "no": 2}),
        ("src,dst\n#tag,ann\nann,bob\n", "comments", {"#": 1, "none": 2}),
        ("src,dst\n" + "ann,bob\n" * 9000 + "#tag,ann\n", "comments", {"#": 9000, "none": 9001}),
    ],
    ids=range(6),
)
def test_what_cannot_be_told_names_the_option_that_settles_it(small_run, tmp_path, content, option, answers):
    file = write(tmp_path / "e.csv", content)
    with pytest.raises(InputError, match=rf"e\.csv, line [\d,]+: .*--{option}"):
        read(small_run, file)
    assert {answer: read(small_run, file, **{option: answer}).num_edges for answer in answers} == answers


@pytest.mark.parametrize(
    "content",
    [
        "u1,i7\nu2,i9\n",
        "user1,user2\nuser2,user4\n",
        "/m/a,/m/b\n/m/c,/m/d\n",
        "x,7\n1,2\n",
        "david,madrid,3\nann,rome,4\n",
        "a,b,1\nc,d,2\n",
    ],
)
def test_an_edge_is_not_read_as_a_header(small_run, tmp_path, content):
    assert read(small_run, write(tmp_path / "e.csv", content)).num_edges == 2


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["5", str(2**40), str(2**62 + 1), "-3"], [-3, 5, 2**40, 2**62 + 1]),
        (["5", str(2**63 + 1), str(2**64 - 1)], [5, 2**63 + 1, 2**64 - 1]),
        (["-1", str(2**63 + 1)], ["-1", str(2**63 + 1)]),
        (["7", "007", "u9"], ["007", "7", "u9"]),
        *(
            ([odd, "7", "10"], sorted([odd, "7", "10"]))
            for odd in ["007", "0x10", "+7", "-0", "-07", "00", "7.0", "1e3", str(2**64)]
        ),
    ],
)
@pytest.mark.parametrize("apart", [1, 30_000], ids=["together", "in different tasks"])
def test_ids_are_integers_only_if_all_are_written_so(small_run, tmp_path, written, expected, apart):
    lines = "".join(f"{each},{each}\n" * (apart if number == 1 else 1) for number, each in enumerate(written))
    graph = read(small_run, write(tmp_path / "e.csv", "src,dst\n" + lines))
    assert ids_of(graph.nodes[0]) == expected
    assert [str(source) for source, _ in dict.fromkeys(pairs_of(graph))] == written


def test_names_that_are_made_like_the_ids_below_are_asked_about(small_run, tmp_path):
    with pytest.raises(InputError, match="--header yes or --header no"):
        read(small_run, write(tmp_path / "e.csv", "node1,node2\nnode7,node9\nnode8,node7\n"))


def test_a_row_that_looks_like_a_header_of_numbers_is_kept(small_run, tmp_path):
    file = write(tmp_path / "e.csv", "0,1\n2,3\n# a remark\n0,1\n")
    assert pairs_of(read(small_run, file, header="yes")) == [(2, 3), (0, 1)]


KEYS = [
    st.integers(-(2**63), 2**63 - 1),
    st.integers(0, 2**64 - 1),
    st.text(min_size=1, max_size=40),
    st.text("a\0", min_size=1, max_size=20),
]


@settings(max_examples=25)
@given(data=st.data(), kind=st.sampled_from(range(len(KEYS))))
def test_any_keys_are_numbered_in_ascending_order(small_run, data, kind):
    keys = data.draw(st.lists(KEYS[kind], min_size=1, max_size=60))
    column = pa.array(keys, [pa.int64(), pa.uint64(), pa.string(), pa.string()][kind])
    graph = read(small_run, pa.table({"src": column, "dst": column[::-1]}))
    assert ids_of(graph.nodes[0]) == sorted(set(keys))
    assert pairs_of(graph) == list(zip(keys, keys[::-1], strict=True))


@pytest.mark.parametrize(
    "form", [lambda n: int(n) * 2**45 - 2**58, lambda n: f"{n}-" * (1 + n % 4)], ids=["integers", "text"]
)
def test_ids_far_beyond_the_budget(small_run, tmp_path, form):
    edges = [(form(a), form(b)) for a, b in np.random.default_rng(5).integers(0, 9000, (8000, 2))]
    graph = read(small_run, write(tmp_path / "e.csv", "src,dst\n" + text("{},{}\n", edges)))
    assert ids_of(graph.nodes[0]) == sorted({end for edge in edges for end in edge})
    assert pairs_of(graph) == edges


def test_a_stray_word_among_integer_ids_is_told(small_run, tmp_path):
    graph = read(small_run, write(tmp_path / "e.csv", "1,2\n" * 20_000 + "other,3\n"))
    assert graph.notes == ("The IDs of '_N' are kept as text, because 'other' is not an integer in plain form.",)


def test_a_bipartite_file_has_two_id_spaces(small_run, tmp_path):
    graph = read(small_run, write(tmp_path / "e.csv", "1,1\n2,b\n1,b\n"), src_type="user", dst_type="item")
    assert [(each.name, ids_of(each)) for each in graph.nodes] == [("user", [1, 2]), ("item", ["1", "b"])]
    assert (graph.edges[0].name, pairs_of(graph)) == ("user:_E:item", [(1, "1"), (2, "b"), (1, "b")])


def triples(count):
    numbers = np.random.default_rng(6).integers(0, [90, 12, 90], (count, 3)).tolist()
    return [(f"/m/{head}", f"/r/{min(relation, 6) * 5}", f"/m/{tail}") for head, relation, tail in numbers]


def test_triples_become_edge_types_ordered_by_name(small_run, tmp_path):
    rows = triples(6000)
    file = write(
        tmp_path / "e.csv", "head,relation,tail,w\n" + "".join(f"{h},{r},{t},{n}\n" for n, (h, r, t) in enumerate(rows))
    )
    graph, names = read(small_run, file, edge_features="w"), sorted({row[1] for row in rows})
    assert [each.name for each in graph.edges] == [f"_N:{name}:_N" for name in names]
    for name, edges in zip(names, graph.edges, strict=True):
        assert pairs_of(graph, edges) == [(h, t) for h, r, t in rows if r == name]
        assert features_of(edges)["w"].tolist() == [n for n, row in enumerate(rows) if row[1] == name]


def test_a_relation_may_be_one_feature(small_run, tmp_path):
    rows = triples(300)
    graph = read(small_run, write(tmp_path / "e.txt", text("{}\t{}\t{}\n", rows)), relation_feature="kind")
    (feature,) = graph.edges[0].features
    assert [(h, feature.categories[r], t) for (h, t), r in zip(pairs_of(graph), feature.rows, strict=True)] == rows


def test_a_third_column_that_was_not_asked_for_is_left_and_told(small_run, tmp_path):
    rows = triples(300)
    file = write(tmp_path / "e.txt", text("{0} {2} {1}\n", rows))
    assert pairs_of(read(small_run, file)) == [(h, t) for h, _, t in rows]
    assert "not read: column 2" in describe(file, InputOptions()).summary
    numbers = write(
        tmp_path / "n.txt",
        text("{} {} {}\n", [[end[3:] for end in row] for row in triples(300)])
        .replace(" 30 ", " 1 ")
        .replace(" 25 ", " 2 "),
    )
    with pytest.raises(InputError, match="--src-column and --dst-column"):
        read(small_run, numbers)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("src,dst\n1,2\n3,\n", {}, "line 3: destination node ID has no value"),
        ("src,dst\n" + "1,2\n" * 20 + "NA,3\n", {}, "line 22: source node ID is 'NA'"),
        ("1,2\n3\n4,5\n6,7\n", {}, "line 2: '3' does not have the 2 columns"),
        ("1,2\n3,4,5\n4,5,6\n", {}, "line 1: '1,2' does not have the 3 columns"),
        ('src,dst\na,"b\nc,d\ne,f"\n', {}, "line 2: .*several lines"),
        ("1,2\n#N/A,3\n4,5\n", {}, "line 2: source node ID is '#N/A'"),
        ("1,2.0\n2,3.0\n", {}, r"IDs like 2\.0 in column 1, which do not match the integers"),
        ("1\n2\n", {}, "too few columns"),
        ("src,dst\n1,2\n", {"src_column": "sorce"}, "no column 'sorce'"),
        ("1,2\n", {"edge_features": "5"}, "no column 5"),
        ("a,a,w\n1,2,3\n", {"src_column": "a"}, "by its position"),
        ("1,2,300\n", {"edge_features": "w=2:uint8"}, "line 1: feature 'w' is 300, which does not fit uint8"),
        ("1,2\n", {"node_features": "x"}, "--node-features does not apply without --nodes"),
        ("1,2\n", {"src_type": "a:b", "dst_type": "c"}, "has a colon"),
        ("1," + "2" * (5 << 20), {}, "more than 4 MiB"),
        ("src,rel,dst\n" + "".join(f"1,r{n},2\n" for n in range(20_001)), {}, "more than 20,000 distinct values"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_input_is_named(small_run, tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        read(small_run, write(tmp_path / "e.csv", content), **options)


def test_null_and_float_ids_are_refused(small_run, tmp_path):
    with pytest.raises(InputError, match=r"e\.parquet, row 2: source node ID has no value"):
        read(small_run, write(tmp_path / "e.parquet", {"src": [1, None], "dst": [1, 2]}))
    with pytest.raises(InputError, match="holds double values"):
        read(small_run, write(tmp_path / "e.parquet", {"src": [1.0], "dst": [1]}))


@pytest.mark.parametrize("content", ["", "src,dst\n", "# nothing\n"])
def test_an_empty_file_is_an_empty_graph(small_run, tmp_path, content):
    graph = read(small_run, write(tmp_path / "e.csv", content))
    assert (graph.num_nodes, graph.num_edges, len(graph.edges)) == (0, 0, 1)


def test_held_out_files_share_the_numbering_and_the_relations(small_run, tmp_path):
    train = write(tmp_path / "train.txt", "a\tlikes\tb\nb\tlikes\ta\nb\tknows\tc\n")
    test = write(tmp_path / "test.txt", "z\thates\ty\n")
    graph = read(small_run, train, held_out=[f"test={test}"])
    assert ids_of(graph.nodes[0]) == list("abcyz")
    assert {each.name: each.count for each in graph.edges} == {"_N:hates:_N": 0, "_N:knows:_N": 1, "_N:likes:_N": 2}
    assert [pairs_of(graph, each) for each in graph.held_out[0].edges] == [[("z", "y")], [], []]


def test_held_out_files_keep_their_features_under_the_graphs_codes(tmp_path):
    train = write(tmp_path / "train.csv", "src,dst,stars,mood\n1,2,4,glad\n2,3,1,sad\n")
    test = write(tmp_path / "test.csv", "Mood,dst,src,stars\nsad,1,3,2\n")
    pairs = write(tmp_path / "pairs.csv", "src,dst\n1,3\n")
    options = {"edge_features": "stars,mood", "held_out": {"test": test, "pairs": pairs}, "progress": False}
    graph = halocut.partition(train, tmp_path / "out", 2, method="range", **options)
    features = graph.edges.held_out("test").features
    assert features["stars"].tolist() == [2] and graph.edges.categories("mood")[features["mood"][0]] == "sad"
    assert not graph.edges.held_out("pairs").features and halocut.verify(graph, train, **options)


@pytest.mark.parametrize("form", [lambda n: 2**60 + n, lambda n: n / 2, lambda n: f"2024-01-{n + 1:02}"])
def test_edges_after_a_cut_off_are_held_out(small_run, tmp_path, form):
    file = write(tmp_path / "e.csv", "src,dst,t\n" + "".join(f"{n},0,{form(n)}\n" for n in (5, 0, 3, 1, 4, 2)))
    graph = read(small_run, file, time_column="t", held_out_after=[f"test={form(3)}", f"valid={form(1)}"])
    sets = [graph.edges[0], *(split.edges[0] for split in graph.held_out)]
    assert [split.name for split in graph.held_out] == ["valid", "test"]
    assert [[source for source, _ in pairs_of(graph, each)] for each in sets] == [[0, 1], [3, 2], [5, 4]]
    assert [each.original_ids.tolist() for each in sets] == [[1, 3], [2, 5], [0, 4]]
