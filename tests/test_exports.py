"""Timelines written for an annotation tool, and read back."""

import re

import numpy as np
import pytest

from hardist.core.clips import Stretch
from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.datasets.loading import load_dataset
from hardist.io import storage
from hardist.io.annotations import TOOLS, elan, export, label_studio, label_studio_tasks
from hardist.io.annotations.observation import Recording
from tests.support import touch


def write_export(timelines, tool, folder, **options):
    folder.mkdir(exist_ok=True)
    files = {folder / name: content for name, content in export(timelines, tool, folder, **options).items()}
    for path, content in files.items():
        path.write_bytes(content)
    return list(map(str, files))


CLOCKS = {
    "NTSC": np.arange(200_001) * 1001 / 30000,
    "rounded to milliseconds": (np.arange(200_001) * 1001 / 60000).round(3),
    "late and uneven": 2.1 + np.cumsum(np.random.default_rng(0).choice([1 / 60, 1 / 30, 0.5], 200_001)),
}


def timelines(folder, times):
    classes = ["<sit> & =eat", "1", "走る"]
    found = Segments.of([0, 7, 7, 8, 199_001], [7, 8, 30, 20, 200_000], [0, 0, 1, 2, 2])
    touch(folder, "x/a 1%20#.mp4", "y/a 1%20#.mp4", "b.mp4")
    return [
        Timeline("a", f"{folder}/x/a 1%20#.mp4", Clock.of_times(times), classes, found),
        Timeline("a", f"{folder}/y/a 1%20#.mp4", Clock.of_times(times), classes, Segments.of()),
        Timeline("b", f"{folder}/b.mp4", Clock.of_times(times), classes, found[:1], "0"),
        Timeline("b", f"{folder}/b.mp4", Clock.of_times(times), classes, found[2:3], "3"),
    ]


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("tool", TOOLS)
def test_an_export_comes_back_to_the_frame(tmp_path, tool, clock):
    written = timelines(tmp_path, CLOCKS[clock])
    write_export(written, tool, tmp_path / "export")
    expected = {
        (own.url, own.person, segment.start, segment.end, own.classes[segment.label])
        for own in written
        for segment in own.segments
    }
    for media in (None, tmp_path):
        clips = load_dataset(tmp_path / "export", media=media).clips
        found = {(clip.url, clip.person, *clip.stretch.frames(CLOCKS[clock]), *clip.labels) for clip in clips}
        assert found == {*expected, (written[1].url, None, 0, 200_000)}


@pytest.mark.parametrize("tool", TOOLS)
def test_suggested_stretches_come_back_as_the_only_annotated_parts(tmp_path, tool):
    first = timelines(tmp_path, CLOCKS["NTSC"])[0]
    write_export([first], tool, tmp_path / "export", partly=True)
    parts = load_dataset(tmp_path / "export").annotated_parts[first.url, None]
    assert [part.frames(first.clock.times) for part in parts] == [(0, 7), (7, 30), (199_001, 200_000)]


@pytest.mark.parametrize("tool", TOOLS)
def test_an_export_of_poses_plays_their_video_and_comes_back_as_the_poses(tmp_path, tool):
    poses, video = f"{tmp_path}/aDLC_resnet50_xMay1shuffle1_5.csv", f"{tmp_path}/a.mp4"
    touch(tmp_path, poses, video)
    timeline = Timeline("a", poses, Clock(100, 20), ["sit"], Segments.of([20], [50], [0]))
    files = export([timeline], tool, f"{tmp_path}/moved/from/here", videos={poses: video})
    assert any(b"a.mp4" in content for content in files.values())
    for name, content in files.items():
        storage.write_bytes(f"{tmp_path}/export/{name}", content)
    dataset = load_dataset(tmp_path / "export")
    assert [(clip.url, clip.video, clip.stretch) for clip in dataset.clips] == [
        (poses, video, Stretch(1, 2.5, "seconds"))
    ]
    assert dataset.model_labelled == {poses}


@pytest.mark.parametrize(
    ("place", "folder", "links"),
    [
        ("C:/v/a.mp4", "c:/out", ["file:///C:/v/a.mp4", "../v/a.mp4"]),
        ("D:/v/a.mp4", "C:/out", ["file:///D:/v/a.mp4"]),
        ("//nas/v/a.mp4", "C:/out", ["file://nas/v/a.mp4"]),
    ],
)
def test_links_to_windows_paths_read_back(place, folder, links):
    timeline = Timeline("a", place, Clock(100, 20), ["sit"], Segments.of([20], [50], [0]))
    document = elan.write([Recording("a", [timeline], False)], folder)["a.eaf"]
    assert re.findall(r'MEDIA_URL="(.*?)"', document.decode()) == links
    tasks = label_studio_tasks.write([Recording("a", [timeline], False)], folder)["tasks.json"]
    for annotations in (elan.read(document, "a.eaf"), label_studio.read_json(tasks, "/nowhere/tasks.json")):
        (file,) = annotations.observations[0].views[0].files
        assert place in (file.name, *file.aliases)


def test_pympi_reads_the_elan_export(tmp_path):
    pympi = pytest.importorskip("pympi")
    (path, *_) = write_export(timelines(tmp_path, np.arange(200_001) / 25), "elan", tmp_path / "export")
    document = pympi.Elan.Eaf(path, suppress_version_warning=True)
    assert {tier: sorted(document.get_annotation_data_for_tier(tier)) for tier in document.get_tier_names()} == {
        "action": [(0, 280, "<sit> & =eat"), (280, 320, "<sit> & =eat"), (320, 800, "走る"), (7960040, 8e6, "走る")],
        "action 2": [(280, 1200, "1")],
    }
    assert document.get_linked_files()[0]["RELATIVE_MEDIA_URL"] == "../x/a 1%20#.mp4"
    assert len(document.get_cv_entries("actions")) == 3


@pytest.mark.parametrize("tool", TOOLS)
def test_an_export_reads_back_from_a_bucket(tmp_path, tool):
    bucket = f"memory://{tmp_path.name}"
    touch(tmp_path, "b.mp4")
    storage.write_bytes(f"{bucket}/videos/a.mp4", b"pictures")
    urls = [f"{bucket}/videos/a.mp4", f"{tmp_path}/b.mp4"]
    written = [Timeline(url, url, Clock(100, 20), ["sit"], Segments.of([20], [50], [0])) for url in urls]
    for name, content in export(written, tool, f"{bucket}/out/export").items():
        storage.write_bytes(f"{bucket}/out/export/{name}", content)
    assert [clip.url for clip in load_dataset(f"{bucket}/out/export").clips] == urls
