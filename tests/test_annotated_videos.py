"""Copies of recordings with timelines and people drawn on them, and the small videos of reports."""

import base64
import io

import av
import numpy as np
import pytest

from hardist.core.clips import Stretch
from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.core.tracks import Tracks
from hardist.readers.video import frame_times
from hardist.report.colours import colour, rgb
from hardist.report.overlay import Overlay, draw_on_figures, draw_on_video
from hardist.report.previews import browsers_play, video_loop, write_video_preview
from hardist.report.stick_figures import StickFigures
from tests.support import write_video

GREYS = [np.full((49, 65), 4 * number, np.uint8) for number in range(40)]
UNSTEADY = np.cumsum([0] + [0.04, 0.1, 0.06] * 13)


def decoded(source):
    with av.open(source) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        frames = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
    return np.array([time for time, _ in frames]), [image for _, image in frames]


def share_of(label, image):
    return (np.abs(image - np.array(rgb(colour(label)))).max(axis=-1) < 20).mean()


def timeline(times, *bouts, person=None):
    return Timeline("a", "", Clock.of_times(times), ["Sitzen & Grüßen", "走る <b>"], Segments.of(*bouts), person)


def test_a_copy_keeps_the_clock_and_shows_the_action_and_a_moving_timeline(tmp_path):
    source = str(write_video(tmp_path / "a.mkv", GREYS, times=UNSTEADY))
    found = timeline(frame_times(source), [5, 20], [25, 35], [0, 1], [0.9, np.nan])
    draw_on_video(source, str(tmp_path / "copy"), Overlay([found]))
    times, images = decoded(str(tmp_path / "copy"))
    np.testing.assert_allclose(times, UNSTEADY, atol=1e-3)
    np.testing.assert_allclose([image[250, 250].mean() for image in images], 4 * np.arange(40), atol=3)
    for label, frames in enumerate([range(5, 25), range(20, 35)]):
        assert [n for n, image in enumerate(images) if share_of(label, image[:80]) > 0.01] == list(frames)
    first_lane = [np.flatnonzero([share_of(0, pixel) for pixel in images[n][-47]])[0] for n in (0, 39)]
    assert first_lane[0] - first_lane[1] == pytest.approx(UNSTEADY[-1] / 12 * images[0].shape[1], abs=4)


def test_a_copy_keeps_the_sound_in_step(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        video, audio = container.add_stream("ffv1", rate=10), container.add_stream("pcm_s16le", 8000, layout="mono")
        video.codec_context.width, video.codec_context.height = 64, 48
        wave = (20000 * np.sin(np.arange(16000) * 0.3) * (np.arange(16000) >= 8000)).astype(np.int16)
        for number in range(20):
            picture = av.VideoFrame.from_ndarray(np.zeros((48, 64), np.uint8), "gray")
            sound = av.AudioFrame.from_ndarray(wave[None, 800 * number :][:, :800], "s16", "mono")
            picture.pts, sound.pts, sound.sample_rate = number, 800 * number, 8000
            container.mux([*video.encode(picture), *audio.encode(sound)])
        container.mux([*video.encode(), *audio.encode()])
    draw_on_video(str(tmp_path / "a.mkv"), str(tmp_path / "a.mp4"), Overlay())
    with av.open(str(tmp_path / "a.mp4")) as container:
        loud = [frame.time for frame in container.decode(audio=0) if np.abs(frame.to_ndarray()).max() > 0.2]
    assert (loud[0], loud[-1]) == pytest.approx((1, 2), abs=0.05)


def test_the_tags_of_people_who_stand_together_do_not_hide_each_other(tmp_path):
    tracks = Tracks.of_array(np.tile([[30, 30], [30, 45]], (2, 2, 1, 1)))
    overlay = Overlay(tracks=tracks, labels=dict.fromkeys("01", "waving"))
    draw_on_video(str(write_video(tmp_path / "a.avi", GREYS[:2])), str(tmp_path / "a.mp4"), overlay)
    _, images = decoded(str(tmp_path / "a.mp4"))
    assert share_of(0, images[0]) > 0.003 < share_of(1, images[0])


def test_each_person_is_drawn_where_and_while_they_are_tracked(tmp_path):
    source = str(write_video(tmp_path / "a.avi", GREYS[:6]))
    joints = np.tile(np.array([[[10, 25], [10, 45], [np.nan, 0]], [[50, 25], [50, 45], [55, 45]]]), (6, 1, 1, 1))
    tracks = Tracks.of_array(joints).take(np.array([0, 1, 2, 3, 4, 6, 8, 10]))
    overlay = Overlay(tracks=tracks, bones=[(0, 1), (1, 2)], labels={"1": "waving"})
    draw_on_video(source, str(tmp_path / "a.mp4"), overlay)
    _, images = decoded(str(tmp_path / "a.mp4"))
    assert all(share_of(0, image[:, :200]) > 0.002 > share_of(0, image[:, 280:]) for image in images)
    assert [share_of(1, image[:, 280:]) > 0.002 for image in images] == [True] * 2 + [False] * 4


def test_poses_become_a_figure_that_stays_in_view_while_it_travels(tmp_path):
    times = np.arange(61) / 20
    joints = np.array([[0, 0, 0], [0, 1.0, 0], [0.3, 0.6, 0]]) + np.arange(60)[:, None, None, None] * [0.05, 0, 0]
    figures = StickFigures.of(joints, np.arange(60)[:, None] != 30, [(0, 1), (1, 2)], times[:-1])
    assert 0 < np.nanmin(figures.points) < np.nanmax(figures.points) < 1
    assert (figures.points[0, 0, 1, 1] < figures.points[0, 0, 0, 1]) and np.ptp(figures.grid[:, 0]) > 0.1
    draw_on_figures(figures, str(tmp_path / "a.mp4"), Overlay([timeline(times, [10], [20], [1])]))
    shown, images = decoded(str(tmp_path / "a.mp4"))
    np.testing.assert_allclose(shown, times[:-1], atol=1e-3)
    assert [n for n, image in enumerate(images) if not share_of(0, image[:400])] == [30]


def test_what_browsers_cannot_play_gets_a_preview_on_the_same_clock(tmp_path):
    even = [image[:48, :64] for image in GREYS]
    assert browsers_play(str(write_video(tmp_path / "a.mp4", even, codec="libx264", pixels="yuv420p")))
    assert not browsers_play(str(write_video(tmp_path / "b.mp4", even, codec="mpeg4", pixels="yuv420p")))
    source = str(write_video(tmp_path / "c.mkv", GREYS, times=UNSTEADY))
    write_video_preview(source, preview := str(tmp_path / "preview.mp4"))
    assert browsers_play(preview) and not browsers_play(source)
    times, images = decoded(preview)
    np.testing.assert_allclose(times, UNSTEADY[[round(image.mean() / 4) for image in images]], atol=1e-3)


def test_a_loop_is_its_stretch(tmp_path):
    loop = video_loop(str(write_video(tmp_path / "a.avi", GREYS)), Stretch(0.4, 1.2, "seconds"))
    times, images = decoded(io.BytesIO(base64.b64decode(loop.partition(",")[2])))
    np.testing.assert_allclose([image.mean() / 4 / 25 for image in images], 0.4 + times, atol=0.04)
    assert 0.7 < times[-1] < 0.8
