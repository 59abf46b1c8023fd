"""Scenes of coloured blocks, and stand-ins for the networks that read them with the real networks' weaknesses.

The light search sees only blocks that show a face and are large in its view. The estimator takes whichever block fills
most of its region, so it slips from one person to another as the real one does. It finds no joints in a block that lies
or is very small. The detector sees every block that stands.
"""

from typing import NamedTuple
from unittest.mock import patch

import av
import cv2
import numpy as np

from hardist.people.tracking.assembly import assemble
from hardist.people.tracking.estimators import ESTIMATORS
from hardist.people.tracking.following import Follower
from hardist.people.tracking.poses import Pose, PoseEstimator, Proposal, radius, upright
from hardist.people.tracking.settings import TrackingSettings

RED, BLUE, GREEN = COLOURS = (220, 30, 30), (30, 30, 220), (30, 160, 30)
FACE = (255, 220, 180)
FPS = 25

BODY = np.zeros((17, 2))
"""COCO's joints from the hips, in heights."""
BODY[:5, 1] = -0.44
for left, across, down in [
    (5, 0.1, -0.3),
    (7, 0.12, -0.15),
    (9, 0.12, 0),
    (11, 0.06, 0),
    (13, 0.06, 0.24),
    (15, 0.06, 0.46),
]:
    BODY[left : left + 2] = [[across, down], [-across, down]]


class Block(NamedTuple):
    colour: tuple
    x: float
    y: float = 90
    height: int = 80
    face: bool = True
    lies: bool = False


def picture(blocks, size=(320, 180), background=120):
    """Later blocks stand in front."""
    image = np.full((size[1], size[0], 3), background, np.uint8)
    for colour, x, y, height, face, lies in blocks:
        x, y = round(x), round(y)
        across, down = (height // 2, height // 12) if lies else (height // 12, height // 2)
        cv2.rectangle(image, (x - across, y - down), (x + across, y + down), colour, -1)
        if face and not lies:
            cv2.circle(image, (x, y - round(0.44 * height)), 1, FACE, -1)
    return image


def visible(image, colour):
    """(x, y, height, area) of what shows of a block that stands, or None."""
    mask = cv2.inRange(image, np.subtract(colour, 25), np.add(colour, 25))
    left, top, width, height = cv2.boundingRect(mask)
    return (
        (left + (width - 1) / 2, top + (height - 1) / 2, height, cv2.countNonZero(mask)) if 2 < width < height else None
    )


class ScriptedEstimator(PoseEstimator):
    layout = "coco17"

    def __init__(self):
        self.searches = 0

    def propose(self, image, square):
        self.searches += 1
        found = []
        for x, y, height, _ in filter(None, (visible(image, colour) for colour in COLOURS)):
            head = np.array([x, y - 0.44 * height])
            shown = image[round(head[1]), round(x), 0] > 240
            if shown and height > square[2] / 4.5 and np.abs(head - square[:2]).max() < square[2] / 2:
                found.append(Proposal(head, upright(x, y, height), 0.9))
        return found

    def estimate(self, image, region):
        seen = [block for colour in COLOURS if (block := visible(image, colour)) and block[2] > 40]
        inside = [block for block in seen if np.hypot(*(block[:2] - region[0])) < 0.6 * radius(region) < 1.2 * block[2]]
        if not inside:
            return Pose(self.layout, region[0] + BODY * 2 * radius(region), np.ones(17), 0.04, region)
        x, y, height, _ = max(inside, key=lambda block: block[3] - 4 * abs(block[0] - region[0, 0]))
        return Pose(self.layout, BODY * height + [x, y], np.ones(17), 1, upright(x, y, height))


class ScriptedDetector:
    def __init__(self):
        self.looks = 0

    def detect(self, image, short_side):
        self.looks += 1
        blocks = filter(None, (visible(image, colour) for colour in COLOURS))
        boxes = [[[x - height / 6, y - height / 2], [x + height / 6, y + height / 2]] for x, y, height, _ in blocks]
        return np.reshape(boxes, (-1, 2, 2)), np.ones(len(boxes))


def registered():
    """Within the block, `tracking.estimator` may be "blocks"."""
    return patch.dict(ESTIMATORS, blocks="tests.scripted_people:ScriptedEstimator")


def tracked(pictures, estimator=None, detector=None, **settings):
    with registered():
        settings, count = TrackingSettings(estimator="blocks", **settings), 0
        follower = Follower(estimator or ScriptedEstimator(), detector, settings)
        for count, image in enumerate(pictures, 1):
            follower.push(count - 1, (count - 1) / FPS, image)
        return assemble(follower.finish(image.shape[1::-1]), np.arange(count + 1) / FPS, settings)


def spans(tracks):
    """Each person's first frame and the one after their last."""
    return [(own.frame[0], own.frame[-1] + 1) for _, own in tracks.each_person()]


def hips(person):
    return person.joints[:, 11:13, 0].mean(axis=1)


def middles(person):
    return person.boxes[:, 0] + person.boxes[:, 2] / 2


def has_joints(tracks):
    return np.isfinite(tracks.joints).all(axis=(1, 2))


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
