"""Running a whole flow on a cluster, so that the caller need not wait for it."""

import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from distributed import get_worker, worker_client

from ..storage.errors import InputError
from .cluster import connect_cluster
from .connection import check_client
from .engines import Engine, active_client
from .parcels import deliver, parcel
from .resources import Resources

Flow = Callable[[Any, Engine, bool], Any]


def submit(resources: Resources, name: str, flow: Flow, job: Any) -> Any:
    """A future of ``flow(job, engine, show_progress)``, which runs as a task that submits the stages.

    If that task's worker leaves, Dask starts it on another, where it continues from the recorded tasks.
    """
    client = active_client(resources)
    if client is None:
        raise InputError("submit needs a distributed.Client. Pass one, or call compute() to run on local threads.")
    check_client(client)
    key, on_worker = f"halocut_{name}-{uuid.uuid4().hex}", replace(resources, client=None, scheduler=None)
    return client.submit(deliver, parcel(_drive, key, on_worker, flow, job), key=key)


def _drive(key: str, resources: Resources, flow: Flow, job: Any) -> Any:
    worker = get_worker()

    def is_wanted() -> bool:
        # Dask does not interrupt a task that is cancelled: it only marks it.
        task = worker.state.tasks.get(key)
        return task is not None and task.state != "cancelled" and worker.status.name not in ("closing", "closed")

    with worker_client() as client, connect_cluster(resources, client, is_wanted) as engine:
        return flow(job, engine, False)
