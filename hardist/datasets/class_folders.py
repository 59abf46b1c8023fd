"""Class folders as a data set: each clip's label is the name of its folder."""

import posixpath
from collections.abc import Sequence

from hardist.core.clips import Clip, Dataset, Kind
from hardist.datasets.folders import clip_paths, suffix
from hardist.datasets.names import SIDES, some, split_fold, unify
from hardist.errors import InputError
from hardist.io import storage


def read_class_folders(url: str, files: Sequence[str], kind: Kind | None) -> Dataset:
    """Read `CLASS/clip`, or `train/CLASS/clip` and `test/CLASS/clip`. `files` are the folder's `visible_files`."""
    notes = list[str]()
    paths = [path for path in clip_paths(url, [name for name in files if "/" in name], kind) if "/" in path]
    manifests = [name for name in files if "/" not in name and suffix(name) in (".csv", ".xlsx")]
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
    fold, words = split_fold([SIDES[_top(path)] for path in paths])
    return Dataset(clips, [fold], f"the {words} folders", notes=notes)


def _top(path: str) -> str:
    return path.partition("/")[0].casefold()


def _is_split(name: str, paths: Sequence[str]) -> bool:
    """Tell whether the top folders are the two sides of a split. They must never be taken for classes."""
    tops = set(map(_top, paths))
    sides = {SIDES.get(top) for top in tops}
    if "train" not in sides or not sides & {"test", "validation"}:
        return False
    if None in sides:
        raise InputError(
            f"{name} has the folders {some(sorted(tops))}. Keep only train, val and test, or use a manifest."
        )
    if loose := [path for path in paths if path.count("/") < 2]:
        raise InputError(f"{name}: {loose[0]} is in no class folder. Move it to {loose[0].partition('/')[0]}/CLASS/.")
    return True
