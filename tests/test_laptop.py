"""What differs between laptops: paths, locks, text encodings, proxies and Ctrl-C. CI also runs these on Windows."""

import os
import subprocess
import sys
import threading

import pytest

import hardist
from hardist.datasets.drawn import draw_skeletons
from hardist.io import storage
from tests.support import absolute_rows, read_csv, write_csv
from tests.web import Answer, serving

on_windows = pytest.mark.skipif(os.name != "nt", reason="only Windows has drives and locks")

INTERRUPTED_COMMAND = """
import atexit, signal, time
from hardist.cli import cli, main

def ctrl_c():
    signal.raise_signal(signal.SIGINT)

class Destructed:
    def __del__(self):
        ctrl_c()

def as_import_error():
    try:
        ctrl_c()
    except KeyboardInterrupt:
        raise ImportError from None

def twice():
    try:
        ctrl_c()
    finally:
        ctrl_c()

@cli.command()
def work():
    {}

main()
"""


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, timeout=300, **options)


@pytest.mark.parametrize(
    "moment",
    [
        "exec('ctrl_c()')",
        "Destructed(); [time.sleep(0.1) for _ in range(9999)]",
        "as_import_error()",
        "twice()",
        "atexit.register(ctrl_c)",
    ],
)
def test_ctrl_c_gives_130_at_any_moment(tmp_path, moment):
    (tmp_path / "command.py").write_text(INTERRUPTED_COMMAND.format(moment))
    done = python("-m", "command", "work", cwd=tmp_path)
    assert done.returncode == 130 and b"Traceback" not in done.stderr, done.stderr


def test_redirected_text_is_utf_8(tmp_path):
    narrow = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    rows = absolute_rows(draw_skeletons(tmp_path, people=2, takes=1, actions=2))
    manifest = write_csv(tmp_path / "greek.csv", [row | {"label": f"χορός {row['label']}"} for row in rows])
    assert "χορός wave" in python("-m", "hardist", "check", manifest, env=narrow).stdout.decode()


def test_downloads_go_through_the_proxy(monkeypatch):
    with serving(lambda _: Answer(200, b"direct")) as site, serving(lambda r: Answer(200, r.target.encode())) as proxy:
        monkeypatch.setenv("http_proxy", proxy)
        assert storage.read_bytes(f"{site}/a.mp4") == b"direct"
        monkeypatch.setenv("no_proxy", "elsewhere")
        assert storage.read_bytes(f"{site}/a.mp4") == f"{site}/a.mp4".encode()


def test_a_file_url_is_its_path(tmp_path):
    path = tmp_path / "My Vidéos" / "a#1.mp4"
    assert storage.absolute(path.as_uri()) == storage.absolute(f"file://{path}") == path.as_posix()


@on_windows
def test_drives_and_shares():
    assert storage.absolute("file:///D:/a/b") == storage.absolute("D:\\a\\b") == "D:/a/b"
    assert storage.absolute("file://server/share/a") == storage.absolute(r"\\server\share\a") == "//server/share/a"
    assert storage.join("C:/study", "D:\\videos\\a.mp4") == "D:/videos/a.mp4"
    assert storage.join(storage.parent("C:/clips.csv"), "a.mp4") == "C:/a.mp4"
    assert storage.basename("D:\\videos\\a.mp4") == "a.mp4"


@on_windows
def test_a_file_that_is_being_read_is_waited_for(tmp_path):
    (path := tmp_path / "status.json").write_text("old")
    with open(path) as reader:
        threading.Timer(0.1, reader.close).start()
        storage.write_bytes(storage.absolute(path), b"new")
    assert path.read_text() == "new"


def test_timelines_are_exported_and_read_back_with_a_table_left_open(tmp_path):
    manifest = draw_skeletons(tmp_path / "My Vidéos", people=2, takes=1, actions=2, untrimmed=True)
    options = {"settings": {"skeleton.fps": 30}, "quiet": True}
    model, out, recording = tmp_path / "model", tmp_path / "out", absolute_rows(manifest)[0]["path"]
    hardist.run(manifest, task="segment", out=model, settings={"timeline.updates": 60}, quiet=True)
    for tool in "elan", "boris", "label-studio":
        found = hardist.segment(model, recording, out=out, export=tool, subtitles=tmp_path, **options)
        assert len(found) and hardist.evaluate(model, out / "export", out=tmp_path / tool, **options).score == 1
    with open(out / "segments.csv"):
        hardist.segment(model, manifest, out=out, **options)
    newest = "new-results/segments.csv" if os.name == "nt" else "segments.csv"
    assert len(read_csv(out / newest)) > len(found)
