"""A model's own resizing, cropping and normalising, without transformers and without torchvision."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from hardist.networks.weights import PREPROCESSING_FILES


def saved_settings(folder: Path) -> dict[str, Any]:
    """Read the settings of a model's processor, in whichever file its version of transformers put them."""
    files = [json.loads(path.read_bytes()) for name in PREPROCESSING_FILES if (path := folder / name).exists()]
    for content in files:
        settings = content.get("image_processor") or content.get("video_processor") or content
        if "size" in settings:
            return dict(settings)
    raise ValueError("its processor's settings give no size of picture.")


def colour_scaling(settings: Mapping[str, Any]) -> tuple[list[float], list[float]]:
    """Compute each colour's gain and offset from the settings of a transformers processor."""
    scale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
    mean, deviation = (settings["image_mean"], settings["image_std"]) if settings.get("do_normalize") else (0, 1)
    return (scale / np.full(3, deviation)).tolist(), (-np.full(3, mean) / deviation).tolist()


@dataclass(frozen=True)
class Preprocessing:
    """Resize, crop the centre, and then map each colour by `pixel * gain + offset`."""

    shortest_edge: int | None
    """What pictures are resized to, keeping their shape. With None they are stretched to `resized`."""
    resized: Sequence[int] | None
    shape: Sequence[int]
    """Height and width after the crop."""
    resample: int
    gain: Sequence[float]
    offset: Sequence[float]

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self | None:
        """Read the settings of a transformers processor. Return None if they give pictures no fixed shape."""
        size = settings.get("size") or {}
        edge = size.get("shortest_edge")
        resized = _height_and_width(size)
        shape = _height_and_width(settings.get("crop_size")) if settings.get("do_center_crop") else resized
        if edge and (share := settings.get("crop_pct")):
            edge, shape = int(edge / share), (edge, edge)
        if not shape or not (edge or resized):
            return None
        return cls(edge, resized, shape, int(settings.get("resample", 2)), *colour_scaling(settings))

    def cropped(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        """Resize and crop (H, W, 3) uint8 pictures of one size, giving (n, height, width, 3) uint8."""
        original = pictures[0].shape[:2]
        height, width = self.resized or [int((self.shortest_edge or 0) * side / min(original)) for side in original]
        if (height, width) != original:
            pictures = [np.asarray(Image.fromarray(p).resize((width, height), self.resample)) for p in pictures]
        top, left = (height - self.shape[0]) // 2, (width - self.shape[1]) // 2
        return np.stack([picture[top : top + self.shape[0], left : left + self.shape[1]] for picture in pictures])


def _height_and_width(size: Any) -> tuple[int, int] | None:
    if isinstance(size, int):
        return size, size
    return (size["height"], size["width"]) if size and size.get("height") else None
