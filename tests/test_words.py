from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import mutual_info_score
from sklearn.metrics.pairwise import chi2_kernel

from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.engine.cluster import connect
from hardist.learning import kmeans as kmeans_module
from hardist.learning import word_choice
from hardist.learning.codebook import nearest_words
from hardist.learning.hartigan import hartigan
from hardist.learning.kernels import chi_squared_distances, chi_squared_kernel, mean_distance
from hardist.learning.kmeans import kmeans
from hardist.methods.base import Training
from hardist.methods.stip.hog3d import mirror_order
from hardist.methods.stip.method import StipHead, StipSettings


def correlated_rows(count, dimensions):
    """Bytes whose variance falls off from axis to axis, as that of real descriptors does."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(count, 100)) / np.arange(1, 101) ** 0.7 @ random.normal(size=(100, dimensions))
    return (128 + 20 * rows).clip(0, 255).astype(np.uint8)


def inertia(rows, codebook):
    return nearest_words(rows, {"centres": codebook["centres"]})[1].sum(dtype=float)


@pytest.fixture
def by_blocks(monkeypatch):
    """Even a few rows go through the map-reduce."""
    monkeypatch.setattr(kmeans_module, "_FEW_ROWS", 0)


@pytest.mark.parametrize("words", [1, 5, 128, 300])
def test_nearest_words_are_the_nearest(words):
    rows = correlated_rows(700, 33)
    found, distances = nearest_words(rows[300:], {"centres": rows[:words]})
    exact = cdist(rows[300:], rows[:words], "sqeuclidean")
    assert np.array_equal(exact[np.arange(400), found], exact.min(axis=1))
    assert distances == pytest.approx(exact.min(axis=1))


@pytest.mark.parametrize(("dimensions", "words", "sketch"), [(20, 40, False), (500, 400, True)])
def test_kmeans_is_as_good_as_scikit_learn(by_blocks, dimensions, words, sketch):
    rows = correlated_rows(5000, dimensions)
    codebook = kmeans(Pool(), np.array_split(rows, 3), words, seed=0)
    assert ("sketch" in codebook) == sketch
    assert inertia(rows, codebook) < 1.04 * KMeans(words, random_state=0).fit(rows.astype(np.float32)).inertia_
    assert nearest_words(rows, codebook)[1].sum() < 1.001 * inertia(rows, codebook)


def test_hartigan_improves_on_where_lloyd_stalls_and_empties_no_word():
    rows = correlated_rows(2000, 30).astype(np.float32)
    lloyd = KMeans(200, init="random", tol=0, random_state=0).fit(rows)
    words = hartigan(rows, lloyd.labels_, 200, sweeps=5)
    clusters = [rows[words == word] for word in range(200)]
    assert all(map(len, clusters))
    assert sum(len(own) * own.var(axis=0).sum() for own in clusters) < 0.98 * lloyd.inertia_


def test_white_rows_are_searched_in_full():
    rows = np.random.default_rng(0).normal(size=(3000, 500)).astype(np.float32)
    assert "sketch" not in kmeans(Pool(), [rows], 400, seed=0, steps=1)


def test_kmeans_depends_on_the_seed_and_not_on_the_workers(by_blocks, client):
    blocks = np.array_split(correlated_rows(3000, 500), 4)
    here = kmeans(Pool(), blocks, 400, seed=1, steps=3)
    with connect(client=client) as pool:
        there = kmeans(pool, pool.hold(np.copy, blocks), 400, seed=1, steps=3)
    assert np.allclose(here["centres"], there["centres"], atol=1e-3)
    assert not np.allclose(here["centres"], kmeans(Pool(), blocks, 400, seed=2, steps=3)["centres"], atol=1)


def test_kmeans_with_fewer_distinct_rows_than_words(by_blocks):
    rows = np.repeat(correlated_rows(7, 12), 30, axis=0)
    codebook = kmeans(Pool(), [rows[:100], rows[:0], rows[100:]], 50, seed=0)
    assert np.array_equal(np.unique(codebook["centres"], axis=0), np.unique(rows, axis=0))
    assert kmeans(Pool(), [rows[:0], rows[:0]], 50, seed=0)["centres"].shape == (1, 12)


def test_an_empty_cluster_splits_the_one_that_fits_worst():
    rows = np.array([[0], [0], [10], [12], [20], [22]], np.float32)
    start = {"centres": np.array([[0], [16], [1000]], np.float32)}
    assert sorted(kmeans_module._lloyd(Pool(), [rows], start, 1)["centres"][:, 0].round()) == [0, 16, 17]
    assert sorted(kmeans_module._lloyd(Pool(), [rows], start, 5)["centres"][:, 0]) == [0, 11, 21]


def test_chi_squared_kernel_matches_scikit_learn():
    counts = np.random.default_rng(0).poisson(0.5, (41, 77)) * (np.arange(41) > 0)[:, None]
    a = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    assert chi_squared_kernel(a, a, scale=0.25) == pytest.approx(chi2_kernel(a, gamma=2), abs=1e-5)
    assert chi_squared_kernel(a[:5], a, scale=0.25) == pytest.approx(chi2_kernel(a[:5], a, gamma=2), abs=1e-5)
    assert mean_distance(np.eye(3)) == pytest.approx(1)
    assert mean_distance(np.array([[1, 0], [0.5, 0.5]])) == pytest.approx(1 / 3)
    with pytest.raises(ValueError, match="bins"):
        chi_squared_distances(a, a[:, 1:])


def test_information_gain_matches_scikit_learn():
    random = np.random.default_rng(0)
    frequencies, labels = random.poisson(0.7, (60, 20)) / 10, random.integers(3, size=60)
    expected = [mutual_info_score(labels, column > 0) for column in frequencies.T]
    assert word_choice.information_gain(frequencies, np.eye(3, dtype=bool)[labels]) == pytest.approx(expected)


def test_criteria_on_a_worked_example():
    frequencies, targets = np.array([[0.1], [0.3], [0], [0]]), np.eye(2, dtype=bool)[[0, 0, 1, 1]]
    alpha, beta = 0.5 * (0.02 / 0.2) ** 0.5, (0.01 / 0.1) ** 0.5
    assert word_choice.improved_information_gain(frequencies, targets) == pytest.approx(np.log(2) * beta / alpha)
    assert word_choice.expected_cross_entropy(frequencies, targets) == pytest.approx(np.log(2) / 2)
    assert word_choice.mutual_information(frequencies, targets) == pytest.approx(np.log(1.5 * 0.5) / 2)


def test_improved_gain_ranks_words_that_are_constant_or_in_every_clip():
    columns = [[0.2] * 4, [0.1, 0.3, 0.1, 0.3], [0.1, 0.12, 0.3, 0.32], [0.2, 0.2, 0, 0], [0] * 4]
    frequencies, targets = np.array(columns).T, np.eye(2, dtype=bool)[[0, 0, 1, 1]]
    assert np.isfinite(word_choice.improved_information_gain(frequencies, targets)).all()
    assert word_choice.best_words(frequencies, targets, criterion="improved-gain", count=2).tolist() == [2, 3]


def clip(descriptors):
    arrays = {"time": np.zeros(len(descriptors), np.int32), "descriptors": descriptors, "frames": np.array(1)}
    return SimpleNamespace(load=lambda: arrays)


def fit_and_score(train, labels, test):
    method = StipHead(Settings())
    state = method.fit(Pool(), Training([*map(clip, train)], np.eye(2, dtype=bool)[labels], np.arange(len(train))))
    return state, method.score(state, [method.describe(state, clip(rows).load()) for rows in test])


def test_inner_folds_choose_whether_mirror_images_are_alike():
    random, order = np.random.default_rng(0), mirror_order(StipSettings().box)
    first, second = random.integers(256, size=(2, 6, 500), dtype=np.uint8)
    labels = np.arange(20) % 2

    def clips(*kinds):
        return [kinds[label][random.integers(6, size=30)] for label in labels]

    state, scores = fit_and_score(clips(first, first[:, order]), labels, [first, first[:, order]])
    assert not state["kernel/mirror"]
    assert scores.argmax(axis=1).tolist() == [0, 1]
    state, scores = fit_and_score(clips(first, second), labels, [first[:, order], second[:, order]])
    assert state["kernel/mirror"]
    assert scores.argmax(axis=1).tolist() == [0, 1]


def test_clips_without_descriptors_get_finite_scores():
    empty = np.empty((0, 500), np.uint8)
    _, scores = fit_and_score([correlated_rows(2, 500), *[empty] * 3], [0, 1, 0, 1], [empty, correlated_rows(3, 500)])
    assert scores.shape == (2, 2)
    assert np.isfinite(scores).all()
