"""Videos that show the same frames or the same scene, found from their signatures in near-linear time."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hardist.readers.signature import MOTION, SCENE

_SAME_FRAMES = 0.95
_SAME_SCENE = (0.83, 0.9, 0.95)
"""Cosines. The stricter ones serve where the first chains unrelated videos together."""
_ONE_SETTING = 0.6
"""The mean cosine within a set of videos above which they all show one place, and are no chain."""
_LARGEST_SHARE = 0.2
_LEAF, _TREES, _NEIGHBOURS = 512, 6, 4


def near_duplicates(signatures: np.ndarray) -> list[np.ndarray]:
    """Find sets of rows that begin with the same frames, whatever their size, codec or quality."""
    pairs, _ = _neighbours(signatures[MOTION], _SAME_FRAMES)
    scenes = signatures[SCENE]
    kept = []
    for part in np.array_split(np.unique(np.sort(pairs), axis=0), len(pairs) // _LEAF + 1):
        kept.append(part[np.einsum("ij,ij->i", _unit(scenes[part[:, 0]]), _unit(scenes[part[:, 1]])) > _SAME_SCENE[1]])
    return _components(len(signatures), np.concatenate(kept))


def same_scenes(signatures: np.ndarray) -> list[np.ndarray]:
    """Find sets of rows that show one scene. There are none if a fixed camera filmed much of the data."""
    scenes = signatures[SCENE]
    count = len(signatures)
    pairs, cosines = _neighbours(scenes, _SAME_SCENE[0])
    found = []
    fixed = 0
    largest = min(max(_LARGEST_SHARE * count, 2), 200)
    for least in _SAME_SCENE:
        chained = np.zeros(count, bool)
        for rows in _components(count, pairs[cosines > least]):
            if len(rows) <= largest:
                found.append(rows)
            else:
                centre = _unit(scenes[rows[:: len(rows) // 1000 + 1]]).mean(axis=0)
                chained[rows] = is_chain = centre @ centre < _ONE_SETTING
                fixed += 0 if is_chain else len(rows)
        pairs, cosines = pairs[chained[pairs[:, 0]]], cosines[chained[pairs[:, 0]]]
    return found if fixed < count / 3 else []


def _neighbours(vectors: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Pair each row with its nearest few above the cosine `least`, by random projection trees. Gives cosines too."""
    random = np.random.default_rng(0)
    pairs = [np.empty((0, 2), int)]
    cosines = [np.empty(0, np.float32)]
    rows = np.flatnonzero(vectors.any(axis=1))
    for _ in range(_TREES if len(rows) > 4 * _LEAF else 1):
        for leaf in _leaves(vectors, rows, random) if len(rows) > 4 * _LEAF else [rows]:
            unit = _unit(vectors[leaf])
            alike = unit @ unit.T
            np.fill_diagonal(alike, -1)
            similar = np.flatnonzero(alike.max(axis=1, initial=-1) > least)
            if len(similar):
                count = min(_NEIGHBOURS, len(leaf) - 1)
                nearest = np.argpartition(alike[similar], -count, axis=1)[:, -count:]
                similar, nearest = similar.repeat(count), nearest.ravel()
                kept = alike[similar, nearest] > least
                pairs.append(np.column_stack([leaf[similar], leaf[nearest]])[kept])
                cosines.append(alike[similar, nearest][kept])
    return np.concatenate(pairs), np.concatenate(cosines)


def _leaves(vectors: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Halve the rows again and again, each time along the line between two of them."""
    if len(rows) <= _LEAF:
        yield rows
        return
    first, second = _unit(vectors[random.choice(rows, 2, replace=False)])
    along = np.concatenate(
        [_unit(vectors[part]) @ (first - second) for part in np.array_split(rows, len(rows) // _LEAF)]
    )
    for half in np.array_split(rows[np.argsort(along, kind="stable")], 2):
        yield from _leaves(vectors, half, random)


def _components(count: int, pairs: np.ndarray) -> list[np.ndarray]:
    graph = coo_array((np.ones(len(pairs), bool), (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    member_of = connected_components(graph, directed=False)[1]
    linked = np.unique(pairs)
    linked = linked[np.argsort(member_of[linked], kind="stable")]
    return np.split(linked, np.flatnonzero(np.diff(member_of[linked])) + 1) if len(linked) else []


def _unit(vectors: np.ndarray) -> np.ndarray:
    real = vectors.astype(np.float32)
    return np.asarray(real / np.sqrt(np.einsum("ij,ij->i", real, real)).clip(1)[:, None])
