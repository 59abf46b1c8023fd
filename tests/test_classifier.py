"""The kernel machine, fusion and the statistics of a run, against scikit-learn and known answers."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from hardist.core.arrays import nest
from hardist.core.features import Features
from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.evaluation.calibration import calibrate, probabilities
from hardist.learning.pca import principal_components
from hardist.learning.scoring import average_precision, clear_winner
from hardist.learning.svm import fit_one_against_rest
from hardist.learning.vectors import Support
from hardist.methods.base import Head, Training
from hardist.methods.fusion import FusionHead
from hardist.methods.kernel import KernelHead, SvmSettings
from hardist.methods.scores import fit_present, score_clips
from hardist.methods.skeleton_input import SkeletonHead
from tests.support import window

ONE_ROW = {"time": np.zeros(1), "frames": np.array(9)}


class Points(KernelHead):
    name, sections, gammas = "points", (SvmSettings,), (0.3,)

    def encode(self, state, described):
        return described["x"]

    def kernel_options(self):
        return self.gammas

    def fit_kernel(self, vectors, targets, option):
        return {"gamma": np.array(option)}

    def kernel(self, parameters, a, b):
        return rbf_kernel(a, b, gamma=float(parameters["gamma"]))


class Others(Points):
    name = "others"


class Centroids(Head):
    """A method without a kernel, whose scores are on a scale of their own."""

    name = "others"

    def fit(self, pool, train):
        x = np.array([clip.load()["x"] for clip in train.clips])
        return {"centres": train.targets.T @ x / train.targets.sum(axis=0)[:, None]}

    def score(self, state, clips):
        return np.array([-1000 * ((clip["x"] - state["centres"]) ** 2).sum(axis=1) for clip in clips])


def blobs(count, seed=0, noise=0.5):
    """Four classes at the corners of a square."""
    labels = np.arange(count) % 4
    x = np.column_stack([labels % 2, labels // 2]) * 2 + np.random.default_rng(seed).normal(0, noise, (count, 2))
    return x, labels


def handles(arrays):
    return [SimpleNamespace(load=lambda one=one: Features(one)) for one in arrays]


def fit_and_score(method, train, labels, test, classes=4):
    training = Training(handles(train), np.eye(classes, dtype=bool)[labels], np.arange(len(labels)))
    state, present = fit_present(Pool(), method, training)
    return state, score_clips(Pool(), method, state, present, handles(test)).scores


def plain(x):
    return [{"x": row} | ONE_ROW for row in x]


def test_the_svm_equals_scikit_learn_s():
    (x, labels), (new, _) = blobs(90), blobs(40, seed=1)
    _, scores = fit_and_score(Points(Settings().updated({"svm.c": 3})), plain(x), labels, plain(new))
    reference = OneVsRestClassifier(SVC(C=3, gamma=0.3, class_weight="balanced")).fit(x, labels)
    np.testing.assert_allclose(scores, reference.decision_function(new), atol=5e-3)


def test_solutions_that_are_shared_between_values_of_c_equal_those_fitted_alone():
    x, labels = blobs(60, noise=0.4)
    gram, targets, cs = rbf_kernel(x), np.eye(4, dtype=bool)[labels], (0.1, 1000, 100, 1)
    for c, together in zip(cs, fit_one_against_rest(gram, targets, cs)[0], strict=True):
        np.testing.assert_allclose(gram @ together, gram @ fit_one_against_rest(gram, targets, [c])[0][0], atol=5e-3)


def test_a_bad_default_kernel_is_replaced():
    method, (x, labels) = Points(Settings()), blobs(80)
    method.gammas = (3000.0, 0.3)
    assert fit_and_score(method, plain(x), labels, plain(x))[0]["kernel/gamma"] == 0.3


def test_many_clips_move_to_a_feature_map_that_does_as_well():
    (x, labels), (new, truth) = blobs(900), blobs(1000, seed=1)
    limits = {"svm.exact_clips": 500, "svm.landmarks": 60}
    state, mapped = fit_and_score(Points(Settings().updated(limits)), plain(x), labels, plain(new))
    best_possible = ((new > 1) @ [1, 2] == truth).mean()
    assert len(state["svm/vectors"]) == 60
    assert (mapped.argmax(axis=1) == truth).mean() > best_possible - 0.01


def test_tiles_and_condensed_vectors_change_no_score(monkeypatch):
    class Linear(Points):
        def kernel(self, parameters, a, b):
            return a @ b.T

    class Condensed(Linear):
        def condensed(self, parameters, support):
            return Support(support.coefficients.T @ support.vectors, np.eye(4))

    (x, labels), (new, _) = blobs(300), blobs(20, seed=1)
    settings = Settings().updated({"svm.c": [1, 0.1]})
    _, whole = fit_and_score(Linear(settings), plain(x), labels, plain(new))
    monkeypatch.setattr("hardist.learning.vectors._TILE_ROWS", 110)
    state, tiled = fit_and_score(Condensed(settings), plain(x), labels, plain(new))
    assert len(state["svm/vectors"]) == 3 * 4
    np.testing.assert_allclose(tiled, whole, atol=1e-2)


def test_a_rare_class_is_not_drowned():
    (x, labels), (new, truth) = blobs(800, noise=0.3), blobs(200, seed=1, noise=0.3)
    kept = (labels != 3) | (np.arange(800) < 20)
    _, scores = fit_and_score(Points(Settings()), plain(x[kept]), labels[kept], plain(new))
    assert (scores.argmax(axis=1) == 3)[truth == 3].mean() > 0.85


def test_a_class_without_training_clips_is_never_predicted():
    x, labels = blobs(40)
    _, scores = fit_and_score(Points(Settings()), plain(x), labels, plain(x), classes=5)
    assert np.isfinite(scores).all() and (scores.argmin(axis=1) == 4).all()


@pytest.mark.parametrize("second", [Others, Centroids])
def test_a_fusion_joins_halves_of_the_evidence_and_ignores_noise(second):
    def accuracy(view):
        (x, labels), (new, truth) = blobs(120, noise=0.3), blobs(200, seed=1, noise=0.3)
        train, test = (
            [nest(points={"x": a} | ONE_ROW, others={"x": b} | ONE_ROW) for a, b in zip(*view(z), strict=True)]
            for z in (x, new)
        )
        scores = fit_and_score(FusionHead([Points(Settings()), second(Settings())]), train, labels, test)[1]
        return (scores.argmax(axis=1) == truth).mean()

    assert accuracy(lambda x: (x[:, :1], x[:, 1:])) > 0.95
    assert accuracy(lambda x: (x, np.random.default_rng(len(x)).normal(size=x.shape))) > 0.98


def test_a_window_of_fused_features_cuts_each_part():
    def rows(time):
        return {"time": np.array(time), "frames": np.array(9)}

    cut = window(nest(a=rows([0, 4, 8]), b=rows([3, 5])), 4, 8)
    assert {name: array.tolist() for name, array in cut.items()} == {
        "a/time": [0],
        "a/frames": 4,
        "b/time": [1],
        "b/frames": 4,
    }


def test_average_precision_equals_scikit_learn_s_with_ties_and_weights():
    random = np.random.default_rng(0)
    scores, positive, weights = random.integers(0, 9, 60) / 2, random.random(60) < 0.3, random.integers(0, 3, (5, 60))
    expected = [average_precision_score(positive, scores, sample_weight=row) for row in weights]
    np.testing.assert_allclose(average_precision(scores, positive, weights), expected)
    assert average_precision(scores, positive) == pytest.approx(average_precision_score(positive, scores))


@pytest.mark.parametrize("multilabel", [False, True])
def test_calibration_recovers_the_true_odds(multilabel):
    random, truth = np.random.default_rng(0), (0.02, -1.0 if multilabel else 0.0)
    scores = random.normal(0, 100, (6000, 3))
    chances = probabilities(scores, truth, multilabel)
    targets = random.random(chances.shape) < chances if multilabel else random.multinomial(1, chances) > 0
    np.testing.assert_allclose(calibrate(scores, targets, multilabel), truth, rtol=0.07)


def test_a_perfect_score_on_few_clips_does_not_claim_certainty():
    targets = np.eye(2, dtype=bool)[[0, 1] * 4]
    assert probabilities(targets * 2.0, calibrate(targets * 2.0, targets, False), False).max() == pytest.approx(
        0.9, 1e-3
    )


def test_principal_components_of_blocks_equal_those_of_the_whole():
    rows = 100 + np.random.default_rng(0).normal(size=(500, 6)) * [6, 5, 4, 3, 2, 1]
    found = principal_components(Pool(), [rows[:50], rows[:0], rows[50:]], 3)
    _, singular, axes = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(found.variances, singular[:3] ** 2 / 500, rtol=1e-4)
    np.testing.assert_allclose(np.abs(found.axes @ axes[:3].T), np.eye(3), atol=1e-3)


def test_a_fusion_whose_poses_show_nobody_is_answered_by_its_other_part():
    class Fixed(Points):
        def score(self, state, clips):
            return np.array([clip["scores"] for clip in clips])

    fusion = FusionHead([type(name, (Fixed,), {"name": name})(Settings()) for name in ("video", "poses")])
    clips = [{"video/scores": [1.0, 0], "poses/scores": [0, 1.0], "poses/people": np.array(n)} for n in (1, 0)]
    assert fusion.score({"weights": np.array([0, 1.0])}, clips).tolist() == [[0, 1], [1, 0]]


def test_a_sum_of_kernels_that_rests_on_poses_answers_from_pictures_where_nobody_is_found():
    class Poses(Others, SkeletonHead):
        pass

    def clips(seed, people):
        (poses, labels), (pictures, _) = blobs(80, seed, noise=0.1), blobs(80, seed + 1, noise=0.7)
        facts = ONE_ROW | {"people": np.array(people)}
        pairs = zip(pictures, poses * people, strict=True)
        return [nest(points={"x": a} | ONE_ROW, others={"x": b} | facts) for a, b in pairs], labels

    (train, labels), (test, truth) = clips(0, people=1), clips(2, people=0)
    state, scores = fit_and_score(FusionHead([Points(Settings()), Poses(Settings())]), train, labels, test)
    assert state["points/svm/weight"] == 0
    assert (scores.argmax(axis=1) == truth).mean() > 0.65


def test_caution_widens_the_margin_by_which_the_default_must_be_beaten():
    assert [clear_winner([0.5, 0.52], 100, caution) for caution in (1, 3)] == [1, 0]
    assert clear_winner([0.5, 0.54], 100, caution=3) == 1
