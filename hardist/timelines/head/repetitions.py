"""Actions that come in sets, such as squats: how they are told from others, and how their timing is found.

A network that sees the posture learns the training recordings' views and people, and then misses whole sets of a new
person. So a second network, which reads only the cues of cycles, says when repetitions happen. The first says of what.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from hardist.core.segments import Segments
from hardist.timelines.head.evidence import Augmentation, EvidenceNetwork, LabelledCues, tier_columns, train_network
from hardist.timelines.head.pose_cues import TIMING_KINDS

_TIMING_CHANNELS = 32
_TIMING_AUGMENTATION = Augmentation(pace=1.2, noise=0.2, cue_dropout=0.1, channel_dropout=0.2)
_MOSTLY_REPEATED = 2 / 3


def repeated_actions(truths: Sequence[Segments], classes: int) -> np.ndarray:
    """Mark the actions of a tier that come in sets: most of their bouts lie within their own length of another.

    Examples
    --------
    >>> squats_then_rest = Segments.of([0, 20, 45, 70], [20, 40, 65, 200], [0, 0, 0, 1])
    >>> repeated_actions([squats_then_rest], classes=2).tolist()
    [True, False]
    """
    bouts, in_sets = np.zeros((2, classes))
    for truth in truths:
        first, second = truth[:-1], truth[1:]
        close = second.start - first.end <= np.minimum(first.lengths, second.lengths)
        repeats = np.flatnonzero(close & (first.label == second.label))
        in_sets += np.bincount(truth.label[np.union1d(repeats, repeats + 1)], minlength=classes)
        bouts += np.bincount(truth.label, minlength=classes)
    return np.asarray(in_sets > _MOSTLY_REPEATED * bouts)


def repetition_error(truths: Sequence[Segments], found: Sequence[Segments], repeated: np.ndarray) -> float:
    """Give the mean relative error in the excerpts' counts of repetitions. One of the wrong action still counts.

    Examples
    --------
    >>> three, two = Segments.of([0, 5, 10], [5, 10, 15], 0), Segments.of([0, 5], [5, 15], 1)
    >>> repetition_error([three], [two], repeated=np.array([True, True]))
    0.25
    """
    labelled, counted = (np.array([repeated[each.label].sum() for each in several]) for several in (truths, found))
    return float(np.mean(np.abs(counted - labelled) / (labelled + 1)))


def train_timing_network(
    excerpts: Sequence[LabelledCues],
    actions: Sequence[np.ndarray],
    *,
    step: int,
    updates: int,
    random: np.random.Generator,
) -> EvidenceNetwork:
    """Train a network that knows a single action in each tier: a repetition of any of that tier's `actions`."""
    relabelled = []
    for excerpt in excerpts:
        by_tier = (excerpt.truth[np.isin(excerpt.truth.label, classes)] for classes in actions)
        truth = Segments.concatenate(
            replace(bouts, label=np.full(len(bouts), number)) for number, bouts in enumerate(by_tier)
        )
        relabelled.append(excerpt._replace(cues=excerpt.cues.last_kinds(TIMING_KINDS), truth=truth))
    return train_network(
        relabelled,
        [np.array([number]) for number in range(len(actions))],
        step=step,
        updates=updates,
        windows=False,
        augmentation=_TIMING_AUGMENTATION,
        random=random,
        channels=_TIMING_CHANNELS,
    )


def with_timing(logits: np.ndarray, timing_logits: np.ndarray, repeated: Sequence[np.ndarray]) -> np.ndarray:
    """Take from the timing network whether a repetition goes on and, if so, whether one starts or ends.

    Parameters
    ----------
    logits : (steps, outputs)
    timing_logits : (steps, 4 * tiers)
    repeated
        For each tier, which of its actions are repeated.
    """
    logits = logits.copy()
    timings = np.split(timing_logits, len(repeated), axis=1)
    for marks, columns, timing in zip(repeated, tier_columns(repeated), timings, strict=True):
        if not marks.any():
            continue
        is_repeated = np.append(marks, False)  # Background is not.
        repetitions, others = (columns.start + np.flatnonzero(mask) for mask in (is_repeated, ~is_repeated))
        log_odds = _log_total(logits, repetitions) - _log_total(logits, others)
        logits[:, repetitions] += timing[:, [0]] - timing[:, [1]] - log_odds

        # Where another action is likelier, its boundaries stay as they were.
        share = expit(_log_total(logits, repetitions) - _log_total(logits, others[:-1]))
        edges = slice(columns.stop - 2, columns.stop)
        logits[:, edges] += share * (timing[:, 2:] - logits[:, edges])
    return logits


def _log_total(logits: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.asarray(np.logaddexp.reduce(logits[:, columns], axis=1, keepdims=True))
