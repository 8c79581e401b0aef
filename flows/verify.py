"""Verification: the stored objects, then the invariants of each part, then the comparison with the input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..storage import layout
from ..storage.manifest import FeatureEntry, TypeEntry, is_halocut_folder
from ..storage.part import DecodedText
from ..storage.rows import Rows, ranges
from ..storage.schema import DenseGraph, EdgeSet, NodeSet, TextIds
from ..storage.store import Store
from ..tasks.verify import rows as named
from ..tasks.verify.objects import check_objects
from ..tasks.verify.part import Checked, check_parts, inner_halo_hashes
from ..tasks.verify.tally import Subject, Tally
from .budget import TASKS_PER_STAGE
from .run import Run

BYTES_PER_ROW = 96


@dataclass(frozen=True)
class Findings:
    objects: int
    problems: list[str]
    differences: list[str]  # from the input


def verify(run: Run, store: Store, graph: DenseGraph | None) -> Findings:
    """Each step runs only if the earlier ones found nothing, since it relies on them."""
    batches = [range(*span) for span in ranges(store.num_parts, -(-store.num_parts // TASKS_PER_STAGE))]
    groups = [[(layout.part_folder(store.generation, p), store.manifest.parts[p].record) for p in b] for b in batches]
    jobs = [(group,) for group in ([(store.generation, store.manifest.record)], *groups)]
    counts, found = zip(*run.map("check objects", check_objects, jobs), strict=True)
    problems = [problem for each in found for problem in each]
    if not is_halocut_folder(store.location):
        problems.append(f"{store.location}/zarr.json is missing or damaged. Restore it from a copy.")
    differences = [] if graph is None else list(_schema_differences(store, graph))
    if problems or differences:
        return Findings(sum(counts), problems, differences)

    folder, task_bytes = run.folder("column-hashes"), run.budget.task_bytes
    checked = run.map("check parts", check_parts, [(store, b, task_bytes, bool(graph), folder) for b in batches])
    problems = [problem for each in checked for problem in each.problems]
    problems = problems or list(_halo_edge_problems(run, store, batches, checked))
    if problems:
        return Findings(sum(counts), problems, [])
    stored = Tally(each.sums for each in checked)
    for subject, key in stored.differences(_expected(run, store, graph)).items():
        if subject[2] in (named.GLOBAL_ID, named.INPUT_ID):
            problems.append(
                f"{store.location}: the {subject[2]}s of {subject[1]!r} do not name each {subject[0]} once."
            )
        elif graph is not None and not _added_by_halocut(subject, graph):
            differences.append(_difference(subject, key))
    return Findings(sum(counts), problems, differences)


def _halo_edge_problems(run: Run, store: Store, batches: Sequence[range], checked: Sequence[Checked]) -> Iterator[str]:
    facts = [part for each in checked for part in each.facts]
    if store.manifest.halo_out_edges:
        leaving = np.add.reduce([each.cut_hashes for each in checked]).tolist()
        for number in (number for number, part in enumerate(facts) if part.leaving != leaving[number]):
            yield f"Part {number}: its out-edges differ from those that their owners have."
    if store.manifest.halo_hops > 1:
        columns = Rows(np.uint64, (), (saved for part in facts for saved in part.columns))
        jobs = [(store, batch, columns, run.budget.rows(BYTES_PER_ROW)) for batch in batches]
        inner = [total for totals in run.map("check HALO edges", inner_halo_hashes, jobs) for total in totals]
        for number in (number for number, part in enumerate(facts) if part.inner_halo != inner[number]):
            yield f"Part {number}: the edges into its HALO nodes differ from those that their owners have."


def _expected(run: Run, store: Store, graph: DenseGraph | None) -> Tally:
    """The tally that the parts must add up to."""
    size, most_rows = min(run.budget.task_bytes // 8, 16 << 20), run.budget.rows(BYTES_PER_ROW, store.num_edges)
    node_jobs = []
    for type_id, name in enumerate(store.node_types):
        columns = {named.GLOBAL_ID: store.global_node_ids(type_id), **(_columns(graph.nodes[type_id]) if graph else {})}
        node_jobs += [
            (name, {aspect: values.cut(*span)}, Rows.arange(*span), size)
            for aspect, values in columns.items()
            for span in values.spans(run.budget.rows(max(BYTES_PER_ROW, values.row_bytes), len(values)))
        ]
    id_jobs = [
        (entry.name, Rows.arange(*span), size)
        for entry in store.manifest.edge_types
        for span in ranges(sum(entry.counts), 8 * most_rows)
    ]
    sums = run.map("check nodes", named.tally_nodes, node_jobs) + run.map("check edges", named.tally_input_ids, id_jobs)
    if graph is not None and graph.num_nodes:
        table = run.table(store.record.arrays[layout.GLOBAL_NODE_IDS].rows())
        jobs = [(edges, table, size) for edges in _input_edges(store, graph, most_rows)]
        sums += run.map("compare edges", named.tally_input_edges, jobs)
    return Tally(sums)


def _features(members: NodeSet | EdgeSet) -> dict[str, Rows]:
    return {named.feature_aspect(feature.name): feature.rows for feature in members.features}


def _columns(nodes: NodeSet) -> dict[str, Rows]:
    ids = Rows.arange(0, nodes.count) if nodes.original_ids is None else nodes.original_ids
    if isinstance(ids, TextIds):
        ids = Rows(object, (), [DecodedText(ids)])
    return {**_features(nodes), named.ORIGINAL_ID: ids}


def _reverses_added(store: Store, graph: DenseGraph) -> bool:
    return store.manifest.undirected and not graph.has_reverse_edges


def _input_edges(store: Store, graph: DenseGraph, most_rows: int) -> Iterator[named.InputEdges]:
    reverse = {e.reverse_of: e.name for e in store.manifest.edge_types} if _reverses_added(store, graph) else {}
    sets = [(named.EDGE, edges, reverse.get(type_id)) for type_id, edges in enumerate(graph.edges)]
    sets += [(named.held_out_kind(split.name), edges, None) for split in graph.held_out for edges in split.edges]
    for kind, edges, reverse_name in sets:
        offsets = graph.node_offsets[edges.source_type], graph.node_offsets[edges.destination_type]
        rows = Rows.arange(0, edges.count)
        originals = rows if edges.original_ids is None else edges.original_ids
        input_ids = (
            named.with_reversed_marked(rows, edges.forward_count) if kind == named.EDGE else Rows.full(edges.count, 0)
        )
        for span in edges.sources.spans(most_rows):
            ends = edges.sources.cut(*span), edges.destinations.cut(*span)
            features = {aspect: values.cut(*span) for aspect, values in _features(edges).items()}
            ids = originals.cut(*span), input_ids.cut(*span)
            yield named.InputEdges(kind, edges.name, *ends, offsets, *ids, features, reverse_name)


def _schema_differences(store: Store, graph: DenseGraph) -> Iterator[str]:
    manifest, reverses_added = store.manifest, _reverses_added(store, graph)
    added = [n for n, e in enumerate(manifest.edge_types) if reverses_added and e.reverse_of not in (None, n)]
    compared: list[tuple[str, Sequence[TypeEntry], Sequence[NodeSet | EdgeSet]]] = [
        ("node types", manifest.node_types, graph.nodes),
        ("edge types", manifest.edge_types[: len(manifest.edge_types) - len(added)], graph.edges),
    ]
    if (stored := [split.name for split in manifest.splits]) != (given := [split.name for split in graph.held_out]):
        yield f"The store has the held-out splits {stored}, and the input has {given}."
        return
    for entry, split in zip(manifest.splits, graph.held_out, strict=True):
        compared.append((f"edge types in {split.name!r}", entry.edge_types, split.edges))
    for what, entries, sets in compared:
        if (stored := [entry.name for entry in entries]) != (given := [each.name for each in sets]):
            yield f"The store has the {what} {stored}, and the input has {given}."
            continue
        for type_entry, members in zip(entries, sets, strict=True):
            yield from _type_differences(type_entry, members, reverses_added)


def _type_differences(entry: TypeEntry, members: NodeSet | EdgeSet, reverses_added: bool) -> Iterator[str]:
    forward = getattr(entry, "forward_count", None) if reverses_added else None
    if (count := sum(entry.counts) if forward is None else forward) != members.count:
        yield f"The store has {count:,} of {entry.name!r}, and the input has {members.count:,}."
    given = {f.name: FeatureEntry(f.name, f.rows.dtype.name, f.rows.row_shape, f.categories) for f in members.features}
    stored = {feature.name: feature for feature in entry.features}
    for name in sorted(given.keys() | (stored.keys() - {layout.TRAINER_FEATURE})):
        if stored.get(name) != given.get(name):
            forms = (
                f"{f.dtype} rows of shape {f.row_shape}" if f else "absent" for f in (stored.get(name), given.get(name))
            )
            yield "The feature {!r} of {!r} differs: {} in the store, and {} in the input.".format(
                name, entry.name, *forms
            )


def _added_by_halocut(subject: Subject, graph: DenseGraph) -> bool:
    kind, name, aspect = subject
    is_trainer = (kind, aspect) == (named.NODE, named.feature_aspect(layout.TRAINER_FEATURE))
    return is_trainer and not any(nodes.name == name and aspect in _features(nodes) for nodes in graph.nodes)


def _difference(subject: Subject, key: int | None) -> str:
    kind, name, aspect = subject
    if key is None:
        return f"Many {kind}s of {name!r} differ in their {aspect}."
    return (
        f"The {kind} of {name!r} with {'input' if kind == named.NODE else 'original'} ID {key} differs in its {aspect}."
    )
