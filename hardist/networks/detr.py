"""DETR (Carion et al. 2020) with a ResNet backbone, as an OpenVINO graph that is built straight from its weights.

Converting it from `transformers` would need PyTorch, timm and torchvision, which are many times the size of all else
that finding people needs. The tests compare this graph with `transformers`.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from hardist.networks import runtime

_BACKBONE = "model.backbone.conv_encoder.model"
_EPSILON = 1e-5
"""The epsilon of batch and layer normalisation."""


def can_build(config: Mapping[str, Any]) -> bool:
    """Tell whether a `config.json` describes a DETR of the published kind."""
    usual = {"dilation": False, "position_embedding_type": "sine", "activation_function": "relu"}
    return (
        config.get("model_type") == "detr"
        and config.get("backbone") in ("resnet50", "resnet101")
        and config.get("use_timm_backbone", True)
        and all(config.get(key, value) == value for key, value in usual.items())
    )


def build_detr(config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> Any:
    """Build an `openvino.Model` from (1, 3, H, W) normalised pixels, of any size, to `logits` and `pred_boxes`.

    Parameters
    ----------
    config : mapping
        The content of a `config.json` for which `can_build` is true.
    weights : mapping
        The content of its `model.safetensors`.

    Returns
    -------
    openvino.Model
        Its outputs are (1, queries, classes + 1) logits, and (1, queries, 4) centres and sizes from 0 to 1.
    """
    layers = _Layers(weights)
    op = layers.op
    pixels = op.parameter([1, 3, -1, -1], np.float32)
    features = layers.convolution(layers.resnet(pixels), "model.input_projection")
    positions = layers.sine_positions(features, config["d_model"])
    tokens = op.transpose(op.reshape(features, [1, config["d_model"], -1], False), [0, 2, 1])

    heads = config["encoder_attention_heads"]
    for number in range(config["encoder_layers"]):
        name = f"model.encoder.layers.{number}"
        placed = op.add(tokens, positions)
        tokens = layers.attention(tokens, placed, placed, tokens, f"{name}.self_attn", heads)
        tokens = layers.feed_forward(tokens, name)

    heads = config["decoder_attention_heads"]
    placed = op.add(tokens, positions)
    queries = weights["model.query_position_embeddings.weight"][None]
    objects = op.constant(np.zeros_like(queries))
    for number in range(config["decoder_layers"]):
        name = f"model.decoder.layers.{number}"
        asking = op.add(objects, queries)
        objects = layers.attention(objects, asking, asking, objects, f"{name}.self_attn", heads)
        objects = layers.attention(objects, op.add(objects, queries), placed, tokens, f"{name}.encoder_attn", heads)
        objects = layers.feed_forward(objects, name)
    objects = layers.layer_norm(objects, "model.decoder.layernorm")

    hidden = op.relu(layers.linear(objects, "bbox_predictor.layers.0"))
    hidden = op.relu(layers.linear(hidden, "bbox_predictor.layers.1"))
    boxes = op.sigmoid(layers.linear(hidden, "bbox_predictor.layers.2"))
    return runtime.openvino().Model([layers.linear(objects, "class_labels_classifier"), boxes], [pixels])


class _Layers:
    """Adds layers to a graph, each with the weights that are saved under its name."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.op = runtime.openvino().opset13
        self._weights = weights

    def resnet(self, pixels: Any) -> Any:
        op = self.op
        features = op.relu(self.convolution(pixels, f"{_BACKBONE}.conv1", f"{_BACKBONE}.bn1", stride=2))
        features = op.max_pool(features, [2, 2], [1, 1], [1, 1], [1, 1], [3, 3]).output(0)
        for stage in range(1, 5):
            block = 0
            while f"{_BACKBONE}.layer{stage}.{block}.conv1.weight" in self._weights:
                stride = 2 if stage > 1 and block == 0 else 1
                features = self._bottleneck(features, f"{_BACKBONE}.layer{stage}.{block}", stride)
                block += 1
        return features

    def _bottleneck(self, features: Any, name: str, stride: int) -> Any:
        op = self.op
        branch = op.relu(self.convolution(features, f"{name}.conv1", f"{name}.bn1"))
        branch = op.relu(self.convolution(branch, f"{name}.conv2", f"{name}.bn2", stride=stride))
        branch = self.convolution(branch, f"{name}.conv3", f"{name}.bn3")
        if f"{name}.downsample.0.weight" in self._weights:
            features = self.convolution(features, f"{name}.downsample.0", f"{name}.downsample.1", stride=stride)
        return op.relu(op.add(branch, features))

    def convolution(self, features: Any, name: str, batch_norm: str = "", stride: int = 1) -> Any:
        """Convolve, with a batch normalisation folded into the kernel if one is named."""
        kernel = self._weights[f"{name}.weight"]
        if batch_norm:
            gain = self._weights[f"{batch_norm}.weight"] / np.sqrt(
                self._weights[f"{batch_norm}.running_var"] + _EPSILON
            )
            bias = self._weights[f"{batch_norm}.bias"] - gain * self._weights[f"{batch_norm}.running_mean"]
            kernel = kernel * gain[:, None, None, None]
        else:
            bias = self._weights[f"{name}.bias"]
        padding = [kernel.shape[-1] // 2] * 2
        convolved = self.op.convolution(features, kernel, [stride, stride], padding, padding, [1, 1])
        return self.op.add(convolved, bias[None, :, None, None])

    def sine_positions(self, features: Any, size: int) -> Any:
        """Encode each cell's row, and then its column, as (1, cells, size) sines and cosines."""
        op = self.op
        shape = op.shape_of(features)
        channel = np.arange(size // 2)
        frequencies = (2 * np.pi / 10000 ** (channel // 2 * 4 / size)).astype(np.float32)
        phases = (channel % 2 * np.pi / 2).astype(np.float32)
        grid = op.concat([op.gather(shape, [2, 3], 0), op.constant(np.array([size // 2], np.int64))], 0)
        encodings = []
        for axis, layout in (2, [-1, 1, 1]), (3, [1, -1, 1]):
            length = op.convert(op.gather(shape, axis, 0), np.float32)
            places = op.range(np.float32(1), op.add(length, np.float32(1)), np.float32(1), "f32")
            angles = op.multiply(op.reshape(op.divide(places, length), layout, False), frequencies)
            encodings.append(op.broadcast(op.sin(op.add(angles, phases)), grid))
        return op.reshape(op.concat(encodings, 2), [1, -1, size], False)

    def attention(self, residual: Any, queries: Any, keys: Any, values: Any, name: str, heads: int) -> Any:
        """Apply multi-head attention, add it to `residual`, and normalise."""
        op = self.op
        size = len(self._weights[f"{name}.q_proj.bias"])

        def by_head(tokens: Any, projection: str) -> Any:
            split = op.reshape(self.linear(tokens, f"{name}.{projection}"), [1, -1, heads, size // heads], False)
            return op.transpose(split, [0, 2, 1, 3])

        similarity = op.matmul(by_head(queries, "q_proj"), by_head(keys, "k_proj"), False, True)
        attention = op.softmax(op.multiply(similarity, np.float32(1 / math.sqrt(size // heads))), -1)
        mixed = op.transpose(op.matmul(attention, by_head(values, "v_proj"), False, False), [0, 2, 1, 3])
        update = self.linear(op.reshape(mixed, [1, -1, size], False), f"{name}.out_proj")
        return self.layer_norm(op.add(residual, update), f"{name}_layer_norm")

    def feed_forward(self, tokens: Any, name: str) -> Any:
        update = self.linear(self.op.relu(self.linear(tokens, f"{name}.fc1")), f"{name}.fc2")
        return self.layer_norm(self.op.add(tokens, update), f"{name}.final_layer_norm")

    def linear(self, tokens: Any, name: str) -> Any:
        product = self.op.matmul(tokens, self._weights[f"{name}.weight"], False, True)
        return self.op.add(product, self._weights[f"{name}.bias"])

    def layer_norm(self, tokens: Any, name: str) -> Any:
        standard = self.op.mvn(tokens, [-1], True, _EPSILON, "inside_sqrt")
        return self.op.add(self.op.multiply(standard, self._weights[f"{name}.weight"]), self._weights[f"{name}.bias"])
