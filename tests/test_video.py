from fractions import Fraction

import av
import numpy as np
import pytest

from hardist.core.clips import Stretch
from hardist.errors import ClipError
from hardist.readers.video import VideoSettings, frame_times, read_own_frames, read_video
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


def test_frames_are_shrunk_but_not_enlarged(tmp_path):
    path = write_video(tmp_path / "a.avi", numbered(1, (90, 160)))
    assert [read(path, short_side=side)[0].shape for side in (45, 180, 0)] == [(45, 80), (90, 160), (90, 160)]


def test_wide_pixels_are_made_square(tmp_path):
    def widen(container, stream):
        stream.codec_context.sample_aspect_ratio = 2

    path = write_video(tmp_path / "a.mp4", numbered(2, (64, 64)), prepare=widen, **H264)
    assert read(path, short_side=16)[0].shape == (16, 32)
    assert read(path)[0].shape == (64, 128)


def test_frames_are_enlarged_for_a_model(tmp_path):
    assert read(write_video(tmp_path / "a.avi", numbered(1, (45, 80))), enlarge=True)[0].shape == (180, 320)


def test_a_rate_of_a_frame_in_minutes_is_refused(tmp_path):
    path = write_video(tmp_path / "a.avi", numbered(5), rate=Fraction(1, 1000))
    with pytest.raises(ClipError, match=r"states 0\.001 frames a second"):
        read(path)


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
        "jhmdb_golf.avi": 40,
        "lyova_run.avi": 36,
        "v_shooting_01_01.mpg": 108,
        "v_shooting_24_01.mpg": 1,
    }
    assert len(read(data / "originals/v_shooting_24_01.mpg")) == 1


def with_sound(path, frames, *, codec="libx264", sound="aac", delay=0, seconds=None, options=None):
    """A film at 25 frames a second whose pictures begin `delay` frames after its sound."""
    with av.open(str(path), "w", options=options) as container:
        video = container.add_stream(codec, rate=25)
        video.height, video.width = frames[0].shape
        audio = container.add_stream(sound, rate=48000 if sound != "mp3" else 44100, layout="mono")
        audio.bit_rate = 32000
        for number in range(round(25 * seconds) if seconds else delay + len(frames)):
            if 0 <= number - delay < len(frames):
                picture = av.VideoFrame.from_ndarray(frames[number - delay], "gray")
                picture.pts = number
                container.mux(video.encode(picture))
            samples = av.AudioFrame.from_ndarray(np.zeros((1, audio.rate // 25), np.int16), "s16", "mono")
            samples.sample_rate, samples.pts = audio.rate, number * samples.samples
            container.mux(audio.encode(samples))
        container.mux([*video.encode(), *audio.encode()])
    return path


NOISE = list(np.random.default_rng(0).integers(0, 255, (100, 48, 64), np.uint8))


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("a.mkv", {}),
        ("a.webm", {"codec": "libvpx", "sound": "libopus"}),
        ("a.mp4", {"options": {"movflags": "faststart"}}),
        ("a.flv", {"codec": "flv", "sound": "mp3"}),
        ("a.wmv", {"codec": "wmv2", "sound": "wmav2"}),
        ("a.avi", {"codec": "mpeg4", "sound": "mp3"}),
        ("a.ogv", {"codec": "libvpx", "sound": "libopus"}),
        ("a.mxf", {"codec": "mpeg2video", "sound": "pcm_s16le"}),
        ("a.ts", {}),
        ("a.m2ts", {"sound": "ac3"}),
        ("a.mpg", {"codec": "mpeg2video", "sound": "mp2"}),
        ("fragments.mp4", {"options": {"movflags": "frag_keyframe+empty_moov", "frag_duration": "300000"}}),
        ("live.mkv", {"options": {"live": "1"}}),
        ("live.flv", {"codec": "flv", "sound": "mp3", "options": {"flvflags": "no_duration_filesize"}}),
    ],
)
def test_a_file_with_sound_is_read_whole_and_refused_when_cut(tmp_path, name, how):
    path = with_sound(tmp_path / name, NOISE, **how)
    assert len(frame_times(str(path))) == 101
    assert 100 <= len(read(path)) <= 102
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    for reader in (read, frame_times):
        with pytest.raises(ClipError, match="cut short"):
            reader(str(path))


@pytest.mark.parametrize(
    ("name", "codec", "unit"),
    [
        ("a.gif", "gif", 1),
        ("a.y4m", "rawvideo", 1),
        ("a.dv", "dvvideo", 80),
        ("a.h264", "libx264", 1),
        ("a.ts", "libx264", 188),
        ("a.vob", "mpeg2video", 2048),
    ],
)
def test_a_file_that_states_no_length_is_refused_when_cut_within_a_frame(tmp_path, name, codec, unit):
    frames = [np.tile(frame, (12, 12))[:, :720] for frame in NOISE[:3]] if name == "a.dv" else NOISE[:11]
    path = write_video(tmp_path / name, frames, codec=codec, pixels="gray" if codec == "gif" else "yuv420p")
    assert len(frame_times(str(path))) == len(frames) + 1
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 // unit * unit])
    with pytest.raises(ClipError, match=r"cut short|frames are damaged"):
        read(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.mpg", "a.avi", "a.flv"])
def test_padding_is_no_cut(tmp_path, name):
    path = write_video(tmp_path / name, NOISE[:11], **H264)
    path.write_bytes(path.read_bytes() + bytes(1000))
    assert len(frame_times(str(path))) == 12


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.flv"])
def test_sound_that_outlasts_the_pictures_is_no_cut(tmp_path, name):
    assert numbers(with_sound(tmp_path / name, numbered(20), seconds=3))[-20:] == list(range(20))


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
def test_times_are_those_of_a_player_when_the_picture_starts_late(tmp_path, name):
    path = with_sound(tmp_path / name, numbered(400), delay=50)
    start = frame_times(str(path))[0]
    assert start == pytest.approx(2, abs=0.03)
    assert numbers(path, Stretch(start + 1, start + 1.4, "seconds")) == list(range(25, 35))
    assert numbers(path, Stretch(start + 15, start + 16, "seconds")) == list(range(25, 50))
    assert numbers(path, Stretch(3, 6)) == [3, 4, 5]
    assert numbers(path)[:50] == [0] * 50


@pytest.mark.parametrize(("name", "codec"), [("a.h264", "libx264"), ("a.hevc", "libx265")])
def test_a_bare_stream_keeps_its_own_rate(tmp_path, name, codec):
    path = write_video(tmp_path / name, numbered(20, (64, 64)), rate=10, codec=codec, pixels="yuv420p")
    assert frame_times(str(path))[-1] == pytest.approx(2)


@pytest.mark.parametrize(("name", "first", "default"), [("a.mp4", 1, 0), ("a.mkv", 1, 0), ("b.mkv", 30, 1)])
def test_the_film_is_read_and_not_a_thumbnail_or_a_preview(tmp_path, name, first, default):
    with av.open(str(tmp_path / name), "w") as container:
        streams = [container.add_stream("libx264", rate=25, width=48, height=32) for _ in range(2)]
        streams[default].disposition = av.stream.Disposition.default
        for stream, frames in zip(streams, [numbered(50)[-1:] * first, numbered(30)], strict=True):
            for frame in [*(av.VideoFrame.from_ndarray(frame, "gray") for frame in frames), None]:
                container.mux(stream.encode(frame))
    assert numbers(tmp_path / name) == list(range(30))


@pytest.mark.parametrize("matrix", [0, 3, 8, 10, 11, 13, 14])
def test_odd_colour_tags_are_read(tmp_path, matrix):
    path = write_video(
        tmp_path / "a.mkv", numbered(5), prepare=lambda _, s: setattr(s.codec_context, "colorspace", matrix), **H264
    )
    frames = list(read_video(str(path), VideoSettings()))
    assert [round(frame.grey.mean() / 5) for frame in frames] == list(range(5))
    assert frames[4].rgb(0).mean() == pytest.approx(20, abs=3)


@pytest.mark.parametrize("curve", ["hlg", "pq"])
def test_hdr_looks_as_the_same_scene_does_in_sdr(tmp_path, curve):
    """The scene is put into HDR as ITU-R BT.2408 maps it, with white at 203 candelas a square metre."""
    colours = np.array([[30, 30, 30], [120, 120, 120], [190, 190, 190], [180, 60, 40], [40, 150, 70], [60, 80, 190]])
    wide = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    light = 203 * (colours / 255) ** 2.4 @ np.transpose(wide)
    if curve == "pq":
        power = (light / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = light / 1000 * (light @ [0.2627, 0.678, 0.0593] / 1000)[:, None] ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    luma = signal @ [0.2627, 0.678, 0.0593]
    planes = [64 + 876 * luma, 512 + 896 * (signal[:, 2] - luma) / 1.8814, 512 + 896 * (signal[:, 0] - luma) / 1.4746]
    stored = np.tile(np.rint(planes).astype(np.uint16).repeat(16, axis=1)[:, None], (1, 16, 1))
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", rate=25, width=96, height=16, pix_fmt="yuv444p10le")
        picture = av.VideoFrame(96, 16, "yuv444p10le")
        for plane, values in zip(picture.planes, stored, strict=True):
            plane.update(np.pad(values, [(0, 0), (0, plane.line_size // 2 - 96)]))
        for tagged in (stream.codec_context, picture):
            tagged.colorspace, tagged.color_primaries, tagged.color_trc = 9, 9, 16 if curve == "pq" else 18
        container.mux([*stream.encode(picture), *stream.encode()])
    (frame,) = read_video(str(tmp_path / "a.mkv"), VideoSettings())
    np.testing.assert_allclose(frame.rgb(0)[8, 8::16], colours, atol=4)
    np.testing.assert_allclose(frame.grey[8, 8::16], colours @ [0.2126, 0.7152, 0.0722], atol=3)


def test_a_stretch_may_overrun_the_file_a_little_but_not_mostly(tmp_path):
    path = write_video(tmp_path / "a.avi", numbered(50))
    assert numbers(path, Stretch(40, 55)) == numbers(path, Stretch(1.6, 2.2, "seconds")) == list(range(40, 50))
    for stretch in (Stretch(40, 61), Stretch(1.6, 2.5, "seconds")):
        with pytest.raises(ClipError, match="mostly past the end"):
            read(path, stretch)


def test_seconds_beside_frames_must_agree_with_them(tmp_path):
    path = write_video(tmp_path / "a.avi", numbered(50))
    assert numbers(path, Stretch(10, 13, seconds=(0.4, 0.5))) == [10, 11, 12]
    with pytest.raises(ClipError, match=r"its end is 0.8 s, but its end_frame, 13, is at 0.520 s"):
        read(path, Stretch(10, 13, seconds=(0.4, 0.8)))


def test_a_file_s_own_frames_come_with_their_times(tmp_path):
    path = str(write_video(tmp_path / "a.mkv", numbered(1100), rate=50, **H264))
    found = [(round(time, 3), round(frame.grey.mean() / 5)) for time, frame in read_own_frames(path, 1098, 1200)]
    assert found == [(21.96, 48), (21.98, 49)]
    assert list(read_own_frames(path, 1100)) == []


def test_a_crop_is_a_box_of_the_displayed_picture(tmp_path):
    path = write_video(tmp_path / "a.mov", NOISE[:1], codec="png", prepare=lambda _, s: s.set_display_rotation(90))
    ((_, frame),) = read_own_frames(str(path))
    shown = np.rot90(NOISE[0])
    assert frame.size == (48, 64)
    np.testing.assert_array_equal(
        frame.cropped(-2, 10, 20, 30).grey, np.pad(shown, [(0, 0), (2, 0)], "edge")[10:40, :20]
    )
    assert frame.cropped(0, 0, 20, 30).rgb(10).shape == (15, 10, 3)
