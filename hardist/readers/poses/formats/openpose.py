"""Read OpenPose's folder of JSON files, one for each frame. The files do not say which model wrote them."""

import json
from pathlib import Path

import numpy as np

from hardist.core.tracks import Tracks
from hardist.errors import ClipError
from hardist.readers.poses.formats.clocks import own_frames
from hardist.readers.poses.formats.files import PoseFile
from hardist.readers.poses.missing import as_confidence


def load(file: PoseFile) -> Tracks:
    """Read the 2D body joints of every frame."""
    files = [Path(path) for path in file.paths]
    numbers = own_frames(np.array(file.frame_numbers())).tolist()
    rows = [(number, *body) for number, path in sorted(zip(numbers, files, strict=True)) for body in _bodies(path)]
    if not rows:
        return Tracks(np.empty((0, file.joints or 25, 2)), np.empty(0, dtype=int), max(numbers) + 1, up="-y")
    frame, ids, points = zip(*rows, strict=True)
    if len({len(body) for body in points}) > 1:
        raise ClipError("Its people have different numbers of joints. Write all frames with one OpenPose model.")
    people = {given: position for position, given in enumerate(sorted({given for given in ids if given >= 0}))}
    person, stacked = np.array([people.get(given, -1) for given in ids]), np.stack(points)
    return Tracks(
        stacked[..., :2],
        np.array(frame),
        max(numbers) + 1,
        person,
        tuple(map(str, people)),
        as_confidence(stacked[..., 2]),
        up="-y",
        tracked=False,  # Tools that copy the format number the people of each frame.
    )


def _bodies(path: Path) -> list[tuple[int, np.ndarray]]:
    """Read each person's id, which is -1 unless OpenPose tracked them, and their (J, 3) x, y and confidence."""
    try:
        return [
            (int(np.ravel(person.get("person_id", -1))[0]), np.array(points, dtype=np.float32).reshape(-1, 3))
            for person in json.loads(path.read_bytes())["people"]
            if (points := person["pose_keypoints_2d" if "pose_keypoints_2d" in person else "pose_keypoints"])
        ]
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise ClipError(f"{path.name} is not OpenPose's JSON, with 'people' and their 'pose_keypoints_2d'.") from None
