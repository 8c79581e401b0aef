import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "halocut", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("halocut")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public graphs, which are not part of the repository."""
    folder = Path(os.environ.get("HALOCUT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no public graphs: set HALOCUT_DATA to their folder")
    return folder


@pytest.fixture
def small_run(tmp_path):
    """A run on two threads whose tasks get 64 KiB, so that small inputs split into many of them."""
    from halocut.flows.budget import Budget
    from halocut.flows.engines import Threads
    from halocut.flows.run import running
    from halocut.storage.location import Location

    engine = Threads(Budget(1 << 30, 2, task_bytes=1 << 16, table_bytes=1 << 20))
    with running(engine, Location.of(tmp_path / "scratch"), show_progress=False) as run:
        yield run


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback. Open a client on it with ``Client(cluster)``."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        memory_limit="2GiB",
    ) as started:
        yield started
