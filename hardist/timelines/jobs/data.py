"""What a run on timelines trains on and is scored on: whole recordings, or cut clips joined end to end."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hardist.core.arrays import Arrays, nest, part
from hardist.core.clips import Fold, RecordingKey
from hardist.core.clock import Clock
from hardist.core.digest import digest
from hardist.core.features import FeatureHandle, Features, load_each
from hardist.core.pieces import Piece, RecordingFeatures
from hardist.core.pool import batch_size, batches
from hardist.core.segments import Segments, Timeline
from hardist.datasets.files import ClipFile, Failure
from hardist.datasets.plan import Plan
from hardist.datasets.slips import check_slips
from hardist.methods.base import Method
from hardist.people.jobs.stage import track_for
from hardist.pipeline.clocks import check_stretches, require_clock
from hardist.pipeline.extraction import Extraction, fill_store
from hardist.pipeline.planning import checked, plan_folds, prepare
from hardist.pipeline.recordings import (
    cut_recording,
    extraction_grid,
    is_extracted_in_pieces,
    recording_key,
    video_clocks,
    whole_failures,
    whole_files,
    with_failures,
)
from hardist.pipeline.session import Session
from hardist.pipeline.survey import Survey
from hardist.timelines.jobs.examples import LabelledRecording, LabelledRecordings
from hardist.timelines.jobs.labels import Labels, bouts_by_recording, by_recording, joining, labels_of
from hardist.vision.joins import blended

_Stored = list[tuple[Piece | None, FeatureHandle]]
"""The features of each piece of a recording. The piece is None for a file that was taken whole, of unknown length."""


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
    method = found.entries[0].method
    if method.source.fps is None:  # No file has a clock.
        require_clock(session, found.files[0], method.settings)
    if size := joining(found):
        return _joined_clips(session, replace(found, dataset=replace(found.dataset, multilabel=False)), size)
    return _whole_recordings(session, found)


def extract_recordings(session: Session, found: Survey) -> dict[str, int]:
    """Extract the pieces of whole recordings that a run on these bouts would. Returns `clips` for metrics.json."""
    methods, files = [entry.method for entry in found.entries], whole_files(found.files)
    missing = whole_failures(found.missing)
    total = len(files) + len(missing)
    clocks, unreadable = video_clocks(session, methods[0], files)
    session.leave_out([*missing, *unreadable], total)
    lost = {failure.clip for failure in unreadable}
    extraction, _ = _extract(session, [file for file in files if file.clip not in lost], clocks, methods)
    failures = [*missing, *unreadable, *extraction.failures]
    session.leave_out(failures, total)
    return with_failures(extraction.counts, len(failures))


def _whole_recordings(session: Session, found: Survey) -> RunData:
    methods = [entry.method for entry in found.entries]
    with session.progress.stage("plan"):
        plan = plan_folds(session, by_recording(found))
    total = len(plan.files) + len(plan.failures)

    # Mistakes in the labels of videos are found before the long work.
    clocks, unreadable = video_clocks(session, methods[0], plan.files)
    session.leave_out([*plan.failures, *unreadable], total)
    check_stretches(found.files, clocks)
    check_slips(found.dataset, clocks)
    plan = plan.without(unreadable)

    extraction, stored = _extract(session, plan.files, clocks, methods)
    reasons = {(clip.url, clip.person): reason for clip, reason in extraction.failures}
    plan = plan.without([Failure(c, reasons[c.url, c.person]) for c in plan.clips if (c.url, c.person) in reasons])
    session.leave_out(plan.failures, total)
    plan = checked(session, plan)
    if methods[0].source.gives_clock:
        handles = [stored[recording_key(file)][methods[0]][0][1] for file in plan.files]
        clocks = _stored_clocks(session, plan.files, handles, methods[0])
        check_slips(found.dataset, clocks)

    bouts, columns = bouts_by_recording(found.files), {name: column for column, name in enumerate(plan.classes)}
    recordings = []
    for file, group in zip(plan.files, plan.groups.tolist(), strict=True):
        key, clock = recording_key(file), clocks[file.url]
        labels = labels_of(file, clock, bouts[key], found.dataset, plan.classes, columns)
        features = {method: _recording_features(file, clock, method, stored[key][method]) for method in methods}
        recordings.append(LabelledRecording(file.identity, labels, group, features))
    extraction = replace(extraction, counts=with_failures(extraction.counts, len(plan.failures)))
    return RunData(plan, extraction, LabelledRecordings(recordings, plan.classes), plan.folds, range(len(recordings)))


def _extract(
    session: Session, files: Sequence[ClipFile], clocks: Mapping[str, Clock], methods: Sequence[Method]
) -> tuple[Extraction, dict[RecordingKey, dict[Method, _Stored]]]:
    """Fill the store. Methods whose features run at one rate share their pieces, and so their decoding."""
    alike: dict[tuple[float | None, bool], list[Method]] = {}
    for method in methods:
        alike.setdefault((method.source.fps, is_extracted_in_pieces(method)), []).append(method)
    stored: dict[RecordingKey, dict[Method, _Stored]] = {recording_key(file): {} for file in files}
    extractions, counts = [], Counter[str]()
    for sharing in alike.values():
        grid = extraction_grid(sharing)
        cuts = [cut_recording(file, clocks.get(file.url), sharing[0], grid) for file in files]
        clips = [clip for cut in cuts for clip in cut]
        track_for(session, clips, [method_input for method in sharing for method_input in method.inputs.values()])
        with session.progress.stage("extract", len(clips), "pieces") as stage:
            extraction = fill_store(session, clips, sharing, stage.advance, indexed=True, resume=stage.resume)
        for method in sharing:
            handles = iter(extraction.store.handles(clips, method))
            for file, cut in zip(files, cuts, strict=True):
                stored[recording_key(file)][method] = [
                    (part.piece if part else None, next(handles)) for part in cut.values()
                ]
        extractions.append(extraction)
        counts.update(extraction.counts)
    failures = whole_failures(failure for extraction in extractions for failure in extraction.failures)
    seconds = {folder: cost for extraction in extractions for folder, cost in extraction.seconds.items()}
    return Extraction(extractions[0].store, failures, dict(counts), seconds), stored


def _stored_clocks(
    session: Session, files: Sequence[ClipFile], handles: Sequence[FeatureHandle], method: Method
) -> dict[str, Clock]:
    """Take the clocks of whole pose files from their stored features, by URL."""

    def collect() -> Arrays:
        clocks = (clock for batch in session.pool.stream(_clocks_of, batches(handles, 8)) for clock in batch)
        arrays = {}
        for position, (file, clock) in enumerate(zip(files, clocks, strict=True)):
            arrays[str(position)] = (clock or require_clock(session, file, method.settings)).to_arrays()
        return nest(**arrays)

    kept = session.checkpoints([file.identity for file in files]).within(method.cache_keys()).cached("clocks", collect)
    return {file.url: Clock.from_arrays(part(kept, str(position))) for position, file in enumerate(files)}


def _clocks_of(handles: Sequence[FeatureHandle]) -> list[Clock | None]:
    return [features.clock for features in load_each(handles)]


def _recording_features(file: ClipFile, clock: Clock, method: Method, stored: _Stored) -> RecordingFeatures:
    whole = Piece.whole(method.source.features_clock(clock).frames)
    key = digest(file.identity, method.cache_keys(), method.source.fps)
    return RecordingFeatures(key, [piece or whole for piece, _ in stored], [handle for _, handle in stored])


def _joined_clips(session: Session, found: Survey, size: int) -> RunData:
    """Join the clips of each group in a random order, `size` at a time, on each side of each fold."""
    plan, extraction = prepare(session, found)
    handles = {entry.method: extraction.store.handles(plan.files, entry.method) for entry in found.entries}
    method, identities = found.entries[0].method, [file.identity for file in plan.files]
    assert method.source.fps

    def count_frames() -> list[int]:
        lists = session.pool.map(_frames, batches(handles[method], batch_size(len(identities))))
        return [length for lengths in lists for length in lengths]

    fps = method.source.fps
    lengths = np.array(
        session.checkpoints(identities).within(method.cache_keys(), fps).cached_json("lengths", count_frames)
    )
    recordings: list[LabelledRecording] = []

    def join(name: str, rows: Sequence[int]) -> LabelledRecording:
        ends, identity = lengths[rows].cumsum(), digest([identities[row] for row in rows])
        frames, bouts = int(ends[-1]), Segments.of(ends - lengths[rows], ends, plan.targets[rows].argmax(axis=1))
        labels = Labels(Timeline(name, "", Clock(frames, fps), plan.classes, bouts), Segments.of([0], [frames]))
        clips = {method: [every[row] for row in rows] for method, every in handles.items()}
        features = {
            method: RecordingFeatures(
                digest(identity, method.cache_keys(), fps), [Piece.whole(frames)], [JoinedClips(parts)]
            )
            for method, parts in clips.items()
        }
        return LabelledRecording(identity, labels, plan.groups[rows[0]], features, clips)

    def add_recordings(side: Sequence[int]) -> tuple[int, ...]:
        """Join these clips, and give the positions of the new recordings."""
        by_group: dict[str, list[int]] = {}
        for row in np.random.default_rng(session.job.settings.seed).permutation(side).tolist():
            by_group.setdefault(plan.files[row].clip.group or "clips", []).append(row)
        first = len(recordings)
        for group, members in sorted(by_group.items()):
            for number, rows in enumerate(batches(members, size), 1):
                recordings.append(join(f"{group} #{number}", rows))
        return tuple(range(first, len(recordings)))

    folds = [Fold(fold.name, add_recordings(fold.train), add_recordings(fold.test)) for fold in plan.folds]
    everything = add_recordings(range(len(plan.files)))
    plan = replace(plan, protocol=f"{plan.protocol}, with held-out clips joined {size} at a time")
    return RunData(plan, extraction, LabelledRecordings(recordings, plan.classes), folds, everything)


def _frames(clips: Sequence[FeatureHandle]) -> list[int]:
    return [features.frames for features in load_each(clips)]
