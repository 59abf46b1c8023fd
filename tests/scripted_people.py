"""Scenes of coloured blocks, and stand-ins for BlazePose that read them with the real networks' weaknesses.

The detector sees only blocks that show a face and are large in its view. The landmark network takes whichever block
fills most of its region, so it slips from one person to another as the real one does.
"""

from typing import NamedTuple

import av
import cv2
import numpy as np

from hardist.people.tracking.assembly import assemble
from hardist.people.tracking.following import Follower
from hardist.people.tracking.poses import Detection, Pose, radius, upright
from hardist.people.tracking.settings import TrackingSettings

RED, BLUE, GREEN = COLOURS = (220, 30, 30), (30, 30, 220), (30, 160, 30)
FACE = (255, 220, 180)
FPS = 25

BODY = np.zeros((33, 2))
"""From the hips, in heights."""
BODY[:11, 1] = -0.44
for left, across, down in [(11, 0.1, -0.3), (13, 0.12, -0.15), (23, 0.06, 0), (25, 0.06, 0.24), (27, 0.06, 0.46)]:
    BODY[left : left + 2] = [[across, down], [-across, down]]
BODY[15:23], BODY[29:] = np.tile([[0.12, 0], [-0.12, 0]], (4, 1)), np.tile(BODY[27:29], (2, 1))


class Block(NamedTuple):
    colour: tuple
    x: float
    y: float = 90
    height: int = 80
    face: bool = True


def picture(blocks, size=(320, 180), background=120):
    """Later blocks stand in front."""
    image = np.full((size[1], size[0], 3), background, np.uint8)
    for colour, x, y, height, face in blocks:
        x, y, half = round(x), round(y), height // 12
        cv2.rectangle(image, (x - half, y - height // 2), (x + half, y + height // 2), colour, -1)
        if face:
            cv2.circle(image, (x, y - round(0.44 * height)), 1, FACE, -1)
    return image


def visible(image, colour):
    """(x, y, height, area) of what shows of a block, or None."""
    mask = cv2.inRange(image, np.subtract(colour, 25), np.add(colour, 25))
    left, top, width, height = cv2.boundingRect(mask)
    return (left + (width - 1) / 2, top + (height - 1) / 2, height, cv2.countNonZero(mask)) if width > 2 else None


class ScriptedNetworks:
    def __init__(self):
        self.detections = 0

    def detect(self, image, square):
        self.detections += 1
        found = []
        for x, y, height, _ in filter(None, (visible(image, colour) for colour in COLOURS)):
            head = np.array([x, y - 0.44 * height])
            shown = image[round(head[1]), round(x), 0] > 240
            if shown and height > square[2] / 4.5 and np.abs(head - square[:2]).max() < square[2] / 2:
                found.append(Detection(head, upright(x, y, height), 0.9))
        return found

    def estimate(self, image, region):
        seen = [one for one in (visible(image, colour) for colour in COLOURS) if one]
        inside = [one for one in seen if np.hypot(*(one[:2] - region[0])) < 0.6 * radius(region) < 1.2 * one[2]]
        if not inside:
            scenery = region[0] + BODY * 2 * radius(region)
            return Pose(scenery, np.zeros(33), np.ones(33), np.full(33, 0.3), region, presence=1)
        x, y, height, _ = max(inside, key=lambda one: one[3] - 4 * abs(one[0] - region[0, 0]))
        return Pose(BODY * height + [x, y], np.zeros(33), np.ones(33), np.full(33, 0.8), upright(x, y, height), 1)


def tracked(pictures, networks=None, **settings):
    settings, count = TrackingSettings(**settings), 0
    follower = Follower(networks or ScriptedNetworks(), settings)
    for count, image in enumerate(pictures, 1):
        follower.push(count - 1, (count - 1) / FPS, image)
    tracklets = follower.finish(image.shape[1::-1])
    return assemble(tracklets, np.arange(count + 1) / FPS, lost_seconds=settings.lost_seconds)


def spans(tracks):
    """Each person's first frame and the one after their last."""
    return [(own.frame[0], own.frame[-1] + 1) for _, own in tracks.each_person()]


def hips(person):
    return person.joints[:, 23:25, 0].mean(axis=1)


def write_colour_video(path, pictures, rate=FPS):
    """Lossless RGB."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", rate=rate)
        coder = stream.codec_context
        coder.height, coder.width, coder.pix_fmt = *pictures[0].shape[:2], "bgr0"
        for image in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")))
        container.mux(stream.encode())
    return path
