"""ELAN's .eaf files (Max Planck Institute for Psycholinguistics): XML with tiers of annotations between time slots."""

import ntpath
import posixpath
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from hardist.io import storage
from hardist.io.annotations.observation import (
    Annotations,
    Event,
    Observation,
    Recording,
    View,
    actions_of,
    milliseconds,
    one_file,
)

_SOUND = (".wav", ".mp3", ".flac", ".m4a", ".aif", ".aiff", ".ogg")
_MIME_TYPES = {".mp4": "video/mp4", ".m4v": "video/mp4", ".mov": "video/quicktime", ".mpg": "video/mpeg"}
_POSES = "hardist.poses"
"""The property in which an export names the pose file of its video."""


class Link(NamedTuple):
    """A linked media file."""

    url: str
    origin: float
    """The millisecond of the file at which ELAN's clock shows 0."""
    relative: str = ""


def read(content: bytes, url: str) -> Annotations:
    document = ElementTree.fromstring(content)  # Expat caps entities, and fetches none.
    if document.tag != "ANNOTATION_DOCUMENT":
        raise ValueError(f"it holds <{document.tag}>")
    name = posixpath.splitext(storage.basename(url))[0]
    poses = document.findtext(f"HEADER/PROPERTY[@NAME='{_POSES}']")
    links = [
        Link(linked.get("MEDIA_URL", ""), float(linked.get("TIME_ORIGIN") or 0), linked.get("RELATIVE_MEDIA_URL", ""))
        for linked in document.iter("MEDIA_DESCRIPTOR")
    ]
    views = linked_views(links, poses) or one_file(name)
    result = Annotations([Observation(name, views, model_labelled=document.get("AUTHOR") == "hardist")])
    result.actions = [value.text or "" for value in document.iter("CVE_VALUE")]
    slots = {slot.attrib["TIME_SLOT_ID"]: slot.get("TIME_VALUE") for slot in document.iter("TIME_SLOT")}
    times = {slot: float(value) / 1000 for slot, value in slots.items() if value is not None}
    described: dict[str, str] = {}
    for reference in document.iter("REF_ANNOTATION"):
        if value := _value(reference):
            described.setdefault(reference.attrib["ANNOTATION_REF"], value)
    for tier in document.iter("TIER"):
        title = tier.attrib["TIER_ID"]
        annotations = list(tier.iter("ALIGNABLE_ANNOTATION"))
        spans = [(entry.attrib["TIME_SLOT_REF1"], entry.attrib["TIME_SLOT_REF2"]) for entry in annotations]
        _share_out(spans, times)
        for annotation, (start, end) in zip(annotations, spans, strict=True):
            value = _value(annotation) or described.get(annotation.attrib["ANNOTATION_ID"], "")
            event = Event(value, times[start], times[end], tier.get("PARTICIPANT", "").strip(), title)
            result.observations[0].events.append(event)
        if tier.find("ANNOTATION/REF_ANNOTATION") is not None:
            result.reading.append(
                f"The tier {title!r} has no times of its own: it only names its parent's empty annotations."
            )
    return result


def linked_views(links: Iterable[Link], poses: str | None = None) -> list[View]:
    """Make a view of each linked video or, if there is only sound, of each sound file."""
    views: list[View] = []
    for link in (link for link in links if link.relative or link.url):
        name, absolute = local_path(link.relative or link.url), local_path(link.url)
        views += one_file(name, -link.origin / 1000, [absolute, None if views else poses])
    return [view for view in views if not view.files[0].name.lower().endswith(_SOUND)] or views


def local_path(url: str) -> str:
    """Turn a `file:` URL, as any version of ELAN writes it on any system, into a path.

    Examples
    --------
    >>> [local_path(url) for url in ("file:///C:/a.mp4", "file://nas/x/a.mp4", "file:///x/a.mp4", "file:/../a.mp4")]
    ['C:/a.mp4', '//nas/x/a.mp4', '/x/a.mp4', '../a.mp4']
    """
    match = re.fullmatch(r"file:(?://localhost(?=/))?(/*)(.*)", url, re.DOTALL)
    if not match:
        return url
    slashes = len(match[1])
    path = match[2]
    if not slashes or re.match(r"[A-Za-z]:|\.\.?/", path):
        return path
    return f"/{path}" if slashes in (1, 3) else f"//{path}"


def _value(annotation: Element) -> str:
    return (annotation.findtext("ANNOTATION_VALUE") or "").strip()


def _share_out(spans: Sequence[tuple[str, str]], times: dict[str, float]) -> None:
    """Give a time to slots that have none. ELAN spreads them evenly between their neighbours on the tier."""
    following = dict(spans)
    for start, _ in spans:
        chain = [start]
        while start in times and chain[-1] in following and len(chain) <= len(spans):
            chain.append(following[chain[-1]])
            if chain[-1] in times:
                step = (times[chain[-1]] - times[start]) / (len(chain) - 1)
                times.update({slot: times[start] + step * i for i, slot in enumerate(chain[1:-1], 1)})
                break


def write(recordings: Sequence[Recording], folder: str) -> dict[str, bytes]:
    """Write a file for each recording. Annotations of a tier may not overlap, so those that do go on further tiers."""
    actions = actions_of(recordings)
    return {f"{recording.name}.eaf": _document(recording, actions, folder) for recording in recordings}


def _document(recording: Recording, actions: Sequence[str], folder: str) -> bytes:
    schema = {
        "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
        "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
    }
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    document = Element("ANNOTATION_DOCUMENT", schema, AUTHOR="hardist", DATE=now, FORMAT="3.0", VERSION="3.0")
    header = SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    SubElement(header, "MEDIA_DESCRIPTOR", _descriptor(recording.place, folder))

    if recording.poses:
        SubElement(header, "PROPERTY", NAME=_POSES).text = recording.poses

    events = list(recording.events())
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(events))
    starts = [(milliseconds(event.start), i, 0) for i, event in enumerate(events)]
    edges = sorted(starts + [(milliseconds(event.end), i, 1) for i, event in enumerate(events)])
    slots = {(i, side): f"ts{number}" for number, (_, i, side) in enumerate(edges, 1)}
    order = SubElement(document, "TIME_ORDER")
    for time, i, side in edges:
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slots[i, side], TIME_VALUE=str(time))

    for (subject, level), members in _tiers(events).items():
        title = "action" + (f" {level + 1}" if level else "") + (f" ({subject})" if subject else "")
        who = {"PARTICIPANT": subject} if subject else {}
        tier = SubElement(document, "TIER", who, TIER_ID=title, LINGUISTIC_TYPE_REF="action", ANNOTATOR="hardist")
        for i in members:
            entry = f"action{actions.index(events[i].action)}"
            ids = {"ANNOTATION_ID": f"a{i + 1}", "TIME_SLOT_REF1": slots[i, 0], "TIME_SLOT_REF2": slots[i, 1]}
            annotation = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", ids, CVE_REF=entry)
            SubElement(annotation, "ANNOTATION_VALUE").text = events[i].action

    kind = {"TIME_ALIGNABLE": "true", "GRAPHIC_REFERENCES": "false", "CONTROLLED_VOCABULARY_REF": "actions"}
    SubElement(document, "LINGUISTIC_TYPE", kind, LINGUISTIC_TYPE_ID="action")
    SubElement(document, "LANGUAGE", LANG_ID="und", LANG_LABEL="undetermined (und)")
    vocabulary = SubElement(document, "CONTROLLED_VOCABULARY", CV_ID="actions")
    SubElement(vocabulary, "DESCRIPTION", LANG_REF="und")
    for position, action in enumerate(actions):
        choice = SubElement(vocabulary, "CV_ENTRY_ML", CVE_ID=f"action{position}")
        SubElement(choice, "CVE_VALUE", LANG_REF="und").text = action
    ElementTree.indent(document)
    return bytes(ElementTree.tostring(document, "UTF-8", xml_declaration=True))


def _descriptor(place: str, folder: str) -> dict[str, str]:
    """Link a recording by its URL and, if it is on the same drive as the export, by a relative path too."""
    descriptor = {"MEDIA_URL": place, "MIME_TYPE": _MIME_TYPES.get(posixpath.splitext(place)[1].lower(), "video/*")}
    if storage.is_local(place):
        descriptor["MEDIA_URL"] = f"file:{place}" if place.startswith("//") else f"file:///{place.lstrip('/')}"
        (drive, path), (export_drive, export_path) = ntpath.splitdrive(place), ntpath.splitdrive(folder)
        if storage.is_local(folder) and drive.casefold() == export_drive.casefold():
            relative = posixpath.relpath(path, export_path or "/")
            descriptor["RELATIVE_MEDIA_URL"] = relative if relative.startswith("../") else f"./{relative}"
    return descriptor


def _tiers(events: Sequence[Event]) -> dict[tuple[str, int], list[int]]:
    """Give the positions of the events on each tier, which is named by a subject and a level from 0."""
    tiers: dict[tuple[str, int], list[int]] = {}
    for position in sorted(range(len(events)), key=lambda position: events[position].start):
        event = events[position]
        level = 0
        while (members := tiers.setdefault((event.subject, level), [])) and events[members[-1]].end > event.start:
            level += 1
        members.append(position)
    return dict(sorted(tiers.items())) or {("", 0): []}
