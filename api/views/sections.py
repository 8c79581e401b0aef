"""The tables that notebooks and the page share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..flows.budget import format_size
from ..storage.store import Store
from .markup import Markup, facts, join, table, tag
from .statistics import feature_columns

if TYPE_CHECKING:
    from ..inspecting import Report

MOST_NOTEBOOK_ROWS = 32


def listing(header: Sequence[str], rows: Sequence[Sequence[str]], most: int | None, text_columns: int = 1) -> Markup:
    """A table of the first `most` rows, which says how many it leaves out."""
    shown = rows[:most]
    more = tag("p", f"and {len(rows) - len(shown):,} more") if len(shown) < len(rows) else ""
    return join([table(header, shown, text_columns), more])


def notes(report: "Report") -> Markup:
    return join(tag("p", note, class_="note") for note in report.notes)


def settings(store: Store) -> Markup:
    manifest = store.manifest
    return facts(
        {
            "assignment": manifest.method,
            "HALO hops": f"{manifest.halo_hops}{', and out-edges' * manifest.halo_out_edges}",
            "reverse edges": "added" if manifest.undirected else "not added",
            "order of in-edges": f"by {manifest.sort_edges_by}" if manifest.sort_edges_by else "as in the input",
            **({"held out": ", ".join(split.name for split in manifest.splits)} if manifest.splits else {}),
            "numbering": manifest.numbering,
        }
    )


def types(store: Store, most: int | None = None, part: int | None = None) -> Markup:
    """The owned nodes and edges of each type, in the graph or in one part."""
    rows = []
    for schema in (store.node_schema, store.edge_schema):
        counts = schema.counts.sum(axis=0) if part is None else schema.counts[part]
        rows += [[schema.kind, name, f"{count:,}"] for name, count in zip(schema.names, counts.tolist(), strict=True)]
    return listing(["kind", "type", "count"], rows, most, text_columns=2)


def features(store: Store, most: int | None = None) -> Markup:
    rows = [
        [*names, str(shape), format_size(size)]
        for *names, shape, size in zip(*feature_columns(store).values(), strict=True)
    ]
    if not rows:
        return tag("p", "The graph has no features.")
    return listing(["kind", "type", "feature", "dtype", "row shape", "size"], rows, most, text_columns=4)


def spread(report: "Report") -> Markup:
    """How the parts differ, in a table whose size does not depend on their number."""
    rows = []
    for title, field, show in (
        ("owned nodes", "owned_nodes", "{:,.0f}".format),
        ("HALO nodes", "halo_nodes", "{:,.0f}".format),
        ("edges", "edges", "{:,.0f}".format),
        ("cut", "cut", "{:.1%}".format),
        ("size", "bytes", format_size),
    ):
        values = np.array([getattr(part, field) for part in report.parts])
        figures = (float(each) for each in (values.min(), values.mean(), values.max()))
        rows.append([title, *map(show, figures), f"part {values.argmax()}"])
    return table(["per part", "least", "mean", "most", "most in"], rows)


def balance_line(report: "Report") -> Markup:
    worst = sorted(report.balance.items(), key=lambda item: -item[1])
    shown = ", ".join(f"{name} {ratio:.3f}" for name, ratio in worst[:6])
    return tag("p", f"Largest part over the mean: {shown}", f" and {len(worst) - 6:,} more" * (len(worst) > 6))
