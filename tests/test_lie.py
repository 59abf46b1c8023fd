from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import expm, logm
from scipy.spatial.transform import Rotation
from sklearn.svm import SVC

from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.errors import InputError
from hardist.methods.base import Training
from hardist.methods.cso.method import JpCsoHead, LieCsoHead
from hardist.methods.lie.algebra import bone_pairs, exponential, lie_curve, logarithm
from hardist.methods.lie.dtw import nominal_curve, warp, warp_paths
from hardist.methods.lie.method import JpHead, LieHead
from hardist.methods.lie.warped_svm import decision_values, fit_class
from hardist.readers.poses.layouts import Layout
from hardist.vision.pyramid import fourier_pyramid
from tests.support import window

X = np.array([1.0, 0, 0])
BONES = np.array([(0, 1), (1, 2), (1, 3), (0, 4)])
LAYOUT = Layout(name="twig", joints=tuple("abcde"), bones=BONES.tolist(), root=0, hips=None, mirror=range(5))


def as_matrix(rotation, shift):
    return np.block([[rotation.as_matrix(), np.reshape(shift, (3, 1))], [np.eye(4)[3]]])


def hat(twist):
    (x, y, z), (u, v, w) = twist
    return np.array([[0, -z, y, u], [z, 0, -x, v], [-y, x, 0, w], [0, 0, 0, 0]])


def vee(matrix):
    return np.real(matrix[[2, 0, 1, 0, 1, 2], [1, 2, 0, 3, 3, 3]])


@pytest.mark.parametrize("angle", [0, 1e-12, 1e-6, 0.9e-4, 1.1e-4, 0.5, 2, 3.1, np.pi - 1e-7, np.pi])
@pytest.mark.parametrize("sign", [1, -1])
def test_logarithm_is_right_at_every_angle(angle, sign):
    rotation, shift = Rotation.from_rotvec(angle * np.array([2, -3, 6]) / 7), (0.3, -1.2, 0.7)
    twist = logarithm((tuple(sign * rotation.as_quat(scalar_first=True)), shift))
    np.testing.assert_allclose(expm(hat(twist)), as_matrix(rotation, shift), atol=1e-10)
    if angle < np.pi:
        np.testing.assert_allclose(twist[0], rotation.as_rotvec(), rtol=1e-9)
    if angle <= 3.1:
        np.testing.assert_allclose(np.ravel(twist), vee(logm(as_matrix(rotation, shift))), atol=1e-9)
    turn, moved = exponential(twist, 0.4)
    np.testing.assert_allclose(
        as_matrix(Rotation.from_quat(turn, scalar_first=True), moved), expm(0.4 * hat(twist)), atol=1e-10
    )


def test_curve_follows_geodesics_between_bone_pairs():
    def relative(pose, m, n):
        (a, b), (c, d) = pose[BONES[m]], pose[BONES[n]]
        onto_x = Rotation.align_vectors(X, b - a)[0]
        return as_matrix(Rotation.align_vectors(onto_x.apply(d - c), X)[0], onto_x.apply(c - a))

    joints = np.random.default_rng(0).normal(size=(2, 5, 3))
    curve = lie_curve(joints, BONES, frames=4).reshape(4, -1, 6)
    for column, pair in enumerate(bone_pairs(len(BONES))):
        first, last = (relative(pose, *pair) for pose in joints)
        step = logm(np.linalg.solve(first, last))
        expected = [vee(logm(first @ expm(share * step))) for share in np.linspace(0, 1, 4)]
        np.testing.assert_allclose(curve[:, column], expected, atol=1e-5)


def test_antiparallel_bones_do_not_turn_rounding_into_motion():
    random = np.random.default_rng(0)
    line = random.normal(size=(30, 1, 3))
    joints = line * [[0], [1], [-1]] + 1e-6 * random.normal(size=(30, 3, 3))
    curve = lie_curve(joints, np.array([(0, 1), (0, 2)]), frames=50)
    np.testing.assert_allclose(curve, np.tile([0, np.pi, 0, 0, 0, 0], (50, 2)), atol=1e-4)


def test_flat_single_and_collapsed_poses_give_finite_curves():
    flat = np.random.default_rng(0).normal(size=(1, 5, 2))
    np.testing.assert_array_equal(
        lie_curve(flat, BONES, frames=4), lie_curve(np.pad(flat, [(0, 0), (0, 0), (0, 1)]), BONES, frames=4)
    )
    assert not lie_curve(np.zeros((3, 5, 3)), BONES, frames=4).any()


def plain_dtw(curve, nominal):
    cost = ((curve[:, None] - nominal) ** 2).sum(axis=2)
    best = {(-1, -1): (0, [])}
    for i, j in np.ndindex(cost.shape):
        total, path = min(best[step] for step in [(i - 1, j - 1), (i - 1, j), (i, j - 1)] if step in best)
        best[i, j] = total + cost[i, j], [*path, (i, j)]
    return [min((cost[i, j], i) for i, k in best[max(best)][1] if k == j)[1] for j in range(len(nominal))]


@pytest.mark.parametrize(("frames", "nominal_frames"), [(12, 12), (5, 14), (14, 5), (1, 4), (4, 1)])
def test_alignment_is_that_of_plain_dtw(frames, nominal_frames):
    random = np.random.default_rng(frames)
    curves, nominal = random.normal(size=(10, frames, 3)), random.normal(size=(nominal_frames, 3))
    assert warp_paths(curves, nominal).tolist() == [plain_dtw(curve, nominal) for curve in curves]


def test_nominal_curve_keeps_a_peak_that_a_plain_mean_smears():
    curves = np.exp(-((np.arange(40) - np.arange(10, 30, 2)[:, None]) ** 2) / 8)[..., None]
    nominal = nominal_curve(curves)
    assert curves.mean(axis=0).max() < 0.3
    np.testing.assert_allclose(warp(curves, nominal), np.broadcast_to(nominal, curves.shape), atol=1e-3)
    assert nominal.max() == pytest.approx(1)


def two_classes(count, columns):
    random = np.random.default_rng(0)
    positive = np.arange(count) % 4 == 0
    curves = random.normal(size=(count, 8, columns)) + 3 + positive[:, None, None] * random.normal(size=(8, columns))
    return curves.astype(np.float32), positive, nominal_curve(curves[positive].astype(np.float32))


def test_machine_is_scikit_learns_on_the_masked_pyramids():
    curves, positive, nominal = two_classes(100, 200)
    keep = np.arange(200) % 3 > 0
    svm = fit_class(curves[:30], nominal, positive[:30], keep, c=1, working_set=30)
    vectors = fourier_pyramid(warp(curves, nominal))[..., keep].reshape(100, -1).astype(float)
    vectors /= np.sqrt(vectors[:30].var(axis=0).sum())
    expected = SVC(kernel="linear", class_weight="balanced").fit(vectors[:30], positive[:30]).decision_function(vectors)
    np.testing.assert_allclose(decision_values(curves, nominal, *svm), expected, atol=3e-3)


def test_a_working_set_finds_the_machine_of_all_clips():
    curves, positive, nominal = two_classes(600, 3)
    whole, mined, sampled = (
        decision_values(curves, nominal, *fit_class(curves[:n], nominal, positive[:n], np.ones(3, bool), **options))
        for n, options in [(600, {"c": 100, "working_set": size}) for size in (600, 120)]
        + [(120, {"c": 100, "working_set": 120})]
    )
    assert np.abs(mined - whole).mean() < np.abs(sampled - whole).mean() / 5


def clip(joints):
    frames = len(joints)
    arrays = {"joints": joints[:, None].astype(np.float32), "seen": np.ones((frames, 1), bool)}
    return arrays | {"time": np.arange(frames), "frames": np.array(frames)}


def swings(people, *, seed=0, dimensions=3, shaky=0.0):
    """Each person swings joint 2, joint 3 or both, at their own pace. Joint 4 is tracked with an error of `shaky`."""
    random = np.random.default_rng(seed)
    rest = np.array([(0, 0, 0), (0, 1, 0), (-1, 1, 0.2), (1, 1.2, 0), (0.2, -1, 0)])
    clips, labels = [], np.tile(np.arange(3), 2 * people)
    for label in labels:
        time = np.linspace(0, 1, random.integers(10, 25)) ** random.uniform(0.6, 1.6)
        joints = rest + random.normal(0, 0.02, (len(time), 5, 3))
        joints[:, [[2], [3], [2, 3]][label], 1] += 0.25 * np.sin(np.pi * time)[:, None]
        joints[:, 4] += shaky * np.cumsum(random.normal(size=(len(time), 3)), axis=0)
        clips.append(clip(random.uniform(1, 900) * (joints + random.normal(size=3))[..., :dimensions]))
    handles = [SimpleNamespace(load=arrays.copy) for arrays in clips]
    return Training(handles, np.eye(3, dtype=bool)[labels], np.arange(len(labels)) // 6)


def make(kind, dimensions=3, **cso):
    skeleton = {"layout": LAYOUT, "dimensions": dimensions}
    sections = {"skeleton": skeleton, "lie": {"frames": 12}, "cso": {"iterations": 4, "population": 8} | cso}
    return kind(Settings(sections=sections))


def accuracy(method, state, test):
    scores = method.score(state, [handle.load() for handle in test.clips])
    return np.mean(scores.argmax(axis=1) == test.targets.argmax(axis=1))


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("kind", [JpHead, LieHead, JpCsoHead, LieCsoHead])
def test_methods_recognise_new_people(kind, dimensions):
    method = make(kind, dimensions)
    state = method.fit(Pool(), swings(4, dimensions=dimensions))
    assert accuracy(method, state, swings(5, seed=1, dimensions=dimensions)) == 1


@pytest.mark.parametrize("kind", [JpHead, LieHead, JpCsoHead, LieCsoHead])
@pytest.mark.parametrize("still", [False, True])
def test_one_clip_a_class_and_clips_with_no_motion_or_no_frames(kind, still):
    train, frozen = swings(1).subset(np.arange(2)), clip(np.zeros((1, 5, 3)))
    handles = [SimpleNamespace(load=frozen.copy)] * 2 if still else train.clips
    method = make(kind)
    state = method.fit(Pool(), replace(train, clips=handles, targets=train.targets[:, :2]))
    scores = method.score(state, [*(handle.load() for handle in handles), frozen, window(frozen, 1, 1)])
    assert scores.shape == (4, 2)
    assert np.isfinite(scores).all()
    assert still or scores[:2].argmax(axis=1).tolist() == [0, 1]


def test_limits_follow_the_layout():
    assert make(JpCsoHead).most_clips * 15 == pytest.approx(make(LieCsoHead).most_clips * 72, rel=1e-4)
    assert make(LieHead).most_clips > 1_000_000
    stick = Layout(name="stick", joints=("a", "b"), bones=[(0, 1)], root=0, hips=None, mirror=(0, 1))
    with pytest.raises(InputError, match="one bone"):
        LieHead(Settings(sections={"skeleton": {"layout": stick}})).columns()


def test_curves_that_would_not_fit_in_memory_are_projected_and_still_learnt(monkeypatch):
    monkeypatch.setattr("hardist.methods.lie.method._CURVE_BYTES", 40_000)
    monkeypatch.setattr("hardist.methods.lie.method._PROJECTED_BYTES", 30_000)
    head, train, test = make(LieHead), swings(5), swings(10, seed=1)
    state = head.fit(Pool(), train)
    assert state["nominals"].shape == (3, 12, 20) and accuracy(head, state, test) > 0.9
