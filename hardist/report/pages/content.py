"""The pages of `segment` and `search`, and what plays in the page of a run or an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from heapq import nlargest, nsmallest
from typing import Any, NamedTuple

import numpy as np

from hardist.core.clips import Stretch
from hardist.core.segments import Timeline
from hardist.core.settings import Settings
from hardist.datasets.files import ClipFile
from hardist.evaluation.timeline_mistakes import Comparison
from hardist.io import storage
from hardist.pipeline.session import Session
from hardist.report.ethograms import NO_ACTION, Player, ethogram, recording_names
from hardist.report.page import render
from hardist.report.pages.playback import PREVIEWS, Span, clip_loops, recordings_playback
from hardist.timelines.totals.sums import action_totals, total_points

_MOST_ENTRIES = 3
_MOST_BOUTS = 6
"""In each gallery of loops."""
_MOST_HITS = 240


class Pair(NamedTuple):
    """One recording as labelled and as found."""

    truth: Timeline
    found: Timeline
    unannotated: float = 0
    """The seconds that nobody labelled. Neither timeline has anything there, and they are not scored."""


class Hit(NamedTuple):
    """A stretch that `search` found, in seconds."""

    query: str
    file: ClipFile
    start: float
    end: float
    score: float


def mistake_loops(
    session: Session, figures: Mapping[str, Any], files: Sequence[ClipFile], settings: Settings
) -> dict[str, list[str | None]]:
    """Loops for a classifier's `mistakes` and first `doubtful_labels`, under those names. `clip` indexes `files`."""
    listed = {"mistakes": figures["mistakes"], "doubtful_labels": figures["doubtful_labels"][:_MOST_BOUTS]}
    clips = sorted({row["clip"] for rows in listed.values() for row in rows})
    loops = dict(zip(clips, clip_loops(session, [files[clip] for clip in clips], settings), strict=True))
    return {name: [loops[row["clip"]] for row in rows] for name, rows in listed.items()}


def timeline_pictures(
    session: Session, methods: Mapping[str, dict[str, Any]], pairs: Mapping[str, Sequence[Pair]], settings: Settings
) -> dict[str, Any]:
    """The `pictures` that `outputs.publish` takes, for timelines that were scored.

    Parameters
    ----------
    methods
        As in metrics.json, the best first.
    pairs
        For each of them, every held-out recording.
    settings
        The method's, which say how pose files are read.
    """
    from hardist.report.pictures import embedded, sweep

    entries = {f"entry:{label}": _compared(session, pairs[label], settings) for label in list(methods)[:_MOST_ENTRIES]}
    players = [one["about"] for entry in entries.values() for one in entry["ethograms"]]
    previews = {link for p in players for link in (*p["video"], p["figures"]) if link.startswith(f"{PREVIEWS}/")}
    return {"overview": embedded(sweep(methods)), "previews": sorted(previews), **entries}


def write_segment_page(session: Session, timelines: Sequence[Timeline], settings: Settings, *, model: str) -> None:
    """Write the report.html of `segment`. `model` is as the user named it, and `settings` are its method's."""
    names = recording_names(timelines)
    doubts = (
        _card(
            number,
            names[number],
            timeline,
            int(timeline.segments.label[bout]),
            timeline.starts[bout],
            timeline.ends[bout],
        )
        | {"probability": float(timeline.segments.probability[bout])}
        for number, timeline in enumerate(timelines)
        for bout in np.argsort(timeline.segments.probability)[:_MOST_BOUTS]
        if timeline.segments.probability[bout] < 1
    )
    cards = nsmallest(_MOST_BOUTS, doubts, key=lambda card: card["probability"])
    with session.progress.stage("report"):
        players = _played(session, timelines, cards, settings)
    lengths = {timeline.url or timeline.path: timeline.clock.duration for timeline in timelines}
    content = {
        "recordings": len(lengths),
        "format": session.settings.format,
        "seconds": sum(lengths.values()),
        "model": storage.public(model),
        "classes": list(timelines[0].classes) if timelines else [],
        "ethograms": list(map(ethogram, names, timelines, players)),
        "totals": action_totals(timelines) if timelines else [],
        "doubts": cards,
    }
    session.results.write("report.html", render("segment.html", content, _failure_rows(session)))


def write_search_page(session: Session, hits: Sequence[Hit]) -> None:
    """Write the report.html of `search`. The hits come best first within each query."""
    by_query: dict[str, list[Hit]] = {}
    for hit in hits:
        by_query.setdefault(hit.query, []).append(hit)
    shown = [hit for own in by_query.values() for hit in own[: max(_MOST_HITS // len(by_query), 3)]]
    files = [replace(h.file, clip=replace(h.file.clip, stretch=Stretch(h.start, h.end, "seconds"))) for h in shown]
    with session.progress.stage("report"):
        loops = clip_loops(session, files, session.job.settings)
    cards: dict[str, list[dict[str, Any]]] = {query: [] for query in by_query}
    for hit, loop in zip(shown, loops, strict=True):
        name = storage.public(hit.file.clip.path)
        cards[hit.query].append({"name": name, "start": hit.start, "end": hit.end, "score": hit.score, "loop": loop})
    queries = [{"text": storage.public(q), "count": len(by_query[q]), "hits": own} for q, own in cards.items()]
    session.results.write("report.html", render("search.html", {"queries": queries}, _failure_rows(session)))


def _failure_rows(session: Session) -> list[tuple[str, str]]:
    return [failure.row for failure in session.progress.failures]


def _compared(session: Session, pairs: Sequence[Pair], settings: Settings) -> dict[str, Any]:
    """One entry's part of the page. A recording that several folds held out is shown as the first found it."""
    classes = list(pairs[0].found.classes)
    confusion = np.zeros((len(classes) + 1, len(classes) + 1))
    shown: dict[str, tuple[Timeline, Timeline, float]] = {}
    galleries: dict[str, list[dict[str, Any]]] = {"misses": [], "false_alarms": []}
    names = recording_names([pair.found for pair in pairs])
    for name, (truth, found, unannotated) in zip(names, pairs, strict=True):
        comparison = Comparison(truth, found)
        own = comparison.confusion()
        own[-1, -1] = max(own[-1, -1] - unannotated, 0)
        confusion += own
        if name in shown:
            continue
        for kind, mistakes in zip(galleries, (comparison.misses, comparison.false_alarms), strict=True):
            galleries[kind] += [
                _card(len(shown), name, found, label, start, end)
                | {"seconds": seconds, "instead": NO_ACTION if instead is None else classes[instead]}
                for label, start, end, seconds, instead in mistakes(_MOST_BOUTS)
            ]
        shown[name] = truth, found, float(own.trace() / own.sum())
    galleries = {kind: nlargest(_MOST_BOUTS, own, key=lambda card: card["seconds"]) for kind, own in galleries.items()}
    cards = [card for own in galleries.values() for card in own]
    players = _played(session, [found for _, found, _ in shown.values()], cards, settings)
    return {
        "classes": classes,
        "ethograms": [
            ethogram(name, found, player, truth, agreement)
            for (name, (truth, found, agreement)), player in zip(shown.items(), players, strict=True)
        ],
        "labelled": action_totals([pair.truth for pair in pairs]),
        "found": action_totals([pair.found for pair in pairs]),
        "points": total_points((name, truth, found) for name, (truth, found, _) in shown.items()),
        "confusion": {"names": [*classes, NO_ACTION], "seconds": confusion.round(2).tolist()},
        **galleries,
    }


def _card(recording: int, name: str, timeline: Timeline, label: int, start: float, end: float) -> dict[str, Any]:
    """A bout in a gallery. `recording` is its position in the viewer."""
    where = {"recording": recording, "name": name, "start": float(start), "end": float(end)}
    return where | {"label": label, "action": timeline.classes[label]}


def _played(
    session: Session, timelines: Sequence[Timeline], cards: Sequence[dict[str, Any]], settings: Settings
) -> list[Player]:
    """Each timeline's player. Every card is given its `loop`."""
    spans: list[list[Span]] = [[] for _ in timelines]
    for card in cards:
        spans[card["recording"]].append((card["start"], card["end"]))
    made = recordings_playback(session, timelines, spans, settings)
    loops = [iter(playback.loops) for playback in made]
    for card in cards:
        card["loop"] = next(loops[card["recording"]])
    return [playback.player for playback in made]
