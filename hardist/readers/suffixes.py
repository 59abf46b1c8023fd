"""The endings of the files that hardist reads, apart from the readers so that finding files imports none of them."""

import re

VIDEO_SUFFIXES = {
    *(".3g2", ".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".h264", ".hevc", ".m2ts", ".m4v", ".mkv"),
    *(".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
}
TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}
SKELETON_SUFFIXES = {".npy", ".npz", ".skeleton", ".h5", ".hdf5", ".slp", *TABLE_SUFFIXES}
PICKLE_SUFFIXES = {".pkl", ".pickle"}
"""Pose files that are refused, since loading them would run their code."""


def is_openpose_frame(name: str) -> bool:
    """Whether a file is named as one frame of an OpenPose folder: `clip_000000000012_keypoints.json`, `a.0012.json`."""
    return re.search(r"(_keypoints|\d)\.json$", name, re.IGNORECASE) is not None


PROJECT_SUFFIXES = (".boris", ".eaf", ".pfsx")
"""What BORIS and ELAN save. hardist writes none at the top of an OUT, so they may share a folder with its results."""
