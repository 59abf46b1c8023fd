"""From what the user gave as DATA or INPUT to clips."""

import posixpath
import re
from collections.abc import Iterable
from importlib import import_module

from hardist.core.clips import Clip, Dataset, Kind
from hardist.datasets.folders import clip_paths, kind_of, read_class_folders, suffix, visible_files
from hardist.datasets.manifest import read_manifest
from hardist.errors import InputError, suggest
from hardist.io import storage
from hardist.readers.suffixes import TABLE_SUFFIXES

PUBLIC_SETS = {
    **dict.fromkeys(("kth", "weizmann", "hollywood2", "ucf"), "video_sets"),
    **dict.fromkeys(("utkinect", "florence3d", "msr-action3d", "ntu"), "skeleton_sets"),
}


def load_dataset(
    place: str, name: str | None = None, kind: Kind | None = None, *, media: str | None = None, task: str | None = None
) -> Dataset:
    """A manifest, a folder of class folders, or the public data set called `name`."""
    dataset = _read(storage.absolute(place), name, kind)
    if task is not None:
        dataset.task = "segment" if task == "segment" else "classify"
    return dataset


def _read(url: str, name: str | None, kind: Kind | None) -> Dataset:
    is_file = _is_file(url)
    if name is not None:
        name = name.strip().lower().replace("_", "-")
        if name not in PUBLIC_SETS:
            raise InputError(f"Unknown data set {name!r}. {suggest(name, PUBLIC_SETS)}")
        reader = getattr(import_module(f"hardist.datasets.{PUBLIC_SETS[name]}"), name.replace("-", "_"))
        dataset: Dataset = reader(storage.parent(url) if is_file else url)
        return dataset
    if not is_file:
        return read_class_folders(url, kind)
    if suffix(url) not in TABLE_SUFFIXES:
        remedy = (
            "Save it as 'CSV UTF-8'" if suffix(url) in (".xls", ".xlsx", ".ods", ".numbers") else "Give one of them"
        )
        raise InputError(f"{storage.public(url)} is neither a CSV manifest nor a folder of class folders. {remedy}.")
    return read_manifest(url)


def find_clips(places: Iterable[str], kind: Kind) -> list[Clip]:
    """Unlabelled clips from files, folders and manifests, in the order given."""
    clips = []
    for place in places:
        url, path = storage.absolute(place), storage.public(place)
        if not storage.file_info(url) and storage.list_folder(url):
            if not (names := clip_paths(visible_files(url), kind)):
                raise InputError(f"{path} holds no {kind} clips. Give files, or a folder or manifest of them.")
            clips += [Clip(posixpath.join(path, n) if n else path, storage.join(url, n).rstrip("/")) for n in names]
        elif suffix(url) in TABLE_SUFFIXES and storage.file_info(url) and (kind != kind_of(url) or _lists_paths(url)):
            clips += read_manifest(url, labelled=False).clips
        else:
            clips.append(Clip(path, url))
    return clips


def _is_file(url: str) -> bool:
    if storage.file_info(url):
        return True
    if not storage.list_folder(url):
        raise InputError(f"{storage.public(url)} does not exist, or is empty. Check the path.")
    return False


def _lists_paths(url: str) -> bool:
    """Whether a table is a manifest, and not a recording of poses."""
    return bool(re.search(rb"(?im)(^|[,;\t|\xbf])[ \"]*path[ \"]*([,;\t|]|\r|$)", storage.read_bytes(url)[:8192]))
