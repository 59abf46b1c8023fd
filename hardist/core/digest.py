"""Short names for things, by their content."""

import hashlib
import json
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """Hash JSON values and arrays to 24 hexadecimal digits."""
    return hashlib.sha256(_to_json(parts).encode()).hexdigest()[:24]


def _plain(array: np.ndarray | np.generic) -> Any:
    return array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()


_to_json = json.JSONEncoder(sort_keys=True, default=_plain).encode
