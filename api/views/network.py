"""A small part drawn as a network."""

from collections.abc import Iterator

import numpy as np

from ..book import NodeBook
from ..storage.errors import InputError, unknown_name
from ..storage.part import StoredPart
from ..storage.rows import Array
from ..tables import counted
from .markup import Markup, tag
from .svg import BLUE, INK, ORANGE, WIDTH, Drawing, drawing, label, legend, shortened

MOST_NODES, MOST_EDGES, MOST_LABELLED = 1_000, 10_000, 80
TOP, HEIGHT, MARGIN = 48, 460, 34
LAYOUT_ROUNDS = 120
LABELS = ("original", "global", "local")


def is_drawable(part: StoredPart) -> bool:
    return part.num_nodes <= MOST_NODES and part.num_edges <= MOST_EDGES


def draw_part(part: StoredPart, labels: str) -> Drawing:
    if labels not in LABELS:
        raise unknown_name("kind of label", labels, LABELS)
    if not is_drawable(part):
        raise InputError(
            f"Part {part.number} has {part.num_nodes:,} nodes with its HALO and {part.num_edges:,} edges, and at most "
            f"{MOST_NODES:,} and {MOST_EDGES:,} are drawn. Use plot.halo() and plot.traffic(), or cut into more parts."
        )
    sources, destinations = np.asarray(part.indices), np.repeat(np.arange(part.num_nodes), np.diff(part.indptr))
    corner, size = np.array([MARGIN, TOP + MARGIN]), np.array([WIDTH, HEIGHT - TOP]) - 2 * MARGIN
    places = corner + size * spring_layout(part.num_nodes, sources, destinations)
    labelled = part.num_nodes <= MOST_LABELLED
    radius = 7.0 if labelled else 3.5
    shapes = [*_edges(part, places, sources, destinations, radius), *_nodes(part, places, labels, radius, labelled)]
    subtitle = (
        f"{part.num_owned_nodes:,} owned and {part.num_halo_nodes:,} HALO nodes, {counted(part.num_edges, 'edge')}"
    )
    subtitle += f". Labels are {labels} IDs." * labelled
    return drawing(f"Part {part.number}", subtitle, HEIGHT, shapes + legend({"owned": BLUE, "HALO": ORANGE}))


def spring_layout(count: int, sources: Array, destinations: Array) -> Array:
    """Places in the unit square, by Fruchterman and Reingold's forces: nodes repel, and edges pull."""
    if count < 2:
        return np.full((count, 2), 0.5)
    linked = np.zeros((count, count), np.float32)
    linked[sources, destinations] = linked[destinations, sources] = 1
    places, spacing = np.random.default_rng(0).random((count, 2), np.float32) - 0.5, count**-0.5
    for heat in np.linspace(0.15, 0.002, LAYOUT_ROUNDS).tolist():
        x, y = places.T
        squares = np.maximum((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2, 1e-6)
        push = spacing**2 / squares - linked * np.sqrt(squares) / spacing
        np.fill_diagonal(push, 0)
        # The pull to the centre keeps nodes without edges from squeezing the others into a corner.
        force = places * (push.sum(axis=1, keepdims=True) - 1) - push @ places
        places += force * np.minimum(1, heat / np.maximum(np.linalg.norm(force, axis=1, keepdims=True), 1e-9))
    scaled: Array = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    return scaled


def _edges(part: StoredPart, places: Array, sources: Array, destinations: Array, radius: float) -> Iterator[Markup]:
    """Arrows; in the HALO's colour where they touch it."""
    outlines: dict[bool, list[str]] = {False: [], True: []}
    for source, destination in dict.fromkeys(zip(sources.tolist(), destinations.tolist(), strict=True)):
        start, end = complex(*places[source]), complex(*places[destination])
        if start == end:
            outline = f"M{start.real:.1f} {start.imag:.1f}a{radius} {radius} 0 1 0 -0.1 0.1"
        else:
            along = (end - start) / abs(end - start) * radius
            tip = end - along
            points = (start, tip, tip - along * (1 + 0.45j), tip, tip - along * (1 - 0.45j))
            outline = "M" + "L".join(f"{point.real:.1f} {point.imag:.1f}" for point in points)
        outlines[max(source, destination) >= part.num_owned_nodes].append(outline)
    for in_halo, colour in ((True, ORANGE), (False, BLUE)):
        yield tag("path", d="".join(outlines[in_halo]), fill="none", stroke=colour, opacity=0.6)


def _nodes(part: StoredPart, places: Array, labels: str, radius: float, labelled: bool) -> Iterator[Markup]:
    book, global_ids = NodeBook(part.graph, part.graph.node_schema), np.asarray(part.node_ids)
    ids = {"global": list(map(str, global_ids)), "local": list(map(str, range(part.num_nodes)))}
    if labels == "original":  # only these need other parts, which a fetched store may lack
        types = [f"{name} " * (len(part.graph.node_types) > 1) for name in part.graph.node_types]
        pairs = zip(book.type_of(global_ids), book.to_original(global_ids), strict=True)
        ids = {"original": [f"{types[type_id]}{original}" for type_id, original in pairs], **ids}
    for local, ((x, y), owner) in enumerate(zip(places.tolist(), book.owner(global_ids), strict=True)):
        hint = tag("title", *(f"{kind} ID {values[local]}, " for kind, values in ids.items()), f"owned by part {owner}")
        yield tag("circle", hint, cx=x, cy=y, r=radius, fill=BLUE if owner == part.number else ORANGE, stroke="white")
    if labelled:
        names = zip(places.tolist(), ids[labels], strict=True)
        texts = (label(x, y - radius - 3, shortened(name, 11), "middle") for (x, y), name in names)
        yield tag("g", *texts, fill=INK, font_size=11, stroke="white", stroke_width=2.5, paint_order="stroke")
