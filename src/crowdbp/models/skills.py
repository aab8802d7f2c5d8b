"""What is known of each worker's accuracy under the one-coin model, and learning its prior."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from crowdbp.data.prior import Prior
from crowdbp.runtime.arrays import Floats
from crowdbp.runtime.jit import helper, kernel
from crowdbp.runtime.simd import WIDTH, aligned, exp, lane_sum, load, store

EDGE = 1e-6  # keeps an accuracy of 0 or 1 from making an answer impossible
LEARNED_ATOMS = 16
IMAGINED_WORKERS = 4  # drawn from Beta(2, 1); they decide what the answers leave open
DAMPING = 0.02  # keeps the prior's step short in directions that the answers hardly constrain
# Atoms sum a posterior well while its deviation is over half of their spacing, and not at all below
# a quarter. In between they give way to a fitted curve gradually, so that sweeps can settle.
RESOLVED, UNRESOLVED = 0.5, 0.25


@dataclass(frozen=True)
class Skills:
    prior: Prior
    posterior: Floats  # float32, workers by atoms, padded like `padded_atoms`
    curves: Floats  # float32: each worker's (trust, a, b) from `_fit_curves`, or empty


@cache
def first_guess(n_classes: int) -> Prior:
    """Beta(2, 1), on atoms that crowd toward 0 and 1, where a small error in accuracy costs most.

    One atom lies exactly at chance, so that a worker who guesses can be given no weight at all.
    """
    step = np.pi / 2 / LEARNED_ATOMS
    chance = math.asin(math.sqrt(1 / max(n_classes, 2)))
    lowest = (chance - step / 8) % step + step / 8
    angles = np.minimum(lowest + step * np.arange(LEARNED_ATOMS), np.pi / 2 - step / 2)
    atoms = np.sin(angles) ** 2
    weights = atoms * np.gradient(atoms)
    return Prior(atoms, weights / weights.sum(), smooth=True)


def padded_atoms(prior: Prior) -> Floats:
    return _padded(prior.atoms.clip(EDGE, 1 - EDGE), 0.5)


def _padded(values: Floats, filler: float) -> Floats:
    """Filled up to whole lanes. The extra atoms have no weight."""
    return np.concatenate([values, [filler] * (-len(values) % WIDTH)])


def infer_skills(prior: Prior, evidence: Floats, guess: Prior | None = None) -> Skills:
    """From each worker's log-likelihood at each atom. Given a first guess, also learn the prior."""
    posterior = aligned(evidence.shape)
    if guess:
        _posterior(evidence, _log_weights(prior), posterior, posterior.reshape(-1, WIDTH))
        prior = _improved(prior, guess, posterior)
    _posterior(evidence, _log_weights(prior), posterior, posterior.reshape(-1, WIDTH))
    curves = np.zeros((len(evidence) * prior.smooth, 3), np.float32)
    if prior.smooth:
        atoms, (a, b) = padded_atoms(prior), prior.beta or (2, 1)
        # As angles, atoms lie about evenly, and a posterior's deviation depends on its count alone.
        spacing = np.diff(np.arcsin(np.sqrt(atoms))).max()
        logs = np.log(atoms), np.log1p(-atoms)
        if not _fit_curves(evidence, float(a), float(b), *logs, spacing, curves):
            curves = curves[:0]
    return Skills(prior, posterior, curves)


def _log_weights(prior: Prior) -> Floats:
    with np.errstate(divide="ignore"):
        return _padded(np.log(prior.weights), -np.inf)


def _improved(prior: Prior, guess: Prior, posterior: Floats) -> Prior:
    """Half a Newton step on the weights' log-likelihood: equation (6) of docs/method.md.

    Setting the weights to the mean posterior has the same fixed point, but takes hundreds of sweeps
    when workers give few answers. A full step would swing, as the messages answer to it.
    """
    overlap = _overlap(posterior)
    found = overlap.sum(axis=1)
    imagined = IMAGINED_WORKERS * guess.weights
    slope = found + imagined - (len(posterior) + IMAGINED_WORKERS) * prior.weights
    curvature = overlap + np.diag(np.maximum(imagined, imagined - slope) + DAMPING * found)
    weights = prior.weights * np.clip(1 + np.linalg.solve(curvature, slope) / 2, 1 / 3, 3)
    return Prior(prior.atoms, weights / weights.sum(), smooth=True)


def _overlap(posterior: Floats) -> Floats:
    """The sum over workers of their posterior's outer product, in blocks that fit the cache."""
    total = np.zeros((LEARNED_ATOMS, LEARNED_ATOMS))
    for first in range(0, len(posterior), 1024):
        block = posterior[first : first + 1024].astype(np.float64)
        total += block.T @ block
    return total


@kernel
def _posterior(evidence: Floats, log_weights: Floats, posterior: Floats, lanes: Floats) -> None:
    """`lanes` is `posterior` again, in rows of eight."""
    atoms = len(log_weights)
    rows = atoms // WIDTH
    for u in range(len(posterior)):
        top = -math.inf
        for q in range(atoms):
            value = evidence[u, q] + log_weights[q]
            top = value if value > top else top
        for q in range(atoms):
            posterior[u, q] = evidence[u, q] + log_weights[q] - top
        total = np.float32(0)
        for row in range(u * rows, (u + 1) * rows):
            weight = exp(load(lanes, row))
            store(lanes, row, weight)
            total += lane_sum(weight)
        for row in range(u * rows, (u + 1) * rows):
            store(lanes, row, load(lanes, row) / total)


@kernel
def _fit_curves(
    evidence: Floats, prior_a: float, prior_b: float, log_right: Floats, log_wrong: Floats,
    spacing: float, curves: Floats,
) -> bool:  # fmt: skip
    """Keep a busy worker's accuracy from snapping to the nearest atom. Return whether any would.

    Fits a Beta(a, b) posterior through the likelihood's three highest points, and trusts it over
    the atoms to the degree that it is too narrow for them.
    """
    last, needed = len(log_right) - 1, False
    for u in range(len(evidence)):
        peak = 0
        for q in range(last + 1):
            peak = q if evidence[u, q] > evidence[u, peak] else peak
        q = 1 if peak == 0 else last - 1 if peak == last else peak
        down, up = evidence[u, q] - evidence[u, q - 1], evidence[u, q] - evidence[u, q + 1]
        if not down + up > 0:
            continue
        # Lean toward the fit around the runner-up, so that nothing jumps when it becomes the peak.
        runner_up = q + 1 if up < down and q + 1 < last else q - 1 if up > down and q > 1 else q
        lean = abs(down - up) / (down + up) / 2 if peak == q else 0.0
        a, b = prior_a, prior_b
        for centre, part in ((q, 1 - lean), (runner_up, lean)):
            right, wrong = _exponents(evidence[u], log_right, log_wrong, centre)
            a, b = a + part * right, b + part * wrong
        # Where the peak lies at an end, the fit can overshoot it.
        a, b = a if a > 1 else 1.0, b if b > 1 else 1.0
        trust = (RESOLVED - 0.5 / math.sqrt(a + b + 1) / spacing) / (RESOLVED - UNRESOLVED)
        if trust > 0:
            curves[u, 0], curves[u, 1], curves[u, 2] = trust if trust < 1 else 1.0, a, b
            needed = True
    return needed


@helper
def _exponents(
    evidence: Floats, log_right: Floats, log_wrong: Floats, q: int
) -> tuple[float, float]:
    """The a and b for which p^a (1-p)^b follows the likelihood at atom q and its neighbours."""
    down, up = evidence[q - 1] - evidence[q], evidence[q + 1] - evidence[q]
    right_down, right_up = log_right[q - 1] - log_right[q], log_right[q + 1] - log_right[q]
    wrong_down, wrong_up = log_wrong[q - 1] - log_wrong[q], log_wrong[q + 1] - log_wrong[q]
    determinant = right_down * wrong_up - right_up * wrong_down
    a = (down * wrong_up - up * wrong_down) / determinant
    return a, (right_down * up - right_up * down) / determinant
