"""What the two ways to find a timeline have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hardist.core import pulse
from hardist.core.arrays import Arrays
from hardist.core.features import Features
from hardist.core.pieces import Grid, Piece
from hardist.core.segments import Findings, Segments
from hardist.methods.base import Method
from hardist.timelines.head.clip_classifier import ClipClassifier
from hardist.timelines.head.operating_point import OperatingPoint
from hardist.timelines.head.settings import TimelineSettings


class Segmenter(ABC):
    """A trained model's way from features to evidence, a piece at a time, and from all the evidence to segments."""

    judges_familiarity: bool
    """Whether its findings say what is unfamiliar. Models from earlier releases and zero-shot ones may not."""
    exclusive: bool
    """Whether the model takes its actions to exclude one another, as opposed to happening at once."""

    def __init__(self, classifier: ClipClassifier, operating_point: OperatingPoint) -> None:
        self.classifier, self.settings = classifier, classifier.head.settings[TimelineSettings]
        self.operating_point, self.threshold = operating_point, operating_point.threshold(self.settings)

    @property
    @abstractmethod
    def reach(self) -> int:
        """The evidence for a frame depends on no described row that is further from it than this."""

    @abstractmethod
    def evidence(self, piece: Piece, features: Features) -> Arrays:
        """Compute the piece's evidence, in order of time, from the features of its frames `first` to `last`."""

    @abstractmethod
    def segments(self, evidence: Arrays, frames: int, features: Features | None = None) -> Findings:
        """Find a recording's timeline. Its `features` are given where they are small enough to be held whole."""

    def decide(self, candidates: Segments) -> Findings:
        """Keep the candidates that reach the threshold. Probabilities are rounded first, as the tables show them."""
        candidates = replace(candidates, probability=candidates.probability.round(4)).sorted()
        kept = candidates.probability >= self.threshold
        return Findings(candidates[kept], candidates[~kept])

    def grid(self, method: Method) -> Grid:
        """Pieces that can be extracted each by itself, and still give the evidence that the whole would."""
        context, period = method.reach()
        return Grid.of(self.settings.piece, context=context + self.reach, period=period)

    def from_pieces(self, evidence: Sequence[Arrays], frames: int, features: Features | None = None) -> Findings:
        """Find the timeline from the evidence of each piece in order."""
        joined = {name: np.concatenate([piece[name] for piece in evidence]) for name in evidence[0]}
        return self.segments(joined, frames, features)

    def from_features(self, features: Features, frames: int, grid: Grid) -> Findings:
        """Find the timeline of a recording whose features are in memory."""
        evidence = []
        for piece in grid.pieces(frames):
            pulse.beat()
            evidence.append(self.evidence(piece, features.window(piece.first, piece.last)))
        return self.from_pieces(evidence, frames, features)
