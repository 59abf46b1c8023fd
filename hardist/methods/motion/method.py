"""`motion`: HOG, HOF and MBH along dense trajectories, as Fisher vectors, with a linear SVM."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from hardist.core.arrays import Arrays, nest, part
from hardist.core.pool import Pool
from hardist.core.settings import Section
from hardist.errors import NoMotionError
from hardist.learning.cosine import cosines, unit_rows
from hardist.learning.kmeans import count_rows
from hardist.learning.mixture import fit_mixture
from hardist.learning.pca import principal_components
from hardist.methods.base import Recipe, Training
from hardist.methods.kernel import MIRROR, KernelHead, SvmSettings, mirror_options
from hardist.methods.motion.fisher import even_and_odd, fisher_vector, power_normalised
from hardist.methods.motion.histograms import CHANNELS
from hardist.methods.motion.trajectories import HOP, Trajectories
from hardist.methods.motion.tubes import channel, mirrored_columns
from hardist.methods.sampling import random_rows, sample_rows
from hardist.methods.video_input import VideoInput
from hardist.readers.video import Frame, VideoSettings

if TYPE_CHECKING:
    from hardist.report.view import Panel, View


class MotionSettings(Section):
    section: ClassVar[str] = "motion"

    rate: float = Field(8, gt=0, description="Steps of optical flow a second, rounded to whole frames a step.")
    side: int = Field(
        90, ge=32, le=540, description="The short side of the flow in pixels. Keep `video.short_side` twice as large."
    )
    sizes: tuple[Annotated[int, Field(ge=4, le=540, multiple_of=4)], ...] = Field(
        (16, 24, 40), min_length=1, description="Widths of the tubes, in pixels of the flow."
    )
    lengths: tuple[Annotated[int, Field(ge=1, le=60)], ...] = Field(
        (3, 6, 12), min_length=1, description="Lengths of the tubes, in steps."
    )
    least_speed: float = Field(
        0.037, ge=0, description="Slower tubes are dropped. In short sides of the frame a second."
    )
    dimensions: int = Field(40, ge=1, le=96, description="Principal components kept of each of the four histograms.")
    components: int = Field(96, ge=2, le=1024, multiple_of=2, description="Gaussians in each histogram's mixture.")
    sample: int = Field(50_000, ge=1, description="Tubes that the components and the mixtures are fitted on.")
    mirror: bool | None = Field(None, description=MIRROR)


class MotionInput(VideoInput):
    sections = (VideoSettings, MotionSettings)

    def _tubes(self) -> dict[str, Any]:
        motion, fps = self.settings[MotionSettings], self.source.fps
        stride = max(round(fps / motion.rate), 1)
        least = motion.least_speed * motion.side * stride / fps
        shapes = {"sizes": sorted(set(motion.sizes)), "lengths": sorted(set(motion.lengths))}
        return {"stride": stride, "side": motion.side, "least": least, **shapes}

    def extractor(self) -> "_Extractor":
        return _Extractor(Trajectories(**self._tubes()))

    def feature_key(self) -> tuple[str, dict[str, Any]]:
        return "motion", {"version": 1, **self._tubes()}

    def reach(self) -> tuple[int, int]:
        stride = self._tubes()["stride"]
        return stride * (max(self.settings[MotionSettings].lengths) + 1), stride * HOP

    def panels(self, view: "View") -> Iterable["Panel"]:
        from hardist.methods.motion.panels import panels

        return panels(view)


class MotionHead(KernelHead):
    """Axes and mixtures are symmetric under a mirror, so one Fisher vector also holds that of the mirror image."""

    name = "motion"
    sections = (MotionSettings, SvmSettings)

    @property
    def motion(self) -> MotionSettings:
        return self.settings[MotionSettings]

    def encoder_key(self) -> Any:
        return self.motion.model_dump(include={"dimensions", "components", "sample"})

    def fit_encoder(self, pool: Pool, train: Training) -> Arrays:
        motion, seed = self.motion, self.settings.seed
        sample = sample_rows(pool, train.clips, _draw, motion.sample, seed, block_rows=25_000)
        if not count_rows(pool, sample):
            raise NoMotionError(self.name, "motion.least_speed")
        fitted = {}
        for name in CHANNELS:
            whitening = _whitening(pool, pool.hold(_both_ways, sample, name), name, motion.dimensions)
            blocks = pool.hold(_project_sample, sample, name, whitening)
            fitted[name] = whitening | fit_mixture(pool, blocks, motion.components, seed=seed, signs=whitening["signs"])
        return nest(**fitted)

    def describe(self, state: Arrays, features: Arrays) -> Arrays:
        rows = {
            name: _project(features["descriptors"], features["places"], name, part(state, name)) for name in CHANNELS
        }
        return {"time": features["time"], "frames": features["frames"], **rows}

    def encode(self, state: Arrays, described: Arrays) -> np.ndarray:
        halves = [
            even_and_odd(power_normalised(fisher_vector(described[name], part(state, name))), state[f"{name}/signs"])
            for name in CHANNELS
        ]
        return np.hstack(halves).ravel().astype(np.float16)

    def kernel_options(self) -> Sequence[bool]:
        return mirror_options(self.motion.mirror)

    def fit_kernel(self, vectors: np.ndarray, targets: np.ndarray, option: bool) -> Arrays:
        return {"mirror": np.array(option)}

    def kernel(self, parameters: Arrays, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        # The mean of a vector and its mirror image is its even half.
        used = a.shape[1] // 2 if parameters["mirror"] else a.shape[1]
        rows = a[:, :used]
        return cosines(rows, rows if b is a else b[:, :used])


MOTION = Recipe({"video": MotionInput}, MotionHead)


class _Extractor:
    def __init__(self, trajectories: Trajectories) -> None:
        self._trajectories, self._frames = trajectories, 0

    def push(self, frame: Frame) -> None:
        if self._frames % self._trajectories.stride == 0:
            self._trajectories.push(frame.grey)
        self._frames += 1

    def finish(self) -> Arrays:
        return self._trajectories.finish() | {"frames": np.array(self._frames)}


def _draw(arrays: Arrays, count: int, random: np.random.Generator) -> np.ndarray:
    """Rows of a descriptor followed by its place."""
    rows = random_rows(np.arange(len(arrays["time"])), count, random)
    return np.hstack([arrays["descriptors"][rows], arrays["places"][rows]], dtype=np.float32)


def _both_ways(sample: np.ndarray, name: str) -> np.ndarray:
    rows = channel(sample[:, :-2], name)
    return np.vstack([rows, rows[:, mirrored_columns(name)]])


def _whitening(pool: Pool, blocks: Sequence[np.ndarray], name: str, dimensions: int) -> Arrays:
    """Principal axes, each of which a mirror keeps or negates, and the `signs` that say which, with x's and y's."""
    mean, axes, variances = principal_components(pool, blocks, dimensions)
    reflected = axes[:, mirrored_columns(name)]
    signs = np.where((axes * reflected).sum(axis=1) < 0, np.float32(-1), np.float32(1))
    # One level of the stored byte is added to the variances, for samples too small to span all axes.
    axes = (axes + signs[:, None] * reflected) / (2 * np.sqrt(variances + 1)[:, None])
    return {"mean": mean, "axes": axes, "signs": np.append(signs, np.array([-1, 1], np.float32))}


def _project(descriptors: np.ndarray, places: np.ndarray, name: str, whitening: Arrays) -> np.ndarray:
    """(n, dimensions + 2): the direction of each whitened histogram, and its place, all of about unit variance."""
    axes = whitening["axes"]
    rows = np.empty((len(places), len(axes) + 2), np.float32)
    rows[:, -2:] = (places.astype(np.float32) - 0.5) * 4
    for start in range(0, len(rows), 1024):
        centred = channel(descriptors[start : start + 1024], name) - whitening["mean"]
        rows[start : start + 1024, :-2] = unit_rows(centred @ axes.T) * len(axes) ** 0.5
    return rows


def _project_sample(sample: np.ndarray, name: str, whitening: Arrays) -> np.ndarray:
    return _project(sample[:, :-2], sample[:, -2:], name, whitening)
