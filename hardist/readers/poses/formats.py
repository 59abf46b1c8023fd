"""The formats of pose files. The file itself shows which one it is in."""

import json
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from hardist.errors import ClipError
from hardist.readers.poses.bodies import MOST_BYTES, Bodies
from hardist.readers.poses.layouts import Layout
from hardist.readers.poses.tables import read_pose_table
from hardist.readers.suffixes import SKELETON_SUFFIXES

_UTKINECT_COLUMNS, _FLORENCE_COLUMNS, _MSR_COLUMNS = 1 + 20 * 3, 3 + 15 * 3, 4


def read_bodies(path: str, layout: Layout | None = None) -> Bodies:
    """All that a local file or OpenPose folder holds. `layout` puts the joints of a table in order."""
    try:
        place = Path(path)
        files = sorted(place.glob("[!.]*.[jJ][sS][oO][nN]")) if place.is_dir() else [place]
        stamps = tuple((status.st_size, status.st_mtime_ns) for status in map(Path.stat, files))
        if (size := sum(size for size, _ in stamps)) > MOST_BYTES:
            raise ClipError(f"It takes {size >> 20} MiB and the limit is {MOST_BYTES >> 20}. Cut it into parts.")
        return _parse(tuple(files), stamps, layout)
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise ClipError(f"It cannot be opened: {error.strerror}.") from None


@lru_cache(maxsize=1)  # Many clips in a row are often stretches of one file.
def _parse(files: tuple[Path, ...], stamps: tuple[tuple[int, int], ...], layout: Layout | None) -> Bodies:
    if not files:
        raise ClipError("The folder holds no OpenPose files, which are named like clip_000000000000_keypoints.json.")
    suffix = files[0].suffix.lower()
    if suffix == ".json":
        return _openpose(files)
    if suffix not in SKELETON_SUFFIXES:
        raise ClipError(f"It is not a pose file. Those are {', '.join(sorted(SKELETON_SUFFIXES))} or OpenPose folders.")
    if not stamps[0][0]:
        raise ClipError("The file is empty.")
    if suffix == ".npy":
        return _npy(files[0])
    content = files[0].read_bytes()
    if suffix == ".skeleton":
        return _ntu(content)
    return (_public_text(content) if suffix == ".txt" else None) or read_pose_table(content, files[0].name, layout)


def number_rows(content: bytes) -> np.ndarray | None:
    """The rows of numbers in a text of nothing else, parted by spaces, as the public data sets have them."""
    lines = content.decode("utf-8-sig", errors="replace").splitlines()
    try:
        return np.loadtxt(lines, ndmin=2, comments="%") if any(map(str.strip, lines)) else None
    except ValueError:
        return None


def _public_text(content: bytes) -> Bodies | None:
    """UTKinect, Florence3D or MSR Action3D, each of which has its own number of columns."""
    rows = number_rows(content)
    if rows is None:
        return None
    if rows.shape[1] == _UTKINECT_COLUMNS:
        _, first = np.unique(rows[:, 0], return_index=True)  # Some rows repeat a frame number.
        return Bodies.of_frames(rows[first, 1:].reshape(-1, 20, 3), "kinect20", "y")
    if rows.shape[1] == _FLORENCE_COLUMNS:
        return Bodies.of_frames(rows[:, 3:].reshape(-1, 15, 3), "openni15", "y")
    if rows.shape[1] == _MSR_COLUMNS:
        if len(rows) % 20:
            raise ClipError(f"MSR Action3D files have 20 rows a frame, and this has {len(rows)}. Is it cut short?")
        # The fourth column is a confidence, but it is 0 for many joints that are well placed.
        return Bodies.of_frames(rows[:, :3].reshape(-1, 20, 3), "msr20", "y")
    return None


def _npy(path: Path) -> Bodies:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise ClipError(f"It is not a whole .npy array of numbers: {error}") from None
    if array.dtype.kind not in "fiu" or array.ndim not in (3, 4) or array.shape[-1] not in (2, 3, 4) or not array.size:
        raise ClipError(
            f"It holds {array.dtype} of shape {array.shape}. Give numbers of shape (frames, joints, 2 or 3) "
            "or (frames, people, joints, 2 or 3)."
        )
    joints = _without_scores(np.array(array, dtype=np.float32).reshape(-1, *array.shape[-2:]))
    people = len(joints) // len(array)
    frame, ids = np.divmod(np.arange(len(joints)), people)
    return Bodies(joints, frame, len(array), ids)


def _without_scores(joints: np.ndarray) -> np.ndarray:
    """The coordinates among (rows, J, 2 to 4) unnamed numbers. A joint with a score of 0 becomes NaN.

    A fourth number is a score. So is a third that lies from 0 to about 1 while the first two are pixels.
    """
    last = np.nan_to_num(joints[..., -1])
    spread = np.ptp(np.nan_to_num(joints[..., :2]), axis=1).max()
    if joints.shape[-1] == 3 and last.min() >= 0 and 0 < last.max() < 2 and spread > 20:
        return np.where(last[..., None] > 0, joints[..., :2], np.nan)
    return joints[..., :3]


def _ntu(content: bytes) -> Bodies:
    text = content.decode("utf-8-sig", errors="replace").splitlines()
    lines = ((number, fields) for number, line in enumerate(text, 1) if (fields := line.split()))
    joints, frame, ids, number = [], [], [], 0
    try:
        number, (frames,) = next(lines)
        for index in range(int(frames)):
            number, (bodies,) = next(lines)
            for _ in range(int(bodies)):
                number, (body, *_) = next(lines)
                number, (count,) = next(lines)
                if int(count) != 25:
                    raise ValueError
                for _ in range(25):
                    number, (x, y, z, *_) = next(lines)
                    joints.append((float(x), float(y), float(z)))
                frame.append(index)
                ids.append(body)
    except StopIteration:
        raise ClipError(f"The file is cut short after line {number}.") from None
    except ValueError:
        raise ClipError(f"Line {number} is not what an NTU RGB+D .skeleton file has there.") from None
    who = np.unique(ids, return_inverse=True)[1]  # As text: 17 digits do not survive a float.
    return Bodies(np.reshape(joints, (-1, 25, 3)), np.array(frame, dtype=int), int(frames), who, "kinect25", "y")


def _openpose(files: tuple[Path, ...]) -> Bodies:
    names = [re.fullmatch(r"(.*?)(\d{0,15})(?:_keypoints)?", file.stem, re.IGNORECASE | re.DOTALL) for file in files]
    if len(videos := sorted({name[1] for name in names if name})) > 1:
        raise ClipError(f"The folder mixes {videos[0]}* and {videos[1]}*. Give each recording a folder of its own.")
    numbers = [int(name[2] or 0) for name in names if name]
    first = min(numbers)
    rows = [
        (number - first, *person)
        for number, file in sorted(zip(numbers, files, strict=True))
        for person in _openpose_people(file)
    ]
    if not rows:
        raise ClipError("Nobody is in any frame.")
    frame, ids, points = zip(*rows, strict=True)
    if len({len(person) for person in points}) > 1:
        raise ClipError("Its people have different numbers of joints. Write all frames with one OpenPose model.")
    stacked = np.stack(points)
    joints = np.where(stacked[..., 2:] > 0, stacked[..., :2], np.nan)
    layout = "body25" if joints.shape[1] == 25 else None
    bodies = Bodies(joints, np.array(frame), max(numbers) - first + 1, layout=layout, up="-y")
    return bodies if min(ids) < 0 else replace(bodies, ids=np.array(ids))


def _openpose_people(file: Path) -> list[tuple[int, np.ndarray]]:
    """Each person's id, which is -1 unless OpenPose tracked them, and (J, 3) x, y and confidence."""
    try:
        return [
            (int(np.ravel(person.get("person_id", -1))[0]), np.array(points, dtype=np.float32).reshape(-1, 3))
            for person in json.loads(file.read_bytes())["people"]
            if (points := person["pose_keypoints_2d"])
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ClipError(f"{file.name} is not OpenPose's JSON, with 'people' and their 'pose_keypoints_2d'.") from None
