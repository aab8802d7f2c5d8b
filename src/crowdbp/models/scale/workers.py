"""Each worker's offset, gain and noise, shrunk to the crowd's.

In standard units, worker u answers `offset_u + gain_u * score + noise`, or else only guesses.
Offsets and gains are normal over the crowd, with means and variances that are learned. A worker is
judged against the cavity score of each task, which is its score by the other workers' answers.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crowdbp.runtime.arrays import Floats

NOISE_ANSWERS = 20.0  # a worker's noise is shrunk to the crowd's as if by this many answers
LEAST_NOISE = 0.1  # of the crowd's noise variance
LEAST_CROWD_NOISE = 1e-3
# With less gain than this a crowd is noise, and a fit would follow whatever pattern chance left.
LEAST_GAIN = 0.25
FOLLOWS = 0.4  # of the crowd's gain, below which a worker has less say in the scores' scale
# Before any evidence, as if seen in PRIOR_WORKERS workers:
PRIOR_WORKERS = 5.0
OFFSET_VARIANCE = 0.2  # over the noise variance
GAIN_VARIANCE = 0.06  # over the square of the crowd's gain
GUESSERS = 0.03
RELIABILITY = 0.8  # of one answer. It stands only where no task has two.
TOKEN = 0.01  # a weight that matters only where there is no evidence at all


class Sums(NamedTuple):
    """By worker, over answers z on tasks whose cavity score has the mean m and the variance v."""

    n: Floats
    m: Floats
    z: Floats
    mm: Floats
    mz: Floats
    zz: Floats
    v: Floats

    def standardised(self, mean: float, deviation: float) -> "Sums":
        """The same, with the scores moved and stretched."""
        m = self.m - mean * self.n
        return self._replace(
            m=m / deviation,
            mm=(self.mm - mean * (self.m + m)) / deviation**2,
            mz=(self.mz - mean * self.z) / deviation,
            v=self.v / deviation**2,
        )


@dataclass(frozen=True)
class Population:
    """The prior from which workers are drawn."""

    offset: float = 0.0
    gain: float = RELIABILITY**0.5
    noise: float = 1 - RELIABILITY  # a variance
    offset_variance: float = OFFSET_VARIANCE * (1 - RELIABILITY)
    gain_variance: float = GAIN_VARIANCE * RELIABILITY
    guessers: float = GUESSERS


@dataclass(frozen=True)
class Workers:
    """Posterior means and variances, an entry a worker."""

    offset: Floats
    gain: Floats
    noise: Floats  # a variance
    offset_variance: Floats
    gain_variance: Floats
    attentive: Floats  # the probability that they are not guessing
    population: Population

    @classmethod
    def like(cls, population: Population, n: int) -> "Workers":
        """Workers of whom nothing is known."""
        p = population
        typical = p.offset, p.gain, p.noise, p.offset_variance, p.gain_variance, 1 - p.guessers
        return cls(*(np.full(n, value) for value in typical), p)  # type: ignore[call-arg, arg-type]

    def without_outsiders(self) -> "Workers":
        """With the typical offset and gain taken from those whose answers rise with the score.

        These two set the scale of the scores, which a constant or reversed worker would shorten.
        """
        p = self.population
        most = self.gain + 2 * np.sqrt(self.gain_variance)
        weight = self.attentive * np.clip(most / (FOLLOWS * p.gain), 0, 1)

        def mean(found: Floats, old: float, kept: Floats) -> float:
            return old + float(weight @ (found - old) / (weight @ np.maximum(1 - kept, 0) + 0.1))

        offset = mean(self.offset, p.offset, self.offset_variance / p.offset_variance)
        gain = mean(self.gain, p.gain, self.gain_variance / p.gain_variance)
        return replace(self, population=replace(p, offset=offset, gain=max(gain, p.gain)))

    def given(self, sums: Sums) -> "Workers":
        """A Bayesian regression of each worker's answers on the cavity scores."""
        p, n = self.population, sums.n
        doubt = sums.v / np.maximum(n, 1)
        residual = self.noise + self.gain**2 * doubt  # the variance of an answer about its line

        a, b = n / residual + 1 / p.offset_variance, sums.m / residual
        c = sums.mm / residual + 1 / p.gain_variance
        determinant = a * c - b * b
        offset_variance, gain_variance = c / determinant, a / determinant
        pull = sums.z / residual + p.offset / p.offset_variance
        turn = sums.mz / residual + p.gain / p.gain_variance
        offset, gain = (c * pull - b * turn) / determinant, (a * turn - b * pull) / determinant

        squares = sums.zz + offset * (offset * n - 2 * sums.z)
        squares += gain * (gain * sums.mm + 2 * offset * sums.m - 2 * sums.mz)
        # How far the offset and the gain follow the answers and not the prior, each from 0 to 1.
        free = 1 - offset_variance / p.offset_variance, 1 - gain_variance / p.gain_variance
        noise_squares = squares + residual * (free[0] + free[1]) - gain**2 * sums.v

        # Twice the log likelihood ratio of guessing, that is of standard normal answers.
        ratio = residual / (p.noise + p.gain**2 * doubt)
        misfit = n * np.log(residual) + squares / residual - sums.zz
        misfit += (offset - p.offset) ** 2 / p.offset_variance
        misfit += (gain - p.gain) ** 2 / p.gain_variance
        misfit += NOISE_ANSWERS * (np.log(ratio) + 1 / ratio - 1)
        volume = determinant * p.offset_variance * p.gain_variance
        misfit += np.log(volume * (1 + n / NOISE_ANSWERS))
        odds = np.exp(np.clip(misfit / 2, -30, 30)) * p.guessers / (1 - p.guessers)
        attentive = 1 / (1 + odds)

        population = _population(p, attentive, n, offset, gain, free, noise_squares)
        noise = (noise_squares + NOISE_ANSWERS * population.noise) / (n + NOISE_ANSWERS)
        noise = np.maximum(noise, LEAST_NOISE * population.noise)
        return Workers(offset, gain, noise, offset_variance, gain_variance, attentive, population)


def _population(
    old: Population,
    attentive: Floats,
    n: Floats,
    offset: Floats,
    gain: Floats,
    free: tuple[Floats, Floats],
    noise_squares: Floats,
) -> Population:
    """MacKay's updates, which count each worker by how much their answers tell."""
    weight = attentive / (n + NOISE_ANSWERS)
    noise = float((weight @ noise_squares + TOKEN * (1 - RELIABILITY)) / (weight @ n + TOKEN))
    noise = max(noise, LEAST_CROWD_NOISE)

    def mean_and_variance(
        found: Floats, old_mean: float, freedom: Floats, prior: float
    ) -> tuple[float, float]:
        count = attentive @ freedom
        step = float(attentive @ (found - old_mean) / (count + 1))
        squares = attentive @ (found - old_mean - freedom * step) ** 2
        return old_mean + step, (squares + PRIOR_WORKERS * prior) / (count + PRIOR_WORKERS)

    offsets = mean_and_variance(offset, old.offset, free[0], OFFSET_VARIANCE * noise)
    gains = mean_and_variance(gain, old.gain, free[1], GAIN_VARIANCE * old.gain**2)
    seen = n > 0
    guessers = ((1 - attentive) @ seen + PRIOR_WORKERS * GUESSERS) / (seen.sum() + PRIOR_WORKERS)
    return Population(
        offsets[0], max(gains[0], LEAST_GAIN), noise, offsets[1], gains[1], min(guessers, 0.5)
    )
