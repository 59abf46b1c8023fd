"""What a run on timelines trains on and is scored on: whole recordings, or held-out clips joined end to end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import WHOLE, Clip, Fold
from hardist.core.digest import digest
from hardist.core.features import FeatureHandle, Features
from hardist.core.pool import batch_size, batches
from hardist.datasets.files import ClipFile
from hardist.datasets.plan import Plan
from hardist.errors import InputError
from hardist.evaluation.segment_scores import BACKGROUND, frame_labels
from hardist.learning.segmentation import runs
from hardist.methods.base import Method
from hardist.pipeline.extraction import Extraction
from hardist.pipeline.fitting import Examples
from hardist.pipeline.planning import prepare
from hardist.pipeline.session import Session
from hardist.pipeline.survey import Survey
from hardist.pipeline.timelines.apply import whole
from hardist.pipeline.timelines.clock import Clock, read_clock
from hardist.segmentation.settings import TimelineSettings

_SHORTEST_PAUSE = 3
"""A recording with no gap of so many frames shows no background, only the way that its labels were written."""
_PAUSES_A_STRETCH = 4


class Recording(NamedTuple):
    name: str
    files: Sequence[int]
    """Positions in the plan of the files that it consists of."""
    clock: Clock
    truth: np.ndarray
    """Its timeline, in frames of the file and without background."""


@dataclass(frozen=True)
class SegmentationData:
    plan: Plan
    extraction: Extraction
    examples: Examples
    folds: Sequence[Fold]
    """The plan's folds, over the examples."""
    held_out: Sequence[Sequence[Recording]]
    """For each fold."""


def segmentation_data(session: Session, found: Survey) -> SegmentationData:
    size, found = joining(found), replace(found, dataset=replace(found.dataset, multilabel=False))
    return _joined_clips(session, found, size) if size else _whole_recordings(session, found)


def joining(found: Survey) -> int:
    """How many cut clips are to be joined into a recording, or 0. Refuses what cannot make a timeline."""
    if odd := [clip for clip in found.dataset.clips if len(clip.labels) != 1]:
        raise InputError(f"{odd[0].name} has {len(odd[0].labels)} labels. With --task segment a stretch has one.")
    size, *others = {entry.method.settings[TimelineSettings].join for entry in found.entries}
    if others:
        raise InputError("Variants are scored on the same recordings, so they cannot differ in timeline.join.")
    if size and found.kind != "skeleton":
        raise InputError("timeline.join is for skeletons. Join videos into files, and list their stretches.")
    return size


def _whole_recordings(session: Session, found: Survey) -> SegmentationData:
    """Folds are drawn over recordings. The examples are their labelled stretches and pieces of the time between."""
    stretches = _stretches(found)
    plan, extraction = prepare(session, by_recording(found))
    kept = session.checkpoints("timelines")
    method, timeout = found.entries[0].method, session.settings.clip_timeout
    reading = method.source.key()

    def times() -> Arrays:
        clocks = session.pool.map(read_clock, plan.files, method, timeout)
        return {"times": np.concatenate([c.times for c in clocks]), "ends": np.cumsum([c.frames + 1 for c in clocks])}

    timed = kept.within([file.identity for file in plan.files], reading).cached("times", times)
    clocks = map(Clock, np.split(timed["times"], timed["ends"][:-1]))
    recordings = [
        Recording(file.clip.path, [row], clock, _truth(stretches[file.url], clock, plan.classes))
        for row, (file, clock) in enumerate(zip(plan.files, clocks, strict=True))
    ]
    timelines = [_with_pauses(recording) for recording in recordings]
    owners, table = np.repeat(range(len(timelines)), list(map(len, timelines))), np.concatenate(timelines)
    background = bool((table[:, 2] == BACKGROUND).any())
    identities = [digest(plan.files[owner].identity, span) for owner, span in zip(owners, table[:, :2], strict=True)]

    @cache
    def features(method: Method) -> list[FeatureHandle]:
        own = kept.within(method.cache_keys())
        handles = extraction.store.handles(plan.files, method)
        return _cut(session, own, method, plan.files, handles, recordings, timelines)

    for entry in found.entries:
        features(entry.method)
    targets = np.eye(len(plan.classes) + background, dtype=bool)[table[:, 2]]
    examples = Examples(identities, targets, plan.groups[owners], features, background)
    folds = [
        Fold(fold.name, *(tuple(np.flatnonzero(np.isin(owners, side)).tolist()) for side in (fold.train, fold.test)))
        for fold in plan.folds
    ]
    return SegmentationData(
        plan, extraction, examples, folds, [[recordings[row] for row in fold.test] for fold in plan.folds]
    )


def _joined_clips(session: Session, found: Survey, size: int) -> SegmentationData:
    """The examples are the clips. Each fold's held-out clips of one group are joined, `size` at a time."""
    plan, extraction = prepare(session, found)
    examples, method = Examples.of_clips(plan, extraction.store), found.entries[0].method
    identities, targets = examples.identities, examples.targets

    def count_frames() -> list[int]:
        lists = session.pool.map(clip_lengths, batches(examples.features(method), batch_size(len(identities))))
        return [length for lengths in lists for length in lengths]

    lengths = np.array(session.checkpoints(identities).within(method.source.fps).cached_json("lengths", count_frames))
    random, held_out = np.random.default_rng(session.job.settings.seed), []
    for fold in plan.folds:
        by_group: dict[str, list[int]] = {}
        for row in random.permutation(fold.test).tolist():
            by_group.setdefault(plan.files[row].clip.group or "clips", []).append(row)
        recordings = []
        for group, members in sorted(by_group.items()):
            for number, rows in enumerate(map(list, batches(members, size)), 1):
                ends = lengths[rows].cumsum()
                truth = np.column_stack([ends - lengths[rows], ends, targets[rows].argmax(axis=1)])
                recordings.append(
                    Recording(f"{group} #{number}", rows, Clock.steady(ends[-1], method.source.fps), truth)
                )
        held_out.append(recordings)
    plan = replace(plan, protocol=f"{plan.protocol}, with held-out clips joined {size} at a time")
    return SegmentationData(plan, extraction, examples, plan.folds, held_out)


def clip_lengths(clips: Sequence[FeatureHandle]) -> list[int]:
    return [clip.load().frames for clip in clips]


@dataclass(frozen=True, slots=True)
class _Cut:
    """The features of a stretch. They are kept by themselves, since a long recording is slow to load for each."""

    recording: FeatureHandle
    kept: Checkpoints
    name: str
    span: tuple[int, int]
    follows: bool

    def load(self, recording: Callable[[], Features] | None = None) -> Features:
        arrays = self.kept.cached(self.name, lambda: (recording or self.recording.load)().window(*self.span))
        # A fusion's arrays are all nested, and its parts do without this.
        return Features(arrays | {"follows": np.array(self.follows)} if "time" in arrays else arrays)


def _cut(
    session: Session,
    kept: Checkpoints,
    method: Method,
    files: Sequence[ClipFile],
    handles: Sequence[FeatureHandle],
    recordings: Sequence[Recording],
    timelines: Sequence[np.ndarray],
) -> list[FeatureHandle]:
    by_recording = []
    for file, handle, recording, timeline in zip(files, handles, recordings, timelines, strict=True):
        spans = [(a, max(b, a + 1)) for a, b in recording.clock.in_features(timeline[:, :2], method).tolist()]
        follows = [False, *(before[1] == after[0] for before, after in pairwise(spans))]
        names = [f"stretch-{digest(file.identity, span)}" for span in spans]
        by_recording.append(list(map(partial(_Cut, handle, kept), names, spans, follows)))
    cuts: list[FeatureHandle] = [cut for own in by_recording for cut in own]
    everything = digest([cut.name for own in by_recording for cut in own])
    kept.cached_json(f"cut-{everything}", lambda: session.pool.map(_keep, by_recording))
    return cuts


def _keep(cuts: Sequence[_Cut]) -> None:
    recording = cache(cuts[0].recording.load)
    for cut in cuts:
        cut.load(recording)


def _stretches(found: Survey) -> dict[str, list[Clip]]:
    """By the URL of their recording."""
    stretches: dict[str, list[Clip]] = {}
    for file in found.found.values():
        stretches.setdefault(file.url, []).append(file.clip)
    return stretches


def by_recording(found: Survey) -> Survey:
    """The same survey with one clip for each recording, which has the labels of all its stretches."""
    files = {file.url: whole(file) for file in found.found.values()}
    for url, clips in _stretches(found).items():
        if len({clip.group for clip in clips}) > 1:
            raise InputError(f"{clips[0].path} has stretches in several groups. Give each recording one group.")
        labels = tuple(sorted({label for clip in clips for label in clip.labels}))
        files[url] = replace(files[url], clip=replace(files[url].clip, labels=labels))
    position = {url: row for row, url in enumerate(files)}
    folds = []
    for fold in found.dataset.folds:
        train, test = ({found.found[r].url for r in rows if r in found.found} for rows in (fold.train, fold.test))
        if train & test:
            raise InputError(
                f"Fold {fold.name!r} both trains and tests on {files[min(train & test)].clip.path}. A recording is "
                "scored whole, so give all its stretches the same split or fold."
            )
        folds.append(Fold(fold.name, *(tuple(sorted(map(position.__getitem__, side))) for side in (train, test))))
    dataset = replace(found.dataset, clips=[file.clip for file in files.values()], folds=folds)
    missing = {f.clip.url: f._replace(clip=replace(f.clip, stretch=WHOLE)) for f in found.missing}
    return replace(found, dataset=dataset, found=dict(enumerate(files.values())), missing=list(missing.values()))


def _truth(stretches: Sequence[Clip], clock: Clock, classes: Sequence[str]) -> np.ndarray:
    """Where stretches overlap, the frames go to the one that starts later."""
    spans = [(*clock.span(clip.stretch), row) for row, clip in enumerate(stretches)]
    spans.sort(key=lambda span: (span[0], -span[1]))
    if empty := [stretches[row] for start, end, row in spans if start >= end]:
        raise InputError(
            f"{empty[0].name} holds none of the recording's {clock.frames} frames ({clock.times[-1]:.2f} s). "
            "Correct its start and end, or their unit."
        )
    timeline = runs(frame_labels(np.array(spans), clock.frames))
    timeline = timeline[timeline[:, 2] != BACKGROUND]
    timeline[:, 2] = [classes.index(stretches[row].labels[0]) for row in timeline[:, 2]]
    return timeline


def _with_pauses(recording: Recording) -> np.ndarray:
    """The true timeline with background, which is cut to the length of an action, and thinned if there is much."""
    truth = recording.truth
    typical = max(np.median(truth[:, 1] - truth[:, 0]), _SHORTEST_PAUSE)
    gaps = [(a, b) for a, b in zip([0, *truth[:, 1]], [*truth[:, 0], recording.clock.frames], strict=True) if a < b]
    if all(end - start < _SHORTEST_PAUSE for start, end in gaps):
        return truth
    pauses = [
        (*span, BACKGROUND)
        for start, end in gaps
        for span in pairwise(np.linspace(start, end, max(round((end - start) / typical), 1) + 1).astype(int))
    ]
    thinned = pauses[:: -(-len(pauses) // (_PAUSES_A_STRETCH * len(truth)))]
    return np.array(sorted([*map(tuple, truth), *thinned]))
