"""BORIS projects (Friard and Gamba 2016): JSON with an ethogram, and the events of each observation."""

import json
import math
import zlib
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import zip_longest
from typing import Any, NamedTuple

from hardist.errors import InputError
from hardist.io import storage
from hardist.io.annotations.observation import (
    ANNOTATED,
    Annotations,
    Event,
    Media,
    Observation,
    Recording,
    View,
    actions_of,
    milliseconds,
)
from hardist.io.tables import MOST_BYTES, read_text

_PLAYERS = 8
_EXPORTED = "Model-labelled by hardist, to be corrected."
_POSES = "Poses: "
"""In the description of an exported observation, before the path of the video's pose file."""


class Press(NamedTuple):
    """One key press. A project does not say whether it starts or stops a state: presses alternate."""

    time: float
    subject: str
    behaviour: str
    modifiers: str
    status: str = ""
    """START, STOP, POINT, or nothing."""


def paired(presses: Iterable[Press]) -> list[Event]:
    """Pair presses into bouts. As in BORIS, the next with the same subject, behaviour and modifiers stops a state."""
    alike: dict[tuple[Event, bool], list[Press]] = {}
    for press in sorted(presses):
        untimed = Event(press.behaviour, 0, 0, press.subject, modifiers=modifiers_in(press.modifiers))
        alike.setdefault((untimed, press.status == "POINT"), []).append(press)
    events = []
    for (untimed, is_point), series in alike.items():
        times = [press.time for press in series]
        starts, ends = (times, times) if is_point else (times[::2], times[1::2])
        if series[0].status in ("START", "STOP"):
            _check_alternation(series)
        events += [untimed._replace(start=a, end=b) for a, b in zip_longest(starts, ends, fillvalue=math.inf)]
    return events


def modifiers_in(text: str) -> tuple[str, ...]:
    """Split a cell of modifiers. BORIS joins the sets with `|`, and writes None where nothing was chosen."""
    return tuple(part for part in map(str.strip, text.split("|")) if part not in ("", "None"))


def _check_alternation(presses: Sequence[Press]) -> None:
    """Check that starts and stops take turns. Those at one instant may come in any order."""
    running = 0
    name = presses[0].behaviour
    for press, following in zip_longest(presses, presses[1:]):
        running += 1 if press.status == "START" else -1
        if following and following.time == press.time:
            continue
        if running < 0:
            raise ValueError(f"{name!r} stops at {press.time:g} s but never started")
        if running > 1:
            raise ValueError(f"{name!r} starts again at {press.time:g} s, with no stop before it")


def read(content: bytes, url: str) -> Annotations:
    name = storage.public(url)
    if name.lower().endswith(".gz"):
        content = zlib.decompressobj(wbits=31).decompress(content, MOST_BYTES)
    project = json.loads(read_text(content, name))
    is_state = {entry["code"]: "state" in entry["type"].lower() for entry in project["behaviors_conf"].values()}
    result = Annotations([], actions=list(is_state))
    is_exported = project.get("project_description") == _EXPORTED
    for title, stored in project["observations"].items():
        views = _views(stored)
        if views and stored.get("media_creation_date_as_offset"):
            views = [_from_creation(views[0], stored, f"{name}, observation {title!r}")]
        rows = stored["events"] if views else []
        if unknown := sorted({row[2] for row in rows} - is_state.keys()):
            raise InputError(
                f"{name}: the observation {title!r} uses {unknown[0]!r}, which the ethogram lacks, so it could be a "
                "state or a point. Add it to the ethogram in BORIS."
            )
        times = [_time(row, views[0], f"{name}, observation {title!r}") for row in rows]
        events = paired(
            Press(time, row[1], row[2], row[3], "" if is_state[row[2]] else "POINT")
            for time, row in zip(times, rows, strict=True)
        )
        first, last = map(float, stored.get("observation time interval") or (0, 0))
        if views and (first or last):
            events.append(Event(ANNOTATED, views[0].start + first, views[0].start + (last or math.inf)))
        variables = {key: str(value).strip() for key, value in (stored.get("independent_variables") or {}).items()}
        result.observations.append(Observation(title, views, events, variables=variables, model_labelled=is_exported))
    return result


def _time(row: list[Any], view: View, title: str) -> float:
    """Give an event's time. Where the player gave none, BORIS stores NaN, but may still have the frame's number."""
    time, frame = (math.nan if cell in (None, "NA", "") else float(cell) for cell in (row[0], [*row[5:], None][0]))
    if not math.isnan(time):
        return time
    if math.isnan(frame) or len(view.files) > 1 or not view.files[0].fps:
        raise InputError(f"{title}: an event of {row[2]!r} has no time. Give it one in BORIS, or delete it.")
    return view.start + frame / view.files[0].fps


def poses_in(description: str) -> tuple[str, ...]:
    """Give the pose file that hardist's export named in an observation's description, if it did."""
    return tuple(line.removeprefix(_POSES) for line in description.splitlines() if line.startswith(_POSES))


def _views(stored: dict[str, Any]) -> list[View]:
    """Make a view for each player. BORIS adds the time offset to every event, and a player may have its own delay."""
    if stored["type"] in ("LIVE", "IMAGES"):
        return []
    players = stored["file"]
    info = stored.get("media_info") or {}
    if isinstance(players, list):  # The first projects had a file for each player.
        players = {str(number): [file] for number, file in enumerate(players, 1)}
    delays = {"2": stored.get("time offset second player", 0), **info.get("offset", {})}
    views: list[View] = []
    for player, names in sorted(item for item in players.items() if item[1]):
        poses = poses_in(stored.get("description") or "") if not views and len(names) == 1 else ()
        lengths, rates = info.get("length", {}), info.get("fps", {})
        files = [Media(name, lengths.get(name), rates.get(name) or None, poses) for name in names]
        start = float(stored.get("time offset") or 0) + float(delays.get(player) or 0)
        views.append(View(files, start))
    return views


def _from_creation(view: View, stored: dict[str, Any], title: str) -> View:
    """Allow for the date on which the playing file was made, which BORIS added to each event."""
    if len(view.files) > 1:
        raise InputError(f"{title} is timed by the creation dates of several files. Make an observation for each file.")
    created = stored["media_info"]["media_creation_time"][view.files[0].name]
    return view._replace(start=view.start + float(created))


def write(recordings: Sequence[Recording], folder: str) -> dict[str, bytes]:
    """Write one project, with an observation for each recording and a state for each action."""
    now = datetime.now().isoformat(timespec="seconds")
    subjects = sorted({event.subject for recording in recordings for event in recording.events()} - {""})
    blank = dict.fromkeys(("key", "description", "color", "category", "excluded", "coding map"), "")
    project = {
        "project_format_version": "7.0",
        "project_name": "hardist",
        "project_date": now,
        "project_description": _EXPORTED,
        "time_format": "hh:mm:ss",
        "subjects_conf": {i: {"key": "", "name": name, "description": ""} for i, name in enumerate(subjects)},
        "behaviors_conf": {
            i: blank | {"type": "State event", "code": action, "modifiers": {}}
            for i, action in enumerate(actions_of(recordings))
        },
        "observations": {recording.name: _observation(recording, now) for recording in recordings},
        "behavioral_categories": [],
        "independent_variables": {},
        "coding_map": {},
        "behaviors_coding_map": [],
        "converters": {},
    }
    return {"hardist.boris": json.dumps(project).encode()}


def _observation(recording: Recording, now: str) -> dict[str, Any]:
    place = recording.place
    timeline = recording.timelines[0]
    presses = [
        [milliseconds(time) / 1000, event.subject, event.action, "", ""]
        for event in recording.events()
        for time in (event.start, event.end)
    ]
    return {
        "type": "MEDIA",
        "file": {player: [place] if player == 1 else [] for player in range(1, _PLAYERS + 1)},
        "date": now,
        "description": _POSES + recording.poses if recording.poses else "",
        "time offset": 0.0,
        "observation time interval": [0, 0],
        "events": sorted(presses),
        "independent_variables": {},
        "visualize_spectrogram": False,
        "visualize_waveform": False,
        "close_behaviors_between_videos": False,
        "media_info": {
            "length": {place: round(timeline.clock.end, 6)},
            "fps": {place: round(timeline.clock.fps, 6)},
            "hasVideo": {place: True},
            "hasAudio": {place: False},
            "offset": {"1": 0.0},
        },
    }
