"""Methods by name. A method's module is imported only when it is used."""

import re
from importlib import import_module
from importlib.metadata import entry_points
from typing import TypeVar

from hardist.core.settings import Settings
from hardist.errors import InputError, suggest
from hardist.methods.base import Method

M = TypeVar("M", bound=type[Method])

DEFAULTS = {"video": "motion", "skeleton": "pose"}
_BUILT_IN = {
    "stip": "stip.Stip",
    "isa": "isa.Isa",
    "mhi": "mhi.Mhi",
    "motion": "motion.Motion",
    "embed": "embed.Embed",
    "jp": "lie.Jp",
    "lie": "lie.Lie",
    "jp-cso": "cso.JpCso",
    "lie-cso": "cso.LieCso",
    "pose": "pose.Pose",
    "dbn-hmm": "dbn_hmm.DbnHmm",
}
_PLUG_INS = "hardist.methods"
_registered: dict[str, type[Method]] = {}


def register(method: M) -> M:
    """A class decorator that makes a method of your own available under its `name`."""
    if method.name in _BUILT_IN or not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", method.name):
        raise InputError(f"A method cannot be called {method.name!r}. Use a new name of a-z, 0-9, '-' and '_'.")
    _registered[method.name] = method
    return method


def method_names() -> list[str]:
    return [*_BUILT_IN, *_registered, *entry_points(group=_PLUG_INS).names]


def method_class(name: str) -> type[Method]:
    found: type[Method]
    if name in _BUILT_IN:
        module, _, attribute = _BUILT_IN[name].partition(".")
        found = getattr(import_module(f"hardist.methods.{module}.method"), attribute)
    elif name in _registered:
        found = _registered[name]
    elif name in method_names():
        found = entry_points(group=_PLUG_INS)[name].load()
    else:
        raise InputError(f"Unknown method {name!r}. {suggest(name, method_names())}")
    return found


def create_method(name: str, settings: Settings) -> Method:
    """The method called `name`, or for `a+b` the fusion of several."""
    methods = [method_class(part)(settings) for part in dict.fromkeys(p.strip().lower() for p in name.split("+"))]
    if len(methods) == 1:
        return methods[0]
    from hardist.methods.fusion import Fusion

    return Fusion(methods)
