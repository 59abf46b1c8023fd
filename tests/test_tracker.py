"""Following people, on scripted scenes. The real networks are in test_people.py."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from hardist.core.clips import WHOLE, Stretch
from hardist.core.clock import Clock
from hardist.core.settings import Settings
from hardist.core.tracks import Tracks
from hardist.errors import InputError
from hardist.methods.registry import create_method
from hardist.people.tracking import landmarks, video
from hardist.people.tracking.following import Follower
from hardist.people.tracking.settings import TrackingSettings
from hardist.readers.poses.formats.npz import tracks_bytes
from hardist.readers.poses.lanes import in_lanes
from hardist.readers.poses.reading import SkeletonSettings, read_tracks
from hardist.readers.video import VideoSettings, frame_times, read_video
from hardist.vision.boxes import body_boxes, steady_window
from tests.scripted_people import (
    BLUE,
    BODY,
    GREEN,
    RED,
    Block,
    ScriptedDetector,
    ScriptedEstimator,
    has_joints,
    hips,
    middles,
    picture,
    registered,
    spans,
    tracked,
    write_colour_video,
)
from tests.support import write_video


@pytest.mark.parametrize("speeds", [(2, -2), (3, 0), (0, 3), (4, 1.5)])
@pytest.mark.parametrize("heights", [(80, 80), (90, 70)])
@pytest.mark.parametrize("detector", [None, ScriptedDetector()], ids=["alone", "with a detector"])
def test_people_keep_their_names_through_a_crossing(speeds, heights, detector):
    paths = [160 + speed * (np.arange(60) - 30) for speed in speeds]
    scenes = (picture([Block(RED, a, 90, heights[0]), Block(BLUE, b, 90, heights[1])]) for a, b in np.transpose(paths))
    tracks = tracked(scenes, detector=detector)

    assert spans(tracks) == [(0, 60), (0, 60)]
    for (_, person), path in zip(tracks.each_person(), sorted(paths, key=lambda path: path[0]), strict=True):
        apart = np.abs(paths[0] - paths[1])[person.frame] > 20
        assert np.abs(hips(person) - path[person.frame])[apart].max() < 4


def test_two_who_meet_and_turn_back_are_told_apart_by_their_clothes():
    apart = 2.5 * np.abs(np.arange(60) - 30)
    tracks = tracked(picture([Block(RED, 160 - away), Block(BLUE, 160 + away)]) for away in apart)

    assert [round(hips(person)[-1], -1) for _, person in tracks.each_person()] == [90, 230]


def test_someone_who_takes_anothers_place_does_not_hide_them():
    scenes = (picture([Block(RED if frame < 40 else GREEN, 100)]) for frame in range(80))
    assert spans(tracked(scenes)) == [(0, 40), (40, 80)]


def test_two_who_touch_are_both_followed():
    tracks = tracked(picture([Block(RED, 150, height=90), Block(BLUE, 166, height=76)]) for _ in range(30))

    assert [(len(own.frame), round(hips(own).mean())) for _, own in tracks.each_person()] == [(30, 150), (30, 166)]


def test_people_enter_and_leave():
    def scene(frame):
        return (
            [Block(RED, 60)] * (frame < 45) + [Block(BLUE, 340 - 4 * (frame - 15))] + [Block(GREEN, 20)] * (frame > 63)
        )

    assert spans(tracked(picture(scene(frame)) for frame in range(80))) == [(0, 45), (20, 80), (64, 80)]


@pytest.mark.parametrize(("away", "people"), [(20, 1), (40, 2)])
def test_a_short_loss_keeps_the_name_and_a_long_one_does_not(away, people):
    hidden = range(15, 15 + away)
    tracks = tracked((picture([Block(RED, 60 + t)] * (t not in hidden)) for t in range(75)), lost_seconds=1)

    assert len(tracks.people) == people
    assert tracks.frame[has_joints(tracks)].tolist() == [frame for frame in range(75) if frame not in hidden]
    assert len(tracks.frame) == (75 if people == 1 else 75 - away)


def test_without_a_detector_a_lost_person_is_looked_for_where_they_were():
    """Their back is turned by then, and they stand still beside someone clear, so no search would find them."""

    def scene(frame):
        return picture([Block(RED, 160), *[Block(BLUE, 50, face=frame < 10)] * (frame not in (15, 16))])

    assert has_joints(tracked(map(scene, range(50)))).sum() == 100


def test_someone_who_steps_out_of_the_picture_is_absent_meanwhile():
    places = np.concatenate([np.linspace(60, -20, 25), np.full(35, -20), np.linspace(-20, 60, 25)])
    tracks = tracked(picture([Block(RED, x)]) for x in places)

    assert tracks.people == ("0",) and not np.isin(range(25, 60), tracks.frame).any()


@pytest.mark.parametrize("part", [True, False], ids=["and part", "to the end"])
@pytest.mark.parametrize("y", [90, 150], ids=["whole", "cut off at the knees"])
def test_both_partners_keep_a_box_through_a_hug_that_outlasts_any_loss(part, y):
    apart = np.concatenate([np.linspace(50, 0, 25), np.zeros(60), np.linspace(0, 50 * part, 25)])
    scenes = (picture([Block(RED, 160 - away, y, 76), Block(BLUE, 160 + away, y, 90)]) for away in apart)
    tracks = tracked(scenes, detector=ScriptedDetector(), lost_seconds=1)
    behind = dict(tracks.each_person())["0"]

    assert (spans(tracks), len(tracks.frame)) == ([(0, 110), (0, 110)], 220)
    assert not has_joints(behind)[30:80].any() and middles(behind) == pytest.approx(160 - apart, abs=10)


def test_someone_who_lies_down_keeps_a_box_and_their_number():
    def scene(frame):
        lies = 40 <= frame < 140
        return picture([Block(RED, 40 + 3 * min(frame, 40), 120 if lies else 90, lies=lies)])

    tracks = tracked(map(scene, range(160)), lost_seconds=1)

    assert (spans(tracks), len(tracks.frame)) == ([(0, 160)], 160) and not has_joints(tracks)[40:140].any()
    assert tracks.boxes[100] == pytest.approx([120, 114, 80, 12], abs=6)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_someone_too_small_for_joints_is_a_box_with_a_number(tmp_path):
    path = 200 + np.arange(75)
    tracks = tracked((picture([Block(RED, 60), Block(BLUE, x, 40, 30)]) for x in path), detector=ScriptedDetector())
    large, small = (person for _, person in tracks.each_person())

    assert has_joints(large).all() and not has_joints(small).any() and not small.confidence.any()
    assert small.frame[0] < 30 and small.frame[-1] == 74
    assert middles(small) == pytest.approx(path[small.frame], abs=2)
    (tmp_path / "a.npz").write_bytes(tracks_bytes(tracks))
    assert read_tracks(str(tmp_path / "a.npz"), SkeletonSettings()).boxes.tolist() == large.boxes.tolist()


def test_the_detector_runs_seldom_on_a_plain_scene_and_often_on_a_hard_one():
    plain, hard = ScriptedDetector(), ScriptedDetector()
    tracked((picture([Block(RED, 40 + frame)]) for frame in range(125)), detector=plain)
    tracked([picture([Block(RED, 150, height=90), Block(BLUE, 166, height=76)])] * 125, detector=hard)

    assert plain.looks == 2 and hard.looks >= 17


def test_what_stands_still_and_the_detector_never_sees_is_scenery():
    class Credulous(ScriptedEstimator):
        def estimate(self, image, region):
            pose = super().estimate(image, region)
            return replace(pose, score=min(pose.score, 0.65))

    class Discerning(ScriptedDetector):
        def detect(self, image, short_side):
            return np.zeros((0, 2, 2)), np.zeros(0)

    still, moving = [picture([Block(GREEN, 160)])] * 125, [picture([Block(GREEN, 60 + t)]) for t in range(125)]
    counts = [len(tracked(scenes, Credulous(), Discerning()).people) for scenes in (still, moving)]
    assert counts == [0, 1] and len(tracked(still, Credulous(), ScriptedDetector()).people) == 1


def test_a_cut_ends_a_track_though_someone_alike_stands_in_the_same_place():
    def shot(seed):
        blobs = np.random.default_rng(seed).integers(0, 70, (6, 8)) + 170 * seed
        image = picture([Block(RED, 160)])
        return np.where(image == 120, np.kron(blobs, np.ones((30, 40)))[..., None], image).astype(np.uint8)

    assert spans(tracked([shot(0)] * 20 + [shot(1)] * 20)) == [(0, 20), (20, 40)]


def test_someone_is_followed_back_to_before_they_turned_round():
    assert spans(tracked(picture([Block(RED, 40, face=frame > 30)]) for frame in range(50))) == [(0, 50)]


@pytest.mark.parametrize(
    ("block", "size"),
    [
        (lambda frame: Block(RED, 30 + 2 * frame, face=False), (320, 180)),
        (lambda frame: Block(RED, 160, height=150, face=False), (320, 180)),
        (lambda frame: Block(RED, 80, 60, height=60), (640, 360)),
    ],
    ids=["a back that moves", "a back in the middle", "small and still"],
)
def test_people_whom_one_look_of_the_detector_misses(block, size):
    assert spans(tracked(picture([block(frame)], size) for frame in range(25))) == [(0, 25)]


def test_an_empty_scene_has_nobody_and_soon_costs_little():
    estimator, detector = ScriptedEstimator(), ScriptedDetector()
    tracks = tracked([picture([])] * 250, estimator, detector)

    assert (tracks.people, tracks.joints.shape, tracks.frames) == ((), (0, 17, 3), 250)
    assert estimator.searches < 0.4 * 250 and detector.looks == 5


def test_people_beyond_the_limit_have_a_box_and_no_joints():
    scene = picture([Block(RED, 50), Block(BLUE, 160), Block(GREEN, 270)])
    tracks = tracked([scene] * 25, detector=ScriptedDetector(), most_people=2)
    assert sorted(has_joints(person).any() for _, person in tracks.each_person()) == [False, True, True]


def test_pictures_are_let_go():
    follower, held = Follower(ScriptedEstimator(), ScriptedDetector(), TrackingSettings()), []
    tracemalloc.start()
    for frame in range(160):
        follower.push(frame, frame / 25, picture([Block(RED, 160)]))
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()

    assert held[-1] - held[59] < 5 * picture([]).nbytes


@pytest.fixture
def blocks():
    """Settings that name the scripted estimator."""
    with registered():
        yield {"estimator": "blocks", "detector": "none"}


def test_an_estimator_needs_only_its_class_and_a_line_in_the_registry(blocks, tmp_path):
    scenes = [picture([Block(RED, 60 + frame), Block(BLUE, 260)]) for frame in range(20)]
    path = str(write_colour_video(tmp_path / "a.mkv", scenes))
    settings = Settings().updated({"tracking": blocks, "skeleton": {"layout": "coco17", "dimensions": 2}})
    (tracked_input,) = create_method("pose", settings, "video").inputs.values()
    (features,) = tracked_input.source.read(path, WHOLE)

    assert features["joints"].shape == (20, 1, 19, 2) and features["people"] == 2
    assert features["joints"][:, 0, 0, 0] == pytest.approx(60 + np.arange(20), abs=0.5)
    with pytest.raises(InputError, match="'blocks'"):
        Settings().updated({"tracking.estimator": "bloks"})[TrackingSettings]


@pytest.mark.parametrize(("rate", "suffix"), [(25, "mkv"), (25, "avi"), (100, "mkv")])
def test_pieces_join_into_the_same_tracks_on_every_frame(rate, suffix, blocks, tmp_path, monkeypatch):
    path = np.linspace(40, 280, 70)
    scenes = [picture([Block(RED, 20), Block(BLUE, x + 20)]) for x in path]
    file = str(write_colour_video(tmp_path / f"a.{suffix}", scenes, rate))
    monkeypatch.setattr(video, "PIECE_FRAMES", 16)
    tracks = video.track_video(file, TrackingSettings(**blocks))

    assert (spans(tracks), len(tracks.frame), tracks.picture) == ([(0, 70), (0, 70)], 140, (320, 180))
    assert tracks.times == pytest.approx(np.arange(70) / rate)
    assert hips(dict(tracks.each_person())["1"])[8:-8] == pytest.approx(path[8:-8] + 20, abs=1.5)
    assert spans(video.track_video(file, TrackingSettings(**blocks), Stretch(20, 40))) == [(16, 48), (16, 48)]


@pytest.mark.parametrize("rate", [10, 25, 30, 60])
@pytest.mark.parametrize(
    "stretch", [WHOLE, Stretch(3, 17), Stretch(0.1, 0.5, "seconds"), Stretch(0.2, None, "seconds")]
)
def test_poses_count_frames_as_pictures_do(rate, stretch, tmp_path):
    path = str(write_video(tmp_path / "a.avi", np.zeros((38, 16, 16), np.uint8), rate=rate))
    frames = stretch.sampled(Clock.of_times(frame_times(path)), 25).frames
    assert frames == len(list(read_video(path, VideoSettings(), stretch)))


def standing(*people):
    """Tracks of (first frame, frame after the last, x) for each person."""
    rows = sorted((frame, person, x) for person, (start, end, x) in enumerate(people) for frame in range(start, end))
    frame, person, x = np.array(rows).T
    joints = 80 * BODY + np.column_stack([x, np.full(len(x), 90)])[:, None]
    return Tracks(joints, frame, 100, person, tuple(map(str, range(len(people)))), picture=(640, 180))


def test_lanes_put_tracks_end_to_end_by_place():
    lanes = in_lanes(standing((0, 50, 60), (0, 40, 300), (55, 100, 290), (60, 100, 70)))
    assert [sorted(set(hips(own).round())) for _, own in lanes.each_person()] == [[60, 70], [290, 300]]


def test_a_persons_window_holds_them_and_moves_only_when_it_must():
    person = standing((0, 100, 0))
    person.joints[..., 0] += np.interp(np.arange(100), [40, 100], [100, 600])[:, None]
    corners, size = steady_window(person)
    boxes = body_boxes(person)

    assert (boxes[:, 0] >= corners - 1).all() and (boxes[:, 1] <= corners + size + 1).all()
    assert len(np.unique(corners[:50], axis=0)) == 1 and size[0] < 320


def test_a_joint_moves_to_the_centre_of_clear_heat_only():
    heat = np.full((64, 64, 3), -30, np.float32)
    heat[20, 10:12, 0], heat[20, 10, 1] = 3, -1
    points, peaks = landmarks.refined(np.array([[45, 85], [45, 85], [-900, 900]], np.float32), heat, 4.0)

    assert points == pytest.approx(np.array([[42, 80], [45, 85], [-900, 900]]), abs=1e-3)
    assert peaks == pytest.approx([0.9526, 0.2689, 0], abs=1e-3)
