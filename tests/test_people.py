"""`poses`, skeleton methods on video and `--each-person`, on drawn figures, which the real networks take for people."""

import csv
import io
import json
import shutil
from importlib.util import find_spec
from itertools import islice

import cv2
import numpy as np
import pytest

import hardist
from hardist.core.clips import Stretch
from hardist.core.subjects import Subject
from hardist.datasets.drawn import draw_videos
from hardist.errors import InputError
from hardist.methods.video_input import VideoSource
from hardist.networks import runtime
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.video import track_video
from hardist.people.tracking.weights import PUBLISHED
from hardist.pipeline.predict import NO_JOINTS
from hardist.readers.video import VideoSettings, read_own_frames
from tests.scripted_people import write_colour_video
from tests.support import absolute_rows, metrics, read_csv, write_csv

WIDTH = 128


@pytest.fixture(scope="module")
def networks():
    if not find_spec("openvino") or not (runtime.cache_folder() / f"blazepose-{PUBLISHED}").is_dir():
        pytest.skip("the pose networks are not in the cache: see `hardist fetch-weights`")


def pictures(path):
    return [frame.rgb(0) for _, frame in read_own_frames(str(path))]


@pytest.fixture(scope="module")
def cast(videos):
    """A clip of each action, each by another person."""
    rows = absolute_rows(videos)
    labels, groups = (sorted({row[column] for row in rows}) for column in ("label", "group"))
    return [next(r for r in rows if (r["label"], r["group"]) == pair) for pair in zip(labels, groups, strict=True)]


@pytest.fixture(scope="module")
def scenes(networks, cast, tmp_path_factory):
    """A folder with the cast side by side, and a video of nobody."""
    folder = tmp_path_factory.mktemp("scenes")
    write_colour_video(
        folder / "three.mkv", list(map(np.hstack, zip(*(pictures(r["path"]) for r in cast), strict=True)))
    )
    write_colour_video(folder / "void.mkv", [np.roll(pictures(cast[0]["path"])[0][:, :30], t, 1) for t in range(12)])
    return folder


@pytest.fixture(scope="module")
def shared(tmp_path_factory, client):
    """Options under which all these tests track a video only once."""
    return {"settings": {"run.features": str(tmp_path_factory.mktemp("store"))}, "client": client, "quiet": True}


@pytest.fixture(scope="module")
def model(videos, scenes, shared, tmp_path_factory):
    """The OUT of `pose` on the drawn videos, and one clip of nobody."""
    folder = tmp_path_factory.mktemp("on-video")
    rows = absolute_rows(videos)
    manifest = write_csv(folder / "clips.csv", [*rows, {**rows[0], "path": str(scenes / "void.mkv")}])
    hardist.run(manifest, method="pose", out=folder / "out", **shared)
    return folder / "out"


def columns_of(rows):
    return [int((float(row["x"]) + float(row["width"]) / 2) // WIDTH) for row in rows]


def test_a_run_on_video_counts_nobody_as_wrong_and_shows_its_tracks(model):
    rows = read_csv(model / "predictions.csv")
    assert [(row["path"][-8:], row["predicted"]) for row in rows if row["predicted"] != row["label"]] == [
        ("void.mkv", "")
    ]
    assert 0.9 < metrics(model)["methods"]["pose"]["score"] < 1
    assert "No joints were found in 1 of 19 clips" in (model / "report.html").read_text()
    assert any(PUBLISHED in path.read_text() for path in (model / "models").glob("*/zarr.json"))


def test_a_row_says_when_it_is_not_about_everyone(model, scenes, cast, shared):
    one, three, void = hardist.predict(model, [cast[0]["path"], scenes], **shared)

    assert (one["predicted"], one["remark"]) == (cast[0]["label"], "")
    assert "3 people" in three["remark"] and "--each-person" in three["remark"]
    assert (void["predicted"], void["remark"]) == ("", "nobody was found")


def test_each_person_gets_a_row_and_a_box(model, scenes, cast, cli, tmp_path):
    done = cli("predict", model, scenes, "--each-person", "--video", "--out", tmp_path / "out")
    *people, void = csv.DictReader(io.StringIO(done.stdout))

    assert [(row["person"], row["predicted"]) for row in people] == [(str(n), c["label"]) for n, c in enumerate(cast)]
    assert columns_of(people) == [0, 1, 2] and all(40 < float(row["height"]) < 96 for row in people)
    assert (void["person"], void["predicted"], void["remark"]) == ("", "", "nobody was found")
    assert len(pictures(tmp_path / "out/videos/three.mp4")) == 32


def test_a_manifest_names_one_track(model, scenes, cast, shared, tmp_path):
    rows = [{"path": str(scenes / "three.mkv"), "person": person} for person in "207"]
    table = hardist.predict(model, write_csv(tmp_path / "who.csv", rows), **shared)

    assert [row["predicted"] for row in table] == [cast[2]["label"], cast[0]["label"]]
    assert "no person called '7'" in table.failures[0][1]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_poses_are_files_for_numpy_and_for_hardist(model, scenes, cast, shared, tmp_path):
    (tmp_path / "bad.mp4").write_bytes(b"no video")
    table = hardist.poses([scenes, tmp_path / "bad.mp4"], out=tmp_path / "out", **shared)
    three, void = table
    file = np.load(three["poses"])

    assert [(row["people"], row["frames"]) for row in table] == [(3, 32), (0, 12)] and len(table.failures) == 1
    assert (file["joints"].shape, file["depth"].shape, file["picture"].tolist()) == ((96, 33, 2), (96, 33), [384, 96])
    assert file["times"] == pytest.approx(np.arange(32) / 25) and not len(np.load(void["poses"])["frame"])
    assert file["boxes"].shape == (96, 4) and np.load(void["poses"])["people"].shape == (0,)
    (unanswered,) = hardist.predict(model, void["poses"], quiet=True)
    assert (unanswered["predicted"], unanswered["remark"]) == ("", "nobody was found")
    files = [three["poses"], void["poses"]]
    *from_file, nobody = hardist.predict(model, files, each_person=True, video=True, out=tmp_path / "each", quiet=True)
    assert nobody["remark"] == "nobody was found" and len(pictures(tmp_path / "each/videos/void.mp4")) == 12
    assert [row["predicted"] for row in from_file] == [clip["label"] for clip in cast]
    assert columns_of(from_file) == [0, 1, 2] and len(pictures(tmp_path / "each/videos/three.mp4")) == 32


def test_a_table_beside_the_video_swaps_numbers_without_new_tracking(model, scenes, cast, shared, tmp_path):
    video = shutil.copy(scenes / "three.mkv", tmp_path)
    before = hardist.predict(model, video, each_person=True, **shared)
    (tmp_path / "three.people.csv").write_text("action,person,other,time\nswap,0,2,0\n")
    after = hardist.predict(model, video, each_person=True, **shared)
    (written,) = hardist.poses(video, out=tmp_path / "out", **shared)
    file = np.load(written["poses"])

    assert [row["predicted"] for row in after] == [row["predicted"] for row in before][::-1]
    assert columns_of(after) == [2, 1, 0] and (file["boxes"][file["person"] == 0, 0] > 2 * WIDTH).all()
    assert metrics(tmp_path / "out")["clips"]["reused"] == 1


@pytest.mark.slow
def test_pedestrians_without_joints_are_counted_drawn_and_judged_by_their_crops(model, videos, data, shared, tmp_path):
    street = islice(read_own_frames(str(data / "mot15/PETS09-S2L1.mp4"), 295), 8)
    video = write_colour_video(tmp_path / "street.mkv", [frame.rgb(0) for _, frame in street], rate=7)
    options = shared | {"settings": shared["settings"] | {"tracking.most_people": 2, "tracking.detector_seconds": 0.1}}
    (whole,) = hardist.predict(model, video, **options)
    by_joints = list(hardist.predict(model, video, each_person=True, video=True, out=tmp_path / "each", **options))
    hardist.run(videos, method="mhi", out=tmp_path / "mhi", **shared)
    by_crops = list(hardist.predict(tmp_path / "mhi", video, each_person=True, **options))

    assert "6 people" in whole["remark"] and len(by_joints) == len(by_crops) == 6
    assert {(bool(row["predicted"]), row["remark"]) for row in by_joints} == {(True, ""), (False, NO_JOINTS)}
    assert all(row["predicted"] for row in by_crops) and len(pictures(tmp_path / "each/videos/street.mp4")) == 8


def test_methods_and_commands_share_tracks(model, videos, scenes, cast, shared, tmp_path):
    hardist.poses(videos.parent, out=tmp_path / "poses", **shared)
    assert metrics(tmp_path / "poses")["clips"] == {"total": 18, "extracted": 0, "reused": 18, "failed": 0}

    # The files lie in their class folders, and a model of some of their joints goes back to video.
    options = shared | {"settings": shared["settings"] | {"skeleton.layout": "coco17"}}
    hardist.run(tmp_path / "poses/poses", method="pose", out=tmp_path / "files", **options)
    rows = hardist.predict(tmp_path / "files", scenes / "three.mkv", each_person=True, **shared)
    assert [row["predicted"] for row in rows] == [clip["label"] for clip in cast]


@pytest.mark.slow
def test_a_fusion_sees_each_persons_poses_and_crop(model, videos, scenes, cast, shared, tmp_path):
    hardist.run(videos, method="mhi+pose", out=tmp_path, **shared)
    rows = hardist.predict(tmp_path, scenes / "three.mkv", each_person=True, **shared)
    assert [row["predicted"] for row in rows] == [clip["label"] for clip in cast]


def test_video_methods_see_one_persons_crop(scenes):
    path, settings = str(scenes / "three.mkv"), TrackingSettings()
    subject = Subject(Stretch(4, 20), "2", {settings: track_video(path, settings)})
    crops = [frame.rgb(0) for frame in VideoSource(VideoSettings()).read_subject(path, subject)]
    difference, _, (left, _), _ = cv2.minMaxLoc(cv2.matchTemplate(pictures(path)[4], crops[0], cv2.TM_SQDIFF_NORMED))

    assert len(crops) == 16 and len({crop.shape for crop in crops}) == 1
    assert difference < 1e-4 and (left + crops[0].shape[1] // 2) // WIDTH == 2 and crops[0].shape[1] < WIDTH


@pytest.mark.slow
def test_each_person_gets_a_timeline(networks, shared, tmp_path):
    manifest = draw_videos(tmp_path, people=3, takes=1, actions=2, frames=24, size=(WIDTH, 96), untrimmed=True)
    brief = shared | {"settings": shared["settings"] | {"timeline.updates": 40}}
    hardist.run(manifest, method="pose", task="segment", out=tmp_path / "model", **brief)
    truth = absolute_rows(manifest)
    paths = list(dict.fromkeys(row["path"] for row in truth))[:2]
    films = [pictures(path) for path in paths]
    length = max(map(len, films))
    both = [np.hstack([film[min(t, len(film) - 1)] for film in films]) for t in range(length)]
    video = write_colour_video(tmp_path / "both.mkv", both)
    rows = list(
        hardist.segment(tmp_path / "model", video, each_person=True, video=True, out=tmp_path / "out", **shared)
    )

    for person, path in enumerate(paths):
        own = [row for row in rows if row["person"] == str(person)]
        assert [row["predicted"] for row in own] == [row["label"] for row in truth if row["path"] == path]
        assert set(columns_of(own)) == {person}
    assert {row["person"] for row in read_csv(tmp_path / "out/summary.csv")} == {"0", "1"}
    assert len(pictures(tmp_path / "out/videos/both.mp4")) == length


def test_each_person_of_a_pose_file_with_no_networks(skeletons, cast, client, tmp_path, monkeypatch):
    monkeypatch.setenv("HARDIST_POSE_WEIGHTS", str(tmp_path / "absent"))
    hardist.run(skeletons, out=tmp_path / "model", client=client, quiet=True)
    clips = list({row["label"]: row for row in absolute_rows(skeletons)}.values())
    crowd = [np.load(clip["path"]) + np.array([3.0 * place, 0, 0]) for place, clip in enumerate(clips * 2)]
    np.save(tmp_path / "crowd.npy", np.stack(crowd, axis=1))
    rows = hardist.predict(tmp_path / "model", tmp_path / "crowd.npy", each_person=True, quiet=True)

    assert [(row["person"], row["predicted"]) for row in rows] == [
        (str(n), c["label"]) for n, c in enumerate(clips * 2)
    ]
    assert "6 people" in next(iter(hardist.predict(tmp_path / "model", tmp_path / "crowd.npy", quiet=True)))["remark"]


def test_joints_that_video_cannot_give_are_refused_before_any_tracking(videos, tmp_path):
    pytest.importorskip("openvino")
    (tmp_path / "mouse.toml").write_text(f"joints = {json.dumps(['snout', 'tail'])}\nbones = [['snout', 'tail']]")
    settings = {"skeleton.layout": str(tmp_path / "mouse.toml"), "tracking.weights": str(tmp_path / "absent")}
    with pytest.raises(InputError, match="cannot be matched by name"):
        hardist.check(videos, method="pose", settings=settings, quiet=True)
