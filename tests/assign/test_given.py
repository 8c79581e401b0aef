import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import halocut
from halocut.cli import main
from halocut.storage.inputs.objects import Arrays
from tests.toys import partition_finely

from .graphs import communities, cut, is_balanced, read_numbers

TYPED = Arrays({"user:likes:item": np.array([[0, 1], [2, 0], [1, 1]])}, num_nodes={"user": 3, "item": 2})


def owners_by_id(store):
    parts = map(store.part, range(store.num_parts))
    return {name: part.number for part in parts for name in part.original_node_ids().tolist()}


def write_edges(file, edges, prefix="n"):
    file.write_text("src,dst\n" + "".join(f"{prefix}{a},{prefix}{b}\n" for a, b in edges))
    return file


def converted(source, given, tmp_path, **options):
    """What `given` assigns, by node type, and the result."""
    result = halocut.assign(source, tmp_path / "converted", assignment=given, progress=False, **options)
    return {file.stem: read_numbers(file).tolist() for file in (tmp_path / "converted").glob("*.txt")}, result


@pytest.mark.parametrize(
    ("name", "text", "parts"),
    [
        ("toy.graph.part.4", "1\n0\n2\n2\n1\n", 4),
        ("parts.txt", "1\r\n0\r\n2\r\n2\r\n1", 3),
        ("toy_part.3", "4 1 1\n0 1 0\n3 2 1\n1 0 0\n2 2 0\n", 3),
        ("parmetis.txt", "4 1\n0 1\n3 2\n1 0\n2 2\n", 3),
        ("table.csv", "Part;Type;ID\n1;item;1\n2;item;0\n1;user;0\n0;user;1\n2;user;2\n", 3),
        ("cases.csv", "type,id,part\nITEM,1,1\nItem,0,2\nUser,0,1\nuser,1,0\nUser,2,2\n", 3),
        ("table.tsv", "item\t1\t1\nitem\t0\t2\nuser\t0\t1\nuser\t1\t0\nuser\t2\t2\n", 3),
    ],
)
def test_one_file_for_all_types(tmp_path, name, text, parts):
    (tmp_path / name).write_bytes(text.encode())
    owners, result = converted(TYPED, tmp_path / name, tmp_path)
    assert owners == {"user": [1, 0, 2], "item": [2, 1]} and result.num_parts == parts and not result.notes


def test_a_folder_of_tables(tmp_path):
    pq.write_table(pa.table({"id": [2, 0, 1], "note": list("abc"), "part": [2, 1, 0]}), tmp_path / "user.parquet")
    (tmp_path / "Item.CSV").write_text("item,owner\n1,1\n0,2\n")
    assert converted(TYPED, tmp_path, tmp_path)[0] == {"user": [1, 0, 2], "item": [2, 1]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n0\n2\n", "has 3 rows, but the graph has 5 nodes"),
        ("1\n0\n-2\n1\n1\n", "line 3.*-2"),
        ("4 1 1\n0 1 0\n", "ParMETIS, but lacks 3 of the nodes"),
        ("id,part\n0,1\n", "which of the 2 node types"),
        ("type,id,part\nuser,0,1\nuser,1,1\nuser,0,0\n", "line 4.*listed before"),
        ("type,id,part\nuser,u0,1\n", "None of the 1 nodes"),
        ("ID\n0\n1\n2\n3\n4\n", "no column 'part', only 'ID'"),
        ("user_id\n0\n1\n2\n3\n4\n", "no column 'part'"),
        ("type,id,age\nuser,0,1\n", "no column 'part'"),
        (",type,part\n0,user,1\n1,user,0\n", "a column without a name"),
        ("a,b,c,part\n1,2,3,4\n", "has 4 columns"),
    ],
)
def test_files_that_do_not_fit_are_refused(tmp_path, text, message):
    (tmp_path / "given.txt").write_text(text)
    with pytest.raises(halocut.InputError, match=message):
        converted(TYPED, tmp_path / "given.txt", tmp_path)


@pytest.mark.parametrize("block_size", [None, 700])
@pytest.mark.parametrize("prefix", ["n", ""])
def test_known_nodes_stay_and_new_ones_join_their_neighbours(tmp_path, prefix, block_size):
    edges, planted = communities()
    old = np.concatenate([edges[(edges % 5 != 0).all(axis=1)], [[5000, 5001]]])
    before = halocut.partition(write_edges(tmp_path / "old.csv", old, prefix), tmp_path / "out", 4, progress=False)
    known, source = owners_by_id(before), write_edges(tmp_path / "new.csv", edges, prefix)
    options = {"assignment": tmp_path / "out", "overwrite": True, "block_size": block_size}
    after = partition_finely(source, tmp_path / "out", task_bytes=1 << 15, chunk_bytes=1 << 16, **options)
    found = owners_by_id(after)
    assert all(found[name] == part for name, part in known.items() if name in found)
    owners = np.array([found[f"n{node}" if prefix else node] for node in range(800)])
    assert cut(edges, owners) < 1.3 * cut(edges, planted % 4) and is_balanced(owners, 4)
    assert after.manifest.notes[0].startswith("Drift: 640 nodes kept their part, 160 new ones were placed, and 2 are")
    assert after.manifest.notes[0].endswith(f"to {cut(edges, owners) / len(edges):.1%}.")


def test_integer_ids_are_found_again_among_strings(tmp_path):
    old = write_edges(tmp_path / "old.csv", [(7, 8), (8, 9), (9, 10)], "")
    known = owners_by_id(halocut.partition(old, tmp_path / "a", 2, method="range", progress=False))
    new = write_edges(tmp_path / "new.csv", [(7, 8), (8, 9), (9, 10), ("007", 10)], "")
    found = owners_by_id(halocut.partition(new, tmp_path / "b", assignment=tmp_path / "a", progress=False))
    assert found == {"007": 1, **{str(name): part for name, part in known.items()}}


def test_a_positional_assignment_is_refused_for_other_nodes(tmp_path):
    given = halocut.assign(write_edges(tmp_path / "a.csv", [(1, 2), (3, 4)]), tmp_path / "given", 2, progress=False)
    rewired, renamed = [(1, 3), (2, 4), (4, 1)], [(1, 2), (3, 5)]
    halocut.partition(write_edges(tmp_path / "b.csv", rewired), tmp_path / "b", assignment=given, progress=False)
    with pytest.raises(halocut.InputError, match="was made for other '_N' nodes"):
        halocut.partition(write_edges(tmp_path / "c.csv", renamed), tmp_path / "c", assignment=given, progress=False)


def test_a_file_of_the_folder_is_checked_like_the_folder(tmp_path):
    halocut.assign(write_edges(tmp_path / "a.csv", [(1, 2), (3, 4)]), tmp_path / "given", 2, progress=False)
    with pytest.raises(halocut.InputError, match="was made for other '_N' nodes"):
        converted(write_edges(tmp_path / "c.csv", [(1, 2), (3, 5)]), tmp_path / "given" / "_N.txt", tmp_path)


def test_trainers_are_kept_and_must_lie_in_their_parts(tmp_path):
    source, given = write_edges(tmp_path / "a.csv", [(1, 2), (3, 4)]), tmp_path / "given"
    halocut.assign(source, given, 2, method="range", trainers_per_part=2, progress=False)
    converted(source, given, tmp_path)
    assert (tmp_path / "converted/trainer_id/_N.txt").read_text() == (given / "trainer_id/_N.txt").read_text()
    (given / "_N.txt").write_text("0\n1\n1\n1\n")
    with pytest.raises(halocut.InputError, match=r"line 2: trainer [01] is not in part 1"):
        halocut.partition(source, tmp_path / "out", assignment=given, progress=False)


def test_a_table_has_the_encoding_of_the_graph(tmp_path):
    (tmp_path / "a.csv").write_text("src,dst\nzoë,josé\n", "latin-1")
    (tmp_path / "given.csv").write_text("id,part\nzoë,0\njosé,1\n", "latin-1")
    assert converted(tmp_path / "a.csv", tmp_path / "given.csv", tmp_path, encoding="latin-1")[0] == {"_N": [1, 0]}


def test_the_command_writes_dgls_folder_and_keeps_what_is_there(tmp_path, capsys):
    source, out = write_edges(tmp_path / "a.csv", [(1, 2), (3, 4)]), tmp_path / "out"
    command = ["assign", str(source), str(out), "--no-progress", "--parts"]
    assert main([*command, "2"]) == 0
    assert "nodes: 2 to 2 per part" in capsys.readouterr().out
    meta = json.loads((out / "partition_meta.json").read_text())
    assert (meta["version"], meta["num_parts"], meta["algo_name"]) == ("1.0.0", 2, "metis")
    assert (out / "_N.txt").read_text() in ("0\n0\n1\n1\n", "1\n1\n0\n0\n")

    written = (out / "_N.txt").stat().st_mtime_ns
    (out / "mine.txt").write_text("kept")
    assert main([*command, "2"]) == 0
    assert main([*command, "4"]) == 2 and "--overwrite" in capsys.readouterr().err
    assert (out / "_N.txt").stat().st_mtime_ns == written
    assert main([*command, "4", "--overwrite"]) == 0
    assert sorted(read_numbers(out / "_N.txt")) == [0, 1, 2, 3] and (out / "mine.txt").read_text() == "kept"


def test_a_half_written_folder_is_no_assignment_and_blocks_no_rerun(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("halocut.storage.assignment.Meta.write", lambda *_: 1 / 0)
        halocut.assign(TYPED, tmp_path / "given", 2, progress=False)
    with pytest.raises(halocut.InputError, match="is unfinished"):
        converted(TYPED, tmp_path / "given", tmp_path)
    halocut.assign(TYPED, tmp_path / "given", 2, progress=False)
    assert set(converted(TYPED, tmp_path / "given", tmp_path)[0]) == {"user", "item"}


def test_a_type_name_cannot_lead_out_of_the_folder(tmp_path):
    with pytest.raises(halocut.InputError, match="cannot name a file"):
        halocut.assign(Arrays({"../a:r:../a": np.array([[0, 1]] * 3)}), tmp_path / "out", 2, progress=False)
    assert not list(tmp_path.iterdir())
