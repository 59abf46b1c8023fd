"""What annotated events mean: which action each shows, whose it is, and how long a point lasts."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from hardist.core.clips import Kind
from hardist.datasets.names import SCORER, natural, some, unify
from hardist.errors import InputError
from hardist.io.annotations.observation import ANNOTATED, Event, Observation, merged
from hardist.io.tables import tidy

POINT_SECONDS = 1.0
_YES = {"", "x", "1", "y", "yes", "true", "on", "+", "present"}
_NO = {"0", "n", "no", "false", "off", "-", "absent"}
_ANY_ACTION = re.compile(r"(default|(action|behaviou?r|label|activity|event)s?)( \d+)?( \(.*\))?", re.IGNORECASE)
_REMARKS = re.compile(r"comment|\bnotes?\b|remark|transcri|translat|utterance", re.IGNORECASE)
_SECOND_CODING = re.compile(r"(?i)[\W_]+(second\W?)?(rater|coder|scorer|annotator|reliability|rel|irr)[\W\d_]*")
"""After the name of another tier, as in `gaze_coder2`."""
_TRACK = re.compile(r"(?i)person[ _](\S+)")


def name_actions(observations: Sequence[Observation], reading: list[str]) -> None:
    """Give each event of a tier its action: the value, the tier's name, or both where the value says too little."""
    spelling = unify((event.tier for observation in observations for event in observation.events), "tier", reading)
    for observation in observations:
        observation.events = [event._replace(tier=spelling[event.tier]) for event in observation.events]
    values: dict[str, list[str]] = {}
    for event in (event for observation in observations for event in observation.events if event.tier):
        values.setdefault(event.tier, []).append(tidy(event.action).casefold())
    specific = {tier for tier in values if not _ANY_ACTION.fullmatch(tier)}
    ticked = {tier for tier in specific if {*values[tier]} <= _YES | _NO or tier.casefold() == ANNOTATED}
    remarks = {tier for tier in values.keys() - ticked if _REMARKS.search(tier) or _is_prose(values[tier])}
    named = values.keys() - ticked - remarks
    graded = {tier for tier in named & specific if all(map(str.isdecimal, values[tier])) and len(named) > 1}
    sharing = _tiers_sharing_values(observations, {tier: {*values[tier]} - {""} for tier in named}, specific) - graded

    def action(event: Event) -> str:
        value = tidy(event.action)
        if event.tier in ticked:
            return "" if value.casefold() in _NO else event.tier
        if event.tier in remarks:
            return ""
        is_qualified = (event.tier in graded or event.tier in sharing) and value.casefold() not in ("", ANNOTATED)
        return f"{event.tier} {value}" if is_qualified else value

    for observation in observations:
        renamed = (event._replace(action=action(event).replace("|", "/")) for event in observation.events)
        observation.events = [event for event in renamed if event.action]
    sentences = {
        "Tiers whose values are the actions": named - graded - sharing,
        "Tiers that are one action each, as their annotations are empty or only ticks": ticked,
        "Tiers of numbers, whose actions are the tier's name with the number": graded,
        "Tiers that share values, whose actions are the tier's name with the value": sharing,
        "Tiers of free text, which are passed over": remarks,
        "Tiers whose empty annotations are passed over": {tier for tier in named if "" in values[tier]},
    }
    reading += [f"{text}: {some(sorted(tiers, key=natural), 12)}." for text, tiers in sentences.items() if tiers]


def _tiers_sharing_values(
    observations: Sequence[Observation], values: dict[str, set[str]], specific: set[str]
) -> set[str]:
    """Find the `specific` tiers that use a value of another about the same subject, such as `arms` and `head`."""
    sharing = set[str]()
    for observation in observations:
        tiers = sorted({(event.subject, event.tier) for event in observation.events if event.tier in values})
        for (subject, tier), (other_subject, other) in combinations(tiers, 2):
            if not values[tier] & values[other]:
                continue
            is_second_coding = other.startswith(tier) and _SECOND_CODING.fullmatch(other.removeprefix(tier))
            if is_second_coding or (SCORER.search(tier) and SCORER.search(other)):
                raise InputError(
                    f"In {observation.name}, the tiers {tier!r} and {other!r} seem to be two scorers of the same "
                    "actions. Export one scorer's tiers as text. To measure their agreement, export each scorer's, "
                    "and give two to `hardist evaluate`."
                )
            if subject == other_subject and {tier, other} <= specific:
                sharing |= {tier, other}
    return sharing


def resolve_modifiers(observations: Sequence[Observation], keep: bool, reading: list[str]) -> None:
    """Make an action of each set of modifiers, if they are kept, such as `groom (head)`."""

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
    """Tell whether the values are sentences that hardly ever repeat."""
    return len(set(values)) > max(0.8 * len(values), 4) and sum(value.count(" ") for value in values) > 2 * len(values)


def resolve_subjects(events: dict[str, list[Event]], kind: Kind, reading: list[str]) -> dict[str, str]:
    """Leave a subject on each recording's events only where it can name a track.

    Returns
    -------
    dict
        The group of each recording, by URL, if each shows one subject and they are not all the same.
    """
    subjects = {url: sorted({event.subject for event in listed} - {""}) for url, listed in events.items()}
    names = sorted({name for present in subjects.values() for name in present}, key=natural)
    if not names:
        return {}
    are_shared = any(len(present) > 1 for present in subjects.values())
    tracks = {name: match[1] if (match := _TRACK.fullmatch(name)) else name for name in names}
    are_marked = all(map(_TRACK.fullmatch, names))
    are_numbered = all(map(str.isdecimal, tracks.values()))  # As the tracks of a video are.
    are_tracks = kind == "skeleton" or (are_numbered and (are_shared or are_marked))
    for url, listed in events.items():
        everyone = [tracks[name] for name in subjects[url]] if are_tracks and subjects[url] else [""]
        events[url] = [
            event._replace(subject=subject)
            for event in listed
            for subject in ([tracks[event.subject]] if are_tracks and event.subject else everyone)
        ]
    if are_tracks:
        reading.append(f"Each subject labels the track of that name, and events without one label all: {some(names)}.")
    elif are_shared:
        reading.append(f"A video's tracks have no names, so an action counts whichever subject does it: {some(names)}.")
    if are_shared or are_marked or len(names) < 2:
        return {}
    return {url: present[0] if present else url.rpartition("/")[2] for url, present in subjects.items()}


def spans_by_action(events: Sequence[Event]) -> list[tuple[float, float, str, str]]:
    """List (start, end, action, subject) in order. Points get a length, and an action never overlaps itself."""
    by_action: dict[tuple[str, str], list[Event]] = {}
    for event in events:
        by_action.setdefault((event.action, event.subject), []).append(event)
    spans = []
    for (action, subject), alike in by_action.items():
        states = [(event.start, event.end) for event in alike if event.start < event.end]
        points = sorted({event.start for event in alike if event.start == event.end})
        spans += [(start, end, action, subject) for start, end in merged([*states, *_widened(points)])]
    return sorted(spans)


def _widened(points: Sequence[float]) -> Iterator[tuple[float, float]]:
    """Give each point a length. Neighbours share the time between them, so that each is still counted."""
    for before, time, after in zip([-math.inf, *points], points, [*points[1:], math.inf], strict=False):
        yield max(time - POINT_SECONDS / 2, (before + time) / 2, 0), min(time + POINT_SECONDS / 2, (time + after) / 2)
