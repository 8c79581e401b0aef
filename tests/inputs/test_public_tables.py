"""The public graphs that come as edge lists and tables, from their original files and back."""

import csv
import gzip
import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import halocut

from .reading_back import node_feature, original_edges


def rows_of(file, delimiter="\t", header=False):
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", newline="", encoding="utf-8") as lines:
        return [row for row in csv.reader(lines, delimiter=delimiter) if not row[0].startswith("#")][header:]


def partition(source, tmp_path, **options):
    return halocut.partition(source, tmp_path / "out", parts=3, method="random", **options)


@pytest.mark.parametrize(
    "name",
    ["snap-epinions/soc-Epinions1.txt.gz", "snap-ca-astroph/ca-AstroPh.txt", "musae-facebook/facebook_edges.csv"],
)
def test_plain_edge_lists_need_no_option(shared_data, tmp_path, name):
    rows = rows_of(shared_data / name, ",", True) if name.endswith(".csv") else rows_of(shared_data / name)
    assert np.array_equal(original_edges(partition(shared_data / name, tmp_path)), np.array(rows, np.int64))


def test_a_web_crawl_in_parquet(shared_data, tmp_path):
    file = shared_data / "law-cnr-2000" / "cnr-2000.derived.parquet"
    assert np.array_equal(original_edges(partition(file, tmp_path)), np.stack(pq.read_table(file).columns, axis=1))


def test_cora_with_features_and_labels(shared_data, tmp_path):
    cites, content = shared_data / "cora" / "cora.cites", shared_data / "cora" / "cora.content"
    graph = partition(cites, tmp_path, nodes=content, node_features="feat=1..-2:uint8,label=-1")
    papers, classes = rows_of(content), graph.nodes.categories("label")
    assert np.array_equal(original_edges(graph), np.array(rows_of(cites), np.int64))
    assert np.array_equal(node_feature(graph, "feat"), [[word == "1" for word in row[1:-1]] for row in papers])
    assert [classes[code] for code in node_feature(graph, "label")] == [row[-1] for row in papers]


def test_facebook_pages_with_labels(shared_data, tmp_path):
    folder = shared_data / "musae-facebook"
    pages = folder / "facebook_target.csv"
    graph = partition(folder / "facebook_edges.csv", tmp_path, labels=pages, label_columns="page_type")
    classes = graph.nodes.categories("page_type")
    assert [classes[code] for code in node_feature(graph, "page_type")] == [row[3] for row in rows_of(pages, ",", True)]


def test_ldbc_with_all_its_types(shared_data, tmp_path):
    files = {file.name.removesuffix("_0_0.csv"): file for file in sorted(shared_data.glob("ldbc-snb-csv/*/*.csv"))}
    edges = {name.replace("_", ":"): file for name, file in files.items() if "_" in name}
    description = {
        "nodes": {name: {"file": file} for name, file in files.items() if "_" not in name},
        "edges": {name: {"file": file} for name, file in edges.items()},
    }
    graph = partition(description, tmp_path)
    assert (len(graph.node_types), len(graph.edge_types), len(graph.nodes)) == (8, 23, 34_735)
    for name, file in edges.items():
        assert original_edges(graph, name).tolist() == [[int(row[0]), int(row[1])] for row in rows_of(file, "|", True)]


def test_fb15k_237_with_its_splits_held_out(shared_data, tmp_path):
    files = {name: shared_data / "fb15k-237" / f"{name}.txt" for name in ("train", "valid", "test")}
    graph = partition(files["train"], tmp_path, held_out={name: files[name] for name in ("valid", "test")})
    assert (len(graph.nodes), len(graph.edges), len(graph.edge_types)) == (14_541, 272_115, 237)
    entities, relations = np.asarray(graph.nodes.original_ids()), [name[3:-3] for name in graph.edge_types]
    found = {name: [] for name in files}
    for part in map(graph.part, range(graph.num_parts)):
        nodes, kinds = entities[np.asarray(part.node_ids)], [relations[kind] for kind in np.asarray(part.edge_types)]
        found["train"] += zip(nodes[np.asarray(part.indices)], kinds, nodes[np.asarray(part.destinations)], strict=True)
    for split in graph.splits:
        for name, relation in zip(graph.edge_types, relations, strict=True):
            held = graph.edges.held_out(split, name)
            pairs = zip(np.asarray(held.sources), np.asarray(held.destinations), strict=True)
            found[split] += [(entities[head], relation, entities[tail]) for head, tail in pairs]
    for name, file in files.items():
        assert sorted(found[name]) == sorted(map(tuple, rows_of(file)))


@pytest.mark.parametrize("name", ["cora", "ldbc"])
def test_chunked_graphs(shared_data, tmp_path, name):
    folder = shared_data / "chunked" / name
    metadata, graph = json.loads((folder / "metadata.json").read_text()), partition(folder, tmp_path)
    for edge_type, leaf in metadata["edges"].items():
        rows = [row for file in leaf["data"] for row in rows_of(folder / file, leaf["format"]["delimiter"])]
        assert np.array_equal(original_edges(graph, edge_type), np.array(rows, np.int64))
    for node_type, features in metadata["node_data"].items():
        for feature, leaf in features.items():
            values = np.concatenate([np.load(folder / file) for file in leaf["data"]])
            assert np.array_equal(node_feature(graph, feature, node_type), values)
