"""The strip under an annotated video: the seconds around now, which scroll, above the whole recording."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hardist.core.segments import Timeline
from hardist.report.colours import colour, rgb
from hardist.report.lettering import paste, tag

_SECONDS = 12
"""How much time the scrolling lanes span."""
_MOST_ROWS = 8
_GROUND, _EMPTY, _WHITE = (20, 33, 58), (40, 55, 84), (255, 255, 255)


@dataclass(frozen=True)
class _Lane:
    """Bouts that do not overlap, in order of time, with their ends in seconds."""

    person: str | None
    starts: np.ndarray
    ends: np.ndarray
    labels: np.ndarray
    seen: np.ndarray
    """Rising seconds at which the person comes and goes, by turns."""

    def is_seen_at(self, moments: np.ndarray) -> np.ndarray:
        return np.asarray(np.searchsorted(self.seen, moments, "right") % 2 == 1)

    def labels_at(self, moments: np.ndarray) -> np.ndarray:
        """Look up the label at each moment, or -1."""
        bout = np.searchsorted(self.ends, moments, "right")
        inside = np.append(self.starts, np.inf)[bout] <= moments
        return np.where(inside, np.append(self.labels, -1)[bout], -1)


class TimelineStrip:
    """Draws the strip for timelines of one recording. `line` is the height of a line of text, in pixels.

    A person has a row from when they first appear until they are last seen, and then it passes to another.
    """

    def __init__(self, timelines: Sequence[Timeline], width: int, line: int) -> None:
        self._lanes = [lane for timeline in timelines for lane in _lanes(timeline)]
        self._arrivals, self._departures = np.transpose([_stay(lane) for lane in self._lanes])
        most_present = max(len(self._present(time)) for time in self._arrivals)
        self._rows: list[int | None] = [None] * min(max(most_present, 1), _MOST_ROWS)
        """The lane that each row shows."""
        self._classes = timelines[0].classes
        self._end = max(timeline.clock.end for timeline in timelines)
        self._width = width
        self._line = line * 4 // 5
        self._gap = max(line // 8, 2)
        self._colours = np.array([*(rgb(colour(label)) for label in range(len(self._classes))), _EMPTY], np.uint8)
        self._offsets = ((np.arange(width) + 0.5) / width - 0.5) * _SECONDS
        everything = (np.arange(width) + 0.5) / width * self._end
        self._whole = self._colours[np.max([lane.labels_at(everything) for lane in self._lanes], axis=0)]

    def picture(self, time: float) -> np.ndarray:
        """Draw the strip at a moment, as (height, width, 3) uint8 RGB."""
        width = self._width
        gap = self._gap
        pitch = self._line + self._gap
        bottom = gap + len(self._rows) * pitch
        image = np.empty((bottom + pitch, width, 3), np.uint8)
        cv2.rectangle(image, (0, 0), image.shape[1::-1], _GROUND, cv2.FILLED)
        waiting = self._assign_rows(time)
        for row, lane in enumerate(self._rows):
            if lane is not None:
                self._draw_lane(image[gap + row * pitch : (row + 1) * pitch], self._lanes[lane], time)
        if waiting:
            paste(image, tag(f"and {waiting} more", self._line, _GROUND), width, bottom - pitch)
        cv2.line(image, (width // 2, 0), (width // 2, bottom - gap), _WHITE, 2)

        minutes, seconds = divmod(int(time), 60)
        paste(image, tag(f"{minutes // 60}:{minutes % 60:02}:{seconds:02}", self._line, _GROUND), 0, bottom)
        whole = image[bottom + 2 * gap : -3 * gap, 4 * self._line : -2 * gap]
        whole[:] = self._whole[np.linspace(0, width - 1, whole.shape[1]).astype(int)]
        now = 4 * self._line + round(whole.shape[1] * time / self._end)
        cv2.line(image, (now, bottom + gap), (now, len(image) - 2 * gap), _WHITE, 2)
        return image

    def _present(self, time: float) -> list[int]:
        return np.flatnonzero((self._arrivals <= time) & (time < self._departures)).tolist()

    def _assign_rows(self, time: float) -> int:
        """Give the rows of those who have left to those who have come. Returns how many lanes find no row."""
        present = self._present(time)
        waiting = [lane for lane in present if lane not in self._rows]
        for row, lane in enumerate(self._rows):
            if lane not in present:
                self._rows[row] = waiting.pop(0) if waiting else None
        return len(waiting)

    def _draw_lane(self, image: np.ndarray, lane: _Lane, time: float) -> None:
        moments = time + self._offsets
        image[:] = self._colours[lane.labels_at(moments)]
        image[:, ~lane.is_seen_at(moments)] = _GROUND
        for bout in np.flatnonzero((lane.ends > moments[0]) & (lane.starts < moments[-1])):
            left, right = np.searchsorted(moments, [lane.starts[bout], lane.ends[bout]])
            action = self._classes[lane.labels[bout]]
            ground = rgb(colour(lane.labels[bout]))
            names = (tag(action, height, ground) for height in (self._line, self._line * 3 // 4))
            if (name := next((name for name in names if name.shape[1] <= right - left), None)) is not None:
                paste(image, name, left, (self._line - len(name)) / 2)
            if left:
                image[:, left] = _GROUND
        if lane.person is not None:
            paste(image, tag(lane.person, self._line, _GROUND), 0, 0)


def _stay(lane: _Lane) -> tuple[float, float]:
    """Say from when until when a lane needs a row. That of a whole recording always does."""
    if lane.person is None:
        return -np.inf, np.inf
    return (lane.seen[0] - 1e-4, lane.seen[-1] - 1e-4) if len(lane.seen) else (0, 0)


def _lanes(timeline: Timeline) -> list[_Lane]:
    """Sort the bouts into as few lanes as hold them without overlap, and at least one."""
    lanes: list[list[int]] = [[]]
    starts, ends = timeline.starts, timeline.ends
    for bout in np.argsort(starts, kind="stable").tolist():
        free = next((lane for lane in lanes if not lane or ends[lane[-1]] <= starts[bout]), None)
        if free is None:
            free = []
            lanes.append(free)
        free.append(bout)
    seen = np.array([0, timeline.clock.end])
    if timeline.seen is not None:
        is_seen = timeline.seen.covered(timeline.clock.frames)
        seen = timeline.clock.seconds(np.flatnonzero(np.diff(is_seen, prepend=False, append=False)))
    return [_Lane(timeline.person, starts[rows], ends[rows], timeline.segments.label[rows], seen) for rows in lanes]
