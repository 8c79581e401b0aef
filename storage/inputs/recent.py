"""Arrays that are costly to load, and that the same thread is likely to want again at once."""

import threading
from collections.abc import Callable, Hashable

from ..rows import Array

KEPT_ARRAYS = 3  # a task often walks sources, destinations and a feature side by side
_local = threading.local()


def recall(key: Hashable, load: Callable[[], Array], keep: bool = True) -> Array:
    kept: dict[Hashable, Array] = vars(_local).setdefault("kept", {})
    values = kept.pop(key) if key in kept else load()
    if keep:
        kept[key] = values
        if len(kept) > KEPT_ARRAYS:
            del kept[next(iter(kept))]
    return values
