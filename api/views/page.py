"""``halocut inspect --html``: one page that needs no other file, no network and no script."""

from ..flows.budget import format_size
from ..inspecting import Report
from ..storage.store import Store
from . import sections
from .markup import Markup, folded, join, table, tag
from .network import MOST_LABELLED, is_drawable
from .plots import Plots

MOST_OPEN_ROWS, MOST_DRAWN_PARTS = 32, 4
HEAD = Markup("""<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 Helvetica, Arial, sans-serif; color: #1c2430; background: white; margin: 0 auto;
  padding: 16px 20px 48px; max-width: 1160px }
h1, p { overflow-wrap: anywhere }
h1 { margin-bottom: 12px }
h2 { margin: 32px 0 10px; font-size: 19px; border-bottom: 1px solid #dfe3e9 }
dl { display: flex; flex-wrap: wrap; gap: 10px; margin: 0 }
dl div { flex: 1 1 130px; background: #f4f6f9; border-radius: 6px; padding: 10px 14px }
dt, figcaption { color: #5b6675; font-size: 13px }
dd { margin: 0; font-size: 22px }
.note { border-left: 4px solid #e69f00; padding-left: 10px }
.plots { display: flex; flex-wrap: wrap; gap: 20px 32px }
figure { margin: 0; width: 560px; max-width: 100%; break-inside: avoid }
figcaption { padding: 0 12px }
svg { max-width: 100%; height: auto }
section { overflow-x: auto }
table { border-collapse: collapse; margin: 10px 0; font-variant-numeric: tabular-nums }
th, td { padding: 3px 12px; text-align: right; border-bottom: 1px solid #eceff3; white-space: nowrap }
td[style] { white-space: normal; overflow-wrap: break-word; max-width: 28em }
</style>""")


def page(store: Store, report: Report) -> str:
    parts = table(*report.part_table())
    body = [
        tag("h1", report.graph_name),
        _headline(report),
        sections.notes(report),
        _section("Quality", _plots(store)),
        _section("Parts", sections.spread(report), _fold_if_long("parts", report.num_parts, parts)),
        _drawn_parts(store),
        _section(
            "Types", _fold_if_long("types", len(report.node_types) + len(report.edge_types), sections.types(store))
        ),
        _section("Features", sections.features(store)),
        _section("Settings", sections.settings(store)),
    ]
    head = tag("head", HEAD, tag("title", f"{report.graph_name}: halocut partition"))
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', *body), lang='en')}\n"


def _section(title: str, *children: str) -> Markup:
    return tag("section", tag("h2", title), *children)


def _fold_if_long(what: str, rows: int, content: Markup) -> Markup:
    return folded(f"All {rows:,} {what}", content) if rows > MOST_OPEN_ROWS else content


def _headline(report: Report) -> Markup:
    figures = {
        "parts": f"{report.num_parts:,}",
        "nodes": f"{report.num_nodes:,}",
        "edges": f"{report.num_edges:,}",
        "cut": f"{report.cut:.1%}",
        "HALO nodes": f"{report.halo_nodes:,}",
        "size": format_size(report.bytes),
    }
    return tag("dl", *(tag("div", tag("dt", name), tag("dd", value)) for name, value in figures.items()))


def _plots(store: Store) -> Markup:
    plots = Plots(store)
    captioned = [
        (plots.halo(), "HALO nodes belong to other parts. A part fetches their features, and does not train on them."),
        (plots.cut(), f"A random assignment would cut about {1 - 1 / store.num_parts:.1%}."),
        (plots.balance(), "Trainers wait for the slowest, so the largest part sets the pace."),
        (plots.degrees(), "All edges into a node go to one part, so hubs limit the balance of edges."),
        (plots.traffic(), "A column darker than the rest is a part that many others fetch from."),
        (plots.traffic("cut_edges"), "Neighbour sampling crosses between parts along these edges."),
    ]
    return tag("div", *(tag("figure", each.svg, tag("figcaption", text)) for each, text in captioned), class_="plots")


def _drawn_parts(store: Store) -> Markup:
    """The first parts, if they are small enough to read. Pages get passed on, so they show no original ID."""
    first = (store.part(number) for number in range(min(store.num_parts, MOST_DRAWN_PARTS)) if store.has_part(number))
    small = [part.number for part in first if is_drawable(part) and 0 < part.num_nodes <= MOST_LABELLED]
    figures = [tag("figure", Plots(store).part(number, "global").svg) for number in small]
    return _section("Small parts", tag("div", *figures, class_="plots")) if figures else join([])
