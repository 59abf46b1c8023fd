"""Separate schedulers and workers, with data and results in S3."""

import json
import re
import shutil
import subprocess
import threading
import time

import pytest

import hardist
from hardist.core.versions import versions
from hardist.engine.cluster import connect
from hardist.engine.worker import Requirements, check_worker
from hardist.io import storage
from hardist.io.storage import Access
from hardist.pipeline.feature_store import Filler
from tests import toy
from tests.servers import S3, SECRET, background, dask_scheduler, dask_worker, free_port
from tests.support import read_csv, wait_until


@pytest.fixture(scope="module")
def s3(videos, tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        server.make_bucket("bucket")
        server.files.put(str(videos.parent), "bucket/data", recursive=True)
        yield server


def fetch(s3, name, folder):
    s3.files.get_file(name, str(folder / "fetched.csv"))
    return read_csv(folder / "fetched.csv")


@pytest.mark.slow
def test_tls_cluster_that_starts_empty_rides_out_an_s3_outage(s3, unbroken, tmp_path):
    certs, faults = tmp_path / "certs", tmp_path
    subprocess.run([toy.ROOT / "deploy/make-certificates", certs], check=True, capture_output=True)
    files = {"ca-file": certs / "ca.pem", "cert": certs / "cert.pem", "key": certs / "key.pem"}
    tls = [word for name, file in files.items() for word in (f"--tls-{name}", file)]
    settings = [word for name, file in files.items() for word in ("--set", f"cluster.tls_{name}={file}")]
    environment = s3.environment | {"TOY_FAULTS": str(faults), "PYTHONPATH": str(toy.ROOT)}
    (faults / "pause-extract").touch()
    with dask_scheduler(*tls) as (address, _):
        with pytest.raises(hardist.InputError, match="needs certificates"), connect(scheduler=address):
            pass
        run = "run", "s3://bucket/data/clips.csv", "-m", "toy", "--out", "s3://bucket/tls", "--scheduler", address
        with background(*toy.COMMAND, *run, *settings, env=environment, stderr=subprocess.PIPE) as job:
            assert any("no workers yet" in line for line in job.stderr)
            with dask_worker(address, *tls, env=environment):
                wait_until(lambda: toy.calls(faults, "extract") == 7, "the seventh clip")
                s3.stop()
                (faults / "pause-extract").unlink()
                time.sleep(4)
                assert toy.calls(faults, "extract") == 7
                s3.start()
                messages = job.communicate(timeout=300)[1]
    assert job.returncode == 0, messages
    assert fetch(s3, "bucket/tls/predictions.csv", tmp_path) == unbroken
    assert fetch(s3, "bucket/tls/failures.csv", tmp_path) == []


def test_requests_for_features_and_a_model_in_s3(s3, client, videos, finished):
    job = {
        "method": "toy",
        "out": "s3://bucket/counted",
        "client": client,
        "settings": {"storage": s3.options()},
        "quiet": True,
    }
    s3.requests.clear()
    hardist.extract("s3://bucket/data/clips.csv", **job)
    assert [verb for verb, target in s3.requests if re.search("/features/.*zip", target)] == ["PUT"] * 18

    s3.requests.clear()
    assert hardist.extract("s3://bucket/data/clips.csv", **job).clips["reused"] == 18
    assert len([target for _, target in s3.requests if "features" in target]) == 1
    assert not [target for _, target in s3.requests if target.endswith(".mp4") and "?" not in target][2:]

    hardist.run("s3://bucket/data/clips.csv", **job)
    clip = read_csv(videos)[0]["path"]
    remote = hardist.predict(
        "s3://bucket/counted", f"s3://bucket/data/{clip}", settings={"storage": s3.options()}, quiet=True
    )
    assert remote.rows[0][1:] == hardist.predict(finished, videos.parent / clip, quiet=True).rows[0][1:]
    assert hardist.status("s3://bucket/counted", settings={"storage": s3.options()}).state == "done"
    assert not [name for name in s3.files.find("bucket/counted") if SECRET.encode() in s3.files.cat_file(name)]


def test_class_folders_in_s3(s3, client):
    found = hardist.check(
        "s3://bucket/data/", method="toy", client=client, settings={"storage": s3.options()}, quiet=True
    )
    assert found.ok and [row["Clips"] for row in found.classes] == [6, 6, 6]


@pytest.mark.parametrize(
    ("data", "out", "message"),
    [
        ("s3://absent/clips.csv", "s3://bucket/unused", "bucket of s3://absent/clips.csv does not exist"),
        ("s3://bucket/data/clips.csv", "s3://absent/out", "bucket of s3://absent/out does not exist"),
        ("s3://bucket/data/clips.csv", "s3://bucket/data", "holds other files"),
    ],
)
def test_wrong_places_stop_the_job(s3, data, out, message):
    with pytest.raises(hardist.InputError, match=message):
        hardist.run(data, method="toy", out=out, settings={"storage": s3.options()})


def test_refused_credentials_stop_the_job_and_are_not_shown(s3, cli, tmp_path):
    if not s3.is_minio:
        pytest.skip("moto accepts any credentials")
    wrong = s3.environment | {"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"}
    done = cli("run", "s3://bucket/data/clips.csv", "--out", tmp_path / "out", status=2, env=wrong)
    assert "refused" in done.stderr and "a-wrong-secret" not in done.stderr


def test_a_run_on_another_machine_holds_out_while_it_beats(s3, client, monkeypatch):
    monkeypatch.setattr("hardist.store.claims._SILENCE", 2)
    job = {
        "method": "toy",
        "out": "s3://bucket/held",
        "client": client,
        "settings": {"storage": s3.options()},
        "quiet": True,
    }
    s3.files.pipe_file("bucket/held/hardist.json", b'{"format": "hardist run"}')
    stop = threading.Event()

    def beat():
        while not stop.wait(0.2):
            status = {"state": "running", "host": "elsewhere", "updated": time.time()}
            s3.files.pipe_file("bucket/held/status/1.json", json.dumps(status).encode())

    (heart := threading.Thread(target=beat, daemon=True)).start()
    wait_until(lambda: s3.files.exists("bucket/held/status/1.json"), "the first beat")
    with pytest.raises(hardist.InputError, match="Another run"):
        hardist.extract("s3://bucket/data/clips.csv", **job)
    stop.set()
    heart.join()
    assert hardist.extract("s3://bucket/data/clips.csv", **job).clips["extracted"] == 18


def test_a_worker_that_cannot_see_the_data_is_named(client, tmp_path):
    with connect(client=client) as pool, pytest.raises(hardist.InputError, match=r"127\.0\.0\.1:\d+.*cannot see DATA"):
        pool.require(DATA=str(tmp_path / "only on the client"))


def test_an_example_that_only_the_client_has_is_read_there(client, skeletons, tmp_path, monkeypatch):
    first, *_ = sorted(skeletons.parent.glob("*/*.npy"))
    example, read_here, fill = shutil.copy(first, tmp_path / "example.npy"), [], Filler.fill

    def fill_and_record(filler, files, *arguments, **options):
        read_here.extend(storage.basename(file.url) for file in files)
        return fill(filler, files, *arguments, **options)

    monkeypatch.setattr(Filler, "fill", fill_and_record)
    settings = {"skeleton.fps": 30}
    hits = hardist.search(skeletons, like=example, out=tmp_path / "out", settings=settings, client=client, quiet=True)
    assert set(read_here) == {"example.npy"} and first.as_posix().endswith(next(iter(hits))["path"])


def test_a_worker_with_other_versions_is_refused():
    with pytest.raises(hardist.InputError, match=r"has av [\d.]+, not 0\.1\. Install"):
        check_worker(Requirements("a job", versions() | {"av": "0.1"}, Access()))


def test_an_absent_scheduler_is_explained():
    import dask

    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.5s"}),
        pytest.raises(hardist.HardistError, match="Cannot connect to the scheduler"),
        connect(scheduler=f"tcp://127.0.0.1:{free_port()}"),
    ):
        pass


def test_the_scheduler_holds_few_tasks_however_many_items_there_are(client):
    def submitted(dask_scheduler):
        return sum(key.startswith("abs-") for key in dask_scheduler.tasks)

    with connect(client=client) as pool:
        seen = [(n, client.run_on_scheduler(submitted)) for n in pool.stream(abs, range(-200, 0))]
    assert [n for n, _ in seen] == list(range(200, 0, -1))
    assert max(count for _, count in seen) < 40


def test_workers_use_one_thread_a_task(client):
    def threads(_):
        import cv2
        import scipy.linalg  # noqa: F401
        from threadpoolctl import threadpool_info

        return {cv2.getNumThreads(), *(library["num_threads"] for library in threadpool_info())}

    with connect(client=client) as pool:
        assert pool.call(threads, None) == {1}
