"""Human action recognition as a distributed batch job."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hardist.errors import HardistError, InputError

if TYPE_CHECKING:
    from hardist.api.applying import predict
    from hardist.api.evaluating import evaluate
    from hardist.api.footage import search, suggest, zero_shot
    from hardist.api.people import fetch_weights, poses
    from hardist.api.timelines import segment
    from hardist.api.totals import totals
    from hardist.api.training import check, demo, extract, learn_filters, open_features, run, status
    from hardist.estimator import ActionClassifier
    from hardist.methods.registry import register
    from hardist.predictor import Predictor, load

__version__ = "0.3.0"
__all__ = [
    "ActionClassifier",
    "HardistError",
    "InputError",
    "Predictor",
    "check",
    "demo",
    "evaluate",
    "extract",
    "fetch_weights",
    "learn_filters",
    "load",
    "open_features",
    "poses",
    "predict",
    "register",
    "run",
    "search",
    "segment",
    "status",
    "suggest",
    "totals",
    "zero_shot",
]
_HOMES = {
    "api.applying": ("predict",),
    "api.evaluating": ("evaluate",),
    "api.footage": ("search", "suggest", "zero_shot"),
    "api.people": ("fetch_weights", "poses"),
    "api.timelines": ("segment",),
    "api.totals": ("totals",),
    "api.training": ("check", "demo", "extract", "learn_filters", "open_features", "run", "status"),
    "estimator": ("ActionClassifier",),
    "methods.registry": ("register",),
    "predictor": ("Predictor", "load"),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `hardist --help` and the workers load only what they need."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
