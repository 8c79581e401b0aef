"""A plan as a picture: its stages in order, with a square for each task."""

from dataclasses import dataclass
from html import escape

from .flows.budget import format_size
from .flows.estimate import Estimate
from .storage.errors import InputError
from .storage.location import Location, PathLike
from .tables import counted

WIDTH, BOX_HEIGHT, GAP, MARGIN = 620, 52, 18, 12
MOST_SQUARES, SQUARE_STEP = 64, 9


@dataclass(frozen=True, repr=False)
class Drawing:
    svg: str

    def _repr_svg_(self) -> str:
        return self.svg

    def save(self, filename: PathLike) -> None:
        """Write the picture. A name without an ending gets ``.svg``."""
        location = Location.of(filename)
        if "." not in location.name:
            location = Location(f"{location.url}.svg")
        if not location.name.lower().endswith(".svg"):
            raise InputError(f"A plan is drawn as SVG, and {location} is not named so. End the name with .svg.")
        location.write(self.svg.encode())


def draw_stages(estimate: Estimate) -> Drawing:
    shapes = []
    for number, stage in enumerate(estimate.stages):
        top = 1 + number * (BOX_HEIGHT + GAP)
        figures = f"{counted(stage.tasks, 'task')}, {format_size(estimate.stage_memory(stage))} of memory"
        if stage.scratch_bytes:
            figures += f", {format_size(stage.scratch_bytes)} of scratch"
        if number:
            shapes.append(f'<path d="M{WIDTH // 2} {top - GAP}v{GAP}m-4 -6l4 6l4 -6" fill="none" stroke="#667"/>')
        shapes += [
            f'<rect x="1" y="{top}" width="{WIDTH - 2}" height="{BOX_HEIGHT}" rx="6" fill="#f4f6fa" stroke="#667"/>',
            f'<text x="{MARGIN}" y="{top + 21}" font-weight="bold">{escape(stage.name)}</text>',
            f'<text x="{WIDTH - MARGIN}" y="{top + 21}" text-anchor="end">{figures}</text>',
            *(
                f'<rect x="{MARGIN + task * SQUARE_STEP}" y="{top + 33}" width="7" height="7" fill="#36c"/>'
                for task in range(min(stage.tasks, MOST_SQUARES))
            ),
        ]
        if stage.tasks > MOST_SQUARES:
            shapes.append(f'<text x="{MARGIN + MOST_SQUARES * SQUARE_STEP}" y="{top + 40}">&#8230;</text>')
    height = len(estimate.stages) * (BOX_HEIGHT + GAP) - GAP + 2
    return Drawing(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" '
        f'font-size="13" fill="#112">{"".join(shapes)}</svg>'
    )
