"""The timelines of any number of recordings: kept as checkpoints when they are found, and held on disk."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, cast

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clock import Clock
from hardist.core.digest import digest
from hardist.core.segments import Segments, Timeline
from hardist.datasets.files import ClipFile, Failure
from hardist.io.spool import SpooledRows
from hardist.pipeline.session import Session
from hardist.store.models import Model
from hardist.timelines.head.settings import TimelineSettings
from hardist.timelines.jobs.apply import find_timelines

_PARTS = ("segments", "rejected", "unfamiliar", "seen")
_ABSENT = -1
_TIMELINES_A_CHECKPOINT, _SECONDS_A_CHECKPOINT = 64, 15
"""A checkpoint is written when either is reached. A rerun reads them all, so many timelines share one."""


def resumed_timelines(
    session: Session, model: Model, files: Sequence[ClipFile], failures: Sequence[Failure], counts: Counter[str]
) -> Iterator[tuple[ClipFile, Timeline]]:
    """Give what `find_timelines` would, and do only the work of files whose timelines OUT does not yet hold."""
    method, classes = model.method, model.card.classes
    settings = method.kind, method.all_settings(), method.settings[TimelineSettings].model_dump(mode="json")
    checkpoints = session.checkpoints("timelines").within(model.card.model_dump(mode="json"), model.state, settings)
    pending = {_key(file): position for position, file in enumerate(files)}
    positions: list[int] = []

    def kept_then_new() -> Iterator[Timeline]:
        for number in count():
            if (arrays := checkpoints.get(str(number))) is None:
                break
            for key, fields in _unpack(arrays):
                if key in pending:
                    positions.append(pending.pop(key))
                    file = files[positions[-1]]
                    fields |= {"person": file.clip.person, "columns": dict(file.clip.columns)}
                    yield Timeline(file.clip.path, file.url, classes=classes, **fields)
        counts.update(total=len(positions), reused=len(positions))

        unsaved, saved_at = dict[str, Timeline](), time.monotonic()
        for file, timeline in find_timelines(session, model, [files[at] for at in pending.values()], failures, counts):
            key = _key(file)
            positions.append(pending[key])
            yield timeline
            unsaved[key] = timeline
            if len(unsaved) == _TIMELINES_A_CHECKPOINT or time.monotonic() > saved_at + _SECONDS_A_CHECKPOINT:
                checkpoints.put(str(number), _pack(unsaved))
                number += 1
                unsaved, saved_at = {}, time.monotonic()
        if unsaved:
            checkpoints.put(str(number), _pack(unsaved))

    timelines = spooled(kept_then_new())
    for row in np.argsort(positions).tolist():
        yield files[positions[row]], timelines[row]


def spooled(timelines: Iterable[Timeline]) -> Sequence[Timeline]:
    """Put timelines on disk, from where they are read one at a time."""
    return cast(Sequence[Timeline], SpooledRows(cast(Any, [timeline]) for timeline in timelines))


def _key(file: ClipFile) -> str:
    return digest(file.identity, file.clip.path)  # Two links to one file may share its identity.


def _pack(timelines: Mapping[str, Timeline]) -> Arrays:
    parts = [getattr(timeline, name) for timeline in timelines.values() for name in _PARTS]
    segments = Segments.concatenate(part for part in parts if part is not None)
    clocks = [timeline.clock for timeline in timelines.values()]
    uneven_times = [np.zeros(0) if clock.uneven_times is None else clock.uneven_times for clock in clocks]
    return {
        "keys": np.array([list(key.encode()) for key in timelines], np.uint8),
        "segments": np.column_stack(list(segments.to_arrays().values())),
        "counts": np.array([_ABSENT if part is None else len(part) for part in parts]),
        "clocks": np.array([[clock.frames, clock.fps, clock.start] for clock in clocks], float),
        "times": np.concatenate(uneven_times),
        "time_counts": np.array(list(map(len, uneven_times))),
    }


def _unpack(arrays: Arrays) -> Iterator[tuple[str, dict[str, Any]]]:
    """Give each timeline's key, and those of its fields that the model found."""
    rows = np.split(arrays["segments"], arrays["counts"].clip(min=0).cumsum()[:-1])
    parts = (
        None if size == _ABSENT else Segments.of(*part.T) for size, part in zip(arrays["counts"], rows, strict=True)
    )
    uneven_times = np.split(arrays["times"], arrays["time_counts"].cumsum()[:-1])
    for key, (frames, fps, start), times in zip(arrays["keys"], arrays["clocks"].tolist(), uneven_times, strict=True):
        clock = Clock(int(frames), fps, start, times if len(times) else None)
        yield key.tobytes().decode(), {"clock": clock, **{name: next(parts) for name in _PARTS}}
