"""The DATA of `totals` as timelines. Each is laid over those before it, and wins where both cover the same time."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hardist.core.clips import Clip, Dataset, RecordingKey
from hardist.core.segments import Segments, Timeline
from hardist.core.settings import Settings
from hardist.datasets.names import natural, some, unify
from hardist.errors import InputError
from hardist.io import storage
from hardist.pipeline.session import Session
from hardist.timelines.jobs.labels import labelled_timelines
from hardist.timelines.jobs.layers import Descriptions, Layer, Segmented
from hardist.timelines.totals.intervals import ErrorModels


class Sourced(NamedTuple):
    """A timeline, and who made it."""

    timeline: Timeline
    errors: ErrorModels | None = None
    """None for labels. For a model's timeline, what is known of that model's errors, which may be nothing."""


def settings_for(session: Session, dataset: Dataset) -> Settings:
    """Give the job's settings, over what a data set knows of its files."""
    return replace(session.job, from_file={**dataset.settings, **session.job.from_file}).settings


def merged_timelines(session: Session, layers: Sequence[Layer]) -> list[Sourced]:
    """Give one timeline for each recording and person. All have the same classes."""
    by_layer = [_timelines(session, layer) for layer in layers if not isinstance(layer, Descriptions)]
    merged: dict[RecordingKey, Sourced] = {}
    for sources in with_shared_classes(by_layer):
        known = KnownFiles(url for url, _ in merged)
        for source in sources:
            key = known.url_of(source.timeline.url, is_labelled=source.errors is None), source.timeline.person
            merged[key] = _overlaid(merged[key], source) if key in merged else source

    named = {url for url, person in merged if person is not None}
    if both := [source.timeline.path for (url, person), source in merged.items() if person is None and url in named]:
        raise InputError(f"{both[0]} has timelines of each person and one of the whole scene. Give one kind.")
    for layer in layers:
        if isinstance(layer, Descriptions):
            _describe(merged, layer)
    return list(merged.values())


class KnownFiles:
    """The files of earlier DATA, among which one is found even if it is reached through a link."""

    def __init__(self, urls: Iterable[str]) -> None:
        self._urls = set(urls)
        self._local_by_name: dict[str, list[str]] = {}
        for url in filter(storage.is_local, self._urls):
            self._local_by_name.setdefault(storage.basename(url).casefold(), []).append(url)

    def url_of(self, url: str, *, is_labelled: bool = False) -> str:
        """Give the known URL of a file, or its own if it is new. Raise for labels of one that may have been moved."""
        url = storage.public(url)
        if url in self._urls or not storage.is_local(url) or not os.path.exists(url):
            return url
        namesakes = self._local_by_name.get(storage.basename(url).casefold(), [])
        gone = [known for known in namesakes if not os.path.exists(known)]
        same = [known for known in namesakes if known not in gone and os.path.samefile(known, url)]
        if is_labelled and gone and not same:
            raise InputError(
                f"{gone[0]} has been moved or deleted since segment ran, so it is not known whether {url} is the same "
                "recording. Run segment again on the files where they are now."
            )
        return same[0] if same else url


def _timelines(session: Session, layer: Segmented | Dataset) -> list[Sourced]:
    """Give the timelines of one DATA. The recordings that cannot be read are added to the session's failures."""
    if isinstance(layer, Segmented):
        found = [Sourced(timeline, layer.saved.errors) for timeline in layer.saved.timelines]
        return found if layer.corrections is None else list(_corrected(session, found, layer.corrections))
    earlier_failures = list(session.progress.failures)
    labelled = labelled_timelines(session, layer, settings_for(session, layer))
    session.record_failures(list(dict.fromkeys([*earlier_failures, *session.progress.failures])))
    return [Sourced(labels.truth) for labels in labelled]


def _corrected(session: Session, found: Sequence[Sourced], table: Dataset) -> Iterator[Sourced]:
    """Apply an edited table of segments. It has all the bouts that there are, but not when each person was seen."""
    found, corrected = with_shared_classes([found, _timelines(session, table)])
    unreadable = {failure.clip.url for failure in session.progress.failures}
    known = KnownFiles(source.timeline.url for source in found)
    by_key = {(known.url_of(timeline.url, is_labelled=True), timeline.person): timeline for timeline, _ in corrected}
    for source in found:
        timeline = source.timeline
        if timeline.url in unreadable:
            continue
        edited = by_key.pop((timeline.url, timeline.person), replace(timeline, segments=Segments.of()))
        seen = timeline.seen_parts.on_clock(timeline.clock, edited.clock)
        result = _overlaid(source, Sourced(replace(edited, seen=None)))
        yield result if result.errors is not None else Sourced(replace(result.timeline, seen=seen))
    yield from map(Sourced, by_key.values())


def with_shared_classes(by_layer: Sequence[Sequence[Sourced]]) -> list[list[Sourced]]:
    """Give all timelines the actions of all layers, each in one spelling."""
    names = [name for sources in by_layer for source in sources[:1] for name in source.timeline.classes]
    spelling = unify(names, "label", notes=[])
    classes = list(dict.fromkeys(spelling[name] for name in names))
    if len(by_layer) > 1:
        classes.sort(key=natural)

    def relabelled(timeline: Timeline) -> Timeline:
        labels = np.array([classes.index(spelling[name]) for name in timeline.classes], int)
        segments = replace(timeline.segments, label=labels[timeline.segments.label])
        return replace(timeline, classes=classes, segments=segments)

    return [[Sourced(relabelled(timeline), errors) for timeline, errors in sources] for sources in by_layer]


def _overlaid(earlier: Sourced, later: Sourced) -> Sourced:
    """Replace a timeline within the parts that a later one of the same recording has seen."""
    old, new = earlier.timeline, later.timeline
    columns = {**old.columns, **{name: value for name, value in new.columns.items() if value}}
    new = replace(new, path=old.path, url=old.url, columns=columns)
    if later.errors is not None:
        return Sourced(new, later.errors)

    clock = new.clock
    old_bouts = old.segments.on_clock(old.clock, clock)
    unchecked = Segments.where(~new.seen_parts.covered(clock.frames))
    kept = old_bouts.cut_to(unchecked)
    bouts = _joined_at(Segments.concatenate([kept, new.segments]), {*unchecked.start, *unchecked.end})
    if earlier.errors is not None and _same_bouts(bouts, old_bouts):
        return Sourced(replace(old, columns=columns), earlier.errors)
    old_seen = old.seen_parts.on_clock(old.clock, clock)
    # Labels say what was watched, and only the tracks say when a person was there.
    is_tracked = earlier.errors is not None and old.person is not None
    if not len(unchecked):
        return Sourced(replace(new, seen=old_seen) if is_tracked else new)
    seen = old_seen if is_tracked else Segments.concatenate([old_seen, new.seen_parts])
    # What is left of a model's timeline is still a model's, but its errors were learnt of whole recordings.
    unfamiliar = None if old.unfamiliar is None else old.unfamiliar.on_clock(old.clock, clock).cut_to(unchecked)
    timeline = replace(new, segments=bouts, seen=seen, unfamiliar=unfamiliar)
    return Sourced(timeline, None if earlier.errors is None else {})


def _joined_at(bouts: Segments, seams: set[int]) -> Segments:
    """Join bouts of one action that meet at one of these frames."""
    rows: list[list[int]] = []
    for bout in bouts[np.lexsort((bouts.start, bouts.label))]:
        if rows and rows[-1][1:] == [bout.start, bout.label] and bout.start in seams:
            rows[-1][1] = bout.end
        else:
            rows.append([bout.start, bout.end, bout.label])
    return Segments.of(*zip(*rows, strict=True)).sorted()


def _same_bouts(first: Segments, second: Segments) -> bool:
    return sorted(bout[:3] for bout in first) == sorted(bout[:3] for bout in second)


def _describe(merged: dict[RecordingKey, Sourced], descriptions: Descriptions) -> None:
    """Add a table's columns to the timelines. A row that names no person is about everyone in its recording.

    A row names its recording by a path that leads to it or, if that is unique, by its path in summary.csv or its name.
    """
    known, urls_by_path = KnownFiles(url for url, _ in merged), dict[str, set[str]]()
    for (url, _), source in merged.items():
        for path in source.timeline.path, storage.basename(url):
            urls_by_path.setdefault(path, set()).add(url)

    def url_of(clip: Clip) -> str:
        same_path = urls_by_path.get(clip.path, set())
        return next(iter(same_path)) if len(same_path) == 1 else known.url_of(clip.url)

    rows = {(url_of(clip), clip.person): clip for clip in descriptions.clips}
    unused = dict(rows)
    for (url, person), source in merged.items():
        columns = dict(source.timeline.columns)
        for key in filter(rows.__contains__, [(url, None), (url, person)]):
            columns |= {name: value for name, value in rows[key].columns if value}
            unused.pop(key, None)
        merged[url, person] = source._replace(timeline=replace(source.timeline, columns=columns))
    if unused:
        names = some(clip.name for clip in unused.values())
        raise InputError(
            f"{descriptions.name} lists recordings that have no timeline: {names}. Correct or remove them."
        )
