from itertools import product
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scipy.stats import ortho_group

from hardist.core.arrays import part
from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import WHOLE
from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.errors import InputError
from hardist.methods.base import Training
from hardist.methods.isa import layers as stacked_isa
from hardist.methods.isa.blocks import BlockSampler
from hardist.methods.isa.filters import save_filters
from hardist.methods.isa.method import IsaHead, IsaInput
from hardist.methods.isa.subspaces import independent_subspaces, objective
from hardist.methods.isa.tuning import tuning_curves
from hardist.pipeline.reading import extract_features
from tests.support import window

SMALL = {"components": (24, 16), "blocks": 1500, "steps": 16, "words": 20, "sample": 800}


def small(**changes):
    return IsaHead(Settings().updated({"isa": SMALL | changes}))


def handle(arrays):
    return SimpleNamespace(load=lambda: arrays)


def features(video):
    return {"grey": video, "time": np.arange(len(video)), "frames": np.array(len(video))}


def drifting(seed, axis, frames=30):
    texture = cv2.GaussianBlur(np.random.default_rng(seed).integers(0, 256, (24, 32), np.uint8), (0, 0), 1)
    return np.stack([np.roll(texture, t, axis) for t in range(frames)])


@pytest.fixture(scope="module")
def train():
    clips = [handle(features(drifting(seed, seed % 2))) for seed in range(8)]
    return Training(clips, np.eye(2, dtype=bool)[np.arange(8) % 2], np.arange(8))


@pytest.fixture(scope="module")
def state(train):
    return small().fit(Pool(), train)


@pytest.mark.parametrize("size", [1, 2, 4])
def test_planted_subspaces_are_recovered_by_orthonormal_filters(size):
    random = np.random.default_rng(size)
    sources = random.standard_normal((16_000, size, 16 // size)) * random.exponential(size=(16_000, 1, 16 // size))
    planted = ortho_group.rvs(16, random_state=size)
    rows = (sources.reshape(-1, 16) / sources.std() @ planted).astype(np.float32)
    filters = independent_subspaces(Pool(), np.split(rows, 2), dimensions=16, size=size, steps=120, seed=0)
    np.testing.assert_allclose(filters.reshape(16, 16) @ filters.reshape(16, 16).T, np.eye(16), atol=1e-5)
    overlap = np.square(np.einsum("isd,jtd->stij", filters, planted.reshape(filters.shape))).sum(axis=(2, 3)) / size
    assert sorted(overlap.argmax(axis=1)) == list(range(16 // size))
    assert overlap.max(axis=1).min() > 0.99


def test_the_gradient_is_that_of_the_objective():
    random = np.random.default_rng(0)
    rows, filters, direction = random.normal(size=(50, 6)), *random.normal(size=(2, 2, 3, 6))
    ahead, behind = (objective(rows, filters + step * direction)[0] for step in (1e-6, -1e-6))
    assert (ahead - behind) / 2e-6 == pytest.approx((objective(rows, filters)[1] * direction).sum(), rel=1e-5)


def test_whitened_blocks_have_unit_covariance():
    parts = np.random.default_rng(0).integers(0, 256, (3000, 1, 40), np.uint8)
    _, _, white = stacked_isa.whiten(Pool(), np.split(stacked_isa.training_rows(parts, []), 3), 12)
    np.testing.assert_allclose(np.cov(np.concatenate(white).T, bias=True), np.eye(12), atol=2e-3)


def test_descriptors_match_a_plain_calculation(state):
    video, (first, second) = drifting(9, 0), (part(state, name) for name in ("layer1", "layer2"))
    _, blocks = BlockSampler((10, 8, 8), (4, 2, 2), [(1, 1)], 0).dense(video, (7, 5, 5))

    def through(layer, row):
        centred = row - row.mean() - layer["mean"].astype(float)
        return (np.square(layer["filters"] @ centred).sum(axis=0) + 1e-4) ** 0.25, layer["axes"] @ centred

    # The grid's first corner is (0, 2, 1), and this is the second block of its second row.
    corners = product((0, 4), (7, 9), (6, 8))
    inner = np.concatenate([through(first, video[t : t + 10, y : y + 8, x : x + 8].ravel())[0] for t, y, x in corners])
    found = stacked_isa.descriptors(blocks.parts, [first, second])
    assert len(found) == 3 * 3 * 5
    np.testing.assert_allclose(found[6], np.concatenate(through(second, inner)), atol=2e-3)


def test_only_blocks_that_change_are_drawn():
    video = drifting(0, 1)
    video[:, :, 10:] = 0
    sampler = BlockSampler((10, 8, 8), None, [(1, 1), (2, 2)], 0.5)
    parts = sampler.random(video, 4, np.random.default_rng(0))
    assert parts.shape == (4, 1, 640)
    parts = sampler.random(video, 50, np.random.default_rng(0))
    assert parts.shape == (30, 1, 640)  # All that so small a video is allowed to give.
    assert np.abs(np.diff(parts.reshape(30, 10, 64).astype(int), axis=1)).mean(axis=(1, 2)).min() >= 0.5


@pytest.mark.parametrize("changes", [{}, {"layers": 1}, {"subspace": (1, 1)}])
def test_directions_of_motion_are_told_apart(train, changes):
    method = small(**changes)
    state = method.fit(Pool(), train)
    clips = [method.describe(state, features(drifting(seed, seed % 2))) for seed in range(20, 24)]
    assert method.score(state, clips).argmax(axis=1).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("shape", [(0, 24, 32), (1, 24, 32), (3, 1, 1), (40, 2, 50)])
def test_clips_smaller_than_a_block_are_scored(state, shape):
    described = small().describe(state, features(np.random.default_rng(0).integers(0, 256, shape, np.uint8)))
    assert (described["time"] < shape[0]).all()
    assert bool(len(described["words"])) == (shape[0] > 1)
    assert np.isfinite(small().score(state, [described])).all()


def test_words_are_counted_in_the_strip_where_they_lie(state):
    video = np.zeros((20, 60, 32), np.uint8)
    video[:, 50:] = drifting(0, 1, 20)[:, :10]
    vector = small().encode(state, small().describe(state, features(video)))
    assert vector.reshape(3, 20).sum(axis=1) == pytest.approx([0, 0, 1])


def test_a_piece_with_its_context_has_the_words_of_the_whole(state):
    method, clip = small(), features(np.concatenate([drifting(seed, seed % 2) for seed in range(5)]))
    context, period = method.reach()
    start, end = 2 * period, 130
    whole = window(method.describe(state, clip), start + context, end - context)
    piece = window(method.describe(state, window(clip, start, end)), context, end - start - context)
    assert len(whole["words"]) > 50
    assert (piece["words"].tolist(), piece["time"].tolist()) == (whole["words"].tolist(), whole["time"].tolist())


def test_training_resumes_after_the_first_layer(train, state):
    class Resumed(Checkpoints):
        def get(self, name):
            return {key: -array for key, array in part(state, name).items()} if name == "layer1" else None

    filters = small().learn_filters(Pool(), train.clips, Resumed())
    np.testing.assert_array_equal(filters["layer1/filters"], -state["layer1/filters"])
    assert filters["layer2/filters"].shape == (4, 4, 96)


def test_given_filters_are_used_if_they_fit(train, tmp_path):
    given = small(steps=1).learn_filters(Pool(), train.clips[:2], Checkpoints())
    url = save_filters(str(tmp_path), {}, given)
    method, other = small(filters=url), small(block=12, filters=url)
    np.testing.assert_array_equal(method.fit_encoder(Pool(), train)["layer2/filters"], given["layer2/filters"])
    with pytest.raises(InputError, match=r"filters.zarr: layer1 has the shape \(2, 12, 640\)"):
        other.fit_encoder(Pool(), train)


def test_fewer_blocks_than_filters_still_give_finite_filters():
    filters = small().learn_filters(Pool(), [handle(features(drifting(0, 0)[:3, :8, :8]))], Checkpoints())
    assert all(np.isfinite(array).all() for array in filters.values())


def test_still_clips_and_impossible_sizes_are_refused():
    with pytest.raises(InputError, match="Nothing moves"):
        small().learn_filters(Pool(), [handle(features(np.zeros((20, 24, 32), np.uint8)))], Checkpoints())
    for components in (25, 16), (24, 96):
        with pytest.raises(InputError, match=r"isa\.components"):
            small(components=components)


def test_a_quadrature_pair_is_tuned_to_its_own_grating():
    t, y, x = np.indices((10, 16, 16))
    wave = 2 * np.pi * (y / 4 + t / 8)
    curves = tuning_curves(np.stack([np.sin(wave), np.cos(wave)]))
    assert curves["frequency"].values[curves["frequency"].pooled.argmax()] == 0.25
    assert abs(curves["orientation"].values[curves["orientation"].pooled.argmax()]) == 90
    np.testing.assert_allclose(curves["phase"].pooled, x.size / 2)


def test_on_real_clips_subspaces_vary_less_with_phase_than_filters_or_chance_pairs(data):
    method = small(layers=1, components=(120, 16), blocks=12_000, steps=100)
    paths = sorted((data / "ucf11").glob("*/*.mp4"))[::20]
    clips = [handle(extract_features(str(path), WHOLE, [IsaInput(Settings())])[0].features) for path in paths]
    first, second = method.learn_filters(Pool(), clips, Checkpoints())["layer1/filters"].reshape(2, 60, 10, 8, 8)

    def variation(*filters):
        return np.mean([tuning_curves(np.stack(group))["phase"].variation for group in zip(*filters, strict=True)])

    assert variation(first, second) < 0.9 * min(variation(first), variation(first, np.roll(second, 1, axis=0)))


@pytest.mark.parametrize("share", [0.3, 1])
def test_the_second_layer_has_the_share_of_the_variance_that_it_is_given(train, share):
    head, random = small(top_share=share), np.random.default_rng(1)
    state = head.fit_encoder(Pool(), train)
    variances = np.concatenate([head.draw(state, clip.load(), 200, random) for clip in train.clips]).var(axis=0)
    assert len(variances) == (4 if share == 1 else 12)
    assert variances[:4].sum() / variances.sum() == pytest.approx(share, abs=0.05)
