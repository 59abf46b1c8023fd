"""One entry trained on some of the recordings. The same inputs find the same checkpoints in any later run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.checkpoints import Checkpoints
from hardist.core.digest import digest
from hardist.errors import InputError
from hardist.pipeline.job import Entry
from hardist.pipeline.planning import check_methods
from hardist.pipeline.session import Session
from hardist.timelines.head.clip_classifier import ClipClassifier, SharedEncoder, fit_classifier
from hardist.timelines.head.cues import reads_poses
from hardist.timelines.head.examples import ClipExamples, clip_examples
from hardist.timelines.head.excerpts import Excerpt, all_bouts, shortened
from hardist.timelines.head.frame_head import FrameHead, FrameSegmenter
from hardist.timelines.head.segmenter import Segmenter
from hardist.timelines.head.settings import TimelineSettings
from hardist.timelines.head.sliding_windows import WindowSegmenter
from hardist.timelines.head.training import fit_frame_head
from hardist.timelines.jobs.data import LabelledRecording, RunData

_VERSION = 2
_BOUTS_BESIDE_POSES, _BOUTS_FOR_WINDOWS = 100, 400
"""The most of each action that the clip classifier learns from, unless it finds the timeline by itself."""


@dataclass(frozen=True, eq=False)
class TimelineFit:
    session: Session
    entry: Entry
    data: RunData
    recordings: Sequence[LabelledRecording]

    @cached_property
    def settings(self) -> TimelineSettings:
        return self.entry.method.settings[TimelineSettings]

    @cached_property
    def labels_digest(self) -> str:
        """Changes with the recordings' files and labels."""
        return labels_digest(self.recordings)

    @cached_property
    def name(self) -> str:
        """Changes with anything that the fit depends on."""
        return digest(self._examples_key, self._method_key, self.settings.by_clips, self.settings.updates)

    @cached_property
    def checkpoints(self) -> Checkpoints:
        return self.session.checkpoints(self._examples_key).within(self._method_key)

    @cached_property
    def excerpts(self) -> list[Excerpt]:
        """Groups are numbered by first appearance, so that recordings elsewhere in the data do not change them."""
        own = [excerpt for recording in self.recordings for excerpt in recording.excerpts(self.entry)]
        numbers = {group: number for number, group in enumerate(dict.fromkeys(excerpt.group for excerpt in own))}
        return shortened([replace(excerpt, group=numbers[excerpt.group]) for excerpt in own])

    def clip_frames(self) -> list[int]:
        """The median bout of each action that occurs."""
        bouts = all_bouts(self.excerpts)
        return [round(np.median(bouts.lengths[bouts.label == label])) for label in np.unique(bouts.label)]

    def classifier(self) -> ClipClassifier:
        examples = self.examples(self.excerpts)
        check_methods([self.entry], self.data.plan, len(examples.clips))
        if not (classifier := self._fit(examples, self.checkpoints)):
            raise InputError(
                "The training recordings show one action from start to end, and nothing to tell it from. Label only "
                "the stretches in which it happens, or add recordings without it."
            )
        return classifier

    def frame_head(self, classifier: ClipClassifier) -> Arrays:
        """Its arrays. There are none if the clip classifier is to find the timeline by itself."""
        method = self.entry.method

        def fit_part(excerpts: Sequence[Excerpt]) -> ClipClassifier | None:
            return self._fit(self.examples(excerpts), SharedEncoder(self.checkpoints))

        def fit() -> Arrays:
            pool, fps, on_poses = self.session.pool, method.source.fps, reads_poses(method)
            return fit_frame_head(pool, self.excerpts, classifier, fit_part, fps=fps, on_poses=on_poses).to_arrays()

        return {} if self.settings.by_clips else self.checkpoints.cached(f"frame-head-{self.name}", fit)

    def segmenter(self) -> Segmenter:
        classifier = self.classifier()
        if learnt := self.frame_head(classifier):
            return FrameSegmenter(classifier, FrameHead.from_arrays(learnt))
        return WindowSegmenter(classifier, self.clip_frames())

    def examples(self, excerpts: Sequence[Excerpt]) -> ClipExamples:
        seed = self.entry.method.settings.seed
        return clip_examples(excerpts, len(self.data.plan.classes), most=self._most_bouts, seed=seed)

    def _fit(self, examples: ClipExamples, checkpoints: Checkpoints) -> ClipClassifier | None:
        if examples.targets.any(axis=0).sum() < 2:
            return None
        method = self.entry.method
        return fit_classifier(self.session.pool, method.head, examples, checkpoints, method.cache_keys())

    @cached_property
    def _most_bouts(self) -> int | None:
        if self.settings.by_clips:
            return None
        most = _BOUTS_BESIDE_POSES if reads_poses(self.entry.method) else _BOUTS_FOR_WINDOWS
        return min(most, (self.entry.method.head.most_clips or 1 << 30) // (len(self.data.plan.classes) + 2))

    @cached_property
    def _examples_key(self) -> str:
        """Of all that the fit sees, but for its features."""
        method, groups = self.entry.method, [excerpt.group for excerpt in self.excerpts]
        choices = self._most_bouts, method.settings.seed, method.source.fps, method.head.multilabel
        return digest(_VERSION, self.labels_digest, self.data.plan.classes, groups, choices)

    @cached_property
    def _method_key(self) -> str:
        method = self.entry.method
        return digest(method.name, method.cache_keys(), method.all_settings(), method.head.fit_key())


def labels_digest(recordings: Sequence[LabelledRecording]) -> str:
    def one(recording: LabelledRecording) -> str:
        (truth, annotated), bouts = recording.labels, recording.labels.truth.segments
        return digest(recording.identity, bouts.start, bouts.end, truth.actions, annotated.start, annotated.end)

    return digest([one(recording) for recording in recordings])
