"""What suggested minutes of labels gain, against as many random minutes, on the mice, the rats and the falls.

A model starts from a few random stretches. It then gets more minutes of the same recordings, and is scored on others.
The data sets' own labels stand in for the rater. Both sides of a draw share their start, and their stretches are
equally long. The draws take the folds in turn.
"""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from benchmarks.measure import Row, data_folder
from hardist.api.options import requested
from hardist.api.training import load_labelled
from hardist.core.clips import Fold
from hardist.core.segments import Segments, Timeline
from hardist.pipeline.fitting import Fit
from hardist.pipeline.job import Entry
from hardist.pipeline.session import IN_PROCESS, Session
from hardist.pipeline.survey import open_survey
from hardist.searching.stretches import Candidates, Pick, best_first, stretch_seconds, within_minutes
from hardist.timelines.head.clip_classifier import ClassifierFacts
from hardist.timelines.head.head import for_timelines
from hardist.timelines.jobs.apply import on_file_clock, segment_stored
from hardist.timelines.jobs.data import run_data
from hardist.timelines.jobs.examples import LabelledRecording, LabelledRecordings
from hardist.timelines.jobs.metrics import ScoredRecording, assess

_DRAWS = 8
_START_SECONDS = 30


class Trial(NamedTuple):
    folder: str
    settings: dict[str, Any]
    start_minutes: float
    more_minutes: float


def trials() -> dict[str, Trial]:
    mice = {"skeleton.layout": str(data_folder() / "subtle_mice/layout.toml"), "skeleton.fps": 20}
    return {
        "mice": Trial("subtle_mice", mice, 2, 5),
        "rats": Trial("rats", {"skeleton.fps": 30}, 5, 10),
        "falls": Trial("le2i", {}, 1.5, 2),
    }


@dataclass(frozen=True)
class Round:
    """One fold of a data set. Picks refer to the recordings of its `pool` by position."""

    session: Session
    entry: Entry
    pool: Sequence[LabelledRecording]
    test: Sequence[LabelledRecording]

    def train(self, picks: Sequence[Pick]) -> dict[str, np.ndarray]:
        watched = sorted({pick.recording for pick in picks})
        recordings = [self.pool[row].annotated_in(_stretches(picks, row)) for row in watched]
        examples = LabelledRecordings(recordings, self.pool[0].labels.truth.classes)
        return Fit(self.session, self.entry, examples, range(len(recordings))).state()[0]

    def timelines(self, state: dict[str, np.ndarray], recordings: Sequence[LabelledRecording]) -> list[Timeline]:
        method = self.entry.method
        segmenter = method.head.segmenter(state, ClassifierFacts.of(state))
        features = [recording.features[method] for recording in recordings]
        found = segment_stored(self.session.pool, segmenter, segmenter.grid(method), features)
        truths = [recording.labels.truth for recording in recordings]
        return [
            truth.with_findings(on_file_clock(findings, truth.clock, method))
            for truth, findings in zip(truths, found, strict=True)
        ]

    def score(self, state: dict[str, np.ndarray]) -> float:
        pairs = zip(self.test, self.timelines(state, self.test), strict=True)
        scored = [ScoredRecording.of(held.labels, found.segments, held.group, "") for held, found in pairs]
        return 100 * assess(scored, {})[1].score

    def blank_timelines(self) -> list[Timeline]:
        """Give the pool as it looks without a model, so that nothing guides the cuts."""
        return [replace(recording.labels.truth, segments=Segments.of()) for recording in self.pool]

    def stretch_seconds(self, state: dict[str, np.ndarray]) -> float:
        return stretch_seconds(np.divide(ClassifierFacts.of(state).clip_frames, self.entry.method.source.fps).tolist())


@contextmanager
def rounds(trial: Trial, out: str) -> Iterator[list[Round]]:
    """Extract a data set's features, and give its folds."""
    with requested({"settings": trial.settings, "quiet": True}, task="segment") as (job, _, progress):
        job, dataset = load_labelled(job, data_folder() / trial.folder / "clips.csv", None, None, None)
        with open_survey(job, dataset, out, IN_PROCESS, progress) as (session, found):
            entry = replace(found.entries[0], method=for_timelines(found.entries[0].method))
            data = run_data(session, replace(found, entries=[entry]))

            def sides(fold: Fold) -> Iterator[list[LabelledRecording]]:
                return ([data.examples.recordings[row] for row in rows] for rows in (fold.train, fold.test))

            yield [Round(session, entry, *sides(fold)) for fold in data.folds]


def candidates(timelines: Sequence[Timeline], known: Sequence[Pick], seconds: float) -> list[Candidates]:
    return [Candidates.of(timeline, _stretches(known, row), seconds) for row, timeline in enumerate(timelines)]


def shuffled(recordings: Sequence[Candidates], seed: object) -> Iterator[Pick]:
    picks = [
        Pick(row, stretch.start, stretch.end, seconds)
        for row, each in enumerate(recordings)
        for stretch, seconds in zip(each.stretches, each.seconds.tolist(), strict=True)
    ]
    return (picks[row] for row in np.random.default_rng(seed).permutation(len(picks)))


def draw(trial: Trial, fold: Round, seed: int) -> tuple[float, float, float]:
    """Give F1@0.5 at the start, with suggested minutes, and with random minutes."""
    start = within_minutes(shuffled(candidates(fold.blank_timelines(), [], _START_SECONDS), seed), trial.start_minutes)
    state = fold.train(start)
    seconds = fold.stretch_seconds(state)
    suggested = best_first(candidates(fold.timelines(state, fold.pool), start, seconds), seconds)
    random = shuffled(candidates(fold.blank_timelines(), start, seconds), (seed, 1))
    after = (fold.score(fold.train(start + within_minutes(picks, trial.more_minutes))) for picks in (suggested, random))
    return fold.score(state), next(after), next(after)


def _stretches(picks: Sequence[Pick], recording: int) -> Segments:
    spans = [(pick.start, pick.end) for pick in picks if pick.recording == recording]
    return Segments.of(*zip(*spans, strict=True))


def measure() -> Iterator[Row]:
    means = []
    for name, trial in trials().items():
        with tempfile.TemporaryDirectory() as out, rounds(trial, out) as folds:
            scores = [draw(trial, folds[seed % len(folds)], seed) for seed in range(_DRAWS)]
        start, suggested, random = np.transpose(scores)
        means.append([suggested.mean(), random.mean()])
        leads = ", ".join(f"{lead:+.1f}" for lead in suggested - random)
        yield Row(
            f"F1@0.5, {name}: {start.mean():.1f} from {trial.start_minutes} minutes, then {trial.more_minutes} more",
            f"suggested: {suggested.mean():.1f} (ahead by {leads})",
            f"baseline, random: {random.mean():.1f}",
        )
    ours, baseline = np.mean(means, axis=0)
    yield Row("The mean of the three", f"suggested: {ours:.1f}", f"baseline, random: {baseline:.1f}")
