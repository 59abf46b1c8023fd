"""`poses`: a file of tracks for each video."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hardist.core.clips import Clip
from hardist.core.tracks import Tracks
from hardist.datasets.files import ClipFile, Failure, locate
from hardist.datasets.fingerprints import SOURCE, checksum
from hardist.io import storage
from hardist.io.names import unique_names
from hardist.people.jobs.each import TrackReader
from hardist.people.jobs.stage import track
from hardist.people.tracking.settings import TrackingSettings
from hardist.pipeline.clip_map import attempt
from hardist.pipeline.session import Session
from hardist.pipeline.tables import write_job_metrics, write_table
from hardist.readers.poses.formats.npz import tracks_bytes
from hardist.readers.poses.reading import SkeletonSettings
from hardist.results import Table
from hardist.store.guarded import GuardedFolder, Placed

COLUMNS = ("path", "poses", "people", "frames")


class _Written(NamedTuple):
    people: int
    frames: int
    empty_frames: int
    placed: Placed


def write_poses(session: Session, clips: Sequence[Clip], *, video: bool) -> Table:
    """Track each video once and whole, whatever stretches of it the clips are, and write OUT/poses."""
    videos = list({clip.url: Clip(clip.path, clip.url) for clip in clips}.values())
    located, failures = locate(videos)
    settings = session.job.settings[TrackingSettings].pinned()
    tracking = track(session, list(located.values()), settings)
    failures += [Failure(f.clip, tracking.reasons[f.url]) for f in located.values() if f.url in tracking.reasons]
    names = pose_names([clip.url for clip in videos])
    tasks = [(file, names[position]) for position, file in located.items() if file.url not in tracking.reasons]
    reader = TrackReader(session.job.settings[SkeletonSettings], settings, session.timeout, session.store_url)
    folder = session.results.folder_for("poses")
    written, found = list[ClipFile](), Counter[str]()

    def rows() -> Iterator[list[list[Any]]]:
        for (file, _), outcome in zip(tasks, session.pool.stream(_write, tasks, reader, folder), strict=True):
            if isinstance(outcome, Failure):
                failures.append(outcome)
                continue
            session.results.record(outcome.placed)
            written.append(file)
            found.update(people=outcome.people, frames=outcome.frames, frames_with_nobody=outcome.empty_frames)
            found.update(videos_with_nobody=int(not outcome.people))
            yield [[file.clip.path, storage.public(outcome.placed.url), outcome.people, outcome.frames]]
        session.record_failures(failures)

    table = write_table(session, "poses", COLUMNS, rows())
    if video:
        from hardist.people.jobs.drawing import write_people_videos

        write_people_videos(session, reader, written)
    made = sum(file.url in tracking.made for file in written)
    counts = {"total": len(videos), "extracted": made, "reused": len(written) - made, "failed": len(failures)}
    write_job_metrics(session, "poses", counts, found=dict(found), tracking=settings.model_dump(mode="json"))
    return table


def pose_names(urls: Sequence[str]) -> list[str]:
    """Name each video's file in OUT. The folders below the one that all share are kept, as they may be classes.

    Examples
    --------
    >>> pose_names(["/data/walk/a.mp4", "/data/run/a.mp4", "/data/run/a.avi"])
    ['poses/walk/a.npz', 'poses/run/a.npz', 'poses/run/a-2.npz']
    >>> pose_names(["C:/lab/a.mp4", "D:/a.mp4"])
    ['poses/C/lab/a.npz', 'poses/D/a.npz']
    """
    places = (re.sub(r"^(\w):", r"\1", storage.public(url).rpartition("://")[2]) for url in urls)
    paths = [posixpath.normpath("/" + place.lstrip("/")) for place in places]
    shared = posixpath.commonpath([posixpath.dirname(path) for path in paths])
    stems = [posixpath.splitext(posixpath.relpath(path, shared))[0] for path in paths]
    return [f"poses/{stem}.npz" for stem in unique_names(stems)]


def _write(task: tuple[ClipFile, str], reader: TrackReader, folder: GuardedFolder) -> _Written | Failure:
    file, name = task

    def write() -> _Written:
        tracks = reader(file)
        placed = folder.write(name, _file_content(tracks, checksum(file)))
        empty = tracks.frames - len(set(tracks.frame.tolist()))
        return _Written(len(tracks.people), tracks.frames, empty, placed)

    return attempt(file, write)


def _file_content(tracks: Tracks, source: str) -> bytes:
    """Encode a file of poses. Depth is only a guess, so it stands beside the joints, and the file is read as 2D."""
    checksums = {SOURCE: np.asarray(source)}
    return tracks_bytes(tracks, joints=tracks.joints[..., :2], depth=tracks.joints[..., 2], **checksums)
