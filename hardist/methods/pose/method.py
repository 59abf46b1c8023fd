"""`pose`: three views of a skeleton's movement in one kernel. The default for skeletons."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, field_validator

from hardist.core.arrays import Arrays
from hardist.core.features import FeatureHandle
from hardist.core.pool import Pool
from hardist.core.settings import Section
from hardist.methods.base import Training
from hardist.methods.kernel import MIRROR, KernelHead, SvmSettings, mirror_options
from hardist.methods.pose.views import leading_axes, tracks, view_columns, views, with_mirror_image
from hardist.methods.skeleton_input import SkeletonHead, seen_frames, skeleton_recipe, typical_clips
from hardist.readers.poses.reading import SkeletonSettings

if TYPE_CHECKING:
    from hardist.report.view import Panel, View


class PoseSettings(Section):
    section: ClassVar[str] = "pose"

    components: int = Field(
        32, ge=1, le=64, description="Principal axes of the poses along which the motion and posture views are taken."
    )
    weights: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = Field(
        (2, 2, 1), description="The shares of the motion, posture and spectrum views in the kernel."
    )
    mirror: bool | None = Field(None, description=MIRROR)

    @field_validator("weights")
    @classmethod
    def _some_view(cls, weights: tuple[float, ...]) -> tuple[float, ...]:
        if not any(weights):
            raise ValueError("at least one must be above 0")
        return weights


class PoseHead(SkeletonHead, KernelHead):
    name = "pose"
    sections = (SkeletonSettings, PoseSettings, SvmSettings)

    def fit_encoder(self, pool: Pool, train: Training) -> Arrays:
        lengths = self.reference_lengths(pool, train)
        (moments,) = pool.sum(_second_moments, typical_clips(train), self, lengths)
        return {"lengths": lengths, "axes": leading_axes(moments, self.settings[PoseSettings].components)}

    def curves(self, arrays: Arrays, lengths: np.ndarray) -> np.ndarray:
        """(clip and mirror image, joints and bones, T, F). A clip of no frames counts as one with no body."""
        joints = arrays["joints"]
        joints = joints[seen_frames(arrays)] if len(joints) else np.zeros((1, *joints.shape[1:]), np.float32)
        both = tracks(joints, lengths, bones=self.layout.bones, hips=self.turning_hips)
        return with_mirror_image(both, mirror=self.layout.mirror)

    def encode(self, state: Arrays, described: Arrays) -> np.ndarray:
        return views(self.curves(described, state["lengths"]), state["axes"]).ravel()

    def kernel_options(self) -> list[bool]:
        return mirror_options(self.settings[PoseSettings].mirror)

    def fit_kernel(self, vectors: np.ndarray, targets: np.ndarray, option: bool) -> Arrays:
        """Each view's Gaussian is as wide as the mean squared distance between training clips."""
        variances = vectors[:, : vectors.shape[1] // 2].var(axis=0)
        widths = np.array([2 * variances[columns].sum() for columns in self._columns()])
        return {"widths": np.where(widths > 1e-4, widths, 1), "mirror": np.array(option)}

    def kernel(self, parameters: Arrays, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        weights = self.settings[PoseSettings].weights
        clips, sides = np.hsplit(a, 2)[0], np.hsplit(b, 2)[: 1 + bool(parameters["mirror"])]
        gram = sum(
            weight * np.exp(-_squared_distances(clips[:, columns], side[:, columns]) / width)
            for columns, weight, width in zip(self._columns(), weights, parameters["widths"], strict=True)
            for side in sides
        )
        return np.asarray(gram / (sum(weights) * len(sides)))

    def panels(self, view: "View") -> Iterable["Panel"]:
        from hardist.methods.pose.panels import panels

        return panels(view)

    def _columns(self) -> list[slice]:
        return view_columns(self.settings[PoseSettings].components)


POSE = skeleton_recipe(PoseHead)


def _second_moments(clips: Sequence[FeatureHandle], head: PoseHead, lengths: np.ndarray) -> tuple[np.ndarray]:
    """(2, F, F) of joints and of bones. With mirror images among the rows, the axes serve both sides alike."""
    rows = np.concatenate([side for clip in clips for side in head.curves(clip.load(), lengths)], axis=1)
    return (rows.mT.astype(np.float64) @ rows,)


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * (a @ b.T)).clip(min=0)
