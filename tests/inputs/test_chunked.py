import gzip
import json
import pickle
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from halocut.storage.errors import InputError
from halocut.storage.inputs.options import InputOptions
from halocut.storage.inputs.sources import describe

from .ingesting import chunked, features_of, ids_of, leaf, pairs_of, read, write

EDGES = [(n % 7, (3 * n + 1) % 7) for n in range(10)]


def text(pattern, edges=EDGES):
    return "".join(pattern.format(*edge) for edge in edges)


def with_feature(folder, nodes, *paths):
    return chunked(folder, nodes, 0, leaf(write(folder / "none.csv", "")), {"x": leaf(*paths)})


@pytest.mark.parametrize(
    ("content", "delimiter"),
    [
        (text("{},{}\n"), ","),
        (text("{}\t{}\n"), "\t"),
        (text("{} {}\n"), " "),
        (text("  {}   {} \n"), " "),
        (text("{};{}\n"), None),
        (text("{},{}\r\n"), ","),
        (text("{},{}\r"), ","),
        (text('"{}","{}"\n'), ","),
        ("src,dst\n" + text("{},{}\n"), ","),
        ("\ufeff" + text("{},{}\n\n").strip(), ","),
        ("# made by hand\n" + text("{},{}\n% more\n"), ","),
        (text("{:.18e} {:.18e}\n"), " "),
        (gzip.compress(text("{},{}\n").encode()), ","),
    ],
)
def test_every_form_of_csv_gives_the_same_edges(small_run, tmp_path, content, delimiter):
    edges = leaf(write(tmp_path / "e.csv", content), delimiter=delimiter)
    assert pairs_of(read(small_run, chunked(tmp_path, 7, 10, edges))) == EDGES


@pytest.mark.parametrize("dtype", ["u1", ">i4", "<i8", "u8", "f8"])
@pytest.mark.parametrize("arrange", [np.ascontiguousarray, np.asfortranarray, lambda a: a.T.copy(), np.transpose])
def test_npy_edges_in_any_layout(small_run, tmp_path, dtype, arrange):
    edges = leaf(write(tmp_path / "e.npy", arrange(np.array(EDGES, dtype))))
    graph = read(small_run, chunked(tmp_path, 7, 10, edges))
    assert pairs_of(graph) == EDGES
    assert graph.edges[0].destinations[3:6].tolist() == [d for _, d in EDGES[3:6]]


@pytest.mark.parametrize("dtype", ["f2", ">f4", "?", "i1", ">i8", "c8"])
@pytest.mark.parametrize("shape", [(9,), (9, 1), (9, 0), (9, 4), (9, 2, 3), (0, 5)])
@pytest.mark.parametrize("order", "CF")
def test_npy_features_keep_dtype_shape_and_bits(small_run, tmp_path, dtype, shape, order):
    raw = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 256, np.prod(shape) * np.dtype(dtype).itemsize)
    values = raw.astype("u1").view(dtype).reshape(shape)
    files = [
        write(tmp_path / f"{n}.npy", np.array(part, order=order)) for n, part in enumerate(np.split(values, [0, 4]))
    ]
    rows = read(small_run, with_feature(tmp_path, len(values), *files)).nodes[0].features[0].rows
    native = values.astype(values.dtype.newbyteorder("="))
    assert (rows.dtype, rows.shape) == (native.dtype, shape)
    assert np.asarray(rows).tobytes() == native.tobytes()
    assert rows[2:7].tobytes() == native[2:7].tobytes()


def test_boundaries_need_not_agree_and_counts_may_be_per_chunk(small_run, tmp_path):
    edges = np.random.default_rng(1).integers(0, 100, (100, 2))
    files = [write(tmp_path / f"e{n}.csv", text("{},{}\n", part)) for n, part in enumerate(np.split(edges, [60, 60]))]
    weights = [write(tmp_path / f"w{n}.npy", part) for n, part in enumerate(np.split(np.arange(100), [10, 65]))]
    label = write(tmp_path / "label.parquet", {"label": np.arange(100)})
    counts = {"num_nodes_per_type": None, "num_nodes_per_chunk": [[50, 50]]}
    graph = read(
        small_run, chunked(tmp_path, 0, 100, leaf(*files), {"label": leaf(label)}, {"w": leaf(*weights)}, **counts)
    )
    assert pairs_of(graph) == list(map(tuple, edges.tolist()))
    assert (
        features_of(graph.nodes[0])["label"].tolist() == features_of(graph.edges[0])["w"].tolist() == list(range(100))
    )


def test_an_edge_type_may_be_an_empty_parquet_file(small_run, tmp_path):
    empty = write(tmp_path / "e.parquet", {"src": pa.array([], pa.int64()), "dst": pa.array([], pa.int64())})
    assert pairs_of(read(small_run, chunked(tmp_path, 3, 0, leaf(empty)))) == []


def test_large_text_is_read_in_slices(small_run, tmp_path):
    edges = np.random.default_rng(2).integers(0, 70_000, (40_000, 2))
    graph = read(
        small_run, chunked(tmp_path, 70_000, len(edges), leaf(write(tmp_path / "e.csv", text("{},{}\r\n", edges))))
    )
    assert len({window.piece.part for window in graph.edges[0].sources.windows}) > 4
    assert pairs_of(graph) == list(map(tuple, edges.tolist()))
    assert graph.edges[0].sources.locate(31_234).endswith("e.csv, line 31,235")


@pytest.mark.parametrize("form", [pa.list_, pa.large_list, lambda kind: pa.list_(kind, 16)])
@pytest.mark.parametrize("group_rows", [20, 2000])
def test_list_columns_are_read_in_bounded_pieces(small_run, tmp_path, form, group_rows):
    values = np.random.default_rng(3).random((2000, 16), np.float32)
    pq.write_table(pa.table({"v": pa.array(list(values), form(pa.float32()))}), tmp_path / "v.parquet", group_rows)
    rows = read(small_run, with_feature(tmp_path, 2000, tmp_path / "v.parquet")).nodes[0].features[0].rows
    assert rows.dtype == np.float32 and np.array_equal(rows, values)
    assert max(len(window.piece) for window in rows.windows) * rows.row_bytes <= small_run.budget.task_bytes // 4


def test_a_spark_folder_is_read_in_natural_order_without_its_side_files(small_run, tmp_path):
    for n in range(12):
        write(tmp_path / "x" / f"part-{n}.snappy.parquet", {"v": pa.array([[n] * 4], pa.list_(pa.float32()))})
        write(tmp_path / "x" / f".part-{n}.snappy.parquet.crc", b"crc\0")
    write(tmp_path / "x" / "_SUCCESS", "")
    graph = read(small_run, with_feature(tmp_path, 12, tmp_path / "x"))
    assert features_of(graph.nodes[0])["x"].tolist() == [[n] * 4 for n in range(12)]


def test_spark_vectors_may_be_dense_or_sparse(small_run, tmp_path):
    kind = pa.struct(
        {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    )
    vectors = [(0, 3, [0, 2], [1.0, 2.0]), (1, None, None, [3.0, 4.0, 5.0]), (0, 3, [], [])]
    file = write(tmp_path / "v.parquet", {"v": pa.array(vectors, kind)})
    found = features_of(read(small_run, with_feature(tmp_path, 3, file)).nodes[0])["x"]
    assert found.tolist() == [[1, 0, 2], [3, 4, 5], [0, 0, 0]]


@pytest.mark.parametrize(("shape", "expected"), [("(2, 2, 2)", (2, 2, 2)), ("[2,4]", (2, 4)), (None, (2, 4))])
def test_shape_metadata_is_applied(small_run, tmp_path, shape, expected):
    table = pa.table({str(n): [n, n + 4] for n in range(4)}, metadata=shape and {"shape": shape})
    found = features_of(read(small_run, with_feature(tmp_path, 2, write(tmp_path / "x.parquet", table))).nodes[0])["x"]
    assert found.tolist() == np.arange(8).reshape(expected).tolist()


def test_many_columns_in_one_large_row_group(small_run, tmp_path):
    values = np.random.default_rng(8).random((700, 18), np.float32)
    table = pa.table({str(n): values[:, n] for n in range(18)}, metadata={"shape": "(700, 2, 9)"})
    rows = read(small_run, with_feature(tmp_path, 700, write(tmp_path / "x.parquet", table))).nodes[0].features[0].rows
    assert rows.dtype == np.float32 and np.array_equal(rows[5:], values.reshape(700, 2, 9)[5:])


def test_a_csv_mask(small_run, tmp_path):
    graph = read(small_run, with_feature(tmp_path, 3, write(tmp_path / "x.csv", "true\nfalse\ntrue\n")))
    assert features_of(graph.nodes[0])["x"].tobytes() == b"\1\0\1"


def test_nothing_in_an_input_is_run(small_run, tmp_path):
    trap = tmp_path / "trap"
    table = pa.table({"x": [1]}, metadata={"shape": f"open({str(trap)!r}, 'w')"})
    with pytest.raises(InputError, match="'shape' metadata"):
        read(small_run, with_feature(tmp_path, 1, write(tmp_path / "x.parquet", table)))
    with pytest.raises(InputError, match=r"x\.npy holds object values"):
        read(small_run, with_feature(tmp_path, 1, write(tmp_path / "x.npy", np.array([{}]))))
    assert not trap.exists()


def test_csv_numbers_widen_whatever_slice_shows_the_need(small_run, tmp_path):
    values = [[n, -n] for n in range(20_000)] + [[2**40, 0.5]]
    file = write(tmp_path / "x.csv", text("{},{}\n", values))
    found = features_of(read(small_run, with_feature(tmp_path, len(values), file)).nodes[0])["x"]
    assert found.dtype == np.float64 and found.tolist() == values


@pytest.mark.parametrize("bad", [-1, 5, 2**32])
@pytest.mark.parametrize(("suffix", "place"), [("csv", "line 3"), ("npy", "row 3"), ("parquet", "row 3")])
def test_an_id_out_of_range_is_named(small_run, tmp_path, bad, suffix, place):
    edges = np.array([[0, 1], [1, 2], [3, bad]])
    content = {"csv": text("{},{}\n", edges), "npy": edges, "parquet": {"a": edges[:, 0], "b": edges[:, 1]}}[suffix]
    metadata = chunked(tmp_path, 5, 3, leaf(write(tmp_path / f"e.{suffix}", content)))
    with pytest.raises(InputError, match=rf"e\.{suffix}, {place}: destination node ID is {bad}, outside 0 to 4.*'n'"):
        pairs_of(read(small_run, metadata))
    graph = read(small_run, metadata, drop_dangling=True)
    assert pairs_of(graph) == [(0, 1), (1, 2)] and "1 of 3" in graph.notes[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1", "'1' does not have the 2 columns"),
        ("1,2,3", "does not have the 2 columns"),
        ("1,", "has no value"),
        ("1,x", "'x', which is not a number"),
        ("1,0x1", "'0x1', which is not a number"),
        ("1,1.5", "1.5, which is not an exact whole number"),
        ('1,"2', "never closed"),
    ],
)
def test_a_bad_line_is_named(small_run, tmp_path, line, message):
    file = write(tmp_path / "e.csv", "# note\n\n" + "0,1\n" * 30_000 + f"\n{line}\n0,1\n")
    with pytest.raises(InputError, match=rf"e\.csv, line 30,004: .*{message}"):
        read(small_run, chunked(tmp_path, 5, 30_002, leaf(file)))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([[1.0] * 4, [1.0] * 4, [1.0] * 3], "row 3: .* has 3 values, where other rows have 4"),
        ([[1.0], [None], [2.0]], "row 2: .* has no value"),
        ([[1.0], None, [2.0]], "row 2: .* has no value"),
        ([1, 2, None], "row 3: .* has no value.*--fill-missing"),
    ],
)
def test_ragged_and_missing_values_are_named(small_run, tmp_path, column, message):
    metadata = with_feature(tmp_path, 3, write(tmp_path / "x.parquet", {"v": column}))
    with pytest.raises(InputError, match=rf"x\.parquet, {message}"):
        features_of(read(small_run, metadata).nodes[0])
    if "no value" in message:
        assert (features_of(read(small_run, metadata, fill_missing=-1).nodes[0])["x"] == -1).sum() == 1


@pytest.mark.parametrize("content", [np.arange(99), {"label": np.arange(99)}])
def test_wrong_totals_and_cut_off_files_fail_before_any_work(tmp_path, content):
    file = write(tmp_path / ("x.npy" if isinstance(content, np.ndarray) else "x.parquet"), content)
    with pytest.raises(InputError, match=r"declares 100 'n' nodes, but there are 99 rows of feature 'x' in .*x\."):
        describe(with_feature(tmp_path, 100, file), InputOptions())
    for size in (file.stat().st_size - 9, 20, 0):
        write(file, file.read_bytes()[:size])
        with pytest.raises(InputError, match=rf"{file.name} is (cut off|not a whole)"):
            describe(with_feature(tmp_path, 99, file), InputOptions())
    file.unlink()
    with pytest.raises(InputError, match=rf"{file.name} does not exist"):
        describe(with_feature(tmp_path, 99, file), InputOptions())


def test_short_or_cut_off_text_fails(small_run, tmp_path):
    with pytest.raises(InputError, match="declares 11 'n:e:n' edges, but there are 10 rows"):
        read(small_run, chunked(tmp_path, 7, 11, leaf(write(tmp_path / "e.csv", text("{},{}\n")))))
    packed = gzip.compress(text("{},{}\n", np.random.default_rng(0).integers(0, 7, (90_000, 2))).encode())
    with pytest.raises(InputError, match=r"e\.csv is cut off"):
        read(small_run, chunked(tmp_path, 7, 90_000, leaf(write(tmp_path / "e.csv", packed[:-99]))))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"node_type": "n"}, 'node_type is "n". It must be a list'),
        ({"node_type": ["n", "n"]}, "twice"),
        ({"node_type": [str(n) for n in range(20_001)]}, "more than 20,000 node types"),
        ({"num_nodes_per_type": [-1]}, "counts of 0 or more"),
        ({"num_nodes_per_type": None}, "num_nodes_per_type is missing"),
        ({"num_nodes_per_chunk": [[3, 3]]}, "gives it 6"),
        ({"edge_type": ["n:e:m"]}, "edge_type does not list"),
        ({"edges": {}}, "n:e:n > format > name is missing"),
        ({"edges": {"n:e:n": {"format": {"name": "hdf5"}, "data": []}}}, "the format 'hdf5'"),
    ],
)
def test_bad_metadata_is_named(tmp_path, change, message):
    file = chunked(tmp_path, 7, 10, leaf(write(tmp_path / "e.csv", text("{},{}\n"))))
    write(
        file,
        json.dumps({key: value for key, value in (json.loads(file.read_text()) | change).items() if value is not None}),
    )
    with pytest.raises(InputError, match=message):
        describe(file, InputOptions())


def test_the_fingerprint_follows_content_and_options_but_not_the_folder(tmp_path):
    write(tmp_path / "a" / "e.csv", "0,1\n")
    chunked(tmp_path / "a", 2, 1, {"format": {"name": "csv"}, "data": ["e.csv"]})
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    first = pickle.loads(pickle.dumps(describe(tmp_path / "a", InputOptions()))).fingerprint
    assert describe(tmp_path / "b", InputOptions()).fingerprint == first
    assert describe(tmp_path / "b", InputOptions(float_dtype="float16")).fingerprint != first
    write(tmp_path / "b" / "e.csv", "1,0\n\n")
    assert describe(tmp_path / "b", InputOptions()).fingerprint != first


def test_floats_are_cast_on_request_unless_they_overflow(small_run, tmp_path):
    values = np.array([1.5, np.inf, np.nan, 1e5])
    graph = read(small_run, with_feature(tmp_path, 4, write(tmp_path / "x.npy", values)), float_dtype="float16")
    rows = graph.nodes[0].features[0].rows
    assert rows.dtype == np.float16 and np.array_equal(rows[:3], values[:3], equal_nan=True)
    with pytest.raises(InputError, match=r"x\.npy, row 4: feature 'x' of 'n' is 100000\.0, which does not fit float16"):
        np.asarray(rows)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("raw", [[f"{n * 37 % 900:0{n % 5}d}é" for n in range(900)], list(range(5, 9005, 10))])
def test_gsprocessing_output_is_read_as_it_is(small_run, tmp_path, raw, shuffled):
    new = np.random.default_rng(4).permutation(900) if shuffled else np.arange(900)
    maps = [
        write(tmp_path / f"map{n}.parquet", {"orig": [raw[i] for i in part], "new": part})
        for n, part in enumerate(np.split(new, [500]))
    ]
    forward = write(tmp_path / "forward.parquet", {"src_int_id": [0, 1], "dst_int_id": [5, 6]})
    backward = write(tmp_path / "backward.parquet", {"dst_int_id": [5, 6], "src_int_id": [0, 1]})
    mask = leaf(write(tmp_path / "mask.parquet", {"train_mask": pa.array([1, 0], pa.int8())}), delimiter="")
    edges = {"n:e:n": leaf(forward, delimiter=""), "n:e-rev:n": leaf(backward, delimiter="") | {"row_counts": [2]}}
    document = json.loads(chunked(tmp_path, 900, 2, None).read_text()) | {
        "edge_type": list(edges),
        "num_edges_per_type": [2, 2],
        "edges": edges,
        "edge_data": {name: {"train_mask": mask} for name in edges},
        "raw_id_mappings": {"n": leaf(*maps, delimiter="")},
        "graph_info": {"task_type": "link_prediction"},
    }
    write(tmp_path / "updated_row_counts_metadata.json", json.dumps(document))
    graph = read(small_run, tmp_path)
    assert ids_of(graph.nodes[0]) == raw
    assert [pairs_of(graph, each)[1] for each in graph.edges] == [(raw[1], raw[6]), (raw[6], raw[1])]
    assert features_of(graph.edges[1])["train_mask"].tobytes() == b"\1\0"
