"""report.html: a page that works from a disk, with no server and no network."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from markupsafe import Markup

from hardist.core.versions import versions
from hardist.report.colours import colour
from hardist.report.findings import score_findings
from hardist.report.glossary import TERMS, method_in_words
from hardist.report.wording import counted, duration, moment, percent, points
from hardist.results import shown

_SCRIPTS = ("basics", "media", "player", "loops", "timeline", "edits", "ethogram", "list", "review", "viewer")
"""Browsers load no JavaScript modules from a disk, so these are joined into one script, in this order."""


def render(template: str, content: Mapping[str, Any], failures: Sequence[tuple[str, str]]) -> str:
    """Render a page. Whatever is in `content` and `failures` is shown as text, and never read as markup.

    Parameters
    ----------
    template
        A file in templates/, such as `scores.html`.
    content
        The template's variables. For scores they are the content of metrics.json, and `pictures`.
    failures
        (path, reason) for each input that was left out.
    """
    return _environment().get_template(template).render(content, failures=failures)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("hardist.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    filters = percent, points, duration, moment, colour, counted, method_in_words
    environment.filters.update({function.__name__: function for function in filters})
    folder = files("hardist.report") / "templates" / "scripts"
    script = "".join((folder / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS)
    environment.globals.update(
        shown=shown,
        terms=TERMS,
        score_findings=pass_context(lambda context: score_findings(context)),
        script=Markup(script),
        # The page's policy names this script by its digest, so no other script within the page can run.
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        versions=versions(),
    )
    return environment
