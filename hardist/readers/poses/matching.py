"""Match the joints of a file to those of a layout: by name where they have names, and otherwise by order."""

import re
from functools import lru_cache

import numpy as np

from hardist.errors import ClipError
from hardist.readers.poses import geometry
from hardist.readers.poses.layouts import MOST_JOINTS, Layout, built_in_layouts, find_joint

_SHOULDERS, _HIPS = "left_shoulder right_shoulder", "left_hip right_hip"
_STAND_INS = {
    "neck shoulder_center spine_shoulder thorax": [_SHOULDERS],
    "hip hip_center mid_hip pelvis spine_base": [_HIPS],
    "spine spine_mid torso": [f"{_SHOULDERS} {_HIPS}"],
    "head head_top": ["head", "head_top", "left_ear right_ear", "nose"],
    "nose": ["head"],
    "upper_neck": [f"left_ear right_ear {_SHOULDERS}"],
    **{f"{side}_hand {side}_hand_tip": [f"{side}_index {side}_pinky"] for side in ("left", "right")},
    **{f"{side}_foot {side}_big_toe": [f"{side}_foot_index", f"{side}_big_toe"] for side in ("left", "right")},
}
"""Joints that one built-in layout has and another lacks, and the sets of joints whose mean may stand in for them."""
_BODY_PREFIX = re.compile(r"^(?:(?:pose|body|landmarks?|lm|keypoints?|kp)[\W_]*)+", re.IGNORECASE)
_NUMBERED_BODIES = {33: "mediapipe33", 25: "body25", 17: "coco17"}
"""The bodies of MediaPipe Holistic, OpenPose and COCO-WholeBody, by their number of joints."""

Sources = tuple[tuple[int, ...], ...]
"""For each joint that a layout stores, the file's joints whose mean it is: one, or several, or none if never found."""


def in_layout(joints: np.ndarray, names: tuple[str, ...], layout: Layout) -> np.ndarray:
    """Rearrange a file's joints into (poses, the layout's stored joints, D). Raises `ClipError` on a mismatch."""
    sources = _sources(names, layout) if names else None
    if sources is None:
        joints = in_numbered_order(joints, names, layout.stored)
        if joints.shape[1] != layout.stored:
            raise ClipError(f"It has {joints.shape[1]} joints, and the layout, {layout.name}, has {layout.stored}.")
        _refuse_another_order(joints, layout)
        return joints
    matched = joints[:, [source[0] if source else 0 for source in sources]]
    for joint, source in enumerate(sources):
        if len(source) != 1:
            matched[:, joint] = joints[:, source].mean(axis=1) if source else np.nan
    return matched


@lru_cache(maxsize=64)
def layout_by_names(names: tuple[str, ...]) -> Layout | None:
    """Find the built-in layout that the names show: they name all of its joints, or half of them and no others."""

    def rank(layout: Layout) -> tuple[int, int, int]:
        places = _places(names, layout)
        known = len(set(places) - {None})
        shown = known == layout.stored or (known == len(names) and 2 * known >= layout.stored)
        return known if shown else 0, -layout.stored, sum(place == position for position, place in enumerate(places))

    best = max(built_in_layouts().values(), key=rank)
    return best if rank(best)[0] else None


def unused(names: tuple[str, ...], layout: Layout) -> int:
    """Count the file's named joints that the layout makes no use of."""
    sources = _sources(names, layout) if names else None
    return 0 if sources is None else len(names) - len({joint for source in sources for joint in source})


def agree_with_order(names: tuple[str, ...], layout: Layout) -> bool:
    """Tell whether every name that the layout knows stands where the layout has it."""
    return all(place in (None, position) for position, place in enumerate(_places(names, layout)))


@lru_cache(maxsize=64)
def joint_numbers(names: tuple[str, ...]) -> tuple[int, ...]:
    """Extract the numbers from names such as `L0`, `L1`..., if nothing else tells the names apart."""
    pieces = [re.split(r"(\d{1,4})", name) for name in names]
    if {len(piece) for piece in pieces} != {3} or len({(piece[0], piece[2]) for piece in pieces}) > 1:
        return ()
    numbers = tuple(int(piece[1]) for piece in pieces)
    return numbers if max(numbers) <= MOST_JOINTS and len(set(numbers)) == len(numbers) else ()


def in_numbered_order(joints: np.ndarray, names: tuple[str, ...], count: int | None = None) -> np.ndarray:
    """Sort numbered joints by their numbers, which start at 0 or 1 and may have gaps. Leave others as they are."""
    if not (numbers := joint_numbers(names)):
        return joints
    first, last = min(numbers), max(numbers)
    from_one = first > 0 and (last == count if count else first == 1 or bool(geometry.layouts_of_size(last)))
    ordered = np.full((len(joints), last + 1 - from_one, joints.shape[2]), np.nan, dtype=np.float32)
    ordered[:, np.array(numbers) - from_one] = joints
    return ordered


def _places(names: tuple[str, ...], layout: Layout) -> list[int | None]:
    """Find each name among the joints that the layout stores: as it is written, or else under its usual name."""
    stored = layout.joints[: layout.stored]
    written = [find_joint(name, stored) for name in names]
    if any(place is not None for place in written):
        return written
    return [find_joint(name, stored) for name in _usual_names(names)]


@lru_cache(maxsize=64)
def _usual_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """Rename the body's joints in a table that may hold face and hands too: `pose_nose` and `pose_0` become `nose`."""
    short = [_BODY_PREFIX.sub("", name) for name in names]
    numbers = sorted(int(rest) for name, rest in zip(names, short, strict=True) if rest != name and rest.isdecimal())
    if len(numbers) in _NUMBERED_BODIES and len(numbers) < len(names) and numbers[-1] - numbers[0] < len(numbers):
        usual = dict(zip(numbers, built_in_layouts()[_NUMBERED_BODIES[len(numbers)]].joints, strict=False))
        return tuple(usual.get(int(rest), rest) if rest.isdecimal() else rest for rest in short)
    return tuple(name if rest.isdecimal() else rest for name, rest in zip(names, short, strict=True))


@lru_cache(maxsize=64)
def _sources(names: tuple[str, ...], layout: Layout) -> Sources | None:
    """Match the names to the layout, or give None if their numbers or their order count instead."""
    places = _places(names, layout)
    sources = [tuple(j for j, place in enumerate(places) if place == joint) for joint in range(layout.stored)]
    if twice := [joint for joint, source in zip(layout.joints, sources, strict=False) if len(source) > 1]:
        raise ClipError(f"It has the joint {twice[0]} under two names. Use one.")
    if all(sources):
        return tuple(sources)
    if joint_numbers(names):
        return None
    familiar = layout_by_names(names) is not None
    if len(names) == layout.stored and agree_with_order(names, layout) and (layout.bones or any(sources)):
        return None
    if familiar:
        sources = [
            source or _stand_in(joint, _usual_names(names))
            for joint, source in zip(layout.joints, sources, strict=False)
        ]
    lacking = [joint for joint, source in zip(layout.joints, sources, strict=False) if not source]
    unknown = [name for name, place in zip(names, places, strict=True) if place is None]
    # A name that nothing knows may be a lacking joint's, spelt otherwise.
    if 2 * len(lacking) > layout.stored or (unknown and not familiar):
        other = f", and the layout has no joint {unknown[0]!r}" if unknown else ""
        raise ClipError(
            f"It lacks {len(lacking)} joints of the layout, {layout.name}, such as {lacking[0]!r}{other}. "
            "Rename its joints, or train with skeleton.layout set to a TOML file with their names."
        )
    return tuple(sources)


def _stand_in(joint: str, names: tuple[str, ...]) -> tuple[int, ...]:
    """Find the file's joints whose mean can stand in for one that it lacks."""
    for joints, choices in _STAND_INS.items():
        if find_joint(joint, joints.split()) is not None:
            for choice in choices:
                parts = choice.split()
                found = tuple(j for j, name in enumerate(names) if find_joint(name, parts) is not None)
                if len(found) == len(parts):
                    return found
    return ()


def _refuse_another_order(joints: np.ndarray, layout: Layout) -> None:
    """Refuse unnamed joints that are plainly in the order of another layout of the same size."""
    rivals = geometry.layouts_of_size(layout.stored)
    if len(rivals) < 2 or layout not in rivals or not (misfit := geometry.misfit(joints, layout)) > geometry.FITS:
        return
    for rival in rivals:
        if geometry.misfit(joints, rival) <= min(geometry.FITS, misfit - 2 * geometry.CLEARLY):
            raise ClipError(
                f"By the bodies' proportions its joints are in the order of {rival.name}, and the layout is "
                f"{layout.name}. Put them in that order, or name them in a table."
            )
