"""`embed`: a frozen pretrained network on windows of the clip, their mean, and an SVM."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from hardist.core.arrays import Arrays
from hardist.core.settings import Section, Settings
from hardist.learning.cosine import cosines
from hardist.methods.base import Inspect, Recipe
from hardist.methods.embed.extractor import EmbedExtractor, mean_row
from hardist.methods.kernel import KernelHead, SvmSettings
from hardist.methods.video_input import VideoInput
from hardist.networks.weights import find_weights, require_extra
from hardist.readers.video import VideoSettings

_PICTURES = 24
"""About this many frames of a window are kept, to find its cuts and to choose the network's frames from."""
_SPREAD_WEIGHT = 2


class EmbedSettings(Section):
    section: ClassVar[str] = "embed"
    adjustable: ClassVar[frozenset[str]] = frozenset({"model", "device"})
    in_version_1: ClassVar[Mapping[str, Any]] = {"low_light": False, "dynamics": False}

    model: str = Field(
        "microsoft/xclip-base-patch32", min_length=1, description="A model's name on huggingface.co, or its folder."
    )
    revision: str = Field("", description="A branch, tag or commit. A run pins it, and by default takes the latest.")
    window: float = Field(2, gt=0, le=60, description="Seconds of video that the network sees at a time.")
    squeeze: float = Field(
        1.333, ge=1, description="The most that a frame is squeezed towards a square before the model's centre crop."
    )
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="`auto` uses a CUDA GPU where a worker has one.")
    precision: Literal["int8", "bfloat16", "float32"] = Field(
        "int8", description="The least that may be used. Where it does not suit the hardware or the model, the next is."
    )
    low_light: bool = Field(True, description="Whether very dark shots are lifted to a normal exposure and denoised.")
    dynamics: bool = Field(
        True, description="Whether the classifier also sees how the frames' vectors drift and vary within a window."
    )

    @field_validator("precision", mode="before")
    @classmethod
    def _named(cls, precision: Any) -> Any:
        """Translate "auto", which is what models of format version 1 call bfloat16."""
        return "bfloat16" if precision == "auto" else precision


class EmbedInput(VideoInput):
    sections = (VideoSettings, EmbedSettings)

    @property
    def embed(self) -> EmbedSettings:
        return self.settings[EmbedSettings]

    def settle(self, inspect: Inspect) -> Mapping[str, Any]:
        require_extra()
        model = self.embed.model
        folder, revision = find_weights(model, self.embed.revision)
        model = str(folder.resolve()) if folder == Path(model).expanduser() else model
        return self.pinned_tracking() | {"embed.model": model, "embed.revision": revision}

    def cache_key(self) -> list[Any]:
        """Leave out the size of grey frames, which a fused method may pin. The network has a size of its own."""
        *features, source = super().cache_key()
        return [*features, {name: value for name, value in source.items() if name not in ("short_side", "enlarge")}]

    def _window(self) -> tuple[int, int]:
        """Return the frames from one kept picture to the next, and the pictures in a window."""
        frames = max(round(self.embed.window * self.source.fps), 1)
        return max(round(frames / _PICTURES), 1), min(frames, _PICTURES)

    def extractor(self) -> EmbedExtractor:
        require_extra()
        from hardist.networks.embedder import load_embedder

        embed = self.embed
        embedder = load_embedder(embed.model, embed.revision, embed.device, embed.precision)
        return EmbedExtractor(embedder, *self._window(), squeeze=embed.squeeze, low_light=embed.low_light)

    def feature_key(self) -> tuple[str, dict[str, Any]]:
        # The revision alone tells the weights, so a model's folder may move.
        embed = self.embed
        key = {"version": 2, "weights": embed.revision or embed.model, "window": list(self._window())}
        return "embed", key | embed.model_dump(include={"squeeze", "precision", "low_light"})

    def reach(self) -> tuple[int, int]:
        stride, pictures = self._window()
        return stride * pictures, stride * pictures


class EmbedHead(KernelHead):
    name = "embed"
    sections = (EmbedSettings, SvmSettings)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._dynamics = settings[EmbedSettings].dynamics

    def fit_key(self) -> Any:
        return [self.settings.dump([SvmSettings]), self._dynamics]

    def encoder_key(self) -> Any:
        return self._dynamics

    def encode(self, state: Arrays, described: Arrays) -> np.ndarray:
        appearance = mean_row(described["embeddings"])
        if not self._dynamics:
            return appearance
        return np.concatenate(
            [appearance, mean_row(described["drift"]), _SPREAD_WEIGHT * mean_row(described["spread"])]
        )

    def fit_kernel(self, vectors: np.ndarray, targets: np.ndarray, option: None) -> Arrays:
        return {"mean": vectors.mean(axis=0)}

    def kernel(self, parameters: Arrays, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        # Embeddings share a large mean, which says nothing of the action.
        return np.exp(cosines(a - parameters["mean"], b - parameters["mean"]) - 1)


EMBED = Recipe({"video": EmbedInput}, EmbedHead)
