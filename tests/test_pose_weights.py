"""Where the pose networks come from. Every address here is on loopback, and the networks are a few bytes."""

import hashlib
import io
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from hardist.cli import cli
from hardist.errors import InputError
from hardist.people.tracking import weights
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.weights import DETECTOR, LANDMARKS, find_weights

NETWORKS = b"....TFL3 detector", b"....TFL3 landmarks"
DIGEST = hashlib.sha256(b"".join(NETWORKS)).hexdigest()[:16]
IN_THE_WHEEL = "mediapipe/modules/a/pose_detection.tflite", "mediapipe/modules/b/pose_landmark_full.tflite"


def zipped(names, contents=NETWORKS):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in zip(names, contents, strict=False):
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Serves tmp_path in the publisher's place, to a machine whose cache is empty."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    (tmp_path / "pose.task").write_bytes(task := zipped([DETECTOR, LANDMARKS]))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as serving:
        serving.url, serving.asked = f"http://127.0.0.1:{serving.server_port}", asked
        monkeypatch.setenv("HARDIST_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv(weights.VARIABLE, raising=False)
        monkeypatch.setattr(weights, "PUBLISHER", f"{serving.url}/pose.task")
        monkeypatch.setattr(weights, "_PUBLISHED_TASK", hashlib.sha256(task).hexdigest())
        threading.Thread(target=serving.serve_forever, args=[0.01], daemon=True).start()
        yield serving
        serving.shutdown()


def test_the_publishers_file_is_downloaded_once(server):
    folder, digest = find_weights()
    assert digest == weights.PUBLISHED and server.asked
    assert ((folder / DETECTOR).read_bytes(), (folder / LANDMARKS).read_bytes()) == NETWORKS

    server.asked.clear()
    assert find_weights() == (folder, digest) and not server.asked


def test_another_file_at_the_publishers_address_is_refused(tmp_path):
    (tmp_path / "pose.task").write_bytes(zipped([DETECTOR, LANDMARKS], NETWORKS[::-1]))
    with pytest.raises(InputError, match=f"{weights.PUBLISHED} is needed.*Google's wheel"):
        find_weights()
    assert not (tmp_path / "cache" / f"blazepose-{weights.PUBLISHED}").exists()


def test_without_the_publisher_the_user_is_given_the_other_route(tmp_path):
    (tmp_path / "pose.task").unlink()
    with pytest.raises(InputError, match=r"(?s)pip download .*mediapipe==0\.10\.21.*hardist fetch-weights"):
        find_weights()


@pytest.mark.parametrize("place", ["wheels/mediapipe-0.whl", "wheels", "loose", "{}/wheels/mediapipe-0.whl?key=secret"])
def test_every_packing_gives_one_digest(place, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in {
        "wheels/mediapipe-0.whl": zipped(IN_THE_WHEEL),
        "wheels/numpy-2.whl": zipped(["numpy"]),
        f"loose/{DETECTOR}": NETWORKS[0],
        "loose/pose_landmark_full.tflite": NETWORKS[1],
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    settings = TrackingSettings(weights=place.format(server.url)).pinned()

    assert settings.key() == TrackingSettings(digest=DIGEST).key() != TrackingSettings().key()
    assert "secret" not in settings.model_dump_json()
    assert find_weights("since/removed.task", DIGEST).digest == DIGEST


def test_the_variable_and_the_command_fill_the_cache(server, tmp_path, monkeypatch):
    monkeypatch.setenv(weights.VARIABLE, str(tmp_path / "pose.task"))
    folder = find_weights().folder
    (tmp_path / "other.task").write_bytes(zipped(IN_THE_WHEEL))
    published, other = (
        CliRunner().invoke(cli, ["fetch-weights", str(tmp_path / n)]) for n in ("pose.task", "other.task")
    )

    assert (published.stdout.strip(), published.stderr, server.asked) == (str(folder), "", [])
    assert other.stdout.strip().endswith(DIGEST) and "tracking.digest" in other.stderr


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "cannot be read"),
        (b"<html>Sign in</html>", "does not hold"),
        (zipped(IN_THE_WHEEL)[:90], "does not hold"),
        (zipped(IN_THE_WHEEL[:1]), "does not hold"),
        (zipped(IN_THE_WHEEL).replace(b"TFL3 det", b"TFL3 bad"), "is damaged"),
    ],
    ids=["absent", "a page", "cut short", "one network", "altered"],
)
def test_a_wrong_file_is_named(content, complaint, tmp_path):
    if content:
        (tmp_path / "mine.task").write_bytes(content)
    with pytest.raises(InputError, match=complaint) as raised:
        find_weights(str(tmp_path / "mine.task"))
    assert "mine.task" in str(raised.value)
