"""Timelines as tasks for Label Studio to import, with the labelling configuration that shows them."""

import json
import math
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from hardist.io import storage
from hardist.io.annotations.label_studio import OWN_FRAMES, POSES
from hardist.io.annotations.observation import Recording, actions_of

_MOST_RATE = 500


def write(recordings: Sequence[Recording], folder: str) -> dict[str, bytes]:
    tasks = [_task(recording) for recording in recordings]
    controls = {result["from_name"] for task in tasks for result in task["annotations"][0]["result"]}
    view = Element("View")
    for control in sorted(controls) or [_control("")]:
        labels = SubElement(view, "TimelineLabels", name=control, toName="video")
        labels.extend([Element("Label", value=action) for action in actions_of(recordings)])
    SubElement(view, "Video", name="video", value="$video", frameRate="$fps", timelineHeight="120")
    ElementTree.indent(view)
    return {"tasks.json": json.dumps(tasks).encode(), "labelling-config.xml": ElementTree.tostring(view, "utf-8")}


def _control(subject: str) -> str:
    return subject.replace(" ", "_", 1) or "videoLabels"


def _task(recording: Recording) -> dict[str, Any]:
    """Make a task. Frame n is taken to begin at (n - 1) / fps; where the file's frames do not, the rate is finer."""
    timeline = recording.timelines[0]
    place = recording.place
    times, rate = timeline.clock.times, timeline.clock.fps
    is_steady = all(abs(time * rate - frame) < 0.5 for frame, time in enumerate(times.tolist()))
    if not is_steady:
        shortest = float((times[1:] - times[:-1]).min())
        rate = math.ceil(1 / max(shortest - 0.002, 1 / _MOST_RATE))

    def frame(second: float) -> int:
        return math.floor(second * rate + (0.5 if is_steady else 1e-6))

    results = [
        {
            "id": f"bout{number}",
            "type": "timelinelabels",
            "from_name": _control(event.subject),
            "to_name": "video",
            "value": {
                "ranges": [{"start": frame(event.start) + 1, "end": frame(event.end)}],
                "timelinelabels": [event.action],
            },
        }
        for number, event in enumerate(recording.events(), 1)
    ]
    link = f"/data/local-files/?d={quote(place, errors='surrogateescape')}" if storage.is_local(place) else place
    data = {"video": link, "fps": round(rate, 9), OWN_FRAMES: is_steady and not recording.video}
    if recording.poses:
        data[POSES] = recording.poses
    return {"data": data, "annotations": [{"result": results, "ground_truth": False}]}
