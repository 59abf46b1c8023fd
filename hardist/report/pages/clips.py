"""The pages that show clips as cards: `search`, `predict`, `suggest`, and the mistakes of a classifier."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from heapq import nsmallest
from typing import Any, NamedTuple

from hardist.core.clips import WHOLE, Stretch
from hardist.core.digest import digest
from hardist.core.predictions import Predictions
from hardist.core.settings import Settings
from hardist.datasets.files import ClipFile, Failure
from hardist.io import storage
from hardist.pipeline.session import Session
from hardist.report.excerpts import Excerpt, Framing
from hardist.report.pages import playback
from hardist.report.pages.playback import Playback, ReadTracks, holds_poses
from hardist.report.pages.side_files import SideFiles
from hardist.report.pages.writing import write_page
from hardist.report.viewer import Card, Entry, ReviewMode, Source, short_names, viewer_data
from hardist.store.models import Model

_NO_LABEL = "no label"
_MOST_DOUBTFUL_LABELS = 6
_MOST_HITS = 240
_USUAL_FPS = 25
_MOST_PREDICTED = 60
_MISTAKE = Framing(context=0.5, most_seconds=6)
_HIT = Framing(context=2, most_seconds=6)
_TO_LABEL = Framing(context=1, most_seconds=20, even_if_playable=False)


class Hit(NamedTuple):
    """A stretch that `search` found, in seconds."""

    query: str
    file: ClipFile
    start: float
    end: float
    score: float


class Guess(NamedTuple):
    """What a model says of a clip."""

    file: ClipFile
    label: str
    certainty: float
    """The probability in percent, or -1 if there is no answer. For a hit, its score."""
    unfamiliar: bool = False
    truth: str | None = None


def guesses_of(files: Sequence[ClipFile], predictions: Predictions) -> list[Guess]:
    """Pair each clip with the model's answer for it."""
    return [
        Guess(
            file,
            label or _NO_LABEL,
            round(100 * float(predictions.probability[row]), 2) if predictions.answered[row] else -1,
            predictions.familiar is not None and not predictions.familiar[row],
        )
        for row, (file, label) in enumerate(zip(files, predictions.labels, strict=True))
    ]


class PredictPage:
    """Counts the answers of `predict` as they come, and keeps only the least sure."""

    def __init__(self) -> None:
        self._least_sure: list[Guess] = []
        self._counts = Counter[str]()
        self._unfamiliar = self._unanswered = 0
        self._expected_wrong = 0.0

    def add(self, files: Sequence[ClipFile], predictions: Predictions) -> None:
        guesses = guesses_of(files, predictions)
        self._counts.update(guess.label for guess in guesses)
        self._unfamiliar += sum(guess.unfamiliar for guess in guesses)
        self._unanswered += int((~predictions.answered).sum())
        self._expected_wrong += float((1 - predictions.probability[predictions.answered]).sum())
        self._least_sure = nsmallest(_MOST_PREDICTED, self._least_sure + guesses, key=lambda guess: guess.certainty)

    def write(self, session: Session, model: Model, tracks: ReadTracks | None = None) -> None:
        """Write report.html. With the `tracks` of videos, the player draws the box of each clip's person."""
        content = {
            "answers": {name: self._counts[name] for name in dict.fromkeys([*model.card.classes, *self._counts])},
            "unfamiliar": self._unfamiliar,
            "unanswered": self._unanswered,
            "expected_wrong": round(self._expected_wrong),
        }
        write_page(session, "predict.html", content | _to_label(session, self._least_sure, model, tracks))


def write_clip_suggestions_page(session: Session, guesses: Sequence[Guess], model: Model) -> None:
    """Write the report.html of `suggest` for a model of clips."""
    write_page(session, "suggest_clips.html", _to_label(session, guesses, model))


def write_search_page(session: Session, hits: Sequence[Hit]) -> None:
    """Write the report.html of `search`. The hits come best first within each query."""
    by_query: dict[str, list[Guess]] = {}
    for query, file, start, end, score in hits:
        clip = replace(file.clip, stretch=Stretch(start, end, "seconds"))
        guess = Guess(replace(file, clip=clip), storage.public(query), score)
        by_query.setdefault(guess.label, []).append(guess)
    shown = [guess for guesses in by_query.values() for guess in guesses[: max(_MOST_HITS // len(by_query), 3)]]
    with session.progress.stage("report"):
        viewer = _clip_viewer(session, shown, list(by_query), session.job.settings, _HIT, "hits")
    scores: dict[str, dict[int, float]] = {query: {} for query in by_query}
    for card, guess in enumerate(shown):
        scores[guess.label][card] = guess.certainty
    queries = [{"text": query, "total": len(guesses), "scores": scores[query]} for query, guesses in by_query.items()]
    write_page(session, "search.html", {"queries": queries, "viewer": viewer})


def mistake_loops(
    session: Session, figures: Mapping[str, Any], files: Sequence[ClipFile], settings: Settings
) -> dict[str, Any]:
    """Give a `viewer` of a classifier's `mistakes` and first `doubtful_labels`, and their cards under those names."""
    mistakes, doubtful = figures["mistakes"], figures["doubtful_labels"][:_MOST_DOUBTFUL_LABELS]
    guesses = [
        Guess(
            files[row["clip"]], row["predicted"] or _NO_LABEL, 100 * row["probability"], truth=row["label"] or _NO_LABEL
        )
        for row in [*mistakes, *doubtful]
    ]
    cards = list(range(len(guesses)))
    return {
        "viewer": _clip_viewer(session, guesses, list(figures["classes"]), settings, _MISTAKE),
        "mistakes": cards[: len(mistakes)],
        "doubtful_labels": cards[len(mistakes) :],
    }


def _to_label(
    session: Session, guesses: Sequence[Guess], model: Model, tracks: ReadTracks | None = None
) -> dict[str, Any]:
    with session.progress.stage("report"):
        viewer = _clip_viewer(session, guesses, model.card.classes, model.method.settings, _TO_LABEL, "clips", tracks)
    return {"guesses": guesses, "viewer": viewer, "calibrated": model.card.calibrated}


def _clip_viewer(
    session: Session,
    guesses: Sequence[Guess],
    classes: Sequence[str],
    settings: Settings,
    framing: Framing,
    review: ReviewMode | None = None,
    tracks: ReadTracks | None = None,
) -> dict[str, Any]:
    """Make a viewer in which each clip is a timeline of one bout, and has the card with the same number."""
    maker = Playback.of(session, settings)
    files = [guess.file for guess in guesses]
    excerpts = playback.excerpts(session, maker, files, framing)

    # Poses are cheap to draw whole. A video that browsers cannot play would have to be decoded from end to end.
    recordings = {
        file: replace(file, clip=replace(file.clip, stretch=WHOLE))
        for file, excerpt in zip(files, excerpts, strict=True)
        if holds_poses(file) and excerpt and excerpt.source and excerpt.source["excerpt"]
    }
    side_files = SideFiles(session.out)
    previews = playback.whole_sources(session, maker, recordings.values(), side_files)

    def sources(file: ClipFile, excerpt: Excerpt) -> list[Source]:
        whole = previews[recordings[file]] if file in recordings else []
        if excerpt.playable:
            whole = maker.file_sources(file)
        return [*([] if isinstance(whole, Failure) else whole), *filter(None, [excerpt.source])]

    labels = [label for guess in guesses for label in (guess.label, guess.truth) if label is not None]
    actions = list(dict.fromkeys([*classes, *labels]))
    entries: list[Entry] = []
    cards: list[Card] = []
    for guess, name, excerpt in zip(guesses, short_names([file.clip.path for file in files]), excerpts, strict=True):
        place = excerpt or _unread(guess.file)
        entry = _entry(guess, name, place, actions)
        if excerpt:
            entry["sources"] = sources(guess.file, excerpt)
        else:
            entry["reason"] = "It could not be read for the report."
        cards.append(Card(timeline=len(entries), bout=0, labelled=False, start=place.start, end=place.end))
        entries.append(entry)
    if tracks:
        playback.add_boxes(session, entries, files, tracks, side_files)
        side_files.flush()
    return viewer_data(actions, entries, cards, session.out, review)


def _unread(file: ClipFile) -> Excerpt:
    """Stand in for the excerpt of a clip that cannot be read any more."""
    stretch = file.clip.stretch
    per_second = 1 if stretch.unit == "seconds" else _USUAL_FPS
    start, end = stretch.start / per_second, (stretch.end or stretch.start + per_second) / per_second
    return Excerpt(None, start, end, 0, end, _USUAL_FPS, timed=stretch.unit == "seconds")


def _entry(guess: Guess, name: str, excerpt: Excerpt, actions: Sequence[str]) -> Entry:
    clip = guess.file.clip
    start, end = round(1000 * excerpt.start), round(1000 * excerpt.end)
    found = [actions.index(guess.label), start, end - start, guess.certainty, int(guess.unfamiliar)]
    labelled = None if guess.truth is None else [actions.index(guess.truth), start, end - start, -1, 0]
    columns = list(clip.columns)
    if holds_poses(guess.file) and excerpt.timed:
        columns = playback.with_frame_rate(columns, excerpt.fps)
    return {
        "key": digest(guess.file.identity, guess.label, guess.certainty),
        "name": name,
        "path": storage.public(guess.file.url),
        "person": clip.person,
        "columns": columns,
        "start": round(excerpt.recording_start, 3),
        "end": round(excerpt.recording_end, 3),
        "fps": excerpt.fps,
        "secondsSeen": round(excerpt.recording_end - excerpt.recording_start, 3),
        "count": 1,
        "leastSure": guess.certainty,
        "agreement": None,
        "data": {"content": {"found": found, "labelled": labelled}},
        "sources": [],
        "whole": clip.stretch == WHOLE,
        "untimed": not excerpt.timed,
    }
