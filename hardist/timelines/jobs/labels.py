"""From a data set's rows, each of which is one bout, to its recordings and their labelled timelines."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hardist.core.clips import Clip, Dataset, Fold, RecordingKey, Stretch
from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.core.settings import Settings
from hardist.datasets.files import ClipFile, locate
from hardist.datasets.names import natural
from hardist.errors import ClipError, InputError
from hardist.pipeline.clocks import read_clocks
from hardist.pipeline.recordings import recording_key, whole_failures, whole_files
from hardist.pipeline.session import Session
from hardist.pipeline.survey import Survey
from hardist.timelines.head.settings import TimelineSettings


class Labels(NamedTuple):
    truth: Timeline
    annotated: Segments
    """The parts of the recording in which every action is labelled, in frames of the file. Mostly it is all one."""


def joining(found: Survey) -> int:
    """Say how many cut clips are to be joined into a recording, or 0. Refuse what cannot make a timeline."""
    size, *others = {entry.method.settings[TimelineSettings].join for entry in found.entries}
    if others:
        raise InputError("Variants are scored on the same recordings, so they cannot differ in timeline.join.")
    if size and found.kind != "skeleton":
        raise InputError("timeline.join is for skeletons. Join videos into files, and list their stretches.")
    if size and (odd := [clip for clip in found.dataset.clips if len(clip.labels) != 1]):
        raise InputError(f"{odd[0].name} has {len(odd[0].labels)} labels. With timeline.join a clip has one.")
    return size


def bouts_by_recording(files: Iterable[ClipFile]) -> dict[RecordingKey, list[Clip]]:
    bouts: dict[RecordingKey, list[Clip]] = {}
    for file in files:
        bouts.setdefault(recording_key(file), []).append(file.clip)
    return bouts


def recording_files(bout_files: Collection[ClipFile]) -> list[ClipFile]:
    """Give each recording once and whole, with the labels of all its bouts."""
    bouts, files = bouts_by_recording(bout_files), []
    for file in whole_files(bout_files):
        labels = tuple(sorted({label for bout in bouts[recording_key(file)] for label in bout.labels}))
        files.append(replace(file, clip=replace(file.clip, labels=labels)))
    return files


def by_recording(found: Survey) -> Survey:
    """Give the same survey with one clip for each recording. No recording may be in two groups, or on two sides."""
    for bouts in bouts_by_recording(found.files).values():
        if len({bout.group for bout in bouts}) > 1:
            raise InputError(f"{bouts[0].path} has stretches in several groups. Give each recording one group.")
    files = recording_files(found.files)
    position = {recording_key(file): row for row, file in enumerate(files)}
    folds = []
    for fold in found.dataset.folds:
        train, test = (
            sorted({position[recording_key(found.located[row])] for row in rows if row in found.located})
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
    return replace(found, dataset=dataset, located=dict(enumerate(files)), missing=whole_failures(found.missing))


def labelled_timelines(session: Session, dataset: Dataset, settings: Settings) -> list[Labels]:
    """Turn a data set's bouts into a timeline for each recording, with no model. Only the files' clocks are read."""
    located, missing = locate(dataset.clips)
    bouts, files = bouts_by_recording(located.values()), whole_files(located.values())
    clocks, unreadable = read_clocks(session, files, settings)
    session.leave_out([*whole_failures(missing), *unreadable], len(files) + len(whole_failures(missing)))
    classes = sorted({label for clip in dataset.clips for label in clip.labels} or {*dataset.actions}, key=natural)
    columns = {name: column for column, name in enumerate(classes)}
    return [
        labels_of(file, clocks[file.url], bouts[recording_key(file)], dataset, classes, columns)
        for file in files
        if file.url in clocks
    ]


def labels_of(
    file: ClipFile,
    clock: Clock,
    bouts: Sequence[Clip],
    dataset: Dataset,
    classes: Sequence[str],
    columns: Mapping[str, int],
) -> Labels:
    """Put one recording's bouts on its clock. `columns` gives each label's position among the `classes`."""
    clip, times = file.clip, clock.times
    rows = [(*_frames(bout, bout.stretch, times), columns[label]) for bout in bouts for label in bout.labels]
    truth = _merged(Segments.of(*zip(*rows, strict=True)))
    annotated = Segments.of([0], [clock.frames])
    if marked := dataset.annotated_parts.get(clip.recording):
        parts = Segments.of(*zip(*(_frames(clip, stretch, times) for stretch in marked), strict=True))
        annotated = Segments.where(parts.covered(clock.frames) | truth.covered(clock.frames))
    timeline = Timeline(clip.path, file.url, clock, classes, truth, clip.person, annotated, columns=dict(clip.columns))
    return Labels(timeline, annotated)


def _frames(clip: Clip, stretch: Stretch, times: np.ndarray) -> tuple[int, int]:
    try:
        return stretch.frames(times)
    except ClipError as error:
        raise InputError(f"{replace(clip, stretch=stretch).name}: {error}.") from None


def _merged(bouts: Segments) -> Segments:
    """Merge the bouts of one action that overlap, as those of two people on one timeline may."""
    merged = []
    for label in np.unique(bouts.label):
        of_action = bouts[bouts.label == label].sorted()
        firsts = np.flatnonzero(of_action.start >= np.append(0, np.maximum.accumulate(of_action.end)[:-1]))
        merged.append(Segments.of(of_action.start[firsts], np.maximum.reduceat(of_action.end, firsts), label))
    return Segments.concatenate(merged).sorted()
