"""BlazePose (Bazarevsky and others, 2020) through OpenVINO: a detector of heads, and a network for one person's joints.

Scales, anchors and margins are those of MediaPipe's graphs `pose_detection_cpu` and `pose_landmark_cpu`.
"""

from functools import cache
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from hardist.errors import InputError
from hardist.networks import runtime
from hardist.people.tracking.poses import Pose, PoseEstimator, Proposal, Region
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.weights import DETECTOR, LANDMARKS, PUBLISHED, digest_of, find_weights

_DETECTOR_SIDE, _LANDMARK_SIDE, _HEAT_SIDE = 224, 256, 64
_ANCHORS_BY_STRIDE = {8: 2, 16: 2, 32: 6}
_LEAST_SCORE = 0.15
_JOINTS = 33
_BODY = [0, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]
"""The nose, the ears and the twelve large joints. The face, hands and feet have 18 more, which would outvote them."""
_NO_HEAT, _FULL_HEAT = 0.28, 0.78
"""The heat that scores 0 and 1. Scenery that the network takes for a person has about 0.4, and seldom over 0.52."""
_POINTS = 39
"""The joints, the two points of the next region, and four that nothing uses."""
_MARGIN = 1.25


class BlazePose(PoseEstimator):
    """The two networks, compiled for the calling thread.

    Parameters
    ----------
    folder : Path
        As `find_weights` gives it.
    precision : {"auto", "float32"}

    Examples
    --------
    >>> networks = BlazePose(find_weights().folder)  # doctest: +SKIP
    >>> first = networks.propose(picture, np.array([160, 120, 320]))[0]  # doctest: +SKIP
    >>> networks.estimate(picture, first.region).joints.shape  # doctest: +SKIP
    (33, 2)
    """

    layout = "mediapipe33"

    def __init__(self, folder: Path, precision: runtime.Precision = "auto") -> None:
        count = len(_anchors())
        detector = _load(folder / DETECTOR, [(1, count, 12), (1, count, 1)], mean=127.5, scale=127.5)
        outputs = [(1, 5 * _POINTS), (1, 1), (1, _HEAT_SIDE, _HEAT_SIDE, _POINTS), (1, 3 * _POINTS)]
        landmarks = _load(folder / LANDMARKS, outputs, mean=0, scale=255)
        self._detector = runtime.CompiledNetwork(detector, precision)
        self._landmarks = runtime.CompiledNetwork(landmarks, precision)

    @classmethod
    def fetch(cls, settings: TrackingSettings) -> None:
        find_weights(settings.weights, settings.digest)

    @classmethod
    def digest(cls, settings: TrackingSettings) -> str:
        return digest_of(settings.weights) if settings.weights else PUBLISHED

    @classmethod
    def load(cls, settings: TrackingSettings) -> Self:
        return cls(find_weights(settings.weights, settings.digest).folder, settings.precision)

    def propose(self, picture: np.ndarray, square: np.ndarray) -> list[Proposal]:
        from scipy.special import expit

        step = square[2] / _DETECTOR_SIDE
        to_picture = np.column_stack([step * np.eye(2), square[:2] - square[2] / 2])
        offsets, logits = self._detector(_crop(picture, to_picture, _DETECTOR_SIDE, cv2.BORDER_CONSTANT))
        scores = expit(logits.ravel())
        likely = np.flatnonzero(scores > _LEAST_SCORE)
        # Each anchor gives six pairs: the face's centre and its size, then four points of the body.
        pairs = offsets[0, likely].reshape(-1, 6, 2)
        points = (pairs[:, [0, 2, 3]] + _anchors()[likely, None]) * step + to_picture[:, 2]
        return _merged(points, pairs[:, 1, 0] * step, scores[likely])

    def estimate(self, picture: np.ndarray, region: Region) -> Pose:
        # Every job on video asks this class for its digest, and these take 0.3 s to import.
        from scipy.special import expit

        from hardist.people.tracking.landmarks import refined, scaled_depth

        # The network sees the region turned upright.
        down = (region[0] - region[1]) * 2 * _MARGIN / _LANDMARK_SIDE
        axes = np.array([[down[1], down[0]], [-down[0], down[1]]])
        origin = region[0] - axes.sum(axis=1) * _LANDMARK_SIDE / 2
        crop = _crop(picture, np.column_stack([axes, origin]), _LANDMARK_SIDE, cv2.BORDER_REPLICATE)
        landmarks, presence, heat, metres = self._landmarks(crop)
        landmarks = landmarks.reshape(_POINTS, 5)[: _JOINTS + 2]
        points, peaks = refined(landmarks[:, :2], heat[0], _LANDMARK_SIDE / _HEAT_SIDE)
        points = points @ axes.T + origin
        visibility = expit(landmarks[:_JOINTS, 3])
        depth = scaled_depth(metres.reshape(_POINTS, 3)[:_JOINTS], points[:_JOINTS])
        score = _score(peaks, presence.item())
        return Pose(self.layout, points[:_JOINTS], visibility, score, points[_JOINTS:], depth)


def _score(peaks: np.ndarray, presence: float) -> float:
    """Score a pose by the heat at the better half of its joints. Presence alone is also high for vegetation."""
    heat = float(np.sort(peaks[_BODY])[-7:].mean()) if presence > 0.5 else 0.0
    return min(max((heat - _NO_HEAT) / (_FULL_HEAT - _NO_HEAT), 0.0), 1.0)


def _load(path: Path, shapes: list[tuple[int, ...]], *, mean: float, scale: float) -> Any:
    """Read a network so that it takes uint8 pixels, cut down to the outputs of these shapes."""
    ov = runtime.openvino()
    try:
        whole = runtime.core().read_model(path)
        results = {tuple(result.shape): result for result in whole.get_results()}
        model = ov.Model([results[shape] for shape in shapes], whole.get_parameters())
    except (RuntimeError, KeyError):
        raise InputError(
            f"{path} is damaged, or is not one of BlazePose's networks. Delete its folder, and check tracking.weights."
        ) from None
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8)
    steps.input().preprocess().convert_element_type(ov.Type.f32).mean(mean).scale(scale)
    return steps.build()


@cache
def _anchors() -> np.ndarray:
    """Compute the (2254, 2) centres of the detector's anchors, in its own pixels."""
    layers = []
    for stride, count in _ANCHORS_BY_STRIDE.items():
        centres = np.arange(stride / 2, _DETECTOR_SIDE, stride)
        layers.append(np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2).repeat(count, axis=0))
    return np.concatenate(layers)


def _crop(picture: np.ndarray, to_picture: np.ndarray, side: int, border: int) -> np.ndarray:
    """Cut out the (1, side, side, 3) input of a network. `to_picture` (2, 3) takes its pixels to the picture's."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, to_picture, (side, side), flags=flags, borderMode=border)[None]


def _merged(points: np.ndarray, sizes: np.ndarray, scores: np.ndarray) -> list[Proposal]:
    """Merge the anchors that put a face at about one place, by weighted non-maximum suppression."""
    proposals = []
    while len(scores):
        best = scores.argmax()
        same = np.linalg.norm(points[:, 0] - points[best, 0], axis=1) <= 0.5 * abs(sizes[best])
        mean = np.average(points[same], axis=0, weights=scores[same])
        proposals.append(Proposal(mean[0], mean[1:], float(scores[best])))
        points, sizes, scores = points[~same], sizes[~same], scores[~same]
    return proposals
