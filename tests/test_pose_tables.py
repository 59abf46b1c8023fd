"""Poses in tables, as trackers and people leave them."""

import numpy as np
import openpyxl
import pytest

from hardist.core.clips import Stretch
from hardist.datasets.loading import load_dataset
from hardist.errors import ClipError, InputError
from hardist.readers.poses.layouts import load_layout
from hardist.readers.poses.reading import SkeletonSettings, read_skeleton, read_tracks
from hardist.readers.poses.settling import describe, summarise
from tests.pose_files import (
    NAMES,
    acting,
    assert_close,
    in_layout,
    in_pixels,
    long,
    read,
    scored,
    settled,
    tracks_of,
    wide,
    written,
)


@pytest.mark.parametrize("pattern", ["{name}_{axis}", "{name}.{axis} (m)", "{axis}_{name}", "L{j}_{axis}", "{axis}{k}"])
def test_wide_tables_in_any_column_order(tmp_path, pattern):
    rows = np.array(wide(acting(), pattern, first=1))
    assert_close(read(written(tmp_path, rows[:, rows[0].argsort()]))["joints"][1:, 0], acting())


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
        (lambda rows: [*rows, [12, "haed", 1, 2, 3]], "line 182: few rows have the joint 'haed'. Is it 'head'"),
        (lambda rows: [*rows, [12, "", 1, 2, 3]], "line 182: it does not say which joint"),
        (lambda rows: [row[1:] for row in rows], "no column called frame"),
        (lambda _: wide(acting()) + wide(acting("jump"))[1:], "line 14: this frame came earlier"),
    ],
)
def test_ambiguous_tables_are_refused(tmp_path, change, message):
    with pytest.raises(ClipError, match=message):
        read(written(tmp_path, change(long(acting()))))


def test_names_that_no_layout_knows_are_matched_by_name_from_file_to_file(tmp_path):
    names = ["snout", "leftear", "rightear", "tailbase"]
    first = written(tmp_path, long(acting()[:, :4], names), "first.csv")
    second = written(tmp_path, long(acting()[:, 2::-1], names[2::-1]), "second.csv")
    settings = settled(first, second, second)
    assert (settings.layout.joints, settings.layout.bones) == (tuple(names), ())
    assert_close(read_skeleton(str(second), settings)["joints"][:, 0, :3], acting()[:, :3])
    with pytest.raises(ClipError, match=r"such as 'head'.*no joint 'skull'"):
        read(written(tmp_path, long(acting(), ["neck", "skull", *NAMES[2:]])), layout="openni15")


def test_some_named_joints_of_a_layout_beside_other_coordinates(tmp_path):
    kept, names = [0, *range(5, 17)], load_layout("coco17").joints
    pixels = in_pixels(in_layout("coco17"))
    header, *rows = long(pixels[:, kept], [names[joint] for joint in kept])
    path = written(
        tmp_path, [[*header[:4], "x_px", "y_px", "x_smooth", "y_smooth"], *([*row, 1, 2, 3, 4] for row in rows)]
    )
    assert (settled(path).layout.name, round(17 * summarise(str(path), SkeletonSettings()).missing)) == ("coco17", 4)
    assert_close(read(path)["joints"][:, 0, kept], pixels[:, kept] * [1, -1])


@pytest.mark.parametrize("scale", [1, 100])
def test_a_joint_of_low_confidence_is_missing(tmp_path, scale):
    joints = scored(acting(None), 0.9 * scale)
    joints[5, 5] = 9, 9, 9, 0.04 * scale
    header, *rows = long(joints)
    path = written(tmp_path, [[*header, "likelihood"], *rows])
    assert np.abs(read(path)["joints"][:, 0] - acting(None)).max() < 0.01
    assert_close(read(path, min_confidence=0)["joints"][5, 0, 5], [9, 9, 9])


def with_columns(folder, columns, joints=None):
    header, *rows = (row[1:] for row in wide(acting() if joints is None else joints))
    return written(
        folder, [[*columns, *header], *([*own, *row] for *own, row in zip(*columns.values(), rows, strict=True))]
    )


def test_frame_numbers_are_the_file_s_own(tmp_path):
    path = with_columns(tmp_path, {"frame_idx": range(20, 32)})
    assert_close(read(path, Stretch(22, 26))["joints"][:, 0], acting()[2:6])
    assert read(path)["seen"][:, 0].tolist() == [False] * 20 + [True] * 12


@pytest.mark.parametrize("frames", [False, True])
@pytest.mark.parametrize(
    ("name", "spelt"),
    [
        ("time_s", lambda t: t),
        ("Time (ms)", lambda t: round(1000 * t)),
        ("timestamp", lambda t: round(1000 * t)),
        ("timestamp_us", lambda t: round(1e6 * t)),
        ("timestamp", lambda t: 1_700_000_000 + t),
        ("time", lambda t: f"00:00:{t:06.3f}"),
        ("time", lambda t: f"2024-05-01 10:30:{t:06.3f}"),
    ],
)
def test_times_are_the_file_s_own_and_a_gap_is_frames_not_seen(tmp_path, name, spelt, frames):
    numbers = [*range(5), *range(15, 22)]
    path = with_columns(tmp_path, {name: [spelt(n / 10) for n in numbers]} | ({"frame": numbers} if frames else {}))
    assert np.flatnonzero(read(path)["seen"]).tolist() == numbers
    assert settled(path).model_fps == 10
    assert_close(read(path, Stretch(1.6, 2, "seconds"), fps=30)["joints"][:, 0], acting()[6:10])


def test_a_clock_that_starts_late_and_runs_unevenly(tmp_path):
    times = 3 + np.arange(12) / 10 + np.tile([0, 0.02, -0.01], 4)
    tracks = tracks_of(with_columns(tmp_path, {"t": times.round(3)}))
    assert tracks.frame.tolist() == list(range(tracks.frames - 12, tracks.frames))
    assert_close(tracks.clock.times[tracks.frame], times)


@pytest.mark.parametrize("column", ["video", "clip_id", "filename"])
def test_several_videos_in_one_table_are_never_one_clip(tmp_path, column):
    videos = ["a.mp4"] * 6 + ["b.mp4"] * 6
    with pytest.raises(ClipError, match=f"{column} names 2 recordings"):
        read(with_columns(tmp_path, {column: videos, "frame": [*range(6)] * 2, "person": [0] * 6 + [1] * 6}))
    for columns in ({column: videos}, {column: videos, "frame": range(12)}):
        path = with_columns(tmp_path, columns)
        with pytest.raises(ClipError, match="another begins at frame 6"):
            read(path)
        assert_close(read(path, Stretch(6, 12))["joints"][:, 0], acting()[6:])
    assert read(with_columns(tmp_path, {column: [f"a/{n:03}.jpg" for n in range(12)]}))["frames"] == 12


@pytest.mark.parametrize("owners", [("p1", "p2"), ("Person 1", "Person 2"), ("inst0", "inst1")])
def test_two_people_side_by_side_in_a_row(tmp_path, owners):
    both = np.stack([acting("jump"), acting(None, at=(2, 0, 3))], axis=1)
    header = [f"{who}.{name}.{axis}" for who in owners for name in NAMES for axis in "xyz"]
    path = written(tmp_path, [header, *both.reshape(12, -1)])
    assert (settled(path).layout.name, settled(path).people) == ("openni15", 2)
    assert_close(read(path)["joints"], both)
    assert_close(read(path, person=owners[1].replace(" ", "_"))["joints"], both[:, ::-1])


def test_a_stretch_before_a_clock_that_starts_late_is_refused(tmp_path):
    path = with_columns(tmp_path, {"frame": range(12), "time": 52 + np.arange(12) / 10})
    assert read(path, Stretch(52.2, 52.6, "seconds"))["frames"] == 4
    with pytest.raises(ClipError, match="times begin, at 52 s"):
        read(path, Stretch(0.2, 0.6, "seconds"))


def test_frames_that_are_named_after_their_pictures(tmp_path):
    pictures = [f"take/img_{n:03}.jpg" for n in range(3, 15)]
    assert tracks_of(with_columns(tmp_path, {"image": pictures})).frame.tolist() == list(range(3, 15))
    assert tracks_of(with_columns(tmp_path, {"image": pictures, "frame": range(12)})).frames == 12


def test_named_joints_are_no_layout_s_for_their_number_alone(tmp_path):
    names = [f"vertebra {chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(33)]
    assert not settled(written(tmp_path, long(np.random.default_rng(0).random((12, 33, 3)), names))).layout.bones


def test_joints_that_the_layout_lacks_and_frames_without_anyone_are_told(tmp_path):
    joints = np.concatenate([acting(), acting()[:, :2] + 1], axis=1)
    joints[:3] = np.nan
    path = written(tmp_path, long(joints, [*NAMES, "racket", "ball"]))
    words = describe([summarise(str(path), settled(path))], settled(path))
    assert words["layout"] == "openni15, 15 joints; up to 2 other joints in a file are passed over"
    assert words["frames without the first person"] == "25.0%"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r\r\n", ",\n"])
def test_a_plain_table_and_one_with_a_comment_give_the_same_poses_and_lines(tmp_path, ending):
    lines = [",".join(map(str, row)) + ending for row in wide(acting())]
    step = len(ending.splitlines())
    for name, comment in (("plain.csv", ""), ("comment.csv", "# the end")):
        (tmp_path / name).write_bytes("".join([*lines, comment]).encode())
        assert_close(tracks_of(tmp_path / name).joints, acting())
        (tmp_path / name).write_bytes("".join([*lines[:5], "x" + lines[5], *lines[6:], comment]).encode())
        with pytest.raises(ClipError, match=f"line {5 * step + 1}: frame is 'x4'"):
            tracks_of(tmp_path / name)


@pytest.mark.parametrize("shape", ["numbered", "named", "long"])
def test_the_body_is_taken_from_mediapipe_holistic(tmp_path, shape):
    body = in_layout("mediapipe33")
    joints = np.concatenate([body[:, 15:16].repeat(21, axis=1), body], axis=1) * [1, -1, -1]
    body_names = load_layout("mediapipe33").joints[:33] if shape == "named" else range(33)
    names = [("left_hand", number) for number in range(21)] + [("pose", name) for name in body_names]
    if shape == "long":
        rows = [[t, *names[j], *point] for t, pose in enumerate(joints) for j, point in enumerate(pose)]
        path = written(tmp_path, [["frame", "type", "landmark_index", "x", "y", "z"], *rows])
    else:
        header = [f"{part}_{name}_{axis}" for part, name in names for axis in "xyz"]
        path = written(tmp_path, [header, *joints.reshape(12, -1)])
    assert settled(path).layout.name == "mediapipe33"
    assert_close(read(path)["joints"][:, 0, :33], body)


LABELS = ["wave"] * 4 + ["sit"] * 4 + ["Wave"] * 4


@pytest.mark.parametrize(
    ("columns", "groups"),
    [
        ({}, [None] * 3),
        ({"frame": [*range(4)] * 3}, [None] * 3),
        ({"frame": range(12), "video": ["a"] * 8 + ["b"] * 4}, ["a", "a", "b"]),
        ({"time": [0, 0.1, 0.2, 0.3] * 3, "subject": ["ann"] * 4 + ["bo"] * 8}, ["ann", "bo", "bo"]),
    ],
)
def test_a_table_with_a_label_column_is_a_data_set(tmp_path, columns, groups):
    path = with_columns(tmp_path, {"class": LABELS} | columns)
    clips = load_dataset(str(path)).clips
    assert [(clip.labels[0].lower(), clip.group) for clip in clips] == [
        *zip(["wave", "sit", "wave"], groups, strict=True)
    ]
    for clip, poses in zip(clips, np.split(acting(), 3), strict=True):
        assert_close(read(path, clip.stretch)["joints"][:, 0], poses)


def test_shuffled_labelled_poses_are_refused(tmp_path):
    with pytest.raises(InputError, match="single poses"):
        load_dataset(str(with_columns(tmp_path, {"label": ["up", "down"] * 6})))


def test_a_workbook_is_read_as_a_table(tmp_path):
    workbook = openpyxl.Workbook()
    for label, row in zip(["class", *LABELS], wide(acting()), strict=True):
        workbook.active.append([label, *row])
    workbook.save(tmp_path / "a.xlsx")
    assert_close(tracks_of(tmp_path / "a.xlsx").joints, acting())
    assert len(load_dataset(str(tmp_path / "a.xlsx")).clips) == 3


def test_without_frame_numbers_a_row_of_empty_cells_is_a_frame_with_nobody(tmp_path):
    rows = [row[1:] for row in wide(acting())]
    rows[1] = rows[5] = rows[6] = [""] * 45
    assert np.flatnonzero(~read(written(tmp_path, rows))["seen"]).tolist() == [0, 4, 5]


def test_a_row_of_totals_is_no_person(tmp_path):
    with pytest.raises(ClipError, match="line 13: it sums up"):
        read(with_columns(tmp_path, {"track": ["a"] * 11 + ["Total"], "frame": range(12)}))


@pytest.mark.parametrize("partner", [False, True])
def test_a_long_table_is_summarised_from_an_excerpt_unless_that_may_hide_a_partner(tmp_path, partner):
    header, row = (",".join(map(str, row[1:])) for row in wide(acting())[:2])
    other = ",".join(map(str, acting(at=(3, 0, 3))[0].ravel()))
    track, first = ("track,", "a,") if partner else ("", "")
    lines = [f"{first}{frame},{row}" for frame in range(12_000)]
    lines[500:500] = [f"b,{frame},{other}" for frame in range(400, 500)] if partner else ["500,damaged"]
    path = tmp_path / "long.csv"
    path.write_text("\n".join([f"{track}frame,{header}", *lines]))
    summary = summarise(str(path), SkeletonSettings())
    assert (summary.frames, summary.people, summary.named) == (12_000, 2 if partner else 1, "openni15")


@pytest.mark.parametrize(
    ("column", "stamp", "apart", "expected"),
    [
        ("time", lambda row: row // 10, 0, (40, 1, 10)),
        ("time", lambda row: row // 2 / 10, 500, (20, 2, 10)),
        ("Time (min)", lambda row: row / 600, 0, (40, 1, 10)),
        ("Time (frames)", lambda row: 2 * row, 0, (79, 1, None)),
    ],
    ids=["whole seconds", "two people", "minutes", "frames"],
)
def test_times_alone_keep_every_row_and_their_unit(tmp_path, column, stamp, apart, expected):
    body = np.array([10, 20, 90, 30, 50, 120])
    rows = (",".join(map(str, [stamp(row), *(body + row + apart * (row % 2))])) for row in range(40))
    (tmp_path / "a.csv").write_text("\n".join([f"{column},x0,y0,x1,y1,x2,y2", *rows]))
    tracks = read_tracks(str(tmp_path / "a.csv"), SkeletonSettings())
    assert (len(tracks.frame), tracks.frames, len(tracks.people), tracks.fps) == pytest.approx((40, *expected))
