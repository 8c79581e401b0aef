"""Progress on standard error: a bar per stage on a terminal or in a notebook, a line per stage in a log."""

import logging
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)
BAR_DELAY_SECONDS = 0.2


class Progress:
    def __init__(self, visible: bool) -> None:
        self._visible = visible
        self._bars = visible and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self.seconds: dict[str, float] = defaultdict(float)

    def say(self, text: str) -> None:
        if self._visible:
            print(text, file=sys.stderr)

    @contextmanager
    def stage(self, name: str, tasks: int, done: int) -> Iterator[Callable[[], None]]:
        """Yields the function to call as each task ends."""
        started = time.perf_counter()
        if self._bars:
            from tqdm import tqdm

            with tqdm(desc=name, total=tasks, initial=done, unit="task", leave=False, delay=BAR_DELAY_SECONDS) as bar:
                yield bar.update
        else:
            if self._visible and name not in self.seconds:
                log.info("%s: %d task%s%s", name, tasks, "s" * (tasks != 1), f", {done} done before" * bool(done))
            yield lambda: None
        self.seconds[name] += time.perf_counter() - started
