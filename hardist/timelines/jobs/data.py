"""What a run on timelines trains on and is scored on: whole recordings, or cut clips joined end to end."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hardist.core.clips import Fold
from hardist.core.clock import Clock
from hardist.core.digest import digest
from hardist.core.features import FeatureHandle, Features, load_each
from hardist.core.pool import batch_size, batches
from hardist.core.segments import Segments, Timeline
from hardist.datasets.files import Failure
from hardist.datasets.plan import Plan
from hardist.methods.base import Method
from hardist.people.jobs.stage import track_for
from hardist.pipeline.extraction import Extraction, fill_store
from hardist.pipeline.job import Entry
from hardist.pipeline.planning import plan_folds, prepare
from hardist.pipeline.session import Session
from hardist.pipeline.survey import Survey
from hardist.timelines.head.clock import ResampledPoses
from hardist.timelines.head.pieces import Grid, Piece, RecordingFeatures
from hardist.timelines.head.settings import TimelineSettings
from hardist.timelines.jobs.examples import LabelledRecording, LabelledRecordings
from hardist.timelines.jobs.labels import Labels, bouts_by_subject, by_recording, joining, labels_of
from hardist.timelines.jobs.recordings import (
    Recording,
    Subject,
    clock_of,
    extraction_pieces,
    is_extracted_in_pieces,
    measure,
    resampled_frames,
    subject_of,
    whole_failures,
    with_failures,
)
from hardist.vision.joins import blended


class RunData(NamedTuple):
    plan: Plan
    extraction: Extraction
    examples: LabelledRecordings
    folds: Sequence[Fold]
    """The plan's folds, as positions among the `examples`."""
    everything: Sequence[int]
    """The examples that the final model learns from."""


@dataclass(frozen=True)
class JoinedClips:
    """A handle on cut clips of poses as one recording."""

    clips: Sequence[FeatureHandle]

    def load(self) -> Features:
        clips = list(load_each(self.clips))
        names = [name for name in clips[0] if name.rpartition("/")[2] == "joints"]
        return Features(Features.concatenated(clips) | {name: blended([c[name] for c in clips]) for name in names})


def run_data(session: Session, found: Survey) -> RunData:
    """Draw the folds and extract the features."""
    if size := joining(found):
        return _joined_clips(session, replace(found, dataset=replace(found.dataset, multilabel=False)), size)
    return _whole_recordings(session, found)


def _whole_recordings(session: Session, found: Survey) -> RunData:
    with session.progress.stage("plan"):
        plan = plan_folds(
            by_recording(found), session.pool, session.checkpoints(), session.job.settings.seed, session.timeout
        )
        plan.check()
    for note in plan.notes:
        session.progress.tell(f"Note: {note}")
    total = len(plan.files) + len(plan.failures)
    recordings, unreadable = measure(session, plan.files, found.entries[0].method)
    session.leave_out([*plan.failures, *unreadable], total)

    # Mistakes in the labels are found before the long work.
    bouts, columns = bouts_by_subject(found.files), {name: column for column, name in enumerate(plan.classes)}
    labels = {
        (subject := subject_of(one.file)): labels_of(one, bouts[subject], found.dataset, plan.classes, columns)
        for one in recordings
    }
    extraction, features = _extract(session, recordings, found.entries)
    failed = {(clip.url, clip.person): reason for clip, reason in extraction.failures}
    unreadable += [Failure(c, failed[c.url, c.person]) for c in plan.clips if (c.url, c.person) in failed]
    plan = plan.without(unreadable)
    session.leave_out(plan.failures, total)
    warnings = plan.check()
    for note in warnings:
        session.progress.tell(f"Note: {note}")

    everything = [
        LabelledRecording(file.identity, labels[subject_of(file)], group, features[subject_of(file)])
        for file, group in zip(plan.files, plan.groups.tolist(), strict=True)
    ]
    extraction = replace(extraction, counts=with_failures(extraction.counts, len(plan.failures)))
    return RunData(
        replace(plan, notes=plan.notes + warnings),
        extraction,
        LabelledRecordings(everything, plan.classes),
        plan.folds,
        range(len(everything)),
    )


def _extract(
    session: Session, recordings: Sequence[Recording], entries: Sequence[Entry]
) -> tuple[Extraction, dict[Subject, dict[Method, RecordingFeatures]]]:
    """Entries whose features run at one rate share their pieces, and so their decoding."""
    alike: dict[tuple[float, bool], list[Entry]] = {}
    for entry in entries:
        alike.setdefault((entry.method.source.fps, is_extracted_in_pieces(entry.method)), []).append(entry)
    features: dict[Subject, dict[Method, RecordingFeatures]] = {subject_of(one.file): {} for one in recordings}
    done, counts = [], Counter[str]()
    for sharing in alike.values():
        methods = [entry.method for entry in sharing]
        cut = [extraction_pieces(recording, methods[0], _grid(methods)) for recording in recordings]
        files = [file for pieces in cut for _, file in pieces]
        track_for(session, files, [own for method in methods for own in method.inputs.values()])
        with session.progress.stage("extract", len(files), "pieces") as stage:
            done.append(fill_store(session, files, methods, stage.advance, indexed=True, resume=stage.resume))
        for entry in sharing:
            handles = iter(done[-1].store.handles(files, entry.method))
            for recording, pieces in zip(recordings, cut, strict=True):
                stored = [piece for piece, _ in pieces], [next(handles) for _ in pieces]
                features[subject_of(recording.file)][entry.method] = _features(recording, entry.method, *stored)
        counts.update(done[-1].counts)
    return Extraction(
        done[0].store,
        whole_failures(failure for one in done for failure in one.failures),
        dict(counts),
        {folder: seconds for one in done for folder, seconds in one.seconds.items()},
    ), features


def _features(
    recording: Recording, method: Method, pieces: Sequence[Piece], handles: Sequence[FeatureHandle]
) -> RecordingFeatures:
    if frames := resampled_frames(clock_of(recording.times, method), method):
        pieces, handles = [Piece.whole(frames)], [ResampledPoses(handles[0], frames)]
    return RecordingFeatures(digest(recording.file.identity, method.cache_keys()), pieces, handles)


def _grid(methods: Sequence[Method]) -> Grid:
    contexts, periods = zip(*(method.reach() for method in methods), strict=True)
    size = min(method.settings[TimelineSettings].piece for method in methods)
    return Grid.of(size, context=max(contexts), period=int(np.lcm.reduce(periods)))


def _joined_clips(session: Session, found: Survey, size: int) -> RunData:
    """On each side of each fold, the clips of one group are joined in a random order, `size` at a time."""
    plan, extraction = prepare(session, found)
    handles = {entry.label: extraction.store.handles(plan.files, entry.method) for entry in found.entries}
    method, identities = found.entries[0].method, [file.identity for file in plan.files]

    def count_frames() -> list[int]:
        lists = session.pool.map(_frames, batches(handles[found.entries[0].label], batch_size(len(identities))))
        return [length for lengths in lists for length in lengths]

    lengths = np.array(session.checkpoints(identities).within(method.cache_keys()).cached_json("lengths", count_frames))

    def recording(name: str, rows: list[int]) -> LabelledRecording:
        ends, identity = lengths[rows].cumsum(), digest([identities[row] for row in rows])
        frames, bouts = int(ends[-1]), Segments.of(ends - lengths[rows], ends, plan.targets[rows].argmax(axis=1))
        truth = Timeline(name, "", Clock(frames, method.source.fps), plan.classes, bouts)
        clips = {entry.method: [handles[entry.label][row] for row in rows] for entry in found.entries}
        features = {
            entry.method: RecordingFeatures(
                digest(identity, entry.method.cache_keys()),
                [Piece.whole(frames)],
                [JoinedClips(clips[entry.method])],
            )
            for entry in found.entries
        }
        return LabelledRecording(
            identity, Labels(truth, Segments.of([0], [frames])), plan.groups[rows[0]], features, clips
        )

    recordings: list[LabelledRecording] = []

    def joined(side: Sequence[int]) -> tuple[int, ...]:
        """Add the recordings of these clips, and give their positions."""
        by_group: dict[str, list[int]] = {}
        for row in np.random.default_rng(session.job.settings.seed).permutation(side).tolist():
            by_group.setdefault(plan.files[row].clip.group or "clips", []).append(row)
        first = len(recordings)
        for group, members in sorted(by_group.items()):
            recordings.extend(
                recording(f"{group} #{n}", list(rows)) for n, rows in enumerate(batches(members, size), 1)
            )
        return tuple(range(first, len(recordings)))

    folds = [Fold(fold.name, joined(fold.train), joined(fold.test)) for fold in plan.folds]
    everything = joined(range(len(plan.files)))
    plan = replace(plan, protocol=f"{plan.protocol}, with held-out clips joined {size} at a time")
    return RunData(plan, extraction, LabelledRecordings(recordings, plan.classes), folds, everything)


def _frames(clips: Sequence[FeatureHandle]) -> list[int]:
    return [features.frames for features in load_each(clips)]
