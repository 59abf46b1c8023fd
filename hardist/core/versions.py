"""The versions that results depend on."""

import sys
from functools import cache
from importlib.metadata import version

from hardist import __version__


@cache
def versions() -> dict[str, str]:
    import cv2  # Several distributions provide it, so it is asked itself.

    libraries = {name: version(name) for name in ("av", "distributed", "numba", "numpy", "scikit-learn", "scipy")}
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"hardist": __version__, "python": python, "opencv": cv2.__version__, **libraries}
