"""Labelled recordings as the examples of cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hardist.core.arrays import Arrays, nest, part
from hardist.core.digest import digest
from hardist.core.features import FeatureHandle
from hardist.core.pieces import RecordingFeatures, WindowHandle
from hardist.core.pool import doing
from hardist.core.segments import Findings, Segments
from hardist.methods.base import Method
from hardist.methods.scores import score_clips
from hardist.pipeline.fitting import Examples, Fit
from hardist.timelines.head.clip_classifier import ClassifierFacts
from hardist.timelines.head.examples import clip_examples
from hardist.timelines.head.excerpts import Excerpt, shortened
from hardist.timelines.head.head import RecordingTraining, TimelineHead
from hardist.timelines.jobs.apply import on_file_clock, segment_stored
from hardist.timelines.jobs.labels import Labels
from hardist.timelines.jobs.metrics import cut_tally

BOUTS_CUT = 50
"""Of each action in each fold: the most held-out bouts that are scored as cut clips."""


@dataclass(frozen=True, eq=False)
class LabelledRecording:
    identity: str
    """Changes with its files."""
    labels: Labels
    group: int
    features: Mapping[Method, RecordingFeatures]
    joined: Mapping[Method, Sequence[FeatureHandle]] | None = None
    """If the recording was joined from cut clips, those clips."""

    def excerpts(self, method: Method) -> list[Excerpt]:
        """Give an excerpt for each annotated part, in frames of the method's features."""
        (truth, annotated), features = self.labels, self.features[method]
        clocks = truth.clock, method.source.features_clock(truth.clock)
        bouts, clips = truth.segments.on_clock(*clocks, keep_brief=True), self.joined[method] if self.joined else ()
        whole = Excerpt(features, 0, features.frames, bouts, self.group, clips)
        return [whole.part(watched.start, watched.end) for watched in annotated.on_clock(*clocks, keep_brief=True)]

    def annotated_in(self, stretches: Segments) -> "LabelledRecording":
        """Give the same recording as if only these stretches of it had been watched."""
        truth = self.labels.truth
        parts = Segments.where(stretches.covered(truth.clock.frames))
        bouts = truth.segments.cut_to(parts)
        return replace(self, labels=Labels(replace(truth, segments=bouts, seen=parts), parts))

    def digest(self) -> str:
        truth, annotated = self.labels
        bouts = truth.segments
        return digest(self.identity, bouts.start, bouts.end, truth.actions, annotated.start, annotated.end)


class LabelledRecordings(Examples):
    def __init__(self, recordings: Sequence[LabelledRecording], classes: Sequence[str]) -> None:
        self.recordings, self.classes = recordings, classes
        self.groups = np.array([recording.group for recording in recordings])

    def training(self, method: Method, rows: Sequence[int]) -> RecordingTraining:
        recordings, groups = [self.recordings[row] for row in rows], self.group_numbers(rows)
        excerpts = [
            replace(excerpt, group=group)
            for recording, group in zip(recordings, groups.tolist(), strict=True)
            for excerpt in recording.excerpts(method)
        ]
        features = [recording.features[method] for recording in recordings]
        return RecordingTraining(
            clips=[WindowHandle(whole, 0, whole.frames) for whole in features],
            targets=np.array([np.isin(self.classes, recording.labels.truth.actions) for recording in recordings]),
            groups=groups,
            cache_keys=method.cache_keys(),
            excerpts=shortened(excerpts),
            actions=len(self.classes),
        )

    def digest(self, rows: Sequence[int]) -> str:
        return digest([self.recordings[row].digest() for row in rows], self.classes)

    def predict(self, fit: Fit) -> Arrays:
        """Find the timeline of each held-out recording, and score some of their bouts and pauses as cut clips."""
        pool, method, (state, _) = fit.session.pool, fit.entry.method, fit.state()
        assert isinstance(method.head, TimelineHead)
        recordings, facts = [self.recordings[row] for row in fit.test], ClassifierFacts.of(state)
        segmenter = method.head.segmenter(state, facts)
        with doing("timelines"):
            features = [recording.features[method] for recording in recordings]
            findings = segment_stored(pool, segmenter, segmenter.grid(method), features)

        excerpts = [excerpt for recording in recordings for excerpt in recording.excerpts(method)]
        examples = clip_examples(excerpts, len(self.classes), most=BOUTS_CUT, seed=method.settings.seed)
        scores = np.zeros(examples.targets.shape)
        if examples.clips:
            scores = score_clips(pool, method.head, state, facts.known, examples.clips).scores
        return nest(findings=Findings.pack(findings)) | {
            "clip_scores": scores,
            "clip_targets": examples.targets,
            "cut": np.array(cut_tally(scores[:, :-1], examples.alongside[:, :-1])),
        }

    def findings(self, fit: Fit, outcome: Arrays) -> list[Findings]:
        """Read what `predict` found in each held-out recording, in frames of its file."""
        clocks = (self.recordings[row].labels.truth.clock for row in fit.test)
        unpacked = Findings.unpack(part(outcome, "findings"))
        return [
            on_file_clock(findings, clock, fit.entry.method) for findings, clock in zip(unpacked, clocks, strict=True)
        ]

    def card_facts(self, fit: Fit) -> Arrays:
        facts = ClassifierFacts.of(fit.state()[0])
        return {
            "clip_frames": np.array(facts.clip_frames),
            "answers_empty": np.array(facts.answers_empty),
            "background": np.array(facts.known[-1]),
        }
