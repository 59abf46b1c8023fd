"""Observations matched with their recordings, and their events put on each recording's own clock."""

import math
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from hardist.core.clips import Clip, Dataset, Kind
from hardist.datasets.files import local_path, locate
from hardist.datasets.folders import kind_of
from hardist.datasets.media import MediaFolder, as_written
from hardist.datasets.names import some, some_lines
from hardist.errors import ClipError, InputError
from hardist.io import storage
from hardist.io.annotations.observation import Event, Media, Observation, View

_ROUNDING = 0.05
"""Seconds of a bout, at most, that rounding in a file's stated length can push into the next file."""


class Matched(NamedTuple):
    """An observation with the recordings of one of its cameras."""

    source: str
    """The annotation file's URL."""
    observation: Observation
    view: View
    urls: list[str]

    @property
    def title(self) -> str:
        return f"{storage.public(self.source)}, observation {self.observation.name!r}"

    def pairs(self) -> Iterator[tuple[Media, str]]:
        """Each file as it is named, and its URL."""
        for file, url in zip(self.view.files, self.urls, strict=True):
            yield file._replace(name=storage.public(file.name)), url


def match_recordings(
    observed: Sequence[tuple[str, Observation]], folder: MediaFolder, kind: Kind | None, beside: bool, dataset: Dataset
) -> tuple[list[Matched], Kind]:
    """The recordings of every observation, all of one kind."""
    names_poses = kind_of(observed[0][1].views[0].files[0].name) == "skeleton"
    poses_first = kind == "skeleton" or (kind is None and names_poses)
    kinds: list[Kind] = ["skeleton", "video"] if poses_first else ["video", "skeleton"]
    failed = []
    for tried in kinds:
        found, problems, empty = [], [], []
        for source, observation in observed:
            try:
                found.append(_find(source, observation, folder, tried, beside))
            except ValueError as error:
                if observation.events:
                    problems.append(str(error))
                else:
                    empty.append(observation.name)
        if not problems:
            _check_distinct(found)
            if empty:
                dataset.notes.append(f"Observations with no event and no recording are left out: {some(empty)}.")
            return found, tried
        failed.append((len(problems), not folder.holds(tried), problems))
        if found and kind:
            break
    problems = list(dict.fromkeys(min(failed, key=lambda failure: failure[:2])[2]))
    remedy = "Give the folder of the recordings as --media, or name each file as its annotations do."
    raise InputError(f"{some_lines(problems)}\n{remedy}")


def _find(source: str, observation: Observation, folder: MediaFolder, kind: Kind, beside: bool) -> Matched:
    """From the first camera whose files are all there."""
    problems = []
    for view in observation.views:
        urls = []
        for file in view.files:
            try:
                here = as_written(file.name, storage.parent(source), kind) if beside else None
                urls.append(here or folder.find(file.name, kind, near=storage.parent(source)))
            except ValueError as error:
                problems.append(f"{storage.public(source)} is about {storage.public(file.name)}, but {error}.")
        if len(urls) == len(view.files):
            return Matched(source, observation, view, urls)
    raise ValueError(problems[0])


def annotated_video(name: str, source: str, folder: MediaFolder) -> str | None:
    """Find the video that an annotation file names, for its clock, where its poses are used in its place."""
    if folder.holds("video"):
        with suppress(ValueError):
            return folder.find(name, "video", near=storage.parent(source))
    return as_written(name, storage.parent(source), "video")


def _check_distinct(found: Sequence[Matched]) -> None:
    """Two files that only share a name must not both be taken for the one that is here."""
    claims: dict[str, tuple[str, str, str]] = {}
    for own in found:
        for file, url in own.pairs():
            *folders, name = file.name.replace("\\", "/").casefold().split("/")
            parent = folders[-1].strip(".") if folders else ""
            other_source, other, other_parent = claims.setdefault(url, (own.source, file.name, parent))
            is_renamed = own.source == other_source and name != posixpath.basename(other.replace("\\", "/")).casefold()
            if is_renamed or (parent and other_parent and parent != other_parent):
                raise InputError(
                    f"{own.title} is about {file.name}, and {storage.public(other_source)} about {other}, but both "
                    f"would be {storage.public(url)}. Put the recordings in folders named as there, or rename one."
                )


def on_own_clocks(found: Matched, dataset: Dataset) -> Iterator[tuple[str, Event]]:
    """Each event in the file that was playing. One that runs on into the next file is cut in two."""
    starts = list(accumulate(_lengths(found)[:-1], initial=found.view.start))
    ends = [*starts[1:], math.inf]
    early = 0
    for event in found.observation.events:
        early += event.end < starts[0] or event.start < event.end == starts[0]
        for url, start, end in zip(found.urls, starts, ends, strict=True):
            since, until = max(event.start, start), min(event.end, end)
            is_inside = start <= event.start < end and event.end <= end
            if is_inside or until - since > _ROUNDING:
                yield url, event._replace(start=since - start, end=until - start)
    if early > len(found.observation.events) / 2:
        raise InputError(f"{found.title}: most events lie before the recording starts. Check its time offset.")
    if early:
        dataset.notes.append(f"{found.title}: {early} events before the recording starts are left out.")


def _lengths(found: Matched) -> list[float]:
    """Of files that play in turn. Old exports state only the sum, so the videos are measured."""
    files, total = found.view.files, found.observation.total
    if len(files) == 1 and not _may_follow_others(found):
        return [math.inf]
    lengths = [file.length or _measured(url) for file, url in zip(files, found.urls, strict=True)]
    if not all(lengths) or (total and abs(sum(lengths) - total) > _slack(total)):
        raise InputError(
            f"{found.title} runs over several files, and it is not clear where each begins: they do not add up to "
            "its total length. Give the BORIS project, or export it with BORIS 8 or later."
        )
    return lengths


def _may_follow_others(found: Matched) -> bool:
    """An old export leaves out files without events. They may have played first if no event lies in their time."""
    total, url = found.observation.total, found.urls[0]
    first = min((event.start for event in found.observation.events), default=0)
    if not total or first <= _slack(total) or not storage.is_local(url):
        return False
    length = _measured(url)
    return length > 0 and _slack(total) < total - length <= first


def _slack(total: float) -> float:
    return 1 + total / 100


def _measured(url: str) -> float:
    """A video's length, or 0."""
    from hardist.readers.decoding import open_decoder

    located, _ = locate([Clip(url, url)])
    if not located or kind_of(url) != "video":
        return 0
    try:
        with open_decoder(local_path(located[0])) as decoder:
            return decoder.promised or float(decoder.times()[-1] + decoder.interval)
    except ClipError:
        return 0
