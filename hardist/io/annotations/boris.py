"""BORIS projects (Friard and Gamba 2016): JSON with an ethogram, and the events of each observation."""

import json
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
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
from hardist.io.tables import read_text

MODIFIERS = "Modifiers are passed over: a behaviour is one action, whatever its modifiers."
_MOST_UNPACKED = 256 << 20
_PLAYERS = 8


class Press(NamedTuple):
    """One key press. A project does not say whether it starts or stops a state: presses alternate."""

    time: float
    subject: str
    behaviour: str
    modifiers: str
    status: str = ""
    """START, STOP, POINT, or nothing."""


def paired(presses: Iterable[Press]) -> Iterator[Event]:
    """The bouts. As in BORIS, a state is stopped by the next press with the same subject, behaviour and modifiers."""
    running: dict[tuple[str, str], dict[str, float]] = {}
    for time, subject, behaviour, modifiers, status in sorted(presses, key=lambda p: (p.time, p.status != "STOP")):
        started = running.setdefault((subject, behaviour), {})
        if status == "POINT":
            yield Event(behaviour, time, time, subject)
        elif status == "STOP" or (not status and modifiers in started):
            if not started:
                raise ValueError(f"{behaviour!r} stops at {time:g} s but never started")
            yield Event(behaviour, started.pop(modifiers if modifiers in started else min(started)), time, subject)
        elif modifiers in started:
            raise ValueError(f"{behaviour!r} starts at {started[modifiers]:g} s and again at {time:g} s, with no stop")
        else:
            started[modifiers] = time
    for (subject, behaviour), started in running.items():
        yield from (Event(behaviour, time, math.inf, subject) for time in started.values())


def read(content: bytes, url: str) -> Annotations:
    name = storage.public(url)
    if name.lower().endswith(".gz"):
        content = zlib.decompressobj(wbits=31).decompress(content, _MOST_UNPACKED)
    project = json.loads(read_text(content, name))
    is_state = {entry["code"]: "state" in entry["type"].lower() for entry in project["behaviors_conf"].values()}
    result = Annotations([])
    for title, stored in project["observations"].items():
        views = _views(stored)
        rows = stored["events"] if views else []
        if unknown := sorted({row[2] for row in rows} - is_state.keys()):
            raise InputError(
                f"{name}: the observation {title!r} uses {unknown[0]!r}, which the ethogram lacks, so it could be a "
                "state or a point. Add it to the ethogram in BORIS."
            )
        presses = [Press(float(row[0]), row[1], row[2], row[3], "" if is_state[row[2]] else "POINT") for row in rows]
        events = list(paired(presses))
        first, last = map(float, stored.get("observation time interval") or (0, 0))
        if views and (first or last):
            events.append(Event(ANNOTATED, views[0].start + first, views[0].start + (last or math.inf)))
        result.observations.append(Observation(title, views, events))
        if any(press.modifiers for press in presses):
            result.reading.append(MODIFIERS)
    return result


def _views(stored: dict[str, Any]) -> list[View]:
    """A view for each player. BORIS adds the time offset to every event, and starts a player late by its own."""
    if stored["type"] in ("LIVE", "IMAGES"):
        return []
    players, info = stored["file"], stored.get("media_info") or {}
    if isinstance(players, list):  # The first projects had a file for each player.
        players = {str(number): [file] for number, file in enumerate(players, 1)}
    delays = {"2": stored.get("time offset second player", 0), **info.get("offset", {})}
    views = []
    for player, names in sorted(item for item in players.items() if item[1]):
        files = [Media(name, info.get("length", {}).get(name), info.get("fps", {}).get(name) or None) for name in names]
        start = float(stored.get("time offset") or 0) + float(delays.get(player) or 0)
        views.append(View(files, start))
    return views


def write(recordings: Sequence[Recording], folder: str) -> dict[str, bytes]:
    """One project, with an observation for each recording and a state for each action."""
    now = datetime.now().isoformat(timespec="seconds")
    subjects = sorted({event.subject for recording in recordings for event in recording.events()} - {""})
    blank = dict.fromkeys(("key", "description", "color", "category", "excluded", "coding map"), "")
    project = {
        "project_format_version": "7.0",
        "project_name": "hardist",
        "project_date": now,
        "project_description": "Model-labelled by hardist, to be corrected.",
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
    place, timeline = recording.place, recording.timelines[0]
    presses = [
        [milliseconds(time) / 1000, event.subject, event.action, "", ""]
        for event in recording.events()
        for time in (event.start, event.end)
    ]
    return {
        "type": "MEDIA",
        "file": {player: [place] if player == 1 else [] for player in range(1, _PLAYERS + 1)},
        "date": now,
        "description": "",
        "time offset": 0.0,
        "observation time interval": [0, 0],
        "events": sorted(presses),
        "independent_variables": {},
        "visualize_spectrogram": False,
        "visualize_waveform": False,
        "close_behaviors_between_videos": False,
        "media_info": {
            "length": {place: round(float(timeline.times[-1]), 6)},
            "fps": {place: round(timeline.fps, 6)},
            "hasVideo": {place: True},
            "hasAudio": {place: False},
            "offset": {"1": 0.0},
        },
    }
