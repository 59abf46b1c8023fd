"""Wu and Wang 2017: Harris3D points, HOG3D descriptors, words chosen by improved information gain."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from hardist.core.arrays import Arrays
from hardist.methods.base import Recipe
from hardist.methods.kernel import MIRROR, SvmSettings, mirror_options
from hardist.methods.sampling import random_rows
from hardist.methods.stip import harris3d
from hardist.methods.stip.dense_points import DensePoints
from hardist.methods.stip.described_points import LONGEST_TAU, DescribedPoints, Detector
from hardist.methods.stip.hog3d import Box, mirror_order
from hardist.methods.video_input import VideoInput
from hardist.methods.words import BagOfWords, WordSettings
from hardist.readers.video import Frame, VideoSettings

if TYPE_CHECKING:
    from hardist.report.view import Panel, View


class StipSettings(WordSettings):
    section: ClassVar[str] = "stip"

    points: Literal["harris", "dense"] = Field("harris", description="Detect points, or take them on a grid.")
    k: float = Field(0.0005, gt=0, lt=1 / 27, description="Harris3D's k. Higher asks for sharper corners.")
    threshold: float = Field(1e-9, gt=0, le=1, description="The least Harris3D response. Lower gives more points.")
    spacing: float = Field(6, ge=1, description="The step of the dense grid, in units of each scale's sigma.")
    period: int = Field(6, ge=1, description="The step of the dense grid, in frames.")
    box_sigmas: float = Field(12, gt=0, le=64, description="The side of a descriptor's box, in units of sigma.")
    box_taus: float = Field(6, gt=0, le=32, description="The length of a descriptor's box, in units of tau.")
    cells_across: int = Field(5, ge=1, le=8, description="A descriptor's cells along x and along y.")
    cells_along: int = Field(2, ge=1, le=8, description="A descriptor's cells along t.")
    mirror: bool | None = Field(None, description=MIRROR)

    @property
    def box(self) -> Box:
        return Box(self.box_sigmas, self.box_taus, self.cells_across, self.cells_along)


class StipInput(VideoInput):
    sections = (VideoSettings, StipSettings)

    def extractor(self) -> "_Extractor":
        stip = self.settings[StipSettings]
        if stip.points == "dense":
            return _Extractor(DensePoints(spacing=stip.spacing, period=stip.period), stip.box)
        return _Extractor(harris3d.Harris3D(k=stip.k, threshold=stip.threshold), stip.box)

    def feature_key(self) -> tuple[str, dict[str, Any]]:
        stip = self.settings[StipSettings]
        unused = {"k", "threshold"} if stip.points == "dense" else {"spacing", "period"}
        return "stip", {"version": 1, **stip.model_dump(exclude={*WordSettings.model_fields, "mirror", *unused})}

    def reach(self) -> tuple[int, int]:
        stip = self.settings[StipSettings]
        return max(harris3d.CONTEXT, stip.box.context(LONGEST_TAU)), stip.period if stip.points == "dense" else 1

    def panels(self, view: "View") -> Iterable["Panel"]:
        from hardist.methods.stip.panels import panels

        return panels(view)


class StipHead(BagOfWords):
    name = "stip"
    sections = (StipSettings, SvmSettings)
    word_settings = StipSettings
    sensitivity = "stip.threshold"
    caution = 3.0  # Of its 18 candidates, one clears the usual margin by luck more often than not.

    def mirror_choices(self) -> list[bool]:
        return mirror_options(self.settings[StipSettings].mirror)

    def draw(self, state: Arrays, arrays: Arrays, count: int, random: np.random.Generator) -> np.ndarray:
        return random_rows(arrays["descriptors"], count, random)

    def descriptors(self, state: Arrays, arrays: Arrays) -> Arrays:
        rows = {name: arrays[name] for name in ("time", "frames", "descriptors")}
        if any(self.mirror_choices()):
            rows["mirrored"] = rows["descriptors"].take(mirror_order(self.settings[StipSettings].box), axis=1)
        return rows


STIP = Recipe({"video": StipInput}, StipHead)


class _Extractor:
    def __init__(self, detector: Detector, box: Box) -> None:
        self._points = DescribedPoints(detector, box)

    def push(self, frame: Frame) -> None:
        self._points.push(frame.grey)

    def finish(self) -> Arrays:
        return self._points.finish()
