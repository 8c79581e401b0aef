"""The stages of ``--halo-hops`` and ``--halo-out-edges``.

Each hop, the blocks that hold the columns of a part's outermost layer hand it their edges, whose sources give
its next layer. Blocks are in order of global ID, so their shares end to end are already in CSC order.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from ..storage import layout
from ..storage.arrays import StoredArray
from ..storage.rows import Rows, Window, ranges
from ..storage.scratch import Saved
from ..tasks import deep_halo as tasks
from ..tasks.shuffle import Block
from ..tasks.structure import Layer, Parts
from .budget import TASKS_PER_STAGE
from .layout_options import LayoutOptions
from .run import Run
from .stitch import stitch

BYTES_PER_EDGE = 192


def deepen_halo(
    run: Run,
    parts: Parts,
    blocks: Sequence[tuple[Block, Saved]],
    first_layers: Sequence[Sequence[Layer]],
    first_arrays: Sequence[StoredArray],
    options: LayoutOptions,
    task_bytes: int,
) -> tuple[list[list[Layer]], list[int], list[StoredArray]]:
    """Each part's layers and number of HALO edges, and the arrays that were added."""
    folder, batch_rows = run.folder("deep-halo"), run.budget.rows(BYTES_PER_EDGE)
    dtype = blocks[0][1].spec.dtype if blocks else "int32"
    layers = [list(each) for each in first_layers]
    arrays = {array.location: array for array in first_arrays}

    def by_part(shares: Iterable[tasks.Shares]) -> list[Rows]:
        windows: list[list[Window]] = [[] for _ in layers]
        for part, *window in (share for each in shares for share in each):
            windows[part].append(Window(*window))  # type: ignore[arg-type]
        return [Rows(dtype, (4,), each) for each in windows]

    def add_layer(edges: Sequence[Rows], end: int) -> None:
        place = folder / f"layer-{len(layers[0]) + 1}"
        jobs = [
            (part, parts, tuple(each), edges[part], end, batch_rows, place / part) for part, each in enumerate(layers)
        ]
        added = run.map("deepen halo", tasks.add_layer, jobs, task_bytes)
        for each, (layer, _) in zip(layers, added, strict=True):
            each.append(layer)
        arrays.update(stitch(run, (receipt for _, receipt in added)))

    nothing = by_part([])
    in_edges, out_edges = nothing, nothing
    for hop in range(1, options.halo_hops):
        names = (layout.part_folder(parts.generation.folder, p) / layout.halo_nodes(hop) for p in range(len(parts)))
        outermost = {part: (layers[part][-1], arrays[name].rows()) for part, name in enumerate(names) if name in arrays}
        wanted = _nodes_by_block(run, parts, [block for block, _ in blocks], outermost, task_bytes)
        jobs = [
            (saved, nodes, folder / f"in-{hop}-{b.start}") for (b, saved), nodes in zip(blocks, wanted, strict=True)
        ]
        edges = by_part(run.map("deepen halo", tasks.collect_in_edges, [job for job in jobs if job[1]]))
        add_layer(edges, tasks.SOURCE)
        in_edges = [Rows.join(*pair) for pair in zip(in_edges, edges, strict=True)]
    if options.halo_out_edges:
        out_jobs = [(saved, parts, folder / f"out-{block.start}") for block, saved in blocks]
        out_edges = by_part(run.map("out-edges", tasks.collect_out_edges, out_jobs))
        add_layer(out_edges, tasks.DESTINATION)

    last_jobs = [
        (part, parts, each, in_edges[part], out_edges[part], batch_rows, folder / f"spill-{part}")
        for part, each in enumerate(layers)
    ]
    written = run.map("halo edges", tasks.write_halo_edges, last_jobs, task_bytes)
    arrays.update(stitch(run, (receipt for _, receipt in written)))
    run.free(folder)
    return layers, [count for count, _ in written], list(arrays.values())[len(first_arrays) :]


def _nodes_by_block(
    run: Run, parts: Parts, blocks: Sequence[Block], layers: dict[int, tuple[Layer, Rows]], task_bytes: int
) -> list[dict[int, Rows]]:
    """For each block, the nodes of each part's layer that are among its columns."""
    limits = np.array([[block.low, block.high] for block in blocks], np.int64).reshape(-1)
    each_layer = [layer for layer, _ in layers.values()]
    batches = ranges(len(layers), -(-len(layers) // TASKS_PER_STAGE))
    jobs = [(each_layer[start:stop], parts.num_nodes, limits) for start, stop in batches]
    counted = (
        counts for batch in run.map("deepen halo", tasks.count_nodes_below, jobs, task_bytes) for counts in batch
    )
    wanted: list[dict[int, Rows]] = [{} for _ in blocks]
    for (part, (_, nodes)), counts in zip(layers.items(), counted, strict=True):
        for by_part, (start, stop) in zip(wanted, counts.reshape(-1, 2).tolist(), strict=True):
            if start < stop:
                by_part[part] = nodes.cut(start, stop)
    return wanted
