"""`pose`: several views of a skeleton's movement in one kernel. The default for skeletons."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, field_validator

from hardist.core.arrays import Arrays
from hardist.core.features import FeatureHandle, load_each
from hardist.core.pool import Pool
from hardist.core.settings import Section
from hardist.errors import InputError
from hardist.methods.base import Training
from hardist.methods.kernel import MIRROR, KernelHead, SvmSettings, mirror_options
from hardist.methods.pose import channels, version_1
from hardist.methods.pose.views import MomentView, PoseView, SpectrumView, TwoSided
from hardist.methods.skeleton_input import SkeletonHead, seen_frames, skeleton_recipe, typical_clips
from hardist.readers.poses.reading import SkeletonSettings
from hardist.vision import body

if TYPE_CHECKING:
    from hardist.report.view import Panel, View

_FAMILIES = (
    {"motion": 1.5, "pace": 0.5},
    {"shape": 0.75, "arm": 1, "posture": 0.5},
    {"history": 1.5, "spectrum": 0.7},
)
"""The views that each of `pose.weights` multiplies, and their own weights."""
_PAIR_SHARES = (0.5, 0.05, 0.9)
"""The shares of the kernel at which the pair's view is tried: as an equal, for bystanders, and for duets."""


class PoseSettings(Section):
    section: ClassVar[str] = "pose"

    components: int = Field(
        32, ge=1, le=64, description="Principal axes along which most views are taken. Posture and arm take fewer."
    )
    weights: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = Field(
        (2, 2, 1), description="The weights of the views of motion, of posture and of timing. See docs/methods/pose.md."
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

    @cached_property
    def pose(self) -> PoseSettings:
        return self.settings[PoseSettings]

    @cached_property
    def views(self) -> dict[str, PoseView]:
        def counts(*shares: float) -> tuple[int, ...]:
            return tuple(max(round(share * self.pose.components), 1) for share in shares)

        views = {
            "motion": MomentView(counts(0.56, 0.44), centred=True),
            "posture": MomentView(counts(0.44, 0.31)),
            "spectrum": TwoSided(SpectrumView()),
            "shape": MomentView(counts(0.6, 0.4)),
            "history": MomentView(counts(0.6, 0.4), beside="history"),
            "arm": TwoSided(MomentView(counts(0.7))),
            "pace": MomentView(counts(0.6, 0.4), beside=None),
        }
        return views | {"pair": MomentView(counts(0.34, 0.22, 0.25, 0.19))} if self.skeleton.people == 2 else views

    def fit_encoder(self, pool: Pool, train: Training) -> Arrays:
        clips = typical_clips(train)
        (distances,) = pool.sum(_joint_distances, clips, self)
        key = channels.key_joints(distances, self.layout)
        scatters = pool.sum(_scatters, clips, self, key)
        if not scatters[0][0, -1, -1]:
            raise InputError("Nobody is found in the training clips, so there is nothing to learn from. Check them.")
        axes = {name: view.axes(scatter) for (name, view), scatter in zip(self.views.items(), scatters, strict=True)}
        return {"key_joints": key} | {f"{name}_axes": view_axes for name, view_axes in axes.items()}

    def encode(self, state: Arrays, described: Arrays) -> np.ndarray:
        joints = described["joints"]
        seen = seen_frames(described)
        if "key_joints" not in state:
            joints = joints[seen] if len(joints) else np.zeros((1, *joints.shape[1:]), np.float32)
            return version_1.encode(state, joints, self.layout, self.turning_hips)
        curves = self.curves(joints, described["seen"], state["key_joints"])
        parts = (
            view.vector(curves[name], state[f"{name}_axes"]) if name in curves else np.zeros(view.size, np.float32)
            for name, view in self.views.items()
        )
        return np.concatenate(list(parts), dtype=np.float16)

    def curves(self, joints: np.ndarray, seen: np.ndarray, key: np.ndarray) -> dict[str, np.ndarray]:
        """Compute each view's (T, F) curve. A clip without frames has none, and only a pair has the pair's."""
        if not len(joints):
            return {}
        first = channels.prepared(joints[seen_frames({"seen": seen}), 0])
        curves = channels.one_person(channels.person_of(first, self.layout, self.turning_hips), key, self.layout)
        if "pair" in self.views:
            both = seen.all(axis=1)
            if both.any():
                curves["pair"] = channels.two_people(channels.prepared(joints[both]), key, self.layout)
        return curves

    def scatters(self, joints: np.ndarray, seen: np.ndarray, key: np.ndarray) -> dict[str, np.ndarray]:
        """Compute each view's `scatter` of a clip, with its mirror image and, for a pair, with the people swapped."""
        images = [joints, body.mirrored(joints, mirror=self.layout.mirror)]
        curves = [self.curves(image, seen, key) for image in images]
        swapped = [self.curves(image[:, ::-1], seen[:, ::-1], key) for image in images if "pair" in curves[0]]
        scatters = {}
        for name in curves[0]:
            variants = curves + swapped if name == "pair" else curves
            scatters[name] = self.views[name].scatter(np.stack([variant[name] for variant in variants]))
        return scatters

    def kernel_options(self) -> list[tuple[bool, float]]:
        """List the options: whether mirror images count as the same, and the pair's share of the kernel."""
        usual, *others = mirror_options(self.pose.mirror)
        shares = _PAIR_SHARES if "pair" in self.views else (0.0,)
        return [(usual, share) for share in shares] + [(mirror, shares[0]) for mirror in others]

    def fit_kernel(self, vectors: np.ndarray, targets: np.ndarray, option: Any) -> Arrays:
        """Set the width of each view's Gaussian to the mean squared distance between training clips."""
        mirror, pair = option
        families = zip(self.pose.weights, _FAMILIES, strict=True)
        weights = {name: weight * view_weight for weight, family in families for name, view_weight in family.items()}
        shares = [
            (1 - pair) * weights[name] / sum(weights.values()) if name in weights else pair for name in self.views
        ]
        widths = [view.width(part) for view, part in zip(self.views.values(), self._parts(vectors), strict=True)]
        return {"widths": np.array(widths), "shares": np.array(shares), "mirror": np.array(mirror)}

    def kernel(self, parameters: Arrays, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if "shares" not in parameters:
            return version_1.kernel(parameters, a, b, self.pose.weights, self.pose.components)
        mirror = bool(parameters["mirror"])
        shares = parameters["shares"].tolist()
        widths = parameters["widths"]
        views = zip(self.views.values(), self._parts(a), self._parts(b), shares, widths, strict=True)
        return np.asarray(
            sum(share * view.kernel(x, y, width=w, mirror=mirror) for view, x, y, share, w in views if share)
        )

    def panels(self, view: "View") -> Iterable["Panel"]:
        from hardist.methods.pose.panels import panels

        return panels(view)

    def _parts(self, vectors: np.ndarray) -> list[np.ndarray]:
        return np.hsplit(vectors, np.cumsum([view.size for view in self.views.values()])[:-1])


POSE = skeleton_recipe(PoseHead)


def _joint_distances(clips: Sequence[FeatureHandle], head: PoseHead) -> tuple[np.ndarray]:
    """Sum the (J, J) distances between joints over the clips' first people, scaled to bodies of one size."""
    total = np.zeros((len(head.layout.joints),) * 2)
    for clip in load_each(clips):
        frames = seen_frames(clip)
        if len(frames):
            poses = channels.person_of(clip["joints"][frames[:: -(-len(frames) // 8)], 0], head.layout, None).poses
            total += np.linalg.norm(poses[:, :, None] - poses[:, None], axis=-1).mean(axis=0)
    return (total,)


def _scatters(clips: Sequence[FeatureHandle], head: PoseHead, key: np.ndarray) -> tuple[np.ndarray, ...]:
    """Sum each view's `scatter` over the clips that have its curve."""
    totals: dict[str, np.ndarray] = {}
    for clip in load_each(clips):
        if not totals:
            # Dummy people, with all joints at one point, give the shapes of all views, which real clips may not.
            joints = np.zeros((1, *clip["joints"].shape[1:]), np.float32)
            dummy_scatters = head.scatters(joints, np.ones(joints.shape[:2], bool), key)
            totals = {name: 0 * scatter for name, scatter in dummy_scatters.items()}
        for name, scatter in head.scatters(clip["joints"], clip["seen"], key).items():
            totals[name] += scatter
    return tuple(totals[name] for name in head.views)
