"""Find the clips among the files of a folder."""

import posixpath
import re
from collections.abc import Sequence
from itertools import filterfalse

from hardist.core.clips import Kind
from hardist.datasets.frame_folders import picture_folders, pose_results, with_array_folders
from hardist.datasets.pose_names import POSE_SUFFIXES, recording_name
from hardist.io import storage
from hardist.readers.suffixes import (
    CORRECTIONS_ENDING,
    PICKLE_SUFFIXES,
    PROJECT_SUFFIXES,
    SKELETON_SUFFIXES,
    TABLE_SUFFIXES,
    VIDEO_SUFFIXES,
    is_openpose_frame,
    split_frame_name,
)

_LITTER = {"__macosx", "@eadir", "thumbs.db", "desktop.ini", "icon\r", "$recycle.bin"}
_IS_HIDDEN = re.compile(rf"/(\.|~\$|({'|'.join(map(re.escape, _LITTER))})/)").search
"""Of a path in lower case, between two slashes."""
_BONE_LENGTHS = re.compile(r"(DLC|DeepCut)_[^/]*_skeleton\.(h5|csv)$")
"""What DeepLabCut's `analyzeskeleton` writes beside the poses."""
_MARKED = re.compile(r"DLC_.*_(labeled|full)\.\w+$")
_MOT_TABLES = ("gt/gt.txt", "det/det.txt")
_PREFERRED = (".h5", ".hdf5", ".slp")


def suffix(path: str) -> str:
    """Give a file's ending in lower case, as `splitext` would, at half its cost."""
    stem, dot, ending = storage.basename(path).lstrip(".").rpartition(".")
    return (dot + ending).lower() if stem else ""


def kind_of(path: str, folder: Kind | None = None) -> Kind:
    """Tell what a clip holds from its name or, for a folder of frames, from the kind of those."""
    return folder or ("skeleton" if suffix(path) in POSE_SUFFIXES else "video")


def visible_files(url: str) -> list[str]:
    """List the files under a folder, less corrections of people and what systems and earlier runs left there."""
    names = storage.list_names(url)
    runs = tuple(name.removesuffix("hardist.json") for name in names if name.endswith("/hardist.json"))
    projects = [name for name in names if name.lower().endswith(PROJECT_SUFFIXES)]
    beside_results = {name for name in projects if f"{posixpath.dirname(name)}/" in runs}
    if "hardist.json" in names:
        runs += ("previous/", "new-results/")
    if "hardist.json" in names and any("/" not in name for name in projects):
        runs += ("export/", "previews/", "videos/")  # A model's guesses are not the user's labels.
    return [
        name
        for name in names
        if (name in beside_results or not name.startswith(runs))
        and not name.lower().endswith(CORRECTIONS_ENDING)
        and not _IS_HIDDEN(f"/{name.lower()}/")
    ]


def clip_paths(url: str, files: Sequence[str], kind: Kind | None) -> list[str]:
    """Choose the clips of a kind, or of the likeliest kind, among the files under `url`. A folder of frames is one."""
    videos, skeletons, tables, frames, pickles = (list[str]() for _ in range(5))
    sequences = picture_folders(files)
    sequence_parents = {posixpath.dirname(folder) for folder in sequences}
    for name in files:
        if name.endswith(".txt") and posixpath.dirname(name) in sequences and split_frame_name(name):
            continue  # One picture's boxes.
        if name.endswith(_MOT_TABLES) and posixpath.dirname(posixpath.dirname(name)) in sequence_parents:
            continue
        ending = suffix(name)
        if ending in VIDEO_SUFFIXES:
            videos.append(name)
        elif ending in SKELETON_SUFFIXES - TABLE_SUFFIXES:
            skeletons.append(name)
        elif ending in TABLE_SUFFIXES and not posixpath.basename(name).lower().startswith("readme"):
            tables.append(name)
        elif ending in PICKLE_SUFFIXES:
            pickles.append(name)
        elif is_openpose_frame(name):
            frames.append(name)
    skeletons = with_array_folders(url, skeletons)
    if not skeletons and (results := pose_results(url, files)):
        skeletons, frames = results, []
    # JSON files beside other clips describe them, unless they carry OpenPose's own name.
    taken = set(map(posixpath.dirname, videos + skeletons)) if frames else set()
    frames = [
        name for name in frames if name.lower().endswith("_keypoints.json") or posixpath.dirname(name) not in taken
    ]
    skeletons = sorted({*skeletons, *map(posixpath.dirname, frames)}) if frames else skeletons
    tracked = [name for name in tables if "DLC_" in name or "DeepCut_" in name]
    if tracked:
        skeletons, tables = sorted(skeletons + tracked), sorted({*tables} - {*tracked})
    # Text files beside other clips are notes or manifests, unless they are the majority.
    skeletons = sorted(skeletons + tables) if len(tables) > max(len(skeletons), 1) or not skeletons else skeletons
    skeletons = _one_of_each(skeletons)
    # Pictures beside other clips are previews, or the frames that a tracker was trained on.
    if not videos and (kind == "video" or len(sequences) > len(skeletons)):
        videos = sorted(sequences)
    if kind == "video" or (kind is None and len(videos) >= len(skeletons)):
        return _unmarked(videos) or skeletons or pickles
    return skeletons or videos or pickles


def _one_of_each(paths: list[str]) -> list[str]:
    """Keep one of the files in which a tracker wrote the same poses: as HDF5 and CSV, raw and filtered or exported."""
    if not any("DLC_" in path or "DeepCut_" in path or path.endswith(_PREFERRED) for path in paths):
        return paths
    exported = {_recording_of(path) for path in paths if ".analysis." in path}
    copies: dict[str, list[str]] = {}
    for path in filterfalse(_BONE_LENGTHS.search, paths):
        if not (path.endswith(".slp") and _recording_of(path) in exported):
            stem = re.sub(r"(_filtered|\.analysis)$", "", posixpath.splitext(path)[0])
            copies.setdefault(stem, []).append(path)
    kept = {
        min(alike, key=lambda path: ("_filtered." not in path, not path.endswith(_PREFERRED)))
        for alike in copies.values()
    }
    return [path for path in paths if path in kept]


def _recording_of(path: str) -> tuple[str, str]:
    folder, name = posixpath.split(path)
    return folder, recording_name(name)


def _unmarked(videos: list[str]) -> list[str]:
    """Leave out the copies on which DeepLabCut has drawn its joints."""
    return list(filterfalse(_MARKED.search, videos)) or videos
