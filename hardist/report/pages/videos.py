"""`--video`: a copy of each recording in OUT/videos, with what was found drawn on it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import PurePosixPath
from typing import NamedTuple

from hardist.core.checkpoints import Checkpoints
from hardist.core.digest import digest
from hardist.core.segments import Timeline
from hardist.core.settings import Settings
from hardist.core.tracks import Tracks
from hardist.datasets.files import ClipFile, Failure
from hardist.io import storage
from hardist.pipeline.clip_map import attempt, read_guarded
from hardist.pipeline.session import Session
from hardist.readers.poses.reading import SkeletonSettings
from hardist.report.encoding import draft_of
from hardist.report.overlay import Overlay, draw_on_figures, draw_on_video
from hardist.report.pages.playback import holds_poses, recording_files
from hardist.report.stick_figures import StickFigures

_LONGEST_NAME = 60
"""Characters, so that a name fits the 255 bytes of a file system in any script."""


class Copy(NamedTuple):
    """A recording, what to draw on it, and where the result goes."""

    file: ClipFile
    overlay: Overlay
    url: str
    tracks: Callable[[], Tracks] | None = None
    """Gives the overlay's tracks on the worker, so that the client need not hold them."""


def write_videos(session: Session, timelines: Sequence[Timeline], settings: Settings) -> list[tuple[str, str]]:
    """Write a video for each recording, with all its timelines. `settings` say how pose files are read.

    Returns
    -------
    list of (path, reason)
        The recordings that could not be drawn. The user has been told of them.
    """
    by_file: dict[ClipFile, list[Timeline]] = {}
    for timeline, file in zip(timelines, recording_files(timelines), strict=True):
        if file:
            by_file.setdefault(file, []).append(timeline)
    urls = video_urls(session.out, [file.clip.path for file in by_file])
    copies = [Copy(file, Overlay(own), url) for (file, own), url in zip(by_file.items(), urls, strict=True)]
    return write_copies(session, copies, settings)


def write_copies(session: Session, copies: Sequence[Copy], settings: Settings) -> list[tuple[str, str]]:
    """Write the copies on the workers. Returns (path, reason) for those that failed, of which the user is told."""
    shared, failures = (settings[SkeletonSettings], session.timeout, session.checkpoints("videos")), []
    with session.progress.stage("videos", len(copies), "recordings") as stage:
        for _, failure in session.pool.completed(_write_copy, copies, *shared):
            if failure:
                failures.append(failure.row)
                session.progress.tell(storage.public(f"There is no video of {failure.clip.path}: {failure.reason}"))
            stage.advance(1)
    return failures


def video_urls(out: str, paths: Iterable[str]) -> list[str]:
    """A URL under OUT/videos for each path: its own name, or with its folder and then a number if that is taken.

    Examples
    --------
    >>> video_urls("/out", ["day1/cam.avi", "day2/CAM.mov", "walk.csv"])
    ['/out/videos/cam.mp4', '/out/videos/day2-CAM.mp4', '/out/videos/walk.mp4']
    """
    taken: set[str] = set()
    urls = []
    for path in paths:
        place = PurePosixPath(storage.public(path).replace("\\", "/"))
        folder, stem = (re.sub(r"[^\w .+-]", "_", part)[:_LONGEST_NAME] for part in (place.parent.name, place.stem))
        names = chain([stem], [f"{folder[:20]}-{stem}"] if folder else [], map(f"{stem}-{{}}".format, count(2)))
        name = next(name for name in names if name.casefold() not in taken)
        taken.add(name.casefold())
        urls.append(storage.join(out, "videos", f"{name}.mp4"))
    return urls


def _write_copy(copy: Copy, skeleton: SkeletonSettings, timeout: float | None, done: Checkpoints) -> Failure | None:
    """An earlier job's copy stands if it is still there, and nothing that it shows has changed."""
    if copy.tracks:
        copy = Copy(copy.file, replace(copy.overlay, tracks=copy.tracks()), copy.url)
    drawn = copy.file.identity, _content(copy.overlay), skeleton.model_dump(mode="json"), copy.url

    def receipt() -> str:
        return digest(drawn, storage.file_info(copy.url))

    def write() -> None:
        with draft_of(copy.url) as draft:
            if holds_poses(copy.file):
                read_guarded(copy.file, timeout, _draw_poses, draft, copy, skeleton)
            else:
                read_guarded(copy.file, timeout, draw_on_video, draft, copy.overlay)
        done.put(receipt(), {})

    return attempt(copy.file, write) if done.get(receipt()) is None else None


def _content(overlay: Overlay) -> list[object]:
    """For `digest`."""
    timelines = [(own.classes, own.person, own.clock.times, own.segments.to_arrays()) for own in overlay.timelines]
    return [timelines, overlay.tracks and vars(overlay.tracks), overlay.bones, dict(overlay.labels)]


def _draw_poses(path: str, target: str, copy: Copy, skeleton: SkeletonSettings) -> None:
    """Tracks in the overlay take the place of the file's own figure. They are in pixels of a 640 by 400 picture."""
    if tracks := copy.overlay.tracks:
        figures = StickFigures.nobody(tracks.edges(skeleton.fps)[:-1])
    else:
        figures = StickFigures.read(path, skeleton, person=copy.file.clip.person)
    draw_on_figures(figures, target, copy.overlay)
