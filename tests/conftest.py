import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_limits

import hardist
from hardist.datasets.drawn import draw_skeletons, draw_videos
from hardist.engine.cluster import connect
from tests import toy
from tests.browser import chromium, firefox
from tests.support import HARDIST, absolute_rows, read_csv, write_csv

# No test may look for credentials anywhere but in its own environment.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["no_proxy"] = "127.0.0.1,localhost"  # The tests' servers are not behind the developer's proxy.


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The tests run side by side, so a library's further threads would only spin."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if "HARDIST_DATA" not in os.environ:
        pytest.skip("HARDIST_DATA is not set")
    return Path(os.environ["HARDIST_DATA"]).resolve()


@pytest.fixture(scope="session")
def cli():
    """Runs the command, and checks its exit status and that it printed no traceback."""

    def run(*arguments, status=0, **options):
        done = subprocess.run([HARDIST, *map(str, arguments)], capture_output=True, text=True, timeout=400, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """The manifest of 18 drawn videos: three people, three actions, two takes."""
    return draw_videos(tmp_path_factory.mktemp("videos"), people=3, takes=2, actions=3, frames=32, size=(128, 96))


@pytest.fixture(scope="session")
def skeletons(tmp_path_factory):
    """The manifest of 18 drawn skeleton clips: three people, three actions, two takes."""
    return draw_skeletons(tmp_path_factory.mktemp("skeletons"), people=3, takes=2, actions=3)


@pytest.fixture(scope="session")
def client():
    """A cluster of two workers for tests that call the API, so that each need not start its own."""
    with connect(workers=2) as pool:
        yield pool.client


@pytest.fixture(scope="session")
def finished(videos, client, tmp_path_factory):
    """The OUT of a run of the toy method on the drawn videos. Tests copy it before they change it."""
    out = tmp_path_factory.mktemp("finished") / "out"
    hardist.run(videos, method=toy.Toy.name, out=out, client=client, quiet=True)
    return out


@pytest.fixture(scope="session")
def unbroken(finished):
    """That run's predictions."""
    return read_csv(finished / "predictions.csv")


@pytest.fixture(scope="session")
def first_round(client, tmp_path_factory):
    """A model of timelines from the first seconds of three drawn recordings. Tests copy its OUT to run there."""
    folder, frames = tmp_path_factory.mktemp("first-round"), 210
    rows = absolute_rows(draw_skeletons(folder, people=3, takes=1, untrimmed=True))
    early = [
        row | {"end_frame": min(int(row["end_frame"]), frames)} for row in rows if int(row["start_frame"]) < frames
    ]
    marks = {row["path"]: row | {"label": "annotated", "start_frame": 0, "end_frame": frames} for row in rows}
    labels = write_csv(folder / "early.csv", [*marks.values(), *early])
    options = {"settings": {"skeleton.fps": 30, "timeline.updates": 60}, "client": client, "quiet": True}
    hardist.run(labels, out=folder / "out", **options)
    return SimpleNamespace(
        out=folder / "out", labels=labels, rows=rows, recordings=list(marks), seconds=frames / 30, options=options
    )


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request):
    """Opens tabs in each browser in turn."""
    with request.param() as new_tab:
        yield new_tab
