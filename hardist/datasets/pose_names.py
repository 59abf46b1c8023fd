"""How pose estimators name their output after the video that they were run on."""

import posixpath
import re
from collections.abc import Iterable

from hardist.io.tables import tidy
from hardist.readers.suffixes import PICKLE_SUFFIXES, SKELETON_SUFFIXES, VIDEO_SUFFIXES

POSE_SUFFIXES = {*SKELETON_SUFFIXES, *PICKLE_SUFFIXES, ".json"}

_SLEAP_PROJECT = re.compile(r"^(labels\.v\d+\.\d{3}_|.*?\.\d{3}_(?=.+\.analysis$))", re.IGNORECASE)
"""SLEAP exports each video of a project as `PROJECT.000_VIDEO.analysis.h5`."""
_SLEAP_PREDICTIONS = re.compile(r"(\.\d{6}_\d{6})?\.predictions\b.*", re.IGNORECASE)
"""SLEAP saves `VIDEO.mp4.predictions.slp`, from its window with the time too, and later steps add to that name."""
_DEEPLABCUT_NETWORK = re.compile(r"(DLC|DeepCut)_.*shuffle\d.*|_superanimal_.*|_DLC_3D.*", re.IGNORECASE)
_VIDEO_ENDINGS = "|".join(map(re.escape, sorted(VIDEO_SUFFIXES)))
_OUTPUT_WORDS = re.compile(
    rf"^results_|({_VIDEO_ENDINGS})?([._-](predictions|analysis|tracked|proofread|poses?|keypoints|landmarks|json))*$",
    re.IGNORECASE,
)


def recording_name(file: str) -> str:
    """Give the stem of the video that a pose file was made from. For a video, give its own stem.

    Examples
    --------
    >>> recording_name("m3DLC_resnet50_cageMay1shuffle1_500.h5"), recording_name("m3.mp4.predictions.slp")
    ('m3', 'm3')
    >>> recording_name("cages.000_m3.analysis.h5"), recording_name("m3.avi")
    ('m3', 'm3')
    >>> recording_name("m3.mp4.240131_093000.predictions.cleaned.analysis.csv"), recording_name("results_m3.json")
    ('m3', 'm3')
    """
    stem, ending = posixpath.splitext(file)
    if ending.lower() in VIDEO_SUFFIXES:
        return stem
    name = stem = stem if ending.lower() in POSE_SUFFIXES else file
    for addition in (_SLEAP_PROJECT, _SLEAP_PREDICTIONS, _DEEPLABCUT_NETWORK, _OUTPUT_WORDS):
        name = addition.sub("", name)
    return name or stem


class SourceVideos:
    """The videos among a folder's file names, indexed so that each pose file finds its own in constant time.

    Examples
    --------
    >>> videos = SourceVideos(["m3.MP4", "m4.avi", "m4.mp4", "notes.txt"])
    >>> videos.of("m3DLC_resnet50_cageMay1shuffle1_500.h5"), videos.of("m4.avi.predictions.slp"), videos.of("m4.npy")
    ('m3.MP4', 'm4.avi', None)
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = {}
        for name in names:
            stem, ending = posixpath.splitext(name)
            if ending.lower() in VIDEO_SUFFIXES:
                self._by_stem.setdefault(_folded(stem), []).append(name)

    def of(self, pose_file: str) -> str | None:
        """Give the name of the video that a pose file was made from, or None unless there is exactly one."""
        if not self._by_stem:
            return None
        stems = (posixpath.splitext(pose_file)[0], recording_name(pose_file))
        videos = next((self._by_stem[stem] for stem in map(_folded, stems) if stem in self._by_stem), [])
        if len(videos) > 1:
            videos = [video for video in videos if _folded(video) in _folded(pose_file)]
        return videos[0] if len(videos) == 1 else None


def _folded(name: str) -> str:
    return tidy(name).casefold()
