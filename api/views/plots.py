"""The plots of a store, for a notebook and for the page alike."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from ..storage.errors import unknown_name
from ..storage.rows import Array
from ..storage.store import Store
from ..tables import counted
from . import charts
from .markup import Markup
from .network import draw_part
from .statistics import TRAFFIC_COLUMNS, degree_bounds, degree_counts, loads, over_mean
from .svg import BLUE, ORANGE, Drawing, compact, drawing, legend, round_ticks

MOST_QUANTITIES, MOST_CELLS, MOST_BARS = 24, 128, 1024
TRAFFIC_BATCH_ROWS = 1 << 18


class Plots:
    """``graph.plot``: each method returns a `Drawing`. Only `part` reads more than the stored figures."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __repr__(self) -> str:
        return "<plots: balance(), halo(), cut(), traffic(), degrees(), part(number)>"

    def balance(self) -> Drawing:
        """Each part's load over the mean, for nodes, edges and each other balanced quantity."""
        ratios = {name: over_mean(values) for name, values in loads(self._store).items()}
        subtitle = "A mark for each part: its load over the mean. The largest is written out."
        if len(ratios) > MOST_QUANTITIES:
            subtitle = f"Each part's load over the mean, for the {MOST_QUANTITIES} least even of {len(ratios):,}"
            ratios = dict(sorted(ratios.items(), key=lambda item: -item[1].max())[:MOST_QUANTITIES])
        return drawing("Balance", subtitle, charts.rows_height(len(ratios)), charts.strips(ratios))

    def halo(self) -> Drawing:
        """Each part's owned nodes, with its HALO nodes on top."""
        owned = self._store.node_schema.counts.sum(axis=1)
        halo = np.array([sum(entry.halo_layers) for entry in self._store.manifest.parts])
        shapes = _by_part({BLUE: owned, ORANGE: halo}, compact, 1, lambda n: f"{owned[n]:,} owned, {halo[n]:,} HALO")
        subtitle = f"{halo.sum() / max(1, owned.sum()):,.2f} HALO nodes for each owned node"
        return drawing(
            "Owned and HALO nodes", subtitle, charts.HEIGHT, shapes + legend({"owned": BLUE, "HALO": ORANGE})
        )

    def cut(self) -> Drawing:
        """The share of each part's edges whose source another part owns."""
        cut = np.array([entry.cut_edges for entry in self._store.manifest.parts])
        shares = cut / np.maximum(1, self._store.edge_schema.counts.sum(axis=1))
        shapes = _by_part({BLUE: shares * 100}, "{:g}%".format, 0.01, lambda n: f"{cut[n]:,} edges, {shares[n]:.1%}")
        subtitle = f"Edges whose source another part owns: {cut.sum() / max(1, self._store.num_edges):.1%} of all"
        return drawing("Cut", subtitle, charts.HEIGHT, shapes)

    def traffic(self, measure: str = "halo_nodes") -> Drawing:
        """What each part needs from each other part: ``"halo_nodes"`` of the first layer, or ``"cut_edges"``."""
        if measure not in TRAFFIC_COLUMNS[2:]:
            raise unknown_name("measure of traffic", measure, TRAFFIC_COLUMNS[2:])
        group = -(-self._store.num_parts // MOST_CELLS)
        cells = np.zeros((-(-self._store.num_parts // group),) * 2, np.int64)
        for _, rows in self._store.traffic_rows().stream(TRAFFIC_BATCH_ROWS):
            np.add.at(cells, (rows[:, 0] // group, rows[:, 1] // group), rows[:, TRAFFIC_COLUMNS.index(measure)])
        subtitle = "What each part has from each owner"
        if group > 1:
            subtitle += f", summed over {group} by {group} parts"
        shapes = charts.matrix(cells, group, "owner", "part that needs them")
        title = f"Traffic in {'HALO nodes' if measure == 'halo_nodes' else 'cut edges'}"
        return drawing(title, subtitle, charts.TOP + charts.MATRIX_SIDE + 48, shapes)

    def degrees(self, part: int | None = None) -> Drawing:
        """The distribution of in-degrees, in the whole graph or in one part."""
        counts = degree_counts(self._store, part)
        least, most = degree_bounds(len(counts))
        # One node stands half a decade high, so that it shows beside none.
        heights = np.where(counts > 0, np.log10(np.maximum(1, counts)) + 0.5, 0)
        ticks = {power + 0.5: compact(10**power) for power in range(math.ceil(math.log10(max(2, counts.max()))) + 1)}
        names = {n: str(least[n]) if least[n] < 10**5 else compact(least[n]) for n in charts.spaced(len(counts), 13)}
        hints = [
            f"in-degree {least[n]:,} to {most[n]:,}: {counted(count, 'node')}"
            for n, count in enumerate(counts.tolist())
        ]
        shapes = charts.columns(
            {BLUE: heights}, ticks, names, "in-degree, from this value to just under twice it", hints
        )
        title = "In-degrees" if part is None else f"In-degrees in part {part}"
        return drawing(title, "Owned nodes, on a logarithmic scale", charts.HEIGHT, shapes)

    def part(self, number: int, labels: str = "original") -> Drawing:
        """A small part with its HALO. `labels` chooses the IDs shown: ``"original"``, ``"global"`` or ``"local"``."""
        return draw_part(self._store.part(number), labels)


def _by_part(
    stack: Mapping[str, Array], show: Callable[[float], str], least_step: float, hint: Callable[[int], str]
) -> list[Markup]:
    """A bar for each part. Many parts are sorted, since their shape says more than their numbers."""
    totals = np.sum(list(stack.values()), axis=0)
    order, caption = np.arange(len(totals)), "part"
    names = {n: str(n) for n in charts.spaced(len(order))}
    if len(order) > charts.MOST_SEPARATE_BARS:
        ranks = np.linspace(0, len(order) - 1, min(len(order), MOST_BARS)).round().astype(int)
        order, names = np.argsort(-totals, kind="stable")[ranks], {}
        caption = f"{len(totals):,} parts, from the highest (part {order[0]}) to the lowest (part {order[-1]})"
    ticks = {value: show(value) for value in round_ticks(0, totals.max(), least_step)}
    hints = [f"part {n}: {hint(n)}" for n in order.tolist()]
    return charts.columns({colour: values[order] for colour, values in stack.items()}, ticks, names, caption, hints)
