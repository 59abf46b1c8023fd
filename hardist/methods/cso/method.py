"""`jp-cso` and `lie-cso`: the same curves, with features chosen by a chicken swarm (Tang et al. 2017)."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import isqrt
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from hardist.core.arrays import Arrays, nest
from hardist.core.features import FeatureHandle
from hardist.core.pool import Pool, doing
from hardist.core.settings import Section
from hardist.errors import InputError
from hardist.learning.splits import inner_folds
from hardist.methods.base import Training
from hardist.methods.cso.chicken_swarm import SMALLEST_POPULATION, Swarm
from hardist.methods.cso.joints import Loss, StandIn, bones_between, joints_of, normalise_alone, swarm_search
from hardist.methods.cso.mask_search import MaskSearch, SearchFolds, mask_of, nested_folds
from hardist.methods.cso.masks import Problem, make_problem
from hardist.methods.lie.algebra import bone_pairs
from hardist.methods.lie.method import CurveHead, JpHead, LieHead, LieSettings
from hardist.methods.lie.warped_svm import warped_pyramids
from hardist.methods.skeleton_input import seen_frames, skeleton_recipe
from hardist.vision.pyramid import resample

if TYPE_CHECKING:
    from hardist.report.view import Panel, View

_FEWEST_CLIPS, _MOST_CLIPS = 10, 600
"""The bounds on a sample that a search runs on."""
_CLIPS_FOR_JOINTS, _FRAMES_FOR_JOINTS = 300, 16
_SHARD_BYTES = 2**27
"""The classes' Gram blocks are held in two shards, and in two more for every this many bytes."""


class CsoSettings(Section):
    section: ClassVar[str] = "cso"

    joints: int | None = Field(
        None, ge=2, description="Find so many joints, and make a model that needs no others, in place of a mask."
    )
    iterations: int = Field(40, ge=0, description="Iterations of each search.")
    population: int = Field(20, ge=SMALLEST_POPULATION, le=10_000, description="Birds in the swarm.")
    improved: bool = Field(
        True, description="Use the good point set, ordered subsets and the watch-jump; false runs the plain swarm."
    )
    feature: Literal["coordinate", "part"] | None = Field(
        None,
        description="What a mask keeps or drops: one coordinate of the curve, or a whole joint or pair of bones. "
        "By default coordinates for jp-cso and pairs for lie-cso.",
    )
    inner_folds: int = Field(5, ge=3, description="Folds of the training people that masks are scored by.")
    check: bool = Field(True, description="Keep all features unless the search helps people whom it has not seen.")
    evidence: float = Field(3, description="By how many standard errors it must help them.")
    memory: int = Field(
        384, ge=1, description="Megabytes for one search's Gram blocks. If they need more, it uses fewer clips."
    )
    paper_protocol: bool = Field(
        False, description="Also report the paper's optimistic figure, for which masks are chosen on the test clips."
    )


class SwarmChoice(CurveHead):
    """Chooses the joints that a `CurveHead` sees, or else a mask over its columns.

    The state gains the search's `history`, and the chosen `joints` or these: `mask` (columns,), the swarm's best,
    which is `keep` if it passed the check; `evidence`, the check's result; and, for the clips that scored the masks,
    `scored/targets` and `scored/scores`, (2, clips, classes), with all features and with the mask.
    """

    sections = (*CurveHead.sections, CsoSettings)
    default_feature: ClassVar[str]

    @cached_property
    def cso(self) -> CsoSettings:
        return self.settings[CsoSettings]

    @property
    def most_clips(self) -> int | None:
        """The limit without principal components, which a mask over the columns themselves rules out."""
        return self._clips_that_fit(self.columns()) if self.skeleton.layout else None

    def columns(self) -> int:
        count = self.cso.joints
        if not count:
            return super().columns()
        if count > len(self.layout.joints):
            raise InputError(f"Setting 'cso.joints' cannot be {count}: the files have {len(self.layout.joints)}.")
        return self.parts_of(count) * self.part_width()

    @abstractmethod
    def parts_of(self, joints: int) -> int:
        """Count the parts in the curve of this many joints."""

    def optimistic_twin(self) -> Self | None:
        return type(self)(self.settings) if self.cso.paper_protocol else None

    def fit_curves(self, pool: Pool, train: Training) -> Arrays:
        if not self.cso.joints:
            return super().fit_curves(pool, train)
        sides = [_sample(side, _CLIPS_FOR_JOINTS, self.settings.seed) for side in (train, train.held_out) if side]
        with doing("choosing joints"):
            return pool.call(self._choose_joints, [replace(side, held_out=None) for side in sides])

    def clip_curve(self, joints: np.ndarray, state: Arrays) -> np.ndarray:
        if "joints" not in state:
            return super().clip_curve(joints, state)
        bones = bones_between(state["joints"].tolist(), self.layout.bones)
        return self.curve_alone(normalise_alone(joints[:, state["joints"]]), bones)

    def curve_alone(self, poses: np.ndarray, bones: np.ndarray) -> np.ndarray:
        """Compute `curve` for the chosen joints alone."""
        return self.curve(poses, bones)

    def stand_in(self, clips: Sequence[FeatureHandle], targets: np.ndarray) -> StandIn:
        poses = np.zeros((len(clips), _FRAMES_FOR_JOINTS, len(self.layout.joints), self.skeleton.dimensions or 3), "f")
        for row, features in enumerate(clip.load() for clip in clips):
            frames = seen_frames(features)
            if len(frames):
                poses[row] = resample(features["joints"][frames, 0], _FRAMES_FOR_JOINTS)
        return StandIn(poses, targets)

    def search_joints(self, loss: Loss, count: int, iterations: int) -> Swarm:
        options = {"iterations": iterations, "population": self.cso.population, "seed": self.settings.seed}
        return swarm_search(loss, len(self.layout.joints), count, improved=self.cso.improved, **options)

    def _choose_joints(self, sides: Sequence[Training]) -> Arrays:
        """Choose joints by inner cross-validation or, under the paper's protocol, on the test clips in `sides[1]`."""
        train = sides[0]
        count = self.cso.joints or 0
        targets = np.concatenate([side.targets for side in sides])
        splits = inner_folds(train.targets, train.groups, self.cso.inner_folds, self.settings.seed)
        if len(sides) == 2:
            splits = [(np.arange(len(train.clips)), np.arange(len(train.clips), len(targets)))]
        loss = self.stand_in([clip for side in sides for clip in side.clips], targets).loss(splits)
        swarm = self.search_joints(loss, count, self.cso.iterations)
        return {"joints": np.array(joints_of(swarm.best, count)), "history": swarm.history}

    def panels(self, view: "View") -> Iterable["Panel"]:
        from hardist.methods.cso.panels import panels

        return panels(view)

    def choose_columns(self, pool: Pool, train: Training, state: Arrays) -> Arrays:
        settings = self.cso
        if settings.joints:
            return super().choose_columns(pool, train, state)
        # Entries that differ only in what they make of the searches share them.
        searching = settings.model_dump(exclude={"improved", "check", "evidence", "paper_protocol"})
        checkpoints = train.checkpoints.within(self.name, train.cache_keys, self.fit_key() | {"cso": searching})
        with doing("choosing features"):
            mask_search = self.mask_search(pool, train, state)
            swarm = mask_search.run(0, settings.improved, checkpoints)
            mask = mask_of(swarm.best)
            checked = train.held_out is None and settings.check
            evidence = mask_search.evidence(settings.improved, checkpoints) if checked else 0.0
            scored = mask_search.before_and_after(mask)[:, mask_search.plans[0].judged]
        columns = np.repeat(mask, self.columns() // len(mask))
        return {
            "keep": columns if not checked or evidence > settings.evidence else np.ones_like(columns),
            "mask": columns,
            "evidence": np.array(evidence),
            "history": swarm.history,
        } | nest(
            scored={"scores": scored, "targets": mask_search.targets[mask_search.plans[0].judged]},
        )

    def mask_search(self, pool: Pool, train: Training, state: Arrays) -> MaskSearch:
        """Put the Gram blocks of every class on the workers."""
        settings = self.cso
        seed = self.settings.seed
        classes = train.targets.shape[1]
        width = self.part_width() if (settings.feature or self.default_feature) == "part" else 1
        features = self.columns() // width
        max_clips = min(max(isqrt(settings.memory * 2**20 // (2 * features * classes)), _FEWEST_CLIPS), _MOST_CLIPS)
        sides = [train] if train.held_out is None else [train, train.held_out]
        sides = [_sample(side, max_clips // len(sides), seed) for side in sides]
        targets = np.concatenate([side.targets for side in sides])
        optimistic = len(sides) == 2
        if optimistic:
            trains = np.arange(len(targets)) < len(sides[0].clips)
            plans = [SearchFolds(trains[None], ~trains)]
        else:
            plans = nested_folds(targets, sides[0].groups, settings.inner_folds, seed)

        curves = self.hold_curves(pool, [clip for side in sides for clip in side.clips], {"lengths": state["lengths"]})
        count = min(classes, 2 * (1 + 2 * features * classes * len(targets) ** 2 // _SHARD_BYTES))
        items = [(state["nominals"][rows], targets.T[rows]) for rows in np.array_split(np.arange(classes), count)]
        shards = pool.hold(_problems, items, curves, width, [p.trains for p in plans], self.settings[LieSettings].c)
        return MaskSearch(
            pool, shards, features, targets, plans, optimistic, settings.iterations, settings.population, seed
        )


class JpCsoHead(SwarmChoice, JpHead):
    """`jp` on the coordinates that the swarm keeps."""

    name = "jp-cso"
    default_feature: ClassVar[str] = "coordinate"

    def parts_of(self, joints: int) -> int:
        return joints


class LieCsoHead(SwarmChoice, LieHead):
    """`lie` on the pairs of bones that the swarm keeps."""

    name = "lie-cso"
    default_feature: ClassVar[str] = "part"

    def parts_of(self, joints: int) -> int:
        return len(bone_pairs(joints))

    def curve_alone(self, poses: np.ndarray, bones: np.ndarray) -> np.ndarray:
        """Compute the curve with a fixed upright bone added, since a few bones say little by their relations alone."""
        frames, count, dimensions = poses.shape
        upright = poses.mean(axis=(0, 1)) + np.outer([0, 1], np.eye(dimensions)[1])
        poses = np.concatenate([poses, np.broadcast_to(upright, (frames, 2, dimensions))], axis=1)
        return self.curve(poses, np.vstack([bones, [count, count + 1]]))


JP_CSO, LIE_CSO = skeleton_recipe(JpCsoHead), skeleton_recipe(LieCsoHead)


def _sample(train: Training, count: int, seed: int) -> Training:
    return train.subset(np.sort(np.random.default_rng(seed).permutation(len(train.clips))[:count]))


def _problems(
    item: tuple[np.ndarray, np.ndarray], curves: np.ndarray, width: int, plans: Sequence[np.ndarray], c: float
) -> list[Problem]:
    def features(nominal: np.ndarray) -> Iterator[np.ndarray]:
        for run in warped_pyramids(curves, nominal):
            columns = np.ascontiguousarray(run.swapaxes(1, 2))
            yield from columns.reshape(len(run), run.shape[2] // width, -1).swapaxes(0, 1)

    count = curves.shape[2] // width
    return [
        make_problem(features(nominal), count, positive, plans, c=c) for nominal, positive in zip(*item, strict=True)
    ]
