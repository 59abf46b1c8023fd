"""From candidates to a timeline: the probability, the threshold, novelty, and the figures of false alarms."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve

import hardist
from hardist.core.clock import Clock
from hardist.core.features import Features
from hardist.core.pieces import Piece, RecordingFeatures
from hardist.core.segments import Findings, Segments, Timeline
from hardist.datasets.drawn import draw_skeletons
from hardist.errors import InputError
from hardist.evaluation.detection import DetectionCurve, is_hit
from hardist.evaluation.segment_scores import matches
from hardist.methods.movement import REACH, movement
from hardist.timelines.head.examples import clip_examples
from hardist.timelines.head.excerpts import Excerpt, inner_fold_numbers, inner_groups
from hardist.timelines.head.operating_point import OperatingPoint
from hardist.timelines.head.probability import HeldOutTier, fit_probability
from hardist.timelines.head.settings import TimelineSettings
from hardist.timelines.jobs.labels import Labels
from hardist.timelines.jobs.metrics import ScoredRecording, assess, cut_tally, shown_measures
from tests.support import absolute_rows, write_csv

THIRTY = {"skeleton.fps": 30}
LEAD = 6
"""The column of the covariates that has a segment's score."""


def excerpt(name, group, bouts, frames=1000):
    starts = 100 + 200 * np.arange(bouts)
    recording = RecordingFeatures(name, [Piece.whole(frames)], [])
    return Excerpt(recording, 0, frames, Segments.of(starts, starts + 20), group)


def held_out(probabilities, hits, misses=0, is_rare=True):
    """A tier whose candidates lie 100 frames apart, with a bout under each hit."""
    starts = 100 * np.arange(len(hits) + misses)
    bouts = starts[np.append(hits, np.ones(misses, bool))]
    candidates = Segments.of(starts[: len(hits)], starts[: len(hits)] + 20, probability=probabilities)
    truths, is_weak = [Segments.of(bouts, bouts + 20)], np.zeros(len(hits), bool)
    return HeldOutTier(np.empty(0), 1, is_rare, truths, [candidates], is_weak, repeated=np.array([False]))


def test_with_many_segments_the_probability_is_that_of_a_logistic_regression():
    random = np.random.default_rng(0)
    covariates = np.column_stack([np.ones(20_000), random.normal(size=(20_000, 7))])
    hits = random.random(20_000) < expit(covariates @ [1, 1.5, -0.5, 0.5, 0.1, -0.5, 0.3, -1])
    expected = LogisticRegression(C=1e6, fit_intercept=False).fit(covariates, hits).coef_[0]
    assert fit_probability(covariates, hits) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("hits", [np.ones(30, bool), np.zeros(30, bool), np.arange(30) < 15])
def test_no_held_out_outcome_turns_the_probability_upside_down(hits):
    covariates = np.zeros((30, 9))
    covariates[:, [0, 8]], covariates[:, LEAD] = 1, np.linspace(1.5, 4, 30)
    coefficients = fit_probability(covariates, hits)
    assert (np.diff(covariates @ coefficients) >= 0).all()
    assert not hits.all() or expit(coefficients[[0, 8]].sum()) < 0.5, "A segment that leads by nothing is doubtful."


@pytest.mark.parametrize("seed", range(3))
def test_hits_by_probability_are_what_each_threshold_would_give(seed):
    random = np.random.default_rng(seed)
    starts, true_starts = random.integers(300, size=40), 30 * np.arange(10)
    found = Segments.of(starts, starts + 12, random.integers(2, size=40), random.random(40).round(1))
    truth = Segments.of(true_starts, true_starts + 20, random.integers(2, size=10))
    hits = is_hit(truth, found)
    curve = DetectionCurve.of(found.probability, hits)
    kept = [found[found.probability >= threshold] for threshold in curve.thresholds]
    assert curve.hits.tolist() == [len(matches(truth, segments, overlap=0.1)) for segments in kept]
    precision = precision_recall_curve(hits, found.probability)[0][-2::-1]
    assert curve.hits / (curve.hits + curve.false_alarms) == pytest.approx(precision)
    thinned = curve.thinned(4)
    assert len(thinned.hits) <= 4 and thinned.thresholds[[0, -1]].tolist() == curve.thresholds[[0, -1]].tolist()


def test_the_default_threshold_costs_nothing_and_is_high_for_rare_events():
    assert OperatingPoint.choose([held_out([0.9] * 20, np.ones(20, bool), is_rare=False)], 1).default == 0.3
    assert OperatingPoint.choose([held_out([0.9] * 20 + [0.1] * 5, np.arange(25) < 20)], 1).default == 0.5
    assert OperatingPoint.choose([held_out([0.31] * 20 + [0.1] * 5, np.arange(25) < 20)], 1).default == 0.3
    assert OperatingPoint.choose([held_out([], np.zeros(0, bool), misses=3)], 1).default == 0.5


@pytest.mark.parametrize("allowance", [8, 30, 100])
def test_an_allowance_of_false_alarms_holds_on_new_segments(allowance):
    random = np.random.default_rng(0)
    probabilities = random.random((2, 4000))
    hits = random.random((2, 4000)) < probabilities
    point = OperatingPoint.choose([held_out(probabilities[0], hits[0])], hours=10)
    threshold = point.threshold(TimelineSettings(false_alarms=allowance))
    assert np.sum(~hits[1] & (probabilities[1] >= threshold)) / 10 == pytest.approx(allowance, rel=0.35)
    assert point.threshold(TimelineSettings(false_alarms=1000)) == 0
    assert point.threshold(TimelineSettings(false_alarms=allowance, min_probability=0.999)) == 0.999


def test_groups_stay_whole_unless_one_holds_too_much_of_an_action():
    people = [excerpt(f"{person}-{take}", person, 2) for person in range(4) for take in range(2)]
    assert inner_groups(people).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    room = [excerpt(f"fall {number}", 0, 1) for number in range(9)]
    idle = [excerpt(f"idle {number}", 1 + number, 0) for number in range(4)]
    assert np.bincount(inner_fold_numbers(room + idle, seed=0)[:9]).tolist() == [3, 3, 3]


def test_idle_footage_takes_no_example_from_the_other_recordings():
    def spans(excerpts):
        clips = clip_examples(excerpts, 1, most=10, seed=0).clips
        return {(clip.recording.key, clip.start, clip.end) for clip in clips}

    falls, idle = [excerpt(f"fall {number}", 0, 1) for number in range(3)], [excerpt("night", 1, 0, frames=10**5)]
    assert spans(falls) < spans(falls + idle)


def test_each_action_has_its_operating_point_and_its_curve():
    truth = Timeline("a", "", Clock(18_000, 10), ["fall", "sit"], Segments.of([0, 100, 200], [50, 150, 250]))
    kept = Segments.of([5, 110, 500, 700], [45, 120, 550, 750], [0, 0, 0, 1], [0.9, 0.8, 0.7, 0.6])
    rejected = Segments.of([200, 600], [250, 650], 0, [0.4, 0.1])
    scored = [ScoredRecording.of(Labels(truth, Segments.of([0], [18_000])), Findings(kept, rejected), "ann", "1")]
    figures, _ = assess(scored, {"1": cut_tally(np.ones((3, 1)), np.ones((3, 1), bool))})
    names = "precision", "recall", "false_alarms_per_hour", "count_error"
    assert [figures[name] for name in names] == pytest.approx([2 / 4, 2 / 3, 4, 1 / 3])
    fall, sit = figures["classes"].values()
    assert [fall[name] for name in names] == pytest.approx([2 / 3, 2 / 3, 2, 0])
    assert fall["curve"] == {
        "min_probability": [0.9, 0.8, 0.7, 0.4, 0.1],
        "miss_rate": [0.6667, 0.3333, 0.3333, 0, 0],
        "false_alarms_per_hour": [0, 0, 2, 2, 4],
    }
    assert (sit["false_alarms"], sit["recall"], sit["curve"]) == (1, None, None)
    assert not {"cut_accuracy", "frame_accuracy"} & shown_measures(scored, [figures]).keys()


def test_movement_is_zero_without_rows_and_the_same_in_any_window():
    random = np.random.default_rng(0)
    time = np.concatenate([random.integers(0, 100, 300), random.integers(200, 300, 300)])
    features = Features(time=time, frames=np.array(300), descriptors=random.random((600, 8)))
    whole = movement(features)
    assert not whole[100:200].any() and whole[10:90].all()
    assert movement(features.window(50 - REACH, 250 + REACH))[REACH:-REACH] == pytest.approx(whole[50:250])


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """The rows of five recordings with three actions each, of which the last recording is for testing."""
    rows = absolute_rows(draw_skeletons(tmp_path_factory.mktemp("drawn"), people=5, takes=1, actions=3, untrimmed=True))
    return [row | {"split": "test" if row["path"] == rows[-1]["path"] else "train"} for row in rows]


def train(rows, folder, client, **options):
    settings = {"timeline.updates": 60, "svm.c": 10, "pose.mirror": False}
    manifest = write_csv(folder / "clips.csv", rows)
    return hardist.run(manifest, out=folder / "out", settings=settings, client=client, quiet=True, **options)


@pytest.fixture(scope="module")
def on_recordings(drawn, client, tmp_path_factory):
    return train(drawn, tmp_path_factory.mktemp("on_recordings"), client, task="segment")


@pytest.fixture(scope="module")
def on_cut_clips(drawn, client, tmp_path_factory):
    return train(drawn, tmp_path_factory.mktemp("on_cut_clips"), client, task="classify")


def test_the_threshold_moves_without_training(on_recordings, drawn, cli):
    def probabilities(**threshold):
        found = hardist.segment(on_recordings, drawn[-1]["path"], settings=THIRTY, quiet=True, **threshold)
        return sorted(row["probability"] for row in found)

    usual = probabilities()
    assert len(usual) == 3
    assert set(probabilities(false_alarms=10**6)) >= set(usual) >= set(probabilities(false_alarms=0))
    printed = cli(
        "segment", on_recordings.out, drawn[-1]["path"], "--min-probability", usual[1], "--set", "skeleton.fps=30"
    )
    assert len(printed.stdout.splitlines()) == 1 + sum(probability >= usual[1] for probability in usual)
    strict = hardist.load(on_recordings, settings={"timeline.min_probability": 1})
    assert not len(strict.segment(drawn[-1]["path"], fps=30))
    with pytest.raises(InputError, match="Give one of them"):
        probabilities(min_probability=0.5, false_alarms=1)
    with pytest.raises(InputError, match="min_probability"):
        probabilities(min_probability=50)


@pytest.mark.parametrize("model", ["on_recordings", "on_cut_clips"])
def test_noise_and_a_frozen_pose_are_unfamiliar(model, drawn, request, tmp_path):
    bout, joints = drawn[-1], np.load(drawn[-1]["path"])
    middle = (int(bout["start_frame"]) + int(bout["end_frame"])) // 2
    np.save(tmp_path / "frozen.npy", joints[[middle] * 200])
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(size=(200, *joints.shape[1:])))
    found = hardist.segment(request.getfixturevalue(model), tmp_path, settings=THIRTY, quiet=True)
    assert not any(row["familiar"] for row in found)
    assert all(row["seconds_unfamiliar"] > 0.9 * row["seconds_seen"] for row in found.summary)


def test_real_bouts_are_familiar(on_recordings, drawn):
    found = hardist.segment(on_recordings, drawn[-1]["path"], settings=THIRTY, quiet=True)
    assert [row["familiar"] for row in found] == [True] * 3
    assert {row["seconds_unfamiliar"] for row in found.summary} == {0}


def test_a_model_of_cut_clips_leaves_idle_time_alone(on_cut_clips, drawn):
    bouts = [row for row in drawn if row["split"] == "test"]
    joints = np.load(bouts[0]["path"])
    resting = joints[:1] + np.random.default_rng(0).normal(0, 0.01, (300, *joints.shape[1:]))
    found = hardist.load(on_cut_clips).segment(np.concatenate([resting, joints]), fps=30)
    assert [row["predicted"] for row in found] == [row["label"] for row in bouts]
    assert found[0]["start_frame"] >= 300
    assert all(0.25 < row["probability"] <= 1 for row in found)
    with pytest.raises(InputError, match="--min-probability"):
        hardist.segment(on_cut_clips, bouts[0]["path"], false_alarms=1, settings=THIRTY, quiet=True)
