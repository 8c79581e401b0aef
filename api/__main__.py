"""The ``halocut`` program: the command line in a process of its own."""

import gc
import os
import sys

# Loading the libraries makes some 300,000 objects that all stay alive, so searching them for garbage is wasted.
YOUNG_OBJECTS = 100_000


def run() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    # Nothing here does linear algebra. Idle BLAS threads spin, and numba loads all of SciPy's just to see if it can.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.modules.setdefault("scipy.linalg.cython_blas", None)  # type: ignore[arg-type]
    from .cli import main

    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()
