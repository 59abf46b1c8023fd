"""A copy of a recording with what was found drawn on it: the action, a moving timeline, and each person's figure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from hardist.core.segments import Timeline
from hardist.core.tracks import Tracks
from hardist.readers.video import read_own_frames
from hardist.report.colours import INK, colour, rgb
from hardist.report.encoding import Picture, encode
from hardist.report.lettering import paste, tag
from hardist.report.stick_figures import Bones, StickFigures, draw_figure
from hardist.report.timeline_strip import TimelineStrip
from hardist.vision.boxes import body_boxes, iou

_SMALLEST, _LARGEST = 360, 1080
"""The short side of the copy. Below it, text could not be read."""
_FIGURE_SIZE = 640, 400


@dataclass(frozen=True)
class Overlay:
    """What to draw on a recording."""

    timelines: Sequence[Timeline] = ()
    """One for the whole picture, or one for each person."""
    tracks: Tracks | None = None
    """In pixels of the video as it is displayed. A track's frame is the video's picture with that number."""
    bones: Bones = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    """Text beside a person's name, for those who have no timeline."""


def draw_on_video(path: str, target: str, overlay: Overlay) -> None:
    """Write a local copy of a local video, as H.264 MP4 with the same clock and sound, in constant memory."""
    pictures = ((time, frame.rgb(_LARGEST)) for time, frame in read_own_frames(path))
    encode(_drawn_on(pictures, overlay), target, sound_of=path)


def draw_on_figures(figures: StickFigures, target: str, overlay: Overlay) -> None:
    """Write poses as a video of stick figures with the overlay, to a local file."""
    pictures = ((time, figures.picture(frame, *_FIGURE_SIZE)) for frame, time in enumerate(figures.times.tolist()))
    encode(_drawn_on(pictures, overlay), target)


def _drawn_on(pictures: Iterable[Picture], overlay: Overlay) -> Iterator[Picture]:
    strip = None
    for frame, (time, original) in enumerate(pictures):
        scale = max(_SMALLEST / min(original.shape[:2]), 1)
        image = cv2.resize(original, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        line = min(image.shape[:2]) // 15
        tagged: set[str] = set()
        if tracks := overlay.tracks:
            width, height = tracks.picture or (original.shape[1], original.shape[0])
            zoom = np.array([image.shape[1] / width, image.shape[0] / height])
            tagged = _draw_people(image, tracks.between(frame, frame + 1), zoom, overlay, time, line)
        untagged = (timeline for timeline in overlay.timelines if timeline.person not in tagged)
        actions = (patch for timeline in untagged for patch in _action_tags(timeline, time, line))
        for row, patch in enumerate(actions):
            paste(image, patch, line // 3, line // 3 + row * (line + 2))
        if overlay.timelines:
            strip = strip or TimelineStrip(overlay.timelines, image.shape[1], line)
            image = np.vstack([image, strip.picture(time)])
        if not frame and time > 0:
            # Players would count from a late first picture, so it is also shown from 0.
            yield 0, image
        yield time, image


def _draw_people(
    image: np.ndarray, present: Tracks, zoom: np.ndarray, overlay: Overlay, time: float, line: int
) -> set[str]:
    """Draw one frame's people under their tags: a figure or, without joints, a box. Returns their names."""
    tags: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    thickness = max(line // 12, 2)
    for row, (joints, box) in enumerate(zip(present.joints, body_boxes(present) * zoom, strict=True)):
        if not np.isfinite(box).all():
            continue
        number = row if present.person is None else int(present.person[row])
        ink = rgb(colour(number))
        if np.isfinite(joints).any():
            draw_figure(image, joints[:, :2] * zoom, overlay.bones, ink, thickness)
        else:
            cv2.rectangle(image, *box.round().astype(int).tolist(), ink, thickness)
        if present.person is None:
            continue
        name = present.people[number]
        timelines = (timeline for timeline in overlay.timelines if timeline.person == name)
        actions = (text for timeline in timelines for text, _ in _actions(timeline, time))
        patch = tag(" · ".join(filter(None, [name, overlay.labels.get(name, ""), *actions])), line * 3 // 4, ink)
        tags[name] = patch, box
    _paste_above_boxes(image, [tags[name] for name in sorted(tags)])
    return set(tags)


def _paste_above_boxes(image: np.ndarray, tags: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
    """Paste each (patch, box)'s patch above its box, and higher where it would hide an earlier one."""
    taken = np.zeros((0, 2, 2))
    for patch, box in tags:
        size = np.array(patch.shape[1::-1])
        corner = np.array([box[:, 0].mean() - size[0] / 2, box[0, 1] - 1.2 * size[1]])
        corner = corner.clip(0, image.shape[1::-1] - size)
        while corner[1] > 0 and len(hidden := taken[iou(np.array([corner, corner + size]), taken) > 0]):
            corner[1] = hidden[:, 0, 1].min() - size[1] - 1
        paste(image, patch, *corner)
        taken = np.append(taken, [[corner, corner + size]], axis=0)


def _action_tags(timeline: Timeline, time: float, line: int) -> list[np.ndarray]:
    who = "" if timeline.person is None else f"{timeline.person} · "
    tags = [tag(who + text, line, rgb(colour(label))) for text, label in _actions(timeline, time)]
    return tags if tags or who else [tag("no action", line, rgb(INK), (169, 182, 205))]


def _actions(timeline: Timeline, time: float) -> list[tuple[str, int]]:
    """List the words and the label of each action that is going on."""
    frame = int(timeline.clock.positions(time + 1e-4))
    segments = timeline.segments
    if time + 1e-4 < timeline.clock.start:
        return []
    return [
        (timeline.classes[bout.label] + ("" if np.isnan(bout.probability) else f" {bout.probability:.0%}"), bout.label)
        for bout in segments[(segments.start <= frame) & (frame < segments.end)]
    ]
