"""Pose files as a source, and what all methods for skeletons share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import WHOLE, Stretch
from hardist.core.clock import Clock
from hardist.core.features import FeatureHandle, Features
from hardist.core.pool import Pool, batches
from hardist.core.settings import Section
from hardist.core.subjects import Subject
from hardist.errors import ClipError, InputError
from hardist.methods.base import Extractor, Head, Input, Inspect, Recipe, Source, Training
from hardist.methods.tracked_input import PoseExtractor, TrackedInput, nobody_features
from hardist.readers.poses.layouts import Layout
from hardist.readers.poses.reading import (
    NobodyError,
    SkeletonSettings,
    frames_of,
    read_pose_clock,
    read_tracks,
    skeleton_features,
)
from hardist.readers.poses.settling import FileSummary, infer_settings, is_complete, summarise
from hardist.vision import body
from hardist.vision.pose_series import resampled

_TYPICAL_CLIPS = 256


@dataclass(frozen=True)
class PoseFileSource(Source):
    """Gives one item: the whole clip's poses, with a row for each frame of the file, and its clock if it has one."""

    skeleton: SkeletonSettings
    gives_clock = True

    @property
    def fps(self) -> float | None:
        return self.skeleton.model_fps

    def key(self) -> dict[str, Any]:
        return self.skeleton.model_dump(mode="json", exclude={"model_fps"})

    def read(self, path: str, stretch: Stretch) -> Iterable[Arrays]:
        return self.read_subject(path, Subject(stretch))

    def read_subject(self, path: str, subject: Subject) -> Iterable[Arrays]:
        tracks = read_tracks(path, self.skeleton)
        clock = read_pose_clock(path, self.skeleton) if tracks.fps or subject.stretch.has_seconds else None
        start, end = frames_of(tracks, subject.stretch)
        try:
            poses = skeleton_features(tracks, self.skeleton, subject.stretch, subject.person)
        except NobodyError:
            # A file of `hardist poses` stands for a video, where to find nobody is a result and no fault.
            if not tracks.picture:
                raise
            poses = nobody_features(self.skeleton, end - start)
        yield poses | (clock.between(start, end).to_arrays() if clock else {})

    def features_clock(self, clock: Clock, stretch: Stretch = WHOLE) -> Clock:
        """Keep the file's own frames if they come at about the model's rate, and otherwise resample them."""
        if stretch != WHOLE:
            clock = clock.between(*stretch.frames(clock.times))
        return clock if self.fps is None or clock.runs_at(self.fps) else clock.resampled(self.fps)

    def for_model(self, stored: Features) -> Features:
        if "clock_fps" not in stored:
            return stored
        clock = Clock.from_arrays(stored)
        poses = {name: array for name, array in stored.items() if not name.startswith("clock_")}
        features_clock = self.features_clock(clock)
        if features_clock is not clock:
            # A frame stands for its middle, so that resampling does not shift the movement in time.
            middles = features_clock.seconds(np.arange(features_clock.frames) + 0.5)
            poses = resampled(poses, (clock.positions(middles) - 0.5).clip(0, clock.frames - 1))
        features = Features(poses)
        features.clock = clock
        return features


class SkeletonInput(Input):
    """The features are the poses themselves, as `read_skeleton` gives them."""

    sections: tuple[type[Section], ...] = (SkeletonSettings,)

    @property
    def source(self) -> PoseFileSource:
        return PoseFileSource(self.settings[SkeletonSettings])

    def extractor(self) -> Extractor:
        return PoseExtractor()

    def feature_key(self) -> tuple[str, dict[str, Any]]:
        return "skeleton", {"version": 4}

    def settle(self, inspect: Inspect) -> Mapping[str, Any]:
        given = self.source.skeleton
        if is_complete(given):
            layout = given.model_dump(mode="json")["layout"]
            return {"skeleton.layout": layout, "skeleton.model_fps": given.model_fps or given.fps}
        return {"skeleton": infer_settings(summaries(inspect, given), given)}


def summaries(inspect: Inspect, settings: SkeletonSettings) -> list[FileSummary]:
    """Summarise each file of a data set, leaving out those that cannot be read."""
    outcomes = inspect(summarise, settings)
    found = [FileSummary(*outcome) for outcome in outcomes if not isinstance(outcome, ClipError)]
    if not found:
        raise InputError(f"None of the clips can be read as poses. {min(map(str, outcomes), default='')}")
    return found


class SkeletonHead(Head):
    """A head on poses, wherever they come from."""

    @cached_property
    def skeleton(self) -> SkeletonSettings:
        return self.settings[SkeletonSettings]

    @property
    def layout(self) -> Layout:
        if self.skeleton.layout is None:
            raise InputError("The layout of the joints is not known. Give it with --set skeleton.layout=NAME.")
        return self.skeleton.layout

    @property
    def bones(self) -> body.Bones:
        """The layout's bones, for a head that requires them."""
        if not self.layout.bones:
            raise InputError(
                f"The method {self.name!r} needs bones, and the {self.layout.name} of these files fit no built-in "
                "layout. Name the bones in a TOML file and give it as skeleton.layout, or use the default method."
            )
        return self.layout.bones

    @property
    def turning_hips(self) -> tuple[int, int] | None:
        """The hips, if poses are to be turned by them."""
        return self.layout.hips if self.skeleton.turn_hips else None

    def reference_lengths(self, pool: Pool, train: Training) -> np.ndarray:
        """Measure the typical (bones,) bone lengths of the people in the training clips, for `normalise`."""
        if not self.layout.bones:
            return np.zeros(0, np.float32)
        return body.reference_lengths(np.concatenate(pool.map(_proportions, typical_clips(train), self.layout.bones)))

    def normalise(self, joints: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Normalise (..., J, D) poses: root at the origin, reference bone lengths and, if set, hips along +x."""
        return body.normalise(joints, lengths, bones=self.layout.bones, hips=self.turning_hips)


def skeleton_recipe(head: type[SkeletonHead]) -> Recipe:
    """Make a recipe that puts this head on every source of poses."""
    return Recipe({"skeleton": SkeletonInput, "video": TrackedInput}, head)


def typical_clips(train: Training) -> list[Sequence[FeatureHandle]]:
    """Pick evenly spaced training clips, in batches: enough to learn what bodies and poses are like."""
    return batches(train.clips[:: -(-len(train.clips) // _TYPICAL_CLIPS)], 128)


def seen_frames(arrays: Arrays) -> np.ndarray:
    """Find the rows in which the first person was really detected. If there are none, return all rows."""
    seen = arrays["seen"][:, 0]
    return np.flatnonzero(seen) if seen.any() else np.arange(len(seen))


def _proportions(clips: Sequence[FeatureHandle], bones: body.Bones) -> np.ndarray:
    poses = (arrays["joints"][seen_frames(arrays), 0] for arrays in (clip.load() for clip in clips))
    return np.reshape([body.proportions(joints, bones=bones) for joints in poses if len(joints)], (-1, len(bones)))
