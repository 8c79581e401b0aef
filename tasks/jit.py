"""The one way in which kernels are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and keep the result on disk.

    numba notices changes to a kernel's own file only, so kernels call no kernel of another file, and a change
    to `intrinsics` needs the caches deleted.
    """
    try:
        return cast(Function, numba.njit(function, nogil=True, cache=True, error_model="numpy"))
    except RuntimeError:  # neither the installation nor the user's cache folder is writable
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy"))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.told = True
            kept = started.data["dispatcher"].stats.cache_path is not None
            then = "Each is compiled once, and kept." if kept else "Set NUMBA_CACHE_DIR to a folder that can keep them."
            logging.getLogger(__name__).warning("Compiling the kernels that this job needs. %s", then)

    def on_end(self, ended: Any) -> None:
        """Nothing is said at the end: the progress display moves on."""


event.register("numba:compile", _CompileNotice())
