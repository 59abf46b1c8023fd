"""`Subject`: whom a clip is about, and when."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hardist.core.clips import WHOLE, Stretch
from hardist.core.settings import Section
from hardist.core.tracks import Tracks


@dataclass(frozen=True)
class Subject:
    """All that a source needs besides the file itself."""

    stretch: Stretch = WHOLE
    person: str | None = None
    """One of the file's `Tracks.people`, or None for whoever is there."""
    tracks: Mapping[Section, Tracks] = field(default_factory=dict)
    """The people in a video, by the settings under which a source wants them followed."""
    seconds: float = 0
    """This clip's share of the processor time that the tracks took."""
