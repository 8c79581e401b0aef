"""Which column is what: found where the file tells, and asked for where it does not."""

import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import halocut
from halocut.storage.errors import InputError

from .ingesting import features_of, ids_of, pairs_of, read, write

EDGES = [(5, 6), (6, 7), (7, 5), (9, 5), (9, 6), (9, 7), (1, 7), (1, 9), (5, 9)]


def rows(pattern):
    return "".join(pattern.format(s=s, d=d, n=n) + "\n" for n, (s, d) in enumerate(EDGES))


@pytest.mark.parametrize(
    ("head", "pattern"),
    [
        ("edge_id,u,v", "{n},{s},{d}"),
        ("timestamp,user,item", "160000000{n},{s},{d}"),
        ("date,sender,receiver", "2020-01-1{n},{s},{d}"),
        ("weight,a,b", "0.{n},{s},{d}"),
        ("hash,block,from_address,to_address", "h{n},3,{s},{d}"),
        (":START_ID(Person),since:int,:END_ID(City)", "{s},200{n},{d}"),
        ("a,b,start_time,end_time", "{s},{d},1{n},2{n}"),
        ("userId,movieId,rating,timestamp", "{s},{d},4.5,{n}"),
        ("# dst,src", "{d},{s}"),
        ("% a title\n%weight target source", "1 {d} {s}"),
        ("weight;a;b", "0,{n};{s};{d}"),
        ("# no names", "{s} {d} {n} 1"),
    ],
)
def test_endpoints_are_found_wherever_they_stand(small_run, tmp_path, head, pattern):
    assert pairs_of(read(small_run, write(tmp_path / "e.csv", f"{head}\n{rows(pattern)}"))) == EDGES


@pytest.mark.parametrize(
    ("head", "pattern", "first"),
    [
        ("", "{n},{s},{d}", 1),
        ('"from" "to"', '"{n}" {s} {d}', 1),
        ("index,a,b", "1{n},{s},{d}", 1),
        ("score,a,b", "0.{n},{s},{d}", 1),
        ("batch,gene1,gene2", "3,{s},{d}", 1),
        ("", "0,5;{s};{d}", 1),
        ("user,item,start,end", "{s},{d},1{n},2{n}", 0),
        ("src_ip,dst_ip,src_port,dst_port", "{s},{d},80,90", 0),
        ("", "{s} {d} 1 0 1 0 1 1", 0),
    ],
)
def test_doubtful_endpoints_are_asked_for(small_run, tmp_path, head, pattern, first):
    file = write(tmp_path / "e.csv", f"{head}\n{rows(pattern)}")
    with pytest.raises(InputError, match="--src-column and --dst-column"):
        read(small_run, file)
    assert pairs_of(read(small_run, file, src_column=first, dst_column=first + 1)) == EDGES


def test_a_weighted_ring_is_no_table_with_row_numbers(small_run, tmp_path):
    file = write(tmp_path / "e.csv", "".join(f"{n} {(n + 1) % 12} {n % 9}\n" for n in range(12)))
    assert pairs_of(read(small_run, file)) == [(n, (n + 1) % 12) for n in range(12)]


@pytest.mark.parametrize("shape", [(3, 10), (5, 5)])
def test_a_matrix_is_no_edge_list(small_run, tmp_path, shape):
    with pytest.raises(InputError, match="unclear which are the endpoints"):
        read(small_run, write(tmp_path / "e.npy", np.ones(shape, int)))


@pytest.mark.parametrize(
    "content",
    [
        "a p b .\nb p c .\nc q a .\n",
        "a\tp\tb\t2014-01-01\nb\tp\tc\t2014-01-02\nc\tq\ta\t2014-01-03\n",
        {"h": ["a", "b", "c"], "r": ["p", "p", "q"], "t": ["b", "c", "a"]},
    ],
    ids=["n-triples", "with times", "parquet"],
)
def test_triples_in_other_forms(small_run, tmp_path, content):
    graph = read(small_run, write(tmp_path / "e", content))
    found = {edges.name: pairs_of(graph, edges) for edges in graph.edges}
    assert found == {"_N:p:_N": [("a", "b"), ("b", "c")], "_N:q:_N": [("c", "a")]}


@pytest.mark.parametrize("first", ["9 9", "Links 2024"])
def test_a_first_line_that_may_be_counts_or_a_title(small_run, tmp_path, first):
    file = write(tmp_path / "e.txt", f"{first}\n{rows('{s} {d}')}")
    with pytest.raises(InputError, match="--header no"):
        read(small_run, file)
    assert pairs_of(read(small_run, file, header="yes")) == EDGES
    assert read(small_run, file, header="no").num_edges == len(EDGES) + 1


@pytest.mark.parametrize("line", ["id,id", "SRC,DST", "Total,9", "---,---", "1,2 # new"])
def test_a_line_that_is_no_edge_among_numbers(small_run, tmp_path, line):
    with pytest.raises(InputError, match=r"e\.csv, line 11: .* among numbers"):
        read(small_run, write(tmp_path / "e.csv", f"src,dst\n{rows('{s},{d}')}{line}\n"))


@pytest.mark.parametrize(
    "content",
    ['{"src": 1, "dst": 2}\n{"src": 2, "dst": 3}\n', "(1, 2)\n(2, 3)\n", "[[1, 2],\n[2, 3]]\n", "digraph G {\n1 2\n"],
)
def test_other_formats_are_not_read_as_tables(small_run, tmp_path, content):
    with pytest.raises(InputError, match=r"line 1 is .* no row of a table"):
        read(small_run, write(tmp_path / "e.txt", content))


def test_commas_within_numbers_are_no_delimiter(small_run, tmp_path):
    graph = read(small_run, write(tmp_path / "e.tsv", "1,001\t2,002\n2,002\t3,003\n"))
    assert pairs_of(graph) == [("1,001", "2,002"), ("2,002", "3,003")]


def test_a_null_of_a_database_is_no_node(small_run, tmp_path):
    with pytest.raises(InputError, match=r"line 3: destination node ID is \\N"):
        read(small_run, write(tmp_path / "e.csv", "src,dst\nann,bob\nbob,\\N\n"))


def test_decimal_keys_are_integers(small_run, tmp_path):
    file = write(tmp_path / "e.parquet", {"src": [Decimal(2**62 + 1)], "dst": [Decimal(7)]})
    assert pairs_of(read(small_run, file)) == [(2**62 + 1, 7)]
    with pytest.raises(InputError, match=r"row 1: source node ID .* does not fit int64"):
        read(small_run, write(tmp_path / "f.parquet", {"src": [Decimal(2**70)], "dst": [Decimal(7)]}))


def test_no_file_is_read_twice(small_run, tmp_path):
    write(tmp_path / "g" / "train.txt", "1 2\n2 3\n")
    test = write(tmp_path / "g" / "test.txt", "3 1\n")
    with pytest.raises(InputError, match=r"test\.txt is held out, but is also among the graph's files"):
        read(small_run, tmp_path / "g", held_out={"test": test})
    write(tmp_path / "g" / "test.txt.gz", gzip.compress(test.read_bytes()))
    with pytest.raises(InputError, match="beside its unpacked copy"):
        read(small_run, tmp_path / "g")


def test_an_output_inside_the_input_folder_is_not_read(tmp_path):
    write(tmp_path / "e.csv", "1,2\n2,3\n")
    for _ in range(2):
        assert halocut.partition(tmp_path, tmp_path / "out", parts=2, method="random").num_edges == 2


@pytest.fixture
def edges(tmp_path):
    return write(tmp_path / "edges.csv", "5,6\n6,7\n")


def as_parquet(frame, path):
    frame.to_parquet(path)
    return path


NAMED = pd.DataFrame({"x": [1, 2], "y": [0, 1]}, pd.Index([7, 5], name="paper"))
TABLES = {
    "label first": lambda path: write(path, "y,paper\n0,7\n1,5\n"),
    "index in text": lambda path: write(path, ",y\n7,0\n5,1\n"),
    "index before floats": lambda path: write(path, ",x,y\n7,0.5,0\n5,0.5,1\n"),
    "index before the ID": lambda path: write(path, ",paper_id,y\n0,7,0\n1,5,1\n"),
    "named index": lambda path: NAMED,
    "named index in Parquet": lambda path: as_parquet(NAMED, path),
    "series": lambda path: pd.Series([0, 1], [7, 5], name="y"),
}


@pytest.mark.parametrize("form", TABLES)
def test_the_ids_of_a_table_are_found(small_run, tmp_path, edges, form):
    (nodes,) = read(small_run, edges, labels=TABLES[form](tmp_path / "table")).nodes
    assert (ids_of(nodes), features_of(nodes)["y"].tolist()) == ([5, 6, 7], [1, -1, 0])


def test_doubtful_ids_are_asked_for(small_run, tmp_path, edges):
    nameless = NAMED.rename_axis(None)
    texts = (",paper,y\n0,7,0\n1,5,1\n", "year,paper_id\n2001,7\n2002,5\n")
    files = [write(tmp_path / f"{n}.csv", text) for n, text in enumerate(texts)]
    for table in (nameless, as_parquet(nameless, tmp_path / "t.parquet"), *files):
        with pytest.raises(InputError, match="--node-id"):
            read(small_run, edges, labels=table)


def test_masks_are_ids_in_any_container(small_run, tmp_path, edges):
    files = [write(tmp_path / f"{n}.csv", text) for n, text in enumerate(["id,\n7,\n5,\n", "7\n5\n"])]
    for ids in ([7, 5], np.array([7, 5], np.uint8), pd.Series([7, 5]), *files):
        assert features_of(read(small_run, edges, mask={"m": ids}).nodes[0])["m"].tolist() == [True, False, True]
    words = write(tmp_path / "words.csv", "src,dst\nann,bob\n")
    (nodes,) = read(small_run, words, mask={"m": write(tmp_path / "m.csv", "id,\nbob,\n")}).nodes
    assert (ids_of(nodes), features_of(nodes)["m"].tolist()) == (["ann", "bob"], [False, True])


def test_flags_are_not_read_as_a_list_of_ids(small_run, tmp_path, edges):
    for flags in (write(tmp_path / "m.txt", "1\n0\n1\n"), write(tmp_path / "m.npy", np.array([1, 0, 1], np.int8))):
        with pytest.raises(InputError, match="List the IDs"):
            read(small_run, edges, mask={"m": flags})
