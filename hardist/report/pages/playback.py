"""What a report can play, made on the workers: loops of a few seconds, and a way to play each whole recording.

A page never links to remote storage. A link that works there would carry a credential, and would expire.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from hardist.core.clips import Clip, Stretch
from hardist.core.digest import digest
from hardist.core.segments import Timeline
from hardist.core.settings import Settings
from hardist.datasets.files import ClipFile, Failure, locate
from hardist.datasets.folders import kind_of
from hardist.io import storage
from hardist.pipeline.clip_map import attempt, map_clips, read_guarded
from hardist.pipeline.session import Session
from hardist.readers.poses.reading import SkeletonSettings
from hardist.report.encoding import draft_of
from hardist.report.ethograms import Player
from hardist.report.loops import figure_loop, video_loop
from hardist.report.previews import browsers_play, figure_script, write_video_preview
from hardist.report.stick_figures import StickFigures

PREVIEWS = "previews"
_MARGIN = 0.3
"""Seconds of context on either side of a bout's loop."""

Span = tuple[float, float]


class Playback(NamedTuple):
    player: Player
    loops: Sequence[str | None]
    """Data URIs, or None for what could not be read."""


class _Request(NamedTuple):
    """A file to play, and the seconds to make loops of."""

    file: ClipFile
    spans: Sequence[Span]


def clip_loops(session: Session, files: Sequence[ClipFile], settings: Settings) -> list[str | None]:
    """A data URI for each clip's stretch, or None if it cannot be read. `settings` say how to read pose files."""
    loops = map_clips(session.pool, _clip_loop, files, _Maker.of(session, settings))
    return [None if isinstance(loop, Failure) else loop for loop in loops]


def recordings_playback(
    session: Session, timelines: Sequence[Timeline], spans: Sequence[Sequence[Span]], settings: Settings
) -> list[Playback]:
    """For each timeline, a player, and a loop for each of its `spans`. A file that several share is read once."""
    files = recording_files(timelines)
    wanted: dict[ClipFile, dict[Span, None]] = {}
    for file, own in zip(files, spans, strict=True):
        if file:
            wanted.setdefault(file, {}).update(dict.fromkeys(own))
    work = [_Request(file, list(own)) for file, own in wanted.items()]
    made = dict(zip(wanted, session.pool.map(_playback, work, _Maker.of(session, settings)), strict=True))

    def playback(timeline: Timeline, file: ClipFile | None, own: Sequence[Span]) -> Playback:
        if file is None:
            reason = "The file has gone." if timeline.url else "These clips were joined in memory: there is no file."
            return Playback(Player(reason=reason), [None] * len(own))
        loops = dict(zip(wanted[file], made[file].loops, strict=True))
        return Playback(made[file].player, [loops[span] for span in own])

    return list(map(playback, timelines, files, spans))


def recording_files(timelines: Sequence[Timeline]) -> list[ClipFile | None]:
    """Each timeline's file, if it is there. The people of a video share one; in a pose file each is a clip."""
    clips = list({timeline.url: Clip(timeline.path, timeline.url) for timeline in timelines if timeline.url}.values())
    by_url = {clips[position].url: file for position, file in locate(clips)[0].items()}

    def own(timeline: Timeline) -> ClipFile | None:
        file = by_url.get(timeline.url)
        return replace(file, clip=replace(file.clip, person=timeline.person)) if file and holds_poses(file) else file

    return list(map(own, timelines))


def holds_poses(file: ClipFile) -> bool:
    return kind_of(file.url, file.folder) == "skeleton"


@dataclass(frozen=True)
class _Maker:
    """What workers need to know. Files are read in the sandbox, and storage is used outside it."""

    out: str
    skeleton: SkeletonSettings
    timeout: float | None
    previews: bool

    @classmethod
    def of(cls, session: Session, settings: Settings) -> "_Maker":
        return cls(session.out, settings[SkeletonSettings], session.timeout, session.settings.previews)

    def video(self, recording: _Request) -> Playback:
        file = recording.file
        beside = storage.is_local(file.url) and storage.is_local(self.out)
        if beside and read_guarded(file, self.timeout, browsers_play):
            player = Player(video=_links(file.url, self.out))
        elif self.previews:
            name = f"{PREVIEWS}/{digest(file.identity)}.mp4"
            if not storage.file_info(url := storage.join(self.out, name)):
                with draft_of(url) as draft:
                    read_guarded(file, self.timeout, write_video_preview, draft)
            # Loops are cut from the preview, in which one can seek. An AVI would be decoded from its start for each.
            player, file = Player(video=[name]), locate([Clip(name, url)])[0][0]
        else:
            player = Player(reason="The page cannot play this file, and run.previews is false.")
        stretches = (Stretch(max(start - _MARGIN, 0), end + _MARGIN, "seconds") for start, end in recording.spans)
        loops = [attempt(file, read_guarded, file, self.timeout, video_loop, stretch) for stretch in stretches]
        return Playback(player, [None if isinstance(loop, Failure) else loop for loop in loops])

    def poses(self, recording: _Request) -> Playback:
        name = f"{PREVIEWS}/{digest(recording.file.identity, self.skeleton.model_dump(mode='json'))}.js"
        missing = self.previews and not storage.file_info(storage.join(self.out, name))
        script, loops = None, list[str]()
        if missing or recording.spans:
            key = name if missing else None
            script, loops = read_guarded(recording.file, self.timeout, _figures, self.skeleton, recording, key)
        if script:
            storage.write_bytes(storage.join(self.out, name), script)
        return Playback(Player(figures=name) if self.previews else Player(reason="run.previews is false."), loops)


def _clip_loop(file: ClipFile, maker: _Maker) -> str:
    if holds_poses(file):
        return read_guarded(file, maker.timeout, _pose_loop, maker.skeleton, file.clip)
    return read_guarded(file, maker.timeout, video_loop, file.clip.stretch)


def _playback(recording: _Request, maker: _Maker) -> Playback:
    made = attempt(recording.file, maker.poses if holds_poses(recording.file) else maker.video, recording)
    if isinstance(made, Failure):
        return Playback(
            Player(reason=f"It could not be read for the report: {made.reason}"), [None] * len(recording.spans)
        )
    return made


def _pose_loop(path: str, settings: SkeletonSettings, clip: Clip) -> str:
    return figure_loop(StickFigures.read(path, settings, clip.stretch, clip.person))


def _figures(
    path: str, settings: SkeletonSettings, recording: _Request, key: str | None
) -> tuple[bytes | None, list[str]]:
    """The script for the player if a `key` is given, and the loops."""
    figures = StickFigures.read(path, settings, person=recording.file.clip.person)
    loops = [figure_loop(figures, start - _MARGIN, end + _MARGIN) for start, end in recording.spans]
    return figure_script(figures, key) if key else None, loops


def _links(path: str, out: str) -> list[str]:
    """One that holds if OUT and the recording are moved together, and one that holds if only OUT is moved."""
    absolute = Path(path).as_uri()
    if Path(path).drive != Path(out).drive:
        return [absolute]
    return ["./" + quote(os.fsencode(Path(os.path.relpath(path, out)).as_posix())), absolute]
