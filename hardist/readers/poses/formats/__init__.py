"""Load pose files, with a module for each format. The content of a file shows which format it is in."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hardist.core.tracks import Tracks
from hardist.errors import ClipError
from hardist.readers.poses.formats import arrays, deeplabcut, kinect, npz, openpose, results, sleap, tables
from hardist.readers.poses.formats.files import MOST_BODIES, MOST_FRAMES, PoseFile
from hardist.readers.poses.missing import without_placeholders
from hardist.readers.suffixes import PICKLE_SUFFIXES, SKELETON_SUFFIXES

__all__ = ["FORMATS", "PoseFile", "load"]

Loader = Callable[[PoseFile], Tracks | None]
"""It gives None for a file that is not in its format, and raises `ClipError` for a faulty one that is."""

FORMATS: dict[str, tuple[Loader, ...]] = {
    ".npy": (arrays.load,),
    ".npz": (npz.load,),
    ".json": (results.load, openpose.load),
    ".skeleton": (kinect.load_ntu,),
    ".slp": (sleap.load_project,),
    **dict.fromkeys((".h5", ".hdf5"), (sleap.load_analysis, sleap.load_project, deeplabcut.load_hdf5)),
    **dict.fromkeys((".csv", ".tsv", ".xlsx"), (deeplabcut.load_csv, tables.load)),
    ".txt": (kinect.load_numbers, deeplabcut.load_csv, tables.load),
}
"""For each ending, the loaders in the order in which they are tried."""


def load(file: PoseFile) -> Tracks:
    """Load all that a file holds, with NaN for the joints that it marks as missing."""
    if file.suffix in PICKLE_SUFFIXES:
        raise ClipError(
            "It is a pickle, and loading one runs its code. If you trust it, load it yourself and save each clip with "
            "numpy.save; for MMAction2, numpy.concatenate([keypoint, keypoint_score[..., None]], axis=-1)."
        )
    if file.suffix not in FORMATS:
        raise ClipError(f"It is not a pose file. Those are {', '.join(sorted(SKELETON_SUFFIXES))} or OpenPose folders.")
    if not file.size:
        raise ClipError("The file is empty.")
    tracks = next(filter(None, (loader(file) for loader in FORMATS[file.suffix])), None)
    if tracks is None:
        raise ClipError("It is an HDF5 file of neither DeepLabCut nor SLEAP. Save its poses as .npy or as a table.")
    if tracks.frames > MOST_FRAMES:
        raise ClipError(f"It spans {tracks.frames:,} frames and the limit is {MOST_FRAMES:,}. Cut it into parts.")
    joints = without_placeholders(tracks.joints)
    if len(joints) > MOST_BODIES:
        crowd = np.bincount(tracks.frame, weights=np.isfinite(joints[..., 0]).any(axis=1)).max()
        if crowd > MOST_BODIES:
            raise ClipError(f"It has {crowd:,.0f} bodies in one frame and the limit is {MOST_BODIES}.")
    return tracks if joints is tracks.joints else replace(tracks, joints=joints)
