"""`--video`: a copy of each recording in OUT/videos, with what was found drawn on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from hardist.core.checkpoints import Checkpoints
from hardist.core.digest import digest
from hardist.core.segments import Timeline
from hardist.core.settings import Settings
from hardist.core.tracks import Tracks
from hardist.datasets.files import ClipFile, Failure
from hardist.io import storage
from hardist.io.names import file_stem, unique_names
from hardist.pipeline.clip_map import attempt, read_guarded
from hardist.pipeline.session import Session
from hardist.readers.poses.reading import SkeletonSettings
from hardist.report.overlay import Overlay, draw_on_figures, draw_on_video
from hardist.report.pages.playback import holds_poses, locate_recordings, recording_clip
from hardist.report.stick_figures import StickFigures, playing_clock
from hardist.store.guarded import GuardedFolder, Placed


class Copy(NamedTuple):
    """A recording, what to draw on it, and where the result goes."""

    file: ClipFile
    overlay: Overlay
    name: str
    """In OUT."""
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
    for timeline, file in zip(timelines, locate_recordings(list(map(recording_clip, timelines))), strict=True):
        if file:
            by_file.setdefault(file, []).append(timeline)
    names = video_names([file.clip.path for file in by_file])
    copies = [
        Copy(file, Overlay(file_timelines), name)
        for (file, file_timelines), name in zip(by_file.items(), names, strict=True)
    ]
    return write_copies(session, copies, settings)


def write_copies(session: Session, copies: Sequence[Copy], settings: Settings) -> list[tuple[str, str]]:
    """Write the copies on the workers. Returns (path, reason) for those that failed, of which the user is told."""
    folder = session.results.folder_for("videos")
    shared = (folder, settings[SkeletonSettings], session.timeout, session.checkpoints("videos"))
    failures = []
    with session.progress.stage("videos", len(copies), "recordings") as stage:
        for _, outcome in session.pool.completed(_write_copy, copies, *shared):
            if isinstance(outcome, Failure):
                failures.append(outcome.row)
                session.progress.tell(storage.public(f"There is no video of {outcome.clip.path}: {outcome.reason}"))
            else:
                session.results.record(outcome)
            stage.advance(1)
    return failures


def video_names(paths: Sequence[str]) -> list[str]:
    """Name each path's copy in OUT: after the file, with its folder or a number added if that name is taken.

    Examples
    --------
    >>> video_names(["day1/cam.avi", "day2/CAM.mov", "walk.csv"])
    ['videos/cam.mp4', 'videos/day2-CAM.mp4', 'videos/walk.mp4']
    """
    places = [PurePosixPath(storage.public(path).replace("\\", "/")) for path in paths]
    stems = [file_stem(place.name) for place in places]
    wanted = [
        stem if stem == unique or not place.parent.name else file_stem(f"{place.parent.name[:20]}-{place.name}")
        for place, stem, unique in zip(places, stems, unique_names(stems), strict=True)
    ]
    return [f"videos/{name}.mp4" for name in unique_names(wanted)]


def _write_copy(
    copy: Copy, folder: GuardedFolder, skeleton: SkeletonSettings, timeout: float | None, done: Checkpoints
) -> Placed | Failure:
    """Draw one copy, unless an earlier job's is still there and nothing that it shows has changed."""
    if copy.tracks:
        copy = Copy(copy.file, replace(copy.overlay, tracks=copy.tracks()), copy.name)
    url = storage.join(folder.url, copy.name)
    drawn = copy.file.identity, _content(copy.overlay), skeleton.model_dump(mode="json"), url

    def checkpoint() -> str:
        return digest(drawn, storage.file_info(url))

    def write() -> Placed:
        with storage.scratch_file() as path:
            if holds_poses(copy.file):
                read_guarded(copy.file, timeout, _draw_poses, path, copy, skeleton)
            else:
                read_guarded(copy.file, timeout, draw_on_video, path, copy.overlay)
            placed = folder.put(copy.name, path)
        if not placed.obstacle:
            done.put(checkpoint(), {})
        return placed

    return attempt(copy.file, write) if done.get(checkpoint()) is None else Placed(copy.name, url)


def _content(overlay: Overlay) -> list[object]:
    """List what an overlay shows, for `digest`."""
    timelines = [
        (timeline.classes, timeline.person, timeline.clock.times, timeline.segments.to_arrays())
        for timeline in overlay.timelines
    ]
    return [timelines, overlay.tracks and vars(overlay.tracks), overlay.bones, dict(overlay.labels)]


def _draw_poses(path: str, target: str, copy: Copy, skeleton: SkeletonSettings) -> None:
    """Draw a pose file. The overlay's tracks, in pixels of a 640 by 400 picture, replace the file's own figure."""
    if tracks := copy.overlay.tracks:
        figures = StickFigures.nobody(playing_clock(tracks).times[:-1])
    else:
        figures = StickFigures.read(path, skeleton, person=copy.file.clip.person)
    draw_on_figures(figures, target, copy.overlay)
