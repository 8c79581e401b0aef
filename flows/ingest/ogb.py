"""Ingests OGB's raw folders."""

from dataclasses import replace

from ...storage.inputs.assembled import ArraySource, arrays_of, map_rows, with_checked_endpoints
from ...storage.inputs.npz import Member
from ...storage.inputs.ogb import OgbSource
from ...storage.rows import Rows, ranges
from ...storage.schema import DenseGraph, Feature
from ...tasks.ingest.ogb import save_mask, unpack_member
from ..run import Run
from .dense import ingest_dense
from .staging import stage


def ingest_ogb(run: Run, source: OgbSource) -> DenseGraph:
    if isinstance(source.graph, ArraySource):
        graph = with_checked_endpoints(_unpacked(run, source.graph.graph))
    else:
        graph = ingest_dense(run, source.graph)
    nodes, staged = list(graph.nodes), stage(run, [mask.ids for mask in source.masks])
    for mask in source.masks:
        folder, masked = run.folder("mask"), nodes[mask.node_type]
        spans = ranges(masked.count, run.budget.rows(2, masked.count))
        saved = run.map("read input", save_mask, [(staged[mask.ids].rows, *span, folder / span[0]) for span in spans])
        nodes[mask.node_type] = replace(masked, features=(*masked.features, Feature(mask.name, Rows(bool, (), saved))))
    return replace(graph, nodes=tuple(nodes), notes=(*graph.notes, *source.notes))


def _unpacked(run: Run, graph: DenseGraph) -> DenseGraph:
    """A compressed array can only be read from its start, so each is unpacked into scratch."""
    members = [piece for rows in arrays_of(graph) for piece, _, _ in rows.windows if isinstance(piece, Member)]
    folder = run.folder("unpacked")
    targets = {(each.archive, each.name): folder / f"{n}.npy" for n, each in enumerate(members) if each.compressed}
    run.map("read input", unpack_member, [(*packed, target) for packed, target in targets.items()])

    def readable(rows: Rows) -> Rows:
        member = rows.windows[0].piece if rows.windows else None
        if not (isinstance(member, Member) and member.compressed):
            return rows
        array = replace(member.array, location=targets[member.archive, member.name])
        return Rows(rows.dtype, rows.row_shape, [replace(member, compressed=False, array=array)])

    unpacked: DenseGraph = map_rows(graph, readable)
    return unpacked
