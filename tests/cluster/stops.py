"""Stepping in when a run in this process reaches a stage."""

from contextlib import contextmanager

import pytest

import halocut
from tests.cluster.jobs import at_stages


@contextmanager
def on_reaching(wanted, action):
    """Calls `action` once, before the first stage of that name."""
    reached = []

    def at_start(stage):
        if stage == wanted and not reached:
            reached.append(stage)
            action()

    with at_stages(at_start):
        yield
    assert reached


def interrupted_at(stage, **arguments):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), on_reaching(stage, interrupt):
        halocut.partition(**arguments)


def stages_of(**arguments):
    """Partition, and return the stages that had work to do."""
    stages = []
    with at_stages(stages.append):
        halocut.partition(**arguments)
    return stages
