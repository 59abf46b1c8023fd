"""Reading a clip of poses: whatever the format, whole people in every frame, with y up."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from hardist.core.arrays import Arrays
from hardist.core.clips import WHOLE, Stretch
from hardist.core.settings import Section
from hardist.errors import ClipError, InputError
from hardist.readers.poses.bodies import Axis, Bodies
from hardist.readers.poses.formats import read_bodies
from hardist.readers.poses.layouts import Layout, built_in_layouts, load_layout
from hardist.readers.poses.tracking import find_people


class SkeletonSettings(Section):
    """How pose files are read. What is left open is settled from the first few clips, and saved with the model."""

    section: ClassVar[str] = "skeleton"
    adjustable: ClassVar[frozenset[str]] = frozenset({"fps", "up"})

    layout: Annotated[Layout | None, BeforeValidator(lambda v: load_layout(v) if isinstance(v, str) else v)] = Field(
        None,
        description="kinect20, msr20, openni15, kinect25, coco17, body25, mediapipe33, or the path of a TOML file of "
        "joints and bones. By default the only one that fits the files.",
    )
    fps: float = Field(30, gt=0, description="The files' frame rate, which turns seconds into frames and back.")
    up: Axis | None = Field(
        None,
        description="The axis that points up in .npy and CSV files: y, z or x, with a minus if it points down, as y "
        "does in pixels. By default whichever of y, -y and z people stand along.",
    )
    dimensions: int | None = Field(
        None, ge=2, le=3, description="2 keeps only x and y of 3D files. By default as many as the files have."
    )
    people: int | None = Field(
        None,
        ge=1,
        le=2,
        description="How many people to keep, taking those who move most. By default 2 if the first few clips show "
        "a second person, otherwise 1.",
    )
    turn_hips: bool = Field(
        True, description="Turn each 3D pose about the vertical so that the line from left to right hip runs along x."
    )


def read_skeleton(path: str, settings: SkeletonSettings, stretch: Stretch = WHOLE) -> Arrays:
    """One clip, with a row for each frame of the file in the stretch. Raises `ClipError` if the file is at fault.

    `joints` is (frames, people, J, 2 or 3) float32, finite, in the file's units, with y up and the most active person
    first. `seen` is (frames, people) bool: where it is false the pose is filled in. A second person who is never seen
    is a copy of the first.
    """
    bodies = read_bodies(path, settings.layout)
    layout = _layout_of(bodies, settings)
    if not bodies.frames:
        raise ClipError("It has no frames.")
    start, end = _frames_of(stretch, bodies.frames, settings.fps)
    up = bodies.up or settings.up or _up_axis([_upright(_cleaned(bodies, layout), layout)])
    bodies = _cleaned(bodies.take(np.arange(*np.searchsorted(bodies.frame, [start, end]))), layout)
    if (settings.dimensions or 2) > bodies.joints.shape[-1]:
        raise ClipError("Its poses are 2D and 3D ones are needed. To train on both, set skeleton.dimensions=2.")
    people = find_people(bodies, layout)[: settings.people or 1]
    time = np.arange(end - start, dtype=np.int32)
    joints = [_filled(person, start + time, layout) for person in people]
    seen = [np.isin(start + time, person.frame) for person in people]
    if len(people) < (settings.people or 1):
        joints, seen = joints * 2, [*seen, np.zeros(len(time), dtype=bool)]
    upright = _with_y_up(np.stack(joints, axis=1), up)[..., : settings.dimensions]
    return {"joints": upright, "seen": np.stack(seen, axis=1), "time": time, "frames": np.array(len(time))}


def settle(paths: Iterable[str], settings: SkeletonSettings) -> dict[str, Any]:
    """Values, as JSON, for the settings that these few files settle: layout, dimensions, people and up."""
    layout, samples, problems = settings.layout, [], []
    for path in paths:
        try:
            bodies = read_bodies(path, layout)
            layout = _layout_of(bodies, settings.model_copy(update={"layout": layout}))
            samples.append(_cleaned(bodies, layout))
        except ClipError as error:
            problems.append(f" {path}: {error}")
    if layout is None or (problems and not samples):
        raise InputError(f"None of the first clips can be read as poses.{''.join(problems[:1])}")
    found: dict[str, Any] = {"layout": layout.model_dump(mode="json")}
    if samples:
        found["dimensions"] = settings.dimensions or min(bodies.joints.shape[-1] for bodies in samples)
        found["people"] = settings.people or 1 + any(len(find_people(bodies, layout)) > 1 for bodies in samples)
    if not settings.up and (free := [bodies for bodies in samples if bodies.up is None]):
        found["up"] = _up_axis([_upright(bodies, layout) for bodies in free])
    return found


def _layout_of(bodies: Bodies, settings: SkeletonSettings) -> Layout:
    count, dimensions = bodies.joints.shape[1:]
    known = built_in_layouts()
    if layout := settings.layout:
        if count != layout.stored:
            raise ClipError(f"It has {count} joints, and the layout {layout.name} has {layout.stored}.")
        if bodies.layout not in (None, layout.name) and layout in known.values():
            raise ClipError(f"Its joints are in the order of {bodies.layout}, and the layout is {layout.name}.")
        return layout
    fitting = [bodies.layout] if bodies.layout else [name for name in known if known[name].stored == count]
    if dimensions == 2 and "body25" in fitting:  # A Kinect always gives depth.
        fitting = ["body25"]
    if not fitting:
        raise ClipError(f"No built-in layout has {count} joints. Set skeleton.layout to a TOML file that names them.")
    if len(fitting) > 1:
        raise ClipError(f"Its {count} joints fit {' and '.join(fitting)}. Say which: --set skeleton.layout=NAME.")
    return known[fitting[0]]


def _frames_of(stretch: Stretch, frames: int, fps: float) -> tuple[int, int]:
    rate = fps if stretch.unit == "seconds" else 1
    start = math.ceil(stretch.start * rate - 1e-6)
    end = frames if stretch.end is None else min(frames, math.ceil(stretch.end * rate - 1e-6))
    if start >= end:
        raise ClipError(f"The stretch holds none of the file's {frames} frames ({frames / fps:.2f} s at {fps:g} fps).")
    return start, end


def _cleaned(bodies: Bodies, layout: Layout) -> Bodies:
    """With NaN for every missing joint, with the layout's midpoints, and without rows that show no body."""
    joints = np.where(np.abs(bodies.joints) < 1e9, bodies.joints, np.nan).astype(np.float32)
    zero = np.abs(joints).max(axis=-1) == 0
    joints[zero | (joints == -1).all(axis=-1) | np.isnan(joints).any(axis=-1)] = np.nan
    rows = np.flatnonzero(np.isfinite(joints[..., 0]).any(axis=1))
    if not len(rows):
        raise ClipError("Nobody is in any frame.")
    joints = joints[rows]
    # Poses that were centred have a joint at zero in every frame, with the body around it.
    around = (np.nanmin(joints[..., :2], axis=1) <= 0) & (np.nanmax(joints[..., :2], axis=1) >= 0)
    if around.all(axis=1).mean() > 0.5:
        joints[:, zero[rows].all(axis=0)] = 0
    middles = [joints[:, list(ends)].mean(axis=1, keepdims=True) for ends in layout.midpoints]
    return replace(bodies.take(rows), joints=np.concatenate([joints, *middles], axis=1))


def _filled(person: Bodies, frames: np.ndarray, layout: Layout) -> np.ndarray:
    """(frames, J, D) with no gaps. A lost joint moves with its parent; one that is never found sits on it."""

    def interpolated(values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values[:, 0])
        if not known.any():
            return np.zeros((len(frames), values.shape[1]))
        return np.stack([np.interp(frames, person.frame[known], axis) for axis in values[known].T], axis=1)

    found = np.isfinite(person.joints[..., 0])
    if found.all() and len(found) == len(frames):
        return person.joints
    joints = np.empty((len(frames), *person.joints.shape[1:]), dtype=np.float32)
    anchor = next(joint for joint in (layout.root, *(child for _, child in layout.bones)) if found[:, joint].any())
    joints[:, layout.root] = interpolated(person.joints[:, anchor])
    for parent, child in layout.bones:
        offsets = person.joints[:, child] - joints[person.frame - frames[0], parent]
        joints[:, child] = joints[:, parent] + interpolated(offsets)
    return joints


def _upright(bodies: Bodies, layout: Layout) -> np.ndarray:
    """(3,) the mean of the unit vectors from the legs to the rest of the body, or zeros if that is not known."""
    legs = set(layout.hips or ())
    for parent, child in layout.bones:
        if parent in legs and layout.root not in legs:
            legs.add(child)
    below = np.isin(np.arange(len(layout.joints)), list(legs))
    found = np.isfinite(bodies.joints[..., 0])
    joints = bodies.joints[found[:, below].any(axis=1) & found[:, ~below].any(axis=1)]
    rise = np.nanmean(joints[:, ~below], axis=1) - np.nanmean(joints[:, below], axis=1)
    rise /= np.linalg.norm(rise, axis=1, keepdims=True) + np.finfo(np.float32).tiny
    return np.pad(rise.sum(axis=0) / max(len(rise), 1), (0, 3 - rise.shape[1]))


def _up_axis(directions: list[np.ndarray]) -> Axis:
    """The usual axis along which people stand. Depth guessed from one camera can exceed height, so z must be plain."""
    _, y, z = np.mean(directions, axis=0)
    return "z" if z > 0.7 and z > 2 * abs(y) else "y" if y >= 0 else "-y"


def _with_y_up(joints: np.ndarray, up: Axis) -> np.ndarray:
    """Turned so that `up` becomes y. 3D poses keep their handedness, and 2D ones their x."""
    sign = -1 if up.startswith("-") else 1
    rows = {"x": [[0, -sign, 0], [sign, 0, 0]], "y": [[1, 0, 0], [0, sign, 0]], "z": [[1, 0, 0], [0, 0, sign]]}[up[-1]]
    dimensions = joints.shape[-1]
    if dimensions == 2 and up[-1] == "z":
        raise ClipError("Its poses are 2D, so z cannot point up. Set skeleton.up to y or -y.")
    rotation = np.array([*rows, np.cross(rows[0], rows[1])], dtype=np.float32)
    return joints @ rotation[:dimensions, :dimensions].T
