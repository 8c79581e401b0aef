"""Running a whole flow on a cluster, so that the caller need not wait for it."""

import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from distributed import worker_client

from ..storage.errors import InputError
from .engines import Engine, active_client, connect
from .resources import Resources

Flow = Callable[[Any, Engine, bool], Any]


def submit(resources: Resources, name: str, flow: Flow, job: Any) -> Any:
    """A future of ``flow(job, engine, show_progress)``, which runs as a task that submits the stages."""
    client = active_client(resources)
    if client is None:
        raise InputError("submit needs a distributed.Client. Pass one, or call compute() to run on local threads.")
    on_worker = replace(resources, client=None, scheduler=None)
    return client.submit(partial(_drive, on_worker, flow, job), key=f"halocut_{name}-{uuid.uuid4().hex}")


def _drive(resources: Resources, flow: Flow, job: Any) -> Any:
    with worker_client() as client, connect(replace(resources, client=client)) as engine:
        return flow(job, engine, False)
