"""The pages of `segment` and of `suggest` for timelines, and the timelines in the page of a run or an evaluation."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from heapq import nlargest, nsmallest
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from hardist.core.segments import Timeline
from hardist.core.settings import Settings
from hardist.evaluation.segment_scores import chance_f1
from hardist.evaluation.timeline_mistakes import Comparison
from hardist.io import storage
from hardist.pipeline.session import Session
from hardist.report.pages.playback import ReadTracks
from hardist.report.pages.stored_poses import StoredPoses
from hardist.report.pages.timeline_viewer import TimelineViewer
from hardist.report.pages.writing import write_page
from hardist.report.totals import totals_content
from hardist.report.viewer import NO_ACTION, Card
from hardist.timelines.totals.study import Study
from hardist.timelines.totals.sums import action_totals, total_points

_MOST_ENTRIES = 3
_MOST_LOOPS = 6
"""In each gallery."""


class Pair(NamedTuple):
    """One recording as labelled and as found."""

    truth: Timeline
    found: Timeline
    unannotated: float = 0
    """The seconds that nobody labelled. Neither timeline has anything there, and they are not scored."""


def write_segment_page(
    session: Session,
    timelines: Iterable[Timeline],
    settings: Settings,
    *,
    model: str,
    study: Study,
    exclusive: bool = True,
    stored: StoredPoses | None = None,
    tracks: ReadTracks | None = None,
    videos: bool = False,
) -> None:
    """Write the report.html of `segment`, in one pass over the timelines.

    Parameters
    ----------
    settings, model
        The method's settings, and the model as the user named it.
    study
        With the totals of the same timelines.
    stored
        The poses that the job extracted. Without them, pose files are read again.
    exclusive, tracks, videos
        See `TimelineViewer.finish`.
    """
    viewer = TimelineViewer(session, settings, stored)
    doubts: list[dict[str, Any]] = []
    with session.progress.stage("report"):
        for timeline, totals in zip(timelines, study.totals, strict=True):
            position = viewer.add(timeline, intervals=totals.intervals)
            probability = timeline.segments.probability
            doubts += [
                _loop(timeline, position, bout) | {"probability": float(probability[bout])}
                for bout in np.argsort(probability)[:_MOST_LOOPS].tolist()
                if probability[bout] < 1
            ]
            doubts = nsmallest(_MOST_LOOPS, doubts, key=lambda doubt: doubt["probability"])
        gallery = _gallery(viewer, doubts)
        data = viewer.finish(review="bouts", exclusive=exclusive, tracks=tracks, videos=videos)
    content = {"model": storage.public(model), "viewer": data, "study": totals_content(study), "doubts": gallery}
    write_page(session, "segment.html", content)


def write_suggest_page(
    session: Session, timelines: Iterable[Timeline], settings: Settings, *, model: str, exclusive: bool = True
) -> None:
    """Write the report.html of `suggest`. Each timeline's `seen` are the stretches to watch, and hold its bouts."""
    viewer = TimelineViewer(session, settings)
    stretches = 0
    with session.progress.stage("report"):
        for timeline in timelines:
            viewer.add(timeline)
            stretches += len(timeline.seen_parts)
        data = viewer.finish(review="stretches", exclusive=exclusive)
    write_page(session, "suggest.html", {"model": storage.public(model), "viewer": data, "stretches": stretches})


def timeline_pictures(
    session: Session, methods: Mapping[str, dict[str, Any]], pairs: Mapping[str, Sequence[Pair]], settings: Settings
) -> dict[str, Any]:
    """Give the `pictures` that `outputs.publish` takes, for timelines that were scored.

    Parameters
    ----------
    methods
        As in metrics.json, the best first.
    pairs
        For each of them, every held-out recording.
    settings
        The method's, which say how pose files are read.
    """
    pictures: dict[str, Any] = {}
    previews: set[str] = set()
    for label in list(methods)[:_MOST_ENTRIES]:
        viewer = TimelineViewer(session, settings)
        pictures[f"entry:{label}"] = _compared(viewer, pairs[label])
        previews |= viewer.side_files.used
    if any(figures["varied"] for figures in methods.values()):
        from hardist.report.pictures import embedded, sweep

        pictures["overview"] = embedded(sweep(methods))
    return pictures | {"previews": sorted(previews)}


def _compared(viewer: TimelineViewer, pairs: Sequence[Pair]) -> dict[str, Any]:
    """Give one entry's part of the page. A recording that several folds held out is shown as the first found it."""
    names = [*pairs[0].found.classes, NO_ACTION]
    confusion = np.zeros((len(names), len(names)))
    shown: dict[tuple[str, str | None], Pair] = {}
    loops: dict[str, list[dict[str, Any]]] = {"misses": [], "false_alarms": []}
    totals = Counter[str]()

    for pair in pairs:
        truth, found, unannotated = pair
        comparison = Comparison(truth, found)
        seconds = comparison.confusion()
        seconds[-1, -1] = max(seconds[-1, -1] - unannotated, 0)
        confusion += seconds
        if shown.setdefault((found.url or found.path, found.person), pair) is pair:
            position = viewer.add(found, truth, agreement=float(seconds.trace() / seconds.sum()))
            for kind, timeline, mistakes in (
                ("misses", truth, comparison.misses(_MOST_LOOPS)),
                ("false_alarms", found, comparison.false_alarms(_MOST_LOOPS)),
            ):
                totals[kind] += mistakes.total
                loops[kind] += [
                    _loop(timeline, position, bout, labelled=timeline is truth)
                    | {"seconds": denied, "instead": NO_ACTION if instead is None else names[instead]}
                    for bout, denied, instead in mistakes.worst
                ]

    galleries = {
        kind: {"total": totals[kind], "loops": _gallery(viewer, nlargest(_MOST_LOOPS, worst, itemgetter("seconds")))}
        for kind, worst in loops.items()
    }
    data = viewer.finish()
    named = zip(data["timelines"], shown.values(), strict=True)
    return {
        "viewer": data,
        "chance": chance_f1((truth.segments, found.segments, _annotated(truth)) for truth, found, _ in pairs),
        "labelled": action_totals([pair.truth for pair in pairs]),
        "found": action_totals([pair.found for pair in pairs]),
        "points": total_points((entry["name"], truth, found) for entry, (truth, found, _) in named),
        "confusion": {"names": names, "seconds": confusion.round(2).tolist()},
        **galleries,
    }


def _annotated(truth: Timeline) -> np.ndarray:
    return truth.seen_parts.covered(truth.clock.frames)


def _loop(timeline: Timeline, position: int, bout: int, labelled: bool = False) -> dict[str, Any]:
    """Describe a bout for a gallery. `position` is its timeline's in the viewer."""
    segments = timeline.segments
    start, end = timeline.clock.seconds([segments.start[bout], segments.end[bout]]).tolist()
    card = Card(timeline=position, bout=bout, labelled=labelled, start=start, end=end)
    return {"card": card, "action": timeline.classes[segments.label[bout]]}


def _gallery(viewer: TimelineViewer, loops: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Hand the loops' cards to the viewer, and keep their positions in their place."""
    return [loop | {"card": viewer.add_card(loop["card"])} for loop in loops]
