"""Joints that were not found: how files mark them, and how they are filled in."""

from dataclasses import replace

import numpy as np

from hardist.core.tracks import Tracks
from hardist.readers.poses.layouts import Layout


def without_placeholders(joints: np.ndarray) -> np.ndarray:
    """(poses, J, D) float32, with NaN for every joint that is all 0, all -1, or not finite."""
    if not joints.size:
        return joints.astype(np.float32)
    size = np.abs(joints)
    if size.min() > 0 and size.max() < 1e9 and not (joints[..., 0] == -1).any():
        return joints.astype(np.float32, copy=False)
    axes = [joints[..., axis] for axis in range(joints.shape[-1])]
    zero = np.logical_and.reduce([axis == 0 for axis in axes])
    lost = zero | np.logical_and.reduce([axis == -1 for axis in axes])
    lost |= ~np.logical_and.reduce([np.abs(axis) < 1e9 for axis in axes])
    joints = np.where(lost[..., None], np.nan, joints).astype(np.float32, copy=False)
    # Poses that were centred have a joint at zero in every frame, with the body around it.
    rows = np.flatnonzero(~lost.all(axis=1))
    if len(rows) and len(centres := np.flatnonzero(zero[rows].all(axis=0))):
        flat = joints[rows, :, :2]
        around = (np.fmin.reduce(flat, axis=1) <= 0) & (np.fmax.reduce(flat, axis=1) >= 0)
        if around.all(axis=1).mean() > 0.5:
            joints[rows[:, None], centres] = 0
    return joints


def as_confidence(scores: np.ndarray) -> np.ndarray | None:
    """Scores from 0 to about 1, though they were percentages; None if the exporter never filled them in."""
    best = np.fmax.reduce(scores, axis=None, initial=0)
    return (scores / (100 if best > 10 else 1)).astype(np.float32) if best > 0 else None


def confident(tracks: Tracks, least: float) -> Tracks:
    """With NaN for joints whose confidence is 0 or under `least`, and without the rows that then show no body."""
    if tracks.confidence is not None:
        unsure = (tracks.confidence < least) | (tracks.confidence == 0)
        tracks = replace(tracks, joints=np.where(unsure[..., None], np.float32(np.nan), tracks.joints))
    found = np.isfinite(tracks.joints[..., 0])
    return tracks if found.all() else tracks.take(found.any(axis=1))


def filled(joints: np.ndarray, frame: np.ndarray, frames: int, layout: Layout) -> np.ndarray:
    """(frames, J, D) with no gaps, from one person's poses in some of the frames.

    A lost joint moves with its parent; one that is never found sits on it. Without bones, the joint that is found most
    often is the parent of all the others.
    """
    found = np.isfinite(joints[..., 0])
    if len(joints) == frames and found.all():
        return joints
    span = np.arange(frame[0], frame[-1] + 1)

    def interpolated(values: np.ndarray, known: np.ndarray) -> np.ndarray | float:
        if not known.any():
            return 0.0
        return np.stack([np.interp(span, frame[known], axis) for axis in values[known].T], axis=1)

    root = layout.root if layout.bones else int(found.sum(axis=0).argmax())
    bones = layout.bones or [(root, joint) for joint in range(joints.shape[1]) if joint != root]
    anchor = next(joint for joint in (root, *(child for _, child in bones)) if found[:, joint].any())
    whole = np.empty((len(span), *joints.shape[1:]), dtype=np.float32)
    whole[frame - frame[0]] = joints
    whole[:, root] = interpolated(joints[:, anchor], found[:, anchor])
    complete = found.sum(axis=0) == len(span)
    for parent, child in bones:
        if not complete[child]:
            offsets = joints[:, child] - whole[frame - frame[0], parent]
            whole[:, child] = whole[:, parent] + interpolated(offsets, found[:, child])
    return whole[(np.arange(frames) - frame[0]).clip(0, len(span) - 1)]
