from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from sklearn.svm import SVC

import hardist
from hardist.core.checkpoints import Checkpoints
from hardist.core.pool import Pool
from hardist.engine.cluster import connect
from hardist.methods.cso.chicken_swarm import PooledFitness, Swarm, good_point_set, search
from hardist.methods.cso.joints import bones_between, greedy_order, joints_of, swarm_search
from hardist.methods.cso.mask_search import nested_folds
from hardist.methods.cso.masks import held_out_scores, make_problem, margins
from hardist.methods.cso.method import JpCsoHead, LieCsoHead
from hardist.methods.lie.method import JpHead
from tests.test_lie import accuracy, make, swings

# Off the centre and the origin, towards which a rooster's step is biased.
OPTIMUM = np.array([0.81, 0.23, 0.64, 0.37, 0.72, 0.15])


def sphere(x):
    return ((x - OPTIMUM) ** 2).sum(axis=1)


def rastrigin(x):
    z = 10.24 * (x - OPTIMUM)
    return (z**2 + 10 - 10 * np.cos(2 * np.pi * z)).sum(axis=1)


def ackley(x):
    z = 64 * (x - OPTIMUM)
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((z**2).mean(axis=1))) - np.exp(np.cos(2 * np.pi * z).mean(axis=1))


def after(iterations, fitness, *, improved=True, seed=0, population=30, start=None):
    swarms = search(fitness, len(OPTIMUM), population=population, improved=improved, seed=seed, start=start)
    return next(islice(swarms, iterations, None))


@pytest.mark.parametrize("improved", [False, True])
@pytest.mark.parametrize("function", [sphere, rastrigin, ackley])
def test_swarm_beats_random_search_on_shifted_functions(function, improved):
    swarms = [after(150, function, improved=improved, seed=seed) for seed in range(5)]
    tried = np.random.default_rng(0).random((5, 150 * 30 * (1 + improved), len(OPTIMUM)))
    assert np.median([swarm.history[-1] for swarm in swarms]) < np.median([function(x).min() for x in tried]) / 2
    for swarm in swarms:
        assert (np.diff(swarm.history) <= 0).all()
        assert function(swarm.best[None]) == swarm.history[-1]
        assert ((swarm.positions >= 0) & (swarm.positions <= 1)).all()


def test_good_points_are_the_papers_and_more_even_than_random_ones():
    from scipy.stats.qmc import discrepancy

    np.testing.assert_allclose(good_point_set(3, 2)[2], 3 * 2 * np.cos(2 * np.pi * np.array([1, 2]) / 7) % 1)
    assert discrepancy(good_point_set(600, 2)) < discrepancy(np.random.default_rng(0).random((600, 2))) / 10


@pytest.mark.parametrize(("improved", "sizes"), [(False, [20, 20]), (True, [20, 3, 3, 14, 14, 3, 3])])
def test_groups_move_together_or_in_turn(improved, sizes):
    asked = []
    after(1, lambda x: asked.append(len(x)) or sphere(x), improved=improved, population=20)
    assert asked == sizes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("function", [lambda x: 1e9 * (sphere(x) - 0.2), lambda x: 1.0 * (x[:, 0] > 0.5)])
def test_huge_negative_and_zero_values_do_not_overflow(function):
    assert np.isfinite(after(25, function, population=5).positions).all()


@pytest.mark.parametrize("improved", [False, True])
def test_search_depends_on_the_seed_and_not_on_stops(improved):
    whole = after(25, rastrigin, improved=improved)
    saved = after(13, rastrigin, improved=improved)._asdict()
    np.testing.assert_equal(after(12, rastrigin, improved=improved, start=Swarm(**saved)), whole)
    assert after(25, rastrigin, improved=improved, seed=1).history[-1] != whole.history[-1]


def test_pooled_fitness_joins_batches_and_shards():
    def part(x, columns):
        return (x - OPTIMUM)[:, columns] ** 2

    fitness = PooledFitness(Pool(), part, [[0, 1], [2, 3, 4, 5]], lambda _, parts: np.hstack(parts).sum(axis=1), 4)
    positions = good_point_set(11, 6)
    np.testing.assert_allclose(fitness(positions), sphere(positions))


@pytest.mark.parametrize("c", [0.3, 10, 1000])
@pytest.mark.parametrize("trains", [np.arange(40) % 3 != np.arange(3)[:, None], np.arange(40)[None] < 25])
def test_held_out_scores_are_those_of_refitting_scikit_learn(trains, c):
    random = np.random.default_rng(0)
    positive, masks = np.arange(40) % 4 == 0, random.random((4, 9)) < 0.6
    features = random.normal(size=(9, 40, 7)) + 5 + positive[:, None] * random.normal(0, 0.5, (9, 1, 7))
    scores = held_out_scores(masks, [make_problem(features, 9, positive, [trains], c=c)], plan=0)
    for mask, found in zip(masks, scores[..., 0], strict=True):
        vectors = np.hstack(features[mask])
        vectors /= np.sqrt(vectors[trains.any(axis=0)].var(axis=0).sum())
        for train in trains:
            machine = SVC(C=c, kernel="linear", class_weight="balanced").fit(vectors[train], positive[train])
            np.testing.assert_allclose(found[~train], machine.decision_function(vectors[~train]), atol=0.03)


@pytest.mark.parametrize("trains_on_the_class", [False, True])
def test_a_fold_with_one_side_answers_that_side(trains_on_the_class):
    trains, features = np.arange(8)[None] < 5, np.random.default_rng(0).normal(size=(3, 8, 4))
    problem = make_problem(features, 3, trains[0] == trains_on_the_class, [trains], c=10)
    scores = held_out_scores(np.ones((1, 3), bool), [problem], plan=0)
    assert scores[0, 5:, 0].tolist() == [1 if trains_on_the_class else -1] * 3


def test_margins_with_one_several_and_no_labels():
    targets = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 0], [1, 1, 1]], bool)
    assert margins(np.tile([3.0, 1, 2], (4, 1)), targets).tolist() == [1, -1, -3, 1]


def test_no_search_trains_on_the_people_who_judge_or_check_it():
    train = swings(7)
    whole, *checks = plans = nested_folds(train.targets, train.groups, 5, seed=0)
    for trains, judged in plans:
        assert ((~trains[:, judged]).sum(axis=0) == 1).all()
        assert not trains[:, ~judged].any()
        assert not any(set(train.groups[fold]) & set(train.groups[~fold]) for fold in trains)
    np.testing.assert_array_equal([plan.judged for plan in checks], whole.trains)


def test_a_badly_tracked_joint_is_dropped_and_new_people_gain():
    train, test = swings(5, shaky=0.5), swings(20, seed=1, shaky=0.5)
    plain, choosing = make(JpHead), make(JpCsoHead, iterations=15, population=12)
    state = choosing.fit(Pool(), train)
    assert not state["keep"][-3:].any()
    assert accuracy(choosing, state, test) > max(accuracy(plain, plain.fit(Pool(), train), test) + 0.1, 0.95)


def test_a_mask_that_only_fits_its_own_clips_is_not_used():
    train = swings(5, shaky=0.5)
    train = replace(train, targets=np.random.default_rng(0).permutation(train.targets))
    state = make(JpCsoHead).fit(Pool(), train)
    assert not state["mask"].all()
    np.testing.assert_array_equal(state["weights"], make(JpHead).fit(Pool(), train)["weights"])
    np.testing.assert_array_equal(make(JpCsoHead, check=False).fit(Pool(), train)["keep"], state["mask"])


def test_the_papers_protocol_flatters_labels_that_mean_nothing():
    train, test = swings(3), swings(3, seed=1)
    train = replace(train, targets=np.random.default_rng(0).permutation(train.targets))
    assert make(JpCsoHead).optimistic_twin() is None
    honest = make(JpCsoHead, iterations=15, paper_protocol=True)
    twin = honest.optimistic_twin()
    flattered = accuracy(twin, twin.fit(Pool(), replace(train, held_out=test)), test)
    assert flattered > accuracy(honest, honest.fit(Pool(), train), test) + 0.2


def test_a_search_keeps_within_its_memory_by_using_fewer_clips():
    state = make(LieCsoHead, feature="coordinate", memory=1, iterations=1, check=False).fit(Pool(), swings(10))
    clips = len(state["scored/targets"])
    assert 0.9 < 4 * 72 * 3 * clips**2 / 2 / 2**20 <= 1
    assert len(np.unique(state["mask"].reshape(-1, 6).sum(axis=1))) > 2


class Kept(Checkpoints):
    def __init__(self):
        self.arrays = {}
        self.get, self.put = self.arrays.get, self.arrays.__setitem__


class Failing(Pool):
    """Counts rounds of tasks, and fails at one of them."""

    def __init__(self, at=None):
        self.at, self.rounds = at, 0

    def map(self, *arguments):
        self.rounds += 1
        if self.rounds == self.at:
            raise ConnectionError
        return super().map(*arguments)


def test_an_interrupted_fit_goes_on_from_its_checkpoint():
    method, train = make(JpCsoHead, iterations=15, check=False), swings(3)
    whole = method.fit(uninterrupted := Failing(), train)
    train = replace(train, checkpoints=Kept())
    with pytest.raises(ConnectionError):
        method.fit(Failing(at=uninterrupted.rounds - 10), train)
    np.testing.assert_equal(method.fit(resumed := Failing(), train), whole)
    # Left to do: 5 iterations of the improved swarm, at 6 rounds each, and a few rounds before and after.
    assert 30 < resumed.rounds < 40


def test_workers_give_the_same_state_as_one_process(client):
    method, train = make(LieCsoHead, iterations=2, check=False), swings(3)
    with connect(client=client) as pool:
        pooled = method.fit(pool, train)
    for name, array in method.fit(Pool(), train).items():
        np.testing.assert_allclose(pooled[name], array, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("kind", [JpCsoHead, LieCsoHead])
def test_a_model_of_a_few_joints_finds_those_that_move_and_needs_no_others(kind):
    head, test = make(kind, joints=3, iterations=10), swings(10, seed=1)
    state = head.fit(Pool(), swings(5, shaky=0.5))
    assert {2, 3} <= set(state["joints"]) <= {0, 1, 2, 3} and accuracy(head, state, test) > 0.9
    clips = [clip.load() for clip in test.clips]
    others = ~np.isin(np.arange(5), state["joints"])[:, None]
    without = [clip | {"joints": np.where(others, np.nan, clip["joints"])} for clip in clips]
    np.testing.assert_array_equal(head.score(state, without), head.score(state, clips))


def test_greedy_and_swarm_find_the_best_joints_of_a_known_loss():
    costs = np.random.default_rng(0).permutation(12)

    def loss(joints):
        return float(costs[list(joints)].sum())

    swarm = swarm_search(loss, 12, 4, iterations=30, population=20, improved=True, seed=0)
    assert list(joints_of(swarm.best, 4)) == sorted(greedy_order(loss, 12, 4)) == np.flatnonzero(costs < 4).tolist()


def test_chosen_joints_hang_from_their_nearest_chosen_ancestor():
    bones = [(0, 1), (1, 2), (2, 3), (0, 4), (4, 5)]
    assert bones_between([1, 3, 4, 5], bones).tolist() == [[0, 1], [0, 2], [2, 3]]


@pytest.mark.slow
def test_the_report_draws_accuracy_against_the_number_of_joints(skeletons, client, tmp_path):
    settings = {"lie.frames": 8, "cso": {"iterations": 1, "population": 5, "joints": 3}}
    result = hardist.run(skeletons, method="jp-cso", out=tmp_path, settings=settings, client=client, quiet=True)
    page = (tmp_path / "report.html").read_text()
    assert result.score > 0.8 and "Accuracy by number of joints" in page and "The model needs only these" in page
    with pytest.raises(hardist.InputError, match="the files have 15"):
        hardist.run(skeletons, method="jp-cso", out=tmp_path, settings={"cso.joints": 16}, client=client, quiet=True)


@pytest.mark.parametrize("methods", ["lie-cso", "jp,jp-cso"])
@pytest.mark.slow
def test_the_report_shows_the_search_and_labels_the_papers_protocol(methods, skeletons, client, tmp_path):
    settings = {"lie.frames": 8, "cso": {"iterations": 0, "population": 5, "paper_protocol": "," in methods}}
    hardist.run(skeletons, method=methods, out=tmp_path, settings=settings, client=client, quiet=True)
    page = (tmp_path / "report.html").read_text()
    assert all(title in page for title in ("Convergence", "The chosen joints", "Confusion before and after"))
    assert ("optimistic protocol)" in page) == ("," in methods)
    assert sorted(path.stem for path in (tmp_path / "models").iterdir()) == methods.split(",")
