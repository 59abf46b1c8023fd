"""Pose files of every format, as trackers and people leave them."""

import json

import numpy as np
import pytest

from hardist.core.clips import WHOLE, Stretch
from hardist.core.settings import Settings
from hardist.datasets.figure import Person, perform
from hardist.errors import ClipError, InputError
from hardist.readers.poses.layouts import built_in_layouts, load_layout
from hardist.readers.poses.reading import SkeletonSettings, read_skeleton, settle

NAMES = load_layout("openni15").joints


def acting(action="wave", frames=12, at=(1, 0, 3)):
    joints = perform(Person(1, 1, 1, 1), [(action, 0, frames)] if action else [], frames, 30, np.random.default_rng(0))
    return (joints + np.array(at)).round(3)


def with_joints(joints, count):
    """The figure with more joints, which lie near its own."""
    return joints[:, np.arange(count) % 15] + (np.arange(count) // 15 * 0.0625)[:, None]


def read(path, stretch=WHOLE, **settings):
    return read_skeleton(str(path), SkeletonSettings(**settings), stretch)


def saved(folder, array, name="clip.npy"):
    np.save(folder / name, array)
    return folder / name


def written(folder, rows, name="clip.csv", separator=","):
    (folder / name).write_text("\n".join(separator.join(map(str, row)) for row in rows), encoding="utf-8")
    return folder / name


def wide(joints, pattern="{name}_{axis}", first=0):
    header = [pattern.format(name=n, axis=axis, j=j, k=j + 1) for j, n in enumerate(NAMES) for axis in "xyz"]
    return [["frame", *header], *([first + t, *pose.ravel()] for t, pose in enumerate(joints))]


def long(joints, names=NAMES):
    rows = ([t, names[j], *point] for t, pose in enumerate(joints) for j, point in enumerate(pose))
    return [["Frame", "Landmark", "X", "Y", "Z"], *rows]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=1e-5)


# Layouts


@pytest.mark.parametrize("name", built_in_layouts())
def test_built_in_layouts_are_symmetric_and_have_the_joints_in_their_names(name):
    layout = load_layout(name)
    assert layout.stored == int(name[-2:])
    assert {(layout.mirror[a], layout.mirror[b]) for a, b in layout.bones} == set(layout.bones)
    assert [layout.joints[j] for j in layout.hips] == ["left_hip", "right_hip"]
    assert layout.mirror[layout.hips[0]] == layout.hips[1]


@pytest.mark.parametrize(
    ("name", "key"), [("kinect20", "UTKinect"), ("openni15", "Florence3D"), ("msr20", "MSRAction3D")]
)
def test_layouts_match_the_published_body_models(data, name, key):
    model, layout = json.loads((data / "skeleton_protocols/body_models.json").read_text())[key], load_layout(name)
    assert list(layout.joints) == model["joint_names"]
    assert set(layout.bones) == set(map(tuple, model["bones"]))


def test_a_layout_file_may_have_bones_in_any_order_and_travels_with_the_settings(tmp_path):
    path = tmp_path / "animal.toml"
    path.write_text(
        '\ufeffjoints = ["PawL", "PawR", "Back", "tail"]\nroot = "back"\n'
        'bones = [["left paw", "back"], [3, 2, 1], ["PawL", "PawR"]]\n',
        encoding="utf-8",
    )
    settings = SkeletonSettings(layout=str(path))
    path.unlink()
    layout = SkeletonSettings(**json.loads(settings.model_dump_json())).layout
    assert (layout.name, layout.bones, layout.hips) == ("animal", ((2, 0), (2, 3), (2, 1)), None)
    assert layout.mirror == (1, 0, 2, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('joints = ["a", "b", "c"]\nbones = [["a", "b"]]', "no bones lead from 'a' to 'c'"),
        ('joints = ["head", "b"]\nbones = [["haed", "b"]]', "Did you mean 'head'"),
        ('joints = ["a", "b"]\nbones = [[1, 2]]', "count from 0 to 1"),
        ('joints = ["a", "A"]\nbones = [[0, 1]]', "named twice"),
        ('joints = ["a", "b"]', "'bones'"),
        ("joints = [", "cannot be read"),
    ],
)
def test_faults_in_a_layout_file_are_named(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=rf"skeleton\.layout.*bad\.toml.*{message}"):
        Settings().updated({"skeleton.layout": str(tmp_path / "bad.toml")})[SkeletonSettings]


def test_the_joint_count_picks_the_layout_where_only_one_fits(tmp_path):
    def picked(count, dimensions=3):
        path = saved(tmp_path, with_joints(acting(), count)[..., :dimensions], f"{count}-{dimensions}.npy")
        return settle([str(path)], SkeletonSettings())["layout"]["name"]

    assert [picked(15), picked(17), picked(33), picked(25, 2)] == ["openni15", "coco17", "mediapipe33", "body25"]
    with pytest.raises(InputError, match=r"kinect20 and msr20.*skeleton\.layout"):
        picked(20)
    with pytest.raises(InputError, match="No built-in layout has 16"):
        picked(16)


def test_midpoints_are_added(tmp_path):
    joints = with_joints(acting(), 17)
    found = read(saved(tmp_path, joints), up="y")["joints"][:, 0]
    assert_close(found[:, :17], joints)
    assert_close(found[:, 17:], (joints[:, [11, 5]] + joints[:, [12, 6]]) / 2)


# Axes, stretches and gaps


@pytest.mark.parametrize("axes", [np.eye(3), np.diag([1, -1, -1]), [[1, 0, 0], [0, 0, 1], [0, -1, 0]]])
def test_the_up_axis_is_found(tmp_path, axes):
    assert_close(read(saved(tmp_path, acting() @ axes))["joints"][:, 0], acting())


def test_a_given_up_axis_keeps_someone_upside_down(tmp_path):
    handstand = acting() * [1, -1, -1]
    assert_close(read(saved(tmp_path, handstand), up="y")["joints"][:, 0], handstand)


def test_pixels_with_scores_are_2d_and_turned_upright(tmp_path):
    pixels = acting() * [100, -100, 0] + [0, 400, 0.9]
    expected = pixels[..., :2] * [1, -1]
    pixels[4, 0] = [7, 7, 0]
    found = read(saved(tmp_path, pixels))["joints"][:, 0]
    assert_close(found[:, 1:], expected[:, 1:])
    assert np.abs(found - expected).max() < 1
    with pytest.raises(ClipError, match="2D and 3D ones are needed"):
        read(tmp_path / "clip.npy", dimensions=3)


def test_stretches_in_frames_and_seconds(tmp_path):
    path = saved(tmp_path, acting())
    assert_close(read(path, Stretch(3, 7))["joints"][:, 0], acting()[3:7])
    assert_close(read(path, Stretch(0.3, 0.7, "seconds"), fps=10)["joints"][:, 0], acting()[3:7])
    assert read(path, Stretch(11, 99))["frames"] == 1
    with pytest.raises(ClipError, match="none of the file's 12 frames"):
        read(path, Stretch(12, 20))


@pytest.mark.parametrize("missing", [0, np.nan, np.inf, -1])
def test_lost_joints_follow_their_parents_and_lost_frames_keep_their_rows(tmp_path, missing):
    truth = acting(None, 1) + np.arange(12)[:, None, None] * [0.1, 0, 0]
    joints = truth.copy()
    joints[5:7], joints[8:, 5], joints[:, 14] = missing, missing, missing
    found = read(saved(tmp_path, joints))
    assert_close(found["joints"][:, 0, :14], truth[:, :14])
    assert_close(found["joints"][:, 0, 14], truth[:, 13])
    assert np.flatnonzero(~found["seen"][:, 0]).tolist() == [5, 6]


def test_the_root_of_centred_poses_is_not_missing(tmp_path):
    centred = acting() - acting()[:, 2:3]
    assert_close(read(saved(tmp_path, centred))["joints"][:, 0], centred)


def test_a_file_that_changes_is_read_again(tmp_path):
    assert [int(read(saved(tmp_path, acting(frames=n)))["frames"]) for n in (3, 4)] == [3, 4]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((5, 15, 3)), "Nobody"),
        (np.ones((5, 45)), "shape"),
        (np.ones((0, 15, 3)), "shape|whole"),
        (np.array([{"a": 1}]), "not a whole"),
        (np.ones((1, 101, 15, 2)), "limit is 100"),
    ],
)
def test_unusable_arrays_are_refused(tmp_path, array, message):
    with pytest.raises(ClipError, match=message):
        read(saved(tmp_path, array))


def test_cut_missing_and_foreign_files_are_refused(tmp_path):
    path = saved(tmp_path, acting())
    path.write_bytes(path.read_bytes()[:500])
    (tmp_path / "clip.mp4").write_bytes(b"video")
    for name, message in [("clip.npy", "not a whole"), ("gone.npy", "cannot be opened"), ("clip.mp4", "not a pose")]:
        with pytest.raises(ClipError, match=message):
            read(tmp_path / name)


# People


def test_people_are_followed_through_reordering_gaps_doubles_and_ghosts(tmp_path):
    random = np.random.default_rng(0)
    mover, idler = acting("jump", 30), acting(None, 30, at=(2, 0, 3))
    ghost = random.normal([5, 1, 3], 0.3, mover.shape)
    double = np.where(np.arange(30)[:, None, None] % 7 == 3, mover + 1e-5, 0)
    crowd = np.stack([idler, mover, ghost, double], axis=1)
    crowd[10:14, 0] = 0
    found = read(saved(tmp_path, np.stack([random.permutation(frame) for frame in crowd])), people=2)
    assert_close(found["joints"][:, 0], mover)
    assert np.abs(found["joints"][:, 1] - idler).max() < 0.02
    assert found["seen"].sum(axis=0).tolist() == [30, 26]


def test_someone_alone_stands_in_for_the_second_person(tmp_path):
    found = read(saved(tmp_path, acting()), people=2)
    assert_close(found["joints"][:, 1], acting())
    assert not found["seen"][:, 1].any()


def ntu_text(frames):
    lines = [len(frames)]
    for bodies in frames:
        lines.append(len(bodies))
        for body, pose in bodies:
            lines += [f"{body} 0 1 1 1 1 0 0.1 0.1 2", 25, *(f"{x} {y} {z}" + " 0" * 9 for x, y, z in pose)]
    return "\r\n".join(map(str, lines))


def test_ntu(tmp_path):
    mover, idler = with_joints(acting("jump"), 25), with_joints(acting(None, at=(2, 0, 3)), 25)
    frames = [[(72057594037931101, b), (72057594037931102, a)] for a, b in zip(mover, idler, strict=True)]
    path = tmp_path / "S001C001P001R001A050.skeleton"
    path.write_text(text := ntu_text([[], *frames]))
    found = read(path, **settle([str(path)], SkeletonSettings()))
    assert_close(found["joints"][1:], np.stack([mover, idler], axis=1))
    assert found["seen"].any(axis=1).tolist() == [False] + [True] * 12
    for damaged, message in [(text[: text.rindex("\r")], "cut short"), (text.replace("\n25", "\nxx", 1), "Line 5")]:
        path.write_text(damaged)
        with pytest.raises(ClipError, match=message):
            read(path)


def test_openpose_frames_follow_the_numbers_in_their_names(tmp_path):
    pixels = with_joints(acting(), 25) * [100, -100, 0] + [0, 400, 0.9]
    for t in set(range(12)) - {6}:
        people = [{"person_id": [-1], "pose_keypoints_2d": pixels[t].ravel().tolist()}]
        (tmp_path / f"cam2_{t + 5}_keypoints.json").write_text(json.dumps({"people": people}))
    found = read(tmp_path)
    assert np.flatnonzero(~found["seen"][:, 0]).tolist() == [6]
    assert_close(found["joints"][7:, 0], pixels[7:, :, :2] * [1, -1])
    (tmp_path / "cam2_6_keypoints.json").write_text("{")
    with pytest.raises(ClipError, match=r"cam2_6_keypoints\.json is not"):
        read(tmp_path)
    (tmp_path / "cam3_6_keypoints.json").write_text("{}")
    with pytest.raises(ClipError, match="folder of its own"):
        read(tmp_path)


# Tables


@pytest.mark.parametrize("pattern", ["{name}_{axis}", "{name}.{axis} (m)", "{axis}_{name}", "L{j}_{axis}", "{axis}{k}"])
def test_wide_tables_in_any_column_order(tmp_path, pattern):
    rows = np.array(wide(acting(), pattern, first=1))
    assert_close(read(written(tmp_path, rows[:, rows[0].argsort()]))["joints"][:, 0], acting())


@pytest.mark.parametrize("names", [NAMES, range(15), range(1, 16), [n.title().replace("eft_", "") for n in NAMES]])
def test_long_tables_in_any_row_order(tmp_path, names):
    header, *rows = long(acting(), names)
    assert_close(read(written(tmp_path, [header, *rows[::-1]]))["joints"][:, 0], acting())


def test_a_long_table_may_vary_its_spelling_and_list_empty_frames(tmp_path):
    rows = long(acting())
    rows[4][1], rows[19][1] = "Left Shoulder", "LEFT-SHOULDER."
    found = read(written(tmp_path, [*rows, [12, "", "", "", ""]]))
    assert_close(found["joints"][:12, 0], acting())
    assert found["seen"][:, 0].tolist() == [True] * 12 + [False]


def test_a_table_from_a_spreadsheet(tmp_path):
    rows = [[str(cell).replace(".", ",") for cell in row] for row in wide(acting())]
    rows[4][1:] = ["", "NA", "n/a"] * 15
    del rows[8]
    found = read(written(tmp_path, [["\ufeffPoses, take 1"], [], *rows, [""] * 46], separator=";"))
    seen = found["seen"][:, 0]
    assert np.flatnonzero(~seen).tolist() == [3, 7]
    assert_close(found["joints"][seen, 0], acting()[seen])


def test_a_table_of_two_people_with_times(tmp_path):
    mover, idler = acting("jump"), acting(None, at=(2, 0, 3))
    people = (("Ann", idler), ("Bo", mover))
    rows = [[t / 30, who, *rest] for who, joints in people for t, *rest in long(joints)[1:]]
    path = written(tmp_path, [["time (s)", "person", "joint", "x", "y", "z"], *rows])
    assert_close(read(path, people=2)["joints"], np.stack([mover, idler], axis=1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[1:], "no header row"),
        (lambda rows: rows[:1], "no rows"),
        (lambda rows: [*rows, [12, "head", 1, "1.2 m", 3]], "line 182: y is '1.2 m'"),
        (lambda rows: [*rows, [12, "head", 1, '"1,234"', 3]], "line 182 has '1,234'"),
        (lambda rows: [*rows, [1.5, "head", 1, 2, 3]], "line 182: the frame"),
        (lambda rows: [*rows, [10**9, "head", 1, 2, 3]], "span more than"),
        (lambda rows: [*rows, [0, "head", 1, 2, 3]], "line 182: this joint is in this frame twice"),
        (lambda rows: [*rows, [12, "haed", 1, 2, 3]], "line 182: the layout has no joint 'haed'"),
        (lambda rows: [*rows, [12, "", 1, 2, 3]], "line 182: it does not say which joint"),
        (lambda rows: [row[1:] for row in rows], "no column called frame"),
        (lambda _: long(acting(), ["neck", "skull", *NAMES[2:]]), "no joint 'skull'"),
        (lambda _: wide(acting()) + wide(acting("jump"))[1:], "line 14: this frame came earlier"),
    ],
)
def test_ambiguous_tables_are_refused(tmp_path, change, message):
    with pytest.raises(ClipError, match=message):
        read(written(tmp_path, change(long(acting()))))


@pytest.mark.parametrize(
    ("name", "layout", "shape", "seen"),
    [
        ("openpose", "body25", (40, 2, 25, 2), 40),
        ("mediapipe_wide.csv", "mediapipe33", (176, 1, 35, 3), 176),
        ("mediapipe_long.csv", "mediapipe33", (300, 1, 35, 2), 299),
    ],
)
def test_real_tracker_output(data, name, layout, shape, seen):
    path = data / "pose_samples" / name
    settings = settle([str(path)], SkeletonSettings())
    found, hip = read(path, **settings), settings["layout"]["root"]
    assert (settings["layout"]["name"], found["joints"].shape, found["seen"][:, 0].sum()) == (layout, shape, seen)
    rise = found["joints"][:, :, 0, 1] - found["joints"][:, :, hip, 1]
    assert (np.median(rise, axis=0) > 0).all()


def test_no_track_jumps_to_another_person_in_a_real_crowd(data):
    hips = read(data / "pose_samples/openpose", people=2)["joints"][:, :, 8]
    assert np.abs(np.diff(hips, axis=0)).max() < 20  # pixels; people are about 200 high
