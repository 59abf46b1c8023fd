"""The head that finds timelines by default: all that it has learnt, and how that is applied to a recording."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from hardist.core.arrays import Arrays, nest, part
from hardist.core.features import Features
from hardist.core.pieces import Grid, Piece, rounded_up
from hardist.core.segments import Findings, Segments
from hardist.core.settings import Settings
from hardist.learning.temporal_network import REACH
from hardist.methods.base import Method
from hardist.readers.poses.reading import SkeletonSettings
from hardist.timelines.head.clip_classifier import ClipClassifier
from hardist.timelines.head.cues import Cues, Scales, window_cues, window_reach
from hardist.timelines.head.cycles import CycleTrack
from hardist.timelines.head.decoding import NO_PAUSES, Priors, SearchWeights, TierEvidence
from hardist.timelines.head.evidence import EvidenceNetwork, tier_columns
from hardist.timelines.head.novelty import Novelty
from hardist.timelines.head.operating_point import OperatingPoint
from hardist.timelines.head.pose_cues import TIMING_KINDS, OptionalCues, Poses, pose_cues, pose_reach
from hardist.timelines.head.probability import Candidates, leads
from hardist.timelines.head.repetitions import with_timing
from hardist.timelines.head.segmenter import Segmenter
from hardist.vision.body import Bones

_MARGINS_PER_PIECE_OF_POSES = 12
_PENALTY_COST = 2
"""What each unit of `timeline.penalty` above 1 adds to the cost of a segment."""


class Tier(NamedTuple):
    """Actions that exclude one another, and how their timeline is found."""

    classes: np.ndarray
    priors: Priors
    weights: SearchWeights
    coefficients: np.ndarray
    ceiling: float
    is_rare: bool
    """With `coefficients` and `ceiling`, what gives a segment its probability."""
    check: float = 0.0
    """The weight of a clip classifier's scores when a segment's action is chosen. Only models of format 2 have one."""

    def to_arrays(self) -> Arrays:
        plain = {
            name: np.array(getattr(self, name))
            for name in ("classes", "weights", "coefficients", "ceiling", "is_rare", "check")
        }
        return plain | self.priors._asdict()

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        cycles = arrays.get("cycles", np.zeros(len(arrays["classes"])))
        priors = Priors(arrays["durations"], arrays["transitions"], cycles)
        weights = SearchWeights(*arrays["weights"].tolist())
        ceiling, is_rare = float(arrays.get("ceiling", 1)), bool(arrays.get("is_rare", False))
        return cls(arrays["classes"], priors, weights, arrays["coefficients"], ceiling, is_rare, float(arrays["check"]))


class FrameHead(NamedTuple):
    fps: float
    """Of the features that it learnt from."""
    scales: Scales
    networks: Sequence[EvidenceNetwork]
    """One for each inner fold, and last the one that learnt from everything."""
    timing_networks: Sequence[EvidenceNetwork]
    """The same for the timing of repetitions. There are none if no action is repeated."""
    tiers: Sequence[Tier]
    absent_is_idle: bool
    """False if training had actions where nobody was seen, such as "out of view"."""
    optional_cues: OptionalCues
    operating_point: OperatingPoint
    novelty: Novelty | None
    """A model of format 2 has none."""

    def to_arrays(self) -> Arrays:
        networks = {f"network{number}": network.to_arrays() for number, network in enumerate(self.networks)}
        networks |= {f"timing{number}": network.to_arrays() for number, network in enumerate(self.timing_networks)}
        tiers = {f"tier{number}": tier.to_arrays() for number, tier in enumerate(self.tiers)}
        plain = {name: np.array(getattr(self, name)) for name in ("fps", "scales", "absent_is_idle", "optional_cues")}
        novelty = self.novelty.to_arrays() if self.novelty else {}
        return plain | nest(**networks, **tiers, operating_point=self.operating_point.to_arrays(), novelty=novelty)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        def numbered(kind: str) -> list[Arrays]:
            count = len({name.partition("/")[0] for name in arrays if name.startswith(kind)})
            return [part(arrays, f"{kind}{number}") for number in range(count)]

        novelty = part(arrays, "novelty")
        return cls(
            fps=float(arrays["fps"]),
            scales=Scales(*arrays["scales"].tolist()),
            networks=[EvidenceNetwork.from_arrays(network) for network in numbered("network")],
            timing_networks=[EvidenceNetwork.from_arrays(network) for network in numbered("timing")],
            tiers=[Tier.from_arrays(tier) for tier in numbered("tier")],
            absent_is_idle=bool(arrays["absent_is_idle"]),
            optional_cues=OptionalCues(*map(bool, arrays.get("optional_cues", ()))),
            operating_point=OperatingPoint.from_arrays(part(arrays, "operating_point")),
            novelty=Novelty.from_arrays(novelty) if novelty else None,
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
        """Compute the (steps, outputs) logits."""
        logits = _ensemble_logits(self.networks, cues)
        if self.timing_networks:
            timing_logits = _ensemble_logits(self.timing_networks, cues.last_kinds(TIMING_KINDS))
            logits = with_timing(logits, timing_logits, [tier.priors.cycles > 0 for tier in self.tiers])
        for columns in tier_columns([tier.classes for tier in self.tiers]) if self.absent_is_idle else ():
            logits[cues.absent, columns.stop - 3] -= 3 * NO_PAUSES
        return np.asarray(logits)


class FrameSegmenter(Segmenter):
    def __init__(self, classifier: ClipClassifier, learnt: FrameHead) -> None:
        super().__init__(classifier, learnt.operating_point)
        self.learnt, self.scales, self.fps = learnt, learnt.scales, learnt.fps
        self.judges_familiarity = learnt.novelty is not None
        self.exclusive = len(learnt.tiers) == 1

    @property
    def reach(self) -> int:
        return self.learnt.reach

    def grid(self, method: Method) -> Grid:
        """Make pieces of poses longer, since they take little memory, so that less is computed twice."""
        grid = super().grid(method)
        if self.scales.long_window:
            return grid
        return grid._replace(size=max(grid.size, _MARGINS_PER_PIECE_OF_POSES * grid.margin))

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
        if cues.cycles:
            evidence |= cues.cycles.take(steps)._asdict()
        if self.learnt.novelty:
            evidence["novelty"] = self.learnt.novelty.measures(cues)[steps]
        return evidence

    def segments(self, evidence: Arrays, frames: int, features: Features | None = None) -> Findings:
        tiers, found = self.learnt.tiers, []
        cycles = CycleTrack(evidence["periods"], evidence["returns"]) if self.learnt.optional_cues.cycles else None
        for tier, columns in zip(tiers, tier_columns([tier.classes for tier in tiers]), strict=True):
            tier_evidence = TierEvidence(evidence["logits"][:, columns], self.scales.step, frames, cycles)
            found.append(self._tier_segments(tier, tier_evidence, features))
        candidates, novelty, step = Segments.concatenate(found), self.learnt.novelty, self.scales.step
        if novelty is None:
            return self.decide(candidates)
        findings = self.decide(novelty.judge(candidates, evidence["novelty"], step))
        return novelty.with_unfamiliar(findings, evidence["novelty"], step, frames, self.learnt.fps)

    def _tier_segments(self, tier: Tier, evidence: TierEvidence, features: Features | None) -> Segments:
        """Find one tier's candidates. A model of format 2 has no threshold that would keep out weak ones."""
        weights = tier.weights._replace(cost=tier.weights.cost + _PENALTY_COST * (self.settings.penalty - 1))
        candidates = Candidates.search(evidence, tier.priors, weights, weak=self.operating_point.hours > 0)
        found = candidates.with_probability(tier.coefficients, tier.ceiling, tier.is_rare)
        if tier.check and features is not None:
            scores = self.classifier.scores(self.classifier.describe(features), found.start, found.end)
            means = evidence.means(found)
            labels = (means[:, :-1] + tier.check * scores[:, tier.classes]).argmax(axis=1)
            found = replace(found, label=labels, score=leads(means, labels))
        return replace(found, label=tier.classes[found.label])


def _ensemble_logits(networks: Sequence[EvidenceNetwork], cues: Cues) -> np.ndarray:
    """Average the networks' logits. The last, which saw everything, counts as much as the others together."""
    *others, whole = (network.evidence(cues) for network in networks)
    return (whole + np.mean(others, axis=0)) / 2 if others else whole


def bones_of(settings: Settings) -> Bones:
    layout = settings[SkeletonSettings].layout
    return layout.bones if layout else ()
