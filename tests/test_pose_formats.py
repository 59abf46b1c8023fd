"""The files of OpenPose, DeepLabCut, SLEAP, the Kinect sets and hardist itself."""

import json
import pickle
from dataclasses import replace

import h5py
import numpy as np
import openpyxl
import pytest

from hardist.core.clips import Stretch
from hardist.core.tracks import Tracks
from hardist.datasets.loading import load_dataset
from hardist.errors import ClipError
from hardist.readers.poses.formats.npz import as_arrays, tracks_bytes
from hardist.readers.poses.reading import read_skeleton
from tests.pose_files import (
    acting,
    assert_close,
    in_layout,
    in_pixels,
    read,
    saved,
    scored,
    settled,
    tracks_of,
    written,
)


def ntu_text(frames):
    lines = [len(frames)]
    for bodies in frames:
        lines.append(len(bodies))
        for body, pose in bodies:
            lines += [f"{body} 0 1 1 1 1 0 0.1 0.1 2", 25, *(f"{x} {y} {z}" + " 0" * 9 for x, y, z in pose)]
    return "\r\n".join(map(str, lines))


def test_ntu(tmp_path):
    mover, idler = in_layout("kinect25", acting("jump")), in_layout("kinect25", acting(None, at=(2, 0, 3)))
    frames = [[(72057594037931101, b), (72057594037931102, a)] for a, b in zip(mover, idler, strict=True)]
    path = tmp_path / "S001C001P001R001A050.skeleton"
    path.write_text(text := ntu_text([[], *frames]))
    found = read(path)
    assert_close(found["joints"][1:], np.stack([mover, idler], axis=1))
    assert found["seen"].any(axis=1).tolist() == [False] + [True] * 12
    for damaged, message in [(text[: text.rindex("\r")], "cut short"), (text.replace("\n25", "\nxx", 1), "Line 5")]:
        path.write_text(damaged)
        with pytest.raises(ClipError, match=message):
            read(path)


def test_rows_of_bare_numbers_are_a_public_set_only_if_they_are_its_bodies(tmp_path):
    path, joints = tmp_path / "clip.txt", in_layout("kinect20")
    np.savetxt(path, np.column_stack([np.arange(12), joints.reshape(12, -1)]))
    assert_close(read(path)["joints"][:, 0], joints)
    sixteen, twenty_five = in_layout("h36m17")[:, :16], scored(in_layout("kinect25"))
    for rows in (sixteen.reshape(12, 48), twenty_five.reshape(-1, 4)):
        np.savetxt(path, rows)
        with pytest.raises(ClipError, match="Add a header"):
            read(path)


@pytest.mark.parametrize(
    ("layout", "key", "name"),
    [
        ("body25", "pose_keypoints_2d", "cam2_{}_keypoints.json"),
        ("body25b", "pose_keypoints_2d", "cam2.{:04}.json"),
        ("openpose18", "pose_keypoints", "cam2_{:012}_keypoints.json"),
    ],
)
def test_openpose_frames_have_the_numbers_in_their_names(tmp_path, layout, key, name):
    pixels = in_pixels(in_layout(layout))
    for t in set(range(12)) - {6}:
        people = [{"person_id": [-1], key: scored(pixels[t]).ravel().tolist()}]
        (tmp_path / name.format(t + 5)).write_text(json.dumps({"people": people}))
    (tmp_path / "settings.json").write_text("{}")
    found = read(tmp_path)
    assert settled(tmp_path).layout.name == layout
    assert np.flatnonzero(~found["seen"][:, 0]).tolist() == [0, 1, 2, 3, 4, 11]
    assert_close(found["joints"][12:, 0, : pixels.shape[1]], pixels[7:] * [1, -1])
    (tmp_path / name.format(6)).write_text("{")
    with pytest.raises(ClipError, match=r"cam2.*json is not"):
        read(tmp_path)
    (tmp_path / "cam3_6_keypoints.json").write_text("{}")
    with pytest.raises(ClipError, match="folder of its own"):
        read(tmp_path)


PARTS = ("snout", "left ear", "tail")
MICE = scored(in_pixels(np.stack([acting("jump")[:, :3], acting("wave", at=(3, 0, 3))[:, :3]], axis=1)))
"""(frames, 2, 3 parts, x y and score)"""


def deeplabcut_table(individuals):
    columns = [("net", *who, part, axis) for who in individuals for part in PARTS for axis in ("x", "y", "likelihood")]
    values = MICE[:, : len(individuals)].reshape(12, -1)
    if len(individuals) > 1:
        columns += [("net", "single", "corner", axis) for axis in ("x", "y", "likelihood")]
        values = np.column_stack([values, np.ones((12, 3))])
    return columns, values


def deeplabcut_hdf5(path, pickled, values):
    table = np.zeros(len(values), [("index", "i8"), ("values_block_0", "f8", values.shape[1])])
    table["index"], table["values_block_0"] = np.arange(len(values)), values
    with h5py.File(path, "w") as file:
        file.create_group("df_with_missing").attrs["pandas_type"] = np.bytes_("frame_table")
        file.create_dataset("df_with_missing/table", data=table).attrs["values_block_0_kind"] = np.bytes_(pickled)
    return path


@pytest.mark.parametrize("individuals", [[()], [("Minnie",), ("Mickey",)]])
@pytest.mark.parametrize("kind", [",", ";", "hdf5"])
def test_deeplabcut(tmp_path, kind, individuals):
    columns, values = deeplabcut_table(individuals)
    if kind == "hdf5":
        path = deeplabcut_hdf5(tmp_path / "mice.h5", pickle.dumps(columns, protocol=0), values)
    else:
        levels = ["scorer", *["individuals"] * len(individuals[0]), "bodyparts", "coords"]
        rows = [
            [t, *(str(cell).replace(".", "," if kind == ";" else ".") for cell in row)] for t, row in enumerate(values)
        ]
        path = written(tmp_path, [*zip(levels, *columns, strict=True), *rows], separator=kind)
    tracks = tracks_of(path)
    assert (tracks.joint_names, tracks.up) == (PARTS, "-y")
    assert tracks.people == (("Minnie", "Mickey") if individuals[0] else ("0",))
    assert_close(tracks.joints, MICE[:, : len(individuals), :, :2].reshape(-1, 3, 2))


def test_deeplabcut_in_a_workbook_with_merged_names(tmp_path):
    columns, values = deeplabcut_table([()])
    scorers, parts, coords = zip(("scorer", "bodyparts", "coords"), *columns, strict=True)
    merged = [
        None if coordinate in ("y", "likelihood") else part for part, coordinate in zip(parts, coords, strict=True)
    ]
    workbook = openpyxl.Workbook()
    for row in (scorers[:2], merged, coords, [], *([t, *row] for t, row in enumerate(values))):
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert_close(tracks_of(tmp_path / "a.xlsx").joints, MICE[:, 0, :, :2])


def test_a_body_part_s_name_may_vary_in_its_spaces_but_no_further(tmp_path):
    columns, values = deeplabcut_table([()])
    scorers, parts, coords = map(list, zip(("scorer", "bodyparts", "coords"), *columns, strict=True))
    rows = [scorers, parts, coords, *([t, *row] for t, row in enumerate(values))]
    parts[4] = "left\N{NO-BREAK SPACE}ear"
    assert_close(tracks_of(written(tmp_path, rows)).joints, MICE[:, 0, :, :2])
    parts[4] = "left eer"
    with pytest.raises(ClipError, match="'left ear' has no x"):
        tracks_of(written(tmp_path, rows))


def test_joints_without_bones_go_one_way_up_in_every_format(tmp_path):
    columns, values = deeplabcut_table([()])
    tracked = deeplabcut_hdf5(tmp_path / "a.h5", pickle.dumps(columns, protocol=0), values)
    plain = written(tmp_path, [[f"{part}_{axis}" for _, part, axis in columns], *values])
    for settings in (settled(tracked), settled(plain), settled(tracked, plain)):
        assert_close(*(read_skeleton(str(path), settings)["joints"] for path in (tracked, plain)))


def test_hdf5_runs_no_code_and_opens_no_other_file(tmp_path):
    columns, values = deeplabcut_table([()])
    planted = f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode()
    with pytest.raises(ClipError, match="pickled objects"):
        read(deeplabcut_hdf5(tmp_path / "planted.h5", planted, values))
    assert not (tmp_path / "ran").exists()
    other = deeplabcut_hdf5(tmp_path / "other.h5", pickle.dumps(columns, protocol=0), values)
    with h5py.File(tmp_path / "linked.h5", "w") as file:
        file["df_with_missing"] = h5py.ExternalLink(other, "df_with_missing")
    with pytest.raises(ClipError, match="neither DeepLabCut nor SLEAP"):
        read(tmp_path / "linked.h5")
    other.write_bytes(other.read_bytes()[:900])
    with pytest.raises(ClipError, match="not a whole HDF5"):
        read(other)


def sleap_labels(sleap, videos=1):
    """Two tracks from frame 5. A point of one is not visible, and one pose of the other is corrected by hand."""
    skeleton, tracks = sleap.Skeleton(list(PARTS)), [sleap.Track("Minnie"), sleap.Track("Mickey")]
    recordings, frames = [sleap.Video(f"{n}.mp4", open_backend=False) for n in range(videos)], []
    expected = MICE[..., :2].copy()
    expected[3, 0, 1] = np.nan
    for t, poses in enumerate(expected):
        found = [
            sleap.PredictedInstance.from_numpy(pose, skeleton, point_scores=np.full(3, 0.9), score=1, track=track)
            for pose, track in zip(poses, tracks, strict=True)
        ]
        if t == 7:
            poses[1] += 4
            found.append(sleap.Instance.from_numpy(poses[1], skeleton, track=tracks[1], from_predicted=found[1]))
        frames.append(sleap.LabeledFrame(recordings[t % videos], t + 5, found))
    return sleap.Labels(frames), expected


@pytest.mark.parametrize("kind", ["slp", "matlab", "standard"])
def test_sleap_files_as_its_own_library_writes_them(tmp_path, kind):
    sleap = pytest.importorskip("sleap_io")
    labels, expected = sleap_labels(sleap)
    if kind == "slp":
        sleap.save_slp(labels, path := str(tmp_path / "mice.slp"), verbose=False)
    else:
        sleap.save_analysis_h5(labels, path := str(tmp_path / "mice.h5"), preset=kind)
    tracks = tracks_of(path)
    assert (tracks.people, tracks.joint_names, tracks.frames) == (("Minnie", "Mickey"), PARTS, 17)
    for who, (_, own) in enumerate(tracks.each_person()):
        assert own.frame.tolist() == list(range(5, 17))
        assert_close(own.joints, expected[:, who])


def test_a_sleap_project_of_several_videos_is_no_clip(tmp_path):
    sleap = pytest.importorskip("sleap_io")
    sleap.save_slp(sleap_labels(sleap, videos=2)[0], str(tmp_path / "mice.slp"), verbose=False)
    with pytest.raises(ClipError, match="2 videos"):
        read(tmp_path / "mice.slp")


def test_tracks_come_back_from_their_file_on_their_own_clock(tmp_path):
    tracks = Tracks.of_array(MICE[..., :2], joint_names=PARTS, fps=10, up="-y")
    tracks = replace(tracks, times=2 + np.arange(12) / 10, picture=(640, 480), confidence=np.ones((24, 3), np.float32))
    (path := tmp_path / "video.npz").write_bytes(tracks_bytes(tracks))
    np.testing.assert_equal(as_arrays(tracks_of(path)), as_arrays(tracks))
    assert_close(np.load(path)["joints"], tracks.joints)
    assert_close(read(path, Stretch(2.2, 2.5, "seconds"), person="1")["joints"][:, 0], MICE[2:5, 1, :, :2] * [1, -1])
    path.write_bytes(tracks_bytes(replace(tracks, frames=5)))
    with pytest.raises(ClipError, match="do not fit together"):
        read(path)


@pytest.mark.parametrize(
    ("name", "layout", "shape", "seen"),
    [
        ("pose_samples/openpose", "body25", (40, 2, 25, 2), 40),
        ("pose_samples/mediapipe_wide.csv", "mediapipe33", (177, 1, 35, 3), 176),
        ("pose_samples/mediapipe_long.csv", "mediapipe33", (300, 1, 35, 2), 299),
        ("exports/OpenPose/body25b", "body25b", (30, 2, 27, 2), 30),
        ("exports/MediaPipe/squat_9_named_joints.csv", "coco17", (120, 1, 19, 3), 120),
        ("exports/DeepLabCut/m3v1mp4DLC_resnet50_openfieldAug20shuffle1_30000.h5", "4 joints", (2330, 1, 4, 2), 2330),
        ("exports/DeepLabCut/madlc_testdata.csv", "3 joints", (4, 2, 3, 2), 3),
        ("exports/SLEAP/minimal_instance.analysis.csv", "2 joints", (1, 1, 2, 2), 1),
        ("exports/SLEAP/minimal_instance.slp", "2 joints", (1, 2, 2, 2), 1),
    ],
)
def test_real_tracker_output(data, name, layout, shape, seen):
    own, found = settled(data / name).layout, read(data / name)
    assert (own.name, found["joints"].shape, found["seen"][:, 0].sum()) == (layout, shape, seen)
    if own.bones:
        rise = found["joints"][:, :, 0, 1] - found["joints"][:, :, own.root, 1]
        assert (np.median(rise, axis=0) > 0).all()


def test_deeplabcut_s_two_files_of_one_video_agree(data):
    a, b = (tracks_of(data / f"exports/DeepLabCut/DLC_sample_poses.{ending}") for ending in ("csv", "h5"))
    np.testing.assert_equal(as_arrays(a), as_arrays(b))


@pytest.mark.parametrize("name", ["centered_pair_matlab.analysis.h5", "predictions_1.2.7_provenance_and_tracking.slp"])
def test_real_sleap_files_match_its_own_library(data, name):
    sleap, path = pytest.importorskip("sleap_io"), str(data / "exports/SLEAP" / name)
    labels = sleap.load_slp(path, open_videos=False) if name.endswith("slp") else sleap.load_analysis_h5(path)
    tracks, expected = tracks_of(path, min_confidence=0), labels.numpy()
    assert list(tracks.joint_names) == labels.skeleton.node_names
    assert list(tracks.people) == [track.name for track in labels.tracks]
    assert len(tracks.frame) == np.isfinite(expected).any(axis=(2, 3)).sum()
    assert_close(tracks.joints, expected[tracks.frame, tracks.person])


def test_no_track_jumps_to_another_person_in_a_real_crowd(data):
    hips = read(data / "pose_samples/openpose", people=2)["joints"][:, :, 8]
    assert np.abs(np.diff(hips, axis=0)).max() < 20  # pixels; people are about 200 high


@pytest.mark.parametrize("tool", ["alphapose", "mmpose demo", "mmpose inferencer"])
def test_the_json_results_of_a_whole_video(tmp_path, tool):
    poses = [in_layout("coco17", acting(action, at=(x, 0, 3))) for action, x in (("jump", 0), (None, 2))]
    both = in_pixels(np.stack(poses, axis=1))
    if tool == "alphapose":
        results = [
            {"image_id": f"{t}.jpg", "category_id": 1, "keypoints": pose.ravel().tolist(), "idx": [0.0]}
            for t, frame in enumerate(scored(both))
            for pose in frame
        ]
    else:
        results = [
            {"frame_id": t, "instances": [{"keypoints": pose, "keypoint_scores": [0.9] * 17} for pose in frame]}
            for t, frame in enumerate(both.tolist(), 1 if tool == "mmpose demo" else 0)
        ]
    if tool == "mmpose demo":
        results = {"meta_info": {"keypoint_id2name": {}}, "instance_info": results}
    for name in ("sit/1.json", "wave/2.json"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(json.dumps(results, indent="\t"))
    assert [clip.path for clip in load_dataset(str(tmp_path)).clips] == ["sit/1.json", "wave/2.json"]
    assert_close(read(tmp_path / "sit/1.json")["joints"][:, :, :17], both * [1, -1])


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.csv", "a.json"])
def test_random_damage_fails_only_the_clip(tmp_path, name):
    columns, values = deeplabcut_table([("Minnie",), ("Mickey",)])
    levels = zip(["scorer", "individuals", "bodyparts", "coords"], *columns, strict=True)
    whole = {
        "a.npy": saved(tmp_path, MICE[:2]).read_bytes(),
        "a.npz": tracks_bytes(Tracks.of_array(MICE[:2])),
        "a.csv": written(tmp_path, [*levels, [0, *values[0]]]).read_bytes(),
        "a.json": b'[{"image_id": "0.jpg", "keypoints": [1, 2, 0.5, 3, 4, 0.5], "idx": 1}]',
    }[name]
    random, failures = np.random.default_rng(0), 0
    for number, at in enumerate(random.integers(len(whole), size=150)):
        damage = [b"\xff", b"\n", b",", b'"', b"1e999", b"\0"][number % 6]
        (path := tmp_path / f"{number}{name}").write_bytes(whole[:at] + damage + whole[at + 1 :])
        try:
            tracks_of(path)
        except ClipError:
            failures += 1
    assert failures > 10
