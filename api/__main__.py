"""The ``halocut`` program: the command line in a process of its own."""

import gc
import sys

# Loading the libraries makes some 300,000 objects that all stay alive, so searching them for garbage is wasted.
YOUNG_OBJECTS = 100_000


def run() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    from .cli import main

    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()
