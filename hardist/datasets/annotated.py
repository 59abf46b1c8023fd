"""Annotation files as a data set: a clip for each bout, and sentences on how they were read."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hardist.core.clips import WHOLE, Clip, Dataset, Kind, Stretch
from hardist.datasets.bouts import NO_ACTION, as_bouts, is_mark
from hardist.datasets.columns import FIRST_FILE, individuals_column, recording_columns
from hardist.datasets.events import POINT_SECONDS, name_actions, resolve_modifiers, resolve_subjects, spans_by_action
from hardist.datasets.matching import Matched, annotated_video, match_recordings, on_own_clocks
from hardist.datasets.media import MediaFolder
from hardist.datasets.names import natural, some, unified, unify
from hardist.datasets.unstated_rate import convert_unstated_rates
from hardist.datasets.video_clocks import own_clock, video_start
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.annotations.observation import ANNOTATED, Event
from hardist.io.annotations.registry import Format, read_annotations
from hardist.io.tables import fold_name, tidy

_ROUNDING = 0.002
"""Seconds by which a table's times may differ from those of the project that it was exported from."""


def read_annotated(
    sources: dict[str, Format],
    folder: str,
    kind: Kind | None,
    *,
    media: str | None,
    task: str | None,
    modifiers: bool,
    may_be_empty: bool,
) -> Dataset:
    """Read the clips that annotation files describe.

    Parameters
    ----------
    sources : dict
        The format of each annotation file, by URL.
    folder : str
        Where the files lie, and where their recordings are looked for without `media`.
    kind : {"video", "skeleton"} or None
        Without one, videos are taken if they are there, and else pose files.
    media : str or None
        The URL of the folder with the recordings.
    task : {"classify", "segment"} or None
        Without one it is "segment", unless each recording is labelled as a whole.
    modifiers : bool
        Whether BORIS's modifiers tell actions apart.
    may_be_empty : bool
        Whether files with no event at all are an answer, as for totals, and not a mistake.
    """
    dataset = Dataset([])
    observed, offered = [], []
    for url, known in sources.items():
        annotations = read_annotations(url, known)
        observed += [(url, observation) for observation in annotations.observations]
        offered += annotations.actions
        dataset.reading += annotations.reading
    if live := [observation.name for _, observation in observed if not observation.views]:
        dataset.notes.append(f"Observations without a recording are left out: {some(live)}.")
    observed = [(url, observation) for url, observation in observed if observation.views]
    observations = [observation for _, observation in observed]
    resolve_modifiers(observations, modifiers, dataset.reading)
    name_actions(observations, dataset.reading)
    if not any(observation.events for observation in observations) and not (observations and may_be_empty):
        raise InputError(f"{some(map(storage.public, sources))}: no recording has any event. Annotate some first.")

    recordings = MediaFolder(media or folder, sources)
    found, kind = match_recordings(observed, recordings, kind, beside=media is None)
    if unmatched := {observation.name for observation in observations} - {m.observation.name for m in found}:
        dataset.notes.append(f"Observations with no event and no recording are left out: {some(sorted(unmatched))}.")
    convert_unstated_rates(found, dataset)
    dataset.reading.insert(0, _describe_sources(sources.values(), found, recordings.url))

    is_whole = all(matched.observation.whole for matched in found)
    dataset.task = "segment" if task == "segment" or (task is None and not is_whole) else "classify"
    clips = _clips(found, kind, recordings, dataset)
    if dataset.task == "segment":
        bouts, dataset.annotated_parts = as_bouts(clips)
        dataset.clips = [clip for _, clip in bouts]
    else:
        dataset.clips = _joined([clip for clip in clips if clip.labels and not is_mark(clip.labels)])
        dataset.multilabel = any(len(clip.labels) > 1 for clip in dataset.clips)
    if not any(clip.labels for clip in dataset.clips):
        dataset.actions = [name for name in map(tidy, offered) if name and name.casefold() not in NO_ACTION]
    dataset.model_labelled = {url for matched in found if matched.observation.model_labelled for url in matched.urls}
    dataset.related = [matched.urls for matched in found if len(matched.urls) > 1]
    dataset.reading, dataset.notes = list(dict.fromkeys(dataset.reading)), list(dict.fromkeys(dataset.notes))
    return dataset


def read_recordings(url: str, known: Format, kind: Kind, media: str | None) -> list[Clip]:
    """List the recordings of an annotation file, scored or not, as whole clips with their columns and no labels."""
    observed = [(url, observation) for observation in read_annotations(url, known).observations if observation.views]
    if not observed:
        raise InputError(f"{storage.public(url)} names no recording. Add an observation of each, or give their folder.")
    folder = MediaFolder(media or storage.parent(url), [url])
    found, kind = match_recordings(observed, folder, kind, beside=media is None, as_input=True)
    events = {url: matched.observation.events for matched in found for url in matched.urls}
    return list(_whole_clips(found, kind, folder, _groups(found, events, kind, reading=[])).values())


def _describe_sources(formats: Iterable[Format], found: Sequence[Matched], folder: str) -> str:
    """Say how many files and observations there are, and which recordings they were matched with."""
    titles = Counter(known.title for known in formats)
    counts = ", ".join(f"{count} {title}{'s' * (count > 1)}" for title, count in titles.items())
    shown = ((file.name, _shown(url, folder)) for matched in found for file, url in matched.pairs())
    pairs = dict.fromkeys(name if name == path else f"{name} is {path}" for name, path in shown)
    return f"{counts}, with {len(found)} observation{'s' * (len(found) > 1)}. {some(pairs, 3)}."


def _shown(url: str, folder: str) -> str:
    return storage.public(url.removeprefix(f"{folder}/"))


def _clips(found: Sequence[Matched], kind: Kind, folder: MediaFolder, dataset: Dataset) -> list[Clip]:
    """Make a clip for each bout, and one without labels for each recording that has none."""
    events: dict[str, list[Event]] = {}
    first_observed: dict[str, Matched] = {}
    for matched in found:
        placed = list(on_own_clocks(matched, dataset))
        has_marks = any(is_mark([event.action]) for event in matched.observation.events)
        for url in matched.urls:
            added = [event for event_url, event in placed if event_url == url]
            if has_marks and not added:
                continue  # This file plays outside the parts that were watched.
            if events.setdefault(url, []) and added:
                _check_observed_again(first_observed[url], events[url], matched, added)
            elif added:
                first_observed[url] = matched
            events[url] += added
    _describe_readings(found, events, dataset)
    _unify_spellings(events, dataset.notes)
    whole_clips = _whole_clips(found, kind, folder, _groups(found, events, kind, dataset.reading))
    clips = []
    for url in events:
        whole = whole_clips[url]
        offset = _offset(whole, first_observed[url], dataset.reading) if kind == "skeleton" and events[url] else 0
        for start, end, action, subject in spans_by_action(events[url]):
            unit: Any = first_observed[url].observation.unit
            stretch = Stretch(round(start + offset, 9), None if end == math.inf else round(end + offset, 9), unit)
            stretch = WHOLE if (round(start, 9), end) == (0, math.inf) else stretch
            clips.append(replace(whole, labels=(action,), stretch=stretch, person=subject or None))
        if not events[url]:
            clips.append(whole)
    return clips


def _offset(poses: Clip, matched: Matched, reading: list[str]) -> float:
    """Give the seconds that move events from the clock of the annotated video to that of its pose file."""
    if matched.observation.unit != "seconds" or not (poses.video or poses.duration):
        return 0
    offset = video_start(own_clock(poses.url), poses.video, poses.duration) or 0
    if offset:
        reading.append("Where a pose file's times start late and it is as long as its video, the two start together.")
    return offset


def _check_observed_again(first: Matched, events: Sequence[Event], second: Matched, added: Sequence[Event]) -> None:
    """Refuse a second observation of a recording that scores the same bouts again, with other times.

    One that adds other actions, other subjects or another part of the recording is fine, and so is a copy.
    """
    if first.observation.unit != second.observation.unit:
        raise InputError(f"{second.title} is annotated in frames and in seconds, by two tools. Keep one of them.")
    known, new = _spans_of_each_action(events), _spans_of_each_action(added)
    again = copies = 0
    for action in known.keys() & new.keys():
        # Bouts of one action never overlap, so the only one to look at is the last that starts before this one ends.
        nearest = known[action][(known[action][:, 0].searchsorted(new[action][:, 1]) - 1).clip(0)]
        again += ((nearest[:, 0] < new[action][:, 1]) & (new[action][:, 0] < nearest[:, 1])).sum()
        copies += np.isclose(nearest, new[action], rtol=0, atol=_ROUNDING).all(axis=1).sum()
    fewest = min(sum(map(len, spans.values())) for spans in (known, new))
    if again > copies and again >= fewest / 2:
        raise InputError(
            f"{first.title} and {second.title} score the same bouts of one recording, as two scorers would. Keep "
            "one, or give them as two DATA, of which the later wins. To measure their agreement, give the two to "
            "`hardist evaluate`."
        )


def _spans_of_each_action(events: Sequence[Event]) -> dict[tuple[str, str], np.ndarray]:
    """Give the (bouts, 2) starts and ends, in order, for each action and subject."""
    spans: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for start, end, action, subject in spans_by_action(events):
        if action.casefold() != ANNOTATED:
            spans.setdefault((action.casefold(), subject), []).append((start, end))
    return {key: np.array(listed) for key, listed in spans.items()}


def _groups(found: Sequence[Matched], events: dict[str, list[Event]], kind: Kind, reading: list[str]) -> dict[str, str]:
    """Resolve the events' subjects, and give each recording's group: a variable such as `animal_id`, or its subject."""
    subjects = resolve_subjects(events, kind, reading)
    if name := individuals_column(variables := _variables(found)):
        reading.append(f"The independent variable {name!r} says who was filmed, so it is the group.")
        urls = (url for matched in found for url in matched.urls)
        return {url: group for url, group in zip(urls, unified(variables[name], name, reading), strict=True) if group}
    if subjects:
        reading.append(f"Each recording shows one subject, who is its group: {some(sorted({*subjects.values()}))}.")
    return subjects


def _variables(found: Sequence[Matched]) -> dict[str, list[str]]:
    """Give the observations' variables as the columns of a table with a row for each of their files."""
    rows = [matched.observation.variables for matched in found for _ in matched.urls]
    names = dict.fromkeys(name for row in rows for name in row)
    return {fold_name(name): [row.get(name, "") for row in rows] for name in names}


def _whole_clips(found: Sequence[Matched], kind: Kind, folder: MediaFolder, groups: dict[str, str]) -> dict[str, Clip]:
    """Make a clip without labels for each recording, with all that the annotations say about its file."""
    urls = [url for matched in found for url in matched.urls]
    first_files = {url: matched.urls[0] for matched in found if len(matched.urls) > 1 for url in matched.urls}
    cells = {"group": [groups.get(url, "") for url in urls]} | _variables(found)
    columns = recording_columns(urls, cells | {FIRST_FILE: [first_files.get(url, "") for url in urls]})
    clips = {}
    for matched in found:
        for file, url in matched.pairs():
            clips[url] = Clip(_shown(url, folder.url), url, group=groups.get(url), columns=columns[url])
            if kind == "skeleton":
                video = annotated_video(file, matched.source, folder)
                clips[url] = replace(clips[url], fps=file.fps, video=video, duration=file.length)
    return clips


def _unify_spellings(events: dict[str, list[Event]], notes: list[str]) -> None:
    actions = unify((event.action for listed in events.values() for event in listed), "action", notes)
    subjects = unify((event.subject for listed in events.values() for event in listed), "subject", notes)
    for url, listed in events.items():
        if odd := [event.action for event in listed if "\0" in event.action or "\x1b" in event.action]:
            raise InputError(f"An action in {storage.public(url)} is called {odd[0]!r}, by mistake. Type it again.")
        events[url] = [
            event._replace(action=actions[event.action], subject=subjects[event.subject]) for event in listed
        ]


def _describe_readings(found: Sequence[Matched], events: dict[str, list[Event]], dataset: Dataset) -> None:
    """Add a sentence on each thing that could be read in several ways, such as point events and time offsets."""
    everything = [event for listed in events.values() for event in listed]
    timed = [event for matched in found if not matched.observation.whole for event in matched.observation.events]
    seen = Counter(url for matched in found for url in matched.urls)
    marked = [url for url, listed in events.items() if any(is_mark([event.action]) for event in listed)]
    readings = {
        f"Point events become bouts of up to {POINT_SECONDS:g} s around their time": [
            event.action for event in everything if event.start == event.end
        ],
        "Time offsets are taken off, so that times are each file's own": [
            f"{matched.view.start:g} s in {matched.observation.name}" for matched in found if matched.view.start
        ],
        "Files that play in turn are separate recordings in one fold, and a bout across two is cut": [
            matched.observation.name for matched in found if len(matched.urls) > 1
        ],
        "Of several cameras, only the first that is there is used": [
            matched.observation.name for matched in found if len(matched.observation.views) > 1
        ],
        f"Only the parts marked {ANNOTATED!r} count": list(map(storage.basename, marked)),
    }
    notes = {
        "States that were never stopped last to the end of the recording": [
            event.action for event in timed if event.end == math.inf and event.action != ANNOTATED
        ],
        "Recordings that were observed more than once have the events of all their observations": [
            storage.basename(url) for url, count in seen.items() if count > 1
        ],
        "Recordings without events are read as having no action": [
            storage.basename(url) for url, listed in events.items() if not listed
        ],
    }
    for sentences, target in ((readings, dataset.reading), (notes, dataset.notes)):
        target += [f"{text}: {some(sorted(set(names), key=natural))}." for text, names in sentences.items() if names]


def _joined(clips: Sequence[Clip]) -> list[Clip]:
    """Join clips of the very same stretch into one with all their labels."""
    labels: dict[Clip, list[str]] = {}
    for clip in clips:
        labels.setdefault(replace(clip, labels=()), []).extend(clip.labels)
    return [replace(clip, labels=tuple(names)) for clip, names in labels.items()]
