"""Find the joints that a file marks as missing, and fill them in."""

from dataclasses import replace

import numpy as np

from hardist.core.tracks import Tracks
from hardist.readers.poses.layouts import Layout

_LARGEST = 1e9
"""A larger coordinate is a placeholder too."""


def without_placeholders(joints: np.ndarray) -> np.ndarray:
    """Give (poses, J, D) float32 joints, with NaN for every joint that is all 0, all -1, or not finite."""
    if not joints.size:
        return joints.astype(np.float32)
    magnitudes = np.abs(joints)
    if magnitudes.min() > 0 and magnitudes.max() < _LARGEST and not (joints[..., 0] == -1).any():
        return joints.astype(np.float32, copy=False)
    is_zero = _on_all_axes(joints == 0)
    is_missing = is_zero | _on_all_axes(joints == -1) | ~_on_all_axes(magnitudes < _LARGEST)
    joints = _blanked(joints, is_missing)
    if not is_zero.any():
        return joints
    # Poses that were centred have a joint at zero in every frame, with the body around it.
    rows = np.flatnonzero(~is_missing.all(axis=1))
    if len(rows) and len(centres := np.flatnonzero(is_zero[rows].all(axis=0))):
        flat = joints[rows, :, :2]
        surrounds_zero = (np.fmin.reduce(flat, axis=1) <= 0) & (np.fmax.reduce(flat, axis=1) >= 0)
        if surrounds_zero.all(axis=1).mean() > 0.5:
            joints[rows[:, None], centres] = 0
    return joints


def as_confidence(scores: np.ndarray) -> np.ndarray | None:
    """Scale scores or percentages to lie from 0 to about 1. Give None if the exporter never filled them in."""
    best = np.fmax.reduce(scores, axis=None, initial=0)
    return (scores / (100 if best > 10 else 1)).astype(np.float32, copy=False) if best > 0 else None


def confident(tracks: Tracks, least: float) -> Tracks:
    """Mark joints whose confidence is 0 or under `least` as missing, and drop the rows that then show no body."""
    found = np.isfinite(tracks.joints[..., 0])
    if tracks.confidence is not None:
        unsure = found & ((tracks.confidence < least) | (tracks.confidence == 0))
        if unsure.any():
            tracks = replace(tracks, joints=_blanked(tracks.joints, unsure))
            found &= ~unsure
    shows_body = found.any(axis=1)
    return tracks if shows_body.all() else tracks.take(np.flatnonzero(shows_body))


def filled(joints: np.ndarray, frame: np.ndarray, frames: int, layout: Layout) -> np.ndarray:
    """Interpolate one person's poses, which are in some of the frames, to (frames, J, D) with no gaps.

    An occluded joint moves with its parent, and one that is never found sits on it. Without bones, the joint that is
    found most often is the parent of all the others.
    """
    if len(joints) == frames and np.isfinite(joints[..., 0]).all():
        return joints
    span = frame[-1] + 1 - frame[0]
    series = np.full((span, *joints.shape[1:]), np.nan, np.float32)
    series[frame - frame[0]] = joints
    series = np.ascontiguousarray(series.transpose(1, 2, 0))  # (J, D, span)
    found = np.isfinite(series[:, 0])

    root = layout.root if layout.bones else int(np.count_nonzero(found, axis=1).argmax())
    bones = layout.bones or [(root, joint) for joint in range(len(series)) if joint != root]
    anchor = next(joint for joint in (root, *(child for _, child in bones)) if found[joint].any())
    series[root] = series[anchor]
    _fill_gaps(series[root], found[anchor], np.zeros_like(series[root]))
    for parent, child in bones:
        _fill_gaps(series[child], found[child], series[parent])
    return np.pad(series.transpose(2, 0, 1), [(frame[0], frames - frame[-1] - 1), (0, 0), (0, 0)], "edge")


def _fill_gaps(joint: np.ndarray, found: np.ndarray, parent: np.ndarray) -> None:
    """Fill a joint's (D, frames) gaps in place, by interpolating its offset from its parent."""
    gaps = np.flatnonzero(~found)
    if len(gaps) == len(found):
        joint[:] = parent
    elif len(gaps):
        borders_gap = np.zeros(len(found) + 2, bool)
        borders_gap[gaps] = borders_gap[gaps + 2] = True
        borders = np.flatnonzero(borders_gap[1:-1] & found)
        for values, parent_values in zip(joint, parent, strict=True):
            values[gaps] = parent_values[gaps] + np.interp(gaps, borders, values[borders] - parent_values[borders])


def _on_all_axes(holds: np.ndarray) -> np.ndarray:
    """Compute `holds.all(axis=-1)`, several times faster than NumPy does for so short an axis."""
    return np.asarray(np.logical_and.reduce([holds[..., axis] for axis in range(holds.shape[-1])]))


def _blanked(joints: np.ndarray, is_missing: np.ndarray) -> np.ndarray:
    """Copy joints as float32, with NaN where (poses, J) `is_missing` is set."""
    with np.errstate(over="ignore"):
        blanked = joints.astype(np.float32, order="C")
    blanked.reshape(-1, joints.shape[-1])[np.flatnonzero(is_missing)] = np.nan
    return blanked
