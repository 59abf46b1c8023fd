"""What a page can play, made on the workers: whole recordings, and excerpts of a few seconds.

A page never links to remote storage. A link that works there would carry a credential, and would expire.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import WHOLE, Clip
from hardist.core.clock import Clock
from hardist.core.digest import digest
from hardist.core.segments import Timeline
from hardist.core.settings import Settings
from hardist.core.tracks import Tracks
from hardist.datasets.files import ClipFile, Failure, locate
from hardist.datasets.folders import kind_of
from hardist.datasets.manifest import RATE_NAMES
from hardist.datasets.video_clocks import own_clock, video_start
from hardist.io import storage
from hardist.pipeline.clip_map import attempt, map_clips, read_guarded
from hardist.pipeline.one_pass import share_a_pass
from hardist.pipeline.session import Session
from hardist.readers.poses.reading import SkeletonSettings
from hardist.report.excerpts import Excerpt, Framing, pose_excerpt, read_figures, video_excerpt
from hardist.report.pages.side_files import PREVIEWS, SideFiles, script_of
from hardist.report.pages.stored_poses import StoredPoses
from hardist.report.pose_data import box_data, figure_data
from hardist.report.previews import browsers_play, write_video_preview
from hardist.report.stick_figures import playing_clock
from hardist.report.viewer import Entry, Source

_FORMAT = 2
"""Of figures and excerpts. It is part of their names, so that a page never gets those of an older one."""

ReadTracks = Callable[[ClipFile], Tracks]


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
        """Set up playback for a session. `settings` say how pose files are read."""
        skeleton = settings[SkeletonSettings]
        checkpoints = session.checkpoints("excerpts")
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
            start = 0 if video is file else video_start(own_clock(file.url), video.url)
            if start is not None:
                return [source | {"start": start} if start else source for source in self.file_sources(video)]
        if not self.previews:
            return []
        url = storage.join(self.out, self.preview_link(file))
        if holds_poses(file):
            storage.write_bytes(url, script_of(self._whole_figures(file)))
        else:
            with storage.scratch_file() as draft:
                read_guarded(file, self.timeout, write_video_preview, draft)
                storage.upload(draft, url)
        return [self.preview_source(file)]

    def excerpt(self, file: ClipFile, framing: Framing, copy: str | None = None) -> Excerpt:
        """Cut a clip's excerpt, or fetch the one that an earlier job cut. See `video_excerpt` for `copy`."""

        def cut() -> Excerpt:
            if holds_poses(file):
                return read_guarded(file, self.timeout, pose_excerpt, self.skeleton, file.clip, framing)
            return read_guarded(
                file, self.timeout, video_excerpt, file.clip.stretch, framing, self.can_link(file), copy
            )

        identity = self._pose_digest(file) if holds_poses(file) else file.identity
        return Excerpt(*self.checkpoints.cached_json(digest(_FORMAT, identity, framing, self.can_link(file)), cut))

    def _whole_figures(self, file: ClipFile) -> dict[str, Any]:
        clip = file.clip
        poses = self.stored and self.stored.read(file)
        if not poses:
            return read_guarded(file, self.timeout, read_figures, self.skeleton, clip)
        times = Clock.from_arrays(poses).times
        start, end = clip.stretch.frames(times)
        shown = {name: poses[name][start:end] for name in ("joints", "seen")}
        return figure_data(shown, self.skeleton.layout, times[start : end + 1], follows_first=clip.person is not None)

    def _pose_digest(self, file: ClipFile) -> str:
        return digest(_FORMAT, file.identity, self.skeleton.model_dump(mode="json"))


def excerpts(session: Session, playback: Playback, files: Sequence[ClipFile], framing: Framing) -> list[Excerpt | None]:
    """Cut each clip's excerpt on the workers. It is None for a clip that cannot be read."""
    playback = replace(playback, stored=None)
    by_url: dict[str, list[ClipFile]] = {}
    for file in files:
        by_url.setdefault(file.url, []).append(file)
    unseekable = [stretches for stretches in by_url.values() if share_a_pass(stretches)]
    cut: dict[ClipFile, Excerpt | Failure] = {}
    for stretches, outcomes in zip(
        unseekable, session.pool.map(_excerpts_by_copy, unseekable, playback, framing), strict=True
    ):
        cut.update(zip(stretches, outcomes, strict=True))
    others = [file for file in files if file not in cut]
    cut.update(zip(others, map_clips(session.pool, _excerpt, others, playback, framing), strict=True))
    return [None if isinstance(outcome := cut[file], Failure) else outcome for file in files]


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


def recording_clip(timeline: Timeline) -> Clip:
    """Name the recording of a timeline, and its person."""
    return Clip(timeline.path, timeline.url, person=timeline.person, fps=timeline.clock.fps)


def locate_recordings(clips: Sequence[Clip]) -> list[ClipFile | None]:
    """Find each clip's file, if it has one. The people of a video share a `ClipFile`; in a pose file each has one."""
    distinct = list({clip.url: Clip(clip.path, clip.url) for clip in clips if clip.url}.values())
    by_url = {distinct[position].url: file for position, file in locate(distinct)[0].items()}

    def file_of(clip: Clip) -> ClipFile | None:
        file = by_url.get(clip.url)
        return replace(file, clip=clip) if file and holds_poses(file) else file

    return list(map(file_of, clips))


def holds_poses(file: ClipFile) -> bool:
    return kind_of(file.url, file.folder) == "skeleton"


def with_frame_rate(columns: Sequence[tuple[str, str]], fps: float) -> list[tuple[str, str]]:
    """Add the column by which a manifest's seconds mean the same frames of a pose file in any later job."""
    is_stated = any(name in RATE_NAMES for name, _ in columns)
    return list(columns) if is_stated else [*columns, ("fps", f"{fps:.10g}")]


def _excerpt(file: ClipFile, playback: Playback, framing: Framing) -> Excerpt:
    return playback.excerpt(file, framing)


def _excerpts_by_copy(stretches: Sequence[ClipFile], playback: Playback, framing: Framing) -> list[Excerpt | Failure]:
    """Cut excerpts of a video that cannot seek. They come from one small copy, so that it is not decoded for each."""
    with tempfile.TemporaryDirectory(prefix="hardist-") as folder:
        copy = os.path.join(folder, "copy.mp4")
        return [attempt(file, playback.excerpt, file, framing, copy) for file in stretches]


def _whole_sources(file: ClipFile, playback: Playback) -> list[Source]:
    return playback.whole_sources(file)


def _boxes_by_person(file: ClipFile, read: ReadTracks) -> dict[str, Any]:
    tracks = read(replace(file, clip=replace(file.clip, stretch=WHOLE, person=None)))
    times = playing_clock(tracks).times
    return {name: box_data(person, times) for name, person in tracks.each_person()}
