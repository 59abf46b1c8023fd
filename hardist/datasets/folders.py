"""Clips found by walking a folder, and labels taken from the names of folders."""

import posixpath
from collections.abc import Iterable, Sequence

from hardist.core.clips import Clip, Dataset, Fold, Kind
from hardist.datasets.names import SIDES, some, unify
from hardist.errors import InputError
from hardist.io import storage
from hardist.readers.suffixes import SKELETON_SUFFIXES, TABLE_SUFFIXES, VIDEO_SUFFIXES

_LITTER = {"__macosx", "@eadir", "thumbs.db", "desktop.ini", "icon\r", "$recycle.bin"}


def suffix(path: str) -> str:
    return posixpath.splitext(storage.public(path))[1].lower()


def kind_of(path: str, is_folder: bool = False) -> Kind:
    """What a file holds, going by its name."""
    return "skeleton" if is_folder or suffix(path) in {*SKELETON_SUFFIXES, ".json"} else "video"


def visible_files(url: str) -> list[str]:
    """The files under a folder, less what operating systems and earlier runs left there."""
    names = list(storage.list_files(url))
    runs = tuple(name.removesuffix("hardist.json") for name in names if name.endswith("/hardist.json"))
    return [
        name
        for name in names
        if not name.startswith(runs)
        and not any(part.startswith((".", "~$")) or part.lower() in _LITTER for part in name.split("/"))
    ]


def clip_paths(files: Iterable[str], kind: Kind | None) -> list[str]:
    """Those of the files that are clips of a kind, or of the likeliest kind. An OpenPose folder is one clip."""
    by_format: list[list[str]] = [[], [], []]
    for name in files:
        if suffix(name) in VIDEO_SUFFIXES:
            by_format[0].append(name)
        elif suffix(name) in SKELETON_SUFFIXES - TABLE_SUFFIXES or name.lower().endswith("_keypoints.json"):
            by_format[1].append(posixpath.dirname(name) if suffix(name) == ".json" else name)
        elif suffix(name) in TABLE_SUFFIXES and not posixpath.basename(name).lower().startswith("readme"):
            by_format[2].append(name)
    videos, skeletons, tables = (list(dict.fromkeys(names)) for names in by_format)
    # Text files beside other clips are notes or manifests, unless they are the majority.
    skeletons = sorted(skeletons + tables) if len(tables) > max(len(skeletons), 1) or not skeletons else skeletons
    if kind == "video" or (kind is None and len(videos) >= len(skeletons)):
        return videos or skeletons
    return skeletons or videos


def read_class_folders(url: str, kind: Kind | None) -> Dataset:
    """`CLASS/clip`, or `train/CLASS/clip` and `test/CLASS/clip`."""
    files, notes = visible_files(url), list[str]()
    paths = [path for path in clip_paths((name for name in files if "/" in name), kind) if "/" in path]
    manifests = [name for name in files if "/" not in name and suffix(name) == ".csv"]
    if not paths:
        remedy = f"Did you mean {storage.join(url, manifests[0])}?" if manifests else "Put each class in a folder."
        raise InputError(f"{storage.public(url)} has no clips in class folders. {remedy}")
    split = _is_split(storage.public(url), paths)
    labels = unify((path.split("/")[split] for path in paths), "label", notes)
    if joined := [label for label in labels if "|" in label]:
        raise InputError(f"The folder {joined[0]!r} has '|' in its name, which joins labels. Rename it.")
    clips = [Clip(path, storage.join(url, path), (labels[path.split("/")[split]],)) for path in paths]

    used = {*paths, *manifests}
    if others := [name for name in files if name not in used and posixpath.dirname(name) not in used]:
        notes.append(f"Files that are not clips in a class folder are ignored: {some(others)}.")
    if manifests:
        notes.append(f"Labels come from the folders' names. To use {manifests[0]} and its groups, give it as DATA.")
    if not split:
        return Dataset(clips, notes=notes)
    fold = Fold.holding_out("test", ["train" if SIDES[_top(path)] == "train" else "test" for path in paths])
    return Dataset(clips, [fold], "the training and test folders", notes=notes)


def _top(path: str) -> str:
    return path.partition("/")[0].casefold()


def _is_split(name: str, paths: Sequence[str]) -> bool:
    """Whether the top folders are the two sides of a split. They must never be taken for classes."""
    tops = set(map(_top, paths))
    sides = {SIDES.get(top) for top in tops}
    if "train" not in sides or not sides & {"test", "validation"}:
        return False
    if len(tops) > 2:
        raise InputError(
            f"{name} has the folders {some(sorted(tops))}. Keep one to train on and one to test on, or use a manifest."
        )
    if loose := [path for path in paths if path.count("/") < 2]:
        raise InputError(f"{name}: {loose[0]} is in no class folder. Move it to {loose[0].partition('/')[0]}/CLASS/.")
    return True
