"""Scores, intervals and comparisons, as functions of predictions and truth."""

import json

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

from benchmarks import intervals as simulations
from hardist.errors import InputError
from hardist.evaluation.assessment import Assessment, Truth
from hardist.evaluation.intervals import Estimate
from hardist.evaluation.ranking import rank, score_caveats
from hardist.pipeline.job import read_job
from tests.toy import ROOT


def truth_of(targets, groups=None, multilabel=False):
    clips, classes = targets.shape
    groups = np.arange(clips) if groups is None else groups
    return Truth([f"c{c}" for c in range(classes)], targets, groups, [f"{n}.mp4" for n in range(clips)], multilabel)


def accuracy(right, groups):
    return Estimate.of_ratio(right, np.ones(len(right)), groups, trials=len(right))


def test_folds_without_negatives_do_not_make_noise_look_perfect():
    folds = np.arange(48) % 8
    targets = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 1, 1], [0, 0, 1], [1, 0, 1], [1, 0, 0], [0, 0, 1]]) > 0
    scores = np.random.default_rng(0).normal(size=(48, 3))
    assessment = Assessment(truth_of(targets[folds], folds, True), scores, folds=folds, fold_names=list("abcdefgh"))
    figures = assessment.figures()
    assert figures["score"] == pytest.approx(average_precision_score(targets[folds], scores))
    assert figures["score"] < 0.65 and figures["folds"]["a"]["mean_average_precision"] is None


def test_large_folds_are_ranked_apart():
    random, folds = np.random.default_rng(0), np.arange(400) % 2
    targets = random.random((400, 2)) < 0.4
    scores = targets + random.normal(size=(400, 2)) + 10 * folds[:, None]
    expected = np.mean([average_precision_score(targets[folds == f], scores[folds == f]) for f in (0, 1)])
    assessment = Assessment(truth_of(targets, multilabel=True), scores, folds=folds, fold_names="ab")
    assert assessment.estimate.score == pytest.approx(expected)


@pytest.mark.parametrize("groups", [2, 3, 5, 12])
@pytest.mark.parametrize(
    ("simulation", "repeats"),
    [(simulations.accuracy, 400), (simulations.timeline_f1, 400), (simulations.mean_average_precision, 150)],
)
def test_intervals_hold_from_two_groups_up(simulation, repeats, groups):
    cover, false_wins = simulations.simulate(simulation, simulations.World(1.5, 0.7, 0.5), groups, repeats)
    assert cover >= 0.9 and false_wins <= 0.08


def test_a_paired_difference_is_students_for_equal_groups():
    first, second = np.array([[27, 12, 20, 29, 15], [15, 14, 9, 25, 2]])
    estimates = [Estimate.of_ratio(right, [30] * 5, range(5), trials=150) for right in (first, second)]
    expected = stats.ttest_rel(first / 30, second / 30).confidence_interval()
    assert estimates[0].difference(estimates[1]) == pytest.approx(tuple(expected))
    assert np.ptp(estimates[0].difference(estimates[1], among=5)) > np.ptp(expected)


def test_many_independent_clips_get_wilsons_interval_and_a_real_difference_is_found():
    random = np.random.default_rng(0)
    good, poor = (accuracy(random.random(2000) < share, range(2000)) for share in (0.9, 0.8))
    wilson = stats.binomtest(round(2000 * good.score), 2000).proportion_ci(method="wilson")
    assert good.interval == pytest.approx(tuple(wilson), abs=0.003)
    assert good.difference(poor)[0] > 0.05


def test_a_perfect_score_claims_no_certainty_and_clips_that_fail_together_widen_the_interval():
    assert 0.8 < accuracy(np.ones(20), range(20)).interval[0] < 0.84
    right = np.repeat([1, 1, 1, 0, 1, 1, 0, 1, 1, 1], 20)
    assert np.ptp(accuracy(right, np.arange(200) // 20).interval) > 3 * np.ptp(accuracy(right, range(200)).interval)


def test_one_group_gets_no_interval_and_no_winner():
    estimates = {"a": accuracy([1] * 18 + [0] * 2, [7] * 20), "b": accuracy([0] * 9 + [1] * 11, [7] * 20)}
    ranks = rank(estimates)
    assert estimates["a"].interval is None and ranks["b"]["against_best"]["interval"] is None
    chosen, no_interval = score_caveats("a", estimates["a"].figures() | ranks["a"])
    assert "best of 2, chosen on the clips that score it" in chosen and "one group" in no_interval


@pytest.mark.parametrize("groups", [2, 10])
def test_the_best_of_equal_methods_is_corrected_for_its_luck(groups):
    scored, corrected = simulations.flattery(groups, methods=8, repeats=200)
    assert scored > 0.03 and abs(corrected) < 0.012


def test_a_clear_winner_keeps_its_score_and_an_optimistic_entry_cannot_win():
    random, groups = np.random.default_rng(0), np.arange(300) // 30
    shares = {"poor": 0.5, "peeked": 1, "good": 0.9}
    estimates = {label: accuracy(random.random(300) < share, groups) for label, share in shares.items()}
    ranks = rank(estimates, optimistic={"peeked"})
    assert list(ranks) == ["good", "poor", "peeked"]
    assert ranks["good"]["chosen"] == {"among": 2, "corrected_score": pytest.approx(estimates["good"].score)}


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("silent", [2, 12])
def test_rows_without_an_answer_count_as_wrong(multilabel, silent):
    targets, answered = np.eye(3, dtype=bool)[np.arange(12) % 3], np.arange(12) >= silent
    scores = np.where(answered[:, None], 2.0 * targets - 1, np.nan)
    figures = Assessment(truth_of(targets, multilabel=multilabel), scores, answered=answered).figures()
    assert (figures["accuracy"], figures["unanswered"]) == (pytest.approx(1 - silent / 12), silent)
    assert figures["score"] < 1 and np.sum(figures["confusion"]) == 12 - silent
    assert {mistake["predicted"] for mistake in figures["mistakes"]} == {""}
    assert f"{silent} clips give the model nothing" in score_caveats("a", figures)[-1]
    json.dumps(figures, allow_nan=False)


def test_a_slip_of_the_pen_is_doubted_and_a_person_whom_the_model_misreads_is_not():
    random, labels, groups = np.random.default_rng(0), np.arange(240) % 4, np.arange(240) // 12
    seen = labels.copy()
    seen[[0, 4, 8]], seen[101] = 1, 3
    scores = 2.0 * np.eye(4)[seen] + random.normal(0, 0.2, (240, 4))
    scores[[0, 4, 8, 101]] = 2.1 * np.eye(4)[seen[[0, 4, 8, 101]]]
    figures = Assessment(truth_of(np.eye(4, dtype=bool)[labels], groups), scores).figures()
    assert len(figures["mistakes"]) == 4
    assert [(clip["path"], clip["predicted"]) for clip in figures["doubtful_labels"]] == [("101.mp4", "c3")]


@pytest.mark.parametrize("file", sorted((ROOT / "jobs").glob("*.toml")), ids=lambda file: file.stem)
def test_every_figure_in_a_papers_job_belongs_to_one_of_its_entries(file):
    job = read_job(str(file))
    labels = [variant.label or variant.method for variant in job.variants]
    assert job.paper.notes([*labels, *(f"{label} (the paper's optimistic protocol)" for label in labels)]) == []
    assert len(job.paper.notes([])) == len(job.paper.percent)


@pytest.mark.parametrize("table", ["paper = 3", "[paper]\npercent.a = 5", '[paper]\nsource = "x"\npercent.a = "56,1"'])
def test_a_faulty_paper_table_is_explained(table, tmp_path):
    (tmp_path / "job.toml").write_text(table)
    with pytest.raises(InputError, match=r"job\.toml: paper.*give a source"):
        read_job(str(tmp_path / "job.toml"))
