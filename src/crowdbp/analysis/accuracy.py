"""Each worker's accuracy, as a posterior distribution under a prior learned from the crowd."""

import math
from dataclasses import dataclass

import numpy as np

from crowdbp.runtime.arrays import Floats, Ints

CELLS = 32  # a worker's posterior is taken on this many cells, laid where it has its mass
REACH = 6.0  # standard errors on each side of the likeliest accuracy
BUMPS = 10  # the prior mixes this many Beta densities, so it can never outweigh ten answers
FLAT = 0.1  # its share that stays flat, for workers unlike the rest
SAMPLE = 2048  # workers enough to learn it from
CHUNK = 2048  # workers whose cells fit in the processor's cache
STEPS = 1024  # points at which the prior's density is kept
SLOPES = 8193  # rows in the table for workers with one answer
TINY = 1e-12
FLAT_PRIOR = np.ones(STEPS)


@dataclass(frozen=True)
class Evidence:
    """The likelihood of each worker's accuracy p, in four numbers whatever the workload.

    Each answer brings a factor 1 + t (p - centre). The columns of `sums` add up t and its square,
    first where t is positive and then where it is negative. Each side is then taken as n equal
    factors with those sums, which is exact for one answer and for gold, and has the right slope and
    curvature for any number.
    """

    centre: Floats
    sums: Floats

    @classmethod
    def from_counts(cls, right: Floats, wrong: Floats) -> "Evidence":
        """Of answers known to be right or wrong."""
        return cls(np.full(len(right), 0.5), np.c_[2 * right, 4 * right, -2 * wrong, 4 * wrong])

    def of(self, workers: Ints | slice) -> "Evidence":
        return Evidence(self.centre[workers], self.sums[workers])

    def cells(self) -> tuple[Floats, Floats]:
        """The middles of each worker's cells and the likelihood there, as cells by workers."""
        linear, square = self.sums[:, ::2].T + np.array([[TINY], [-TINY]]), self.sums[:, 1::2].T
        t = (square + TINY**2) / linear
        n = linear / t
        peak = np.clip(self.centre - linear.sum(0) / (t[0] * t[1] * n.sum(0)), 1e-9, 1 - 1e-9)
        t = t / np.maximum(1 + t * (peak - self.centre), TINY)
        # The slope is zero unless the peak is at 0 or 1, where it is what narrows the likelihood.
        reach = REACH / (np.sqrt((n * t * t).sum(0)) + np.abs((n * t).sum(0)) + TINY)
        low, high = np.maximum(-reach, -peak), np.minimum(reach, 1 - peak)
        # Single precision is thrice as fast, but its rounding error grows with the answers.
        kind = np.float32 if n.max(initial=0) < 1000 else np.float64
        peak, low, high, t, n = (x.astype(kind) for x in (peak, low, high, t, n))
        offset = low + (high - low) * ((np.arange(CELLS) + 0.5) / CELLS).astype(kind)[:, None]
        log = n[0] * np.log(1 + t[0] * offset) + n[1] * np.log(1 + t[1] * offset)
        return peak + offset, np.exp(log)


def learn_prior(evidence: Evidence) -> Floats:
    """The density of accuracy in the crowd, at STEPS even steps."""
    if len(evidence.centre) > SAMPLE:
        # Even steps through the sorted evidence do not depend on the order of the workers.
        order = np.argsort(evidence.sums[:, 0] + math.pi * evidence.sums[:, 2])
        evidence = evidence.of(order[np.linspace(0, len(order) - 1, SAMPLE).astype(int)])
    p, j = (np.arange(STEPS)[:, None] + 0.5) / STEPS, np.arange(BUMPS)
    bumps = p**j * (1 - p) ** (BUMPS - 1 - j)
    bumps /= bumps.mean(0)
    at, likelihood = evidence.cells()
    fits = np.einsum("cw,cwb->wb", likelihood, bumps[_step(at)])
    weights = np.full(BUMPS, 1 / BUMPS)
    for _ in range(30):
        weights = (weights * (1 / (fits @ weights) @ fits) + 0.5) / (len(fits) + 0.5 * BUMPS)
    density: Floats = (1 - FLAT) * (bumps @ weights) + FLAT
    return density


def summarise(evidence: Evidence, prior: Floats, levels: tuple[float, ...]) -> Floats:
    """Rows of each worker's posterior mean, and then of the quantile at each level."""
    up, up_squared, down, down_squared = evidence.sums.T
    t = up + down
    single = (up * down == 0) & (t * t <= (up_squared + down_squared) * (1 + 1e-9))
    single &= t * t >= (up_squared + down_squared) * (1 - 1e-9)
    if np.count_nonzero(single) < SLOPES:
        return _summarise(evidence, prior, levels)
    # One answer's factor is set by its slope at one half, from -2 to 2, so a table serves them all.
    slopes = np.linspace(-2, 2, SLOPES)
    up, down = np.maximum(slopes, 0), np.minimum(slopes, 0)
    tabled = Evidence(np.full(SLOPES, 0.5), np.c_[up, up * up, down, down * down])
    t *= single
    place = (t / (1 + t * (0.5 - evidence.centre)) + 2) * ((SLOPES - 1) / 4) + 0.5
    rows: Floats = _summarise(tabled, prior, levels).take(place.astype(int), axis=1, mode="clip")
    others = np.flatnonzero(~single)
    rows[:, others] = _summarise(evidence.of(others), prior, levels)
    return rows


def _summarise(evidence: Evidence, prior: Floats, levels: tuple[float, ...]) -> Floats:
    rows: Floats = np.empty((1 + len(levels), len(evidence.centre)))
    prior = prior.astype(np.float32)
    for first in range(0, rows.shape[1], CHUNK):
        some = slice(first, first + CHUNK)
        at, mass = evidence.of(some).cells()
        mass *= prior.take(_step(at))
        mass /= mass.sum(0)
        rows[0, some] = (at * mass).sum(0)
        below = mass.copy()
        for cell in range(1, CELLS):  # several times faster than cumsum along this axis
            below[cell] += below[cell - 1]
        for row, level in enumerate(levels, 1):
            cells = (below < level).sum(0, dtype=np.int8), np.arange(at.shape[1])
            past = (below[cells] - level) / mass[cells]
            rows[row, some] = at[cells] + (at[1] - at[0]) * (0.5 - past)
    return rows


def _step(accuracy: Floats) -> Ints:
    return np.minimum((accuracy * STEPS).astype(np.int32), STEPS - 1)
