"""Pictures as SVG, which both a notebook and a page show with no plotting library."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..storage.errors import InputError
from ..storage.location import Location, PathLike
from .markup import Markup, printable, tag

WIDTH = 560
INK, MUTED, GRID, EMPTY = "#1c2430", "#5b6675", "#dfe3e9", "#f4f6f9"
# Okabe and Ito's colours, which readers with any kind of colour blindness tell apart.
BLUE, ORANGE = "#0072b2", "#e69f00"
LETTER_WIDTH = 7


@dataclass(frozen=True, repr=False)
class Drawing:
    """A picture. A notebook shows it, and `save` writes it."""

    title: str
    svg: Markup

    def _repr_svg_(self) -> str:
        return str(self.svg)

    def __repr__(self) -> str:
        return f"<drawing: {printable(self.title)}>"

    def save(self, filename: PathLike) -> None:
        """Write the picture. A name without an ending gets ``.svg``."""
        location = Location.of(filename)
        if "." not in location.name:
            location = Location(f"{location.url}.svg")
        if not location.name.lower().endswith(".svg"):
            raise InputError(f"Pictures are drawn as SVG, and {location} is not named so. End the name with .svg.")
        location.write(self.svg.encode())


def drawing(title: str, subtitle: str, height: float, shapes: Iterable[str]) -> Drawing:
    """The shapes under two lines of heading, on white so that they also show in a dark theme."""
    svg = tag(
        "svg",
        tag("rect", width="100%", height="100%", fill="white"),
        label(12, 22, title, fill=INK, font_size=14, font_weight="bold"),
        label(12, 40, subtitle),
        *shapes,
        xmlns="http://www.w3.org/2000/svg",
        width=WIDTH,
        height=int(height),
        viewBox=f"0 0 {WIDTH} {int(height)}",
        role="img",
        aria_label=f"{title}. {subtitle}",
        font_family="Helvetica, Arial, sans-serif",
        font_size=12,
        fill=MUTED,
    )
    return Drawing(title, svg)


def label(x: float, y: float, text: str, anchor: str = "start", **style: str | float) -> Markup:
    return tag("text", text, x=x, y=y, text_anchor=anchor, **style)


def box(x: float, y: float, width: float, height: float, fill: str, hint: str = "") -> Markup:
    return tag("rect", tag("title", hint) if hint else "", x=x, y=y, width=width, height=height, fill=fill)


def line(x1: float, y1: float, x2: float, y2: float, stroke: str = GRID, **style: str | float) -> Markup:
    return tag("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **style)


def legend(colours: Mapping[str, str]) -> list[Markup]:
    """A key in the top right corner."""
    shapes, x = [], WIDTH - 4
    for name, colour in reversed(list(colours.items())):
        x -= LETTER_WIDTH * len(name) + 26
        shapes += [box(x, 12, 11, 11, colour), label(x + 15, 22, name)]
    return shapes


def shortened(name: str, letters: int) -> str:
    """Without its middle, since related names differ at either end."""
    name = printable(name)
    return name if len(name) <= letters else f"{name[: letters // 2]}…{name[-((letters - 1) // 2) :]}"


def compact(number: float) -> str:
    """Three digits and a suffix: 1.25M."""
    rounded = float(f"{number:.3g}")
    power = min(4, int(math.log10(max(1, rounded))) // 3)
    return f"{rounded / 1000**power:g}{['', 'k', 'M', 'B', 'T'][power]}"


def round_ticks(low: float, high: float, least_step: float) -> list[float]:
    """About five round values, from at most `low` to at least `high`."""
    rough = max((high - low) / 5, least_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = math.floor(low / step)
    return [step * each for each in range(first, max(first + 1, math.ceil(high / step)) + 1)]
