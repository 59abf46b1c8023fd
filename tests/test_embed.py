import json
import shutil
import sys

import numpy as np
import pytest

from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.errors import InputError
from hardist.methods.base import Training
from hardist.methods.embed.exposure import lift_exposure
from hardist.methods.embed.method import EmbedHead, EmbedInput
from hardist.methods.embed.shots import shot_samples
from tests.scenes import Stored, extract, gliding, texture
from tests.support import window
from tests.tiny_networks import save_tiny


def embed(model, **settings):
    given = Settings().updated({"embed": {"model": str(model), **settings}})
    return EmbedInput(given.updated(EmbedInput(given).settle(None)))


def colour(grey):
    return np.dstack([grey] * 3)


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch")
    return pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Folders of small untrained models: an image classifier, a convolutional network and a video model."""
    root = tmp_path_factory.mktemp("models")
    for family in "vit", "resnet", "videomae":
        save_tiny(family, root / family)
    return root


@pytest.fixture(autouse=True)
def own_cache(request, monkeypatch):
    if "models" in request.fixturenames:
        monkeypatch.setenv("HARDIST_CACHE", str(request.getfixturevalue("models") / "cache"))


@pytest.fixture
def copy(models, tmp_path):
    return shutil.copytree(models / "vit", tmp_path / "copy")


def test_without_the_extra_the_error_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    method = EmbedInput(Settings())
    for use in method.extractor, lambda: method.settle(None):
        with pytest.raises(InputError, match=r'pip install "\.\[embed\]"'):
            use()


def test_each_shot_is_sampled_without_bars_and_brightened():
    shots = [np.pad(texture(seed, 60, 120, blur=9) // dark, [(15, 15), (0, 0)]) for seed, dark in enumerate((1, 3, 1))]
    pictures = [colour(shots[number]) for number in [0] * 10 + [1] * 12 + [2] * 2]
    samples = list(shot_samples(pictures, count=8, shortest=6))
    assert [(start, end) for start, end, _ in samples] == [(0, 10), (10, 22)]
    for *_, chosen in samples:
        assert np.shape(chosen) == (8, 58, 120, 3)
        assert np.max(chosen) >= 160
        assert not np.ptp(chosen, axis=0).any()


def test_fast_cutting_is_taken_as_one_shot():
    pictures = [colour(texture(number // 2, 60, 120, blur=9)) for number in range(24)]
    assert [sample[:2] for sample in shot_samples(pictures, count=8, shortest=6)] == [(0, 24)]


@pytest.mark.parametrize("name", ["vit", "resnet", "videomae"])
@pytest.mark.parametrize(("shape", "times"), [((1, 3, 3), [0]), ((100, 40, 50), range(0, 96, 6))])
def test_image_and_video_models_embed_any_clip(models, name, shape, times):
    arrays = extract(embed(models / name), np.full(shape, 200, np.uint8))
    assert arrays["time"].tolist() == list(times)
    assert arrays["embeddings"].shape == (len(times), 16)
    assert np.isfinite(arrays["embeddings"]).all()


def test_a_dark_shot_is_lifted_though_a_lamp_is_in_view_and_a_lit_one_is_left_alone():
    lit = colour(texture(0, 60, 80))
    dark = lit // 16
    dark[:8, :8] = 250
    (*_, [lifted]), (*_, [old]) = (
        next(shot_samples([dark], count=1, shortest=0, low_light=on)) for on in (True, False)
    )
    assert lifted.shape == dark.shape
    assert old.mean() < 15 and 70 < lifted.mean() < 90
    assert np.corrcoef(lifted[12:].ravel(), lit[12:].ravel())[0, 1] > 0.97
    assert lift_exposure([lit])[0] is lit
    assert not lift_exposure([0 * lit])[0].any()


def test_only_the_drift_tells_a_clip_from_its_reverse(models):
    frames = np.repeat(gliding((3, 0), frames=4), 12, axis=0)
    there, back = (extract(embed(models / "vit", precision="float32"), clip) for clip in (frames, frames[::-1]))
    np.testing.assert_allclose(there["embeddings"], back["embeddings"], atol=1e-5)
    np.testing.assert_allclose(there["drift"], -back["drift"], atol=1e-3)
    for dynamics in True, False:
        head = EmbedHead(Settings().updated({"embed.dynamics": dynamics}))
        assert np.allclose(head.encode({}, there), head.encode({}, back), atol=1e-3) != dynamics


@pytest.mark.parametrize(("squeeze", "seen"), [(1, False), (1.333, False), (2, True), (9, True)])
def test_squeezing_brings_the_sides_of_a_wide_frame_inside_the_crop(models, squeeze, seen):
    method, frame = embed(models / "videomae", squeeze=squeeze), texture(0, 32, 64)
    marked = frame.copy()
    marked[:, :8] = 255
    assert np.array_equal(*(extract(method, [f])["embeddings"] for f in (frame, marked))) != seen


def test_a_piece_of_a_recording_has_the_same_rows(models):
    method, there = embed(models / "videomae"), gliding((1, 0))
    context, period = method.reach()
    frames = (there + there[::-1]) * 4
    whole = window(extract(method, frames), period + context, 170 - context)
    piece = window(extract(method, frames[period:170]), context, 170 - context - period)
    assert len(whole["time"])
    np.testing.assert_equal(piece, whole)


def test_it_learns_and_scores_an_empty_window():
    random, method, labels = np.random.default_rng(0), EmbedHead(Settings()), np.arange(12) % 2
    rows = [10 + label * np.arange(8) + random.normal(size=(3, 8)) for label in labels]
    clips = [
        {"time": np.arange(3), "embeddings": r, "drift": r[:, :0], "spread": r[:, :0], "frames": np.array(3)}
        for r in rows
    ]
    state = method.fit(
        Pool(), Training([Stored(c) for c in clips[:8]], np.eye(2, dtype=bool)[labels[:8]], np.arange(8))
    )
    scores = method.score(state, [*clips[8:], window(clips[0], 5, 9)])
    assert scores[:4].argmax(axis=1).tolist() == labels[8:].tolist()
    assert np.isfinite(scores).all()


def test_a_folder_is_pinned_by_its_files_wherever_it_lies(models, copy):
    pinned = embed(copy)
    assert pinned.feature_key() == embed(models / "vit").feature_key() != embed(models / "resnet").feature_key()
    shutil.copy(models / "resnet/model.safetensors", copy)
    with pytest.raises(InputError, match="not those of revision files-"):
        EmbedInput(pinned.settings).settle(None)


def test_pickled_weights_are_refused(copy):
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(InputError, match="weights as safetensors"):
        embed(copy)


def test_a_model_that_brings_its_own_code_is_refused(copy):
    (copy / "own.py").write_text("raise SystemExit('the code ran')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (copy / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="without code of the model's own"):
        embed(copy).extractor()


@pytest.mark.parametrize("fault", ["cut short", "of another model"])
def test_wrong_weights_are_refused(models, copy, fault):
    weights = (models / "resnet/model.safetensors").read_bytes()
    (copy / "model.safetensors").write_bytes(weights[:100] if fault == "cut short" else weights)
    with pytest.raises(InputError, match="cannot be loaded"):
        embed(copy).extractor()


def test_a_missing_folder_is_named(transformers, tmp_path):
    with pytest.raises(InputError, match="There is no folder"):
        embed(tmp_path / "gone")


def test_the_default_model_agrees_with_plain_transformers(transformers):
    method = embed("microsoft/xclip-base-patch32", squeeze=1)
    name, revision = method.embed.model, method.embed.revision
    assert len(revision) == 40
    assert revision in method.feature_key()[1].values()

    frames = [np.kron(frame, np.ones((2, 2), np.uint8)) for frame in gliding((1, 0), frames=48)]
    processor = transformers.AutoImageProcessor.from_pretrained(name, revision=revision)
    pixels = processor([colour(frame) for frame in frames[2::6]], return_tensors="pt")["pixel_values"][0]
    tower = transformers.XCLIPModel.from_pretrained(name, revision=revision).vision_model.requires_grad_(False)
    expected = tower(pixel_values=pixels).pooler_output.mean(dim=0).numpy()
    assert np.corrcoef(extract(method, frames)["embeddings"][0], expected)[0, 1] > 0.99
