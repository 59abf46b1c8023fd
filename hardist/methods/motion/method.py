"""`motion`: HOG, HOF and MBH along dense trajectories, as Fisher vectors, with a linear SVM."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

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
from hardist.learning.vectors import Support
from hardist.methods.base import Recipe, Training
from hardist.methods.kernel import MIRROR, KernelHead, SvmSettings, mirror_options
from hardist.methods.motion.fisher import even_and_odd, fisher_vector, power_normalised
from hardist.methods.motion.histograms import CHANNELS
from hardist.methods.motion.trajectories import HOP, Trajectories
from hardist.methods.motion.tubes import Design, channel, mirrored_columns
from hardist.methods.sampling import random_rows, sample_rows, sampled_clips
from hardist.methods.video_input import VideoInput
from hardist.readers.video import Frame, VideoSettings

if TYPE_CHECKING:
    from hardist.report.view import Panel, View

_CONTEXT_SIGNS = np.array([-1, 1, -1, 1, 1], np.float32)
"""What a mirror does to each column of `_context`."""
_CONTEXT = len(_CONTEXT_SIGNS)
_BLOCK_ROWS = 25_000


class MotionSettings(Section):
    section: ClassVar[str] = "motion"
    in_version_1: ClassVar = {"flow": "thorough", "denoise": False, "budget": 0, "bits": 8}

    rate: float = Field(12, gt=0, description="Steps of optical flow a second, rounded to whole frames a step.")
    side: int = Field(
        90, ge=32, le=540, description="The short side of the flow in pixels. Keep `video.short_side` twice as large."
    )
    flow: Literal["fast", "thorough"] = Field(
        "fast", description="`thorough` seeks the flow at full size, and keeps all of `side` in frames wider than 4:3."
    )
    denoise: bool = Field(True, description="Lift dark frames by a tone curve and smooth them, in place of a gain.")
    sizes: tuple[Annotated[int, Field(ge=4, le=540, multiple_of=4)], ...] = Field(
        (16, 24, 40), min_length=1, description="Widths of the tubes, in pixels of the flow."
    )
    lengths: tuple[Annotated[int, Field(ge=1, le=60)], ...] = Field(
        (4, 8, 16), min_length=1, description="Lengths of the tubes, in steps."
    )
    least_speed: float = Field(
        0.037, ge=0, description="Slower tubes are dropped. In short sides of the frame a second."
    )
    budget: int = Field(540, ge=0, description="The most tubes that are kept for a second of video; 0 keeps all.")
    bits: int = Field(5, ge=3, le=8, description="Bits that are stored of each bin of a tube's histograms.")
    dimensions: int = Field(48, ge=1, le=96, description="Principal components kept of each of the four histograms.")
    components: int = Field(128, ge=2, le=1024, multiple_of=2, description="Gaussians in each histogram's mixture.")
    sample: int = Field(50_000, ge=1, description="Tubes that the components and the mixtures are fitted on.")
    mirror: bool | None = Field(None, description=MIRROR)


class MotionInput(VideoInput):
    sections = (VideoSettings, MotionSettings)

    def design(self) -> Design:
        """Convert the settings to frames, steps and pixels."""
        motion = self.settings[MotionSettings]
        fps = self.source.fps
        stride = max(round(fps / motion.rate), 1)
        return Design(
            stride=stride,
            side=motion.side,
            thorough=motion.flow == "thorough",
            denoise=motion.denoise,
            sizes=tuple(sorted(set(motion.sizes))),
            lengths=tuple(sorted(set(motion.lengths))),
            least=motion.least_speed * motion.side * stride / fps,
            most=math.ceil(motion.budget * HOP * stride / fps),
            bits=motion.bits,
        )

    def extractor(self) -> "_Extractor":
        return _Extractor(Trajectories(self.design()))

    def feature_key(self) -> tuple[str, dict[str, Any]]:
        return "motion", {"version": 2, **self.design()._asdict()}

    def reach(self) -> tuple[int, int]:
        design = self.design()
        return design.stride * (max(design.lengths) + 1), design.stride * HOP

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

    def sampled_clips(self, clips: int) -> Sequence[int]:
        return sampled_clips(clips, self.motion.sample, self.settings.seed, _BLOCK_ROWS)

    def fit_encoder(self, pool: Pool, train: Training) -> Arrays:
        motion = self.motion
        seed = self.settings.seed
        sample = sample_rows(pool, train.clips, _draw, motion.sample, seed, _BLOCK_ROWS)
        if not count_rows(pool, sample):
            raise NoMotionError(self.name, "motion.least_speed")
        fitted = pool.map(_fit_channel, CHANNELS, sample, motion, seed)
        return nest(**dict(zip(CHANNELS, fitted, strict=True)))

    def describe(self, state: Arrays, features: Arrays) -> Arrays:
        descriptors = features["descriptors"]
        context = _context(features)
        rows = {name: _project(descriptors, context, name, part(state, name)) for name in CHANNELS}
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
        used = _used_columns(parameters, a)
        rows = a[:, used]
        return cosines(rows, rows if b is a else b[:, used])

    def condensed(self, parameters: Arrays, support: Support) -> Support:
        used = _used_columns(parameters, support.vectors)
        weights = np.zeros((support.coefficients.shape[1], support.vectors.shape[1]), np.float32)
        weights[:, used] = support.coefficients.T.astype(np.float32) @ unit_rows(support.vectors[:, used])
        return Support(weights, np.diag(np.linalg.norm(weights, axis=1)))


MOTION = Recipe({"video": MotionInput}, MotionHead)


class _Extractor:
    def __init__(self, trajectories: Trajectories) -> None:
        self._trajectories = trajectories
        self._frames = 0

    def push(self, frame: Frame) -> None:
        if self._frames % self._trajectories.design.stride == 0:
            self._trajectories.push(frame.grey)
        self._frames += 1

    def finish(self) -> Arrays:
        return self._trajectories.finish() | {"frames": np.array(self._frames)}


def _used_columns(parameters: Arrays, vectors: np.ndarray) -> slice:
    """Select the columns to compare. The mean of a vector and its mirror image is its even half."""
    return slice(vectors.shape[1] // 2 if parameters["mirror"] else None)


def _context(tubes: Arrays) -> np.ndarray:
    """Describe where each tube is in the picture, where it is among all that moves, and how fast it moves.

    The (n, 5) result has about unit variance.
    """
    places, speeds = tubes["places"].astype(np.float32), tubes["speeds"].astype(np.float32)
    return np.column_stack([4 * (places - 0.5), tubes["offsets"], 1.2 * np.log(speeds + 1e-3)])


def _draw(arrays: Arrays, count: int, random: np.random.Generator) -> np.ndarray:
    """Draw random rows, each a descriptor followed by its context."""
    rows = random_rows(np.arange(len(arrays["time"])), count, random)
    return np.hstack([arrays["descriptors"][rows], _context(arrays)[rows]], dtype=np.float16)


def _fit_channel(name: str, sample: Sequence[np.ndarray], motion: MotionSettings, seed: int) -> Arrays:
    """Fit one histogram's PCA and Gaussian mixture. This is one task, since its steps are too short to hand out."""
    whitening = _whitening([block[:, :-_CONTEXT] for block in sample], name, motion.dimensions)
    rows = [_project(block[:, :-_CONTEXT], block[:, -_CONTEXT:], name, whitening) for block in sample]
    return whitening | fit_mixture(Pool(), rows, motion.components, seed=seed, signs=whitening["signs"])


def _whitening(descriptors: Sequence[np.ndarray], name: str, dimensions: int) -> Arrays:
    """Fit principal axes that a mirror either keeps or negates. `signs` says which, for them and for the context."""
    blocks = [channel(block, name).astype(np.float32) for block in descriptors]
    mirrored = [block.take(mirrored_columns(name), axis=1) for block in blocks]
    mean, axes, variances = principal_components(Pool(), blocks + mirrored, dimensions)
    reflected = axes[:, mirrored_columns(name)]
    signs = np.where((axes * reflected).sum(axis=1) < 0, np.float32(-1), np.float32(1))
    # One level of the stored byte is added to the variances, for samples too small to span all axes.
    axes = (axes + signs[:, None] * reflected) / (2 * np.sqrt(variances + 1)[:, None])
    return {"mean": mean, "axes": axes, "signs": np.append(signs, _CONTEXT_SIGNS)}


def _project(descriptors: np.ndarray, context: np.ndarray, name: str, whitening: Arrays) -> np.ndarray:
    """Whiten each histogram, keep its direction and append its context, all at about unit variance."""
    axes = whitening["axes"]
    width = len(whitening["signs"])
    rows = np.empty((len(context), width), np.float32)
    rows[:, len(axes) :] = context[:, : width - len(axes)]  # Models of format version 1 see only the place.
    for start in range(0, len(rows), 1024):
        centred = channel(descriptors[start : start + 1024], name) - whitening["mean"]
        rows[start : start + 1024, : len(axes)] = unit_rows(centred @ axes.T) * len(axes) ** 0.5
    return rows
