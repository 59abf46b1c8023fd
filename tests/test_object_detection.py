"""The detector of whole people, against transformers itself, on small untrained models."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from hardist.errors import InputError
from hardist.networks import detr, object_detection, runtime
from hardist.networks.drawn_windows import drawn_window
from hardist.networks.object_detection import ObjectDetector
from hardist.networks.quantisation import quantise_convolutions
from hardist.people.tracking.settings import TrackingSettings

pytest.importorskip("openvino")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

PICTURE = drawn_window(3, frames=1, height=96, width=128)[0]
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
PIXELS = ((PICTURE / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None].astype(np.float32)
LABELS = {"id2label": {0: "car", 1: "Person"}, "label2id": {"car": 0, "Person": 1}}
SMALL = {"d_model": 32, "encoder_layers": 2, "decoder_layers": 2, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48}
TIMM_NAMES = {
    r"^model\.backbone\.(conv_encoder\.)?model\.": "model.backbone.conv_encoder.model.",
    r"embedder\.embedder\.convolution": "conv1",
    r"embedder\.embedder\.normalization": "bn1",
    r"encoder\.stages\.(\d)\.layers": lambda match: f"layer{int(match[1]) + 1}",
    r"layer\.(\d)\.convolution": lambda match: f"conv{int(match[1]) + 1}",
    r"layer\.(\d)\.normalization": lambda match: f"bn{int(match[1]) + 1}",
    r"shortcut\.convolution": "downsample.0",
    r"shortcut\.normalization": "downsample.1",
    r"\.o_proj": ".out_proj",
    r"\.mlp\.fc": ".fc",
}
"""From the names of transformers' own ResNet to those in the published DETR."""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HARDIST_CACHE", str(tmp_path / "cache"))


def write_processor(folder, size):
    settings = {"size": size, "do_normalize": True, "image_mean": MEAN, "image_std": DEVIATION}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))


@pytest.fixture(scope="module")
def small_detr(tmp_path_factory):
    """A model of transformers, and a folder with its weights in the published form."""
    from safetensors.numpy import save_file

    torch.manual_seed(0)
    sizes = {"embedding_size": 16, "hidden_sizes": [32, 48, 64, 96], "depths": [2, 1, 1, 1], "out_features": ["stage4"]}
    config = transformers.DetrConfig(backbone_config=transformers.ResNetConfig(**sizes), **SMALL, **LABELS)
    model = transformers.DetrForObjectDetection(config).eval()
    weights = {}
    for name, tensor in model.state_dict().items():
        if tensor.ndim == 1:
            tensor += 0.3 * torch.rand_like(tensor) - 0.1
        elif "backbone" not in name:
            tensor.normal_(0, tensor.shape[1] ** -0.5)
        if name == "class_labels_classifier.bias":
            tensor[1] += 5
        for pattern, replacement in TIMM_NAMES.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = tensor.numpy()
    folder = tmp_path_factory.mktemp("detr")
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config.to_dict() | {"backbone": "resnet50"}))
    write_processor(folder, {"shortest_edge": 800})
    return model, folder, weights


def corners(boxes):
    return np.stack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2], axis=1).clip(0, 1) * [128, 96]


def test_detr_is_built_as_transformers_computes_it_at_any_size(small_detr):
    model, _, weights = small_detr
    network = runtime.CompiledNetwork(detr.build_detr(model.config.to_dict(), weights), "float32")
    for pixels in PIXELS, np.ascontiguousarray(PIXELS.swapaxes(2, 3)[..., :70]):
        with torch.no_grad():
            expected = model(torch.from_numpy(pixels))
        logits, boxes = network(pixels)

        assert logits == pytest.approx(expected.logits.numpy(), abs=1e-3)
        assert boxes == pytest.approx(expected.pred_boxes.numpy(), abs=1e-4)


def test_int8_convolutions_stay_close(small_detr):
    model, _, weights = small_detr
    exact = detr.build_detr(model.config.to_dict(), weights)
    rounded = quantise_convolutions(exact, [PIXELS])
    expected, found = (runtime.CompiledNetwork(graph, "float32")(PIXELS)[1] for graph in (exact, rounded))

    assert 0 < np.abs(found - expected).max() < 0.02


def test_detr_gives_peoples_boxes_in_pixels_without_pytorch_or_telemetry(small_detr):
    model, folder, _ = small_detr
    with torch.no_grad():
        expected = model(torch.from_numpy(PIXELS))
    probability = expected.logits[0].softmax(-1)[:, 1].numpy()
    script = f"""
import sys
from hardist.networks.object_detection import ObjectDetector
ObjectDetector({str(folder)!r}, "float32").prepare()
print("torch" in sys.modules, sys.modules["openvino_telemetry"])"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    boxes, scores = ObjectDetector(str(folder), "float32").detect(PICTURE, 96)

    assert done.stdout.split() == ["False", "None"] and len(boxes)
    assert boxes == pytest.approx(corners(expected.pred_boxes[0].numpy()[probability > 0.7]), abs=0.1)
    assert scores == pytest.approx((probability[probability > 0.7] - 0.7) / 0.3, abs=1e-3)


@pytest.mark.parametrize("family", ["yolos", "rt_detr"])
@pytest.mark.slow
def test_another_model_of_transformers_is_converted(family, tmp_path):
    torch.manual_seed(0)
    if family == "yolos":
        sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 48}
        model = transformers.YolosForObjectDetection(transformers.YolosConfig(image_size=[96, 128], **sizes, **LABELS))
        head, size = model.class_labels_classifier.layers[-1], {"shortest_edge": 512}
    else:
        stages = {"hidden_sizes": [16] * 4, "depths": [1] * 4, "embedding_size": 16, "out_indices": [2, 3, 4]}
        widths = {"encoder_in_channels": [16] * 3, "encoder_hidden_dim": 32, "decoder_in_channels": [32] * 3}
        backbone = transformers.RTDetrResNetConfig(**stages)
        config = transformers.RTDetrConfig(backbone_config=backbone, num_queries=1, **widths, **SMALL, **LABELS)
        model = transformers.RTDetrForObjectDetection(config)
        head, size = model.model.decoder.class_embed[-1], {"height": 96, "width": 128}
    head.bias.data[1] = 8
    model.eval().save_pretrained(tmp_path)
    write_processor(tmp_path, size)
    with torch.no_grad():
        expected = model(torch.from_numpy(PIXELS))
    boxes, scores = ObjectDetector(str(tmp_path), "float32").detect(PICTURE, 96)

    assert boxes == pytest.approx(corners(expected.pred_boxes[0].numpy()), abs=0.1) and (scores > 0.9).all()


def test_tracks_are_keyed_by_the_detectors_weights_and_not_by_their_place(small_detr, tmp_path):
    (moved := tmp_path / "moved").mkdir()
    for path in small_detr[1].iterdir():
        (moved / path.name).write_bytes(path.read_bytes())
    here, there, default, none = (
        TrackingSettings(detector=str(name)).key() for name in (small_detr[1], moved, object_detection.DETR, "None")
    )
    pinned = TrackingSettings(detector=str(moved)).pinned()
    write_processor(moved, {"shortest_edge": 400})

    assert here == there and len({key["detector"] for key in (here, default, none)}) == 3
    with pytest.raises(InputError, match="not those of revision"):
        ObjectDetector(pinned.detector)


def test_a_detector_that_cannot_serve_is_explained(small_detr, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"no folder.*tracking.detector=none"):
        ObjectDetector(str(tmp_path / "absent"))
    for path in small_detr[1].iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes().replace(b"Person", b"rabbit"))
    with pytest.raises(InputError, match="no class called 'person'"):
        ObjectDetector(str(tmp_path))
    monkeypatch.setattr(object_detection, "find_spec", lambda package: None)
    with pytest.raises(InputError, match=r"pip install \"\.\[poses\]\""):
        ObjectDetector(object_detection.DETR)
