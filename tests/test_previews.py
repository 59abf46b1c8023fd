"""What is made for a page to play, and when it is made again."""

import base64

import numpy as np
import pytest

from hardist.core.segments import Segments
from hardist.readers.video import frame_times
from hardist.report.pages.videos import write_videos
from hardist.report.pose_data import figure_data
from tests.pages import (
    POSES,
    found_in,
    four_recordings,
    segment_page,
    session_in,
    timeline,
)
from tests.support import absolute_rows


@pytest.fixture(scope="module")
def recordings(tmp_path_factory, skeletons):
    return four_recordings(tmp_path_factory.mktemp("recordings"), skeletons)


def test_the_previews_of_a_crowd_grow_with_the_poses_in_it(skeletons, tmp_path):
    clip = np.load(absolute_rows(skeletons)[0]["path"])[:20]

    def preview_bytes(people):
        joints = np.full((20 * people, people, *clip.shape[-2:]), np.nan, np.float32)
        for person in range(people):
            joints[20 * person : 20 * person + 20, person] = clip.reshape(20, *clip.shape[-2:]) + 5 * person
        np.save(path := tmp_path / f"{people}.npy", joints)
        seen = [Segments.of([20 * person], [20 * person + 20]) for person in range(people)]
        timelines = [timeline(path, frames=len(joints), person=str(n), seen=part) for n, part in enumerate(seen)]
        segment_page(tmp_path / f"out{people}", timelines)
        return sum(script.stat().st_size for script in (tmp_path / f"out{people}/previews").iterdir())

    assert preview_bytes(20) == pytest.approx(10 * preview_bytes(2), rel=0.05)


def test_a_rerun_reads_no_recording_that_has_its_preview_and_loops(recordings, tmp_path, monkeypatch):
    timelines = list(map(found_in, recordings[1:]))
    first = segment_page(tmp_path, timelines).read_text()
    monkeypatch.setattr("hardist.report.pages.playback.read_guarded", lambda *_: pytest.fail("It was read again."))
    assert segment_page(tmp_path, timelines).read_text() == first


def test_without_previews_a_small_result_is_one_file(recordings, tmp_path):
    segment_page(tmp_path, list(map(found_in, recordings)), {"run.previews": False})
    assert not (tmp_path / "previews").exists()


def test_each_person_of_a_pose_file_is_linked_to_their_own_drawn_copy(recordings, tmp_path):
    timelines = [found_in(recordings[3], person=name) for name in "01"]
    page = segment_page(tmp_path, timelines, {"run.previews": False}, videos=True).read_text()
    assert page.count('"videos/poses.mp4"') == page.count('"videos/poses-2.mp4"') == 1


def test_videos_are_written_once_and_one_bad_file_ends_nothing(recordings, tmp_path):
    (tmp_path / "old.mp4").write_text("no video")
    timelines = [found_in(url) for url in (recordings[1], tmp_path / "old.mp4", recordings[3])]

    def written():
        with session_in(tmp_path / "out") as session:
            assert [path for path, _ in write_videos(session, timelines, POSES)] == ["old.mp4"]
        return {path.name: path.stat().st_mtime_ns for path in (tmp_path / "out/videos").iterdir()}

    first = written()
    for name in "old.mp4", "poses.mp4":
        np.testing.assert_allclose(
            frame_times(str(tmp_path / "out/videos" / name)), timelines[0].clock.times, atol=1e-3
        )
    timelines[2] = timeline(recordings[3], [0], [9])
    assert [name for name, time in written().items() if time != first[name]] == ["poses.mp4"]


@pytest.mark.parametrize(("frames", "fps"), [(1, 30), (7, 0.2), (90, 30), (50, 25)])
def test_figures_keep_to_the_clock_and_leave_out_absence(frames, fps):
    seen = (np.arange(frames) < 0.6 * frames)[:, None]
    poses = {"joints": np.random.default_rng(0).random((frames, 1, 4, 2)), "seen": seen}
    figures = figure_data(poses, None, 5 + np.arange(frames + 1) / fps, follows_first=True)
    [(first, count)] = figures["runs"]
    assert (figures["start"], first, len(figures["bones"])) == (5, 0, 3) and figures["fps"] <= 25.001
    assert count / figures["fps"] == pytest.approx(seen.sum() / fps, abs=0.04)
    assert len(base64.b64decode(figures["points"])) == count * (2 + 4 * 2)
