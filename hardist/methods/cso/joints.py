"""The few joints that matter: poses made of those alone, and three ways to choose them.

A choice is judged by a quick proxy for the classifier: ridge regression on the Fourier pyramids of the joints'
positions, with no warping. It takes about a millisecond, so a search can try thousands.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, islice

import numpy as np

from hardist.methods.cso.chicken_swarm import Swarm, search
from hardist.methods.cso.masks import margins, soft_errors
from hardist.vision.body import Bones
from hardist.vision.pyramid import fourier_pyramid

Joints = tuple[int, ...]
"""Numbers in the layout, in order."""
Loss = Callable[[Joints], float]
Split = tuple[np.ndarray, np.ndarray]
"""The rows that train, and those held out."""

_RIDGE = 0.1
_OFFSET = 2
"""Makes most coordinates positive, since the pyramid keeps only magnitudes."""
_TINY = 1e-12


def normalise_alone(joints: np.ndarray) -> np.ndarray:
    """Centre (..., frames, K, D) poses on their mean position and scale them to unit spread, using no other joint."""
    middles = joints.mean(axis=-2, keepdims=True)
    spread = np.sqrt(np.square(joints - middles).sum(axis=-1).mean(axis=(-2, -1)))[..., None, None, None]
    return np.asarray((joints - middles.mean(axis=-3, keepdims=True)) / (spread + _TINY) + _OFFSET, np.float32)


def bones_between(joints: Sequence[int], bones: Bones) -> np.ndarray:
    """Connect each joint to its nearest ancestor among `joints`, or else to the topmost of them.

    Returns (K - 1, 2) positions in `joints`.
    """
    parent_of = {child: parent for parent, child in bones}
    position = {joint: place for place, joint in enumerate(joints)}

    def ancestor(joint: int) -> int | None:
        while joint in parent_of:
            joint = parent_of[joint]
            if joint in position:
                return position[joint]
        return None

    parents = [ancestor(joint) for joint in joints]
    top = parents.index(None)
    return np.array([(top if parent is None else parent, row) for row, parent in enumerate(parents) if row != top])


@dataclass(frozen=True)
class StandIn:
    """A quick proxy for the classifier, on some clips."""

    poses: np.ndarray
    """(clips, frames, joints, D) as they were read, at one length."""
    targets: np.ndarray

    def scores(self, joints: Joints, splits: Sequence[Split]) -> np.ndarray:
        """Score the held-out rows of each split in turn, as (rows, classes)."""
        curves = normalise_alone(self.poses[:, :, list(joints)]).reshape(*self.poses.shape[:2], -1)
        vectors = fourier_pyramid(curves).reshape(len(curves), -1)
        vectors -= vectors.mean(axis=0)
        gram = vectors @ vectors.T
        gram /= gram.diagonal().mean() + _TINY
        signs = np.where(self.targets, 1, -1).astype(np.float32)
        scores = []
        for train, test in splits:
            mean = signs[train].mean(axis=0)
            system = gram[np.ix_(train, train)] + _RIDGE * np.eye(len(train), dtype=np.float32)
            scores.append(gram[np.ix_(test, train)] @ np.linalg.solve(system, signs[train] - mean) + mean)
        return np.concatenate(scores)

    def loss(self, splits: Sequence[Split]) -> Loss:
        """Make a loss that smoothly counts the errors on the held-out rows. It is cached for each set of joints."""
        targets = self.targets[np.concatenate([test for _, test in splits])]
        return cache(lambda joints: float(soft_errors(margins(self.scores(joints, splits), targets)).mean()))


def joints_of(position: np.ndarray, count: int) -> Joints:
    """Choose the `count` joints in which a bird's position is largest."""
    return tuple(sorted(np.argsort(-position, kind="stable")[:count].tolist()))


def swarm_search(
    loss: Loss, total: int, count: int, *, iterations: int, population: int, improved: bool, seed: int
) -> Swarm:
    """Search for `count` of `total` joints, and return the final swarm."""

    def fitness(positions: np.ndarray) -> np.ndarray:
        return np.array([loss(joints_of(position, count)) for position in positions])

    swarms = search(fitness, total, population=population, improved=improved, seed=seed)
    return next(islice(swarms, iterations, None))


def greedy_order(loss: Loss, total: int, count: int) -> list[int]:
    """Choose `count` joints greedily: the best pair first, and then the joint that helps most, one at a time."""
    chosen = list(min(combinations(range(total), 2), key=loss))
    while len(chosen) < count:
        others = (joint for joint in range(total) if joint not in chosen)
        chosen.append(min(others, key=lambda joint: loss(tuple(sorted([*chosen, joint])))))
    return chosen
