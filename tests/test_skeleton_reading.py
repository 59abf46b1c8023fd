"""From a pose file to features: layouts, settling, axes, gaps and people."""

import json

import numpy as np
import pytest

from hardist.core.clips import Stretch
from hardist.core.settings import Settings
from hardist.core.tracks import Tracks
from hardist.errors import ClipError, InputError
from hardist.readers.poses.layouts import built_in_layouts, load_layout
from hardist.readers.poses.reading import NobodyError, SkeletonSettings, skeleton_features
from hardist.readers.poses.settling import describe, summarise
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
    wide,
    written,
)

# Layouts


@pytest.mark.parametrize("name", built_in_layouts())
def test_built_in_layouts_are_symmetric_and_have_the_joints_in_their_names(name):
    layout = load_layout(name)
    assert layout.stored == int(name.rstrip("b")[-2:])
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


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("name", built_in_layouts())
def test_the_proportions_of_the_body_show_the_layout(tmp_path, name, dimensions):
    assert settled(saved(tmp_path, in_layout(name)[..., :dimensions])).layout == load_layout(name)


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("openni15", [0, 1, 6, 7, 8, 3, 4, 5, 12, 13, 14, 9, 10, 11, 2]),  # OpenPose's MPI
        ("openni15", [1, 2, 0, 6, 3, 12, 9, 7, 4, 13, 10, 8, 5, 14, 11]),  # JHMDB
        ("h36m17", [10, 8, 14, 15, 16, 11, 12, 13, 1, 2, 3, 4, 5, 6, 0, 7, 9]),  # MPI-INF-3DHP
        ("h36m17", [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]),
    ],
)
def test_joints_in_no_known_order_have_no_bones_and_stay_as_they_are(tmp_path, name, order):
    path = saved(tmp_path, in_layout(name)[:, order])
    assert settled(path).layout.bones == ()
    assert_close(read(path)["joints"][:, 0], in_layout(name)[:, order])


def test_a_file_in_another_order_than_the_model_s_is_refused(tmp_path):
    with pytest.raises(ClipError, match="order of h36m17, and the layout is coco17"):
        read(saved(tmp_path, in_layout("h36m17")), layout="coco17")
    with pytest.raises(ClipError, match="15 joints, and the layout, coco17, has 17"):
        read(saved(tmp_path, acting()), layout="coco17")


@pytest.mark.parametrize(("name", "never"), [("coco17", 0), ("openni15", 0), ("kinect20", 0), ("body25", 2)])
def test_joints_are_matched_by_name_to_another_layout(name, never):
    joints, names = in_layout("mediapipe33"), load_layout("mediapipe33").joints[:33]
    layout = load_layout(name)
    found = skeleton_features(Tracks.of_array(joints, joint_names=names), SkeletonSettings(layout=name))["joints"][:, 0]
    assert np.abs(found[:, : layout.stored] - in_layout(name)).max() < 0.2
    assert_close(found[:, layout.joints.index("left_wrist")], joints[:, 15])
    assert sum((found[:, parent] == found[:, child]).all() for parent, child in layout.bones) == never


# Settling


def test_all_files_settle_the_settings_in_any_order(tmp_path):
    alone = [saved(tmp_path, acting(frames=5 + n), f"{n}.npy") for n in range(30)]
    pair = saved(tmp_path, np.stack([acting(), acting("jump", at=(2, 0, 3))], axis=1), "pair.npy")
    flat = saved(tmp_path, np.where(np.arange(15)[:, None] < 3, np.nan, acting()[..., :2]), "flat.npy")
    odd = saved(tmp_path, in_layout("coco17") * [1, -1, -1], "odd.npy")
    found = settled(*alone[:7], pair, flat, odd, *alone[7:])
    assert found == settled(odd, *alone[::-1], flat, pair)
    assert (found.layout.name, found.people, found.dimensions, found.up) == ("openni15", 2, 2, "y")
    words = describe([summarise(str(path), SkeletonSettings()) for path in (alone[0], pair, flat, alone[29])], found)
    assert words["people"] == "2 used; of the files, 3 show 1, 1 shows 2"
    assert (words["lengths"], words["missing joints"]) == ("5 to 34 frames, typically 12", "5.0%")


def test_a_partner_counts_who_is_there_for_one_action_of_a_long_recording(tmp_path):
    both = np.stack([acting(None, 1000), acting(None, 1000, at=(2, 0, 3))], axis=1)
    both[:600, 1] = both[680:, 1] = np.nan
    assert settled(saved(tmp_path, both)).people == 2


def test_midpoints_are_added(tmp_path):
    joints = in_layout("coco17")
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


@pytest.mark.parametrize("depth", [False, True])
def test_a_score_beside_coordinates_from_0_to_1_is_no_depth_and_an_unsure_joint_is_missing(tmp_path, depth):
    truth = acting(None)[..., : 2 + depth] / 5
    joints = scored(truth, np.random.default_rng(0).uniform(0.5, 1, (12, 15)))
    joints[5, 5, [0, 1, -1]] = 0.01, 0.98, 0.004
    np.testing.assert_allclose(read(saved(tmp_path, joints))["joints"][:, 0], truth, atol=0.002)


def test_depth_from_0_to_1_stays_and_a_third_number_that_may_be_either_is_asked_about(tmp_path):
    assert settled(saved(tmp_path, acting("punch", 30) / 5)).dimensions == 3
    steady = scored(acting("wave", 30)[..., :2] / 5, np.linspace(0.9, 0.91, 15))
    steady[:, 5, 2] += np.linspace(0, 0.03, 30)
    with pytest.raises(InputError, match=r"depth or a confidence.*skeleton\.dimensions"):
        settled(saved(tmp_path, steady))
    assert [read(tmp_path / "clip.npy", dimensions=n)["joints"].shape[-1] for n in (2, 3)] == [2, 3]


def test_one_clip_whose_depth_wavers_takes_no_depth_from_the_others(tmp_path):
    steady = [saved(tmp_path, acting("punch", 30 + n) / 5, f"{n}.npy") for n in range(2)]
    wavering = scored(acting("wave")[..., :2] / 5, np.random.default_rng(0).uniform(0.5, 1, (12, 15)))
    assert settled(odd := saved(tmp_path, wavering)).dimensions == 2
    assert settled(*steady, odd).dimensions == 3


def test_scores_that_stay_just_under_1_are_no_depth(tmp_path):
    truth = acting("wave", 30)[..., :2] / 5
    joints = scored(truth, np.linspace(0.95, 1, 15))
    with pytest.raises(InputError, match="depth or a confidence"):
        settled(saved(tmp_path, joints))
    joints[5, 0, 1:] = truth[5, 0, 1] + 0.02, 0.1
    np.testing.assert_allclose(read(saved(tmp_path, joints), dimensions=2)["joints"][5, 0, 0], truth[5, 0], atol=0.005)


@pytest.mark.parametrize("frames", [3, 40, 120])
@pytest.mark.parametrize(
    ("people", "arrange"),
    [
        (1, lambda both: both[None, :, 0]),
        (2, lambda both: both.swapaxes(0, 1)),
        (1, lambda both: np.stack([both[:, 0], 0 * both[:, 1]])),
        (1, lambda both: both[:, 0].reshape(len(both), -1)),
        (1, lambda both: scored(both[:, 0]).reshape(len(both), -1)),
        (2, lambda both: scored(both).swapaxes(0, 1)),
    ],
)
def test_arrays_as_other_tools_arrange_them(tmp_path, people, arrange, frames):
    both = in_pixels(
        np.stack([in_layout("coco17", acting(a, frames, (x, 0, 3))) for a, x in (("jump", 0), (None, 2))], 1)
    )
    found = tracks_of(saved(tmp_path, arrange(both)))
    assert_close(found.joints, both[:, :people].reshape(-1, 17, 2))
    assert found.frames == frames


@pytest.mark.parametrize("order", [(3, 0, 2, 1), (0, 1, 3, 2), (2, 0, 3), (0, 3, 2)])
@pytest.mark.parametrize("dimensions", [2, 3])
def test_arrays_with_their_axes_in_another_order(tmp_path, order, dimensions):
    both = np.stack([acting("jump", 30), acting("wave", 30, (2, 0, 3))], axis=1)[..., :dimensions]
    both = both if 1 in order else both[:, :1]
    array = both.transpose(order) if 1 in order else both.transpose(*order, 1)[..., 0]
    assert_close(tracks_of(saved(tmp_path, array)).joints, both.reshape(-1, 15, dimensions))


def test_a_graph_network_s_two_people_are_not_three_when_one_lies_down(tmp_path):
    both = np.stack([acting("wave", 30), acting("jump", 30)[..., [1, 0, 2]]], axis=1)
    assert_close(tracks_of(saved(tmp_path, both.transpose(3, 0, 2, 1))).joints, both.reshape(-1, 15, 3))


@pytest.mark.parametrize("scores", [False, True])
def test_two_animals_with_coordinates_first_are_told_from_three_animals(tmp_path, scores):
    places = (1, 0, 3), (2, 1, 4), (4, 0, 3)
    three = np.stack([acting(None, 30, at)[:, [0, 2, 5, 8, 11, 14]] for at in places], axis=1)
    two = scored(in_pixels(three[:, :2])) if scores else three[:, :2]
    found = tracks_of(saved(tmp_path, two.transpose(3, 0, 2, 1), "two.npy"))
    assert_close(found.joints[..., :2], two[..., :2].reshape(60, 6, 2))
    assert_close(tracks_of(saved(tmp_path, three[..., :2].swapaxes(0, 1))).joints, three[..., :2].reshape(90, 6, 2))


def test_stretches_in_frames_and_seconds(tmp_path):
    path = saved(tmp_path, acting())
    assert_close(read(path, Stretch(3, 7))["joints"][:, 0], acting()[3:7])
    assert_close(read(path, Stretch(0.3, 0.7, "seconds"), fps=10)["joints"][:, 0], acting()[3:7])
    assert read(path, Stretch(6, 14))["frames"] == 6
    with pytest.raises(ClipError, match="mostly past the end"):
        read(path, Stretch(11, 99))


@pytest.mark.parametrize("missing", [0, np.nan, np.inf, -1])
def test_lost_joints_follow_their_parents_and_lost_frames_keep_their_rows(tmp_path, missing):
    truth = acting(None, 1) + np.arange(12)[:, None, None] * [0.1, 0, 0]
    joints = truth.copy()
    joints[5:7], joints[8:, 5], joints[:, 14] = missing, missing, missing
    found = read(saved(tmp_path, joints))
    assert_close(found["joints"][:, 0, :14], truth[:, :14])
    assert_close(found["joints"][:, 0, 14], truth[:, 13])
    assert np.flatnonzero(~found["seen"][:, 0]).tolist() == [5, 6]
    assert found["found"][:, 0].sum(axis=0)[[0, 5, 14]].tolist() == [10, 6, 0]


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
        (np.arange(101 * 30).reshape(101, 15, 2) * np.ones((200, 1, 1, 1)) + 1, "limit is 100"),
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
    (tmp_path / "ntu60_2d.pkl").write_bytes(b"cos\nabort\n(tR.")
    with pytest.raises(ClipError, match=r"pickle.*numpy\.save"):
        read(tmp_path / "ntu60_2d.pkl")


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


def people_table(folder, column, *people):
    rows = [[name, *row] for name, first, joints in people for row in wide(joints, first=first)[1:]]
    return written(folder, [[column, *wide(acting())[0]], *rows])


@pytest.mark.parametrize("column", ["track", "person_id", "id"])
def test_a_broken_track_is_joined_and_its_parts_keep_their_names(tmp_path, column):
    path = people_table(tmp_path, column, (7, 0, acting("jump")), (8, 12, acting("wave")))
    found = read(path)
    assert (found["seen"].shape, found["seen"].sum(), found["people"]) == ((24, 1), 24, 1)
    assert_close(read(path, person="8")["joints"][12:, 0], acting("wave"))
    with pytest.raises(NobodyError):
        read(path, Stretch(0, 12), person="8")
    with pytest.raises(ClipError, match="no person called '9'"):
        read(path, person="9")


def test_the_broken_tracks_of_two_animals_are_joined_by_place(tmp_path):
    left, right = acting("jump", 60), acting(None, 60, at=(3, 0, 3))
    parts = [(0, 0, left[:20]), (1, 0, right[:22]), (2, 25, right[25:]), (3, 25, left[25:40]), (4, 40, left[40:])]
    found = read(people_table(tmp_path, "track", *parts))
    assert found["seen"].sum(axis=0).tolist() == [55, 57]
    assert_close(found["joints"][25:], np.stack([left, right], axis=1)[25:])


def test_a_tracker_s_identities_stand_and_places_in_a_list_do_not(tmp_path):
    left, right = acting("jump"), acting(None, at=(3, 0, 3))
    a, b = np.concatenate([left[:6], right[6:]]), np.concatenate([right[:6], left[6:]])
    assert_close(read(people_table(tmp_path, "track", (0, 0, a), (1, 0, b)), person="0")["joints"][:, 0], a)
    assert_close(read(people_table(tmp_path, "person", (0, 0, a), (1, 0, b)), person="0")["joints"][:, 0], left)


def test_an_axis_of_people_is_their_identity_though_a_noisy_tracker_swaps_them_once(tmp_path):
    random = np.random.default_rng(0)
    both = np.stack([acting(None, 400), acting(None, 400, at=(3, 0, 3))], axis=1)
    both[5::20, 0] += random.normal(0, 1, (20, 1, 3))
    both[200:] = both[200:, ::-1].copy()
    assert_close(tracks_of(saved(tmp_path, both)).joints, both.reshape(-1, 15, 3))
    assert tracks_of(tmp_path / "clip.npy").person.tolist() == [0, 1] * 400


def test_a_named_person_comes_first_with_whoever_is_nearest(tmp_path):
    people = [
        (name, 0, acting(a, at=(x, 0, 3))) for name, a, x in (("Ann", None, 0), ("Bo", "jump", 9), ("Cy", None, 1))
    ]
    path = people_table(tmp_path, "individual", *people)
    assert_close(read(path, person="ann")["joints"], np.stack([people[0][2], people[2][2]], axis=1))
    assert (tracks_of(path).people, read(path)["people"]) == (("Bo", "Cy", "Ann"), 3)
