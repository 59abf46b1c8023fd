"""Storage under narrow policies, which MinIO enforces, and behind servers that fail."""

import json
import os
import re
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import hardist
from hardist.core.clips import Clip
from hardist.datasets.files import local_path, locate
from hardist.errors import ClipError, StorageError
from hardist.io import storage
from hardist.store.claims import claim, read_status
from tests import toy
from tests.servers import S3, free_port, has_minio_client
from tests.support import read_csv, write_csv
from tests.web import Answer, passed_on, s3_error, serving

ONE_TRY = {"config_kwargs": {"retries": {"total_max_attempts": 1}}}


@pytest.fixture(scope="module")
def s3(videos, tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        for bucket in ("bucket", "open"):
            server.make_bucket(bucket)
            server.files.put(str(videos.parent), f"{bucket}/data", recursive=True)
        yield server


@pytest.fixture(scope="module")
def least(s3):
    """A user with the policy that the manual gives, for `bucket/data` and `bucket/run1`."""
    if not (s3.is_minio and has_minio_client()):
        pytest.skip("policies need MinIO and its client")
    manual = (toy.ROOT / "docs/clusters.md").read_text()
    return s3.add_user("least", json.loads(re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1]))


def allowing(*actions, resource="bucket/*"):
    statement = {"Effect": "Allow", "Action": [f"s3:{action}" for action in actions]}
    resources = [f"arn:aws:s3:::{name}" for name in (resource, "bucket")]
    return {"Version": "2012-10-17", "Statement": [statement | {"Resource": resources}]}


def using(options, patience=600):
    return storage.using(storage.Access(options, patience))


@contextmanager
def faulty(s3, fault):
    """Storage settings for a way to S3 on which `fault(request)` may answer in its place."""
    with serving(lambda request: fault(request) or passed_on(request, s3.server_port)) as address:
        yield s3.options(endpoint_url=address, **ONE_TRY)


def run(client, options, data="s3://bucket/data/clips.csv", out="s3://bucket/run1", command=hardist.run):
    return command(data, method="toy", out=out, client=client, settings={"storage": options}, quiet=True)


@pytest.mark.slow
def test_the_policy_in_the_manual_is_enough_to_run_twice_and_predict(s3, least, client, unbroken, tmp_path):
    run(client, least)
    assert run(client, least, data="s3://bucket/data").metrics["clips"]["reused"] == 18
    clip = f"s3://bucket/data/{unbroken[0]['path']}"
    options = {"out": "s3://bucket/run1/labelled", "settings": {"storage": least}}
    table = hardist.predict("s3://bucket/run1", clip, quiet=True, **options)
    assert len(table) == 1 and hardist.status(**options).state == "done"
    with using(least):
        assert storage.read_bytes("s3://bucket/run1/labelled/predictions.csv").decode() == table.to_csv()
        assert not storage.discard("s3://bucket/run1/metrics.json")
        storage.check_writable("s3://bucket/run1/more")
        _, (failure,) = locate([Clip("a", "s3://bucket/data/no/such.mp4")])
        assert "no such file" in failure.reason
    with pytest.raises(hardist.InputError, match=r"Access to s3://bucket/run2 was refused"):
        run(client, least, out="s3://bucket/run2")


@pytest.mark.parametrize("lacking", ["GetObject", "PutObject", "ListBucket"])
def test_a_missing_right_is_named_before_any_work(s3, least, videos, lacking):
    user = s3.add_user(f"no-{lacking}", allowing(*{"GetObject", "PutObject", "ListBucket"} - {lacking}))
    with pytest.raises(hardist.InputError, match=f"s3:{lacking}"):
        run(None, user, data=videos, out=f"s3://bucket/{lacking}")
    assert not s3.files.find(f"bucket/{lacking}/features")


@pytest.mark.parametrize("anon", [False, True])
def test_public_data_that_cannot_be_listed_beside_a_private_out(s3, least, client, anon):
    public = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::open/*"}
    s3.files.call_s3("put_bucket_policy", Bucket="open", Policy=json.dumps(allowing() | {"Statement": [public]}))
    out = f"s3://bucket/run1/anon-{anon}"
    done = run(client, least | {"anon": anon}, "s3://open/data/clips.csv", out, hardist.extract)
    assert done.clips["extracted"] == 18


@pytest.mark.parametrize("where", ["data", "out", "job", "features", "row"])
def test_a_key_in_a_url_is_refused_and_reaches_no_output(s3, videos, tmp_path, where):
    keyed = "s3://hush:hush/hush@bucket/data/clips.csv"
    given = {"data": videos, "out": tmp_path / "out", "job": None, "features": None} | {where: keyed}
    if where == "row":
        given["data"] = write_csv(tmp_path / "clips.csv", [row | {"path": keyed} for row in read_csv(videos)[:1]])
    settings = {"storage": s3.options(), "run.features": given["features"]}
    with pytest.raises(hardist.InputError, match="given with a key") as raised:
        hardist.extract(given["data"], method="toy", out=given["out"], job=given["job"], settings=settings, quiet=True)
    written = [file.read_text("latin-1") for file in tmp_path.glob("out/**/*") if file.is_file()]
    assert "hush" not in "".join([str(raised.value), *written])


def test_a_bucket_may_have_settings_of_its_own(s3):
    elsewhere = s3.options(endpoint_url=f"http://127.0.0.1:{free_port()}")
    with using(elsewhere | {"buckets": {"open": s3.options()}}):
        assert storage.file_info("s3://open/data/clips.csv").size > 0


def test_a_disabled_key_stops_the_job_at_once(s3, least):
    user = s3.add_user("leaver", allowing("GetObject", "ListBucket"))
    with using(user):
        (file,) = locate([Clip("a", "s3://bucket/data/clips.csv")])[0].values()
        s3.admin("admin", "user", "disable", "here", "leaver")
        for action in (lambda: local_path(file), lambda: storage.file_info(file.url)):
            with pytest.raises(hardist.InputError, match="wrong, disabled or expired") as raised:
                action()
            assert not isinstance(raised.value, ClipError)


def test_reading_takes_one_request_and_a_span_only_its_bytes(s3):
    with using(s3.options()):
        storage.write_bytes("s3://bucket/ten", b"0123456789")
        s3.requests.clear()
        spans = [storage.read_bytes("s3://bucket/ten", span) for span in (None, (2, 5), (8, 20), (15, 20))]
    assert spans == [b"0123456789", b"234", b"89", b""]
    assert [verb for verb, _ in s3.requests] == ["GET"] * 4


def test_a_large_file_is_uploaded_in_parts_and_copied_back(s3, tmp_path):
    (tmp_path / "large").write_bytes(content := os.urandom(1 << 20) * 33)
    with using(s3.options()):
        s3.requests.clear()
        storage.upload(tmp_path / "large", "s3://bucket/large")
        assert sum("partNumber" in target for _, target in s3.requests) == 3
        storage.copy("s3://bucket/large", str(tmp_path / "new/copy"))
        assert storage.discard("s3://bucket/large") and not storage.file_info("s3://bucket/large")
    assert (tmp_path / "new/copy").read_bytes() == content
    assert os.listdir(tmp_path / "new") == ["copy"]


def test_a_store_without_conditional_writes_still_keeps_runs_apart(s3, monkeypatch):
    monkeypatch.setattr("hardist.io.storage.s3._SETTLING", 0)
    refuse = lambda request: "If-None-Match" in request.headers and s3_error(501, "NotImplemented")  # noqa: E731
    with faulty(s3, refuse) as options, using(options), claim("s3://bucket/plain", dict):
        assert read_status("s3://bucket/plain")["state"] == "running"
        with pytest.raises(FileExistsError):
            storage.write_bytes("s3://bucket/plain/status/1.json", b"{}", only_new=True)


def test_a_claim_whose_reply_is_lost_knows_itself(s3):
    lost = []

    def lose(request):
        if "If-None-Match" in request.headers and not lost:
            lost.append(passed_on(request, s3.server_port))
            return s3_error(504, "GatewayTimeout")
        return None

    with faulty(s3, lose) as options, using(options), claim("s3://bucket/lost", dict) as mine:
        assert lost[0].status == 200 and mine.number == 1


@pytest.mark.parametrize(("status", "code"), [(501, "NotImplemented"), (400, "ExpiredToken"), (400, "InvalidRequest")])
def test_a_lasting_fault_is_not_tried_again(s3, status, code):
    asked = []
    with faulty(s3, lambda request: asked.append(request) or s3_error(status, code)) as options, using(options):
        with pytest.raises(hardist.InputError, match=code):
            storage.write_bytes("s3://bucket/never", b"")
        assert len(asked) == 1


def test_an_archived_object_is_one_failed_clip(s3, client, videos):
    archived = read_csv(videos)[0]["path"]

    def cold(request):
        return request.verb == "GET" and request.target.endswith(archived) and s3_error(403, "InvalidObjectState")

    with faulty(s3, cold) as options:
        settings = {"storage": options, "run.max_failures": 0.1}
        job = {"method": "toy", "out": "s3://bucket/cold", "client": client, "settings": settings, "quiet": True}
        assert hardist.extract("s3://bucket/data/clips.csv", **job).clips["failed"] == 1
    assert re.search(f"{archived},.*archived. Restore it", s3.files.cat_file("bucket/cold/failures.csv").decode())


def test_a_passing_503_is_waited_out_and_a_lasting_one_blames_no_clip(monkeypatch, caplog):
    monkeypatch.setattr("hardist.io.storage.faults._QUIET", -1)
    answers = [Answer(503)] * 2
    with serving(lambda request: answers.pop() if answers else Answer(200, b"clip")) as address, using({}):
        found, _ = locate([Clip("a", f"{address}/a.mp4")])
        assert "(HTTP 503). Waiting for it, for up to 600 s" in caplog.text
        answers.append(None)
        assert Path(local_path(found[0])).read_bytes() == b"clip"
    with (
        serving(lambda request: Answer(503)) as address,
        using({}, patience=0),
        pytest.raises(StorageError, match=r"a\.mp4 is out of reach \(HTTP 503\)"),
    ):
        locate([Clip("a", f"{address}/a.mp4?token=SECRET")])


def test_an_expired_link_a_missing_file_and_a_dead_host_are_told_apart(monkeypatch):
    monkeypatch.setattr("hardist.io.storage.faults._FIRST_ANSWER", 0)
    started = time.monotonic()
    with serving(lambda request: Answer(403 if "old" in request.target else 404)) as address, using({}):
        urls = f"{address}/old.mp4?sig=SECRET", f"{address}/no.mp4", f"http://127.0.0.1:{free_port()}/a.mp4"
        expired, missing, dead = (failure.reason for failure in locate([Clip("", url) for url in urls])[1])
    assert "may have expired" in expired and "SECRET" not in expired
    assert "no such file" in missing and "does not answer" in dead
    assert time.monotonic() - started < 60


@pytest.mark.slow
def test_links_stay_apart_keep_their_secrets_and_are_the_same_clips_when_signed_again(videos, client, tmp_path):
    rows = read_csv(videos)

    def serve(request):
        row = rows[int(re.search(r"take=(\d+)", request.target)[1])]
        return Answer(200, (videos.parent / row["path"]).read_bytes(), [("ETag", row["path"])])

    with serving(serve) as address:
        for signature, reused in (("SECRET 1", 0), ("SECRET'2", 18)):
            link = address.replace("//", "//ann:SECRET@") + "/Ann's clip.mp4?take={}&Signature=" + signature
            manifest = write_csv(tmp_path / "clips.csv", [r | {"path": link.format(n)} for n, r in enumerate(rows)])
            assert run(client, {}, manifest, tmp_path / "out").metrics["clips"]["reused"] == reused
    assert len({row["path"] for row in read_csv(tmp_path / "out/predictions.csv")}) == 18
    assert not [file for file in (tmp_path / "out").rglob("*") if file.is_file() and b"SECRET" in file.read_bytes()]
