"""report.html: a page that works from a disk, with no server and no network."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hardist.core.versions import versions
from hardist.report.colours import colour
from hardist.results import shown

_SCRIPTS = ("ethogram.js", "player.js", "viewer.js")


def render(template: str, content: Mapping[str, Any], failures: Sequence[tuple[str, str]]) -> str:
    """A page as text. Whatever is in `content` and `failures` is shown as text, and never read as markup.

    Parameters
    ----------
    template
        `scores.html`, `segment.html` or `search.html`.
    content
        The template's variables. For scores they are the content of metrics.json, and `pictures`.
    failures
        (path, reason) for each input that was left out.
    """
    environment = Environment(
        loader=PackageLoader("hardist.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(percent=_percent, points=_points, duration=duration, moment=_moment, colour=colour)
    folder = files("hardist.report") / "templates"
    script = "".join((folder / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    # The page's policy names this script by its digest, so no other script within the page can run.
    script_digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals.update(shown=shown, script=Markup(script), script_digest=script_digest, versions=versions())
    return environment.get_template(template).render(content, failures=failures)


def _percent(share: float | None) -> str:
    return shown("share", share)


def _points(difference: float) -> str:
    return f"{100 * difference:+z.1f}".replace("-", "\N{MINUS SIGN}")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "n/a"
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _moment(seconds: float) -> str:
    """As a player shows it: 1:02:03.4, or 2:03.4."""
    minutes, rest = divmod(round(seconds, 1), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02}:{rest:04.1f}" if hours else f"{minutes}:{rest:04.1f}"
