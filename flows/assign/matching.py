"""Joins a list of nodes and their parts with a graph's nodes, by original ID and out of core."""

from ...storage.errors import InputError
from ...storage.inputs.tabular import SplitInQuotes, Tabular
from ...storage.rows import Rows, ranges
from ...storage.schema import DenseGraph, NodeSet, Outline
from ...tasks import assign_matching as tasks
from ...tasks.assign_matching import NodeKeys
from ...tasks.shuffle import Buckets
from ..budget import Budget
from ..run import Run
from ..shuffle import MAX_BUCKETS, dense_buckets, form_blocks
from ..stages import Stage
from .known import Known

ROW_BYTES = 160
SLICE_BYTES = 32 << 20


def matching_stage(outline: Outline, budget: Budget) -> Stage:
    rows = budget.rows(ROW_BYTES, outline.nodes)
    tasks, memory = 5 * -(-outline.nodes // rows), ROW_BYTES * min(rows, outline.nodes)
    return Stage("match IDs", tasks, memory, scratch_bytes=100 * outline.nodes, kept_bytes=2 * outline.nodes)


def keys_of(nodes: NodeSet) -> NodeKeys:
    return NodeKeys(nodes.name, Rows.arange(0, nodes.count) if nodes.original_ids is None else nodes.original_ids)


def graph_keys(graph: DenseGraph) -> Rows:
    return tasks.joined_keys([keys_of(nodes) for nodes in graph.nodes])


def table_keys(
    run: Run, table: Tabular, node_type: int | str, id_column: int, types: list[str], most_bytes: int = SLICE_BYTES
) -> Rows:
    """The key of each row. `node_type` is a name, or the column that holds one of the graph's `types`."""
    folder, columns = run.folder("keys"), (id_column,) if isinstance(node_type, str) else (node_type, id_column)
    slices = enumerate(table.slices(columns, most_bytes))
    jobs = [(folder / n, table, part, node_type, id_column, types) for n, part in slices]
    try:
        return tasks.joined_keys([each for saved in run.map("match IDs", tasks.table_keys, jobs) for each in saved])
    except SplitInQuotes:
        return table_keys(run, table, node_type, id_column, types, 1 << 62)


def node_digests(run: Run, graph: DenseGraph) -> dict[str, str]:
    """For each node type, text that changes whenever the original IDs behind its rows do."""
    step = run.budget.rows(ROW_BYTES, graph.num_nodes)
    spans = [(nodes, span) for nodes in graph.nodes for span in ranges(nodes.count, step)]
    jobs = [(keys_of(nodes).rows().cut(*span), span[0]) for nodes, span in spans]
    sums = {nodes.name: 0 for nodes in graph.nodes}
    for (nodes, _), share in zip(spans, run.map("digest IDs", tasks.digest_keys, jobs), strict=True):
        sums[nodes.name] += share
    return {name: f"{total % (1 << 64):016x}" for name, total in sums.items()}


def match(run: Run, origin: object, wanted: Rows, listed: Rows, listed_parts: Rows, parts: int) -> Known:
    """The part of each key in `wanted` that is among `listed`."""
    scratch, folder, nodes = run.folder("matching"), run.folder("known"), len(wanted)
    step = run.budget.rows(ROW_BYTES, nodes + len(listed))
    by_key, by_node = Buckets.even(0, tasks.KEY_LIMIT, MAX_BUCKETS), dense_buckets(nodes, nodes, step)
    jobs = [
        (scratch / f"{side}-{start}", keys.cut(start, stop), start, values.cut(start, stop), by_key)
        for side, (keys, values) in enumerate([(listed, listed_parts), (wanted, Rows.full(nodes, tasks.IN_GRAPH))])
        for start, stop in ranges(len(keys), step)
    ]
    blocks = form_blocks(run, scratch, by_key, run.map("match IDs", tasks.list_keys, jobs), step)
    joins = [(scratch / f"pairs-{n}", block, by_node) for n, block in enumerate(blocks) if block.count]
    matched = run.map("match IDs", tasks.match_keys, joins)
    if repeats := [row for *_, row in matched if row is not None]:
        raise InputError(f"{listed_parts.locate(min(repeats))}: this node is listed before. List each node once.")
    kept = sum(count for _, count, _ in matched)
    if nodes and not kept:
        raise InputError(
            f"None of the {len(listed):,} nodes in {origin} is in the graph. "
            "Check that both use the same original IDs and names of node types."
        )
    blocks = form_blocks(run, scratch / "finer", by_node, [pairs for pairs, *_ in matched], step, step)
    owners = run.map("match IDs", tasks.collect_parts, [(folder / block.low, block, parts) for block in blocks])
    run.free(scratch)
    return Known(parts, Rows("int32", (), owners), unknown=nodes - kept, gone=len(listed) - kept)
