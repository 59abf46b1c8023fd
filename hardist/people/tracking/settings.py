"""The `[tracking]` section."""

from typing import Any, ClassVar, Self

from pydantic import Field, field_serializer

from hardist.core.settings import Section
from hardist.io import storage
from hardist.networks.runtime import Precision
from hardist.people.tracking.weights import PUBLISHED, digest_of

_VERSION = 1
"""Of the tracker. Raise it when the same video gives other tracks."""


class TrackingSettings(Section):
    section: ClassVar[str] = "tracking"
    adjustable: ClassVar[frozenset[str]] = frozenset(
        {"weights", "precision", "fps", "short_side", "search_seconds", "smallest", "most_people", "lost_seconds"}
    )

    weights: str = Field(
        default="",
        description="A path or URL of BlazePose's networks: a `.task` file, Google's wheel, or a folder. "
        "By default they come from this machine's cache, or else from their publisher.",
    )
    digest: str = Field(
        default="", pattern=r"^[0-9a-f]*$", description="What those networks must be. A saved model holds its own."
    )
    precision: Precision = Field(default="auto", description="`auto` is bfloat16 on processors that have it.")
    fps: float = Field(
        default=30,
        gt=0,
        le=1000,
        description="Of a faster video about so many frames a second are looked at, and the rest interpolated.",
    )
    short_side: int = Field(default=1080, ge=64, description="Frames are shrunk to it before people are looked for.")
    search_seconds: float = Field(default=0.5, gt=0, le=60, description="The time between searches for new people.")
    smallest: float = Field(
        default=0.12,
        gt=0,
        le=1,
        description="The height, as a share of the picture's short side, down to which people who stand still are "
        "looked for. Smaller ones are found when they move.",
    )
    most_people: int = Field(default=12, ge=1, le=100, description="How many people are followed at one time.")
    lost_seconds: float = Field(
        default=3, ge=1, description="Someone who is out of sight for longer comes back as a new person."
    )

    @field_serializer("weights")
    def _without_credentials(self, weights: str) -> str:
        return storage.public(weights)

    def pinned(self) -> Self:
        """These settings with the digest filled in. Only networks that the user names are read for it."""
        return self.model_copy(
            update={"digest": self.digest or (digest_of(self.weights) if self.weights else PUBLISHED)}
        )

    def key(self) -> dict[str, Any]:
        """All that changes the tracks, as JSON: what the networks are, and not where they came from."""
        return self.pinned().model_dump(mode="json", exclude={"weights"}) | {"version": _VERSION}
