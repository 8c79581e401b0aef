import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
from distributed import Client

import halocut
from tests.cluster import services
from tests.cluster.jobs import at_stages, commands, halocut_command, small_tasks, tree
from tests.toys import random_toy, write_toy


@pytest.fixture(scope="session")
def toy():
    edges = {"user:likes:item": 1500, "user:likes:user": 900, "item:of:Brand": 250}
    return random_toy(nodes={"user": 400, "item": 250, "Brand": 2}, edges=edges, hub_share=0.4)


@pytest.fixture(scope="session")
def graphs(toy, tmp_path_factory):
    """A folder with the toy in the chunked format, its store, and an edge list with string IDs."""
    folder = tmp_path_factory.mktemp("graphs")
    source = write_toy(toy, folder / "chunked")
    halocut.partition(source, folder / "store", assignment=source / "assignment", progress=False)
    halocut.generate(folder / "listed", nodes=1500, edges=9000, files=2, edge_list="string", progress=False)
    return folder


@pytest.fixture
def given(graphs):
    """The arguments of ``halocut.partition``, but for the output, that made ``graphs / "store"``."""
    return {"source": graphs / "chunked", "assignment": graphs / "chunked" / "assignment", "progress": False}


@dataclass
class Clean:
    files: dict
    stages: list
    folder: Path


@pytest.fixture(scope="session")
def clean(graphs, tmp_path_factory):
    """What each of `commands` leaves when nothing goes wrong."""
    folder, results = tmp_path_factory.mktemp("clean"), {}
    for name, words in commands(graphs, folder).items():
        stages = []
        with small_tasks(), at_stages(stages.append):
            assert halocut_command(*words) == 0
        results[name] = Clean(tree(folder / name), stages, folder / name)
    return results


@pytest.fixture
def client(cluster):
    with Client(cluster, set_as_default=False) as opened:
        yield opened


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    with services.s3_server(tmp_path_factory.mktemp("s3") / "server") as endpoint:
        yield endpoint


@pytest.fixture
def use_s3(s3_endpoint, monkeypatch):
    """Points this process at an endpoint. Returns a file system for it."""
    import s3fs

    def use(endpoint=s3_endpoint, **settings):
        for name, value in {**services.s3_settings(endpoint), **settings}.items():
            monkeypatch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        files = s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
        files.connect()
        return files

    yield use
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def s3(use_s3):
    return use_s3()


@pytest.fixture
def url(s3):
    """A new folder in the bucket."""
    return f"s3://bucket/{uuid.uuid4().hex}"
