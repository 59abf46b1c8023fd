"""Named arrays: the form in which whatever is learnt is checkpointed and saved."""

from collections.abc import Mapping

import numpy as np

Arrays = dict[str, np.ndarray]


def nest(**parts: Mapping[str, np.ndarray]) -> Arrays:
    """Join several sets of arrays into one, under names such as `codebook/centres`."""
    return {f"{prefix}/{name}": array for prefix, arrays in parts.items() for name, array in arrays.items()}


def part(arrays: Mapping[str, np.ndarray], prefix: str) -> Arrays:
    """Extract one of the sets that `nest` joined."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
