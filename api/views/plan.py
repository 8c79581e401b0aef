"""A plan as a picture: its stages in order, with a square for each task."""

from ..flows.budget import format_size
from ..flows.estimate import Estimate
from ..tables import counted
from .markup import tag
from .svg import BLUE, EMPTY, INK, MUTED, WIDTH, Drawing, box, drawing, label

TOP, BOX_HEIGHT, GAP, MARGIN = 54, 46, 14, 24
MOST_SQUARES, SQUARE_STEP = 55, 9


def draw_stages(estimate: Estimate) -> Drawing:
    shapes = []
    for number, stage in enumerate(estimate.stages):
        top = TOP + number * (BOX_HEIGHT + GAP)
        figures = f"{counted(stage.tasks, 'task')}, {format_size(estimate.stage_memory(stage))} of memory"
        if stage.scratch_bytes:
            figures += f", {format_size(stage.scratch_bytes)} of scratch"
        if number:
            shapes.append(tag("path", d=f"M{WIDTH // 2} {top - GAP}v{GAP}m-4 -6l4 6l4 -6", fill="none", stroke=MUTED))
        shapes += [
            tag("rect", x=12, y=top, width=WIDTH - 24, height=BOX_HEIGHT, rx=6, fill=EMPTY, stroke=MUTED),
            label(MARGIN, top + 19, stage.name, fill=INK, font_weight="bold"),
            label(WIDTH - MARGIN, top + 19, figures, "end"),
            *(box(MARGIN + task * SQUARE_STEP, top + 29, 7, 7, BLUE) for task in range(min(stage.tasks, MOST_SQUARES))),
        ]
        if stage.tasks > MOST_SQUARES:
            shapes.append(label(MARGIN + MOST_SQUARES * SQUARE_STEP, top + 36, "…"))
    height = TOP + len(estimate.stages) * (BOX_HEIGHT + GAP)
    return drawing("Stages", f"About {counted(estimate.tasks, 'task')} in all. A square is one.", height, shapes)
