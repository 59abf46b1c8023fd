"""The tracking stage: every piece of video that a job needs and the store lacks, spread over the workers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

from hardist.core.clips import Clip
from hardist.core.pool import batches, doing
from hardist.datasets.files import ClipFile, Failure
from hardist.errors import ClipError, HardistError, InputError
from hardist.io import storage
from hardist.methods.base import Input
from hardist.methods.tracked_input import TrackedInput
from hardist.people.jobs.tracks import TrackedVideo, folder_name, trackings
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.weights import require_extra
from hardist.pipeline.clip_map import attempt
from hardist.pipeline.session import Session
from hardist.store.claims import MARKER

_MOST_PIECES_A_TASK = 16


@dataclass
class Tracking:
    """What a tracking stage did, by the URLs of the videos."""

    made: set[str] = field(default_factory=set)
    """Those of which a piece was tracked now."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why some cannot be read."""


class _Need(NamedTuple):
    video: TrackedVideo
    clips: Sequence[Clip]
    stored: frozenset[str]
    """The names of the video's objects that are in the store."""


def with_track_store(session: Session) -> Session:
    """Give the session a store for tracks: without an OUT its scratch folder, if the workers see that."""
    if not session.keeps:
        try:
            session.pool.require(OUT=storage.join(session.out, MARKER))
        except HardistError:
            raise InputError("People's tracks need a place that all workers see. Give one with --out.") from None
    return replace(session, keeps=True)


def check_inputs(inputs: Iterable[Input]) -> None:
    """Raise before any work if poses from video cannot serve one of these."""
    for method_input in inputs:
        if isinstance(method_input, TrackedInput):
            method_input.check()


def track_for(session: Session, files: Sequence[ClipFile], inputs: Iterable[Input]) -> Tracking:
    """Track whatever these inputs need of these clips, which may be nothing.

    A video that fails is not reported here: its clips fail for the same reason when their features are made.
    """
    inputs, tracking = list(inputs), Tracking()
    check_inputs(inputs)
    wanted = {person: trackings(inputs, person) for person in {file.clip.person for file in files}}
    for settings in dict.fromkeys(chain.from_iterable(wanted.values())):
        done = track(session, [file for file in files if settings in wanted[file.clip.person]], settings)
        tracking.made |= done.made
        tracking.reasons |= done.reasons
    return tracking


def track(
    session: Session,
    files: Sequence[ClipFile],
    settings: TrackingSettings,
    *,
    whole: bool = False,
    stage: str = "track",
) -> Tracking:
    """Bring the store up to date for these clips, or for their `whole` videos. Long videos take several tasks."""
    from hardist.people.tracking.pieces import fetch_networks

    require_extra()
    files = [replace(file, clip=Clip(file.clip.path, file.clip.url)) for file in files] if whole else files
    settings = settings.pinned()
    needs, tracking = _needs(session, files, settings), Tracking()
    if any(need.video.name("times") not in need.stored for need in needs):
        session.pool.call(fetch_networks, settings)
    remaining: list[tuple[TrackedVideo, Sequence[int]]] = []

    def record(video: TrackedVideo, outcome: object) -> None:
        if isinstance(outcome, Failure):
            tracking.reasons[video.file.url] = outcome.reason
        elif outcome:
            tracking.made.add(video.file.url)

    with doing("track"):
        with session.progress.stage(stage, len(needs), "videos") as progress:
            for position, outcome in session.pool.completed(_begin, needs):
                record(needs[position].video, outcome)
                if not isinstance(outcome, Failure) and len(outcome) > 1:
                    remaining.append((needs[position].video, outcome))
                progress.advance()
        if total := sum(len(pieces) for _, pieces in remaining):
            share = min(-(-total // (2 * session.pool.workers)), _MOST_PIECES_A_TASK)
            tasks = [(video, run) for video, pieces in remaining for run in batches(pieces, share)]
            with session.progress.stage(f"{stage}, in pieces", total, "pieces") as progress:
                for position, outcome in session.pool.completed(_track_pieces, tasks):
                    record(tasks[position][0], outcome)
                    progress.advance(len(tasks[position][1]))
    return tracking


def _needs(session: Session, files: Sequence[ClipFile], settings: TrackingSettings) -> list[_Need]:
    """List what each video needs, the largest first."""
    store, folder = session.store_url, folder_name(settings)
    stored, clips = defaultdict(set), defaultdict(list)
    for name in storage.list_files(storage.join(store, folder)):
        stored[name.partition("/")[0]].add(f"{folder}/{name}")
    for file in files:
        clips[file.url].append(file.clip)
    distinct = sorted({file.url: file for file in files}.values(), key=lambda file: (-file.size, file.url))
    videos = [TrackedVideo.of(file, settings, session.timeout, store) for file in distinct]
    return [_Need(video, clips[video.file.url], frozenset(stored[video.identity])) for video in videos]


def _begin(need: _Need) -> Sequence[int] | Failure:
    """Find the pieces of a video that are missing. If that is one, it is tracked at once."""

    def missing() -> Sequence[int]:
        video, pieces = need.video, set[int]()
        video.times()
        for clip in need.clips:
            try:
                pieces.update(video.pieces_for(clip))
            except ClipError:  # A stretch past the end is that clip's own fault.
                continue
        absent = sorted(piece for piece in pieces if video.name(piece) not in need.stored)
        if len(absent) == 1:
            video.tracklets(absent[0])
        return absent

    return attempt(need.video.file, missing)


def _track_pieces(task: tuple[TrackedVideo, Sequence[int]]) -> Sequence[int] | Failure:
    video, pieces = task
    for piece in pieces:
        if isinstance(outcome := attempt(video.file, video.tracklets, piece), Failure):
            return outcome
    return pieces
