"""The mean of the truth in each group of tasks, from a guess at every task and a sample of gold.

    truth_i = line(guess_i) + spread_i * (level + slope * group's mean guess + effect_g) + noise_i

The line is fitted to all the gold. What it leaves over in a group is that group's own evidence,
weighted by the chances of being drawn. The effects are random, with a variance that is integrated
out, so a group borrows from the others as far as the gold shows that they are alike (Fay and
Herriot's model). With one group this is the regression estimator of survey sampling.
"""

import math
from dataclasses import dataclass

import numpy as np

from crowdbp.runtime.arrays import Floats, Ints

LINE_DOUBT = 0.5  # the prior deviation of the line's slope, around 1
# The next three are in units of the deviation of a task's truth from the line.
EFFECT_SIZE = 0.5  # the scale of the prior on the effects' deviation, a half t with three degrees
DEVIATIONS = np.geomspace(0.02, 8, 20)  # over which that is integrated
ODD_SIZE = 1.0  # the further deviation of an odd group's effect
ODD = 0.05  # the share of groups that the workers misjudge in a way of their own
# Noise dies away toward the ends of a scale. The gold chooses which share of it does.
TAPERS = (0.0, 0.25, 0.5, 0.75, 0.9)
UNSEEN = 0.5  # mistakes that are allowed for beyond the gold's, so that none seen is not none


@dataclass(frozen=True)
class Means:
    """A normal posterior, whose covariance is `diag(own) + shared @ shared.T`."""

    mean: Floats
    own: Floats
    shared: Floats  # groups by factors
    freedom: float  # of the t law that its intervals take
    values: Floats  # by task: the gold, or else the expected truth
    noise: Floats  # by task: the variance of the truth around that

    def variance(self) -> Floats:
        found: Floats = self.own + (self.shared**2).sum(1)
        return found

    def overall(self, sizes: Floats) -> tuple[float, float]:
        """The mean of all the groups' tasks, and its variance."""
        share = sizes / sizes.sum()
        return share @ self.mean, share**2 @ self.own + ((share @ self.shared) ** 2).sum()


@dataclass(frozen=True)
class Known:
    """The gold. A task of weight 0 counts for itself, and stands for no other."""

    tasks: Ints
    truth: Floats
    weight: Floats


def opinion(guess: Floats, noise: Floats, known: Known, group: Ints) -> Means:
    """The workers' own view, whose only doubt is that other tasks like these would differ."""
    values, noise, sizes = guess.copy(), noise.copy(), np.bincount(group)
    values[known.tasks], noise[known.tasks] = known.truth, 0
    mean = np.bincount(group, values) / sizes
    spread = within_groups(values, noise, group)
    freedom = max(len(values) - len(sizes), 2)
    return Means(mean, spread / sizes, np.zeros((len(sizes), 0)), freedom, values, noise)


def within_groups(values: Floats, noise: Floats, group: Ints) -> Floats:
    """The variance of the truth among each group's tasks. A tiny group takes after the whole."""
    sizes = np.bincount(group)
    squares = np.bincount(group, (values - (np.bincount(group, values) / sizes)[group]) ** 2)
    found: Floats = (squares + values.var()) / sizes + np.bincount(group, noise) / sizes
    return found


def measured(guess: Floats, known: Known, group: Ints, *, share: bool) -> Means:
    """`guess` must not have seen a task's own gold. For a `share`, the truth is 0 or 1."""
    sizes, used = np.bincount(group), known.weight > 0
    tasks, truth, weight = known.tasks[used], known.truth[used], known.weight[used]
    weight = weight * weight.sum() / (weight @ weight)  # so that they add up to what they are worth
    rest = np.ones(len(guess))
    rest[known.tasks] = 0

    def by_group(terms: Floats, of: Ints = group) -> Floats:
        return np.bincount(of, terms, len(sizes)).astype(np.float64)

    line = _line(guess, tasks, truth, weight)
    residual, home = truth - line[tasks], group[tasks]
    if share:
        noise, freedom = _noise_of_share(line, tasks, residual, weight), math.inf
    else:
        ends = min(truth.min(), guess.min()), max(truth.max(), guess.max())
        noise, freedom = _noise_of_score(line, tasks, residual, weight, home, ends)
    typical = float(noise.mean())
    spread = np.sqrt(noise / typical)
    exposed = by_group(weight * spread[tasks], home)
    seen = by_group(weight * residual, home) / np.maximum(exposed, 1e-300)
    precision = exposed**2 / np.maximum(by_group(weight**2 * noise[tasks], home), 1e-300)
    unit = math.sqrt(max(typical, float(np.average(residual**2, weights=weight))))
    effect, own, shared = _effects(seen / unit, precision * unit**2, by_group(line) / sizes)

    values = line + spread * (unit * effect)[group]
    values[known.tasks], noise = known.truth, noise * rest
    reach = unit * by_group(spread * rest) / sizes
    own = reach**2 * own + by_group(noise) / sizes**2
    return Means(by_group(values) / sizes, own, reach[:, None] * shared, freedom, values, noise)


def _line(guess: Floats, tasks: Ints, truth: Floats, weight: Floats) -> Floats:
    centre, level = (np.average(part, weights=weight) for part in (guess[tasks], truth))
    x, y = guess[tasks] - centre, truth - level
    prior = np.average((y - x) ** 2, weights=weight) / LINE_DOUBT**2 + 1e-300
    line: Floats = level + (guess - centre) * (weight @ (x * y) + prior) / (weight @ x**2 + prior)
    return line


def _noise_of_share(line: Floats, tasks: Ints, residual: Floats, weight: Floats) -> Floats:
    """That of a coin, or more if the gold shows more."""
    p = line.clip(0, 1)
    noise = p * (1 - p) + UNSEEN / (weight.sum() + 2)
    found: Floats = noise * max(1, (weight**2 @ residual**2) / (weight**2 @ noise[tasks]))
    return found


def _noise_of_score(
    line: Floats,
    tasks: Ints,
    residual: Floats,
    weight: Floats,
    home: Ints,
    ends: tuple[float, float],
) -> tuple[Floats, float]:
    """Each task's variance about its group's line, and the degrees of freedom behind that."""
    length = ends[1] - ends[0] or 1.0
    x = ((line - ends[0]) / length).clip(0.02, 0.98)
    taper = x * (1 - x) / np.mean(x * (1 - x))
    home = np.unique(home, return_inverse=True)[1]
    if 2 * (home.max() + 1) > len(home):  # too little gold a group to tell its effect from noise
        home = np.zeros_like(home)
    freedom, fits = max(len(home) - int(home.max()) - 2, 2), []
    for part in TAPERS:
        shape = 1 - part + part * taper[tasks]
        effect = np.bincount(home, residual / shape) / np.bincount(home, 1 / shape)
        size = np.sum((residual - effect[home]) ** 2 / shape) / freedom
        size += UNSEEN * (length / 4) ** 2 / len(home)
        fits.append((len(home) * math.log(size) + np.log(shape).sum(), part, size))
    _, part, size = min(fits)
    return size * (1 - part + part * taper), min(freedom, max(weight.sum() - 2, 2))


def _effects(seen: Floats, precision: Floats, guess: Floats) -> tuple[Floats, Floats, Floats]:
    """The posterior of the groups' effects, as the mean, `own` and `shared` of `Means`."""
    design = np.c_[np.ones(len(seen)), (guess - guess.mean()) / (guess.std() or 1)]
    prior, evidence, means, variances, factors = np.diag([1e-4, 1.0]), [], [], [], []
    for deviation in DEVIATIONS:
        kept = 1 / (1 + precision * deviation**2)
        weight = precision * kept
        information = (design.T * weight) @ design + prior
        root = np.linalg.inv(np.linalg.cholesky(information))
        loading = design @ root.T
        fit = loading.T @ (weight * seen)
        misfit = weight @ seen**2 - fit @ fit - np.log(kept).sum()
        belief = math.log(deviation) - 2 * math.log1p((deviation / EFFECT_SIZE) ** 2 / 3)
        evidence.append(belief + np.log(root.diagonal()).sum() - misfit / 2)
        # What the other groups say of each one.
        leverage = (loading**2).sum(1)
        without = np.maximum(1 - weight * leverage, 1e-12)
        expected = (loading @ fit - weight * leverage * seen) / without
        mean, variance, odd = _perhaps_odd(
            seen, precision, expected, leverage / without + deviation**2
        )
        means.append(mean)
        variances.append(variance)
        factors.append((kept * (1 - odd) + odd * kept / (1 + weight * ODD_SIZE**2)) * loading.T)
    chance = np.exp(np.array(evidence) - max(evidence))
    chance /= chance.sum()
    mean = chance @ np.array(means)
    shared = np.concatenate(
        [
            math.sqrt(p) * np.r_[factor, [own_mean - mean]]
            for p, factor, own_mean in zip(chance, factors, means, strict=True)
            if p > 1e-6
        ]
    ).T
    variance = chance @ (np.array(variances) + (np.array(means) - mean) ** 2)
    return mean, np.maximum(variance - (shared**2).sum(1), 0), shared


def _perhaps_odd(
    seen: Floats, precision: Floats, expected: Floats, doubt: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each effect's mean and variance, and its chance of being odd.

    A group whose gold is far from what is `expected` is believed, and not drawn to the others.
    """
    priors = doubt + np.array([[0], [ODD_SIZE**2]])
    kept = 1 / (1 + precision * priors)
    usual, unusual = (np.log(kept) - precision * kept * (seen - expected) ** 2) / 2
    odd = 1 / (1 + (1 - ODD) / ODD * np.exp(usual - unusual))
    chance, means = np.array([1 - odd, odd]), seen + kept * (expected - seen)
    mean = (chance * means).sum(0)
    return mean, (chance * (kept * priors + (means - mean) ** 2)).sum(0), odd
