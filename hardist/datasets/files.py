"""The files behind clips: whether they are there, what identifies them, and local copies of remote ones."""

import hashlib
import os
import posixpath
import tempfile
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from hardist.core.clips import Clip, Kind
from hardist.core.digest import digest
from hardist.core.garbage import collection_paused
from hardist.core.pool import batches
from hardist.core.threads import map_ahead
from hardist.datasets.folders import suffix
from hardist.datasets.pose_names import SourceVideos
from hardist.errors import ClipError, StorageError
from hardist.io import storage
from hardist.io.storage import FileInfo
from hardist.io.tables import tidy
from hardist.people.tracking.corrections import Correction, read_corrections
from hardist.readers.poses.timing import TimedPath
from hardist.readers.suffixes import CORRECTIONS_ENDING, SEQUENCE_INFO, VIDEO_SUFFIXES, frame_files, is_picture

_AT_ONCE = 16
_WORTH_LISTING = 256
_NUMBERING = 2
"""Raise it when the tracker numbers people differently, so that no features of another person are reused."""


class Failure(NamedTuple):
    """A clip that is left out."""

    clip: Clip
    reason: str

    @property
    def row(self) -> tuple[str, str]:
        """The path as the user wrote it, and the reason, which names the stretch if there is one."""
        stretch = self.clip.name.removeprefix(self.clip.path)
        return self.clip.path, f"{stretch} {self.reason}".strip()


@dataclass(frozen=True, slots=True)
class ClipFile:
    """A clip whose file was found at `url`."""

    clip: Clip
    url: str
    size: int
    version: str
    folder: Kind | None = None
    """For a folder with a file for each frame, what those hold."""
    video: "ClipFile | None" = None
    """For a pose file, the video that it was made from, whose time stamps may be its clock."""
    corrections: tuple[Correction, ...] = ()
    """For a video, the rows of the table of people beside it."""

    @property
    def identity(self) -> str:
        """Changes with the file, its timing, the stretch and the person, and not with a link's signature."""
        stretch = self.clip.stretch
        end = None if stretch.end is None else float(stretch.end)
        rare: list[object] = (
            [self.clip.person, stretch.seconds] if self.clip.person is not None or stretch.seconds else []
        )
        if self.video or self.clip.fps:
            rare += [self.video and self.video.identity, self.clip.fps, self.clip.duration]
        if self.clip.person is not None or self.corrections:
            rare += [_NUMBERING, self.corrections]
        address = storage.unsigned(self.url)
        return digest(address, self.size, self.version, float(stretch.start), end, stretch.unit, *rare)


def locate(clips: Sequence[Clip]) -> tuple[dict[int, ClipFile], list[Failure]]:
    """Find the clips that are there, by position, and those that are not. A remote folder costs one listing."""
    return Finder().locate(clips)


class Finder:
    """`locate` for one batch of clips after another, with each folder listed once."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, FileInfo | None]] = {}
        self._spellings: dict[str, dict[str, list[str]]] = {}
        self._closed: set[str] = set()
        """Folders that may not be listed. Their files may still be readable."""
        self._videos: dict[str, SourceVideos] = {}
        self._uncorrected: dict[str, bool] = {}
        """For some local folders, whether they are known to hold no table of corrections."""
        self._answers: dict[str, FileInfo | None] = {}
        self._refusals: dict[str, str] = {}
        """Why a file, or all of a web server, cannot be had."""

    @collection_paused()
    def locate(self, clips: Sequence[Clip]) -> tuple[dict[int, ClipFile], list[Failure]]:
        remote = {clip.url for clip in clips if not storage.is_local(clip.url)}
        list(map_ahead(self._listing, {storage.parent(url) for url in remote if not storage.is_web(url)}, _AT_ONCE))
        self._answers.clear()
        list(map_ahead(self._ask, [url for url in remote if not self._listable(url)], _AT_ONCE))
        self._search_for_corrections(clips)
        found = {}
        failures = []
        for position, clip in enumerate(clips):
            try:
                found[position] = self._with_companions(self._file(clip))
            except (ClipError, storage.RefusedError) as error:
                failures.append(Failure(clip, str(error).rstrip(".")))
        return found, failures

    def _search_for_corrections(self, clips: Sequence[Clip]) -> None:
        """List each local folder that has many of the clips, in place of looking for a table beside each video."""
        for folder, count in Counter(clip.url.rpartition("/")[0] for clip in clips).items():
            if folder and count >= _WORTH_LISTING and storage.is_local(folder) and folder not in self._uncorrected:
                with suppress(OSError):
                    names = map(str.lower, os.listdir(f"{folder}/"))
                    self._uncorrected[folder] = not any(name.endswith(CORRECTIONS_ENDING) for name in names)

    def _listing(self, folder: str) -> dict[str, FileInfo | None]:
        if folder not in self._listings:
            try:
                self._listings[folder] = storage.list_folder(folder)
            except storage.RefusedError:
                self._closed.add(folder)
                self._listings[folder] = {}
        return self._listings[folder]

    def _listable(self, url: str) -> bool:
        return not storage.is_web(url) and storage.parent(url) not in self._closed

    def _ask(self, url: str) -> None:
        """Look for a remote file that no listing shows."""
        server = storage.origin(url)
        try:
            self._answers[url] = None if server in self._refusals else storage.file_info(url)
        except storage.RefusedError as error:
            self._refusals[url] = str(error)
        except StorageError:
            if server in storage.current_access().answered:
                raise
            self._refusals[server] = f"{storage.public(server)} does not answer. Check the address"

    def _file(self, clip: Clip) -> ClipFile:
        url = clip.url
        if storage.is_local(url):
            info = storage.file_info(url)
        elif refusal := self._refusals.get(url) or self._refusals.get(storage.origin(url)):
            raise ClipError(refusal)
        else:
            info = self._answers.get(url)
        if not info and self._listable(url) and (spelt := self._spelling(url)):
            url, info = spelt, self._listing(storage.parent(spelt)).get(posixpath.basename(spelt))
            if not info and (members := _members(url)):
                kind: Kind = "video" if any(map(is_picture, members)) else "skeleton"
                return ClipFile(clip, url, sum(m.size for m in members.values()), digest(members), kind)
            if not info:
                raise ClipError("it is a folder with no numbered frames, or a broken link. Give the path of a file")
        if not info:
            raise ClipError(f"there is no such file as {storage.public(url)}. Correct its path, or put it there")
        if not info.size and not storage.is_web(url):
            raise ClipError("it is empty. Copy or download it again")
        return ClipFile(clip, url, info.size, info.version)

    def _with_companions(self, file: ClipFile) -> ClipFile:
        """Give a video its corrections, and a pose file its video: that of its annotation, or the one beside it."""
        folder, _, name = file.url.rpartition("/")
        if file.folder == "video" or suffix(name) in VIDEO_SUFFIXES:
            return file if self._uncorrected.get(folder) else self._with_corrections(file)
        url = file.clip.video
        if not url and not storage.is_web(file.url):
            if folder not in self._videos:
                self._videos[folder] = SourceVideos(self._listing(storage.parent(file.url)))
            beside = self._videos[folder].of(name)
            url = beside and storage.join(folder, beside)
        if url:
            with suppress(ClipError):
                return replace(file, video=self._file(Clip(url, url)))
        return file

    def _with_corrections(self, video: ClipFile) -> ClipFile:
        url = (video.url if video.folder else posixpath.splitext(video.url)[0]) + CORRECTIONS_ENDING
        if storage.is_local(url):
            is_there = os.path.isfile(url)
        else:
            is_there = self._listable(video.url) and posixpath.basename(url) in self._listing(storage.parent(url))
        if not is_there:
            return video
        return replace(video, corrections=read_corrections(storage.read_bytes(url), storage.public(url)))

    def _spelling(self, url: str) -> str | None:
        """Find how the URL is spelt in storage.

        Windows ignores letter case, and macOS encodes accents in its own way.
        """
        folder, name = posixpath.split(url)
        if not name or folder.endswith(":"):
            return url
        if not self._listing(folder):
            spelt = self._spelling(folder)
            return self._spelling(storage.join(spelt, name)) if spelt and spelt != folder else None
        if name in self._listing(folder):
            return url
        if folder not in self._spellings:
            self._spellings[folder] = {}
            for stored in self._listing(folder):
                self._spellings[folder].setdefault(tidy(stored).casefold(), []).append(stored)
        matches = self._spellings[folder].get(tidy(name).casefold(), [])
        if len(matches) > 1:
            raise ClipError(f"it could be {matches[0]!r} or {matches[1]!r}. Spell it as one of them")
        return storage.join(folder, matches[0]) if matches else None


def _members(url: str) -> dict[str, FileInfo]:
    """List the files that make up a folder of frames, by their paths from it."""
    listing = {name: info for name, info in storage.list_folder(url).items() if info}
    members = {name: listing[name] for name in frame_files(listing)}
    if any(map(is_picture, members)):
        for name in (SEQUENCE_INFO, f"../{SEQUENCE_INFO}"):
            if info := storage.file_info(_member_url(url, name)):
                members[name] = info
    return members


def _member_url(url: str, name: str) -> str:
    return storage.join(storage.parent(url), name[3:]) if name.startswith("../") else storage.join(url, name)


class _Copy:
    """A remote file on this machine, for as long as this object lives."""

    def __init__(self, file: ClipFile) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="hardist-")
        self.path = os.path.join(self._folder.name, storage.basename(file.url) or "clip")
        self.fault: str | None = None
        try:
            if file.folder:
                os.mkdir(self.path)
                members = [(_member_url(file.url, name), f"{self.path}/{name}") for name in _members(file.url)]
                list(map_ahead(lambda member: storage.download(*member), members, _AT_ONCE))
            else:
                storage.download(file.url, self.path)
        except FileNotFoundError:
            self.fault = "it was removed while the job ran. Put it back"
        except storage.RefusedError as error:
            self.fault = str(error).rstrip(".")

    def __del__(self) -> None:
        self._folder.cleanup()


class _Copies(threading.local):
    def __init__(self) -> None:
        self.by_file: dict[tuple[str, str], _Copy] = {}


_copies = _Copies()


def local_paths(files: Sequence[ClipFile]) -> list[str | ClipError]:
    """Give each file a local path, valid until this thread asks for others, or the reason why it has none.

    Remote files are copied whole, side by side, before any decoding, so an outage can never look like a bad clip.
    A copy is kept for the next stretch of the same file.
    """
    with_videos = [*files, *(file.video for file in files if file.video)]
    wanted = {(file.url, file.version): file for file in with_videos if not storage.is_local(file.url)}
    kept = _copies.by_file = {key: copy for key, copy in _copies.by_file.items() if key in wanted and not copy.fault}
    absent = {key: file for key, file in wanted.items() if key not in kept}
    copies = map_ahead(_Copy, absent.values(), _AT_ONCE) if len(absent) > 1 else map(_Copy, absent.values())
    kept.update(zip(absent, copies, strict=True))

    def path_of(file: ClipFile) -> str | ClipError:
        if copy := kept.get((file.url, file.version)):
            return ClipError(copy.fault) if copy.fault else copy.path
        unreadable = "it cannot be opened. Check that it is still there, and its permissions"
        return file.url if os.access(file.url, os.R_OK) else ClipError(unreadable)

    def timed_path_of(file: ClipFile) -> str | ClipError:
        path = path_of(file)
        video = path_of(file.video) if file.video else None
        if isinstance(path, ClipError) or not (video or file.clip.fps):
            return path
        return video if isinstance(video, ClipError) else TimedPath(path, video, file.clip.fps, file.clip.duration)

    return list(map(timed_path_of, files))


def local_path(file: ClipFile) -> str:
    """Do `local_paths` for one file, and raise its `ClipError`."""
    (path,) = local_paths([file])
    if isinstance(path, ClipError):
        raise path
    return path


def content_digests(files: Sequence[ClipFile]) -> list[str]:
    """Hash each file's bytes. A file that cannot be read matches no other; extraction will say why."""
    groups = (zip(group, local_paths(group), strict=True) for group in batches(files, _AT_ONCE))
    return [_content_digest(file, path) for group in groups for file, path in group]


def _content_digest(file: ClipFile, path: str | ClipError) -> str:
    if isinstance(path, ClipError):
        return file.identity
    content = hashlib.sha256()
    try:
        for name in [os.path.join(path, member) for member in _members(path)] if file.folder else [path]:
            with open(name, "rb") as opened:
                content.update(hashlib.file_digest(opened, "sha256").digest())
    except OSError:
        return file.identity
    return content.hexdigest()
