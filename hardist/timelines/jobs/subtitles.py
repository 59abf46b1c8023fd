"""Timelines as WebVTT files, which any player shows over the recording."""

import posixpath
from collections.abc import Sequence
from html import escape
from itertools import count

from hardist.core.segments import Timeline
from hardist.io import storage


def write_subtitles(timelines: Sequence[Timeline], folder: str) -> None:
    """A file for each recording. It has the recording's name, so that players find it, or that and a number."""
    by_url: dict[str, list[Timeline]] = {}
    for timeline in timelines:
        by_url.setdefault(timeline.url, []).append(timeline)
    taken = set()
    for url, own in by_url.items():
        stem = posixpath.splitext(storage.basename(url))[0]
        choices = (f"{stem}-{number}.vtt" if number > 1 else f"{stem}.vtt" for number in count(1))
        name = next(name for name in choices if name.casefold() not in taken)
        taken.add(name.casefold())
        storage.write_bytes(storage.join(folder, name), web_vtt(own).encode(errors="replace"))


def web_vtt(timelines: Sequence[Timeline]) -> str:
    """The subtitles of one recording. A label stays one line of plain text, whatever it holds."""
    cues = sorted(
        (start, end, action if timeline.person is None else f"person {timeline.person}: {action}")
        for timeline in timelines
        for start, end, action in zip(timeline.starts, timeline.ends, timeline.actions, strict=True)
    )
    blocks = (f"{_stamp(a)} --> {_stamp(b)}\n{escape(' '.join(text.split()), False)}\n" for a, b, text in cues)
    return "\n".join(["WEBVTT\n", *blocks])


def _stamp(seconds: float) -> str:
    minutes, thousandths = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{thousandths / 1000:06.3f}"
