"""Recognise files by name. This is apart from the readers, so that finding files imports none of them."""

import re
from collections.abc import Iterable

VIDEO_SUFFIXES = {
    *(".3g2", ".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".h264", ".hevc", ".m2ts", ".m4v", ".mkv"),
    *(".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
}
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx"}
SKELETON_SUFFIXES = {".npy", ".npz", ".skeleton", ".h5", ".hdf5", ".slp", *TABLE_SUFFIXES}
PICKLE_SUFFIXES = {".pkl", ".pickle"}
"""Pose files that are refused, since loading them would run their code."""
PROJECT_SUFFIXES = (".boris", ".eaf", ".pfsx")
"""What BORIS and ELAN save. hardist writes none at the top of an OUT, so they may share a folder with its results."""
CORRECTIONS_ENDING = ".people.csv"
"""With a video's stem, the name of the table that corrects its people's numbers."""
SEQUENCE_INFO = "seqinfo.ini"
"""MOTChallenge's file that states the `frameRate` of a folder of pictures. It lies in that folder or beside it."""


def is_openpose_frame(name: str) -> bool:
    """Tell whether a file is named as one frame of an OpenPose folder: `a_000000000012_keypoints.json`, `a.12.json`."""
    return re.search(r"(_keypoints|\d)\.json$", name, re.IGNORECASE) is not None


def is_picture(name: str) -> bool:
    return name.lower().endswith(PICTURE_SUFFIXES)


def split_frame_name(name: str) -> tuple[str, int] | None:
    """Split the name of one frame's file into the text before its last number, and that number.

    Examples
    --------
    >>> split_frame_name("take2_img_00012.jpg"), split_frame_name("cover.jpg")
    (('take2_img_', 12), None)
    """
    match = re.fullmatch(r"(.*?)(\d{1,18})\D*\.\w+", name, re.DOTALL)
    return (match[1], int(match[2])) if match else None


def frame_files(names: Iterable[str]) -> list[str]:
    """Choose, among a folder's files, those that are the frames of one clip: OpenPose's, or arrays, or pictures."""
    visible = sorted(name for name in names if not name.startswith("."))
    numbered = [name for name in visible if split_frame_name(name)]
    openpose = [name for name in visible if is_openpose_frame(name)]
    arrays = [name for name in numbered if name.lower().endswith(".npy")]
    # Folders of extracted frames often hold their optical flow too.
    pictures = [name for name in numbered if is_picture(name) and not name.startswith("flow_")]
    return openpose or arrays or pictures or [name for name in visible if name.lower().endswith(".json")]
