"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from typing import TypeVar

import numba

F = TypeVar("F", bound=Callable[..., object])

# Everything in fastmath but the promise that there are no infinities and no NaNs, which log space would break.
_FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}


def compiled(function: F) -> F:
    """Compile with numba, cached on disk, free of the GIL, and allowed to vectorise sums.

    Test for infinities by comparison: reordered arithmetic makes `np.isfinite` always true.
    """
    return numba.njit(function, cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
