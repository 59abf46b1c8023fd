"""The frame head of timelines: its cues, its network, the search, and what it learns from drawn poses."""

from itertools import product

import numpy as np
import pytest

from hardist.core.features import Features, LoadedFeatures
from hardist.core.pieces import Grid, Piece, RecordingFeatures
from hardist.core.pool import Pool
from hardist.core.segments import Segments
from hardist.core.settings import Settings
from hardist.evaluation.segment_scores import matches
from hardist.learning.semi_markov import Cycles, best_segments
from hardist.learning.temporal_network import DILATIONS, REACH, TemporalNetwork
from hardist.methods.registry import create_method
from hardist.timelines.head.cues import Cues, Scales
from hardist.timelines.head.cycles import cycle_cues
from hardist.timelines.head.decoding import Priors, TierEvidence
from hardist.timelines.head.evidence import LabelledCues, step_targets
from hardist.timelines.head.excerpts import Excerpt
from hardist.timelines.head.head import ClassifierFacts, RecordingTraining, TimelineHead
from hardist.timelines.head.pose_cues import OptionalCues, Poses, pose_cues, pose_reach
from hardist.timelines.head.repetitions import repeated_actions, with_timing

ALL_CUES = OptionalCues(occlusion=True, pair=True, cycles=True)
SCALES = Scales(2, 4, 4, 0, 0)


def segments(*rows):
    return Segments.of(*zip(*rows, strict=True))


def spans(found):
    return [segment[:3] for segment in found]


def random_poses(frames):
    random = np.random.default_rng(0)
    joints = random.normal(size=(frames, 2, 4, 3)).astype(np.float32)
    return Poses(joints, np.arange(frames)[:, None] < [30, frames], random.random((frames, 2, 4)) < 0.8)


def features_of(joints):
    found = np.ones(joints.shape[:3], bool)
    rows = {"joints": joints.astype(np.float32), "found": found, "seen": found[..., 0], "time": np.arange(len(joints))}
    return Features(rows, frames=np.array(len(joints)))


def trained(recordings, actions, parts=lambda whole: [whole]):
    """A head and its state, from pairs of joints and bouts."""
    excerpts = []
    for number, (joints, truth) in enumerate(recordings):
        stored = RecordingFeatures(str(id(joints)), [Piece.whole(len(joints))], [LoadedFeatures(features_of(joints))])
        excerpts += parts(Excerpt(stored, 0, len(joints), truth, number))
    settings = Settings().updated({"skeleton.model_fps": 25, "timeline.updates": 80})
    head = TimelineHead(create_method("pose", settings, "skeleton"))
    return head, head.fit(Pool(), RecordingTraining([], np.zeros(0), np.zeros(0), excerpts=excerpts, actions=actions))


def timeline_of(model, joints, piece=10_000):
    head, state = model
    segmenter = head.segmenter(state, ClassifierFacts.of(state))
    grid = Grid.of(piece, context=segmenter.reach, period=1)
    return segmenter.from_features(features_of(joints), len(joints), grid).segments


def f1(truth, found):
    return 2 * len(matches(truth, found, overlap=0.5)) / (len(truth) + len(found))


def exercise(seed, period, count):
    """A body of random shape that swings in a random direction, between two rests."""
    random, rest = np.random.default_rng(seed), 80
    swing = np.pad(1 - np.cos(2 * np.pi * np.arange(period * count) / period), rest)
    joints = random.normal(size=(1, 6, 2)) + 0.3 * swing[:, None, None, None] * random.normal(size=(6, 2))
    starts = rest + period * np.arange(count)
    return joints + random.normal(0, 0.01, joints.shape), Segments.of(starts, starts + period)


def encounters(seed):
    """Two animals a fixed way apart, which turn at random. In a bout, either of them faces the other."""
    random, spells, frames = np.random.default_rng(seed), 30, 40
    bearing, turns = random.uniform(0, 2 * np.pi, spells), random.uniform(1.2, 2 * np.pi - 1.2, (spells, 2))
    facing = np.arange(1, spells - 1, 3)
    turns[facing, random.integers(2, size=len(facing))] = 0
    headings = np.exp(1j * (bearing[:, None] + turns + [0, np.pi]))
    centres = np.outer(np.exp(1j * bearing), [0, 4])
    points = (centres[..., None] + headings[..., None] * [1, 0, -1]).repeat(frames, axis=0)
    joints = np.stack([points.real, points.imag], axis=-1) + random.normal(0, 0.03, (*points.shape, 2))
    return joints, Segments.of(facing * frames, (facing + 1) * frames)


@pytest.mark.parametrize("seed", range(8))
def test_the_semi_markov_search_finds_the_best_of_all_timelines(seed):
    random, steps, classes, longest = np.random.default_rng(seed), 7, 2, 3
    gains = random.normal(seed % 2, 2, (steps, classes)).astype(np.float32)
    starts, ends = random.normal(-1, 1, (2, steps + 1))
    durations, transitions = random.normal(size=(classes, longest)), random.normal(size=(classes + 1, classes))
    elapsed, closures = random.uniform(0.2, 1, steps + 1).cumsum(), random.normal(size=(steps, longest))
    cycles = Cycles(elapsed, np.array([0, 1.2]), 2, closures) if seed >= 4 else None

    def length_score(start, end, label):
        if not cycles or not cycles.usual[label]:
            return durations[label, min(end - start, longest) - 1]
        if end - start > longest:
            return -np.inf
        ratio = (cycles.elapsed[end] - cycles.elapsed[start]) / cycles.usual[label]
        return (
            durations[label, end - start - 1]
            + closures[start, end - start - 1]
            - cycles.weight * (ratio - 1) ** 2 / ratio
        )

    def best_from(since, last):
        options = [(0, [])]
        for start, end, label in product(range(since, steps), range(since + 1, steps + 1), range(classes)):
            if start < end:
                worth, rest = best_from(end, label)
                worth += gains[start:end, label].sum() + starts[start] + ends[end] + transitions[last, label]
                options.append((worth + length_score(start, end, label), [(start, end, label), *rest]))
        return max(options)

    found = best_segments(gains, starts=starts, ends=ends, durations=durations, transitions=transitions, cycles=cycles)
    assert spans(found) == best_from(0, classes)[1]


def test_the_networks_gradients_are_those_of_finite_differences():
    random = np.random.default_rng(0)
    network = TemporalNetwork(
        *(array + random.normal(0, 0.1, array.shape) for array in TemporalNetwork.random(3, 4, 2, random))
    )
    batch, wanted = random.normal(size=(40, 2, 3)), random.normal(size=(40, 2, 2))

    def loss(own):
        return sum(np.square(own.outputs(batch[:, n]) - wanted[:, n]).sum() for n in range(2)) / 2

    gradients = network.gradients(batch, np.ones((len(DILATIONS), 2, 4)), lambda said: said - wanted.reshape(-1, 2))
    for name, gradient in gradients._asdict().items():
        nudge = 1e-7 * random.normal(size=gradient.shape)
        nudged = network._replace(**{name: getattr(network, name) + nudge})
        assert loss(nudged) - loss(network) == pytest.approx((gradient * nudge).sum(), rel=1e-3), name
    assert network.outputs(batch[: REACH + 1, 0])[0] == pytest.approx(network.outputs(batch[:, 0])[0])


@pytest.mark.parametrize("bones", [[(0, 1), (1, 2), (0, 3)], []])
def test_pose_cues_do_not_depend_on_place_or_units(bones):
    poses, optional = random_poses(90), ALL_CUES._replace(cycles=False)
    moved = poses._replace(joints=300 * poses.joints + 1000)
    near, far = (pose_cues(version, bones=bones, scales=SCALES, optional=optional) for version in (poses, moved))
    assert near.rows == pytest.approx(far.rows, abs=1e-3)
    assert near.absent.tolist() == [False] * 12 + [True] * 11


def test_cues_of_a_pair_do_not_depend_on_who_comes_first():
    poses, optional = random_poses(90), ALL_CUES._replace(cycles=False)
    swapped = Poses(*(array[:, ::-1] for array in poses))
    basic = pose_cues(poses, bones=[], scales=SCALES, optional=OptionalCues()).rows
    first, second = (pose_cues(one, bones=[], scales=SCALES, optional=optional).rows for one in (poses, swapped))
    assert first.shape[1] > basic.shape[1] + 50
    assert first[:, basic.shape[1] :] == pytest.approx(second[:, basic.shape[1] :], abs=1e-5)


def test_pose_cues_depend_on_nothing_beyond_their_reach():
    poses, margin = random_poses(2400), 4 * (pose_reach(SCALES, ALL_CUES) // 4 + 1)
    piece = Poses(*(array[1200 - margin : 1204 + margin] for array in poses))
    whole, part = (pose_cues(one, bones=[], scales=SCALES, optional=ALL_CUES).rows for one in (poses, piece))
    assert part[margin // 4] == pytest.approx(whole[300], abs=1e-4)


@pytest.mark.parametrize("period", [6, 17, 40, 80])
def test_the_period_is_found_and_not_a_multiple_or_a_harmonic(period):
    angles = 2 * np.pi * np.arange(500) / period
    posture = np.column_stack([np.sin(angles), 0.5 * np.sin(2 * angles)])[:, None]
    noise = np.random.default_rng(0).normal(0, 0.05, posture.shape)
    assert cycle_cues(posture + noise)[1].periods[200:300] == pytest.approx(period, rel=0.08)


def test_actions_that_take_turns_or_lie_far_apart_are_not_repetitions():
    turns, sparse = segments((0, 9, 0), (9, 12, 1), (12, 20, 0), (20, 24, 1)), segments((0, 9, 2), (30, 39, 2))
    sets = segments((0, 9, 3), (9, 20, 3), (24, 33, 3), (90, 99, 3))
    assert repeated_actions([turns, sparse, sets], 5).tolist() == [False, False, False, True, False]


def test_the_timing_network_says_when_repetitions_happen_and_the_other_says_of_what():
    # Two repeated actions, one other, background, a start and an end.
    logits = np.log([[0.03, 0.01, 0.001, 0.959, 1, 1], [0.03, 0.01, 0.95, 0.01, 1, 1]])
    timing = np.log([[0.8, 0.2, 9, 9], [0.002, 0.998, 9, 9]])
    merged = np.exp(with_timing(logits, timing, [np.array([True, True, False])]))
    classes = merged[:, :4] / merged[:, :4].sum(axis=1, keepdims=True)
    assert classes == pytest.approx(np.array([[0.6, 0.2, 0, 0.2], [0, 0, 0.988, 0.01]]), abs=0.002)
    assert merged[:, 4:] == pytest.approx(np.array([[9, 9], [1, 1]]), rel=0.01)


def test_a_bout_that_the_annotated_part_cuts_off_teaches_no_boundary_and_no_length():
    cues, truth = Cues.of([np.zeros(60)], np.zeros(60, bool)), segments((10, 20, 0), (40, 50, 0))
    action, _, starts, ends = step_targets(LabelledCues(cues, truth, 10, 50), [np.array([0])], step=1).T
    assert np.isnan(action[:10]).all() and np.isnan(action[50:]).all()
    assert action[10:50].tolist() == [1] * 10 + [0] * 20 + [1] * 10
    assert (np.flatnonzero(starts > 0.1).tolist(), np.flatnonzero(ends > 0.1).tolist()) == (
        [38, 39, 40, 41, 42],
        [18, 19, 20, 21, 22],
    )
    evidence, truth = TierEvidence(np.zeros((100, 4)), 1, 100), segments((0, 2, 0), (40, 70, 0), (97, 100, 0))
    assert Priors.learnt([(evidence, truth)], np.array([False])).durations[0].argmax() + 1 == 30


def test_repetitions_are_counted_for_a_new_body_and_pace_and_in_pieces():
    model = trained([exercise(seed, 24 + 3 * seed, 8) for seed in range(6)], actions=1)
    for period, count in (20, 150), (70, 9):
        joints, _ = exercise(100, period, count)
        found = timeline_of(model, joints)
        assert abs(len(found) - count) <= 1
        assert spans(timeline_of(model, joints, piece=1)) == spans(found)


def test_a_still_posture_that_is_labelled_second_by_second_is_not_timed_by_cycles():
    def postures(seed):
        random, held = np.random.default_rng(seed), np.arange(12) % 3 == 1
        shapes = np.random.default_rng(0).normal(size=(3, 1, 6, 2))
        joints = shapes[np.where(held, 0, random.integers(1, 3, 12))].repeat(100, axis=0)
        starts = np.flatnonzero(held.repeat(4)) * 25
        return joints + random.normal(0, 0.02, joints.shape), Segments.of(starts, starts + 25)

    model = trained([postures(seed) for seed in range(4)], actions=1)
    joints, truth = postures(100)
    assert not any(name.startswith("frame_head/timing") for name in model[1])
    assert np.mean(timeline_of(model, joints).covered(1200) == truth.covered(1200)) > 0.95


def test_who_faces_whom_is_learnt_from_short_stretches_and_scores_cut_clips_too():
    def stretches(whole):
        return [whole.part(start, start + 150) for start in range(20, 1100, 300)]

    head, state = model = trained([encounters(seed) for seed in range(4)], actions=1, parts=stretches)
    joints, truth = encounters(100)
    assert f1(truth, timeline_of(model, joints)) > 0.85
    clips = [head.describe(state, features_of(joints[start : start + 40])) for start in (40, 80, 160, 200)]
    assert head.score(state, clips).argmax(axis=1).tolist() == [0, 1, 0, 1]
