"""The back ends of `embed`, against transformers itself, on small untrained models."""

import json
import shutil
import subprocess
import sys
from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest

from hardist.errors import HardistError, InputError
from hardist.networks import runtime
from hardist.networks.drawn_windows import drawn_window
from tests.tiny_networks import save_tiny

if not all(map(find_spec, ("torch", "transformers", "openvino"))):
    pytest.skip("the extra `embed` is not installed", allow_module_level=True)

import torch
import transformers
from PIL import Image

from hardist.networks import conversion, embedder, text, torch_network
from hardist.networks.quantisation import quantise
from hardist.networks.towers import VisionTower
from hardist.networks.weights import find_weights


@pytest.fixture(scope="module", autouse=True)
def tiny(tmp_path_factory):
    """A function from a family to its folder. Conversions go to a cache of this module's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARDIST_CACHE", str(tmp_path_factory.mktemp("cache")))
        embedder.load_embedder.cache_clear()
        yield cache(lambda family: save_tiny(family, tmp_path_factory.mktemp(family)))


def window(network, seed=5):
    return list(drawn_window(seed, frames=network.frames, height=40, width=56))


def processed(folder, pictures):
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    return processor(pictures, return_tensors="pt")


def by_hand(pictures, size, left=0, top=0):
    pixels = np.stack([Image.fromarray(p).resize(size, Image.BILINEAR) for p in pictures])
    pixels = (pixels[:, top : top + 32, left : left + 32] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.tensor(pixels).float().permute(0, 3, 1, 2)


def unmasked(model, folder, pictures):
    model.config.mask_ratio = 0.0
    return model(**processed(folder, pictures)).last_hidden_state.mean(dim=1)


EXPECTED = {
    "vit": lambda m, f, p: m(**processed(f, p)).last_hidden_state[:, 0],
    "resnet": lambda m, f, p: m(**processed(f, p)).pooler_output.flatten(1),
    "videomae": lambda m, f, p: m(**processed(f, p)).last_hidden_state.mean(dim=1),
    "vit_mae": unmasked,
    "dinov3": lambda m, f, p: m(by_hand(p, (32, 32))).pooler_output,
    "vjepa2": lambda m, f, p: m.get_vision_features(by_hand(p, (50, 36), left=9, top=2)[None]).mean(dim=1),
    "siglip2": lambda m, f, p: m.get_image_features(**processed(f, p)).pooler_output,
    "clip": lambda m, f, p: m.vision_model(**processed(f, p)).pooler_output,
    "xclip": lambda m, f, p: m.vision_model(processed(f, p)["pixel_values"][0]).pooler_output,
}


@pytest.mark.parametrize("family", EXPECTED)
@pytest.mark.slow
def test_each_family_gives_what_transformers_does_alone_or_in_a_batch(tiny, family):
    folder = tiny(family)
    network = embedder.load_embedder(str(folder), "", "cpu", "float32").network
    assert isinstance(network, torch_network.TorchNetwork) == (family == "siglip2")
    with torch.no_grad():
        expected = EXPECTED[family](transformers.AutoModel.from_pretrained(folder), folder, window(network))
    np.testing.assert_allclose(network([window(network)])[0].steps, expected, atol=1e-4)

    batched = torch_network.TorchNetwork(VisionTower(folder), gpu=False, float32=True)
    batched.batch = 2
    np.testing.assert_allclose(batched([window(network, 6), window(network)])[1].steps, expected, atol=1e-4)


@pytest.mark.parametrize("family", [family for family in EXPECTED if family != "siglip2"])
def test_a_tower_leaves_no_tensor_behind_on_the_processor(tiny, family):
    """Like a GPU, the meta device refuses those. It holds no values, which NaFlex reads."""
    tower = VisionTower(tiny(family)).to("meta", torch.bfloat16)
    steps, *_ = tower(*(tensor.to("meta") for tensor in tower.inputs([window(tower)] * 2)))
    assert (len(steps), steps.dtype, steps.device.type) == (2, torch.float32, "meta")


@pytest.mark.parametrize("family", ["xclip", "clip", "siglip2"])
@pytest.mark.slow
def test_text_and_video_meet_where_transformers_puts_them(tiny, family):
    folder, unit = tiny(family), torch.nn.functional.normalize
    model = transformers.AutoModel.from_pretrained(folder).requires_grad_(False)
    tokenizer = transformers.CLIPTokenizer.from_pretrained(folder)

    def prompted(phrase):
        prompts = [prompt.format(phrase.strip()) for prompt in text._PROMPTS]
        fixed = family == "siglip2"
        tokens = tokenizer(prompts, padding="max_length", max_length=64, padding_side="right", return_tensors="pt")
        vectors = model.get_text_features(tokens.input_ids, None if fixed else tokens.attention_mask).pooler_output
        return unit(unit(vectors).mean(dim=0), dim=0)

    everyday = torch.stack([prompted(phrase) for phrase in text._EVERYDAY.split(",")]).mean(dim=0)
    found = text.embed_phrases(str(folder), find_weights(str(folder), "")[1], ["Climb_stairs", "run"])
    np.testing.assert_allclose(
        found, unit(torch.stack([prompted("climb stairs"), prompted("run")]) - everyday), atol=2e-3
    )

    network = embedder.load_embedder(str(folder), "", "cpu", "float32").network
    inputs = processed(folder, window(network))
    if family == "xclip":
        frames = model.visual_projection(model.vision_model(inputs["pixel_values"][0]).pooler_output)
        joint = unit(frames.mean(dim=0), dim=0) + unit(model.get_video_features(**inputs).pooler_output)[0]
    else:
        joint = model.get_image_features(**inputs).pooler_output.mean(dim=0)
    np.testing.assert_allclose(network([window(network)])[0].joint, unit(joint, dim=0), atol=1e-4)


def test_text_is_refused_if_it_is_too_long_or_the_model_reads_none(tiny):
    for family, phrase, reason in ("vit", "run", "does not read text"), ("xclip", "run " * 30, "longer than"):
        with pytest.raises(InputError, match=reason):
            text.embed_phrases(str(tiny(family)), find_weights(str(tiny(family)), "")[1], [phrase])


def test_once_converted_a_network_needs_neither_pytorch_nor_its_weights(tiny):
    revision = find_weights(str(tiny("xclip")), "")[1]
    embedder.load_embedder(str(tiny("xclip")), revision, "cpu", "float32")
    text.embed_phrases(str(tiny("xclip")), revision, ["run"])
    program = f"""
import sys
from hardist.networks import embedder, text
embedder.load_embedder("/gone", "{revision}", "cpu", "float32")
text.embed_phrases("/gone", "{revision}", ["jump"])
print(*sys.modules.keys() & {{"torch", "transformers", "huggingface_hub"}})"""
    assert not subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.strip()


@pytest.mark.parametrize("name", ["network.json", "vision.blob", "text.blob", "tokenizer.json", "everyday.npy"])
def test_a_damaged_file_in_the_cache_names_the_remedy(tiny, name, tmp_path, monkeypatch):
    model, revision = str(tiny("xclip")), find_weights(str(tiny("xclip")), "")[1]

    def load():
        embedder.load_embedder.__wrapped__(model, revision, "cpu", "float32")
        text.embed_phrases(model, revision, ["run"])

    load()
    monkeypatch.setenv("HARDIST_CACHE", str(shutil.copytree(runtime.cache_folder(), tmp_path / "cache")))
    for path in tmp_path.glob(f"cache/*/{name}"):
        path.write_bytes(path.read_bytes()[:3])
    with pytest.raises(HardistError, match="Delete that folder"):
        load()


def test_a_download_that_breaks_off_is_explained(monkeypatch):
    def break_off(*_, **__):
        raise RuntimeError("peer closed connection")

    monkeypatch.setattr("huggingface_hub.snapshot_download", break_off)
    with pytest.raises(InputError, match=r"lab/model .*\(peer closed connection\)"):
        find_weights("lab/model", "")


def test_a_processor_that_does_more_than_resize_and_normalise_is_used_itself(tiny, tmp_path):
    transformers.AutoModel.from_pretrained(tiny("resnet")).save_pretrained(tmp_path)
    transformers.MobileViTImageProcessorPil(size=32, crop_size=32, do_flip_channel_order=True).save_pretrained(tmp_path)
    network = embedder.load_embedder(str(tmp_path), "", "cpu", "float32").network
    with torch.no_grad():
        expected = EXPECTED["resnet"](transformers.AutoModel.from_pretrained(tmp_path), tmp_path, window(network))
    np.testing.assert_allclose(network([window(network)])[0].steps, expected, atol=1e-5)


def test_a_folder_keeps_the_digest_that_version_1_gave_it(tiny, tmp_path):
    folder = save_tiny("vit", tmp_path)
    _, before = find_weights(str(folder), "")
    (folder / "processor_config.json").write_text(json.dumps({"processor_class": "ViTProcessor"}))
    assert find_weights(str(folder), before)[1] == before != find_weights(str(folder), "")[1]


def test_int8_keeps_small_tokens_beside_one_that_is_a_thousand_times_larger():
    ov, random = runtime.openvino(), np.random.default_rng(0)
    op, (first, second) = ov.opset13, random.normal(size=(2, 64, 64)).astype(np.float32)
    x, gains = op.parameter([1, 20, 64], np.float32), np.float32([[1000]] + [[1]] * 19)
    hidden = op.relu(op.multiply(op.matmul(x, first, False, True), gains))
    model = ov.Model(op.matmul(hidden, second, False, True), [x])
    tokens, *examples = random.normal(size=(13, 1, 20, 64)).astype(np.float32)
    quantised = quantise(model, examples)
    assert sum(node.get_output_element_type(0) == ov.Type.i8 for node in quantised.get_ops()) == 2

    expected = (tokens[0] @ first.T * gains).clip(min=0) @ second.T
    errors = np.linalg.norm(runtime.CompiledNetwork(quantised)(tokens)[0][0] - expected, axis=1)
    assert (errors < 0.05 * np.linalg.norm(expected, axis=1)).all()


def test_int8_is_used_only_where_it_gains_and_holds(tiny, monkeypatch):
    tower = VisionTower(tiny("clip"))
    model = conversion.converted_tower(tower)
    assert conversion.quantised_tower(model, tower) is None
    monkeypatch.setattr(conversion, "_FEWEST_WEIGHTS", 0)
    monkeypatch.setattr(conversion.platform, "machine", lambda: "x86_64")
    assert conversion.quantised_tower(model, tower)
    monkeypatch.setattr(conversion, "_MOST_ERROR", 1e-4)
    assert conversion.quantised_tower(model, tower) is None


class FakeGpuTower:
    """Stands in for a tower on a GPU whose memory holds `room` windows. Each window is one number."""

    frames, side = 1, 0

    def __init__(self, room, complaint="CUDA out of memory. Tried to allocate 2.00 GiB"):
        self.room, self.complaint, self.batches = room, complaint, []

    def to(self, device, dtype=None):
        self.device = device
        return self

    def inputs(self, windows):
        self.windows = torch.tensor(windows)
        return [self]

    def __call__(self, _):
        if len(self.windows) > self.room:
            raise RuntimeError(self.complaint)
        self.batches.append(len(self.windows))
        return (self.windows,)


@pytest.fixture
def on_fake_gpus(monkeypatch, tmp_path):
    """Puts a tower on one of two GPUs, as a new process would."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    monkeypatch.setattr(torch.cuda, "device", lambda _: torch.no_grad())
    monkeypatch.setattr(torch_network.tempfile, "gettempdir", lambda: str(tmp_path))
    held, take = [], torch_network._worker_number.__wrapped__
    monkeypatch.setattr(torch_network, "_worker_number", lambda: held.append(take()) or held[-1])
    return lambda tower: torch_network.TorchNetwork(tower, gpu=True, float32=False)


def test_workers_take_the_gpus_in_turn(on_fake_gpus):
    towers = [FakeGpuTower(1) for _ in range(3)]
    assert {on_fake_gpus(tower).precision for tower in towers} == {"bfloat16"}
    assert [tower.device for tower in towers] == ["cuda:0", "cuda:1", "cuda:0"]


@pytest.mark.parametrize(("room", "batches"), [(99, [16, 4]), (5, [4] * 5)])
def test_windows_share_batches_that_fit_the_gpu(on_fake_gpus, room, batches):
    queue = embedder.Embedder(on_fake_gpus(tower := FakeGpuTower(room)))
    answers = [queue.submit([number]) for number in range(20)]
    assert [answer().steps.item() for answer in answers] == list(range(20))
    assert tower.batches == batches


@pytest.mark.parametrize(
    ("complaint", "cause"),
    [
        ("CUDA error: out of memory", "out of GPU memory on cuda:0"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", "out of GPU memory on cuda:0"),
        ("CUDA error: no kernel image is available\nFor debugging", "on cuda:0: .* is available. Try embed.device"),
    ],
)
def test_a_full_or_failing_gpu_is_named_as_the_cause_and_no_clip_is_blamed(on_fake_gpus, complaint, cause):
    with pytest.raises(HardistError, match=cause) as raised:
        on_fake_gpus(FakeGpuTower(0, complaint))([[1]])
    assert not isinstance(raised.value, InputError)


def test_cuda_without_a_gpu_is_refused(tiny, monkeypatch):
    monkeypatch.setattr(embedder, "has_gpu", lambda: False)
    with pytest.raises(InputError, match="finds no GPU"):
        embedder.load_embedder(str(tiny("vit")), "", "cuda", "int8")
