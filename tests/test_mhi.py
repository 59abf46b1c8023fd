from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from mahotas.features import zernike_moments as mahotas_moments
from scipy.spatial.distance import cdist

from hardist.core.clips import WHOLE
from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.errors import InputError
from hardist.methods.base import Training
from hardist.methods.mhi.method import MhiHead, MhiInput
from hardist.methods.mhi.moments import hu_moments, regular_moments
from hardist.methods.mhi.motion_detection import MotionDetector
from hardist.methods.mhi.motion_history import FILL, SIZE, normalised, updated
from hardist.methods.mhi.neighbours import class_distances
from hardist.methods.mhi.zernike import disc, reconstruction_errors, zernike_magnitudes, zernike_moments
from tests.support import window


def mhi(**settings):
    return MhiHead(Settings().updated({"mhi": settings}))


def extract(video):
    extractor = MhiInput(Settings()).extractor()
    for frame in video:
        extractor.push(SimpleNamespace(grey=frame))
    return extractor.finish()


def training(videos, labels):
    clips = [SimpleNamespace(load=extract(video).copy) for video in videos]
    return Training(clips, np.eye(max(labels) + 1, dtype=bool)[labels], np.arange(len(labels)))


def detect(video, **settings):
    detector = MotionDetector(20, **settings)
    return np.array([mask for frame in video for mask in detector.push(frame)] + detector.finish()) > 0


def moving_box(height=20, width=8, frames=30):
    video = np.zeros((frames, 48, 96), np.uint8)
    for t in range(frames):
        video[t, 10 : 10 + height, 2 * t % 80 : 2 * t % 80 + width] = 255
    return video


def filmed(masks, flicker=0):
    random = np.random.default_rng(0)
    scene = np.where(masks, 170, random.integers(40, 100, masks.shape[1:])) + random.normal(0, 4, masks.shape)
    return (scene + random.uniform(-flicker, flicker, (len(masks), 1, 1))).clip(0, 255).astype(np.uint8)


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def figure(centre=(150, 150), scale=1.0, degrees=0):
    history = np.zeros((300, 300), np.uint8)
    history[120:180, 135:150], history[160:180, 150:185], history[125:140, 150:165] = 12, 7, 3
    transform = cv2.getRotationMatrix2D((150, 150), degrees, scale)
    transform[:, 2] += np.subtract(centre, 150)
    return cv2.warpAffine(history, transform, (300, 300))


def test_zernike_moments_agree_with_mahotas():
    images = np.random.default_rng(0).integers(0, 256, (3, SIZE, SIZE), np.uint8)
    images[0] = normalised(figure(), 12)
    ours = np.abs(zernike_moments(images, 12))
    theirs = [mahotas_moments(image, SIZE / 2, 12, cm=[(SIZE - 1) / 2] * 2) for image in images]
    np.testing.assert_allclose(ours / ours[:, :1] / np.pi, theirs, atol=1e-5)


@pytest.mark.parametrize(("moments", "count"), [("zernike", 47), ("regular", 47), ("hu", 7)])
@pytest.mark.parametrize("images", [0, 3])
def test_the_papers_numbers_of_features_at_order_12(moments, count, images):
    assert mhi(moments=moments).moments(np.ones((images, SIZE, SIZE), np.uint8), 12).shape == (images, count)


@pytest.mark.parametrize("change", [{"centre": (90, 201)}, {"scale": 0.7}, {"scale": 2}, {"degrees": 37}])
def test_magnitudes_do_not_change_with_shift_scale_or_rotation(change):
    other = figure()
    other[160:] = 0
    plain, changed, different = zernike_magnitudes(
        np.stack([normalised(h, 12) for h in (figure(), figure(**change), other)]), 12
    )
    assert np.linalg.norm(changed - plain) < 0.06 * np.linalg.norm(plain) < 0.2 * np.linalg.norm(different - plain)


def test_a_normalised_image_is_centred_and_has_the_set_mass_unless_it_would_leave_the_disc():
    moments = cv2.moments(normalised(figure((80, 200)), 12))
    assert np.divide([moments["m10"], moments["m01"]], moments["m00"]) == pytest.approx((SIZE - 1) / 2, abs=0.3)
    square, pole = np.zeros((2, 200, 200), np.uint8)
    square[50:90, 50:90], pole[10:190, 50:56] = 12, 12
    assert normalised(square, 12).sum() / 255 == pytest.approx(FILL * np.pi * SIZE**2 / 4, rel=0.05)
    assert not normalised(pole, 12)[np.abs(disc(SIZE)) > 0.9].any()


def test_baseline_moments_have_their_known_values():
    upper_half = np.zeros((1, SIZE, SIZE), np.uint8)
    upper_half[0, : SIZE // 2] = 1
    # m20, m11, m02, m30, m21, m12 and m03 over x from -1 to 1 and y from -1 to 0.
    np.testing.assert_allclose(regular_moments(upper_half, 7)[0], [2 / 3, 0, 2 / 3, 0, -1 / 3, 0, -1 / 2], atol=1e-3)
    np.testing.assert_allclose(hu_moments(upper_half)[0, :3], [5 / 24, 3 / 24, 0], atol=1e-3)


def test_reconstruction_improves_with_the_order():
    outline = normalised(figure(), 12) > 0
    errors = reconstruction_errors(outline[None], 20)[0]
    assert errors[0] == pytest.approx(outline.mean() * 4 / np.pi, rel=0.01)
    assert errors[0] > errors[6] > errors[12] > errors[20]
    assert errors[20] < 0.02


def test_history_is_set_by_motion_and_then_fades():
    history = updated(np.array([[0, 0, 1, 3, 3]], np.uint8), np.array([[0, 255, 0, 0, 255]], np.uint8), 5)
    assert history.tolist() == [[0, 5, 0, 2, 5]]


@pytest.mark.parametrize("flicker", [0, 30])
def test_a_moving_figure_is_found_in_noise_and_changing_exposure(flicker):
    masks = moving_box(frames=50) > 0
    assert overlap(detect(filmed(masks, flicker)), masks) > 0.93


def test_silhouettes_are_taken_as_they_are():
    standing = moving_box()[:1].repeat(20, axis=0)
    np.testing.assert_array_equal(detect(standing), standing > 0)
    assert not detect(standing, silhouettes=False).any()


def test_detection_in_colour_clips_matches_the_authors_masks(data):
    for action in "walk", "run", "jump":
        path = min((data / "weizmann_colour" / action).iterdir())
        twin = data / "weizmann_silhouettes" / action / f"{path.stem}.avi"
        found, masks = (
            detect(frame.grey for frame in MhiInput(Settings()).source.read(str(p), WHOLE)) for p in (path, twin)
        )
        assert overlap(found, masks) > 0.8


def test_a_piece_with_its_context_has_the_images_of_the_whole():
    video = filmed(moving_box(frames=170))
    context, period = MhiInput(Settings()).reach()
    start, end = 2 * period, 155
    whole = window(extract(video), start + context, end - context)
    piece = window(extract(video[start:end]), context, end - start - context)
    assert len(whole["time"]) > 10
    np.testing.assert_equal(piece, whole)


def test_class_distances_match_a_full_search():
    rows, examples = np.split(np.random.default_rng(0).normal(size=(330, 5)).astype(np.float32), [300])
    full, found = cdist(rows, examples), class_distances(rows, examples, np.array([10, 0, 20, 0]))
    np.testing.assert_allclose(found[:, ::2].T, [full[:, :10].min(axis=1), full[:, 10:].min(axis=1)], atol=1e-4)
    assert np.isinf(found[:, 1::2]).all()


@pytest.mark.parametrize("moments", ["zernike", "regular", "hu"])
def test_shapes_and_stillness_are_told_apart(moments):
    method, still = mhi(moments=moments), np.full((20, 48, 96), 90, np.uint8)
    state = method.fit(Pool(), training([moving_box(30), moving_box(26), moving_box(6), still], [0, 0, 1, 2]))
    videos = filmed(moving_box(28)), filmed(moving_box(7)), still, still[:1, :1, :1]
    scores = method.score(state, [method.describe(state, extract(video)) for video in videos])
    assert scores.argmax(axis=1).tolist() == [0, 1, 2, 2]
    np.testing.assert_allclose(scores.sum(axis=1), 1, rtol=1e-5)


def test_the_order_is_the_first_at_which_every_class_is_within_the_tolerance():
    train = training([moving_box(30), moving_box(6)], [0, 1])
    state = mhi(tolerance=0.03, examples=6).fit(Pool(), train)
    worst = state["errors"].max(axis=0)
    assert worst[state["order"]] <= 0.03 < worst[: state["order"]].min()
    assert state["counts"].tolist() == [3, 3]
    assert mhi(tolerance=0).fit(Pool(), train)["order"] == 20
    assert mhi(order=5).fit(Pool(), train)["examples"].shape[1] == 10


def test_a_short_clip_has_one_image():
    assert extract(moving_box(frames=1))["time"].tolist() == [0]
    assert extract(moving_box(frames=7))["time"].tolist() == [3]


def test_training_clips_without_motion_are_refused():
    with pytest.raises(InputError, match="Nothing moves"):
        mhi().fit(Pool(), training(np.zeros((2, 20, 16, 16), np.uint8), [0, 1]))
