"""The poses that a job has already extracted. Drawing figures from them spares parsing each file a second time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from hardist.core.clips import RecordingKey
from hardist.core.features import Features
from hardist.datasets.files import ClipFile
from hardist.methods.base import Method
from hardist.methods.skeleton_input import SkeletonInput
from hardist.pipeline.extraction import open_store
from hardist.pipeline.recordings import recording_key
from hardist.pipeline.session import Session
from hardist.store.features import Location, folder_name, read_at


class StoredPoses(NamedTuple):
    """Where in a feature store the poses of whole recordings lie."""

    store_url: str
    locations: Mapping[RecordingKey, Location | None]

    @classmethod
    def of(cls, session: Session, method: Method, files: Sequence[ClipFile]) -> Self | None:
        """Look up the files that a job has just worked on. Give None if its features are not poses."""
        poses = next((part for part in method.inputs.values() if type(part) is SkeletonInput), None)
        if poses is None:
            return None
        store = open_store(session)
        locations = store.find(folder_name(poses), [file.identity for file in files])
        return cls(store.url, dict(zip(map(recording_key, files), locations, strict=True)))

    def read(self, file: ClipFile) -> Features | None:
        """Give a recording's poses and its clock, with a row for each frame of the file, if they are stored."""
        return read_at(self.store_url, self.locations.get(recording_key(file)))
