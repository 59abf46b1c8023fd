"""Methods by name, put together from their parts. A method's package is imported only when it is used."""

import re
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, TypeVar

from hardist.core.clips import Kind
from hardist.core.settings import Settings
from hardist.errors import InputError, suggest
from hardist.methods.base import Head, Inspect, Method, Recipe

PlugIn = TypeVar("PlugIn", bound=Recipe | type[Head])

DEFAULTS: dict[Kind, str] = {"video": "motion", "skeleton": "pose"}
BUILT_IN = {
    "stip": "stip",
    "isa": "isa",
    "mhi": "mhi",
    "motion": "motion",
    "embed": "embed",
    "zero-shot": "zero_shot",
    "jp": "lie",
    "lie": "lie",
    "jp-cso": "cso",
    "lie-cso": "cso",
    "pose": "pose",
    "dbn-hmm": "dbn_hmm",
}
"""Each method's package. Its module `method` has the `Recipe`, under the method's name in capitals."""
_PLUG_INS = "hardist.methods"
_registered: dict[str, Recipe] = {}


def register(method: PlugIn) -> PlugIn:
    """Make a method of your own available under its head's `name`.

    Parameters
    ----------
    method : a `Recipe`, or one class that is both the input and the head.

    Returns
    -------
    The same object, so that this can decorate a class.

    Examples
    --------
    >>> hardist.register(Recipe({"video": MyInput}, MyHead))
    """
    recipe = _as_recipe(method)
    name = recipe.head.name
    if name in BUILT_IN or not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        raise InputError(f"A method cannot be called {name!r}. Use a new name of a-z, 0-9, '-' and '_'.")
    _registered[name] = recipe
    return method


def method_names() -> list[str]:
    return [*BUILT_IN, *_registered, *entry_points(group=_PLUG_INS).names]


def find_recipe(name: str) -> Recipe:
    if name in BUILT_IN:
        module = import_module(f"hardist.methods.{BUILT_IN[name]}.method")
        return _as_recipe(getattr(module, name.upper().replace("-", "_")))
    if name in _registered:
        return _registered[name]
    if name in method_names():
        try:
            return _as_recipe(entry_points(group=_PLUG_INS)[name].load())
        except ImportError as error:
            raise InputError(f"The plug-in {name!r} cannot be loaded ({error}). Upgrade or uninstall it.") from None
    raise InputError(f"Unknown method {name!r}. {suggest(name, method_names())}")


def kinds_taken(name: str) -> list[Kind]:
    """List the kinds of file that a method takes, the usual one first. A fusion takes those that all parts take."""
    first, *others = _recipes(name).values()
    kinds = [kind for kind in first.inputs if all(kind in other.inputs for other in others)]
    if not kinds:
        raise InputError(f"{name} mixes video and skeletons. Fuse methods of one kind.")
    return kinds


def create_method(name: str, settings: Settings, kind: Kind | None = None) -> Method:
    """Create the method `name`, or for `a+b` a fusion, for files of `kind` (by default its usual kind)."""
    recipes = _recipes(name)
    taken = kinds_taken(name)
    kind = kind or taken[0]
    if kind not in taken:
        raise InputError(
            f"The method {name!r} takes {taken[0]} clips, and these are {kind} clips. "
            f"Use a method for them, such as {DEFAULTS[kind]!r}."
        )
    inputs = {part: recipe.inputs[kind](settings) for part, recipe in recipes.items()}
    heads = [recipe.head(settings) for recipe in recipes.values()]
    if len(heads) == 1:
        return Method(kind, inputs, heads[0])
    from hardist.methods.fusion import FusionHead

    return Method(kind, inputs, FusionHead(heads))


def pin_settings(method: Method, inspect: Inspect) -> Method:
    """Infer and pin every open setting of a method, so that its features and its model can be reproduced."""
    for name in method.inputs:
        pinned = method.inputs[name].settle(inspect)
        if pinned:
            method = create_method(method.name, method.settings.updated(pinned), method.kind)
    return method


def _recipes(name: str) -> dict[str, Recipe]:
    parts = (part.strip().lower() for part in name.split("+"))
    return {part: find_recipe(part) for part in parts}


def _as_recipe(method: Any) -> Recipe:
    if isinstance(method, Recipe):
        return method
    if not issubclass(method, Head):
        raise InputError(f"{method.__name__} has no head. Add Head, KernelHead or BagOfWords to its bases.")
    from hardist.methods.video_input import VideoInput

    return Recipe({"video" if issubclass(method, VideoInput) else "skeleton": method}, method)
