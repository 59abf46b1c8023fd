"""Label Studio's exports: JSON, JSON-MIN and CSV, with timeline labels, audio-style regions, boxes or choices.

Label Studio numbers frames from 1, includes the last, and counts them at the `frameRate` of its labelling
configuration, which an export does not hold. The rate is taken from the task's data or from a configuration beside
the export. Failing both, the key frames of a box show it, or else it is left "unstated".
"""

import csv
import html
import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from hardist.errors import InputError
from hardist.io import storage
from hardist.io.annotations.observation import Annotations, Event, Observation, one_file
from hardist.io.tables import fold_name, read_table, read_text

OWN_FRAMES = "frames_are_the_files_own"
"""A key in the data of tasks that hardist writes."""
POSES = "poses"
"""In those tasks, the key of the video's pose file."""
DEFAULT_RATE = 24
_BOOKKEEPING = {
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "was_cancelled",
    "agreement",
}
_RATES = ("fps", "framerate", "frame_rate")
_FILE = re.compile(r"\.[A-Za-z]\w{1,7}([?&]|$)")
_MEDIA_KEYS = ("video", "video_url", "url")
_TIMED = {"ranges", "start", "sequence"}
SAVE_CONFIG = "Save the text under Settings > Labeling Interface > Code beside the export, as an .xml file."

Json = dict[str, Any]


class _Annotation(NamedTuple):
    """What one person said about one task."""

    data: Json
    values: list[tuple[str, Json]]
    """Each region or choice, with the name of the control that made it."""
    is_ground_truth: bool
    updated: str


def is_json(head: str) -> bool:
    in_full = '"annotations"' in head and re.search(r'"result"\s*:|"data"\s*:\s*\{', head)
    return bool(in_full or re.search(r'"(annotation_id|from_name)"\s*:', head))


def is_csv(head: str) -> bool:
    return all(name in fold_name(head[:4096]) for name in ("annotation_id", "annotator"))


def read_json(content: bytes, url: str) -> Annotations:
    loaded = json.loads(read_text(content, storage.public(url)))
    items = loaded if isinstance(loaded, list) else [loaded]
    tasks: dict[Any, list[_Annotation]] = {}
    config = ""
    for position, item in enumerate(items):
        if "annotation_id" in item:
            tasks.setdefault(item.get("id", position), []).extend(_flat(item))
        elif "data" in item:
            tasks[position, "task"] = _nested(item["data"], item.get("annotations", item.get("completions", [])))
        else:  # One annotation, as a webhook or a target storage has it.
            annotation = item.get("annotation", item)
            tasks.setdefault(item["task"].get("id"), []).extend(_nested(item["task"]["data"], [annotation]))
            config = item["project"].get("label_config", "") if isinstance(item.get("project"), dict) else ""
    return _observations(list(tasks.values()), url, config)


def read_csv(content: bytes, url: str) -> Annotations:
    csv.field_size_limit(max(csv.field_size_limit(), min(len(content), 1 << 30)))  # A cell holds all of a task's bouts.
    table = read_table(content, storage.public(url), lambda header: "annotation_id" in header)
    tasks: dict[Any, list[_Annotation]] = {}
    for line, cells in zip(table.lines, table.rows, strict=True):
        try:
            row = {name: _unpacked(cell) for name, cell in zip(table.header, cells, strict=True)}
        except ValueError as error:
            raise InputError(
                f"{table.name}, line {line}: a cell's JSON is broken ({error}). Export it again."
            ) from None
        tasks.setdefault(row.get("id") or line, []).extend(_flat(row))
    return _observations(list(tasks.values()), url, "")


def _unpacked(cell: str) -> Any:
    return json.loads(cell) if cell.startswith(("[{", '{"', "[]", '["')) else cell


def _nested(data: Json, annotations: Sequence[Json]) -> list[_Annotation]:
    return [
        _Annotation(
            data,
            [(result.get("from_name", ""), result["value"]) for result in entry["result"] if "value" in result],
            bool(entry.get("ground_truth")),
            entry.get("updated_at") or "",
        )
        for entry in annotations
        if not entry.get("was_cancelled")
    ]


def _flat(row: Json) -> list[_Annotation]:
    """Read a row that has the task's data and each control's values side by side. A single choice is bare text."""
    if not row["annotation_id"] or str(row.get("was_cancelled")).lower() == "true":
        return []
    fields = {name: cell for name, cell in row.items() if name not in _BOOKKEEPING}
    values = [
        (name, value)
        for name, cell in fields.items()
        for value in (cell if isinstance(cell, list) else [cell])
        if isinstance(value, dict)
    ]
    for name, cell in fields.items():
        is_word = cell and isinstance(cell, str) and not _FILE.search(cell)
        if is_word and re.search("choice|label|class|action", name.lower()):
            values.append((name, {"choices": [cell]}))
    return [_Annotation(fields, values, False, str(row.get("updated_at", "")))]


def _final(annotations: Sequence[_Annotation]) -> _Annotation:
    """Choose among a task's annotations: the ground truth, or else the latest."""
    in_order = sorted(annotations, key=lambda annotation: annotation.updated)
    # Label Studio marks whatever it imports as ground truth, and so the model's own guess too.
    made_by_people = in_order[1:] if OWN_FRAMES in in_order[0].data else in_order
    return next((annotation for annotation in reversed(made_by_people) if annotation.is_ground_truth), in_order[-1])


def _observations(tasks: Sequence[Sequence[_Annotation]], url: str, config: str) -> Annotations:
    result = Annotations([])
    chosen = [_final(annotations) for annotations in tasks if annotations]
    if len(chosen) < len(tasks):
        result.reading.append(f"{len(tasks) - len(chosen)} tasks have no annotation, or were skipped: left out.")
    if any(len(annotations) > 1 for annotations in tasks):
        result.reading.append("Where a task has several annotations, the ground truth counts, or else the latest.")
    everything = [pair for annotation in chosen for pair in annotation.values]
    timed = {control for control, value in everything if _TIMED & value.keys()}
    choices = {control for control, value in everything if "choices" in value and not _TIMED & value.keys()}
    if both := sorted(timed & choices - {""}):
        raise ValueError(f"{both[0]!r} holds regions for some tasks, and plain text for others")
    if timed and choices:
        result.reading.append("Choices about a whole video are passed over, as there are regions.")
    if not config and any("ranges" in value for _, value in everything):
        config = _config_beside(url)
    if not everything:
        labels = re.findall(r"""<Label\s[^>]*?\bvalue=(["'])(.*?)\1""", config or _config_beside(url))
        result.actions = [html.unescape(value) for _, value in labels]
    key_frames = (key for _, value in everything for key in value.get("sequence") or () if key.get("time"))
    box_rate = next((round(key["frame"] / key["time"], 3) for key in key_frames), None)
    for annotation in chosen:
        if choices and not timed:
            result.observations.append(_as_whole(annotation, url))
        else:
            result.observations.append(_as_timeline(annotation, url, config, box_rate, result.reading))
    return result


def _as_whole(annotation: _Annotation, url: str) -> Observation:
    name = _media(annotation.data, url)
    events = [Event(choice, 0, math.inf) for _, value in annotation.values for choice in value.get("choices", [])]
    return Observation(name, one_file(name), events, whole=True)


def _as_timeline(
    annotation: _Annotation, url: str, config: str, box_rate: float | None, reading: list[str]
) -> Observation:
    """Read a task's regions. `reading` is told how the frames were counted."""
    data, values = annotation.data, annotation.values
    name = _media(data, url)
    observation = Observation(name, one_file(name, aliases=[data.get(POSES) if OWN_FRAMES in data else None]))
    observation.model_labelled = OWN_FRAMES in data
    rate = None
    if any("ranges" in value for _, value in values):
        rate = _rate(data, config) or box_rate
        is_also_in_seconds = any({"start", "sequence"} & value.keys() for _, value in values)
        if rate is None and is_also_in_seconds:
            raise InputError(f"{storage.public(url)}: {name} has regions in frames and in seconds. {SAVE_CONFIG}")
        if rate is None:
            observation.unit = "unstated"
        else:
            reading.append(f"Label Studio's frames are counted at {rate:g} a second, from 1, ends included.")
        if str(data.get(OWN_FRAMES)).lower() == "true" and not is_also_in_seconds:
            observation.unit, rate = "frames", None
    observation.events = [event for control, value in values for event in _events(control, value, rate)]
    return observation


def _events(control: str, value: Json, rate: float | None) -> Iterator[Event]:
    """Give a region's bouts in seconds, or in frames if they are counted without a `rate`."""
    if "timelinelabels" in value and "ranges" not in value:
        return  # The tool's copy of a box that was drawn while the label was selected.
    tracked = re.fullmatch(r"person_(.+)", control)
    spans = [(span["start"] - 1, span["end"]) for span in value.get("ranges", [])]
    if rate:
        spans = [(start / rate, end / rate) for start, end in spans]
    if "start" in value:
        spans.append((value["start"], value["end"]))
    if keys := value.get("sequence"):
        spans += _box_spans(keys, value["duration"] / value["framesCount"] if value.get("duration") else None)
    for action in value.get("timelinelabels") or value.get("labels") or []:
        for start, end in spans:
            if float(end) < float(start):
                raise ValueError(f"a region of {action!r} ends before it starts")
            yield Event(action, float(start), float(end), f"person {tracked[1]}" if tracked else "")


def _box_spans(keys: Sequence[Json], interval: float | None) -> Iterator[tuple[float, float]]:
    """Give the times in which a box is shown: from a key frame to the first that is not `enabled`, or to the end."""
    start = None
    for key in sorted(keys, key=lambda key: key["frame"]):
        step = interval or key["time"] / key["frame"]
        start = (key["frame"] - 1) * step if start is None else start
        if not key.get("enabled"):
            yield start, key["frame"] * step
            start = None
    if start is not None:
        yield start, math.inf


def _media(data: Json, url: str) -> str:
    keys = sorted(data, key=lambda key: key.lower() not in _MEDIA_KEYS)
    links = [data[key] for key in keys if isinstance(data[key], str) and _FILE.search(data[key])]
    if not links:
        raise InputError(
            f"{storage.public(url)}: a task names no video, only {', '.join(data)}. Export a video project."
        )
    parts = urlsplit(links[0])
    if parts.path.endswith("/local-files/"):
        path = parse_qs(parts.query)["d"][0]
        return path if re.match(r"[A-Za-z]:|/", path) else f"/{path}"
    return unquote(parts.path) if parts.scheme in ("http", "https") or "/upload/" in parts.path else str(links[0])


def _config_beside(url: str) -> str:
    folder = storage.parent(url)
    listing = {} if url.startswith(("http://", "https://")) else storage.list_folder(folder)
    names = [
        name for name, info in sorted(listing.items()) if info and info.size < 1e6 and name.lower().endswith(".xml")
    ]
    texts = (storage.read_bytes(storage.join(folder, name)).decode(errors="replace") for name in names)
    configs = [text for text in texts if "<View" in text and re.search(r"<Video\s", text)]
    if len({_rate({}, config) for config in configs}) > 1:
        raise InputError(f"{storage.public(folder)} has labelling configurations at several frame rates. Keep one.")
    return next(iter(configs), "")


def _rate(data: Json, config: str) -> float | None:
    fields = {fold_name(name): value for name, value in data.items()}
    stated: Any = next((fields[name] for name in _RATES if fields.get(name)), None)
    if video := re.search(r"<Video\s[^>]*", config):
        given = re.search(r"""(?i)framerate\s*=\s*["']([^"']+)""", video[0])
        stated = given[1] if given else DEFAULT_RATE
        if given and stated.startswith("$"):
            stated = fields.get(fold_name(stated[1:])) or DEFAULT_RATE
    if not stated:
        return None
    rate = float(str(stated).replace(",", "."))
    if not 0 < rate < math.inf:
        raise ValueError(f"its frame rate is {stated!r}")
    return rate if rate >= 1 else 1 / rate  # Early versions took the length of a frame.
