"""The `[tracking]` section."""

from typing import Any, ClassVar, Self

from pydantic import Field, field_serializer, field_validator

from hardist.core.settings import Section
from hardist.errors import suggest
from hardist.io import storage
from hardist.networks import object_detection
from hardist.networks.runtime import Precision
from hardist.people.tracking.estimators import ESTIMATORS, estimator_class
from hardist.readers.poses.layouts import Layout, built_in_layouts

NO_DETECTOR = "none"
_VERSION = 2
"""Of the tracker. Raise it when the same video gives other tracks."""


class TrackingSettings(Section):
    section: ClassVar[str] = "tracking"
    adjustable: ClassVar[frozenset[str]] = frozenset(
        {"weights", "precision", "fps", "short_side", "search_seconds", "smallest", "most_people", "lost_seconds"}
        | {"detector", "detector_side", "detector_seconds"}
    )

    detector: str = Field(
        default=object_detection.DETR,
        min_length=1,
        description="The detector of whole people: the name on huggingface.co, or the folder, of an object detection "
        "model of `transformers`. It may end in `@COMMIT`. "
        f"With `{NO_DETECTOR}`, only the light search looks for people.",
    )
    detector_side: int = Field(
        default=512,
        ge=64,
        le=2048,
        description="The short side at which the detector sees a picture with small people. Large ones need less.",
    )
    detector_seconds: float = Field(
        default=0.25,
        gt=0,
        le=60,
        description="The time between runs of the detector in a hard scene. In a plain one it is eight times as long.",
    )
    estimator: str = Field(default="blazepose", description="The pose estimator.")
    weights: str = Field(
        default="",
        description="A path or URL of BlazePose's networks: a `.task` file, Google's wheel, or a folder. "
        "By default they come from this machine's cache, or else from their publisher.",
    )
    digest: str = Field(
        default="", pattern=r"^[0-9a-f]*$", description="What those networks must be. A saved model holds its own."
    )
    precision: Precision = Field(
        default="auto", description="`auto` is bfloat16 on processors that have it, and int8 for DETR on x86."
    )
    fps: float = Field(
        default=30,
        gt=0,
        le=1000,
        description="Of a faster video about so many frames a second are looked at, and the rest interpolated.",
    )
    short_side: int = Field(default=1080, ge=64, description="Frames are shrunk to it before people are looked for.")
    search_seconds: float = Field(default=0.5, gt=0, le=60, description="The time between light searches for people.")
    smallest: float = Field(
        default=0.12,
        gt=0,
        le=1,
        description="The height, as a share of the picture's short side, down to which the light search looks for "
        "people who stand still.",
    )
    most_people: int = Field(
        default=12, ge=1, le=100, description="For how many people at one time joints are found. The others keep a box."
    )
    lost_seconds: float = Field(
        default=3, ge=1, description="Someone who is out of sight for longer comes back as a new person."
    )

    @field_validator("estimator")
    @classmethod
    def _is_listed(cls, name: str) -> str:
        if name not in ESTIMATORS:
            raise ValueError(f"It is no known pose estimator. {suggest(name, ESTIMATORS)}")
        return name

    @field_serializer("weights")
    def _without_credentials(self, weights: str) -> str:
        return storage.public(weights)

    @property
    def has_detector(self) -> bool:
        return self.detector.casefold() != NO_DETECTOR

    @property
    def layout(self) -> Layout:
        """The layout of the joints that are found."""
        return built_in_layouts()[estimator_class(self.estimator).layout]

    @property
    def joint_names(self) -> tuple[str, ...]:
        return self.layout.joints[: self.layout.stored]

    def pinned(self) -> Self:
        """Fill in the digest and the detector's revision. Only networks that the user names are read for that."""
        digest = self.digest or estimator_class(self.estimator).digest(self)
        detector = object_detection.pinned(self.detector) if self.has_detector else NO_DETECTOR
        return self.model_copy(update={"digest": digest, "detector": detector})

    def key(self) -> dict[str, Any]:
        """List all that changes the tracks, as JSON: what the networks are, and not where they came from."""
        pinned = self.pinned()
        revision = object_detection.split_revision(pinned.detector)[1]
        return pinned.model_dump(mode="json", exclude={"weights"}) | {"detector": revision, "version": _VERSION}
