"""What annotated events mean: which action each shows, whose it is, and how long a point lasts."""

import math
import re
from collections.abc import Iterator, Sequence

from hardist.core.clips import Kind
from hardist.datasets.names import natural, some
from hardist.io.annotations.observation import ANNOTATED, Event, Observation, merged
from hardist.io.tables import tidy

POINT_SECONDS = 1.0
_YES = {"", "x", "1", "y", "yes", "true", "on", "+", "present"}
_NO = {"0", "n", "no", "false", "off", "-", "absent"}
_ANY_ACTION = re.compile(r"(default|(action|behaviou?r|label|activity|event)s?)( \d+)?( \(.*\))?", re.IGNORECASE)
_REMARKS = re.compile(r"comment|\bnotes?\b|remark|transcri|translat|utterance", re.IGNORECASE)
_TRACK = re.compile(r"(?i)person[ _](\S+)")


def name_actions(observations: Sequence[Observation], reading: list[str]) -> None:
    """Give each event of a tier its action: the value, or the tier's own name where the values are only ticks."""
    values: dict[str, list[str]] = {}
    for event in (event for observation in observations for event in observation.events if event.tier):
        values.setdefault(event.tier, []).append(tidy(event.action).casefold())
    ticked = {tier for tier, own in values.items() if {*own} <= _YES | _NO and not _ANY_ACTION.fullmatch(tier)}
    ticked |= {tier for tier in values if tier.casefold() == ANNOTATED}
    remarks = {tier for tier, own in values.items() if tier not in ticked and (_REMARKS.search(tier) or _is_prose(own))}
    named = values.keys() - ticked - remarks
    numeric = {tier for tier in named if all(map(str.isdecimal, values[tier])) and not _ANY_ACTION.fullmatch(tier)}
    graded = numeric if len(named) > 1 else set()

    def action(event: Event) -> str:
        value = tidy(event.action)
        if event.tier in ticked:
            return "" if value.casefold() in _NO else event.tier
        if event.tier in remarks:
            return ""
        return f"{event.tier} {value}" if event.tier in graded else value

    for observation in observations:
        renamed = (event._replace(action=action(event).replace("|", "/")) for event in observation.events)
        observation.events = [event for event in renamed if event.action]
    sentences = {
        "Tiers whose values are the actions": named - graded,
        "Tiers that are one action each, as their annotations are empty or only ticks": ticked,
        "Tiers of numbers, whose actions are the tier's name with the number": graded,
        "Tiers of free text, which are passed over": remarks,
        "Tiers whose empty annotations are passed over": {tier for tier in named if "" in values[tier]},
    }
    reading += [f"{text}: {some(sorted(tiers, key=natural), 12)}." for text, tiers in sentences.items() if tiers]


def settle_modifiers(observations: Sequence[Observation], keep: bool, reading: list[str]) -> None:
    """If they are kept, each set of modifiers makes an action of its own, such as `groom (head)`."""

    def modified(event: Event) -> str:
        return f"{event.action} ({', '.join(event.modifiers)})" if event.modifiers else event.action

    names = {modified(event) for observation in observations for event in observation.events if event.modifiers}
    listed = some(sorted(names, key=natural))
    if names and keep:
        reading.append(f"Modifiers make actions of their own: {listed}.")
        for observation in observations:
            observation.events = [event._replace(action=modified(event)) for event in observation.events]
    elif names:
        reading.append(f"Modifiers are passed over. With run.modifiers=true there would be the actions {listed}.")


def _is_prose(values: Sequence[str]) -> bool:
    """Whether the values are sentences that hardly ever repeat."""
    return len(set(values)) > max(0.8 * len(values), 4) and sum(value.count(" ") for value in values) > 2 * len(values)


def settle_subjects(events: dict[str, list[Event]], kind: Kind, reading: list[str]) -> dict[str, str]:
    """Leave a subject on each recording's events only where it can name a track.

    Returns
    -------
    dict
        The group of each recording, by URL, if each shows one subject and they are not all the same.
    """
    subjects = {url: sorted({event.subject for event in own} - {""}) for url, own in events.items()}
    names = sorted({name for own in subjects.values() for name in own}, key=natural)
    if not names:
        return {}
    are_shared = any(len(own) > 1 for own in subjects.values())
    tracks = {name: match[1] if (match := _TRACK.fullmatch(name)) else name for name in names}
    are_marked = all(map(_TRACK.fullmatch, names))
    are_numbered = all(map(str.isdecimal, tracks.values()))  # As the tracks of a video are.
    are_tracks = kind == "skeleton" or (are_numbered and (are_shared or are_marked))
    for url, own in events.items():
        everyone = [tracks[name] for name in subjects[url]] if are_tracks and subjects[url] else [""]
        events[url] = [
            event._replace(subject=subject)
            for event in own
            for subject in ([tracks[event.subject]] if are_tracks and event.subject else everyone)
        ]
    if are_tracks:
        reading.append(f"Each subject labels the track of that name, and events without one label all: {some(names)}.")
    elif are_shared:
        reading.append(f"A video's tracks have no names, so an action counts whichever subject does it: {some(names)}.")
    if are_shared or are_marked or len(names) < 2:
        return {}
    reading.append(f"Each recording shows one subject, who is its group: {some(names)}.")
    return {url: own[0] if own else url.rpartition("/")[2] for url, own in subjects.items()}


def spans_by_action(events: Sequence[Event]) -> list[tuple[float, float, str, str]]:
    """(start, end, action, subject) in order. Points get a length, and an action never overlaps itself."""
    by_action: dict[tuple[str, str], list[Event]] = {}
    for event in events:
        by_action.setdefault((event.action, event.subject), []).append(event)
    spans = []
    for (action, subject), own in by_action.items():
        states = [(event.start, event.end) for event in own if event.start < event.end]
        points = sorted({event.start for event in own if event.start == event.end})
        spans += [(start, end, action, subject) for start, end in merged([*states, *_widened(points)])]
    return sorted(spans)


def _widened(points: Sequence[float]) -> Iterator[tuple[float, float]]:
    """Neighbours share the time between them, so that each is still counted."""
    for before, time, after in zip([-math.inf, *points], points, [*points[1:], math.inf], strict=False):
        yield max(time - POINT_SECONDS / 2, (before + time) / 2, 0), min(time + POINT_SECONDS / 2, (time + after) / 2)
