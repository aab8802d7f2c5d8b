"""Which tasks to review: doubtful ones above all, and each with a chance that is known."""

import numpy as np

from crowdbp.runtime.arrays import Floats, Ints

# Chances rise this steeply with doubt. Steeper finds more mistakes, and measures the rest worse.
POWER = 3.0
_BANDS = 1 << 14


def chances(doubt: Floats, budget: int, even: float) -> Floats:
    """Each task's chance of being drawn. They add up to the budget, of which `even` is even."""
    if budget >= len(doubt):
        return np.ones(len(doubt))
    size = np.maximum(doubt.astype(np.float64), 1e-9) ** POWER
    floor = even * budget / len(doubt)
    extra, full = np.zeros(len(doubt)), np.zeros(len(doubt), np.bool_)
    while not full.all():  # what a certain task cannot take goes to the others
        left = (1 - even) * budget - (1 - floor) * np.count_nonzero(full)
        extra = size * (max(left, 0) / size[~full].sum())
        if not (over := ~full & (floor + extra > 1)).any():
            break
        full |= over
    return np.where(full, 1.0, floor + extra)


def draw(chance: Floats, doubt: Floats, rng: np.random.Generator) -> Ints:
    """As many tasks as the chances add up to, in random order, so that any first few are a sample.

    Equal steps through the tasks in order of doubt give each exactly its chance, and give each
    level of doubt its due (systematic sampling).
    """
    order = rng.permutation(np.flatnonzero(chance < 1))
    band = doubt[order] * (_BANDS / max(float(doubt.max(initial=0)), 1e-30))
    order = order[np.argsort(band.astype(np.int16), kind="stable")]
    ends = np.cumsum(chance[order])
    count = round(ends[-1]) if len(ends) else 0
    steps = (rng.random() + np.arange(count)) * (ends[-1] / count if count else 0)
    drawn = order[np.searchsorted(ends[:-1], steps, side="right")]
    return rng.permutation(np.r_[np.flatnonzero(chance >= 1), drawn])
