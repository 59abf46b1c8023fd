"""People's boxes from an object detection model of `transformers`, run by OpenVINO.

DETR needs no PyTorch. Any other model is converted from PyTorch, once for each machine and shape of picture.
"""

import json
import platform
import re
from collections.abc import Mapping
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from hardist.core.digest import digest
from hardist.errors import InputError
from hardist.networks import detr, runtime
from hardist.networks.drawn_windows import drawn_window
from hardist.networks.preprocessing import colour_scaling, saved_settings
from hardist.networks.quantisation import quantise_convolutions
from hardist.networks.weights import find_weights

DETR = "facebook/detr-resnet-50"
_DETR_REVISION = "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
_SETTING = "tracking.detector"
_VERSION = 1
"""The version of what the cache holds."""
_PERSON_LABELS = ("person", "people", "pedestrian", "human")
_LEAST_SCORE = {"softmax": 0.7, "sigmoid": 0.35}
"""The probability from which a box counts. Models that score each class by itself give much lower ones."""
_STRIDE = 32
_ASPECTS = np.array([9 / 16, 3 / 4, 1, 4 / 3, 16 / 9])
"""The shapes for which a model is converted, as width over height. A picture is stretched to the nearest."""
_CALIBRATION_PICTURES = 12


def split_revision(model: str) -> tuple[str, str]:
    """Split `NAME@REVISION`. The revision is empty if there is none.

    Examples
    --------
    >>> split_revision("models/detr@files-3fa2"), split_revision("C:/me@work/detr")
    (('models/detr', 'files-3fa2'), ('C:/me@work/detr', ''))
    """
    match = re.fullmatch(r"(.+)@([0-9a-f]{40}|files-[0-9a-f]+)", model)
    return (match[1], match[2]) if match else (model, "")


def pinned(model: str) -> str:
    """Give a model's name or folder as `NAME@REVISION`. The default model is not looked up for that."""
    name, revision = split_revision(model)
    if revision:
        return model
    if name == DETR:
        return f"{DETR}@{_DETR_REVISION}"
    folder = Path(name).expanduser().absolute()
    if not folder.is_dir():
        return f"{name}@{_latest_revision(name, ())}"
    return f"{folder}@{_latest_revision(str(folder), tuple(path.stat().st_mtime_ns for path in folder.iterdir()))}"


@lru_cache(maxsize=8)
def _latest_revision(name: str, _changed: tuple[int, ...]) -> str:
    return _find(name, "")[1]


def _find(name: str, revision: str) -> tuple[Path, str]:
    _require(name, "poses", "huggingface_hub", "safetensors")
    try:
        return find_weights(name, revision, _SETTING)
    except InputError as error:
        raise InputError(f"{error} To find people without a detector, set {_SETTING}=none.") from None


def _require(name: str, extra: str, *packages: str) -> None:
    if not all(map(find_spec, packages)):
        raise InputError(f'The detector {name} needs an extra. In your clone of hardist, run: pip install ".[{extra}]"')


class ObjectDetector:
    """Finds people with one model, on the calling thread. The model is fetched if this machine lacks it.

    Parameters
    ----------
    model : str
        A name on huggingface.co or a folder, with or without `@REVISION`.
    precision : {"auto", "float32"}
        With `auto`, DETR's convolutions are in int8 on x86 processors.

    Examples
    --------
    >>> boxes, scores = ObjectDetector(DETR).detect(picture, 416)  # doctest: +SKIP
    """

    def __init__(self, model: str, precision: runtime.Precision = "auto") -> None:
        self._name, self._revision = split_revision(pinned(model))
        self._precision = precision
        self._networks: dict[tuple[int, int] | None, runtime.CompiledNetwork] = {}
        folder = runtime.cached(f"detector-{digest(_VERSION, self._revision)}", self._describe)
        with runtime.reading_cache(folder):
            self._description = json.loads((folder / "detector.json").read_bytes())

    def prepare(self) -> None:
        """Make the network ready on this machine, or say what is missing. `detect` would do so on its first call."""
        if self._description["is_detr"]:
            self._blob(None)
        else:
            _require(self._name, "embed", "torch", "transformers")

    def detect(self, picture: np.ndarray, short_side: int) -> tuple[np.ndarray, np.ndarray]:
        """Find people in an (H, W, 3) uint8 RGB picture.

        Returns (n, 2, 2) corners in its pixels, and (n,) scores that run from 0 at the least probability that counts
        to 1. A model that was trained on one size of picture sees that size, whatever `short_side` is.
        """
        from scipy.special import expit, softmax

        height, width = picture.shape[:2]
        shape = self._shape(width / height, short_side)
        network = self._network(None if self._description["is_detr"] else shape)
        logits, boxes = (output[0] for output in network(self._pixels(picture, shape)))
        # DETR and its like have one more class, for "no object".
        kind = "softmax" if logits.shape[1] > self._description["classes"] else "sigmoid"
        probabilities = softmax(logits, axis=1) if kind == "softmax" else expit(logits)
        scores = (probabilities[:, self._description["person"]] - _LEAST_SCORE[kind]) / (1 - _LEAST_SCORE[kind])
        centres, sizes = np.split(boxes[scores > 0], 2, axis=1)
        corners = np.stack([centres - sizes / 2, centres + sizes / 2], axis=1).clip(0, 1)
        return corners * [width, height], scores[scores > 0]

    def _shape(self, aspect: float, short_side: int) -> tuple[int, int]:
        """Choose the height and width that the network sees."""
        if self._description["shape"]:
            return tuple(self._description["shape"])
        if not self._description["is_detr"]:
            aspect = _ASPECTS[np.abs(np.log(_ASPECTS / aspect)).argmin()]
        sides = np.array([1, aspect]) / min(aspect, 1)
        sides *= short_side * min(2 / sides.max(), 1)
        height, width = _STRIDE * np.maximum(sides / _STRIDE, 1).round()
        return int(height), int(width)

    def _pixels(self, picture: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        interpolation = cv2.INTER_AREA if len(picture) > 1.5 * shape[0] else cv2.INTER_LINEAR
        resized = cv2.resize(picture, shape[::-1], interpolation=interpolation)
        gain, offset = np.array([self._description["gain"], self._description["offset"]], np.float32)[..., None, None]
        return np.asarray(np.ascontiguousarray(resized.transpose(2, 0, 1)) * gain + offset)[None]

    def _network(self, shape: tuple[int, int] | None) -> runtime.CompiledNetwork:
        if shape not in self._networks:
            self._networks[shape] = runtime.CompiledNetwork(self._blob(shape), self._precision)
        return self._networks[shape]

    def _blob(self, shape: tuple[int, int] | None) -> Path:
        key = digest(_VERSION, self._revision, shape, self._precision, runtime.machine_key())
        return runtime.cached(f"detector-{key}", partial(self._compile, shape)) / "detector.blob"

    def _describe(self, folder: Path) -> None:
        """Write down what is needed of the model's files, so that they are not looked up again."""
        source = _find(self._name, self._revision)[0]
        config = json.loads((source / "config.json").read_bytes())
        labels = {label.casefold(): int(number) for number, label in config.get("id2label", {}).items()}
        person = next((labels[label] for label in _PERSON_LABELS if label in labels), None)
        if person is None:
            raise InputError(f"{self._name} has no class called 'person'. Set {_SETTING} to a detector of people.")
        try:
            processor = saved_settings(source)
        except ValueError as error:
            raise InputError(f"{self._name} cannot be used: {error} Set {_SETTING} to another model.") from None
        size = processor["size"] if isinstance(processor["size"], Mapping) else {}
        gain, offset = colour_scaling(processor)
        description = {
            "is_detr": detr.can_build(config) and (source / "model.safetensors").exists(),
            "classes": len(config["id2label"]),
            "person": person,
            "shape": [size["height"], size["width"]] if size.get("height") else None,
            "gain": gain,
            "offset": offset,
        }
        (folder / "detector.json").write_text(json.dumps(description))

    def _compile(self, shape: tuple[int, int] | None, folder: Path) -> None:
        source = _find(self._name, self._revision)[0]
        model = self._converted(source, shape) if shape else self._built(source)
        runtime.CompiledNetwork(model, self._precision).save(folder / "detector.blob")

    def _built(self, source: Path) -> Any:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        try:
            weights = {
                name: array.astype(np.float32) for name, array in load_file(source / "model.safetensors").items()
            }
            model = detr.build_detr(json.loads((source / "config.json").read_bytes()), weights)
        except (KeyError, SafetensorError, TypeError):
            raise InputError(f"The weights of {self._name} are damaged, or not DETR's. Download it again.") from None
        if self._precision == "float32" or platform.machine().lower() not in ("x86_64", "amd64"):
            return model
        pictures = (drawn_window(seed, frames=1, height=256, width=320)[0] for seed in range(_CALIBRATION_PICTURES))
        return quantise_convolutions(model, [self._pixels(picture, (256, 320)) for picture in pictures])

    def _converted(self, source: Path, shape: tuple[int, int]) -> Any:
        _require(self._name, "embed", "torch", "transformers")
        from hardist.networks.conversion import converted_detector
        from hardist.networks.towers import loading

        example = self._pixels(drawn_window(0, frames=1, height=shape[0], width=shape[1])[0], shape)
        with loading(self._name, _SETTING):
            return converted_detector(source, example)
