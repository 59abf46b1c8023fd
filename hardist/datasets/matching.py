"""Observations matched with their recordings, and their events put on each recording's own clock."""

import math
import ntpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from hardist.core.clips import Clip, Dataset, Kind
from hardist.datasets.files import local_path, locate
from hardist.datasets.folders import kind_of
from hardist.datasets.media import MediaFolder, as_written, in_different_folders
from hardist.datasets.names import some_lines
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
        """Pair each file as it is named with its URL."""
        for file, url in zip(self.view.files, self.urls, strict=True):
            yield file._replace(name=storage.public(file.name)), url


def match_recordings(
    observed: Sequence[tuple[str, Observation]],
    folder: MediaFolder,
    kind: Kind | None,
    *,
    beside: bool,
    as_input: bool = False,
) -> tuple[list[Matched], Kind]:
    """Find the recordings of every observation, all of one kind.

    With `beside`, the paths in the annotation files are tried too. An observation with no events may lack its
    recording, and is then left out, unless none has any, or the files are read `as_input` and not for their labels.
    """
    require_all = as_input or not any(observation.events for _, observation in observed)
    first = observed[0][1].views[0].files[0]
    names_poses = "skeleton" in map(kind_of, (first.name, *first.aliases))
    poses_first = kind == "skeleton" or (kind is None and names_poses)
    kinds: list[Kind] = ["skeleton", "video"] if poses_first else ["video", "skeleton"]
    failed = []
    for tried in kinds:
        found, problems = [], []
        for source, observation in observed:
            try:
                found.append(_find(source, observation, folder, tried, beside))
            except ValueError as error:
                if observation.events or require_all:
                    problems.append(str(error))
        if not problems:
            _check_distinct(found)
            return found, tried
        failed.append((len(problems), not folder.holds(tried), problems))
        if found and kind:
            break
    problems = list(dict.fromkeys(min(failed, key=lambda failure: failure[:2])[2]))
    remedy = "Put the recordings there, named as their annotations say, or give their folder"
    way = "in place of the annotation file. segment and extract also take it as --media" if as_input else "as --media"
    raise InputError(f"{some_lines(problems)}\n{remedy} {way}.")


def _find(source: str, observation: Observation, folder: MediaFolder, kind: Kind, beside: bool) -> Matched:
    """Find the recordings of the first camera whose files are all there."""
    problems = []
    for view in observation.views:
        urls = []
        for file in view.files:
            try:
                urls.append(_find_file(file, source, folder, kind, beside))
            except ValueError as error:
                problems.append(f"{storage.public(source)} is about {storage.public(file.name)}, but {error}.")
        if len(urls) == len(view.files):
            return Matched(source, observation, view, urls)
    raise ValueError(problems[0])


def _find_file(file: Media, source: str, folder: MediaFolder, kind: Kind, beside: bool) -> str:
    """Look where the annotation file says, then by name in the folder, and last at any remote address that it gives."""
    names, near = sorted([file.name, *file.aliases], key=lambda name: kind_of(name) != kind), storage.parent(source)

    def where_written(remote: bool) -> str | None:
        return next(filter(None, (as_written(name, near, kind, remote=remote) for name in names if beside)), None)

    try:
        return where_written(remote=False) or folder.find(names[0], kind, near)
    except ValueError:
        if url := where_written(remote=True):
            return url
        raise


def annotated_video(file: Media, source: str, folder: MediaFolder) -> str | None:
    """Find the video that an annotation file names, for its clock, where its poses are used in its place."""
    near = storage.parent(source)
    if folder.holds("video"):
        with suppress(ValueError):
            return folder.find(file.name, "video", near)
    return next(filter(None, (as_written(name, near, "video") for name in (file.name, *file.aliases))), None)


def _check_distinct(found: Sequence[Matched]) -> None:
    """Refuse two files that only share a name, and would both be taken for the one that is here."""
    claims: dict[str, tuple[str, str]] = {}
    for matched in found:
        for file, url in matched.pairs():
            other_source, other = claims.setdefault(url, (matched.source, file.name))
            names = {ntpath.basename(path).casefold() for path in (file.name, other)}
            if (matched.source == other_source and len(names) > 1) or in_different_folders(file.name, other):
                raise InputError(
                    f"{matched.title} is about {file.name}, and {storage.public(other_source)} about {other}, but both "
                    f"would be {storage.public(url)}. Put the recordings in folders named as there, or rename one."
                )


def on_own_clocks(found: Matched, dataset: Dataset) -> Iterator[tuple[str, Event]]:
    """Place each event in the file that was playing. One that runs on into the next file is cut in two."""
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
    """Give the lengths of files that play in turn. Old exports state only the sum, so the videos are measured."""
    files, total = found.view.files, found.observation.total
    if len(files) == 1 and not _may_follow_others(found):
        return [math.inf]
    lengths = [file.length or measure_video(url)[0] for file, url in zip(files, found.urls, strict=True)]
    if not all(lengths) or (total and abs(sum(lengths) - total) > _slack(total)):
        raise InputError(
            f"{found.title} runs over several files, and it is not clear where each begins: they do not add up to "
            "its total length. Give the BORIS project, or export it with BORIS 8 or later."
        )
    return lengths


def _may_follow_others(found: Matched) -> bool:
    """Tell whether files without events, which an old export leaves out, may have played before this one."""
    total = found.observation.total
    url = found.urls[0]
    first = min((event.start for event in found.observation.events), default=0)
    if not total or first <= _slack(total) or not storage.is_local(url):
        return False
    length, _ = measure_video(url)
    return length > 0 and _slack(total) < total - length <= first


def _slack(total: float) -> float:
    return 1 + total / 100


def measure_video(url: str) -> tuple[float, float]:
    """Give a video's length in seconds and its frame rate, or zeros if it cannot be read."""
    from hardist.readers.decoding import open_decoder

    located, _ = locate([Clip(url, url)])
    if not located or kind_of(url) != "video":
        return 0, 0
    try:
        with open_decoder(local_path(located[0])) as decoder:
            return decoder.promised or float(decoder.times()[-1] + decoder.interval), round(1 / decoder.interval, 6)
    except ClipError:
        return 0, 0
