"""The cases and their targets."""

from typing import Any

from dask.system import CPU_COUNT

from halocut.flows.generate_options import GraphOptions

from .cases import (
    Case,
    Suite,
    Workload,
    cores_in_use,
    cut_within,
    faster,
    structure_within,
    time_per_edge_within,
    time_within,
)

PRODUCTS = Workload("products-like", GraphOptions("products-like"))
MAG = Workload("mag-like", GraphOptions("mag-like"))
TENTH = PRODUCTS.but("products-like / 10", scale=0.1)
SAMPLE = Workload("sample", GraphOptions())
CORA = Workload("cora")

GIVEN = "halocut partition {graph} {out} --assignment {assignment}"
WHOLE = "halocut partition {graph} {out} --parts {parts}"
RANDOM = f"{WHOLE} --method random"
DISPATCH = (
    "halocut dispatch --in-dir {graph} --partitions-dir {assignment} --out-dir {out} "
    "--graph-formats csc --save-orig-nids --save-orig-eids"
)
VERIFY = "halocut verify {store} --input {graph}"


def without_features(workload: Workload) -> Workload:
    return workload.but(f"{workload.name}, no features", feature_width=0)


def beside_pipeline(name: str, workload: Workload, speed: float) -> list[Case]:
    dgl = Case(f"{name}-dgl", workload, "dgl-pipeline")
    return [
        Case(f"{name}-given", workload, GIVEN, 1, peer=dgl, targets=(faster(speed, dgl),)),
        Case(f"{name}-dispatch", workload, DISPATCH, 1, peer=dgl, targets=(faster(8, dgl),)),
        Case(f"{name}-structure", without_features(workload), GIVEN, 1, targets=(structure_within(0.5, dgl),)),
    ]


def id_forms() -> list[Case]:
    def edge_list(ids: str) -> Workload:
        return PRODUCTS.but(f"products-like edges, {ids} IDs", edge_list=ids)

    dense = Case("ids-dense", edge_list("dense"), RANDOM, 1)
    one_file = PRODUCTS.but("products-like edges, one CSV file", edge_list="dense", edge_format="csv", files=1)
    return [
        dense,
        Case("ids-sparse", edge_list("sparse"), RANDOM, 1, targets=(time_within(2, dense),)),
        Case("ids-string", edge_list("string"), RANDOM, 1, targets=(time_within(4, dense),)),
        Case("one-csv", one_file, RANDOM, 1, targets=(cores_in_use(0.8 * CPU_COUNT),)),
    ]


def headline() -> Suite:
    metis, cora = Case("whole-dgl", PRODUCTS, "dgl-metis"), Case("cora-dgl", CORA, "dgl-metis")
    cases = [
        Case("first-run-given", SAMPLE, GIVEN, first_run=True),
        Case("first-run-whole", SAMPLE, WHOLE, first_run=True),
        Case("cora", CORA, WHOLE, peer=cora, with_cut=True, targets=(faster(1, cora),)),
        *beside_pipeline("mag", MAG, 15),
        *beside_pipeline("products", PRODUCTS, 20),
        Case("whole", PRODUCTS, WHOLE, 2, peer=metis, with_cut=True, targets=(faster(8, metis), cut_within(13.5))),
        *id_forms(),
    ]
    return Suite(cases, seconds_per_case=30)


def scale() -> Suite:
    def verified(name: str, workload: Workload, command: str, memory_gib: int, **settings: Any) -> list[Case]:
        case = Case(name, workload, command, memory_gib, **settings)
        return [case, Case(f"{name}-verify", workload, VERIFY, memory_gib, store=case)]

    given = Case("base-given", PRODUCTS, GIVEN, 1)
    whole = Case("base-whole", PRODUCTS, WHOLE, 2, with_cut=True)
    # The billion edges come without features, so they are held against this too.
    bare = Case("base-bare", without_features(PRODUCTS), GIVEN, 1)
    billion = PRODUCTS.but("1G edges, 40M nodes", nodes=40_000_000, edges=10**9, feature_width=0, files=64)
    hub = PRODUCTS.but("64M edges, half into one node, 2 parts", parts=2, hub_share=0.5, feature_width=0)
    isolated = PRODUCTS.but("200M nodes, 1,000 edges", nodes=200_000_000, edges=1000, feature_width=0)
    many_parts = PRODUCTS.but("products-like, 1,024 parts", parts=1024)
    per_edge = time_per_edge_within(1.5, given), time_per_edge_within(1.5, bare)
    cases = [
        given,
        *verified("hub", hub, GIVEN, 1),
        *verified("isolated", isolated, GIVEN, 1),
        *verified("parts-1024", many_parts, GIVEN, 1, targets=(time_within(4, given),)),
        whole,
        *verified("billion-given", billion, GIVEN, 4, targets=per_edge),
        *verified("billion-whole", billion, WHOLE, 4, with_cut=True, targets=(time_per_edge_within(1.5, whole),)),
    ]
    return Suite(cases, seconds_per_case=0)


def engines() -> list[Case]:
    """On the full workload, where start-up times hide nothing."""
    tenth = Case("edges-x1", TENTH, GIVEN, 1)
    threads = Case("threads-2", PRODUCTS, f"{GIVEN} --workers 2", 1)
    one = Case("cluster-1", PRODUCTS, GIVEN, cluster_workers=1)
    return [
        Case("edges-x10", PRODUCTS, GIVEN, 1, targets=(time_within(12, tenth),)),
        Case("cluster-2", PRODUCTS, GIVEN, cluster_workers=2, targets=(time_within(1.3, threads), faster(1.7, one))),
    ]


def variations() -> list[Case]:
    def given(name: str, workload: Workload) -> Case:
        return Case(name, workload, GIVEN, 1, peer=Case(f"{name}-dgl", workload, "dgl-pipeline", on_request=True))

    def edge_list(name: str, ids: str, edge_format: str, flags: str = "", **changes: Any) -> Case:
        workload = TENTH.but(f"edges / 10, {ids} IDs, {edge_format}", edge_list=ids, edge_format=edge_format, **changes)
        return Case(name, workload, f"{RANDOM} {flags}", 1)

    return [
        given("chunked-csv", TENTH.but("products-like / 10, CSV", edge_format="csv")),
        Case("chunked-numpy", TENTH.but("products-like / 10, NumPy", edge_format="numpy"), GIVEN, 1),
        edge_list("list-csv", "dense", "csv"),
        edge_list("list-sparse", "sparse", "parquet"),
        edge_list("list-string", "string", "csv"),
        Case(
            "python-arrays",
            TENTH.but("edges / 10, NumPy", edge_list="dense", edge_format="numpy"),
            "python arrays {graph} {out} {parts}",
        ),
        given("edge-features", TENTH.but("products-like / 10, 8 floats per edge", edge_feature_width=8)),
        given("wide-features", TENTH.but("24k nodes of 4,096 floats", scale=0.01, feature_width=4096)),
        given("node-types", MAG.but("mag-like / 4", scale=0.25)),
        *(given(f"edge-types-{n}", TENTH.but(f"products-like / 10, {n} types", edge_types=n)) for n in (16, 237)),
        *(given(f"parts-{n}", TENTH.but(f"products-like / 10, {n:,} parts", parts=n)) for n in (2, 64, 1024)),
    ]


def interfaces() -> Suite:
    dgl = Case("cli-dgl", TENTH, "dgl-pipeline")
    metis = Case("multilevel-dgl", TENTH, "dgl-metis", on_request=True)
    store = Case("cli", TENTH, GIVEN, 1, peer=dgl)
    formats = ("dgl", "graphbolt", "pyg", "parquet")
    cases = [
        Case("help", SAMPLE, "halocut --help"),
        Case("small", SAMPLE, WHOLE, 1, with_cut=True),
        store,
        Case("python", TENTH, "python partition {graph} {out} {assignment}", 1, peer=dgl),
        Case("dispatch", TENTH, DISPATCH, 1, peer=dgl),
        Case("inspect", TENTH, "halocut inspect {store}", store=store),
        Case("open", TENTH, "python open {store}", store=store),
        Case("read-parts", TENTH, "python read {store}", store=store),
        Case("look-ups", TENTH, "python look-ups {store}", store=store),
        Case("verify", TENTH, "halocut verify {store}", 1, store=store),
        Case("verify-input", TENTH, VERIFY, 1, store=store),
        *(Case(f"export-{to}", TENTH, f"halocut export {{store}} {{out}} --to {to}", 1, store=store) for to in formats),
        Case("cut-again", TENTH, "halocut partition {store} {out} --parts 5 --method random", 1, store=store),
        Case("multilevel", TENTH, WHOLE, 1, peer=metis, with_cut=True),
        Case("assign", TENTH, "halocut assign {graph} {out} --parts {parts}", 1),
        Case("halo-2-hops", TENTH, f"{GIVEN} --halo-hops 2", 1),
        Case("halo-out-edges", TENTH, f"{GIVEN} --halo-out-edges", 1),
        Case("undirected", TENTH, f"{GIVEN} --undirected", 1),
        *variations(),
        *engines(),
    ]
    return Suite(cases, seconds_per_case=3)


SUITES = {"headline": headline, "scale": scale, "interfaces": interfaces}
