"""Short names for array types, and a way to work through long arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def slices(length: int, size: int) -> Iterator[slice]:
    """Work done a slice at a time needs little scratch, and stops soon after Ctrl-C."""
    return (slice(first, min(first + size, length)) for first in range(0, length, size))
