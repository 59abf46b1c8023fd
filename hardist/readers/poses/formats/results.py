"""Read the JSON results of AlphaPose and MMPose: one file for a whole video."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hardist.core.tracks import Tracks
from hardist.errors import ClipError
from hardist.readers.poses.formats.cells import picture_numbers
from hardist.readers.poses.formats.clocks import own_frames
from hardist.readers.poses.formats.files import PoseFile
from hardist.readers.poses.missing import as_confidence

_BODY_JOINTS = {133: 17, 136: 26}
"""COCO-WholeBody's and Halpe's joints begin with those of the body, and go on with the face and the hands."""


class _Body(NamedTuple):
    frame: int
    track: int
    """-1 if it was not tracked."""
    points: np.ndarray
    """(J, D + 1) coordinates and a score."""


def are_pose_results(head: bytes) -> bool:
    """Tell these results from other JSON by the start of the file."""
    if re.match(rb'\W*\{\s*"meta_info"', head):
        return b'"keypoint_id2name"' in head
    return bool(re.match(rb'\W*\[\s*\{[^{]*"(image_id"[^{]*"keypoints|instances)"', head))


def load(file: PoseFile) -> Tracks | None:
    """Read the results, or give None for other JSON."""
    if file.is_folder or not are_pose_results(content := file.read()):
        return None
    try:
        results = json.loads(content)
        is_alphapose = isinstance(results, list) and "image_id" in results[0]
        frames, bodies = _alphapose(results) if is_alphapose else _mmpose(results)
        bodies.sort(key=lambda body: body.frame)
        points = np.stack([body.points for body in bodies]) if bodies else np.empty((0, file.joints or 17, 3))
        frame, track = np.array([[body.frame, body.track] for body in bodies], dtype=np.int64).reshape(-1, 2).T
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise ClipError("It is not a whole file of AlphaPose's or MMPose's results. Export it again.") from None
    points = points[:, : _BODY_JOINTS.get(points.shape[1])].astype(np.float32)
    if len({body[:2] for body in bodies}) < len(bodies):  # Without tracking, everyone has the same id.
        track = np.full(len(bodies), -1)
    ids = np.unique(track[track >= 0])
    return Tracks(
        points[..., :-1],
        frame,
        frames,
        np.where(track >= 0, np.searchsorted(ids, track), -1),
        tuple(map(str, ids)),
        as_confidence(points[..., -1]),
        up="-y" if points.shape[-1] == 3 else None,
    )


def _alphapose(results: list[dict[str, Any]]) -> tuple[int, list[_Body]]:
    """Read an entry for each body. Give the number of frames too."""
    frames = own_frames(picture_numbers([str(entry["image_id"]) for entry in results])).tolist()
    return max(frames) + 1, [
        _Body(frame, int(np.ravel(entry.get("idx", -1))[0]), np.array(entry["keypoints"], float).reshape(-1, 3))
        for frame, entry in zip(frames, results, strict=True)
    ]


def _mmpose(results: Any) -> tuple[int, list[_Body]]:
    """Read an entry for each frame. Some of MMPose's scripts count frames from 1, but all list every frame."""
    entries = results["instance_info"] if isinstance(results, dict) else results
    numbers = np.array([int(entry["frame_id"]) for entry in entries])
    frames = own_frames(numbers - 1 if numbers.min() == 1 else numbers).tolist()
    return max(frames) + 1, [body for pair in zip(frames, entries, strict=True) for body in _instances(*pair)]


def _instances(frame: int, entry: dict[str, Any]) -> Iterator[_Body]:
    for instance in entry["instances"]:
        points = np.column_stack([instance["keypoints"], instance["keypoint_scores"]]).astype(float)
        if points.shape[1] not in (3, 4):
            raise ValueError("a joint has two or three coordinates")
        yield _Body(frame, int(instance.get("track_id", -1)), points)
