"""The three ways to count time in a recording: frames of the features, frames of the file, and seconds."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hardist.core.features import FeatureHandle, Features
from hardist.core.segments import Segments
from hardist.vision.pose_series import interpolated


@dataclass(frozen=True, eq=False)
class Clock:
    times: np.ndarray
    """When each frame of the file is shown, in seconds, and then when the last one ends."""
    fps: float | None = None
    """The rate of the features, if the file is resampled for them: always video, and poses at another rate."""

    @property
    def file_frames(self) -> int:
        return len(self.times) - 1

    @property
    def feature_frames(self) -> int:
        return max(math.ceil(self.times[-1] * self.fps - 0.5), 1) if self.fps else self.file_frames

    def to_features(self, segments: Segments) -> Segments:
        """From frames of the file to the nearest frames of the features. Each segment keeps at least one."""
        if not self.fps:
            return segments
        start, end = np.rint(self.times[[segments.start, segments.end]] * self.fps).astype(int)
        start = start.clip(max=self.feature_frames - 1)
        return replace(segments, start=start, end=end.clip(start + 1, self.feature_frames))

    def to_file(self, segments: Segments) -> Segments:
        """The reverse. A segment that holds the middle of no frame of the file is lost."""
        if self.fps:
            middles = (self.times[1:] + self.times[:-1]) / 2
            start, end = np.searchsorted(middles, np.array([segments.start, segments.end]) / self.fps)
            end[segments.end >= self.feature_frames] = self.file_frames
            segments = replace(segments, start=start, end=end)
        return segments.within(0, self.file_frames)


@dataclass(frozen=True)
class ResampledPoses:
    """A handle on the features of a pose file, spread evenly over another number of frames."""

    handle: FeatureHandle
    frames: int

    def load(self) -> Features:
        return self._resampled(self.handle.load())

    def _resampled(self, features: Features) -> Features:
        if features.parts:
            return Features.fused({name: self._resampled(features.part(name)) for name in features.parts})
        if not len(features.time):  # Nobody was found.
            return Features(features | {"frames": np.array(self.frames)})
        middles = (np.arange(self.frames) + 0.5) * features.frames / self.frames
        joints = interpolated(features["joints"], (middles - 0.5).clip(0, features.frames - 1))
        clock = {"time": np.arange(self.frames, dtype=np.int32), "frames": np.array(self.frames)}
        return Features(features.take(middles.astype(int)) | clock | {"joints": joints})
