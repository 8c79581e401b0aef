"""Input, scratch, output and exports at URLs: on a real S3 server, and on a web server."""

import logging
import traceback

import numpy as np
import pytest

import halocut
from halocut import HalocutError, InputError, RunError
from halocut.storage import remote, results
from halocut.storage.location import Location, redact
from halocut.storage.manifest import Manifest
from tests import reference
from tests.cluster import services, unreliable
from tests.cluster.jobs import arrays, exported, halocut_command, tree
from tests.cluster.stops import interrupted_at, on_reaching, stages_of

PASSWORD, SIGNATURE = "pass-word-1234", "signed-5678"


def objects(s3, url):
    prefix = url.removeprefix("s3://")
    # For an emptied folder, which the server goes on listing for a while, `find` gives the folder itself.
    return {name[len(prefix) + 1 :]: s3.cat_file(name) for name in s3.find(prefix) if name != prefix}


def upload(s3, folder, url):
    s3.pipe({f"{url}/{name}": content for name, content in tree(folder).items()})
    return url


@pytest.fixture
def job(given, url):
    return {**given, "out": f"{url}/out"}


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(remote, "RETRY_PAUSES", (0,) * len(remote.RETRY_PAUSES))


def test_everything_at_urls(s3, url, graphs, clean, tmp_path):
    source = upload(s3, graphs / "chunked", f"{url}/in")
    options = {"scratch": f"{url}/scratch", "progress": False}
    graph = halocut.partition(source, f"{url}/out", assignment=f"{source}/assignment", **options)
    halocut.verify(f"{url}/out", source, progress=False)
    halocut.export(f"{url}/out", f"{url}/export", "dgl", **options)
    assert not objects(s3, f"{url}/scratch")
    assert stages_of(source=source, out=f"{url}/out", assignment=f"{source}/assignment", **options) == []

    generation, stored = graph.manifest.generation, objects(s3, f"{url}/out")
    assert not any(b"s3:" in stored.pop(name) for name in ("manifest.json", "zarr.json"))
    assert stored == {f"{generation}/{name}": data for name, data in arrays(graphs / "store").items()}
    assert exported(objects(s3, f"{url}/export")) == exported(clean["export"].files)
    assert np.array_equal(halocut.fetch(f"{url}/out", tmp_path / "one", 1).part(1).indices, graph.part(1).indices)


@pytest.mark.parametrize("edge_format", ["csv", "parquet"])
def test_edge_lists_at_urls(edge_format, url, tmp_path):
    shape = {"nodes": 300, "edges": 2000, "files": 2, "edge_list": "sparse", "edge_format": edge_format}
    for number, place in enumerate([f"{url}/in", tmp_path / "in"]):
        edges = halocut.generate(place, **shape, progress=False).path
        halocut.partition(f"{edges}/*.{edge_format}", tmp_path / f"{number}", parts=2, method="range", progress=False)
    assert arrays(tmp_path / "0") == arrays(tmp_path / "1")


def test_locations_behave_as_on_a_disk(s3, url, monkeypatch):
    folder, data = Location.of(url), np.random.default_rng(0).bytes(11 << 20)
    monkeypatch.setattr(remote, "UPLOAD_BYTES", 5 << 20)
    with pytest.raises(KeyboardInterrupt), (folder / "cut-off").create() as file:
        file.write(data)
        raise KeyboardInterrupt
    with (folder / "whole").create() as file:
        file.write(data)
    assert folder.sizes() == {"whole": len(data)}
    with (folder / "whole").open() as file:
        assert (file.seek(-5, 2), file.read(), file.seek(3), file.read(4)) == (len(data) - 5, data[-5:], 3, data[3:7])
    buffer = np.zeros(8, np.uint8)
    assert [(folder / "whole").read_into(buffer, len(data) + past) for past in (-3, 0, 9)] == [3, 0, 0]

    for name in ("run[1]/a", "run1/a", "run[1]-kept/a"):
        (folder / name).write(b"x")
    (folder / "run[1]").remove()
    (folder / "absent").remove()
    assert objects(s3, url).keys() == {"whole", "run1/a", "run[1]-kept/a"}


def test_uploading_the_same_content_again_is_no_change(s3, url):
    file = Location.of(url) / "edges"
    file.write(b"1 2")
    stamp, written = file.stamp(), s3.modified(file.url)
    services.eventually(lambda: file.write(b"1 2") or s3.modified(file.url) > written)
    assert file.stamp() == stamp
    file.write(b"2 1")
    assert file.stamp() != stamp


def test_resume_and_changed_input(s3, url, job, graphs, toy):
    job["source"] = upload(s3, graphs / "chunked", f"{url}/in")
    interrupted_at("node features", **job)
    assert stages_of(**job)[0] == "node features"
    assert reference.contents(halocut.open(job["out"])) == reference.partition(toy)

    def change():
        s3.pipe_file(f"{url}/in/0-0.npy", s3.cat_file(f"{url}/in/0-1.npy"))

    before = objects(s3, job["out"])
    with on_reaching("build", change), pytest.raises(InputError, match=r"0-0\.npy has changed"):
        halocut.partition(**job, overwrite=True)
    with pytest.raises(InputError, match="other input or options"):
        halocut.partition(**job)
    assert objects(s3, job["out"]) == before


@pytest.mark.parametrize("undirected", [False, True])
def test_a_newer_run_takes_over(undirected, s3, job, toy):
    with (
        on_reaching("build", lambda: halocut.partition(**job, undirected=undirected)),
        pytest.raises(RunError, match="newer run has taken over"),
    ):
        halocut.partition(**job)
    assert reference.contents(halocut.open(job["out"])) == reference.partition(toy, undirected=undirected)


def test_a_run_that_stalls_as_it_publishes_still_publishes_a_whole_store(s3, job, toy, monkeypatch):
    write = Manifest.write

    def stalling(manifest, store):
        monkeypatch.setattr(Manifest, "write", write)
        halocut.partition(**job, undirected=True)
        write(manifest, store)

    monkeypatch.setattr(Manifest, "write", stalling)
    assert reference.contents(halocut.partition(**job)) == reference.partition(toy)


def test_failed_requests_are_repeated(use_s3, s3_endpoint, url, graphs, toy, clean, no_pauses):
    direct, faults = use_s3(), unreliable.Faults(share=0.04)
    source = upload(direct, graphs / "chunked", f"{url}/in")
    with unreliable.proxy(s3_endpoint, faults) as endpoint:
        use_s3(endpoint, AWS_MAX_ATTEMPTS="1")  # leaves the repeating to halocut
        halocut.partition(source, f"{url}/out", assignment=f"{source}/assignment", progress=False)
        halocut.export(f"{url}/out", f"{url}/export", "dgl", progress=False)
        assert reference.contents(halocut.open(f"{url}/out")) == reference.partition(toy)
    assert min(faults.made[kind] for kind in unreliable.FAULTS) > 3
    assert exported(objects(direct, f"{url}/export")) == exported(clean["export"].files)


def test_an_outage_is_one_message_and_a_rerun_continues(use_s3, s3_endpoint, job, toy, no_pauses, capsys):
    faults = unreliable.Faults(share=1.0, only="/indices/")
    with unreliable.proxy(s3_endpoint, faults) as endpoint:
        use_s3(endpoint, AWS_MAX_ATTEMPTS="1")
        flags = "--assignment", job["assignment"], "--no-progress"
        assert halocut_command("partition", job["source"], job["out"], *flags) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert f"Requests for {job['out']}/" in line and "again to continue" in line
        faults.share = 0
        assert stages_of(**job)[0] == "build"
        assert reference.contents(halocut.open(job["out"])) == reference.partition(toy)


def test_a_wrong_key_or_bucket_is_one_message(use_s3, job, capsys):
    words = "partition", job["source"], "--assignment", job["assignment"], "--no-progress"
    use_s3(AWS_ACCESS_KEY_ID=services.USER_KEY)  # for an administrator, the server makes a bucket on demand
    assert halocut_command(*words, "s3://no-such-bucket/out") != 0
    assert halocut_command(*words, f"s3://key:{PASSWORD}/x@bucket/out") != 0
    use_s3(AWS_SECRET_ACCESS_KEY=PASSWORD)
    assert halocut_command(*words, job["out"]) != 0
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 3 and "no-such-bucket" in lines[0] and job["out"] in lines[2]
    assert PASSWORD not in "".join(lines)


@pytest.fixture
def web(graphs):
    services.module("aiohttp")
    state = {}
    with unreliable.web_server(graphs, state) as address:
        yield state, address


@pytest.mark.parametrize("form", ["http://me:{password}@{address}/{path}", "http://{address}/{path}?sig={signature}"])
@pytest.mark.parametrize("on_cluster", [False, True])
def test_credentials_are_used_and_never_shown(form, on_cluster, web, graphs, client, tmp_path, caplog, capfd):
    (state, address), out = web, tmp_path / "out"
    source = form.format(password=PASSWORD, signature=SIGNATURE, address=address, path="chunked/metadata.json")
    job = {"source": source, "out": out, "assignment": graphs / "chunked" / "assignment"}
    job |= {"client": client} if on_cluster else {}
    caplog.set_level(logging.DEBUG, "halocut")
    shown = [repr(halocut.plan(**job))]
    with on_reaching("route", lambda: state.update(status=403)), pytest.raises(HalocutError) as caught:
        halocut.partition(**job)
    shown += traceback.format_exception(caught.value)
    assert address in str(caught.value)

    state["status"] = None
    interrupted_at("publish", **job)
    shown += [str(tree(out))]
    halocut.partition(**job)
    shown += [str(tree(out)), caplog.text, *capfd.readouterr(), str(client.get_worker_logs())]
    shown += [client.run_on_scheduler(lambda dask_scheduler: str(dask_scheduler.transition_log))]
    assert not [text for text in shown if PASSWORD in text or SIGNATURE in text]
    assert len(state["seen"]) == 2 and arrays(out) == arrays(graphs / "store")


def test_a_web_server_without_ranges_is_refused_or_right(web, graphs):
    state, address = web
    state["ranges"] = False
    with pytest.raises(InputError, match="does not serve byte ranges"):
        Location.of(f"http://{address}/chunked/0-0.npy").read_into(np.empty(1 << 20, np.uint8), 128)


@pytest.mark.parametrize(
    "url",
    [
        "sftp://me:a/b+c@host/x",
        "ftp://me:p@ss@host/x",
        "https://token@host/x",
        "https://host/x?X-Amz-Signature=abc&d=1",
    ],
)
def test_urls_print_and_record_without_credentials(url):
    plain = f"{url.partition(':')[0]}://host/x"
    assert str(Location.of(url)) == plain and redact(f"at '{url}' now") == f"at '{plain}' now"
    with pytest.raises(results.SecretError):
        results.encode([Location.of(url)])


def test_an_unknown_protocol_is_refused(given):
    with pytest.raises(InputError, match="cannot be reached"):
        halocut.partition(out="nothing://bucket/out", **given)
