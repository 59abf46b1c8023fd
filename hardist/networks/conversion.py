"""From PyTorch to OpenVINO's files. It is done once a machine, and only this step needs PyTorch."""

import platform
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from hardist.networks import runtime
from hardist.networks.drawn_windows import drawn_window
from hardist.networks.quantisation import linear_layers, quantise
from hardist.networks.towers import VisionTower

_CALIBRATION_WINDOWS, _CHECK_WINDOWS = 12, 4
_FEWEST_WEIGHTS = 5_000_000
"""In linear layers. A network with fewer gains too little from int8."""
_MOST_ERROR = 0.2
"""How far int8 may move the vectors, as a share of how far those of different windows lie apart."""


def convert(module: torch.nn.Module, example: torch.Tensor, *, any_shape: bool = False) -> Any:
    """Convert a module of one input to an `openvino.Model`, for the shape of `example` unless `any_shape` is set."""
    shape = [-1] * example.ndim if any_shape else list(example.shape)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        return runtime.openvino().convert_model(module.eval(), example_input=example, input=[shape])


def converted_tower(tower: VisionTower) -> Any:
    """Convert the tower for one window. Return None if OpenVINO does not compute what PyTorch does."""
    inputs = tower.inputs([list(_window(tower, 0))])
    expected = tower(*inputs)
    if not tower.preprocessing:
        return None
    try:
        model = convert(tower, torch.from_numpy(_window(tower, 1)))
        actual = runtime.CompiledNetwork(model, "float32")(inputs[0].numpy())
    except Exception:  # OpenVINO's own errors have no narrower base.
        return None
    same = all(np.linalg.norm(a - b.numpy()) <= 0.01 * b.norm() for a, b in zip(actual, expected, strict=True))
    return model if same else None


def converted_detector(folder: Path, example: np.ndarray) -> Any:
    """Convert an object detection model of transformers for pixels of the example's shape."""
    model, report = transformers.AutoModelForObjectDetection.from_pretrained(
        folder,
        use_safetensors=True,
        trust_remote_code=False,
        attn_implementation="eager",
        dtype=torch.float32,
        output_loading_info=True,
    )
    if report["missing_keys"]:
        raise ValueError(f"its weights lack {min(report['missing_keys'])}.")
    try:
        return convert(_LogitsAndBoxes(model), torch.from_numpy(example))
    except Exception as error:  # OpenVINO's own errors have no narrower base.
        raise ValueError("OpenVINO cannot convert it.") from error


class _LogitsAndBoxes(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        outputs = self.model(pixel_values=pixels)
        return outputs.logits, outputs.pred_boxes


def quantised_tower(model: Any, tower: VisionTower) -> Any:
    """Quantise the converted tower to int8. Return None if that gains nothing or moves its vectors too far here."""
    weights = sum(np.prod(list(layer.get_input_shape(1))) for group in linear_layers(model) for layer in group)
    if weights < _FEWEST_WEIGHTS or platform.machine().lower() not in ("x86_64", "amd64"):
        return None
    windows = [_window(tower, seed) for seed in range(_CALIBRATION_WINDOWS + _CHECK_WINDOWS)]
    try:
        quantised = quantise(model, windows[_CHECK_WINDOWS:])
        exact, rounded = (_vectors(network, windows[:_CHECK_WINDOWS]) for network in (model, quantised))
    except RuntimeError:  # OpenVINO has no integer kernel for some layer.
        return None
    error = np.linalg.norm(rounded - exact) / np.linalg.norm(exact - exact.mean(axis=0))
    return quantised if error <= _MOST_ERROR else None


def _vectors(model: Any, windows: list[np.ndarray]) -> np.ndarray:
    network = runtime.CompiledNetwork(model)
    return np.concatenate([network(window)[0].mean(axis=1) for window in windows])


def _window(tower: VisionTower, seed: int) -> np.ndarray:
    height, width = tower.preprocessing.shape if tower.preprocessing else [tower.side or 224] * 2
    return drawn_window(seed, frames=tower.frames, height=height, width=width)
