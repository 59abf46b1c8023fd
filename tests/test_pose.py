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
from hardist.methods.pose.views import TwoSided, moment_power
from hardist.readers.poses.layouts import boneless_layout, load_layout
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


def fitted(clip, classes, people=4, layout="openni15", **settings):
    """The method and its state, trained on `clip(label, person)` for the first few people."""
    skeleton = {"layout": layout, "people": clip(0, 0)["seen"].shape[1]}
    method = PoseHead(Settings().updated({"skeleton": skeleton, "svm.c": 100, "pose": settings}))
    person, label = np.divmod(np.arange(people * classes), classes)
    handles = [SimpleNamespace(load=clip(*pair).copy) for pair in zip(label, person, strict=True)]
    return method, method.fit(Pool(), Training(handles, np.eye(classes, dtype=bool)[label], person))


def assert_recognises_new_people(clip, classes, **settings):
    method, state = fitted(clip, classes, **settings)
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


@pytest.mark.parametrize("shape", [(20, 6), (4, 6)])
def test_moment_powers_match_scipy(shape):
    rows = np.random.default_rng(0).normal(size=shape)
    expected = fractional_matrix_power(rows.T @ rows / len(rows), 0.4).real
    np.testing.assert_allclose(moment_power(rows, power=0.4, noise=1e-9), expected, atol=1e-4)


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


def test_one_vector_gives_the_kernel_of_its_mirror_image_and_of_its_people_swapped():
    def clip(label, person):
        return features(
            acting(["wave", "kick"][label], person), acting("punch", person + 50) + np.array([0.5, 0, 1 + label])
        )

    method, state = fitted(clip, 2)
    joints, other = clip(0, 9)["joints"], method.encode(state, clip(1, 8)).astype(float)
    mirrored = body.mirrored(joints, mirror=LAYOUT.mirror)
    images = [method.encode(state, features(*one.swapaxes(0, 1))) for one in (joints, mirrored)]
    images += [method.encode(state, features(*one.swapaxes(0, 1)[::-1])) for one in (joints, mirrored)]
    start = 0
    for name, view in method.views.items():
        columns, start = slice(start, start + view.size), start + view.size
        sides = 2 if isinstance(view, TwoSided) else 1
        gaps = [(other - image)[columns].reshape(sides, -1) for image in images[: 4 if name == "pair" else 2]]
        plain = np.exp(-np.square(gaps).sum(axis=-1)).mean()
        quick = view.kernel(other[None, columns], images[0][None, columns], width=1, mirror=True)
        assert quick[0, 0] == pytest.approx(plain, abs=1e-3)


def test_pose_tells_who_does_what_to_whom_in_either_order_and_beside_people_alone():
    def clip(label, person):
        """One punches towards the other, or away from them, or with nobody there."""
        turn = Rotation.from_euler("y", person).as_matrix()
        puncher, jogger = acting("punch", person), acting("jog", person + 50) + np.array([0, 0, [1, -1, 0][label]])
        if label == 2:
            return features(puncher @ turn, puncher @ turn) | {"seen": np.tile([True, False], (36, 1))}
        return features(*[puncher @ turn, jogger @ turn][:: 1 if person % 2 else -1])

    assert_recognises_new_people(clip, 3)


def test_pose_keeps_quick_movements_in_long_clips():
    def clip(label, person):
        """A hand trembles in or out of step with the other. Thinned to 96 frames, these clips show no tremor."""
        joints = resample(acting("jog", person)[:2], 761)
        tremor = 0.03 * np.sin(2 * np.pi * np.arange(761) / 8)
        joints[:, 5, 1] += tremor * (label > 0)
        joints[:, 8, 1] += tremor * [0, 1, -1][label]
        return features(joints)

    assert_recognises_new_people(clip, 3)


def test_pose_is_free_of_the_camera_s_tilt():
    method, state = fitted(lambda label, person: features(acting(["wave", "kick"][label], person)), 2)
    joints = acting("wave", 9)
    tilted = joints @ Rotation.from_euler("yx", [70, 15], degrees=True).as_matrix().T
    lying = joints @ Rotation.from_euler("x", 90, degrees=True).as_matrix()
    level, *others = (method.encode(state, features(one)) for one in (joints, tilted, lying))
    assert 5 * np.linalg.norm(others[0] - level) < np.linalg.norm(others[1] - level)


def test_pose_needs_no_bones():
    def clip(label, person):
        return features(acting(["wave", "kick", "jump"][label], (label, person))[:, [0, 5, 8, 11, 14], :2])

    layout = boneless_layout(["snout", "leftpaw", "rightpaw", "legL1", "legR1"])
    assert layout.mirror == (0, 2, 1, 4, 3)
    assert_recognises_new_people(clip, 3, layout=layout)
