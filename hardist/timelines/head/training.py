"""Training the frame head. Every choice in it is made by cross-validation within the training recordings.

A network is trained without each inner fold, and gives evidence for that fold. On that evidence the search's weights
are chosen and the probabilities are fitted. The networks all stay in the model, beside one that saw everything.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hardist.core.pool import Held, Pool, batches, doing
from hardist.core.segments import Segments
from hardist.core.settings import Settings
from hardist.timelines.head.clip_classifier import ClipClassifier
from hardist.timelines.head.cues import Scales, window_cues
from hardist.timelines.head.cycles import CycleTrack
from hardist.timelines.head.decoding import (
    HeldOutExcerpt,
    Priors,
    TierEvidence,
    choose_weights,
    uncut_bouts,
)
from hardist.timelines.head.evidence import (
    MILD,
    STRONG,
    Augmentation,
    EvidenceNetwork,
    LabelledCues,
    cross_entropy,
    step_targets,
    tier_columns,
    train_network,
)
from hardist.timelines.head.examples import pauses
from hardist.timelines.head.excerpts import Excerpt, all_bouts, inner_fold_numbers, thinned
from hardist.timelines.head.frame_head import FrameHead, Tier, bones_of
from hardist.timelines.head.novelty import Novelty
from hardist.timelines.head.operating_point import OperatingPoint
from hardist.timelines.head.pose_cues import TIMING_KINDS, OptionalCues, Poses, pose_cues
from hardist.timelines.head.probability import HeldOutTier, calibrate_tier
from hardist.timelines.head.repetitions import repeated_actions, train_timing_network, with_timing
from hardist.timelines.head.settings import TimelineSettings
from hardist.timelines.head.tiers import find_tiers, in_tier
from hardist.vision.augmentation import augmented
from hardist.vision.body import Bones

_MOST_STEPS = 150_000
_ENOUGH_GRAINS, _MOST_VARIATIONS = 60_000, 12
"""Fewer grains of poses are made up by variations at another pace and angle."""
_FEW_STEPS = 10_000
"""Fewer steps of poses than this get stronger augmentation."""
_UPDATES, _UPDATES_PER_ACTION, _STEPS_PER_UPDATE = (400, 2000), 40, 200
_CONTEXT_STEPS = 16
"""Of the poses on each side of an excerpt, which the networks see without labels."""
_EXCERPTS_PER_TASK = 8
_FAMILIAR_STEPS = 2000

FitClassifier = Callable[[Sequence[Excerpt]], ClipClassifier | None]
"""Fits a clip classifier on some of the excerpts, or gives None if they show a single class."""
CuesOfTask = list[list[LabelledCues]]
"""For each excerpt of a task, its own cues and then those of its variations."""


@dataclass(frozen=True)
class _Design:
    """What is settled before any network is trained."""

    excerpts: Sequence[Excerpt]
    """Those that are learnt from, without their features."""
    folds: np.ndarray
    """(excerpts,) the inner fold of each."""
    fps: float
    scales: Scales
    tiers: Sequence[np.ndarray]
    repeated: Sequence[np.ndarray]
    """For each tier, which of its actions are counted by their cycles."""
    optional_cues: OptionalCues
    updates: int
    variations: int
    """Of each excerpt of poses."""
    augmentation: Augmentation
    seed: int

    @classmethod
    def of(
        cls, excerpts: Sequence[Excerpt], settings: Settings, *, fps: float, on_poses: bool
    ) -> tuple[Self, list[Excerpt]]:
        """Make the design, and sample the excerpts that it is for."""
        tiers = find_tiers([excerpt.truth for excerpt in excerpts])
        repeated = [np.zeros(len(classes), bool) for classes in tiers]
        if on_poses:
            truths = ([in_tier(excerpt.truth, classes) for excerpt in excerpts] for classes in tiers)
            repeated = list(map(repeated_actions, truths, map(len, tiers)))
        uncut = Segments.concatenate(uncut_bouts(excerpt.truth, excerpt.frames) for excerpt in excerpts)
        lengths = (uncut or all_bouts(excerpts)).lengths
        scales = Scales.for_bouts(lengths, fps, windows=not on_poses)

        sample = thinned(excerpts, _MOST_STEPS * scales.step, settings.seed)
        steps = sum(scales.steps(excerpt.frames) for excerpt in sample)
        grains = steps * scales.step // scales.grain
        wanted_updates = max(_UPDATES_PER_ACTION * sum(map(len, tiers)), steps // _STEPS_PER_UPDATE)
        design = cls(
            excerpts=[_without_features(excerpt) for excerpt in sample],
            folds=inner_fold_numbers(sample, settings.seed),
            fps=fps,
            scales=scales,
            tiers=tiers,
            repeated=repeated,
            optional_cues=OptionalCues(occlusion=on_poses, pair=on_poses, cycles=any(map(np.any, repeated))),
            updates=settings[TimelineSettings].updates or int(np.clip(wanted_updates, *_UPDATES)),
            variations=min(_ENOUGH_GRAINS // grains, _MOST_VARIATIONS),
            augmentation=STRONG if on_poses and steps < _FEW_STEPS else MILD,
            seed=settings.seed,
        )
        return design, sample


class _HeldOutEvidence(NamedTuple):
    """Of one excerpt, from the network that did not see it."""

    logits: np.ndarray
    cycles: CycleTrack | None


class _FoldNetworks(NamedTuple):
    """The networks that were trained without one fold, and their evidence for each of its excerpts, by number."""

    network: EvidenceNetwork
    held_out: dict[int, _HeldOutEvidence]
    timing: EvidenceNetwork | None
    held_out_with_timing: dict[int, _HeldOutEvidence]
    timing_gain: float
    """By how much the timing network lowers the held-out loss."""


def fit_on_poses(pool: Pool, excerpts: Sequence[Excerpt], settings: Settings, *, fps: float) -> FrameHead:
    """Learn to find timelines from poses, at `fps` frames a second."""
    design, excerpts = _Design.of(excerpts, settings, fps=fps, on_poses=True)
    with doing("cues"):
        tasks = batches(list(enumerate(excerpts)), _EXCERPTS_PER_TASK)
        cues = pool.hold(_cues_from_poses, tasks, bones_of(settings), design)
    return _fit(pool, cues, design)


def fit_on_windows(
    pool: Pool, excerpts: Sequence[Excerpt], whole: ClipClassifier, fit: FitClassifier, *, fps: float
) -> FrameHead:
    """Learn to find timelines from a clip classifier's scores of windows. `whole` is that of all the excerpts.

    An excerpt is scored by a classifier that has not seen its inner fold, unless it has an action which no other fold
    has: a classifier that never met the action would teach the networks that its scores say nothing.
    """
    design, excerpts = _Design.of(excerpts, whole.head.settings, fps=fps, on_poses=False)
    shared_whole, classifiers = pool.share(whole), {}
    for fold in np.unique(design.folds):
        others = [excerpts[row] for row in np.flatnonzero(design.folds != fold)]
        classifier = fit(others) if others else None
        shared = pool.share(classifier) if classifier else shared_whole
        known_actions = all_bouts(others).label
        for row in np.flatnonzero(design.folds == fold).tolist():
            classifiers[row] = shared if np.isin(excerpts[row].truth.label, known_actions).all() else shared_whole
    with doing("cues"):
        items = [(excerpt, classifiers[row]) for row, excerpt in enumerate(excerpts)]
        cues = pool.hold(_cues_from_windows, items, design.scales)
        # New footage is scored by the whole classifier, which is surer than those of the folds. That is no novelty.
        sample = thinned(excerpts, _FAMILIAR_STEPS * design.scales.step, design.seed)
        familiar = pool.hold(_cues_from_windows, [(excerpt, shared_whole) for excerpt in sample], design.scales)
    return _fit(pool, cues, design, familiar)


def _fit(pool: Pool, cues: Sequence[Held], design: _Design, familiar: Sequence[Held] = ()) -> FrameHead:
    """Train the networks and tune the search. Each task's cues stay on its worker, until a network fetches them.

    The `familiar` cues are for novelty detection alone.
    """
    with doing("networks"):
        left_out = [*np.unique(design.folds).tolist(), None] if len(design.folds) > 1 else [None]
        trained = pool.map(_train, left_out, cues, design)
        absent_is_idle = pool.call(_absent_is_idle, cues, design.scales.step)
        novelty = pool.call(_fit_novelty, cues, familiar, design)
    with doing("decoding"):
        # Bouts may also abut because of how they were labelled, as in a row for each second. Cycles do not help then.
        timed = sum(fold.timing_gain for fold in trained) > 0
        by_row: dict[int, _HeldOutEvidence] = {}
        for fold in trained:
            by_row |= fold.held_out_with_timing if timed else fold.held_out
        evidence = [by_row[row] for row in sorted(by_row)]
        tiers, held_out = zip(*pool.map(_fit_tier, range(len(design.tiers)), evidence, design), strict=True)
    hours = sum(excerpt.frames for excerpt in design.excerpts) / design.fps / 3600
    return FrameHead(
        fps=design.fps,
        scales=design.scales,
        networks=[fold.network for fold in trained],
        timing_networks=[fold.timing for fold in trained if fold.timing and timed],
        tiers=tiers,
        absent_is_idle=absent_is_idle,
        optional_cues=design.optional_cues,
        operating_point=OperatingPoint.choose(held_out, hours),
        novelty=novelty,
    )


def _without_features(excerpt: Excerpt) -> Excerpt:
    """Keep only the labels, which are light to send."""
    return replace(excerpt, recording=replace(excerpt.recording, handles=()), clips=())


def _cues_from_poses(task: Sequence[tuple[int, Excerpt]], bones: Bones, design: _Design) -> CuesOfTask:
    results, step = [], design.scales.step
    for number, excerpt in task:
        before = step * min(_CONTEXT_STEPS, excerpt.start // step)
        last = min(excerpt.end + _CONTEXT_STEPS * step, excerpt.recording.frames)
        poses = Poses.of(excerpt.recording.window(excerpt.start - before, last))
        random = np.random.default_rng((design.seed, number))
        variations = (augmented(poses.joints, mirror=None, random=random) for _ in range(design.variations))
        versions = []
        for joints in poses.joints, *variations:
            stretch = len(joints) / len(poses.joints)
            frames = np.arange(len(joints)) * len(poses.joints) // len(joints)
            version = Poses(joints, poses.seen[frames], poses.found[frames])
            cues = pose_cues(version, bones=bones, scales=design.scales, optional=design.optional_cues)
            start, end = round(before * stretch), round((before + excerpt.frames) * stretch)
            if start < end:
                versions.append(LabelledCues(cues, excerpt.truth.shifted(before).stretched(stretch), start, end))
        results.append(versions)
    return results


def _cues_from_windows(item: tuple[Excerpt, ClipClassifier], scales: Scales) -> CuesOfTask:
    excerpt, classifier = item
    features = excerpt.load()
    cues = window_cues(features, classifier.describe(features), classifier, scales)
    return [[LabelledCues(cues, excerpt.truth, 0, excerpt.frames)]]


def _train(fold: int | None, tasks: Sequence[CuesOfTask], design: _Design) -> _FoldNetworks:
    """Train the networks without one fold, and take their evidence for that fold."""
    excerpts, scales = [versions for task in tasks for versions in task], design.scales
    training = [version for row, versions in enumerate(excerpts) if design.folds[row] != fold for version in versions]
    random = np.random.default_rng((design.seed, 0 if fold is None else fold + 1))
    network = train_network(
        training,
        design.tiers,
        step=scales.step,
        updates=design.updates,
        windows=scales.long_window > 0,
        augmentation=design.augmentation,
        random=random,
    )
    timing = None
    if design.optional_cues.cycles:
        actions = [classes[marks] for classes, marks in zip(design.tiers, design.repeated, strict=True)]
        timing = train_timing_network(training, actions, step=scales.step, updates=design.updates, random=random)

    held_out, held_out_with_timing, timing_gain = {}, {}, 0.0
    # A single excerpt has nothing else to be judged by.
    for row in np.flatnonzero((design.folds == fold) | (len(excerpts) == 1)).tolist():
        original = excerpts[row][0]
        cues, steps = original.cues, original.annotated_steps(scales.step)
        logits = network.evidence(cues)
        held_out[row] = _HeldOutEvidence(logits[steps], cues.take(steps).cycles)
        if timing:
            timed = with_timing(logits, timing.evidence(cues.last_kinds(TIMING_KINDS)), design.repeated)
            held_out_with_timing[row] = held_out[row]._replace(logits=timed[steps])
            targets = step_targets(original, design.tiers, scales.step)
            timing_gain += cross_entropy(logits, targets, design.tiers) - cross_entropy(timed, targets, design.tiers)
    return _FoldNetworks(network, held_out, timing, held_out_with_timing, timing_gain)


def _absent_is_idle(tasks: Sequence[CuesOfTask], step: int) -> bool:
    """Find whether most of the annotated steps in which nobody is seen have no action."""
    absent = acting = 0
    for original, *_ in (versions for task in tasks for versions in task):
        steps = original.annotated_steps(step)
        is_absent = original.cues.absent[steps]
        absent += int(is_absent.sum())
        acting += int(original.truth.covered(original.end)[::step][steps][is_absent].sum())
    return 2 * acting <= absent


def _fit_novelty(tasks: Sequence[CuesOfTask], familiar: Sequence[CuesOfTask], design: _Design) -> Novelty:
    step, originals = design.scales.step, [versions[0] for task in tasks for versions in task]
    cues = [original.cues.take(original.annotated_steps(step)) for original in originals]
    novelty = Novelty.fit(cues, [excerpt.truth for excerpt in design.excerpts], design.folds, step, design.seed)
    if not familiar:
        return novelty
    more = [versions[0] for task in familiar for versions in task]
    return novelty.including([each.cues for each in more], [each.truth for each in more], step, design.seed)


def _fit_tier(number: int, evidence: Sequence[_HeldOutEvidence], design: _Design) -> tuple[Tier, HeldOutTier]:
    """Choose a tier's search weights and fit its probabilities, on the held-out evidence of every excerpt."""
    classes, columns, repeated = design.tiers[number], tier_columns(design.tiers)[number], design.repeated[number]
    excerpts = [replace(excerpt, truth=in_tier(excerpt.truth, classes)) for excerpt in design.excerpts]
    labelled = [
        (TierEvidence(logits[:, columns], design.scales.step, excerpt.frames, cycles), excerpt.truth)
        for (logits, cycles), excerpt in zip(evidence, excerpts, strict=True)
    ]
    priors_without = {
        fold: Priors.learnt([labelled[row] for row in np.flatnonzero(design.folds != fold)] or labelled, repeated)
        for fold in np.unique(design.folds).tolist()
    }
    held_out = [
        HeldOutExcerpt(tier_evidence, priors_without[fold], truth)
        for (tier_evidence, truth), fold in zip(labelled, design.folds.tolist(), strict=True)
    ]
    has_pauses = any(len(pauses(excerpt)) for excerpt in excerpts)
    weights = choose_weights(held_out, on_poses=not design.scales.long_window, pauses=has_pauses, repeated=repeated)
    calibrated = calibrate_tier(held_out, weights)
    return Tier(
        classes,
        Priors.learnt(labelled, repeated),
        weights,
        calibrated.coefficients,
        calibrated.ceiling,
        calibrated.is_rare,
    ), calibrated
