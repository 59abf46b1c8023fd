"""The look of every figure, and its way into the page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from hardist.report.colours import ACCENT, INK, MUTED, PALETTE, WRONG

__all__ = ["ACCENT", "INK", "MUTED", "PALETTE", "WRONG", "data_uri", "figure", "styled"]

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # A label with dollar signs stays text.
    "axes.labelcolor": MUTED,
    "axes.edgecolor": "#cfd5dd",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.prop_cycle": cycler(color=PALETTE),
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
}


@contextmanager
def styled() -> Iterator[None]:
    """Give the report's look to the figures that are made and saved within the block."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def figure(width: float = 9, height: float = 3) -> Figure:
    """Create an empty figure. Its size is in inches, and the page is about 9 wide."""
    return Figure(figsize=(width, height), layout="constrained")


def data_uri(drawn: Figure) -> str:
    buffer = io.BytesIO()
    drawn.savefig(buffer, format="webp", dpi=160, pil_kwargs={"quality": 88, "method": 2})
    return "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()
