"""What the page of a score says: its opening sentences, and the mistakes that it counts."""

from dataclasses import replace

import numpy as np
import pytest

from hardist.core.segments import Segments
from hardist.evaluation.ranking import score_caveats
from hardist.evaluation.segment_scores import chance_f1
from hardist.evaluation.timeline_mistakes import Comparison, Mistake
from hardist.methods.registry import BUILT_IN
from hardist.report.findings import score_findings
from hardist.report.glossary import method_in_words
from hardist.report.pages.timelines import Pair, timeline_pictures
from tests.pages import (
    POSES,
    assessed,
    session_in,
    timeline,
)
from tests.support import metrics


def test_recordings_lose_their_shared_folders_and_unannotated_time_is_not_counted_as_right(tmp_path):
    truth, found = timeline("", [0], [20]), timeline("", [0], [10])
    pairs = [Pair(truth, replace(found, path=f"/lab/{day}/a.mp4"), unannotated=4) for day in ("day1", "day2")]
    with session_in(tmp_path) as session:
        drawn = timeline_pictures(session, {"pose": {"varied": {}}}, {"pose": pairs}, POSES)["entry:pose"]
    shown = {entry["name"]: entry["agreement"] for entry in drawn["viewer"]["timelines"]}
    assert shown == pytest.approx({"day1/a.mp4": 0.75, "day2/a.mp4": 0.75})


def test_mistakes_in_overlapping_timelines_are_counted_in_seconds():
    truth = timeline("", [0, 10, 60], [40, 30, 70], [0, 1, 2])
    comparison = Comparison(truth, timeline("", [0, 12, 50], [40, 30, 80], [0, 2, 2]))
    expected = [[4, 0, 0, 0], [0, 0, 1.8, 0.2], [0, 0, 1, 0], [0, 0, 2, 1]]
    np.testing.assert_allclose(comparison.confusion(), expected, atol=1e-9)
    assert comparison.misses(5) == (1, [Mistake(1, pytest.approx(2), 2)])
    assert comparison.false_alarms(1) == (2, [Mistake(2, pytest.approx(2), None)])


def test_guessing_scores_well_only_where_any_time_is_right():
    starts, annotated = np.arange(0, 1000, 10), np.arange(5000) < 1000
    everywhere, rare = Segments.of(starts, starts + 10), Segments.of([100], [110])
    assert chance_f1([(everywhere, everywhere, annotated)]) == 1 and chance_f1([(rare, rare, annotated)]) == 0


def test_the_opening_says_how_good_which_is_better_what_is_confused_and_what_to_do(finished):
    content = metrics(finished) | {"pictures": {}, "best": "a", "folds": {"all": {"train": 0, "test": 60}}}
    rivals = {
        name: {"optimistic": False, "against_best": {"interval": [-0.3, high]}}
        for name, high in [("b", 0.1), ("c", -0.1)]
    }
    best = assessed(wrong=15) | {"doubtful_labels": []}
    quality, rivalry, confusion, advice = score_findings(content | {"methods": {"a": best, **rivals}})
    assert "right answer 75% of the time" in quality and "33% of the time. So it is clearly better" in quality
    assert rivalry.endswith("really better than b. It is clearly better than c.")
    assert "“an action, number 1” for “an action, number 2”: 15 times in 20" in confusion and "suggest" in advice
    quality, _, advice = score_findings(content | {"methods": {"a": best | {"interval": [0.3, 0.9]}}})
    assert "not clearly better than guessing" in quality and "do not rely on it" in advice


def test_a_caveat_that_changes_nothing_is_left_out():
    figures = {"score": 0.917, "interval": [0.8, 1]}
    assert score_caveats("a", figures | {"chosen": {"among": 2, "corrected_score": 0.9168}}) == []
    assert "expect 90.0%" in score_caveats("a", figures | {"chosen": {"among": 2, "corrected_score": 0.9}})[0]


def test_every_method_is_explained():
    assert not [name for name in BUILT_IN if method_in_words(name) == method_in_words("mine")]
