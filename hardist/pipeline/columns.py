"""How labels and stretches are written in the tables that hardist makes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hardist.core.clips import WHOLE, Clip


def joined(classes: Sequence[str], chosen: np.ndarray) -> str:
    """The classes that a bool row marks, as a manifest would give them."""
    return "|".join(classes[column] for column in np.flatnonzero(chosen).tolist())


def stretch_columns(clips: Sequence[Clip]) -> tuple[list[str], list[list[Any]]]:
    """The columns for the stretches that these clips have, as in a manifest, and each clip's cells."""
    names = {"frames": ["start_frame", "end_frame"], "seconds": ["start", "end"]}
    units = [unit for unit in names if any(c.stretch != WHOLE and c.stretch.unit == unit for c in clips)]
    cells = [
        [at if clip.stretch.unit == unit else None for unit in units for at in (clip.stretch.start, clip.stretch.end)]
        for clip in clips
    ]
    return [name for unit in units for name in names[unit]], cells
