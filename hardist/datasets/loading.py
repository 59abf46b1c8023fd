"""Turn what the user gave as DATA into labelled clips."""

import posixpath
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import import_module

from hardist.core.clips import Clip, Dataset, Kind
from hardist.core.clock import Clock
from hardist.core.garbage import collection_paused
from hardist.core.threads import map_ahead
from hardist.datasets.annotated import read_annotated
from hardist.datasets.class_folders import read_class_folders
from hardist.datasets.combining import combine
from hardist.datasets.files import locate
from hardist.datasets.folders import kind_of, suffix, visible_files
from hardist.datasets.manifest import read_manifest
from hardist.datasets.media import is_existing_file, media_url
from hardist.datasets.pose_table import is_labelled_pose_table, read_pose_table
from hardist.errors import InputError, suggest
from hardist.io import storage
from hardist.io.annotations.registry import Format, candidates, format_of
from hardist.readers.suffixes import TABLE_SUFFIXES

PUBLIC_SETS = {
    **dict.fromkeys(("kth", "weizmann", "hollywood2", "ucf"), "video_sets"),
    **dict.fromkeys(("utkinect", "florence3d", "msr-action3d", "ntu"), "skeleton_sets"),
}
_MOST_OPENED = 40
"""Tables that are opened to tell whether a folder holds annotations. It may hold 100,000 pose files."""
_AT_ONCE = 16


def load_datasets(
    places: Sequence[str],
    name: str | None = None,
    kind: Kind | None = None,
    *,
    media: str | None = None,
    task: str | None = None,
    usual: Kind | None = None,
    modifiers: bool = False,
    may_be_empty: bool = False,
    clock_of: Callable[[Clip], Clock] | None = None,
) -> Dataset:
    """Load several DATA, of any kinds, as one data set. Where two cover the same stretch, the later wins.

    The task is "segment" if any of them means timelines. `clock_of` reads a file's clock, and is needed only where one
    DATA labels that file in seconds and another in frames. The other parameters are those of `load_dataset`.
    """
    if not places:
        raise InputError("No DATA was given. Give a manifest, annotation files, or a folder of class folders.")
    load = partial(load_dataset, name=name, kind=kind, modifiers=modifiers, may_be_empty=may_be_empty)
    if len(places) == 1:
        return load(places[0], media=media, task=task, usual=usual)
    if name is not None:
        raise InputError(f"--dataset goes with one DATA, and there are {len(places)}. Give one.")

    @cache
    def load_all(task: str | None, usual: Kind | None) -> list[Dataset]:
        return _load_each(places, partial(load, task=task, usual=usual), media)

    if task is None and any(dataset.task == "segment" for dataset in load_all(None, usual)):
        task = "segment"
    # Annotation files may serve both a video and its poses, so they follow the other DATA.
    for preferred in (usual, "skeleton", "video"):
        datasets = load_all(task, preferred)
        kinds = {_kind(dataset): storage.public(place) for place, dataset in zip(places, datasets, strict=True)}
        if len(kinds) == 1:
            return combine(datasets, clock_of)
    raise InputError(f"{kinds['video']} is about videos, and {kinds['skeleton']} about pose files. Give one kind.")


def _load_each(places: Sequence[str], load: Callable[..., Dataset], media: str | None) -> list[Dataset]:
    """Load each DATA, where `media` may be meant for only some of them.

    It may hold another recording of the same name, so manifests and hardist's exports keep their own paths if those
    are right, unless all DATA do.
    """
    if not media:
        return list(map(load, places))
    in_place = {}
    for place in places:
        with suppress(InputError):
            if locate((dataset := load(place)).clips[:1])[0]:
                in_place[place] = dataset
    keeping_paths = {place for place in in_place if in_place[place].model_labelled or _is_manifest(place)}
    if keeping_paths == set(places):
        keeping_paths = set()

    datasets = []
    for place in places:
        try:
            datasets.append(in_place[place] if place in keeping_paths else load(place, media=media))
        except InputError:
            if place not in in_place:
                raise
            datasets.append(in_place[place])
    return datasets


def _is_manifest(place: str) -> bool:
    url = storage.absolute(place)
    return suffix(url) in TABLE_SUFFIXES and not format_of(url)


def _kind(dataset: Dataset) -> Kind:
    found, _ = locate(dataset.clips[:1])
    return kind_of(found[0].url, found[0].folder) if found else kind_of(dataset.clips[0].url)


@collection_paused()
def load_dataset(
    place: str,
    name: str | None = None,
    kind: Kind | None = None,
    *,
    media: str | None = None,
    task: str | None = None,
    usual: Kind | None = None,
    modifiers: bool = False,
    may_be_empty: bool = False,
) -> Dataset:
    """Load the labelled clips of one DATA.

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
    may_be_empty : bool
        Whether annotation files may have no event at all.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> load_dataset("study.boris", media="videos").task  # doctest: +SKIP
    'segment'
    """
    url = storage.absolute(place)
    is_file = is_existing_file(url)
    media = media_url(media)
    annotated = partial(
        read_annotated, kind=kind or usual, media=media, task=task, modifiers=modifiers, may_be_empty=may_be_empty
    )
    if name is not None:
        dataset = _public_set(storage.parent(url) if is_file else url, name)
    elif not is_file:
        dataset = _read_folder(url, kind, annotated, media, task)
    elif known := format_of(url):
        dataset = annotated({url: known}, storage.parent(url))
    elif suffix(url) in TABLE_SUFFIXES and is_labelled_pose_table(url):
        dataset = read_pose_table(url, task)
    elif suffix(url) in TABLE_SUFFIXES:
        dataset = read_manifest(url, media=media, task=task)
    else:
        is_sheet = suffix(url) in (".xls", ".xlsm", ".ods", ".numbers")
        remedy = "Save it as .xlsx or as 'CSV UTF-8'" if is_sheet else "Give one of them"
        raise InputError(
            f"{storage.public(url)} is neither a manifest, a file of BORIS, ELAN or Label Studio, nor a folder of "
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
    """Read a folder's annotation files with `read`, or its class folders if those files are only strays."""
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
    annotated = read(sources, url)
    if not classes or len({clip.labels for clip in classes.clips}) < 2:
        return annotated
    if len({clip.url for clip in annotated.clips}) >= len(classes.clips) / 2:
        return annotated
    classes.notes.append("Labels come from the folders' names. To use the annotation files there, add --task segment.")
    return classes


def _annotation_files(url: str, files: Sequence[str]) -> dict[str, Format]:
    """Find the annotation files among a folder's files. All are opened only if a sample holds one."""
    possible = [name for name in files if candidates(name) and not name.endswith("_keypoints.json")]
    opened, sample = Counter[tuple[str, str]](), list[str]()
    for name in sorted(possible, key=_likeliest_first):
        place = posixpath.dirname(name), suffix(name)
        opened[place] += 1
        if len(sample) < _MOST_OPENED and opened[place] <= (3 if "/" in name else _MOST_OPENED):
            sample.append(name)
    if not any(format_of(storage.join(url, name)) for name in sample):
        return {}
    urls = [storage.join(url, name) for name in possible]
    formats = map(format_of, urls) if storage.is_local(url) else map_ahead(format_of, urls, _AT_ONCE)
    return {file: known for file, known in zip(urls, formats, strict=True) if known}


def _likeliest_first(name: str) -> tuple[bool, bool, int]:
    """Sort by whether the ending leaves any doubt, then by whether DeepLabCut may have named it, then by depth."""
    return candidates(name)[0].recognises is not None, "DLC_" in name, name.count("/")
