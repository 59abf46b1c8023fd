"""Post-training quantisation of an OpenVINO network's linear layers to int8.

Weights get a scale for each output. What a layer takes in is treated in one of two ways:

- Mostly it gets one fixed range, after the widest channels have passed some of their width on to the weights.
- Behind a GELU or ReLU, a few tokens of a transformer are a hundred times larger than the rest, and a fixed range
  would round the rest away. There each token is scaled by its own largest value, as the network runs.

Attention, normalisation and sums stay in floating point. NNCF's fixed ranges are no faster, and move X-CLIP's vectors
eight times as far.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hardist.networks import runtime

_ACTIVATION_FLOOR = -0.3
"""GELU, SiLU and ReLU never give less."""
_NEVER_NEGATIVE = ("Relu", "MaxPool")
_HEADROOM = 1.2
"""How much larger than in the examples a convolution's input may be."""
_TINY = np.float32(1e-6)


def quantise(model: Any, examples: Iterable[np.ndarray]) -> Any:
    """Copy a network, with linear layers that multiply in int8.

    Parameters
    ----------
    model : openvino.Model
        In float32, with one input.
    examples : iterable of arrays
        Inputs from which the ranges are taken. A dozen are enough.

    Returns
    -------
    openvino.Model

    Examples
    --------
    >>> network = runtime.CompiledNetwork(quantise(model, windows))  # doctest: +SKIP
    """
    model = model.clone()
    groups = linear_layers(model)
    for layers, (low, high) in zip(groups, _ranges(model, groups, examples), strict=True):
        if low.min() > _ACTIVATION_FLOOR and high.max() > 1:
            _scale_each_token(layers, np.float32(low.min()))
        else:
            _fix_range(layers, low, high)
    model.validate_nodes_and_infer_types()
    return model


def quantise_convolutions(model: Any, examples: Iterable[np.ndarray]) -> Any:
    """Copy a network, with int8 for the convolutions that follow a ReLU. The parameters are those of `quantise`."""
    ov = runtime.openvino()
    op = ov.opset13
    model = model.clone()
    layers_of = defaultdict(list)
    for node in model.get_ordered_ops():
        if node.get_type_name() == "Convolution" and node.input_value(0).get_node().get_type_name() in _NEVER_NEGATIVE:
            layers_of[node.input_value(0)].append(node)
    peaks = [op.reduce_max(source, [0, 1, 2, 3]) for source in layers_of]
    probe = runtime.CompiledNetwork(ov.Model(peaks, model.get_parameters()))
    for (source, layers), peak in zip(layers_of.items(), np.max(list(map(probe, examples)), axis=0), strict=True):
        # Skip connections take the rounded values too, so that they stay in int8 from block to block.
        consumers = [
            target for target in source.get_target_inputs() if target.get_node().get_type_name() != "ReduceMax"
        ]
        rounded = _rounded(source, 0, _HEADROOM * peak + _TINY)
        for consumer in consumers:
            consumer.replace_source_output(rounded.output(0))
        for layer in layers:
            layer.input(1).replace_source_output(_rounded_weights(_weights(layer)).output(0))
    model.validate_nodes_and_infer_types()
    return model


def linear_layers(model: Any) -> list[list[Any]]:
    """Find the products with an (outputs, inputs) matrix of weights, grouped by their input."""
    groups = defaultdict(list)
    for node in model.get_ordered_ops():
        if node.get_type_name() == "MatMul" and node.get_attributes() == {"transpose_a": False, "transpose_b": True}:
            source, weights = node.input_values()
            if weights.get_node().get_type_name() == "Constant" and len(weights.get_shape()) == 2:
                groups[source].append(node)
    return list(groups.values())


def _weights(layer: Any) -> np.ndarray:
    return np.asarray(layer.input_value(1).get_node().data)


def _ranges(model: Any, groups: Sequence[Sequence[Any]], examples: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Measure the least and the greatest value of each input channel, as (2, inputs) for each group."""
    ov = runtime.openvino()
    op = ov.opset13
    probes = []
    for layer, *_ in groups:
        tokens = op.reshape(layer.input_value(0), [-1, _weights(layer).shape[1]], False)
        probes.append(op.concat([op.reduce_min(tokens, 0, True), op.reduce_max(tokens, 0, True)], 0))
    probe = runtime.CompiledNetwork(ov.Model(probes, model.get_parameters()))
    seen = map(np.stack, zip(*map(probe, examples), strict=True))
    return [np.stack([extremes[:, 0].min(axis=0), extremes[:, 1].max(axis=0)]) for extremes in seen]


def _fix_range(layers: Sequence[Any], low: np.ndarray, high: np.ndarray) -> None:
    op = runtime.openvino().opset13
    reach = np.maximum(-low, high) + 1e-4
    largest_weight = np.max([np.abs(_weights(layer)).max(axis=0) for layer in layers], axis=0) + _TINY
    smoothing = np.sqrt(reach / largest_weight).astype(np.float32)
    limit = (reach / smoothing).max()
    rounded = _rounded(op.multiply(layers[0].input_value(0), 1 / smoothing), -limit * 128 / 127, limit)
    for layer in layers:
        _replace(layer, _product(rounded, _weights(layer) * smoothing))


def _scale_each_token(layers: Sequence[Any], floor: np.float32) -> None:
    op = runtime.openvino().opset13
    source = layers[0].input_value(0)
    span = op.maximum(op.subtract(op.reduce_max(source, -1, True), floor), _TINY)
    rounded = _rounded(op.multiply(op.subtract(source, floor), op.divide(np.float32(1), span)), 0, 1)
    for layer in layers:
        weights = _weights(layer)
        _replace(layer, op.add(op.multiply(_product(rounded, weights), span), floor * weights.sum(axis=1)))


def _rounded(values: Any, low: float, high: float) -> Any:
    """Round values to 256 levels. OpenVINO runs a product of these and int8 weights in integers."""
    ends = np.float32(low), np.float32(high)
    return runtime.openvino().opset13.fake_quantize(values, *ends, *ends, 256)


def _product(rounded: Any, weights: np.ndarray) -> Any:
    return runtime.openvino().opset13.matmul(rounded, _rounded_weights(weights), False, True)


def _rounded_weights(weights: np.ndarray) -> Any:
    """Store weights as int8, with a scale for each output."""
    op = runtime.openvino().opset13
    largest = np.abs(weights).max(axis=tuple(range(1, weights.ndim)), keepdims=True)
    steps = (largest / 127).clip(min=1e-12).astype(np.float32)
    whole = op.constant(np.rint(weights / steps).astype(np.int8))
    return op.multiply(op.convert(whole, np.float32), steps)


def _replace(layer: Any, node: Any) -> None:
    for consumer in layer.output(0).get_target_inputs():
        consumer.replace_source_output(node.output(0))
