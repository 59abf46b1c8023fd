"""`--video` with people: each file's tracks, ready to be drawn on it or, for a pose file, on paper."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hardist.core.segments import Timeline
from hardist.core.settings import Settings
from hardist.core.tracks import Tracks
from hardist.datasets.files import ClipFile
from hardist.people.jobs.each import TrackReader
from hardist.pipeline.session import Session
from hardist.readers.poses.geometry import with_midpoints
from hardist.readers.poses.layouts import Layout
from hardist.readers.poses.matching import in_layout
from hardist.report.overlay import Overlay
from hardist.report.pages.videos import Copy, video_names, write_copies

_PAPER = np.array([640, 400])
_VISIBLE = 0.2


def write_people_videos(
    session: Session,
    reader: TrackReader,
    files: Iterable[ClipFile],
    *,
    timelines: Sequence[Timeline] = (),
    labels: Mapping[str, Mapping[str, str]] | None = None,
) -> list[tuple[str, str]]:
    """Copy each file to OUT/videos with everyone drawn. Returns (path, reason) for those that failed.

    Beside each person stands the current action of their timeline, or else `labels[clip.url][person]`.
    """
    by_url: dict[str, list[Timeline]] = {}
    for timeline in timelines:
        by_url.setdefault(timeline.url, []).append(timeline)
    # The page knows only the files that have a timeline, so the others must not take their names.
    files = sorted(files, key=lambda file: by_url.keys().isdisjoint([file.clip.url, file.url]))
    layout = reader.tracking.layout if reader.tracking else reader.skeleton.layout
    assert layout is not None
    copies = []
    for file, name in zip(files, video_names([file.clip.path for file in files]), strict=True):
        of_file = by_url.get(file.clip.url) or by_url.get(file.url, [])
        overlay = Overlay(of_file, bones=layout.bones, labels=(labels or {}).get(file.clip.url, {}))
        copies.append(Copy(file, overlay, name, partial(_drawable, reader, file, layout)))
    return write_copies(session, copies, Settings().updated({"skeleton.fps": reader.skeleton.fps}))


def _drawable(reader: TrackReader, file: ClipFile, layout: Layout) -> Tracks:
    tracks = reader(file)
    joints = tracks.joints
    if reader.tracking and tracks.confidence is not None:
        joints = np.where(tracks.confidence[..., None] < _VISIBLE, np.float32(np.nan), joints)
    joints = with_midpoints(in_layout(joints, tracks.joint_names, layout), layout)
    tracks = replace(tracks, joints=joints, confidence=None, joint_names=())
    return tracks if reader.tracking else _on_paper(tracks, tracks.up or reader.skeleton.up or "y")


def _on_paper(tracks: Tracks, up: str) -> Tracks:
    """Turn poses in any units into pixels of one fixed view from the front, which holds everyone."""
    across = tracks.joints[..., 1 if up[-1] == "x" else 0]
    down = tracks.joints[..., "xyz".index(up[-1])] * (1 if up[0] == "-" else -1)
    points = np.stack([across, down], axis=-1)
    low, high = np.nanquantile(points.reshape(-1, 2), [0.002, 0.998], axis=0) if len(points) else np.zeros((2, 2))
    scale = 0.75 / max(((high - low) / _PAPER).max(), 1e-9)
    pixels = _PAPER / 2 + scale * (points - (low + high) / 2)
    return replace(tracks, joints=pixels.astype(np.float32), picture=tuple(_PAPER.tolist()), boxes=None)
