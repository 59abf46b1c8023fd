"""Where a pose file's video begins on the pose file's clock. Players and annotation tools count from there."""

import re
from collections.abc import Iterable
from dataclasses import replace

from hardist.core.clips import Clip
from hardist.core.clock import Clock
from hardist.core.segments import Timeline
from hardist.datasets.files import local_path, locate
from hardist.datasets.folders import suffix
from hardist.datasets.matching import measure_video
from hardist.errors import ClipError
from hardist.io.tables import first_bytes
from hardist.readers.poses.formats.columns import find_columns
from hardist.readers.poses.formats.tables import read_head
from hardist.readers.poses.reading import read_own_clock
from hardist.readers.poses.timing import same_length


def video_start(clock: Clock | None, video: str | None, length: float | None = None) -> float | None:
    """Find the second on a pose file's own clock at which its video begins.

    Poses that start late either cover a part of the video, on its clock, or all of it, on the clock of whatever
    recorded them. The video's length tells which.

    Parameters
    ----------
    clock : Clock or None
        From `own_clock`.
    video : str or None
        The video's URL.
    length : float, optional
        The video's seconds as an annotation file states them, in case it cannot be measured.

    Returns
    -------
    float or None
        None if the poses lie past the video's end and have another length, so that the two cannot be aligned.

    Examples
    --------
    >>> [video_start(Clock(250, 25, start=100), None, length) for length in (10, 600, 30)]
    [100, 0, None]
    """
    if not clock or not clock.start:
        return 0
    if not (length := (video and measure_video(video)[0]) or length):
        return 0
    if same_length(clock.frames, round(length * clock.fps)) and abs(clock.duration - length) < abs(clock.end - length):
        return clock.start
    return 0 if clock.start < length else None


def own_clock(url: str) -> Clock | None:
    """Read a pose file's own clock from its first row on. One that cannot start late gives None, unparsed."""
    try:
        found, _ = locate([Clip(url, url)] if _may_start_late(url) else [])
        return read_own_clock(local_path(replace(found[0], video=None))) if found else None
    except ClipError:
        return None


def on_video_clocks(timelines: Iterable[Timeline]) -> tuple[list[Timeline], dict[str, str]]:
    """Move the timelines of pose files to their videos' clocks. Also gives, by a pose file's URL, its video's."""
    timelines = list(timelines)
    found, _ = locate([Clip(url, url) for url in {timeline.url for timeline in timelines} if url])
    videos, starts = {}, {}
    for file in found.values():
        if file.video and (start := video_start(own_clock(file.url), file.video.url)) is not None:
            videos[file.clip.url], starts[file.clip.url] = file.video.url, start
    return [
        _since(timeline, start) if (start := starts.get(timeline.url)) else timeline for timeline in timelines
    ], videos


def _since(timeline: Timeline, second: float) -> Timeline:
    """Give a timeline's bouts and seen parts from this second on, on a clock that starts there."""
    first, end = int(timeline.clock.nearest_frames(second)), timeline.clock.frames
    clock = timeline.clock.between(first, end)
    segments = timeline.segments.within(first, end).shifted(-first)
    seen = None if timeline.seen is None else timeline.seen.within(first, end).shifted(-first)
    return Timeline(
        timeline.path, timeline.url, clock.shifted(-clock.start), timeline.classes, segments, timeline.person, seen
    )


def _may_start_late(url: str) -> bool:
    """Tell whether a pose file is an .npz, or a table with times of which the first is not 0."""
    if suffix(url) not in (".csv", ".tsv", ".txt", ".xlsx"):
        return suffix(url) == ".npz"
    head = read_head(first_bytes(url), url)
    if not head or not (columns := find_columns(tuple(head.header))) or columns.time is None:
        return False
    return not re.fullmatch("[0:.,]+", head.rows[0][columns.time])
