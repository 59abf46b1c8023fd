"""A moving skeleton as a curve in the Lie algebra se(3) x ... x se(3) (Vemulapalli, Arrate and Chellappa 2014).

Each ordered pair of bones gives the rigid motion that carries one onto the other. A motion is a unit quaternion
(w, x, y, z) and a translation. Its logarithm, a twist, is a rotation vector and a velocity. In quaternions the
logarithm needs no special case at a half turn, where the formula for matrices divides by zero.
"""

import math

import numpy as np

from hardist.core.compiled import compiled

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
RigidMotion = tuple[Quaternion, Vector]
Twist = tuple[Vector, Vector]

ANTIPARALLEL = 1e-3
"""Within this many radians of a half turn, the axis of the shortest rotation is rounding noise, and y is used."""

_SMALL_ANGLE = 1e-4


def bone_pairs(bones: int) -> np.ndarray:
    """List the (bones * (bones - 1), 2) ordered pairs of bones, in the order of `lie_curve`'s columns."""
    return np.argwhere(~np.eye(bones, dtype=bool))


def lie_curve(joints: np.ndarray, bones: np.ndarray, *, frames: int) -> np.ndarray:
    """Compute each pair's twist, resampled along geodesics to evenly spaced times, as (frames, 6 * pairs) float32.

    `joints` is (at least one frame, J, 2 or 3), and `bones` is (B, 2) joint numbers. For bones a->b and c->d, with
    arc(u, v) the shortest rotation from u to v, Q = arc(b - a, +x), R = arc(+x, Q (d - c)) and t = Q (c - a).
    """
    points = np.zeros((*joints.shape[:2], 3))
    points[..., : joints.shape[2]] = joints
    starts, ends = points[:, bones[:, 0]].copy(), points[:, bones[:, 1]].copy()
    pairs = np.ascontiguousarray(bone_pairs(len(bones)))
    curve = np.empty((frames, len(pairs), 6), np.float32)
    _fill_curve(starts, ends - starts, pairs, np.linspace(0, len(joints) - 1, frames), curve)
    return curve.reshape(frames, -1)


@compiled
def logarithm(motion: RigidMotion) -> Twist:
    """Find the twist whose exponential is `motion`, with an angle of at most pi."""
    (w, x, y, z), shift = motion
    sine, cosine = math.sqrt(x * x + y * y + z * z), abs(w)
    angle = 2 * math.atan2(sine, cosine)
    small = angle < _SMALL_ANGLE
    scale = (2 + angle * angle / 12 if small else angle / sine) * (-1 if w < 0 else 1)
    spin = (scale * x, scale * y, scale * z)
    return spin, _turned(shift, spin, -0.5, 1 / 12 if small else (1 - angle * cosine / (2 * sine)) / angle**2)


@compiled
def exponential(twist: Twist, time: float) -> RigidMotion:
    """Compute the rigid motion that results from following `twist` for `time`."""
    (x, y, z), (u, v, w) = twist
    x, y, z = time * x, time * y, time * z
    angle = math.sqrt(x * x + y * y + z * z)
    small = angle < _SMALL_ANGLE
    scale = 0.5 - angle * angle / 48 if small else math.sin(angle / 2) / angle
    cosine = math.cos(angle / 2)
    second = 1 / 6 if small else (1 - 2 * scale * cosine) / angle**2
    shift = _turned((time * u, time * v, time * w), (x, y, z), 2 * scale * scale, second)
    return (cosine, scale * x, scale * y, scale * z), shift


@compiled
def _fill_curve(starts: np.ndarray, bones: np.ndarray, pairs: np.ndarray, times: np.ndarray, out: np.ndarray) -> None:
    for row, time in enumerate(times):
        before = int(time)
        after = min(before + 1, len(bones) - 1)
        for column in range(len(pairs)):
            m, n = pairs[column, 0], pairs[column, 1]
            here, there = _relative(starts, bones, before, m, n), _relative(starts, bones, after, m, n)
            step = exponential(logarithm(_compose(_inverse(here), there)), time - before)
            spin, velocity = logarithm(_compose(here, step))
            for axis in range(3):
                out[row, column, axis], out[row, column, 3 + axis] = spin[axis], velocity[axis]


@compiled
def _relative(starts: np.ndarray, bones: np.ndarray, frame: int, m: int, n: int) -> RigidMotion:
    """Express bone n in the frame of reference of bone m."""
    w, x, y, z = _arc_from_x(_at(bones, frame, m))
    onto_x = (w, -x, -y, -z)
    a = _at(starts, frame, m)
    c = _at(starts, frame, n)
    return _arc_from_x(_rotate(onto_x, _at(bones, frame, n))), _rotate(onto_x, (c[0] - a[0], c[1] - a[1], c[2] - a[2]))


@compiled
def _arc_from_x(target: Vector) -> Quaternion:
    x, y, z = target
    length = math.sqrt(x * x + y * y + z * z)
    if length == 0:
        return 1.0, 0.0, 0.0, 0.0
    if x < 0 and y * y + z * z < (ANTIPARALLEL * length) ** 2:
        return 0.0, 0.0, 1.0, 0.0
    scale = 1 / math.sqrt(2 * length * (length + x))
    return (length + x) * scale, 0.0, -z * scale, y * scale


@compiled
def _compose(first: RigidMotion, second: RigidMotion) -> RigidMotion:
    ((a, b, c, d), t), ((w, x, y, z), u) = first, second
    turn = (
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    )
    u = _rotate(first[0], u)
    return turn, (t[0] + u[0], t[1] + u[1], t[2] + u[2])


@compiled
def _inverse(motion: RigidMotion) -> RigidMotion:
    (w, x, y, z), t = motion
    return (w, -x, -y, -z), _rotate((w, -x, -y, -z), (-t[0], -t[1], -t[2]))


@compiled
def _rotate(turn: Quaternion, vector: Vector) -> Vector:
    return _turned(vector, (turn[1], turn[2], turn[3]), 2 * turn[0], 2.0)


@compiled
def _turned(v: Vector, axis: Vector, first: float, second: float) -> Vector:
    """Compute (I + first W + second W^2) v, where W v = axis x v.

    A rotation, its Jacobian and their inverses all have this form.
    """
    x, y, z = axis
    a, b, c = y * v[2] - z * v[1], z * v[0] - x * v[2], x * v[1] - y * v[0]
    return (
        v[0] + first * a + second * (y * c - z * b),
        v[1] + first * b + second * (z * a - x * c),
        v[2] + first * c + second * (x * b - y * a),
    )


@compiled
def _at(vectors: np.ndarray, frame: int, bone: int) -> Vector:
    return vectors[frame, bone, 0], vectors[frame, bone, 1], vectors[frame, bone, 2]
