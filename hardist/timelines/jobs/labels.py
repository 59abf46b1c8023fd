"""From a data set's rows, each of which is one bout, to its recordings and their labelled timelines."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hardist.core.clips import Clip, Dataset, Fold, Stretch
from hardist.core.clock import Clock
from hardist.core.segments import BACKGROUND, Segments, Timeline
from hardist.datasets.files import ClipFile
from hardist.errors import ClipError, InputError
from hardist.pipeline.survey import Survey
from hardist.timelines.head.settings import TimelineSettings
from hardist.timelines.jobs.recordings import Recording, Subject, subject_of, whole_failures, whole_files


class Labels(NamedTuple):
    truth: Timeline
    annotated: Segments
    """The parts of the recording in which every action is labelled, in frames of the file. Mostly it is all one."""


def joining(found: Survey) -> int:
    """How many cut clips are to be joined into a recording, or 0. Refuses what cannot make a timeline."""
    size, *others = {entry.method.settings[TimelineSettings].join for entry in found.entries}
    if others:
        raise InputError("Variants are scored on the same recordings, so they cannot differ in timeline.join.")
    if size and found.kind != "skeleton":
        raise InputError("timeline.join is for skeletons. Join videos into files, and list their stretches.")
    if size and (odd := [clip for clip in found.dataset.clips if len(clip.labels) != 1]):
        raise InputError(f"{odd[0].name} has {len(odd[0].labels)} labels. With timeline.join a clip has one.")
    return size


def bouts_by_subject(files: Iterable[ClipFile]) -> dict[Subject, list[Clip]]:
    bouts: dict[Subject, list[Clip]] = {}
    for file in files:
        bouts.setdefault(subject_of(file), []).append(file.clip)
    return bouts


def by_recording(found: Survey) -> Survey:
    """The same survey with one clip for each recording, which has the labels of all its bouts."""
    bouts, files = bouts_by_subject(found.files), []
    for file in whole_files(found.files):
        clips = bouts[subject_of(file)]
        if len({clip.group for clip in clips}) > 1:
            raise InputError(f"{file.clip.path} has stretches in several groups. Give each recording one group.")
        labels = tuple(sorted({label for clip in clips for label in clip.labels}))
        files.append(replace(file, clip=replace(file.clip, labels=labels)))

    position = {subject_of(file): row for row, file in enumerate(files)}
    folds = []
    for fold in found.dataset.folds:
        train, test = (
            sorted({position[subject_of(found.found[row])] for row in rows if row in found.found})
            for rows in (fold.train, fold.test)
        )
        tested = {files[row].url for row in test}
        if both := [files[row].clip.path for row in train if files[row].url in tested]:
            raise InputError(
                f"Fold {fold.name!r} both trains and tests on {both[0]}. A recording is scored whole, so give all its "
                "stretches the same split or fold."
            )
        folds.append(Fold(fold.name, tuple(train), tuple(test)))
    dataset = replace(found.dataset, clips=[file.clip for file in files], folds=folds, multilabel=False, task="segment")
    return replace(found, dataset=dataset, found=dict(enumerate(files)), missing=whole_failures(found.missing))


def labels_of(
    recording: Recording, bouts: Sequence[Clip], dataset: Dataset, classes: Sequence[str], columns: Mapping[str, int]
) -> Labels:
    """`columns` gives each label's position among the `classes`."""
    file, times = recording
    rows = [(*_frames(clip, clip.stretch, times), columns[label]) for clip in bouts for label in clip.labels]
    truth = _merged(Segments.of(*zip(*rows, strict=True)))
    frames = len(times) - 1
    annotated = Segments.of([0], [frames])
    if marked := dataset.annotated_parts.get(file.clip.recording):
        parts = Segments.of(*zip(*(_frames(file.clip, stretch, times) for stretch in marked), strict=True))
        annotated = Segments.runs(np.where(parts.covered(frames) | truth.covered(frames), 0, BACKGROUND))
    return Labels(
        Timeline(file.clip.path, file.url, Clock.of_times(times), classes, truth, file.clip.person), annotated
    )


def _frames(clip: Clip, stretch: Stretch, times: np.ndarray) -> tuple[int, int]:
    try:
        return stretch.frames(times)
    except ClipError as error:
        raise InputError(f"{replace(clip, stretch=stretch).name}: {error}.") from None


def _merged(bouts: Segments) -> Segments:
    """Bouts of one action that overlap, as those of two people on one timeline may, are one bout."""
    merged = []
    for label in np.unique(bouts.label):
        own = bouts[bouts.label == label].sorted()
        firsts = np.flatnonzero(own.start >= np.append(0, np.maximum.accumulate(own.end)[:-1]))
        merged.append(Segments.of(own.start[firsts], np.maximum.reduceat(own.end, firsts), label))
    return Segments.concatenate(merged).sorted()
