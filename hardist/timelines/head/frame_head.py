"""The head that finds timelines by default: all that it has learnt, and how that is applied to a recording."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from hardist.core.arrays import Arrays, nest, part
from hardist.core.features import Features
from hardist.core.segments import Findings, Segments
from hardist.core.settings import Settings
from hardist.learning.temporal_network import REACH
from hardist.readers.poses.reading import SkeletonSettings
from hardist.timelines.head.clip_classifier import ClipClassifier
from hardist.timelines.head.cues import Cues, Scales, window_cues, window_reach
from hardist.timelines.head.decoding import NO_PAUSES, Priors, SearchWeights, TierEvidence, decode
from hardist.timelines.head.evidence import EvidenceNetwork, tier_columns
from hardist.timelines.head.pieces import Piece, rounded_up
from hardist.timelines.head.pose_cues import OptionalCues, Poses, pose_cues, pose_reach
from hardist.timelines.head.probability import covariates
from hardist.timelines.head.segmenter import Segmenter
from hardist.vision.body import Bones

_PENALTY_COST = 2
"""What each unit of `timeline.penalty` above 1 adds to the cost of a segment."""


class Tier(NamedTuple):
    """Actions that exclude one another, and how their timeline is found."""

    classes: np.ndarray
    priors: Priors
    weights: SearchWeights
    coefficients: np.ndarray
    """Of the segments' probability."""
    check: float = 0.0
    """The weight of a clip classifier's scores when a segment's action is chosen. Only models of format 2 have one."""

    def to_arrays(self) -> Arrays:
        plain = {name: np.array(getattr(self, name)) for name in ("classes", "weights", "coefficients", "check")}
        return plain | self.priors._asdict()

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        cycles = arrays.get("cycles", np.zeros(len(arrays["classes"])))
        priors = Priors(arrays["durations"], arrays["transitions"], cycles)
        weights = SearchWeights(*arrays["weights"].tolist())
        return cls(arrays["classes"], priors, weights, arrays["coefficients"], float(arrays["check"]))


class FrameHead(NamedTuple):
    fps: float
    """Of the features that it learnt from."""
    scales: Scales
    networks: Sequence[EvidenceNetwork]
    """One for each inner fold, and last the one that learnt from everything."""
    tiers: Sequence[Tier]
    absent_is_idle: bool
    """False if training had actions where nobody was seen, such as "out of view"."""
    optional_cues: OptionalCues

    def to_arrays(self) -> Arrays:
        networks = {f"network{number}": network.to_arrays() for number, network in enumerate(self.networks)}
        tiers = {f"tier{number}": tier.to_arrays() for number, tier in enumerate(self.tiers)}
        plain = {name: np.array(getattr(self, name)) for name in ("fps", "scales", "absent_is_idle", "optional_cues")}
        return plain | nest(**networks, **tiers)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        def numbered(kind: str) -> list[Arrays]:
            count = len({name.partition("/")[0] for name in arrays if name.startswith(kind)})
            return [part(arrays, f"{kind}{number}") for number in range(count)]

        return cls(
            fps=float(arrays["fps"]),
            scales=Scales(*arrays["scales"].tolist()),
            networks=[EvidenceNetwork.from_arrays(network) for network in numbered("network")],
            tiers=[Tier.from_arrays(tier) for tier in numbered("tier")],
            absent_is_idle=bool(arrays["absent_is_idle"]),
            optional_cues=OptionalCues(*map(bool, arrays.get("optional_cues", ()))),
        )

    @property
    def reach(self) -> int:
        """The evidence for a frame depends on no frame that is further from it than this."""
        scales = self.scales
        cues = window_reach(scales) if scales.long_window else pose_reach(scales, self.optional_cues)
        return cues + (REACH + 1) * scales.step + scales.hop

    def pose_cues(self, features: Features, settings: Settings) -> Cues:
        return pose_cues(Poses.of(features), bones=bones_of(settings), scales=self.scales, optional=self.optional_cues)

    def evidence(self, cues: Cues) -> np.ndarray:
        """Compute (steps, outputs) logits. The network that saw everything counts as much as the others together."""
        *others, whole = (network.evidence(cues) for network in self.networks)
        logits = (whole + np.mean(others, axis=0)) / 2 if others else whole
        for columns in tier_columns([tier.classes for tier in self.tiers]) if self.absent_is_idle else ():
            logits[cues.absent, columns.stop - 3] -= 3 * NO_PAUSES
        return np.asarray(logits)


class FrameSegmenter(Segmenter):
    def __init__(self, classifier: ClipClassifier, learnt: FrameHead) -> None:
        super().__init__(classifier)
        self.learnt, self.scales, self.fps = learnt, learnt.scales, learnt.fps

    @property
    def reach(self) -> int:
        return self.learnt.reach

    def evidence(self, piece: Piece, features: Features) -> Arrays:
        # Steps and windows are counted from the start of the recording, wherever the piece starts.
        scales, origin = self.scales, rounded_up(piece.first, self.scales.hop)
        span = origin - piece.first, piece.last - piece.first
        if scales.long_window:
            described = self.classifier.describe(features).window(*span)
            cues = window_cues(features.window(*span), described, self.classifier, scales)
        else:
            cues = self.learnt.pose_cues(features.window(*span), self.classifier.head.settings)
        steps = slice(scales.steps(piece.start - origin), scales.steps(piece.end - origin))
        evidence = {"logits": self.learnt.evidence(cues)[steps]}
        if cues.periods is not None:
            evidence["periods"] = cues.periods[steps]
        return evidence

    def segments(self, evidence: Arrays, frames: int, features: Features | None = None) -> Findings:
        tiers, found = self.learnt.tiers, []
        for tier, columns in zip(tiers, tier_columns([tier.classes for tier in tiers]), strict=True):
            tier_evidence = TierEvidence(
                evidence["logits"][:, columns], self.scales.step, frames, evidence.get("periods")
            )
            found.append(self._tier_segments(tier, tier_evidence, features))
        return Findings(Segments.concatenate(found).sorted())

    def _tier_segments(self, tier: Tier, evidence: TierEvidence, features: Features | None) -> Segments:
        cost = tier.weights.cost + _PENALTY_COST * (self.settings.penalty - 1)
        found = decode(evidence, tier.priors, tier.weights._replace(cost=cost))
        probability = expit(covariates(evidence, found) @ tier.coefficients)
        means, labels = evidence.means(found), found.label
        if tier.check and features is not None:
            scores = self.classifier.scores(self.classifier.describe(features), found.start, found.end)
            labels = (means[:, :-1] + tier.check * scores[:, tier.classes]).argmax(axis=1)
        chosen = np.eye(means.shape[1], dtype=bool)[labels]
        lead = means[chosen] - np.where(chosen, -np.inf, means).max(axis=1)
        return replace(found, label=tier.classes[labels], probability=probability, score=lead.astype(float))


def bones_of(settings: Settings) -> Bones:
    layout = settings[SkeletonSettings].layout
    return layout.bones if layout else ()
