"""The kinds of chart, as functions from numbers to shapes. Each fills the space under a drawing's heading."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..storage.rows import Array
from .markup import Markup, tag
from .svg import BLUE, EMPTY, INK, MUTED, ORANGE, WIDTH, box, compact, label, line, round_ticks, shortened

LEFT, RIGHT, TOP, BOTTOM, HEIGHT = 58, WIDTH - 18, 60, 250, 296
NAMES_WIDTH, ROW_HEIGHT = 170, 24
MATRIX_SIDE = 384
MOST_SEPARATE_BARS, MOST_LABELS, MOST_NUMBERED_CELLS, SHADES = 128, 16, 8, 16


def columns(
    stack: Mapping[str, Array], ticks: Mapping[float, str], names: Mapping[int, str], caption: str, hints: Sequence[str]
) -> list[Markup]:
    """Stacked bars. `stack` has the values of each colour, `ticks` the vertical axis, `names` the labelled bars."""
    scale, count = (BOTTOM - TOP) / max(ticks), len(hints)
    step, shapes = (RIGHT - LEFT) / count, []
    for value, text in ticks.items():
        y = BOTTOM - value * scale
        shapes += [line(LEFT, y, RIGHT, y), label(LEFT - 6, y + 4, text, "end")]
    tops = BOTTOM - np.cumsum(list(stack.values()), axis=0) * scale
    for (colour, values), ys in reversed(list(zip(stack.items(), tops, strict=True))):
        if count > MOST_SEPARATE_BARS:
            outline = "".join(f"V{y:.1f}H{LEFT + (n + 1) * step:.2f}" for n, y in enumerate(ys))
            shapes.append(tag("path", d=f"M{LEFT} {BOTTOM}{outline}V{BOTTOM}z", fill=colour))
        else:
            for n, y in enumerate(ys):
                shapes.append(box(LEFT + (n + 0.1) * step, y, 0.8 * step, values[n] * scale, colour, hints[n]))
    shapes += [label(LEFT + (n + 0.5) * step, BOTTOM + 16, name, "middle") for n, name in names.items()]
    return [*shapes, label((LEFT + RIGHT) / 2, BOTTOM + 36, caption, "middle")]


def spaced(count: int, most: int = MOST_LABELS) -> range:
    """At most `most` of `count` positions, a power of two apart."""
    return range(0, count, 1 << (-(-count // most) - 1).bit_length())


def rows_height(rows: int) -> int:
    return TOP + rows * ROW_HEIGHT + 28


def strips(ratios: Mapping[str, Array]) -> list[Markup]:
    """A row for each name, with a mark for each value. The largest is highlighted and written out."""
    everything = np.concatenate(list(ratios.values()))
    ticks = round_ticks(min(0.98, everything.min()), max(1.02, everything.max()), 0.01)
    shapes, place = _row_axes(list(ratios), ticks, "{:.4g}".format)
    shapes.append(line(place(1), TOP, place(1), TOP + len(ratios) * ROW_HEIGHT, MUTED, stroke_dasharray="3 3"))
    for row, values in enumerate(ratios.values()):
        y, largest = TOP + (row + 0.5) * ROW_HEIGHT, float(values.max())
        marks = "".join(f"M{x} {y - 6}v12" for x in sorted({round(place(value)) for value in values.tolist()}))
        shapes += [
            tag("path", d=marks, stroke=BLUE, stroke_width=2, opacity=0.75),
            box(place(largest) - 2, y - 8, 4, 16, ORANGE, f"part {values.argmax()}"),
            label(RIGHT + 6, y + 4, f"{largest:.3f}", "end", fill=INK),
        ]
    return shapes


def bars(values: Mapping[str, float], show: Callable[[float], str]) -> list[Markup]:
    """A horizontal bar for each name, with its value written out."""
    scale, shapes = (RIGHT - NAMES_WIDTH - 70) / (max(values.values()) or 1), _row_names(list(values))
    for row, value in enumerate(values.values()):
        y = TOP + row * ROW_HEIGHT
        shapes += [
            box(NAMES_WIDTH, y + 4, value * scale, ROW_HEIGHT - 8, BLUE),
            label(NAMES_WIDTH + value * scale + 6, y + 16, show(value), fill=INK),
        ]
    return shapes


def _row_names(names: Sequence[str]) -> list[Markup]:
    return [
        tag("g", tag("title", name), label(NAMES_WIDTH - 12, TOP + row * ROW_HEIGHT + 16, shortened(name, 23), "end"))
        for row, name in enumerate(names)
    ]


def _row_axes(
    names: Sequence[str], ticks: Sequence[float], show: Callable[[float], str]
) -> tuple[list[Markup], Callable[[float], float]]:
    def place(value: float) -> float:
        return NAMES_WIDTH + (value - ticks[0]) / (ticks[-1] - ticks[0]) * (RIGHT - NAMES_WIDTH - 56)

    bottom, shapes = TOP + len(names) * ROW_HEIGHT, _row_names(names)
    for tick in ticks:
        shapes += [line(place(tick), TOP, place(tick), bottom), label(place(tick), bottom + 16, show(tick), "middle")]
    return shapes, place


def matrix(cells: Array, group: int, across: str, down: str) -> list[Markup]:
    """A square heat map, whose cells each stand for `group` rows and columns. Shades follow the square root."""
    count, largest, left = len(cells), max(1, int(cells.max())), LEFT + 6
    side = MATRIX_SIDE / count
    shades = np.ceil(np.sqrt(cells / largest) * SHADES).astype(int)
    outlines = defaultdict(list)
    for row, column in np.argwhere(cells).tolist():
        outlines[int(shades[row, column])].append(f"M{column} {row}h1v1h-1z")
    paths = (tag("path", d="".join(squares), fill=_shade(shade)) for shade, squares in outlines.items())
    shapes = [
        box(left, TOP, MATRIX_SIDE, MATRIX_SIDE, EMPTY),
        tag("g", *paths, transform=f"translate({left} {TOP}) scale({side})", shape_rendering="crispEdges"),
        label(left + MATRIX_SIDE / 2, TOP + MATRIX_SIDE + 36, across, "middle"),
        label(-TOP - MATRIX_SIDE / 2, 20, down, "middle", transform="rotate(-90)"),
    ]
    for n in spaced(count, MOST_LABELS if count <= MOST_LABELS else 8):
        shapes += [
            label(left + (n + 0.5) * side, TOP + MATRIX_SIDE + 16, str(n * group), "middle"),
            label(left - 6, TOP + (n + 0.5) * side + 4, str(n * group), "end"),
        ]
    for row, column in np.argwhere(cells).tolist() if count <= MOST_NUMBERED_CELLS else ():
        x, y, dark = left + (column + 0.5) * side, TOP + (row + 0.5) * side + 4, shades[row, column] > SHADES // 2
        shapes.append(label(x, y, compact(cells[row, column]), "middle", fill="white" if dark else INK))
    return shapes + _shade_key(left + MATRIX_SIDE + 20, largest)


def _shade_key(x: float, largest: int) -> list[Markup]:
    step = MATRIX_SIDE / SHADES
    shapes = [box(x, TOP + n * step, 14, step, _shade(SHADES - n)) for n in range(SHADES)]
    for value in {round(largest * share**2) for share in (0, 0.25, 0.5, 0.75, 1)}:
        shapes.append(label(x + 20, TOP + MATRIX_SIDE * (1 - math.sqrt(value / largest)) + 4, compact(value)))
    return shapes


def _shade(level: int) -> str:
    """From pale to dark blue."""
    ends = zip((214, 232, 246), (0, 58, 112), strict=True)
    return "#" + "".join(f"{round(pale + (dark - pale) * level / SHADES):02x}" for pale, dark in ends)
