"""Excerpts: a clip and a little on either side, small enough to lie inside the page."""

import os
from typing import Any, NamedTuple

import numpy as np

from hardist.core.clips import Clip, Stretch
from hardist.core.tracks import Tracks
from hardist.readers.decoding import open_decoder
from hardist.readers.poses.reading import SkeletonSettings, frames_of, read_tracks, skeleton_features
from hardist.readers.video import cached_frame_times
from hardist.report.pose_data import figure_data
from hardist.report.previews import browsers_play, video_loop, write_video_preview
from hardist.report.stick_figures import playing_clock
from hardist.report.viewer import Source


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


def video_excerpt(path: str, stretch: Stretch, framing: Framing, can_link: bool, copy: str | None = None) -> Excerpt:
    """Cut an excerpt of a local video. `can_link` says whether the page could reach the file itself.

    With `copy`, the pictures come from a small copy of the video at that path, which is written if it is not there.
    """
    with open_decoder(path) as decoder:
        length = decoder.promised
        fps = 1 / decoder.interval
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
        if copy and not os.path.exists(copy):
            write_video_preview(path, copy)
        video = video_loop(copy or path, Stretch(first, last, "seconds"), last - first)
        source = {"video": video, "start": first, "excerpt": first > 0 or last < length}
    return Excerpt(source, start, end, 0, length, fps, playable)


def pose_excerpt(path: str, settings: SkeletonSettings, clip: Clip, framing: Framing) -> Excerpt:
    """Cut an excerpt of a local pose file."""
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


def read_figures(path: str, settings: SkeletonSettings, clip: Clip) -> dict[str, Any]:
    """Give the `figure_data` of a clip in a local pose file."""
    return _figures(read_tracks(path, settings), settings, clip.stretch, clip.person)


def _figures(tracks: Tracks, settings: SkeletonSettings, stretch: Stretch, person: str | None) -> dict[str, Any]:
    start, end = frames_of(tracks, stretch)
    times = playing_clock(tracks).seconds(np.arange(start, end + 1))
    poses = skeleton_features(tracks, settings, stretch, person)
    return figure_data(poses, settings.layout, times, follows_first=person is not None)
