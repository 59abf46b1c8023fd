"""From clips' files to their features, for any number of inputs. This runs on workers."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from hardist.core.clips import Stretch
from hardist.core.features import Features
from hardist.core.subjects import Subject
from hardist.datasets.files import ClipFile, Failure
from hardist.errors import ClipError
from hardist.methods.base import Input, Method, QueuedExtractor, Source
from hardist.methods.video_input import VideoSource
from hardist.people.jobs.tracks import subject_of, trackings
from hardist.pipeline.clip_map import caught, read_each_guarded
from hardist.pipeline.one_pass import share_a_pass
from hardist.readers.stretches import read_stretches
from hardist.readers.video import Frame

_CLIPS_QUEUED = 16


class Extracted(NamedTuple):
    features: Features
    seconds: float
    """The processor time that this input alone would have needed."""


class _Pass:
    """One input's extractor on its way through one clip.

    A `QueuedExtractor` is finished later, together with the clips that were read in between. Any other extractor is
    finished at once, which frees its frames.
    """

    def __init__(self, method_input: Input) -> None:
        self.extractor = method_input.extractor()
        self.seconds = 0.0
        self._arrays: dict[str, np.ndarray] = {}
        self.queued = isinstance(self.extractor, QueuedExtractor)

    def end(self, frames: int, blank: bool) -> None:
        started = time.process_time()
        self._arrays = {"frames": np.array(frames)} | ({"blank": np.array(True)} if blank else {})
        if self.queued:
            cast(QueuedExtractor, self.extractor).end()
        else:
            self._arrays |= self.extractor.finish()
            del self.extractor
        self.seconds += time.process_time() - started

    def result(self) -> Extracted:
        started = time.process_time()
        features = Features(self._arrays | (self.extractor.finish() if self.queued else {}))
        return Extracted(features, self.seconds + time.process_time() - started)


def extract_features(path: str, stretch: Stretch, inputs: Iterable[Input]) -> list[Extracted]:
    """Extract each input's features from a local file. Inputs with equal sources share one decoding."""
    return _results(_read(path, Subject(stretch), list(inputs)))


def extract_files(
    files: Sequence[ClipFile], inputs: Iterable[Input], timeout: float | None, store: str | None = None
) -> Iterator[list[Extracted] | Failure]:
    """Do `extract_features` for one task's clips, wherever they lie, and yield each as soon as it is done.

    `store` is the URL of the feature store, which keeps the tracks of videos for the inputs that need them.
    """
    inputs = list(inputs)
    wanted = {person: trackings(inputs, person) for person in {file.clip.person for file in files}}

    def subject(file: ClipFile) -> Subject:
        return subject_of(file, inputs if wanted[file.clip.person] else (), timeout, store)

    # A source of another type may read in its own way.
    together = share_a_pass(files) and [type(source) for source in _video_sources(inputs)] == [VideoSource]
    return read_each_guarded(files, timeout, _extract_together if together else _extract_each, inputs, about=subject)


@dataclass(frozen=True, slots=True)
class FreshFeatures:
    """A handle on features that are kept nowhere. Each `load` extracts them."""

    file: ClipFile
    method: Method
    timeout: float | None

    def load(self) -> Features:
        (outcome,) = extract_fresh([self])
        if isinstance(outcome, Failure):
            raise ClipError(outcome.reason)
        return outcome


def extract_fresh(handles: Sequence[FreshFeatures]) -> Iterator[Features | Failure]:
    """Extract one task's clips for one method, and yield each as its head sees it."""
    method = handles[0].method
    for outcome in extract_files([handle.file for handle in handles], method.inputs.values(), handles[0].timeout):
        yield outcome if isinstance(outcome, Failure) else method.fused(extracted.features for extracted in outcome)


def _extract_each(
    items: Sequence[tuple[str, Subject]], inputs: Sequence[Input]
) -> Iterator[list[Extracted] | ClipError]:
    waiting = deque[list[_Pass] | ClipError]()
    for number, (path, subject) in enumerate(items, 1):
        passes = caught(_read, path, subject, inputs)
        waiting.append(passes)
        queued = not isinstance(passes, ClipError) and any(extraction.queued for extraction in passes)
        if not queued or len(waiting) == _CLIPS_QUEUED or number == len(items):
            while waiting:
                passes = waiting.popleft()
                yield passes if isinstance(passes, ClipError) else caught(_results, passes)


def _extract_together(
    items: Sequence[tuple[str, Subject]], inputs: Sequence[Input]
) -> Iterator[list[Extracted] | ClipError]:
    """Do `_extract_each` for stretches of one video, which is decoded once."""
    done = 0
    try:
        for outcome in _in_one_pass(items, inputs):
            done += 1
            yield outcome
    except (ClipError, MemoryError):  # Read each by itself, to find which stretch has the fault.
        yield from _extract_each(items[done:], inputs)


def _in_one_pass(
    items: Sequence[tuple[str, Subject]], inputs: Sequence[Input]
) -> Iterator[list[Extracted] | ClipError]:
    """Decode the video once, and give each frame to every stretch that holds it."""
    (source,) = _video_sources(inputs)
    path = items[0][0]
    under_way: dict[int, _OpenStretch] = {}
    done: dict[int, list[Extracted] | ClipError] = {}
    due = 0
    since = time.process_time()
    for position, event in read_stretches(path, source.video, [subject.stretch for _, subject in items]):
        if position not in under_way:
            under_way[position] = _OpenStretch(source, inputs)
        if isinstance(event, Frame):
            under_way[position].push(event, decoding=time.process_time() - since)
        else:
            stretch = under_way.pop(position)
            done[position] = event or caught(stretch.results, path, items[position][1])
        while due in done:
            yield done.pop(due)
            due += 1
        since = time.process_time()


def _video_sources(inputs: Sequence[Input]) -> list[VideoSource]:
    return list(
        dict.fromkeys(method_input.source for method_input in inputs if isinstance(method_input.source, VideoSource))
    )


class _OpenStretch:
    """One of the stretches that are being read together. An extractor's fault is that stretch's alone."""

    def __init__(self, source: VideoSource, inputs: Sequence[Input]) -> None:
        self._source, self._inputs = source, inputs
        self._passes = {method_input: _Pass(method_input) for method_input in inputs if method_input.source == source}
        self._frames = 0
        self._blank = True
        self._before: Frame | None = None
        self._fault: ClipError | None = None

    def push(self, frame: Frame, decoding: float) -> None:
        self._fault = self._fault or caught(self._push, frame, decoding)

    def results(self, path: str, subject: Subject) -> list[Extracted]:
        if self._fault:
            raise self._fault
        for extraction in self._passes.values():
            extraction.end(self._frames, self._blank)
        others = [method_input for method_input in self._inputs if method_input not in self._passes]
        passes = self._passes | dict(zip(others, _read(path, subject, others), strict=True))
        return _results([passes[method_input] for method_input in self._inputs])

    def _push(self, frame: Frame, decoding: float) -> None:
        self._blank = self._blank and not self._source.shows_something(frame, self._before)
        self._frames += 1
        self._before = frame
        for extraction in self._passes.values():
            extraction.seconds += decoding - time.process_time()
            extraction.extractor.push(frame)
            extraction.seconds += time.process_time()


def _read(path: str, subject: Subject, inputs: Sequence[Input]) -> list[_Pass]:
    passes = [_Pass(method_input) for method_input in inputs]
    sources = [method_input.source for method_input in inputs]
    for source in dict.fromkeys(sources):
        readers = [extraction for extraction, wanted in zip(passes, sources, strict=True) if wanted == source]
        _feed(source, path, subject, readers)
    return passes


def _feed(source: Source, path: str, subject: Subject, passes: Sequence[_Pass]) -> None:
    started = time.process_time()
    frames = 0
    before = None
    blank = True
    for item in source.read_subject(path, subject):
        blank = blank and not source.shows_something(item, before)
        frames += 1
        before = item
        for extraction in passes:
            extraction.seconds -= time.process_time()
            extraction.extractor.push(item)
            extraction.seconds += time.process_time()
    decoding = time.process_time() - started - sum(extraction.seconds for extraction in passes)
    decoding += subject.seconds if subject.tracks and source.tracking(subject.person) else 0
    for extraction in passes:
        extraction.seconds += decoding  # Each would have had to decode.
        extraction.end(frames, blank)


def _results(passes: Sequence[_Pass]) -> list[Extracted]:
    return [extraction.result() for extraction in passes]
