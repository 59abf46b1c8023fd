"""Motion history images, their moments and the nearest neighbour (Su and Qiao 2005)."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from hardist.core.arrays import Arrays
from hardist.core.features import FeatureHandle
from hardist.core.pool import Pool, batches
from hardist.core.settings import Section
from hardist.errors import NoMotionError
from hardist.methods.base import Head, Recipe, Training
from hardist.methods.mhi.moments import hu_moments, regular_moments
from hardist.methods.mhi.motion_history import MotionHistory
from hardist.methods.mhi.neighbours import class_distances
from hardist.methods.mhi.zernike import indices, reconstruction_errors, zernike_magnitudes
from hardist.methods.sampling import MOST_CLIPS, random_rows
from hardist.methods.video_input import VideoInput
from hardist.readers.video import Frame, VideoSettings

if TYPE_CHECKING:
    from hardist.report.view import Panel, View

HIGHEST_ORDER = 20
IMAGES_FOR_ORDER = 32
"""Images of each class whose reconstructions choose the order."""
IMAGES_AT_ONCE = 512


class MhiSettings(Section):
    section: ClassVar[str] = "mhi"

    tau: int = Field(12, ge=1, le=255, description="Frames that a motion history image looks back.")
    threshold: int = Field(20, ge=0, le=254, description="Grey levels by which motion differs from the background.")
    silhouettes: bool = Field(True, description="Take frames that are white on black as ready-made masks.")
    moments: Literal["zernike", "regular", "hu"] = Field("zernike", description="What describes an image.")
    order: int | None = Field(
        None, ge=2, le=HIGHEST_ORDER, description="The highest order of moments. By default reconstruction chooses it."
    )
    tolerance: float = Field(
        0.05, ge=0, le=1, description="The share of the disc that a reconstruction may get wrong at the chosen order."
    )
    examples: int = Field(20_000, ge=1, description="Training images kept as neighbours, at most.")


class MhiInput(VideoInput):
    sections = VideoSettings, MhiSettings

    def extractor(self) -> "_Histories":
        return _Histories(**self._detection())

    def feature_key(self) -> tuple[str, dict[str, Any]]:
        return "mhi", {"version": 1, **self._detection()}

    def reach(self) -> tuple[int, int]:
        return MotionHistory.reach(self.settings[MhiSettings].tau)

    def _detection(self) -> dict[str, Any]:
        return self.settings[MhiSettings].model_dump(include={"tau", "threshold", "silhouettes"})


class MhiHead(Head):
    name = "mhi"
    multilabel = False
    sections = (MhiSettings,)

    def fit(self, pool: Pool, train: Training) -> Arrays:
        settings = self.settings[MhiSettings]
        seed = self.settings.seed
        random = np.random.default_rng(seed)
        classes = train.targets.shape[1]
        members = [
            [train.clips[i] for i in random.permutation(np.flatnonzero(in_class))] for in_class in train.targets.T
        ]
        errors = np.stack(pool.map(_errors, [clips[:IMAGES_FOR_ORDER] for clips in members], seed))
        # The first order at which every class is rebuilt well enough, or else the highest.
        enough = np.append(errors.max(axis=0)[2:-1] <= settings.tolerance, True)
        order = settings.order or 2 + int(enough.argmax())

        examples_per_class = max(settings.examples // classes, 1)
        members = [clips[: min(examples_per_class, max(MOST_CLIPS // classes, 16))] for clips in members]
        items = [
            (label, batch, examples_per_class // len(clips))
            for label, clips in enumerate(members)
            for batch in batches(clips, 32)
        ]
        examples_by_class: list[list[np.ndarray]] = [[] for _ in members]
        for (label, _, _), rows in zip(items, pool.stream(self._examples, items, order), strict=True):
            examples_by_class[label] += rows
        examples = np.concatenate([rows for clips in examples_by_class for rows in clips])
        if not len(examples):
            raise NoMotionError(self.name, "mhi.threshold")
        spread = examples.std(axis=0)
        mean = examples.mean(axis=0)
        spread = np.where(spread > 1e-4 * np.abs(examples).max(axis=0), spread, np.float32(1))
        return {
            "order": np.array(order),
            "errors": errors,
            "mean": mean,
            "spread": spread,
            "examples": (examples - mean) / spread,
            "counts": np.array([sum(map(len, clips)) for clips in examples_by_class]),
            "still": np.array([np.mean([not len(rows) for rows in clips]) for clips in examples_by_class]),
        }

    def describe(self, state: Arrays, features: Arrays) -> Arrays:
        rows = (self.moments(features["images"], int(state["order"])) - state["mean"]) / state["spread"]
        distances = class_distances(rows, state["examples"], state["counts"])
        return {"distances": distances, "time": features["time"], "frames": features["frames"]}

    def score(self, state: Arrays, clips: Sequence[Arrays]) -> np.ndarray:
        """Score each class in inverse proportion to a clip's mean distance from it. The scores sum to 1.

        A clip without motion is scored by how often each class's training clips had none.
        """
        nearness = np.array(
            [
                1 / (clip["distances"].mean(axis=0) + 1e-6) if len(clip["time"]) else state["still"] + 1e-6
                for clip in clips
            ]
        )
        return nearness / nearness.sum(axis=1, keepdims=True)

    def moments(self, images: np.ndarray, order: int) -> np.ndarray:
        """Compute (n, features) moments. There are as many regular moments as Zernike moments of that order."""
        measure = {
            "zernike": lambda batch: zernike_magnitudes(batch, order),
            "regular": lambda batch: regular_moments(batch, len(indices(order)) - 2),
            "hu": hu_moments,
        }[self.settings[MhiSettings].moments]
        return np.concatenate([measure(b) for b in np.array_split(images, len(images) // IMAGES_AT_ONCE + 1)])

    def panels(self, view: "View") -> Iterable["Panel"]:
        from hardist.methods.mhi.panels import panels

        return panels(view)

    def _examples(self, item: tuple[int, Sequence[FeatureHandle], int], order: int) -> list[np.ndarray]:
        label, clips, count = item
        random = np.random.default_rng((self.settings.seed, label))
        return [self.moments(random_rows(clip.load()["images"], count, random), order) for clip in clips]


MHI = Recipe({"video": MhiInput}, MhiHead)


def _errors(clips: Sequence[FeatureHandle], seed: int) -> np.ndarray:
    """Measure the mean reconstruction error at each order, on images drawn from one class's clips."""
    random = np.random.default_rng(seed)
    images = np.concatenate([random_rows(c.load()["images"], IMAGES_FOR_ORDER // len(clips), random) for c in clips])
    return reconstruction_errors(images > 0, HIGHEST_ORDER).sum(axis=0) / max(len(images), 1)


class _Histories(MotionHistory):
    def push(self, frame: Frame) -> None:
        self.add(frame.grey)
