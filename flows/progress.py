"""Progress: a bar per stage on a terminal or in a notebook, a line per stage in a log."""

import logging
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from importlib import import_module
from typing import Any

log = logging.getLogger(__name__)
BAR_DELAY_SECONDS = REDRAW_SECONDS = 0.2


class Progress:
    def __init__(self, visible: bool) -> None:
        self._visible = visible
        self._panel = _Panel() if visible and _in_notebook() else None
        self.seconds: dict[str, float] = defaultdict(float)

    def say(self, text: str) -> None:
        if self._panel:
            self._panel.say(text)
        elif self._visible:
            print(text, file=sys.stderr)

    @contextmanager
    def stage(self, name: str, tasks: int, done: int) -> Iterator[Callable[[], None]]:
        """Yields the function to call as each task ends."""
        started = time.perf_counter()
        if self._panel:
            with self._panel.stage(name, tasks, done) as task_done:
                yield task_done
        elif self._visible and sys.stderr.isatty():
            from tqdm import tqdm

            with tqdm(desc=name, total=tasks, initial=done, unit="task", leave=False, delay=BAR_DELAY_SECONDS) as bar:
                yield bar.update
        else:
            if self._visible and name not in self.seconds:
                log.info("%s: %d task%s%s", name, tasks, "s" * (tasks != 1), f", {done} done before" * bool(done))
            yield lambda: None
        self.seconds[name] += time.perf_counter() - started


def _in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


@dataclass
class _Bar:
    tasks: int = 0
    done: int = 0
    seconds: float = 0.0
    stopped: bool = False

    def __str__(self) -> str:
        return f"{self.done:,} of {self.tasks:,}, {self.seconds:.1f} s{', stopped' * self.stopped}"


class _Panel:
    """A run's bars as one notebook output that is redrawn in place. It needs no widgets, and is saved with the cell."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._bars: dict[str, _Bar] = defaultdict(_Bar)
        self._handle: Any = None
        self._drawn_at = 0.0

    def say(self, text: str) -> None:
        self._lines += text.splitlines()
        self._draw()

    @contextmanager
    def stage(self, name: str, tasks: int, done: int) -> Iterator[Callable[[], None]]:
        """A stage that runs again adds to its bar."""
        bar = self._bars[name]
        bar.tasks, bar.done = bar.tasks + tasks, bar.done + done
        origin, goal = time.perf_counter() - bar.seconds, bar.tasks

        def task_done() -> None:
            bar.done, bar.seconds = bar.done + 1, time.perf_counter() - origin
            if time.perf_counter() - self._drawn_at > REDRAW_SECONDS:
                self._draw()

        self._draw()
        try:
            yield task_done
        finally:
            bar.stopped = bar.done < goal
            self._draw()

    def _draw(self) -> None:
        if self._handle is None:
            self._handle = import_module("IPython.display").display(self, display_id=True)
        else:
            self._handle.update(self)
        self._drawn_at = time.perf_counter()

    def __repr__(self) -> str:
        return "\n".join([*self._lines, *(f"{name}: {bar}" for name, bar in self._bars.items())])

    def _repr_html_(self) -> str:
        lines = "".join(f"<div>{escape(line)}</div>" for line in self._lines)
        rows = "".join(
            f'<tr><td>{escape(name)}</td><td><progress value="{bar.done}" max="{bar.tasks}"></progress></td>'
            f"<td>{bar}</td></tr>"
            for name, bar in self._bars.items()
        )
        return f'<div class="tex2jax_ignore mathjax_ignore">{lines}<table>{rows}</table></div>'
