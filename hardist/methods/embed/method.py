"""`embed`: a frozen pretrained network on windows of the clip, their mean, and an SVM."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from hardist.core.arrays import Arrays
from hardist.core.settings import Section
from hardist.learning.cosine import cosines
from hardist.methods.base import Inspect, Recipe
from hardist.methods.embed.shots import shot_samples, squeezed
from hardist.methods.kernel import KernelHead, SvmSettings
from hardist.methods.video_input import VideoInput
from hardist.networks.weights import find_weights, require_extra
from hardist.readers.video import Frame, VideoSettings

if TYPE_CHECKING:
    from hardist.networks.embedder import Network

_PICTURES = 24
"""About so many frames of a window are kept, to find its cuts and to choose the network's frames from."""
_PICTURES_A_ROW = 3


class EmbedSettings(Section):
    section: ClassVar[str] = "embed"
    adjustable: ClassVar[frozenset[str]] = frozenset({"model", "device"})

    model: str = Field(
        "microsoft/xclip-base-patch32", min_length=1, description="A model's name on huggingface.co, or its folder."
    )
    revision: str = Field("", description="A branch, tag or commit. A run pins it, and by default takes the latest.")
    window: float = Field(2, gt=0, le=60, description="Seconds of video that the network sees at a time.")
    squeeze: float = Field(
        1.333, ge=1, description="The most that a frame is squeezed towards a square before the model's centre crop."
    )
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="`auto` uses a CUDA GPU where a worker has one.")
    precision: Literal["auto", "float32"] = Field(
        "auto", description="`auto` uses bfloat16 on workers whose hardware has it."
    )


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
        return {"embed.model": model, "embed.revision": revision}

    def _window(self) -> tuple[int, int]:
        """Frames from one kept picture to the next, and pictures in a window."""
        frames = max(round(self.embed.window * self.source.fps), 1)
        return max(round(frames / _PICTURES), 1), min(frames, _PICTURES)

    def extractor(self) -> "_Extractor":
        require_extra()
        from hardist.networks.embedder import load_network

        embed = self.embed
        network = load_network(embed.model, embed.revision, embed.device, embed.precision)
        return _Extractor(network, *self._window(), embed.squeeze)

    def feature_key(self) -> tuple[str, dict[str, Any]]:
        # The revision alone tells the weights, so a model's folder may move.
        embed = self.embed
        key = {"version": 1, "weights": embed.revision or embed.model, "window": list(self._window())}
        return "embed", key | embed.model_dump(include={"squeeze", "precision"})

    def reach(self) -> tuple[int, int]:
        stride, pictures = self._window()
        return stride * pictures, stride * pictures


class EmbedHead(KernelHead):
    name = "embed"
    sections = (SvmSettings,)

    def encoder_key(self) -> Any:
        return None

    def encode(self, state: Arrays, described: Arrays) -> np.ndarray:
        rows = described["embeddings"]
        return rows.sum(axis=0, dtype=np.float32) / max(len(rows), 1)

    def fit_kernel(self, vectors: np.ndarray, targets: np.ndarray, option: None) -> Arrays:
        return {"mean": vectors.mean(axis=0)}

    def kernel(self, parameters: Arrays, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        # Embeddings share a large mean, which says nothing of the action.
        return np.exp(cosines(a - parameters["mean"], b - parameters["mean"]) - 1)


EMBED = Recipe({"video": EmbedInput}, EmbedHead)


class _Extractor:
    """Embeds each shot of each window. Its vector fills a row every few frames, so longer shots weigh more."""

    def __init__(self, network: "Network", stride: int, pictures: int, squeeze: float) -> None:
        self._network, self._stride, self._full, self._squeeze = network, stride, pictures, squeeze
        self._frames = self._done = 0
        self._pictures: list[np.ndarray] = []
        self._times: list[int] = []
        self._rows: list[np.ndarray] = []

    def push(self, frame: Frame) -> None:
        if self._frames % self._stride == 0:
            self._pictures.append(frame.rgb(self._network.side))
            if len(self._pictures) == self._full:
                self._embed()
        self._frames += 1

    def finish(self) -> Arrays:
        if len(self._pictures) >= self._full / 4 or not self._rows:
            self._embed()
        return {"time": np.array(self._times), "embeddings": np.stack(self._rows), "frames": np.array(self._frames)}

    def _embed(self) -> None:
        for start, end, pictures in shot_samples(self._pictures, count=self._network.frames, shortest=self._full // 4):
            times = [self._stride * (self._done + number) for number in range(start, end, _PICTURES_A_ROW)]
            self._times += times
            self._rows += [self._network(squeezed(pictures, most=self._squeeze))] * len(times)
        self._done += len(self._pictures)
        self._pictures = []
