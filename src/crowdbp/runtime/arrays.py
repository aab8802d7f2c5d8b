"""Short names for array types, and a way to work through long arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
EMPTY = np.empty(0, np.float32)  # for None in a kernel, which would be compiled anew for that


def starts(lengths: Ints) -> Ints:
    """Where runs of these lengths start when laid end to end, and then where the last one stops."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths)])


def take_runs(start: Ints, order: Ints) -> tuple[Ints, Ints]:
    """Where the runs start once they are in this order, and where each entry comes from."""
    lengths = start[order + 1] - start[order]
    moved = starts(lengths)
    return moved, np.arange(moved[-1]) + np.repeat(start[order] - moved[:-1], lengths)


def slices(length: int, size: int) -> Iterator[slice]:
    """Work done a slice at a time needs little scratch, and stops soon after Ctrl-C."""
    return (slice(first, min(first + size, length)) for first in range(0, length, size))
