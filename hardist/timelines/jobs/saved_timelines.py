"""timelines.jsonl: all that `totals` needs of `segment`'s OUT, so that it needs neither the model nor the recordings.

The first line is about the model. Each later line is one timeline, in seconds.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hardist.core.clips import Kind
from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.errors import InputError
from hardist.io import storage
from hardist.store.results import Results
from hardist.timelines.totals.intervals import ErrorModel, ErrorModels

NAME = "timelines.jsonl"
_PARTS = ("segments", "seen", "unfamiliar")


class SavedTimelines(NamedTuple):
    kind: Kind
    actions: Sequence[str]
    errors: ErrorModels
    notes: Sequence[str]
    timelines: Iterable[Timeline]
    """Those that were read back have clocks with a frame for each stretch in which nothing changes."""
    frame_rates: Mapping[str, float] = {}
    """By URL, the rate of each file whose timeline was read back."""


def save_timelines(results: Results, saved: SavedTimelines) -> None:
    with results.open(NAME) as file:
        about = {"kind": saved.kind, "actions": saved.actions, "errors": saved.errors, "notes": saved.notes}
        file.write(_line(about))
        for timeline in saved.timelines:
            file.write(_line(_encoded(timeline)))


def has_timelines(out: str) -> bool:
    info = storage.file_info(storage.join(out, NAME))
    return bool(info and info.size)


def load_timelines(out: str) -> SavedTimelines:
    url = storage.join(out, NAME)
    try:
        about, *lines = storage.read_bytes(url).splitlines()
        model = json.loads(about)
        errors = {
            action: {measure: ErrorModel(*values) for measure, values in models.items()}
            for action, models in model["errors"].items()
        }
        timelines, frame_rates = [], {}
        for line in map(json.loads, lines):
            timelines.append(_decoded(line, model["actions"]))
            frame_rates[line["url"]] = line["fps"]
        return SavedTimelines(model["kind"], model["actions"], errors, model["notes"], timelines, frame_rates)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{storage.public(url)} is damaged. Delete it, and repeat the segment command.") from None


def _line(content: dict[str, Any]) -> bytes:
    return json.dumps(content, separators=(",", ":")).encode() + b"\n"


def _encoded(timeline: Timeline) -> dict[str, Any]:
    def spans(segments: Segments | None) -> list[list[float]] | None:
        return None if segments is None else timeline.clock.seconds([segments.start, segments.end]).T.tolist()

    return {
        "path": storage.public(timeline.path),
        "url": storage.public(timeline.url),
        "person": timeline.person,
        "columns": dict(timeline.columns),
        "fps": timeline.clock.fps,
        "extent": [timeline.clock.start, timeline.clock.end],
        "labels": timeline.segments.label.tolist(),
        **{name: spans(getattr(timeline, name)) for name in _PARTS},
    }


def _decoded(line: dict[str, Any], actions: Sequence[str]) -> Timeline:
    spans = {name: np.reshape(line[name], (-1, 2)) for name in _PARTS if line[name] is not None}
    times = np.unique(np.concatenate([[line["extent"]], *spans.values()]))
    parts = {name: Segments.of(*np.searchsorted(times, seconds).T) for name, seconds in spans.items()}
    return Timeline(
        line["path"],
        line["url"],
        Clock.of_times(times),
        actions,
        Segments.of(parts["segments"].start, parts["segments"].end, line["labels"]),
        line["person"],
        seen=parts.get("seen"),
        unfamiliar=parts.get("unfamiliar"),
        columns=line["columns"],
    )
