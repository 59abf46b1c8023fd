"""Recordings found by name: those that an annotation file speaks of, and those of a manifest under `--media`."""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import takewhile
from urllib.parse import unquote

from hardist.core.clips import Kind
from hardist.datasets.folders import clip_paths, kind_of, suffix, visible_files
from hardist.datasets.frame_folders import picture_folders
from hardist.datasets.names import some
from hardist.datasets.pose_names import recording_name
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.names import folded
from hardist.io.tables import tidy
from hardist.readers.suffixes import VIDEO_SUFFIXES

_UPLOADED = re.compile(r"^[0-9a-f]{8}-(?=.)")
"""What Label Studio puts before the name of an uploaded file."""
_ELSEWHERE = re.compile(r"/|~/|[A-Za-z]:/")
_SAMPLE = 5


def is_existing_file(url: str) -> bool:
    """Tell a file from a folder. Raise an `InputError` if there is neither."""
    if storage.file_info(url):
        return True
    if not storage.has_entries(url):
        raise InputError(f"{storage.public(url)} does not exist, or is empty. Check the path.")
    return False


def media_url(media: str | None) -> str | None:
    """Give the URL of the folder that was given as `--media`, if one was."""
    if media is not None and is_existing_file(media := storage.absolute(media)):
        raise InputError(f"--media is the file {storage.public(media)}. Give the folder that holds the recordings.")
    return media


def in_different_folders(first: str, second: str) -> bool:
    """Tell whether two paths, as written on any system, name different folders for their files."""
    names = {posixpath.basename(posixpath.dirname(_slashed(path))).strip(".").casefold() for path in (first, second)}
    return len(names - {""}) > 1


class MediaFolder:
    """The recordings at any depth of a folder, which is listed only when a name is first looked up."""

    def __init__(self, url: str, others: Iterable[str] = ()) -> None:
        """Open a folder of media. `others` are the URLs of files that are no recordings, whatever they are called."""
        self.url, self._others = url, set(others)

    @cached_property
    def _by_name(self) -> dict[tuple[Kind, str], list[str]]:
        files = [name for name in visible_files(self.url) if storage.join(self.url, name) not in self._others]
        folders = {posixpath.dirname(name) for name in files}
        index: dict[tuple[Kind, str], list[str]] = {}
        videos, skeletons = clip_paths(self.url, files, "video"), clip_paths(self.url, files, "skeleton")
        sequences = picture_folders(files).intersection(videos)
        for path in dict.fromkeys(videos + skeletons):
            kind = "skeleton" if path in folders and path not in sequences else kind_of(path)
            for name in {_stem(path), recording_name(posixpath.basename(path))}:
                index.setdefault((kind, _plain(name)), []).append(path)
        return index

    def holds(self, kind: Kind) -> bool:
        return any(found_kind == kind for found_kind, _ in self._by_name)

    def has_folder(self, written: str) -> bool:
        paths = self._by_name.get(("skeleton", _plain(storage.basename(written))), [])
        return any(not suffix(path) for path in paths)

    def find(self, written: str, kind: Kind, near: str = "") -> str:
        """Find the URL of the one recording of this name. Raises `ValueError` with the reason if there is none.

        Among several, the one whose folders are named as written wins, and then the one in the folder `near`.
        """
        written = written.replace("\\", "/")
        file_name = storage.basename(written)
        names = [file_name, unquote(file_name), _UPLOADED.sub("", file_name)]
        keys = [(kind, _plain(key)) for name in names for key in (_stem(name), name, recording_name(name))]
        found = next((list(dict.fromkeys(self._by_name[key])) for key in keys if key in self._by_name), [])
        if not found:
            known = {key: paths[0] for (found_kind, key), paths in self._by_name.items() if found_kind == kind}
            nearest = [known[key] for key in get_close_matches(keys[0][1], list(known)[:2000], n=1, cutoff=0.5)]
            has = (
                f"The nearest name there is {nearest[0]}" if nearest else f"It has {some(known.values(), 3) or 'none'}"
            )
            what = "video" if kind == "video" else "pose file"
            raise ValueError(f"no {what} under {storage.public(self.url)} has that name. {has}")
        ranks = [_likeness(written, names, storage.join(self.url, path), near) for path in found]
        if len(best := [path for path, rank in zip(found, ranks, strict=True) if rank == max(ranks)]) > 1:
            raise ValueError(f"it could be {best[0]} or {best[1]} under {storage.public(self.url)}")
        return storage.join(self.url, best[0])


def _stem(path: str) -> str:
    """Remove a name's ending, if it has one: `take 1.2` is a whole name."""
    return re.sub(r"\.[A-Za-z]\w{1,7}$|\.3g[p2]$", "", posixpath.basename(path))


def _plain(name: str) -> str:
    """Reduce a name to what survives an upload, which turns spaces into underscores and drops punctuation."""
    return re.sub(r"[^\w.-]", "", tidy(name).casefold().replace(" ", "_"))


def _likeness(written: str, names: Sequence[str], url: str, near: str) -> tuple[int, bool, bool, bool]:
    """Rank a file by how many of its last folders are as written, by whether it is near, and then by its name."""
    ours, theirs = ([*reversed(tidy(path).casefold().split("/")[:-1])] for path in (written, url))
    file_name = storage.basename(url)
    shared = sum(takewhile(bool, map(str.__eq__, ours, theirs)))
    return shared, storage.parent(url) == near, _plain(file_name) in map(_plain, names), file_name in names


def as_written(written: str, folder: str, kind: Kind, *, remote: bool = False) -> str | None:
    """Give the URL of a recording that is still where an annotation file in `folder` says.

    An address in a bucket or on the web is looked up only if it is `remote`.
    """
    path = _slashed(written)
    if kind_of(path) != kind or (kind == "video" and suffix(path) not in VIDEO_SUFFIXES):
        return None
    if storage.is_local(path) == remote:
        return None
    for spelling in dict.fromkeys([path, unquote(path)]):
        url = storage.absolute(spelling if _is_outside(spelling) else storage.join(folder, spelling))
        if storage.file_info(url):
            return url
    return None


class ManifestPaths:
    """Where the paths of one manifest lead.

    They are relative to the manifest. hardist's own tables repeat paths as they were typed, so for those the working
    directory and the folders above the table are tried too.
    """

    def __init__(self, manifest: str, paths: Sequence[str], media: str | None, is_output: bool) -> None:
        self._folder = storage.parent(manifest)
        self._media = MediaFolder(media, [manifest]) if media else None
        self._found: dict[str, str] = {}
        self._first_written: dict[str, str] = {}
        """By URL under `--media`, the first path that led there."""
        self._spellings: dict[str, str] = {}
        if is_output and not media:
            sample = [path for path in map(_slashed, paths[:: max(len(paths) // _SAMPLE, 1)]) if not _is_outside(path)]
            above = [storage.parent(self._folder), storage.parent(storage.parent(self._folder))]
            bases = [self._folder, storage.absolute("."), *(above if storage.is_local(manifest) else [])]
            holds = (base for base in bases if any(_exists(storage.join(base, path)) for path in sample))
            self._folder = next(holds, self._folder)

    def url(self, written: str) -> str:
        """Resolve a path as it was written. Raise `ValueError` if `--media` holds no such file, or several."""
        path = _slashed(written)
        if not self._media:
            return self._first_spelling(
                storage.absolute(path if _is_outside(path) else storage.join(self._folder, path))
            )
        if path not in self._found:
            self._found[path] = self._find(path, self._media)
        return self._found[path]

    def _first_spelling(self, url: str) -> str:
        """Give one URL to a local file that rows spell in different letter case, so that it is one recording."""
        first = self._spellings.setdefault(folded(url), url)
        if first == url or not storage.is_local(url):
            return url
        are_two_files = os.path.exists(first) and os.path.exists(url) and not os.path.samefile(first, url)
        return url if are_two_files else first

    def _find(self, path: str, media: MediaFolder) -> str:
        # A name without an ending is a video's, unless it is a folder of OpenPose's frames.
        is_poses = not suffix(path) and (media.has_folder(path) or not media.holds("video"))
        try:
            url = media.find(path, "skeleton" if is_poses else kind_of(path))
        except ValueError as error:
            raise ValueError(f"{storage.public(path)} is not found: {error}") from None
        if in_different_folders(first := self._first_written.setdefault(url, path), path):
            raise ValueError(
                f"{storage.public(first)} and {storage.public(path)} would both be {storage.public(url)}. "
                "Put the recordings in folders named as here, or rename one"
            )
        return url


def _slashed(path: str) -> str:
    return path if path.startswith(("http://", "https://")) else path.replace("\\", "/")


def _is_outside(path: str) -> bool:
    return not storage.is_local(path) or bool(_ELSEWHERE.match(path))


def _exists(url: str) -> bool:
    return bool(storage.file_info(url)) or storage.has_entries(url)
