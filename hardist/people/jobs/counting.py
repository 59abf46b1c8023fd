"""Whether a model of poses in video should see one person or two."""

from collections.abc import Sequence
from dataclasses import replace

from hardist.datasets.files import ClipFile, Failure
from hardist.methods.registry import create_method
from hardist.methods.tracked_input import TrackedInput
from hardist.people.jobs.stage import track
from hardist.people.jobs.tracks import subject_of
from hardist.pipeline.clip_map import map_clips
from hardist.pipeline.job import Entry
from hardist.pipeline.session import Session
from hardist.readers.poses.lanes import in_lanes
from hardist.readers.poses.missing import confident
from hardist.readers.poses.reading import frames_of

_SAMPLE = 100
_COMMON = 0.15
"""The share of clips with two people from which the second is taken to be part of the action, and no bystander."""
_MUCH_OF_THE_TIME = 0.3


def with_people_counted(session: Session, files: Sequence[ClipFile], entries: Sequence[Entry]) -> list[Entry]:
    """Set `skeleton.people` in the entries that find poses in video and leave it open. No label is used."""
    by_name = sorted(files, key=lambda file: file.clip.name)
    sample, counted = by_name[:: -(-len(files) // _SAMPLE)], []
    pairs: dict[object, bool] = {}
    for entry in entries:
        tracked = next((each for each in entry.method.inputs.values() if isinstance(each, TrackedInput)), None)
        if tracked is None or tracked.source.skeleton.people:
            counted.append(entry)
            continue
        if (tracking := tracked.source.people) not in pairs:
            tracked.check()
            track(session, sample, tracking, stage="count people")
            outcomes = map_clips(session.pool, _shows_two, sample, tracked, session.timeout, session.store_url)
            shown = [outcome for outcome in outcomes if not isinstance(outcome, Failure)]
            pairs[tracking] = sum(shown) > _COMMON * len(shown)
        settings = entry.method.settings.updated({"skeleton.people": 1 + pairs[tracking]})
        counted.append(replace(entry, method=create_method(entry.method.name, settings, "video")))
    return counted


def _shows_two(file: ClipFile, tracked: TrackedInput, timeout: float | None, store: str) -> bool:
    """Tell whether two people have joints for much of a clip. One that names its person is about them alone."""
    if file.clip.person is not None:
        return False
    (tracks,) = subject_of(file, [tracked], timeout, store).tracks.values()
    frame = in_lanes(confident(tracks.between(*frames_of(tracks, file.clip.stretch)), 0)).frame
    occupied = len(set(frame.tolist()))
    return len(frame) - occupied > _MUCH_OF_THE_TIME * occupied
