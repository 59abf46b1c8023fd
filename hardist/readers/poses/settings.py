"""How pose files are read."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from hardist.core.settings import Section
from hardist.core.tracks import Axis
from hardist.readers.poses.layouts import Layout, load_layout


class SkeletonSettings(Section):
    """How pose files are read. What is left open is inferred from all the clips, and saved with the model."""

    section: ClassVar[str] = "skeleton"
    adjustable: ClassVar[frozenset[str]] = frozenset({"fps", "up", "min_confidence"})
    in_version_1: ClassVar[Mapping[str, Any]] = {"min_confidence": 0}

    layout: Annotated[Layout | None, BeforeValidator(lambda v: load_layout(v) if isinstance(v, str) else v)] = Field(
        None,
        description="A built-in layout, such as coco17 or kinect25, or the path of a TOML file of joints and bones. "
        "By default the one that the joints' names or the bodies' proportions show, or else joints without bones.",
    )
    fps: float | None = Field(
        None,
        gt=0,
        description="The frame rate of pose files that have no times of their own, no video beside them and no rate in "
        "their annotation. A model does not pass it on to new files.",
    )
    model_fps: float | None = Field(
        None,
        gt=0,
        description="The frame rate at which the model sees poses. Files at another rate are resampled to it. By "
        "default the median rate of the training files.",
    )
    up: Axis | None = Field(
        None,
        description="The axis that points up in arrays and tables: y, z or x, with a minus if it points down, as y "
        "does in pixels. By default whichever of y, -y and z people stand along.",
    )
    dimensions: int | None = Field(
        None,
        ge=2,
        le=3,
        description="2 keeps only x and y; 3 says that an array's third number is depth. By default as many as all "
        "the files have.",
    )
    people: int | None = Field(
        None,
        ge=1,
        le=2,
        description="How many people to keep, taking those who move most. By default 2 if any clip shows two people "
        "at once, otherwise 1.",
    )
    min_confidence: float | None = Field(
        None,
        ge=0,
        le=1,
        description="A joint with a lower confidence is missing. By default 0.2 in pose files, and 0 in video.",
    )
    turn_hips: bool = Field(
        True, description="Turn each 3D pose about the vertical so that the line from left to right hip runs along x."
    )

    @property
    def confidence_threshold(self) -> float:
        """The `min_confidence` that holds for a pose file."""
        return 0.2 if self.min_confidence is None else self.min_confidence
