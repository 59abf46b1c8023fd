import av
import numpy as np
import pytest

from hardist.core.clips import Stretch
from hardist.errors import ClipError
from hardist.readers.video import VideoSettings, frame_times, read_video
from tests.support import write_video

H264 = {"codec": "libx264", "pixels": "yuv420p", "options": {"crf": "10", "g": "24", "bf": "2"}}


def numbered(count, shape=(32, 48)):
    """Frames whose brightness tells their number, modulo 50."""
    return [np.full(shape, 5 * (number % 50), np.uint8) for number in range(count)]


def read(path, stretch=None, **settings):
    return [frame.grey for frame in read_video(str(path), VideoSettings(**settings), stretch or Stretch())]


def numbers(*arguments, **settings):
    return [round(frame.mean() / 5) for frame in read(*arguments, **settings)]


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("a.avi", {}),
        ("a.mkv", {}),
        ("a.mp4", H264),
        ("b.avi", H264),
        ("a.ts", H264),
        ("ten bit.mov", H264 | {"pixels": "yuv420p10le"}),
        ("a.webm", {"codec": "libvpx-vp9", "pixels": "yuv420p"}),
        ("a[1] 100%d: é.avi", {}),
    ],
)
def test_every_frame_comes_once_and_in_order(tmp_path, name, how):
    assert numbers(write_video(tmp_path / name, numbered(40), **how)) == list(range(40))


@pytest.mark.parametrize(
    ("rate", "count", "expected"),
    [(50, 10, [0, 2, 4, 6, 8]), (30, 6, [0, 1, 2, 4, 5]), (5, 2, [0, 0, 0, 0, 0, 1, 1, 1, 1, 1])],
)
def test_other_rates_are_resampled_by_time(tmp_path, rate, count, expected):
    assert numbers(write_video(tmp_path / "a.mkv", numbered(count), rate=rate)) == expected


def test_a_screen_recorder_s_pause_holds_the_picture(tmp_path):
    path = write_video(tmp_path / "a.mkv", numbered(5), times=[0, 0.04, 1, 1.04, 1.08])
    assert numbers(path)[:28] == [0] + [1] * 24 + [2, 3, 4]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_stretches_equal_that_part_of_the_whole(tmp_path, name):
    path = write_video(tmp_path / name, numbered(1300), rate=30, **H264)
    whole, every = numbers(path), numbers(path, fps=30)
    assert numbers(path, Stretch(777 / 25, 800 / 25, "seconds")) == whole[777:800]
    assert numbers(path, Stretch(1000 / 25, None, "seconds")) == whole[1000:]
    for start in (7, 1111):
        assert numbers(path, Stretch(start, start + 20), fps=30) == every[start : start + 20]
    np.testing.assert_allclose(frame_times(str(path)), np.arange(1301) / 30, atol=2e-3)
    for late in (Stretch(1300, 1400), Stretch(50, 60, "seconds")):
        with pytest.raises(ClipError, match="after the end"):
            read(path, late)


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, False), (180, False), (-90, False), (0, True), (90, True)])
def test_phone_clips_come_upright(tmp_path, degrees, mirrored):
    stored = np.random.default_rng(0).integers(0, 255, (32, 48), np.uint8)

    def turn(container, stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    path = write_video(tmp_path / "a.mov", [stored], codec="png", prepare=turn)
    expected = np.rot90(stored, degrees // 90)
    np.testing.assert_array_equal(read(path)[0], expected[:, ::-1] if mirrored else expected)


def test_frames_are_shrunk_but_never_enlarged(tmp_path):
    path = write_video(tmp_path / "a.avi", numbered(1, (90, 160)))
    assert [read(path, short_side=side)[0].shape for side in (45, 180, 0)] == [(45, 80), (90, 160), (90, 160)]


def test_wide_pixels_are_made_square(tmp_path):
    def widen(container, stream):
        stream.codec_context.sample_aspect_ratio = 2

    path = write_video(tmp_path / "a.mp4", numbered(2, (64, 64)), prepare=widen, **H264)
    assert read(path, short_side=16)[0].shape == (16, 32)


def test_tags_that_are_not_utf8_do_not_matter(tmp_path):
    path = write_video(tmp_path / "a.avi", numbered(3), prepare=lambda file, _: file.metadata.update(title="QQQQ"))
    path.write_bytes(path.read_bytes().replace(b"QQQQ", b"\xe9\xff\xe9\xff"))
    assert numbers(path) == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "how", "reason"), [("a.avi", {}, "cut short"), ("a.mkv", {}, "cut short"), ("a.mp4", H264, "damaged")]
)
def test_half_a_file_is_refused(tmp_path, name, how, reason):
    path = write_video(tmp_path / name, list(np.random.default_rng(0).integers(0, 255, (60, 32, 48), np.uint8)), **how)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ClipError, match=reason):
        read(path)


@pytest.mark.parametrize(
    "playlist", ["ffconcat version 1.0\nfile other.ts\n", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.ts\n"]
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.ts", numbered(5), **H264)
    (tmp_path / "a.mp4").write_text(playlist)
    with pytest.raises(ClipError, match="not a video"):
        read(tmp_path / "a.mp4")


def test_sound_alone_is_not_a_clip(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("pcm_s16le", rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), format="s16", layout="mono")
        frame.sample_rate = 8000
        container.mux(stream.encode(frame))
    with pytest.raises(ClipError, match="no video"):
        read(tmp_path / "a.mkv")


def test_joined_broadcasts_do_not_freeze_at_the_join(tmp_path):
    path = write_video(tmp_path / "a.ts", numbered(4), times=[0, 0.04, 3600, 3600.04], **H264)
    assert numbers(path) == [0, 1, 2, 3]


def test_limits_are_refused_before_decoding(tmp_path):
    with pytest.raises(ClipError, match="longer than 24 hours"):
        read(write_video(tmp_path / "a.mkv", numbered(2), times=[0, 100_000]))
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W12000 H12000 F25:1 Cmono\nFRAME\n")
    with pytest.raises(ClipError, match="larger than 8K"):
        read(tmp_path / "a.y4m")


def test_the_authors_original_files(data):
    lengths = {path.name: len(frame_times(str(path))) - 1 for path in (data / "originals").iterdir()}
    assert lengths == {
        "hug_0001.avi": 205,
        "kiss_0043.avi": 40,
        "lyova_run.avi": 36,
        "v_shooting_01_01.mpg": 108,
        "v_shooting_24_01.mpg": 1,
    }
    assert len(read(data / "originals/v_shooting_24_01.mpg")) == 1
