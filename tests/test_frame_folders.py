"""Folders with a file for each frame: pictures, and MediaPipe's arrays."""

import numpy as np
import pytest
from PIL import Image

from hardist.core.clips import Stretch
from hardist.datasets.files import locate
from hardist.datasets.loading import load_dataset
from hardist.errors import ClipError
from hardist.readers.video import VideoSettings, frame_times, read_video
from tests.pose_files import acting, assert_close, in_layout, read, scored, settled


def picture_folder(folder, count=12, ending="png"):
    folder.mkdir(parents=True)
    for number in range(count):
        Image.new("L", (48, 32), 10 * number).save(folder / f"take2_img{number + 1}.{ending}")
    return str(folder)


def shades(path, *stretch):
    return [round(frame.grey.mean() / 10) for frame in read_video(path, VideoSettings(), *stretch)]


def clips_and_kinds(folder):
    files, _ = locate(load_dataset(str(folder)).clips)
    return [(file.clip.path, file.folder) for file in files.values()]


@pytest.mark.parametrize("ending", ["png", "JPG", "bmp", "tif", "webp"])
def test_pictures_come_in_the_order_of_their_numbers(tmp_path, ending):
    path = picture_folder(tmp_path / "a", ending=ending)
    assert shades(path) == list(range(12))
    assert shades(path, Stretch(9, 11)) == [9, 10]


def test_seconds_need_a_stated_rate(tmp_path):
    path = picture_folder(tmp_path / "a/img1")
    with pytest.raises(ClipError, match="frameRate"):
        shades(path, Stretch(0, 0.2, "seconds"))
    (tmp_path / "a/seqinfo.ini").write_text("[Sequence]\r\nframeRate=5\r\n")
    assert frame_times(path)[-1] == pytest.approx(2.4)
    assert shades(path, Stretch(1, 1.08, "seconds")) == [5, 5]


def test_a_damaged_picture_and_a_second_series_are_named(tmp_path):
    path = picture_folder(tmp_path / "a")
    (tmp_path / "a/take2_img3.png").write_bytes(b"no picture")
    with pytest.raises(ClipError, match=r"take2_img3\.png is damaged"):
        shades(path)
    (tmp_path / "a/take3_img1.png").touch()
    with pytest.raises(ClipError, match="several series"):
        shades(path)


def test_each_folder_of_pictures_is_a_clip_unless_there_are_videos(tmp_path):
    for name in ("sit/a", "wave/b"):
        picture_folder(tmp_path / name / "img1", 2)
        for table in ("gt", "det"):
            (tmp_path / name / table).mkdir()
            (tmp_path / name / table / f"{table}.txt").write_text("1,1,5,5,9,9")
    assert clips_and_kinds(tmp_path) == [("sit/a/img1", "video"), ("wave/b/img1", "video")]
    (tmp_path / "sit/c.mp4").write_text("video")
    assert clips_and_kinds(tmp_path) == [("sit/c.mp4", None)]


@pytest.mark.parametrize("others", [0, 126, 1530])
def test_mediapipe_s_array_for_each_frame(tmp_path, others):
    joints = in_layout("mediapipe33", acting(at=(1, 1, -1))) / 4
    for name in ("sit/0", "wave/0"):
        (tmp_path / name).mkdir(parents=True)
        for number, pose in enumerate(scored(joints)):
            row = np.append(pose, np.zeros(others))
            np.save(tmp_path / name / f"{number}.npy", 0 * row if number == 4 else row)
    assert clips_and_kinds(tmp_path) == [("sit/0", "skeleton"), ("wave/0", "skeleton")]
    assert settled(tmp_path / "sit/0").layout.name == "mediapipe33"
    found = read(tmp_path / "sit/0")
    assert np.flatnonzero(~found["seen"]).tolist() == [4]
    assert_close(found["joints"][5:, 0, :33], joints[5:])


def test_whole_clips_with_numbers_for_names_stay_clips(tmp_path):
    (tmp_path / "sit/ann").mkdir(parents=True)
    for number in range(2):
        np.save(tmp_path / f"sit/ann/{number}.npy", acting())
    assert clips_and_kinds(tmp_path) == [("sit/ann/0.npy", None), ("sit/ann/1.npy", None)]
