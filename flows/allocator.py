"""Lets a Dask worker reuse freed memory for the length of a run.

Dask starts workers with MALLOC_TRIM_THRESHOLD_, under which glibc maps fresh pages for every array above 128 KiB.
Faulting those in can take longer than the work on them.
"""

import ctypes
import os
import platform
from functools import cache
from typing import Any

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's names for them
# glibc starts at the first, and left to itself grows to the second, with twice that as the threshold for trimming.
_LEAST_MAPPED, _MOST_MAPPED = 128 << 10, 32 << 20


def reuse_freed_memory() -> None:
    if libc := _tuned_libc():
        libc.mallopt(_MMAP_THRESHOLD, _MOST_MAPPED)
        libc.mallopt(_TRIM_THRESHOLD, 2 * _MOST_MAPPED)


def return_freed_memory() -> None:
    if libc := _tuned_libc():
        libc.mallopt(_MMAP_THRESHOLD, _LEAST_MAPPED)
        libc.mallopt(_TRIM_THRESHOLD, int(os.environ["MALLOC_TRIM_THRESHOLD_"]))
        libc.malloc_trim(0)


@cache
def _tuned_libc() -> Any:
    is_tuned = os.environ.get("MALLOC_TRIM_THRESHOLD_", "").isdecimal() and platform.libc_ver()[0] == "glibc"
    return ctypes.CDLL(None) if is_tuned else None
