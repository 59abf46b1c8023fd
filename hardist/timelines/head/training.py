"""Training the frame head. Every choice in it is made on folds within the training recordings.

A network is trained without each inner fold, and gives evidence for that fold. On that evidence the search's weights
are chosen and the probabilities are fitted. The networks all stay in the model, beside one that saw everything.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from hardist.core.pool import Held, Pool, batches, doing
from hardist.core.segments import Segments
from hardist.core.settings import Settings
from hardist.evaluation.segment_scores import matches
from hardist.timelines.head.clip_classifier import ClipClassifier
from hardist.timelines.head.cues import Scales, window_cues
from hardist.timelines.head.decoding import HeldOutExcerpt, Priors, TierEvidence, choose_weights, decode
from hardist.timelines.head.evidence import (
    MILD,
    STRONG,
    Disturbance,
    EvidenceNetwork,
    LabelledCues,
    tier_columns,
    train_network,
)
from hardist.timelines.head.examples import pauses
from hardist.timelines.head.excerpts import Excerpt, all_bouts, inner_fold_numbers, thinned
from hardist.timelines.head.frame_head import FrameHead, Tier, bones_of, checked_labels
from hardist.timelines.head.pose_cues import pose_cues, poses_of
from hardist.timelines.head.probability import covariates, fit_probability
from hardist.timelines.head.settings import TimelineSettings
from hardist.timelines.head.tiers import find_tiers, in_tier
from hardist.vision.augmentation import augmented
from hardist.vision.body import Bones

_MOST_STEPS = 150_000
_ENOUGH_STEPS, _MOST_VARIATIONS = 60_000, 12
"""Fewer steps of poses are made up by variations at another pace and angle."""
_FEW_STEPS = 10_000
"""Fewer steps of poses than this are disturbed more."""
_UPDATES, _UPDATES_AN_ACTION, _STEPS_AN_UPDATE = (400, 2000), 40, 200
_EXCERPTS_A_TASK = 8
_WORTH_CHECKING, _MOST_CHECKED = 0.03, 1000
"""The clip classifier is tried if so many well-placed segments have the wrong action, unless bouts are plentiful."""
_CHECK_WEIGHTS = (0.5, 1, 2, 4, 8)

FitClassifier = Callable[[Sequence[Excerpt]], ClipClassifier | None]
"""The clip classifier of some of the excerpts, or None if they show a single class."""


@dataclass(frozen=True)
class _Design:
    """What is settled before any network is trained."""

    scales: Scales
    tiers: Sequence[np.ndarray]
    folds: np.ndarray
    """(excerpts,) the inner fold of each."""
    updates: int
    variations: int
    """Of each excerpt of poses."""
    disturbance: Disturbance
    seed: int

    @classmethod
    def of(cls, excerpts: Sequence[Excerpt], scales: Scales, settings: Settings) -> Self:
        steps = sum(scales.steps(excerpt.frames) for excerpt in excerpts)
        tiers = find_tiers([excerpt.truth for excerpt in excerpts])
        wanted = max(_UPDATES_AN_ACTION * sum(map(len, tiers)), steps // _STEPS_AN_UPDATE)
        updates = settings[TimelineSettings].updates or int(np.clip(wanted, *_UPDATES))
        variations = min(_ENOUGH_STEPS // steps, _MOST_VARIATIONS)
        disturbance = STRONG if steps < _FEW_STEPS and not scales.long_window else MILD
        folds = inner_fold_numbers(excerpts, settings.seed)
        return cls(scales, tiers, folds, updates, variations, disturbance, settings.seed)


def fit_frame_head(
    pool: Pool, excerpts: Sequence[Excerpt], whole: ClipClassifier, fit: FitClassifier, *, fps: float, on_poses: bool
) -> FrameHead:
    """Learn to find timelines.

    Parameters
    ----------
    whole
        The clip classifier of all the excerpts.
    fps
        Of the features.
    on_poses
        Whether the features are poses. If so the networks read them, and the classifier may check their segments.
        Otherwise they read the scores of windows, from a classifier that has not seen the excerpt.
    """
    scales = Scales.for_bouts(all_bouts(excerpts).lengths, fps, windows=not on_poses)
    excerpts = thinned(excerpts, _MOST_STEPS * scales.step, whole.head.settings.seed)
    design = _Design.of(excerpts, scales, whole.head.settings)
    unseen = _InnerClassifiers(pool, excerpts, design.folds, lambda part: (part and fit(part)) or whole)

    # Each task's cues stay on its worker, until the networks' tasks fetch them.
    if on_poses:
        with doing("cues"):
            cues = pool.hold(_from_poses, batches(list(enumerate(excerpts)), _EXCERPTS_A_TASK), bones_of(whole), design)
    else:
        pairs = unseen.knowing_pairs(pool.share(whole))
        with doing("cues"):
            cues = pool.hold(_from_windows, pairs, scales)

    with doing("networks"):
        left_out = [*np.unique(design.folds).tolist(), None] if len(excerpts) > 1 else [None]
        networks, held_out = zip(*pool.map(_train, left_out, cues, design), strict=True)
        absent_is_idle = pool.call(_absent_is_idle, cues, scales.step)

    with doing("decoding"):
        logits = {row: own for fold in held_out for row, own in fold.items()}
        tuned = pool.map(_tune_tier, range(len(design.tiers)), [_unloadable(e) for e in excerpts], logits, design)
    tiers = [tier.finished(unseen.scores if on_poses else None) for tier in tuned]
    return FrameHead(fps, scales, networks, tiers, absent_is_idle)


@dataclass(frozen=True)
class _InnerClassifiers:
    """For each excerpt, a clip classifier that has not seen it. They are fitted when they are first needed."""

    pool: Pool
    excerpts: Sequence[Excerpt]
    folds: np.ndarray
    fit: Callable[[Sequence[Excerpt]], ClipClassifier]

    @cached_property
    def pairs(self) -> list[tuple[Excerpt, Held]]:
        own = list(zip(self.excerpts, self.folds.tolist(), strict=True))
        without = {
            fold: self.pool.share(self.fit([excerpt for excerpt, other in own if other != fold]))
            for fold in np.unique(self.folds).tolist()
        }
        return [(excerpt, without[fold]) for excerpt, fold in own]

    def knowing_pairs(self, whole: Held) -> list[tuple[Excerpt, Held]]:
        """`pairs`, but with the `whole` classifier for an excerpt that has an action which no other fold has.

        One that never met the action would teach the networks that its scores say nothing.
        """
        own = list(zip(self.excerpts, self.folds.tolist(), strict=True))
        met = {fold: all_bouts([one for one, other in own if other != fold]).label for fold in set(self.folds.tolist())}
        return [
            (excerpt, unseen if np.isin(excerpt.truth.label, met[fold]).all() else whole)
            for (excerpt, unseen), (_, fold) in zip(self.pairs, own, strict=True)
        ]

    def scores(self, found: Sequence[Segments]) -> np.ndarray:
        """(segments, classes + 1) of what was found in each excerpt."""
        items = [(excerpt, own, held) for (excerpt, held), own in zip(self.pairs, found, strict=True)]
        with doing("scoring"):
            return np.concatenate(self.pool.map(_score_segments, items))


def _unloadable(excerpt: Excerpt) -> Excerpt:
    """The same labels, lighter to send."""
    return replace(excerpt, recording=replace(excerpt.recording, handles=()), clips=())


def _from_poses(task: Sequence[tuple[int, Excerpt]], bones: Bones, design: _Design) -> list[list[LabelledCues]]:
    """For each excerpt, itself and then its variations."""
    results = []
    for number, excerpt in task:
        (joints, seen), random = poses_of(excerpt.load()), np.random.default_rng((design.seed, number))
        versions = []
        for version in [joints, *(augmented(joints, mirror=None, random=random) for _ in range(design.variations))]:
            shown = seen[np.arange(len(version)) * len(joints) // len(version)]
            cues = pose_cues(version, shown, bones=bones, scales=design.scales)
            versions.append(LabelledCues(cues, excerpt.truth.stretched(len(version) / len(joints))))
        results.append(versions)
    return results


def _from_windows(item: tuple[Excerpt, ClipClassifier], scales: Scales) -> list[list[LabelledCues]]:
    excerpt, classifier = item
    features = excerpt.load()
    return [[LabelledCues(window_cues(features, classifier.describe(features), classifier, scales), excerpt.truth)]]


def _train(
    fold: int | None, tasks: Sequence[list[list[LabelledCues]]], design: _Design
) -> tuple[EvidenceNetwork, dict[int, np.ndarray]]:
    """The network without one fold, and by excerpt, its logits for that fold."""
    excerpts, scales = [versions for task in tasks for versions in task], design.scales
    network = train_network(
        [version for row, versions in enumerate(excerpts) if design.folds[row] != fold for version in versions],
        design.tiers,
        step=scales.step,
        updates=design.updates,
        windows=scales.long_window > 0,
        disturbance=design.disturbance,
        random=np.random.default_rng((design.seed, 0 if fold is None else fold + 1)),
    )
    # A single excerpt has nothing else to be judged by.
    held_out = np.flatnonzero((design.folds == fold) | (len(excerpts) == 1)).tolist()
    return network, {row: network.evidence(excerpts[row][0].cues) for row in held_out}


def _absent_is_idle(tasks: Sequence[list[list[LabelledCues]]], step: int) -> bool:
    originals = (versions[0] for task in tasks for versions in task)
    acting = np.concatenate([truth.covered(len(cues.absent) * step)[::step][cues.absent] for cues, truth in originals])
    return bool(2 * acting.sum() <= len(acting))


def _score_segments(item: tuple[Excerpt, Segments, ClipClassifier]) -> np.ndarray:
    excerpt, found, classifier = item
    return classifier.scores(classifier.describe(excerpt.load()), found.start, found.end)


@dataclass(frozen=True)
class _TunedTier:
    """A tier with its weights chosen, and what it found in the held-out excerpts. Arrays have a row a segment."""

    tier: Tier
    found: Sequence[Segments]
    true_labels: np.ndarray
    """Of the bout that each segment matches in time, or -1."""
    means: np.ndarray
    covariates: np.ndarray

    def finished(self, clip_scores: Callable[[Sequence[Segments]], np.ndarray] | None) -> Tier:
        """With the clip classifier's weight, if it mends mistakes, and with the probability fitted."""
        right, check = Segments.concatenate(self.found).label == self.true_labels, 0.0
        placed = np.count_nonzero(self.true_labels >= 0)
        if clip_scores and placed - right.sum() >= max(_WORTH_CHECKING * placed, 2) and placed <= _MOST_CHECKED:
            scores = clip_scores(self.found)[:, self.tier.classes]
            spread = float((scores - scores.mean(axis=1, keepdims=True)).std()) or 1.0
            for weight in _CHECK_WEIGHTS:
                checked = checked_labels(self.means, scores, weight / spread) == self.true_labels
                if checked.sum() > right.sum() + (not check):
                    right, check = checked, weight / spread
        return self.tier._replace(check=check, coefficients=fit_probability(self.covariates, right))


def _tune_tier(number: int, excerpts: Sequence[Excerpt], logits: dict[int, np.ndarray], design: _Design) -> _TunedTier:
    classes, columns, step = design.tiers[number], tier_columns(design.tiers)[number], design.scales.step
    truths = [in_tier(excerpt.truth, classes) for excerpt in excerpts]

    @cache
    def priors_without(fold: int | None) -> Priors:
        return Priors.learnt(
            [t for t, own in zip(truths, design.folds, strict=True) if own != fold], len(classes), step
        )

    held_out = [
        HeldOutExcerpt(TierEvidence(logits[row][:, columns], step, excerpt.frames), priors_without(fold), truths[row])
        for row, (excerpt, fold) in enumerate(zip(excerpts, design.folds, strict=True))
    ]
    has_pauses = any(len(pauses(replace(excerpt, truth=own))) for excerpt, own in zip(excerpts, truths, strict=True))
    weights = choose_weights(held_out, pauses=has_pauses)
    found = [decode(one.evidence, one.priors, weights) for one in held_out]
    pairs = list(zip(held_out, found, strict=True))
    return _TunedTier(
        Tier(classes, priors_without(None), weights, np.empty(0)),
        found,
        np.concatenate([_true_labels(one.truth, own) for one, own in pairs]),
        np.concatenate([one.evidence.means(own) for one, own in pairs]),
        np.concatenate([covariates(one.evidence, own) for one, own in pairs]),
    )


def _true_labels(truth: Segments, found: Segments) -> np.ndarray:
    true, own = matches(truth, found, overlap=0.5, any_action=True).T
    labels = np.full(len(found), -1)
    labels[own] = truth.label[true]
    return labels
