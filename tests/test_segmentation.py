"""The parts of timelines that need no files: measures, clocks, tiers, the network, the search and the totals."""

from dataclasses import replace

import numpy as np
import pytest

from hardist.core.clock import Clock
from hardist.core.features import Features, LoadedFeatures
from hardist.core.pieces import Grid, RecordingFeatures
from hardist.core.segments import BACKGROUND, Segments, Timeline
from hardist.evaluation.segment_scores import edit_score, matches
from hardist.timelines.head.examples import clip_examples
from hardist.timelines.head.excerpts import Excerpt, shortened, thinned
from hardist.timelines.head.tiers import find_tiers, in_tier
from hardist.timelines.jobs.labels import Labels
from hardist.timelines.jobs.metrics import ScoredRecording, assess
from hardist.timelines.jobs.subtitles import web_vtt
from hardist.vision.joins import blended


def segments(*rows):
    return Segments.of(*zip(*rows, strict=True))


def spans(found):
    return [segment[:3] for segment in found]


def timeline(*rows, frames=100):
    return Timeline("a", "", Clock(frames, 10), ["sit", "talk"], segments(*rows))


def numbered_frames(frames, grid):
    whole, pieces = (
        Features(time=np.arange(frames), number=np.arange(frames), frames=np.array(frames)),
        grid.pieces(frames),
    )
    return RecordingFeatures(f"{frames}", pieces, [LoadedFeatures(whole.window(p.first, p.last)) for p in pieces])


def test_edit_score_is_levenshtein_distance():
    kitten, sitting = (segments(*((i, i + 1, ord(c)) for i, c in enumerate(word))) for word in ("kitten", "sitting"))
    assert edit_score(kitten, sitting) == edit_score(sitting, kitten) == pytest.approx(1 - 3 / 7)
    assert (edit_score(kitten, segments()), edit_score(segments(), segments())) == (0, 1)


def test_a_true_segment_is_matched_once_by_class_and_overlap():
    truth = segments((0, 10, 0), (10, 20, 1), (30, 40, 0), (0, 45, 2))
    found = segments((0, 3, 0), (3, 8, 0), (10, 20, 0), (22, 25, 1), (38, 50, 0), (20, 45, 2))
    assert matches(truth, found, overlap=0.5).tolist() == [[0, 1], [3, 5]]
    assert matches(truth, found, overlap=0.1).tolist() == [[0, 1], [2, 4], [3, 5]]
    assert matches(truth, segments(), overlap=0.1).shape == matches(segments(), found, overlap=0.1).shape == (0, 2)


def test_only_annotated_parts_are_scored():
    labels = Labels(timeline((10, 30, 0), (20, 40, 1)), segments((0, 50)))
    found = segments((10, 30, 0), (30, 54, 1), (45, 70, 0), (80, 90, 1))
    scored = ScoredRecording.of(labels, found, "ann", "1")
    assert spans(scored.found.segments) == [(10, 30, 0), (30, 50, 1)]
    assert scored.unannotated_seconds == pytest.approx(5)
    figures, _ = assess([scored], {"1": (1, 2)})
    expected = {"f1_50": 0.5, "f1_25": 1, "frame_accuracy": 0.6, "time_error": 0, "boundary_seconds": 0.5}
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_finding_nothing_is_right_only_where_nothing_happens():
    labels = Labels(timeline(), segments((0, 100)))
    scored = [ScoredRecording.of(labels, found, "ann", "1") for found in (segments(), segments((0, 9, 0)))]
    assert [assess([one], {})[0]["score"] for one in scored] == [1, 0]


def test_subtitles_keep_any_label_as_text():
    odd = Timeline("a", "", Clock.of_times(np.array([59.9996, 3723.5])), ["<b>--> & co\n\nx"], segments((0, 1, 0)))
    assert web_vtt([odd]) == "WEBVTT\n\n00:01:00.000 --> 01:02:03.500\n&lt;b&gt;--&gt; &amp; co x\n"


@pytest.mark.parametrize("frames", [1, 149, 150, 777])
def test_any_window_is_put_together_from_pieces(frames):
    recording = numbered_frames(frames, Grid.of(100, context=7, period=3))
    assert all(piece.first % 3 == 0 for piece in recording.pieces)
    for start, end in (0, frames), (frames // 3, frames // 2 + 1):
        window = recording.window(start, end)
        assert (window["number"].tolist(), window.time.tolist()) == (list(range(start, end)), list(range(end - start)))


def test_long_recordings_are_cut_between_bouts_and_give_clips_of_both_kinds():
    truth = Segments.of(np.arange(0, 9000, 100), np.arange(80, 9080, 100), np.arange(90) % 2)
    parts = shortened([Excerpt(numbered_frames(9000, Grid(9000, 0)), 0, 9000, truth, 0)])
    assert len(parts) == 3 and {length for part in parts for length in part.truth.lengths} == {80}
    examples = clip_examples(parts, 2, most=10, seed=0)
    assert examples.targets.sum(axis=0).tolist() == [10, 10, 20]
    for clip, target in zip(examples.clips, examples.targets, strict=True):
        (label,) = set(truth.frame_labels(9000)[clip.load()["number"]])
        assert target[label] and (label == BACKGROUND) == target[-1]


def test_a_sample_of_excerpts_keeps_every_action():
    recording = numbered_frames(100, Grid(100, 0))
    excerpts = [Excerpt(recording, 0, 100, segments((0, 9, max(n - 20, 0))), n) for n in range(26)]
    sample = thinned(excerpts, 300, seed=0)
    assert len(sample) < 9 and {excerpt.truth.label[0] for excerpt in sample} == set(range(6))


def test_loose_ends_do_not_make_a_tier_and_real_overlaps_do():
    loose = segments((0, 52, 0), (50, 90, 1))
    assert [tier.tolist() for tier in find_tiers([loose])] == [[0, 1]]
    assert spans(in_tier(loose, np.array([0, 1]))) == [(0, 50, 0), (50, 90, 1)]
    assert [tier.tolist() for tier in find_tiers([loose, segments((0, 9, 0), (2, 8, 3))])] == [[0, 1], [3]]


def test_blended_clips_have_no_jump_and_keep_their_middles():
    first, second = (np.tile(pose, (20, 1, 1, 1)) for pose in np.random.default_rng(0).normal(size=(2, 5, 3)))
    joints = blended([first, second + 9])
    centred = joints - joints.mean(axis=2, keepdims=True)
    assert np.abs(np.diff(joints, axis=0)).max() < 0.15 * np.abs(centred[-1] - centred[0]).max()
    assert centred[26:] == pytest.approx((second - second.mean(axis=2, keepdims=True))[6:], abs=1e-5)
    assert joints[:14] == pytest.approx(first[:14])


def test_segments_are_cut_and_stretched():
    found = replace(segments((0, 10, 1), (12, 13, 0)), probability=np.array([0.3, 0.9]))
    assert [segment[:5] for segment in found.within(4, 12)] == [(4, 10, 1, 0.3, 0)]
    assert spans(found.stretched(0.2)) == [(0, 2, 1), (2, 3, 0)]
