"""What a page can play, made on the workers: whole recordings, and excerpts of a few seconds.

A page never links to remote storage. A link that works there would carry a credential, and would expire.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote

import numpy as np

from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import Clip, Stretch
from hardist.core.clock import Clock
from hardist.core.digest import digest
from hardist.core.segments import Timeline
from hardist.core.settings import Settings
from hardist.core.tracks import Tracks
from hardist.datasets.files import ClipFile, Failure, locate
from hardist.datasets.folders import kind_of
from hardist.io import storage
from hardist.pipeline.clip_map import attempt, map_clips, read_guarded
from hardist.pipeline.session import Session
from hardist.readers.decoding import open_decoder
from hardist.readers.poses.reading import SkeletonSettings, frames_of, read_tracks, skeleton_features
from hardist.readers.video import cached_frame_times
from hardist.report.encoding import draft_of
from hardist.report.loops import video_loop
from hardist.report.pages.side_files import PREVIEWS, SideFiles, script_of
from hardist.report.pages.stored_poses import StoredPoses
from hardist.report.pose_data import box_data, figure_data
from hardist.report.previews import browsers_play, write_video_preview
from hardist.report.stick_figures import playing_clock
from hardist.report.viewer import Entry, Source

_FORMAT = 2
"""Of figures and excerpts. It is part of their names, so that a page never gets those of an older one."""

ReadTracks = Callable[[ClipFile], Tracks]


class Excerpt(NamedTuple):
    """A clip with a little on either side. Times are in seconds of its recording."""

    source: Source | None
    """None if it was not made, because the page can play the file itself."""
    start: float
    end: float
    """Where the clip lies."""
    recording_start: float
    recording_end: float
    fps: float
    playable: bool = False
    """Whether browsers play the file."""
    timed: bool = True
    """False for poses without a frame rate. Their seconds are only for playing them."""


class Framing(NamedTuple):
    """How much of a clip its excerpt shows."""

    context: float
    """Seconds on either side."""
    most_seconds: float
    """Of a longer clip, only the start is shown."""
    even_if_playable: bool = True
    """Whether the page holds an excerpt of a video that it can link to, so that it plays when it is sent alone."""

    def around(self, start: float, end: float) -> tuple[float, float]:
        """Give the seconds between which the excerpt of a clip lies, if the recording reaches that far."""
        return max(start - self.context, 0), min(end, start + self.most_seconds) + self.context


@dataclass(frozen=True)
class Playback:
    """Makes what one job's page plays. Files are read in the sandbox, and storage is used outside it."""

    out: str
    skeleton: SkeletonSettings
    timeout: float | None
    previews: bool
    checkpoints: Checkpoints
    stored: StoredPoses | None = None

    @classmethod
    def of(cls, session: Session, settings: Settings, stored: StoredPoses | None = None) -> Self:
        """`settings` say how pose files are read."""
        skeleton, checkpoints = settings[SkeletonSettings], session.checkpoints("excerpts")
        return cls(session.out, skeleton, session.timeout, session.settings.previews, checkpoints, stored)

    def preview_link(self, file: ClipFile) -> str:
        """Name the preview of a video, or of a pose file's stretch and person."""
        if holds_poses(file):
            return f"{PREVIEWS}/{self._pose_digest(file)}.js"
        return f"{PREVIEWS}/{digest(file.identity)}.mp4"

    def preview_source(self, file: ClipFile) -> Source:
        link = self.preview_link(file)
        return {"figures": {"script": link}} if holds_poses(file) else {"video": link}

    def file_sources(self, file: ClipFile) -> list[Source]:
        """Link to a video: in one way that holds if it is moved with OUT, and in one that holds if only OUT is."""
        path = Path(file.url)
        if path.drive != Path(self.out).drive:
            return [{"video": path.as_uri()}]
        relative = quote(os.fsencode(Path(os.path.relpath(path, self.out)).as_posix()))
        return [{"video": f"./{relative}"}, {"video": path.as_uri()}]

    def can_link(self, file: ClipFile) -> bool:
        return storage.is_local(file.url) and storage.is_local(self.out) and not holds_poses(file)

    def whole_sources(self, file: ClipFile) -> list[Source]:
        """Give the ways to play a recording, making its preview if it needs one."""
        # The video of a pose file shows more than its figures do, but not which person is meant.
        video = file.video if file.video and file.clip.person is None else file
        if self.can_link(video) and attempt(video, read_guarded, video, self.timeout, browsers_play) is True:
            return self.file_sources(video)
        if not self.previews:
            return []
        url = storage.join(self.out, self.preview_link(file))
        if holds_poses(file):
            storage.write_bytes(url, script_of(self._whole_figures(file)))
        else:
            with draft_of(url) as draft:
                read_guarded(file, self.timeout, write_video_preview, draft)
        return [self.preview_source(file)]

    def excerpt(self, file: ClipFile, framing: Framing) -> Excerpt:
        """Cut a clip's excerpt, or fetch the one that an earlier job cut."""

        def cut() -> Excerpt:
            if holds_poses(file):
                return read_guarded(file, self.timeout, _pose_excerpt, self.skeleton, file.clip, framing)
            return read_guarded(file, self.timeout, _video_excerpt, file.clip.stretch, framing, self.can_link(file))

        identity = self._pose_digest(file) if holds_poses(file) else file.identity
        return Excerpt(*self.checkpoints.cached_json(digest(_FORMAT, identity, framing, self.can_link(file)), cut))

    def _whole_figures(self, file: ClipFile) -> dict[str, Any]:
        clip, poses = file.clip, self.stored and self.stored.read(file)
        if not poses:
            return read_guarded(file, self.timeout, _read_figures, self.skeleton, clip)
        times = Clock.from_arrays(poses).times
        start, end = clip.stretch.frames(times)
        poses = {name: poses[name][start:end] for name in ("joints", "seen")}
        return figure_data(poses, self.skeleton.layout, times[start : end + 1], follows_first=clip.person is not None)

    def _pose_digest(self, file: ClipFile) -> str:
        return digest(_FORMAT, file.identity, self.skeleton.model_dump(mode="json"))


def excerpts(session: Session, playback: Playback, files: Sequence[ClipFile], framing: Framing) -> list[Excerpt | None]:
    """Cut each clip's excerpt on the workers. It is None for a clip that cannot be read."""
    outcomes = map_clips(session.pool, _excerpt, files, replace(playback, stored=None), framing)
    return [None if isinstance(outcome, Failure) else outcome for outcome in outcomes]


def whole_sources(
    session: Session, playback: Playback, files: Iterable[ClipFile], side_files: SideFiles
) -> dict[ClipFile, list[Source] | Failure]:
    """Give the ways to play each recording. Only those that have no preview yet go to the workers."""
    links = {file: playback.preview_link(file) for file in files}
    outcomes: dict[ClipFile, list[Source] | Failure] = {
        file: [playback.preview_source(file)] for file, link in links.items() if link in side_files
    }
    new = [file for file in links if file not in outcomes]
    shared = session.pool.share(playback) if new else None
    outcomes.update(zip(new, map_clips(session.pool, _whole_sources, new, shared), strict=True))
    side_files.used.update(link for file, link in links.items() if outcomes[file] == [playback.preview_source(file)])
    return outcomes


def add_boxes(
    session: Session,
    entries: Sequence[Entry],
    files: Sequence[ClipFile | None],
    read: ReadTracks,
    side_files: SideFiles,
) -> None:
    """Give each entry of a person in a video their `boxes`. The tracks of each video are read once."""
    videos = {file.url: file for file in files if file and not holds_poses(file)}
    people: dict[str, list[Entry]] = {url: [] for url in videos}
    for entry, file in zip(entries, files, strict=True):
        if file and file.url in videos:
            people[file.url].append(entry)
    outcomes = map_clips(session.pool, _boxes_by_person, list(videos.values()), read)
    for in_video, boxes in zip(people.values(), outcomes, strict=True):
        for entry in in_video:
            if not isinstance(boxes, Failure) and entry["person"] in boxes:
                entry["boxes"] = side_files.place(boxes[entry["person"]])


def recording_files(timelines: Sequence[Timeline]) -> list[ClipFile | None]:
    """Find each timeline's file."""
    return locate_recordings([recording_clip(timeline) for timeline in timelines])


def recording_clip(timeline: Timeline) -> Clip:
    """Name the recording of a timeline, and its person."""
    return Clip(timeline.path, timeline.url, person=timeline.person, fps=timeline.clock.fps)


def locate_recordings(clips: Sequence[Clip]) -> list[ClipFile | None]:
    """Find each clip's file, if it has one. The people of a video share a `ClipFile`; in a pose file each has one."""
    distinct = list({clip.url: Clip(clip.path, clip.url) for clip in clips if clip.url}.values())
    by_url = {distinct[position].url: file for position, file in locate(distinct)[0].items()}
    files = [by_url.get(clip.url) for clip in clips]
    return [replace(f, clip=clip) if f and holds_poses(f) else f for f, clip in zip(files, clips, strict=True)]


def holds_poses(file: ClipFile) -> bool:
    return kind_of(file.url, file.folder) == "skeleton"


def with_frame_rate(columns: Sequence[tuple[str, str]], fps: float) -> list[tuple[str, str]]:
    """Add the column by which a manifest's seconds mean the same frames of a pose file in any later job."""
    is_stated = any(name in ("fps", "frame_rate", "framerate") for name, _ in columns)
    return list(columns) if is_stated else [*columns, ("fps", f"{fps:.10g}")]


def _excerpt(file: ClipFile, playback: Playback, framing: Framing) -> Excerpt:
    return playback.excerpt(file, framing)


def _whole_sources(file: ClipFile, playback: Playback) -> list[Source]:
    return playback.whole_sources(file)


def _boxes_by_person(file: ClipFile, read: ReadTracks) -> dict[str, Any]:
    tracks = read(file)
    times = playing_clock(tracks).times
    return {name: box_data(person, times) for name, person in tracks.each_person()}


def _video_excerpt(path: str, stretch: Stretch, framing: Framing, can_link: bool) -> Excerpt:
    with open_decoder(path) as decoder:
        length, fps = decoder.promised, 1 / decoder.interval
    if stretch.unit == "seconds" and stretch.end is not None:
        # The header's length serves here, since an exact one costs a pass over a recording that may last hours.
        start, end, length = stretch.start, stretch.end, max(length, stretch.end)
    else:
        times = cached_frame_times(path)
        start, end = times[list(stretch.frames(times))].tolist()
        length = float(times[-1])
    playable = can_link and browsers_play(path)
    source: Source | None = None
    if framing.even_if_playable or not playable:
        if playable:  # The file itself shows the context.
            framing = framing._replace(context=0)
        first, last = framing.around(start, end)
        last = min(last, length)
        video = video_loop(path, Stretch(first, last, "seconds"), last - first)
        source = {"video": video, "start": first, "excerpt": first > 0 or last < length}
    return Excerpt(source, start, end, 0, length, fps, playable)


def _pose_excerpt(path: str, settings: SkeletonSettings, clip: Clip, framing: Framing) -> Excerpt:
    tracks = read_tracks(path, settings)
    clock, clip_frames = playing_clock(tracks), frames_of(tracks, clip.stretch)
    start, end = clock.seconds(clip_frames).tolist()
    first, last = clock.nearest_frames(framing.around(start, end)).tolist()
    # A file may hold several recordings end to end, and a figure cannot cross from one into the next.
    first = max([first, *(join for join in tracks.joins if join <= clip_frames[0])])
    last = min([last, *(join for join in tracks.joins if join > clip_frames[0])])
    figures = _figures(tracks, settings, Stretch(first, last), clip.person)
    source: Source = {"figures": {"content": figures}, "excerpt": last - first < tracks.frames}
    return Excerpt(source, start, end, clock.start, clock.end, clock.fps, timed=tracks.clock is not None)


def _read_figures(path: str, settings: SkeletonSettings, clip: Clip) -> dict[str, Any]:
    return _figures(read_tracks(path, settings), settings, clip.stretch, clip.person)


def _figures(tracks: Tracks, settings: SkeletonSettings, stretch: Stretch, person: str | None) -> dict[str, Any]:
    start, end = frames_of(tracks, stretch)
    times = playing_clock(tracks).seconds(np.arange(start, end + 1))
    poses = skeleton_features(tracks, settings, stretch, person)
    return figure_data(poses, settings.layout, times, follows_first=person is not None)
