"""The steps on one task's options that the models' kernels share."""

import math
from typing import Any

from crowdbp.data.graph import NO_GOLD
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import helper, index

AHEAD = 12  # answers between asking for a worker's row and using it


@helper
def ahead(worker: Ints, e: int) -> Any:
    """The answer whose rows to start fetching. In a large crowd they are out of the cache."""
    soon, last = e + index(AHEAD), index(len(worker) - 1)
    return soon if soon < last else last


@helper
def clamped(belief: float, option: int, gold: int) -> float:
    """What a task tells its workers. Gold overrides the belief."""
    return belief if gold == NO_GOLD else 1.0 * (option == gold)


@helper
def exponentiate(logs: Floats, width: int) -> None:
    """Turn logarithms into weights, of which the largest is 1."""
    top = logs[0]
    for j in range(width):
        top = logs[j] if logs[j] > top else top
    for j in range(width):
        logs[j] = math.exp(logs[j] - top)


@helper
def settle(weights: Floats, width: int, p: Floats, base: int) -> float:
    """Normalise the weights, store them as the task's beliefs, and return the squared change."""
    total, change = 0.0, 0.0
    for j in range(width):
        total += weights[j]
    scale = 1 / total
    for j in range(width):
        weights[j] *= scale
        moved = weights[j] - p[base + j]
        change += moved * moved
        p[base + j] = weights[j]
    return change


def class_shares(tasks: Floats) -> Floats:
    """From the expected tasks of each class, and last those left to REST. Counts start at one."""
    counts = tasks[:-1] + tasks[-1] / (len(tasks) - 1) + 1
    shares: Floats = counts / counts.sum()
    return shares
