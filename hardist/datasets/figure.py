"""An articulated figure in 3D, and the actions that it can perform.

Joints are in metres, in the order of the `openni15` layout, with y up and the floor at 0. The camera looks along -z.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hardist.vision.body import turn

Angles = dict[str, np.ndarray | float]
"""A pose as its difference from standing. `lean` bends the trunk and `hop` lifts the body, in metres. A limb's angle,
such as `right forearm out`, is in radians from hanging straight down, `forward` or `out` to the side."""


def _both(**angles: np.ndarray | float) -> Angles:
    return {f"{side} {name.replace('_', ' ')}": a for name, a in angles.items() for side in ("left", "right")}


def _pulse(phase: np.ndarray) -> np.ndarray:
    """Rise from 0 to 1 and fall back, once in 2 pi."""
    return (1 - np.cos(phase)) / 2


def _jog(phase: np.ndarray) -> Angles:
    angles: Angles = {"lean": 0.12, "hop": 0.04 * _pulse(2 * phase)}
    for side, stride in (("left", np.sin(phase)), ("right", -np.sin(phase))):
        knee = stride.clip(min=0)
        angles |= {f"{side} thigh forward": 1.1 * knee, f"{side} shin forward": -0.7 * knee}
        angles |= {f"{side} arm forward": -0.6 * stride, f"{side} forearm forward": 1.5 - 0.6 * stride}
    return angles


def _wave(phase: np.ndarray) -> Angles:
    return {"right arm out": 1.9 + 0.15 * np.sin(1.5 * phase), "right forearm out": 2.7 + 0.6 * np.sin(1.5 * phase)}


def _jump(phase: np.ndarray) -> Angles:
    star = _pulse(phase)
    limbs = _both(arm_out=2.3 * star, forearm_out=2.7 * star, thigh_out=0.35 * star, shin_out=0.35 * star)
    return limbs | {"hop": 0.12 * _pulse(2 * phase)}


def _squat(phase: np.ndarray) -> Angles:
    low = _pulse(0.7 * phase)
    limbs = _both(thigh_forward=1.4 * low, shin_forward=-0.55 * low, arm_forward=1.4 * low, forearm_forward=1.4 * low)
    return limbs | {"lean": 0.55 * low}


def _punch(phase: np.ndarray) -> Angles:
    angles: Angles = {"lean": 0.1, "left thigh forward": 0.35, "right thigh forward": -0.1, "right shin forward": -0.4}
    for side, reach in (("left", _pulse(phase) ** 3), ("right", _pulse(phase + np.pi) ** 3)):
        angles |= {f"{side} arm forward": 0.3 + 1.25 * reach, f"{side} forearm forward": 2.5 - 1.05 * reach}
    return angles


def _kick(phase: np.ndarray) -> Angles:
    knee = _pulse(0.8 * phase)
    leg: Angles = {"right thigh forward": 1.35 * knee, "right shin forward": 2.4 * knee**3 - 0.9 * knee}
    return leg | _both(arm_out=0.2 + 0.4 * knee, forearm_forward=0.9) | {"lean": -0.25 * knee}


ACTIONS: dict[str, Callable[[np.ndarray], Angles]] = {
    "wave": _wave,
    "squat": _squat,
    "jump": _jump,
    "punch": _punch,
    "kick": _kick,
    "jog": _jog,
}

_STANDING = _both(arm_out=0.14, forearm_out=0.08, forearm_forward=0.15, thigh_out=0.03)
_EASING = 0.2
"""Seconds in which an action takes over from standing, and gives way to it."""


@dataclass(frozen=True)
class Person:
    """How someone is built and how they move, as factors near 1."""

    height: float
    width: float
    tempo: float
    vigour: float

    @classmethod
    def random(cls, random: np.random.Generator) -> Self:
        return cls(*random.uniform([0.88, 0.85, 0.85, 0.85], [1.08, 1.2, 1.2, 1.1]))


def perform(
    person: Person, script: Sequence[tuple[str, int, int]], frames: int, fps: float, random: np.random.Generator
) -> np.ndarray:
    """Animate (frames, 15, 3) joints that do each (action, start frame, end frame), and stand idle in between."""
    time = np.arange(frames) / fps
    names = [*_both(**{f"{b}_{w}": 0 for b in ("arm", "forearm", "thigh", "shin") for w in ("forward", "out")}), "lean"]
    sway = 0.04 * np.sin(random.uniform(1, 3, (len(names), 1)) * time + random.uniform(0, 7, (len(names), 1)))
    angles = {name: _STANDING.get(name, 0) + row for name, row in zip(names, sway, strict=True)} | {"hop": 0 * time}
    for action, start, end in script:
        since = time - start / fps
        phase = 2 * np.pi * person.tempo * random.uniform(0.9, 1.1) * since + random.uniform(0, 1.5)
        weight = _pulse(np.pi * np.clip(np.minimum(since + 1 / fps, end / fps - time) / _EASING, 0, 1))
        weight *= person.vigour * random.uniform(0.92, 1.05)
        for name, angle in ACTIONS[action](phase).items():
            angles[name] = angles[name] + weight * angle
    facing = random.choice([-1, 1]) * random.uniform(0.6, 1.0)
    return turn(_joints(person, angles), np.array(facing))


def _joints(person: Person, angles: dict[str, np.ndarray]) -> np.ndarray:
    """Forward kinematics, facing +z."""
    spine = np.stack([0 * angles["lean"], np.cos(angles["lean"]), np.sin(angles["lean"])], axis=1)
    arms: list[np.ndarray] = []
    legs: list[np.ndarray] = []
    for side, sign in (("left", 1), ("right", -1)):
        across = np.array([sign * person.width, 0, 0])
        arms.append(0.5 * spine + 0.18 * across)
        legs.append(0 * spine + 0.09 * across)
        for limb, bone, length in (
            (arms, "arm", 0.3),
            (arms, "forearm", 0.3),
            (legs, "thigh", 0.44),
            (legs, "shin", 0.44),
        ):
            forward, out = angles[f"{side} {bone} forward"], angles[f"{side} {bone} out"]
            direction = [sign * np.sin(out), -np.cos(out) * np.cos(forward), np.cos(out) * np.sin(forward)]
            limb.append(limb[-1] + length * np.stack(direction, axis=1))
    joints = person.height * np.stack([0.72 * spine, 0.5 * spine, 0.25 * spine, *arms, *legs], axis=1)
    joints[..., 1] += (angles["hop"] - joints[:, [11, 14], 1].min(axis=1))[:, None]
    # The feet stay where they are, or the one that bears the weight does.
    bearing = np.exp(-20 * joints[:, [11, 14], 1])
    joints[..., 2] -= np.average(joints[:, [11, 14], 2], weights=bearing, axis=1)[:, None]
    return joints
