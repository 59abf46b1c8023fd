"""The one way to apply a model: new clips, a batch at a time, to their features and on to predictions."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import Clip, Kind
from hardist.core.features import FeatureHandle, Features, LoadedFeatures
from hardist.core.pool import batches
from hardist.core.predictions import Predictions
from hardist.datasets.files import ClipFile, Failure, Finder, locate
from hardist.datasets.folders import kind_of
from hardist.datasets.inputs import find_clips
from hardist.errors import ClipError, InputError
from hardist.io import storage
from hardist.io.spool import SpooledRows
from hardist.methods.base import Head, Method
from hardist.methods.registry import kinds_taken
from hardist.methods.scores import ClipScores, score_batch
from hardist.people.jobs.stage import check_inputs, track_for
from hardist.people.jobs.tracks import trackings
from hardist.pipeline.clip_map import attempt, caught, cut_tasks
from hardist.pipeline.extraction import open_store
from hardist.pipeline.feature_store import StoredFeatures, load_or_extract, load_or_extract_in_turn
from hardist.pipeline.job import Job, check_settings
from hardist.pipeline.one_pass import share_a_pass
from hardist.pipeline.progress import Progress
from hardist.pipeline.reading import FreshFeatures, extract_fresh
from hardist.pipeline.session import Cluster, Session, are_few, is_small_job, open_session
from hardist.store.models import Model, load_model

T = TypeVar("T")

_CLIPS_AT_ONCE = 1024
"""The client looks for the files and the features of this many clips at a time."""
_FIRST_CLIPS = 256
"""This many clips are looked at before a session is opened, for their kind and the size of the job."""

Task = Sequence[tuple[ClipFile, FeatureHandle]]


class Answers(NamedTuple):
    """What a model says of some clips."""

    files: list[ClipFile]
    predictions: Predictions
    people: Sequence[int | None] = ()
    """`Features.people` of each clip."""


class ScoredBatch(NamedTuple):
    """What a worker sends back of some clips."""

    scores: ClipScores
    people: list[int | None]


class _Done(NamedTuple):
    failures: list[Failure]
    result: Any
    extracted: int
    reused: int


def load_job_model(job: Job, place: str) -> Model:
    """Load a saved model under the job's settings."""
    model = load_model(storage.absolute(place), job.settings.sections)
    check_settings(job.settings, model.method.sections)
    return model


def find_inputs(places: Sequence[str], kinds: Sequence[Kind], media: str | None = None) -> list[Clip]:
    """Find the clips in files, folders and manifests. A folder gives those of the first of the kinds that it holds."""
    refusals = []
    for kind in kinds:
        try:
            return find_clips(places, kind, media)
        except InputError as error:
            refusals.append(error)
    raise refusals[0]


def find_model_inputs(model: Model, places: Sequence[str], media: str | None = None) -> Sequence[Clip]:
    """Find the clips for a model. A long list is spooled to disk, so that the client's memory does not grow with it."""
    clips = find_inputs(places, list(dict.fromkeys([model.method.kind, *kinds_taken(model.method.name)])), media)
    pieces: Sequence[Any] = batches(clips, _CLIPS_AT_ONCE)
    return clips if len(pieces) <= 1 else cast(Sequence[Clip], SpooledRows(pieces))


def for_files(model: Model, files: Sequence[ClipFile]) -> Model:
    """Return the model with the source that these files need."""
    first_of_kind = {kind_of(file.url, file.folder): file.clip.path for file in reversed(files)}
    method = model.method
    for kind, path in first_of_kind.items():
        if kind not in kinds_taken(method.name):
            raise InputError(
                f"{path} is {kind} data, and the model ({method.name}) takes {method.kind} data. "
                f"Give it that, or train a model on {kind} clips."
            )
    if len(first_of_kind) > 1:
        raise InputError("{} and {} are not of one kind. Give videos or pose files.".format(*first_of_kind.values()))
    kind = next(iter(first_of_kind), method.kind)
    return model if kind == method.kind else model.for_kind(kind)


@contextmanager
def open_model_session(
    job: Job, model: Model, clips: Sequence[Clip], out: str | None, cluster: Cluster, progress: Progress
) -> Iterator[tuple[Session, Model]]:
    """Open a session in which to use a model on these clips. Yield it with the model, adapted to their kind."""
    first = list(locate(clips[:_FIRST_CLIPS])[0].values())
    model = for_files(model, first)
    are_all = len(clips) <= _FIRST_CLIPS
    small = are_all and is_small_job(first)
    brief = are_all and are_few(first)
    with open_session(job, out, cluster, progress, first, small=small, brief=brief) as session:
        yield session, model


def map_features(
    session: Session,
    method: Method,
    clips: Sequence[Clip],
    counts: Counter[str],
    function: Callable[..., tuple[list[Failure], T]],
    *shared: Any,
    stage: str,
) -> Iterator[tuple[list[ClipFile], T]]:
    """Call `function(task, *shared)` on the workers for the clips in order. Yield each result with its files.

    The function gives the failures among its task's clips, and a result for the others. All failures are recorded in
    the session, and `counts` gains the clips in `total`, and those `extracted`, `reused` and `failed`.
    """
    store = open_store(session) if session.keeps or session.settings.features else None
    inputs, timeout = method.inputs.values(), session.timeout
    check_inputs(inputs)
    if store and any(trackings(inputs, person) for person in {clip.person for clip in clips}):
        track_for(session, list(locate(clips)[0].values()), inputs)
    absent: list[Failure] = []
    failures: list[Failure] = []
    counts.update(total=len(clips), extracted=0, reused=0, failed=0)
    under_way = deque[Sequence[ClipFile]]()

    def tasks() -> Iterator[Sequence[StoredFeatures] | Sequence[FreshFeatures]]:
        finder = Finder()
        for start in range(0, len(clips), _CLIPS_AT_ONCE):
            found, missing = finder.locate(clips[start : start + _CLIPS_AT_ONCE])
            files = list(found.values())
            handles = store.handles(files, method) if store else [FreshFeatures(f, method, timeout) for f in files]
            absent.extend(missing)
            session.progress.failures += missing
            progress.advance(len(missing))
            for cut in cut_tasks(files, among=len(clips), later=max(len(clips) - start - _CLIPS_AT_ONCE, 0)):
                under_way.extend(_memory_batches(files[cut]))
                yield handles[cut]

    session.record_failures(failures)
    with session.progress.stage(stage, len(clips), "clips") as progress:
        for done in chain.from_iterable(session.pool.stream(_with_features, tasks(), function, *shared)):
            files = under_way.popleft()
            failures += done.failures
            session.progress.failures += done.failures
            counts.update(extracted=done.extracted, reused=done.reused)
            progress.resume(done.reused)
            progress.advance(len(files) - done.reused)
            if len(done.failures) < len(files):
                yield _without(files, done.failures), done.result
    session.record_failures(absent + failures)
    counts.update(failed=len(absent) + len(failures))


def _memory_batches(files: Sequence[ClipFile]) -> list[Sequence[ClipFile]]:
    """Split a task's clips into batches that fit in memory. Stretches that share a pass may be long, so are alone."""
    return [[file] for file in files] if share_a_pass(files) else [files]


def _with_features(
    handles: Sequence[Any], function: Callable[..., tuple[list[Failure], Any]], *shared: Any
) -> list[_Done]:
    """Run one task of `map_features`. Features that are not stored are extracted, and stored, on the way."""
    files = [handle.file for handle in handles]
    if isinstance(handles[0], StoredFeatures):
        outcomes = load_or_extract_in_turn(handles) if share_a_pass(files) else iter(load_or_extract(handles))
    else:
        outcomes = ((outcome, True) for outcome in extract_fresh(handles))
    return [_done(batch, list(islice(outcomes, len(batch))), function, *shared) for batch in _memory_batches(files)]


def _done(
    files: Sequence[ClipFile],
    outcomes: Sequence[tuple[Features | Failure, bool]],
    function: Callable[..., tuple[list[Failure], Any]],
    *shared: Any,
) -> _Done:
    unread = [outcome for outcome, _ in outcomes if isinstance(outcome, Failure)]
    read = [
        (file, features, is_new)
        for file, (features, is_new) in zip(files, outcomes, strict=True)
        if not isinstance(features, Failure)
    ]
    failed, result = (
        function([(file, LoadedFeatures(features)) for file, features, _ in read], *shared) if read else ([], None)
    )
    extracted = sum(is_new for *_, is_new in read)
    return _Done(unread + failed, result, extracted, len(read) - extracted)


def apply_model(session: Session, model: Model, clips: Sequence[Clip], counts: Counter[str]) -> Iterator[Answers]:
    """Yield the model's answers for the clips that can be read, in order. See `map_features` for the others."""
    shared = model.method.head, session.pool.share(model.state)
    for files, scored in map_features(session, model.method, clips, counts, score_task, *shared, stage="predict"):
        yield answers_of(model, files, scored)


def score_task(task: Task, head: Head, state: Arrays) -> tuple[list[Failure], list[ScoredBatch]]:
    """Score a task's clips together or, if one fails, one by one. Return the failures and the others' scores."""
    together = caught(_score, [handle for _, handle in task], head, state)
    if not isinstance(together, ClipError):
        return [], [together]
    alone = [attempt(file, _score, [handle], head, state) for file, handle in task]
    failures = [outcome for outcome in alone if isinstance(outcome, Failure)]
    return failures, [outcome for outcome in alone if not isinstance(outcome, Failure)]


def answers_of(model: Model, files: list[ClipFile], scored: Sequence[ScoredBatch]) -> Answers:
    scores = ClipScores.concatenated([batch.scores for batch in scored])
    return Answers(files, model.predictions(scores), [count for batch in scored for count in batch.people])


def _score(handles: Sequence[FeatureHandle], head: Head, state: Arrays) -> ScoredBatch:
    scored = score_batch(handles, head, state)
    if not np.isfinite(scored.scores).all():
        raise ClipError("its scores are not numbers. Check it for values that are far out of range")
    return ScoredBatch(scored, [handle.load().people for handle in handles])


def _without(files: Sequence[ClipFile], failures: Sequence[Failure]) -> list[ClipFile]:
    failed = {failure.clip for failure in failures}
    return [file for file in files if file.clip not in failed]
