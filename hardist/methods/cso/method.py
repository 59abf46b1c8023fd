"""`jp-cso` and `lie-cso`: the same curves, with features chosen by a chicken swarm (Tang et al. 2017)."""

from collections.abc import Iterable, Iterator, Sequence
from math import isqrt
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from hardist.core.arrays import Arrays, nest
from hardist.core.pool import Pool, doing
from hardist.core.settings import Section
from hardist.methods.base import Training
from hardist.methods.cso.chicken_swarm import SMALLEST_POPULATION
from hardist.methods.cso.mask_search import MaskSearch, SearchFolds, mask_of, nested_folds
from hardist.methods.cso.masks import Problem, make_problem
from hardist.methods.lie.method import CurveHead, JpHead, LieHead, LieSettings
from hardist.methods.lie.warped_svm import warped_pyramids
from hardist.methods.skeleton_input import skeleton_recipe

if TYPE_CHECKING:
    from hardist.report.view import Panel, View

_FEWEST_CLIPS, _MOST_CLIPS = 10, 600
"""The bounds on a sample that a search runs on."""
_SHARD_BYTES = 2**27
"""The classes' Gram blocks are held in two shards, and in two more for so many bytes."""


class CsoSettings(Section):
    section: ClassVar[str] = "cso"

    iterations: int = Field(40, ge=0, description="Iterations of each search.")
    population: int = Field(20, ge=SMALLEST_POPULATION, le=10_000, description="Birds in the swarm.")
    improved: bool = Field(True, description="Use the good point set, ordered subsets and the watch-jump.")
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
    """Chooses the columns of a `CurveHead`.

    The state gains `mask` (columns,), the swarm's best, which is `keep` if it passed the check; `evidence`, the
    check's result; `history/plain` and `history/improved`; and, for the clips that scored the masks, `scored/targets`
    and `scored/scores`, (2, clips, classes), with all features and with the mask.
    """

    sections = (*CurveHead.sections, CsoSettings)
    default_feature: ClassVar[str]

    def optimistic_twin(self) -> Self | None:
        return type(self)(self.settings) if self.settings[CsoSettings].paper_protocol else None

    def panels(self, view: "View") -> Iterable["Panel"]:
        from hardist.methods.cso.panels import panels

        return panels(view)

    def choose_columns(self, pool: Pool, train: Training, state: Arrays) -> Arrays:
        settings = self.settings[CsoSettings]
        # Entries that differ only in what they make of the searches share them.
        searching = settings.model_dump(exclude={"improved", "check", "evidence", "paper_protocol"})
        checkpoints = train.checkpoints.within(self.name, train.cache_keys, self.fit_key() | {"cso": searching})
        with doing("choosing features"):
            mask_search = self.mask_search(pool, train, state)
            swarms = {improved: mask_search.run(0, improved, checkpoints) for improved in (False, True)}
            mask = mask_of(swarms[settings.improved].best)
            checked = train.held_out is None and settings.check
            evidence = mask_search.evidence(settings.improved, checkpoints) if checked else 0.0
            scored = mask_search.before_and_after(mask)[:, mask_search.plans[0].judged]
        columns = np.repeat(mask, self.columns() // len(mask))
        return {
            "keep": columns if not checked or evidence > settings.evidence else np.ones_like(columns),
            "mask": columns,
            "evidence": np.array(evidence),
        } | nest(
            history={"plain": swarms[False].history, "improved": swarms[True].history},
            scored={"scores": scored, "targets": mask_search.targets[mask_search.plans[0].judged]},
        )

    def mask_search(self, pool: Pool, train: Training, state: Arrays) -> MaskSearch:
        """Put the Gram blocks of every class on the workers."""
        settings, seed, classes = self.settings[CsoSettings], self.settings.seed, train.targets.shape[1]
        width = self.part_width() if (settings.feature or self.default_feature) == "part" else 1
        features = self.columns() // width
        room = min(max(isqrt(settings.memory * 2**20 // (2 * features * classes)), _FEWEST_CLIPS), _MOST_CLIPS)
        sides = [train] if train.held_out is None else [train, train.held_out]
        sides = [_sample(side, room // len(sides), seed) for side in sides]
        targets = np.concatenate([side.targets for side in sides])
        if optimistic := len(sides) == 2:
            trains = np.arange(len(targets)) < len(sides[0].clips)
            plans = [SearchFolds(trains[None], ~trains)]
        else:
            plans = nested_folds(targets, sides[0].groups, settings.inner_folds, seed)

        curves = self.hold_curves(pool, [clip for side in sides for clip in side.clips], state["lengths"])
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


class LieCsoHead(SwarmChoice, LieHead):
    """`lie` on the pairs of bones that the swarm keeps."""

    name = "lie-cso"
    default_feature: ClassVar[str] = "part"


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
    return [make_problem(features(nominal), count, own, plans, c=c) for nominal, own in zip(*item, strict=True)]
