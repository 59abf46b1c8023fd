"""Whether a model of poses in video should see one person or two."""

from collections.abc import Sequence
from dataclasses import replace

from hardist.datasets.files import ClipFile, Failure
from hardist.methods.registry import create_method
from hardist.methods.tracked_input import TrackedInput
from hardist.people.jobs.stage import store_url, track
from hardist.people.jobs.tracks import subject_of
from hardist.pipeline.clip_map import map_clips
from hardist.pipeline.job import Entry
from hardist.pipeline.session import Session
from hardist.readers.poses.lanes import in_lanes
from hardist.readers.poses.reading import frames_of

_SAMPLE = 100
_COMMON = 0.15
"""The share of clips with two people from which the second is taken to be part of the action, and no bystander."""
_MUCH_OF_THE_TIME = 0.3


def with_people_counted(session: Session, files: Sequence[ClipFile], entries: Sequence[Entry]) -> list[Entry]:
    """The entries with `skeleton.people` set, where they find poses in video and leave it open. No label is used."""
    by_name = sorted(files, key=lambda file: file.clip.name)
    sample, counted = by_name[:: -(-len(files) // _SAMPLE)], []
    pairs: dict[object, bool] = {}
    for entry in entries:
        own = next((own for own in entry.method.inputs.values() if isinstance(own, TrackedInput)), None)
        if own is None or own.source.skeleton.people:
            counted.append(entry)
            continue
        if (tracking := own.source.people) not in pairs:
            own.check()
            track(session, sample, tracking, stage="count people")
            outcomes = map_clips(session.pool, _shows_two, sample, own, session.timeout, store_url(session))
            shown = [outcome for outcome in outcomes if not isinstance(outcome, Failure)]
            pairs[tracking] = sum(shown) > _COMMON * len(shown)
        settings = entry.method.settings.updated({"skeleton.people": 1 + pairs[tracking]})
        counted.append(replace(entry, method=create_method(entry.method.name, settings, "video")))
    return counted


def _shows_two(file: ClipFile, own: TrackedInput, timeout: float | None, store: str) -> bool:
    """A clip that names its person is about them alone."""
    if file.clip.person is not None:
        return False
    (tracks,) = subject_of(file, [own], timeout, store).tracks.values()
    frame = in_lanes(tracks.between(*frames_of(tracks, file.clip.stretch))).frame
    occupied = len(set(frame.tolist()))
    return len(frame) - occupied > _MUCH_OF_THE_TIME * occupied
