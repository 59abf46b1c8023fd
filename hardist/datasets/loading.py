"""From what the user gave as DATA or INPUT to clips."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module

from hardist.core.clips import Clip, Dataset, Kind
from hardist.datasets.annotated import read_annotated
from hardist.datasets.folders import clip_paths, kind_of, read_class_folders, suffix, visible_files
from hardist.datasets.manifest import read_manifest
from hardist.datasets.manifest_table import is_list
from hardist.errors import InputError, suggest
from hardist.io import storage
from hardist.io.annotations.registry import Format, candidates, first_bytes, format_of
from hardist.readers.suffixes import TABLE_SUFFIXES

PUBLIC_SETS = {
    **dict.fromkeys(("kth", "weizmann", "hollywood2", "ucf"), "video_sets"),
    **dict.fromkeys(("utkinect", "florence3d", "msr-action3d", "ntu"), "skeleton_sets"),
}
_MOST_OPENED = 40
"""Tables that are opened to tell whether a folder holds annotations. It may hold 100,000 pose files."""


def load_dataset(
    place: str,
    name: str | None = None,
    kind: Kind | None = None,
    *,
    media: str | None = None,
    task: str | None = None,
    usual: Kind | None = None,
    modifiers: bool = False,
) -> Dataset:
    """The labelled clips of DATA.

    Parameters
    ----------
    place : str
        A manifest, an annotation tool's file, a folder of such files, or a folder of class folders.
    name : str, optional
        The public data set that lies there, as its authors ship it.
    kind : {"video", "skeleton"}, optional
        Which files to take where there are both.
    media : str, optional
        A folder in which the recordings of a manifest or an annotation file are found by name.
    task : {"classify", "segment"}, optional
        Left out, the source decides.
    usual : {"video", "skeleton"}, optional
        For a method that takes both kinds: which recordings of an annotation file to look for first.
    modifiers : bool
        Whether BORIS's modifiers tell actions apart.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> load_dataset("study.boris", media="videos").task  # doctest: +SKIP
    'segment'
    """
    url = storage.absolute(place)
    is_file = _is_file(url)
    if media is not None and _is_file(media := storage.absolute(media)):
        raise InputError(f"--media is the file {storage.public(media)}. Give the folder that holds the recordings.")
    annotated = partial(read_annotated, kind=kind or usual, media=media, task=task, modifiers=modifiers)
    if name is not None:
        dataset = _public_set(storage.parent(url) if is_file else url, name)
    elif not is_file:
        dataset = _read_folder(url, kind, annotated, media, task)
    elif known := format_of(url):
        dataset = annotated({url: known}, storage.parent(url))
    elif suffix(url) in TABLE_SUFFIXES:
        dataset = read_manifest(url, media=media, task=task)
    else:
        is_sheet = suffix(url) in (".xls", ".xlsx", ".ods", ".numbers")
        remedy = "Save it as 'CSV UTF-8'" if is_sheet else "Give one of them"
        raise InputError(
            f"{storage.public(url)} is neither a CSV manifest, a file of BORIS, ELAN or Label Studio, nor a folder of "
            f"class folders. {remedy}."
        )
    if task == "segment":
        dataset.task = "segment"
    return dataset


def _public_set(url: str, name: str) -> Dataset:
    name = name.strip().lower().replace("_", "-")
    if name not in PUBLIC_SETS:
        raise InputError(f"Unknown data set {name!r}. {suggest(name, PUBLIC_SETS)}")
    reader = getattr(import_module(f"hardist.datasets.{PUBLIC_SETS[name]}"), name.replace("-", "_"))
    dataset: Dataset = reader(url)
    return dataset


def _read_folder(
    url: str, kind: Kind | None, read: Callable[..., Dataset], media: str | None, task: str | None
) -> Dataset:
    """Annotation files win over class folders, unless they are strays among them. `read` reads the former."""
    files = visible_files(url)
    sources = _annotation_files(url, files)
    if not sources and media:
        raise InputError(f"{storage.public(url)} holds no file of BORIS, ELAN or Label Studio for --media to serve.")
    if not sources:
        return read_class_folders(url, files, kind)
    classes = None
    if not media and task != "segment":
        with suppress(InputError):
            classes = read_class_folders(url, files, kind)
    per_class = Counter(clip.labels for clip in classes.clips) if classes else Counter()
    annotated = read(sources, url)
    if not classes or len(per_class) < 2 or 2 * len({clip.url for clip in annotated.clips}) >= len(classes.clips):
        return annotated
    classes.notes.append("Labels come from the folders' names. To use the annotation files there, add --task segment.")
    return classes


def _annotation_files(url: str, files: Sequence[str]) -> dict[str, Format]:
    possible = [name for name in files if candidates(name) and not re.search(r"DLC_|_keypoints\.json$", name)]
    opened, sample = Counter[tuple[str, str]](), list[str]()
    for name in sorted(possible, key=lambda name: (candidates(name)[0].recognises is not None, name.count("/"))):
        opened[place := (posixpath.dirname(name), suffix(name))] += 1
        if len(sample) < _MOST_OPENED and opened[place] <= (3 if "/" in name else _MOST_OPENED):
            sample.append(name)
    if not any(format_of(storage.join(url, name)) for name in sample):
        return {}
    return {own: known for name in possible if (known := format_of(own := storage.join(url, name)))}


def find_clips(places: Iterable[str], kind: Kind) -> list[Clip]:
    """Unlabelled clips from files, folders and manifests, in the order given."""
    clips = []
    for place in places:
        url, path = storage.absolute(place), storage.public(place)
        if not storage.file_info(url) and storage.list_folder(url):
            if not (names := clip_paths(url, visible_files(url), kind)):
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
    head = first_bytes(url)[:8192]
    return is_list(head) or bool(re.search(rb"(?im)(^|[,;\t|\xbf])[ \"]*path[ \"]*([,;\t|]|\r|$)", head))
