"""Saving and loading filters that were learnt once, from other footage."""

from typing import Any

from hardist.core.arrays import Arrays
from hardist.io import storage
from hardist.io.groups import ROOT
from hardist.io.saved import load_group, save_group

_FORMAT, _NAME = "hardist filters", "filters.zarr"


def save_filters(out: str, settings: dict[str, Any], filters: Arrays) -> str:
    """Save filters in OUT, and return their URL."""
    url = storage.join(out, _NAME)
    save_group(url, _FORMAT, {"settings": settings}, filters)
    return url


def load_filters(place: str) -> Arrays:
    """Load saved filters, given their own URL or that of the OUT that holds them."""
    url = storage.absolute(place)
    inside = storage.join(url, _NAME)
    return load_group(inside if storage.file_info(storage.join(inside, ROOT)) else url, _FORMAT)[1]
