"""`jp` and `lie`: a skeleton's curve, warped to each class's pace, a Fourier pyramid, and linear SVMs."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from hardist.core.arrays import Arrays
from hardist.core.features import FeatureHandle
from hardist.core.pool import Held, Pool, batch_size, batches, doing
from hardist.core.settings import Section
from hardist.errors import InputError
from hardist.learning.pca import principal_components
from hardist.methods.base import Training
from hardist.methods.lie.algebra import bone_pairs, lie_curve
from hardist.methods.lie.dtw import nominal_curve
from hardist.methods.lie.warped_svm import decision_values, fit_class
from hardist.methods.skeleton_input import SkeletonHead, seen_frames, skeleton_recipe, typical_clips
from hardist.readers.poses.reading import SkeletonSettings
from hardist.vision.pyramid import resample

_CURVE_BYTES = 2**30
"""The most that the curves of one training set may take. Every worker may hold a copy."""
_PROJECTED_BYTES = 3 << 27
"""Curves that would take more are projected on as many of their principal axes as fit in these bytes."""
_FEWEST_AXES = 16
_NOMINAL_CLIPS = 200
"""More clips than this do not change a class's nominal curve."""


class LieSettings(Section):
    """Shared by `jp`, `lie`, `jp-cso` and `lie-cso`."""

    section: ClassVar[str] = "lie"

    frames: int = Field(32, ge=4, le=256, description="The length T that every curve is resampled to.")
    c: float = Field(10, gt=0, description="The SVMs' C, for a kernel that is scaled to a mean diagonal of 1.")
    working_set: int = Field(
        3000,
        ge=10,
        le=8000,
        description="The most clips that an SVM is solved on. From more, those that it fits worst are picked.",
    )


class CurveHead(SkeletonHead):
    """A head on the curve that the most active person's poses trace. Each class has its own warping and SVM."""

    sections: tuple[type[Section], ...] = (SkeletonSettings, LieSettings)

    @abstractmethod
    def curve(self, poses: np.ndarray, bones: np.ndarray) -> np.ndarray:
        """Make a (T, parts * part_width) float32 curve from (frames, J, 2 or 3) normalised poses and (B, 2) bones."""

    @abstractmethod
    def part_joints(self) -> np.ndarray:
        """List the joints that stand for each part of the curve, as (parts, any)."""

    @abstractmethod
    def part_width(self) -> int:
        """Return the number of columns in each part."""

    @property
    def most_clips(self) -> int | None:
        return self._clips_that_fit(min(self.columns(), _FEWEST_AXES)) if self.skeleton.layout else None

    def columns(self) -> int:
        return len(self.part_joints()) * self.part_width()

    def fit(self, pool: Pool, train: Training) -> Arrays:
        with doing("encoding"):
            state = self.fit_curves(pool, train)
            if len(train.clips) > self._clips_that_fit(self.columns()):
                state |= self._principal_axes(pool, train, state)
            curves = self.hold_curves(pool, train.clips, state)
            nominals = pool.map(_nominal, train.targets.T, curves)
        state["nominals"] = np.stack(nominals)
        state |= self.choose_columns(pool, train, state)
        with doing("training"):
            items = zip(nominals, train.targets.T, strict=True)
            fitted = pool.map(_fit_class, items, curves, state["keep"], self.settings[LieSettings])
        weights, intercepts = map(np.array, zip(*fitted, strict=True))
        return state | {"weights": weights, "intercepts": intercepts}

    def fit_curves(self, pool: Pool, train: Training) -> Arrays:
        """Fit the state that `clip_curve` needs."""
        return {"lengths": self.reference_lengths(pool, train)}

    def clip_curve(self, joints: np.ndarray, state: Arrays) -> np.ndarray:
        """Compute the (T, columns) curve of one person's raw (frames, J, 2 or 3) poses."""
        return self.curve(self.normalise(joints, state["lengths"]), np.array(self.layout.bones))

    def choose_columns(self, pool: Pool, train: Training, state: Arrays) -> Arrays:
        """Choose the (columns,) bool mask `keep`, and any other arrays for the state, which already has `nominals`."""
        return {"keep": np.ones(state["nominals"].shape[2], bool)}

    def score(self, state: Arrays, clips: Sequence[Arrays]) -> np.ndarray:
        curves = self.curves(clips, state)
        svms = zip(state["nominals"], state["weights"], state["intercepts"], strict=True)
        return np.column_stack([decision_values(curves, *svm) for svm in svms])

    def curves(self, clips: Sequence[Arrays], state: Arrays) -> np.ndarray:
        """Compute the clips' curves, as (clips, T, columns or axes). The curve of a window with no frames is 0."""
        axes = state.get("axes")
        shape = self.settings[LieSettings].frames, self.columns() if axes is None else len(axes)
        curves = np.zeros((len(clips), *shape), np.float32)
        for row, clip in enumerate(clips):
            frames = seen_frames(clip)
            if len(frames):
                curve = self.clip_curve(clip["joints"][frames, 0], state)
                curves[row] = curve if axes is None else curve @ axes.T + state["offsets"]
        return curves

    def hold_curves(self, pool: Pool, clips: Sequence[FeatureHandle], state: Arrays) -> Held:
        """Compute the `curves` of the clips, and hold them as one array on the workers."""
        blocks = pool.hold(_load_curves, batches(clips, batch_size(len(clips))), self, pool.share(dict(state)))
        return pool.hold(np.concatenate, [blocks])[0]

    def _clips_that_fit(self, columns: int, room: int | None = None) -> int:
        return (room or _CURVE_BYTES) // (4 * self.settings[LieSettings].frames * columns)

    def _principal_axes(self, pool: Pool, train: Training, state: Arrays) -> Arrays:
        """Fit a PCA of the curves. Thousands of columns follow from a few dozen joints, so little is lost."""
        count = max(self._clips_that_fit(1, _PROJECTED_BYTES) // len(train.clips), _FEWEST_AXES)
        frames = pool.hold(np.vstack, pool.hold(_load_curves, typical_clips(train), self, state))
        mean, axes, variances = principal_components(pool, frames, min(count, self.columns()))
        # The pyramid keeps only magnitudes, so each axis is moved to where its values are positive.
        return {"axes": axes, "offsets": (3 * np.sqrt(variances) - axes @ mean).astype(np.float32)}


class JpHead(CurveHead):
    """The curve of the joints' positions."""

    name = "jp"

    def curve(self, poses: np.ndarray, bones: np.ndarray) -> np.ndarray:
        return resample(poses.reshape(len(poses), -1), self.settings[LieSettings].frames)

    def part_joints(self) -> np.ndarray:
        return np.arange(len(self.layout.joints))[:, None]

    def part_width(self) -> int:
        return self.skeleton.dimensions or 3


class LieHead(CurveHead):
    """The curve, in the Lie algebra, of the rigid motions between all pairs of bones."""

    name = "lie"

    def curve(self, poses: np.ndarray, bones: np.ndarray) -> np.ndarray:
        return lie_curve(poses, bones, frames=self.settings[LieSettings].frames)

    def part_joints(self) -> np.ndarray:
        bones = np.array(self.bones)
        if len(bones) < 2:
            raise InputError(f"The layout has one bone, and {self.name} compares pairs of bones. Use --method jp.")
        return bones[bone_pairs(len(bones)), 1]

    def part_width(self) -> int:
        return 6


JP, LIE = skeleton_recipe(JpHead), skeleton_recipe(LieHead)


def _load_curves(clips: Sequence[FeatureHandle], head: CurveHead, state: Arrays) -> np.ndarray:
    return head.curves([clip.load() for clip in clips], state)


def _nominal(positive: np.ndarray, curves: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(positive)
    return nominal_curve(curves[rows[:: -(-len(rows) // _NOMINAL_CLIPS)]])


def _fit_class(
    item: tuple[np.ndarray, np.ndarray], curves: np.ndarray, keep: np.ndarray, settings: LieSettings
) -> tuple[np.ndarray, float]:
    return fit_class(curves, *item, keep, c=settings.c, working_set=settings.working_set)
