"""Read poses from a NumPy array, inferring its axes from their sizes and from how the numbers change."""

import os
from dataclasses import replace
from tokenize import TokenError

import numpy as np

from hardist.core.tracks import Tracks
from hardist.errors import ClipError
from hardist.readers.poses import geometry
from hardist.readers.poses.formats.clocks import own_frames
from hardist.readers.poses.formats.files import PoseFile
from hardist.readers.poses.missing import as_confidence, without_placeholders

ARRAY_DAMAGE = (ValueError, TypeError, EOFError, MemoryError, OverflowError, SyntaxError, TokenError)
"""What NumPy raises for a damaged `.npy` file."""
_SHAPES = "Give numbers of shape (frames, joints, 2 or 3) or (frames, people, joints, 2 or 3)."
_MEDIAPIPE_BODY_WIDTHS = {33 * 4 + 3 * (face + hands) for face in (0, 468, 478) for hands in (0, 42)}
_CLEARLY_STEADIER = 1.2
_SMOOTHER = 3
"""An axis is time, against the usual order, if poses change this many times less along it."""


def load(file: PoseFile) -> Tracks:
    """Read one `.npy` file, or a folder with a `.npy` file for each frame."""
    return _from_frame_files(file) if file.is_folder else from_array(_read(file.paths[0], "It"), file)


def _read(path: str, subject: str) -> np.ndarray:
    try:
        with open(path, "rb") as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    except ARRAY_DAMAGE as error:
        raise ClipError(f"{subject} is not a whole .npy array of numbers: {error}") from None


def _from_frame_files(file: PoseFile) -> Tracks:
    """Stack a folder's arrays in the order of the numbers in their names. An empty array is a frame with nobody."""
    numbered = sorted(zip(file.frame_numbers(), file.paths, strict=True))
    arrays = {number: _read(path, os.path.basename(path)) for number, path in numbered}
    poses = {number: array.squeeze() for number, array in arrays.items() if array.size}
    shapes = sorted({pose.shape for pose in poses.values()})
    if len(shapes) != 1 or len(shapes[0]) > 2:
        raise ClipError(f"Its files have the shapes {shapes[:3]}. Each must be one pose, with the same joints.")
    tracks = from_array(np.stack(list(poses.values())), file)
    numbers = own_frames(np.array(list(arrays)))
    with_pose = numbers[[number in poses for number in arrays]]
    return replace(tracks, frame=with_pose[tracks.frame], frames=int(numbers[-1]) + 1)


def from_array(array: np.ndarray, file: PoseFile) -> Tracks:
    """Make tracks from an array of any of the usual shapes."""
    if array.dtype.kind not in "fiu" or array.ndim not in (2, 3, 4) or not array.size:
        raise ClipError(f"It holds {array.dtype} of shape {array.shape}. {_SHAPES}")
    with np.errstate(over="ignore"):
        numbers = array.astype(np.float32, copy=False)
    numbers = _unflattened(numbers, file) if array.ndim == 2 else _coordinates_last(numbers)
    has_too_few_joints = numbers.ndim == 4 and numbers.shape[2] <= 3 and numbers.shape[2] != file.joints
    if numbers.shape[-1] not in (2, 3, 4) or has_too_few_joints:
        raise ClipError(f"It holds {array.dtype} of shape {array.shape}. {_SHAPES}")
    if _time_is_second(numbers, file.joints):
        numbers = numbers.swapaxes(0, 1)
    tracks = Tracks.of_array(numbers)
    if numbers.ndim == 4:
        tracks = replace(tracks, tracked=False)
    if not _ends_in_score(tracks.joints, file.dimensions):
        return tracks
    scores = tracks.joints[..., -1]
    confidence = as_confidence(scores) if numbers.shape[-1] == 3 or geometry.could_be_scores(scores) else None
    return replace(tracks, joints=tracks.joints[..., :-1], confidence=confidence)


def _misfit(numbers: np.ndarray) -> float:
    return geometry.least_misfit(without_placeholders(numbers.reshape(-1, *numbers.shape[-2:])[..., :2]))


def _unflattened(rows: np.ndarray, file: PoseFile) -> np.ndarray:
    """Reshape flat rows of each joint's x, y... into (frames, J, 2 to 4)."""
    width = rows.shape[1]
    landmarks = _mediapipe_landmarks(rows)
    if landmarks is not None and file.joints in (None, landmarks.shape[1]):
        return landmarks
    readings = [
        rows.reshape(len(rows), -1, per_joint) for per_joint in (2, 3, 4) if width % per_joint == 0 and width > 4
    ]
    if file.joints:
        readings = [reading for reading in readings if reading.shape[1] == file.joints]
    else:
        readings = [reading for reading in readings if _misfit(reading) <= geometry.FITS]
    if len(readings) != 1:
        raise ClipError(f"Its shape {rows.shape} does not show which numbers belong to a joint. {_SHAPES}")
    return readings[0]


def _mediapipe_landmarks(rows: np.ndarray) -> np.ndarray | None:
    """Recognise flat rows of MediaPipe's results: the body, maybe followed by face and hands, or hands alone."""
    if rows.shape[1] in _MEDIAPIPE_BODY_WIDTHS:
        body = rows[:, : 33 * 4].reshape(-1, 33, 4)
        found = body[np.nan_to_num(body).any(axis=(1, 2))]
        if not len(found) or (geometry.could_be_scores(found[..., 3]) and np.nanmedian(found[..., 3]) > 0):
            return body
    if rows.shape[1] in (21 * 3, 42 * 3):
        hands = rows.reshape(len(rows), -1, 3)
        if not (np.abs(hands[:, ::21, 2]) > 1e-3).any():  # A hand's depth is measured from its wrist.
            return hands
    return None


def _coordinates_last(numbers: np.ndarray) -> np.ndarray:
    """Move the coordinates to the last axis. Graph networks keep them first, and some tools before the joints."""
    short = [axis for axis, size in enumerate(numbers.shape[:2]) if size in (2, 3)]
    if numbers.ndim == 3:
        return np.moveaxis(numbers, short[0], -1) if numbers.shape[-1] > 4 and len(short) == 1 else numbers
    if numbers.shape[-1] > 4 and numbers.shape[2] in (2, 3):
        return numbers.swapaxes(2, 3)
    if short != [0] or numbers.shape[-1] > 2:
        return numbers
    moved = numbers.transpose(1, 3, 2, 0)
    if numbers.shape[-1] == 1 or not numbers[..., 1].any():
        return moved
    return moved if _has_coordinates_first(numbers) else numbers


def _has_coordinates_first(numbers: np.ndarray) -> bool:
    """Tell (D, frames, J, 2 people) from (2 or 3 people, frames, J, 2)."""
    swapped = numbers.swapaxes(0, 3)
    misfit, swapped_misfit = _worst_misfit(numbers), _worst_misfit(swapped)
    if swapped_misfit < min(misfit, 2 * geometry.FITS):
        return True
    if misfit <= geometry.FITS:
        return False
    # In no known layout, the right reading is still the one in which all bodies have one shape.
    variation = _shape_variation(numbers)
    swapped_variation = min(_shape_variation(swapped), _shape_variation(swapped[..., :2]))
    if max(variation, swapped_variation) > _CLEARLY_STEADIER * min(variation, swapped_variation):
        return swapped_variation < variation
    raise ClipError(
        f"Its shape {numbers.shape} may begin with coordinates or with people. "
        "Save it as (frames, people, joints, 2 or 3)."
    )


def _shape_variation(people: np.ndarray) -> float:
    """Measure how much the proportions of (people, frames, J, D) bodies vary, over both people and time."""
    poses = without_placeholders(np.concatenate([geometry.sample(person[:, :40]) for person in people]))
    distances = geometry.lengths(poses[:, :, None] - poses[:, None]).reshape(len(poses), -1)
    proportions = distances / (geometry.mean_of_found(distances, axis=1)[:, None] + 1e-12)
    deviations = np.abs(proportions - geometry.mean_of_found(proportions, axis=0))
    return float(geometry.mean_of_found(deviations.ravel(), axis=0))


def _worst_misfit(people: np.ndarray) -> float:
    """Give the worst misfit in (people, frames, J, D). Two people's x, taken for the x and y of one, make no body."""
    misfits = [geometry.least_misfit(without_placeholders(poses)) for poses in people if np.nan_to_num(poses).any()]
    return max(misfits, default=np.inf)


def _time_is_second(numbers: np.ndarray, joints: int | None) -> bool:
    """Tell whether the array is (people, frames, J, D) or (J, frames, D)."""
    first, second = numbers.shape[:2]
    if second == 1 or (numbers.ndim == 3 and (first < 4 or second == joints)):
        return False
    if numbers.ndim == 4 and second <= 2 < first // 4:
        return False
    sample = numbers[:24, :24, ..., :2]
    sample = np.where(sample.any(axis=-1, keepdims=True) & np.isfinite(sample), sample, np.nan)
    along_first, along_second = (_usual_step(sample, axis) for axis in (0, 1))
    if first == 1:  # Unless it is one frame of people who stand apart.
        return not along_second > 2 * _usual_step(sample, 2)
    if along_first > _SMOOTHER * along_second:
        return numbers.ndim == 4 or _misfit(numbers) > geometry.FITS
    return numbers.ndim == 4 and second > first and not along_second > _SMOOTHER * along_first


def _usual_step(numbers: np.ndarray, axis: int) -> float:
    """Average the change from one position to the next along an axis; NaN if nothing is found twice in a row."""
    return float(geometry.mean_of_found(np.abs(np.diff(numbers, axis=axis)).ravel(), axis=0))


def _ends_in_score(joints: np.ndarray, dimensions: int | None) -> bool:
    """Tell whether each joint's last number is a score. A fourth always is.

    `infer_settings` decides on a doubtful third.
    """
    if joints.shape[-1] != 3:
        return joints.shape[-1] == 4
    last = joints[..., 2]
    if not np.fmin.reduce(last, axis=None) >= 0 or np.fmax.reduce(last, axis=None) >= 2:
        return False
    flat = np.nan_to_num(geometry.sample(joints)[..., :2], posinf=0, neginf=0)
    if np.ptp(flat, axis=1).max() > 20 and last.any():  # Pixels.
        return True
    if dimensions == 3 or not geometry.could_be_scores(last):
        return False
    if np.isin(np.nan_to_num(last), (0, np.fmax.reduce(last, axis=None))).all():  # Found or not.
        return True
    if dimensions is None:
        return False
    # Depth that is only to be dropped must not make the nearest joints go missing.
    found = without_placeholders(joints)
    return geometry.third_number(found) == "score" or bool(geometry.mean_of_found(found[..., 2].ravel(), axis=0) > 0.7)
