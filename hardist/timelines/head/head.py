"""`TimelineHead`: the head that learns from labelled recordings, and finds the timelines of new ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays, nest, part
from hardist.core.checkpoints import Checkpoints
from hardist.core.features import Features
from hardist.core.pool import Pool
from hardist.errors import InputError
from hardist.evaluation.calibration import calibrate
from hardist.methods.base import Head, Method, Training
from hardist.methods.scores import clip_statistics, score_clips
from hardist.timelines.head.clip_classifier import FACTS, ClassifierFacts, ClipClassifier, SharedEncoder, fit_classifier
from hardist.timelines.head.cues import reads_poses
from hardist.timelines.head.evidence_classifier import EvidenceClassifier, known_classes
from hardist.timelines.head.examples import ClipExamples, clip_examples
from hardist.timelines.head.excerpts import Excerpt, all_bouts, inner_fold_numbers
from hardist.timelines.head.frame_head import FrameHead, FrameSegmenter
from hardist.timelines.head.segmenter import Segmenter
from hardist.timelines.head.settings import TimelineSettings
from hardist.timelines.head.sliding_windows import WindowSegmenter
from hardist.timelines.head.training import fit_on_poses, fit_on_windows

_VERSION = 7
_FRAME_HEAD, _BY_EVIDENCE = "frame_head", "classifies_by_evidence"
_BOUTS_FOR_WINDOWS = 400
"""The most bouts of each action that the clip classifier learns from, unless it finds the timeline by itself."""
_ONE_CLASS = (
    "The training recordings show one action from start to end, and nothing to tell it from. Label only the stretches "
    "in which it happens, or add recordings without it."
)


@dataclass(frozen=True)
class RecordingTraining(Training):
    """Training data whose `clips` are whole recordings."""

    excerpts: Sequence[Excerpt] = ()
    """Their annotated parts, with the bouts in them."""
    actions: int = 0
    """How many actions the data set has. These recordings may lack some."""


class TimelineHead(Head):
    """Wraps a method's own head, which classifies cut clips, and adds a model of what happens in each frame.

    Its state is that of the clip classifier, with the frame model under `frame_head/`. A state without a frame model,
    such as that of a model of cut clips, finds timelines through sliding windows. A frame model that reads poses needs
    no clip classifier, and stands in for it.
    """

    def __init__(self, method: Method) -> None:
        super().__init__(method.settings)
        self.clip_method, self.clip_head = method, method.head
        self.name, self.sections = method.name, method.head.sections

    @property
    def timeline(self) -> TimelineSettings:
        return self.settings[TimelineSettings]

    def reach(self) -> tuple[int, int]:
        return self.clip_head.reach()

    def fit_key(self) -> Any:
        return [_VERSION, self.clip_head.fit_key(), self.timeline.by_clips, self.timeline.updates]

    def score_key(self) -> Any:
        return self.timeline.model_dump(mode="json")

    def fit(self, pool: Pool, train: Training) -> Arrays:
        """Fit the frame model on the excerpts, after the clip classifier on their bouts if it needs one."""
        assert isinstance(train, RecordingTraining)
        fps = self.clip_method.source.fps
        assert fps, "Labelled recordings have clocks, so the model has a rate."
        if reads_poses(self.clip_method) and not self.timeline.by_clips:
            known = known_classes(train.excerpts, train.actions)
            if known.sum() < 2:
                raise InputError(_ONE_CLASS)
            frame_head = fit_on_poses(pool, train.excerpts, self.settings, fps=fps)
            parts = {FACTS: self._facts(pool, train, known), _FRAME_HEAD: frame_head.to_arrays()}
            return nest(**parts) | {_BY_EVIDENCE: known}

        # Variants that cut the same clips from the recordings share the classifier's checkpoints.
        choices = self._most_bouts(train), self.settings.seed, self.clip_method.source.fps, self.clip_head.multilabel
        checkpoints = train.checkpoints.of_part(choices).within(train.cache_keys, self.name, self.clip_head.fit_key())

        def fit_part(excerpts: Sequence[Excerpt]) -> ClipClassifier | None:
            return self._fit_classifier(pool, replace(train, excerpts=excerpts), SharedEncoder(checkpoints))

        classifier = self._fit_classifier(pool, train, checkpoints)
        if classifier is None:
            raise InputError(_ONE_CLASS)
        state = classifier.state | nest(**{FACTS: self._facts(pool, train, classifier.known)})
        if self.timeline.by_clips:
            return state | nest(**{FACTS: {"calibration": self._calibration(pool, train, checkpoints)}})
        frame_head = fit_on_windows(pool, train.excerpts, classifier, fit_part, fps=fps)
        return state | nest(**{_FRAME_HEAD: frame_head.to_arrays()})

    def describe(self, state: Arrays, features: Features) -> Arrays:
        return self._classifier_head(state).describe(state, features)

    def score(self, state: Arrays, clips: Sequence[Arrays]) -> np.ndarray:
        """Score cut clips, with a column for each of `ClassifierFacts.known`."""
        return self._classifier_head(state).score(state, clips)

    def vector(self, state: Arrays, described: Arrays) -> np.ndarray | None:
        return self._classifier_head(state).vector(state, described)

    def segmenter(self, state: Arrays, facts: ClassifierFacts) -> Segmenter:
        """Make the object that turns a recording's features into evidence, and the evidence into segments."""
        classifier = ClipClassifier(self._classifier_head(state), state, facts.known)
        frame_head = part(state, _FRAME_HEAD)
        if frame_head and not self.timeline.by_clips:
            return FrameSegmenter(classifier, FrameHead.from_arrays(frame_head))
        if len(facts.clip_frames) != facts.known[:-1].sum():
            raise InputError("The model does not say how long its actions last. Train it again.")
        return WindowSegmenter(classifier, facts)

    def _classifier_head(self, state: Arrays) -> Head:
        """Give the head that scores cut clips with this state."""
        if _BY_EVIDENCE not in state:
            return self.clip_head
        return EvidenceClassifier(self.settings, FrameHead.from_arrays(part(state, _FRAME_HEAD)), state[_BY_EVIDENCE])

    def _most_bouts(self, train: RecordingTraining) -> int | None:
        if self.timeline.by_clips:
            return None
        return min(_BOUTS_FOR_WINDOWS, (self.clip_head.most_clips or 1 << 30) // (train.actions + 3))

    def _examples(self, train: RecordingTraining) -> ClipExamples:
        return clip_examples(train.excerpts, train.actions, most=self._most_bouts(train), seed=self.settings.seed)

    def _fit_classifier(self, pool: Pool, train: RecordingTraining, checkpoints: Checkpoints) -> ClipClassifier | None:
        """Fit the clip classifier on bouts and pauses. Returns None if they show a single class."""
        examples = self._examples(train)
        self.clip_head.check_size(len(examples.clips))
        if examples.targets.any(axis=0).sum() < 2:
            return None
        return fit_classifier(pool, self.clip_head, examples, checkpoints, train.cache_keys)

    def _calibration(self, pool: Pool, train: RecordingTraining, checkpoints: Checkpoints) -> np.ndarray:
        """Calibrate the clip classifier on one inner fold. The folds of a run have no card to take that from."""
        held_out = inner_fold_numbers(train.excerpts, self.settings.seed) == 0
        fitting, testing = (
            replace(train, excerpts=list(compress(train.excerpts, side))) for side in (~held_out, held_out)
        )
        classifier = self._fit_classifier(pool, fitting, SharedEncoder(checkpoints)) if fitting.excerpts else None
        examples = self._examples(testing)
        if classifier is None or not examples.clips:
            return np.array([1.0, 0.0])
        scores = score_clips(pool, *classifier, examples.clips).scores[:, classifier.known]
        return np.array(calibrate(scores, examples.targets[:, classifier.known], multilabel=False))

    def _facts(self, pool: Pool, train: RecordingTraining, known: np.ndarray) -> Arrays:
        bouts = all_bouts(train.excerpts)
        clip_frames = [round(np.median(bouts.lengths[bouts.label == label])) for label in np.unique(bouts.label)]
        # A model that knows background takes a clip in which nothing moves for that.
        answers_empty = bool(known[-1])
        if not answers_empty:
            examples = self._examples(train)
            clips = Training(examples.clips, examples.targets, examples.groups)
            answers_empty = clip_statistics(pool, clips).answers_empty
        return {"known": known, "clip_frames": np.array(clip_frames), "answers_empty": np.array(answers_empty)}


def for_timelines(method: Method) -> Method:
    """Give the same method with a head for recordings."""
    return method if isinstance(method.head, TimelineHead) else replace(method, head=TimelineHead(method))
