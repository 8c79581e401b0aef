"""How graphs, parts, reports and plans show in a notebook. They read the manifest and nothing else."""

from itertools import pairwise
from typing import TYPE_CHECKING

from ..flows.budget import format_size
from ..inspecting import Report, inspect
from ..storage.part import StoredPart
from ..storage.store import Store
from ..tables import counted
from . import sections
from .markup import card, facts, folded, table, tag
from .sections import MOST_NOTEBOOK_ROWS

if TYPE_CHECKING:
    from ..partitioning import Plan


def graph_html(graph: Store) -> str:
    report = inspect(graph)
    return card(
        f"{report.graph_name}: {report.headline}",
        sections.notes(report),
        sections.spread(report),
        sections.balance_line(report),
        folded("Types", sections.types(graph, MOST_NOTEBOOK_ROWS)),
        folded("Features", sections.features(graph, MOST_NOTEBOOK_ROWS)),
        folded("Settings", sections.settings(graph)),
    )


def report_html(report: Report) -> str:
    return card(
        f"{report.graph_name} ({report.method} assignment): {report.headline}",
        sections.notes(report),
        sections.balance_line(report),
        sections.spread(report) if report.num_parts > MOST_NOTEBOOK_ROWS else "",
        sections.listing(*report.part_table(), MOST_NOTEBOOK_ROWS),
    )


def layer_name(store: Store, layer: int) -> str:
    if layer > store.manifest.halo_hops:
        return "HALO, out-neighbours"
    return f"HALO, {counted(layer, 'hop')}" if layer else "owned"


def part_html(part: StoredPart) -> str:
    graph, offsets = part.graph, part.layer_offsets
    layers = [
        [layer_name(graph, layer), f"{stop - start:,}", _id_range(start, stop - start)]
        for layer, (start, stop) in enumerate(pairwise(offsets))
    ]
    cut, sizes = part.entry.cut_edges, (part.entry.structure_bytes, part.entry.feature_bytes)
    return card(
        f"Part {part.number} of {graph.manifest.graph_name}, which has {counted(graph.num_parts, 'part')}",
        table(["nodes", "count", "local IDs"], layers),
        facts(
            {
                "global node IDs": _id_range(part.first_node, part.num_owned_nodes),
                "global edge IDs": _id_range(part.first_edge, part.num_owned_edges),
                "edges": f"{part.num_owned_edges:,} owned, {part.num_halo_edges:,} HALO",
                "cut": f"{counted(cut, 'edge')}, {cut / max(1, part.num_owned_edges):.1%}",
                "size": "{} of structure, {} of features".format(*map(format_size, sizes)),
            }
        ),
        folded("Owned, by type", sections.types(graph, MOST_NOTEBOOK_ROWS, part.number)),
    )


def _id_range(first: int, count: int) -> str:
    return f"{first:,} to {first + count - 1:,}" if count > 1 else f"{first:,}" if count else "none"


def plan_html(plan: "Plan") -> str:
    job, estimate = plan.job, plan.estimate
    return card(
        "A plan: nothing is written until compute() or submit()",
        *(tag("p", line) for line in job.source.summary.splitlines()),
        facts(
            {
                "output": str(job.out),
                "assignment": job.method.name,
                "parts": f"{job.method.parts:,}" if job.method.parts else "as many as the assignment names",
                "budget per process": f"{format_size(estimate.budget.memory)}, "
                f"{counted(estimate.budget.threads, 'thread')}",
                "predicted peak memory": format_size(estimate.peak_memory),
                "predicted scratch space": format_size(estimate.scratch_bytes),
                "predicted output size": format_size(estimate.output_bytes),
            }
        ),
        table(*plan.stage_table()),
    )
