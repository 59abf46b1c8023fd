import cv2
import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.mixture import GaussianMixture

from hardist.core.clips import WHOLE
from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.learning.cosine import cosines
from hardist.learning.mixture import fit_mixture, moments
from hardist.learning.vectors import Support
from hardist.methods.base import Training
from hardist.methods.motion.fisher import fisher_vector
from hardist.methods.motion.flow import camera_flow, dense_flow
from hardist.methods.motion.histograms import CELL, CHANNELS, integral_histograms, mirrored_bins
from hardist.methods.motion.method import MotionHead, MotionInput
from hardist.methods.motion.tubes import _priority_sample, channel, mirrored_columns
from hardist.vision.footage import brighten, is_cut, lift_shadows, picture_box
from tests.scenes import Stored, extract, gliding, texture
from tests.support import read_csv, window

SMALL = Settings().updated({"motion.components": 8, "motion.dimensions": 12, "motion.sample": 3000})


def tubes(frames, **settings):
    return extract(MotionInput(SMALL.updated({"motion": settings})), frames)


def votes(arrays, name):
    """Each bin's share of a channel, over all tubes."""
    shares = (channel(arrays["descriptors"], name).astype(float) ** 2).reshape(-1, len(range(33)[CHANNELS[name]]))
    return shares.sum(axis=0) / shares.sum()


def fit(method, clips, labels):
    targets = np.unique(labels) == np.array(labels)[:, None]
    return method.fit(Pool(), Training([Stored(clip) for clip in clips], targets, np.arange(len(clips))))


def predict(method, state, clips):
    return method.score(state, [method.describe(state, clip) for clip in clips])


# Footage


@pytest.mark.parametrize("black", [0, 16])
@pytest.mark.parametrize("bars", [(20, 0), (0, 30), (12, 25)])
def test_bars_are_cropped(bars, black):
    frame = np.pad(texture(0, 90, 120), [(size, size) for size in bars], constant_values=black)
    for side, size, length in zip(picture_box([frame]), bars, (90, 120), strict=True):
        assert size <= side.start <= size + 1
        assert size + length - 1 <= side.stop <= size + length


def test_a_figure_on_black_and_a_black_frame_have_no_bars():
    black = np.zeros((90, 120), np.uint8)
    for frame in black, cv2.circle(black.copy(), (60, 45), 30, 255, -1):
        assert frame[picture_box([frame])].shape == frame.shape


def test_only_dark_frames_are_brightened():
    frame = texture(0, 90, 120)
    assert brighten([frame])[0] is frame
    assert np.percentile(brighten([frame // 5])[0], 99.5) == pytest.approx(160, abs=8)


def test_shadows_are_lifted_though_a_lamp_is_in_the_picture():
    frame = texture(0, 90, 120, blur=4)
    night = frame // 12
    night[:15, :15] = 250
    (lifted,) = lift_shadows([night])
    assert lift_shadows([frame])[0] is frame
    assert 60 < np.percentile(lifted, 75) < 100
    assert np.corrcoef(lifted[20:].ravel(), frame[20:].ravel())[0, 1] > 0.98


def test_a_cut_is_not_a_pan_or_a_flash():
    scene = texture(0, 90, 200, blur=9)
    assert is_cut(scene[:, :160], texture(1, 90, 160, blur=9))
    assert not is_cut(scene[:, :160], scene[:, 14:174])
    assert not is_cut(scene, cv2.add(scene, 60))


# Flow and histograms


@pytest.mark.parametrize("full_search", [False, True])
@pytest.mark.parametrize("light", [0, 20])
def test_flow_finds_a_shift_of_part_of_a_pixel_whatever_the_light(full_search, light):
    before, shift = texture(0, 90, 120) // 2, (2.3, -1.6)
    after = cv2.warpAffine(before, np.column_stack([np.eye(2), shift]), (120, 90), flags=cv2.INTER_CUBIC) + light
    errors = dense_flow(before, after, full_search=full_search)[12:-12, 12:-12] - shift
    assert np.linalg.norm(errors, axis=-1).mean() < 0.15


def test_camera_motion_is_removed_and_a_figure_keeps_its_own():
    before, figure = texture(0, 90, 160), texture(1, 30, 30)
    camera = cv2.getRotationMatrix2D((80, 45), 1, 1.02) + np.array([[0, 0, 3], [0, 0, -1]])
    after = cv2.warpAffine(before, camera, (160, 90), borderMode=cv2.BORDER_REFLECT)
    before[30:60, 65:95], after[32:62, 65:95] = figure, figure
    flow = dense_flow(before, after)
    own = flow - camera_flow(flow, before)
    assert np.median(np.abs(own[10:80, 10:50])) < 0.1
    assert own[40:50, 75:85].mean(axis=(0, 1)) == pytest.approx((-3, 3), abs=0.3)


def test_a_figure_before_a_blank_wall_is_not_taken_for_the_camera():
    before = np.zeros((90, 160), np.uint8)
    before[30:60, 60:90] = texture(0, 30, 30)
    assert not camera_flow(dense_flow(before, np.roll(before, 3, axis=1)), before).any()


def test_histograms_match_votes_by_angle():
    random = np.random.default_rng(0)
    picture, flow = random.integers(256, size=(24, 32), dtype=np.uint8), random.normal(size=(12, 16, 2))

    def by_angle(x, y):
        apart = np.abs((np.arctan2(y, x)[..., None] - np.arange(8) * np.pi / 4 + np.pi) % (2 * np.pi) - np.pi)
        return np.hypot(x, y)[..., None] * np.sin((np.pi / 4 - apart).clip(min=0)) / np.sin(np.pi / 4)

    def gradients(image):
        y, x = (np.pad(2 * along[1:-1, 1:-1], 1) for along in np.gradient(image.astype(float)))
        return by_angle(x, y)

    moving = by_angle(flow[..., 0], flow[..., 1])
    still = (0.5 - moving.sum(axis=-1, keepdims=True)).clip(min=0)
    hog = gradients(picture).reshape(12, 2, 16, 2, 8).sum(axis=(1, 3))
    pixels = np.dstack([hog, moving, still, gradients(flow[..., 0]), gradients(flow[..., 1])])
    expected = pixels.cumsum(axis=0).cumsum(axis=1)[CELL - 1 :: CELL, CELL - 1 :: CELL]
    found = integral_histograms(picture, flow.astype(np.float32), rest=0.5)
    np.testing.assert_allclose(found[1:, 1:], expected, rtol=1e-4, atol=1e-4)

    flipped = (flow[:, ::-1] * (-1, 1)).astype(np.float32)
    total = integral_histograms(picture[:, ::-1], flipped, rest=0.5)[-1, -1]
    np.testing.assert_allclose(total[mirrored_bins()], found[-1, -1], rtol=1e-4)


# Tubes


@pytest.mark.parametrize("pan", [0, 1])
def test_tubes_lie_on_the_figure_and_point_its_way(pan):
    arrays = tubes(gliding((0, 1), pan=pan))
    assert np.abs(np.median(arrays["places"], axis=0) - 0.5).max() < 0.1
    assert np.ptp(arrays["places"][:, 0]) < 0.7
    assert votes(arrays, "hof")[:8].argmax() == 2
    assert (np.diff(arrays["time"]) >= 0).all()


def test_mirrored_columns_describe_the_mirrored_clip():
    frames = gliding((1, 1))
    own, flipped = tubes(frames), tubes([frame[:, ::-1] for frame in frames])
    for name in CHANNELS:
        a, b = (channel(arrays["descriptors"], name).mean(axis=0) for arrays in (own, flipped))
        assert np.linalg.norm(a[mirrored_columns(name)] - b) < 0.6 * np.linalg.norm(a - b)


def test_bars_and_darkness_change_little():
    frames = gliding((1, 0))
    plain = tubes(frames, flow="thorough")
    for changed in [frame // 6 for frame in frames], [np.pad(frame, [(0, 0), (40, 40)]) for frame in frames]:
        arrays = tubes(changed, flow="thorough")
        assert len(arrays["time"]) == pytest.approx(len(plain["time"]), rel=0.2)
        assert arrays["places"].astype(float).std(axis=0) == pytest.approx(
            plain["places"].astype(float).std(axis=0), rel=0.15
        )
        for name in CHANNELS:
            assert votes(arrays, name) == pytest.approx(votes(plain, name), abs=0.04)


def test_the_budget_keeps_some_of_the_same_tubes_and_fewer_bits_round_them():
    frames = gliding((1, 0), frames=9)
    every, few = tubes(frames, budget=0, bits=8), tubes(frames, budget=50, bits=5)
    assert len(few["time"]) == 2 * 12 < len(every["time"])  # Two sets, 6 frames apart, of 50 * 6 / 25.
    gaps = np.abs(few["descriptors"][:, None].astype(int) - every["descriptors"]).max(axis=2)
    assert gaps.min(axis=1).max() <= 4
    assert len(np.unique(few["descriptors"])) <= 32


def test_tubes_are_drawn_in_proportion_to_their_weights():
    weights = np.random.default_rng(0).choice([0.0, 1, 3], size=(3, 2000))
    kept = _priority_sample(weights, 400)
    assert kept.sum() == 400
    assert [kept[weights == weight].sum() for weight in (0, 1, 3)] == pytest.approx([0, 100, 300], rel=0.15)


def test_offsets_and_speeds_do_not_depend_on_where_the_figure_is():
    frames = gliding((0, 1))
    left, right = (tubes([np.roll(frame, shift, axis=1) for frame in frames]) for shift in (-40, 40))
    assert right["places"][:, 0].mean() - left["places"][:, 0].mean() == pytest.approx(0.5, abs=0.05)
    for arrays in left, right:
        assert np.abs(arrays["offsets"].astype(float).mean(axis=0)).max() < 0.01
        assert np.percentile(arrays["speeds"], 75) == pytest.approx(2 * 90 / 120, abs=0.1)


def test_a_cut_is_not_motion():
    assert not len(tubes([texture(0, 120, 160, blur=12)] * 10 + [texture(1, 120, 160, blur=12)] * 10)["time"])


def test_a_piece_of_a_recording_has_the_same_rows():
    context, period = MotionInput(SMALL).reach()
    there = gliding((1, 0))
    frames = (there + there[::-1]) * 3
    whole = window(tubes(frames), period + context, 110 - context)
    piece = window(tubes(frames[period:110]), context, 110 - context - period)
    assert len(whole["time"])
    np.testing.assert_equal(piece, whole)


@pytest.mark.parametrize("shape", [(1, 40, 60), (8, 1, 1), (8, 2, 900), (8, 333, 37)])
def test_any_frames_can_be_described(shape):
    arrays = tubes(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
    assert arrays["frames"] == shape[0]
    assert arrays["descriptors"].shape == (len(arrays["time"]), 396)


# Mixtures and Fisher vectors


@pytest.fixture(scope="module")
def blobs():
    random = np.random.default_rng(0)
    shapes = [((3, 0, 1), 0.5, 1500), ((1, 3, -2), 0.8, 1000), ((2, -3, 0), 0.3, 500)]
    return random.permutation(np.vstack([random.normal(m, s, (n, 3)) for m, s, n in shapes])).astype(np.float32)


def test_the_mixture_is_as_likely_as_scikit_learns(blobs):
    mixture = fit_mixture(Pool(), [*np.array_split(blobs, 3), blobs[:0]], 3, seed=0)
    theirs = GaussianMixture(3, covariance_type="diag", random_state=0).fit(blobs)
    assert moments(blobs, mixture)[3] / len(blobs) == pytest.approx(theirs.score(blobs), abs=0.01)
    assert sorted(mixture["weights"]) == pytest.approx([1 / 6, 1 / 3, 1 / 2], abs=0.01)


def test_a_symmetric_mixture_fits_the_rows_with_their_reflections(blobs):
    signs = np.array([-1, 1, 1], np.float32)
    both = np.vstack([blobs, signs * blobs])
    mixture = fit_mixture(Pool(), [blobs], 6, seed=0, signs=signs)
    theirs = GaussianMixture(6, covariance_type="diag", random_state=0, n_init=3).fit(both)
    assert moments(both, mixture)[3] / len(both) == pytest.approx(theirs.score(both), abs=0.02)


def test_a_fisher_vector_is_the_gradient_of_the_likelihood(blobs):
    mixture, rows = fit_mixture(Pool(), [blobs], 3, seed=0), blobs[:200] * 0.6
    weights, shape = mixture["weights"], np.stack([mixture["means"], np.sqrt(mixture["variances"])], axis=1)

    def likelihood(shape):
        means, deviations = shape[:, 0], shape[:, 1]
        density = np.exp(-0.5 * ((rows[:, None] - means) / deviations) ** 2) / deviations
        return np.log(density.prod(axis=-1) @ weights).mean()

    nudges = 1e-5 * np.eye(shape.size).reshape(-1, *shape.shape)
    gradient = (
        np.reshape([likelihood(shape + nudge) - likelihood(shape - nudge) for nudge in nudges], shape.shape) / 2e-5
    )
    expected = gradient * shape[:, 1:] / np.sqrt(np.outer(weights, [1, 2]))[..., None]
    np.testing.assert_allclose(fisher_vector(rows, mixture), expected, atol=0.01)


def test_cosines_of_long_rows_match_scikit_learn():
    rows = (np.random.default_rng(0).normal(size=(5, 9000)) * np.arange(5)[:, None]).astype(np.float16)
    np.testing.assert_allclose(cosines(rows, rows), cosine_similarity(rows.astype(float)), atol=1e-5)
    np.testing.assert_allclose(cosines(rows[:2], rows), cosine_similarity(rows.astype(float))[:2], atol=1e-5)


# The method


@pytest.fixture(scope="module")
def sideways():
    return [tubes(gliding((way, 0), frames=13, seed=seed)) for seed in range(6) for way in (-1, 1)]


def test_left_and_right_are_told_apart_when_they_are_the_classes(sideways):
    method = MotionHead(SMALL)
    state = fit(method, sideways[:10], [0, 1] * 5)
    assert not state["kernel/mirror"]
    assert predict(method, state, sideways[10:]).argmax(axis=1).tolist() == [0, 1]


def test_a_mirrored_clip_has_the_same_even_half_and_the_opposite_odd_half(sideways):
    method, clip = MotionHead(SMALL), sideways[0]
    state = fit(method, sideways[:4], [0, 1] * 2)
    cells = clip["descriptors"].reshape(-1, 3, 2, 2, 33)[..., ::-1, mirrored_bins()]
    context = {"places": np.abs((1, 0) - clip["places"]), "offsets": clip["offsets"] * np.float16([-1, 1])}
    flipped = clip | context | {"descriptors": cells.reshape(-1, 396)}
    own, other = (method.encode(state, method.describe(state, c)).reshape(2, -1).astype(float) for c in (clip, flipped))
    assert np.linalg.norm(own[0]) == pytest.approx(2, abs=0.01)
    assert np.linalg.norm(other - own * [[1], [-1]]) < 0.05 < np.linalg.norm(own[1])


@pytest.mark.parametrize("mirror", [False, True])
def test_a_vector_for_each_class_scores_as_the_support_vectors_do(mirror):
    method, random, parameters = MotionHead(SMALL), np.random.default_rng(0), {"mirror": np.array(mirror)}
    clips, support = random.normal(size=(4, 30)), Support(random.normal(size=(20, 30)), random.normal(size=(20, 3)))
    few = method.condensed(parameters, support)
    found, expected = (method.kernel(parameters, clips, own.vectors) @ own.coefficients for own in (few, support))
    assert len(few.vectors) == 3
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("rows", [1, 5])
def test_clips_with_few_tubes_or_none_are_scored(sideways, rows):
    method = MotionHead(Settings())
    clips = [{name: array[:rows] if array.ndim else array for name, array in clip.items()} for clip in sideways[:3]]
    scores = predict(method, fit(method, clips, [0, 1, 0]), [*clips, sideways[3], window(sideways[3], 50, 60)])
    assert scores.shape == (5, 2)
    assert np.isfinite(scores).all()


@pytest.mark.slow
def test_weizmann_people_unseen_in_training(data):
    method, folder = MotionHead(Settings().updated({"motion.components": 32})), data / "weizmann_silhouettes"
    rows = [row for row in read_csv(folder / "clips.csv") if row["group"] in ("daria", "denis", "eli", "ido")]
    own = MotionInput(Settings())
    clips = [extract(own, (frame.grey for frame in own.source.read(str(folder / row["path"]), WHOLE))) for row in rows]
    labels, test = np.array([row["label"] for row in rows]), np.array([row["group"] == "ido" for row in rows])
    state = fit(method, [clips[i] for i in np.flatnonzero(~test)], labels[~test])
    scores = predict(method, state, [clips[i] for i in np.flatnonzero(test)])
    assert np.mean(np.unique(labels)[scores.argmax(axis=1)] == labels[test]) >= 0.8
