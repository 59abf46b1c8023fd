"""Filters that were learnt once, from other footage, as they are kept."""

from typing import Any

from hardist.core.arrays import Arrays
from hardist.io import storage
from hardist.io.groups import ROOT
from hardist.io.saved import load_group, save_group

_FORMAT, _NAME = "hardist filters", "filters.zarr"


def save_filters(out: str, settings: dict[str, Any], filters: Arrays) -> str:
    """Returns the URL that they have in OUT."""
    save_group(url := storage.join(out, _NAME), _FORMAT, {"settings": settings}, filters)
    return url


def load_filters(place: str) -> Arrays:
    """Saved filters, or those in the OUT that `place` names."""
    url = storage.absolute(place)
    inside = storage.join(url, _NAME)
    return load_group(inside if storage.file_info(storage.join(inside, ROOT)) else url, _FORMAT)[1]
