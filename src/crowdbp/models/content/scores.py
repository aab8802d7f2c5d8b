"""Content as a prior on each task's score, on the axis where scores are standard normal."""

import numpy as np

from crowdbp.models.content.trust import independence, slope, usefulness
from crowdbp.runtime.arrays import Floats

MOST_EXPLAINED = 0.85  # of the scores' variance; some of what content foretells is shared error


def combine(
    mean: Floats, variance: Floats, opinions: Floats, predictions: Floats | None, checked: float
) -> tuple[Floats, Floats, float]:
    """The mean and variance of each score with the content, and how far it is trusted.

    `opinions` has a row a source, and `predictions` has NaN for none. A task with no answers has
    the variance 1. The answers shrink a score by its variance, so they are expected to show only
    1 - variance of what the content foretells.
    """
    shown = np.maximum(1 - variance, 0)
    seen, used = shown > 0, np.ones(len(opinions), np.bool_)
    centre = mean.sum() / max(shown.sum(), 1e-9)
    x, y = (
        opinions[:, seen] * np.sqrt(shown[seen]),
        (mean - shown * centre)[seen] / np.sqrt(shown[seen]),
    )
    slopes = np.full(len(opinions), -1.0)
    while (slopes < 0).any():  # no opinion counts against itself
        slopes[:] = 0
        slopes[used] = np.linalg.solve(x[used] @ x[used].T + np.eye(used.sum()), x[used] @ y)
        used &= slopes >= 0
    left = y - slopes @ x
    useful = usefulness(len(y) / 2 * float(np.log((y @ y + 1e-9) / (left @ left + 1e-9))))
    if not useful:
        return mean, variance, 0.0
    prior, trust = slopes @ opinions, useful
    if predictions is not None:
        kept = seen & ~np.isnan(predictions)
        said, own = predictions[kept], mean[kept]
        trust *= independence(slope(said, own), said, variance[kept], [own], checked)
    described = opinions.any(0)
    explained = float(np.mean(prior[described] ** 2))
    prior *= min(1, explained**-0.5)  # nothing can vary more than the scores do
    spread = 1 - min(explained, MOST_EXPLAINED) * described
    pooled = 1 / (1 / variance - 1 + 1 / spread)
    moved = pooled * (mean / variance + (prior + centre * (1 - spread)) / spread)
    weight = np.where(seen, trust, useful)
    return mean + weight * (moved - mean), variance + weight * (pooled - variance), trust
