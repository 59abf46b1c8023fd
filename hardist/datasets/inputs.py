"""Turn what the user gave as INPUT into clips without labels."""

import posixpath
from collections.abc import Iterable
from contextlib import suppress

from hardist.core.clips import WHOLE, Clip, Kind, RecordingKey, Stretch
from hardist.core.garbage import collection_paused
from hardist.datasets.annotated import read_recordings
from hardist.datasets.folders import clip_paths, kind_of, suffix, visible_files
from hardist.datasets.loading import load_dataset
from hardist.datasets.manifest import read_manifest
from hardist.datasets.manifest_table import PATH_NAMES, is_list
from hardist.datasets.media import media_url
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.annotations.registry import format_of
from hardist.io.tables import first_bytes, has_column
from hardist.readers.poses.formats.tables import read_head
from hardist.readers.suffixes import TABLE_SUFFIXES


@collection_paused()
def find_clips(places: Iterable[str], kind: Kind, media: str | None = None) -> list[Clip]:
    """Find clips in files, folders, manifests and annotation files, in the order given.

    `media` is a folder in which the recordings of a manifest or an annotation file are found by name.
    """
    media = media_url(media)
    clips = []
    for place in places:
        url, path = storage.absolute(place), storage.public(place)
        if not storage.file_info(url) and storage.has_entries(url):
            if not (names := clip_paths(url, visible_files(url), kind)):
                raise InputError(f"{path} holds no {kind} clips. Give files, or a folder or manifest of them.")
            path_prefix, url_prefix = posixpath.join(path, ""), posixpath.join(url, "")
            clips += [Clip(path_prefix + name, url_prefix + name) if name else Clip(path, url) for name in names]
        elif (known := format_of(url)) and storage.file_info(url):
            clips += read_recordings(url, known, kind, media)
        elif _is_manifest(url, kind):
            clips += read_manifest(url, labelled=False, media=media).clips
        else:
            clips.append(Clip(path, url))
    return clips


def find_annotated_parts(places: Iterable[str], kind: Kind) -> dict[RecordingKey, list[Stretch]]:
    """Collect what these inputs have annotated: the marked parts, and all of an observation that is scored without."""
    parts: dict[RecordingKey, list[Stretch]] = {}
    for url in map(storage.absolute, places):
        marked = {}
        if format_of(url):
            with suppress(InputError):  # Nothing may be scored yet.
                scored = load_dataset(url, kind=kind, task="segment")
                marked = {clip.recording: [WHOLE] for clip in scored.clips if clip.labels} | scored.annotated_parts
        elif _is_manifest(url, kind):
            marked = read_manifest(url, labelled=False).annotated_parts
        for recording, stretches in marked.items():
            parts.setdefault(recording, []).extend(stretches)
    return parts


def _is_manifest(url: str, kind: Kind) -> bool:
    is_table = suffix(url) in TABLE_SUFFIXES and storage.file_info(url) is not None
    return is_table and (kind != kind_of(url) or _lists_paths(url))


def _lists_paths(url: str) -> bool:
    """Tell a manifest from a table of poses, which may have a column such as `video` too."""
    head = first_bytes(url)
    if is_list(head) or has_column(head, "path"):
        return True
    return has_column(head, *PATH_NAMES) and not has_column(head, "bodyparts") and not read_head(head, url)
