"""Normalisation, the Fourier pyramid and the `pose` method."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power
from scipy.spatial.transform import Rotation

from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.datasets.figure import ACTIONS, Person, perform
from hardist.methods.base import Training
from hardist.methods.pose.method import PoseHead
from hardist.methods.pose.views import moment_power
from hardist.readers.poses.layouts import load_layout
from hardist.vision import body
from hardist.vision.pyramid import fourier_pyramid, resample
from tests.support import window

LAYOUT = load_layout("openni15")


def acting(action, seed):
    random = np.random.default_rng(seed)
    joints = perform(Person.random(random), [(action, 0, 36)], 36, 30, random)
    return joints + random.normal(0, 0.005, joints.shape)


def lengths_of(joints):
    return body.reference_lengths(body.proportions(joints, bones=LAYOUT.bones)[None])


def features(*people):
    joints = np.stack(people, axis=1).astype(np.float32)
    seen = np.ones(joints.shape[:2], dtype=bool)
    return {"joints": joints, "seen": seen, "time": np.arange(len(joints)), "frames": np.array(len(joints))}


def fitted(clip, classes, people=4, **settings):
    """The method and its state, trained on `clip(label, person)` for the first few people."""
    method = PoseHead(Settings().updated({"skeleton.layout": "openni15", "svm.c": 100, "pose": settings}))
    person, label = np.divmod(np.arange(people * classes), classes)
    handles = [SimpleNamespace(load=clip(*pair).copy) for pair in zip(label, person, strict=True)]
    return method, method.fit(Pool(), Training(handles, np.eye(classes, dtype=bool)[label], person))


def assert_recognises_new_people(clip, classes):
    method, state = fitted(clip, classes)
    for person in (10, 11, 12):
        scores = method.score(state, [clip(label, person) for label in range(classes)])
        assert scores.argmax(axis=1).tolist() == list(range(classes))
    return state


def test_normalised_poses_are_free_of_place_size_and_heading():
    joints = acting("kick", 0)
    lengths = lengths_of(joints)
    plain = body.normalise(joints, lengths, bones=LAYOUT.bones, hips=LAYOUT.hips)
    moved = 1000 * (joints @ Rotation.from_euler("y", 2).as_matrix() + [3, 1, -2])
    np.testing.assert_allclose(body.normalise(moved, lengths, bones=LAYOUT.bones, hips=LAYOUT.hips), plain, atol=1e-5)
    assert np.allclose(np.linalg.norm(body.bone_vectors(plain, bones=LAYOUT.bones), axis=-1), lengths, atol=1e-5)
    hips = plain[:, LAYOUT.hips[1]] - plain[:, LAYOUT.hips[0]]
    assert (hips[:, 0] > 0).all()
    assert np.allclose(hips[:, 2], 0, atol=1e-6)
    assert not plain[:, LAYOUT.root].any()


def test_2d_poses_keep_their_shape():
    joints = acting("punch", 0)[..., :2]
    scale = body.BODY_SIZE / body.body_size(joints, bones=LAYOUT.bones)[:, None, None]
    found = body.normalise(joints, lengths_of(joints), bones=LAYOUT.bones, hips=LAYOUT.hips)
    np.testing.assert_allclose(found, scale * (joints - joints[:, [LAYOUT.root]]), atol=1e-5)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_joint_that_was_never_found_hangs_down(dimensions):
    joints = acting("wave", 0)[..., :dimensions]
    lengths = lengths_of(joints)
    joints[:, 14] = joints[:, 13]
    poses = body.normalise(joints, lengths, bones=LAYOUT.bones)
    assert np.allclose(poses[:, 14] - poses[:, 13], [0, -lengths[-1], 0][:dimensions], atol=1e-6)


@pytest.mark.parametrize(("frames", "steps"), [(1, 4), (7, 20), (20, 7)])
def test_resampling_is_linear_interpolation(frames, steps):
    curve = np.random.default_rng(0).normal(size=(frames, 2))
    expected = [np.interp(np.linspace(0, frames - 1, steps), np.arange(frames), axis) for axis in curve.T]
    np.testing.assert_allclose(resample(curve, steps).T, expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(35, 4), (3, 74, 2000), (2, 3, 16, 5)])
def test_the_pyramid_matches_numpy_s_transform(shape):
    curves, frames = np.random.default_rng(0).normal(size=shape), shape[-2]
    segments = [curves[..., k * frames // n : (k + 1) * frames // n, :] for n in (1, 2, 4) for k in range(n)]
    spectra = np.stack([np.abs(np.fft.rfft(s, frames, axis=-2))[..., : frames // 4, :] / frames for s in segments], -3)
    spectra[..., 1:, :] *= 2
    np.testing.assert_allclose(fourier_pyramid(curves), spectra.reshape(*shape[:-2], -1, shape[-1]), atol=1e-5)


def test_moment_powers_keep_the_inner_products_of_scipy_s_matrices():
    rows = np.random.default_rng(0).normal(size=(2, 20, 6))
    a, b = (fractional_matrix_power(x.T @ x, 1 / 3) for x in rows)
    u, v = moment_power(rows, power=1 / 3)
    assert u @ v == pytest.approx((a * b).sum() / np.linalg.norm(a) / np.linalg.norm(b), abs=1e-4)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_pose_recognises_new_people_in_any_units(dimensions):
    def clip(label, person):
        return features(10.0 ** (person % 4) * acting(list(ACTIONS)[label], (label, person))[..., :dimensions])

    assert_recognises_new_people(clip, len(ACTIONS))


def test_pose_tells_left_from_right_when_the_classes_do():
    def clip(label, person):
        joints = acting("wave", (label, person))
        return features(body.mirrored(joints, mirror=LAYOUT.mirror) if label else joints)

    assert not assert_recognises_new_people(clip, 2)["kernel/mirror"]


def test_pose_sees_how_two_people_move_with_respect_to_each_other():
    def clip(label, person):
        gap = [np.linspace(3, 1, 36), np.linspace(1, 3, 36), np.full(36, 2)][label]
        return features(acting("jog", person), acting("jog", person + 50) + gap[:, None, None] * [0, 0, 1])

    assert_recognises_new_people(clip, 3)


def test_pose_scores_mirror_images_alike_and_any_window():
    method, state = fitted(lambda label, person: features(acting(["wave", "kick"][label], person)), 2, mirror=True)
    joints = acting("wave", 9)
    clip, image = features(joints), features(body.mirrored(joints, mirror=LAYOUT.mirror))
    np.testing.assert_allclose(*method.score(state, [clip, image]), atol=0.02)
    unseen = clip | {"seen": ~clip["seen"]}
    awkward = [window(clip, 20, 21), window(clip, 20, 22), unseen, window(clip, 5, 5), features(0 * joints)]
    scores = method.score(state, awkward)
    assert np.isfinite(scores).all()
    assert scores[:3].argmax(axis=1).tolist() == [0, 0, 0]
