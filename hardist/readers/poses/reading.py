"""Turn a pose file, or the tracks of a video, into a clip's features: whole people in every frame, with y up."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import WHOLE, Stretch
from hardist.core.clock import Clock
from hardist.core.tracks import Axis, Tracks
from hardist.errors import ClipError, ClockError, suggest
from hardist.readers.poses import formats, geometry
from hardist.readers.poses.choosing import main_people, together
from hardist.readers.poses.layouts import Layout
from hardist.readers.poses.matching import in_layout
from hardist.readers.poses.missing import confident, filled
from hardist.readers.poses.settings import SkeletonSettings
from hardist.readers.poses.timing import pose_clock, with_clock
from hardist.readers.poses.tracking import identified

__all__ = ["NobodyError", "SkeletonSettings", "read_pose_clock", "read_skeleton", "read_tracks", "skeleton_features"]


class NobodyError(ClipError):
    """The clip can be read, and shows nobody."""


def read_tracks(path: str, settings: SkeletonSettings) -> Tracks:
    """Read everyone in a local pose file or folder of frames, each with an identity.

    Parameters
    ----------
    path
        A file in any of the `formats`.
    settings
        `min_confidence` says which joints are missing. `layout` and `dimensions`, if set, help to read bare numbers.

    Returns
    -------
    Tracks
        With the file's own joints, and its clock if it has one. A fault of the file raises `ClipError`.

    Examples
    --------
    >>> tracks = read_tracks("mice.analysis.h5", SkeletonSettings())  # doctest: +SKIP
    >>> tracks.people, tracks.clock.end  # doctest: +SKIP
    (('track_0', 'track_1'), 36.7)
    """
    return _timed(_read(path, settings), path, settings)


def read_excerpt(path: str, settings: SkeletonSettings) -> Tracks | None:
    """Read runs of frames from all over a long table, as `read_tracks` would. Give None for any other file."""
    with _opening():
        excerpt = _pose_file(path, settings).excerpt()
        return _timed(_load(excerpt, settings.confidence_threshold), path, settings) if excerpt else None


def _timed(tracks: Tracks, path: str, settings: SkeletonSettings) -> Tracks:
    with suppress(ClockError):  # Cut clips need no clock. What does need one calls `read_pose_clock`, and learns why.
        if tracks.frames and not tracks.fps:
            return with_clock(tracks, pose_clock(path, tracks, settings.fps))
    return tracks


def read_pose_clock(path: str, settings: SkeletonSettings) -> Clock:
    """Find the clock of a local pose file, or raise a `ClockError` that says why it has none."""
    return pose_clock(path, _read(path, settings), settings.fps)


def read_own_clock(path: str) -> Clock | None:
    """Give the clock that a local pose file holds, if any, from its first row on."""
    with _opening():
        tracks = formats.load(formats.PoseFile.at(os.fspath(path)))
    clock = tracks.clock
    return clock.between(int(tracks.frame.min()), clock.frames) if clock and len(tracks.frame) else clock


def _read(path: str, settings: SkeletonSettings) -> Tracks:
    with _opening():
        return _load(_pose_file(path, settings), settings.confidence_threshold)


def _pose_file(path: str, settings: SkeletonSettings) -> formats.PoseFile:
    joints = settings.layout.stored if settings.layout else None
    return formats.PoseFile.at(os.fspath(path), joints=joints, dimensions=settings.dimensions)


@contextmanager
def _opening() -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise ClipError(f"It cannot be opened: {error.strerror}.") from None


@lru_cache(maxsize=1)  # Many clips in a row are often stretches of one file.
def _load(file: formats.PoseFile, min_confidence: float) -> Tracks:
    written = formats.load(file)
    tracks = confident(written, min_confidence)
    if not len(tracks.frame) and np.isfinite(written.joints).any():
        raise NobodyError(f"No joint has a confidence of {min_confidence:g} or more. Lower skeleton.min_confidence.")
    return identified(tracks)


def read_skeleton(path: str, settings: SkeletonSettings, stretch: Stretch = WHOLE, person: str | None = None) -> Arrays:
    """Compute the `skeleton_features` of a local pose file."""
    return skeleton_features(read_tracks(path, settings), settings, stretch, person)


def skeleton_features(
    tracks: Tracks, settings: SkeletonSettings, stretch: Stretch = WHOLE, person: str | None = None
) -> Arrays:
    """Compute what the skeleton methods take of one clip, with a row for each of its frames.

    Parameters
    ----------
    tracks
        A whole recording, with everyone identified. Named joints are matched to the layout by name.
    settings
        With a layout, as `infer_settings` gives it.
    stretch
        The part of the recording, on its own clock.
    person
        One of `tracks.people`, who then comes first. By default the one who moves most does.

    Returns
    -------
    Arrays
        `joints` is (frames, people, J, 2 or 3) float32, finite, in the source's units, with y up. `seen` is
        (frames, people) bool: where it is false the pose is filled in. `found` is (frames, people, J) bool, and says
        the same of each joint. A second person who is never seen is a copy of the first. `people` is how many the clip
        shows, ghosts and passers-by apart, which may be more than are kept.
        A clip that shows nobody raises `NobodyError`.

    Examples
    --------
    >>> tracks = Tracks.of_array(np.random.default_rng(0).random((50, 17, 2)), fps=25, up="-y")
    >>> skeleton_features(tracks, SkeletonSettings(layout="coco17"), Stretch(1, 2, "seconds"))["joints"].shape
    (25, 1, 19, 2)
    """
    layout = settings.layout
    wanted = settings.people or 1
    if layout is None:
        raise ClipError("The layout of the joints is not known. Give it with --set skeleton.layout=NAME.")
    if (settings.dimensions or 2) > tracks.joints.shape[-1]:
        raise ClipError("Its poses are 2D and 3D ones are needed. To train on both, set skeleton.dimensions=2.")
    start, end, people = people_of(tracks, settings, stretch, person)
    kept = [rows for rows in people[:wanted] if together(people[0], rows)]
    stored = [in_layout(rows.joints, tracks.joint_names, layout) for rows in kept]
    up = up_of(tracks.up, settings) or geometry.up_axis(*geometry.rise(stored[0], layout))

    joints = np.empty((end - start, wanted, len(layout.joints), tracks.joints.shape[-1]), dtype=np.float32)
    found = np.zeros(joints.shape[:3], dtype=bool)
    for slot, (rows, poses) in enumerate(zip(kept, stored, strict=True)):
        _place(joints[:, slot:], found[:, slot], poses, rows.frame - start, layout)
    seen = np.asarray(found.any(axis=2))
    if not seen[:, 0].any():
        raise NobodyError("None of the layout's joints is found in any frame.")
    return {
        "joints": _with_y_up(joints, up)[..., : settings.dimensions],
        "seen": seen,
        "found": found,
        "time": np.arange(end - start, dtype=np.int32),
        "frames": np.array(end - start),
        "people": np.array(len(people) if person is None else len(kept)),
    }


def up_of(stated: Axis | None, settings: SkeletonSettings) -> Axis | None:
    """Choose the up axis: the file's, or else the setting. Without bones the setting wins, so that all files agree."""
    is_boneless = settings.layout is not None and not settings.layout.bones
    return (settings.up or stated) if is_boneless else (stated or settings.up)


def people_of(
    tracks: Tracks, settings: SkeletonSettings, stretch: Stretch = WHOLE, person: str | None = None
) -> tuple[int, int, list[Tracks]]:
    """Give a clip's first frame, the one after its last, and the rows of each of its people in their order of use."""
    start, end = frames_of(tracks, stretch)
    inside = confident(tracks if stretch == WHOLE else tracks.between(start, end), settings.confidence_threshold)
    if not len(inside.frame):
        raise NobodyError("Nobody is in any frame.")
    if person is None:
        return start, end, main_people(inside)
    is_theirs = np.asarray(inside.person == position_of(person, tracks.people))
    if not is_theirs.any():
        raise NobodyError(f"The person {person!r} is in none of its frames.")
    first = inside.take(is_theirs)
    others = inside.take(~is_theirs).between(first.frame[0], first.frame[-1] + 1)
    return start, end, [first, *([_nearest(first, others)] if len(others.frame) else [])]


def frames_of(tracks: Tracks, stretch: Stretch) -> tuple[int, int]:
    """Give the first frame of a stretch, and the one after its last. A stretch in frames needs no clock."""
    if not tracks.frames:
        raise ClipError("It has no frames.")
    if stretch == WHOLE:
        start = 0
        end = tracks.frames
    elif not stretch.has_seconds:
        start, end = stretch.frames(np.arange(tracks.frames + 1))
    elif clock := tracks.clock:
        start, end = stretch.frames(clock.times)
    else:
        raise ClockError("its stretch is in seconds, and it has no frame rate. Give one with --set skeleton.fps=RATE")
    if joins := [join for join in tracks.joins if start < join < end]:
        raise ClipError(
            f"It holds several recordings: another begins at frame {joins[0]}. "
            "Give each a file of its own, or list them as stretches in a manifest."
        )
    return start, end


def position_of(person: str, people: tuple[str, ...]) -> int:
    """Find a person by name, ignoring case."""
    folded = [name.casefold() for name in people]
    if person in people:
        return people.index(person)
    if person.casefold() in folded:
        return folded.index(person.casefold())
    # Someone alone is whoever an annotator names, unless that is another number of the file's own kind.
    if len(people) == 1 and re.sub(r"\d+", "", person.casefold()) != re.sub(r"\d+", "", folded[0]):
        return 0
    raise ClipError(f"It has no person called {person!r}. {suggest(person, people[:20])}")


def _nearest(first: Tracks, others: Tracks) -> Tracks:
    """Choose the rows of whoever among the others is closest to the first, summed over the time that they share."""
    centres, other_centres = (geometry.mean_of_found(rows.joints, axis=1) for rows in (first, others))
    distance = np.linalg.norm(other_centres - centres[np.searchsorted(first.frame, others.frame)], axis=1)
    assert others.person is not None
    closeness = np.bincount(others.person, weights=1 / (distance + np.median(distance) / 4 + 1e-12))
    return others.take(others.person == closeness.argmax())


def _place(joints: np.ndarray, found: np.ndarray, poses: np.ndarray, frame: np.ndarray, layout: Layout) -> None:
    """Write one person into (frames, slots, J, D) `joints` and (frames, J) `found`."""
    poses = geometry.with_midpoints(poses, layout)
    found[frame] = is_found = np.isfinite(poses[..., 0])
    rows = is_found.any(axis=1)
    if rows.any():
        joints[:] = filled(poses[rows], frame[rows], len(joints), layout)[:, None]


def _with_y_up(joints: np.ndarray, up: Axis) -> np.ndarray:
    """Rotate joints so that `up` becomes y. 3D poses keep their handedness, and 2D ones their x."""
    dimensions = joints.shape[-1]
    if dimensions == 2 and up[-1] == "z":
        raise ClipError("Its poses are 2D, so z cannot point up. Set skeleton.up to y or -y.")
    if up == "y":
        return joints
    return (joints.reshape(-1, dimensions) @ _rotation(up)[:dimensions, :dimensions].T).reshape(joints.shape)


@cache
def _rotation(up: Axis) -> np.ndarray:
    sign = -1 if up.startswith("-") else 1
    rows = {"x": [[0, -sign, 0], [sign, 0, 0]], "y": [[1, 0, 0], [0, sign, 0]], "z": [[1, 0, 0], [0, 0, sign]]}[up[-1]]
    return np.array([*rows, np.cross(rows[0], rows[1])], dtype=np.float32)
