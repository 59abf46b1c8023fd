"""The settings of timelines, which any model takes. They stand apart so that reading a job loads no compiled code."""

from typing import ClassVar, Literal

from pydantic import Field

from hardist.core.settings import Section


class TimelineSettings(Section):
    section: ClassVar[str] = "timeline"

    head: Literal["frames", "clips"] = Field(
        "frames",
        description="frames: evidence for each frame, with learnt boundaries and durations. clips: the clip classifier "
        "alone, on sliding windows or, for dbn-hmm, through its HMMs. Setting `decode` or `window` chooses clips.",
    )
    decode: Literal["exact", "window+dp", "window"] | None = Field(
        None,
        description="By default exact: the best timeline of all. window+dp: the best whose cuts lie near a change of "
        "the window's winner. window: each frame takes its window's winner.",
    )
    window: int | None = Field(
        None, ge=1, description="Frames in a window. By default about as many as each action's training clips have."
    )
    penalty: float = Field(1, ge=0, description="Scales the cost of starting a segment. More gives fewer segments.")
    min_probability: float | None = Field(
        None, ge=0, le=1, description="Segments that are less probable are left out. By default the model chooses."
    )
    false_alarms: float | None = Field(
        None, ge=0, description="False alarms to allow in an hour, of all actions together. It sets the threshold."
    )
    updates: int | None = Field(
        None, ge=1, description="Training steps of each network. By default 400 to 2,000, by the size of the data."
    )
    piece: int = Field(3000, ge=1, description="Frames that are worked on at once. It does not change the result.")
    join: int = Field(
        0,
        ge=0,
        description="With --task segment on cut skeleton clips: score timelines of so many held-out clips of one "
        "person, joined in a random order.",
    )

    @property
    def by_clips(self) -> bool:
        """Say whether the clip classifier finds the timeline by itself."""
        return self.head == "clips" or self.window is not None or self.decode is not None
