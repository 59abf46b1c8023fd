"""The parts of dbn-hmm against known answers, hmmlearn and brute force."""

from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from scipy.special import logsumexp

from hardist.core.pool import Pool
from hardist.core.segments import Segments
from hardist.core.settings import Settings
from hardist.learning.hmm import Chains, align, even_path, log_likelihoods
from hardist.learning.hmm_search import best_timeline, near_cuts
from hardist.methods.base import Training
from hardist.methods.dbn_hmm import dbn
from hardist.methods.dbn_hmm.hybrid import Hybrid, fit_hybrid
from hardist.methods.dbn_hmm.limb_angles import angle_changes, limb_features, spherical_angles
from hardist.methods.dbn_hmm.method import DbnHmmHead
from hardist.vision import body
from tests.support import window

BONES = (0, 1), (0, 2), (1, 3)


def spans(segments):
    return [list(segment[:3]) for segment in segments]


def random_chains(states, random):
    leaving = random.uniform(0.1, 0.9, sum(states))
    return Chains(np.cumsum([0, *states]), np.log1p(-leaving), np.log(leaving))


def every_path(emissions, chains, label):
    """(log-probability, states) of each way through one class."""
    first, end = chains.first[label : label + 2]
    for moves in combinations(range(1, len(emissions)), end - first - 1):
        path = first + np.searchsorted(moves, np.arange(len(emissions)), "right")
        steps = np.where(np.diff(path, append=end), chains.leave[path], chains.stay[path])
        yield emissions[np.arange(len(path)), path].sum(dtype=float) + steps.sum(), path.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_forward_and_viterbi_match_brute_force(seed):
    random = np.random.default_rng(seed)
    chains, emissions = random_chains([1, 3, 4, 9], random), random.normal(0, 2, (8, 17)).astype(np.float32)
    found = log_likelihoods(emissions, chains)
    for label in range(3):
        paths = list(every_path(emissions, chains, label))
        assert found[label] == pytest.approx(logsumexp([score for score, _ in paths]))
        assert align(emissions, chains, label).tolist() == max(paths)[1]
    assert found[3] == -np.inf
    assert align(emissions, chains, 3).tolist() == even_path(8, 8, 17).tolist()


def test_forward_and_viterbi_match_hmmlearn_where_probabilities_underflow():
    random, states, symbols = np.random.default_rng(0), 6, 5
    chains, table = random_chains([states], random), random.dirichlet(np.ones(symbols), states)
    seen = random.integers(symbols, size=3000)
    # One more state, which alone gives one more symbol, makes hmmlearn's paths end by leaving the last state too.
    oracle = CategoricalHMM(states + 1, n_features=symbols + 1)
    oracle.startprob_ = np.eye(states + 1)[0]
    oracle.transmat_ = np.diag([*np.exp(chains.stay), 1]) + np.diag(np.exp(chains.leave), 1)
    oracle.emissionprob_ = np.block([[table, np.zeros((states, 1))], [np.zeros(symbols), 1]])
    closed, emissions = np.append(seen, symbols)[:, None], np.log(table.T[seen])
    assert log_likelihoods(emissions, chains)[0] == pytest.approx(oracle.score(closed), rel=1e-6)
    assert align(emissions, chains, 0).tolist() == oracle.decode(closed)[1][:-1].tolist()


@pytest.mark.parametrize("seed", range(8))
def test_the_timeline_is_the_best_of_all_that_are_allowed(seed):
    random, frames, penalty = np.random.default_rng(seed), 8, seed / 4
    chains, emissions = random_chains([2, 1, 3], random), random.normal(0, 3, (frames, 6)).astype(np.float32)
    allowed = random.random(frames) < 0.5 if seed % 2 else None

    def best(start, end):
        scores = [(score, c) for c in range(3) for score, _ in every_path(emissions[start:end], chains, c)]
        return max(scores)

    candidates = []
    for cut in product(*([False, True][: 1 + (allowed is None or allowed[t])] for t in range(1, frames))):
        ends = [*(1 + np.flatnonzero(cut)), frames]
        segments = [(start, end, *best(start, end)) for start, end in zip([0, *ends], ends, strict=False)]
        candidates.append((sum(s[2] - penalty for s in segments), [[a, b, label] for a, b, _, label in segments]))
    assert spans(best_timeline(emissions, chains, penalty=penalty, allowed=allowed)) == max(candidates)[1]


def test_dynamic_programming_moves_a_cut_only_within_its_neighbourhood():
    emissions = np.eye(2)[[0] * 10 + [1] * 10]
    for proposed, moved in (12, 10), (16, 13):
        allowed = near_cuts(Segments.runs(np.arange(20) // proposed), 3)
        found = best_timeline(emissions, Chains.free(2), penalty=1, allowed=allowed)
        assert spans(found) == [[0, moved, 0], [moved, 20, 1]]


def test_a_recording_shorter_than_every_action_gets_the_likeliest():
    chains = random_chains([3, 3], np.random.default_rng(0))
    assert spans(best_timeline(np.eye(6)[[3, 5]], chains, penalty=1)) == [[0, 2, 1]]


def test_back_propagation_matches_finite_differences():
    random = np.random.default_rng(0)
    network = [
        dbn.Layer(*(a.astype(float) for a in n)) for n in dbn.random_network([3, 4, 5, 3], order=2, random=random)
    ]
    rows, targets = random.normal(size=(14, 3)), np.array([0, 2, dbn.UNLABELLED, 1, 1, 0])

    def loss():
        hidden = np.tanh(network[1].drive(np.tanh(network[0].drive(rows, 2)), 2))
        drive = network[2].drive(hidden, 2)
        return ((logsumexp(drive, axis=1) - drive[np.arange(6), targets]) * (targets >= 0)).mean()

    gradients = dbn.cross_entropy_gradients(network, rows, targets, lag=2)
    for array, gradient in zip([array for layer in network for array in layer], gradients, strict=True):
        before, nudge = loss(), random.normal(0, 1e-7, array.shape)
        array += nudge
        assert loss() - before == pytest.approx((gradient * nudge).sum(), rel=1e-4)


def test_contrastive_divergence_learns_what_the_past_cannot_foretell():
    random = np.random.default_rng(0)
    causes = random.choice([-1, 1], (2000, 2))
    rows = (np.repeat(causes, 6, axis=1) + random.normal(0, 0.1, (2000, 12))).astype(np.float32)
    network = dbn.random_network([12, 8, 8, 2], order=1, random=random)
    for errors in dbn.pretrain(network, rows, lag=1, steps=1200, random=random):
        assert errors[-50:].mean() < 0.7 * errors[:10].mean()
    # Frames are independent, so this much can only come from hidden units that encode the causes.
    hidden = np.sign(network[0].drive(rows, 1))
    assert (np.abs(hidden.T @ causes[1:]).max(axis=0) > 0.95 * len(hidden)).all()


def test_realignment_finds_states_of_unequal_length_and_the_order_tells_classes_apart():
    random = np.random.default_rng(0)

    def sequence(label):
        poses = np.repeat([0, 1] if label else [1, 0], [24, 8])
        return (np.eye(2)[poses] + random.normal(0, 0.1, (32, 2))).astype(np.float32)

    labels = np.arange(20) % 2
    options = {"hidden": [16], "order": 2, "lag": 1, "pretraining_steps": 20, "steps": 600, "dropout": 0}
    timelines = [Segments.of([0], [32], label) for label in labels]
    trained = fit_hybrid(
        list(map(sequence, labels)), timelines, [2, 2], realignments=3, sharp_ends=False, random=random, **options
    )
    model = Hybrid.from_arrays(trained.to_arrays())
    assert np.exp(-model.chains.leave) == pytest.approx([22, 7.5, 22, 7.5], abs=1.5)  # Smoothed from 24 and 8.
    assert [log_likelihoods(model.emissions(sequence(label)), model.chains).argmax() for label in (0, 1)] == [0, 1]


def test_angles_and_their_change_across_the_wrap():
    vectors = np.array([[0, 2, 0], [3, 0, 0], [0, -1, 1]], float)
    assert spherical_angles(vectors) == pytest.approx(np.pi * np.array([[0, 0], [0.5, 0], [0.75, 0.5]]))
    phi = np.arange(2.9, 3.5, 0.1)
    angles = spherical_angles(np.column_stack([np.cos(phi), 0 * phi, np.sin(phi)]))
    assert np.ptp(angles[:, 1]) > 6
    assert angle_changes(angles) == pytest.approx(np.tile([0, 0.1], (len(phi), 1)))


@pytest.mark.parametrize("on_sphere", [True, False])
def test_features_ignore_place_size_and_if_asked_heading(on_sphere):
    random = np.random.default_rng(0)
    joints = random.normal(size=(1, 2, 4, 3)) + random.normal(0, 0.02, (30, 2, 4, 3)).cumsum(axis=0)
    moved = 1000 * body.turn(joints, np.array(1.0)) + [5, -7, 300]
    same, turned = (
        [limb_features(j, bones=BONES, hips=h, on_sphere=on_sphere) for j in (joints, moved)] for h in [(1, 2), None]
    )
    assert same[0] == pytest.approx(same[1], abs=1e-4)
    assert np.abs(turned[0] - turned[1]).max() > 0.5


@pytest.mark.parametrize(("people", "dimensions", "angles"), [(1, 2, "sphere"), (2, 3, "plain")])
def test_awkward_clips_train_and_score_and_rows_depend_only_on_their_reach(people, dimensions, angles):
    random = np.random.default_rng(0)
    own = {"epochs": 1, "units": 8, "variations": 2, "angles": angles, "turn_hips": True, "order": 3, "layers": 1}
    method = DbnHmmHead(Settings(0, {"skeleton": {"layout": "openni15"}, "dbn": own | {"lag": 3}}))

    def clip(frames, size=1):
        joints = size * random.normal(size=(frames, people, 15, dimensions)).astype(np.float32)
        return {"joints": joints, "time": np.arange(frames), "frames": np.array(frames)}

    clips = [clip(1), clip(2), clip(9, size=0), clip(90)]
    train = Training([SimpleNamespace(load=c.copy) for c in clips], np.eye(3, dtype=bool)[[0, 1, 1, 2]], np.arange(4))
    state = method.fit(Pool(), train)
    described = [method.describe(state, c) for c in clips]
    assert np.isfinite(method.score(state, [*described, window(described[0], 0, 0)])).all()
    reach, _ = method.reach()
    inside = method.describe(state, window(clips[-1], 40 - reach, 50 + reach))["emissions"][reach:-reach]
    assert inside == pytest.approx(described[-1]["emissions"][40:50], abs=1e-4)


def test_a_large_training_set_is_sampled_with_room_for_every_class():
    loaded, labels = [], np.array([0] * 500 + [1] * 3)
    joints = np.random.default_rng(0).normal(size=(50, 1, 15, 3)).astype(np.float32)

    def handle(label):
        return SimpleNamespace(load=lambda: loaded.append(label) or {"joints": joints, "time": np.arange(50)})

    method = DbnHmmHead(
        Settings(0, {"skeleton": {"layout": "openni15"}, "dbn": {"epochs": 1, "units": 4, "frames": 1000}})
    )
    method.fit(Pool(), Training(list(map(handle, labels)), np.eye(2, dtype=bool)[labels], labels))
    assert np.bincount(loaded).tolist() == [17, 3]
